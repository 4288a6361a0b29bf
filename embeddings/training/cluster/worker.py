"""A worker's side of the rounds: its copy of the model, its bins, and the tasks that run on them."""

import threading
from dataclasses import astuple, dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from embeddings.errors import TrainingError
from embeddings.training import tables as memory
from embeddings.training.cluster.bins import Bin
from embeddings.training.cluster.changes import ByTable, MergedTables
from embeddings.training.cluster.connection import METRIC
from embeddings.training.cluster.peers import Peer, call_peers, this_worker
from embeddings.training.engines import Monitor, SharedTables
from embeddings.training.jobs import Counters, derive_seed
from embeddings.training.recipe import Frozen, Recipe
from embeddings.training.tables import Tables

_JOBS_FOR_A_THREAD = 8  # in a round, so that threads end it at about the same time
_TAKEN, _MERGED = "taken", "merged"


class Position(NamedTuple):
    """How far the tables have come."""

    stretch: str  # names one call of the engine's `advance`, from whose start the counters count
    step: int
    counters: Counters

    @property
    def name(self) -> str:
        return f"{self.stretch}:{self.step}"


@dataclass(frozen=True, eq=False)
class Start:
    """What every worker starts from. Of the tags' rows, it has only those of tags in several bins."""

    recipe: Recipe
    tables: dict[str, np.ndarray | tuple[int, ...]]  # a shape stands for zeros, as half of a new model is
    rounds: int  # in an epoch


@dataclass(frozen=True, eq=False)
class Share:
    """What belongs to one bin. Each of its tables by tag has the shared rows, and then `own_rows`."""

    number: int
    tags: int
    own_rows: Tables
    tag_rows: np.ndarray
    tag_chances: np.ndarray | None
    frozen: Frozen  # as the recipe's, for the rows of those tables
    update_rates: dict[str, np.ndarray]


class Round(NamedTuple):
    seed: int
    rates: np.ndarray  # at even points of the epoch
    start: Position
    peers: tuple[Peer, ...] = ()  # all workers, each of which merges the range of rows with its number


class Portion(NamedTuple):
    bin: int | None  # whose own rows these are, or None for the merged ones
    table: str
    rows: slice


class _Replica(NamedTuple):
    share: Share
    continued: int
    engine: SharedTables
    by_tag: Tables


class Worker(Monitor):
    """A Dask actor, so that it is neither moved nor spilled, and is freed even if the client is killed.

    A round is two tasks on each worker, `train` and then `merge`. Each sends its changes straight to the
    other workers' `receive`, and waits for none of their tasks. The merged tables always hold a whole
    round, so any worker that survives can stand in for the others. Bins take turns on the working tables.
    """

    def __init__(
        self, threads: int, stall_timeout: float | None, model: Start, shares: list[Share], bins: list[Bin]
    ) -> None:
        trained = [name for name in model.tables if model.recipe.frozen.get(name) is not True]
        merged = {name: _received(model.tables[name], is_trained=True) for name in trained}
        working = {name: _received(table, name in trained) for name, table in model.tables.items()}
        self._tables, self._rounds = MergedTables(merged, working, threads, stall_timeout), model.rounds
        self._touched = {name: np.zeros(len(table), np.uint8) for name, table in merged.items()}
        self._replicas = [
            self._replica(model.recipe, share, bin, threads, stall_timeout)
            for share, bin in zip(shares, bins, strict=True)
        ]
        self._own_rows = {  # as of the last merged round
            share.number: {name: np.array(rows) for name, rows in share.own_rows.items() if name in trained}
            for share in shares
        }
        self._inbox: dict[str, dict[int, ByTable]] = {_TAKEN: {}, _MERGED: {}}  # by bin, and by range
        self._lock, self._is_stopped = threading.Lock(), False
        self._dask, self._start, self._done = this_worker(), "", Counters()
        self._seed: int | None = None
        self.position: Position | None = None

    def train(self, round: Round) -> dict[int, Counters]:
        """Returns what each bin counted."""
        self._start, self._done, counted = round.start.name, Counters(), {}
        by_range: list[dict[int, ByTable]] = [{} for _ in round.peers]
        self._begin_epoch(round)
        for replica in self._replicas:
            number, engine, step = replica.share.number, replica.engine, round.start.step
            trained, jobs = self._tables_of(replica), engine.steps // self._rounds
            _, counters = engine.advance(step * jobs, (step + 1) * jobs, self)
            self._check_running()
            self._done += counters
            counted_elsewhere = replica.continued if step + 1 == self._rounds else 0
            counted[number] = replace(counters, documents=counters.documents - counted_elsewhere)
            # What the last bin leaves in the working tables, the merged changes will overwrite.
            is_last = replica is self._replicas[-1]
            taken = self._tables.take(trained, self._touched, len(by_range), puts_back=not is_last)
            for own, changes in zip(by_range, taken, strict=True):
                own[number] = changes
        self._send(round, [(_TAKEN, own, len(by_range), None) for own in by_range])
        return counted

    def merge(self, round: Round, *counted: dict[int, Counters]) -> Position:
        """Always in the order of the bins, so that the bits do not depend on which worker holds which."""
        by_bin = dict(sorted(item for own in counted for item in own.items()))
        taken, self._inbox[_TAKEN] = self._inbox[_TAKEN], {}
        merged = self._tables.merge([taken.pop(number) for number in by_bin])
        start, number = round.start, [peer.address for peer in round.peers].index(self._dask.address)
        reached = Position(start.stretch, start.step + 1, start.counters + sum(by_bin.values(), Counters()))
        self._send(round, [(_MERGED, {number: merged}, len(round.peers), reached)] * len(round.peers))
        return reached

    def receive(self, kind: str, changes: dict[int, ByTable], ranges: int, reached: Position | None) -> None:
        """The round is applied as the last of its merged ranges comes."""
        with self._lock:
            self._inbox[kind] |= changes
            if len(self._inbox[_MERGED]) < ranges or self._is_stopped:
                return
            merged, self._inbox[_MERGED], self.position = self._inbox[_MERGED], {}, None
            self._tables.apply(list(merged.values()))
            for replica in self._replicas:
                for name, rows in self._own_rows[replica.share.number].items():
                    rows[:] = replica.by_tag[name][len(self._tables.merged[name]) :]
            self.position = reached

    def halt(self) -> Position | None:
        """End the round under way, if any, and say where the merged tables stand."""
        self._is_stopped = True
        with self._lock:
            return self.position

    def read(self, portion: Portion) -> tuple[Position | None, np.ndarray]:
        """No copy, since the client begins no round until it has all that it wants."""
        tables = self._tables.merged if portion.bin is None else self._own_rows[portion.bin]
        return self.position, tables[portion.table][portion.rows]

    def should_rest(self, unreported: Counters) -> bool:
        """A report goes along with the heartbeats. That it changes shows progress."""
        report = self._start, *astuple(self._done + unreported)
        self._dask.metrics = self._dask.metrics | {METRIC: lambda _: report}
        return self._is_stopped

    def _replica(
        self, recipe: Recipe, share: Share, bin: Bin, threads: int, stall_timeout: float | None
    ) -> _Replica:
        working = self._tables.working
        by_tag = {
            name: memory.copy_of(np.concatenate([working[name], rows]))
            for name, rows in share.own_rows.items()
        }
        if by_tag:
            frozen, rates = recipe.frozen | share.frozen, {**recipe.update_rates, **share.update_rates}
            recipe = recipe.sharing(tags=share.tags, frozen=frozen, update_rates=rates)
        workload = recipe.workload(bin.corpus, None, share.tag_rows, share.tag_chances)
        workload.plan.deal_for_rounds(self._rounds, _JOBS_FOR_A_THREAD * (threads - 1))
        touched = {name: flags for name, flags in self._touched.items() if name not in by_tag}
        engine = SharedTables(workload, working | by_tag, threads, stall_timeout, touched)
        return _Replica(share, bin.continued, engine, by_tag)

    def _begin_epoch(self, round: Round) -> None:
        if round.seed != self._seed:
            self._seed, points = round.seed, np.linspace(0, 1, len(round.rates))
            for replica in self._replicas:
                seed = derive_seed(round.seed, replica.share.number)
                replica.engine.begin_epoch(seed, lambda at: float(np.interp(at, points, round.rates)))

    def _tables_of(self, replica: _Replica) -> Tables:
        """Those whose changes are merged, once the bin has the shared tags' rows as they now stand."""
        tables, rows = dict(self._tables.working), replica.share.tag_rows
        for name in self._own_rows[replica.share.number]:
            merged = self._tables.merged[name]
            tables[name] = replica.by_tag[name][: len(merged)]
            tables[name][:] = merged
            self._touched[name][rows[rows < len(merged)]] = 1
        return tables

    def _send(self, round: Round, messages: list[tuple[Any, ...]]) -> None:
        """A message to each worker, this one included."""
        remote = dict(zip(round.peers, messages, strict=True))
        own = remote.pop(next(peer for peer in remote if peer.address == self._dask.address))
        self.receive(*own)
        call_peers(self._dask, "receive", remote, self._check_running)

    def _check_running(self) -> None:
        if self._is_stopped:
            raise TrainingError("The round was called off.")


def _received(table: np.ndarray | tuple[int, ...], is_trained: bool) -> np.ndarray:
    if isinstance(table, tuple):
        return memory.zeros(*table)
    return memory.copy_of(table) if is_trained else memory.for_kernels(table, writing=False)


def on_worker(method: str, argument: object, actor: Any, *results: object) -> Any:
    """Call a `Worker`'s method in a task beside it, so that Dask brings other tasks' results to it."""
    return getattr(this_worker().state.actors[actor.key], method)(argument, *results)


def halt(keys: list[str], dask_worker: Any) -> Position | None:
    workers = [dask_worker.state.actors.get(key) for key in keys]
    return next((worker.halt() for worker in workers if worker is not None), None)
