"""The client's side of the rounds: it directs a set of workers for as long as all of them live."""

import threading
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from embeddings.training import tables as memory
from embeddings.training.cluster.bins import Outline
from embeddings.training.cluster.connection import Cluster, Tick
from embeddings.training.cluster.peers import Peer
from embeddings.training.cluster.worker import (
    Portion,
    Position,
    Round,
    Share,
    Start,
    Worker,
    halt,
    on_worker,
)
from embeddings.training.recipe import Recipe
from embeddings.training.tables import Tables

if TYPE_CHECKING:
    from dask.distributed import Future

_FETCHED_BYTES = 1 << 24


class TagRows:
    """Which tags' rows several bins share, and so merge, and which stay with one bin."""

    def __init__(self, outlines: dict[int, Outline], tag_rows: np.ndarray, tag_chances: np.ndarray | None):
        self._tags, self._chances = {number: each.tags for number, each in outlines.items()}, tag_chances
        has_vectors = len(tag_rows) > 0  # tags may serve only to sample by
        self._rows = {
            number: tag_rows[tags] if has_vectors else tags[:0] for number, tags in self._tags.items()
        }
        users = np.bincount(np.concatenate(list(self._rows.values())))
        self.shared = np.flatnonzero(users > 1)
        self.own = {number: rows[users[rows] == 1] for number, rows in self._rows.items()}

    def share(self, number: int, by_tag: Tables, recipe: Recipe) -> Share:
        layout = np.concatenate([self.shared, self.own[number]])
        order = np.argsort(layout)
        return Share(
            number=number,
            tags=len(layout),
            own_rows={name: table[self.own[number]] for name, table in by_tag.items()},
            tag_rows=order[np.searchsorted(layout[order], self._rows[number])].astype(np.int32),
            tag_chances=None if self._chances is None else self._chances[self._tags[number]],
            frozen={
                name: flags[layout]
                for name, flags in recipe.frozen.items()
                if name in by_tag and isinstance(flags, np.ndarray)
            },
            update_rates={
                name: rates[layout] for name, rates in recipe.update_rates.items() if name in by_tag
            },
        )


class Coordinator:
    def __init__(self, cluster: Cluster, recipe: Recipe, tables: Tables, tags: TagRows) -> None:
        self._cluster, self._client = cluster, cluster.client
        self._recipe, self._tables, self._tags = recipe, tables, tags
        self._by_tag = {name: tables[name] for name in recipe.architecture.tables_by_tag}
        trained = [name for name in tables if recipe.frozen.get(name) is not True]
        parts = [
            (number, name)
            for name in trained
            for number in [None, *(tags.own if name in self._by_tag else ())]
        ]
        # Kept for the whole run, since fresh memory for each fetch can cost more than the network.
        self._fetched = {part: np.empty_like(tables[part[1]][self._rows_of(*part)]) for part in parts}
        self._has_own_rows = any(
            number is not None and len(rows) for (number, _), rows in self._fetched.items()
        )
        self._homes: dict[int, str] = {}
        self.workers: dict[str, Future] = {}  # the futures of `Worker`s, by address
        self._pending: list[Future] = []

    def start(
        self,
        homes: dict[int, str],
        bin_at: Callable[[int, str], "Future"],
        threads: dict[str, int],
        rounds: int,
        tick: Tick,
    ) -> None:
        """Send the model to the worker of each bin, whose future `bin_at` gives."""
        recipe, client = self._recipe, self._client
        tables = self._tables | {name: table[self._tags.shared] for name, table in self._by_tag.items()}
        sent = {name: table.shape if memory.is_zero(table) else table for name, table in tables.items()}
        self._homes, addresses = homes, list(dict.fromkeys(homes.values()))

        def send() -> dict[str, "Future"]:
            # Once only: the workers fetch it from each other.
            (model,) = client.scatter([Start(recipe, sent, rounds)], workers=addresses[:1], hash=False)
            workers = {}
            for address in addresses:
                numbers = [number for number, home in homes.items() if home == address]
                shares = [self._tags.share(number, self._by_tag, recipe) for number in numbers]
                shares = client.scatter(shares, workers=[address], hash=False)
                bins = [bin_at(number, address) for number in numbers]
                arguments = threads[address], self._cluster.stall_timeout, model, shares, bins
                workers[address] = client.submit(Worker, *arguments, workers=[address], actor=True)
            return workers

        self.workers = self._cluster.call("sending the model", send, addresses, tick)
        self._gather("sending the model", list(self.workers.values()), tick)

    def run_round(self, round: Round, tick: Tick) -> Position:
        round = round._replace(peers=tuple(Peer(at, str(worker.key)) for at, worker in self.workers.items()))
        train, merge = (partial(on_worker, method, round) for method in ("train", "merge"))
        trained = [self._submit(at, train, worker) for at, worker in self.workers.items()]
        merged = [self._submit(at, merge, worker, *trained) for at, worker in self.workers.items()]
        # No task of the next round depends on these, so Dask forgets the whole round once it is over.
        del trained
        position: Position = self._gather("training a round", merged, tick)[0]
        return position

    def salvage(self, stretch: str) -> Position | None:
        """Stop, and fetch this stretch's last merged round if the workers that are left hold all of it."""
        self._release(self._pending)
        alive = [address for address in self.workers if address in self._cluster.members]
        if not alive:
            return None
        positions = self._cluster.call("stopping the round", lambda: self._halt(alive), alive)
        steps = {
            address: position.step
            for address, position in positions.items()
            if position and position.stretch == stretch
        }
        latest = max(steps.values(), default=None)
        holders = [address for address, step in steps.items() if step == latest]
        if not holders or (self._has_own_rows and len(holders) < len(self.workers)):
            return None
        return self.fetch(holders)

    def close(self) -> None:
        if self._pending:  # a round may be under way, and would hold its worker's cores to the end
            threading.Thread(target=self._halt, args=(list(self.workers),), daemon=True).start()
        self._release(self._pending)
        self._release(list(self.workers.values()))

    def _halt(self, addresses: list[str]) -> dict[str, Position | None]:
        keys = [worker.key for worker in self.workers.values()]
        try:
            return dict(self._client.run(halt, keys, workers=addresses, on_error="ignore"))
        except Exception:  # the scheduler is gone, and the tasks with it
            return {}

    def fetch(self, addresses: list[str]) -> Position | None:
        """Into the client's tables, all or nothing. In portions, since each passes through the scheduler."""
        portions = [
            Portion(number, name, rows)
            for (number, name), table in self._fetched.items()
            for rows in memory.blocks(table, _FETCHED_BYTES)
        ]
        sources = [addresses[0] if portion.bin is None else self._homes[portion.bin] for portion in portions]
        futures = [
            self._submit(at, partial(on_worker, "read", portion), self.workers[at])
            for portion, at in zip(portions, sources, strict=True)
        ]
        self._pending, positions = list(futures), set()
        for portion, future in zip(portions, futures, strict=True):
            position, rows = self._cluster.call("fetching the model", future.result, set(sources))
            self._fetched[portion.bin, portion.table][portion.rows] = rows
            positions.add(position)
        self._pending = []
        if len(positions) != 1:
            return None
        for (number, name), table in self._fetched.items():
            self._tables[name][self._rows_of(number, name)] = table
        return positions.pop()

    def _rows_of(self, number: int | None, name: str) -> np.ndarray | slice:
        if number is not None:
            return self._tags.own[number]
        return self._tags.shared if name in self._by_tag else slice(None)

    def _submit(self, address: str, function: Callable[..., object], *arguments: object) -> "Future":
        return self._client.submit(function, *arguments, workers=[address], pure=False)

    def _gather(self, activity: str, futures: list["Future"], tick: Tick) -> list[Any]:
        self._pending = list(futures)
        results = self._cluster.gather(activity, futures, list(self.workers), tick)
        self._pending = []
        return results

    @staticmethod
    def _release(futures: list["Future"]) -> None:
        while futures:
            futures.pop().release()
