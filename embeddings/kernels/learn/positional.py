"""CBOW with a learned weight for each position and dimension (Mikolov et al., 2018).

The hidden rows of a stretch of centres are then a convolution of its words' rows, and the words' steps are
the reverse convolution of the gradients. So a word's row is read once and written once for the whole stretch,
however wide the window. Each hidden row predicts its tiles of targets just as in plain CBOW.

All of a stretch's steps on the input rows are thus taken from one reading. A rare word that stands in it many
times would overshoot by their sum, so together they get no more than the highest rate that one step can have.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import float32, int64, uint64

from embeddings.kernels.compiler import helper, kernel
from embeddings.kernels.learn.mixing import GROUP
from embeddings.kernels.learn.predict import (
    Objective,
    list_targets,
    tile_address,
)
from embeddings.kernels.learn.routines import Routine, scratch_stride, slices
from embeddings.kernels.learn.rows import (
    FROZEN,
    HIGHEST_RATE,
    PLACE,
    RowAddresses,
    call_add_to_rows,
    call_sum_rows,
    locate,
    prefetch,
)
from embeddings.kernels.learn.sampling import CENTRES_END, END, FIRST, FIRST_CENTRE, Batch
from embeddings.kernels.learn.tile import TARGETS, call_score_one, call_scores_to_steps, call_step_one
from embeddings.kernels.simd import FLOAT_BYTES, INT64, Sum, Vector, loop

STRETCH = 64  # centres
POSITION_RATE = 0.001  # as a multiple of the words' rate
TALLIES = 1 << 13
# Every worker reads all the position weights all the time, so their steps are saved up for so many centres.
WEIGHING_EVERY = 1024
BUNDLE = 8  # rows that share each load of a position's weights


class Stretch(NamedTuple):
    positions: RowAddresses  # a row for each place in the window, from left to right
    window: int
    row_bytes: int
    # Addresses of scratch rows. The gradients lie between rows of zeros, two windows' worth on either side.
    words: int
    hidden: int
    gradients: int
    pending: np.ndarray  # float32: the saved-up steps of the position weights
    ones: np.ndarray  # float32, one for each row of `words`
    shares: np.ndarray  # float32 scratch, by centre
    ends: np.ndarray  # int64 scratch: where the tiles of each centre of a group end
    seen: np.ndarray  # int32 scratch: how often each word is in the stretch, by its row's low bits
    rates: np.ndarray  # float32, by word
    sum_rows: int  # the addresses of these routines
    convolve: int
    score_one: int
    scores_to_steps: int
    step_one: int
    step_positions: int
    add_to_rows: int


def scratch_rows(window: int) -> int:
    """Enough for each of a stretch's three blocks."""
    return STRETCH + 4 * window + BUNDLE


def _skipping_centre(builder: Any, place: Any, window: Any, stride: int) -> Any:
    """The offset of the row at a place in the window, from that of the window's first."""
    beyond = builder.zext(builder.icmp_signed(">=", place, window), INT64)
    return builder.mul(builder.add(place, beyond), INT64(stride))


@Routine
def convolve(
    builder: Any,
    size: int,
    target: Any,
    source: Any,
    count: Any,
    scales: Any,
    weights: Any,
    step: Any,
    window: Any,
) -> None:
    """Target row i is its scale times the weighted sum of the source's rows around i + window.

    Each place's weights lie `step` bytes after the last's. `count` is rounded up to whole bundles.
    """
    stride = scratch_stride.py_func(size * FLOAT_BYTES)
    with loop(builder, count, BUNDLE) as first:
        sources, targets = (builder.add(at, builder.mul(first, INT64(stride))) for at in (source, target))
        own_scales = builder.add(scales, builder.mul(first, INT64(FLOAT_BYTES)))
        for at in slices(builder, size):
            sums = [Sum(builder) for _ in range(BUNDLE)]
            with loop(builder, builder.shl(window, INT64(1))) as place:
                weight = at.load(builder.add(weights, builder.mul(place, step)))
                rows = builder.add(sources, _skipping_centre(builder, place, window, stride))
                for member, total in enumerate(sums):
                    total.add_product(weight, at.load(builder.add(rows, INT64(member * stride))))
            for member, total in enumerate(sums):
                scale = Vector.broadcast(builder, own_scales, member * FLOAT_BYTES)
                at.store(total.total() * scale, builder.add(targets, INT64(member * stride)))


@Routine
def step_positions(
    builder: Any, size: int, weights: Any, words: Any, gradients: Any, window: Any, scale: Any
) -> None:
    """For one bundle of centres."""
    stride = scratch_stride.py_func(size * FLOAT_BYTES)
    for at in slices(builder, size):
        steps = [
            at.load(builder.add(gradients, INT64(n * stride))) * Vector.filled(builder, scale)
            for n in range(BUNDLE)
        ]
        with loop(builder, builder.shl(window, INT64(1))) as place:
            row = builder.add(weights, builder.mul(place, INT64(size * FLOAT_BYTES)))
            rows, total = builder.add(words, _skipping_centre(builder, place, window, stride)), at.load(row)
            for member, step in enumerate(steps):
                total = step.times_plus(at.load(builder.add(rows, INT64(member * stride))), total)
            at.store(total, row)


_call_convolve, _call_step_positions = convolve.call, step_positions.call


@kernel(_nrt=False)
def positions_predict(batch: Batch, spans: int, stretch: Stretch, objective: Objective, rate: Any) -> int:
    window, stride = stretch.window, scratch_stride(stretch.row_bytes)
    weights = last_weights = examples = fetched = weighed = 0
    for place in range(2 * window):  # which marks them as used
        last_weights = locate(stretch.positions, place)
    is_frozen, last_weights = last_weights & FROZEN, last_weights & PLACE
    weights = last_weights - (2 * window - 1) * stretch.row_bytes
    listed, ones = int64(batch.input_rows.ctypes.data), int64(stretch.ones.ctypes.data)
    shares, gradients = int64(stretch.shares.ctypes.data), stretch.gradients + 2 * window * stride
    for span in range(spans):
        first, start, centres_end, end = _join_runs(batch, span)
        while start < centres_end and end - first > 1:
            count, origin = min(STRETCH, centres_end - start), start - window
            low, high = max(first, origin), min(end, start + count + window)
            for position in range(origin, start + count + window):  # a sum of no rows is zeros
                row, present = stretch.words + (position - origin) * stride, int64(low <= position < high)
                call_sum_rows(stretch.sum_rows, (row, listed + 8 * position, present, ones, float32(1)))
            for centre in range(start, start + count):
                others = min(end, centre + window + 1) - max(first, centre - window) - 1
                stretch.shares[uint64(centre - start)] = 1 / np.sqrt(float32(2 * window * others))
            forward = stretch.hidden, stretch.words, count, shares, weights, stretch.row_bytes, window
            _call_convolve(stretch.convolve, forward)

            fetched = max(fetched, high)
            for done in range(0, count, GROUP):
                for _ in range(GROUP + 1):  # the next stretch's words, a few at a time
                    if fetched < min(high + STRETCH + window, len(batch.input_rows)):
                        prefetch(batch.input_rows[uint64(fetched)], stretch.row_bytes)
                        fetched += 1
                _predict(batch, stretch, objective, rate, start + done, min(GROUP, count - done), done)
            for after in range(count, count + max(2 * window, BUNDLE)):
                call_sum_rows(stretch.sum_rows, (gradients + after * stride, listed, 0, ones, float32(1)))

            # The words' steps take the hidden rows' place.
            backward = stretch.gradients + (low - origin) * stride, high - low, ones, last_weights
            _call_convolve(stretch.convolve, (stretch.hidden, *backward, -stretch.row_bytes, window))
            examples += count
            if not is_frozen:  # every example bears on these few rows, so one bundle can stand for all
                bundles = -(-count // BUNDLE)
                offset = int64(batch.states[uint64(start)] & uint64(0xFFFF)) % bundles * BUNDLE * stride
                scale = float32(POSITION_RATE * bundles)
                _call_step_positions(
                    stretch.step_positions,
                    (
                        int64(stretch.pending.ctypes.data),
                        stretch.words + offset,
                        gradients + offset,
                        window,
                        scale,
                    ),
                )
            _step_words(batch, stretch, low, high)
            start += count
            if examples >= weighed + WEIGHING_EVERY and not is_frozen:
                weighed = examples
                _add_pending(stretch, weights)
    if not is_frozen:
        _add_pending(stretch, weights)
    return examples


@helper(_nrt=False)
def _add_pending(stretch: Stretch, weights: int) -> None:
    listed, ones = int64(stretch.ends.ctypes.data), int64(stretch.ones.ctypes.data)
    for offset in range(0, 2 * stretch.window * stretch.row_bytes, stretch.row_bytes):
        stretch.ends[0], step = weights + offset, int64(stretch.pending.ctypes.data) + offset
        call_add_to_rows(stretch.add_to_rows, (listed, 1, step, float32(1)))
        call_sum_rows(stretch.sum_rows, (step, listed, 0, ones, float32(1)))


@helper(_nrt=False)
def _join_runs(batch: Batch, span: int) -> tuple[int, int, int, int]:
    """Let a run of one word stand once, and return the span's new bounds.

    The weights would otherwise learn to copy the neighbour, which leaves the rows nothing to learn.
    """
    first, start, centres_end, end = batch.spans[span, FIRST], 0, 0, batch.spans[span, FIRST]
    for position in range(first, batch.spans[span, END]):
        source, target = uint64(position), uint64(end)
        if end == first or batch.words[source] != batch.words[uint64(end - 1)]:
            batch.words[target], batch.input_rows[target] = batch.words[source], batch.input_rows[source]
            batch.output_rows[target] = batch.output_rows[source]
            end += 1
            start += position < batch.spans[span, FIRST_CENTRE]
            centres_end += position < batch.spans[span, CENTRES_END]
    return first, first + start, first + centres_end, end


@helper(_nrt=False)
def _step_words(batch: Batch, stretch: Stretch, low: int, high: int) -> None:
    words, seen, listed = batch.words, stretch.seen, int64(batch.input_rows.ctypes.data)
    for position in range(low, high):
        seen[words[uint64(position)] & (TALLIES - 1)] += 1
    for position in range(low, high):
        word, step = (
            words[uint64(position)],
            stretch.hidden + (position - low) * scratch_stride(stretch.row_bytes),
        )
        share = min(
            float32(1),
            float32(HIGHEST_RATE) / (stretch.rates[uint64(word)] * float32(seen[word & (TALLIES - 1)])),
        )
        call_add_to_rows(stretch.add_to_rows, (listed + 8 * position, 1, step, share))
    for position in range(low, high):
        seen[words[uint64(position)] & (TALLIES - 1)] = 0


@helper(_nrt=False)
def _predict(
    batch: Batch, stretch: Stretch, objective: Objective, rate: Any, centre: int, members: int, done: int
) -> None:
    """Step the targets of a group of centres, the stretch's from `done` on, and note their gradients."""
    stride, tiles = scratch_stride(stretch.row_bytes), 0
    rows, gradients = stretch.hidden + done * stride, stretch.gradients + (2 * stretch.window + done) * stride
    for member in range(members):
        first_tile, tiles = tiles, list_targets(objective, batch, centre + member, tiles)
        for tile in range(first_tile, tiles):
            targets = tile_address(objective, tile)
            call_score_one(stretch.score_one, (rows + member * stride, targets, tile, objective.notepad))
        stretch.ends[uint64(member)] = tiles
    objective.labels[uint64(tiles)] = 0
    upcoming = int64(objective.upcoming.ctypes.data)
    labels, tile = int64(objective.labels.ctypes.data), 0
    call_scores_to_steps(stretch.scores_to_steps, (labels, tiles, rate, objective.notepad))
    for member in range(members):
        row, carried, gradient = rows + member * stride, objective.spares, gradients + member * stride
        later, listed = centre + members + member, 0
        while tile < stretch.ends[uint64(member)]:
            # A noise word leaves the near caches between its uses, so the whole tile is fetched.
            for k in range(TARGETS):
                noise = later * objective.draws + objective.noise_offsets[uint64(listed + k)]
                objective.upcoming[k] = batch.noise_rows[uint64(noise)]
            if not listed:
                objective.upcoming[0] = batch.output_rows[uint64(later)]
            listed += TARGETS
            targets = tile_address(objective, tile)
            call_step_one(
                stretch.step_one, (row, carried, gradient, targets, tile, objective.notepad, upcoming)
            )
            carried, tile = gradient, tile + 1
