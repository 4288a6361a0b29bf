"""Splitting UTF-8 bytes into chunks, and numbering the distinct ones.

A chunk is a run between ASCII whitespace. On request, a run that is all ASCII is cut further into
its words, by the rules that Unicode Standard Annex 29 has for those characters.
"""

import string
from typing import NamedTuple

import numpy as np

from embeddings.kernels.compiler import helper, kernel

# The ASCII characters at which str.split() splits, and a byte that UTF-8 never holds.
SEPARATORS = b" \n\t\r\x0b\x0c\x1c\x1d\x1e\x1f\xff"

_SPACE, _LETTER, _DIGIT, _UNDERSCORE = 1, 2, 4, 8
_JOINS = 4  # a kind shifted left by this marks the punctuation that joins two characters of that kind
_KINDS = np.zeros(256, np.uint8)
_KINDS[list(SEPARATORS)] = _SPACE
_KINDS[list(string.ascii_letters.encode())] = _LETTER
_KINDS[list(string.digits.encode())] = _DIGIT
_KINDS[ord("_")] = _UNDERSCORE
_KINDS[list(b".':")] |= _LETTER << _JOINS
_KINDS[list(b".',;")] |= _DIGIT << _JOINS
_MULTIPLIER = 0x2545F4914F6CDD1D
_LOW_BITS = 0xFFFFFFFF


class ChunkTable(NamedTuple):
    slots: np.ndarray  # int64, a power of two long: 31 bits of hash, then the chunk's number plus one
    starts: np.ndarray  # int64 offsets into text
    text: np.ndarray  # uint8: each chunk, followed by a line feed


@kernel
def number_chunks(
    data: np.ndarray,
    sentence_end: int,
    split_words: bool,
    table: ChunkTable,
    known: int,
    numbers: np.ndarray,
    ends: np.ndarray,
) -> tuple[int, int, int]:
    """Fill `numbers` with each chunk's number, and `ends` with their count at each `sentence_end` byte.

    `data` must end with a separator, and the table must have room for every chunk to be new.
    Returns how many numbers and ends were written, and how many chunks the table now knows.
    """
    slots, starts, text = table
    mask = len(slots) - 1
    position = ascii_until = count = sentences = 0
    while position < len(data):
        start = position
        if _kind(data, start) == _SPACE:
            if _at(data, start) == sentence_end:
                ends[sentences] = count
                sentences += 1
            position += 1
            continue
        code = bits = 0
        if start >= ascii_until:
            while _kind(data, position) != _SPACE:
                bits |= _at(data, position)
                code = (code + _at(data, position) + 1) * _MULTIPLIER
                position += 1
            if split_words and bits < 128:
                ascii_until = position
        if start < ascii_until:
            position, code, kinds = _scan_word(data, start)
            if not kinds & (_LETTER | _DIGIT):
                position = max(position, start + 1)
                continue

        code = (((code ^ (code >> 29)) * _MULTIPLIER) >> 32) & 0x7FFFFFFF
        slot, length, number = code & mask, position - start, known
        while _at(slots, slot):
            entry = _at(slots, slot)
            number = (entry & _LOW_BITS) - 1
            stored = _at(starts, number)
            if entry >> 32 == code and _is_stored(text, stored, data, start, length):
                break
            slot = (slot + 1) & mask
        else:
            number, stored = known, starts[known]
            for offset in range(length):
                text[stored + offset] = data[start + offset]
            text[stored + length] = 10
            known += 1
            starts[known] = stored + length + 1
            slots[slot] = (code << 32) | known
        numbers[count] = number
        count += 1
    return count, sentences, known


@kernel
def move_slots(old: np.ndarray, new: np.ndarray) -> None:
    mask = len(new) - 1
    for entry in old:
        if entry:
            slot = (entry >> 32) & mask
            while new[slot]:
                slot = (slot + 1) & mask
            new[slot] = entry


@helper
def _scan_word(data: np.ndarray, position: int) -> tuple[int, int, int]:
    """Where the word ends, its hash, and the kinds of character in it."""
    code = kinds = previous = 0
    while True:
        kind = _kind(data, position)
        if not kind & (_LETTER | _DIGIT | _UNDERSCORE):
            joinable = (kind >> _JOINS) & previous
            if not joinable or not joinable & _kind(data, position + 1):
                return position, code, kinds
        code = (code + _at(data, position) + 1) * _MULTIPLIER
        kinds |= kind
        previous = kind
        position += 1


@helper
def _is_stored(text: np.ndarray, stored: int, data: np.ndarray, start: int, length: int) -> bool:
    """No chunk holds a line feed, so the comparison cannot run past the end of the stored one."""
    offset = 0
    while offset < length and _at(text, stored + offset) == _at(data, start + offset):
        offset += 1
    return offset == length and _at(text, stored + length) == 10


@helper
def _at(array: np.ndarray, index: int) -> int:
    """An unsigned index spares numba's test for a negative one."""
    return np.int64(array[np.uint64(index)])  # type: ignore[return-value]


@helper
def _kind(data: np.ndarray, index: int) -> int:
    return np.int64(_KINDS[data[np.uint64(index)]])  # type: ignore[return-value]
