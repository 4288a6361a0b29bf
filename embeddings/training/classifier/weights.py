"""Sparse weights, as a bag of labels for each column of the examples. Most of a dense table is near zero."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from embeddings.corpus.arrays import gather_lists, offsets_of
from embeddings.kernels.classify.sparse import add_sparse_rows, sort_by_row
from embeddings.kernels.score.bags import Bags

_WEIGHTS_FOR_A_LABEL, _FEWEST_WEIGHTS, _MOST_WEIGHTS = 1 << 12, 1 << 21, 1 << 25
_LEAST_WEIGHT = 0.002  # beside a margin of 1
_CELLS_AT_ONCE = 1 << 18


class Cells(NamedTuple):
    """Some weights, in any order."""

    rows: np.ndarray  # int32
    labels: np.ndarray  # int32
    values: np.ndarray  # float32

    @classmethod
    def of_weights(cls, weights: Bags) -> "Cells":
        return cls(weights.owners(), weights.words, weights.weights)

    def at(self, places: np.ndarray) -> "Cells":
        return Cells(*(each[places] for each in self))


def weight_budget(label_count: int) -> int:
    """About how many weights a classifier keeps. Dropping the small ones costs little (Babbar, 2017)."""
    return min(max(_WEIGHTS_FOR_A_LABEL * label_count, _FEWEST_WEIGHTS), _MOST_WEIGHTS)


def largest_cells(rows: np.ndarray, table_at: Callable[[np.ndarray], np.ndarray], budget: int) -> Cells:
    """About `budget` weights, of a table that is never whole. `table_at` gives some of its `rows`."""
    step = max(1, _CELLS_AT_ONCE // table_at(rows[:1]).size)
    # Rows stand in the order of their hashes, so those at even steps are a fair sample.
    sample = np.abs(table_at(rows[:: 1 + len(rows) // step]))
    share = budget / (len(rows) * sample.shape[1])
    least = max(_LEAST_WEIGHT, np.quantile(sample, 1 - share) if share < 1 else 0)
    found = []
    for start in range(0, len(rows), step):
        table = table_at(numbers := rows[start : start + step])
        cells = np.flatnonzero(np.abs(table) >= np.float32(least)).astype(np.int32)
        places, labels = np.divmod(cells, table.shape[1])
        found.append(Cells(numbers[places].astype(np.int32), labels, table.take(cells)))
    return Cells(*map(np.concatenate, zip(*found, strict=True)))


def as_weights(parts: list[Cells], row_count: int) -> Bags:
    lengths = np.zeros(row_count, np.int64)
    for cells in parts:
        lengths += np.bincount(cells.rows, minlength=row_count)
    starts = offsets_of(lengths)
    weights, places = (
        Bags(starts, np.empty(starts[-1], np.int32), np.empty(starts[-1], np.float32)),
        starts.copy(),
    )
    for cells in parts:
        sort_by_row(*cells, places, weights.words, weights.weights)
    return weights


def rows_of(weights: Bags, rows: np.ndarray) -> Bags:
    labels, starts = gather_lists(weights.words, weights.starts, rows)
    return Bags(starts, labels, gather_lists(weights.weights, weights.starts, rows)[0])


def dense_rows(weights: Bags, rows: np.ndarray, label_count: int) -> np.ndarray:
    add_sparse_rows(weights, rows, dense := np.zeros((len(rows), label_count), np.float32))
    return dense


def plus_product(weights: Bags, rows: np.ndarray, left: np.ndarray, right: np.ndarray) -> Bags:
    """With `left @ right` added to these distinct rows."""
    rows = rows.astype(np.int64, copy=False)  # one compiled form
    row_count, label_count = len(weights.starts) - 1, right.shape[1]
    is_kept = np.ones(row_count, bool)
    is_kept[rows] = False
    kept = Cells.of_weights(weights).at(np.repeat(is_kept, np.diff(weights.starts)))

    def table_at(places: np.ndarray) -> np.ndarray:
        add_sparse_rows(weights, rows[places], table := left.take(places, axis=0) @ right)
        return table

    changed = largest_cells(np.arange(len(rows)), table_at, weight_budget(label_count))
    return as_weights([kept, changed._replace(rows=rows[changed.rows].astype(np.int32))], row_count)
