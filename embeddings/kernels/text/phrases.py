"""Finding, counting and joining phrase candidates among ids.

A candidate is known by a 64-bit polynomial hash of its joined text, which follows from the hashes of
its words without touching their bytes. So the pair ("new", "york") and the token "new_york" are one
entry, as they are in gensim. Arithmetic wraps around.
"""

from typing import NamedTuple

import numpy as np

from embeddings.kernels.compiler import helper, kernel

_BASE = 0x2545F4914F6CDD1D
_STRIDE = 64  # look-ups whose cache misses overlap


class Words(NamedTuple):
    hashes: np.ndarray  # int64, for each id
    powers: np.ndarray  # int64: the base to the power of the length in bytes
    is_connector: np.ndarray
    gap_hash: int  # of the delimiter
    gap_power: int


class Candidates(NamedTuple):
    hashes: np.ndarray  # int64, as are the others
    firsts: np.ndarray  # the position of the first word
    lasts: np.ndarray


@kernel
def hash_texts(
    text: np.ndarray, starts: np.ndarray, stops: np.ndarray, hashes: np.ndarray, powers: np.ndarray
) -> None:
    for number in range(len(starts)):
        code, power = 0, 1
        for position in range(starts[number], stops[number]):
            code = code * _BASE + _mix(text[position] + 1)
            power *= _BASE
        hashes[number], powers[number] = code, power


@kernel
def find_candidates(
    ids: np.ndarray, ends: np.ndarray, words: Words, longest: int, singles_from: int, found: Candidates
) -> tuple[int, int]:
    """Each two neighbouring words with the connector words between them, up to `longest` in all.

    Words from position `singles_from` on are candidates by themselves too. `found` needs room for twice
    the ids. Returns their number, and the position of the word that waits for the sentence to go on, or -1.
    """
    hashes, powers, is_connector, gap_hash, gap_power = words
    count = start = opening = 0
    first = -1
    for sentence in range(len(ends) + 1):
        stop = ends[sentence] if sentence < len(ends) else len(ids)
        first = -1
        for position in range(start, stop):
            id = ids[position]
            if id < 0 or position - first >= longest:
                first = -1
            if id < 0:
                continue
            code = opening * powers[id] + hashes[id]
            if not is_connector[id]:
                if position >= singles_from:
                    found.hashes[count], found.firsts[count], found.lasts[count] = (
                        hashes[id],
                        position,
                        position,
                    )
                    count += 1
                if first >= 0:
                    found.hashes[count], found.firsts[count], found.lasts[count] = code, first, position
                    count += 1
                first, code = position, hashes[id]
            opening = code * gap_power + gap_hash
        start = stop
    return count, first


@kernel
def number_hashes(
    slots: np.ndarray, hashes: np.ndarray, known: int, entries: np.ndarray, fresh: np.ndarray
) -> int:
    """Fill `entries` with each hash's number. `slots` has a hash and its number plus one in each row.

    If `fresh` is empty, an unknown hash gets -1. Otherwise it is added, for which the table needs room,
    and its position goes to `fresh`. Returns how many were added.
    """
    mask, added = len(slots) - 1, 0
    for start in range(0, len(hashes), _STRIDE):
        stop = min(start + _STRIDE, len(hashes))
        for position in range(start, stop):  # no branch depends on these loads, so they run side by side
            entries[position] = slots[_mix(hashes[position]) & mask, 1]
        for position in range(start, stop):
            code = hashes[position]
            slot = _mix(code) & mask
            while slots[slot, 1] and slots[slot, 0] != code:
                slot = (slot + 1) & mask
            if not slots[slot, 1] and len(fresh):
                fresh[added] = position
                added += 1
                slots[slot, 0], slots[slot, 1] = code, known + added
            entries[position] = slots[slot, 1] - 1
    return added


@kernel
def spell(
    ids: np.ndarray,
    found: Candidates,
    text: np.ndarray,
    starts: np.ndarray,
    gap: int,
    out: np.ndarray,
    ends: np.ndarray,
) -> None:
    """Write the candidates' bytes to `out`, and where each ends; if `out` is empty, only the latter.

    In `text`, each word is followed by the delimiter, of `gap` bytes.
    """
    size = 0
    for number in range(len(ends)):
        last = found.lasts[number]
        for position in range(found.firsts[number], last + 1):
            start = starts[ids[position]]
            length = starts[ids[position] + 1] - start - (gap if position == last else 0)
            for offset in range(length if len(out) else 0):
                out[size + offset] = text[start + offset]
            size += length
        ends[number] = size


@kernel
def find_outer_words(
    text: np.ndarray, starts: np.ndarray, stops: np.ndarray, delimiter: np.ndarray, cuts: np.ndarray
) -> None:
    """In each text, where the first delimiter starts and the last one ends. Left as it is if there is none."""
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
def _mix(code: int) -> int:
    code = (code ^ (code >> 32)) * _BASE
    return code ^ (code >> 29)
