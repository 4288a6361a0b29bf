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

from embeddings.kernels.learn.routines import Routine, slices
from embeddings.kernels.learn.rows import FROZEN, place_of, rate_of
from embeddings.kernels.simd import (
    FLOAT_BYTES,
    INT64,
    Sum,
    Vector,
    integer_at,
    loop,
    sum_each,
)

TARGETS = 6  # with two inputs that is twelve sums, which leaves AVX2 just enough registers for operands
MOST_INPUTS = 16  # in one call; fewer where their steps would pile up
SCORE_LIMIT = 10.0  # the sigmoid is flat beyond, and clamping keeps the loss finite
UPCOMING = 3  # an input, an answer and a noise word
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


class Notepad:
    def __init__(self, builder: Any, address: Any) -> None:
        self.builder, self.address = builder, address

    def slot(self, number: Any) -> Any:
        offset = self.builder.mul(number, INT64(_SLOT * FLOAT_BYTES))
        return self.builder.add(self.address, self.builder.add(offset, INT64(_SLOTS * FLOAT_BYTES)))

    def score(self, inputs: list[Any], targets: list[Any], size: int, slot: Any) -> None:
        """Fill the slot of one input, or those of two, which share each load of a target."""
        builder = self.builder
        sums = [[Sum(builder) for _ in targets] for _ in inputs]
        for at in slices(builder, size):
            parts = [at.load(row) for row in inputs]
            for k, target in enumerate(targets):
                target_part = at.load(target)
                for part, row_sums in zip(parts, sums, strict=True):
                    row_sums[k].add_product(part, target_part)
        spare = [Vector.filled(builder, 0)] * (_SLOT - len(targets))
        totals = [lanes for row in sums for lanes in [*(each.total() for each in row), *spare]]
        sum_each(totals).store(self.slot(slot))

    def scores_to_steps(self, slot: Any, label: Any, next_label: Any, rate: Any, offset: float = 0) -> None:
        """For two slots at once."""
        builder, lanes = self.builder, 2 * _SLOT
        labels = builder.or_(label, builder.shl(next_label, INT64(_SLOT)))
        scores = Vector.load(builder, self.slot(slot), 0, lanes)
        scores = scores - offset if offset else scores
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
    return [place_of(builder, integer_at(builder, addresses, INT64(k))) for k in range(TARGETS)]


def _upcoming_at(builder: Any, addresses: Any, count: int = UPCOMING) -> list[Any]:
    """Rows to fetch a line at a time as others are stepped: all at once, they would stall the core."""
    return [place_of(builder, integer_at(builder, addresses, INT64(k))) for k in range(count)]


def _rates_at(builder: Any, addresses: Any) -> list[Vector]:
    return [rate_of(builder, integer_at(builder, addresses, INT64(k))) for k in range(TARGETS)]


def _weighted_sum(start: Vector, terms: Iterable[tuple[Vector, Vector]]) -> Vector:
    """In two chains, since each multiply-add has to wait for the one before it."""
    chains = [start]
    for k, (weight, part) in enumerate(terms):
        if k == 1:
            chains.append(weight * part)
        else:
            chains[k % 2] = weight.times_plus(part, chains[k % 2])
    return chains[0] + chains[1]


@Routine
def learn_many(
    builder: Any,
    size: int,
    inputs: Any,
    count: Any,
    tile: Any,
    label: Any,
    rate: Any,
    address: Any,
    upcoming: Any,
    *,
    rated: int = 0,
    width: int = TARGETS,
) -> None:
    """All three phases for the `count` rows listed at `inputs`, with every step taken from the old rows.

    Only the tile's first `width` targets are used.
    """
    notepad, targets = Notepad(builder, address), _tile_at(builder, tile)[:width]
    paired = builder.and_(count, INT64(-2))

    def input_at(number: Any) -> Any:
        listed = integer_at(builder, inputs, number)
        return place_of(builder, listed) if rated else listed

    with loop(builder, paired, 2) as first:
        pair = [input_at(builder.add(first, INT64(n))) for n in range(2)]
        notepad.score(pair, targets, size, first)
    with builder.if_then(builder.icmp_signed("<", paired, count)):
        notepad.score([input_at(paired)], targets, size, paired)
    with loop(builder, count, 2) as first:
        next_label = builder.select(builder.icmp_signed("<", first, paired), label, INT64(0))
        notepad.scores_to_steps(first, label, next_label, rate)

    wanted = _upcoming_at(builder, upcoming)
    for at in slices(builder, size):
        for later in wanted:
            at.prefetch(later, for_writing=True)
        before = [at.load(target) for target in targets]
        changes = [Sum(builder) for _ in before]
        with loop(builder, count) as slot:
            row = input_at(slot)
            part, steps = at.load(row), notepad.steps(slot)[:width]
            for step, total in zip(steps, changes, strict=True):
                total.add_product(step, part)
            if rated:
                change = _weighted_sum(Vector.filled(builder, 0), zip(steps, before, strict=True))
                at.store(change.times_plus(rate_of(builder, integer_at(builder, inputs, slot)), part), row)
            else:
                at.store(_weighted_sum(part, zip(steps, before, strict=True)), row)
        # Adding to a fresh load keeps both updates of a target that was drawn twice.
        totals = [each.total() for each in changes]
        if rated:
            totals = [a * b for a, b in zip(totals, _rates_at(builder, tile)[:width], strict=True)]
        for target, change in zip(targets, totals, strict=True):
            at.store(at.load(target) + change, target)


@Routine
def score_one(builder: Any, size: int, row: Any, tile: Any, slot: Any, address: Any) -> None:
    Notepad(builder, address).score([row], _tile_at(builder, tile), size, slot)


@Routine
def scores_to_steps(
    builder: Any, size: int, labels: Any, slots: Any, rate: Any, address: Any, *, odds: int = 1
) -> None:
    """`labels` is the address of a list with a label for each slot, and a zero after them.

    A score of zero stands for `odds` to one against. With the true odds, as in noise-contrastive estimation,
    rows do not spend their first steps, and a direction, on learning that most targets are noise.
    """
    with loop(builder, slots, 2) as slot:
        label, next_label = (integer_at(builder, labels, builder.add(slot, INT64(n))) for n in range(2))
        Notepad(builder, address).scores_to_steps(slot, label, next_label, rate, math.log(odds))


@Routine
def step_one(
    builder: Any,
    size: int,
    row: Any,
    carried: Any,
    gradient: Any,
    tile: Any,
    slot: Any,
    address: Any,
    upcoming: Any,
    *,
    rated: int = 0,
    fetched: int = UPCOMING,
) -> None:
    """Step the targets, unless they are frozen, and set `gradient` to `carried` plus the row's step."""
    steps, targets = Notepad(builder, address).steps(slot), _tile_at(builder, tile)
    own_steps = [a * b for a, b in zip(steps, _rates_at(builder, tile), strict=True)] if rated else steps
    wanted = _upcoming_at(builder, upcoming, fetched)
    frozen = builder.and_(integer_at(builder, tile, INT64(0)), INT64(FROZEN))
    with builder.if_else(builder.icmp_signed("!=", frozen, INT64(0))) as branches:
        for targets_learn, branch in enumerate(branches):
            with branch:
                for at in slices(builder, size):
                    for later in wanted:
                        at.prefetch(later, bool(targets_learn))
                    part, total = at.load(row), at.load(carried)
                    for step, own_step, target in zip(steps, own_steps, targets, strict=True):
                        before = at.load(target)
                        total = step.times_plus(before, total)
                        if targets_learn:
                            at.store(own_step.times_plus(part, before), target)
                    at.store(total, gradient)


call_learn_many, call_score_one = learn_many.call, score_one.call
call_scores_to_steps, call_step_one = scores_to_steps.call, step_one.call
