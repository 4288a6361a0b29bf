"""Reproducible threads: copies of the tables that train apart and are merged in rounds.

Replicas train at the user's own rate. A higher one would make up for what merging averages away, but each
replica is a whole trainer, and would be as noisy, or diverge, as one table does at that rate. Short rounds
make up for it instead: see `rounds_in_run`. One copy trains alone where they cannot: on repeats, and
in a brief run.
"""

import logging
import math
from collections.abc import Iterator

import numpy as np

from embeddings.kernels.learn.merge import count_users, merge_replicas
from embeddings.training.engines import LocalEngine, Monitor
from embeddings.training.jobs import Counters
from embeddings.training.recipe import Workload
from embeddings.training.tables import Tables, zeros
from embeddings.training.workers import run_tasks

logger = logging.getLogger(__name__)

_MERGE_ROWS = 8192
_ROUNDS_FOR_A_REPLICA, _MOST_ROUNDS = 32, 640  # in a run
_LEAST_STEPS = 8  # in an epoch
_STEP_WORDS = 5_000_000  # for one replica, at most
# Merging a row writes it to every replica. Within a step that waits until one in so many has used the row,
# which keeps it cheap beside the training. A row that is used so little loses nothing by waiting.
_WRITES_FOR_A_USE = 4
# Merging costs most while the rows are still growing, which a brief run never gets past. And one thread is
# through so few words in about a second, so copies would save only a moment.
_BRIEF_RUN_WORDS = 1_000_000
_REPEAT_REACH = 4  # tokens; near enough to be in each other's window, at most settings
_SAMPLED_TOKENS = 16_384


class Replicas(LocalEngine):
    """Each replica trains a copy of the tables on its share of a round. A step is one round or several.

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
        epochs: int,
    ) -> None:
        super().__init__(workload, workers, stall_timeout)
        plan = workload.plan
        pieces = len(plan.pieces) - 1

        def least_steps(count: int) -> int:
            return max(_LEAST_STEPS, math.ceil(plan.words / (count * _STEP_WORDS)))

        def wanted_rounds(count: int) -> int:
            return rounds or max(least_steps(count), math.ceil(rounds_in_run(count) / epochs))

        if rounds is None and plan.words * epochs < _BRIEF_RUN_WORDS:
            logger.info("The run is brief, so one replica trains, on one thread.")
            replicas = 1
        elif is_repetitive(repeated_share(workload.corpus.ids), workload.recipe.kept_shares):
            logger.info("Most tokens repeat one just before them, so one replica trains, on one thread.")
            replicas = 1
        # A corpus too small for so many replicas and their rounds gets fewer replicas.
        most_jobs = pieces // plan.least_pieces
        fitting = (count for count in range(replicas, 2, -1) if count * wanted_rounds(count) <= most_jobs)
        self.copies = count = next(fitting, min(2, pieces, replicas))
        share = max(plan.least_pieces, pieces // (count * wanted_rounds(count)))
        plan.pieces_per_job = min(plan.pieces_per_job, share)
        plan.jobs = math.ceil(pieces / plan.pieces_per_job)
        self._turns = math.ceil(plan.jobs / count)  # in a turn, each replica does one job
        self._rounds = min(self._turns, wanted_rounds(count))
        self._quorum = 1 if rounds else max(1, count // _WRITES_FOR_A_USE)
        self.steps = self._rounds if self._quorum == 1 else min(self._rounds, least_steps(count))

        # A step may be abandoned, so only the last of its rounds may reach the model's own tables.
        self._tables = {
            name: _ReplicatedTable(table, count, merges_in_place=self.steps == self._rounds)
            for name, table in tables.items()
            if workload.recipe.frozen.get(name) is not True
        }
        for replica in range(count):
            own = {name: table.copies[replica] for name, table in self._tables.items()}
            touched = {name: table.touched[replica] for name, table in self._tables.items()}
            self._learners.append(workload.learner(tables | own, touched))
        self._learners[0].compile()
        for table in self._tables.values():
            table.merge(0, 0, 1, ends_step=False)  # compiles
        self._stale = True

    def reload(self) -> None:
        self._stale = True

    def close(self) -> None:
        super().close()
        self._tables = {}

    def advance(self, start: int, stop: int, monitor: Monitor) -> tuple[int, Counters]:
        if self._stale:
            for table in self._tables.values():
                table.reset()
            self._stale = False
        total = Counters()
        for step in range(start, stop):
            first, end = (self._rounds * each // self.steps for each in (step, step + 1))
            in_step = Counters()
            for number in range(first, end):
                in_round = self._train_round(number, total + in_step, monitor)
                if in_round is None:
                    self._stale = True
                    return step, total
                self._merge(ends_step=number == end - 1)
                in_step += in_round
            total += in_step
            if monitor.should_rest(total):
                return step + 1, total
        return stop, total

    def _train_round(self, round: int, so_far: Counters, monitor: Monitor) -> Counters | None:
        first, end = (self.copies * (self._turns * each // self._rounds) for each in (round, round + 1))
        counters = [Counters()] * self.copies

        def train(_: int, replica: int) -> Iterator[str]:
            for number in range(first + replica, min(end, self._workload.plan.jobs), self.copies):
                yield from self._learn(replica, number, counters)

        def should_abandon() -> bool:
            monitor.should_rest(sum(counters, so_far))  # for the progress bar; the step has to end first
            return monitor.is_interrupted()

        if monitor.is_interrupted():  # a short round is over before the watchdog first looks
            return None
        done = run_tasks(self.copies, train, self._workers, self._stall_timeout, should_abandon, abandon=True)
        return sum(counters, Counters()) if done == self.copies else None

    def _merge(self, ends_step: bool) -> None:
        quorum = 1 if ends_step else self._quorum
        parts = [
            (name, start, min(len(table.own), start + _MERGE_ROWS))
            for name, table in self._tables.items()
            for start in range(0, len(table.own), _MERGE_ROWS)
        ]

        def merge(_: int, number: int) -> Iterator[str]:
            name, start, stop = parts[number]
            yield f"merging the table of {name}"
            self._tables[name].merge(start, stop, quorum, ends_step)

        run_tasks(len(parts), merge, self._workers, self._stall_timeout)


class _ReplicatedTable:
    def __init__(self, own: np.ndarray, count: int, merges_in_place: bool) -> None:
        self.own, self.copies = own, zeros(count, *own.shape)
        self.touched = np.zeros((count, len(own)), np.uint8)
        self._merged = own if merges_in_place else zeros(*own.shape)
        self._moved = np.zeros(len(own), bool)

    def reset(self) -> None:
        self.copies[:] = self._merged[:] = self.own
        self.touched[:] = 0  # an abandoned step's would count as users

    def merge(self, start: int, stop: int, quorum: int, ends_step: bool) -> None:
        """Those of these rows that a `quorum` of the replicas have used."""
        users = np.zeros(stop - start, np.uint16)
        count_users(self.touched, start, users)
        rows = start + np.flatnonzero(users >= quorum)
        merge_replicas(self._merged, self.copies, self.touched, rows, np.empty(self.own.shape[1], np.float32))
        if self._merged is not self.own:
            self._moved[rows] = True
            if ends_step:
                rows = start + np.flatnonzero(self._moved[start:stop])
                self.own[rows], self._moved[rows] = self._merged[rows], False


def rounds_in_run(replicas: int) -> int:
    """Rounds that keep the quality of shared tables.

    In a round, a row on which the replicas agree gets only a little further than one of them took it, however
    much text that was. So it is the number of rounds in the whole run that counts, not their length. Few
    replicas need few, since even the plain mean keeps a fair share of their work.
    """
    return min(_MOST_ROUNDS, _ROUNDS_FOR_A_REPLICA * replicas)


def is_repetitive(repeated: float, kept_shares: np.ndarray) -> bool:
    """Whether a corpus with this `repeated_share` loses by merging, however short the rounds.

    A burst of one token takes its rows far in a single visit, so their changes are never small enough to add
    up, and no round is shorter than a visit. Once most tokens come in bursts, most work is averaged away.
    A word that makes up most of what subsampling keeps is one long burst.
    """
    return repeated > 0.5 or bool(kept_shares.max() > kept_shares.sum() / 2)


def repeated_share(ids: np.ndarray) -> float:
    """The share of tokens that repeat one just before them, beyond what their frequency explains."""
    # Multiples of the golden ratio spread evenly, and fall in step with no period of the corpus.
    spread = np.arange(min(_SAMPLED_TOKENS, len(ids) - _REPEAT_REACH)) * (math.sqrt(5) - 1) / 2 % 1
    places = (spread * (len(ids) - _REPEAT_REACH)).astype(np.int64)
    stretches = ids[places[:, None] + np.arange(_REPEAT_REACH + 1)]
    stretches = stretches[stretches[:, -1] >= 0]
    before, tokens = stretches[:, :-1], stretches[:, -1:]
    repeats, by_chance = (int((before == each).any(axis=1).sum()) for each in (tokens, np.roll(tokens, 1)))
    return (repeats - by_chance) / max(1, len(tokens))
