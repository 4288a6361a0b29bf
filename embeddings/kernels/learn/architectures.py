"""The two ways in which inputs predict a centre word. Each kernel returns its number of examples.

`subwords` is None for a model without them, which compiles a kernel free of their code.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy import float32, int64, uint64

from embeddings.kernels.compiler import helper, kernel
from embeddings.kernels.learn.mixing import GROUP, call_mark_windows, call_mix_rows, call_spread_steps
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
    RowAddresses,
    borrow,
    call_add_to_rows,
    copy_bytes,
    locate,
)
from embeddings.kernels.learn.sampling import AHEAD, CENTRES_END, DOCUMENT, END, FIRST, FIRST_CENTRE, Batch
from embeddings.kernels.learn.subwords import row_count, slide
from embeddings.kernels.learn.tile import (
    TARGETS,
    call_learn_many,
    call_score_one,
    call_scores_to_steps,
    call_step_one,
)

MEAN, SUM, CONCATENATION = range(3)

# Steps that are all taken from one reading of the rows add up, with no new score to stop them. With n of
# them on the same two rows x and t, the score settles only if n * rate * (|x|^2 + |t|^2) / 4 is under 2.
# Trained rows have squared lengths of up to about 40, which bounds n * rate.
MOST_PILED_RATE = 0.1
LEAST_OVERLAP = 0.2  # different words of a window pile up too, as far as they point the same way
NEIGHBOURS = 4  # each word is compared with so many after it, to find how repetitive a span is


class Inputs(NamedTuple):
    documents: RowAddresses
    padding: RowAddresses  # one row, which stands for the words beyond a sentence's ends in a concatenation
    row_bytes: int
    window: int  # 0 where words are no input
    tag_starts: np.ndarray  # by document, into tag_ids; empty without documents
    tag_ids: np.ndarray
    tag_rows: np.ndarray  # by tag id
    frozen_inputs: bool  # whether any row is
    frozen_targets: bool
    most_at_once: int  # inputs that predict by themselves, from one reading of a tile
    noise_copies: float  # how often the likeliest noise word is in a tile that holds it
    chosen: np.ndarray  # int64 scratch: a list of input rows for each example of a group
    lent: np.ndarray  # int64 scratch: addresses for a tile's targets and inputs
    spares: int  # the address of scratch rows for a tile's frozen inputs


class Hidden(NamedTuple):
    combination: int
    rows: int  # the address of scratch rows as wide as the outputs: each example's, then each one's gradient
    masks: np.ndarray  # float32 scratch, by listed row and example: 1 where it takes the row
    weights: np.ndarray  # the same array, unless subwords make it count the rows that a word stands for
    scales: np.ndarray  # float32 scratch: for each example's sum of inputs, and for its gradient
    examples: np.ndarray  # int64 scratch: each one's number of inputs, and the end of its tiles
    mark_windows: int  # the addresses of these routines
    mix_rows: int
    score_one: int
    scores_to_steps: int
    step_one: int
    spread_steps: int  # or add_to_rows, for a concatenation


@kernel(_nrt=False)
def each_predicts(
    batch: Batch, spans: int, inputs: Inputs, subwords: Any, objective: Objective, rate: Any, learn_many: int
) -> int:
    """Skip-gram and DBOW: every context word, and every tag, predicts the centre by itself."""
    examples = 0
    for span in range(spans):
        first, end = batch.spans[span, FIRST], batch.spans[span, END]
        tags, window = _choose_tags(inputs, batch.spans[span, DOCUMENT], 0), (first, first)
        overlap = max(_repetition(batch, first, end), LEAST_OVERLAP)
        at_once = _steps_at_once(rate * inputs.noise_copies, overlap, inputs.most_at_once)
        # A window that repeats force apart holds the same row many times, and each of its steps has to
        # build on the one before, or the word is learned more slowly.
        if overlap > LEAST_OVERLAP and at_once < min(inputs.most_at_once, 2 * inputs.window):
            at_once = 1
        for centre in range(batch.spans[span, FIRST_CENTRE], batch.spans[span, CENTRES_END]):
            if subwords is not None:
                reach = inputs.window
                window = slide(subwords, batch, window, centre - reach, min(end, centre + reach + 1))
            count = _choose_context(inputs, batch, tags, centre, first, end)
            examples += count
            upcoming = list_upcoming(objective, batch, centre + AHEAD, _entering(inputs, batch, centre, end))
            tiles, done = list_targets(objective, batch, centre, 0), 0
            while done < count:
                # The tags, at the head of the list, go last and apart. They then step along targets that have
                # just taken in the window's words, which draws a document towards the words that it holds.
                start = tags + done if tags + done < count else tags + done - count
                some = min(at_once, (count if start >= tags else tags) - start)
                rows = _chosen_at(inputs, 0) + 8 * start
                if inputs.frozen_inputs:
                    rows = _borrow_inputs(inputs, start, some)
                for tile in range(tiles):
                    targets, label = tile_address(objective, tile), objective.labels[uint64(tile)]
                    if inputs.frozen_targets:
                        targets = borrow_tile(objective, tile, inputs.lent)
                    call_learn_many(
                        learn_many, (rows, some, targets, label, rate, objective.notepad, upcoming)
                    )
                done += some
        if subwords is not None:
            slide(subwords, batch, window, window[1], window[1])
    return examples


@kernel(_nrt=False)
def all_predict(
    batch: Batch, spans: int, inputs: Inputs, subwords: Any, objective: Objective, rate: Any, hidden: Hidden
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
            tags = _choose_tags(inputs, batch.spans[span, DOCUMENT], member)
        repetition = _repetition(batch, first, end)
        # A word takes an example's step once for each time that it is in the window.
        piled = rate * inputs.noise_copies * (1 + repetition * min(inputs.window, end - first))
        at_once = _steps_at_once(piled, repetition, GROUP)
        while centre < centres_end:
            members, tiles, listed = min(at_once, centres_end - centre), 0, (0, 0)
            if subwords is not None:
                reach = inputs.window
                window = slide(subwords, batch, window, centre - reach, min(end, centre + members + reach))
            if concatenates:
                for member in range(members):
                    row = hidden.rows + member * stride
                    count = _concatenate(inputs, batch, row, member, tags, centre + member, first, end)
                    hidden.examples[uint64(member), 0] = count
            else:
                listed = _combine(inputs, batch, subwords, hidden, members, tags, centre, first, end)
            for member in range(members):
                if hidden.examples[uint64(member), 0]:
                    row = hidden.rows + member * stride
                    first_tile, tiles = tiles, list_targets(objective, batch, centre + member, tiles)
                    for tile in range(first_tile, tiles):
                        call_score_one(
                            hidden.score_one, (row, tile_address(objective, tile), tile, objective.notepad)
                        )
                    examples += 1
                hidden.examples[uint64(member), 1] = tiles
            centre += members
            objective.labels[uint64(tiles)] = 0
            labels = _address(objective.labels)
            call_scores_to_steps(hidden.scores_to_steps, (labels, tiles, rate, objective.notepad))
            _step_targets(batch, inputs, objective, hidden, members, centre, end)
            gradients = hidden.rows + GROUP * stride
            if concatenates:
                _step_concatenated(inputs, hidden, members, gradients, stride)
            else:
                masks, scales = _address(hidden.masks), _address(hidden.scales) + hidden.scales.strides[0]
                call_spread_steps(hidden.spread_steps, (gradients, listed[0], listed[1], masks, scales))
        if subwords is not None:
            slide(subwords, batch, window, window[1], window[1])
    return examples


@helper(_nrt=False)
def _repetition(batch: Batch, first: int, end: int) -> float:
    """The share of these words that a single one would need, to meet itself as often as they do."""
    words, same = batch.words, 0
    for position in range(first, end - NEIGHBOURS):
        for distance in range(1, NEIGHBOURS + 1):
            same += words[uint64(position)] == words[uint64(position + distance)]
    for position in range(max(first, end - NEIGHBOURS), end):
        for other in range(position + 1, end):
            same += words[uint64(position)] == words[uint64(other)]
    return math.sqrt(same / (NEIGHBOURS * max(1, end - first)))


@helper(_nrt=False)
def _steps_at_once(rate: float, overlap: float, most: int) -> int:
    """How many steps can be taken from one reading, if `overlap` of each falls where the first did."""
    if rate * (1 + overlap * (most - 1)) <= MOST_PILED_RATE:
        return most
    return 1 + int((MOST_PILED_RATE / rate - 1) / overlap) if rate < MOST_PILED_RATE else 1


@helper(_nrt=False)
def _chosen_at(inputs: Inputs, member: int) -> Any:
    return _address(inputs.chosen) + member * inputs.chosen.strides[0]


@helper(_nrt=False)
def _choose_tags(inputs: Inputs, document: int, member: int) -> int:
    """Put the document's rows at the head of an example's inputs, and return their number."""
    if not len(inputs.tag_starts):
        return 0
    first, end = inputs.tag_starts[document], inputs.tag_starts[document + 1]
    for entry in range(first, end):
        inputs.chosen[member, entry - first] = locate(
            inputs.documents, inputs.tag_rows[inputs.tag_ids[entry]]
        )
    return end - first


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
    return _address(inputs.lent) + 8 * TARGETS


@helper(_nrt=False)
def _address(array: np.ndarray) -> Any:
    return int64(array.ctypes.data)


@helper(_nrt=False)
def _combine(
    inputs: Inputs,
    batch: Batch,
    subwords: Any,
    hidden: Hidden,
    members: int,
    tags: int,
    centre: int,
    first: int,
    end: int,
) -> Any:
    """Make each example's row. Returns the address of a list of all their inputs, and its length."""
    low, high = centre, centre
    for member in range(GROUP):
        count = tags if member < members else 0
        if inputs.window and member < members:
            own, reach = centre + member, batch.reaches[uint64(centre + member)]
            start, stop = max(first, own - reach), min(end, own + reach + 1)
            low, high, count = min(low, start), max(high, stop), count + stop - start - 1
        hidden.examples[uint64(member), 0] = count
    rows, count = _address(batch.input_rows) + 8 * low, tags + high - low
    if tags:
        copy_bytes(_chosen_at(inputs, 0) + 8 * tags, rows, 8 * (high - low))
        rows = _chosen_at(inputs, 0)
    reaches = _address(batch.reaches) + 4 * centre
    call_mark_windows(
        hidden.mark_windows, (_address(hidden.masks), count, tags, tags + centre - low, reaches)
    )
    for member in range(GROUP):
        total = float32(hidden.examples[uint64(member), 0])
        is_used = float32(total > 0)
        if subwords is not None:
            total = _weigh(subwords, batch, hidden, member, low, high)
        # As in word2vec, each input of a mean takes the whole gradient, and those of a sum share it.
        share, is_mean = is_used / max(float32(1), total), hidden.combination == MEAN
        hidden.scales[0, member] = share if is_mean else is_used
        hidden.scales[1, member] = is_used if is_mean else share
    call_mix_rows(
        hidden.mix_rows, (hidden.rows, rows, count, _address(hidden.weights), _address(hidden.scales))
    )
    return rows, count


@helper(_nrt=False)
def _weigh(subwords: Any, batch: Batch, hidden: Hidden, member: int, low: int, high: int) -> Any:
    """A word weighs as much as the rows that it stands for. Returns the total."""
    total = float32(0)
    for place in range(high - low):
        weight = hidden.masks[place, member] * float32(row_count(subwords, batch.words[low + place]))
        hidden.weights[place, member] = weight
        total += weight
    return total


@helper(_nrt=False)
def _concatenate(
    inputs: Inputs, batch: Batch, row: int, member: int, count: int, centre: int, first: int, end: int
) -> int:
    chosen = inputs.chosen[member]
    for position in range(centre - inputs.window, centre + inputs.window + 1):
        chosen[count] = batch.input_rows[position] if first <= position < end else locate(inputs.padding, 0)
        count += position != centre
    for place in range(count):
        copy_bytes(row + place * inputs.row_bytes, chosen[place] & PLACE, inputs.row_bytes)
    return count


@helper(_nrt=False)
def _step_targets(
    batch: Batch, inputs: Inputs, objective: Objective, hidden: Hidden, members: int, following: int, end: int
) -> None:
    """And set each example's gradient. The rows that it fetches are for the group after next."""
    stride, tile = scratch_stride(objective.row_bytes), 0
    for member in range(members):
        row, carried = hidden.rows + member * stride, objective.spares
        gradient, entering = row + GROUP * stride, _entering(inputs, batch, following + member, end)
        upcoming = list_upcoming(objective, batch, following + AHEAD + member, entering)
        while tile < hidden.examples[uint64(member), 1]:
            targets = tile_address(objective, tile)
            call_step_one(
                hidden.step_one, (row, carried, gradient, targets, tile, objective.notepad, upcoming)
            )
            carried, tile = gradient, tile + 1


@helper(_nrt=False)
def _step_concatenated(inputs: Inputs, hidden: Hidden, members: int, gradients: int, stride: int) -> None:
    for member in range(members):
        for place in range(hidden.examples[uint64(member), 0]):
            part = gradients + member * stride + place * inputs.row_bytes
            call_add_to_rows(
                hidden.spread_steps, (_chosen_at(inputs, member) + 8 * place, 1, part, float32(1))
            )
