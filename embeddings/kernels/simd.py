"""Explicit vector code, written as ordinary arithmetic that emits LLVM instructions.

Python loops over `Vector` values unroll at compile time, which is how a tile stays in registers. No
instruction of one processor is named: LLVM splits a vector that is wider than the machine's.
"""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, Self

from llvmlite import binding, ir
from numba.core import cgutils, config

FLOAT, INT32, INT64 = ir.FloatType(), ir.IntType(32), ir.IntType(64)
FLOAT_BYTES = 4
LINE_BYTES = 64


def _native_lanes() -> int:
    features = config.CPU_FEATURES
    if features is None:
        try:
            features = binding.get_host_cpu_features().flatten()
        except RuntimeError:
            features = ""
    return 16 if "+avx512f" in features and config.ENABLE_AVX else 8


LANES = _native_lanes()


class Vector:
    """Some float32 lanes in the function being built."""

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder, self.value, self.lanes = builder, value, value.type.count

    @classmethod
    def filled(cls, builder: Any, scalar: Any, lanes: int = LANES) -> Self:
        kind = ir.VectorType(FLOAT, lanes)
        if isinstance(scalar, int | float):
            return cls(builder, ir.Constant(kind, [float(scalar)] * lanes))
        first = builder.insert_element(ir.Constant(kind, ir.Undefined), scalar, INT32(0))
        return cls(builder, first).shuffled([0] * lanes)

    @classmethod
    def load(cls, builder: Any, address: Any, offset: Any = 0, lanes: int = LANES) -> Self:
        place = pointer(builder, address, offset, ir.VectorType(FLOAT, lanes))
        return cls(builder, builder.load(place, align=FLOAT_BYTES))

    @classmethod
    def broadcast(cls, builder: Any, address: Any, offset: Any) -> Self:
        return cls.filled(builder, builder.load(pointer(builder, address, offset, FLOAT)))

    def store(self, address: Any, offset: Any = 0) -> None:
        place = pointer(self.builder, address, offset, self.value.type)
        self.builder.store(self.value, place, align=FLOAT_BYTES)

    def __add__(self, other: Self | float) -> Self:
        return self._new(self.builder.fadd(self.value, self._operand(other)))

    def __sub__(self, other: Self | float) -> Self:
        return self._new(self.builder.fsub(self.value, self._operand(other)))

    def __mul__(self, other: Self | float) -> Self:
        return self._new(self.builder.fmul(self.value, self._operand(other)))

    def __rtruediv__(self, other: float) -> Self:
        return self._new(self.builder.fdiv(self._operand(other), self.value))

    def times_plus(self, factor: Self | float, term: Self | float) -> Self:
        """self * factor + term, fused where the processor can."""
        operands = [self.value, self._operand(factor), self._operand(term)]
        return self._new(call(self.builder, f"llvm.fmuladd.v{self.lanes}f32", self.value.type, operands))

    def clamped(self, limit: float) -> Self:
        value = self.value
        for test, bound in (("<", self._operand(limit)), (">", self._operand(-limit))):
            value = self.builder.select(self.builder.fcmp_ordered(test, value, bound), value, bound)
        return self._new(value)

    def where(self, bits: Any, otherwise: Self | float) -> Self:
        """Keep the lanes whose bit is set in the integer `bits`."""
        narrow = self.builder.trunc(bits, ir.IntType(self.lanes))
        mask = self.builder.bitcast(narrow, ir.VectorType(ir.IntType(1), self.lanes))
        return self._new(self.builder.select(mask, self.value, self._operand(otherwise)))

    def shuffled(self, order: Sequence[int], other: Self | None = None) -> Self:
        """Pick lanes by number from this vector followed by `other`."""
        picks = ir.Constant(ir.VectorType(INT32, len(order)), list(order))
        return self._new(self.builder.shuffle_vector(self.value, (other or self).value, picks))

    def sum(self) -> Any:
        kind = ir.FunctionType(FLOAT, [FLOAT, self.value.type])
        name = f"llvm.vector.reduce.fadd.v{self.lanes}f32"
        reduce = cgutils.get_or_insert_function(self.builder.module, kind, name)
        return self.builder.call(reduce, [FLOAT(-0.0), self.value], fastmath=["reassoc"])

    def exp(self) -> Self:
        """For arguments of modest size: 2^n times a short series in the remainder, within 6e-5."""
        rounder = 1.5 * 2**23  # adding it leaves the nearest integer in the low bits
        shifted = self.times_plus(1.4426950408889634, rounder)
        rest = (shifted - rounder).times_plus(-0.6931471805599453, self)
        square = rest * rest
        high = square.times_plus(1 / 24, rest.times_plus(1 / 6, 1 / 2))
        series = square.times_plus(high, rest + 1)
        power = self.builder.shl(shifted._bits(), self._integers(23))
        return self._from_bits(self.builder.add(series._bits(), power))

    def frexp(self) -> tuple[Self, Self]:
        """Positive lanes as a mantissa from 1 to 2, and a power of two."""
        builder, bits = self.builder, self._bits()
        mantissa = builder.or_(builder.and_(bits, self._integers(2**23 - 1)), self._integers(127 << 23))
        exponent = builder.sub(builder.lshr(bits, self._integers(23)), self._integers(127))
        return self._from_bits(mantissa), self._new(builder.sitofp(exponent, self.value.type))

    def _new(self, value: Any) -> Self:
        return type(self)(self.builder, value)

    def _operand(self, other: Self | float) -> Any:
        return (other if isinstance(other, Vector) else self.filled(self.builder, other, self.lanes)).value

    def _integers(self, constant: int) -> Any:
        return ir.Constant(ir.VectorType(INT32, self.lanes), [constant] * self.lanes)

    def _bits(self) -> Any:
        return self.builder.bitcast(self.value, ir.VectorType(INT32, self.lanes))

    def _from_bits(self, bits: Any) -> Self:
        return self._new(self.builder.bitcast(bits, self.value.type))


class Sum:
    """A vector that adds up products across the turns of a loop."""

    def __init__(self, builder: Any, lanes: int = LANES) -> None:
        self._builder = builder
        self._slot = cgutils.alloca_once_value(builder, Vector.filled(builder, 0, lanes).value)

    def add_product(self, left: Vector, right: Vector) -> None:
        self._builder.store(left.times_plus(right, self.total()).value, self._slot)

    def total(self) -> Vector:
        return Vector(self._builder, self._builder.load(self._slot))


def sum_each(vectors: Sequence[Vector]) -> Vector:
    """Lane i of the result is the sum of the lanes of vectors[i]. Takes 8 or 16 vectors.

    Neighbours are folded together in pairs: first within blocks of four lanes, where shuffles are
    cheapest, and then across blocks.
    """
    level = list(vectors)
    within = [block + lane for block in range(0, LANES, 4) for lane in (0, 2, LANES, LANES + 2)]
    for _ in range(2):
        level = [_fold(a, b, within, 1) for a, b in zip(level[::2], level[1::2], strict=True)]
    across = [block + lane for block in range(0, 2 * LANES, 8) for lane in range(4)]
    for _ in range(LANES // 8):
        level *= 2 if len(level) == 1 else 1
        level = [_fold(a, b, across, 4) for a, b in zip(level[::2], level[1::2], strict=True)]
    return level[0].shuffled(range(len(vectors)), level[-1])


def _fold(left: Vector, right: Vector, picks: list[int], distance: int) -> Vector:
    return left.shuffled(picks, right) + left.shuffled([pick + distance for pick in picks], right)


@contextlib.contextmanager
def loop(builder: Any, stop: Any, step: int = 1) -> Iterator[Any]:
    """These loops have a handful of turns, fewer than an unrolled one needs to get going."""
    with cgutils.for_range_slice(builder, INT64(0), stop, INT64(step)) as (index, _):
        yield index
        last_block = builder.block
    hints = builder.module.add_metadata([f"loop {len(builder.module.metadata)}"])
    hints.operands = (hints, builder.module.add_metadata(["llvm.loop.unroll.disable"]))  # names itself first
    last_block.terminator.set_metadata("llvm.loop", hints)


def integer_at(builder: Any, address: Any, index: Any) -> Any:
    return builder.load(pointer(builder, address, builder.mul(index, INT64(8)), INT64))


def pointer(builder: Any, address: Any, offset: Any, pointee: Any) -> Any:
    start = builder.inttoptr(address, ir.IntType(8).as_pointer())
    place = builder.gep(start, [INT64(offset) if isinstance(offset, int) else offset])
    return builder.bitcast(place, pointee.as_pointer())


def call(builder: Any, name: str, result: Any, operands: Sequence[Any]) -> Any:
    prototype = ir.FunctionType(result, [operand.type for operand in operands])
    return builder.call(cgutils.get_or_insert_function(builder.module, prototype, name), operands)
