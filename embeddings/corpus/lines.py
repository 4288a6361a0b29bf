"""gensim's readers of tokenized text: a sentence or document a line, split at whitespace."""

import os
from collections.abc import Hashable, Iterator

import numpy as np

from embeddings._checks import whole_number
from embeddings._public import public
from embeddings._types import PathOrFile
from embeddings.corpus.inputs import Input, Readable, TaggedDocument
from embeddings.corpus.lexicon import IdBlock
from embeddings.corpus.scanner import Scanner
from embeddings.corpus.sources.files import Files
from embeddings.corpus.sources.finding import File, find_files, position_of
from embeddings.corpus.sources.table_rows import DocumentColumns
from embeddings.errors import MissingFileError
from embeddings.io.tables.open_table import ReadOptions

__all__ = ["LineSentence", "PathLineSentences", "TaggedDocument", "TaggedLineDocument"]


class _MissingPathError(MissingFileError, ValueError):
    """gensim raises a ValueError here."""


class _LineReader(Readable):
    _start: int | None = 0  # of an open file

    def __init__(self, source: PathOrFile) -> None:
        self.source, self._start = source, position_of(source)
        self._is_one_shot = self._file(source).is_one_shot

    def _file(self, source: PathOrFile) -> File:
        if isinstance(source, str | os.PathLike):
            return File(os.path.expanduser(source))
        return File(source, start=self._start)


@public()
class LineSentence(_LineReader):
    """The lines of a file that are not blank, up to line `limit`. `source` is a path or an open file.

    A line of more than `max_sentence_length` tokens becomes several sentences, and loses nothing.
    """

    def __init__(
        self, source: PathOrFile, max_sentence_length: int = 10000, limit: int | None = None
    ) -> None:
        super().__init__(source)
        self.max_sentence_length = whole_number("max_sentence_length", max_sentence_length, 1)
        self.limit = None if limit is None else whole_number("limit", limit, 0)

    def _as_input(self) -> Input:
        return Input(_Lines([self._file(self.source)], self.max_sentence_length, self.limit))


@public()
class PathLineSentences(LineSentence):
    """LineSentence over each file of a folder, in order of name. `limit` holds for each file."""

    def __init__(
        self, source: PathOrFile, max_sentence_length: int = 10000, limit: int | None = None
    ) -> None:
        try:
            files = find_files(source)
        except MissingFileError as error:
            raise _MissingPathError(str(error)) from None
        super().__init__(source, max_sentence_length, limit)
        self.input_files = [file.source for file in files]
        self._is_one_shot = any(file.is_one_shot for file in files)

    def _as_input(self) -> Input:
        return Input(_Lines(list(map(self._file, self.input_files)), self.max_sentence_length, self.limit))


@public()
class TaggedLineDocument(_LineReader):
    """Each line as a TaggedDocument, with its number from 0 as the tag. A blank line keeps its number."""

    def _as_input(self) -> Input:
        return Input(_Lines([self._file(self.source)], None, None))


class _Lines(Files):
    """Sentences of up to `longest` tokens, from the first `limit` lines of each file.

    With no `longest`, each line is a numbered document, even a blank one.
    """

    def __init__(self, files: list[File], longest: int | None, limit: int | None) -> None:
        super().__init__(files, DocumentColumns(), ReadOptions("lines"))
        self.longest, self.limit = longest, limit
        self.is_portable &= limit is None

    def pieces(self, scanner: Scanner) -> Iterator[IdBlock]:
        for file in self.files:
            lines = Files([file], self.columns, self.options).pieces(scanner)
            lines = lines if self.limit is None else _first(lines, self.limit)
            if self.longest is not None:
                yield from _as_sentences(lines, min(self.longest, 1 << 60))
            else:  # where tags are required, documents get their numbers anyway
                yield from _numbered(lines) if scanner.tagged is None else lines

    def stamp(self) -> Hashable | None:
        stamp = super().stamp()
        return stamp and (stamp, self.longest, self.limit)


def _numbered(pieces: Iterator[IdBlock]) -> Iterator[IdBlock]:
    first = 0
    for piece in pieces:
        yield piece._replace(tags=[[first + number] for number in range(len(piece.ends))])
        first += len(piece.ends)


def _first(pieces: Iterator[IdBlock], count: int) -> Iterator[IdBlock]:
    for piece in pieces if count else ():
        if len(piece.ends) >= count:
            yield piece.split(count)[0]
            return
        count -= len(piece.ends)
        yield piece


def _as_sentences(pieces: Iterator[IdBlock], longest: int) -> Iterator[IdBlock]:
    begun = 0  # tokens of the sentence that the last piece left open
    for piece in pieces:
        bounds = np.concatenate([[-begun], piece.ends, [len(piece.ids)]])
        lengths = np.diff(bounds)
        cuts = [
            np.arange(bounds[n] + longest, bounds[n + 1], longest) for n in np.flatnonzero(lengths > longest)
        ]
        ends = np.sort(np.concatenate([piece.ends[lengths[:-1] > 0], *cuts]))
        begun = len(piece.ids) - (int(ends[-1]) if len(ends) else -begun)
        yield IdBlock(piece.ids, ends, np.ones(len(ends), bool))
