"""The best documents for some queries, by the cosine of their vectors and by their words.

A score is (cosine + share * BM25 / the query's best BM25) / (1 + share).
"""

import functools
from collections.abc import Container, Mapping, Sequence
from typing import Self

import numpy as np

from embeddings._types import Key
from embeddings.corpus.arrays import offsets_of
from embeddings.corpus.encoded import EncodedCorpus
from embeddings.kernels.score.ranking import Collection, Queries, rank
from embeddings.models.index.documents import Documents
from embeddings.models.index.postings import Postings, counted_terms, single_words
from embeddings.scoring.devices.backends import Device, take_from_rows
from embeddings.scoring.neighbours.exact import Neighbours, largest_products
from embeddings.scoring.neighbours.row_filters import RowFilter
from embeddings.vectors.spelling import is_id

_K1, _B = 1.5, 0.75  # BM25's usual settings
# What the best BM25 score adds to a cosine: little for a sentence, and for one word more than any two cosines
# differ by. So whatever the encoder makes of an id or a rare name, the text that holds it comes first.
_LEAST_SHARE, _SHARE_OF_ONE_WORD = 0.2, 2.0
# Of a query's heaviest word. Lighter terms, like "the", hardly count, and would take most of the time.
_LEAST_WEIGHT = 0.15
# Vectors tell little of an id, and nothing of a word that the encoder never met. Where few documents hold
# such a word, it is what the query is about, even among others.
_FEW_HOLDERS, _FEW_SHARE, _LITERAL_WEIGHT = 3, 0.0005, 8
_SCANNED_AT_ONCE = 1 << 24  # documents times queries, so that Ctrl-C need not wait


class Searchable:
    """Documents and their postings. Nothing in it changes, so threads may share it."""

    def __init__(self, documents: Documents, postings: Postings) -> None:
        self.documents, self.postings = documents, postings
        for array in (*postings, documents.vectors):
            array.flags.writeable = False  # as mapped ones are, so that one compiled form serves both

    @classmethod
    def joined(cls, parts: Sequence[tuple["Searchable", np.ndarray]]) -> Self:
        """Each comes with flags for the documents to keep."""
        kept, rows, count = [], [], 0
        for part, is_kept in parts:
            kept.append(part.documents if is_kept.all() else part.documents.keeping(is_kept))
            rows.append(np.where(is_kept, count + np.cumsum(is_kept) - 1, -1))
            count += len(kept[-1])
        documents = Documents.joined(kept) if len(kept) > 1 else kept[0]
        return cls(documents, Postings.joined([part.postings for part, _ in parts], rows))

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, np.ndarray]) -> Self:
        plain = {name: np.asarray(tensor) for name, tensor in tensors.items()}  # a memmap is slow to slice
        return cls(
            Documents.from_tensors(plain), Postings(*(plain[f"postings.{name}"] for name in Postings._fields))
        )

    def to_tensors(self) -> dict[str, np.ndarray]:
        return self.documents.to_tensors() | {
            f"postings.{name}": each for name, each in self.postings._asdict().items()
        }

    def search(
        self,
        words: EncodedCorpus,
        vectors: np.ndarray,
        learned: Container[Key] | None,
        topn: int,
        among: RowFilter,
        device: Device,
    ) -> Neighbours:
        """Best first, with scores up to 1. A place that is left unfilled has row -1.

        `learned` is the encoder's words, where they are known to be made as these are.
        """
        table = self.documents.vectors
        nearest, _ = largest_products(table, vectors, topn, device, among)
        rows, scores = np.full(nearest.shape, -1), np.full(nearest.shape, -np.inf, np.float32)
        if not nearest.size:
            return rows, scores

        is_allowed = np.full(len(table), among.allowed is None)
        if among.allowed is not None:
            is_allowed[among.allowed] = True
        collection = Collection(*self.postings[1:], self._halves, table, is_allowed)
        excluded = among.excluded.by_query()
        excluded_starts = np.searchsorted(excluded.queries, np.arange(len(vectors) + 1))
        starts, terms, weights, shares = self._weighted_terms(single_words(words), learned)
        queries = Queries(vectors, starts, terms, weights, shares, nearest, excluded_starts, excluded.rows)
        scratch, step = (
            (np.zeros(len(table), np.float32), np.zeros(len(table), np.uint8)),
            1 + _SCANNED_AT_ONCE // len(table),
        )
        for first in range(0, len(vectors), step):
            rank(collection, queries, first, min(first + step, len(vectors)), *scratch, rows, scores)

        order = np.lexsort((rows, -scores), axis=1)
        return take_from_rows(rows, order), np.minimum(
            take_from_rows(scores, order) / (1 + shares[:, None]), 1
        )

    def _weighted_terms(
        self, queries: EncodedCorpus, learned: Container[Key] | None
    ) -> tuple[np.ndarray, ...]:
        """The `starts`, `terms`, `weights` and `shares` of Queries."""
        count, total = queries.document_count, len(self.documents)
        bags = counted_terms(queries, np.arange(len(queries.keys)), 0, count)
        owners, terms = (
            bags.owners(),
            self.postings.terms_of(queries.keys)[bags.words],
        )  # a word's, and its stem's
        holders = np.where(terms < 0, 0, self.postings.starts[terms + 1] - self.postings.starts[terms])
        weights = bags.weights[:, None] * np.log1p((total - holders + 0.5) / (holders + 0.5)) * (holders > 0)
        least = _LEAST_WEIGHT * _largest_by_query(weights[:, 0], owners, count)

        is_literal = np.array(
            [is_id(key) or (learned is not None and key not in learned) for key in queries.keys], bool
        )
        is_rare = (holders[:, 0] > 0) & (holders[:, 0] <= max(_FEW_HOLDERS, _FEW_SHARE * total))
        weights[is_rare & is_literal[bags.words]] *= _LITERAL_WEIGHT
        dominance = _largest_by_query(weights[:, 0], owners, count) / np.maximum(
            np.bincount(owners, weights[:, 0], count), 1e-9
        )
        shares = (_LEAST_SHARE + _SHARE_OF_ONE_WORD * dominance**3).astype(np.float32)

        weights[terms[:, 0] == terms[:, 1]] *= [2, 0]  # one pass does for both
        entries, kinds = np.nonzero(weights > least[owners, None])
        starts = offsets_of(np.bincount(owners[entries], minlength=count))
        return starts, terms[entries, kinds], weights[entries, kinds].astype(np.float32), shares

    @functools.cached_property
    def _halves(self) -> np.ndarray:
        lengths = self.documents.lengths
        return (_K1 * (1 - _B + _B * lengths / max(lengths.mean(), 1))).astype(np.float32)


def _largest_by_query(weights: np.ndarray, owners: np.ndarray, count: int) -> np.ndarray:
    np.maximum.at(largest := np.zeros(count), owners, weights)
    return largest
