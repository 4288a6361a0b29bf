"""One query against a whole table, in a single pass.

Users may edit a table in place at any time, so its norms cannot be cached. The pass is bound by
memory, which makes summing each row's squares beside its dot product nearly free.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from embeddings.kernels.compiler import kernel
from embeddings.kernels.hints import emit_prefetch
from embeddings.kernels.simd import FLOAT, FLOAT_BYTES, INT32, INT64, Sum, Vector, pointer

_LANES = LEAST_SMALL_WIDTH = 16  # LLVM splits a vector that is wider than the machine's
_BYTES_AHEAD = 4096


def _load(builder: Any, address: Any, offset: Any, kind: Any) -> Vector:
    """Lanes of float32, of int8, or of float16 that is passed as int16, since numba has no such type."""
    if kind == types.float32:
        return Vector.load(builder, address, offset, _LANES)
    place = pointer(builder, address, offset, ir.VectorType(ir.IntType(kind.bitwidth), _LANES))
    wide, floats = ir.VectorType(INT32, _LANES), ir.VectorType(FLOAT, _LANES)
    numbers = builder.sext(builder.load(place, align=1), wide)
    if kind == types.int8:
        return Vector(builder, builder.sitofp(numbers, floats))
    # LLVM's own conversion calls a library on processors without the instruction. So the bits move to their
    # places, and a product corrects the exponent, by a detour on which infinity and NaN overflow.
    shifted = builder.shl(numbers, ir.Constant(wide, [13] * _LANES))
    bits = builder.and_(shifted, ir.Constant(wide, [~0x70000000] * _LANES))
    return Vector(builder, builder.bitcast(bits, floats)) * 2.0**112 * 2.0**112 * 2.0**-112


@intrinsic
def _dot_and_square(_: Any, table: Any, row: Any, query: Any) -> Any:
    """For rows of at least _LANES columns. LLVM's own vectoriser spends most of its time on a row's tail."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        rows, vector = (context.make_array(signature.args[n])(context, builder, arguments[n]) for n in (0, 2))
        item_bytes = INT64(table.dtype.bitwidth // 8)
        size = builder.mul(vector.nitems, item_bytes)
        start = builder.add(builder.ptrtoint(rows.data, INT64), builder.mul(arguments[1], size))
        ahead, others = builder.add(start, INT64(_BYTES_AHEAD)), builder.ptrtoint(vector.data, INT64)
        sums = Sum(builder, _LANES), Sum(builder, _LANES)

        def add(column: Any, kept: Any = None) -> None:
            offset = builder.mul(column, item_bytes)
            emit_prefetch(builder, pointer(builder, ahead, offset, FLOAT))
            values = _load(builder, start, offset, table.dtype)
            values = values if kept is None else values.where(kept, 0)
            sums[0].add_product(
                values, Vector.load(builder, others, builder.mul(column, INT64(FLOAT_BYTES)), _LANES)
            )
            sums[1].add_product(values, values)

        last = builder.sub(vector.nitems, INT64(_LANES))
        with cgutils.for_range_slice(builder, INT64(0), last, INT64(_LANES)) as (column, _):
            add(column)
        # The last load ends with the row, so its first lanes repeat columns that are already summed.
        repeated = builder.and_(builder.neg(vector.nitems), INT64(_LANES - 1))
        add(last, builder.shl(INT64(-1), repeated))
        totals = [total.total().sum() for total in sums]
        return context.make_tuple(builder, signature.return_type, totals)

    return types.UniTuple(types.float32, 2)(table, types.intp, query), build


@kernel
def scan_cosines(table: np.ndarray, query: np.ndarray, scores: np.ndarray) -> None:
    """Each row's cosine with a unit `query`; 0 for a row of zeros.

    All arrays are contiguous float32. A table of at least LEAST_SMALL_WIDTH columns may be as `_load` says.
    """
    count, size = table.shape
    for row in range(count):
        if size >= _LANES:
            dot, square = _dot_and_square(table, row, query)
        else:
            dot = square = np.float32(0)
            for column in range(size):
                value = np.float32(table[row, column])
                dot += value * query[column]
                square += value * value
        scores[row] = dot / np.sqrt(square) if square != 0 else np.float32(0)
