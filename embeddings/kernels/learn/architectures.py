"""The two ways in which inputs predict a centre word. Each kernel returns its number of examples."""

from typing import Any, NamedTuple

import numpy as np
from numpy import float32, int64, uint64

from embeddings.kernels.compiler import helper, kernel
from embeddings.kernels.learn.predict import Objective, list_targets, open_tile, padded
from embeddings.kernels.learn.rows import add_scaled, borrow, copy_bytes, locate, set_scaled
from embeddings.kernels.learn.sampling import CENTRES_END, DOCUMENT, END, FIRST, FIRST_CENTRE, Batch
from embeddings.kernels.learn.tile import MOST_INPUTS, TARGETS, learn_many, learn_one
from embeddings.kernels.learn.window import Inputs, choose_tags, enter, leave, row_count, step_row

MEAN, SUM, CONCATENATION = range(3)


class Hidden(NamedTuple):
    combination: int
    row: int  # scratch rows as wide as the outputs
    gradient: int


@kernel(_nrt=False)
def each_predicts(batch: Batch, spans: int, inputs: Inputs, objective: Objective, rate: Any) -> int:
    """Skip-gram and DBOW: every context word, and every tag, predicts the centre by itself."""
    words, chosen, row_bytes, notepad = batch.words, inputs.chosen, inputs.row_bytes, objective.notepad
    examples = 0
    for span in range(spans):
        first, end = batch.spans[span, FIRST], batch.spans[span, END]
        tags = choose_tags(inputs, batch.spans[span, DOCUMENT])
        entered = left = first
        for centre in range(batch.spans[span, FIRST_CENTRE], batch.spans[span, CENTRES_END]):
            count = tags
            if inputs.window:
                entered, left = _slide(inputs, words, entered, left, centre, end)
                count = _choose_context(inputs, batch, tags, centre, first, end)
            examples += count
            tiles = list_targets(objective, words, batch.noise, centre)
            for done in range(0, count, MOST_INPUTS):
                rows, some = int64(chosen.ctypes.data) + 8 * done, min(MOST_INPUTS, count - done)
                if inputs.any_frozen:
                    rows = _borrow_all(inputs, done, some)
                for tile in range(tiles):
                    targets, positive, active = open_tile(objective, tile, inputs.lent)
                    learn_many(rows, some, targets, positive, active, rate, row_bytes, notepad)
        for position in range(left, entered):
            leave(inputs, words, position)
    return examples


@kernel(_nrt=False)
def all_predict(
    batch: Batch, spans: int, inputs: Inputs, objective: Objective, rate: Any, hidden: Hidden
) -> int:
    """CBOW and DM: the context words and the tags are combined, and predict the centre together."""
    words, chosen, row_bytes = batch.words, inputs.chosen, inputs.row_bytes
    wide, zeros, one = objective.row_bytes, objective.spares, float32(1)
    examples = 0
    for span in range(spans):
        first, end = batch.spans[span, FIRST], batch.spans[span, END]
        tags = choose_tags(inputs, batch.spans[span, DOCUMENT])
        entered = left = first
        for centre in range(batch.spans[span, FIRST_CENTRE], batch.spans[span, CENTRES_END]):
            entered, left = _slide(inputs, words, entered, left, centre, end)
            tiles = list_targets(objective, words, batch.noise, centre)
            if hidden.combination == CONCATENATION:
                count, scale = _concatenate(inputs, hidden.row, tags, centre, first, end), one
            else:
                count = _choose_context(inputs, batch, tags, centre, first, end)
                if count == 0:
                    continue
                scale = _add_up(inputs, batch, hidden, zeros, count, centre, first)

            examples += 1
            set_scaled(hidden.gradient, zeros, one, wide)
            for tile in range(tiles):
                targets, positive, active = open_tile(objective, tile, inputs.lent)
                learn_one(
                    hidden.row, hidden.gradient, targets, positive, active, rate, wide, objective.notepad
                )
            for place in range(count):
                gradient = hidden.gradient
                if hidden.combination == CONCATENATION:
                    gradient = inputs.spares
                    copy_bytes(gradient, hidden.gradient + place * row_bytes, row_bytes)
                step_row(chosen[place], gradient, scale, row_bytes)
        for position in range(left, entered):
            leave(inputs, words, position)
    return examples


@helper(_nrt=False)
def _slide(inputs: Inputs, words: np.ndarray, entered: int, left: int, centre: int, end: int) -> Any:
    """Move the window to `centre`. The words from `left` up to `entered` are in it."""
    while left < centre - inputs.window:
        leave(inputs, words, left)
        left += 1
    while entered < min(end, centre + inputs.window + 1):
        enter(inputs, words, entered)
        entered += 1
    return entered, left


@helper(_nrt=False)
def _choose_context(inputs: Inputs, batch: Batch, count: int, centre: int, first: int, end: int) -> int:
    reach = batch.reaches[uint64(centre)]
    for position in range(max(first, centre - reach), min(end, centre + reach + 1)):
        inputs.chosen[uint64(count)] = inputs.addresses[uint64(position)]
        count += position != centre
    return count


@helper(_nrt=False)
def _borrow_all(inputs: Inputs, start: int, count: int) -> int:
    for place in range(count):
        spare = inputs.spares + place * padded(inputs.row_bytes)
        inputs.lent[TARGETS + place] = borrow(inputs.chosen[start + place], spare, inputs.row_bytes)
    return int64(inputs.lent.ctypes.data) + 8 * TARGETS


@helper(_nrt=False)
def _add_up(
    inputs: Inputs, batch: Batch, hidden: Hidden, zeros: int, count: int, centre: int, first: int
) -> Any:
    """Fill the hidden row with the sum or the mean, and return the scale of each input's step.

    As in word2vec, each input of a mean takes the whole gradient, and those of a sum share it.
    """
    row_bytes, total = inputs.row_bytes, 0
    position = max(first, centre - batch.reaches[uint64(centre)])
    set_scaled(hidden.row, zeros, float32(1), row_bytes)
    for place in range(count):
        weight = 1
        if len(inputs.ngram_starts):  # a word weighs as much as the rows that it stands for
            position += position == centre
            weight = row_count(inputs, batch.words[uint64(position)])
            position += 1
        row = borrow(inputs.chosen[place], inputs.spares, row_bytes)
        add_scaled(hidden.row, row, float32(weight), row_bytes)
        total += weight
    share = float32(1) / float32(total)
    if hidden.combination == SUM:
        return share
    set_scaled(hidden.row, hidden.row, share, row_bytes)
    return float32(1)


@helper(_nrt=False)
def _concatenate(inputs: Inputs, hidden: int, count: int, centre: int, first: int, end: int) -> int:
    for position in range(centre - inputs.window, centre + inputs.window + 1):
        inside = first <= position < end
        inputs.chosen[count] = inputs.addresses[position] if inside else locate(inputs.padding, 0)
        count += position != centre
    for place in range(count):
        copy_bytes(hidden + place * inputs.row_bytes, inputs.chosen[place] & -2, inputs.row_bytes)
    return count
