"""Sources of documents, and the scanner that makes blocks of ids of their lines, texts, lists and arrays."""

import collections
import contextlib
import functools
import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from embeddings._messages import advice
from embeddings._types import Key
from embeddings.corpus.arrays import distinct_in_order, offsets_of
from embeddings.corpus.backlog import Backlog, Work, for_the_caller
from embeddings.corpus.chunk_cache import (
    SENTENCE_MARK,
    ChunkCache,
    Expansion,
    Sentences,
    cut_at_whitespace,
    refine_chunks,
)
from embeddings.corpus.chunk_numbers import as_lines
from embeddings.corpus.lexicon import IdBlock, Lexicon, PerKey, Tags
from embeddings.corpus.unspaced import IdeographRule
from embeddings.errors import InputError, WrongTypeError
from embeddings.io.decoding import count_lines, line_batches
from embeddings.text import Integers, UnicodeWords
from embeddings.text.pipeline import TextRules, admit, are_clean
from embeddings.text.prose import structure_in

# Less text than this is split in Python, which is quicker than loading the kernels.
KERNEL_FROM_BYTES = 1 << 17
_BATCH_SIZE = 1 << 18  # characters of text
_TOKEN_SIZE = 2  # what a token of a list counts for, in characters: lists do better in larger batches
_LEAST_SHARED_BYTES = 1 << 15  # a shorter block is scanned sooner than a thread starts
_PADDING = -1

Document = tuple[Any, Tags | None, Any]  # a text or its tokens; its tags; what names its place


class Scanner:
    """The state of one pass over a source.

    `tagged` is True to require tags, False to pass over them, and None to take any that there are.
    Without `rules`, text is split at whitespace. Token lists go through them only with `refine_lists`.
    `is_query` says that the text is for a model's fixed words, and is read as it is, whatever it holds.
    """

    def __init__(
        self,
        tagged: bool | None,
        rules: TextRules | None = None,
        refine_lists: bool = False,
        is_query: bool = False,
    ) -> None:
        self.tagged, self.rules = tagged, rules or TextRules()
        self.lexicon = Lexicon()
        self.emptied: collections.Counter[str] = collections.Counter()
        self.skipped_rows = 0
        self.workers = 1  # threads that may scan text, the caller's among them
        self.saw_text = self.saw_marked_labels = False
        self.listener: Callable[[list[Any]], None] | None = None  # is shown all documents, as they came
        self.refines_lists, self.is_query = refine_lists, is_query
        self._list_rules = self.rules if refine_lists else TextRules(on_empty=self.rules.on_empty)
        self._text_size = 0
        self._checked: set[str] = set()
        self._ideograph_rule = IdeographRule() if self.rules.tokenizer == UnicodeWords() else None
        self._gives_integers = Integers() in self.rules.token_steps
        self._padding = _Padding(self.lexicon)

    def go_on_from(self, earlier: "Scanner") -> None:
        """Take over the words that one with the same rules has met, before anything is read."""
        self.lexicon, self._text_size, self._padding = (
            earlier.lexicon,
            earlier._text_size,
            _Padding(earlier.lexicon),
        )
        if "_text_cache" in vars(earlier):
            self._text_cache = earlier._text_cache

    def check_prose(self, opening: str, name: str, suffix: str = "", is_file_of_lines: bool = False) -> None:
        """Refuse markup or annotation, which would be learned as words.

        The first text with each suffix speaks for the others, so one odd post among thousands is just read.
        """
        if not self.is_query and (suffix or name) not in self._checked:
            self._checked.add(suffix or name)
            if found := structure_in(opening, self.rules, suffix, is_file_of_lines):
                raise InputError(f"{name} has {found}")

    def lines(self, blocks: Iterable[bytes], name: str) -> Iterator[Work[IdBlock]]:
        """Each line is a document. The work is for a backlog, which may thus span many files."""
        self.saw_text = True
        if self.rules.needs_whole_text or self.listener:
            lines = itertools.chain.from_iterable(line_batches(blocks, name))
            documents = zip(lines, itertools.repeat(None), itertools.count(1))
            yield from self._documents(documents, lambda number: f"{name}, line {number:,}")
            return
        line = 1
        whole_chunks = cut_at_whitespace(_with_final_line_end(blocks), lambda: f"{name}, line {line:,}")
        for block in whole_chunks:
            closes = np.ones(count_lines(block), bool)
            yield self._located(self._block(block, b"\n", closes), _numbered_lines(block, name, line))
            line += len(closes)

    def documents(self, documents: Iterable[Document], place: Callable[[Any], str]) -> Iterator[IdBlock]:
        backlog: Backlog[IdBlock] = Backlog(self.workers)
        yield from backlog.add(self._documents(documents, place))
        yield from backlog.drain()

    def array(self, array: np.ndarray) -> Iterator[IdBlock]:
        """Each row of integers is a document. A mask, where there is one, says what is padding."""
        rows = max(1, _BATCH_SIZE // max(1, array.shape[1]))
        for start in range(0, len(array), rows):
            block = array[start : start + rows]
            lengths = block.shape[1] - np.ma.getmaskarray(block).sum(axis=1)
            distinct, inverse = distinct_in_order(np.asarray(np.ma.compressed(block)))
            ids = self.lexicon.number(distinct.tolist())[inverse]
            piece = IdBlock(ids, np.cumsum(lengths, dtype=np.int64), np.ones(len(block), bool))
            yield piece if np.ma.isMaskedArray(array) else self._padding.without(piece)

    def _of_text(self, piece: IdBlock) -> IdBlock:
        return self._padding.without(piece) if self._gives_integers else piece

    @functools.cached_property
    def _text_cache(self) -> ChunkCache:
        return ChunkCache(self.lexicon, self.emptied, functools.partial(refine_chunks, self.rules))

    @functools.cached_property
    def _token_cache(self) -> ChunkCache:
        rules = self._list_rules
        return ChunkCache(self.lexicon, self.emptied, lambda text: rules.refine(text.split("\n"), given=True))

    def _documents(
        self, documents: Iterable[Document], place: Callable[[Any], str]
    ) -> Iterator[Work[IdBlock]]:
        for contents, own, labels in _batched(documents):
            if self.listener:
                self.listener(contents)
            tags = None if own.count(None) == len(own) else [each or () for each in own]
            placed = zip(map(place, labels), contents, strict=True)
            with self._locating(placed):
                if isinstance(contents[0], str):
                    works = list(self._texts(contents, tags, labels, place))
                else:
                    works = [for_the_caller(self._token_lists, contents, tags)]
            for work in works:
                yield self._located(work, placed)

    def _texts(
        self, texts: list[str], tags: list[Tags] | None, labels: list[object], place: Callable[[Any], str]
    ) -> Iterator[Work[IdBlock]]:
        self.saw_text = True
        sentences, closes = texts, np.ones(len(texts), bool)
        if self.rules.needs_whole_text:
            prepared = [self.rules.prepare(text) for text in texts]
            sentences = list(itertools.chain.from_iterable(prepared))
            closes = np.zeros(len(sentences), bool)
            closes[offsets_of([len(parts) for parts in prepared])[1:] - 1] = True
        if not self.rules.splits_at_whitespace:
            yield for_the_caller(self._sentences, self.rules, sentences, closes, tags)
            return
        data = SENTENCE_MARK.join([*(text.encode("utf-8", "surrogatepass") for text in sentences), b""])
        size, closed = 2 * _BATCH_SIZE, 0
        blocks = (data[start : start + size] for start in range(0, len(data), size))
        whole_chunks = cut_at_whitespace(blocks, lambda: place(labels[closed]))
        for block in whole_chunks:
            here, closes = np.split(closes, [count_lines(block, SENTENCE_MARK)])
            first, closed = closed, closed + int(np.count_nonzero(here))
            yield self._block(block, SENTENCE_MARK, here, None if tags is None else tags[first:closed])

    def _block(
        self, block: bytes, sentence_end: bytes, closes: np.ndarray, tags: list[Tags] | None = None
    ) -> Work[IdBlock]:
        tokenizer = self._ideograph_rule and self._ideograph_rule.after(block)
        if tokenizer and tokenizer != self.rules.tokenizer:
            self.rules = self.rules._replace(tokenizer=tokenizer)
            vars(self).pop("_text_cache", None)
        self._text_size += len(block)
        if self._text_size < KERNEL_FROM_BYTES:
            sentences = [part.decode("utf-8", "surrogatepass") for part in block.split(sentence_end)]
            if not self.rules.needs_whole_text:
                sentences = [self.rules.prepare(sentence)[0] for sentence in sentences]
            return for_the_caller(self._sentences, self.rules, sentences, closes, tags)
        cache = self._text_cache
        scan = functools.partial(cache.scan_text, block, sentence_end, self.rules.tokenizer)
        # The caller takes the first block, and so loads or compiles the kernels.
        is_long = len(block) >= _LEAST_SHARED_BYTES and self._text_size > 2 * _BATCH_SIZE
        return Work(
            scan, lambda done: self._of_text(IdBlock(*cache.finish(scan, done), closes, tags)), is_long
        )

    def _sentences(
        self, rules: TextRules, sentences: list[str], closes: np.ndarray, tags: list[Tags] | None
    ) -> IdBlock:
        """A sentence beyond those of `closes` goes on in the next block."""
        words, ends = [], []
        for sentence in sentences:
            words += rules.tokenizer(sentence)
            ends.append(len(words))
        encoded = self._encode_words(words, np.array(ends[: len(closes)], np.int64))
        return self._of_text(IdBlock(*encoded, closes, tags))

    def _encode_words(self, words: list[Key], ends: np.ndarray, given: bool = False) -> Sentences:
        """As a ChunkCache does, for words that Python has split or that were `given` as lists."""
        distinct: dict[Key, int] = collections.defaultdict(itertools.count().__next__)
        numbers = np.fromiter(map(distinct.__getitem__, words), np.int64, len(words))
        expansion = Expansion(self.lexicon.number, self.emptied)
        rules = self._list_rules if given else self.rules
        expansion.add(len(distinct), rules.refine(list(distinct), given))
        return expansion.expand(numbers, expansion.only_ids[numbers], ends)

    def _token_lists(self, lists: list[Sequence[Any]], tags: list[Tags] | None) -> IdBlock:
        return self._untagged_lists(lists)._replace(tags=tags)

    def _untagged_lists(self, lists: list[Sequence[Any]]) -> IdBlock:
        ends = offsets_of(list(map(len, lists)))[1:]
        closes = np.ones(len(ends), bool)
        self._text_size += _TOKEN_SIZE * int(ends[-1])
        if self._text_size >= KERNEL_FROM_BYTES and (block := as_lines(lists, ends[-1])):
            scan = functools.partial(self._token_cache.scan_lines, block, ends)
            return self._of_text(IdBlock(*self._token_cache.finish(scan), closes))
        tokens = list(itertools.chain.from_iterable(lists))
        kinds = set(map(type, tokens))
        if not self.refines_lists and all(kind is int or issubclass(kind, np.integer) for kind in kinds):
            ids = self.lexicon.number(tokens if kinds == {int} else list(map(int, tokens)))
            return self._padding.without(IdBlock(ids, ends, closes))
        if not self.refines_lists and kinds == {str} and are_clean(tokens):  # most of a small call's reading
            return self._of_text(IdBlock(self.lexicon.number(tokens), ends, closes))
        if not kinds <= {str, int}:
            tokens = list(map(admit, tokens))  # in a dict, 1.0 and True would pass for 1
        piece = IdBlock(*self._encode_words(tokens, ends, given=True), closes)
        return self._of_text(piece) if kinds == {str} else self._padding.without(piece)

    def _located(self, work: Work[IdBlock], documents: Iterable[tuple[str, Any]]) -> Work[IdBlock]:
        return work._replace(finish=self._locating(documents)(work.finish))

    @contextlib.contextmanager
    def _locating(self, documents: Iterable[tuple[str, Any]]) -> Iterator[None]:
        """Batches lose track of documents. When one fails, go through it slowly to name the place."""
        try:
            yield
        except (InputError, TypeError):
            for place, content in documents:
                try:
                    self._check(content)
                except (InputError, WrongTypeError) as error:
                    raise type(error)(f"{place}: {error}") from None
                except Exception:  # from the user's own step, whose first exception goes up as itself
                    break
            raise

    def _check(self, content: str | Iterable[Key]) -> None:
        if isinstance(content, str):
            self.rules.sentences(content)
        else:
            self._list_rules.refine(list(content), given=True)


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

    def facts(self) -> dict[str, object]:
        """What an encoded corpus records of where it came from, such as "is_log"."""
        return {}


class _Padding:
    """Among integers, -1 at either end of a sequence is padding. The same corpus cannot use it as an id."""

    def __init__(self, lexicon: Lexicon) -> None:
        self._negatives = PerKey(lexicon, np.int8, _negative_kinds)
        self._is_padded = self._has_negative_ids = False

    def without(self, piece: IdBlock) -> IdBlock:
        kinds = self._negatives.current().take(piece.ids)
        if not kinds.any():
            return piece
        is_marked, bounds = kinds == _PADDING, np.concatenate([[0], piece.ends, [len(kinds)]])
        others = offsets_of(~is_marked)  # before each place
        places = np.flatnonzero(is_marked)
        row = np.searchsorted(bounds, places, "right")
        is_outer = (others[places] == others[bounds[row - 1]]) | (others[places] == others[bounds[row]])
        self._is_padded |= bool(is_outer.any())
        self._has_negative_ids |= not is_outer.all() or kinds.min() < _PADDING
        if self._is_padded and self._has_negative_ids:
            raise InputError(
                "Some sequences begin or end with -1, as if padded, but -1 also stands between ids, or other "
                "ids are negative. If it is padding, remove it. If it is an id, "
                + advice(
                    "give the ids as strings, or as numpy.ma.masked_array(ids), whose mask alone is padding.",
                    "write the sequences as lines of text, and give --pretokenized without --integers.",
                )
            )
        return piece.keeping(~is_marked) if self._is_padded else piece


def _negative_kinds(keys: list[Key]) -> list[int]:
    """-1 for itself, -2 for any other negative integer, and 0 for the rest."""
    return [max(key, -2) if type(key) is int and key < 0 else 0 for key in keys]


def _batched(documents: Iterable[Document]) -> Iterator[tuple[list[Any], list[Tags | None], list[object]]]:
    """The three parts of documents that are all texts, or all token lists."""
    contents: list[Any] = []
    tags: list[Tags | None] = []
    labels: list[object] = []
    size, are_texts = 0, False
    for content, own, label in documents:
        is_text = isinstance(content, str)
        if size >= _BATCH_SIZE or is_text != are_texts:
            if contents:
                yield contents, tags, labels
            contents, tags, labels, size, are_texts = [], [], [], 0, is_text
        contents.append(content)
        size += _TOKEN_SIZE + len(content) * (1 if is_text else _TOKEN_SIZE)
        tags.append(own)
        labels.append(label)
    if contents:
        yield contents, tags, labels


def _numbered_lines(block: bytes, name: str, first: int) -> Iterator[tuple[str, str]]:
    for number, line in enumerate(block.decode().split("\n"), first):
        yield f"{name}, line {number:,}", line


def _with_final_line_end(blocks: Iterable[bytes]) -> Iterator[bytes]:
    block = b"\n"
    for block in blocks:
        yield block
    if not block.endswith(b"\n"):
        yield b"\n"
