"""Provisional ids for tokens, and the pieces in which ids stream from a reader."""

import collections
import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from embeddings.corpus.arrays import Growing
from embeddings.storage.keys import Key
from embeddings.text.gate import admit, are_clean

LEXICON_LIMIT = 1_000_000  # keys held at a time by whoever reads in bounded memory


class Piece(NamedTuple):
    """A stretch of a corpus. The ids after its last sentence end belong to a sentence that goes on."""

    ids: np.ndarray  # int32, in the lexicon as it is when the piece is yielded
    ends: np.ndarray  # int64 offsets into ids, one for each sentence that ends here
    closes: np.ndarray  # for each of those, whether it ends a document too
    tags: list[Sequence[Any]] | None = None  # for each document that ends here

    def keeping(self, kept: np.ndarray) -> "Piece":
        places = np.flatnonzero(kept)
        return self._replace(ids=self.ids.take(places), ends=np.searchsorted(places, self.ends))

    def split(self, sentences: int) -> tuple["Piece", "Piece"]:
        """Two pieces, of which the first has this many sentences, one or more."""
        cut, documents = self.ends[sentences - 1], np.count_nonzero(self.closes[:sentences])
        first, rest = (None, None) if self.tags is None else (self.tags[:documents], self.tags[documents:])
        return (
            Piece(self.ids[:cut], self.ends[:sentences], self.closes[:sentences], first),
            Piece(self.ids[cut:], self.ends[sentences:] - cut, self.closes[sentences:], rest),
        )


class Lexicon:
    """Numbers keys in order of first appearance. Whoever takes the pieces may clear it between two."""

    def __init__(self) -> None:
        self.generation = 0  # tells those who keep ids that they have gone stale
        self.clear()

    def clear(self) -> None:
        self.generation += 1
        self.keys: list[Key] = []
        self._adopted = False  # whether `_ids` has yet to be filled, which some readers never need
        self._ids: collections.defaultdict[Any, int] = collections.defaultdict(itertools.count().__next__)

    def adopt(self, keys: Sequence[Key]) -> None:
        """Start from keys that are numbered already."""
        self.keys = list(keys)
        self._ids = collections.defaultdict(itertools.count(len(keys)).__next__)
        self._adopted = True

    @property
    def is_full(self) -> bool:
        return len(self.keys) > LEXICON_LIMIT

    def clear_if_full(self) -> None:
        if self.is_full:
            self.clear()

    def number(self, tokens: Sequence[Any], clean: bool = False) -> np.ndarray:
        """The id of each token, or -1 for an empty one. Only new tokens need to pass the gate."""
        if self._adopted and len(tokens):
            self._ids.update(zip(self.keys, itertools.count()))
            self._adopted = False
        before = len(self._ids)
        ids = np.fromiter(map(self._ids.__getitem__, tokens), np.int32, len(tokens))
        new = list(itertools.islice(reversed(self._ids), len(self._ids) - before))[::-1]
        if clean or are_clean(new):
            self.keys += new
            return ids
        for token in new:
            del self._ids[token]
            if (key := admit(token)) is None:
                self._ids[token] = -1
            else:
                self._ids[key] = len(self.keys)
                self.keys.append(key)
        self._ids.default_factory = itertools.count(len(self.keys)).__next__
        return np.fromiter(map(self._ids.__getitem__, tokens), np.int32, len(tokens))


class PerKey:
    """An array with an entry for each key of a lexicon, computed once as the key appears."""

    def __init__(self, lexicon: Lexicon, dtype: Any, compute: Callable[[list[Key]], Any]) -> None:
        self._lexicon, self._dtype, self._compute = lexicon, dtype, compute
        self._generation = 0

    def current(self) -> np.ndarray:
        if self._generation != self._lexicon.generation:
            self._generation, self._entries = self._lexicon.generation, Growing(self._dtype)
        if new := self._lexicon.keys[len(self._entries.values) :]:
            self._entries.extend(self._compute(new))
        return self._entries.values
