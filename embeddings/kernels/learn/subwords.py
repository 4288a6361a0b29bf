"""Words made of n-grams.

A word's rows are averaged once as it enters the window, and the change to that average is added to each
of them once as it leaves. In between it is trained like any plain row. The most frequent words are held
like that for a whole job, which spares their n-grams, the ones that workers would fight over.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import float32, int64, uint64

from embeddings.kernels.compiler import helper, kernel
from embeddings.kernels.learn.merge import reconcile
from embeddings.kernels.learn.routines import scratch_stride
from embeddings.kernels.learn.rows import (
    RowAddresses,
    call_add_to_rows,
    call_subtract,
    call_sum_rows,
    copy_bytes,
    locate,
    prefetch,
)
from embeddings.kernels.learn.sampling import Batch


class Subwords(NamedTuple):
    words: RowAddresses
    ngrams: RowAddresses
    row_bytes: int
    starts: np.ndarray  # by word, into rows
    rows: np.ndarray  # of the table of n-grams
    held: int  # this many of the first words
    # Scratch rows in pairs, a word's average now and as it was: for the held words, then a ring for
    # the window.
    averages: np.ndarray
    ring_mask: int
    listed: np.ndarray  # int64 scratch: the addresses of one word's rows
    ones: int  # the address of as many floats
    sum_rows: int  # the addresses of these routines
    add_to_rows: int
    subtract: int


@helper(_nrt=False)
def row_count(subwords: Subwords, word: int) -> int:
    """How many table rows a word stands for."""
    return 1 + subwords.starts[word + 1] - subwords.starts[word]


@helper(_nrt=False)
def slide(subwords: Subwords, batch: Batch, window: Any, first: int, end: int) -> Any:
    """Make the window, a pair of positions in the batch, reach from `first` up to `end`."""
    words, row_bytes = batch.words, subwords.row_bytes
    for position in range(window[0], first):
        if words[position] >= subwords.held:
            average = batch.input_rows[position]
            call_subtract(subwords.subtract, (average, average + scratch_stride(row_bytes)))
            _spread(subwords, _list_rows(subwords, words[position]), average)
    for position in range(window[1], end):
        word, following = words[position], words[position + 1]
        pair = word if word < subwords.held else subwords.held + (position & subwords.ring_mask)
        batch.input_rows[position] = _average_at(subwords, pair)
        if word >= subwords.held:
            _take(subwords, word, pair)
        if following >= subwords.held:
            for place in range(_list_rows(subwords, following)):
                prefetch(subwords.listed[uint64(place)], row_bytes)
    return max(window[0], first), max(window[1], end)


@kernel(_nrt=False)
def hold_words(subwords: Subwords) -> None:
    for word in range(subwords.held):
        _take(subwords, word, word)


@kernel(_nrt=False, fastmath={"reassoc", "contract"})
def release_words(subwords: Subwords, pulls: np.ndarray) -> None:
    """Words that share n-grams have moved each other since they were taken, just as other workers have."""
    averages, spare = subwords.averages, subwords.held
    for word in range(subwords.held):
        count = _compose(subwords, word, _average_at(subwords, spare))
        reconcile(averages[spare, 0], averages[word, 0], averages[word, 1], pulls[0, word], pulls[1, word])
        _spread(subwords, count, _average_at(subwords, word))


@helper(_nrt=False)
def _average_at(subwords: Subwords, pair: int) -> int:
    return int64(subwords.averages.ctypes.data) + pair * 2 * scratch_stride(subwords.row_bytes)


@helper(_nrt=False)
def _list_rows(subwords: Subwords, word: int) -> int:
    first, count = subwords.starts[word] - 1, row_count(subwords, word)
    subwords.listed[0] = locate(subwords.words, word)
    for place in range(1, count):
        subwords.listed[uint64(place)] = locate(subwords.ngrams, subwords.rows[uint64(first + place)])
    return count


@helper(_nrt=False)
def _compose(subwords: Subwords, word: int, average: int) -> int:
    count, listed = _list_rows(subwords, word), int64(subwords.listed.ctypes.data)
    call_sum_rows(subwords.sum_rows, (average, listed, count, subwords.ones, float32(1) / float32(count)))
    return count


@helper(_nrt=False)
def _take(subwords: Subwords, word: int, pair: int) -> None:
    average = _average_at(subwords, pair)
    _compose(subwords, word, average)
    copy_bytes(average + scratch_stride(subwords.row_bytes), average, subwords.row_bytes)


@helper(_nrt=False)
def _spread(subwords: Subwords, count: int, change: int) -> None:
    call_add_to_rows(subwords.add_to_rows, (int64(subwords.listed.ctypes.data), count, change, float32(1)))
