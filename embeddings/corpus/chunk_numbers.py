"""Numbering byte strings in order of first appearance, by a kernel's hash table that grows."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from embeddings.corpus.arrays import with_room
from embeddings.io.decoding import count_lines


class ChunkNumbers:
    """Growing replaces `table`, and leaves the old one as it was for any thread that still reads it."""

    def __init__(self) -> None:
        # Imported here, so that short input never loads the compiler.
        from embeddings.kernels.text import chunks, slots

        self.kernels, self._with_free_slots = chunks, slots.with_free_slots
        self.table = chunks.ChunkTable(
            np.zeros((2, 2), np.int64), np.zeros(1, np.int64), np.empty(0, np.uint8)
        )
        self.count = 0

    @property
    def stored_bytes(self) -> int:
        return int(self.table.starts[self.count])

    def padded(self, block: bytes) -> np.ndarray:
        return np.frombuffer(block + self.kernels.PADDING, np.uint8)

    def number(self, data: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        """`bounds` has a start and a stop in the `padded` data for each chunk."""
        (slots, starts, text), numbers = self.table, np.empty(len(bounds) // 2, np.int64)
        self.table = self.kernels.ChunkTable(
            self._with_free_slots(slots, self.count + len(numbers)),
            with_room(starts, self.count + 1, self.count + len(numbers) + 1),
            with_room(text, self.stored_bytes, self.stored_bytes + len(data) + len(numbers)),
        )
        self.count = self.kernels.number_chunks(data, bounds, self.table, self.count, numbers)
        return numbers

    def number_lines(self, block: bytes) -> np.ndarray:
        data = self.padded(block)
        stops = np.flatnonzero(data == ord("\n"))
        return self.number(data, np.column_stack([np.append(0, stops + 1)[:-1], stops]).reshape(-1))

    def text_from(self, first: int) -> str:
        """The chunks from that number on, a line each. There has to be one."""
        text = self.table.text[self.table.starts[first] : self.stored_bytes - 1]
        return str(text.data, "utf-8", "surrogatepass")


def as_lines(lists: Iterable[Sequence[Any]], count: int) -> bytes | None:
    """A token a line, which is far quicker to number than each string. None if they are not all lines."""
    try:
        parts = ["\n".join(tokens).encode("utf-8", "surrogatepass") for tokens in lists if tokens]
    except TypeError:
        return None
    block = b"\n".join([*parts, b""])
    return block if count_lines(block) == count else None
