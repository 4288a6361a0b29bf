"""Between dense tables and the sparse weights that a classifier keeps."""

import numpy as np

from embeddings.kernels.compiler import kernel
from embeddings.kernels.score.bags import Bags


@kernel(_nrt=False)
def add_sparse_rows(weights: Bags, rows: np.ndarray, dense: np.ndarray) -> None:
    for place in range(len(rows)):
        for entry in range(weights.starts[rows[place]], weights.starts[rows[place] + 1]):
            dense[place, weights.words[entry]] += weights.weights[entry]


@kernel(_nrt=False)
def sort_by_row(
    rows: np.ndarray,
    labels: np.ndarray,
    values: np.ndarray,
    places: np.ndarray,
    sorted_labels: np.ndarray,
    sorted_values: np.ndarray,
) -> None:
    """Put each entry at the next of its row's `places`."""
    for entry in range(len(rows)):
        place = places[rows[entry]]
        sorted_labels[place], sorted_values[place] = labels[entry], values[entry]
        places[rows[entry]] = place + 1
