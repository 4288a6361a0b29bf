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

    def release_from(self, start: int) -> None:
        with contextlib.suppress(AttributeError, OSError, ValueError):
            self.madvise(mmap.MADV_DONTNEED, start + -start % _HUGE_PAGE)


def padded_size(size: int) -> int:
    return -(-size // _LINE_FLOATS) * _LINE_FLOATS


def zeros(*shape: int) -> np.ndarray:
    """Page-aligned float32 zeros, on huge pages where the system has them."""
    return np.ndarray(shape, np.float32, _new_pages(math.prod(shape)))


def compact_zeros(rows: int, size: int) -> np.ndarray:
    """With room to be padded in place, which takes no memory until then."""
    return _with_room(rows, size, size, None)


def _new_pages(floats: int) -> _Pages:
    length = max(1, 4 * floats)
    private = {"flags": mmap.MAP_PRIVATE} if hasattr(mmap, "MAP_PRIVATE") else {}  # or a fork would share it
    pages = _Pages(-1, length, **private)
    if length >= _HUGE_PAGE:
        with contextlib.suppress(AttributeError, OSError):
            pages.madvise(mmap.MADV_HUGEPAGE)
    return pages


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
    """Lay a table out padded, or compact.

    If nothing else can see its memory, the rows are moved within it, so that a large table never exists
    twice. A view that a user kept must not turn to nonsense, hence the test.
    """
    source = tables[name]
    (rows, size), pages = source.shape, _own_pages(source)
    width = padded_size(size) if padded else size
    tables[name] = np.zeros((0, size), np.float32)
    if pages is not None:
        strides, watched = source.strides, weakref.ref(source.base if source.base is not pages else source)
        del source
        is_unseen = watched() is None
        source = np.ndarray((rows, size), np.float32, pages, strides=strides)
        pages = pages if is_unseen else None
    try:
        whole = _with_room(rows, size, width, pages)
    except BaseException:
        tables[name] = source
        raise
    if pages is None or whole.strides != source.strides:
        order = list(blocks(source))
        for block in reversed(order) if padded else order:  # so that no row is overwritten before it moves
            whole[block, :size] = source[block]
            whole[block, size:] = 0
    tables[name] = whole[:, :size] if padded else whole
    if pages is not None and not padded:
        pages.release_from(whole.nbytes)


def _with_room(rows: int, size: int, width: int, pages: _Pages | None) -> np.ndarray:
    return np.ndarray(
        (rows, width), np.float32, _new_pages(rows * padded_size(size)) if pages is None else pages
    )


def _own_pages(table: np.ndarray) -> _Pages | None:
    """The memory behind a large table, if it was made here and the table is the whole of it."""
    root = table.base if isinstance(table.base, np.ndarray) else table
    (rows, size), pages = table.shape, root.base
    is_whole = (table.ctypes.data, table.strides, table.dtype) == (root.ctypes.data, root.strides, np.float32)
    if isinstance(pages, _Pages) and is_whole and len(pages) == 4 * rows * padded_size(size) > _BLOCK_BYTES:
        return pages
    return None
