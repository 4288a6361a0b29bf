"""Rows of float32 by address, so that a row may live in a table, a private copy or scratch space.

A row that is written to is padded with zeros to a whole number of cache lines, and the padding stays
zero. A frozen row needs no padding: it is only ever read through `borrow`.
"""

from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from embeddings.kernels.compiler import helper
from embeddings.kernels.learn.simd import INT32, INT64, LINE_BYTES, Vector, call, loop, pointer, slices

FROZEN = 1  # set in a row's address, whose low bits are otherwise zero
_BYTE = ir.IntType(8)


class Table(NamedTuple):
    address: int
    stride: int  # bytes from one row to the next
    private_rows: int  # this many of the first, most frequent, rows are the worker's own copies
    private_address: int
    all_frozen: int  # FROZEN or 0
    frozen_flags: int  # the address of a byte for each row, or 0
    touched_flags: int  # likewise; set for each row that is used


@helper(_nrt=False)
def locate(table: Table, row: int) -> int:
    start = table.private_address if row < table.private_rows else table.address
    address = (start + row * table.stride) | table.all_frozen
    if table.frozen_flags:
        address |= _read_flag(table.frozen_flags + row)
    if table.touched_flags:
        _set_flag(table.touched_flags + row)
    return address


@helper(_nrt=False)
def borrow(address: int, spare: int, row_bytes: int) -> int:
    """The row itself or, if it is frozen, a copy at `spare` whose updates are thrown away."""
    if address & FROZEN:
        copy_bytes(spare, address - FROZEN, row_bytes)
        return spare
    return address


@intrinsic
def add_scaled(typing: Any, target: Any, source: Any, scale: Any, row_bytes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target, source, scale, row_bytes = arguments
        factor = Vector.filled(builder, scale)
        with slices(builder, row_bytes) as offset:
            part = Vector.load(builder, source, offset)
            part.times_plus(factor, Vector.load(builder, target, offset)).store(target, offset)

    return types.void(types.int64, types.int64, types.float32, types.int64), emit


@intrinsic
def set_scaled(typing: Any, target: Any, source: Any, scale: Any, row_bytes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target, source, scale, row_bytes = arguments
        factor = Vector.filled(builder, scale)
        with slices(builder, row_bytes) as offset:
            (Vector.load(builder, source, offset) * factor).store(target, offset)

    return types.void(types.int64, types.int64, types.float32, types.int64), emit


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
                    line, keep_close, as_data = pointer(builder, address, offset, _BYTE), INT32(3), INT32(1)
                    operands = [line, INT32(for_writing), keep_close, as_data]
                    call(builder, "llvm.prefetch.p0", ir.VoidType(), operands)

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
