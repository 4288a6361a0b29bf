"""Exact neighbours by cosine or inner product. A vector of zeros has similarity 0 with everything."""

import contextlib
import math
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import ArrayLike

from embeddings._checks import whole_number
from embeddings._messages import advice
from embeddings._system import require_memory, usable_cores
from embeddings.errors import InputError
from embeddings.io.tables.matrices import as_matrix, not_finite
from embeddings.kernels.score.best import keep_best
from embeddings.scoring.devices.backends import Device, DeviceArray, take_from_rows
from embeddings.scoring.devices.choosing import open_device
from embeddings.scoring.neighbours.row_filters import Exclusions, RowFilter

Neighbours = tuple[np.ndarray, np.ndarray]  # int64 rows and float32 scores, a row for each query
# Some rows of a table on the device, and their inverse lengths if the scores are yet to be scaled by them.
_Block = tuple[DeviceArray, DeviceArray | None]

_TABLE, _QUERIES = "the vectors", "the queries"
_EVERY_ROW = RowFilter()
# Between these, the squares that make up a length neither overflow nor vanish in float32.
_LEAST_LENGTH, _MOST_LENGTH = 1e-15, 1e18
# A product is bound by memory rather than arithmetic unless each block meets about this many queries.
_QUERIES_PER_PRODUCT = 256
_TILED_WORK, _TILED_QUERIES = 2e9, 64  # smaller searches would not repay loading the tiles' kernel
_TILE_QUERIES, _TILE_ROWS = 512, 1024
_LARGE_RESULT = 1 << 24  # entries; under this, asking the system for its free memory is the greater cost
_NUMBERS_IN_CACHE = 1 << 16
_blas_lock = threading.Lock()


def nearest(
    table: ArrayLike,
    queries: ArrayLike,
    topn: int,
    *,
    device: str = "auto",
    exclude: ArrayLike | None = None,
    among: RowFilter = _EVERY_ROW,
) -> Neighbours:
    """The `topn` rows of the table closest to each query, best first.

    `exclude` has a row of table rows to skip for each query, padded with -1. The result has `topn`
    columns, or one for each row that `among` allows. A place left unfilled has row -1 and score -inf.
    """
    table = as_matrix(table, _TABLE)
    queries = _unit_rows(as_matrix(queries, _QUERIES, table.shape[1]), slice(None), _QUERIES)
    chosen = open_device(device, queries.size * len(table if among.allowed is None else among.allowed))

    def upload(part: slice | np.ndarray) -> _Block:
        rows, scales = _rows_and_scales(table, part, _TABLE)
        if len(queries) < table.shape[1]:  # scaling the few scores is cheaper than scaling the rows
            return chosen.upload(rows), chosen.upload(scales)
        return chosen.upload(rows * scales[:, None]), None

    return _search(chosen, len(table), upload, queries, topn, among, exclude)


def largest_products(
    table: np.ndarray, queries: np.ndarray, topn: int, device: Device, among: RowFilter = _EVERY_ROW
) -> Neighbours:
    """As `nearest`, by the inner products of finite float32 rows."""
    return _search(device, len(table), lambda part: (device.upload(table[part]), None), queries, topn, among)


def as_probabilities(
    table: np.ndarray, queries: np.ndarray, products: np.ndarray, device: Device
) -> np.ndarray:
    """Each query's `products` with some rows of the table, as shares of a softmax over all rows."""
    budget, width = device.memory_budget() // 2, table.shape[1]

    def log_sums(rows: slice) -> np.ndarray:
        block = device.upload(table[rows])

        def of_batch(span: slice) -> np.ndarray:
            scores = device.multiply(device.upload(queries[span]), block.T)
            peaks = device.xp.amax(scores, 1)
            scores -= peaks[:, None]
            device.xp.exp(scores, out=scores)
            return np.log(device.download(scores.sum(1)), dtype=np.float64) + device.download(peaks)

        size = device.batch_rows(4 * (len(block) + width), budget=budget)
        return device.filled(np.empty(len(queries)), size, of_batch)

    totals = np.full(len(queries), -np.inf)
    size = device.batch_rows(4 * max(width, min(len(queries), _QUERIES_PER_PRODUCT)), budget=budget)
    for _, sums in device.in_batches(len(table) if products.size else 0, size, log_sums):
        totals = np.logaddexp(totals, sums)
    return np.exp(np.minimum(products - totals[:, None], 0)).astype(np.float32)


def without_empty_columns(found: Neighbours) -> Neighbours:
    """Drops the last places, where no query has a row."""
    rows, scores = found
    if not rows.size or rows[:, -1].max() >= 0:
        return found
    width = np.count_nonzero(rows.max(axis=0) >= 0)
    return rows[:, :width].copy(), scores[:, :width].copy()


class ResidentTable:
    """A snapshot of a table, kept on a device. Nothing in it changes, so threads may share it."""

    def __init__(self, table: np.ndarray, device: str = "auto") -> None:
        self._device = open_device(device)
        self.device = self._device.name
        with self._device.holding(f"a resident copy of {len(table):,} vectors (search() streams them)"):
            self._rows = self._device.upload(_unit_rows(as_matrix(table, _TABLE), slice(None), _TABLE))

    def nearest(
        self, queries: ArrayLike, topn: int, exclude: ArrayLike | None = None, among: RowFilter = _EVERY_ROW
    ) -> Neighbours:
        def fetch(part: slice | np.ndarray) -> _Block:
            return self._rows[part if isinstance(part, slice) else self._device.upload(part)], None

        queries = _unit_rows(as_matrix(queries, _QUERIES, self._rows.shape[1]), slice(None), _QUERIES)
        return _search(self._device, len(self._rows), fetch, queries, topn, among, exclude)

    def rows(self, numbers: np.ndarray) -> np.ndarray:
        """These rows, as unit vectors on the host."""
        return self._device.download(self._rows[self._device.upload(numbers)])


def pair_similarities(
    table: ArrayLike, left_rows: ArrayLike, right_rows: ArrayLike, *, device: str = "auto"
) -> np.ndarray:
    """The cosine of rows left_rows[i] and right_rows[i], for each i."""
    table = as_matrix(table, _TABLE)
    left, right = np.asarray(left_rows, np.int64), np.asarray(right_rows, np.int64)
    if len(left) != len(right):
        raise InputError(f"Pairs need two lists of one length, not of {len(left):,} and {len(right):,}.")
    # Gathering the rows is nearly all of the work and happens on the host, so a GPU never pays.
    chosen = open_device(device, work=0)

    def score(span: slice) -> np.ndarray:
        first, second = (chosen.upload(_unit_rows(table, side[span], _TABLE)) for side in (left, right))
        return chosen.download((first * second).sum(1))

    return chosen.filled(np.empty(len(left), np.float32), chosen.batch_rows(16 * table.shape[1] + 4), score)


def _search(
    device: Device,
    table_rows: int,
    fetch: Callable[[slice | np.ndarray], _Block],
    queries: np.ndarray,
    topn: int,
    among: RowFilter,
    exclude: ArrayLike | None = None,
) -> Neighbours:
    """Each block of the table goes to the device once, and meets every batch of queries there.

    Only the allowed rows are fetched. Until the end, a row is known by its place among those.
    """
    count, width = queries.shape
    allowed, excluded, _ = among.candidates(table_rows, count, exclude)
    total = table_rows if allowed is None else len(allowed)
    topn = min(whole_number("topn", topn, 0), total)
    if count * topn > _LARGE_RESULT:
        fix = advice("Lower topn, or search for fewer queries at a time.", "Ask for fewer neighbours.")
        require_memory(24 * count * topn, f"The {topn:,} nearest rows for each of {count:,} queries", fix)
    best = np.full((count, topn), -1, np.int64), np.full((count, topn), -np.inf, np.float32)
    if not count * topn:
        return best
    budget = device.memory_budget() // 2  # one half for a block, the other for its scores
    is_large = queries.size * total >= _TILED_WORK and count >= max(_TILED_QUERIES, width)
    is_tiled = is_large and device.name == "cpu" and budget >= device.ideal_batch_bytes

    def best_with(places: slice) -> Neighbours:
        """`best` stays as it is, since a block that runs out of memory is tried again in halves."""
        block = fetch(places if allowed is None else allowed[places])
        length, skipped = places.stop - places.start, excluded.of_rows(places).by_query()

        def of_batch(span: slice) -> Neighbours:
            batch = queries[span], min(topn, length), skipped.of_queries(span)
            rows, scores = best_in_tiles(block[0], *batch) if is_tiled else _best_in(device, block, *batch)
            rows, scores = np.hstack([best[0][span], rows + places.start]), np.hstack([best[1][span], scores])
            # Equal scores go by row. That also puts the placeholders (-1) ahead of excluded rows.
            order = np.lexsort((rows, -scores), axis=1)[:, :topn]
            return take_from_rows(rows, order), take_from_rows(scores, order)

        rows, scores = map(np.empty_like, best)
        query_bytes = 4 * (width + (_TILE_ROWS if is_tiled else length)) + 64 * topn
        size = device.batch_rows(query_bytes, budget=budget)
        for span, found in device.in_batches(count, size, of_batch):
            rows[span], scores[span] = found
        return rows, scores

    # Blocks far longer than topn keep the merging of their results cheap. They are made equally long.
    ideal = device.ideal_batch_bytes // (4 * max(1 if is_tiled else min(count, _QUERIES_PER_PRODUCT), width))
    blocks = math.ceil(total / device.batch_rows(4 * width + 16, max(ideal, 16 * topn), budget))
    for _, merged in device.in_batches(total, math.ceil(total / blocks), best_with):
        best = merged
    return best if allowed is None else (np.append(allowed, -1)[best[0]], best[1])


def _best_in(
    device: Device, block: _Block, queries: np.ndarray, count: int, skipped: Exclusions
) -> Neighbours:
    """The rows and values of each query's `count` largest scores, in any order."""
    rows, scales = block
    scores = device.multiply(device.upload(queries), rows.T)
    if scales is not None:
        scores *= scales
    if len(skipped.rows):
        scores[device.upload(skipped.queries), device.upload(skipped.rows)] = -np.inf
    return device.largest(scores, count)


def best_in_tiles(table: np.ndarray, queries: np.ndarray, count: int, skipped: Exclusions) -> Neighbours:
    """As `_best_in`, for the CPU, where writing out all scores and reading them back would triple the time.

    Each thread multiplies a tile that fits its core's cache, and keeps the best scores while they are there.
    """
    rows = np.zeros((len(queries), count), np.int64)
    scores = np.full(rows.shape, -np.inf, np.float32)

    def search(start: int, stop: int) -> None:
        space = np.empty((stop - start) * _TILE_ROWS, np.float32)
        own = skipped.of_queries(slice(start, stop)).by_row()
        for first in range(0, len(table), _TILE_ROWS):
            block = table[first : first + _TILE_ROWS]
            tile = space[: (stop - start) * len(block)].reshape(stop - start, len(block))
            np.matmul(queries[start:stop], block.T, out=tile)
            tile[tuple(own.of_rows(slice(first, first + len(block))))] = -np.inf
            keep_best(tile, first, scores[start:stop], rows[start:stop])

    with _threads_of_blas() as threads, ThreadPoolExecutor(threads) as pool:
        shares = threads * math.ceil(len(queries) / (threads * _TILE_QUERIES))
        edges = [len(queries) * share // shares for share in range(shares + 1)]
        list(pool.map(search, edges, edges[1:]))
    return rows, scores


@contextlib.contextmanager
def _threads_of_blas() -> Iterator[int]:
    """Take over the threads that BLAS may use, so that the user's limit on them holds for ours too.

    The setting is the whole process's. A search that finds it taken has no idle cores, and runs on one.
    """
    from threadpoolctl import ThreadpoolController  # only large searches need it

    if not _blas_lock.acquire(blocking=False):
        yield 1
        return
    try:
        blas = ThreadpoolController().select(user_api="blas")
        threads = min((library["num_threads"] for library in blas.info()), default=1)
        with blas.limit(limits=1):
            yield max(1, min(threads, usable_cores()))
    finally:
        _blas_lock.release()


def _unit_rows(table: np.ndarray, which: slice | np.ndarray, name: str) -> np.ndarray:
    rows, scales = _rows_and_scales(table, which, name)
    return rows * scales[:, None]


def _rows_and_scales(
    table: np.ndarray, which: slice | np.ndarray, name: str
) -> tuple[np.ndarray, np.ndarray]:
    """float32 rows, and the factors that make them unit vectors."""
    raw = table[which]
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
            raise not_finite(name, int(np.arange(len(table))[which][first]), raw[first], np.float64)
        extreme /= np.abs(extreme).max(axis=1, keepdims=True)
        rows = rows.copy()
        rows[odd] = extreme / np.linalg.norm(extreme, axis=1, keepdims=True)
    return rows, 1 / lengths


def as_float32(rows: np.ndarray) -> np.ndarray:
    """A matrix, copied only if need be. NumPy converts float16 a number at a time, which is far slower.

    The bits move as in kernels/score/cosine.py, so a NaN of float16 becomes infinity.
    """
    with np.errstate(over="ignore"):
        if rows.dtype != np.float16 or rows.size < _NUMBERS_IN_CACHE:
            return rows.astype(np.float32, copy=False)
        wide, step = np.empty(rows.shape, np.float32), max(1, _NUMBERS_IN_CACHE // rows.shape[1])
        for start in range(0, len(rows), step):
            bits = (part := wide[start : start + step]).view(np.int32)
            bits[:] = rows[start : start + step].view(np.int16)
            bits <<= 13
            bits &= ~0x70000000
            for factor in (2.0**112, 2.0**112, 2.0**-112):
                part *= np.float32(factor)
    return wide
