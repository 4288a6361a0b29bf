"""A linear SVM for each of a block of labels at once, by dual coordinate descent (Hsieh et al., 2008).

The loss is the squared hinge. A step solves for one text exactly, so there is no learning rate.
"""

from typing import NamedTuple

import numpy as np

from embeddings.kernels.classify.examples import Entries, Examples, gather
from embeddings.kernels.classify.rows import step_rows, sum_rows
from embeddings.kernels.compiler import kernel
from embeddings.kernels.score.bags import Bags


class Block(NamedTuple):
    """All arrays are float32, begin as zeros, and have a column for each label from `first` on."""

    first: int
    table: np.ndarray  # a row for each column of the examples
    duals: np.ndarray  # a row for each text
    signs: np.ndarray  # scratch
    steps: np.ndarray  # scratch


@kernel(_nrt=False, fastmath={"reassoc", "contract"})
def descend(
    examples: Examples,
    labels: Bags,
    squares: np.ndarray,
    texts: np.ndarray,
    cost: float,
    block: Block,
    entries: Entries,
) -> None:
    """Take a step for each of `texts`. `squares` are the squared lengths of all texts' vectors."""
    first, table, _, signs, steps = block
    slack, width = np.float32(0.5 / cost), len(signs)
    for text in texts:
        count = gather(examples, text, entries)
        sum_rows(table, entries.columns, entries.values, count, steps)
        for column in range(width):
            signs[column] = -1
        for place in range(labels.starts[text], labels.starts[text + 1]):
            if 0 <= labels.words[place] - first < width:
                signs[labels.words[place] - first] = 1
        duals, scale, moved = block.duals[text], np.float32(1) / (squares[text] + slack), np.float32(0)
        for column in range(width):
            gradient = signs[column] * steps[column] - np.float32(1) + slack * duals[column]
            dual = max(np.float32(0), duals[column] - gradient * scale)
            steps[column], duals[column] = (dual - duals[column]) * signs[column], dual
            moved += abs(steps[column])
        if moved > 0:
            step_rows(table, entries.columns, entries.values, count, steps)


@kernel(_nrt=False)
def multiply(
    examples: Examples, texts: np.ndarray, table: np.ndarray, entries: Entries, products: np.ndarray
) -> None:
    """Fill a row of `products` with each text's vector times the table."""
    for row in range(len(texts)):
        count = gather(examples, texts[row], entries)
        sum_rows(table, entries.columns, entries.values, count, products[row])
