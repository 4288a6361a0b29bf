"""Streaming new documents through a trained Doc2Vec."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from embeddings.corpus.encoded import EncodedCorpus
from embeddings.corpus.encoding import Encoder
from embeddings.errors import EmbeddingsWarning, StateError
from embeddings.models.settings import check_setting, checked_settings
from embeddings.training.inference import FrozenModel
from embeddings.training.schedule import Schedule
from embeddings.training.tables import DOCUMENTS, OUTPUTS, Tables, has_rising_rows
from embeddings.training.waiting import watched

if TYPE_CHECKING:
    from embeddings.models.base import Model

_SHAPING = ("sg", "hs", "negative", "ns_exponent", "sample", "window", "shrink_windows", "cbow_mean")


class Inference:
    """What takes time in proportion to the vocabulary, made once so that a short document stays cheap."""

    def __init__(self, model: "Model") -> None:
        vars(model).update(checked_settings(model))
        # New text teaches the word vectors nothing, so DBOW has no use for them here.
        recipe = replace(model._recipe(), window=0) if model.sg else model._recipe()
        self._shapes = {name: shape for name, shape in recipe.shapes.items() if name != DOCUMENTS}
        self._frozen = FrozenModel(recipe)
        self._unsampled = FrozenModel(replace(recipe, sample=0))
        self._encoder = Encoder(model.wv.index_to_key, model.pipeline)
        self._made_for = _state_of(model)

    def suits(self, model: "Model") -> bool:
        return all(then is now for then, now in zip(self._made_for, _state_of(model), strict=True))

    def batches(
        self,
        model: "Model",
        source: Any,
        alpha: float | None,
        min_alpha: float | None,
        epochs: int | None,
        seed: int | None,
    ) -> Iterator[tuple[EncodedCorpus, np.ndarray]]:
        given = {"alpha": alpha, "min_alpha": min_alpha, "epochs": epochs, "seed": seed, "workers": None}
        rate, last_rate, *rest = (
            check_setting(name, getattr(model, name) if value is None else value)
            for name, value in given.items()
        )
        arguments: Any = (Schedule(rate, last_rate), *rest, model._options.stall_timeout)
        tables, blank, total = self._tables(model), 0, 0
        # A list cannot block, and a watchdog's thread would cost more than one short document does.
        patience = None if isinstance(source, list) else model._options.stall_timeout
        for corpus in watched(self._encoder.batches(source), "Reading the documents", patience):
            vectors, _ = self._frozen.run(tables, corpus, *arguments)
            missed = np.flatnonzero(~vectors.any(axis=1))
            if len(missed):
                # Subsampling can drop every word of a short document, in every epoch.
                vectors[missed], _ = self._unsampled.run(tables, _pick(corpus, missed), *arguments)
                blank += int((~vectors[missed].any(axis=1)).sum())
            total += len(vectors)
            yield corpus, vectors
        if blank:
            message = (
                f"{blank:,} of {total:,} documents have no word that the model knows; their vectors are zero."
            )
            warnings.warn(message, EmbeddingsWarning, stacklevel=4)

    def _tables(self, model: "Model") -> Tables:
        model.wv._table()  # refuses if the model diverged
        weights = model._weights()
        tables = {name: weights.conformed(name, shape) for name, shape in self._shapes.items()}
        if not (model.train_count or model.history or tables.get(OUTPUTS, np.ones(1)).any()):
            raise StateError("The model has not been trained, so it can infer nothing. Call train() first.")
        return {
            name: table
            if table.dtype == np.float32 and has_rising_rows(table)
            else np.array(table, np.float32, order="C")
            for name, table in tables.items()
        }


def _state_of(model: "Model") -> list[Any]:
    return [model.wv.index_to_key, model.pipeline, *(getattr(model, name) for name in _SHAPING)]


def _pick(corpus: EncodedCorpus, documents: np.ndarray) -> EncodedCorpus:
    """A corpus of just these documents, given in ascending order."""
    sentence_counts, lengths = np.diff(corpus.document_starts), np.diff(corpus.sentence_starts)
    wanted = np.repeat(np.isin(np.arange(corpus.document_count), documents), sentence_counts)
    return replace(
        corpus,
        ids=corpus.ids[np.repeat(wanted, lengths)],
        sentence_starts=np.append(0, np.cumsum(lengths[wanted])),
        document_starts=np.append(0, np.cumsum(sentence_counts[documents])),
    )
