"""The scanner: from a source's lines, texts, token lists and arrays to blocks of ids."""

import collections
import contextlib
import functools
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from embeddings._checks import warn
from embeddings.corpus.arrays import offsets_of
from embeddings.corpus.lexicon import (
    SENTENCE_MARK,
    ChunkCache,
    Expansion,
    IdBlock,
    Lexicon,
    LongChunkError,
    Sentences,
    cut_at_whitespace,
    refine_chunks,
)
from embeddings.errors import InputError, WrongTypeError
from embeddings.files.text import count_lines, line_batches
from embeddings.text import UnicodeWords
from embeddings.text.pipeline import GIVEN, TextRules, admit, empty_token_error

# Less text than this is split in Python, which is quicker than loading the kernels.
KERNEL_FROM_BYTES = 1 << 17
_BATCH_SIZE = 1 << 18  # characters of text
_TOKEN_SIZE = 2  # what a token of a list counts for, in characters: lists do better in larger batches
_SAMPLE_SIZE = 1 << 14  # of text that is tested for markup and annotation
_MAY_BE_STRUCTURE = re.compile(r"[<&{\[\\/|_(\t;,:]|\n\n")

Document = tuple[Any, Sequence[Any] | None, Any]  # a text or its tokens; its tags; what names its place


@dataclass
class _TextBatch:
    """Documents that are all texts, or all token lists."""

    is_text: bool
    contents: list[Any] = field(default_factory=list)
    tags: list[Any] = field(default_factory=list)
    labels: list[Any] = field(default_factory=list)


class Scanner:
    """The state of one pass over a source.

    `tagged` is True to require tags, False to pass over them, and None to take any that there are.
    Without `rules`, text is split at whitespace. Token lists go through them only with `refine_lists`.
    """

    def __init__(
        self, tagged: bool | None, rules: TextRules | None = None, refine_lists: bool = False
    ) -> None:
        self.tagged, self.rules = tagged, rules or TextRules()
        self.lexicon = Lexicon()
        self.emptied: collections.Counter[str] = collections.Counter()
        self.skipped_rows = 0
        self.saw_text = False
        self.refines_lists = refine_lists
        self._list_rules = self.rules if refine_lists else TextRules(on_empty=self.rules.on_empty)
        self._text_size = 0
        self._offered, self._sample_due = 0, 0.0

    def check_prose(self, text: str | bytes, name: str, may_have_columns: bool = False) -> None:
        """Warn, once, of markup or annotation. Samples thin out as the text goes on."""
        is_due, self._offered = self._offered >= self._sample_due, self._offered + len(text)
        if not is_due:
            return
        self._sample_due = 1.5 * self._offered
        opening = text[:_SAMPLE_SIZE]
        sample = opening if isinstance(opening, str) else opening.decode("utf-8", "ignore")
        if _MAY_BE_STRUCTURE.search(sample):
            from embeddings.text.structure import structure_in  # its patterns take a while to compile

            if found := structure_in(sample, self.rules, may_have_columns):
                self._sample_due = float("inf")
                warn(f"{name} has {found}")

    def lines(self, blocks: Iterable[bytes], name: str) -> Iterator[IdBlock]:
        """Each line is a document."""
        self.saw_text = True
        if self.rules.needs_whole_text:
            lines = itertools.chain.from_iterable(line_batches(blocks, name))
            documents = zip(lines, itertools.repeat(None), itertools.count(1))
            yield from self.documents(documents, lambda number: f"{name}, line {number:,}")
            return
        line = 1
        try:
            for block in cut_at_whitespace(_with_final_line_end(blocks)):
                with self._locating(_numbered_lines(block, name, line)):
                    ids, ends = self._encode_block(block, b"\n")
                line += len(ends)
                yield IdBlock(ids, ends, np.ones(len(ends), bool))
        except LongChunkError as error:
            raise InputError(f"{name}, line {line:,}: {error}") from None

    def documents(self, documents: Iterable[Document], place: Callable[[Any], str]) -> Iterator[IdBlock]:
        for batch in _batched(documents):
            tags = None if batch.tags.count(None) == len(batch.tags) else [t or () for t in batch.tags]
            with self._locating(zip(map(place, batch.labels), batch.contents, strict=True)):
                if batch.is_text:
                    yield from self._texts(batch, tags, place)
                else:
                    yield self._token_lists(batch)._replace(tags=tags)

    def array(self, array: np.ndarray) -> Iterator[IdBlock]:
        """Each row of integers is a document. Masked entries are left out."""
        rows = max(1, _BATCH_SIZE // max(1, array.shape[1]))
        for start in range(0, len(array), rows):
            block = array[start : start + rows]
            lengths = block.shape[1] - np.ma.getmaskarray(block).sum(axis=1)
            distinct, inverse = _distinct_in_order(np.asarray(np.ma.compressed(block)))
            ids = self.lexicon.number(distinct.tolist(), clean=True)[inverse]
            yield IdBlock(ids, np.cumsum(lengths, dtype=np.int64), np.ones(len(block), bool))

    @functools.cached_property
    def _text_cache(self) -> ChunkCache:
        return ChunkCache(self.lexicon, self.emptied, functools.partial(refine_chunks, self.rules))

    @functools.cached_property
    def _token_cache(self) -> ChunkCache:
        rules = self._list_rules
        return ChunkCache(self.lexicon, self.emptied, lambda text: rules.refine(text.split("\n"), given=True))

    def _texts(
        self, batch: _TextBatch, tags: list[Any] | None, place: Callable[[Any], str]
    ) -> Iterator[IdBlock]:
        self.saw_text = True
        sentences, closes = batch.contents, np.ones(len(batch.contents), bool)
        if self.rules.needs_whole_text:
            prepared = [self.rules.prepare(text) for text in batch.contents]
            sentences = list(itertools.chain.from_iterable(prepared))
            closes = np.zeros(len(sentences), bool)
            closes[offsets_of([len(parts) for parts in prepared])[1:] - 1] = True
        if not self.rules.splits_at_whitespace:
            yield IdBlock(*self._encode_sentences(sentences), closes, tags)
            return
        data = SENTENCE_MARK.join([*(text.encode("utf-8", "surrogatepass") for text in sentences), b""])
        size, closed = 2 * _BATCH_SIZE, 0
        try:
            for block in cut_at_whitespace(data[start : start + size] for start in range(0, len(data), size)):
                ids, ends = self._encode_block(block, SENTENCE_MARK)
                here, closes = closes[: len(ends)], closes[len(ends) :]
                first, closed = closed, closed + int(np.count_nonzero(here))
                yield IdBlock(ids, ends, here, None if tags is None else tags[first:closed])
        except LongChunkError as error:
            raise InputError(f"{place(batch.labels[closed])}: {error}") from None

    def _encode_block(self, block: bytes, sentence_end: bytes) -> Sentences:
        self._text_size += len(block)
        if self._text_size >= KERNEL_FROM_BYTES:
            split_words = type(self.rules.tokenizer) is UnicodeWords
            return self._text_cache.encode_text(block, sentence_end, split_words)
        sentences = [part.decode("utf-8", "surrogatepass") for part in block.split(sentence_end)]
        if not self.rules.needs_whole_text:
            sentences = [self.rules.prepare(sentence)[0] for sentence in sentences]
        ids, ends = self._encode_sentences(sentences)
        return ids, ends[:-1]  # the last one goes on in the next block

    def _encode_sentences(self, sentences: list[str]) -> Sentences:
        words, ends = [], []
        for sentence in sentences:
            words += self.rules.tokenizer(sentence)
            ends.append(len(words))
        return self._encode_words(words, np.array(ends, np.int64))

    def _encode_words(self, words: list[Any], ends: np.ndarray, given: bool = False) -> Sentences:
        """As a ChunkCache does, for words that Python has split or that were `given` as lists."""
        distinct: dict[Any, int] = collections.defaultdict(itertools.count().__next__)
        numbers = np.fromiter(map(distinct.__getitem__, words), np.int64, len(words))
        expansion = Expansion(self.lexicon, self.emptied)
        expansion.add(len(distinct), self.rules.refine(list(distinct), given))
        return expansion.expand(numbers, ends)

    def _token_lists(self, batch: _TextBatch) -> IdBlock:
        ends = offsets_of(list(map(len, batch.contents)))[1:]
        closes = np.ones(len(ends), bool)
        self._text_size += _TOKEN_SIZE * int(ends[-1])
        if self._text_size >= KERNEL_FROM_BYTES and (block := _token_lines(batch.contents, ends[-1])):
            return IdBlock(*self._token_cache.encode_lines(block, ends), closes)
        tokens = list(itertools.chain.from_iterable(batch.contents))
        kinds = set(map(type, tokens)) - {str, int}
        if not all(issubclass(kind, np.integer) for kind in kinds):
            tokens = list(map(admit, tokens))  # in a dict, 1.0 and True would pass for 1
        if self.refines_lists:
            return IdBlock(*self._encode_words(tokens, ends, given=True), closes)
        piece = IdBlock(self.lexicon.number(tokens), ends, closes)
        if piece.ids.min(initial=0) >= 0:
            return piece
        if self._list_rules.on_empty == "raise":
            raise empty_token_error(GIVEN, "")
        self.emptied[GIVEN] += int(np.count_nonzero(piece.ids < 0))
        return piece.keeping(piece.ids >= 0)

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

    def _check(self, content: Any) -> None:
        if isinstance(content, str):
            self.rules.sentences(content)
        else:
            self._list_rules.refine(list(content), given=True)


def _batched(documents: Iterable[Document]) -> Iterator[_TextBatch]:
    batch, size = _TextBatch(False), 0
    for content, tags, label in documents:
        is_text = isinstance(content, str)
        if size >= _BATCH_SIZE or is_text != batch.is_text:
            if batch.contents:
                yield batch
            batch, size = _TextBatch(is_text), 0
        batch.contents.append(content)
        size += _TOKEN_SIZE + len(content) * (1 if is_text else _TOKEN_SIZE)
        batch.tags.append(tags)
        batch.labels.append(label)
    if batch.contents:
        yield batch


def _token_lines(documents: list[Sequence[Any]], count: int) -> bytes | None:
    """A token a line, which is far quicker to number than each string. None if they are not all lines."""
    try:
        parts = ["\n".join(tokens).encode("utf-8", "surrogatepass") for tokens in documents if tokens]
    except TypeError:
        return None
    block = b"\n".join([*parts, b""])
    return block if count_lines(block) == count else None


def _numbered_lines(block: bytes, name: str, first: int) -> Iterator[tuple[str, str]]:
    for number, line in enumerate(block.decode().split("\n"), first):
        yield f"{name}, line {number:,}", line


def _with_final_line_end(blocks: Iterable[bytes]) -> Iterator[bytes]:
    block = b"\n"
    for block in blocks:
        yield block
    if not block.endswith(b"\n"):
        yield b"\n"


def _distinct_in_order(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values in order of first appearance, and each value's place among them."""
    if len(values) and values.min() >= 0 and values.max() < 16 * len(values):
        codes, size = values.astype(np.int64), int(values.max()) + 1  # small ids need no sorting
    else:
        codes, size = np.unique_inverse(values).inverse_indices, len(values)
    positions, first = np.arange(len(values), dtype=np.int32), np.full(size, len(values), np.int32)
    np.minimum.at(first, codes, positions)
    is_first = (first_positions := first[codes]) == positions
    return values[is_first], (np.cumsum(is_first) - 1)[first_positions]
