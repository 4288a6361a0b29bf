"""The input rows of the words around a centre, and of the document that they are in.

With subwords, a word's rows are averaged once as it enters the window, and the change to that average
is added to each of them once as it leaves. In between it is trained like any plain row.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32, uint64

from embeddings.kernels.compiler import helper
from embeddings.kernels.learn.predict import AHEAD, padded
from embeddings.kernels.learn.rows import FROZEN, Table, add_scaled, borrow, locate, prefetch, set_scaled


class Inputs(NamedTuple):
    words: Table
    ngrams: Table
    documents: Table
    padding: Table  # one row, which stands for the words beyond a sentence's ends in a concatenation
    row_bytes: int
    window: int  # 0 where words are no input
    ngram_starts: np.ndarray  # by word, into ngram_rows; empty without subwords
    ngram_rows: np.ndarray
    tag_starts: np.ndarray  # by document, into tag_ids; empty without documents
    tag_ids: np.ndarray
    tag_rows: np.ndarray  # by tag id
    any_frozen: bool
    addresses: np.ndarray  # int64 scratch: the input row of each word in the batch
    chosen: np.ndarray  # int64 scratch: one example's input rows
    lent: np.ndarray  # int64 scratch: a tile's worth of addresses
    spares: int  # the address of a tile's worth of rows for frozen inputs
    ring: int  # the address of two rows for each word in the window: its average, now and on entry
    ring_mask: int


@helper(_nrt=False)
def enter(inputs: Inputs, words: np.ndarray, position: int) -> None:
    word, row_bytes = words[uint64(position)], inputs.row_bytes
    prefetch(locate(inputs.words, words[uint64(position + AHEAD)]), row_bytes)
    address = locate(inputs.words, word)
    if len(inputs.ngram_starts):
        starts, rows = inputs.ngram_starts, inputs.ngram_rows
        average = inputs.ring + (position & inputs.ring_mask) * 2 * padded(row_bytes)
        share = float32(1) / float32(row_count(inputs, word))
        set_scaled(average, borrow(address, inputs.spares, row_bytes), share, row_bytes)
        following = words[uint64(position + 1)]
        for entry in range(starts[following], starts[following + 1]):
            prefetch(locate(inputs.ngrams, rows[uint64(entry)]), row_bytes)
        for entry in range(starts[word], starts[word + 1]):
            ngram = borrow(locate(inputs.ngrams, rows[uint64(entry)]), inputs.spares, row_bytes)
            add_scaled(average, ngram, share, row_bytes)
        set_scaled(average + padded(row_bytes), average, float32(-1), row_bytes)
        address = average
    inputs.addresses[uint64(position)] = address


@helper(_nrt=False)
def leave(inputs: Inputs, words: np.ndarray, position: int) -> None:
    if len(inputs.ngram_starts):
        word, row_bytes, one = words[uint64(position)], inputs.row_bytes, float32(1)
        change = inputs.addresses[uint64(position)]
        add_scaled(change, change + padded(row_bytes), one, row_bytes)
        step_row(locate(inputs.words, word), change, one, row_bytes)
        for entry in range(inputs.ngram_starts[word], inputs.ngram_starts[word + 1]):
            step_row(locate(inputs.ngrams, inputs.ngram_rows[uint64(entry)]), change, one, row_bytes)


@helper(_nrt=False)
def row_count(inputs: Inputs, word: int) -> int:
    """How many table rows a word's input stands for."""
    starts = inputs.ngram_starts
    return 1 + starts[word + 1] - starts[word] if len(starts) else 1


@helper(_nrt=False)
def step_row(address: int, gradient: int, scale: float, row_bytes: int) -> None:
    if not address & FROZEN:
        add_scaled(address, gradient, scale, row_bytes)


@helper(_nrt=False)
def choose_tags(inputs: Inputs, document: int) -> int:
    """Put the document's rows at the head of `chosen`, and return their number."""
    if not len(inputs.tag_starts):
        return 0
    first, end = inputs.tag_starts[document], inputs.tag_starts[document + 1]
    for entry in range(first, end):
        inputs.chosen[entry - first] = locate(inputs.documents, inputs.tag_rows[inputs.tag_ids[entry]])
    return end - first
