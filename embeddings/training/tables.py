"""The tables that a model can have, and their memory. Kernels train a table where it lies."""

import contextlib
import math
import mmap
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from embeddings._messages import advice
from embeddings.errors import DivergenceError
from embeddings.training.jobs import derive_seed

_WEIGHT_LIMIT = 1e6
_HUGE_PAGE = 1 << 21
_BLOCK_BYTES = 1 << 23

Tables = dict[str, np.ndarray]  # by name, each (rows, size) float32
# These names, and the streams below, are part of the file format.
WORDS, NGRAMS, DOCUMENTS, PADDING = "words", "ngrams", "documents", "padding"  # inputs
POSITIONS = "positions"
OUTPUTS, NODES = "outputs", "nodes"  # negative sampling's targets, and hierarchical softmax's


@dataclass(frozen=True)
class TableSpec:
    """All that differs between one table and another."""

    name: str
    rows: str  # a row for each of the "words", "buckets", "tags" or "places" in a window, or just "one"
    owner: str | None  # the model's vectors that hold it, "wv" or "dv"; None for the model itself
    attribute: str  # its name there, and in a file
    report: str  # gensim's name for it in estimate_memory
    stream: int | None = None  # of random numbers to start from; None for an output, which starts at zero
    frozen_as: str | None = None  # the name by which freeze= takes it
    has_hot_rows: bool = False  # whether its first rows are much the busiest

    @property
    def is_output(self) -> bool:
        return self.stream is None

    def seed_at(self, first: int, seed: int) -> int:
        """Of the rows that are added from `first` on, in a model with this `seed`."""
        return derive_seed(seed, self.stream or 0, first)

    def start(self, rows: np.ndarray, first: int, seed: int, spread: float | None) -> None:
        """Fill new rows, the table's from `first` on. Inputs are uniform within `spread`, or 1 / size.

        Files are small only while `kernels/start/uniform.py` gives the same numbers.
        """
        if self.rows == "places":  # nearer words count for more
            weights = np.abs(np.r_[-len(rows) // 2 : 0, 1 : len(rows) // 2 + 1]) ** -0.5
            rows[:] = (weights / weights.mean())[:, None]
        elif self.stream is not None:
            random = np.random.Generator(np.random.PCG64(self.seed_at(first, seed)))
            for block in blocks(rows):
                _fill(rows[block], random, spread)

    def clear_unmoved(self, table: np.ndarray, seed: int, frozen: bool | np.ndarray) -> None:
        """Rows that are still as they started mean nothing, which zeros say and random numbers do not."""
        random = np.random.Generator(np.random.PCG64(self.seed_at(0, seed)))
        is_free = ~np.broadcast_to(np.asarray(frozen, bool), len(table))
        for block in blocks(table):
            rows = table[block]
            _fill(started := np.empty_like(rows), random, None)
            rows[(rows == started).all(axis=1) & is_free[block]] = 0


def _fill(rows: np.ndarray, random: np.random.Generator, spread: float | None) -> None:
    random.random(dtype=np.float32, out=rows)
    rows -= 0.5
    rows *= 2 / rows.shape[1] if spread is None else 2 * spread


WORD_TABLE = TableSpec(WORDS, "words", "wv", "vectors", "vectors", 1, WORDS, has_hot_rows=True)
# Beside n-grams, a word's own row is only a part of its vector, and frequent words are held whole instead.
OWN_ROW_TABLE = TableSpec(WORDS, "words", "wv", "vectors_vocab", "syn0_vocab", 1, WORDS)
OUTPUT_TABLE = TableSpec(OUTPUTS, "words", None, "syn1neg", "syn1neg", None, OUTPUTS, has_hot_rows=True)
NODE_TABLE = TableSpec(NODES, "words", None, "syn1", "syn1", None, OUTPUTS, has_hot_rows=True)
NGRAM_TABLE = TableSpec(NGRAMS, "buckets", "wv", "vectors_ngrams", "syn0_ngrams", 2, NGRAMS)
DOCUMENT_TABLE = TableSpec(DOCUMENTS, "tags", "dv", "vectors", "doctag_syn0", 3, DOCUMENTS)
PADDING_TABLE = TableSpec(PADDING, "one", None, "padding", "padding", 4)
# Where the vectors are made from both tables, the input rows are the model's own.
CONTEXT_TABLE = TableSpec(WORDS, "words", None, "input_rows", "input_rows", 1, WORDS, has_hot_rows=True)
POSITION_TABLE = TableSpec(POSITIONS, "places", None, "position_weights", "position_weights", 5)
MODELS_OWN = (OUTPUT_TABLE, NODE_TABLE, PADDING_TABLE, CONTEXT_TABLE, POSITION_TABLE)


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


def blocks(table: np.ndarray) -> Iterator[slice]:
    """Runs of rows that are small enough to copy without a thought for memory."""
    step = max(1, _BLOCK_BYTES // (4 * table.shape[1]))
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
                    "training did this, train a new model with a lower alpha="
                    + advice("; otherwise mend the row.", ".")
                )
