"""Paragraph vectors: DBOW and DM (Le and Mikolov, 2014)."""

import itertools
import operator
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np

from embeddings._gensim_names import top_level_names
from embeddings._messages import advice, setting, warn
from embeddings._public import public
from embeddings._types import CorpusLike, Key, PathLike, PathOrFile, TextsLike
from embeddings.corpus.encoded import EncodedCorpus
from embeddings.corpus.encoder import Encoder
from embeddings.corpus.inputs import AnySource, text_inputs
from embeddings.corpus.truncation import TrimRule
from embeddings.errors import BlankDocumentWarning, SettingError, StateError, WrongTypeError
from embeddings.io.output import open_output
from embeddings.models.base import StateAttribute
from embeddings.models.kinds import KINDS
from embeddings.models.setting_types import SWITCH
from embeddings.models.settings import DefaultInt, Settings, check_setting
from embeddings.models.state import ModelState, state_of
from embeddings.models.training_input import as_stored
from embeddings.models.window_model import WindowModel
from embeddings.models.window_state import WindowState, window_architecture
from embeddings.scoring.neighbours.cosines import cosine
from embeddings.text.pipeline import are_clean
from embeddings.training.schedule import Schedule
from embeddings.training.tables import (
    DOCUMENT_TABLE,
    DOCUMENTS,
    OUTPUTS,
    PADDING_TABLE,
    WORD_TABLE,
    Tables,
    for_kernels,
    is_zero,
)
from embeddings.training.windows.frozen_tables import FrozenModel, Passes
from embeddings.training.windows.recipe import CONCATENATION, WindowArchitecture
from embeddings.training.workers import watched
from embeddings.vectors.averaging import Embedded
from embeddings.vectors.keyed import KeyedVectors
from embeddings.vectors.matching import pipeline_for
from embeddings.vectors.spelling import KeyLike

__getattr__ = top_level_names(__name__)

_shaping = operator.attrgetter(
    "sg", "hs", "negative", "ns_exponent", "sample", "window", "shrink_windows", "cbow_mean"
)
_CHOSEN = ("alpha", "min_alpha", "epochs", "seed", "workers")
_chosen = operator.attrgetter(*_CHOSEN)


class Doc2VecState(WindowState):
    kind = KINDS["Doc2Vec"]
    TABLES = (*WindowState.TABLES, PADDING_TABLE)

    def architecture(self, settings: Settings) -> WindowArchitecture:
        inputs = WORD_TABLE, DOCUMENT_TABLE
        if settings.sg and not settings.dbow_words:
            # Outputs begin at zero, so all early growth is in proportion to the tags' start, and a tag has
            # few steps to get through that. Where words drive the growth, a wider start is only noise.
            documents = replace(DOCUMENT_TABLE, spread=2 / settings.vector_size)
            return window_architecture(settings, (WORD_TABLE, documents), trains_words=False)
        if settings.sg or not settings.dm_concat:
            return window_architecture(settings, inputs)
        if settings.window is None:
            raise SettingError(
                f"{setting('dm_concat', 1)} lays the window's words side by side, so "
                f"{setting('window', ...)} must be a number."
            )
        output_size = (settings.dm_tag_count + 2 * settings.window) * settings.vector_size
        plain = window_architecture(settings, (*inputs, PADDING_TABLE), output_size=output_size)
        return replace(plain, combination=CONCATENATION, concatenated_tags=settings.dm_tag_count)

    def arguments(self, settings: Settings) -> dict[str, int]:
        return {"dm": 1 - settings.sg, "dm_mean": settings.cbow_mean}


class _Inference:
    """What takes time in proportion to the vocabulary, made once so that a short document stays cheap."""

    def __init__(self, state: WindowState, settings: Settings, made_for: list[object]) -> None:
        recipe = state.recipe(settings)
        self._specs = [
            (spec, recipe.shapes[spec.name]) for spec in recipe.architecture.tables if spec.name != DOCUMENTS
        ]
        self.frozen, self.unsampled = map(FrozenModel.for_inference, (recipe, replace(recipe, sample=0)))
        self._wv, self.made_for = state.wv, made_for
        self.encoder = Encoder(state.wv.index_to_key, respell=partial(as_stored, state.wv))
        self._last: tuple[list[Any], Passes] | None = None

    def batches(self, source: AnySource) -> Iterator[EncodedCorpus]:
        return self.encoder.batches(source, pipeline=pipeline_for(self._wv, source))

    def tables(self, state: ModelState) -> Tables:
        state.require_usable()
        tables = {
            spec.name: for_kernels(state.table(spec, shape), writing=False) for spec, shape in self._specs
        }
        if not (state.train_count or state.history) and OUTPUTS in tables and is_zero(tables[OUTPUTS]):
            mend = advice("Call train() first.", "Make one with `embeddings train`.")
            raise StateError(f"The model has not been trained, so it can infer nothing. {mend}")
        return tables

    def passes(self, model: WindowModel, given: tuple[float | None, ...]) -> Passes:
        """From `_CHOSEN`, as given or the model's. The same objects are not checked twice running."""
        values = [own if value is None else value for own, value in zip(_chosen(model), given, strict=True)]
        values.append(stall_timeout := state_of(model).options.stall_timeout)
        if (last := self._last) is None or any(map(operator.is_not, last[0], values)):
            rate, last_rate, epochs, seed, workers = map(check_setting, _CHOSEN, values)
            self._last = last = (
                values,
                Passes(Schedule(rate, last_rate), epochs, seed, workers, stall_timeout),
            )
        return last[1]


_EPOCHS = DefaultInt(Doc2VecState.kind.defaults["epochs"])


@public()
class Doc2Vec(WindowModel):
    """Document vectors, in `dv`, and word vectors, in `wv`. `kwargs` are Word2Vec's other arguments."""

    _STATE = Doc2VecState

    dv = StateAttribute[KeyedVectors]()

    def __init__(
        self,
        documents: CorpusLike | None = None,
        corpus_file: PathOrFile | None = None,
        vector_size: int = 100,
        dm_mean: int | None = None,
        dm: int = 1,
        dbow_words: int = 0,
        dm_concat: int = 0,
        dm_tag_count: int = 1,
        dv: KeyedVectors | None = None,
        dv_mapfile: None = None,
        comment: str | None = None,
        trim_rule: TrimRule | None = None,
        callbacks: Iterable[object] = (),
        window: int | None = 5,
        epochs: int = _EPOCHS,
        shrink_windows: bool = True,
        **kwargs: Any,
    ) -> None:
        arguments = locals() | {"sg": 1 - SWITCH.check("dm", dm), "null_word": kwargs.pop("null_word", 0)}
        kwargs.pop("hashfxn", None)
        if dm_mean is not None:
            kwargs["cbow_mean"] = check_setting("dm_mean", dm_mean)
        if dv_mapfile is not None:
            raise SettingError('dv_mapfile is not supported. Save the model, and load it with mmap="r".')
        if dv is not None and (not isinstance(dv, KeyedVectors) or len(dv) or dv.vector_size != vector_size):
            raise SettingError(f"dv must be empty KeyedVectors of size {vector_size}, or be left out.")
        self._start(documents, arguments, kwargs, dv=dv)

    @property
    def dm(self) -> bool:
        return not self.sg

    @property
    def dbow(self) -> bool:
        return bool(self.sg)

    @property
    def docvecs(self) -> KeyedVectors:
        """An older name of `dv`, which gensim 4 still takes."""
        warnings.warn("docvecs is gensim 3's name. Today's is dv.", DeprecationWarning, stacklevel=2)
        return self.dv

    def infer_vector(
        self,
        doc_words: Iterable[Key],
        alpha: float | None = None,
        min_alpha: float | None = None,
        epochs: int | None = None,
        *,
        seed: int | None = None,
    ) -> np.ndarray:
        """The vector of one list of tokens: a pure function of the model, the tokens and `seed`."""
        if isinstance(doc_words, str):
            raise WrongTypeError(
                "doc_words is a list of tokens, not a string: give model.pipeline(text) or text.split()."
            )
        if type(doc_words) is list and are_clean(doc_words):  # the same vector, without a batch's set-up
            inference, tables = self._inference()
            passes = inference.passes(self, (alpha, min_alpha, epochs, seed, None))
            [corpus] = inference.encoder.batches([doc_words])
            vector = inference.frozen.short(tables, corpus.ids, passes)
            if vector is not None and not np.count_nonzero(vector):
                vector = inference.unsampled.short(tables, corpus.ids, passes)
            if vector is not None and np.count_nonzero(vector):
                return vector
        return self.infer_vectors([doc_words], alpha, min_alpha, epochs, seed=seed)[0]

    def infer_vectors(
        self,
        documents: CorpusLike,
        alpha: float | None = None,
        min_alpha: float | None = None,
        epochs: int | None = None,
        *,
        seed: int | None = None,
    ) -> np.ndarray:
        """A row for each token list, or for each document of a Corpus, which the model's pipeline splits.

        The input is streamed, and all workers share it. A document with no known word gets zeros.
        """
        batches = self._inferred(documents, alpha=alpha, min_alpha=min_alpha, epochs=epochs, seed=seed)
        return np.concatenate([np.zeros((0, self.vector_size), np.float32), *(rows for _, rows in batches)])

    def nearest_labels(self, documents: CorpusLike, topn: int = 1) -> list[list[tuple[Key, float]]]:
        """For each new document, the nearest tags and their cosines; none if it has no known word."""
        device, batches = self._state.options.device, self._inferred(documents)
        return [found for _, vectors in batches for found in nearest_tags(self, vectors, topn, device)]

    def similarity_unseen_docs(
        self,
        doc_words1: Iterable[Key],
        doc_words2: Iterable[Key],
        alpha: float | None = None,
        min_alpha: float | None = None,
        epochs: int | None = None,
    ) -> float:
        return float(cosine(*self.infer_vectors([doc_words1, doc_words2], alpha, min_alpha, epochs)))

    def save_word2vec_format(
        self,
        fname: PathLike,
        doctag_vec: bool = False,
        word_vec: bool = True,
        prefix: str = "*dt_",
        fvocab: PathLike | None = None,
        binary: bool = False,
    ) -> None:
        """Write the word vectors, the document vectors with `prefix` before their tags, or both."""
        if not (word_vec or doctag_vec) or (fvocab is not None and not word_vec):
            raise SettingError("Set word_vec or doctag_vec; fvocab needs word_vec.")
        total = word_vec * len(self.wv) + doctag_vec * len(self.dv)
        with open_output(fname) as file:
            if word_vec:
                self.wv.save_word2vec_format(file, fvocab, binary, total_vec=total)
            if doctag_vec:
                self.dv.save_word2vec_format(file, binary=binary, write_header=not word_vec, prefix=prefix)

    def __getitem__(self, tag: KeyLike | Iterable[KeyLike]) -> np.ndarray:
        """The vector of a tag, or else of a word; for a list of them, a matrix."""
        if isinstance(tag, str | int | np.integer):
            is_word = tag in self.wv.key_to_index and tag not in self.dv.key_to_index
            return self.wv[tag] if is_word else self.dv[tag]
        return np.vstack([self[each] for each in tag])

    def __repr__(self) -> str:
        """Programs that compare several models use this as a name, so it tells their settings apart."""
        mode = "dm/" + ("concat" if self.dm_concat else "mean" if self.cbow_mean else "sum")
        mode = mode if self.dm else "dbow+words" if self.dbow_words else "dbow"
        shown = ("vector_size", "window", "negative", "hs", "min_count", "sample", "alpha", "comment")
        settings = (f"{name}={value!r}" for name in shown if (value := getattr(self, name)))
        return f"Doc2Vec<{mode}, {', '.join(settings)}>"

    def _embedded_batches(
        self, texts: TextsLike, weighting: str | None, subwords: bool, **settings: float | None
    ) -> Iterator[Embedded]:
        if weighting is not None:
            return super()._embedded_batches(texts, weighting, subwords)
        return ((_tags_of(corpus), rows) for corpus, rows in self._inferred(texts, raw=True, **settings))

    def _inference(self) -> tuple[_Inference, Tables]:
        """Both are of one moment, though another thread may be adding words."""
        state = self._state.followed()
        wv, inference = state.wv, state.inference
        # set_vecattr and add_vectors replace `expandos`.
        made_for = [wv.index_to_key, wv.expandos, wv.expandos.get("count"), state.pipeline, *_shaping(self)]
        if inference is None or any(map(operator.is_not, inference.made_for, made_for)):
            inference = self._state.inference = _Inference(state, Settings.of(self), made_for)
        return inference, inference.tables(state)

    def _inferred(
        self, texts: TextsLike, raw: bool = False, **given: float | None
    ) -> Iterator[tuple[EncodedCorpus, np.ndarray]]:
        """With `raw`, a text may be a string. Of the settings `given`, None stands for the model's own."""
        sources = text_inputs(texts) if raw else [cast(CorpusLike, texts)]
        inference, tables = self._inference()
        passes = inference.passes(self, tuple(map(given.get, _CHOSEN)))
        blank = total = 0
        # A list cannot block, and a watchdog's thread would cost more than one short document does.
        patience = None if isinstance(texts, list) else passes.stall_timeout
        batches = itertools.chain.from_iterable(map(inference.batches, sources))
        for corpus in watched(batches, "Reading the documents", patience):
            vectors = inference.frozen.vectors(tables, corpus, passes)
            if np.count_nonzero(vectors) < vectors.size and len(
                missed := np.flatnonzero(~vectors.any(axis=1))
            ):
                # Subsampling can drop every word of a short document, in every epoch.
                vectors[missed] = inference.unsampled.vectors(tables, corpus.select(missed), passes)
                blank += int((~vectors[missed].any(axis=1)).sum())
            total += len(vectors)
            yield corpus, vectors
        if blank:
            warn(
                f"{blank:,} of {total:,} documents have no word that the model knows; their vectors are "
                "zero. Check that they are in its language, and tokenized alike.",
                BlankDocumentWarning,
            )


def nearest_tags(model: object, vectors: np.ndarray, topn: int, device: str) -> list[list[tuple[Key, float]]]:
    """For each vector, the nearest tags and their cosines; none for a vector of zeros."""
    dv = state_of(model).dv
    rows, scores = dv.search(vectors, topn, device)
    return [
        [(dv.index_to_key[row], cosine) for row, cosine in zip(best, cosines, strict=True) if vector.any()]
        for vector, best, cosines in zip(vectors, rows.tolist(), scores.tolist(), strict=True)
    ]


def _tags_of(corpus: EncodedCorpus) -> list[Sequence[Key]] | None:
    keys = [corpus.tag_keys[number] for number in corpus.tag_ids.tolist()]
    spans = itertools.pairwise(corpus.tag_starts.tolist())
    return [keys[start:stop] for start, stop in spans] if keys else None
