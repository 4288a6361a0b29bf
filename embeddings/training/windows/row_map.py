"""Where a learner's kernels find the rows: in the tables, or in its private copies of the busiest."""

import numpy as np

from embeddings.errors import StateError
from embeddings.kernels.learn import merge
from embeddings.kernels.learn.rows import FROZEN, RowAddresses
from embeddings.training import tables as memory
from embeddings.training.tables import WORDS, Tables, TableSpec
from embeddings.training.windows.recipe import WindowWorkload

# Each worker's copy is stale by a job of every other worker. With many, only the very busiest rows, which
# settle within a single job, bear that without loss of quality.
_MOST_HOT_ROWS, _HOT_ROWS_OF_MANY = 1024, 32
_LEAST_HOT_USES = 6  # in a job; a row used less is cheaper to share than to copy and merge
_LEAST_HOT_JOB = 4096  # words; in shorter jobs workers see each other's work too seldom for their number
LINE_FLOATS = 16  # private rows begin on cache lines
_EVEN_PULL, _OWN_PULL = 0.3, 2.0  # for each use, per unit of rate
_HARMLESS_PULL = 1.0  # of all the other workers together; so much cannot overshoot


class RowMap:
    """Kernels check no bounds and hold bare addresses, so the tables are checked and kept alive here.

    `touched` holds, by table, a flag for each row, set when the row is used. Where several `sharers` train
    on the tables, the most frequent words are trained in copies, which `take` makes before a job and
    `publish` merges back.
    """

    def __init__(self, workload: WindowWorkload, tables: Tables, touched: Tables, sharers: int) -> None:
        recipe = self._recipe = workload.recipe
        self._shapes = recipe.shapes
        self._uses, self._sharers = _uses_of_hot_rows(workload, sharers), sharers
        self.hot_rows = len(self._uses)
        self._kept: list[object] = []
        self._private: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        self._tables = {
            spec.name: self._describe(spec, tables[spec.name], touched.get(spec.name))
            for spec in recipe.architecture.tables
        }

    def __getitem__(self, name: str) -> RowAddresses:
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

    def _describe(self, spec: TableSpec, table: np.ndarray, touched: np.ndarray | None) -> RowAddresses:
        name, recipe = spec.name, self._recipe
        shape, frozen, rates = self._shapes[name], recipe.frozen.get(name), recipe.rates_in(name)
        flags = frozen if isinstance(frozen, np.ndarray) else None
        if table.shape != shape or not memory.suits_kernels(table, writing=frozen is not True):
            raise StateError(f"The table of {name} is not laid out for training as {shape} float32.")
        for each in (flags, touched, rates):
            if each is not None and not (each.shape == shape[:1] and each.flags.c_contiguous):
                raise StateError(f"The table of {name} needs its flags and rates to be one for each row.")

        if name == WORDS and rates is not None:  # a use pulls in proportion to its rate
            self._uses = self._uses * rates[: self.hot_rows]
        flags = flags if rates is None else None  # a frozen row's rate is 0
        private = table[:0]
        if spec.has_hot_rows and self._sharers > 1 and self.hot_rows and frozen is not True:
            private = memory.zeros(self.hot_rows, -(-shape[1] // LINE_FLOATS) * LINE_FLOATS)
            self._private.append((table[: self.hot_rows], private, memory.zeros(*private.shape)))
        self._kept += [table, flags, touched, private, rates]
        return RowAddresses(
            address=table.ctypes.data,
            stride=4 * shape[1],
            private_rows=len(private),
            private_address=private.ctypes.data,
            private_stride=4 * private.shape[1],
            all_frozen=FROZEN if frozen is True else 0,
            frozen_flags=0 if flags is None else flags.ctypes.data,
            touched_flags=0 if touched is None else touched.ctypes.data,
            rates=0 if rates is None else rates.ctypes.data,
        )


def _uses_of_hot_rows(workload: WindowWorkload, sharers: int) -> np.ndarray:
    """For each row that is worth a private copy, how often one job uses it."""
    job_words = workload.plan.words / workload.plan.jobs
    most = max(_HOT_ROWS_OF_MANY, int(_MOST_HOT_ROWS / max(1, sharers - 1) ** 1.5))
    uses = job_words * workload.recipe.kept_shares[:most]
    return uses[np.logical_and.accumulate(uses >= _LEAST_HOT_USES) & (job_words >= _LEAST_HOT_JOB)]
