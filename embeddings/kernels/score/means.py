"""Weighted means of word vectors, one for each text, and the words that stand for a whole vocabulary."""

import numpy as np

from embeddings.kernels.compiler import helper, kernel


@kernel
def average_rows(
    table: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    ends: np.ndarray,
    centre: np.ndarray,
    begun: np.ndarray,
    means: np.ndarray,
) -> None:
    """For each text, the weighted mean of its `rows` of the table, less `centre`; zeros if it has none.

    A row of -1 is passed over. `begun` holds the sum, and then the weight, of the text that is under way:
    the first one's on entry, and on return that of the rows after the last of `ends`. So a text's sum runs
    in one order, and gives the same bits, wherever the stream is cut.
    """
    size, start = table.shape[1], 0
    for text in range(len(ends) + 1):
        stop = ends[text] if text < len(ends) else len(rows)
        for at in range(start, stop):
            row = rows[at]
            if row < 0:
                continue
            weight = weights[row]
            for column in range(size):
                begun[column] += weight * table[row, column]
            begun[size] += weight
        if text < len(ends):
            mass = begun[size]
            for column in range(size):
                means[text, column] = begun[column] / mass - centre[column] if mass > 0 else 0
                begun[column] = 0
            begun[size], start = 0, stop


@helper
def _mass(count: int, half: float) -> float:
    return count / (1 + count / half) if count > 0 else 0.0


@kernel
def sample_words(counts: np.ndarray, half: float, rows: np.ndarray, masses: np.ndarray) -> int:
    """Fill `rows` and `masses` with words that stand for all, and return how many there are.

    A word's mass is its count times its weight, 1 / (1 + count / half). Heavy words stand for themselves.
    The others' masses are laid end to end, and a word is taken at each even step along them, which needs
    no order among the counts. Where there is room, every word is taken.
    """
    step = 0.0
    if len(counts) > len(rows):
        for word in range(len(counts)):
            step += _mass(counts[word], half)
        step /= len(rows)
    taken, passed = 0, step / 2
    for word in range(len(counts)):
        mass = _mass(counts[word], half)
        if mass < step:
            passed += mass
            if passed < step:
                continue
            mass, passed = step, passed - step
        if taken < len(rows):
            rows[taken], masses[taken] = word, mass
            taken += 1
    return taken
