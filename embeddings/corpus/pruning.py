"""Counting in bounded memory.

Whenever the lexicon is full, its keys and counts go to a temporary file and it starts afresh. At the
end the spilled counts are summed, a range of hashes at a time. So the words that are kept are exactly
the most frequent, their counts are exact, and none of their tokens is lost.
"""

import dataclasses
import logging
import marshal
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from embeddings._messages import setting
from embeddings._types import Key, PathLike
from embeddings.corpus.arrays import BLOCK, Growing, Spool, remap_in_place
from embeddings.corpus.encoded import EncodedCorpus
from embeddings.corpus.lexicon import Lexicon
from embeddings.corpus.truncation import RULE_KEEP, TrimRule

_logger = logging.getLogger(__name__)
_PROTECTED = 1 << 62


class VocabularyLimit(NamedTuple):
    """How many keys to keep, and which are kept however rare."""

    size: int
    keep: frozenset[Key]
    trim_rule: TrimRule | None

    def protects(self, key: Key, count: int) -> bool:
        rule = self.trim_rule
        return key in self.keep or (rule is not None and rule(key, count, count + 1) == RULE_KEEP)


class _Spill(NamedTuple):
    keys: slice  # of the marshalled keys
    entries: slice  # of the hashes, counts and serial numbers, which are sorted by hash
    tokens: slice


class Pruner:
    def __init__(self, limit: VocabularyLimit, lexicon: Lexicon, folder: PathLike | None) -> None:
        self._limit, self._lexicon = limit, lexicon
        self._keys = Spool(np.uint8, folder)
        self._hashes, self._counts, self._serials = (Spool(np.int64, folder) for _ in range(3))
        self._spills: list[_Spill] = []
        self._unspilled_counts, self._tokens = Growing(np.int64), 0

    @property
    def is_needed(self) -> bool:
        return bool(self._spills) or len(self._lexicon.keys) > self._limit.size

    def count(self, ids: np.ndarray) -> None:
        counts = self._unspilled_counts
        counts.extend(np.zeros(len(self._lexicon.keys) - len(counts.values), np.int64))
        np.add.at(counts.values, ids[ids >= 0], 1)
        self._tokens += len(ids)
        if self._lexicon.is_full:
            self._spill()

    def prune(self, corpus: EncodedCorpus) -> EncodedCorpus:
        """The corpus that was counted, with its ids rewritten in place for the keys that are kept."""
        self._spill()
        chosen, distinct, largest = self._choose()
        corpus = dataclasses.replace(corpus, keys=self._renumber(corpus.ids, chosen))
        if words := distinct - len(corpus.keys):
            if earlier := corpus.report.get("pruned"):  # before phrases were joined, or the corpus was saved
                words, largest = words + earlier["words"], max(largest, earlier["largest_count"])
            size, tokens = self._limit.size, corpus.word_count - int(corpus.counts.sum())
            corpus.report["pruned"] = {
                "max_vocab_size": size,
                "words": words,
                "tokens": tokens,
                "largest_count": largest,
            }
            _logger.info(
                f"{setting('max_vocab_size', size)} cut {words:,} words and {tokens:,} tokens. No word that "
                f"was cut occurs over {largest:,} times; the other counts are exact."
            )
        return corpus

    def _spill(self) -> None:
        keys, counts = self._lexicon.keys, self._unspilled_counts.values
        if self._limit.keep or self._limit.trim_rule:
            protected = np.fromiter(map(self._limit.protects, keys, counts.tolist()), bool, len(keys))
            counts = np.where(protected, -counts, counts)
        # Integers hash to themselves, which would spread badly and confuse -1 with -2.
        hashes = np.array([hash(key if isinstance(key, str) else f"\0{key}") for key in keys], np.int64)
        order, first, stored = np.argsort(hashes), self._hashes.length, self._keys.length
        self._keys.extend(np.frombuffer(marshal.dumps(keys, 2), np.uint8))
        self._hashes.extend(hashes[order])
        self._counts.extend(counts[order])
        self._serials.extend(first + order)
        tokens = slice(self._spills[-1].tokens.stop if self._spills else 0, self._tokens)
        self._spills.append(_Spill(slice(stored, self._keys.length), slice(first, first + len(keys)), tokens))
        self._unspilled_counts.set_length(0)
        self._lexicon.clear()

    def _renumber(self, ids: np.ndarray, chosen: np.ndarray) -> list[Key]:
        stored = self._keys.finish()
        kept: dict[Key, int] = {}
        for spill in self._spills:
            keys: Sequence[Key] = marshal.loads(stored[spill.keys].data)
            first, last = np.searchsorted(chosen, [spill.entries.start, spill.entries.stop])
            for position in (chosen[first:last] - spill.entries.start).tolist():
                kept[keys[position]] = len(kept)
            remap_in_place(ids[spill.tokens], np.array([kept.get(key, -1) for key in keys], np.int32))
        return list(kept)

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
            size = max(self._limit.size, int(np.count_nonzero(best_weights >= _PROTECTED)))
            if len(best_weights) > size:
                order = np.lexsort((best_serials, -best_weights))
                largest_cut = max(largest_cut, int(best_weights[order[size]]))
                best_weights, best_serials = best_weights[order[:size]], best_serials[order[:size]]
        return np.sort(best_serials), distinct, largest_cut
