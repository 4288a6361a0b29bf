"""One pass over any source, as pieces of ids."""

import itertools
import os
import warnings
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from embeddings.corpus.arrays import BLOCK
from embeddings.corpus.encoded import EncodedCorpus
from embeddings.corpus.lexicon import LEXICON_LIMIT, PerKey, Piece
from embeddings.corpus.tokenizing import Document, Tokenizing
from embeddings.errors import EmbeddingsWarning, InputError, WrongTypeError
from embeddings.storage.atomic import PathLike
from embeddings.text import Pipeline
from embeddings.text.gate import admit


class TaggedDocument(NamedTuple):
    """A document's tokens, and the keys of the vectors that it trains."""

    words: Any
    tags: Any

    def __str__(self) -> str:
        return f"TaggedDocument<{self.words}, {self.tags}>"


class Recipe(NamedTuple):
    """How a source asks to be tokenized."""

    is_raw: bool = False  # whether it takes a pipeline at all
    pipeline: Pipeline | None = None  # None leaves the choice to the model
    phrases: tuple[Any, ...] = ()  # each a PhraseTable, or a Phrases that has yet to learn
    on_empty: str | None = None
    temp_dir: PathLike | None = None


class Readable:
    """A source of this package's own, which yields ids without making a string for each token."""

    _recipe = Recipe()
    _is_one_shot = False

    def _read(self, reading: "Reading") -> Iterator[Piece]:
        raise NotImplementedError

    def _stamp(self) -> Hashable | None:
        return None

    def _is_reachable_elsewhere(self) -> bool:
        """Whether another process could read it: by `_collection` or else `_parts_for_others`."""
        return False

    def _collection(self) -> Any:
        """The Dask collection that it reads, if any."""
        return None

    def _saved(self) -> EncodedCorpus | None:
        """The encoded corpus that this source stands for, if it is a saved one."""
        return None

    def __iter__(self) -> Iterator[Any]:
        return self._documents()

    def _documents(self) -> Iterator[Any]:
        reading = Reading(None, tagged=None)
        return reading.decode(self._read(reading))


def is_readable(source: Any) -> bool:
    """False for a user's subclass that iterates in its own way."""
    return isinstance(source, Readable) and type(source).__iter__ is Readable.__iter__


class Reading(Tokenizing):
    def __init__(self, pipeline: Pipeline | None, tagged: bool | None, **options: Any) -> None:
        """`tagged` is True to require tags, False to pass over them, and None to take any that there are."""
        super().__init__(pipeline, **options)
        self.tagged = tagged
        self.skipped_rows = 0

    def read(self, source: Any) -> Iterator[Piece]:
        if is_readable(source):
            return source._read(self)
        if isinstance(source, EncodedCorpus):
            return self._encoded(source)
        if isinstance(source, np.ndarray) and source.dtype.kind not in "OUT":
            return self.array(checked_array(source, "The array"))
        return self.documents(self._token_documents(source), _document_place)

    def decode(self, pieces: Iterable[Piece]) -> Iterator[Any]:
        """Each document as a list of tokens, or as a TaggedDocument where it has tags."""
        keys = PerKey(self.lexicon, object, lambda new: np.array(new, object))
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
            self.lexicon.clear_if_full()

    def _token_documents(self, source: Any) -> Iterator[Document]:
        _check_corpus(source)
        is_stored = type(source) is list  # a generator may fill one list again and again
        for number, item in enumerate(source):
            if type(item) is list and not self.tagged:
                yield item if is_stored else item.copy(), None, number
                continue
            words, tags = item, None
            if hasattr(item, "words") and hasattr(item, "tags"):
                words, tags = item.words, None if self.tagged is False else checked_tags(item.tags, number)
            words = checked_tokens(words, number)
            if self.tagged and tags is None:
                raise WrongTypeError(
                    f"Document {number:,} has no tags. Give each as TaggedDocument(words, tags), as in "
                    "[TaggedDocument(words, [number]) for number, words in enumerate(token_lists)]."
                )
            yield words, tags, number

    def _encoded(self, corpus: EncodedCorpus) -> Iterator[Piece]:
        generation, sentence, document = 0, 0, 0
        sentence_ends, document_ends = corpus.sentence_starts[1:], corpus.document_starts[1:]
        adopted = None
        if not self.lexicon.keys and len(corpus.keys) <= min(corpus.word_count, LEXICON_LIMIT):
            self.lexicon.adopt(corpus.keys)
            adopted = self.lexicon.generation
        for start in range(0, corpus.word_count + 1, BLOCK // 4):
            old = corpus.ids[start : start + BLOCK // 4]
            if adopted == self.lexicon.generation:
                ids = old.copy()
            else:
                if generation != self.lexicon.generation:
                    generation, table = self.lexicon.generation, np.full(len(corpus.keys) + 1, -2, np.int32)
                    table[-1] = -1
                if unseen := list(dict.fromkeys(old[table[old] == -2].tolist())):
                    table[unseen] = self.lexicon.number([corpus.keys[id] for id in unseen], clean=True)
                ids = table[old]
            sentences = int(np.searchsorted(sentence_ends, start + len(old), "right"))
            documents = int(np.searchsorted(document_ends, sentences, "right"))
            closes = np.zeros(sentences - sentence, bool)
            closes[document_ends[document:documents] - sentence - 1] = True
            has_tags = self.tagged is not False and len(corpus.tag_keys)
            tags = _tags_of(corpus, document, documents) if has_tags else None
            yield Piece(ids, sentence_ends[sentence:sentences] - start, closes, tags)
            sentence, document = sentences, documents


def checked_array(array: np.ndarray, name: str) -> np.ndarray:
    if array.ndim != 2 or array.dtype.kind not in "iu":
        raise WrongTypeError(
            f"{name} must be 2-D and of integers, with a sequence in each row, and is {array.ndim}-D of "
            f"{array.dtype}. Convert it with reshape() or astype(int)."
        )
    if array.size and np.ma.filled(array[:, -1] == -1, False).any():
        warnings.warn(
            f"{name} has rows that end in -1, which is taken as an id like any other. "
            "If it is padding, pass numpy.ma.masked_equal(array, -1).",
            EmbeddingsWarning,
            stacklevel=2,
        )
    return array


def checked_tokens(words: Any, number: int) -> Iterable[Any]:
    if isinstance(words, str | bytes):
        raise WrongTypeError(
            f"Document {number:,} is a string, {words[:40]!r}, where a list of tokens should be. "
            "Pass raw texts as Corpus.from_texts(texts), or split them: [text.split() for text in texts]."
        )
    if isinstance(words, np.ndarray) and words.ndim:
        return words.tolist()
    if isinstance(words, set | frozenset):  # a basket; a set's own order changes from process to process
        return sorted(words, key=str)
    if isinstance(words, Mapping) or not (isinstance(words, Iterable) or hasattr(words, "__getitem__")):
        raise WrongTypeError(f"Document {number:,} must be a list of tokens, and is {words!r:.60}.")
    if isinstance(words, np.generic):
        return checked_tokens(words.item(), number)
    return list(words)  # a copy, since the caller's may be filled again before this is read


def checked_tags(tags: Any, number: int) -> list[Any]:
    if isinstance(tags, str | bytes) or not isinstance(tags, Iterable):
        raise WrongTypeError(
            f"The tags of document {number:,} must be a list: "
            f"write TaggedDocument(words, tags=[{tags!r:.60}])."
        )
    given = list(tags)
    try:
        admitted = [admit(tag) for tag in given]
    except WrongTypeError:
        raise WrongTypeError(
            f"The tags of document {number:,} must be strings or integers, and are {given!r:.60}."
        ) from None
    if None in admitted:
        raise InputError(f"Document {number:,} has an empty tag in {given!r:.60}. Name it or leave it out.")
    return admitted


def _check_corpus(source: Any) -> None:
    if isinstance(source, str | bytes | os.PathLike):
        raise WrongTypeError(
            f"A corpus is an iterable of token lists, and this is {source!r:.60}. For a file pass "
            "Corpus(path), and for raw text Corpus.from_texts([text])."
        )
    if hasattr(source, "columns") and hasattr(source, "iloc"):
        raise WrongTypeError("Pass a DataFrame as Corpus(frame, text='name of the column').")
    if not isinstance(source, Iterable) and not hasattr(source, "__getitem__"):
        mend = " Call it, and pass what it returns." if callable(source) else ""
        raise WrongTypeError(f"A corpus is an iterable of token lists, not {source!r:.60}.{mend}")


def _document_place(number: int) -> str:
    return f"Document {number:,}"


def _tags_of(corpus: EncodedCorpus, first: int, last: int) -> list[Sequence[Any]]:
    starts = corpus.tag_starts[first : last + 1]
    tags = [corpus.tag_keys[id] for id in corpus.tag_ids[starts[0] : starts[-1]].tolist()]
    return [tags[start:stop] for start, stop in itertools.pairwise((starts - starts[0]).tolist())]
