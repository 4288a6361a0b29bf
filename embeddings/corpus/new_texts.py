"""New texts in any form that a caller has them, and a corpus's texts as they were written."""

import collections
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from embeddings.corpus.encoded import EncodedCorpus
from embeddings.corpus.inputs import Input, Readable, TaggedDocument, TextSettings, decode, input_of
from embeddings.corpus.lexicon import IdBlock
from embeddings.corpus.scanner import Document, Scanner
from embeddings.corpus.sources.memory import check_items, checked_tokens, document_place, is_missing
from embeddings.corpus.sources.source import Source
from embeddings.errors import WrongTypeError
from embeddings.io.decoding import line_batches


def text_inputs(texts: object) -> Iterator[object]:
    """Corpora to read in turn. Strings are raw text and token lists are taken as given, even when mixed."""
    if isinstance(texts, Readable | EncodedCorpus):
        return iter([texts])
    runs = itertools.groupby(_documents(_checked(texts)), lambda document: isinstance(document[0], str))
    return (Input(_Consecutive(run), TextSettings(is_raw)) for is_raw, run in runs)


def listed_texts(texts: object) -> list[Any]:
    """Plain strings and token lists, with a blank for each that is missing."""
    return [text for text, _, _ in _documents(_checked(texts))]


def written_documents(corpus: object) -> Iterator[tuple[Any, Any]]:
    """Each document's tags, and its text untouched; or its tokens, where the source holds only those."""
    scanner = _Verbatim()
    for document in decode(input_of(corpus).source.pieces(scanner), scanner.lexicon):
        words, tags = document if isinstance(document, TaggedDocument) else (document, ())
        yield tags, scanner.texts.popleft() if scanner.texts else words


class _Consecutive(Source):
    """Some documents, which keep their numbers in the whole."""

    def __init__(self, documents: Iterator[Document]) -> None:
        self._documents = documents

    def pieces(self, scanner: Scanner) -> Iterator[IdBlock]:
        return scanner.documents(self._documents, document_place)


class _Verbatim(Scanner):
    """Sets each text aside instead of tokenizing it, and gives a blank document in its place."""

    def __init__(self) -> None:
        super().__init__(tagged=None, is_query=True)
        self.texts: collections.deque[Any] = collections.deque()

    def lines(self, blocks: Iterable[bytes], name: str) -> Iterator[IdBlock]:
        for lines in line_batches(blocks, name):
            yield self._set_aside(lines, None)

    def documents(self, documents: Iterable[Document], place: Callable[[Any], str]) -> Iterator[IdBlock]:
        for text, tags, _ in documents:
            yield self._set_aside([text], [tags or ()])

    def _set_aside(self, texts: list[Any], tags: list[Any] | None) -> IdBlock:
        self.texts.extend(texts)
        return IdBlock(np.zeros(0, np.int32), np.zeros(len(texts), np.int64), np.ones(len(texts), bool), tags)


def _documents(texts: Iterable[Any]) -> Iterator[Document]:
    is_stored = type(texts) is list  # a generator may fill one list again and again
    blank: Any = []
    for number, text in enumerate(texts):
        if isinstance(text, str):
            blank = ""
        elif is_stored and type(text) is list:
            pass
        elif is_missing(text):
            text = blank  # of its neighbours' kind, so as not to cut their run
        elif isinstance(text, bytes):
            raise WrongTypeError(f"Document {number:,} is bytes, {text[:40]!r}. Decode it first.")
        elif isinstance(text, int | float | np.number | np.bool_):
            raise WrongTypeError(
                f"Document {number:,} must be a string or a list of tokens, and is {text!r}. "
                "For one document of ids, write [ids]."
            )
        else:
            text = checked_tokens(getattr(text, "words", text) if hasattr(text, "tags") else text, number)
        yield text, None, number


def _checked(texts: Any) -> Iterable[Any]:
    check_items("texts", texts)
    if isinstance(texts, Mapping | set | frozenset):
        raise WrongTypeError(f"texts is a list of strings or token lists, not a {type(texts).__name__}.")
    return texts
