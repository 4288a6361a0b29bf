"""Arrays that grow, and small operations on ragged ones."""

import contextlib
import tempfile
import weakref
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from embeddings._types import PathLike
from embeddings.errors import FileError

BLOCK = 1 << 20  # entries of a mapped array that are worked on at a time
_SPILL_BYTES = 1 << 25


class Growing:
    """An array in memory that can be appended to."""

    def __init__(self, dtype: Any, first: Any = ()) -> None:
        self._buffer = np.array(first, dtype)
        self.values = self._buffer

    def extend(self, values: Any) -> None:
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

    def __init__(self, dtype: Any, folder: PathLike | None, first: Any = ()) -> None:
        self._dtype, self._folder = dtype, folder
        self._blocks = [np.array(first, dtype)]
        self._file: IO[bytes] | None = None
        self.length = len(first)

    def extend(self, values: np.ndarray) -> None:
        self._blocks.append(np.ascontiguousarray(values, self._dtype))
        self.length += len(values)
        if self.length * self._blocks[-1].itemsize > _SPILL_BYTES:
            with temporary_space(self._folder):
                self._file = self._file or temporary_file(self, self._folder)
                for block in self._blocks:
                    self._file.write(block.data)
                self._file.flush()
            self._blocks.clear()

    def finish(self) -> np.ndarray:
        if self._file is None:
            return np.concatenate(self._blocks)
        with self._file:
            return np.asarray(np.memmap(self._file, self._dtype, "r+", shape=self.length))


def temporary_file(owner: object, folder: PathLike | None) -> IO[bytes]:
    """A file without a name, so that the system frees it even if the process is killed."""
    file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
    weakref.finalize(owner, _discard, file)
    return file


@contextlib.contextmanager
def temporary_space(folder: PathLike | None) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FileError(
            f"Cannot write temporary files in {folder or tempfile.gettempdir()}: {error.strerror or error}. "
            "Choose a folder with room, by temp_dir= or the TMPDIR variable."
        ) from error


def with_room(buffer: np.ndarray, used: int, needed: int) -> np.ndarray:
    if needed <= len(buffer):
        return buffer
    larger = np.empty(max(needed, 2 * len(buffer)), buffer.dtype)
    larger[:used] = buffer[:used]
    return larger


def offsets_of(lengths: Any) -> np.ndarray:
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


def count_ids(ids: np.ndarray, size: int) -> np.ndarray:
    counts = np.zeros(size + 1, np.int64)  # the last entry takes the ids of -1
    for start in range(0, len(ids), BLOCK):
        np.add.at(counts, ids[start : start + BLOCK], 1)
    return counts[:size]


def remap_in_place(ids: np.ndarray, table: np.ndarray) -> None:
    table = np.append(table, -1).astype(np.int32)  # so that -1 stays -1
    for start in range(0, len(ids), BLOCK):
        ids[start : start + BLOCK] = table[ids[start : start + BLOCK]]


def _discard(file: IO[bytes]) -> None:
    with contextlib.suppress(OSError):  # on a full disk, closing fails to flush what nobody needs
        file.close()
