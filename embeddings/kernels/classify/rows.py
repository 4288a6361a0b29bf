"""Sums of a table's rows and steps on them, with the row in registers. A row has 16 or 64 numbers."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from embeddings.kernels.compiler import helper
from embeddings.kernels.simd import FLOAT_BYTES, INT32, INT64, LANES, Sum, Vector, loop, pointer

NARROW, WIDE = 16, 64  # a narrow row is one cache line


def _row_intrinsic(width: int, is_step: bool) -> Any:
    """Its arguments are the addresses of the table, the rows, their values and the vector, and a count."""
    offsets = range(0, width * FLOAT_BYTES, LANES * FLOAT_BYTES)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        table, rows, values, vector, count = arguments
        steps = [Vector.load(builder, vector, offset) for offset in offsets] if is_step else []
        sums = [] if is_step else [Sum(builder) for _ in offsets]
        with loop(builder, builder.mul(count, INT64(FLOAT_BYTES)), FLOAT_BYTES) as place:
            number = builder.zext(builder.load(pointer(builder, rows, place, INT32)), INT64)
            row = builder.add(table, builder.mul(number, INT64(width * FLOAT_BYTES)))
            value = Vector.broadcast(builder, values, place)
            for offset, step in zip(offsets, steps, strict=False):
                step.times_plus(value, Vector.load(builder, row, offset)).store(row, offset)
            for offset, total in zip(offsets, sums, strict=False):
                total.add_product(Vector.load(builder, row, offset), value)
        for offset, total in zip(offsets, sums, strict=False):
            total.total().store(vector, offset)

    def typed(_: Any, table: Any, rows: Any, values: Any, vector: Any, count: Any) -> Any:
        return types.void(*[types.int64] * 5), emit

    return intrinsic(typed)


_sum_narrow, _sum_wide = _row_intrinsic(NARROW, False), _row_intrinsic(WIDE, False)
_step_narrow, _step_wide = _row_intrinsic(NARROW, True), _row_intrinsic(WIDE, True)


@helper(_nrt=False)
def sum_rows(table: np.ndarray, rows: np.ndarray, values: np.ndarray, count: int, total: np.ndarray) -> None:
    """total = values[:count] @ table[rows[:count]]"""
    if table.shape[1] == NARROW:
        _sum_narrow(table.ctypes.data, rows.ctypes.data, values.ctypes.data, total.ctypes.data, count)
    else:
        _sum_wide(table.ctypes.data, rows.ctypes.data, values.ctypes.data, total.ctypes.data, count)


@helper(_nrt=False)
def step_rows(table: np.ndarray, rows: np.ndarray, values: np.ndarray, count: int, step: np.ndarray) -> None:
    """Add the step to each of those rows, times its value."""
    if table.shape[1] == NARROW:
        _step_narrow(table.ctypes.data, rows.ctypes.data, values.ctypes.data, step.ctypes.data, count)
    else:
        _step_wide(table.ctypes.data, rows.ctypes.data, values.ctypes.data, step.ctypes.data, count)
