"""Grouping near-identical texts, in time that grows in proportion to them.

Only texts that agree in a band of MinHash values of their word pairs are compared (Broder, 1997).
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import uint64

from embeddings.kernels.compiler import helper, kernel
from embeddings.kernels.text.slots import MULTIPLIER

BANDS = 32  # and one more, of the whole text
_MOST_TRIED = 8  # of a band's latest groups. Texts of one template would otherwise all meet each other
_HALF = uint64(32)


class Search(NamedTuple):
    factors: np.ndarray  # odd uint32, as many for each band
    least: np.ndarray  # as many again
    keys: np.ndarray  # uint32, by text and band
    latest: np.ndarray  # int32, by band and slot: the last group's first text with such a key, or -1
    earlier: np.ndarray  # int32, by text and band: the one before it
    tried_for: np.ndarray  # int32, by text: the last one that it was compared with
    tallies: np.ndarray  # int32 zeros, a power of two of them


@kernel(_nrt=False)
def join_groups(
    ids: np.ndarray,
    starts: np.ndarray,
    first: int,
    last: int,
    threshold: float,
    search: Search,
    leaders: np.ndarray,
) -> None:
    """Set the leader of each text from `first` to `last`: the earlier one that it is most like, or itself.

    Only a leader is followed, so that a chain of small changes cannot join texts that have little in common.
    """
    for text in range(first, last):
        words, keys, best = ids[starts[text] : starts[text + 1]], search.keys[text], threshold - 1e-9
        leaders[text] = text
        if not len(words):
            continue
        _sign(words, search.factors, search.least, keys)
        for band in range(len(keys)):
            other, tried = search.latest[band, keys[band] % len(leaders)], 0
            while other >= 0 and tried < _MOST_TRIED:
                if search.keys[other, band] == keys[band] and search.tried_for[other] != text:
                    search.tried_for[other] = text
                    likeness = _likeness(words, ids[starts[other] : starts[other + 1]], best, search.tallies)
                    if likeness > best:
                        best, leaders[text] = likeness, other
                other, tried = search.earlier[other, band], tried + 1
        for band in range(len(keys) if leaders[text] == text else 0):
            slot = keys[band] % len(leaders)
            search.earlier[text, band], search.latest[band, slot] = search.latest[band, slot], text


@helper(_nrt=False)
def _sign(words: np.ndarray, factors: np.ndarray, least: np.ndarray, keys: np.ndarray) -> None:
    whole = uint64(0)
    for each in range(len(least)):
        least[each] = 0xFFFFFFFF
    for place in range(len(words) + 1):
        code = _code(words, place, True)
        whole, short = whole + code, np.uint32(code >> _HALF)
        for each in range(len(least)):
            least[each] = min(least[each], np.uint32(short * factors[each]))
    for band in range(BANDS):
        code = uint64(0)
        for each in range(band, len(least), BANDS):
            code = _mixed(code + uint64(least[each]))
        keys[band] = code
    keys[BANDS] = whole


@helper(_nrt=False)
def _likeness(left: np.ndarray, right: np.ndarray, floor: float, tallies: np.ndarray) -> float:
    """1 for the same pairs of words. Otherwise the share of the longer that is unchanged, less one word.

    That one word makes no difference to a long text, and keeps apart short ones that differ in their point.
    A change breaks up to two pairs of words, so the pairs also tell how many words have moved.
    """
    longer = max(len(left), len(right))
    if min(len(left), len(right)) < floor * longer:
        return 0.0
    changed = longer - _shared(left, right, False, tallies)
    changed = max(changed, (longer + 2 - _shared(left, right, True, tallies)) // 2)
    return (longer - changed - 1) / longer if changed else 1.0


@helper(_nrt=False, forceinline=False)
def _shared(left: np.ndarray, right: np.ndarray, of_pairs: bool, tallies: np.ndarray) -> int:
    shared, mask = 0, uint64(len(tallies) - 1)
    for place in range(len(left) + of_pairs):
        tallies[_code(left, place, of_pairs) & mask] += 1
    for place in range(len(right) + of_pairs):
        slot = _code(right, place, of_pairs) & mask
        if tallies[slot]:
            tallies[slot] -= 1
            shared += 1
    for place in range(len(left) + of_pairs):
        tallies[_code(left, place, of_pairs) & mask] = 0
    return shared


@helper(_nrt=False)
def _code(words: np.ndarray, place: int, with_last: bool) -> Any:
    """A hash of the word at `place`, or of it and the one before. A text's two ends count as words."""
    word = uint64(words[place] + 1 if place < len(words) else 0)
    before = uint64(words[place - 1] + 1 if with_last and place else 0)
    return _mixed(before << _HALF | word)


@helper(_nrt=False)
def _mixed(code: Any) -> Any:
    """Unsigned, since the compiler may assume that a signed product never overflows."""
    for _ in range(2):
        code *= uint64(MULTIPLIER)
        code ^= code >> _HALF
    return code
