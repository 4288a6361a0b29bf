"""Sources that are Python objects: raw texts, token lists, and a corpus that is encoded already."""

import itertools
import os
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from embeddings._types import TextsLike
from embeddings.corpus.arrays import BLOCK, distinct_in_order
from embeddings.corpus.encoded import EncodedCorpus
from embeddings.corpus.lexicon import LEXICON_LIMIT, IdBlock, Tags
from embeddings.corpus.scanner import Document, Scanner, Source
from embeddings.errors import InputError, WrongTypeError
from embeddings.text.pipeline import admit

_UNSEEN = -2


class Texts(Source):
    """Raw strings or token lists, with a tag or a list of tags for each if `tags` is given."""

    def __init__(self, texts: TextsLike, tags: Iterable[object] | None = None) -> None:
        self.texts, self.tags = texts, tags
        self.is_one_shot = isinstance(texts, Iterator) or isinstance(tags, Iterator)

    def __str__(self) -> str:
        return "texts"

    def pieces(self, scanner: Scanner) -> Iterator[IdBlock]:
        return scanner.documents(self._documents(), document_place)

    def _documents(self) -> Iterator[Document]:
        texts, tags, absent = self.texts, self.tags, object()
        pairs: Iterable[tuple[Any, Any]] = (
            zip(texts, itertools.repeat(None))
            if tags is None
            else itertools.zip_longest(texts, tags, fillvalue=absent)
        )
        for number, (text, own) in enumerate(pairs):
            if text is absent or own is absent:
                raise InputError(f"There must be a tag for each text, and one list ends after {number:,}.")
            if tags is not None:
                is_one = isinstance(own, str) or not isinstance(own, Iterable)
                own = _checked_tags([own] if is_one else own, number)
            if not isinstance(text, str):
                text = [] if is_missing(text) else checked_tokens(text, number)
            yield text, own, number


class TokenLists(Source):
    """gensim's kind of corpus: an iterable of token lists or TaggedDocuments, or a 2-D array of ids."""

    def __init__(self, lists: Any) -> None:
        self.lists, self.is_one_shot = lists, isinstance(lists, Iterator)

    def pieces(self, scanner: Scanner) -> Iterator[IdBlock]:
        if isinstance(self.lists, np.ndarray) and self.lists.dtype.kind not in "OUT":
            return scanner.array(checked_array(self.lists, "The array"))
        return scanner.documents(self._documents(scanner.tagged), document_place)

    def _documents(self, tagged: bool | None) -> Iterator[Document]:
        source = self.lists
        _check_corpus(source)
        is_stored = type(source) is list  # a generator may fill one list again and again
        for number, item in enumerate(source):
            if type(item) is list and not tagged:
                yield item if is_stored else item.copy(), None, number
                continue
            words, tags = item, None
            if hasattr(item, "words") and hasattr(item, "tags"):
                words, tags = item.words, None if tagged is False else _checked_tags(item.tags, number)
            words = checked_tokens(words, number)
            if tagged and tags is None:
                raise WrongTypeError(
                    f"Document {number:,} has no tags. Give each as TaggedDocument(words, tags), as in "
                    "[TaggedDocument(words, [number]) for number, words in enumerate(token_lists)]."
                )
            yield words, tags, number


class Encoded(Source):
    def __init__(self, corpus: EncodedCorpus) -> None:
        self.corpus = corpus

    def stamp(self) -> Hashable:
        return self.corpus.fingerprint

    def facts(self) -> dict[str, object]:
        return dict(self.corpus.report)

    def pieces(self, scanner: Scanner) -> Iterator[IdBlock]:
        corpus, lexicon = self.corpus, scanner.lexicon
        generation, sentence, document = 0, 0, 0
        sentence_ends, document_ends = corpus.sentence_starts[1:], corpus.document_starts[1:]
        has_tags = scanner.tagged is not False and len(corpus.tag_keys)
        for start in range(0, corpus.word_count + 1, BLOCK // 4):
            if generation != lexicon.generation:
                generation, new_ids = lexicon.generation, np.full(len(corpus.keys) + 1, _UNSEEN, np.int32)
                new_ids[-1] = -1
                if not start and len(corpus.keys) <= min(corpus.word_count, LEXICON_LIMIT):
                    new_ids[:-1] = lexicon.number(corpus.keys)  # which keeps their order
            old = corpus.ids[start : start + BLOCK // 4]
            unseen, _ = distinct_in_order(old[new_ids.take(old) == _UNSEEN])
            new_ids[unseen] = lexicon.number([corpus.keys[id] for id in unseen.tolist()])
            sentences = int(np.searchsorted(sentence_ends, start + len(old), "right"))
            documents = int(np.searchsorted(document_ends, sentences, "right"))
            closes = np.zeros(sentences - sentence, bool)
            closes[document_ends[document:documents] - sentence - 1] = True
            tags = _tags_of(corpus, document, documents) if has_tags else None
            yield IdBlock(new_ids.take(old), sentence_ends[sentence:sentences] - start, closes, tags)
            sentence, document = sentences, documents


def check_items(name: str, values: object) -> None:
    """Refuse what a loop would take apart into something other than an item for each document."""
    if hasattr(values, "columns"):
        raise WrongTypeError(f"{name} is a table. Pass one column of it, or Corpus(frame, text=COLUMN).")
    if isinstance(values, str | bytes | os.PathLike):
        raise WrongTypeError(
            f"{name} has an item for each text, and is {values!r:.60}. For one, write [{name[:-1]}]. "
            "For a file, use Corpus(path)."
        )
    if not isinstance(values, Iterable):
        raise WrongTypeError(f"{name} has an item for each text, so it is not a {type(values).__name__}.")


def checked_array(array: np.ndarray, name: str) -> np.ndarray:
    if array.ndim != 2 or array.dtype.kind not in "iu":
        raise WrongTypeError(
            f"{name} must be 2-D and of integers, with a sequence in each row, and is {array.ndim}-D of "
            f"{array.dtype}. Convert it in NumPy, with reshape() or astype(int)."
        )
    return array


def is_missing(text: object) -> bool:
    is_nan = isinstance(text, float | np.floating) and text != text
    return text is None or is_nan or type(text).__name__ == "NAType"


def checked_tokens(words: Any, number: int) -> Iterable[Any]:
    if isinstance(words, bytes):
        raise WrongTypeError(f"Document {number:,} is bytes, {words[:40]!r}. Decode it first.")
    if isinstance(words, str):
        raise WrongTypeError(
            f"Document {number:,} is a string, {words[:40]!r}, where a list of tokens should be. "
            "Pass raw texts as Corpus.from_texts(texts), or split them: [text.split() for text in texts]."
        )
    if isinstance(words, np.ndarray) and words.ndim:
        return words.tolist()
    if isinstance(words, set | frozenset):  # a basket; a set's own order changes from process to process
        return sorted(words, key=str)
    is_listable = isinstance(words, Iterable) or hasattr(words, "__getitem__")
    if isinstance(words, Mapping | np.generic) or not is_listable:
        raise WrongTypeError(
            f"Document {number:,} must be a list of tokens, and is {words!r:.60}. "
            "For one document of ids, write [ids]."
        )
    return list(words)  # a copy, since the caller's may be filled again before this is read


def _checked_tags(tags: object, number: int) -> list[Any]:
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


def _check_corpus(source: object) -> None:
    if isinstance(source, str | bytes | os.PathLike):
        raise WrongTypeError(
            f"A corpus is an iterable of token lists, and this is {source!r:.60}. For a file pass "
            "Corpus(path), and for raw text Corpus.from_texts([text])."
        )
    if hasattr(source, "columns") and hasattr(source, "iloc"):
        raise WrongTypeError("Pass a DataFrame as Corpus(frame, text='name of the column').")
    if not isinstance(source, Iterable) and not hasattr(source, "__getitem__"):
        fix = " Call it, and pass what it returns." if callable(source) else ""
        raise WrongTypeError(f"A corpus is an iterable of token lists, not {source!r:.60}.{fix}")


def document_place(number: int) -> str:
    return f"Document {number:,}"


def _tags_of(corpus: EncodedCorpus, first: int, last: int) -> list[Tags]:
    starts = corpus.tag_starts[first : last + 1]
    tags = [corpus.tag_keys[id] for id in corpus.tag_ids[starts[0] : starts[-1]].tolist()]
    return [tags[start:stop] for start, stop in itertools.pairwise((starts - starts[0]).tolist())]
