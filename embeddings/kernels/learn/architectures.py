"""The two ways in which inputs predict a centre word. Each kernel returns its number of examples.

`subwords` is None for a model without them, which compiles a kernel free of their code.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import float32, uint64

from embeddings.kernels.compiler import helper, kernel
from embeddings.kernels.learn.inputs import (
    CONCATENATION,
    Hidden,
    Inputs,
    choose_tags,
    chosen_at,
    combine,
    group_size,
    spread,
)
from embeddings.kernels.learn.mixing import GROUP
from embeddings.kernels.learn.piling import LEAST_OVERLAP, repetition, steps_at_once
from embeddings.kernels.learn.predict import (
    Objective,
    borrow_tile,
    list_targets,
    list_upcoming,
    tile_address,
)
from embeddings.kernels.learn.routines import scratch_stride
from embeddings.kernels.learn.rows import (
    PLACE,
    address_of,
    borrow,
    call_add_to_rows,
    copy_bytes,
    locate,
)
from embeddings.kernels.learn.sampling import (
    AHEAD,
    CENTRES_END,
    DOCUMENT,
    END,
    FIRST,
    FIRST_CENTRE,
    Batch,
    fetch_batch,
)
from embeddings.kernels.learn.subwords import slide
from embeddings.kernels.learn.tile import (
    TARGETS,
    call_learn_many,
    call_score_one,
    call_scores_to_steps,
    call_step_one,
)


class Singles(NamedTuple):
    """For examples that each have tiles of their own."""

    ends: np.ndarray  # int64 scratch: where the tiles of each example of a group end
    score_one: int  # the addresses of these routines
    scores_to_steps: int
    step_one: int


@kernel(_nrt=False)
def each_predicts(
    batch: Batch,
    spans: int,
    inputs: Inputs,
    subwords: Any,
    objective: Objective,
    rate: Any,
    learn_many: np.ndarray,
) -> int:
    """Skip-gram and DBOW: every context word, and every tag, predicts the centre by itself.

    `learn_many` has the address of the narrowest routine for each set of targets that count in a tile.
    """
    examples = 0
    for span in range(spans):
        first, end = batch.spans[span, FIRST], batch.spans[span, END]
        tags, window = choose_tags(inputs, batch.spans[span, DOCUMENT], 0), (first, first)
        overlap = max(repetition(batch.words, first, end), LEAST_OVERLAP)
        at_once = steps_at_once(rate * inputs.noise_copies, overlap, inputs.most_at_once)
        # A window that repeats force apart holds the same row many times, and each of its steps has to
        # build on the one before, or the word is learned more slowly.
        if overlap > LEAST_OVERLAP and at_once < min(inputs.most_at_once, 2 * inputs.window):
            at_once = 1
        for centre in range(batch.spans[span, FIRST_CENTRE], batch.spans[span, CENTRES_END]):
            if subwords is not None:
                reach = inputs.window
                window = slide(subwords, batch, window, centre - reach, min(end, centre + reach + 1))
            fetch_batch(batch, span, centre)
            count = _choose_context(inputs, batch, tags, centre, first, end)
            examples += count
            upcoming = list_upcoming(objective, batch, centre + AHEAD, _entering(inputs, batch, centre, end))
            tiles, done = list_targets(objective, batch, centre, 0), 0
            while done < count:
                # The tags, at the head of the list, go last and apart. They then step along targets that have
                # just taken in the window's words, which draws a document towards the words that it holds.
                start = tags + done if tags + done < count else tags + done - count
                some = min(at_once, (count if start >= tags else tags) - start)
                rows = chosen_at(inputs, 0) + 8 * start
                if inputs.frozen_inputs:
                    rows = _borrow_inputs(inputs, start, some)
                for tile in range(tiles):
                    targets, label = tile_address(objective, tile), objective.labels[uint64(tile)]
                    if inputs.frozen_targets:
                        targets = borrow_tile(objective, tile, inputs.lent)
                    call_learn_many(
                        learn_many[uint64(label & (1 << TARGETS) - 1)],
                        (rows, some, targets, label, rate, objective.notepad, upcoming),
                    )
                done += some
        if subwords is not None:
            slide(subwords, batch, window, window[1], window[1])
    return examples


@kernel(_nrt=False)
def all_predict(
    batch: Batch,
    spans: int,
    inputs: Inputs,
    subwords: Any,
    objective: Objective,
    rate: Any,
    hidden: Hidden,
    singles: Singles,
) -> int:
    """CBOW and DM: the context words and the tags are combined, and predict the centre together."""
    stride, concatenates, examples = (
        scratch_stride(objective.row_bytes),
        hidden.combination == CONCATENATION,
        0,
    )
    for span in range(spans):
        first, end, centres_end = (
            batch.spans[span, FIRST],
            batch.spans[span, END],
            batch.spans[span, CENTRES_END],
        )
        tags, window, centre = 0, (first, first), batch.spans[span, FIRST_CENTRE]
        for member in range(GROUP if concatenates else 1):
            tags = choose_tags(inputs, batch.spans[span, DOCUMENT], member)
        at_once = group_size(inputs, batch, rate, first, end)
        has_inputs = concatenates or tags > 0 or (inputs.window > 0 and end - first > 1)
        while has_inputs and centre < centres_end:
            members, tiles, listed = min(at_once, centres_end - centre), 0, (0, 0)
            fetch_batch(batch, span, centre)
            if subwords is not None:
                reach = inputs.window
                window = slide(subwords, batch, window, centre - reach, min(end, centre + members + reach))
            if concatenates:
                for member in range(members):
                    row = hidden.rows + member * stride
                    _concatenate(inputs, batch, row, member, tags, centre + member, first, end)
            else:
                listed = combine(inputs, batch, subwords, hidden, 0, tags, centre, members, (first, end))
            for member in range(members):
                row = hidden.rows + member * stride
                first_tile, tiles = tiles, list_targets(objective, batch, centre + member, tiles)
                for tile in range(first_tile, tiles):
                    targets = tile_address(objective, tile)
                    call_score_one(singles.score_one, (row, targets, tile, objective.notepad))
                singles.ends[uint64(member)] = tiles
            centre += members
            examples += members
            objective.labels[uint64(tiles)] = 0
            labels = address_of(objective.labels)
            call_scores_to_steps(singles.scores_to_steps, (labels, tiles, rate, objective.notepad))
            _step_targets(batch, inputs, objective, hidden, singles, members, centre, end)
            gradients = hidden.rows + GROUP * stride
            if concatenates:
                _step_concatenated(inputs, hidden, members, tags, gradients, stride)
            else:
                spread(hidden, 0, gradients, listed[0], listed[1], hidden.at_hand)
        if subwords is not None:
            slide(subwords, batch, window, window[1], window[1])
    return examples


@helper(_nrt=False)
def _entering(inputs: Inputs, batch: Batch, centre: int, end: int) -> int:
    """The row that will soon enter the window or, if there is none to fetch, one that is at hand."""
    return batch.input_rows[uint64(min(centre + inputs.window, end) + AHEAD)] or inputs.spares


@helper(_nrt=False)
def _choose_context(inputs: Inputs, batch: Batch, count: int, centre: int, first: int, end: int) -> int:
    if inputs.window:
        reach = batch.reaches[uint64(centre)]
        for position in range(max(first, centre - reach), min(end, centre + reach + 1)):
            inputs.chosen[0, uint64(count)] = batch.input_rows[uint64(position)]
            count += position != centre
    return count


@helper(_nrt=False)
def _borrow_inputs(inputs: Inputs, start: int, count: int) -> Any:
    for place in range(count):
        spare = inputs.spares + place * scratch_stride(inputs.row_bytes)
        inputs.lent[TARGETS + place] = borrow(inputs.chosen[0, start + place], spare, inputs.row_bytes)
    return address_of(inputs.lent) + 8 * TARGETS


@helper(_nrt=False)
def _concatenate(
    inputs: Inputs, batch: Batch, row: int, member: int, count: int, centre: int, first: int, end: int
) -> None:
    chosen = inputs.chosen[member]
    for position in range(centre - inputs.window, centre + inputs.window + 1):
        chosen[count] = batch.input_rows[position] if first <= position < end else locate(inputs.padding, 0)
        count += position != centre
    for place in range(count):
        copy_bytes(row + place * inputs.row_bytes, chosen[place] & PLACE, inputs.row_bytes)


@helper(_nrt=False)
def _step_targets(
    batch: Batch,
    inputs: Inputs,
    objective: Objective,
    hidden: Hidden,
    singles: Singles,
    members: int,
    following: int,
    end: int,
) -> None:
    """And set each example's gradient. The rows that it fetches are for the group after next."""
    stride, tile = scratch_stride(objective.row_bytes), 0
    for member in range(members):
        row, carried = hidden.rows + member * stride, objective.spares
        gradient, entering = row + GROUP * stride, _entering(inputs, batch, following + member, end)
        upcoming = list_upcoming(objective, batch, following + AHEAD + member, entering)
        while tile < singles.ends[uint64(member)]:
            targets = tile_address(objective, tile)
            call_step_one(
                singles.step_one, (row, carried, gradient, targets, tile, objective.notepad, upcoming)
            )
            carried, tile = gradient, tile + 1


@helper(_nrt=False)
def _step_concatenated(
    inputs: Inputs, hidden: Hidden, members: int, tags: int, gradients: int, stride: int
) -> None:
    for member in range(members):
        for place in range(tags + 2 * inputs.window):
            part = gradients + member * stride + place * inputs.row_bytes
            call_add_to_rows(
                hidden.spread_steps, (chosen_at(inputs, member) + 8 * place, 1, part, float32(1))
            )
