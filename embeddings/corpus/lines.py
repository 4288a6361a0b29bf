"""gensim's readers of tokenized text: a sentence or document a line, split at whitespace."""

import os
from typing import IO, Any

from embeddings._checks import whole_number
from embeddings._public import public
from embeddings._types import PathLike
from embeddings.corpus.inputs import Input, Readable, TaggedDocument
from embeddings.corpus.sources.finding import File, find_files, position_of
from embeddings.corpus.sources.tokenized_lines import Lines
from embeddings.errors import MissingFileError

__all__ = ["LineSentence", "PathLineSentences", "TaggedDocument", "TaggedLineDocument"]


class _MissingPathError(MissingFileError, ValueError):
    """gensim raises a ValueError here."""


class _LineReader(Readable):
    _start: int | None = 0  # of an open file

    def __init__(self, source: PathLike | IO[Any]) -> None:
        self.source, self._start = source, position_of(source)
        self._is_one_shot = self._file(source).is_one_shot

    def _file(self, source: PathLike | IO[Any]) -> File:
        if isinstance(source, str | os.PathLike):
            return File(os.path.expanduser(source))
        return File(source, start=self._start)


@public()
class LineSentence(_LineReader):
    """The lines of a file that are not blank, up to line `limit`. `source` is a path or an open file.

    A line of more than `max_sentence_length` tokens becomes several sentences, and loses nothing.
    """

    def __init__(
        self, source: PathLike | IO[Any], max_sentence_length: int = 10000, limit: int | None = None
    ) -> None:
        super().__init__(source)
        self.max_sentence_length = whole_number("max_sentence_length", max_sentence_length, 1)
        self.limit = None if limit is None else whole_number("limit", limit, 0)

    def _as_input(self) -> Input:
        return Input(Lines([self._file(self.source)], self.max_sentence_length, self.limit))


@public()
class PathLineSentences(LineSentence):
    """LineSentence over each file of a folder, in order of name. `limit` holds for each file."""

    def __init__(
        self, source: PathLike | IO[Any], max_sentence_length: int = 10000, limit: int | None = None
    ) -> None:
        try:
            files = find_files(source)
        except MissingFileError as error:
            raise _MissingPathError(str(error)) from None
        super().__init__(source, max_sentence_length, limit)
        self.input_files = [file.source for file in files]
        self._is_one_shot = any(file.is_one_shot for file in files)

    def _as_input(self) -> Input:
        return Input(Lines(list(map(self._file, self.input_files)), self.max_sentence_length, self.limit))


@public()
class TaggedLineDocument(_LineReader):
    """Each line as a TaggedDocument, with its number from 0 as the tag. A blank line keeps its number."""

    def _as_input(self) -> Input:
        return Input(Lines([self._file(self.source)], None, None))
