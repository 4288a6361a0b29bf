"""A vector for each text: inferred by a Doc2Vec model, or else the mean of the words' vectors."""

import argparse
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from embeddings._system import usable_cores
from embeddings.cli.model_option import vectors_of
from embeddings.cli.supply_option import load_tokenizing_model
from embeddings.corpus.corpus import Corpus
from embeddings.corpus.encoded import EncodedCorpus
from embeddings.corpus.encoding import Encoder
from embeddings.errors import EmbeddingsWarning

_GATHERED_WORDS = 1 << 14


class TextVectors:
    def __init__(self, arguments: argparse.Namespace, pretokenized: bool) -> None:
        self._model, self._pretokenized = load_tokenizing_model(arguments), pretokenized
        self._words = vectors_of(self._model, arguments)
        self._infers = hasattr(self._model, "infer_vectors")
        if self._infers:
            self._model.workers = usable_cores()  # not those of the machine that trained
        self._encoder = Encoder(self._words.index_to_key, getattr(self._model, "pipeline", None))
        self._without_words = 0

    def __call__(self, texts: Sequence[Any]) -> np.ndarray:
        corpus = Corpus.from_texts(texts, pretokenized=self._pretokenized)
        if self._infers:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".* have no word that")  # said once, for all batches
                vectors = self._model.infer_vectors(corpus)
        else:
            vectors = np.vstack([self._means(part) for part in self._encoder.batches(corpus)])
        self._without_words += int((~vectors.any(axis=1)).sum())
        return vectors

    def signature(self) -> list[float]:
        """A few numbers that tell this model from another, whichever file format holds it."""
        tables = [self._words._table(), *([self._model.dv.vectors] if self._infers else [])]
        return [float(x) for table in tables for x in (*table.shape, *table[:2, :8].ravel())]

    def has_signature(self, signature: list[float]) -> bool:
        own = self.signature()
        return len(own) == len(signature) and np.allclose(own, signature, rtol=0, atol=1e-4)

    def warn_of_empty_texts(self) -> None:
        if self._without_words:
            message = f"{self._without_words:,} texts have no word that the model knows, and count as zeros."
            warnings.warn(message, EmbeddingsWarning, stacklevel=2)

    def _means(self, corpus: EncodedCorpus) -> np.ndarray:
        table, places = self._words._table(), np.flatnonzero(corpus.ids >= 0)
        owners = np.searchsorted(corpus.sentence_starts[corpus.document_starts], places, side="right") - 1
        sums = np.zeros((corpus.document_count, table.shape[1]))
        for start in range(0, len(places), _GATHERED_WORDS):
            part = slice(start, start + _GATHERED_WORDS)
            documents, firsts = np.unique(owners[part], return_index=True)
            sums[documents] += np.add.reduceat(table[corpus.ids[places[part]]], firsts)
        return (sums / np.bincount(owners, minlength=len(sums)).clip(min=1)[:, None]).astype(np.float32)
