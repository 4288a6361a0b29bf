"""The sum of a text's rows, in whichever order is quickest."""

import math
from typing import NamedTuple

import numpy as np

from embeddings.kernels.fasttext.machine import add_in_order, fetch, helper, kernel
from embeddings.kernels.fasttext.tokens import (
    IGNORED,
    KEY_BYTES,
    LOW_HALF,
    Dictionary,
    Key,
    TextRoom,
    bracket,
    ends_line,
    extended,
    fill_slot,
    find_tokens,
    holds,
    key_of,
    list_bucket,
    list_ngrams,
    look_up,
    scatter,
    widened,
)
from embeddings.kernels.simd import FLOAT_BYTES, LINE_BYTES

TOKEN_BLOCK = 64  # tokens whose slots are asked for before the first is read
NGRAM_BLOCK = 64  # places in a word whose n-grams are listed before they are added
REPEAT_BINS = 256
_ROUNDING = 2.0**-24  # of a float32
_ROW_BLOCK = 32  # rows that are asked for while as many are added
_LINE_FLOATS = LINE_BYTES // FLOAT_BYTES


class Memo(NamedTuple):
    """The sums of the words seen last, each with its character n-grams. A new word takes an old one's place.

    A sum is the same whether it is remembered or made anew, so no result depends on earlier texts.
    """

    # As the dictionary's, with the number of rows in the sum for the entry's number. There is one more than
    # a power of two: the last serves the tokens that are too long to be a key.
    slots: np.ndarray
    sums: np.ndarray
    keys: np.ndarray  # scratch: a block of tokens' keys, and where the search for each starts
    ngram_rows: np.ndarray  # scratch
    repeats: np.ndarray  # scratch: a count for each of REPEAT_BINS


@kernel
def sum_rows(table: np.ndarray, rows: np.ndarray, total: np.ndarray) -> None:
    _add_rows(table, rows, len(rows), total)


@helper
def sum_text(
    dictionary: Dictionary,
    table: np.ndarray,
    memo: Memo,
    room: TextRoom,
    data: bytes,
    start: int,
    stop: int,
    total: np.ndarray,
) -> tuple[int, float]:
    """Fill `total`. Returns the number of rows in it, and how far from fastText's it may be, relatively."""
    total[:] = 0
    tokens = find_tokens(data, start, stop, room.bounds)
    if dictionary.max_n:
        words, count = _add_spelled_words(dictionary, table, memo, room, data, tokens, total)
    else:
        words, count = _add_whole_words(dictionary, table, memo.keys, room, data, tokens, total)
    for first in range(words):
        room.chains[first] = widened(room.hashes[first])
    for reach in range(1, min(dictionary.word_ngrams, words)):
        listed = 0
        for first in range(words - reach):
            room.chains[first] = extended(room.chains[first], room.hashes[np.uint64(first + reach)])
            listed = list_bucket(dictionary, room.chains[first], room.rows, listed)
        _add_rows(table, room.rows, listed, total)
        count += listed
    return count, _rounding_error(dictionary, room, tokens, words, memo.repeats)


@helper
def _rounding_error(
    dictionary: Dictionary, room: TextRoom, tokens: int, words: int, repeats: np.ndarray
) -> float:
    """A generous estimate of how far two orders of adding a text's rows differ.

    Different rows round at random, but a row that is repeated rounds the same way each time. So the error
    grows as the root of the sum of the words' squared counts, which counting by hash can only overstate.
    """
    repeats[:] = 0
    squares = longest = 0
    for code in room.hashes[:words]:
        squares += 2 * repeats[code & (REPEAT_BINS - 1)] + 1
        repeats[code & (REPEAT_BINS - 1)] += 1
    if dictionary.max_n:  # a token may repeat one n-gram from end to end
        for token in range(tokens):
            longest = max(longest, room.bounds[2 * token + 1] - room.bounds[2 * token])
    return _ROUNDING * (16 + 1.5 * math.sqrt(squares * float(dictionary.word_ngrams) + longest**2))


@helper
def _add_whole_words(
    dictionary: Dictionary,
    table: np.ndarray,
    keys: np.ndarray,
    room: TextRoom,
    data: bytes,
    tokens: int,
    total: np.ndarray,
) -> tuple[int, int]:
    """Returns the numbers of words and of rows."""
    words = count = 0
    for token in range(tokens):
        if token % TOKEN_BLOCK == 0:
            _make_keys(data, room.bounds, token, tokens, keys, dictionary.slots, len(dictionary.slots) - 1)
        key, home = _key_made(keys, token)
        number, code = look_up(
            dictionary, key, home, data, room.bounds[2 * token], room.bounds[2 * token + 1]
        )
        room.hashes[np.uint64(words)], room.rows[np.uint64(count)] = code, number
        words += number != IGNORED
        count += number >= 0
        if ends_line(key):
            break
    _add_rows(table, room.rows, count, total)
    return words, count


@helper
def _add_spelled_words(
    dictionary: Dictionary,
    table: np.ndarray,
    memo: Memo,
    room: TextRoom,
    data: bytes,
    tokens: int,
    total: np.ndarray,
) -> tuple[int, int]:
    """As `_add_whole_words`, for a model with character n-grams."""
    words = count = waiting = 0
    spare = len(memo.slots) - 1
    for token in range(tokens):
        if token % TOKEN_BLOCK == 0:
            _make_keys(data, room.bounds, token, tokens, memo.keys, memo.slots, spare - 1)
        key, home = _key_made(memo.keys, token)
        start, stop = room.bounds[2 * token], room.bounds[2 * token + 1]
        slot = home & (spare - 1) if stop - start <= KEY_BYTES else spare
        if slot == spare or not holds(memo.slots, slot, key):
            number, code = look_up(dictionary, key, home, data, start, stop)
            if number == IGNORED:
                if ends_line(key):
                    break
                continue
            if memo.slots[slot, 0]:  # the sum that is replaced may be among those that wait
                _add_rows(memo.sums, room.rows, waiting, total)
                waiting = 0
            length = 0 if ends_line(key) else bracket(data, start, stop, room.word)
            parts = _sum_word(dictionary, table, number, room.word, length, memo.ngram_rows, memo.sums[slot])
            fill_slot(memo.slots, slot, key, code, parts)
        entry = memo.slots[np.uint64(slot), 3]
        fetch(memo.sums, slot, 0)
        room.hashes[np.uint64(words)], room.rows[np.uint64(waiting)] = entry >> 32, slot
        words += 1
        waiting += 1
        count += entry & LOW_HALF
        if ends_line(key):
            break
    _add_rows(memo.sums, room.rows, waiting, total)
    return words, count


@helper
def _sum_word(
    dictionary: Dictionary,
    table: np.ndarray,
    number: int,
    word: np.ndarray,
    length: int,
    rows: np.ndarray,
    total: np.ndarray,
) -> int:
    total[:] = 0
    rows[0] = number
    count, listed = 0, int(number >= 0)
    for begin in range(0, max(length, 1), NGRAM_BLOCK):
        listed = list_ngrams(dictionary, word, length, begin, min(begin + NGRAM_BLOCK, length), rows, listed)
        _add_rows(table, rows, listed, total)
        count += listed
        listed = 0
    return count


@helper
def _make_keys(
    data: bytes, bounds: np.ndarray, first: int, tokens: int, keys: np.ndarray, slots: np.ndarray, mask: int
) -> None:
    for place in range(min(TOKEN_BLOCK, tokens - first)):
        edge = 2 * (first + place)
        key = key_of(data, bounds[np.uint64(edge)], bounds[np.uint64(edge + 1)])
        home = scatter(key)
        keys[place, 0], keys[place, 1], keys[place, 2] = key
        keys[place, 3] = home
        fetch(slots, home & mask, 0)


@helper
def _key_made(keys: np.ndarray, token: int) -> tuple[Key, int]:
    place = np.uint64(token & (TOKEN_BLOCK - 1))
    return (keys[place, 0], keys[place, 1], keys[place, 2]), keys[place, 3]


@helper(forceinline=False)
def _add_rows(table: np.ndarray, rows: np.ndarray, count: int, total: np.ndarray) -> None:
    width = table.shape[1]
    if width <= _LINE_FLOATS:  # so little is done with each that the processor reads far ahead by itself
        add_in_order(table, rows, 0, count, total)
        return
    for first in range(-_ROW_BLOCK, count, _ROW_BLOCK):
        stop = min(first + _ROW_BLOCK, count)
        for place in range(stop, min(stop + _ROW_BLOCK, count)):
            for column in range(0, width, _LINE_FLOATS):
                fetch(table, rows[np.uint64(place)], column)
            fetch(table, rows[np.uint64(place)], width - 1)
        if first >= 0:
            add_in_order(table, rows, first, stop, total)
