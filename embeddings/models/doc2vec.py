"""Paragraph vectors: DBOW and DM (Le and Mikolov, 2014)."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from embeddings._gensim_names import top_level_names
from embeddings._messages import setting
from embeddings._public import public
from embeddings._types import Key, PathLike
from embeddings.corpus.truncation import TrimRule
from embeddings.errors import SettingError, WrongTypeError
from embeddings.io.output import open_output
from embeddings.models.base import StateAttribute
from embeddings.models.inference import infer_batches, infer_one, infer_texts, nearest_tags
from embeddings.models.kinds import KINDS
from embeddings.models.setting_types import SWITCH
from embeddings.models.settings import DefaultInt, Settings, check_setting
from embeddings.models.window_model import WindowModel
from embeddings.models.window_state import WindowState, window_architecture
from embeddings.scoring.neighbours.cosines import cosine
from embeddings.training.tables import DOCUMENT_TABLE, PADDING_TABLE, WORD_TABLE
from embeddings.training.windows.recipe import CONCATENATION, WindowArchitecture
from embeddings.vectors.averaging import Embedded
from embeddings.vectors.keyed import KeyedVectors

__getattr__ = top_level_names(__name__)


class Doc2VecState(WindowState):
    kind = KINDS["Doc2Vec"]
    TABLES = (*WindowState.TABLES, PADDING_TABLE)

    def architecture(self, settings: Settings) -> WindowArchitecture:
        inputs = WORD_TABLE, DOCUMENT_TABLE
        if settings.sg or not settings.dm_concat:
            return window_architecture(settings, inputs, bool(settings.dbow_words or not settings.sg))
        if settings.window is None:
            raise SettingError(
                f"{setting('dm_concat', 1)} lays the window's words side by side, so "
                f"{setting('window', ...)} must be a number."
            )
        output_size = (settings.dm_tag_count + 2 * settings.window) * settings.vector_size
        plain = window_architecture(settings, (*inputs, PADDING_TABLE), output_size=output_size)
        return replace(plain, combination=CONCATENATION, concatenated_tags=settings.dm_tag_count)


_EPOCHS = DefaultInt(Doc2VecState.kind.defaults["epochs"])


@public()
class Doc2Vec(WindowModel):
    """Document vectors, in `dv`, and word vectors, in `wv`. `kwargs` are Word2Vec's other arguments."""

    _STATE = Doc2VecState

    dv = StateAttribute[KeyedVectors]()

    def __init__(
        self,
        documents: Any = None,
        corpus_file: Any = None,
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
        callbacks: Iterable[Any] = (),
        window: int | None = 5,
        epochs: int = _EPOCHS,
        shrink_windows: bool = True,
        **kwargs: Any,
    ) -> None:
        arguments = locals() | {"sg": 1 - SWITCH.check("dm", dm), "null_word": kwargs.pop("null_word", 0)}
        kwargs.pop("hashfxn", None)
        if dm_mean is not None:
            kwargs["cbow_mean"] = check_setting("dm_mean", dm_mean)
        super().__init__(arguments, kwargs)
        if dv_mapfile is not None:
            raise SettingError('dv_mapfile is not supported. Save the model, and load it with mmap="r".')
        if dv is not None and (
            not isinstance(dv, KeyedVectors) or len(dv) or dv.vector_size != self.vector_size
        ):
            raise SettingError(f"dv must be empty KeyedVectors of size {self.vector_size}, or be left out.")
        if dv is not None:
            self.dv = dv
        self._start(documents, corpus_file, trim_rule, callbacks)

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
        vector = infer_one(self, doc_words, alpha, min_alpha, epochs, seed)
        if vector is None:
            return self.infer_vectors([doc_words], alpha, min_alpha, epochs, seed=seed)[0]
        return vector

    def infer_vectors(
        self,
        documents: Any,
        alpha: float | None = None,
        min_alpha: float | None = None,
        epochs: int | None = None,
        *,
        seed: int | None = None,
    ) -> np.ndarray:
        """A row for each token list, or for each document of a Corpus, which the model's pipeline splits.

        The input is streamed, and all workers share it. A document with no known word gets zeros.
        """
        matrices = [vectors for _, vectors in infer_batches(self, documents, alpha, min_alpha, epochs, seed)]
        return np.concatenate([np.zeros((0, self.vector_size), np.float32), *matrices])

    def nearest_labels(self, documents: Any, topn: int = 1) -> list[list[tuple[Key, float]]]:
        """For each new document, the nearest tags and their cosines; none if it has no known word."""
        device, batches = self._state.options.device, infer_batches(self, documents)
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

    def __getitem__(self, tag: Any) -> np.ndarray:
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
        self, texts: Any, weighting: str | None, subwords: bool, **settings: Any
    ) -> Iterator[Embedded]:
        if weighting is None:
            return infer_texts(self, texts, **settings)
        return super()._embedded_batches(texts, weighting, subwords)

    def _fixed_settings(self, given: Mapping[str, Any]) -> dict[str, Any]:
        fixed = super()._fixed_settings(given) | {"dm": int(self.dm), "dm_mean": self.cbow_mean}
        return fixed | ({"window": self.window} if self.dm_concat else {})
