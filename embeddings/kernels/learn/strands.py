"""CBOW, DM and DBOW, with examples from distant parts of a batch sharing their noise words.

One example by itself reads and writes six target rows for very little arithmetic. Neighbours could share
their noise, but a word in all their windows would then meet it again and again, which costs quality. So the
batch is cut into strands that advance side by side, by a group of centres each. The first centres of those
groups share one set of noise words, the second centres another, and so on.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import int64, uint64

from embeddings.kernels.compiler import helper, kernel
from embeddings.kernels.learn.inputs import (
    Hidden,
    Inputs,
    choose_tags,
    combine,
    fetch_tags,
    group_size,
    spread,
)
from embeddings.kernels.learn.mixing import GROUP
from embeddings.kernels.learn.predict import Objective
from embeddings.kernels.learn.routines import scratch_stride
from embeddings.kernels.learn.rows import address_of, prefetch_item
from embeddings.kernels.learn.sampling import (
    CENTRES_END,
    DOCUMENT,
    END,
    FIRST,
    FIRST_CENTRE,
    Batch,
    fetch_batch,
)
from embeddings.kernels.learn.shared_noise import SHARERS, call_score_shared, call_step_shared
from embeddings.kernels.learn.tile import call_scores_to_steps

STRANDS = SHARERS
_CENTRE, _MEMBERS, _SPAN = range(3)  # columns of Strands.groups
_CENTRES, _NEXT_CENTRES, _SPANS, _TAGS, _LISTS, _LENGTHS = range(6)  # rows of Strands.states
GROUP_COLUMNS, STATE_ROWS = 3, 6
_EVERY_MEMBER = sum(1 << member * STRANDS for member in range(GROUP))
_GROUPS_AHEAD = 8


class Strands(NamedTuple):
    groups: np.ndarray  # int32 scratch: a row for each word of a batch, and one for each strand
    states: np.ndarray  # int64 scratch: a column for each strand
    slots: int  # that one set of noise words takes on the notepad
    score_shared: int  # the addresses of these routines
    scores_to_steps: int
    step_shared: int


@kernel(_nrt=False)
def strands_predict(
    batch: Batch,
    spans: int,
    inputs: Inputs,
    objective: Objective,
    rate: Any,
    hidden: Hidden,
    strands: Strands,
) -> int:
    """Returns the number of examples."""
    listed, examples = _list_groups(batch, spans, inputs, rate, strands.groups)
    groups, states, negative = strands.groups, strands.states, objective.negative
    turns, noise, stride = -(-listed // STRANDS), 0, scratch_stride(inputs.row_bytes)
    answers, labels = address_of(batch.output_rows), address_of(objective.labels)
    centres, next_centres = address_of(states[_CENTRES]), address_of(states[_NEXT_CENTRES])
    for strand in range(STRANDS):
        states[_SPANS, strand] = -1
    for turn in range(turns):
        counting = widest = 0  # a bit for each example, by member and then by strand
        for strand in range(STRANDS):
            group = strand * turns + turn
            members = _begin_group(batch, inputs, hidden, strands, strand, group)
            counting |= _EVERY_MEMBER << strand & (1 << members * STRANDS) - 1
            widest = max(widest, members)
            states[_NEXT_CENTRES, strand] = groups[uint64(group + 1), _CENTRE]
            prefetch_item(batch.noise_rows, noise + 4 * GROUP * negative + 8 * strand)
        shared = address_of(batch.noise_rows) + 8 * noise
        for member in range(widest):
            rows, own_noise = hidden.rows + member * stride, shared + 8 * member * negative
            present = counting >> member * STRANDS & (1 << STRANDS) - 1
            targets = answers + 8 * member, centres, own_noise, member * strands.slots
            following = next_centres, own_noise + 8 * widest * negative
            call_score_shared(
                strands.score_shared, (rows, present, *targets, labels, objective.notepad, *following)
            )
        objective.labels[uint64(widest * strands.slots)] = 0
        call_scores_to_steps(
            strands.scores_to_steps, (labels, widest * strands.slots, rate, objective.notepad)
        )
        for member in range(widest):
            rows, own_noise = hidden.rows + member * stride, shared + 8 * member * negative
            targets = answers + 8 * member, centres, own_noise, member * strands.slots
            next_noise = own_noise + 8 * widest * negative
            call_step_shared(strands.step_shared, (rows, *targets, objective.notepad, next_noise))
        for strand in range(STRANDS):
            gradients = hidden.rows + strand * GROUP * stride
            upcoming = answers + 8 * states[_NEXT_CENTRES, strand]
            spread(hidden, strand, gradients, states[_LISTS, strand], states[_LENGTHS, strand], upcoming)
        # As much noise was drawn as the other kernels use. When it runs out, it serves again.
        noise += widest * negative
        noise = noise if noise <= batch.spans[spans - 1, END] * objective.draws else 0
    return examples


@helper(_nrt=False)
def _list_groups(batch: Batch, spans: int, inputs: Inputs, rate: Any, groups: np.ndarray) -> tuple[int, int]:
    """Returns the numbers of groups and of examples. Empty groups follow, to fill up the last strands."""
    listed = examples = 0
    for span in range(spans):
        first, end, document = batch.spans[span, FIRST], batch.spans[span, END], batch.spans[span, DOCUMENT]
        prefetch_item(inputs.tag_starts, batch.spans[min(span + 4, spans - 1), DOCUMENT])
        has_tags = (
            len(inputs.tag_starts) > 0 and inputs.tag_starts[document] < inputs.tag_starts[document + 1]
        )
        if has_tags or (inputs.window and end - first > 1):
            start, stop = batch.spans[span, FIRST_CENTRE], batch.spans[span, CENTRES_END]
            size = group_size(inputs, batch, rate, first, end)
            for centre in range(start, stop, size):
                group = groups[uint64(listed)]
                group[_CENTRE], group[_MEMBERS], group[_SPAN] = centre, min(size, stop - centre), span
                listed += 1
            examples += stop - start
    if listed:
        for empty in range(listed, listed + STRANDS):
            groups[empty, _CENTRE], groups[empty, _SPAN] = groups[0, _CENTRE], groups[0, _SPAN]
            groups[empty, _MEMBERS] = 0
        # A member that is missing takes a step of zero on the row at its place, so that has to be one.
        filled = batch.spans[spans - 1, END]
        for word in range(filled, filled + GROUP):
            batch.output_rows[word] = batch.output_rows[0]
    return listed, examples


@helper(_nrt=False)
def _begin_group(
    batch: Batch, inputs: Inputs, hidden: Hidden, strands: Strands, strand: int, group: int
) -> Any:
    """Make the rows of its examples, and return their number."""
    states, own = strands.states, strands.groups[uint64(group)]
    centre, members, span = int64(own[_CENTRE]), int64(own[_MEMBERS]), uint64(own[_SPAN])
    prefetch_item(strands.groups, group + _GROUPS_AHEAD)
    fetch_batch(batch, int64(span), centre)
    if states[_SPANS, strand] != own[_SPAN]:
        states[_SPANS, strand] = own[_SPAN]
        fetch_tags(inputs, batch, int64(span))
        states[_TAGS, strand] = choose_tags(inputs, batch.spans[span, DOCUMENT], strand)
    bounds = batch.spans[span, FIRST], batch.spans[span, END]
    states[_LISTS, strand], states[_LENGTHS, strand] = combine(
        inputs, batch, None, hidden, strand, states[_TAGS, strand], centre, members, bounds
    )
    states[_CENTRES, strand] = centre
    return members
