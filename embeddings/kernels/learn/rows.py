"""Rows of float32 by address, so that a row may live in a table, a private copy or scratch space.

An address also carries what the arithmetic needs to know of its row, in bits that no address uses: whether it
is frozen and, where rows have rates of their own, the upper half of that float32.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from embeddings.kernels.compiler import helper
from embeddings.kernels.hints import emit_prefetch
from embeddings.kernels.learn.routines import Routine, blocks, slices
from embeddings.kernels.simd import (
    FLOAT,
    FLOAT_BYTES,
    INT32,
    INT64,
    LINE_BYTES,
    Sum,
    Vector,
    integer_at,
    loop,
    pointer,
)

FROZEN = 1
LOWEST_RATE, HIGHEST_RATE = 0.1, 4.0  # of a row, as multiples of the schedule's
_RATE_SHIFT = 48
_ONE = 0x3F800000  # these bits of a rate are flipped, so that a plain address stands for the rate 1
PLACE = (1 << _RATE_SHIFT) - 1 - FROZEN  # the bits of the address itself
_BYTE = ir.IntType(8)


class RowAddresses(NamedTuple):
    address: int
    stride: int  # bytes from one row to the next
    private_rows: int  # this many of the first, which are the most frequent, are the worker's own copies
    private_address: int
    private_stride: int
    all_frozen: int  # FROZEN or 0
    frozen_flags: int  # the address of a byte for each row, or 0
    touched_flags: int  # likewise; set for each row that is used
    rates: int  # the address of a float32 for each row, from `rounded_rates`, or 0


def rounded_rates(rates: np.ndarray) -> np.ndarray:
    """To what an address can carry, which is within a 256th."""
    return ((rates.astype(np.float32).view(np.uint32) + (1 << 15)) >> 16 << 16).view(np.float32)


@helper(_nrt=False)
def address_of(array: np.ndarray) -> Any:
    return np.int64(array.ctypes.data)


@helper(_nrt=False)
def locate(table: RowAddresses, row: int) -> int:
    shared, private = table.address + row * table.stride, table.private_address + row * table.private_stride
    address = (shared ^ ((shared ^ private) & -(row < table.private_rows))) | table.all_frozen  # no branch
    if table.rates:
        address |= (_read_rate(table.rates + FLOAT_BYTES * row) ^ _ONE) << 32
    if table.frozen_flags:
        address |= _read_flag(table.frozen_flags + row)
    if table.touched_flags and not _read_flag(table.touched_flags + row):  # threads may share the flags
        _set_flag(table.touched_flags + row)
    return address


@helper(_nrt=False)
def borrow(address: int, spare: int, row_bytes: int) -> int:
    """The row itself or, if it is frozen, a copy at `spare` whose updates are thrown away."""
    if address & FROZEN:
        copy_bytes(spare, address & PLACE, row_bytes)
        return spare
    return address


def place_of(builder: Any, address: Any) -> Any:
    return builder.and_(address, INT64(PLACE))


def rate_of(builder: Any, address: Any) -> Vector:
    half = builder.trunc(builder.lshr(address, INT64(_RATE_SHIFT)), INT32)
    return Vector.filled(
        builder, builder.bitcast(builder.xor(builder.shl(half, INT32(16)), INT32(_ONE)), FLOAT)
    )


@Routine
def sum_rows(builder: Any, size: int, target: Any, rows: Any, count: Any, weights: Any, scale: Any) -> None:
    """Set `target` to `scale` times a weighted sum. `rows` and `weights` are the addresses of lists."""

    for block in blocks(builder, size):
        sums = [Sum(builder) for _ in block]
        with loop(builder, count) as place:
            row = place_of(builder, integer_at(builder, rows, place))
            weight = Vector.broadcast(builder, weights, builder.mul(place, INT64(FLOAT_BYTES)))
            for total, at in zip(sums, block, strict=True):
                total.add_product(at.load(row), weight)
        for total, at in zip(sums, block, strict=True):
            at.store(total.total() * Vector.filled(builder, scale), target)


@Routine
def add_to_rows(
    builder: Any, size: int, rows: Any, count: Any, source: Any, scale: Any, *, rated: int = 0
) -> None:
    """Add `scale` times `source` to each row in the list at `rows` that is not frozen."""

    for block in blocks(builder, size):
        steps = [at.load(source) * Vector.filled(builder, scale) for at in block]
        with loop(builder, count) as place:
            row = integer_at(builder, rows, place)
            with builder.if_then(builder.not_(builder.trunc(row, ir.IntType(1))), likely=True):
                for step, at in zip(steps, block, strict=True):
                    if rated:
                        start = place_of(builder, row)
                        at.store(step.times_plus(rate_of(builder, row), at.load(start)), start)
                    else:
                        at.store(at.load(row) + step, row)


@Routine
def subtract(builder: Any, size: int, target: Any, source: Any) -> None:
    for at in slices(builder, size):
        at.store(at.load(target) - at.load(source), target)


# Kernels can see an intrinsic only as a global.
call_sum_rows, call_add_to_rows, call_subtract = sum_rows.call, add_to_rows.call, subtract.call


@intrinsic
def copy_bytes(typing: Any, target: Any, source: Any, count: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target, source = (pointer(builder, address, 0, _BYTE) for address in arguments[:2])
        cgutils.raw_memcpy(builder, target, source, arguments[2], INT64(1))

    return types.void(types.int64, types.int64, types.int64), emit


@intrinsic
def prefetch(typing: Any, address: Any, row_bytes: Any) -> Any:
    """Start loading a row. A frozen one is asked for read-only, so that cores can share it."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address, row_bytes = arguments
        frozen, address = builder.trunc(address, ir.IntType(1)), place_of(builder, address)
        with builder.if_else(frozen) as branches:
            for for_writing, branch in enumerate(branches):
                with branch:
                    with loop(builder, row_bytes, LINE_BYTES) as offset:
                        emit_prefetch(builder, pointer(builder, address, offset, _BYTE), bool(for_writing))
                    last = builder.sub(row_bytes, INT64(FLOAT_BYTES))  # a row need not begin on a line
                    emit_prefetch(builder, pointer(builder, address, last, _BYTE), bool(for_writing))

    return types.void(types.int64, types.int64), emit


@intrinsic
def prefetch_item(typing: Any, array: Any, index: Any) -> Any:
    """Start loading the line of `array[index]`, which may lie beyond its end."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        items = context.make_array(signature.args[0])(context, builder, arguments[0])
        offset = builder.mul(arguments[1], builder.extract_value(items.strides, 0))
        emit_prefetch(builder, pointer(builder, builder.ptrtoint(items.data, INT64), offset, _BYTE))

    return types.void(array, types.int64), emit


@intrinsic
def _read_flag(typing: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.zext(builder.load(pointer(builder, arguments[0], 0, _BYTE)), INT64)

    return types.int64(types.int64), emit


@intrinsic
def _read_rate(typing: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.zext(builder.load(pointer(builder, arguments[0], 0, INT32)), INT64)

    return types.int64(types.int64), emit


@intrinsic
def _set_flag(typing: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(_BYTE(1), pointer(builder, arguments[0], 0, _BYTE))

    return types.void(types.int64), emit
