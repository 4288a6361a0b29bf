"""The one primitive behind every model: input rows predict a tile of six target rows.

It has three phases, each kept to its own tight loop: score, turn scores into steps, and step the rows.
Sharing one tile among a window's inputs turns dot products into a small matrix product (Ji et al.,
"Parallelizing Word2Vec in Shared and Distributed Memory", 2016), which runs from registers.

An input's scores against one tile take a slot on the worker's notepad. A tile's label has bit k set if
target k counts, and bit POSITIVE + k if it is the right answer.
"""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from embeddings.kernels.learn.rows import FROZEN
from embeddings.kernels.learn.simd import (
    FLOAT_BYTES,
    INT64,
    Sum,
    Vector,
    integer_at,
    loop,
    slices,
    sum_each,
)

TARGETS = 6  # with two inputs that is twelve sums, which leaves AVX2 just enough registers for operands
MOST_INPUTS = 16  # more would pile too many stale steps onto one target
SCORE_LIMIT = 10.0  # the sigmoid is flat beyond, and clamping keeps the loss finite
POSITIVE = 16
_SLOT = 8  # floats

# A notepad, in floats: running totals by lane, then the slots.
_MANTISSAS, _EXPONENTS, _SQUARES, _SLOTS = (2 * _SLOT * part for part in range(4))


def notepad_floats(slots: int) -> int:
    return _SLOTS + _SLOT * (max(slots, MOST_INPUTS) + 1)


def clear_notepad(notepad: np.ndarray) -> None:
    notepad[:_EXPONENTS] = 1
    notepad[_EXPONENTS:] = 0


def read_totals(notepad: np.ndarray) -> tuple[float, float]:
    """The loss, and the sum of the squared scores, which shows divergence that the clamp would hide."""
    mantissas, exponents, squares = notepad[:_SLOTS].reshape(3, -1).tolist()
    return math.log(math.prod(mantissas)) + math.log(2) * sum(exponents), sum(squares)


class _Notepad:
    def __init__(self, builder: Any, address: Any) -> None:
        self.builder, self.address = builder, address

    def slot(self, number: Any) -> Any:
        offset = self.builder.mul(number, INT64(_SLOT * FLOAT_BYTES))
        return self.builder.add(self.address, self.builder.add(offset, INT64(_SLOTS * FLOAT_BYTES)))

    def score(self, inputs: list[Any], targets: list[Any], row_bytes: Any, slot: Any) -> None:
        """Fill the slot of one input, or those of two, which share each load of a target."""
        builder = self.builder
        sums = [[Sum(builder) for _ in targets] for _ in inputs]
        with slices(builder, row_bytes) as offset:
            parts = [Vector.load(builder, row, offset) for row in inputs]
            for k, target in enumerate(targets):
                target_part = Vector.load(builder, target, offset)
                for part, row_sums in zip(parts, sums, strict=True):
                    row_sums[k].add_product(part, target_part)
        spare = [Vector.filled(builder, 0)] * (_SLOT - TARGETS)
        totals = [lanes for row in sums for lanes in [*(each.total() for each in row), *spare]]
        sum_each(totals).store(self.slot(slot))

    def scores_to_steps(self, slot: Any, label: Any, next_label: Any, rate: Any) -> None:
        """For two slots at once."""
        builder, lanes = self.builder, 2 * _SLOT
        labels = builder.or_(label, builder.shl(next_label, INT64(_SLOT)))
        scores = Vector.load(builder, self.slot(slot), 0, lanes)
        against = Vector.filled(builder, -1, lanes).where(builder.lshr(labels, INT64(POSITIVE)), 1)
        odds = (scores.clamped(SCORE_LIMIT) * against).exp().where(labels, 0)  # of the wrong answer
        surprise = odds + 1
        steps = odds * (against * Vector.filled(builder, builder.fneg(rate), lanes)) * (1 / surprise)
        steps.store(self.slot(slot))
        self.add_to_totals(scores, surprise)

    def add_to_totals(self, scores: Vector, surprise: Vector) -> None:
        """The loss is the sum of log(surprise). A running product needs just one logarithm a job."""

        def total(part: int) -> Vector:
            return Vector.load(self.builder, self.address, part * FLOAT_BYTES, scores.lanes)

        mantissas, exponents = (total(_MANTISSAS) * surprise).frexp()
        mantissas.store(self.address, _MANTISSAS * FLOAT_BYTES)
        (total(_EXPONENTS) + exponents).store(self.address, _EXPONENTS * FLOAT_BYTES)
        scores.times_plus(scores, total(_SQUARES)).store(self.address, _SQUARES * FLOAT_BYTES)

    def steps(self, slot: Any) -> list[Vector]:
        address = self.slot(slot)
        return [Vector.broadcast(self.builder, address, k * FLOAT_BYTES) for k in range(TARGETS)]


def _tile_at(builder: Any, addresses: Any) -> list[Any]:
    return [builder.and_(integer_at(builder, addresses, INT64(k)), INT64(~FROZEN)) for k in range(TARGETS)]


def _weighted_sum(start: Vector, terms: Iterable[tuple[Vector, Vector]]) -> Vector:
    """In two chains, since each multiply-add has to wait for the one before it."""
    chains = [start]
    for k, (weight, part) in enumerate(terms):
        if k == 1:
            chains.append(weight * part)
        else:
            chains[k % 2] = weight.times_plus(part, chains[k % 2])
    return chains[0] + chains[1]


@intrinsic
def learn_many(
    typing: Any, inputs: Any, count: Any, tile: Any, label: Any, rate: Any, row_bytes: Any, notepad: Any
) -> Any:
    """All three phases for the `count` rows listed at `inputs`, with every step taken from the old rows."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        inputs, count, tile, label, rate, row_bytes, address = arguments
        notepad, targets = _Notepad(builder, address), _tile_at(builder, tile)
        paired = builder.and_(count, INT64(-2))
        with loop(builder, paired, 2) as first:
            pair = [integer_at(builder, inputs, builder.add(first, INT64(n))) for n in range(2)]
            notepad.score(pair, targets, row_bytes, first)
        with builder.if_then(builder.icmp_signed("<", paired, count)):
            notepad.score([integer_at(builder, inputs, paired)], targets, row_bytes, paired)
        with loop(builder, count, 2) as first:
            next_label = builder.select(builder.icmp_signed("<", first, paired), label, INT64(0))
            notepad.scores_to_steps(first, label, next_label, rate)

        with slices(builder, row_bytes) as offset:
            before = [Vector.load(builder, target, offset) for target in targets]
            changes = [Sum(builder) for _ in before]
            with loop(builder, count) as slot:
                row = integer_at(builder, inputs, slot)
                part, steps = Vector.load(builder, row, offset), notepad.steps(slot)
                for step, change in zip(steps, changes, strict=True):
                    change.add_product(step, part)
                _weighted_sum(part, zip(steps, before, strict=True)).store(row, offset)
            # Adding to a fresh load keeps both updates of a target that was drawn twice.
            for target, change in zip(targets, changes, strict=True):
                (Vector.load(builder, target, offset) + change.total()).store(target, offset)

    return types.void(*[types.int64] * 4, types.float32, types.int64, types.int64), emit


@intrinsic
def score_one(typing: Any, row: Any, tile: Any, slot: Any, row_bytes: Any, notepad: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        row, tile, slot, row_bytes, address = arguments
        _Notepad(builder, address).score([row], _tile_at(builder, tile), row_bytes, slot)

    return types.void(*[types.int64] * 5), emit


@intrinsic
def scores_to_steps(typing: Any, labels: Any, slots: Any, rate: Any, notepad: Any) -> Any:
    """`labels` is the address of a list with a label for each slot, and a zero after them."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        labels, slots, rate, address = arguments
        with loop(builder, slots, 2) as slot:
            label, next_label = (integer_at(builder, labels, builder.add(slot, INT64(n))) for n in range(2))
            _Notepad(builder, address).scores_to_steps(slot, label, next_label, rate)

    return types.void(types.int64, types.int64, types.float32, types.int64), emit


@intrinsic
def step_one(
    typing: Any, row: Any, carried: Any, gradient: Any, tile: Any, slot: Any, row_bytes: Any, notepad: Any
) -> Any:
    """Step the targets, unless they are frozen, and set `gradient` to `carried` plus the row's step."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        row, carried, gradient, tile, slot, row_bytes, address = arguments
        steps, targets = _Notepad(builder, address).steps(slot), _tile_at(builder, tile)
        frozen = builder.and_(integer_at(builder, tile, INT64(0)), INT64(FROZEN))
        with builder.if_else(builder.icmp_signed("!=", frozen, INT64(0))) as branches:
            for targets_learn, branch in enumerate(branches):
                with branch, slices(builder, row_bytes) as offset:
                    part, total = Vector.load(builder, row, offset), Vector.load(builder, carried, offset)
                    for step, target in zip(steps, targets, strict=True):
                        before = Vector.load(builder, target, offset)
                        total = step.times_plus(before, total)
                        if targets_learn:
                            step.times_plus(part, before).store(target, offset)
                    total.store(gradient, offset)

    return types.void(*[types.int64] * 7), emit
