"""What the public readers share: each is a source, the settings to read it by, and a way to iterate."""

import itertools
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from embeddings._migrations import former_names
from embeddings._public import public
from embeddings._types import PathLike
from embeddings.corpus.lexicon import IdBlock, Lexicon, PerKey
from embeddings.corpus.scanner import Scanner
from embeddings.text import Pipeline
from embeddings.text.joining import PhraseTable


@public()
class TaggedDocument(NamedTuple):
    """A document's tokens, and the keys of the vectors that it trains."""

    words: Any
    tags: Any

    def __str__(self) -> str:
        return f"TaggedDocument<{self.words}, {self.tags}>"


class Source:
    """Documents, wherever they are. A new kind needs only `pieces`."""

    is_one_shot = False  # whether reading uses it up
    is_portable = False  # whether another process could read it too

    def pieces(self, scanner: Scanner) -> Iterator[IdBlock]:
        """Hand the documents to the scanner, and yield what it makes of them."""
        raise NotImplementedError

    def stamp(self) -> Hashable | None:
        """Changes whenever the documents may have. None where that cannot be told."""
        return None

    def split(self, count: int) -> Sequence["Source"]:
        """Up to `count` sources with the same documents, in order, each for another process to read."""
        return [self]


class TextSettings(NamedTuple):
    """How a source asks to be tokenized."""

    is_raw: bool = False  # whether it takes a pipeline at all
    pipeline: Pipeline | None = None  # None leaves the choice to the model
    phrases: tuple[Any, ...] = ()  # each a PhraseTable, or a Phrases that has yet to learn
    on_empty: str | None = None
    temp_dir: PathLike | None = None

    @property
    def must_learn(self) -> bool:
        return not all(isinstance(stage, PhraseTable) for stage in self.phrases)


__getattr__ = former_names(__name__)


@dataclass(frozen=True)
class Input:
    """What anything that a user gives as a corpus comes down to."""

    source: Source
    settings: TextSettings = TextSettings()


class Readable:
    """A reader of this package's own, which yields ids without making a string for each token."""

    _is_one_shot = False

    def __iter__(self) -> Iterator[Any]:
        return self._documents()

    def _as_input(self) -> Input:
        raise NotImplementedError

    def _documents(self) -> Iterator[Any]:
        scanner = Scanner(tagged=None)
        return decode(self._as_input().source.pieces(scanner), scanner.lexicon)


def decode(pieces: Iterable[IdBlock], lexicon: Lexicon) -> Iterator[Any]:
    """Each document as a list of tokens, or as a TaggedDocument where it has tags."""
    keys = PerKey(lexicon, object, lambda new: np.array(new, object))
    begun: list[Any] = []
    for piece in pieces:
        if piece.ids.min(initial=0) < 0:
            piece = piece.keeping(piece.ids >= 0)
        tokens, ends = keys.current().take(piece.ids), [0, *piece.ends[piece.closes].tolist()]
        for number, (start, stop) in enumerate(itertools.pairwise(ends)):
            words = tokens[start:stop].tolist()
            if begun:
                words, begun = begun + words, []
            yield words if piece.tags is None else TaggedDocument(words, piece.tags[number])
        begun += tokens[ends[-1] :].tolist()
        lexicon.clear_if_full()
