"""The hash table that chunks and phrase candidates share, and raw access to memory.

A table is an int64 array of two columns, with a power of two of rows. A row holds 96 bits of key and
then, in its low 32 bits, the key's number plus one. So a look-up costs one cache miss, and that one can
be started early.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from embeddings.kernels.compiler import helper, kernel
from embeddings.kernels.hints import emit_prefetch

MULTIPLIER = 0x2545F4914F6CDD1D
NUMBER_BITS = 0xFFFFFFFF
AHEAD = 16  # look-ups between asking for a row and using it


def with_free_slots(slots: np.ndarray, needed: int) -> np.ndarray:
    """The table, or a larger copy, with room for this many keys."""
    if needed <= 0.7 * len(slots):
        return slots
    larger = np.zeros((1 << int(1.5 * needed).bit_length(), 2), np.int64)
    _move_slots(slots, larger)
    return larger


@kernel
def _move_slots(old: np.ndarray, new: np.ndarray) -> None:
    mask = len(new) - 1
    for row in range(len(old)):
        if old[row, 1]:
            slot = home(new, old[row, 0], old[row, 1] >> 32)
            while new[slot, 1]:
                slot = (slot + 1) & mask
            new[slot, 0], new[slot, 1] = old[row, 0], old[row, 1]


@helper
def home(slots: np.ndarray, head: int, tail: int) -> int:
    """Where the search for a key starts. The top bits decide, so a table is copied in order of address."""
    return (((mix(head) + tail) * MULTIPLIER >> 32) & NUMBER_BITS) * len(slots) >> 32


@helper
def mix(code: int) -> int:
    code = (code ^ (code >> 32)) * MULTIPLIER
    return code ^ (code >> 29)


@helper
def at(array: np.ndarray, index: int) -> int:
    """An unsigned index spares numba's test for a negative one."""
    return np.int64(array[np.uint64(index)])  # type: ignore[return-value]


@intrinsic
def eight_bytes(_: Any, data: Any, offset: Any) -> Any:
    """The little-endian integer at any offset of a byte array."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _byte_address(context, builder, signature, *arguments)
        return builder.load(builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)

    return types.int64(data, types.int64), emit


@intrinsic
def fetch_row(_: Any, slots: Any, row: Any) -> Any:
    """Start bringing a row of a table into the cache."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        offset = builder.mul(arguments[1], arguments[1].type(16))
        emit_prefetch(builder, _byte_address(context, builder, signature, arguments[0], offset))

    return types.void(slots, types.int64), emit


def _byte_address(context: Any, builder: Any, signature: Any, array: Any, offset: Any) -> Any:
    start = context.make_array(signature.args[0])(context, builder, array).data
    return builder.gep(builder.bitcast(start, ir.IntType(8).as_pointer()), [offset])
