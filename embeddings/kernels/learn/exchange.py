"""The merge of `merge.py` in three steps, between which the changes travel as a byte for each number.

A row's change is its bytes times a scale of its own. Rounding costs under a hundredth of the change's length,
which is far less than the noise of the steps that made it.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import float32, int8, int32

from embeddings.kernels.compiler import helper, kernel
from embeddings.kernels.learn.merge import SUMS_IN_ANY_ORDER, merged_share, squared_length

_LARGEST_CODE = 127
_SIGN_OFF = 2**31 - 1


class Changes(NamedTuple):
    rows: np.ndarray  # int32, of the table
    codes: np.ndarray  # int8, a row for each
    scales: np.ndarray  # float32


@kernel(**SUMS_IN_ANY_ORDER)
def take_changes(
    merged: np.ndarray, working: np.ndarray, puts_back: bool, changes: Changes, scratch: np.ndarray
) -> None:
    """Fill in how the working rows differ. `scratch` has a float32 for each column, and one more."""
    for place in range(len(changes.rows)):
        before, after = merged[changes.rows[place]], working[changes.rows[place]]
        for column in range(len(before)):
            scratch[column] = after[column] - before[column]
        changes.scales[place] = _encode(scratch, changes.codes[place])
        if puts_back:
            for column in range(len(before)):
                after[column] = before[column]


@kernel(**SUMS_IN_ANY_ORDER)
def merge_changes(
    merged: np.ndarray,
    given: Changes,
    order: np.ndarray,
    starts: np.ndarray,
    result: Changes,
    scratch: np.ndarray,
) -> None:
    """`order` lists the given changes by row, and `starts` says where those of each of the result's begin."""
    total = scratch[: merged.shape[1]]
    for place in range(len(result.rows)):
        squares = float32(0)
        for column in range(len(total)):
            total[column] = 0
        for entry in order[starts[place] : starts[place + 1]]:
            codes, scale = given.codes[entry], given.scales[entry]
            for column in range(len(total)):
                change = scale * float32(codes[column])
                total[column] += change
                squares += change * change
        copies, row = float32(starts[place + 1] - starts[place]), merged[result.rows[place]]
        share = merged_share(total, squares, copies, squared_length(row))
        result.scales[place] = share * _encode(scratch, result.codes[place])


@kernel(**SUMS_IN_ANY_ORDER)
def apply_changes(merged: np.ndarray, working: np.ndarray, changes: Changes) -> None:
    for place in range(len(changes.rows)):
        before, after = merged[changes.rows[place]], working[changes.rows[place]]
        codes, scale = changes.codes[place], changes.scales[place]
        for column in range(len(before)):
            before[column] += scale * float32(codes[column])
        for column in range(len(before)):
            after[column] = before[column]


@helper(**SUMS_IN_ANY_ORDER)
def _encode(change: np.ndarray, codes: np.ndarray) -> Any:
    """Returns the scale, which is not finite if the change is not."""
    # Without their signs, floats sort as integers do, and the compiler vectorizes only those.
    bits, largest = change.view(int32), int32(0)
    for column in range(len(codes)):
        largest = max(largest, int32(bits[column] & _SIGN_OFF))
    bits[len(codes)] = largest
    scale = change[len(codes)] / float32(_LARGEST_CODE)
    inverse = float32(1) / max(scale, float32(1e-30))
    for column in range(len(codes)):
        codes[column] = int8(int32(np.rint(change[column] * inverse)))
    return scale
