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
from embeddings.vectors.lazy_tables import LazyTable, Rows, Table

PARTS = ("generator", "rows", "values")
_SMALL_BYTES = 1 << 20  # a table that is no larger is stored whole


class SeenNgrams(LazyTable):
    """Its `rows` ascend, `values` has a row for each, and `generator` gives the others."""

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
        self.generator, self.rows, self.shape = np.array(generator), rows, shape
        self.values: Table = values

    def __getitem__(self, rows: Rows) -> np.ndarray:
        wanted = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else np.asarray(rows)
        places = np.searchsorted(self.rows, wanted)
        is_seen = np.searchsorted(self.rows, wanted, "right") > places
        found = np.empty((len(wanted), self.shape[1]), np.float32)
        found[is_seen] = self.values[places[is_seen]]
        found[~is_seen] = _starting_rows(self.generator, wanted[~is_seen], self.shape[1])
        return found

    def whole(self) -> np.ndarray:
        count, size = self.shape
        fix = "Queries do without it; training and vectors_ngrams need a machine with more memory."
        require_memory(4 * count * size, f"A table of {count:,} n-grams by {size:,} dimensions", fix)
        table = memory.zeros(count, size)
        for block in memory.blocks(table):
            wanted = np.arange(*block.indices(count))
            fill_starting_rows(self.generator, wanted, table[block])
            seen = slice(*np.searchsorted(self.rows, [block.start, wanted[-1] + 1]))
            table[self.rows[seen]] = self.values[seen]
        return table

    def parts(self) -> dict[str, Table]:
        return {name: getattr(self, name) for name in PARTS}


def generator_of(seed: int) -> tuple[int, ...]:
    """The state and increment with which NumPy sets out from `seed`, in halves."""
    numbers = np.random.PCG64(seed).state["state"]
    return *divmod(numbers["state"], 1 << 64), *divmod(numbers["inc"], 1 << 64)


def seen_parts(table: np.ndarray, generator: tuple[int, ...]) -> dict[str, Table]:
    """The `PARTS` of a table, which may be in training. There are none where over half of it has changed."""
    if table.dtype != np.float32 or table.nbytes <= _SMALL_BYTES:
        return {}
    numbers, changed, count = np.array(generator, np.uint64), [], 0
    for block in memory.blocks(table):
        rows = np.arange(*block.indices(len(table)))
        start = _starting_rows(numbers, rows, table.shape[1])
        changed.append(rows[(start.view(np.uint32) != table[block].view(np.uint32)).any(axis=1)])
        if (count := count + len(changed[-1])) > len(table) // 2:
            return {}
    rows = np.concatenate(changed, dtype=np.int32)
    return {"generator": numbers, "rows": rows, "values": table[rows]}


def _starting_rows(generator: np.ndarray, rows: np.ndarray, size: int) -> np.ndarray:
    made = np.empty((len(rows), size), np.float32)
    for block in memory.blocks(made):  # so that Ctrl-C need not wait
        fill_starting_rows(generator, rows[block].astype(np.int64), made[block])
    return made
