"""Texts as bags of words, which are the rows of a sparse matrix, and that matrix's products."""

from typing import NamedTuple

import numpy as np

from embeddings.kernels.compiler import kernel


class Bags(NamedTuple):
    starts: np.ndarray  # int64 offsets into the next two, with a last entry for the end
    words: np.ndarray  # int32
    weights: np.ndarray  # float32

    @classmethod
    def counted(cls, ids: np.ndarray, ends: np.ndarray, word_count: int) -> "Bags":
        """Of texts laid end to end, whose ids are below `word_count`. An id of -1 is passed over."""
        bags = cls(
            np.zeros(len(ends) + 1, np.int64), np.empty(len(ids), np.int32), np.empty(len(ids), np.float32)
        )
        _count_words(ids, ends, np.zeros(word_count, np.int64), *bags)
        return cls(bags.starts, bags.words[: bags.starts[-1]], bags.weights[: bags.starts[-1]])

    def dampened(self) -> "Bags":
        """A word's tenth use in a text says far less than its first."""
        return self._replace(weights=1 + np.log(self.weights))

    def owners(self) -> np.ndarray:
        """The bag of each entry."""
        return np.repeat(np.arange(len(self.starts) - 1, dtype=np.int32), np.diff(self.starts))

    def sums(self, table: np.ndarray) -> np.ndarray:
        """Each bag's weighted sum of its words' rows, of a contiguous float32 table."""
        sums = np.zeros((len(self.starts) - 1, table.shape[1]), np.float32)
        _add_rows(sums, self.owners(), table, self.words, self.weights)
        return sums

    def spread(self, vectors: np.ndarray, table: np.ndarray) -> None:
        """Add each bag's vector, weighted, to the rows of its words."""
        _add_rows(table, self.words, vectors, self.owners(), self.weights)


@kernel(_nrt=False)
def _count_words(
    ids: np.ndarray,
    ends: np.ndarray,
    after: np.ndarray,
    starts: np.ndarray,
    words: np.ndarray,
    counts: np.ndarray,
) -> None:
    """`after` begins as zeros, and holds for each word the place after its latest entry."""
    filled = start = 0
    for text in range(len(ends)):
        for place in range(start, ends[text]):
            word = ids[place]
            if word < 0:
                continue
            if after[word] > starts[text]:
                counts[after[word] - 1] += 1
            else:
                words[filled], counts[filled] = word, 1
                filled = after[word] = filled + 1
        starts[text + 1], start = filled, ends[text]


@kernel(_nrt=False)
def _add_rows(
    targets: np.ndarray, to: np.ndarray, sources: np.ndarray, of: np.ndarray, weights: np.ndarray
) -> None:
    for entry in range(len(weights)):
        target, source, weight = targets[to[entry]], sources[of[entry]], weights[entry]
        for column in range(len(target)):
            target[column] += weight * source[column]


@kernel(_nrt=False, fastmath={"reassoc", "contract"})
def sum_texts(
    ids: np.ndarray,
    ends: np.ndarray,
    stand_ins: np.ndarray,
    table: np.ndarray,
    counts: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Count, dampen, sum and scale to length 1, in one pass. `counts`, by id, and `sums` begin as zeros.

    An id stands for the "rows" of its record, up to the first whose "shares" is 0. A sum that is not finite
    is marked by NaN in its first column.
    """
    start = 0
    for text in range(len(ends)):
        total = sums[text]
        for place in range(start, ends[text]):
            counts[ids[place]] += 1
        for place in range(start, ends[text]):
            count = counts[ids[place]]
            if count == 0:
                continue
            counts[ids[place]] = 0
            weight = np.float32(1) + (np.log(np.float32(count)) if count > 1 else np.float32(0))
            rows, shares = stand_ins[ids[place]]["rows"], stand_ins[ids[place]]["shares"]
            for term in range(len(rows)):
                if shares[term] == 0:
                    break
                row, share = table[rows[term]], weight * shares[term]
                for column in range(len(total)):
                    total[column] += share * row[column]
        start, square = ends[text], 0.0  # in float64, where no finite sum overflows
        for column in range(len(total)):
            square += np.float64(total[column]) ** 2
        scale = np.float32(1 / np.sqrt(square) if square > 0 else 0)
        for column in range(len(total)):
            total[column] *= scale
        if not np.isfinite(square):
            total[0] = np.nan
