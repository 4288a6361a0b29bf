"""The known words that an unseen one may be a typing error for.

N-grams alone seldom find them: one slip in the middle of a short word spoils most of its n-grams.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeGuard

import numpy as np

from embeddings._types import Key
from embeddings.corpus.arrays import gather_ranges
from embeddings.vectors.spelling import LONGEST_SPELLING, KeyLike, is_id

_SHORTEST = 3  # anything shorter is one slip from too many words
_MOST_INDEXED = 500_000  # the first keys, which are the frequent ones
_BLANK = "\0"
# A letter can be dropped, doubled or swapped in one way, and added or replaced in many.
_LIKELY, _UNLIKELY = 1.0, 0.1
_NEW_WORD = 0.15  # the odds, on that scale, that a word is no typing error at all
_COUNT_POWER = 0.15
_SLIP = np.dtype([("word", np.int64), ("hash", np.int64), ("odds", np.float64)])


class Originals(NamedTuple):
    """An entry for each known word that an unseen one may stand for."""

    words: np.ndarray  # the unseen word's place
    rows: np.ndarray
    shares: np.ndarray  # of its vector. They add up to less than 1


class TypoIndex:
    """Hashes of each word, whole and with each letter blanked in turn. They last for one process."""

    def __init__(self, keys: list[Key]) -> None:
        words = {row: key for row, key in enumerate(keys[:_MOST_INDEXED]) if _may_slip(key)}
        patterns = itertools.chain.from_iterable((word, *_blanked(word)) for word in words.values())
        hashes = np.fromiter(map(hash, patterns), np.int64)
        rows = np.repeat(np.fromiter(words, np.int32), [1 + len(word) for word in words.values()])
        order = np.argsort(hashes, kind="stable")
        self._hashes, self._rows = hashes[order], rows[order]

    def originals(self, unseen: Sequence[KeyLike], counts: np.ndarray) -> Originals:
        """Of several, the likelier slip and the more frequent word have the greater share."""
        found = (
            (place, hash(pattern), odds)
            for place, word in enumerate(unseen)
            if _may_slip(word)
            for pattern, odds in _slips(word)
        )
        slips = np.fromiter(found, _SLIP)
        lows, highs = (np.searchsorted(self._hashes, slips["hash"], side) for side in ("left", "right"))
        slips, rows = np.repeat(slips, highs - lows), gather_ranges(self._rows, lows, highs)[0]
        # A pair that several slips explain, as "cat" and "caat" are, counts once, by the likeliest.
        known = np.flatnonzero(rows < len(counts))
        by_odds = known[np.argsort(-slips["odds"][known], kind="stable")]
        kept = by_odds[np.unique(slips["word"][by_odds] * len(counts) + rows[by_odds], return_index=True)[1]]
        words, odds, rows = slips["word"][kept], slips["odds"][kept], rows[kept]
        best = np.zeros(len(unseen))
        np.maximum.at(best, words, odds)
        votes = odds * np.maximum(counts[rows], 1) ** _COUNT_POWER
        shares = votes / np.bincount(words, votes)[words] * (best / (best + _NEW_WORD))[words]
        return Originals(words, rows, shares.astype(np.float32))


def _may_slip(key: KeyLike) -> TypeGuard[str]:
    return isinstance(key, str) and _SHORTEST <= len(key) <= LONGEST_SPELLING and not is_id(key)


def _blanked(word: str) -> list[str]:
    return [word[:at] + _BLANK + word[at + 1 :] for at in range(len(word))]


def _slips(word: str) -> Iterator[tuple[str, float]]:
    """What its original would look like, and the odds of that slip."""
    for at in range(len(word) + 1):
        yield word[:at] + _BLANK + word[at:], _LIKELY  # dropped
    for at, letter in enumerate(word):
        before, after = word[:at], word[at + 1 :]
        yield before + after, _LIKELY if after.startswith(letter) else _UNLIKELY  # doubled, or added
        yield before + _BLANK + after, _UNLIKELY  # replaced
        if after:
            yield before + after[0] + letter + after[1:], _LIKELY  # swapped
