"""Turn passages into pairs of bags of words. Every random choice of a text encoder's training is made here.

A span is cut out of a passage, and has to find the rest of it: the inverse cloze task (Lee et al., 2019).
A choice is a hash of the seed and the example's number.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import float32, int64, uint64

from embeddings.kernels.compiler import helper, kernel
from embeddings.kernels.learn.sampling import STRIDE, mix

# Columns of the table of examples. The last two are equal, unless the example is a pair of the user's.
START, STOP, QUESTION_START, QUESTION_STOP = range(4)
LONGEST_PASSAGE = 512  # tokens
# The shortest and the longest of each kind of span, unless that is over half of its passage. A text tends to
# open with its title or its subject, which is the nearest that it has to a query.
SPAN, OPENING = (16, 64), (10, 24)
SPANS_FOR_AN_OPENING = 3


class Passages(NamedTuple):
    ids: np.ndarray
    rows: np.ndarray  # int32, by id + 1: the model's row, or -1
    examples: np.ndarray


class BagPairs(NamedTuple):
    """Bag 2n is the query of example n, and bag 2n + 1 its answer. Each word of a batch has a slot."""

    starts: np.ndarray  # int64 offsets into the entries, by bag
    slots: np.ndarray  # int32, by entry
    weights: np.ndarray  # float32, by entry: 1 + log(count)
    identities: np.ndarray  # uint64, by bag: equal for spans, and for whole passages, of the same words
    words: np.ndarray  # int32 rows, by slot
    entries: np.ndarray  # int32, by row: the word's latest entry. It is checked, so it is never cleared


@kernel(_nrt=False)
def fill_bags(text: Passages, chosen: np.ndarray, seed: Any, bags: BagPairs) -> tuple[int, int]:
    """Two bags for each of the `chosen` examples. Returns the numbers of slots and of known tokens."""
    words = known = bags.starts[0] = 0
    for number in range(len(chosen)):
        example, state = text.examples[chosen[number]], mix(seed + STRIDE * uint64(chosen[number] + 1))
        start, stop = _stretch(example[START], example[STOP], LONGEST_PASSAGE, mix(state + STRIDE))
        if example[QUESTION_START] < example[QUESTION_STOP]:
            first, last = _stretch(example[QUESTION_START], example[QUESTION_STOP], LONGEST_PASSAGE, state)
        else:
            first, last = _span(start, stop, state)
            for place in range(start, stop):
                known += text.rows[text.ids[place] + 1] >= 0
        words = _fill(text, first, last, last, last, bags, 2 * number, words)
        # A passage of one word has no rest, and stands for itself.
        words = _fill(
            text, start, stop, first, last if stop - start > 1 else first, bags, 2 * number + 1, words
        )
    return words, known


@helper(_nrt=False, forceinline=False)
def _fill(
    text: Passages, start: int, stop: int, cut: int, until: int, bags: BagPairs, bag: int, words: int
) -> int:
    """One bag, of the tokens from `start` to `stop`, less those from `cut` to `until`."""
    opening = filled = bags.starts[bag]
    identity = uint64(0)
    for place in range(start, stop):
        row = text.rows[text.ids[place] + 1]
        if row < 0:
            continue
        identity += mix(STRIDE * uint64(row + 1))
        if cut <= place < until:
            continue
        entry = bags.entries[row]
        has_slot = entry < filled and bags.words[bags.slots[entry]] == row
        if has_slot and entry >= opening:
            bags.weights[entry] += float32(1)
            continue
        slot = bags.slots[entry] if has_slot else words
        words += not has_slot
        bags.words[slot], bags.entries[row] = row, filled
        bags.slots[filled], bags.weights[filled] = slot, float32(1)
        filled += 1
    for entry in range(opening, filled):
        if bags.weights[entry] > 1:
            bags.weights[entry] = float32(1) + np.log(bags.weights[entry])
    bags.starts[bag + 1], bags.identities[bag] = filled, identity
    return words


@helper(_nrt=False)
def _span(start: int, stop: int, state: Any) -> tuple[int, int]:
    is_opening = _below(SPANS_FOR_AN_OPENING, mix(state - STRIDE)) == 0
    shortest, longest = OPENING if is_opening else SPAN
    length = shortest + _below(longest - shortest + 1, mix(state - STRIDE - STRIDE))
    length = max(1, min(length, (stop - start) // 2))
    return _stretch(start, start + length if is_opening else stop, length, state)


@helper(_nrt=False)
def _stretch(start: int, stop: int, longest: int, state: Any) -> tuple[int, int]:
    length = min(stop - start, longest)
    first = start + _below(stop - start - length + 1, state)
    return first, first + length


@helper(_nrt=False)
def _below(limit: int, state: Any) -> Any:
    return int64(state % uint64(limit))
