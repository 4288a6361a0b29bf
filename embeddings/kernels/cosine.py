"""One query against a whole table, in a single pass.

Users may edit a table in place at any time, so its norms cannot be cached. The pass is bound by
memory, which makes summing each row's squares beside its dot product nearly free.
"""

import numpy as np

from embeddings.kernels.compiler import kernel


@kernel(fastmath={"reassoc", "contract"})
def scan_cosines(table: np.ndarray, query: np.ndarray, scores: np.ndarray) -> None:
    """Each row's cosine with a unit `query`; 0 for a row of zeros. All arrays are contiguous float32."""
    count, size = table.shape
    for row in range(count):
        dot = square = np.float32(0)
        for column in range(size):
            value = table[row, column]
            dot += value * query[column]
            square += value * value
        scores[row] = dot / np.sqrt(square) if square != 0 else 0
