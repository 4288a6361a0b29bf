"""The one primitive behind every model: these input rows predict these six target rows.

Sharing one set of targets among a window's inputs turns dot products into a small matrix product
(Ji et al., "Parallelizing Word2Vec in Shared and Distributed Memory", 2016), which runs from registers.
Every gradient in a tile is taken from the rows as they were before it.
"""

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from embeddings.kernels.learn.simd import (
    FLOAT,
    FLOAT_BYTES,
    INT64,
    Sum,
    Vector,
    loop,
    pointer,
    slices,
    sum_each,
)

TARGETS = 6  # with two inputs that is twelve sums, which leaves AVX2 just enough registers for operands
MOST_INPUTS = 16  # more would pile too many stale steps onto one target
SCORE_LIMIT = 10.0  # the sigmoid is flat beyond, and clamping keeps the loss finite
_SLOT = 8  # lanes for one input's scores

# A worker's notepad, in floats: running totals by lane, then the current tile's steps.
_MANTISSAS, _EXPONENTS, _SQUARES, _STEPS = (2 * _SLOT * part for part in range(4))
NOTEPAD_FLOATS = _STEPS + _SLOT * MOST_INPUTS


def clear_totals(notepad: np.ndarray) -> None:
    notepad[:_EXPONENTS] = 1
    notepad[_EXPONENTS:_STEPS] = 0


def read_totals(notepad: np.ndarray) -> tuple[float, float]:
    """The loss, and the sum of the squared scores, which shows divergence that the clamp would hide."""
    mantissas, exponents, squares = notepad[:_STEPS].reshape(3, -1).tolist()
    return math.log(math.prod(mantissas)) + math.log(2) * sum(exponents), sum(squares)


class _Tile:
    def __init__(self, builder: Any, targets: Any, *scalars: Any) -> None:
        self.builder = builder
        self.positive, self.active, self.rate, self.row_bytes, self.notepad = scalars
        self.targets = [self.address_at(targets, INT64(k)) for k in range(TARGETS)]

    def address_at(self, addresses: Any, index: Any) -> Any:
        offset = self.builder.mul(index, INT64(8))
        return self.builder.load(pointer(self.builder, addresses, offset, INT64))

    def score(self, inputs: list[Any], position: Any) -> None:
        """Note the steps of one input, or of two, which share each load of a target."""
        builder = self.builder
        sums = [[Sum(builder) for _ in self.targets] for _ in inputs]
        with slices(builder, self.row_bytes) as offset:
            parts = [Vector.load(builder, row, offset) for row in inputs]
            for k, target in enumerate(self.targets):
                target_part = Vector.load(builder, target, offset)
                for part, row_sums in zip(parts, sums, strict=True):
                    row_sums[k].add_product(part, target_part)
        spare = [Vector.filled(builder, 0)] * (_SLOT - TARGETS)
        scores = sum_each([lanes for row in sums for lanes in [*(each.total() for each in row), *spare]])
        self._steps(scores).store(self._steps_at(position))

    def _steps(self, scores: Vector) -> Vector:
        builder, lanes = self.builder, scores.lanes
        for_both = INT64(1 | 1 << _SLOT)
        positive, active = builder.mul(self.positive, for_both), builder.mul(self.active, for_both)
        against = Vector.filled(builder, -1, lanes).where(positive, 1)
        odds = (scores.clamped(SCORE_LIMIT) * against).exp().where(active, 0)  # of the wrong answer
        surprise = odds + 1

        # The loss is the sum of log(surprise). A running product needs just one logarithm a job.
        def total(part: int) -> Vector:
            return Vector.load(builder, self.notepad, part * FLOAT_BYTES, lanes)

        mantissas, exponents = (total(_MANTISSAS) * surprise).frexp()
        mantissas.store(self.notepad, _MANTISSAS * FLOAT_BYTES)
        (total(_EXPONENTS) + exponents).store(self.notepad, _EXPONENTS * FLOAT_BYTES)
        scores.times_plus(scores, total(_SQUARES)).store(self.notepad, _SQUARES * FLOAT_BYTES)
        return odds * (against * Vector.filled(builder, builder.fneg(self.rate), lanes)) * (1 / surprise)

    def _steps_at(self, position: Any) -> Any:
        offset = self.builder.mul(position, INT64(_SLOT * FLOAT_BYTES))
        return self.builder.add(self.notepad, self.builder.add(offset, INT64(_STEPS * FLOAT_BYTES)))

    def steps_of(self, position: Any) -> list[Vector]:
        builder, address = self.builder, self._steps_at(position)
        places = [pointer(builder, address, k * FLOAT_BYTES, FLOAT) for k in range(TARGETS)]
        return [Vector.filled(builder, builder.load(place)) for place in places]

    def load_targets(self, offset: Any) -> list[Vector]:
        return [Vector.load(self.builder, target, offset) for target in self.targets]


_TILE_ARGUMENTS = (types.int64, types.int64, types.int64, types.float32, types.int64, types.int64)


@intrinsic
def learn_many(
    typing: Any, inputs: Any, count: Any, targets: Any, positive: Any, active: Any, rate: Any,
    row_bytes: Any, notepad: Any,
) -> Any:  # fmt: skip
    """Step `count` input rows and the targets in place. `inputs` and `targets` point to row addresses.

    Bit k of `positive` is target k's label, and only targets whose bit is set in `active` count.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        inputs, count, *rest = arguments
        tile = _Tile(builder, *rest)
        paired = builder.and_(count, INT64(-2))
        with loop(builder, paired, 2) as first:
            tile.score([tile.address_at(inputs, builder.add(first, INT64(n))) for n in range(2)], first)
        with builder.if_then(builder.icmp_signed("<", paired, count)):
            tile.score([tile.address_at(inputs, paired)], paired)

        with slices(builder, tile.row_bytes) as offset:
            before = tile.load_targets(offset)
            changes = [Sum(builder) for _ in before]
            with loop(builder, count) as position:
                row = tile.address_at(inputs, position)
                stepped = part = Vector.load(builder, row, offset)
                for step, target_part, change in zip(tile.steps_of(position), before, changes, strict=True):
                    stepped = step.times_plus(target_part, stepped)
                    change.add_product(step, part)
                stepped.store(row, offset)
            # Adding to a fresh load keeps both updates of a target that was drawn twice.
            for target, change in zip(tile.targets, changes, strict=True):
                (Vector.load(builder, target, offset) + change.total()).store(target, offset)

    return types.void(types.int64, types.int64, *_TILE_ARGUMENTS), emit


@intrinsic
def learn_one(
    typing: Any, row: Any, gradient: Any, targets: Any, positive: Any, active: Any, rate: Any,
    row_bytes: Any, notepad: Any,
) -> Any:  # fmt: skip
    """As learn_many for a single row, whose step is added to the row at `gradient` instead."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        row, gradient, *rest = arguments
        tile = _Tile(builder, *rest)
        tile.score([row], INT64(0))
        steps = tile.steps_of(INT64(0))
        with slices(builder, tile.row_bytes) as offset:
            part, total = Vector.load(builder, row, offset), Vector.load(builder, gradient, offset)
            for step, target_part in zip(steps, tile.load_targets(offset), strict=True):
                total = step.times_plus(target_part, total)
            total.store(gradient, offset)
            for step, target in zip(steps, tile.targets, strict=True):
                step.times_plus(part, Vector.load(builder, target, offset)).store(target, offset)

    return types.void(types.int64, types.int64, *_TILE_ARGUMENTS), emit
