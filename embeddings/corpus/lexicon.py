"""Provisional ids: the lexicon that gives them to keys, and the blocks in which they travel."""

import collections
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from embeddings._types import Key
from embeddings.corpus.arrays import Growing
from embeddings.corpus.chunk_numbers import ChunkNumbers, as_lines

LEXICON_LIMIT = 1_000_000  # keys held at a time by whoever reads in bounded memory
_TEXTS_AT_ONCE = 8192

Tags = Sequence[Key]  # of one document


def joined_tags(tags: Tags) -> Key:
    return tags[0] if len(tags) == 1 else "|".join(map(str, tags))


class IdBlock(NamedTuple):
    """A stretch of a corpus. The ids after its last sentence end belong to a sentence that goes on."""

    ids: np.ndarray  # int32, in the lexicon as it is when the piece is yielded
    ends: np.ndarray  # int64 offsets into ids, one for each sentence that ends here
    closes: np.ndarray  # for each of those, whether it ends a document too
    tags: list[Tags] | None = None  # for each document that ends here

    def keeping(self, kept: np.ndarray) -> "IdBlock":
        places = np.flatnonzero(kept)
        return self._replace(ids=self.ids.take(places), ends=np.searchsorted(places, self.ends))

    def split(self, sentences: int) -> tuple["IdBlock", "IdBlock"]:
        """Two pieces, of which the first has this many sentences, one or more."""
        cut, documents = self.ends[sentences - 1], np.count_nonzero(self.closes[:sentences])
        first, rest = (None, None) if self.tags is None else (self.tags[:documents], self.tags[documents:])
        return (
            IdBlock(self.ids[:cut], self.ends[:sentences], self.closes[:sentences], first),
            IdBlock(self.ids[cut:], self.ends[sentences:] - cut, self.closes[sentences:], rest),
        )

    def in_parts(self) -> Iterator["IdBlock"]:
        """For making vectors, each of which takes far more memory than a short or blank text does."""
        rest = self
        while len(rest.ends) > _TEXTS_AT_ONCE:
            first, rest = rest.split(_TEXTS_AT_ONCE)
            yield first
        yield rest


class Lexicon:
    """Numbers keys in order of first appearance. Whoever takes the pieces may clear it between two."""

    def __init__(self) -> None:
        self.generation = 0  # tells those who keep ids that they have gone stale
        self.clear()

    def clear(self) -> None:
        self.generation += 1
        self.keys: list[Key] = []
        # Two indexes of the keys, each of which catches up when it is used.
        self._ids: collections.defaultdict[Key, int] = collections.defaultdict()
        self._table: ChunkNumbers | None = None

    @property
    def is_full(self) -> bool:
        return len(self.keys) > LEXICON_LIMIT

    def clear_if_full(self) -> None:
        if self.is_full:
            self.clear()

    def number(self, keys: Sequence[Key]) -> np.ndarray:
        self._ids.update(zip(self.keys[len(self._ids) :], itertools.count(len(self._ids))))
        self._ids.default_factory = itertools.count(len(self.keys)).__next__
        ids = np.fromiter(map(self._ids.__getitem__, keys), np.int32, len(keys))
        new = itertools.islice(reversed(self._ids), len(self._ids) - len(self.keys))
        self.keys += reversed(list(new))
        return ids

    def number_by_kernel(self, keys: Sequence[Key]) -> np.ndarray:
        """The same. A large dictionary waits on the memory for every key, and the kernel fetches ahead."""
        if (lines := as_lines([keys], len(keys))) is None:
            return self.number(keys)
        table = self._table = self._table or ChunkNumbers()
        if missed := list(enumerate(self.keys[table.count :], table.count)):
            table.number_lines(b"".join(itertools.starmap(_as_line, missed)))
        ids = table.number_lines(lines)
        highest = np.maximum.accumulate(np.append(len(self.keys) - 1, ids))
        self.keys += itertools.compress(keys, (np.diff(highest) > 0).tolist())
        return ids.astype(np.int32)


def _as_line(id: int, key: Key) -> bytes:
    """A key that is no line of text only has to keep its number, under bytes that UTF-8 never holds."""
    is_line = isinstance(key, str) and "\n" not in key
    return f"{key}\n".encode("utf-8", "surrogatepass") if is_line else b"\xff%d\n" % id


def whole_documents(pieces: Iterable[IdBlock], lexicon: Lexicon) -> Iterator[IdBlock]:
    """The same tokens, less those of -1, with each document as one sentence. It clears a full lexicon."""
    begun: list[np.ndarray] = []
    for piece in pieces:
        if piece.ids.min(initial=0) < 0:
            piece = piece.keeping(piece.ids >= 0)
        if not len(ends := piece.ends[piece.closes].astype(np.int64, copy=False)):
            begun.append(piece.ids)
            continue
        ids = np.concatenate([*begun, piece.ids[: ends[-1]]])
        yield from IdBlock(ids, ends + (len(ids) - ends[-1]), np.ones(len(ends), bool), piece.tags).in_parts()
        begun = [piece.ids[ends[-1] :]]
        if lexicon.is_full:
            keys = [lexicon.keys[id] for id in begun[0].tolist()]
            lexicon.clear()
            begun = [lexicon.number(keys)]


class PerKey:
    """An array with an entry for each key of a lexicon, computed once as the key appears."""

    def __init__(
        self, lexicon: Lexicon, dtype: DTypeLike, compute: Callable[[list[Key]], np.ndarray | list[int]]
    ) -> None:
        self._lexicon, self._dtype, self._compute = lexicon, dtype, compute
        self._generation = 0

    def current(self) -> np.ndarray:
        if self._generation != self._lexicon.generation:
            self._generation, self._entries = self._lexicon.generation, Growing(self._dtype, [])
        if new := self._lexicon.keys[len(self._entries.values) :]:
            self._entries.extend(self._compute(new))
        return self._entries.values
