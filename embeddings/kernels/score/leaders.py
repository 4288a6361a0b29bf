"""The few best of one query's scores. NumPy's calls for this would cost more than a small table's scan."""

import numpy as np

from embeddings.kernels.compiler import kernel

_STRETCH = 64


@kernel
def find_leaders(scores: np.ndarray, rows: np.ndarray) -> int:
    """Fill `rows`, which is not empty, with the best places in order. Returns how many were above -inf."""
    found, floor = 0, np.float32(-np.inf)
    for start in range(0, len(scores), _STRETCH):
        stretch, winners = scores[start : start + _STRETCH], np.int32(0)
        for i in range(len(stretch)):  # no branch, so it vectorises
            winners |= np.int32(stretch[i] > floor)
        for i in range(len(stretch) if winners else 0):
            if stretch[i] > floor:
                found = min(found + 1, len(rows))
                place = found - 1
                while place and scores[rows[place - 1]] < stretch[i]:
                    rows[place] = rows[place - 1]
                    place -= 1
                rows[place] = start + i
                if found == len(rows):
                    floor = scores[rows[found - 1]]
    return found
