"""Taking a bin's changes to the tables, merging them and applying them, on all of a worker's threads."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from embeddings.kernels.learn import exchange
from embeddings.kernels.learn.exchange import Changes
from embeddings.training.tables import Tables
from embeddings.training.workers import run_tasks

_STRIPE = 256  # rows; ranges are dealt to the workers in turn, since the first rows are the busiest
_BLOCK_ROWS = 8192

ByTable = dict[str, Changes]


class MergedTables:
    """The tables as of the last whole round, which are the same on every worker, and a copy to train on."""

    def __init__(self, merged: Tables, working: Tables, threads: int, stall_timeout: float | None) -> None:
        self.merged, self.working = merged, working
        self._threads, self._stall_timeout = threads, stall_timeout

    def take(self, trained: Tables, touched: Tables, ranges: int, puts_back: bool) -> list[ByTable]:
        """How the touched rows differ, for each range of rows. It clears the flags."""
        by_range: list[ByTable] = [{} for _ in range(ranges)]
        calls = []
        for name, flags in touched.items():
            rows, merged = np.flatnonzero(flags.view(bool)).astype(np.int32), self.merged[name]
            flags[:], owners = 0, rows // _STRIPE % ranges
            for number, own in enumerate(by_range):
                own[name] = changes = _blank(rows[owners == number], merged)
                take = partial(exchange.take_changes, merged, trained[name], puts_back)
                calls += [partial(take, part, _scratch(merged)) for _, part in _blocks(changes)]
        self._run(calls)
        return by_range

    def merge(self, by_bin: Sequence[ByTable]) -> ByTable:
        result, calls = {}, []
        for name, merged in self.merged.items():
            given = Changes(*map(np.concatenate, zip(*(each[name] for each in by_bin), strict=True)))
            order = np.argsort(given.rows, kind="stable")
            starts = np.flatnonzero(np.diff(given.rows[order], prepend=-1, append=-1))
            result[name] = changes = _blank(given.rows[order[starts[:-1]]], merged)
            merge = partial(exchange.merge_changes, merged, given, order)
            calls += [
                partial(merge, starts[first:], part, _scratch(merged)) for first, part in _blocks(changes)
            ]
        self._run(calls)
        return result

    def apply(self, by_range: Sequence[ByTable]) -> None:
        calls = [
            partial(exchange.apply_changes, self.merged[name], self.working[name], part)
            for own in by_range
            for name, changes in own.items()
            for _, part in _blocks(_plain(changes))
        ]
        self._run(calls)

    def _run(self, calls: Sequence[Callable[[], None]]) -> None:
        def task(_: int, number: int) -> Iterator[str]:
            yield "merging"
            calls[1 + number]()

        for call in calls if self._threads == 1 else calls[:1]:  # the first may compile, which is no stall
            call()
        if self._threads > 1 and len(calls) > 1:
            run_tasks(len(calls) - 1, task, self._threads, self._stall_timeout)


def _blank(rows: np.ndarray, table: np.ndarray) -> Changes:
    return Changes(rows, np.empty((len(rows), table.shape[1]), np.int8), np.empty(len(rows), np.float32))


def _scratch(table: np.ndarray) -> np.ndarray:
    return np.empty(table.shape[1] + 32, np.float32)  # with room to spare, so that no two share a cache line


def _blocks(changes: Changes) -> Iterator[tuple[int, Changes]]:
    for first in range(0, len(changes.rows), _BLOCK_ROWS):
        yield first, Changes(*(each[first : first + _BLOCK_ROWS] for each in changes))


def _plain(changes: Changes) -> Changes:
    """Arrays off the network may be read-only or unaligned, and numba would compile anew for each kind."""
    return Changes(*(np.require(each, requirements=["C", "A", "W"]) for each in changes))
