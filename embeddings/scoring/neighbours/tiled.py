"""Large searches on the CPU, where writing out all scores and reading them back would triple the time.

Each thread multiplies a tile that fits its core's cache, and keeps the best scores while they are there.
"""

import contextlib
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from threadpoolctl import ThreadpoolController

from embeddings._system import usable_cores
from embeddings.kernels.score.best import keep_best
from embeddings.scoring.neighbours.row_filters import Exclusions

_TILE_QUERIES, _TILE_ROWS = 512, 1024
_blas_lock = threading.Lock()


def best_rows(
    table: np.ndarray, queries: np.ndarray, count: int, skipped: Exclusions | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The rows and values of each query's `count` largest inner products, in any order.

    Both matrices are float32, and `count` is at least 1. `skipped` must be in order of query.
    A place that is left unfilled has the value -inf.
    """
    excluded = skipped or Exclusions()
    rows = np.zeros((len(queries), count), np.int64)
    scores = np.full(rows.shape, -np.inf, np.float32)

    def search(start: int, stop: int) -> None:
        space = np.empty((stop - start) * _TILE_ROWS, np.float32)
        own = excluded.of_queries(slice(start, stop)).by_row()
        for first in range(0, len(table), _TILE_ROWS):
            block = table[first : first + _TILE_ROWS]
            tile = space[: (stop - start) * len(block)].reshape(stop - start, len(block))
            np.matmul(queries[start:stop], block.T, out=tile)
            tile[tuple(own.of_rows(slice(first, first + len(block))))] = -np.inf
            keep_best(tile, first, scores[start:stop], rows[start:stop])

    with _threads_of_blas() as threads, ThreadPoolExecutor(threads) as pool:
        shares = threads * -(-len(queries) // (threads * _TILE_QUERIES))
        edges = [len(queries) * share // shares for share in range(shares + 1)]
        list(pool.map(search, edges, edges[1:]))
    return rows, scores


@contextlib.contextmanager
def _threads_of_blas() -> Iterator[int]:
    """Take over the threads that BLAS may use, so that the user's limit on them holds for ours too.

    The setting is the whole process's. A search that finds it taken has no idle cores, and runs on one.
    """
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
