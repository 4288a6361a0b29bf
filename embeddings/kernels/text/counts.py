"""Counting ids without the GIL, which NumPy's `add.at` holds."""

import numpy as np

from embeddings.kernels.compiler import kernel


@kernel
def add_counts(ids: np.ndarray, counts: np.ndarray) -> None:
    """An id that has no entry, such as -1, is passed over."""
    for id in ids:
        if 0 <= id < len(counts):
            counts[np.uint64(id)] += 1
