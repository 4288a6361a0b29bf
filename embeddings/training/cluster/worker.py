"""A worker's side of the rounds: its copy of the model, its bins, and the tasks that run on them."""

import copy
import functools
import threading
import time
from dataclasses import astuple, dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from embeddings.errors import TrainingError
from embeddings.kernels.learn import merge
from embeddings.training import tables as memory
from embeddings.training.cluster.bins import Bin
from embeddings.training.cluster.connection import METRIC
from embeddings.training.engines import Monitor, SharedTables
from embeddings.training.jobs import Counters, derive_seed
from embeddings.training.recipe import Frozen, Recipe
from embeddings.training.tables import Tables

_STRIPE = 256  # rows; ranges are dealt to the workers in turn, since the first rows are the busiest

# By table, some of its rows and a change to each. Until they are merged, see `merge.take_changes`.
Changes = dict[str, tuple[np.ndarray, np.ndarray]]
BinResult = tuple[int, Counters, Changes]  # a bin's number, and what it did in one range of rows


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
    tables: Tables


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
    stop: int
    steps: int
    ranges: int = 1


class _Replica(NamedTuple):
    share: Share
    continued: int
    engine: SharedTables
    by_tag: Tables


class Worker(Monitor):
    """A Dask actor, so that it is neither moved nor spilled, and is freed even if the client is killed.

    `_merged` always holds a whole merged round, so any worker that survives can stand in for the others.
    Bins take turns on `_working`, and each puts back the rows that it changed.
    """

    def __init__(
        self, threads: int, stall_timeout: float | None, model: Start, shares: list[Share], bins: list[Bin]
    ) -> None:
        recipe = model.recipe
        trained = [name for name in model.tables if recipe.frozen.get(name) is not True]
        self._merged = {name: np.array(model.tables[name], order="C") for name in trained}
        self._touched = {name: np.zeros(len(model.tables[name]), np.uint8) for name in trained}
        self._working = {
            name: memory.copy_of(table) if name in trained else memory.for_kernels(table, writing=False)
            for name, table in model.tables.items()
        }
        self._replicas = [
            self._replica(recipe, share, bin, threads, stall_timeout)
            for share, bin in zip(shares, bins, strict=True)
        ]
        self._own_rows = {  # as of the last merged round
            share.number: {name: np.array(rows) for name, rows in share.own_rows.items() if name in trained}
            for share in shares
        }
        self._lock, self._is_stopped = threading.Lock(), False
        self._dask, self._start, self._done = _dask_worker(), "", Counters()
        self.position: Position | None = None

    def train(self, round: Round) -> list[tuple[list[BinResult], float]]:
        """For each range of rows: each bin's result, and the seconds spent learning."""
        self._start, self._done, seconds = round.start.name, Counters(), 0.0
        by_range: list[list[BinResult]] = [[] for _ in range(round.ranges)]
        rate_at = functools.partial(np.interp, xp=np.linspace(0, 1, len(round.rates)), fp=round.rates)
        for share, continued, engine, by_tag in self._replicas:
            tables = dict(self._working)
            for name in self._own_rows[share.number]:
                shared = len(self._merged[name])
                by_tag[name][:shared], tables[name] = self._merged[name], by_tag[name][:shared]
                self._touched[name][:] = 0
                self._touched[name][share.tag_rows[share.tag_rows < shared]] = 1
            began = time.monotonic()
            engine.begin_epoch(derive_seed(round.seed, share.number), lambda at: float(rate_at(at)))
            first, end = (engine.steps * step // round.steps for step in (round.start.step, round.stop))
            _, counters = engine.advance(first, end, self)
            if self._is_stopped:
                raise TrainingError("The round was called off.")
            seconds += time.monotonic() - began
            self._done += counters
            if round.stop == round.steps:
                counters = replace(counters, documents=counters.documents - continued)
            for items, changes in zip(by_range, self._take_changes(tables, round.ranges), strict=True):
                items.append((share.number, counters, changes))
        return [(items, seconds) for items in by_range]

    def apply(self, round: Round, *merged: tuple[Changes, Counters, float]) -> tuple[Position, float]:
        _, counters, seconds = merged[0]
        with self._lock:
            for changes, _, _ in merged:
                for name, (rows, values) in changes.items():
                    tables = self._merged[name], self._working[name]
                    merge.apply_changes(*tables, *_plain(rows, values))
            for share, _, _, by_tag in self._replicas:
                for name, rows in self._own_rows[share.number].items():
                    rows[:] = by_tag[name][len(self._merged[name]) :]
            self.position = Position(round.start.stretch, round.stop, round.start.counters + counters)
        return self.position, seconds

    def halt(self) -> Position | None:
        """End the round under way, if any, and say where the merged tables stand."""
        self._is_stopped = True
        with self._lock:
            return self.position

    def read(self, with_tables: bool) -> tuple[Position | None, Tables, dict[int, Tables]]:
        with self._lock:
            tables = {name: table.copy() for name, table in self._merged.items() if with_tables}
            return self.position, tables, copy.deepcopy(self._own_rows)

    def should_rest(self, unreported: Counters) -> bool:
        """A report goes along with the heartbeats. That it changes shows progress."""
        report = self._start, *astuple(self._done + unreported)
        self._dask.metrics = self._dask.metrics | {METRIC: lambda _: report}
        return self._is_stopped

    def _replica(
        self, recipe: Recipe, share: Share, bin: Bin, threads: int, stall_timeout: float | None
    ) -> _Replica:
        by_tag = {
            name: memory.copy_of(np.concatenate([self._working[name], rows]))
            for name, rows in share.own_rows.items()
        }
        if by_tag:
            frozen, rates = recipe.frozen | share.frozen, {**recipe.update_rates, **share.update_rates}
            recipe = recipe.sharing(tags=share.tags, frozen=frozen, update_rates=rates)
        workload = recipe.workload(bin.corpus, None, share.tag_rows, share.tag_chances)
        touched = {name: flags for name, flags in self._touched.items() if name not in by_tag}
        engine = SharedTables(workload, self._working | by_tag, threads, stall_timeout, touched)
        return _Replica(share, bin.continued, engine, by_tag)

    def _take_changes(self, tables: Tables, ranges: int) -> list[Changes]:
        by_range: list[Changes] = [{} for _ in range(ranges)]
        for name, flags in self._touched.items():
            touched, merged = np.flatnonzero(flags), self._merged[name]
            flags[:] = 0
            for number, changes in enumerate(by_range):
                rows = touched[touched // _STRIPE % ranges == number]
                values = np.empty((len(rows), merged.shape[1] + 1), np.float32)
                merge.take_changes(merged, tables[name], rows, values)
                changes[name] = rows, values
        return by_range


def on_worker(method: str, argument: object, actor: Any, *results: object) -> Any:
    """Call a `Worker`'s method in a task beside it, so that Dask brings other tasks' results to it."""
    return getattr(_dask_worker().state.actors[actor.key], method)(argument, *results)


def halt(keys: list[str], dask_worker: Any) -> Position | None:
    workers = [dask_worker.state.actors.get(key) for key in keys]
    return next((worker.halt() for worker in workers if worker is not None), None)


def merge_range(*from_workers: tuple[list[BinResult], float]) -> tuple[Changes, Counters, float]:
    """Always in the order of the bins, so that the bits do not depend on which worker holds which."""
    items = sorted((item for own, _ in from_workers for item in own), key=lambda item: item[0])
    merged: Changes = {}
    for name, (_, some_values) in items[0][2].items():
        parts = [_plain(*changes[name]) for _, _, changes in items]
        is_used = np.zeros(1 + max(rows.max(initial=0) for rows, _ in parts), bool)
        for rows, _ in parts:
            is_used[rows] = True
        used, places = np.flatnonzero(is_used), np.cumsum(is_used) - 1
        sums = np.zeros((len(used), some_values.shape[1] - 1), np.float32)
        measures = np.zeros((len(used), 3), np.float32)
        for rows, values in parts:
            merge.add_changes(sums, measures, places[rows], values)
        merge.settle_changes(sums, measures)
        merged[name] = used, sums
    total = sum((counters for _, counters, _ in items), Counters())
    return merged, total, max(seconds for _, seconds in from_workers)


def _dask_worker() -> Any:
    from dask.distributed import get_worker

    return get_worker()


def _plain(*arrays: np.ndarray) -> list[np.ndarray]:
    """Arrays off the network may be read-only or unaligned, and numba would compile anew for each kind."""
    return [np.require(array, requirements=["C", "A", "W"]) for array in arrays]
