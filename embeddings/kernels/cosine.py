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

_LANES = 16  # LLVM splits a vector that is wider than the machine's
_FLOATS = ir.VectorType(ir.FloatType(), _LANES)
_INTEGERS = ir.VectorType(ir.IntType(32), _LANES)
_FLOATS_AHEAD = 1024


@intrinsic
def _dot_and_square(_: Any, table: Any, row: Any, query: Any) -> Any:
    """For rows of at least _LANES columns. LLVM's own vectoriser spends most of its time on a row's tail."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        rows, vector = (context.make_array(signature.args[n])(context, builder, arguments[n]) for n in (0, 2))
        size, zeros = vector.nitems, ir.Constant(_FLOATS, None)
        start = builder.gep(rows.data, [builder.mul(arguments[1], size)])
        sums = [cgutils.alloca_once_value(builder, zeros) for _ in range(2)]

        def load(data: Any, column: Any) -> Any:
            return builder.load(builder.bitcast(builder.gep(data, [column]), _FLOATS.as_pointer()), align=4)

        def add(values: Any, column: Any) -> None:
            emit_prefetch(builder, builder.gep(start, [builder.add(column, size.type(_FLOATS_AHEAD))]))
            for total, factors in zip(sums, (load(vector.data, column), values), strict=True):
                product = builder.fmul(values, factors, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)

        last = builder.sub(size, size.type(_LANES))
        with cgutils.for_range_slice(builder, size.type(0), last, size.type(_LANES)) as (column, _):
            add(load(start, column), column)
        # The last load ends with the row, so its first lanes repeat columns that are already summed.
        repeated = builder.trunc(builder.and_(builder.neg(size), size.type(_LANES - 1)), _INTEGERS.element)
        spread = builder.insert_element(_INTEGERS(None), repeated, _INTEGERS.element(0))
        spread = builder.shuffle_vector(spread, spread, _INTEGERS(None))
        is_new = builder.icmp_signed(">=", _INTEGERS(list(range(_LANES))), spread)
        add(builder.select(is_new, load(start, last), zeros), last)

        kind = ir.FunctionType(_FLOATS.element, [_FLOATS.element, _FLOATS])
        reduce = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.fadd.v{_LANES}f32")
        nothing = _FLOATS.element(-0.0)
        totals = [
            builder.call(reduce, [nothing, builder.load(total)], fastmath=["reassoc"]) for total in sums
        ]
        return context.make_tuple(builder, signature.return_type, totals)

    return types.UniTuple(types.float32, 2)(table, types.intp, query), build


@kernel
def scan_cosines(table: np.ndarray, query: np.ndarray, scores: np.ndarray) -> None:
    """Each row's cosine with a unit `query`; 0 for a row of zeros. All arrays are contiguous float32."""
    count, size = table.shape
    for row in range(count):
        if size >= _LANES:
            dot, square = _dot_and_square(table, row, query)
        else:
            dot = square = np.float32(0)
            for column in range(size):
                dot += table[row, column] * query[column]
                square += table[row, column] * table[row, column]
        scores[row] = dot / np.sqrt(square) if square != 0 else np.float32(0)
