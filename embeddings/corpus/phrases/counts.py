"""The counts of words and phrase candidates, in arrays rather than a dict of strings."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from embeddings.corpus.arrays import Growing, gather_lists
from embeddings.io.key_packing import pack_texts, unpack_texts
from embeddings.kernels.text import phrases as kernels
from embeddings.kernels.text.slots import with_free_slots

_NOTHING = np.empty(0, np.int64)
_BLOCK = 1 << 16  # entries


def hash_ranges(text: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    hashes, powers = np.empty(len(starts), np.int64), np.empty(len(starts), np.int64)
    kernels.hash_texts(text, starts, stops, hashes, powers)
    return hashes, powers


def hash_strings(texts: Sequence[str]) -> np.ndarray:
    text, offsets = pack_texts(texts)
    return hash_ranges(text, offsets[:-1], offsets[1:])[0]


class HashIndex:
    """Numbers 64-bit hashes in order of first appearance."""

    def __init__(self) -> None:
        self.slots, self.known = np.zeros((2, 2), np.int64), 0

    def find(self, hashes: np.ndarray) -> np.ndarray:
        """Each one's number, or -1."""
        entries = np.empty(len(hashes), np.int64)
        kernels.number_hashes(self.slots, hashes, 0, entries, _NOTHING)
        return entries

    def add(self, hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each one's number, and the positions of those that are new."""
        self.slots = with_free_slots(self.slots, self.known + len(hashes))
        entries, fresh = np.empty(len(hashes), np.int64), np.empty(len(hashes), np.int64)
        added = kernels.number_hashes(self.slots, hashes, self.known, entries, fresh)
        self.known += added
        return entries, fresh[:added]


class PhraseCounts(Mapping[str, int]):
    """A read-only mapping from each word and candidate phrase to its count."""

    def __init__(self) -> None:
        self._index, self._counts = HashIndex(), Growing(np.int64)
        self._text, self._offsets = Growing(np.uint8), Growing(np.int64, [0])

    def __len__(self) -> int:
        return len(self._counts.values)

    def __iter__(self) -> Iterator[str]:
        for start in range(0, len(self), _BLOCK):
            yield from self._spellings(np.arange(start, min(start + _BLOCK, len(self))))

    def __getitem__(self, key: str) -> int:
        if isinstance(key, str) and (count := self._counts_of(hash_strings([key]))[0]):
            return int(count)
        raise KeyError(key)

    def __reduce__(self) -> tuple[object, ...]:
        """Pickled alone, it is the dict that gensim has in its place."""
        return dict, (self.to_dict(),)

    def to_dict(self) -> dict[str, int]:
        return dict(zip(self, self._counts.values.tolist(), strict=True))

    @classmethod
    def from_dict(cls, counts: Mapping[str, int]) -> "PhraseCounts":
        text, offsets = pack_texts(list(map(str, counts)))
        values = np.fromiter(counts.values(), np.int64, len(counts))
        return cls._from_tensors({"text": text, "offsets": offsets, "counts": values})

    def _counts_of(self, hashes: np.ndarray) -> np.ndarray:
        """0 for what was never counted."""
        entries = self._index.find(hashes)
        return np.where(entries >= 0, self._counts.values[entries], 0) if len(self) else entries + 1

    def _count(self, ids: np.ndarray, found: kernels.Candidates, words: kernels.Spellings) -> None:
        """One kernel does it all, so that a second thread seldom has to ask for the interpreter."""
        index, most, text_room = self._index, len(found.hashes), 32 * len(found.hashes)
        index.slots = with_free_slots(index.slots, index.known + most)
        counts, offsets = self._counts.reserve(most), self._offsets.reserve(most)
        while len(found.hashes):
            tally = kernels.PhraseTally(index.slots, counts, offsets, self._text.reserve(text_room))
            done, index.known = kernels.count_candidates(ids, found, words, tally, index.known)
            self._counts.set_length(index.known)
            self._offsets.set_length(index.known + 1)
            self._text.set_length(offsets[index.known])
            found, text_room = kernels.Candidates(*(values[done:] for values in found)), 2 * text_room

    def _spellings(self, entries: np.ndarray) -> list[str]:
        return unpack_texts(*gather_lists(self._text.values, self._offsets.values, entries))

    def _split(self, least: int, delimiter: str) -> tuple[np.ndarray, ...]:
        """The entries that have a delimiter and a count of `least`; the counts of their first and last
        parts; and their own."""
        entries, text = np.flatnonzero(self._counts.values >= least), self._text.values
        starts, stops = self._offsets.values[entries], self._offsets.values[entries + 1]
        cuts = np.full((2, len(entries)), -1, np.int64)
        kernels.find_outer_words(text, starts, stops, pack_texts([delimiter])[0], cuts)
        has = cuts[0] >= 0
        firsts, _ = hash_ranges(text, starts[has], cuts[0, has])
        lasts, _ = hash_ranges(text, cuts[1, has], stops[has])
        own = self._counts.values[entries[has]]
        return entries[has], self._counts_of(firsts), self._counts_of(lasts), own

    def _pruned(self, size: int) -> tuple["PhraseCounts", int]:
        """At most `size` of the most frequent entries, and the smallest count that they may have."""
        counts = self._counts.values
        least = int(np.partition(counts, len(counts) - size - 1)[len(counts) - size - 1]) + 1
        return self._from_tensors(self._to_tensors(), least), least

    def _to_tensors(self) -> dict[str, np.ndarray]:
        return {"text": self._text.values, "offsets": self._offsets.values, "counts": self._counts.values}

    @classmethod
    def _from_tensors(cls, tensors: Mapping[str, np.ndarray], least: int = 1) -> "PhraseCounts":
        made, offsets, kept = cls(), tensors["offsets"], np.flatnonzero(tensors["counts"] >= least)
        for start in range(0, len(kept), _BLOCK):
            entries = kept[start : start + _BLOCK]
            made._add_texts(*gather_lists(tensors["text"], offsets, entries), tensors["counts"][entries])
        return made

    def _add_texts(self, text: np.ndarray, offsets: np.ndarray, counts: np.ndarray) -> None:
        entries, fresh = self._index.add(hash_ranges(text, offsets[:-1], offsets[1:])[0])
        text, offsets = gather_lists(text, offsets, fresh)
        self._offsets.extend(offsets[1:] + len(self._text.values))
        self._text.extend(text)
        self._counts.extend(np.zeros(len(fresh), np.int64))
        np.add.at(self._counts.values, entries, counts)
