"""Whatever a user gives as a corpus, as a source and the settings to tokenize it by."""

import collections
import itertools
import json
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self, TypeGuard

import numpy as np

from embeddings._public import public
from embeddings._types import CorpusLike, Key, PathLike, PathOrFile, TextsLike
from embeddings.corpus.backlog import Work, for_the_caller
from embeddings.corpus.encoded import EncodedCorpus
from embeddings.corpus.lexicon import IdBlock, Lexicon, PerKey, Tags
from embeddings.corpus.scanner import Document, Scanner, Source
from embeddings.corpus.sources.files import Files
from embeddings.corpus.sources.memory import (
    Encoded,
    TokenLists,
    check_items,
    checked_tokens,
    document_place,
    is_missing,
)
from embeddings.errors import WrongTypeError
from embeddings.io.decoding import line_batches
from embeddings.text import Pipeline
from embeddings.text.joining import PhraseTable
from embeddings.text.pipeline import phrase_tables
from embeddings.text.steps import Function

Scan = tuple[Iterator[IdBlock], Lexicon]  # one pass over a corpus, and the keys that its ids stand for


@public()
class TaggedDocument(NamedTuple):
    """A document's tokens, and the keys of the vectors that it trains."""

    words: Any
    tags: Any

    def __str__(self) -> str:
        return f"TaggedDocument<{self.words}, {self.tags}>"


class PhraseLearner(Protocol):
    """A Phrases that has to read the whole corpus before it can join anything."""

    def _table_learned_from(self, corpus: EncodedCorpus) -> PhraseTable: ...

    def _stamp(self) -> Hashable: ...


Stage = PhraseTable | PhraseLearner  # one round of joining phrases


class TextSettings(NamedTuple):
    """How a source asks to be tokenized."""

    is_raw: bool = False  # whether it takes a pipeline at all
    pipeline: Pipeline | None = None  # None leaves the choice to the model
    phrases: tuple[Stage, ...] = ()
    on_empty: str | None = None
    temp_dir: PathLike | None = None

    @property
    def must_learn(self) -> bool:
        return not all(isinstance(stage, PhraseTable) for stage in self.phrases)


@dataclass(frozen=True)
class Input:
    source: Source
    settings: TextSettings = TextSettings()


AnySource = CorpusLike | EncodedCorpus | Input  # what a user gives, or what this package has made of it


class Readable:
    """A reader of this package's own, which yields ids without making a string for each token."""

    _is_one_shot = False

    def __iter__(self) -> Iterator[Any]:
        yield from decode(*self._scan(tagged=None))

    def _as_input(self) -> Input:
        raise NotImplementedError

    def _scan(self, tagged: bool | None) -> Scan:
        return scan(self._as_input(), tagged)

    def _with_phrases(self, stage: Stage) -> Self:
        """A copy that joins these too. Only readers of raw text need it."""
        raise NotImplementedError


def input_of(given: object) -> Input:
    if isinstance(given, Input):
        return given
    if _is_read_directly(given):
        return given._as_input()
    return Input(Encoded(given) if isinstance(given, EncodedCorpus) else TokenLists(given))


def scan(given: object, tagged: bool | None) -> Scan:
    """One pass over any corpus, with the tokens that iterating over it would give."""
    if _is_read_directly(given):
        return given._scan(tagged)
    scanner = Scanner(tagged)
    return input_of(given).source.pieces(scanner), scanner.lexicon


def is_one_shot(given: object) -> bool:
    return given._is_one_shot if isinstance(given, Readable) else input_of(given).source.is_one_shot


def is_log(given: object) -> bool:
    """Whether each document is a group of rows, by `group_by`. A saved corpus remembers that."""
    return "is_log" in input_of(given).source.facts()


def files_of(given: object) -> list[PathOrFile]:
    source = input_of(given).source
    return [file.source for file in source.files] if isinstance(source, Files) else []


def source_stamp(given: object) -> Hashable | None:
    """Equal for two corpora only when they surely give the same tokens. None where that cannot be told."""
    taken = input_of(given)
    stamp, (is_raw, pipeline, phrases, on_empty, _) = taken.source.stamp(), taken.settings
    if not stamp or not is_raw:
        return stamp or None
    if pipeline and any(isinstance(step, Function) for step in pipeline.steps):
        return None
    stages = tuple(
        (frozenset(stage.scores), stage.connector_words, stage.delimiter)
        if isinstance(stage, PhraseTable)
        else stage._stamp()
        for stage in (*phrase_tables(pipeline), *phrases)
    )
    steps = pipeline and json.dumps(Pipeline(pipeline.steps, on_empty=pipeline.on_empty).to_data())
    return stamp, steps, stages, on_empty


def decode(pieces: Iterator[IdBlock], lexicon: Lexicon) -> Iterator[Sequence[Any]]:
    """Each document as a list of tokens, or as a TaggedDocument where it has tags."""
    keys = PerKey(lexicon, object, lambda new: np.array(new, object))
    begun: list[Key] = []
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


def text_inputs(texts: TextsLike | EncodedCorpus) -> Iterator[AnySource]:
    """Corpora to read in turn. Strings are raw text and token lists are taken as given, even when mixed."""
    if isinstance(texts, Readable | EncodedCorpus):
        return iter([texts])
    runs = itertools.groupby(_documents(checked_texts(texts)), lambda document: isinstance(document[0], str))
    return (Input(_Consecutive(run), TextSettings(is_raw)) for is_raw, run in runs)


def listed_texts(texts: object) -> list[str | Iterable[Key]]:
    """Plain strings and token lists, with a blank for each that is missing."""
    return [text for text, _, _ in _documents(checked_texts(texts))]


def written_documents(corpus: object) -> Iterator[tuple[Tags, str | Sequence[Key]]]:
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
        self.texts: collections.deque[str | Sequence[Key]] = collections.deque()

    def lines(self, blocks: Iterable[bytes], name: str) -> Iterator[Work[IdBlock]]:
        for lines in line_batches(blocks, name):
            yield for_the_caller(self._set_aside, lines, None)

    def documents(self, documents: Iterable[Document], place: Callable[[Any], str]) -> Iterator[IdBlock]:
        for text, tags, _ in documents:
            yield self._set_aside([text], [tags or ()])

    def _set_aside(self, texts: Sequence[str | Sequence[Key]], tags: list[Tags] | None) -> IdBlock:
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
        else:
            text = checked_tokens(getattr(text, "words", text) if hasattr(text, "tags") else text, number)
        yield text, None, number


def checked_texts(texts: Any) -> Iterable[Any]:
    check_items("texts", texts)
    if isinstance(texts, Mapping | set | frozenset):
        raise WrongTypeError(f"texts is a list of strings or token lists, not a {type(texts).__name__}.")
    return texts


def _is_read_directly(given: object) -> TypeGuard[Readable]:
    """A user's subclass that iterates in its own way is read by iterating."""
    return isinstance(given, Readable) and type(given).__iter__ is Readable.__iter__
