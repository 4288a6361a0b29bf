"""Memory for tables: compact for users, padded to cache lines for the kernels."""

import contextlib
import math
import mmap
import weakref
from collections.abc import Iterator, MutableMapping

import numpy as np

# Tables by name. A table is a (rows, size) float32 array; a padded one is a view of wider rows.
Tables = dict[str, np.ndarray]
WORDS, NGRAMS, DOCUMENTS, PADDING = "words", "ngrams", "documents", "padding"  # inputs
OUTPUTS, NODES = "outputs", "nodes"  # negative sampling's targets, and hierarchical softmax's

_LINE_FLOATS = 16
_HUGE_PAGE = 1 << 21
_BLOCK_BYTES = 1 << 23


class _Pages(mmap.mmap):
    """Anonymous memory of our own."""

    def release(self, length: int) -> None:
        with contextlib.suppress(AttributeError, OSError):
            self.madvise(mmap.MADV_DONTNEED, 0, length - length % _HUGE_PAGE)


def padded_size(size: int) -> int:
    return -(-size // _LINE_FLOATS) * _LINE_FLOATS


def zeros(*shape: int) -> np.ndarray:
    """Page-aligned float32 zeros, on huge pages where the system has them."""
    length = max(1, 4 * math.prod(shape))
    private = {"flags": mmap.MAP_PRIVATE} if hasattr(mmap, "MAP_PRIVATE") else {}  # or a fork would share it
    pages = _Pages(-1, length, **private)
    if length >= _HUGE_PAGE:
        with contextlib.suppress(AttributeError, OSError):
            pages.madvise(mmap.MADV_HUGEPAGE)
    return np.ndarray(shape, np.float32, pages)


def padded_zeros(rows: int, size: int) -> np.ndarray:
    return zeros(rows, padded_size(size))[:, :size]


def padded_copy(table: np.ndarray) -> np.ndarray:
    copy = padded_zeros(*table.shape)
    copy[:] = table
    return copy


def is_padded(table: np.ndarray) -> bool:
    """Whether kernels may write whole cache lines from the start of each row."""
    root, (rows, size) = table.base, table.shape
    return (
        isinstance(root, np.ndarray)
        and isinstance(root.base, _Pages)
        and root.dtype == table.dtype == np.float32
        and root.shape[-2:] == (rows, padded_size(size))
        and table.flags.writeable
        and (rows == 0 or (table.strides == (root.strides[-2], 4) and table.ctypes.data % 64 == 0))
    )


def has_rising_rows(table: np.ndarray) -> bool:
    """Whether each row is contiguous, and lies after the one before it."""
    rows, size = table.shape
    return (size == 1 or table.strides[1] == 4) and (rows == 0 or table.strides[0] >= 4 * size)


def copy_of_last_rows(table: np.ndarray) -> np.ndarray:
    """The rows from which reading whole cache lines could pass the table's end, with room after them."""
    last = table[-math.ceil(_LINE_FLOATS / table.shape[1]) :]
    room = np.zeros(len(last) * table.strides[0] // 4 + _LINE_FLOATS, np.float32)
    copy = np.ndarray(last.shape, np.float32, room, strides=(table.strides[0], 4))
    copy[:] = last
    return copy


def with_padding(table: np.ndarray) -> np.ndarray:
    """A padded table's whole rows, as one contiguous array."""
    rows, width = len(table), padded_size(table.shape[1])
    return np.lib.stride_tricks.as_strided(table, (rows, width), (4 * width, 4))


def randomize(table: np.ndarray, seed: int) -> None:
    """Fill a compact table with starting vectors, uniform within 1 / size of zero."""
    random = np.random.default_rng(seed)
    for block in blocks(table):
        random.random(dtype=np.float32, out=table[block])
        table[block] -= 0.5
        table[block] *= 2 / table.shape[1]


def blocks(table: np.ndarray) -> Iterator[slice]:
    """Runs of rows that are small enough to copy without a thought for memory."""
    step = max(1, _BLOCK_BYTES // (4 * table.shape[1]))
    return (slice(start, start + step) for start in range(0, len(table), step))


def relay(tables: MutableMapping[str, np.ndarray], name: str, padded: bool) -> None:
    """Replace a table by a padded or a compact copy.

    If nothing else can see the old memory, it is handed back as the copy goes, so that a large table
    never exists twice. A view that a user kept must not turn to zeros, hence the test.
    """
    source = tables[name]
    target = tables[name] = (padded_zeros if padded else zeros)(*source.shape)
    root = source.base if isinstance(source.base, np.ndarray) else source
    pages, unseen = root.base, False
    if isinstance(pages, _Pages) and _has_the_rows_of(source, root) and source.nbytes > _BLOCK_BYTES:
        shape, strides, watched = source.shape, source.strides, weakref.ref(root)
        del source, root
        unseen = watched() is None
        source = np.ndarray(shape, np.float32, pages, strides=strides)
    for block in blocks(target):
        target[block] = source[block]
        if unseen and isinstance(pages, _Pages):
            pages.release(min(block.stop, len(source)) * source.strides[0])


def _has_the_rows_of(table: np.ndarray, root: np.ndarray) -> bool:
    return (table.ctypes.data, table.strides, table.dtype) == (root.ctypes.data, root.strides, np.float32)
