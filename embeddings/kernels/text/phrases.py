"""Finding, counting and joining phrase candidates among ids.

A candidate is known by a 64-bit polynomial hash of its joined text, which follows from the hashes of
its words without touching their bytes. So the pair ("new", "york") and the token "new_york" are one
entry, as they are in gensim. Arithmetic wraps around.
"""

from typing import NamedTuple

import numpy as np

from embeddings.kernels.compiler import helper, kernel
from embeddings.kernels.text.slots import AHEAD, MULTIPLIER, at, fetch_row, home, mix


class Words(NamedTuple):
    # int64, two for each id, to share a cache line: the hash, and the multiplier to the power of the length
    # in bytes. That is odd, so its last bit is free, and is cleared for a connector word.
    traits: np.ndarray
    gap_hash: int  # of the delimiter
    gap_power: int


class Candidates(NamedTuple):
    hashes: np.ndarray  # int64, as are the others
    firsts: np.ndarray  # the position of the first word
    lasts: np.ndarray


class Spellings(NamedTuple):
    text: np.ndarray  # uint8: each word, followed by the delimiter
    starts: np.ndarray  # int64 offsets into text, for each id
    gap: int  # bytes in the delimiter


class PhraseTally(NamedTuple):
    slots: np.ndarray
    counts: np.ndarray  # int64, for each entry
    offsets: np.ndarray  # int64 offsets into text
    text: np.ndarray  # uint8


@kernel
def hash_texts(
    text: np.ndarray, starts: np.ndarray, stops: np.ndarray, hashes: np.ndarray, powers: np.ndarray
) -> None:
    for number in range(len(starts)):
        code, power = 0, 1
        for position in range(starts[number], stops[number]):
            code = code * MULTIPLIER + mix(text[position] + 1)
            power *= MULTIPLIER
        hashes[number], powers[number] = code, power


@kernel
def find_candidates(
    ids: np.ndarray, ends: np.ndarray, words: Words, longest: int, found: Candidates
) -> tuple[int, int]:
    """Each two neighbouring words with the connector words between them, up to `longest` in all.

    `found` needs room for one more than the ids. Returns their number, and the position of the word that
    waits for the sentence to go on, or -1.
    """
    traits, gap_hash, gap_power = words
    hashes, firsts, lasts = found
    count = start = opening = 0
    first = -1
    for sentence in range(len(ends) + 1):
        stop = ends[sentence] if sentence < len(ends) else len(ids)
        first = -1
        for position in range(start, stop):
            id = at(ids, position)
            if id < 0 or position - first >= longest:
                first = -1
            if id < 0:
                continue
            own, power = at(traits, 2 * id), at(traits, 2 * id + 1)
            code, is_word = opening * (power | 1) + own, power & 1
            # Every candidate is written and only a word's is kept, which spares an unpredictable branch.
            place = np.uint64(count)
            hashes[place], firsts[place], lasts[place] = code, first, position
            count += is_word & (first >= 0)
            first += is_word * (position - first)
            opening = (code + is_word * (own - code)) * gap_power + gap_hash
        start = stop
    return count, first


@kernel
def number_hashes(
    slots: np.ndarray, hashes: np.ndarray, known: int, entries: np.ndarray, fresh: np.ndarray
) -> int:
    """Fill `entries` with each hash's number.

    If `fresh` is empty, an unknown hash gets -1. Otherwise it is added, for which the table needs room,
    and its position goes to `fresh`. Returns how many were added.
    """
    rows, added = slots.reshape(-1), 0
    for position in range(len(hashes)):
        slot = _slot_of(slots, rows, hashes, position)
        if not at(rows, 2 * slot + 1) and len(fresh):
            fresh[added] = position
            added += 1
            rows[2 * slot], rows[2 * slot + 1] = hashes[position], known + added
        entries[position] = at(rows, 2 * slot + 1) - 1
    return added


@kernel
def count_candidates(
    ids: np.ndarray, found: Candidates, words: Spellings, tally: PhraseTally, known: int
) -> tuple[int, int]:
    """Count each candidate, and spell the new ones. All of `tally` but its text needs room for every one.

    Stops where the text is full. Returns how many were counted, and how many entries there are now.
    """
    slots, counts, offsets, out = tally
    hashes, firsts, lasts = found
    text, starts, gap = words
    rows = slots.reshape(-1)
    for position in range(len(hashes)):
        slot = _slot_of(slots, rows, hashes, position)
        if at(rows, 2 * slot + 1):
            counts[np.uint64(at(rows, 2 * slot + 1) - 1)] += 1
            continue
        size = offsets[known]
        for place in range(firsts[position], lasts[position] + 1):
            start, stop = at(starts, at(ids, place)), at(starts, at(ids, place) + 1)
            if size + stop - start > len(out):
                return position, known
            for offset in range(stop - start):
                out[np.uint64(size + offset)] = at(text, start + offset)
            size += stop - start
        counts[known], offsets[known + 1] = 1, size - gap
        known += 1
        rows[2 * slot], rows[2 * slot + 1] = hashes[position], known
    return len(hashes), known


@kernel
def find_outer_words(
    text: np.ndarray, starts: np.ndarray, stops: np.ndarray, delimiter: np.ndarray, cuts: np.ndarray
) -> None:
    """In each text that has a delimiter, where the first one starts and the last one ends."""
    for number in range(len(starts)):
        position = starts[number]
        while position + len(delimiter) <= stops[number]:
            matched = 0
            while matched < len(delimiter) and text[position + matched] == delimiter[matched]:
                matched += 1
            if matched == len(delimiter):
                if cuts[0, number] < 0:
                    cuts[0, number] = position
                position += matched
                cuts[1, number] = position
            else:
                position += 1


@kernel
def take_from_left(found: Candidates, is_taken: np.ndarray, is_kept: np.ndarray) -> None:
    """Take each phrase whose first word the one before did not take, and keep only its first position."""
    last = -1
    for number in range(len(is_taken)):
        is_taken[number] = found.firsts[number] > last
        if is_taken[number]:
            last = found.lasts[number]
            for position in range(found.firsts[number] + 1, last + 1):
                is_kept[position] = False


@helper
def _slot_of(slots: np.ndarray, rows: np.ndarray, hashes: np.ndarray, position: int) -> int:
    """The row that holds a hash, or the free one where it belongs. Fetches that of a later hash."""
    fetch_row(slots, home(slots, at(hashes, min(position + 2 * AHEAD, len(hashes) - 1)), 0))
    code = at(hashes, position)
    slot = home(slots, code, 0)
    while at(rows, 2 * slot) != code and at(rows, 2 * slot + 1):
        slot = (slot + 1) & (len(slots) - 1)
    return slot
