"""From the bytes of a text to the rows of the input matrix that fastText would average for it.

A text ends at the token </s>, which stands for a line's end and counts as a word.
"""

from typing import NamedTuple

import numpy as np

from embeddings.kernels.fasttext.machine import (
    STRIDE,
    count_bits,
    fetch,
    first_bytes,
    helper,
    high_product,
    kernel,
    lowest_bit,
    space_bits,
)

END_OF_LINE, LABEL_PREFIX = b"</s>", b"__label__"
PADDING = b" " * STRIDE
KEY_BYTES = 23  # a token up to this long is its own key. No token holds a NUL, so zeros can fill it up.
UNKNOWN, IGNORED = -1, -2  # in place of a word's number. Labels are ignored.
LOW_HALF = 0xFFFFFFFF

_END_KEY = int.from_bytes(END_OF_LINE, "little")
_PREFIX_HEAD, _PREFIX_TAIL = int.from_bytes(LABEL_PREFIX[:8], "little"), LABEL_PREFIX[8]
_LONG = 1 << 8 * (KEY_BYTES - 16)  # marks the key of a longer token
_FNV_OFFSET, _FNV_PRIME, _WORD_FACTOR = 2166136261, 16777619, 116049371
_MIXERS = 0x2545F4914F6CDD1D, 0x5851F42D4C957F2D, 0x14057B7EF767814F
_OPENING, _CLOSING = b"<>"

Key = tuple[int, int, int]


class Dictionary(NamedTuple):
    # A hash table with a power of two of rows: a key in three columns, and then the entry's hash in the
    # high half of the fourth, and its number plus one in the low half.
    slots: np.ndarray
    spellings: bytes  # of all entries, and padding
    starts: np.ndarray  # of each entry's spelling
    # After pruning, for each 32 buckets: a bit for each that was kept, in the low half, and the number
    # kept before them in the high half. Otherwise empty.
    kept_bits: np.ndarray
    kept_rows: np.ndarray  # in the order of their buckets, and one to spare
    word_count: int
    bucket: int
    reciprocal: np.uint64  # (2**64 - 1) // bucket
    min_n: int
    max_n: int
    word_ngrams: int


class TextRoom(NamedTuple):
    """Scratch arrays whose length follows from a text's."""

    bounds: np.ndarray  # int64: each token's start and stop
    hashes: np.ndarray  # int32: of each word
    chains: np.ndarray  # uint64: the hash of the word n-gram that starts at each word
    rows: np.ndarray  # uint32: rows of the input matrix, or buckets that are to become such
    word: np.ndarray  # uint8: a word between < and >


def room_for(dictionary: Dictionary, length: int) -> TextRoom:
    tokens = length // 2 + 1
    ngram_sizes = max(0, dictionary.max_n - max(1, dictionary.min_n) + 1)
    return TextRoom(
        np.empty(2 * tokens, np.int64),
        np.empty(tokens, np.int32),
        np.empty(tokens, np.uint64),
        np.empty(tokens * dictionary.word_ngrams + (length + 2 * tokens) * ngram_sizes, np.uint32),
        np.empty(length + 3, np.uint8),
    )


@kernel
def fill_slots(slots: np.ndarray, spellings: bytes, starts: np.ndarray) -> None:
    """Entries come most frequent first, so frequent words are found at the first try."""
    for entry in range(len(starts) - 1):
        start, stop = starts[entry], starts[entry + 1]
        key = key_of(spellings, start, stop)
        slot = scatter(key) & (len(slots) - 1)
        while slots[slot, 3]:
            slot = (slot + 1) & (len(slots) - 1)
        fill_slot(slots, slot, key, hash_of(spellings, start, stop), entry + 1)


@kernel
def list_text_rows(dictionary: Dictionary, data: bytes, room: TextRoom) -> int:
    """Fill `room.rows` in fastText's order, and return their number."""
    rows, count, words = room.rows, 0, 0
    for token in range(find_tokens(data, 0, len(data) - STRIDE, room.bounds)):
        start, stop = room.bounds[2 * token], room.bounds[2 * token + 1]
        key = key_of(data, start, stop)
        number, code = look_up(dictionary, key, scatter(key), data, start, stop)
        if number >= 0:
            rows[count] = number
            count += 1
        if number != IGNORED:
            room.hashes[words] = code
            words += 1
        if ends_line(key):
            break
        if number != IGNORED and dictionary.max_n:
            listed = list_ngrams(dictionary, data, start, stop, room, count)
            count = buckets_to_rows(dictionary, rows, count, listed, count)
    listed = count
    for first in range(words):
        chain = widened(room.hashes[first])
        for last in range(first + 1, min(words, first + dictionary.word_ngrams)):
            chain = extended(chain, room.hashes[last])
            rows[listed] = bucket_for(dictionary, chain)
            listed += 1
    return buckets_to_rows(dictionary, rows, count, listed, count)


@kernel
def list_word_ngrams(dictionary: Dictionary, data: bytes, room: TextRoom) -> int:
    return buckets_to_rows(dictionary, room.rows, 0, list_ngrams(dictionary, data, 0, len(data), room, 0), 0)


@kernel
def hash_bytes(data: bytes) -> int:
    return hash_of(data, 0, len(data))


@helper
def find_tokens(data: bytes, start: int, stop: int, bounds: np.ndarray) -> int:
    """Fill `bounds`, and return the number of tokens. Word lengths cost no mispredicted branch here."""
    one = np.uint64(1)
    edges, was_space = np.uint64(0), one
    for position in range(start, stop + 1, STRIDE):
        spaces = space_bits(data, position)
        if stop - position < STRIDE:
            spaces |= ~np.uint64(0) << np.uint64(stop - position)
        changes = spaces ^ (spaces << one | was_space)
        was_space = spaces >> np.uint64(STRIDE - 1)
        while changes:
            bounds[edges] = position + lowest_bit(changes)
            edges += one
            changes &= changes - one
    return np.int64(edges) // 2  # type: ignore[return-value]


@helper
def key_of(data: bytes, start: int, stop: int) -> Key:
    if stop - start <= KEY_BYTES:
        return first_bytes(data, start, stop - start)
    first, second, _ = first_bytes(data, start, 16)
    return first, second, hash_of(data, start, stop) | _LONG


@helper
def scatter(key: Key) -> int:
    """32 bits, of which the lowest say where the search for a key starts."""
    mixed = (key[0] * _MIXERS[0]) ^ (key[1] * _MIXERS[1]) ^ (key[2] * _MIXERS[2])
    return ((mixed ^ (mixed >> 32)) * _MIXERS[0] >> 32) & LOW_HALF


@helper
def ends_line(key: Key) -> bool:
    return key[0] == _END_KEY


@helper
def holds(slots: np.ndarray, slot: int, key: Key) -> bool:
    row = np.uint64(slot)  # which spares numba's test for a negative index
    return (slots[row, 0] ^ key[0]) | (slots[row, 1] ^ key[1]) | (slots[row, 2] ^ key[2]) == 0


@helper
def fill_slot(slots: np.ndarray, slot: int, key: Key, code: int, value: int) -> None:
    slots[slot, 0], slots[slot, 1], slots[slot, 2] = key
    slots[slot, 3] = code << 32 | value


@helper
def look_up(
    dictionary: Dictionary, key: Key, home: int, data: bytes, start: int, stop: int
) -> tuple[int, int]:
    """The token's number, and its hash in the low half of the second result."""
    slots, is_short = dictionary.slots, stop - start <= KEY_BYTES
    slot = home & (len(slots) - 1)
    while slots[np.uint64(slot), 3]:
        entry = slots[np.uint64(slot), 3]
        number = (entry & LOW_HALF) - 1
        if holds(slots, slot, key) and (is_short or _is_spelled(dictionary, number, data, start, stop)):
            return number if number < dictionary.word_count else IGNORED, entry >> 32
        slot = (slot + 1) & (len(slots) - 1)
    # A file does not record its label prefix, so fastText goes by the usual one for tokens that it lacks.
    if key[0] == _PREFIX_HEAD and key[1] & 0xFF == _PREFIX_TAIL:
        return IGNORED, 0
    return UNKNOWN, hash_of(data, start, stop) if is_short else key[2]


@helper
def hash_of(data: bytes, start: int, stop: int) -> int:
    code = _FNV_OFFSET
    for position in range(start, stop):
        code = _hashed(code, data[np.uint64(position)])
    return code & LOW_HALF


@helper
def list_ngrams(
    dictionary: Dictionary, data: bytes, start: int, stop: int, room: TextRoom, count: int
) -> int:
    """Append the buckets of a token's character n-grams to `room.rows`. Returns the new count."""
    word, length = room.word, stop - start + 2
    for offset in range(stop - start):
        word[offset + 1] = data[np.uint64(start + offset)]
    word[0], word[length - 1], word[length] = _OPENING, _CLOSING, 0
    for first in range(length):
        if _is_inside_character(word, first):
            continue
        code, position, size = _FNV_OFFSET, first, 0
        while position < length and size < dictionary.max_n:
            code = _hashed(code, word[np.uint64(position)])
            position += 1
            if _is_inside_character(word, position):
                continue
            size += 1
            if size >= dictionary.min_n and (size > 1 or (first > 0 and position < length)):
                room.rows[np.uint64(count)] = bucket_for(dictionary, np.uint64(code & LOW_HALF))
                count += 1
    return count


@helper
def bucket_for(dictionary: Dictionary, code: np.uint64) -> np.uint64:
    """The remainder, without a slow division. By the reciprocal, the quotient is right or one too small."""
    size = np.uint64(dictionary.bucket)
    rest = code - high_product(code, dictionary.reciprocal) * size
    bucket = min(rest, rest - size)
    if len(dictionary.kept_bits):
        fetch(dictionary.kept_bits, bucket >> np.uint64(5))
    return bucket


@helper
def buckets_to_rows(dictionary: Dictionary, rows: np.ndarray, first: int, stop: int, count: int) -> int:
    """Write the rows of the buckets in rows[first:stop] from `count` on, but for the pruned ones.

    Returns the new count.
    """
    if not len(dictionary.kept_bits):
        for offset in range(stop - first):
            rows[np.uint64(count + offset)] = dictionary.word_count + rows[np.uint64(first + offset)]
        return count + stop - first
    one = np.uint64(1)
    for place in range(first, stop):
        bucket = np.uint64(rows[np.uint64(place)])
        group, bit = dictionary.kept_bits[bucket >> np.uint64(5)], one << (bucket & np.uint64(31))
        rank = (group >> np.uint64(32)) + np.uint64(count_bits(group & (bit - one)))
        rows[np.uint64(count)] = dictionary.kept_rows[rank]  # and written over, if it was pruned
        count += count_bits(group & bit)
    return count


@helper
def widened(code: int) -> np.uint64:
    """fastText keeps a word's hash as a signed 32-bit number, and so extends its sign."""
    return np.uint64(np.int64(code))


@helper
def extended(chain: np.uint64, code: int) -> np.uint64:
    """The hash of a word n-gram with one more word."""
    return chain * np.uint64(_WORD_FACTOR) + widened(code)


@helper
def _hashed(code: int, byte: int) -> int:
    """One step of FNV-1a, of which the low half counts. fastText reads the byte as signed."""
    return (code ^ np.int64(np.int8(byte))) * _FNV_PRIME  # type: ignore[return-value]


@helper
def _is_inside_character(word: np.ndarray, position: int) -> bool:
    return word[np.uint64(position)] & 0xC0 == 0x80


@helper
def _is_spelled(dictionary: Dictionary, number: int, data: bytes, start: int, stop: int) -> bool:
    stored = dictionary.starts[number]
    if dictionary.starts[number + 1] - stored != stop - start:
        return False
    differences = 0
    for offset in range(stop - start):
        differences |= dictionary.spellings[np.uint64(stored + offset)] ^ data[np.uint64(start + offset)]
    return differences == 0
