"""The lengths of vectors, and their numbers as float32."""

import math

import numpy as np

_NUMBERS_IN_CACHE = 1 << 16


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
