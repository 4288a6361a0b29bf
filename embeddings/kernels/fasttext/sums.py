"""The sum of a text's rows, in whichever order is quickest.

Most of the time goes on waiting for memory. So each step is taken for a block of tokens, and asks for what
the next step will read.
"""

import math
from typing import NamedTuple

import numpy as np

from embeddings.kernels.fasttext.machine import add_in_order, fetch, fetch_whole, helper, kernel
from embeddings.kernels.fasttext.tokens import (
    IGNORED,
    KEY_BYTES,
    LOW_HALF,
    Dictionary,
    Key,
    TextRoom,
    bucket_for,
    buckets_to_rows,
    ends_line,
    extended,
    fill_slot,
    find_tokens,
    holds,
    key_of,
    list_ngrams,
    look_up,
    scatter,
    widened,
)

TOKEN_BLOCK = 128
REPEAT_BINS = 256
_ROW_BLOCK = 32  # rows that are asked for while as many are added
_ROUNDING = 2.0**-24  # of a float32


class Memo(NamedTuple):
    """The sums of the words seen last, each with its character n-grams. A new word takes an old one's place.

    A sum is the same whether it is remembered or made anew, so no result depends on earlier texts. Both
    tables have a power of two of rows, and then TOKEN_BLOCK more, in which a block's new words are summed.
    """

    # As the dictionary's, but the low half of the last column is 0 for a label, and for a word one more than
    # the number of rows in its sum.
    slots: np.ndarray
    sums: np.ndarray


class BlockRoom(NamedTuple):
    """Scratch arrays. All but the last have TOKEN_BLOCK rows."""

    keys: np.ndarray  # each token's key in three columns, and where the search for it starts
    slots: np.ndarray  # uint32: where each token's sum is in the memo
    new: np.ndarray  # the places of the tokens that the memo lacks
    numbers: np.ndarray  # of those tokens
    ends: np.ndarray  # of those tokens' lists of rows
    repeats: np.ndarray  # REPEAT_BINS counts


def block_room() -> BlockRoom:
    keys, slots = np.empty((TOKEN_BLOCK, 4), np.int64), np.empty(TOKEN_BLOCK, np.uint32)
    new, numbers, ends = np.empty((3, TOKEN_BLOCK), np.int64)
    return BlockRoom(keys, slots, new, numbers, ends, np.empty(REPEAT_BINS, np.int32))


@kernel
def sum_rows(table: np.ndarray, rows: np.ndarray, total: np.ndarray) -> None:
    _add_rows(table, rows, 0, len(rows), len(rows), total)


@helper
def sum_text(
    dictionary: Dictionary,
    table: np.ndarray,
    memo: Memo,
    room: TextRoom,
    block: BlockRoom,
    data: bytes,
    start: int,
    stop: int,
    total: np.ndarray,
) -> tuple[int, float]:
    """Fill `total`. Returns the number of rows in it, and how far from fastText's it may be, relatively."""
    total[:] = 0
    tokens = find_tokens(data, start, stop, room.bounds)
    searched = memo.slots[: len(memo.slots) - TOKEN_BLOCK] if dictionary.max_n else dictionary.slots
    words = added = listed = 0
    for first in range(0, tokens, TOKEN_BLOCK):
        bounds = room.bounds[2 * first : 2 * min(tokens, first + TOKEN_BLOCK)]
        size, is_last = _make_keys(data, bounds, block.keys, searched)
        if dictionary.max_n:
            new = _sum_new_words(dictionary, table, memo, room, block, data, bounds, size)
            words, added = _add_word_sums(memo, room, block, size, words, added, total)
            _remember(memo, block, bounds, new)
        else:
            words, listed = _list_words(dictionary, table, room, block, data, bounds, size, words, listed)
        if is_last:
            break
    listed = _list_word_ngrams(dictionary, table, room, words, listed)
    error = _rounding_error(dictionary, room, tokens, words, block.repeats)
    _add_rows(table, room.rows, 0, listed, listed, total)
    return added + listed, error


@helper
def _make_keys(data: bytes, bounds: np.ndarray, keys: np.ndarray, slots: np.ndarray) -> tuple[int, bool]:
    """Returns how many of the block's tokens count, and whether the last of them ends the text."""
    for place in range(len(bounds) // 2):
        key = key_of(data, bounds[np.uint64(2 * place)], bounds[np.uint64(2 * place + 1)])
        home = scatter(key)
        keys[place, 0], keys[place, 1], keys[place, 2] = key
        keys[place, 3] = home
        fetch(slots, home & (len(slots) - 1))
        if ends_line(key):
            return place + 1, True
    return len(bounds) // 2, False


@helper
def _token(block: BlockRoom, bounds: np.ndarray, place: int) -> tuple[Key, int, int, int]:
    """Its key, where the search for that starts, and its own start and stop."""
    keys, row, edge = block.keys, np.uint64(place), np.uint64(2 * place)
    return (keys[row, 0], keys[row, 1], keys[row, 2]), keys[row, 3], bounds[edge], bounds[edge + np.uint64(1)]


@helper
def _list_words(
    dictionary: Dictionary,
    table: np.ndarray,
    room: TextRoom,
    block: BlockRoom,
    data: bytes,
    bounds: np.ndarray,
    size: int,
    words: int,
    listed: int,
) -> tuple[int, int]:
    """Append the block's hashes and rows, and return the new numbers of both."""
    for place in range(size):
        key, home, start, stop = _token(block, bounds, place)
        number, code = look_up(dictionary, key, home, data, start, stop)
        room.hashes[np.uint64(words)], room.rows[np.uint64(listed)] = code, number
        fetch(table, max(number, 0))
        words += number != IGNORED
        listed += number >= 0
    return words, listed


@helper
def _sum_new_words(
    dictionary: Dictionary,
    table: np.ndarray,
    memo: Memo,
    room: TextRoom,
    block: BlockRoom,
    data: bytes,
    bounds: np.ndarray,
    size: int,
) -> int:
    """Fill `block.slots`, and sum the words that the memo lacks in its spare rows. Returns their number."""
    spare, new = len(memo.slots) - TOKEN_BLOCK, 0
    for place in range(size):
        key, home, _, _ = _token(block, bounds, place)
        is_new = not holds(memo.slots, home & (spare - 1), key)
        block.slots[place] = spare + new if is_new else home & (spare - 1)
        block.new[np.uint64(new)] = place
        new += is_new
        fetch(memo.sums, home & (spare - 1))
        fetch(dictionary.slots, is_new * (home & (len(dictionary.slots) - 1)))
    listed = 0
    for word in range(new):
        key, home, start, stop = _token(block, bounds, block.new[word])
        block.numbers[word], code = look_up(dictionary, key, home, data, start, stop)
        fill_slot(memo.slots, spare + word, key, code, int(block.numbers[word] != IGNORED))
        listed += 1  # a place for the word's own row
        if block.numbers[word] != IGNORED and not ends_line(key):
            listed = list_ngrams(dictionary, data, start, stop, room, listed)
        block.ends[word] = listed
    first = listed = 0
    for word in range(new):
        room.rows[listed] = block.numbers[word]
        listed += block.numbers[word] >= 0
        listed = buckets_to_rows(dictionary, room.rows, first + 1, block.ends[word], listed)
        first, block.ends[word] = block.ends[word], listed
    first = 0
    for word in range(new):
        memo.sums[spare + word] = 0
        _add_rows(table, room.rows, first, block.ends[word], listed, memo.sums[spare + word])
        memo.slots[spare + word, 3] += block.ends[word] - first
        first = block.ends[word]
    return new


@helper
def _add_word_sums(
    memo: Memo, room: TextRoom, block: BlockRoom, size: int, words: int, added: int, total: np.ndarray
) -> tuple[int, int]:
    """Append the block's hashes too. Returns the new numbers of words and of rows."""
    for place in range(size):
        entry = memo.slots[block.slots[place], 3]
        is_word = entry & LOW_HALF > 0
        room.hashes[np.uint64(words)] = entry >> 32
        words += is_word
        added += (entry & LOW_HALF) - is_word
    _add_rows(memo.sums, block.slots, 0, size, size, total)
    return words, added


@helper
def _remember(memo: Memo, block: BlockRoom, bounds: np.ndarray, new: int) -> None:
    """Only now, since the block may have needed a sum that this replaces."""
    spare = len(memo.slots) - TOKEN_BLOCK
    for word in range(new):
        _, home, start, stop = _token(block, bounds, block.new[word])
        if stop - start <= KEY_BYTES:  # a longer word's key may be another's too
            source, slot = np.uint64(spare + word), np.uint64(home & (spare - 1))
            for column in range(memo.slots.shape[1]):
                memo.slots[slot, column] = memo.slots[source, column]
            for column in range(memo.sums.shape[1]):
                memo.sums[slot, column] = memo.sums[source, column]


@helper
def _list_word_ngrams(
    dictionary: Dictionary, table: np.ndarray, room: TextRoom, words: int, count: int
) -> int:
    """Append the rows of all pairs, then of all triples, and so on. Returns the new count."""
    listed, is_pruned = count, len(dictionary.kept_bits) > 0
    for first in range(words):
        room.chains[first] = widened(room.hashes[first])
    for reach in range(1, min(dictionary.word_ngrams, words)):
        for first in range(words - reach):
            room.chains[first] = extended(room.chains[first], room.hashes[np.uint64(first + reach)])
            room.rows[np.uint64(listed)] = bucket = bucket_for(dictionary, room.chains[first])
            listed += 1
            if not is_pruned:
                fetch(table, dictionary.word_count + np.int64(bucket))
    return buckets_to_rows(dictionary, room.rows, count, listed, count)


@helper(forceinline=False)
def _add_rows(
    table: np.ndarray, rows: np.ndarray, first: int, stop: int, end: int, total: np.ndarray
) -> None:
    """Add rows[first:stop]. Calls follow each other through rows[:end], and each asks for the next's rows."""
    for place in range(min(_ROW_BLOCK, end) if first == 0 else 0):
        fetch_whole(table, rows[place])
    for start in range(first, stop, _ROW_BLOCK):
        until = min(start + _ROW_BLOCK, stop)
        for place in range(start + _ROW_BLOCK, min(until + _ROW_BLOCK, end)):
            fetch_whole(table, rows[np.uint64(place)])
        add_in_order(table, rows, start, until, total)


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
    for word in range(words):
        cell = np.uint64(room.hashes[word] & (REPEAT_BINS - 1))
        squares += 2 * repeats[cell] + 1
        repeats[cell] += 1
    if dictionary.max_n:  # a token may repeat one n-gram from end to end
        for token in range(tokens):
            longest = max(longest, room.bounds[2 * token + 1] - room.bounds[2 * token])
    return _ROUNDING * (16 + 1.5 * math.sqrt(squares * float(dictionary.word_ngrams) + longest**2))
