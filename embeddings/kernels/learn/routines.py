"""Routines: vector code that is compiled for one length of row, and that kernels call by address.

Knowing the length, a routine ends each row with a short step and never touches a byte past it. So tables
need no padding, and are trained where they lie. A routine compiles in about a tenth of a second, and
the kernels, which take seconds, serve every length.
"""

import inspect
from collections.abc import Callable, Iterator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import intrinsic

from embeddings.kernels.compiler import cached_library, helper
from embeddings.kernels.hints import emit_prefetch
from embeddings.kernels.simd import (
    FLOAT,
    FLOAT_BYTES,
    INT64,
    LANES,
    LINE_BYTES,
    Vector,
    loop,
    pointer,
)

_VECTOR_BYTES = LANES * FLOAT_BYTES
_BLOCK = 13  # vectors that are held in registers at once: on AVX2, a whole row of the usual size
_FLOATS = ("rate", "scale")  # arguments of these names are float32, and all others int64


class Routine:
    """Decorates `emit(builder, size, *arguments)`. A kernel runs it by `call(address, arguments)`.

    `emit` may also take keyword-only integers, which like `size` are fixed when it is compiled.
    """

    def __init__(self, emit: Callable[..., None]) -> None:
        names = inspect.getfullargspec(emit).args[2:]
        self._emit = emit
        self._type = kind = ir.FunctionType(ir.VoidType(), [FLOAT if n in _FLOATS else INT64 for n in names])
        self._compiled: dict[tuple[int, ...], tuple[int, Any]] = {}
        given = types.Tuple([types.float32 if name in _FLOATS else types.int64 for name in names])

        def call(typing: Any, address: Any, arguments: Any) -> Any:
            def emit_call(context: Any, builder: Any, signature: Any, values: Any) -> None:
                unpacked = [builder.extract_value(values[1], place) for place in range(len(names))]
                builder.call(builder.inttoptr(values[0], kind.as_pointer()), unpacked, attrs=("nounwind",))

            return types.void(types.int64, given), emit_call

        self.call = intrinsic(call)

    def address(self, size: int, **variant: int) -> int:
        """Of the routine for rows of `size` floats."""
        if (key := (size, *map(int, variant.values()))) not in self._compiled:
            with global_compiler_lock:
                self._compiled.setdefault(key, self._compile(key, variant))
        return self._compiled[key][0]

    def _compile(self, key: tuple[int, ...], variant: dict[str, int]) -> tuple[int, Any]:
        name = "_".join(["embeddings", self._emit.__name__, *map(str, key)])

        def build(library: Any) -> None:
            module = library.create_ir_module(name)
            function = ir.Function(module, self._type, name)
            builder = ir.IRBuilder(function.append_basic_block())
            self._emit(builder, key[0], *function.args, **variant)
            builder.ret_void()
            library.add_ir_module(module)

        library = cached_library(self._emit, name, build)
        return library.get_pointer_to_function(name), library


class Slice:
    """Up to a vector's worth of floats, at the same offset in any row. Lanes beyond them read as zero."""

    def __init__(self, builder: Any, offset: Any, floats: int = LANES) -> None:
        self._builder, self._offset, self._floats = builder, offset, floats

    def load(self, row: Any) -> Vector:
        loaded = Vector.load(self._builder, row, self._offset, self._floats)
        zeros = Vector.filled(self._builder, 0, self._floats)
        return loaded.shuffled([min(lane, self._floats) for lane in range(LANES)], zeros)

    def prefetch(self, row: Any, for_writing: bool) -> None:
        emit_prefetch(self._builder, pointer(self._builder, row, self._offset, FLOAT), for_writing)

    def store(self, vector: Vector, row: Any) -> None:
        vector.shuffled(range(self._floats)).store(row, self._offset)


def slices(builder: Any, size: int) -> Iterator[Slice]:
    """The body of a `for` over this is emitted twice: in a loop over whole vectors, and for the rest."""
    whole, rest = divmod(size, LANES)
    if whole:
        with loop(builder, INT64(whole * _VECTOR_BYTES), _VECTOR_BYTES) as offset:
            yield Slice(builder, offset)
    if rest:
        yield Slice(builder, whole * _VECTOR_BYTES, rest)


def blocks(builder: Any, size: int, vectors: int = _BLOCK) -> Iterator[list[Slice]]:
    """Likewise, with as many slices at a time as registers hold."""
    floats = vectors * LANES
    if whole := size // floats * floats:
        with loop(builder, INT64(whole * FLOAT_BYTES), vectors * _VECTOR_BYTES) as start:
            yield [Slice(builder, builder.add(start, INT64(k * _VECTOR_BYTES))) for k in range(vectors)]
    if whole < size:
        yield [Slice(builder, at * FLOAT_BYTES, min(LANES, size - at)) for at in range(whole, size, LANES)]


@helper(_nrt=False)
def scratch_stride(row_bytes: int) -> int:
    """Scratch rows begin on cache lines, with a spare one between so that they fall into different sets."""
    return ((row_bytes + LINE_BYTES - 1) & -LINE_BYTES) + LINE_BYTES
