"""The inputs of a group of neighbouring centres, combined and stepped together.

The centres' windows overlap, so each row is read once and written once for them all, as a small matrix
product with a mask. That also spares the loops over windows of random widths, whose ends cannot be predicted.

`masks` has a float for each listed row and member, `scales` one for each member, and the members' own rows
lie in scratch space, one after the other. `upcoming` lists a row for each member, to fetch meanwhile.
"""

from typing import Any

from llvmlite import ir

from embeddings.kernels.learn.routines import Routine, Slice, blocks, scratch_stride
from embeddings.kernels.learn.rows import place_of, rate_of
from embeddings.kernels.simd import (
    FLOAT,
    FLOAT_BYTES,
    INT32,
    INT64,
    LANES,
    Sum,
    Vector,
    integer_at,
    loop,
    pointer,
)

# Centres that are all scored before any is stepped. One by itself is a single long chain of
# instructions that wait for each other.
GROUP = 4
_NEXT_TO_NOTHING = 1e-9  # lost in the rounding of any count, but it keeps the share of no rows finite
_SLICES = 2 if LANES == 8 else 5  # of each member's row at a time, which leaves registers for the operands


def _by_member(builder: Any, address: Any, place: Any) -> list[Vector]:
    start = builder.add(address, builder.mul(place, INT64(GROUP * FLOAT_BYTES)))
    return [Vector.broadcast(builder, start, member * FLOAT_BYTES) for member in range(GROUP)]


def _fetch(builder: Any, block: list[Slice], upcoming: Any, place: Any) -> None:
    """Half a block of one row for each place. Only an even flow keeps the memory busy and the core too."""
    half, is_second = (len(block) + 1) // 2, builder.and_(place, INT64(1))
    member = builder.and_(builder.lshr(place, INT64(1)), INT64(GROUP - 1))
    skipped = builder.mul(is_second, INT64((len(block) - half) * LANES * FLOAT_BYTES))
    row = builder.add(place_of(builder, integer_at(builder, upcoming, member)), skipped)
    for at in block[:half]:
        at.prefetch(row, for_writing=True)


def _member_rows(builder: Any, first: Any, size: int) -> list[Any]:
    stride = scratch_stride.py_func(size * FLOAT_BYTES)
    return [builder.add(first, INT64(member * stride)) for member in range(GROUP)]


@Routine
def mark_windows(
    builder: Any,
    size: int,
    masks: Any,
    shares: Any,
    count: Any,
    tags: Any,
    own: Any,
    reaches: Any,
    members: Any,
) -> None:
    """All members take the first `tags` rows. The first one's centre is row `own`, and the others follow.

    Each one's share becomes one over the number of its rows. Those beyond `members` take none.
    """
    kind = ir.VectorType(INT32, GROUP)

    def for_all(value: Any) -> Any:
        first = builder.insert_element(kind(ir.Undefined), builder.trunc(value, INT32), INT32(0))
        return builder.shuffle_vector(first, first, kind(None))

    reach = builder.load(pointer(builder, reaches, 0, kind), align=4)
    centres = builder.add(for_all(own), kind(list(range(GROUP))))
    low, high = builder.sub(centres, reach), builder.add(centres, reach)
    present = builder.icmp_signed("<", kind(list(range(GROUP))), for_all(members))
    total = Sum(builder, GROUP)
    with loop(builder, count) as place:
        here = for_all(place)
        inside = builder.and_(builder.icmp_signed("<=", low, here), builder.icmp_signed("<=", here, high))
        taken = builder.and_(inside, builder.icmp_signed("!=", here, centres))
        taken = builder.or_(taken, builder.icmp_signed("<", here, for_all(tags)))
        mask = Vector(builder, builder.uitofp(builder.and_(taken, present), ir.VectorType(FLOAT, GROUP)))
        mask.store(masks, builder.mul(place, INT64(GROUP * FLOAT_BYTES)))
        total.add_product(mask, mask)
    (1 / (total.total() + _NEXT_TO_NOTHING)).store(shares)


@Routine
def mix_rows(
    builder: Any, size: int, members: Any, rows: Any, count: Any, masks: Any, scales: Any, upcoming: Any
) -> None:
    """Set each member's row to its scaled sum of the listed ones."""
    for block in blocks(builder, size, _SLICES):
        sums = [[Sum(builder) for _ in range(GROUP)] for _ in block]
        with loop(builder, count) as place:
            _fetch(builder, block, upcoming, place)
            row, weights = (
                place_of(builder, integer_at(builder, rows, place)),
                _by_member(builder, masks, place),
            )
            for at, totals in zip(block, sums, strict=True):
                part = at.load(row)
                for total, weight in zip(totals, weights, strict=True):
                    total.add_product(part, weight)
        for member, (row, scale) in enumerate(
            zip(_member_rows(builder, members, size), _by_member(builder, scales, INT64(0)), strict=True)
        ):
            for at, totals in zip(block, sums, strict=True):
                at.store(totals[member].total() * scale, row)


@Routine
def spread_steps(
    builder: Any,
    size: int,
    members: Any,
    rows: Any,
    count: Any,
    masks: Any,
    scales: Any,
    upcoming: Any,
    *,
    rated: int = 0,
) -> None:
    """Add the members' scaled rows to those of the listed ones that they took, and that are not frozen."""
    for block in blocks(builder, size, _SLICES):
        scaled = list(
            zip(_member_rows(builder, members, size), _by_member(builder, scales, INT64(0)), strict=True)
        )
        steps = [[at.load(row) * scale for row, scale in scaled] for at in block]
        with loop(builder, count) as place:
            _fetch(builder, block, upcoming, place)
            listed = integer_at(builder, rows, place)
            with builder.if_then(builder.not_(builder.trunc(listed, ir.IntType(1))), likely=True):
                row, weights = place_of(builder, listed), _by_member(builder, masks, place)
                weights = [weight * rate_of(builder, listed) for weight in weights] if rated else weights
                for at, parts in zip(block, steps, strict=True):
                    total = at.load(row)
                    for weight, part in zip(weights, parts, strict=True):
                        total = weight.times_plus(part, total)
                    at.store(total, row)


call_mark_windows, call_mix_rows, call_spread_steps = mark_windows.call, mix_rows.call, spread_steps.call
