"""Rows of float32 by address, so that a row may live in a table, a private copy or scratch space.

A row that is written to is padded with zeros to a whole number of cache lines, and the padding stays
zero. A frozen table needs no padding: reading past a row's end gives the start of the next, which
`clear_padding` removes from whatever was computed from it.
"""

from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy import uint64

from embeddings.kernels.compiler import helper
from embeddings.kernels.hints import emit_prefetch
from embeddings.kernels.learn.simd import (
    FLOAT_BYTES,
    INT64,
    LINE_BYTES,
    Sum,
    Vector,
    for_blocks,
    integer_at,
    loop,
    pointer,
    slices,
)

FROZEN = 1  # set in a row's address, whose low bits are otherwise zero
_BYTE = ir.IntType(8)


class Table(NamedTuple):
    address: int
    stride: int  # bytes from one row to the next
    # These rows are the worker's own copies: the most frequent or, if frozen, the last, beyond
    # which there is nothing to read.
    first_private: int
    private_rows: int
    private_origin: int  # where row 0 would be, among those copies
    all_frozen: int  # FROZEN or 0
    frozen_flags: int  # the address of a byte for each row, or 0
    touched_flags: int  # likewise; set for each row that is used


@helper(_nrt=False)
def locate(table: Table, row: int) -> int:
    is_private: Any = uint64(row - table.first_private) < uint64(table.private_rows)
    origin = table.address ^ ((table.address ^ table.private_origin) & -is_private)  # a branch would miss
    address = (origin + row * table.stride) | table.all_frozen
    if table.frozen_flags:
        address |= _read_flag(table.frozen_flags + row)
    if table.touched_flags and not _read_flag(table.touched_flags + row):  # threads may share the flags
        _set_flag(table.touched_flags + row)
    return address


@helper(_nrt=False)
def scratch_stride(row_bytes: int) -> int:
    """Scratch rows have a spare cache line each, for `clear_padding` to write into."""
    return ((row_bytes + LINE_BYTES - 1) & -LINE_BYTES) + LINE_BYTES


@helper(_nrt=False)
def borrow(address: int, spare: int, row_bytes: int) -> int:
    """The row itself or, if it is frozen, a copy at `spare` whose updates are thrown away."""
    if address & FROZEN:
        copy_bytes(spare, address - FROZEN, row_bytes)
        return spare
    return address


@intrinsic
def sum_rows(
    typing: Any, target: Any, rows: Any, count: Any, weights: Any, scale: Any, row_bytes: Any
) -> Any:
    """Set `target` to `scale` times a weighted sum. `rows` and `weights` are the addresses of lists."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target, rows, count, weights, scale, row_bytes = arguments

        def block(offsets: list[Any]) -> None:
            sums = [Sum(builder) for _ in offsets]
            with loop(builder, count) as place:
                row = builder.and_(integer_at(builder, rows, place), INT64(~FROZEN))
                weight = Vector.broadcast(builder, weights, builder.mul(place, INT64(FLOAT_BYTES)))
                for total, offset in zip(sums, offsets, strict=True):
                    total.add_product(Vector.load(builder, row, offset), weight)
            for total, offset in zip(sums, offsets, strict=True):
                (total.total() * Vector.filled(builder, scale)).store(target, offset)

        for_blocks(builder, row_bytes, block)

    return types.void(*[types.int64] * 4, types.float32, types.int64), emit


@intrinsic
def add_to_rows(typing: Any, rows: Any, count: Any, source: Any, scale: Any, row_bytes: Any) -> Any:
    """Add `scale` times `source` to each row in the list at `rows` that is not frozen."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        rows, count, source, scale, row_bytes = arguments

        def block(offsets: list[Any]) -> None:
            steps = [
                Vector.load(builder, source, offset) * Vector.filled(builder, scale) for offset in offsets
            ]
            with loop(builder, count) as place:
                row = integer_at(builder, rows, place)
                with builder.if_then(builder.not_(builder.trunc(row, ir.IntType(1))), likely=True):
                    for step, offset in zip(steps, offsets, strict=True):
                        (Vector.load(builder, row, offset) + step).store(row, offset)

        for_blocks(builder, row_bytes, block)

    return types.void(*[types.int64] * 3, types.float32, types.int64), emit


@intrinsic
def subtract(typing: Any, target: Any, source: Any, row_bytes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target, source, row_bytes = arguments
        with slices(builder, row_bytes) as offset:
            (Vector.load(builder, target, offset) - Vector.load(builder, source, offset)).store(
                target, offset
            )

    return types.void(*[types.int64] * 3), emit


@intrinsic
def clear_padding(typing: Any, row: Any, row_bytes: Any) -> Any:
    """For scratch rows only."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        Vector.filled(builder, 0).store(*arguments)

    return types.void(types.int64, types.int64), emit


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
        frozen = builder.trunc(address, ir.IntType(1))
        with builder.if_else(frozen) as branches:
            for for_writing, branch in enumerate(branches):
                with branch, loop(builder, row_bytes, LINE_BYTES) as offset:
                    emit_prefetch(builder, pointer(builder, address, offset, _BYTE), bool(for_writing))

    return types.void(types.int64, types.int64), emit


@intrinsic
def _read_flag(typing: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.zext(builder.load(pointer(builder, arguments[0], 0, _BYTE)), INT64)

    return types.int64(types.int64), emit


@intrinsic
def _set_flag(typing: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(_BYTE(1), pointer(builder, arguments[0], 0, _BYTE))

    return types.void(types.int64), emit
