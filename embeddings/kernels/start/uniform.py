"""Any rows of a table's random start, made without the others. This is part of the file format.

The numbers are those of PCG64 (O'Neill, 2014), by which NumPy filled the table. NumPy does not promise to
keep its way from bits to floats, so files rest on this statement of it: integers, and one rounded product.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from embeddings.kernels.compiler import helper, kernel

_Wide = tuple[Any, Any]  # the high and the low 64 bits of a number modulo 2^128
_MULTIPLIER = np.uint64(0x2360ED051FC65DA4), np.uint64(0x4385DF649FCCF645)
_ZERO = np.uint64(0), np.uint64(0)


@intrinsic
def _high_product(_: Any, a: Any, b: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(*(builder.zext(each, wide) for each in arguments))
        return builder.trunc(builder.lshr(product, wide(64)), ir.IntType(64))

    return types.uint64(types.uint64, types.uint64), emit


@helper
def _multiply_add(a: _Wide, b: _Wide, c: _Wide) -> _Wide:
    low = a[1] * b[1] + c[1]
    high = _high_product(a[1], b[1]) + a[0] * b[1] + a[1] * b[0] + c[0]
    return high + np.uint64(low < c[1]), low


@helper
def _advanced(state: _Wide, increment: _Wide, steps: int) -> _Wide:
    """Two steps are one step with other constants, so any number takes logarithmic time."""
    multiplier = _MULTIPLIER
    while steps:
        if steps & 1:
            state = _multiply_add(state, multiplier, increment)
        increment = _multiply_add(increment, multiplier, increment)
        multiplier = _multiply_add(multiplier, multiplier, _ZERO)
        steps >>= 1
    return state


@helper
def _output(state: _Wide) -> Any:
    folded, turn = state[0] ^ state[1], state[0] >> np.uint64(58)
    return (folded >> turn) | (folded << ((np.uint64(64) - turn) & np.uint64(63)))


@helper
def _number(bits: Any, width: Any) -> Any:
    """From the upper 24 of the low 32 bits."""
    whole = np.int32((bits >> np.uint64(8)) & np.uint64(0xFFFFFF))
    return (np.float32(whole) * np.float32(2.0**-24) - np.float32(0.5)) * width


@kernel
def fill_starting_rows(generator: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    """`generator` is the state and then the increment, and `out` gets a row for each of `rows`.

    A step gives two numbers, its low half first, and the table takes them in C order.
    """
    origin, increment, size = (generator[0], generator[1]), (generator[2], generator[3]), out.shape[1]
    state, following, width = origin, 0, np.float32(2 / size)
    for place in range(len(rows)):
        first = rows[place] * size
        if first != following:
            state = _advanced(origin, increment, (first + 1) // 2)
        if first & 1:
            out[place, 0] = _number(_output(state) >> np.uint64(32), width)
        for column in range(first & 1, size, 2):
            state = _multiply_add(state, _MULTIPLIER, increment)
            bits = _output(state)
            out[place, column] = _number(bits, width)
            if column + 1 < size:
                out[place, column + 1] = _number(bits >> np.uint64(32), width)
        following = first + size
