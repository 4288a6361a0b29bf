"""Several examples, each with an answer of its own, against one set of noise words.

The phases are those of a tile, and so is the notepad. Here a slot holds two columns: each example's score
against its answer or against one noise word. The examples' rows are in scratch space, a group's worth apart.

`answers` is the address of a list of rows by word, and `centres` that of each example's place in this list.
The two routines share out the fetching of the next targets. With `windows`, spreading fetches the answers.
"""

from typing import Any

from llvmlite import ir

from embeddings.kernels.learn.mixing import GROUP
from embeddings.kernels.learn.routines import Routine, scratch_stride, slices
from embeddings.kernels.learn.rows import place_of, rate_of
from embeddings.kernels.learn.tile import POSITIVE, Notepad
from embeddings.kernels.simd import (
    FLOAT_BYTES,
    INT32,
    INT64,
    LANES,
    Sum,
    Vector,
    integer_at,
    pointer,
    sum_each,
)

SHARERS = 4  # half a slot
_EARLY_NOISE = 2
_COLUMNS = 2 if LANES == 8 else 6  # scored at a time, which leaves registers for the operands


def _listed(builder: Any, address: Any, count: int) -> list[Any]:
    return [integer_at(builder, address, INT64(k)) for k in range(count)]


def _picked(builder: Any, rows: Any, centres: Any) -> list[Any]:
    return [integer_at(builder, rows, centre) for centre in _listed(builder, centres, SHARERS)]


def _example_rows(builder: Any, first: Any, size: int) -> list[Any]:
    stride = GROUP * scratch_stride.py_func(size * FLOAT_BYTES)
    return [builder.add(first, INT64(k * stride)) for k in range(SHARERS)]


def _label_slots(builder: Any, labels: Any, own: list[Any], noise: list[Any], counting: Any) -> None:
    """A noise word does not count for an example whose answer it is."""
    kind = ir.VectorType(INT64, SHARERS)

    def vector_of(values: list[Any]) -> Any:
        vector = kind(ir.Undefined)
        for lane, value in enumerate(values):
            vector = builder.insert_element(vector, value, INT32(lane))
        return vector

    columns = [builder.or_(counting, builder.shl(counting, INT64(POSITIVE)))]
    for row in noise:
        differs = builder.icmp_signed("!=", vector_of(own), vector_of([row] * SHARERS))
        bits = builder.zext(builder.bitcast(differs, ir.IntType(SHARERS)), INT64)
        columns.append(builder.and_(bits, counting))
    for slot, (left, right) in enumerate(zip(columns[::2], [*columns[1::2], INT64(0)], strict=False)):
        label = builder.or_(left, builder.shl(right, INT64(SHARERS)))
        builder.store(label, pointer(builder, labels, 8 * slot, INT64))


@Routine
def score_shared(
    builder: Any,
    size: int,
    examples: Any,
    counting: Any,
    answers: Any,
    centres: Any,
    noise: Any,
    slot: Any,
    labels: Any,
    address: Any,
    next_centres: Any,
    next_noise: Any,
    *,
    negative: int,
    windows: int,
) -> None:
    """Fill the slots from `slot` on, and label them. `counting` has a bit for each example that is one."""
    scores, rows = Notepad(builder, address).slot(slot), _example_rows(builder, examples, size)
    own, shared = _picked(builder, answers, centres), _listed(builder, noise, negative)
    _label_slots(builder, builder.add(labels, builder.mul(slot, INT64(8))), own, shared, counting)
    columns = [own, *([row] * SHARERS for row in shared)]
    wanted = (
        _listed(builder, next_noise, negative)[:_EARLY_NOISE]
        if windows
        else _picked(builder, answers, next_centres)
    )
    for first in range(0, len(columns), _COLUMNS):
        some = columns[first : first + _COLUMNS]
        sums = [[Sum(builder) for _ in rows] for _ in some]
        for at in slices(builder, size):
            for later in wanted if first == 0 else []:
                at.prefetch(place_of(builder, later), for_writing=True)
            parts = [at.load(row) for row in rows]
            for column, column_sums in zip(some, sums, strict=True):
                for target, part, total in zip(column, parts, column_sums, strict=True):
                    total.add_product(part, at.load(place_of(builder, target)))
        totals = [each.total() for column_sums in sums for each in column_sums]
        totals += [Vector.filled(builder, 0)] * (len(some) % 2 * SHARERS)
        for done in range(0, len(totals), 16):
            sum_each(totals[done : done + 16]).store(scores, (first * SHARERS + done) * FLOAT_BYTES)


@Routine
def step_shared(
    builder: Any,
    size: int,
    examples: Any,
    answers: Any,
    centres: Any,
    noise: Any,
    slot: Any,
    address: Any,
    next_noise: Any,
    *,
    negative: int,
    windows: int,
    rated: int,
) -> None:
    """Step the targets, and replace each example's row by its gradient."""
    rows, slots = _example_rows(builder, examples, size), Notepad(builder, address).slot(slot)
    own, shared = _picked(builder, answers, centres), _listed(builder, noise, negative)
    wanted = _listed(builder, next_noise, negative)[_EARLY_NOISE if windows else 0 :]
    steps = [
        [Vector.broadcast(builder, slots, (column * SHARERS + k) * FLOAT_BYTES) for k in range(SHARERS)]
        for column in range(1 + negative)
    ]
    for at in slices(builder, size):
        for later in wanted:
            at.prefetch(place_of(builder, later), for_writing=True)
        parts, gradients = [at.load(row) for row in rows], []
        for target, step, part in zip(own, steps[0], parts, strict=True):
            before = at.load(place_of(builder, target))
            gradients.append(step * before)
            own_step = step * rate_of(builder, target) if rated else step
            at.store(own_step.times_plus(part, before), place_of(builder, target))
        for target, column in zip(shared, steps[1:], strict=True):
            before = at.load(place_of(builder, target))
            total = Vector.filled(builder, 0) if rated else before
            for k, (step, part) in enumerate(zip(column, parts, strict=True)):
                gradients[k] = step.times_plus(before, gradients[k])
                total = step.times_plus(part, total)
            after = total.times_plus(rate_of(builder, target), before) if rated else total
            at.store(after, place_of(builder, target))
        for row, gradient in zip(rows, gradients, strict=True):
            at.store(gradient, row)


call_score_shared, call_step_shared = score_shared.call, step_shared.call
