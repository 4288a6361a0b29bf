"""gensim's readers of tokenized text: a sentence or document a line, split at whitespace."""

import os
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from embeddings._checks import whole_number
from embeddings.corpus.corpus import Corpus
from embeddings.corpus.files import File, find_files, is_read_once, rewound, stamp_files
from embeddings.corpus.lexicon import Piece
from embeddings.corpus.reading import Readable, Reading, TaggedDocument
from embeddings.errors import MissingFileError
from embeddings.storage.decoding import read_blocks
from embeddings.storage.streams import open_bytes

__all__ = ["LineSentence", "PathLineSentences", "TaggedDocument", "TaggedLineDocument"]


class _MissingPathError(MissingFileError, ValueError):
    """gensim raises a ValueError here."""


class LineSentence(Readable):
    """The lines of a file that are not blank, up to line `limit`. `source` is a path or an open file.

    A line of more than `max_sentence_length` tokens becomes several sentences, and loses nothing.
    """

    def __init__(self, source: Any, max_sentence_length: int = 10000, limit: int | None = None) -> None:
        self.source = source
        self.max_sentence_length = whole_number("max_sentence_length", max_sentence_length, 1)
        self.limit = None if limit is None else whole_number("limit", limit, 0)
        self._is_one_shot = is_read_once(source)

    def _sources(self) -> list[Any]:
        return [self.source]

    def _read(self, reading: Reading) -> Iterator[Piece]:
        for source in self._sources():
            lines = _lines(source, reading)
            lines = lines if self.limit is None else _first(lines, self.limit)
            yield from _as_sentences(lines, min(self.max_sentence_length, 1 << 60))

    def _is_reachable_elsewhere(self) -> bool:
        return self.limit is None and not self._is_one_shot and all(map(_is_path, self._sources()))

    def _parts_for_others(self, count: int) -> list[Readable]:
        return [_Stretch(files, self.max_sentence_length) for files in _divided(self._sources(), count)]

    def _stamp(self) -> Hashable | None:
        files = stamp_files([File(source, "") for source in self._sources()])
        return files and (files, self.max_sentence_length, self.limit)


class PathLineSentences(LineSentence):
    """LineSentence over each file of a folder, in order of name. `limit` holds for each file."""

    def __init__(self, source: Any, max_sentence_length: int = 10000, limit: int | None = None) -> None:
        super().__init__(source, max_sentence_length, limit)
        try:
            self.input_files = [file.source for file in find_files(source)]
        except MissingFileError as error:
            raise _MissingPathError(str(error)) from None
        self._is_one_shot = any(map(is_read_once, self.input_files))

    def _sources(self) -> list[Any]:
        return self.input_files


class TaggedLineDocument(Readable):
    """Each line as a TaggedDocument, with its number from 0 as the tag. A blank line keeps its number."""

    def __init__(self, source: Any) -> None:
        self.source = source
        self._is_one_shot = is_read_once(source)

    def _read(self, reading: Reading) -> Iterator[Piece]:
        first = 0
        for piece in _lines(self.source, reading):
            if reading.tagged is None:  # where tags are required, documents get their numbers anyway
                piece = piece._replace(tags=[[first + number] for number in range(len(piece.ends))])
            first += len(piece.ends)
            yield piece

    def _stamp(self) -> Hashable | None:
        return stamp_files([File(self.source, "")])

    def _is_reachable_elsewhere(self) -> bool:
        return not self._is_one_shot and _is_path(self.source)

    def _parts_for_others(self, count: int) -> list[Readable]:
        return [_Stretch(files, None) for files in _divided([self.source], count)]


class _Stretch(Readable):
    """Some of the lines of a LineSentence or, with no `longest`, of a TaggedLineDocument."""

    def __init__(self, files: list[File], longest: int | None) -> None:
        self._files, self._longest = files, longest

    def _read(self, reading: Reading) -> Iterator[Piece]:
        for file in self._files:
            lines = _lines(file.source, reading, file.span)
            yield from lines if self._longest is None else _as_sentences(lines, min(self._longest, 1 << 60))


def _divided(paths: list[Any], count: int) -> list[list[File]]:
    return [part._files for part in Corpus(paths, format="lines")._parts_for_others(count)]


def _is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def _lines(source: Any, reading: Reading, span: tuple[int, int] | None = None) -> Iterator[Piece]:
    with open_bytes(os.path.expanduser(source) if _is_path(source) else rewound(source), span) as stream:
        yield from reading.lines(read_blocks(stream), stream.name)


def _first(pieces: Iterator[Piece], count: int) -> Iterator[Piece]:
    for piece in pieces if count else ():
        if len(piece.ends) >= count:
            yield piece.split(count)[0]
            return
        count -= len(piece.ends)
        yield piece


def _as_sentences(pieces: Iterator[Piece], longest: int) -> Iterator[Piece]:
    begun = 0  # tokens of the sentence that the last piece left open
    for piece in pieces:
        bounds = np.concatenate([[-begun], piece.ends, [len(piece.ids)]])
        lengths = np.diff(bounds)
        cuts = [
            np.arange(bounds[n] + longest, bounds[n + 1], longest) for n in np.flatnonzero(lengths > longest)
        ]
        ends = np.sort(np.concatenate([piece.ends[lengths[:-1] > 0], *cuts]))
        begun = len(piece.ids) - (int(ends[-1]) if len(ends) else -begun)
        yield Piece(piece.ids, ends, np.ones(len(ends), bool))
