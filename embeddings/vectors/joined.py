"""Vectors that are made of a word's output row and its input row."""

from typing import Any

import numpy as np

from embeddings.search.norms import unit
from embeddings.training.tables import blocks
from embeddings.vectors.access import Derived

_INPUTS_SHARE = 0.27  # output rows are better on word forms, and input rows add to them on meanings


def joined_when_read(inputs: np.ndarray, outputs: np.ndarray, moving: bool) -> Derived:
    """A weighted mean of the two rows' directions."""

    def make_rows(rows: Any) -> np.ndarray:
        return (1 - _INPUTS_SHARE) * unit(outputs[rows]) + _INPUTS_SHARE * unit(inputs[rows])

    def make() -> np.ndarray:
        vectors = np.empty(outputs.shape, np.float32)
        for block in blocks(vectors):
            vectors[block] = make_rows(block)
        return vectors

    return Derived(make, make_rows, moving)
