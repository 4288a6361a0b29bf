"""Exact neighbours by cosine or inner product. A vector of zeros has similarity 0 with everything."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from embeddings._checks import whole_number
from embeddings._messages import advice
from embeddings._system import require_memory
from embeddings.errors import InputError
from embeddings.io.tables.matrices import as_matrix, not_finite
from embeddings.scoring.devices.backends import Device, DeviceArray, take_from_rows
from embeddings.scoring.devices.batches import (
    QUERIES_PER_PRODUCT,
    batch_rows,
    holding,
    in_batches,
    memory_budget,
)
from embeddings.scoring.devices.choosing import open_device
from embeddings.scoring.neighbours.norms import as_float32
from embeddings.scoring.neighbours.row_filters import Exclusions, RowFilter

Neighbours = tuple[np.ndarray, np.ndarray]  # int64 rows and float32 scores, a row for each query

_TABLE, _QUERIES = "the vectors", "the queries"
# Between these, the squares that make up a length neither overflow nor vanish in float32.
_LEAST_LENGTH, _MOST_LENGTH = 1e-15, 1e18
# Smaller searches would not repay loading the compiler, which the tiled search needs.
_TILED_WORK, _TILED_QUERIES = 2e9, 64
_LARGE_RESULT = 1 << 24  # entries; under this, asking the system for its free memory is the greater cost


class _Block(NamedTuple):
    """Some rows of a table, on the device."""

    rows: DeviceArray
    scales: DeviceArray | None  # the inverse lengths, where the rows are not unit vectors already


def nearest(
    table: Any,
    queries: Any,
    topn: int,
    *,
    device: str | Device = "auto",
    exclude: Any = None,
    among: RowFilter | None = None,
    batch_size: int | None = None,
) -> Neighbours:
    """The `topn` rows of the table closest to each query, best first.

    `exclude` has a row of table rows to skip for each query, padded with -1. The result has `topn`
    columns, or one for each row that `among` allows. A place left unfilled has row -1 and score -inf.
    """
    table = as_matrix(table, _TABLE)
    queries = as_matrix(queries, _QUERIES, table.shape[1])
    chosen = open_device(device, _work(table, queries, among))

    def upload(part: slice | np.ndarray) -> _Block:
        numbers = range(len(table))[part] if isinstance(part, slice) else part
        rows, scales = _rows_and_scales(table[part], numbers, _TABLE)
        if len(queries) < table.shape[1]:  # scaling the few scores is cheaper than scaling the rows
            return _Block(chosen.upload(rows), chosen.upload(scales))
        return _Block(chosen.upload(rows * scales[:, None]), None)

    return _Search(chosen, len(table), queries, topn, exclude, among, batch_size).run(upload)


def largest_products(
    table: np.ndarray, queries: np.ndarray, topn: int, device: str | Device, among: RowFilter | None = None
) -> Neighbours:
    """As `nearest`, by the inner products of finite float32 rows."""
    chosen = open_device(device, _work(table, queries, among))
    search = _Search(chosen, len(table), queries, topn, None, among, None, by_cosine=False)
    return search.run(lambda part: _Block(chosen.upload(table[part]), None))


def without_empty_columns(found: Neighbours) -> Neighbours:
    """Drops the last places, where no query has a row."""
    rows, scores = found
    if not rows.size or rows[:, -1].max() >= 0:
        return found
    width = np.count_nonzero(rows.max(axis=0) >= 0)
    return rows[:, :width].copy(), scores[:, :width].copy()


class ResidentTable:
    """A snapshot of a table, kept on a device. Nothing in it changes, so threads may share it."""

    def __init__(self, table: Any, device: str | Device = "auto") -> None:
        table = as_matrix(table, _TABLE)
        self._device = open_device(device)
        self.device = self._device.name
        self.shape = table.shape
        with holding(self._device, f"a resident copy of {len(table):,} vectors (search() streams them)"):
            self._rows = self._device.upload(_unit_rows(table, range(len(table)), _TABLE))

    def nearest(
        self, queries: Any, topn: int, exclude: Any = None, among: RowFilter | None = None
    ) -> Neighbours:
        def fetch(part: slice | np.ndarray) -> _Block:
            return _Block(self._rows[part if isinstance(part, slice) else self._device.upload(part)], None)

        queries = as_matrix(queries, _QUERIES, self.shape[1])
        return _Search(self._device, self.shape[0], queries, topn, exclude, among, None).run(fetch)

    def rows(self, numbers: np.ndarray) -> np.ndarray:
        """These rows, as unit vectors on the host."""
        return self._device.download(self._rows[self._device.upload(numbers)])


def pair_similarities(
    table: Any, left_rows: Any, right_rows: Any, *, device: str | Device = "auto"
) -> np.ndarray:
    """The cosine of rows left_rows[i] and right_rows[i], for each i."""
    table = as_matrix(table, _TABLE)
    left, right = np.asarray(left_rows, np.int64), np.asarray(right_rows, np.int64)
    if len(left) != len(right):
        raise InputError(f"Pairs need two lists of one length, not of {len(left):,} and {len(right):,}.")
    # Gathering the rows is nearly all of the work and happens on the host, so a GPU never pays.
    chosen = open_device(device, work=0)

    def score(span: slice) -> np.ndarray:
        first, second = (chosen.upload(_unit_rows(table[s], s, _TABLE)) for s in (left[span], right[span]))
        return chosen.download((first * second).sum(1))

    similarities = np.empty(len(left), np.float32)
    size = batch_rows(chosen, memory_budget(chosen), 16 * table.shape[1])
    with holding(chosen, "the pairs"):
        for span, part in in_batches(chosen, len(left), size, score):
            similarities[span] = part
    return similarities


class _Search:
    """Each block of the table goes to the device once, and meets every batch of queries there.

    Only the allowed rows are fetched. Until the end, a row is known by its place among those.
    """

    def __init__(
        self,
        device: Device,
        table_rows: int,
        queries: np.ndarray,
        topn: int,
        exclude: Any,
        among: RowFilter | None,
        batch_size: int | None,
        by_cosine: bool = True,
    ) -> None:
        self.allowed, excluded = _candidates(table_rows, len(queries), exclude, among or RowFilter())
        self.device, self.batch_size, self.excluded = device, batch_size, excluded.by_row()
        self.table_rows = table_rows if self.allowed is None else len(self.allowed)
        self.topn = min(whole_number("topn", topn, 0), self.table_rows)
        if (entries := len(queries) * self.topn) > _LARGE_RESULT:
            purpose = f"The {self.topn:,} nearest rows for each of {len(queries):,} queries"
            mend = advice("Lower topn, or search for fewer queries at a time.", "Ask for fewer neighbours.")
            require_memory(24 * entries, purpose, mend)
        self.queries = _unit_rows(queries, range(len(queries)), _QUERIES) if by_cosine else queries
        self.budget = memory_budget(device) // 2  # one half for a block, the other for its scores
        self.is_tiled = (
            device.name == "cpu"
            and self.queries.size * self.table_rows >= _TILED_WORK
            and len(queries) >= max(_TILED_QUERIES, queries.shape[1])
            and self.budget >= device.ideal_batch_bytes
        )

    def run(self, fetch: Callable[[slice | np.ndarray], _Block]) -> Neighbours:
        shape = (len(self.queries), self.topn)
        rows, scores = np.full(shape, -1, np.int64), np.full(shape, -np.inf, np.float32)
        if not rows.size:
            return rows, scores

        def best_in(span: slice) -> Neighbours:
            return self._best_in(fetch(span if self.allowed is None else self.allowed[span]), span)

        step = max(1, (1 << 20) // self.topn)  # keeps the merge's own arrays small
        with holding(self.device, "the search"):
            for _, new in in_batches(self.device, self.table_rows, self._block_rows(), best_in):
                for part in (slice(start, start + step) for start in range(0, len(rows), step)):
                    both = np.hstack([rows[part], new[0][part]]), np.hstack([scores[part], new[1][part]])
                    rows[part], scores[part] = _best_first(*both, self.topn)
        return rows if self.allowed is None else np.append(self.allowed, -1)[rows], scores

    def _block_rows(self) -> int:
        count, width = self.queries.shape
        # Blocks far longer than topn keep the merging of their results cheap.
        scores_per_row = 1 if self.is_tiled else min(count, QUERIES_PER_PRODUCT)
        ideal = self.device.ideal_batch_bytes // (4 * max(scores_per_row, width))
        most = max(1, min(max(ideal, 16 * self.topn), self.budget // (4 * width + 16)))
        blocks = -(-self.table_rows // most)
        return -(-self.table_rows // blocks)

    def _best_in(self, block: _Block, places: slice) -> Neighbours:
        length, excluded = places.stop - places.start, self.excluded.of_rows(places).by_query()
        count = min(self.topn, length)
        rows = np.empty((len(self.queries), count), np.int64)
        scores = np.empty(rows.shape, np.float32)
        score = self._score_in_tiles if self.is_tiled else self._score
        query_bytes = 4 * ((1024 if self.is_tiled else length) + self.queries.shape[1]) + 64 * count
        size = batch_rows(self.device, self.budget, query_bytes, self.batch_size)
        batches = in_batches(
            self.device, len(rows), size, lambda s: score(block, s, count, excluded.of_queries(s))
        )
        for span, found in batches:
            rows[span], scores[span] = found
        rows += places.start
        return rows, scores

    def _score_in_tiles(self, block: _Block, span: slice, count: int, excluded: Exclusions) -> Neighbours:
        from embeddings.scoring.neighbours.tiled import best_rows

        return best_rows(block.rows, self.queries[span], count, excluded)

    def _score(self, block: _Block, span: slice, count: int, excluded: Exclusions) -> Neighbours:
        device = self.device
        scores = device.multiply(device.upload(self.queries[span]), block.rows.T)
        if block.scales is not None:
            scores *= block.scales
        if len(excluded.rows):
            scores[device.upload(excluded.queries), device.upload(excluded.rows)] = -np.inf
        return device.largest(scores, count)


def _work(table: np.ndarray, queries: np.ndarray, among: RowFilter | None) -> float:
    return float(queries.size) * len(table if among is None or among.allowed is None else among.allowed)


def _candidates(
    table_rows: int, query_count: int, exclude: Any, among: RowFilter
) -> tuple[np.ndarray | None, Exclusions]:
    """The allowed rows, and all exclusions as places among them."""
    allowed, excluded, lists = among
    if exclude is not None:
        padded = np.asarray(exclude, np.int64)
        excluded = excluded.joined(Exclusions.of_lists(padded.ravel(), np.full(len(padded), padded.shape[1])))
    if lists not in (None, query_count):
        raise InputError(
            f"exclude has {lists:,} lists, for {query_count:,} queries. Give one for each query, or just "
            "the keys that all are to go without."
        )
    if allowed is None:
        return None, excluded
    allowed = allowed[allowed < table_rows]
    return allowed, excluded.among(allowed)


def _best_first(rows: np.ndarray, scores: np.ndarray, count: int) -> Neighbours:
    # Equal scores go by row. That also puts the placeholders (-1) ahead of excluded rows.
    order = np.lexsort((rows, -scores), axis=1)[:, :count]
    return take_from_rows(rows, order), take_from_rows(scores, order)


def _unit_rows(raw: np.ndarray, numbers: Any, name: str) -> np.ndarray:
    rows, scales = _rows_and_scales(raw, numbers, name)
    return rows * scales[:, None]


def _rows_and_scales(raw: np.ndarray, numbers: Any, name: str) -> tuple[np.ndarray, np.ndarray]:
    """float32 rows, and the factors that make them unit vectors. `numbers` names the rows in errors."""
    with np.errstate(over="ignore"):
        rows = as_float32(raw)
        lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    # NaN shows in the lengths too, so checking costs no further pass over the table.
    odd = np.flatnonzero(~((lengths > _LEAST_LENGTH) & (lengths < _MOST_LENGTH)))
    lengths[odd] = 1
    odd = odd[raw[odd].any(axis=1)]
    if len(odd):
        extreme = raw[odd].astype(np.float64)
        if not (finite := np.isfinite(extreme).all(axis=1)).all():
            first = odd[finite.argmin()]
            raise not_finite(name, int(numbers[first]), raw[first], np.float64)
        extreme /= np.abs(extreme).max(axis=1, keepdims=True)
        rows = rows.copy()
        rows[odd] = extreme / np.linalg.norm(extreme, axis=1, keepdims=True)
    return rows, 1 / lengths
