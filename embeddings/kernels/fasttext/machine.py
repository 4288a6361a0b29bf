"""What plain numba cannot say: work on many bytes or numbers at once, and on the bits of a number."""

import functools
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from embeddings.kernels import compiler
from embeddings.kernels.hints import emit_prefetch
from embeddings.kernels.simd import FLOAT, FLOAT_BYTES, INT32, INT64, LINE_BYTES, Vector, call, loop, pointer

# Nothing here allocates. Counting references to some thirty arrays would cost more than a short text does.
kernel = functools.partial(compiler.kernel, _nrt=False)
helper = functools.partial(compiler.helper, _nrt=False)

STRIDE = 64  # bytes that are read at once, and so the padding that must follow a text
_BYTE = ir.IntType(8)
_RUNS = (64, 32, 16, 8, 4, 2, 1)  # of columns that are summed in registers


@intrinsic
def space_bits(_: Any, data: Any, start: Any) -> Any:
    """A bit for each of 64 bytes, set at those that end a token: NUL, tab to carriage return, and space."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        text = _load_bytes(context, builder, signature, arguments, STRIDE)
        is_control = builder.icmp_unsigned("<", builder.sub(text, _each(9, STRIDE)), _each(5, STRIDE))
        is_blank = builder.icmp_unsigned("==", builder.and_(text, _each(~ord(" "), STRIDE)), _each(0, STRIDE))
        return builder.bitcast(builder.or_(is_control, is_blank), INT64)

    return types.uint64(data, types.int64), emit


@intrinsic
def first_bytes(_: Any, data: Any, start: Any, length: Any) -> Any:
    """Up to 24 bytes as three little-endian integers, filled up with zeros."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        text = _load_bytes(context, builder, signature, arguments, 32)
        limit = builder.insert_element(_each(0, 32), builder.trunc(arguments[2], _BYTE), INT32(0))
        limits = builder.shuffle_vector(limit, limit, ir.Constant(ir.VectorType(INT32, 32), [0] * 32))
        is_inside = builder.icmp_signed("<", ir.Constant(text.type, list(range(32))), limits)
        numbers = builder.bitcast(builder.select(is_inside, text, _each(0, 32)), ir.VectorType(INT64, 4))
        parts = [builder.extract_element(numbers, INT32(part)) for part in range(3)]
        return context.make_tuple(builder, signature.return_type, parts)

    return types.UniTuple(types.int64, 3)(data, types.int64, types.int64), emit


@intrinsic
def count_bits(_: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return call(builder, "llvm.ctpop.i64", INT64, arguments)

    return types.int64(types.uint64), emit


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return types.int64(types.uint64), emit


@intrinsic
def high_product(_: Any, left: Any, right: Any) -> Any:
    """The upper half of a product of 128 bits."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(*(builder.zext(factor, wide) for factor in arguments))
        return builder.trunc(builder.lshr(product, wide(64)), INT64)

    return types.uint64(types.uint64, types.uint64), emit


@intrinsic
def fetch(_: Any, table: Any, row: Any) -> Any:
    """Start bringing a row's first cache line into the cache."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        start, _ = _row_span(context, builder, table, arguments)
        emit_prefetch(builder, pointer(builder, start, 0, _BYTE))

    return types.void(table, types.int64), emit


@intrinsic
def fetch_whole(_: Any, table: Any, row: Any) -> Any:
    """The same for all its lines."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        start, length = _row_span(context, builder, table, arguments)
        # As many turns for every row, wherever in a line it starts, so that the loop's end is foreseen.
        with loop(builder, length, LINE_BYTES) as offset:
            emit_prefetch(builder, pointer(builder, start, offset, _BYTE))
        emit_prefetch(builder, pointer(builder, start, builder.sub(length, INT64(1)), _BYTE))

    return types.void(table, types.int64), emit


@intrinsic
def add_in_order(_: Any, table: Any, rows: Any, first: Any, stop: Any, total: Any) -> Any:
    """Add table[rows[first:stop]] to `total`. Each column is summed in order, as fastText sums it."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        source, picks, sums = (
            context.make_array(signature.args[place])(context, builder, arguments[place])
            for place in (0, 1, 4)
        )
        height, width = cgutils.unpack_tuple(builder, source.shape)
        row_bytes, count = builder.mul(width, INT64(FLOAT_BYTES)), builder.sub(arguments[3], arguments[2])
        source_address, sums_address = (builder.ptrtoint(each.data, INT64) for each in (source, sums))
        done = INT64(0)
        for lanes in _RUNS:
            run_bytes = lanes * FLOAT_BYTES
            span = builder.and_(builder.sub(row_bytes, done), INT64(-run_bytes))
            running = cgutils.alloca_once(builder, ir.VectorType(FLOAT, lanes))
            with loop(builder, span, run_bytes) as step:
                offset = builder.add(done, step)
                builder.store(Vector.load(builder, sums_address, offset, lanes).value, running)
                with loop(builder, count) as place:
                    pick = builder.gep(picks.data, [builder.add(arguments[2], place)])
                    row = builder.zext(builder.load(pick), INT64)
                    _check_bounds(context, builder, row, height)
                    start = builder.add(builder.mul(row, row_bytes), offset)
                    term = Vector.load(builder, source_address, start, lanes)
                    builder.store(builder.fadd(builder.load(running), term.value), running)
                Vector(builder, builder.load(running)).store(sums_address, offset)
            done = builder.add(done, span)

    assert table.dtype == total.dtype == types.float32 and rows.dtype == types.uint32
    return types.void(table, rows, types.int64, types.int64, total), emit


def _each(byte: int, lanes: int) -> Any:
    return ir.Constant(ir.VectorType(_BYTE, lanes), [byte] * lanes)


def _row_span(context: Any, builder: Any, table: Any, arguments: Any) -> tuple[Any, Any]:
    """The row's address and its length in bytes."""
    array = context.make_array(table)(context, builder, arguments[0])
    length = builder.extract_value(array.strides, 0)
    return builder.add(builder.ptrtoint(array.data, INT64), builder.mul(arguments[1], length)), length


def _load_bytes(context: Any, builder: Any, signature: Any, arguments: Any, count: int) -> Any:
    data, start = context.make_array(signature.args[0])(context, builder, arguments[0]), arguments[1]
    _check_bounds(context, builder, builder.add(start, INT64(count - 1)), data.nitems)
    place = pointer(builder, builder.ptrtoint(data.data, INT64), start, ir.VectorType(_BYTE, count))
    return builder.load(place, align=1)


def _check_bounds(context: Any, builder: Any, index: Any, length: Any) -> None:
    """Only under NUMBA_BOUNDSCHECK, which would not see these reads otherwise."""
    if context.enable_boundscheck:
        cgutils.do_boundscheck(context, builder, index, length)
