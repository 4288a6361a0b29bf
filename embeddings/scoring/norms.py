"""The lengths of vectors."""

import math

import numpy as np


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
