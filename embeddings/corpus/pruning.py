"""Counting in bounded memory.

Whenever the lexicon is full, its keys and counts go to a temporary file and it starts afresh. At the
end the spilled counts are summed, a range of hashes at a time. So the words that are kept are exactly
the most frequent, their counts are exact, and none of their tokens is lost.
"""

import marshal
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from embeddings._types import Key, PathLike
from embeddings.corpus.arrays import BLOCK, Spool, count_ids, remap_in_place

_PROTECTED = 1 << 62


class _Spill(NamedTuple):
    keys: slice  # of the marshalled keys
    entries: slice  # of the hashes, counts and serial numbers, which are sorted by hash
    tokens: slice


class Pruner:
    def __init__(self, size: int, is_protected: Callable[[Key, int], bool] | None, folder: PathLike | None):
        self.size, self._is_protected = size, is_protected
        self._keys = Spool(np.uint8, folder)
        self._hashes, self._counts, self._serials = (Spool(np.int64, folder) for _ in range(3))
        self._spills: list[_Spill] = []
        self._tally, self._spilled_tokens, self._tokens = np.zeros(0, np.int64), 0, 0

    @property
    def has_spilled(self) -> bool:
        return bool(self._spills)

    def count(self, ids: np.ndarray, key_count: int) -> None:
        if key_count >= len(self._tally):
            self._tally = np.pad(self._tally, (0, 2 * key_count + 1 - len(self._tally)))
        np.add.at(self._tally, ids[ids >= 0], 1)
        self._tokens += len(ids)

    def spill(self, keys: list[Key]) -> None:
        counts = self._tally[: len(keys)]
        if self._is_protected:
            protected = np.fromiter(map(self._is_protected, keys, counts.tolist()), bool, len(keys))
            counts = np.where(protected, -counts, counts)
        # Integers hash to themselves, which would spread badly and confuse -1 with -2.
        hashes = np.array([hash(key if isinstance(key, str) else f"\0{key}") for key in keys], np.int64)
        order, first, stored = np.argsort(hashes), self._hashes.length, self._keys.length
        self._keys.extend(np.frombuffer(marshal.dumps(keys, 2), np.uint8))
        self._hashes.extend(hashes[order])
        self._counts.extend(counts[order])
        self._serials.extend(first + order)
        tokens = slice(self._spilled_tokens, self._tokens)
        self._spills.append(_Spill(slice(stored, self._keys.length), slice(first, first + len(keys)), tokens))
        self._tally, self._spilled_tokens = np.zeros(0, np.int64), self._tokens

    def finish(self, ids: np.ndarray) -> tuple[list[Key], dict[str, Any]]:
        """Rewrite `ids` for the keys that are kept, and return those with a report on the rest."""
        chosen, distinct, largest_cut = self._choose()
        stored = self._keys.finish()
        kept: dict[Key, int] = {}
        for spill in self._spills:
            keys: Sequence[Key] = marshal.loads(stored[spill.keys].data)
            first, last = np.searchsorted(chosen, [spill.entries.start, spill.entries.stop])
            for position in (chosen[first:last] - spill.entries.start).tolist():
                kept[keys[position]] = len(kept)
            remap_in_place(ids[spill.tokens], np.array([kept.get(key, -1) for key in keys], np.int32))
        return list(kept), {
            "max_vocab_size": self.size,
            "words": distinct - len(kept),
            "tokens": len(ids) - int(count_ids(ids, len(kept)).sum()),
            "largest_count": largest_cut,
        }

    def _choose(self) -> tuple[np.ndarray, int, int]:
        """Where each key to keep first appears; how many keys there are; the largest count that is cut."""
        hashes, counts, serials = self._hashes.finish(), self._counts.finish(), self._serials.finish()
        ranges = 1 + len(hashes) // BLOCK
        bounds = np.array([-(1 << 63) + (number << 64) // ranges for number in range(ranges)], np.int64)
        cuts = [
            [*(spill.entries.start + np.searchsorted(hashes[spill.entries], bounds)), spill.entries.stop]
            for spill in self._spills
        ]
        best_weights, best_serials, distinct, largest_cut = np.empty(0, np.int64), np.empty(0, np.int64), 0, 0
        for number in range(ranges):
            rows = np.concatenate([np.arange(cut[number], cut[number + 1]) for cut in cuts])
            _, firsts, groups = np.unique(hashes[rows], return_index=True, return_inverse=True)
            weights, signed = np.zeros(len(firsts), np.int64), counts[rows]
            np.add.at(weights, groups, np.abs(signed))
            weights[groups[signed < 0]] |= _PROTECTED
            distinct += int(np.count_nonzero(weights))
            best_serials = np.concatenate([best_serials, serials[rows[firsts]][weights > 0]])
            best_weights = np.concatenate([best_weights, weights[weights > 0]])
            size = max(self.size, int(np.count_nonzero(best_weights >= _PROTECTED)))
            if len(best_weights) > size:
                order = np.lexsort((best_serials, -best_weights))
                largest_cut = max(largest_cut, int(best_weights[order[size]]))
                best_weights, best_serials = best_weights[order[:size]], best_serials[order[:size]]
        return np.sort(best_serials), distinct, largest_cut
