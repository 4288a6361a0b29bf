"""Text to ids, with the pipeline run once for each distinct chunk rather than once for each token."""

import collections
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from embeddings._system import format_bytes
from embeddings.corpus.arrays import Growing, gather_ranges, with_room
from embeddings.corpus.lexicon import Lexicon
from embeddings.errors import InputError
from embeddings.text import Pipeline, Whitespace
from embeddings.text.pipeline import Refined

CHUNK_LIMIT = 16_000_000  # bytes without whitespace
SENTENCE_MARK = b"\xff"  # ends a sentence where line feeds do not. UTF-8 never holds it
# Where nearly every chunk is new, as in Chinese, the cache would otherwise hold the whole corpus.
_CACHED_CHUNKS = 1_500_000
_CACHED_BYTES = 32_000_000


class Expansion:
    """The ids that each of some numbered words becomes: none, one or several."""

    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon = lexicon
        self._ids, self._starts = Growing(np.int32), Growing(np.int64, [0])
        self._only_id = Growing(np.int32)  # -1 unless the word has exactly one
        self._emptied: dict[str, Growing] = {}  # for each step and word, how many tokens it emptied

    def add(self, count: int, refined: Refined) -> None:
        ids = self._lexicon.number(refined.tokens, clean=True)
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

    def expand(
        self, words: np.ndarray, ends: np.ndarray, emptied: collections.Counter[str]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The ids, and the sentence ends among them. Adds to the counts in `emptied`."""
        for step, per_word in self._emptied.items():
            emptied[step] += int(per_word.values.take(words).sum())
        ids = self._only_id.values.take(words)
        if ids.min(initial=0) >= 0:
            return ids, ends
        starts = self._starts.values
        ids, offsets = gather_ranges(self._ids.values, starts.take(words), starts.take(words + 1))
        return ids, offsets[ends]


class ChunkCache:
    """Encodes blocks of UTF-8. `refine` makes tokens of the new chunks, which it gets a line each."""

    _known: int
    _generation: int
    _expansion: Expansion

    def __init__(self, lexicon: Lexicon, refine: Callable[[str], Refined]) -> None:
        # Imported here, so that short input never loads the compiler.
        from embeddings.kernels.text import chunks, slots

        self._kernels, self._with_free_slots = chunks, slots.with_free_slots
        self._lexicon, self._refine = lexicon, refine
        self._clear()

    def encode_text(
        self, block: bytes, sentence_end: bytes, split_words: bool, emptied: collections.Counter[str]
    ) -> tuple[np.ndarray, np.ndarray]:
        data = np.frombuffer(block + self._kernels.PADDING, np.uint8)
        bounds, ends = np.empty(len(data) + 1, np.int64), np.empty(len(data), np.int64)
        find = self._kernels.find_words if split_words else self._kernels.find_runs
        count, sentences = find(data, sentence_end[0], bounds, ends)
        return self._encode(data, bounds, count, ends[:sentences].copy(), emptied)

    def encode_lines(
        self, block: bytes, ends: np.ndarray, emptied: collections.Counter[str]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each line is a chunk, and there are as many as the last of `ends` says."""
        data = np.frombuffer(block + self._kernels.PADDING, np.uint8)
        bounds = np.empty(2 * ends[-1] + 2, np.int64)
        self._kernels.find_lines(data, bounds)
        return self._encode(data, bounds, int(ends[-1]), ends, emptied)

    def _encode(
        self, data: np.ndarray, bounds: np.ndarray, count: int, ends: np.ndarray, emptied: Any
    ) -> tuple[np.ndarray, np.ndarray]:
        is_full = self._known > _CACHED_CHUNKS or self._table.starts[self._known] > _CACHED_BYTES
        if is_full or self._generation != self._lexicon.generation:
            self._clear()
        self._make_room(count, len(data))
        numbers, before = np.empty(count, np.int64), self._known
        self._known = self._kernels.number_chunks(data, bounds, self._table, before, numbers)
        if self._known > before:
            text = self._table.text[self._table.starts[before] : self._table.starts[self._known] - 1]
            self._expansion.add(self._known - before, self._refine(str(text.data, "utf-8", "surrogatepass")))
        return self._expansion.expand(numbers, ends, emptied)

    def _clear(self) -> None:
        self._table = self._kernels.ChunkTable(
            np.zeros((2, 2), np.int64), np.zeros(1, np.int64), np.empty(0, np.uint8)
        )
        self._known, self._generation = 0, self._lexicon.generation
        self._expansion = Expansion(self._lexicon)

    def _make_room(self, chunks: int, size: int) -> None:
        slots, starts, text = self._table
        needed, used = self._known + chunks, int(starts[self._known])
        self._table = self._kernels.ChunkTable(
            self._with_free_slots(slots, needed),
            with_room(starts, self._known + 1, needed + 1),
            with_room(text, used, used + size),
        )


def refine_chunks(pipeline: Pipeline, text: str) -> Refined:
    """The tokens of chunks of raw text, given a line each."""
    chunks, is_prepared = text.split("\n"), pipeline._needs_whole_text or not pipeline._text_steps
    only_splits = is_prepared and type(pipeline._tokenizer) is Whitespace
    if text.isascii() or (only_splits and text.split() == chunks):  # the kernel has left nothing to do
        return pipeline._refine(chunks)
    words: list[str] = []
    owners: list[int] = []
    for number, chunk in enumerate(chunks):
        if chunk.isascii():
            words.append(chunk)
            owners.append(number)
        else:
            parts = pipeline._tokenizer(chunk if is_prepared else pipeline._prepare(chunk)[0])
            words += parts
            owners += [number] * len(parts)
    tokens, origins, emptied = pipeline._refine(words)
    return Refined(
        tokens,
        owners if origins is None else [owners[origin] for origin in origins],
        {step: [owners[origin] for origin in places] for step, places in emptied.items()},
    )


def encode_words(
    words: list[Any], ends: np.ndarray, pipeline: Pipeline, lexicon: Lexicon, emptied: Any, given: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The same for words that Python has split, or that were `given` as lists."""
    distinct: dict[Any, int] = collections.defaultdict(itertools.count().__next__)
    numbers = np.fromiter(map(distinct.__getitem__, words), np.int64, len(words))
    expansion = Expansion(lexicon)
    expansion.add(len(distinct), pipeline._refine(list(distinct), given))
    return expansion.expand(numbers, ends, emptied)


def cut_at_whitespace(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """The same bytes, in blocks that split no chunk. The last byte must be whitespace."""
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
            raise LongChunkError(
                f"over {format_bytes(CHUNK_LIMIT)} of text has no whitespace, the limit for a token. "
                "Check that it is text, and break it into lines."
            )


class LongChunkError(InputError):
    """The message lacks its place, which the caller knows."""
