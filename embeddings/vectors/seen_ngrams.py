"""A table of n-grams without the rows that are still as they started, which in a small model is nearly all.

Which those are is found by comparing bits. So a wrong idea of the start costs room, and never a number.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from embeddings._system import require_memory
from embeddings.errors import FormatError
from embeddings.kernels.start.uniform import fill_starting_rows
from embeddings.training import tables as memory

PARTS = ("generator", "rows", "values")
_SMALL_BYTES = 1 << 20  # a table that is no larger is stored whole, as any release can read it


class SeenNgrams(dict[str, Any]):
    """Stands for a table by its `PARTS`, until it is needed whole.

    `rows` ascend, `values` has a row for each, and `generator` gives the others. It is a dict so that
    `io/memory_maps.py` finds the arrays.
    """

    def __init__(self, parts: Mapping[str, Any], shape: tuple[int, int]) -> None:
        generator, rows, values = (parts.get(name, np.zeros(())) for name in PARTS)
        if not (
            (generator.dtype, generator.shape, rows.dtype, rows.ndim) == (np.uint64, (4,), np.int32, 1)
            and values.shape == (len(rows), shape[1])
            and shape[1] > 0
            and (np.diff(rows, prepend=-1, append=shape[0]) > 0).all()
        ):
            raise FormatError(
                f"The file is damaged: its n-grams do not fit a table of {shape}. Copy or save it again."
            )
        super().__init__(generator=np.array(generator), rows=rows, values=values)
        self.shape = shape

    def parts(self) -> dict[str, Any] | None:
        """None once the whole table has been handed out, since that may have been changed."""
        held = self.copy()
        return None if "whole" in held else held

    def at(self, rows: np.ndarray) -> np.ndarray:
        """A copy of some rows, in float32."""
        if (parts := self.parts()) is None:
            return self["whole"][rows]
        places = np.searchsorted(parts["rows"], rows)
        is_seen = np.searchsorted(parts["rows"], rows, "right") > places
        found = np.empty((len(rows), self.shape[1]), np.float32)
        found[is_seen] = parts["values"][places[is_seen]]
        found[~is_seen] = _starting_rows(parts["generator"], rows[~is_seen], self.shape[1])
        return found

    def whole(self) -> np.ndarray:
        if (parts := self.parts()) is not None:
            count, size = self.shape
            mend = "Queries do without it; training and vectors_ngrams need a machine with more memory."
            require_memory(4 * count * size, f"A table of {count:,} n-grams by {size:,} dimensions", mend)
            table, rows = memory.zeros(count, size), parts["rows"]
            for block in memory.blocks(table):
                wanted = np.arange(*block.indices(count))
                fill_starting_rows(parts["generator"], wanted, table[block])
                seen = slice(*np.searchsorted(rows, [block.start, wanted[-1] + 1]))
                table[rows[seen]] = parts["values"][seen]
            self.setdefault("whole", table)  # of two readers at once, both get the first one's
            for name in PARTS:
                self.pop(name, None)
        return self["whole"]


def generator_of(seed: int) -> tuple[int, ...]:
    """The state and increment with which NumPy sets out from `seed`, in halves."""
    numbers = np.random.PCG64(seed).state["state"]
    return *divmod(numbers["state"], 1 << 64), *divmod(numbers["inc"], 1 << 64)


def seen_parts(table: np.ndarray, generator: tuple[int, ...]) -> dict[str, Any] | None:
    """The `PARTS` of a table, or None where over half of it has changed. It may be in training."""
    if table.dtype != np.float32 or table.nbytes <= _SMALL_BYTES:
        return None
    numbers, changed, count = np.array(generator, np.uint64), [], 0
    for block in memory.blocks(table):
        rows = np.arange(*block.indices(len(table)))
        start = _starting_rows(numbers, rows, table.shape[1])
        changed.append(rows[(start.view(np.uint32) != table[block].view(np.uint32)).any(axis=1)])
        if (count := count + len(changed[-1])) > len(table) // 2:
            return None
    rows = np.concatenate(changed, dtype=np.int32)
    return {"generator": numbers, "rows": rows, "values": table[rows]}


def _starting_rows(generator: np.ndarray, rows: np.ndarray, size: int) -> np.ndarray:
    made = np.empty((len(rows), size), np.float32)
    for block in memory.blocks(made):  # so that Ctrl-C need not wait
        fill_starting_rows(generator, rows[block].astype(np.int64), made[block])
    return made
