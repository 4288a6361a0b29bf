"""The two ways in which inputs predict a centre word. Each kernel returns its number of examples.

`subwords` is None for a model without them, which compiles a kernel free of their code.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import float32, int64, uint64

from embeddings.kernels.compiler import helper, kernel
from embeddings.kernels.learn.predict import (
    Objective,
    borrow_tile,
    list_targets,
    prefetch_answer,
    prefetch_noise,
    tile_address,
)
from embeddings.kernels.learn.rows import (
    FROZEN,
    Table,
    add_to_rows,
    borrow,
    clear_padding,
    copy_bytes,
    locate,
    prefetch,
    scratch_stride,
    sum_rows,
)
from embeddings.kernels.learn.sampling import AHEAD, CENTRES_END, DOCUMENT, END, FIRST, FIRST_CENTRE, Batch
from embeddings.kernels.learn.subwords import row_count, slide
from embeddings.kernels.learn.tile import (
    MOST_INPUTS,
    TARGETS,
    learn_many,
    score_one,
    scores_to_steps,
    step_one,
)

MEAN, SUM, CONCATENATION = range(3)
# Centres that are all scored before any is stepped. One by itself is a single long chain of
# instructions that wait for each other.
GROUP = 4


class Inputs(NamedTuple):
    documents: Table
    padding: Table  # one row, which stands for the words beyond a sentence's ends in a concatenation
    row_bytes: int
    window: int  # 0 where words are no input
    tag_starts: np.ndarray  # by document, into tag_ids; empty without documents
    tag_ids: np.ndarray
    tag_rows: np.ndarray  # by tag id
    frozen_inputs: bool  # whether any row is
    frozen_targets: bool
    chosen: np.ndarray  # int64 scratch: a list of input rows for each example of a group
    lent: np.ndarray  # int64 scratch: addresses for a tile's targets and inputs
    spares: int  # the address of scratch rows for a tile's frozen inputs


class Hidden(NamedTuple):
    combination: int
    rows: int  # the address of scratch rows as wide as the outputs: a gradient, then one for each example
    weights: np.ndarray  # float32 scratch, all ones unless there are subwords
    examples: np.ndarray  # int64 scratch: each one's number of inputs, and the end of its tiles


@kernel(_nrt=False)
def each_predicts(
    batch: Batch, spans: int, inputs: Inputs, subwords: Any, objective: Objective, rate: Any
) -> int:
    """Skip-gram and DBOW: every context word, and every tag, predicts the centre by itself."""
    row_bytes, examples = inputs.row_bytes, 0
    for span in range(spans):
        first, end = batch.spans[span, FIRST], batch.spans[span, END]
        tags, window = _choose_tags(inputs, batch.spans[span, DOCUMENT], 0), (first, first)
        for centre in range(batch.spans[span, FIRST_CENTRE], batch.spans[span, CENTRES_END]):
            if subwords is not None:
                reach = inputs.window
                window = slide(subwords, batch, window, centre - reach, min(end, centre + reach + 1))
            count = _choose_context(inputs, batch, 0, tags, centre, first, end)
            examples += count
            prefetch_answer(objective, batch, centre + AHEAD)
            prefetch_noise(objective, batch, centre + AHEAD)
            tiles, done = list_targets(objective, batch, centre, 0), 0
            while done < count:
                rows, some = _chosen_at(inputs, 0) + 8 * done, min(MOST_INPUTS, count - done)
                if inputs.frozen_inputs:
                    rows = _borrow_inputs(inputs, done, some)
                for tile in range(tiles):
                    targets, label = tile_address(objective, tile), objective.labels[uint64(tile)]
                    if inputs.frozen_targets:
                        targets = borrow_tile(objective, tile, inputs.lent)
                    learn_many(rows, some, targets, label, rate, row_bytes, objective.notepad)
                done += some
        if subwords is not None:
            slide(subwords, batch, window, window[1], window[1])
    return examples


@kernel(_nrt=False)
def all_predict(
    batch: Batch, spans: int, inputs: Inputs, subwords: Any, objective: Objective, rate: Any, hidden: Hidden
) -> int:
    """CBOW and DM: the context words and the tags are combined, and predict the centre together."""
    wide, examples = objective.row_bytes, 0
    for span in range(spans):
        first, end, centres_end = (
            batch.spans[span, FIRST],
            batch.spans[span, END],
            batch.spans[span, CENTRES_END],
        )
        tags, window, centre = 0, (first, first), batch.spans[span, FIRST_CENTRE]
        for member in range(GROUP):
            tags = _choose_tags(inputs, batch.spans[span, DOCUMENT], member)
        while centre < centres_end:
            members, tiles = min(GROUP, centres_end - centre), 0
            if subwords is not None:
                reach = inputs.window
                window = slide(subwords, batch, window, centre - reach, min(end, centre + members + reach))
            for member in range(members):
                row = hidden.rows + (member + 1) * scratch_stride(wide)
                if hidden.combination == CONCATENATION:
                    count = _concatenate(inputs, batch, row, member, tags, centre, first, end)
                    total = 1
                else:
                    count = total = _choose_context(inputs, batch, member, tags, centre, first, end)
                    if subwords is not None:
                        total = _weigh(subwords, batch, hidden.weights, count, centre, first)
                    _add_up(inputs, hidden, row, member, count, total)
                if count:
                    first_tile, tiles = tiles, list_targets(objective, batch, centre, tiles)
                    for tile in range(first_tile, tiles):
                        score_one(row, tile_address(objective, tile), tile, wide, objective.notepad)
                    examples += 1
                hidden.examples[uint64(member), 0] = count
                hidden.examples[uint64(member), 1] = total
                hidden.examples[uint64(member), 2] = tiles
                centre += 1
            objective.labels[uint64(tiles)] = 0
            scores_to_steps(int64(objective.labels.ctypes.data), tiles, rate, objective.notepad)
            _step_group(batch, inputs, objective, hidden, members, centre)
        if subwords is not None:
            slide(subwords, batch, window, window[1], window[1])
    return examples


@helper(_nrt=False)
def _chosen_at(inputs: Inputs, member: int) -> Any:
    return int64(inputs.chosen.ctypes.data) + member * inputs.chosen.strides[0]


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
def _choose_context(
    inputs: Inputs, batch: Batch, member: int, count: int, centre: int, first: int, end: int
) -> int:
    if inputs.window:
        prefetch(batch.input_rows[uint64(min(centre + inputs.window, end) + AHEAD)], inputs.row_bytes)
        reach = batch.reaches[uint64(centre)]
        for position in range(max(first, centre - reach), min(end, centre + reach + 1)):
            inputs.chosen[uint64(member), uint64(count)] = batch.input_rows[uint64(position)]
            count += position != centre
    return count


@helper(_nrt=False)
def _borrow_inputs(inputs: Inputs, start: int, count: int) -> Any:
    for place in range(count):
        spare = inputs.spares + place * scratch_stride(inputs.row_bytes)
        inputs.lent[TARGETS + place] = borrow(inputs.chosen[0, start + place], spare, inputs.row_bytes)
    return int64(inputs.lent.ctypes.data) + 8 * TARGETS


@helper(_nrt=False)
def _weigh(subwords: Any, batch: Batch, weights: np.ndarray, count: int, centre: int, first: int) -> int:
    """A word weighs as much as the rows that it stands for. Returns the total."""
    position, total = max(first, centre - batch.reaches[centre]), 0
    for place in range(count):
        position += position == centre
        weights[place] = weight = row_count(subwords, batch.words[position])
        position, total = position + 1, total + weight
    return total


@helper(_nrt=False)
def _add_up(inputs: Inputs, hidden: Hidden, row: int, member: int, count: int, total: int) -> None:
    scale = float32(1) / float32(max(1, total) if hidden.combination == MEAN else 1)
    weights = int64(hidden.weights.ctypes.data)
    sum_rows(row, _chosen_at(inputs, member), count, weights, scale, inputs.row_bytes)
    if inputs.frozen_inputs:
        clear_padding(row, inputs.row_bytes)


@helper(_nrt=False)
def _concatenate(
    inputs: Inputs, batch: Batch, row: int, member: int, count: int, centre: int, first: int, end: int
) -> int:
    chosen = inputs.chosen[member]
    for position in range(centre - inputs.window, centre + inputs.window + 1):
        chosen[count] = batch.input_rows[position] if first <= position < end else locate(inputs.padding, 0)
        count += position != centre
    for place in range(count):
        copy_bytes(row + place * inputs.row_bytes, chosen[place] & ~FROZEN, inputs.row_bytes)
    return count


@helper(_nrt=False)
def _step_group(
    batch: Batch, inputs: Inputs, objective: Objective, hidden: Hidden, members: int, following: int
) -> None:
    """As in word2vec, each input of a mean takes the whole gradient, and those of a sum share it."""
    wide, row_bytes, gradient, tile = objective.row_bytes, inputs.row_bytes, hidden.rows, 0
    for member in range(members):
        count, total = hidden.examples[uint64(member), 0], hidden.examples[uint64(member), 1]
        row, carried = hidden.rows + (member + 1) * scratch_stride(wide), objective.spares
        # Only so many fetches can be under way, so the next group's are spread over this one's work.
        prefetch_noise(objective, batch, following + member)
        while tile < hidden.examples[uint64(member), 2]:
            step_one(row, carried, gradient, tile_address(objective, tile), tile, wide, objective.notepad)
            carried, tile = gradient, tile + 1
        prefetch_answer(objective, batch, following + member)
        if inputs.frozen_targets:
            clear_padding(gradient, wide)
        rows, lists = _chosen_at(inputs, member), 1
        if hidden.combination == CONCATENATION:
            count, lists = 1, count
        for place in range(lists):
            source, scale = carried, float32(1) / float32(total if hidden.combination == SUM else 1)
            if hidden.combination == CONCATENATION:
                source = inputs.spares
                copy_bytes(source, carried + place * row_bytes, row_bytes)
            add_to_rows(rows + 8 * place, count, source, scale, row_bytes)
