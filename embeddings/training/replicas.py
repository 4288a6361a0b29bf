"""Reproducible threads: copies of the tables that train apart and are merged in rounds."""

import math
from collections.abc import Iterator

import numpy as np

from embeddings.kernels.learn.merge import merge_replicas
from embeddings.training.engines import LocalEngine, Monitor
from embeddings.training.jobs import Tally
from embeddings.training.learner import Learner
from embeddings.training.recipe import Workload
from embeddings.training.tables import Tables, padded_size, with_padding, zeros
from embeddings.training.workers import run_tasks

_MERGE_ROWS = 8192
_LEAST_ROUNDS = 8  # merging within a process is cheap
_ROUND_WORDS = 5_000_000  # for one replica, at most
_MOST_RATE_SCALE = 4.0


class Replicas(LocalEngine):
    """Each replica trains a copy of the tables on its share of a round, and a step is a merged round.

    Nothing depends on which thread runs a replica, or when, so the result is the same bit for bit.
    """

    def __init__(
        self,
        workload: Workload,
        tables: Tables,
        workers: int,
        stall_timeout: float | None,
        replicas: int,
        rounds: int | None,
    ) -> None:
        super().__init__(workload, workers, stall_timeout)
        plan, frozen = workload.plan, workload.recipe.frozen
        self._count = min(replicas, plan.jobs)
        self._turns = math.ceil(plan.jobs / self._count)  # in a turn, each replica does one job
        self.steps = min(self._turns, rounds or max(_LEAST_ROUNDS, fewest_rounds(plan.words, self._count)))
        self.rate_scale = rate_scale(self._count)
        trained = {name: table for name, table in tables.items() if frozen.get(name) is not True}
        self._merged = {name: with_padding(table) for name, table in trained.items()}
        self._copies = {name: zeros(self._count, *table.shape) for name, table in self._merged.items()}
        self._touched = {
            name: np.zeros((self._count, len(table)), np.uint8) for name, table in trained.items()
        }
        for replica in range(self._count):
            own = {name: rows[replica, :, : tables[name].shape[1]] for name, rows in self._copies.items()}
            touched = {name: flags[replica] for name, flags in self._touched.items()}
            self._learners.append(Learner(workload, tables | own, touched))
        self._learners[0].compile()
        for name in self._merged:
            self._merge_rows(name, 0, 0)  # compiles
        self._stale = True

    def reload(self) -> None:
        self._stale = True

    def close(self) -> None:
        super().close()
        self._merged, self._copies = {}, {}

    def advance(self, start: int, stop: int, monitor: Monitor) -> tuple[int, Tally]:
        if self._stale:
            for name, table in self._merged.items():
                self._copies[name][:] = table
            self._stale = False
        total = Tally()
        for step in range(start, stop):
            tally = self._train_round(step, total, monitor)
            if tally is None:
                self._stale = True
                return step, total
            self._merge()
            total += tally
            if monitor.should_rest(total):
                return step + 1, total
        return stop, total

    def _train_round(self, step: int, so_far: Tally, monitor: Monitor) -> Tally | None:
        first, end = (self._count * (self._turns * each // self.steps) for each in (step, step + 1))
        tallies = [Tally()] * self._count

        def train(_: int, replica: int) -> Iterator[str]:
            for number in range(first + replica, min(end, self._workload.plan.jobs), self._count):
                yield from self._learn(replica, number, tallies)

        def should_abandon() -> bool:
            monitor.should_rest(sum(tallies, so_far))  # for the progress bar; the round has to end first
            return monitor.is_interrupted()

        done = run_tasks(self._count, train, self._workers, self._stall_timeout, should_abandon, abandon=True)
        return sum(tallies, Tally()) if done == self._count else None

    def _merge(self) -> None:
        parts = [
            (name, start, min(len(table), start + _MERGE_ROWS))
            for name, table in self._merged.items()
            for start in range(0, len(table), _MERGE_ROWS)
        ]

        def merge(_: int, number: int) -> Iterator[str]:
            yield f"merging the table of {parts[number][0]}"
            self._merge_rows(*parts[number])

        run_tasks(len(parts), merge, self._workers, self._stall_timeout)

    def _merge_rows(self, name: str, start: int, stop: int) -> None:
        table = self._merged[name]
        total = np.empty(padded_size(table.shape[1]), np.float32)
        merge_replicas(table, self._copies[name], self._touched[name], start, stop, total)


def fewest_rounds(words: int, replicas: int, round_words: int = _ROUND_WORDS) -> int:
    """Rounds in an epoch that keep the quality of shared tables. More are better, and cost more merging."""
    return max(min(replicas, math.ceil(math.sqrt(8 * replicas))), math.ceil(words / (replicas * round_words)))


def rate_scale(replicas: int) -> float:
    """Merging averages the changes on which replicas agree, and a higher rate makes up for that.

    The square root keeps the noise of the averaged changes what it is on shared tables.
    """
    return min(_MOST_RATE_SCALE, math.sqrt(replicas))
