"""The tables that a model can have, and their memory. Kernels train a table where it lies."""

import contextlib
import math
import mmap
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from embeddings._messages import advice, setting
from embeddings.errors import DivergenceError
from embeddings.training.jobs import derive_seed

_WEIGHT_LIMIT = 1e6
_HUGE_PAGE = 1 << 21
_BLOCK_BYTES = 1 << 23
_TELLING_COLUMNS, _DRAWN_ROWS = 16, 1024

Tables = dict[str, np.ndarray]  # by name, each (rows, size) float32
# These names, and the streams below, are part of the file format.
WORDS, NGRAMS, DOCUMENTS, PADDING = "words", "ngrams", "documents", "padding"  # inputs
OUTPUTS, NODES = "outputs", "nodes"  # negative sampling's targets, and hierarchical softmax's


@dataclass(frozen=True)
class TableSpec:
    """All that differs between one table and another."""

    name: str
    rows: str | int  # how many: a number, or as many as there are "words", "tags" or a tree's "nodes"
    owner: str | None  # the model's vectors that hold it, "wv" or "dv"; None for the model itself
    attribute: str  # its name there, and in a file
    report: str  # its name in estimate_memory, which is gensim's where gensim has it
    stream: int | None = None  # of the random numbers that it starts from; None to start from zeros
    frozen_as: str | None = None  # the name by which freeze= takes it
    is_output: bool = False  # whether its rows are what examples predict
    has_hot_rows: bool = False  # whether its first rows are much the busiest
    width: int | None = None  # None for vector_size
    spread: float | None = None  # random rows begin within this of zero; None for word2vec's 1 / width
    fill: Callable[[np.ndarray], None] | None = None  # sets new rows that begin neither random nor at zero

    def shape(self, words: int, tags: int, size: int) -> tuple[int, int]:
        rows = self.rows if isinstance(self.rows, int) else tags if self.rows == "tags" else words
        return rows, self.width or size

    def seed_at(self, first: int, seed: int) -> int:
        """Of the rows that are added from `first` on, in a model with this `seed`."""
        return derive_seed(seed, self.stream or 0, first)

    def start(self, rows: np.ndarray, first: int, seed: int) -> None:
        """Fill new rows of zeros, the table's from `first` on.

        Files are small only while `kernels/start/uniform.py` gives the same numbers.
        """
        if self.fill is not None:
            self.fill(rows)
        elif self.stream is not None:
            random = np.random.Generator(np.random.PCG64(self.seed_at(first, seed)))
            for block in blocks(rows):
                self._draw(rows[block], random)

    def clear_unmoved(self, table: np.ndarray, seed: int, frozen: bool | np.ndarray) -> None:
        """Rows that are still as they started mean nothing, which zeros say and random numbers do not."""
        width, stream = table.shape[1], self.seed_at(0, seed)
        suspects = np.flatnonzero(~np.broadcast_to(np.asarray(frozen, bool), len(table)))
        for column in range(min(width, _TELLING_COLUMNS)):  # drawing all rows again would take long
            suspects = suspects[np.abs(table[suspects, column]) <= np.float32(self._spread(width) * 1.001)]
        for own in np.split(suspects, np.flatnonzero(np.diff(suspects // _DRAWN_ROWS)) + 1):
            if len(own):
                first = own[0] - own[0] % 2  # each of the generator's steps gives two numbers
                random = np.random.Generator(np.random.PCG64(stream).advance(int(first) * width // 2))
                self._draw(started := np.empty((own[-1] + 1 - first, width), np.float32), random)
                table[own[(table[own] == started[own - first]).all(axis=1)]] = 0

    def _spread(self, width: int) -> float:
        return 1 / width if self.spread is None else self.spread

    def _draw(self, rows: np.ndarray, random: np.random.Generator) -> None:
        random.random(dtype=np.float32, out=rows)
        rows -= 0.5
        rows *= 2 * self._spread(rows.shape[1])


# Those that several kinds have, or that vectors hold. A kind's own are in its module.
WORD_TABLE = TableSpec(WORDS, "words", "wv", "vectors", "vectors", 1, WORDS, has_hot_rows=True)
# Beside n-grams, a word's own row is only a part of its vector, and frequent words are held whole instead.
OWN_ROW_TABLE = TableSpec(WORDS, "words", "wv", "vectors_vocab", "syn0_vocab", 1, WORDS)
NGRAM_TABLE = TableSpec(NGRAMS, 0, "wv", "vectors_ngrams", "syn0_ngrams", 2, NGRAMS)  # a row for each bucket
DOCUMENT_TABLE = TableSpec(DOCUMENTS, "tags", "dv", "vectors", "doctag_syn0", 3, DOCUMENTS)
OUTPUT_TABLE = TableSpec(
    OUTPUTS, "words", None, "syn1neg", "syn1neg", None, OUTPUTS, is_output=True, has_hot_rows=True
)
NODE_TABLE = TableSpec(NODES, "nodes", None, "syn1", "syn1", None, OUTPUTS, is_output=True, has_hot_rows=True)
PADDING_TABLE = TableSpec(PADDING, 1, None, "padding", "padding", 4)


def zeros(*shape: int) -> np.ndarray:
    """Page-aligned float32 zeros, on huge pages where the system has them."""
    length = max(1, 4 * math.prod(shape))
    private = {"flags": mmap.MAP_PRIVATE} if hasattr(mmap, "MAP_PRIVATE") else {}  # or a fork would share it
    pages = mmap.mmap(-1, length, **private)
    if length >= _HUGE_PAGE:
        with contextlib.suppress(AttributeError, OSError):
            pages.madvise(mmap.MADV_HUGEPAGE)
    return np.ndarray(shape, np.float32, pages)


def for_kernels(table: np.ndarray, writing: bool) -> np.ndarray:
    """The table itself if kernels can use it, and otherwise a copy that they can."""
    return table if suits_kernels(table, writing) else copy_of(table)


def suits_kernels(table: np.ndarray, writing: bool) -> bool:
    is_plain = table.dtype == np.float32 and table.flags.c_contiguous and table.flags.aligned
    return bool(is_plain and (table.flags.writeable or not writing))


def copy_of(table: np.ndarray) -> np.ndarray:
    copy = zeros(*table.shape)
    copy[:] = table
    return copy


def is_zero(table: np.ndarray) -> bool:
    return not any(table[block].any() for block in blocks(table))


def blocks(table: np.ndarray, size: int = _BLOCK_BYTES) -> Iterator[slice]:
    """Runs of rows that are small enough to copy without a thought for memory."""
    step = max(1, size // (4 * table.shape[1]))
    return (slice(start, start + step) for start in range(0, len(table), step))


def check_tables(tables: Tables, touched: Tables | None = None) -> None:
    """Of a table that has flags in `touched`, only the rows so marked need to be sound."""
    for name, table in tables.items():
        if touched and name in touched:
            rows = table[np.flatnonzero(touched[name].view(bool))]
            if -_WEIGHT_LIMIT < rows.min(initial=0) <= rows.max(initial=0) < _WEIGHT_LIMIT:
                continue
        for block in blocks(table):
            if not -_WEIGHT_LIMIT < table[block].min() <= table[block].max() < _WEIGHT_LIMIT:
                row = block.start + np.argmin((np.abs(table[block]) < _WEIGHT_LIMIT).all(axis=1))
                raise DivergenceError(
                    f"Row {row} of the table of {name} is not finite, or beyond {_WEIGHT_LIMIT:g}. If "
                    f"training did this, train a new model with a lower {setting('alpha', ...)}"
                    + advice("; otherwise mend the row.", ".")
                )
