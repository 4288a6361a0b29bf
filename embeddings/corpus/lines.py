"""gensim's readers of tokenized text: a sentence or document a line, split at whitespace."""

from typing import Any

from embeddings._checks import whole_number
from embeddings._public import public
from embeddings.corpus.reading import Input, Readable, TaggedDocument
from embeddings.corpus.sources.files import File, find_files, is_read_once
from embeddings.corpus.sources.tokenized_lines import Lines
from embeddings.errors import MissingFileError

__all__ = ["LineSentence", "PathLineSentences", "TaggedDocument", "TaggedLineDocument"]


class _MissingPathError(MissingFileError, ValueError):
    """gensim raises a ValueError here."""


@public()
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

    def _as_input(self) -> Input:
        files = [File(source, "") for source in self._sources()]
        return Input(Lines(files, self.max_sentence_length, self.limit, self._is_one_shot))


@public()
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


@public()
class TaggedLineDocument(Readable):
    """Each line as a TaggedDocument, with its number from 0 as the tag. A blank line keeps its number."""

    def __init__(self, source: Any) -> None:
        self.source = source
        self._is_one_shot = is_read_once(source)

    def _as_input(self) -> Input:
        return Input(Lines([File(self.source, "")], None, None, self._is_one_shot))
