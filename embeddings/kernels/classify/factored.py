"""fastText's model: a text's rows are summed, and a softmax over the labels' rows reads the sum.

Labels share what the rows have learned, which an SVM for each cannot. Unlike fastText's, the rows begin at
zero and each has its own AdaGrad rate, and most of a text's features are dropped at each step.
"""

from typing import NamedTuple

import numpy as np

from embeddings.kernels.classify.examples import Entries, Examples, gather
from embeddings.kernels.classify.rows import WIDE, step_rows, sum_rows
from embeddings.kernels.compiler import helper, kernel

ROW_RATE, OUTPUT_RATE = np.float32(0.5), np.float32(0.05)
KEPT_SHARE = np.float32(1 / 3)
FIRST_SQUARE = np.float32(1e-3)  # so that a row's first step is small if its gradient is
LEAST_ERROR = np.float32(1e-3)  # a label that is this nearly right takes no part in a step
MULTIPLIER, INCREMENT = 6364136223846793005, 1442695040888963407  # Knuth's generator


class Factors(NamedTuple):
    """All are float32. Rows are WIDE."""

    rows: np.ndarray  # for each column of the examples
    squares: np.ndarray  # for each of those, the sum of its squared gradients
    outputs: np.ndarray  # for each label
    hidden: np.ndarray  # scratch: two rows


@helper(_nrt=False)
def _drop_out(entries: Entries, count: int, state: int) -> int:
    kept = 0
    for entry in range(count):
        state = state * MULTIPLIER + INCREMENT
        entries.columns[kept], entries.values[kept] = (
            entries.columns[entry],
            entries.values[entry] / KEPT_SHARE,
        )
        kept += int((state >> 40) & 0xFFFFFF < KEPT_SHARE * 0x1000000)
    return kept


@helper(_nrt=False)
def _softmax_errors(outputs: np.ndarray, hidden: np.ndarray, label: int, errors: Entries) -> int:
    """List the labels whose probability is off, with how far, and return their number."""
    scores, best, total = errors.values, np.float32(-1e30), np.float32(0)
    for other in range(len(outputs)):
        score = np.float32(0)
        for column in range(WIDE):
            score += outputs[other, column] * hidden[column]
        scores[other], best = score, max(best, score)
    for other in range(len(outputs)):
        scores[other] = np.exp(scores[other] - best)
        total += scores[other]
    count = 0
    for other in range(len(outputs)):
        error = np.float32(other == label) - scores[other] / total
        errors.columns[count], errors.values[count] = other, error
        count += abs(error) > LEAST_ERROR
    return count


@kernel(_nrt=False, fastmath={"reassoc", "contract"})
def learn_factors(
    examples: Examples,
    labels: np.ndarray,
    texts: np.ndarray,
    seeds: np.ndarray,
    rate: float,
    factors: Factors,
    entries: Entries,
    errors: Entries,
) -> None:
    """A step for each of `texts`, with a seed for each. `errors` has room for all labels."""
    rows, squares, outputs, _ = factors
    hidden, gradient = factors.hidden[0], factors.hidden[1]
    for turn in range(len(texts)):
        count = _drop_out(entries, gather(examples, texts[turn], entries), seeds[turn])
        sum_rows(rows, entries.columns, entries.values, count, hidden)
        wrong = _softmax_errors(outputs, hidden, labels[texts[turn]], errors)
        if wrong == 0:
            continue
        sum_rows(outputs, errors.columns, errors.values, wrong, gradient)
        square = np.float32(0)
        for column in range(WIDE):
            square += gradient[column] ** 2
            hidden[column] *= np.float32(rate) * OUTPUT_RATE
        step_rows(outputs, errors.columns, errors.values, wrong, hidden)
        for entry in range(count):
            column, value = entries.columns[entry], entries.values[entry] * KEPT_SHARE
            squares[column] += value * value * square
            entries.values[entry] = (
                np.float32(rate) * ROW_RATE * value / np.sqrt(FIRST_SQUARE + squares[column])
            )
        step_rows(rows, entries.columns, entries.values, count, gradient)
