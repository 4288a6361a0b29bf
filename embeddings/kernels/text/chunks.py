"""Splitting UTF-8 bytes into chunks, and numbering the distinct ones.

A chunk is a run between ASCII whitespace. On request, a run that is all ASCII is cut further into
its words, by the rules that Unicode Standard Annex 29 has for those characters.
"""

import string
from typing import Any, NamedTuple

import numpy as np

from embeddings.kernels.compiler import helper, kernel
from embeddings.kernels.text.slots import AHEAD, NUMBER_BITS, at, eight_bytes, fetch_row, home, mix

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
_INLINE_BYTES = 11  # a chunk up to this long is its own key, with its length in the twelfth byte
_HASHED = 0x7F << 24
_FIRST_BYTES = np.array([(1 << 8 * count) - 1 for count in range(8)] + [-1], np.int64)
PADDING = b" " * 16  # ends the data, since keys are read eight bytes at a time
RUNS, WORDS, WORDS_AND_SYMBOLS, LINES = range(4)  # what to cut text into
SCRATCH_FOR_A_BYTE = 3


class ChunkTable(NamedTuple):
    slots: np.ndarray
    starts: np.ndarray  # int64 offsets into text
    text: np.ndarray  # uint8: each chunk, followed by a line feed


class Chunks(NamedTuple):
    ends: np.ndarray  # the count of chunks at each sentence's end
    numbers: np.ndarray  # -1 for a new chunk
    values: np.ndarray  # int32, of the known ones
    new_places: np.ndarray
    new_bounds: np.ndarray  # a start and a stop for each of those


@helper
def _find_runs(data: np.ndarray, sentence_end: int, bounds: np.ndarray, ends: np.ndarray) -> tuple[int, int]:
    """Fill `bounds` with each chunk's start and stop, and `ends` with their count at each `sentence_end`.

    `bounds` needs room for one more than the data. Returns the numbers of chunks and of ends.
    """
    edges = sentences = 0
    was_space = True
    for position in range(len(data)):
        # Word lengths defeat the branch predictor, so every position is written and few are kept.
        is_space = _kind(data, position) == _SPACE
        bounds[np.uint64(edges)] = position
        edges += is_space != was_space
        was_space = is_space
        if at(data, position) == sentence_end:
            ends[sentences] = edges // 2
            sentences += 1
    return edges // 2, sentences


@helper
def _find_words(
    data: np.ndarray, sentence_end: int, with_symbols: bool, bounds: np.ndarray, ends: np.ndarray
) -> tuple[int, int]:
    """As `_find_runs`, with the runs that are all ASCII cut into their words.

    `with_symbols`, no punctuation joins two words, and each mark is a chunk. `bounds` then needs room for
    twice the data.
    """
    position = ascii_until = count = sentences = 0
    while position < len(data):
        start = position
        if _kind(data, start) == _SPACE:
            if at(data, start) == sentence_end:
                ends[sentences] = count
                sentences += 1
            position += 1
            continue
        if start >= ascii_until:
            bits = 0
            while _kind(data, position) != _SPACE:
                bits |= at(data, position)
                position += 1
            if bits < 128:
                ascii_until = position
        if start < ascii_until and with_symbols:
            position = start
            while _kind(data, position) & (_LETTER | _DIGIT | _UNDERSCORE):
                position += 1
            position = max(position, start + 1)
        elif start < ascii_until:
            position, kinds = _scan_word(data, start)
            if not kinds & (_LETTER | _DIGIT):
                position = max(position, start + 1)
                continue
        bounds[2 * count], bounds[2 * count + 1] = start, position
        count += 1
    return count, sentences


@helper
def _find_lines(data: np.ndarray, bounds: np.ndarray) -> int:
    """Each line is a chunk, even an empty one. `bounds` needs two entries for each, and two to spare."""
    edges = bounds[0] = 0
    for position in range(len(data)):
        bounds[np.uint64(edges + 1)] = position
        edges += 2 * (at(data, position) == 10)
    for edge in range(2, edges, 2):
        bounds[edge] = bounds[edge - 1] + 1
    return edges // 2


def number_chunks(
    data: np.ndarray, bounds: np.ndarray, table: ChunkTable, known: int, numbers: np.ndarray
) -> int:
    """Fill `numbers` with each chunk's number, and return how many chunks the table now knows.

    The table must have room for every chunk to be new.
    """
    scratch = table.slots.reshape(-1), np.empty((AHEAD, 3), np.int64)
    return _number_chunks(data, bounds, *table, *scratch, known, numbers, True)


def scan_chunks(
    data: np.ndarray, cut: int, sentence_end: int, table: ChunkTable, values: np.ndarray, scratch: np.ndarray
) -> Chunks:
    """Cut the data into chunks, and look them up. `scratch` needs SCRATCH_FOR_A_BYTE entries for each byte.

    Known chunks are those that have `values`. Another thread may add more meanwhile: it only fills empty
    slots, with higher numbers, and here such a slot still counts as empty.
    """
    places, bounds = scratch[: len(data)], scratch[len(data) :]
    count, sentences = _find_chunks(data, cut, sentence_end, bounds, places)
    ends = _copy(places[:sentences])  # which frees their room for the places of new chunks
    numbers, own_values = np.empty(count, np.int64), np.empty(count, np.int32)
    search = table.slots.reshape(-1), np.empty((AHEAD, 3), np.int64)
    new = _look_up_chunks(data, bounds, *table, *search, values, numbers, own_values, places)
    return Chunks(ends, numbers, own_values, _copy(places[:new]), _copy(bounds[: 2 * new]))


def _copy(few: np.ndarray) -> np.ndarray:
    """NumPy's own copy would give up the GIL, and then wait for it."""
    return np.frombuffer(bytearray(few.data), few.dtype)


@kernel
def _find_chunks(
    data: np.ndarray, cut: int, sentence_end: int, bounds: np.ndarray, ends: np.ndarray
) -> tuple[int, int]:
    """Returns the numbers of chunks and of sentences."""
    if cut == LINES:
        return _find_lines(data, bounds), 0
    if cut == RUNS:
        return _find_runs(data, sentence_end, bounds, ends)
    return _find_words(data, sentence_end, cut == WORDS_AND_SYMBOLS, bounds, ends)


@kernel
def _look_up_chunks(
    data: np.ndarray,
    bounds: np.ndarray,
    slots: np.ndarray,
    starts: np.ndarray,
    text: np.ndarray,
    rows: np.ndarray,
    waiting: np.ndarray,
    values: np.ndarray,
    numbers: np.ndarray,
    own_values: np.ndarray,
    places: np.ndarray,
) -> int:
    """Returns the number of new chunks, whose `places` it lists, and whose `bounds` it moves to the front."""
    _number_chunks(data, bounds, slots, starts, text, rows, waiting, len(values), numbers, np.bool_(False))
    new = 0
    for chunk in range(len(numbers)):
        if numbers[chunk] >= 0:
            own_values[chunk] = at(values, numbers[chunk])
        else:
            places[new] = chunk
            bounds[2 * new], bounds[2 * new + 1] = bounds[2 * chunk], bounds[2 * chunk + 1]
            new += 1
    return new


@kernel
def _number_chunks(
    data: np.ndarray,
    bounds: np.ndarray,
    slots: np.ndarray,
    starts: np.ndarray,
    text: np.ndarray,
    rows: np.ndarray,
    waiting: np.ndarray,
    known: int,
    numbers: np.ndarray,
    adds: Any,
) -> int:
    """Unless it `adds` them, new chunks get -1."""
    mask = len(slots) - 1
    for later in range(len(numbers) + AHEAD):
        place, chunk = np.uint64(later % AHEAD), later - AHEAD
        head, tail, slot = waiting[place, 0], waiting[place, 1], waiting[place, 2]
        if later < len(numbers):
            key = _key(data, at(bounds, 2 * later), at(bounds, 2 * later + 1))
            waiting[place, 0], waiting[place, 1], waiting[place, 2] = (
                key[0],
                key[1],
                home(slots, key[0], key[1]),
            )
            fetch_row(slots, waiting[place, 2])
        if chunk < 0:
            continue
        start, stop = at(bounds, 2 * chunk), at(bounds, 2 * chunk + 1)
        while True:
            entry = at(rows, 2 * slot + 1)
            number = (entry & NUMBER_BITS) - 1
            if not 0 <= number < known:
                number = -1
                break
            if (at(rows, 2 * slot) == head and entry >> 32 == tail) and (
                tail != _HASHED or _is_stored(text, at(starts, number), data, start, stop - start)
            ):
                break
            slot = (slot + 1) & mask
        if number < 0 and adds:
            number, stored = known, starts[known]
            for offset in range(stop - start):
                text[stored + offset] = data[start + offset]
            text[stored + stop - start] = 10
            known += 1
            starts[known] = stored + stop - start + 1
            rows[2 * slot], rows[2 * slot + 1] = head, (tail << 32) | known
        numbers[np.uint64(chunk)] = number
    return known


@helper
def _key(data: np.ndarray, start: int, stop: int) -> tuple[int, int]:
    length = stop - start
    if length <= _INLINE_BYTES:
        head = eight_bytes(data, start) & at(_FIRST_BYTES, min(length, 8))
        return head, eight_bytes(data, start + 8) & at(_FIRST_BYTES, max(length - 8, 0)) | length << 24
    code = eight_bytes(data, stop - 8) + length
    for position in range(start, stop - 8, 8):
        code = mix(code) + eight_bytes(data, position)
    return code, _HASHED


@helper
def _scan_word(data: np.ndarray, position: int) -> tuple[int, int]:
    """Where the word ends, and the kinds of character in it."""
    kinds = previous = 0
    while True:
        kind = _kind(data, position)
        if not kind & (_LETTER | _DIGIT | _UNDERSCORE):
            joinable = (kind >> _JOINS) & previous
            if not joinable or not joinable & _kind(data, position + 1):
                return position, kinds
        kinds |= kind
        previous = kind
        position += 1


@helper
def _is_stored(text: np.ndarray, stored: int, data: np.ndarray, start: int, length: int) -> bool:
    """No chunk holds a line feed, so the comparison cannot run past the end of the stored one."""
    offset = 0
    while offset < length and at(text, stored + offset) == at(data, start + offset):
        offset += 1
    return offset == length and at(text, stored + length) == 10


@helper
def _kind(data: np.ndarray, index: int) -> int:
    return np.int64(_KINDS[data[np.uint64(index)]])  # type: ignore[return-value]
