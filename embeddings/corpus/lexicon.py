"""From tokens and text to provisional ids. A pipeline runs once for each distinct chunk, not each token."""

import collections
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from embeddings._system import format_bytes
from embeddings._types import Key
from embeddings.corpus.arrays import Growing, gather_ranges, with_room
from embeddings.errors import InputError
from embeddings.text.pipeline import Refined, TextRules
from embeddings.text.tokenizers import Tokenizer, Whitespace, WordsAndSymbols

if TYPE_CHECKING:
    from embeddings.kernels.text.chunks import ChunkTable

LEXICON_LIMIT = 1_000_000  # keys held at a time by whoever reads in bounded memory
CHUNK_LIMIT = 16_000_000  # bytes without whitespace
SENTENCE_MARK = b"\xff"  # ends a sentence where line feeds do not. UTF-8 never holds it
# Where nearly every chunk is new, as in Chinese, the cache would otherwise hold the whole corpus.
_CACHED_CHUNKS = 1_500_000
_CACHED_BYTES = 32_000_000
_TEXTS_AT_ONCE = 8192

Emptied = collections.Counter[str]  # tokens, by the step that emptied them
Tags = Sequence[Key]  # of one document
Sentences = tuple[np.ndarray, np.ndarray]  # ids, and the offsets at which sentences end


def joined_tags(tags: Tags) -> Key:
    return tags[0] if len(tags) == 1 else "|".join(map(str, tags))


class IdBlock(NamedTuple):
    """A stretch of a corpus. The ids after its last sentence end belong to a sentence that goes on."""

    ids: np.ndarray  # int32, in the lexicon as it is when the piece is yielded
    ends: np.ndarray  # int64 offsets into ids, one for each sentence that ends here
    closes: np.ndarray  # for each of those, whether it ends a document too
    tags: list[Tags] | None = None  # for each document that ends here

    def keeping(self, kept: np.ndarray) -> "IdBlock":
        places = np.flatnonzero(kept)
        return self._replace(ids=self.ids.take(places), ends=np.searchsorted(places, self.ends))

    def split(self, sentences: int) -> tuple["IdBlock", "IdBlock"]:
        """Two pieces, of which the first has this many sentences, one or more."""
        cut, documents = self.ends[sentences - 1], np.count_nonzero(self.closes[:sentences])
        first, rest = (None, None) if self.tags is None else (self.tags[:documents], self.tags[documents:])
        return (
            IdBlock(self.ids[:cut], self.ends[:sentences], self.closes[:sentences], first),
            IdBlock(self.ids[cut:], self.ends[sentences:] - cut, self.closes[sentences:], rest),
        )

    def in_parts(self) -> Iterator["IdBlock"]:
        """For making vectors, each of which takes far more memory than a short or blank text does."""
        rest = self
        while len(rest.ends) > _TEXTS_AT_ONCE:
            first, rest = rest.split(_TEXTS_AT_ONCE)
            yield first
        yield rest


class Lexicon:
    """Numbers keys in order of first appearance. Whoever takes the pieces may clear it between two."""

    def __init__(self) -> None:
        self.generation = 0  # tells those who keep ids that they have gone stale
        self.clear()

    def clear(self) -> None:
        self.generation += 1
        self.keys: list[Key] = []
        self._ids: dict[Key, int] = collections.defaultdict(itertools.count().__next__)

    @property
    def is_full(self) -> bool:
        return len(self.keys) > LEXICON_LIMIT

    def clear_if_full(self) -> None:
        if self.is_full:
            self.clear()

    def number(self, keys: Sequence[Key]) -> np.ndarray:
        ids = np.fromiter(map(self._ids.__getitem__, keys), np.int32, len(keys))
        new = itertools.islice(reversed(self._ids), len(self._ids) - len(self.keys))
        self.keys += reversed(list(new))
        return ids


def whole_documents(pieces: Iterable[IdBlock], lexicon: Lexicon) -> Iterator[IdBlock]:
    """The same tokens, less those of -1, with each document as one sentence. It clears a full lexicon."""
    begun: list[np.ndarray] = []
    for piece in pieces:
        if piece.ids.min(initial=0) < 0:
            piece = piece.keeping(piece.ids >= 0)
        if not len(ends := piece.ends[piece.closes].astype(np.int64, copy=False)):
            begun.append(piece.ids)
            continue
        ids = np.concatenate([*begun, piece.ids[: ends[-1]]])
        yield from IdBlock(ids, ends + (len(ids) - ends[-1]), np.ones(len(ends), bool), piece.tags).in_parts()
        begun = [piece.ids[ends[-1] :]]
        if lexicon.is_full:
            keys = [lexicon.keys[id] for id in begun[0].tolist()]
            lexicon.clear()
            begun = [lexicon.number(keys)]


class PerKey:
    """An array with an entry for each key of a lexicon, computed once as the key appears."""

    def __init__(
        self, lexicon: Lexicon, dtype: DTypeLike, compute: Callable[[list[Key]], np.ndarray | list[int]]
    ) -> None:
        self._lexicon, self._dtype, self._compute = lexicon, dtype, compute
        self._generation = 0

    def current(self) -> np.ndarray:
        if self._generation != self._lexicon.generation:
            self._generation, self._entries = self._lexicon.generation, Growing(self._dtype, [])
        if new := self._lexicon.keys[len(self._entries.values) :]:
            self._entries.extend(self._compute(new))
        return self._entries.values


class Expansion:
    """The ids that each of some numbered words becomes: none, one or several."""

    def __init__(self, lexicon: Lexicon, emptied: Emptied) -> None:
        self._lexicon, self._total_emptied = lexicon, emptied
        self._ids, self._starts = Growing(np.int32), Growing(np.int64, [0])
        self._only_id = Growing(np.int32)  # -1 unless the word has exactly one
        self._emptied: dict[str, Growing] = {}  # for each step and word, how many tokens it emptied

    def add(self, count: int, refined: Refined) -> None:
        ids = self._lexicon.number(refined.tokens)
        origins = np.arange(count) if refined.origins is None else np.array(refined.origins, np.int64)
        lengths = np.bincount(origins, minlength=count)
        only_id = np.full(count, -1, np.int32)
        only_id[origins] = np.where(lengths[origins] == 1, ids, -1)
        for step in refined.emptied.keys() - self._emptied.keys():
            self._emptied[step] = Growing(np.int32, np.zeros(len(self._only_id.values)))
        for step, emptied in self._emptied.items():
            emptied.extend(np.bincount(np.array(refined.emptied.get(step, ()), np.int64), minlength=count))
        self._only_id.extend(only_id)
        self._starts.extend(len(self._ids.values) + np.cumsum(lengths))
        self._ids.extend(ids)

    def expand(self, words: np.ndarray, ends: np.ndarray) -> Sentences:
        """Also adds the tokens that were emptied on the way to the counter."""
        for step, per_word in self._emptied.items():
            self._total_emptied[step] += int(per_word.values.take(words).sum())
        ids = self._only_id.values.take(words)
        if ids.min(initial=0) >= 0:
            return ids, ends
        starts = self._starts.values
        ids, offsets = gather_ranges(self._ids.values, starts.take(words), starts.take(words + 1))
        return ids, offsets[ends]


class ChunkCache:
    """Encodes blocks of UTF-8. `refine` makes tokens of the new chunks, which it gets a line each."""

    _table: "ChunkTable"
    _known: int
    _generation: int
    _expansion: Expansion

    def __init__(self, lexicon: Lexicon, emptied: Emptied, refine: Callable[[str], Refined]) -> None:
        # Imported here, so that short input never loads the compiler.
        from embeddings.kernels.text import chunks, slots

        self._kernels, self._with_free_slots = chunks, slots.with_free_slots
        self._lexicon, self._emptied, self._refine = lexicon, emptied, refine
        self._clear()

    def encode_text(self, block: bytes, sentence_end: bytes, tokenizer: Tokenizer) -> Sentences:
        data = np.frombuffer(block + self._kernels.PADDING, np.uint8)
        bounds, ends = np.empty(2 * len(data), np.int64), np.empty(len(data), np.int64)
        if type(tokenizer) is Whitespace:
            count, sentences = self._kernels.find_runs(data, sentence_end[0], bounds, ends)
        else:
            with_symbols = type(tokenizer) is WordsAndSymbols
            count, sentences = self._kernels.find_words(data, sentence_end[0], with_symbols, bounds, ends)
        return self._encode(data, bounds, count, ends[:sentences].copy())

    def encode_lines(self, block: bytes, ends: np.ndarray) -> Sentences:
        """Each line is a chunk, and there are as many as the last of `ends` says."""
        data = np.frombuffer(block + self._kernels.PADDING, np.uint8)
        bounds = np.empty(2 * ends[-1] + 2, np.int64)
        self._kernels.find_lines(data, bounds)
        return self._encode(data, bounds, int(ends[-1]), ends)

    def _encode(self, data: np.ndarray, bounds: np.ndarray, count: int, ends: np.ndarray) -> Sentences:
        is_full = self._known > _CACHED_CHUNKS or self._table.starts[self._known] > _CACHED_BYTES
        if is_full or self._generation != self._lexicon.generation:
            self._clear()
        slots, starts, text = self._table
        needed, used = self._known + count, int(starts[self._known])
        self._table = self._kernels.ChunkTable(
            self._with_free_slots(slots, needed),
            with_room(starts, self._known + 1, needed + 1),
            with_room(text, used, used + len(data)),
        )
        numbers, before = np.empty(count, np.int64), self._known
        self._known = self._kernels.number_chunks(data, bounds, self._table, before, numbers)
        if self._known > before:
            text = self._table.text[self._table.starts[before] : self._table.starts[self._known] - 1]
            self._expansion.add(self._known - before, self._refine(str(text.data, "utf-8", "surrogatepass")))
        return self._expansion.expand(numbers, ends)

    def _clear(self) -> None:
        self._table = self._kernels.ChunkTable(
            np.zeros((2, 2), np.int64), np.zeros(1, np.int64), np.empty(0, np.uint8)
        )
        self._known, self._generation = 0, self._lexicon.generation
        self._expansion = Expansion(self._lexicon, self._emptied)


def refine_chunks(rules: TextRules, text: str) -> Refined:
    """The tokens of chunks of raw text, given a line each."""
    chunks, is_prepared = text.split("\n"), rules.needs_whole_text or not rules.text_steps
    only_splits = is_prepared and type(rules.tokenizer) is Whitespace
    if text.isascii() or (only_splits and text.split() == chunks):  # the kernel has left nothing to do
        return rules.refine(chunks)
    words: list[str] = []
    owners: list[int] = []
    for number, chunk in enumerate(chunks):
        if chunk.isascii():
            words.append(chunk)
            owners.append(number)
        else:
            parts = rules.tokenizer(chunk if is_prepared else rules.prepare(chunk)[0])
            words += parts
            owners += [number] * len(parts)
    tokens, origins, emptied = rules.refine(words)
    return Refined(
        tokens,
        owners if origins is None else [owners[origin] for origin in origins],
        {step: [owners[origin] for origin in places] for step, places in emptied.items()},
    )


def cut_at_whitespace(blocks: Iterable[bytes], place: Callable[[], str]) -> Iterator[bytes]:
    """The same bytes, in blocks that split no chunk. The last byte must be whitespace.

    `place` names the document that is being read.
    """
    pending = bytearray()
    for block in blocks:
        cut = 0
        for separator in b" \n\xff\t\r\x0b\x0c":
            cut = max(cut, block.rfind(separator, cut) + 1)
        if cut:
            yield bytes(pending) + block[:cut]
            pending.clear()
        pending += block[cut:]
        if len(pending) > CHUNK_LIMIT:
            raise InputError(
                f"{place()}: over {format_bytes(CHUNK_LIMIT)} of text has no whitespace, the limit for a "
                "token. Check that it is text, and break it into lines."
            )
