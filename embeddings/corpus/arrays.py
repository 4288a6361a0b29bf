"""Arrays that grow, and small operations on ragged ones."""

import contextlib
import itertools
import tempfile
import weakref
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import IO

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from embeddings._messages import setting
from embeddings._types import PathLike
from embeddings.corpus.backlog import run_all
from embeddings.errors import FileError
from embeddings.io.streams import temporary_file

BLOCK = 1 << 20  # entries of a mapped array that are worked on at a time
_SPILL_BYTES = 1 << 25


def with_room(
    buffer: np.ndarray, used: int, needed: int, allocate: Callable[..., np.ndarray] = np.empty
) -> np.ndarray:
    """`buffer` if it has `needed` rows, or else a larger one that starts with its first `used`.

    The spare room keeps growth linear. A table gets less of it, since it may take up much of the memory.
    """
    if needed <= len(buffer):
        return buffer
    spare = len(buffer) if buffer.ndim == 1 else len(buffer) // 4
    larger = allocate((max(needed, len(buffer) + spare), *buffer.shape[1:]), buffer.dtype)
    larger[:used] = buffer[:used]
    return larger


class Growing:
    """An array in memory that can be appended to."""

    def __init__(self, dtype: DTypeLike, first: ArrayLike = ()) -> None:
        self.values = self._buffer = np.array(first, dtype)

    def extend(self, values: np.ndarray | Sequence[object]) -> None:
        used = len(self.values)
        self.reserve(len(values))[used : used + len(values)] = values
        self.set_length(used + len(values))

    def reserve(self, more: int) -> np.ndarray:
        """The whole buffer, with room for `more` after the values. `set_length` takes in what is written."""
        self._buffer = with_room(self._buffer, len(self.values), len(self.values) + more)
        return self._buffer

    def set_length(self, length: int) -> None:
        self.values = self._buffer[:length]


class Spool:
    """An array that is appended to and then read: in memory while small, in a mapped file beyond that."""

    def __init__(self, dtype: DTypeLike, folder: PathLike | None, first: Sequence[int] = ()) -> None:
        self._dtype, self._folder = dtype, folder
        self._blocks = [np.array(list(first), dtype)]
        self._file: IO[bytes] | None = None
        self.length = len(first)

    def extend(self, values: np.ndarray) -> None:
        self._blocks.append(np.ascontiguousarray(values, self._dtype))
        self.length += len(values)
        if self.length * self._blocks[-1].itemsize > _SPILL_BYTES:
            with _temporary_space(self._folder):
                if self._file is None:
                    self._file = temporary_file(self._folder)
                    weakref.finalize(self, _discard, self._file)
                for block in self._blocks:
                    self._file.write(block.data)
                self._file.flush()
            self._blocks.clear()

    def finish(self) -> np.ndarray:
        if self._file is None:
            return np.concatenate(self._blocks)
        with self._file:
            return np.asarray(np.memmap(self._file, self._dtype, "r+", shape=self.length))


def check_temp_dir(folder: PathLike) -> None:
    with _temporary_space(folder):
        temporary_file(folder).close()


def offsets_of(lengths: np.ndarray | Sequence[int]) -> np.ndarray:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def gather_ranges(values: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ranges of `values` end to end, and the offset of each in the result."""
    offsets = offsets_of(stops - starts)
    return values[np.repeat(starts - offsets[:-1], stops - starts) + np.arange(offsets[-1])], offsets


def gather_lists(values: np.ndarray, offsets: np.ndarray, which: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The same for some of the lists that `offsets` divides the values into."""
    return gather_ranges(values, offsets[which], offsets[which + 1])


def distinct_in_order(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values in order of first appearance, and each value's place among them."""
    if len(values) and values.min() >= 0 and values.max() < 16 * len(values):
        codes, size = values.astype(np.int64), int(values.max()) + 1  # small ids need no sorting
    else:
        codes, size = np.unique(values, return_inverse=True)[1], len(values)
    positions, first = np.arange(len(values), dtype=np.int32), np.full(size, len(values), np.int32)
    np.minimum.at(first, codes, positions)
    is_first = (first_positions := first[codes]) == positions
    return values[is_first], (np.cumsum(is_first) - 1)[first_positions]


def count_ids(ids: np.ndarray, size: int, workers: int = 1) -> np.ndarray:
    # Each thread has counts of its own, which must be small beside its share of the ids.
    if threads := min(workers, len(ids) // max(4 * BLOCK, 4 * size)):
        from embeddings.kernels.text.counts import add_counts  # short input never loads the compiler

        own = np.zeros((threads, size), np.int64)
        add_counts(ids[:0], own[0])  # compiles on this thread
        run_all(map(partial, itertools.repeat(add_counts), np.array_split(ids, threads), own), threads)
        return own.sum(axis=0)
    counts = np.zeros(size + 1, np.int64)  # the last entry takes the ids of -1
    for start in range(0, len(ids), BLOCK):
        np.add.at(counts, ids[start : start + BLOCK], 1)
    return counts[:size]


def remap_in_place(ids: np.ndarray, table: np.ndarray) -> None:
    table = np.append(table, -1).astype(np.int32)  # so that -1 stays -1
    for start in range(0, len(ids), BLOCK):
        ids[start : start + BLOCK] = table[ids[start : start + BLOCK]]


@contextlib.contextmanager
def _temporary_space(folder: PathLike | None) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FileError(
            f"Cannot write temporary files in {folder or tempfile.gettempdir()}: {error.strerror or error}. "
            f"Choose a folder with room, by {setting('temp_dir', ...)} or the TMPDIR variable."
        ) from error


def _discard(file: IO[bytes]) -> None:
    with contextlib.suppress(OSError):  # on a full disk, closing fails to flush what nobody needs
        file.close()
