"""Streaming new documents through a trained Doc2Vec."""

import itertools
import operator
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from embeddings._messages import advice, warn
from embeddings._types import Key
from embeddings.corpus.encoded import EncodedCorpus
from embeddings.corpus.encoder import Encoder
from embeddings.corpus.new_texts import text_inputs
from embeddings.errors import BlankDocumentWarning, StateError
from embeddings.models.settings import Settings, check_setting
from embeddings.models.state import ModelState, state_of
from embeddings.models.training_input import as_stored
from embeddings.models.window_state import WindowState, window_state_of
from embeddings.text.pipeline import are_clean
from embeddings.training.schedule import Schedule
from embeddings.training.tables import DOCUMENTS, OUTPUTS, Tables, for_kernels, is_zero
from embeddings.training.windows.frozen_tables import FrozenModel, Passes
from embeddings.training.workers import watched
from embeddings.vectors.averaging import Embedded
from embeddings.vectors.matching import pipeline_for

_shaping = operator.attrgetter(
    "sg", "hs", "negative", "ns_exponent", "sample", "window", "shrink_windows", "cbow_mean"
)
_CHOSEN = ("alpha", "min_alpha", "epochs", "seed", "workers")
_chosen = operator.attrgetter(*_CHOSEN)


class _Inference:
    """What takes time in proportion to the vocabulary, made once so that a short document stays cheap."""

    def __init__(self, state: WindowState, settings: Settings, made_for: list[Any]) -> None:
        recipe = state.recipe(settings)
        self._specs = [
            (spec, recipe.shapes[spec.name]) for spec in recipe.architecture.tables if spec.name != DOCUMENTS
        ]
        self.frozen, self.unsampled = map(FrozenModel.for_inference, (recipe, replace(recipe, sample=0)))
        self._wv, self.made_for = state.wv, made_for
        self.encoder = Encoder(state.wv.index_to_key, respell=partial(as_stored, state.wv))
        self._last: tuple[list[Any], Passes] | None = None

    def batches(self, source: Any) -> Iterator[EncodedCorpus]:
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

    def passes(self, model: object, given: tuple[Any, ...]) -> Passes:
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


def _inference_of(model: object) -> tuple[_Inference, Tables]:
    """Both are of one moment, though another thread may be adding words."""
    own = window_state_of(model)
    state = own.followed()
    wv, inference = state.wv, state.inference
    # set_vecattr and add_vectors replace `expandos`.
    made_for = [wv.index_to_key, wv.expandos, wv.expandos.get("count"), state.pipeline, *_shaping(model)]
    if inference is None or any(map(operator.is_not, inference.made_for, made_for)):
        inference = own.inference = _Inference(state, Settings.of(model), made_for)
    return inference, inference.tables(state)


def infer_one(model: object, words: Any, *given: Any) -> np.ndarray | None:
    """What `infer_batches` gives for a plain, short list of tokens. None leaves the document to that."""
    if type(words) is not list or not are_clean(words):
        return None
    inference, tables = _inference_of(model)
    passes = inference.passes(model, (*given, None))
    [corpus] = inference.encoder.batches([words])
    for frozen in (inference.frozen, inference.unsampled):
        vector = frozen.short(tables, corpus.ids, passes)
        if vector is None or np.count_nonzero(vector):
            return vector
    return None


def infer_batches(
    model: object,
    source: Any,
    alpha: float | None = None,
    min_alpha: float | None = None,
    epochs: int | None = None,
    seed: int | None = None,
    workers: int | None = None,
) -> Iterator[tuple[EncodedCorpus, np.ndarray]]:
    """None stands for the model's own setting. `workers=-1` is for a model from another machine."""
    return _inferred(model, [source], isinstance(source, list), (alpha, min_alpha, epochs, seed, workers))


def infer_texts(model: object, texts: Any, **settings: Any) -> Iterator[Embedded]:
    """As `infer_batches`, for raw strings too."""
    given = tuple(map(settings.get, _CHOSEN))
    for corpus, vectors in _inferred(model, text_inputs(texts), isinstance(texts, list), given):
        keys = [corpus.tag_keys[number] for number in corpus.tag_ids.tolist()]
        spans = itertools.pairwise(corpus.tag_starts.tolist())
        yield [keys[start:stop] for start, stop in spans] if keys else None, vectors


def _inferred(
    model: object, sources: Iterable[Any], is_list: bool, given: tuple[Any, ...]
) -> Iterator[tuple[EncodedCorpus, np.ndarray]]:
    inference, tables = _inference_of(model)
    passes = inference.passes(model, given)
    blank = total = 0
    # A list cannot block, and a watchdog's thread would cost more than one short document does.
    patience = None if is_list else passes.stall_timeout
    batches = itertools.chain.from_iterable(map(inference.batches, sources))
    for corpus in watched(batches, "Reading the documents", patience):
        vectors = inference.frozen.vectors(tables, corpus, passes)
        if np.count_nonzero(vectors) < vectors.size and len(missed := np.flatnonzero(~vectors.any(axis=1))):
            # Subsampling can drop every word of a short document, in every epoch.
            vectors[missed] = inference.unsampled.vectors(tables, corpus.select(missed), passes)
            blank += int((~vectors[missed].any(axis=1)).sum())
        total += len(vectors)
        yield corpus, vectors
    if blank:
        message = (
            f"{blank:,} of {total:,} documents have no word that the model knows; their vectors are zero. "
            "Check that they are in its language, and tokenized alike."
        )
        warn(message, BlankDocumentWarning)


def nearest_tags(model: object, vectors: np.ndarray, topn: int, device: str) -> list[list[tuple[Key, float]]]:
    """For each vector, the nearest tags and their cosines; none for a vector of zeros."""
    dv = state_of(model).dv
    rows, scores = dv.search(vectors, topn, device)
    return [
        [(dv.index_to_key[row], cosine) for row, cosine in zip(best, cosines, strict=True) if vector.any()]
        for vector, best, cosines in zip(vectors, rows.tolist(), scores.tolist(), strict=True)
    ]
