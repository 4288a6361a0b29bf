"""An example's input rows: choosing them and, where they predict together, combining and stepping them."""

from typing import Any, NamedTuple

import numpy as np
from numpy import float32, uint64

from embeddings.kernels.compiler import helper
from embeddings.kernels.learn.mixing import GROUP, call_mark_windows, call_mix_rows, call_spread_steps
from embeddings.kernels.learn.piling import repetition, steps_at_once
from embeddings.kernels.learn.routines import scratch_stride
from embeddings.kernels.learn.rows import (
    RowAddresses,
    address_of,
    copy_bytes,
    locate,
    prefetch,
    prefetch_item,
)
from embeddings.kernels.learn.sampling import DOCUMENT, Batch
from embeddings.kernels.learn.subwords import row_count

MEAN, SUM, CONCATENATION = range(3)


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
    """Scratch space for the groups of examples that are under way, by strand."""

    combination: int
    rows: int  # the address of rows as wide as the outputs, for the examples and their gradients
    masks: np.ndarray  # float32, by strand, listed row and example: 1 where it takes the row
    weights: np.ndarray  # the same array, unless subwords make it count the rows that a word stands for
    shares: np.ndarray  # float32, by strand and example: one over the weight of its inputs
    ones: int  # the address of a float32 for each example
    at_hand: (
        int  # the address of a list of scratch rows, for routines to fetch where no other rows are wanted
    )
    mark_windows: int  # the addresses of these routines
    mix_rows: int
    spread_steps: int  # or add_to_rows, for a concatenation


@helper(_nrt=False)
def chosen_at(inputs: Inputs, member: int) -> Any:
    return address_of(inputs.chosen) + member * inputs.chosen.strides[0]


@helper(_nrt=False)
def choose_tags(inputs: Inputs, document: int, member: int) -> int:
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
def fetch_tags(inputs: Inputs, batch: Batch, span: int) -> None:
    """For later spans. Each look-up needs the one before, so they begin a span apart."""
    if len(inputs.tag_ids) and span + 4 < len(batch.spans):
        starts, last = inputs.tag_starts, len(inputs.tag_ids) - 1
        prefetch_item(starts, batch.spans[span + 4, DOCUMENT])
        prefetch_item(inputs.tag_ids, starts[batch.spans[span + 3, DOCUMENT]])
        prefetch_item(inputs.tag_rows, inputs.tag_ids[min(last, starts[batch.spans[span + 2, DOCUMENT]])])
        row = inputs.tag_rows[inputs.tag_ids[min(last, starts[batch.spans[span + 1, DOCUMENT]])]]
        prefetch(inputs.documents.address + row * inputs.documents.stride, inputs.row_bytes)


@helper(_nrt=False)
def group_size(inputs: Inputs, batch: Batch, rate: Any, first: int, end: int) -> int:
    """How many neighbouring centres of a span can be learned at once."""
    repeated = repetition(batch.words, first, end)
    # A word takes an example's step once for each time that it is in the window.
    piled = rate * inputs.noise_copies * (1 + repeated * min(inputs.window, end - first))
    return steps_at_once(piled, repeated, GROUP)


@helper(_nrt=False)
def combine(
    inputs: Inputs,
    batch: Batch,
    subwords: Any,
    hidden: Hidden,
    strand: int,
    tags: int,
    centre: int,
    members: int,
    span: Any,
) -> tuple[int, int]:
    """Make each example's row. Returns the address of a list of all their inputs, and its length."""
    low = high = centre
    if inputs.window:
        for member in range(GROUP):
            own = centre + max(0, min(member, members - 1))
            reach = batch.reaches[uint64(own)]
            low, high = min(low, own - reach), max(high, own + reach + 1)
        low, high = max(low, span[0]), min(high, span[1])
    rows, count = address_of(batch.input_rows) + 8 * low, tags + high - low
    if tags:
        copy_bytes(chosen_at(inputs, strand) + 8 * tags, rows, 8 * (high - low))
        rows = chosen_at(inputs, strand)
    masks, shares = _at(hidden.masks, strand), _at(hidden.shares, strand)
    reaches = address_of(batch.reaches) + 4 * centre
    call_mark_windows(
        hidden.mark_windows, (masks, shares, count, tags, tags + centre - low, reaches, members)
    )
    if subwords is not None:
        _weigh(subwords, batch, hidden, strand, low, high)
    examples = hidden.rows + strand * GROUP * scratch_stride(inputs.row_bytes)
    scales = shares if hidden.combination == MEAN else hidden.ones
    entering = address_of(batch.input_rows) + 8 * min(centre + GROUP + inputs.window, span[1])
    entering = entering if inputs.window and not inputs.frozen_inputs else hidden.at_hand
    call_mix_rows(hidden.mix_rows, (examples, rows, count, _at(hidden.weights, strand), scales, entering))
    return rows, count


@helper(_nrt=False)
def spread(hidden: Hidden, strand: int, gradients: int, rows: int, count: int, upcoming: int) -> None:
    """As in word2vec, each input of a mean takes the whole gradient, and those of a sum share it."""
    scales = hidden.ones if hidden.combination == MEAN else _at(hidden.shares, strand)
    call_spread_steps(
        hidden.spread_steps, (gradients, rows, count, _at(hidden.masks, strand), scales, upcoming)
    )


@helper(_nrt=False)
def _at(array: np.ndarray, strand: int) -> Any:
    return address_of(array) + strand * array.strides[0]


@helper(_nrt=False)
def _weigh(subwords: Any, batch: Batch, hidden: Hidden, strand: int, low: int, high: int) -> None:
    """A word weighs as much as the rows that it stands for."""
    for member in range(GROUP):
        total = float32(0)
        for place in range(high - low):
            rows = float32(row_count(subwords, batch.words[low + place]))
            hidden.weights[strand, place, member] = weight = hidden.masks[strand, place, member] * rows
            total += weight
        hidden.shares[strand, member] = float32(1) / max(float32(1), total)
