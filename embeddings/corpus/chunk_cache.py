"""From text to provisional ids. A pipeline runs once for each distinct chunk, not each token."""

import collections
import itertools
import operator
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from embeddings._system import format_bytes
from embeddings._types import Key
from embeddings.corpus.arrays import Growing, gather_ranges, with_room
from embeddings.corpus.chunk_numbers import ChunkNumbers
from embeddings.corpus.lexicon import Lexicon
from embeddings.errors import InputError
from embeddings.text.pipeline import Refined, TextRules
from embeddings.text.tokenizers import Tokenizer, Whitespace, WordsAndSymbols

if TYPE_CHECKING:
    from embeddings.kernels.text.chunks import Chunks, ChunkTable

CHUNK_LIMIT = 16_000_000  # bytes without whitespace
SENTENCE_MARK = b"\xff"  # ends a sentence where line feeds do not. UTF-8 never holds it
# Where nearly every chunk is new, as in Chinese, the cache would otherwise hold the whole corpus.
_CACHED_CHUNKS = 1_500_000
_CACHED_BYTES = 32_000_000
_MOST_KEPT_SCRATCH = 1 << 23  # entries

Emptied = collections.Counter[str]  # tokens, by the step that emptied them
Sentences = tuple[np.ndarray, np.ndarray]  # ids, and the offsets at which sentences end


class Expansion:
    """The ids that each of some numbered words becomes: none, one or several."""

    def __init__(self, number: Callable[[Sequence[Key]], np.ndarray], emptied: Emptied) -> None:
        self._number, self._total_emptied = number, emptied
        self._ids, self._starts = Growing(np.int32), Growing(np.int64, [0])
        self._only_id = Growing(np.int32)
        self._emptied: dict[str, Growing] = {}  # for each step and word, how many tokens it emptied

    def add(self, count: int, refined: Refined) -> None:
        ids = self._number(refined.tokens)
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

    @property
    def only_ids(self) -> np.ndarray:
        """By word: -1 unless it has exactly one. Later words do not change the array that this gives."""
        return self._only_id.values

    def expand(self, words: np.ndarray, ids: np.ndarray, ends: np.ndarray) -> Sentences:
        """`ids` are the words' `only_ids`. Adds the tokens that were emptied on the way to the counter."""
        for step, per_word in self._emptied.items():
            self._total_emptied[step] += int(per_word.values.take(words).sum())
        if ids.min(initial=0) >= 0:
            return ids, ends
        starts = self._starts.values
        ids, offsets = gather_ranges(self._ids.values, starts.take(words), starts.take(words + 1))
        return ids, offsets[ends]


class _KnownChunks(NamedTuple):
    table: "ChunkTable"
    only_ids: np.ndarray
    expansion: Expansion  # a new one stands for new numbers


class Scan(NamedTuple):
    """A block's chunks, as far as they were known."""

    data: np.ndarray
    chunks: "Chunks"  # whose values are their `only_ids`
    expansion: Expansion


class ChunkCache:
    """Encodes blocks of UTF-8. `refine` makes tokens of the new chunks, which it gets a line each.

    Any thread may scan a block. One thread finishes the scans in order, so the ids are always the same.
    """

    _known: _KnownChunks  # replaced whole, for the threads that scan
    _generation: int

    def __init__(self, lexicon: Lexicon, emptied: Emptied, refine: Callable[[str], Refined]) -> None:
        self._lexicon, self._emptied, self._refine = lexicon, emptied, refine
        self._own = threading.local()
        self._clear()

    def scan_text(self, block: bytes, sentence_end: bytes, tokenizer: Tokenizer) -> Scan:
        kernels = self._numbers.kernels
        cuts = {Whitespace: kernels.RUNS, WordsAndSymbols: kernels.WORDS_AND_SYMBOLS}
        return self._scan(block, cuts.get(type(tokenizer), kernels.WORDS), sentence_end)

    def scan_lines(self, block: bytes, ends: np.ndarray) -> Scan:
        """Each line is a chunk, and sentences end at these counts of them."""
        scan = self._scan(block, self._numbers.kernels.LINES, b"\n")
        return scan._replace(chunks=scan.chunks._replace(ends=ends))

    def finish(self, scan: Callable[[], Scan], done: Scan | None = None) -> Sentences:
        """`done` is what `scan` gave a while ago."""
        is_full = self._numbers.count > _CACHED_CHUNKS or self._numbers.stored_bytes > _CACHED_BYTES
        if is_full or self._generation != self._lexicon.generation:
            self._clear()
        if done is None or done.expansion is not self._known.expansion:
            done = scan()
        data, (ends, numbers, ids, new_places, new_bounds), expansion = done
        if len(new_places):
            numbers[new_places] = added = self._add(data, new_bounds)
            ids[new_places] = expansion.only_ids[added]
        return expansion.expand(numbers, ids, ends)

    def _scan(self, block: bytes, cut: int, sentence_end: bytes) -> Scan:
        (table, only_ids, expansion), kernels = self._known, self._numbers.kernels
        data = self._numbers.padded(block)
        scratch = self._scratch(kernels.SCRATCH_FOR_A_BYTE * len(data))
        return Scan(
            data, kernels.scan_chunks(data, cut, sentence_end[0], table, only_ids, scratch), expansion
        )

    def _scratch(self, length: int) -> np.ndarray:
        """Each thread keeps its own, since fresh memory for every block would cost page faults."""
        scratch = with_room(getattr(self._own, "scratch", np.empty(0, np.int64)), 0, length)
        if len(scratch) <= _MOST_KEPT_SCRATCH:
            self._own.scratch = scratch
        return scratch

    def _add(self, data: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        before, expansion = self._numbers.count, self._known.expansion
        numbers = self._numbers.number(data, bounds)
        if self._numbers.count > before:
            expansion.add(self._numbers.count - before, self._refine(self._numbers.text_from(before)))
        self._known = _KnownChunks(self._numbers.table, expansion.only_ids, expansion)
        return numbers

    def _clear(self) -> None:
        self._numbers, expansion = ChunkNumbers(), Expansion(self._lexicon.number_by_kernel, self._emptied)
        self._known = _KnownChunks(self._numbers.table, expansion.only_ids, expansion)
        self._generation = self._lexicon.generation


def refine_chunks(rules: TextRules, text: str) -> Refined:
    """The tokens of chunks of raw text, given a line each."""
    chunks, is_prepared = text.split("\n"), rules.needs_whole_text or not rules.text_steps
    only_splits = is_prepared and type(rules.tokenizer) is Whitespace
    if text.isascii() or (only_splits and text.split() == chunks):  # the kernel has left nothing to do
        return rules.refine(chunks)
    words: list[str] = []
    owners: list[int] = []
    done = 0
    for number in itertools.compress(itertools.count(), map(operator.not_, map(str.isascii, chunks))):
        parts = rules.tokenizer(chunks[number] if is_prepared else rules.prepare(chunks[number])[0])
        words += chunks[done:number] + parts
        owners += [*range(done, number), *[number] * len(parts)]
        done = number + 1
    words += chunks[done:]
    owners += range(done, len(chunks))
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
