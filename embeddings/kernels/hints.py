"""Hints to the processor, for the intrinsics of every kernel."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils

_FLAG = ir.IntType(32)


def emit_prefetch(builder: Any, address: Any, for_writing: bool = False) -> None:
    """Start bringing a line into the nearest cache. An address past an array's end does no harm."""
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _FLAG, _FLAG, _FLAG])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    keep_close, as_data = _FLAG(3), _FLAG(1)
    pointer = builder.bitcast(address, cgutils.voidptr_t)
    builder.call(function, [pointer, _FLAG(int(for_writing)), keep_close, as_data])
