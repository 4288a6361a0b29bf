"""Giving skip-gram's merged tables the balance that one table comes to.

Most targets are noise, so the inputs and the outputs each learn a common direction, whose product is the
bias of every score. Any split of that product scores alike, but the inputs' part adds to all cosines.
On one table the noise of the steps decides: n inputs step a shared target at once, which drives the outputs'
part to about the root of n times the inputs'. Merging averages that noise away and leaves the parts equal.
"""

import math

from embeddings.training.tables import OUTPUTS, WORDS, Tables

_BLOCK_ROWS = 4096


def restore_balance(tables: Tables, inputs_at_once: float) -> None:
    """Shorten the inputs along their common direction and lengthen the outputs, which changes no score."""
    common, opposed = (tables[name].mean(axis=0, dtype=float) for name in (WORDS, OUTPUTS))
    square, bias = (common * common).sum(), -(common * opposed).sum()
    # Where the outputs' part is much the smaller, the common direction is no bias, and is left alone.
    if not square / 2 < bias < square * math.sqrt(inputs_at_once):
        return
    scale, direction = math.sqrt(bias / square / math.sqrt(inputs_at_once)), common / math.sqrt(square)
    for name, factor in ((WORDS, scale), (OUTPUTS, 1 / scale)):
        for start in range(0, len(tables[name]), _BLOCK_ROWS):
            rows = tables[name][start : start + _BLOCK_ROWS]
            along = (rows * direction).sum(axis=1, keepdims=True)  # BLAS's bits would vary with its threads
            rows += (factor - 1) * along * direction
