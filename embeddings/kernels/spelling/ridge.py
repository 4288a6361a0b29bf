"""Ridge regression by coordinate ascent on its dual (Shalev-Shwartz and Zhang, 2013)."""

from typing import NamedTuple

import numpy as np

from embeddings.kernels.compiler import kernel


class NgramDesign(NamedTuple):
    """A word's prediction is its scale times the sum of its rows, of which none may come twice."""

    starts: np.ndarray  # offsets into `rows`, by word
    rows: np.ndarray
    scales: np.ndarray
    penalties: np.ndarray  # by word: the ridge's penalty, over the word's weight


@kernel
def step_words(
    design: NgramDesign, words: np.ndarray, targets: np.ndarray, duals: np.ndarray, table: np.ndarray
) -> None:
    """Take the best step for each of `words` in turn. `duals` and `table` begin as zeros.

    There is no rate to choose, and a few passes come close to the exact solution.
    """
    step = np.empty(table.shape[1], np.float32)
    for word in words:
        rows = design.rows[design.starts[word] : design.starts[word + 1]]
        scale, penalty = design.scales[word], design.penalties[word]
        step[:] = 0
        for row in rows:
            for column in range(len(step)):
                step[column] += table[row, column]
        share = np.float32(1 / (len(rows) * scale * scale + penalty))
        for column in range(len(step)):
            error = targets[word, column] - scale * step[column] - penalty * duals[word, column]
            duals[word, column] += share * error
            step[column] = scale * share * error
        for row in rows:
            for column in range(len(step)):
                table[row, column] += step[column]
