"""Ranking documents by a cosine plus BM25 (Robertson and Zaragoza, 2009), and filing their terms."""

from typing import Any, NamedTuple

import numpy as np

from embeddings.kernels.compiler import helper, kernel
from embeddings.kernels.score.best import replace_least

_NEAR, _EXCLUDED = 1, 2
_STRETCH = 64
_ROUNDING = 1e-5  # between two ways to sum one cosine


class Collection(NamedTuple):
    """The arrays may be mapped from a file that was not verified, so every index in them is tested."""

    starts: np.ndarray  # int64 offsets into the next two, by term
    documents: np.ndarray  # int32
    counts: np.ndarray  # uint8
    halves: np.ndarray  # float32, by document: the count at which a term earns half of its weight
    vectors: np.ndarray
    is_allowed: np.ndarray  # by document


class Queries(NamedTuple):
    vectors: np.ndarray
    starts: np.ndarray  # int64 offsets into the next two
    terms: np.ndarray
    weights: np.ndarray
    shares: np.ndarray  # what the best BM25 score adds to a cosine
    nearest: np.ndarray  # the documents that may be listed with the largest cosines, in order; then -1
    excluded_starts: np.ndarray
    excluded: np.ndarray


@kernel(_nrt=False, fastmath={"reassoc", "contract"})
def rank(
    collection: Collection,
    queries: Queries,
    first: int,
    last: int,
    matches: np.ndarray,
    marks: np.ndarray,
    rows: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Offer the documents to the heaps of the queries from `first` to `last`, as `keep_best` does.

    A document that is not among the `nearest` has no larger cosine than the last of those. So its own is
    computed only where its BM25 score could lift it into the heap, and the result is still exact.
    `matches` and `marks` have a zero for each document, and are left so.
    """
    for query in range(first, last):
        vector, heap, nearest = queries.vectors[query], scores[query], queries.nearest[query]
        best = _match(collection, queries, query, matches)
        scale = queries.shares[query] / best if best > 0 else np.float32(0)
        bound, floor = np.float32(0), np.float32(np.inf)  # the heap will end no lower than the `nearest` do
        for row in nearest:
            if row >= 0:
                marks[row], bound = _NEAR, _dot(collection.vectors[row], vector)
                floor = min(floor, bound + scale * matches[row])
        for row in queries.excluded[queries.excluded_starts[query] : queries.excluded_starts[query + 1]]:
            marks[row] = _EXCLUDED
        for start in range(0, len(matches), _STRETCH):
            own, flags = matches[start : start + _STRETCH], marks[start : start + _STRETCH]
            needed, is_worth = max(max(floor, heap[0]) - bound - np.float32(_ROUNDING), np.float32(0)), False
            for place in range(len(own)):  # no branch, so it vectorises
                is_worth |= (scale * own[place] > needed) | (flags[place] != 0)
            for place in range(len(own) if is_worth else 0):
                row, match = start + place, scale * own[place]
                if flags[place] == _NEAR or (
                    match > needed and not flags[place] and collection.is_allowed[row]
                ):
                    score = _dot(collection.vectors[row], vector) + match
                    if score > heap[0] and score != 0:  # exactly 0 is what a blank text gets
                        replace_least(heap, rows[query], score, row)
                flags[place] = 0
            for place in range(len(own)):
                own[place] = 0


@helper(_nrt=False, fastmath={"contract"})
def _match(collection: Collection, queries: Queries, query: int, matches: np.ndarray) -> Any:
    """Fill `matches` with BM25's scores, and return the largest."""
    best, halves = np.float32(0), collection.halves
    for entry in range(queries.starts[query], queries.starts[query + 1]):
        start, stop = collection.starts[queries.terms[entry]], collection.starts[queries.terms[entry] + 1]
        documents, counts, weight = (
            collection.documents[start:stop],
            collection.counts[start:stop],
            queries.weights[entry],
        )
        for place in range(min(len(documents), len(counts))):
            row, count = np.uint32(documents[place]), np.float32(counts[place])
            if row < len(matches):
                matches[row] = score = matches[row] + weight * count / (count + halves[row])
                best = max(best, score)
    return best


@helper(_nrt=False, fastmath={"reassoc", "contract"})
def _dot(left: np.ndarray, right: np.ndarray) -> Any:
    total = np.float32(0)
    for column in range(len(left)):
        total += left[column] * right[column]
    return total


@kernel(_nrt=False)
def find_places(terms: np.ndarray, filled: np.ndarray, places: np.ndarray) -> None:
    """Where each entry goes, in lists by term that are `filled` so far: the step of a counting sort."""
    for entry in range(len(terms)):
        places[entry] = filled[terms[entry]]
        filled[terms[entry]] += 1
