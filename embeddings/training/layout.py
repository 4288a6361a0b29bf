"""Where one worker finds the rows of the tables: in place, or in copies of its own."""

from collections.abc import Mapping

import numpy as np

from embeddings.errors import StateError
from embeddings.kernels.learn import merge
from embeddings.kernels.learn.rows import FROZEN, Table
from embeddings.training import tables as memory
from embeddings.training.recipe import Workload
from embeddings.training.tables import NODES, OUTPUTS, WORDS, Tables

# Each worker's copy is stale by a job of every other worker. With many, only the very busiest rows, which
# settle within a single job, bear that without loss of quality.
_MOST_HOT_ROWS, _HOT_ROWS_OF_MANY = 1024, 32
_LEAST_HOT_USES = 6  # in a job; a row used less is cheaper to share than to copy and merge
_LEAST_HOT_JOB = 4096  # words; in shorter jobs workers see each other's work too seldom for their number
_EVEN_PULL, _OWN_PULL = 0.3, 2.0  # for each use, per unit of rate
_HARMLESS_PULL = 1.0  # of all the other workers together; so much cannot overshoot


class Layout:
    """Kernels check no bounds and hold bare addresses, so the tables are checked and kept alive here.

    `touched` holds, by table, a flag for each row, set when the row is used. Where several `sharers` train
    on the tables, the most frequent words are trained in copies, which `take` makes before a job and
    `publish` merges back.
    """

    def __init__(
        self, workload: Workload, tables: Tables, touched: Mapping[str, np.ndarray], sharers: int
    ) -> None:
        recipe = workload.recipe
        self._uses, self._sharers = _uses_of_hot_rows(workload, sharers), sharers
        self.hot_rows = len(self._uses)
        self._kept: list[object] = []
        self._private: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        hot = {OUTPUTS, NODES} if recipe.ngrams else {WORDS, OUTPUTS, NODES}  # subwords hold their own
        self._tables = {
            name: self._describe(
                name,
                tables[name],
                shape,
                recipe.frozen.get(name),
                touched.get(name),
                sharers > 1 and name in hot,
            )
            for name, shape in recipe.shapes.items()
        }

    def __getitem__(self, name: str) -> Table:
        """A kernel never reads a table that its model lacks, so any other can stand in for that."""
        return self._tables.get(name, self._tables[WORDS])

    def take(self) -> None:
        for copies in self._private:
            merge.take_rows(*copies)

    def pulls(self, rate: float) -> np.ndarray:
        """For each hot row, the two pulls of `merge.reconcile` in a job at this rate."""
        even = 1 - np.exp(-_EVEN_PULL * rate * self._uses)
        even = np.maximum(0, even - _HARMLESS_PULL / max(1e-9, self._sharers - 1))
        return np.array(
            [even, np.maximum(0, np.minimum(1, _OWN_PULL * rate * self._uses) - even)], np.float32
        )

    def publish(self, pulls: np.ndarray) -> None:
        for copies in self._private:
            merge.publish_rows(*copies, pulls)

    def _describe(
        self,
        name: str,
        table: np.ndarray,
        shape: tuple[int, int],
        frozen: bool | np.ndarray | None,
        touched: np.ndarray | None,
        has_hot_rows: bool,
    ) -> Table:
        readable = table.dtype == np.float32 and table.flags.aligned and memory.has_rising_rows(table)
        if table.shape != shape or not (readable if frozen is True else memory.is_padded(table)):
            raise StateError(f"The table of {name} is not laid out for training as {shape} float32.")
        flags = frozen if isinstance(frozen, np.ndarray) else None
        for each in (flags, touched):
            if each is not None and (each.shape, each.strides) != (shape[:1], (1,)):
                raise StateError(f"The table of {name} needs one byte of flags for each of its rows.")

        first, private, stride = 0, table[:0], table.strides[0]
        if frozen is True:
            private = memory.copy_of_last_rows(table)
            first = len(table) - len(private)
        elif has_hot_rows and self.hot_rows:
            shared = memory.with_padding(table)[: self.hot_rows]
            private = memory.zeros(*shared.shape)
            self._private.append((shared, private, memory.zeros(*shared.shape)))
        self._kept += [table, flags, touched, private]
        return Table(
            address=table.ctypes.data,
            stride=stride,
            first_private=first,
            private_rows=len(private),
            private_origin=private.ctypes.data - first * stride,
            all_frozen=FROZEN if frozen is True else 0,
            frozen_flags=0 if flags is None else flags.ctypes.data,
            touched_flags=0 if touched is None else touched.ctypes.data,
        )


def _uses_of_hot_rows(workload: Workload, sharers: int) -> np.ndarray:
    """For each row that is worth a private copy, how often one job uses it."""
    job_words = workload.plan.words / workload.plan.jobs
    most = max(_HOT_ROWS_OF_MANY, int(_MOST_HOT_ROWS / max(1, sharers - 1) ** 1.5))
    uses = job_words * workload.recipe.kept_shares[:most]
    return uses[np.logical_and.accumulate(uses >= _LEAST_HOT_USES) & (job_words >= _LEAST_HOT_JOB)]
