"""The lengths of vectors, and the arithmetic of single queries."""

import functools
import math

import numpy as np

from embeddings.kernels.score.best import find_leaders
from embeddings.kernels.score.cosine import LEAST_SMALL_WIDTH, scan_cosines
from embeddings.scoring.threads import begin, cores

_NUMBERS_PER_THREAD = 1 << 19  # under this, waking a thread costs more than it saves
_BLOCK_ROWS = 4096
_SMALL_TYPES = {np.dtype(np.int8): np.int8, np.dtype(np.float16): np.int16}  # as the kernel takes them
_MOST_LEADERS = 128  # the kernel sorts by insertion


def lengths(vectors: np.ndarray) -> np.ndarray:
    """Euclidean norms along the last axis, without a temporary the size of the table."""
    precision = np.promote_types(vectors.dtype, np.float32)
    return np.sqrt(np.einsum("...i,...i->...", vectors, vectors, dtype=precision))


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scale a vector, or each row, to length 1. Zeros stay zeros."""
    if vectors.ndim == 1 and vectors.dtype.char in "fd":  # the short way, as every query takes it
        return vectors / (math.sqrt(vectors.dot(vectors)) or 1.0)
    norms = lengths(vectors)[..., None]
    return vectors / np.where(norms == 0, 1, norms)


def cosine(left: np.ndarray, right: np.ndarray) -> np.float32:
    # In float64, so that a vector's cosine with itself rounds to exactly 1.
    left, right = left.astype(np.float64), right.astype(np.float64)
    scale = np.sqrt(left.dot(left) * right.dot(right))
    return np.float32(left.dot(right) / scale if scale else 0)


def cosines(table: np.ndarray, query: np.ndarray) -> np.ndarray:
    """The cosine of every row with `query`, which has the table's width."""
    query = unit(query).astype(np.float32)
    scores = np.empty(len(table), np.float32)
    parts = min(table.size // _NUMBERS_PER_THREAD, cores())
    if parts < 2:
        _scan(table, query, scores)
        return scores
    step = -(-len(table) // parts)
    first, *others = (slice(start, start + step) for start in range(0, len(table), step))
    pending = [begin(functools.partial(_scan, table[part], query, scores[part])) for part in others]
    _scan(table[first], query, scores[first])
    for wait in pending:
        wait()
    return scores


def best_rows(scores: np.ndarray, count: int) -> np.ndarray:
    """The places of the `count` highest scores, best first. Ties go to the earlier row, and NaN is last."""
    is_few = 0 < count <= _MOST_LEADERS and scores.dtype == np.float32
    if is_few and find_leaders(scores, rows := np.empty(count, np.int64)) == count:
        return rows
    losses, rows = -scores, np.arange(len(scores))
    if len(rows) > count * 8 > 0:
        rows = np.flatnonzero(~(losses > np.partition(losses, count - 1)[count - 1]))
    return rows[np.argsort(losses[rows], kind="stable")[:count]]


def _scan(table: np.ndarray, query: np.ndarray, scores: np.ndarray) -> None:
    kind: type = np.float32
    if table.dtype in _SMALL_TYPES and table.shape[1] >= LEAST_SMALL_WIDTH:
        table = table.view(kind := _SMALL_TYPES[table.dtype])
    is_plain = table.dtype == kind and table.flags.c_contiguous
    step = max(len(table), 1) if is_plain else _BLOCK_ROWS
    for start in range(0, len(table), step):
        block: np.ndarray = np.ascontiguousarray(table[start : start + step], kind)
        block.flags.writeable = False  # as a mapped table is, so that one compiled form serves both
        scan_cosines(block, query, scores[start : start + step])
