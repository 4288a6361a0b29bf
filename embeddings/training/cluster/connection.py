"""Reaching a Dask cluster, and waiting on it without ever hanging."""

import contextlib
import functools
import hashlib
import importlib.metadata
import logging
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import CancelledError, Future, wait
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from embeddings._extras import require
from embeddings._messages import setting
from embeddings._system import format_bytes, usable_cores
from embeddings.errors import EmbeddingsError, SettingError, StallError, TrainingError
from embeddings.training.workers import TICK, AwakeClock

if TYPE_CHECKING:
    from dask.distributed import Client

Tick = Callable[[], None]  # called often during a wait, which it may end by raising
_Result = TypeVar("_Result")
_POLL_SECONDS = 0.25
_BUSY_PERCENT = 15  # of a core; an idle Dask worker uses a few
METRIC = "embeddings"  # under which a worker's heartbeats carry its report
_NOTICE_SECONDS = 3.0  # for the scheduler to hear of a death that a broken connection gave away
_MOST_LOCAL_WORKERS = 1024
_PACKAGES = ("dask", "distributed", "numba", "numpy", "regex")


class WorkerLost(Exception):
    """A worker that held state has left the cluster."""


def _require_dask(module: str = "dask.distributed") -> Any:
    return require(module, "distributed", "Training on a cluster")


@contextlib.contextmanager
def connect(address: str) -> Iterator["Client"]:
    """A client of the scheduler at `address` or, for "local:N", of N new processes on loopback."""
    distributed = _require_dask()
    kind, _, count = address.partition(":")
    with contextlib.ExitStack() as stack:
        target = address
        if kind == "local":
            if not (count.isdecimal() and 1 <= int(count) <= _MOST_LOCAL_WORKERS):
                raise SettingError(
                    f"In {address!r}, give a number of processes up to {_MOST_LOCAL_WORKERS}, as in local:4."
                )
            # Dask's profiler can deadlock any Python 3.11 before 3.11.12.
            no_profiler = {"distributed.worker.profile.enabled": False}
            stack.enter_context(_require_dask("dask").config.set(no_profiler))
            local = distributed.LocalCluster(
                n_workers=int(count),
                threads_per_worker=max(1, usable_cores() // int(count)),
                host="127.0.0.1",
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # leaves the usual port free
                memory_limit=0,
                silence_logs=logging.CRITICAL,
            )
            target = stack.enter_context(local)
        try:
            client = distributed.Client(target, set_as_default=False)
        except (OSError, ValueError) as error:
            raise SettingError(
                f"Cannot reach a Dask scheduler at {address}: {error}. Give the address that "
                "`dask scheduler` printed, or local:N for N processes on this machine."
            ) from error
        with contextlib.closing(client):
            yield client


class Cluster:
    """Dask's calls block for as long as a scheduler or a worker stays silent. So each runs on a daemon
    thread, while the caller's thread watches for progress, for lost workers and for Ctrl-C.
    """

    def __init__(self, client: "Client", stall_timeout: float | None) -> None:
        _require_dask()  # an older one would fail only in the polling thread
        if client.status != "running":
            raise SettingError(f"The Dask client is {client.status}. Give a connected one, or client=None.")
        self.client, self.stall_timeout = client, stall_timeout
        self.reports: list[Any] = []  # each worker's latest
        self._threads: dict[str, int] = {}  # by worker
        self._signs_of_life: Counter[str] = Counter()  # by worker
        self._paused: dict[str, int] = {}  # by worker, its limit of memory
        self._demand: Future | None = None
        self._checked: set[str] = set()
        self._closed = threading.Event()
        threading.Thread(None, self._poll, "embeddings-cluster-poll", daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        self._demand = None

    @property
    def members(self) -> Collection[str]:
        return self._threads.keys()

    def workers(self, tick: Tick = lambda: None) -> dict[str, int]:
        """Each worker's threads, by address. Waits for one at least, and refuses other versions."""
        while True:
            if not self._threads:  # an adaptive cluster starts a worker only for a task
                self._demand = self.client.submit(int, pure=False)
            self._watch("waiting for a worker", lambda: bool(self._threads), (), tick)
            workers = dict(sorted(self._threads.items()))
            with contextlib.suppress(WorkerLost):
                if new := [address for address in workers if address not in self._checked]:
                    ask = functools.partial(self.client.run, versions, workers=new, on_error="return")
                    self.call("checking versions", lambda: _check_versions(ask()), new, tick)  # noqa: B023
                    self._checked.update(new)
                return workers

    def gather(
        self, activity: str, futures: list["Future"], needs: Collection[str] = (), tick: Tick = lambda: None
    ) -> list[Any]:
        return self.call(activity, lambda: self.client.gather(futures), needs, tick)

    def call(
        self,
        activity: str,
        function: Callable[[], _Result],
        needs: Collection[str] = (),
        tick: Tick = lambda: None,
    ) -> _Result:
        """Raises WorkerLost if one of `needs` leaves."""
        outcome: Future[_Result] = Future()

        def run() -> None:
            try:
                outcome.set_result(function())
            except BaseException as error:
                outcome.set_exception(error)

        threading.Thread(None, run, "embeddings-cluster-call", daemon=True).start()
        self._watch(activity, lambda: not wait([outcome], TICK).not_done, needs, tick, pause=0)
        if (error := outcome.exception()) is None:
            return outcome.result()
        if needs:
            may_be_a_death = not isinstance(error, EmbeddingsError)
            deadline = time.monotonic() + (_NOTICE_SECONDS if may_be_a_death else 0)
            self._watch(activity, lambda: time.monotonic() > deadline, needs, lambda: None)
        if isinstance(error, TimeoutError) and (cause := self._memory_shortage()):
            raise StallError(f"The cluster has stopped while {activity}. {cause}") from error
        if isinstance(error, CancelledError) or type(error).__module__.startswith("distributed"):
            raise TrainingError(f"The cluster failed while {activity}: {error!r}. See its logs.") from error
        raise error

    def _watch(
        self,
        activity: str,
        is_done: Callable[[], bool],
        needs: Collection[str],
        tick: Tick,
        pause: float = TICK,
    ) -> None:
        clock, signs, since = AwakeClock(), -1, 0.0
        while not is_done():
            tick()
            if lost := set(needs) - set(self._threads):
                raise WorkerLost(", ".join(sorted(lost)))
            if self.client.status in ("closing", "closed"):
                raise TrainingError(f"The connection to the Dask scheduler was closed while {activity}.")
            now = clock.read()
            latest = sum(self._signs_of_life[address] for address in needs or list(self._signs_of_life))
            if signs != latest:
                signs, since = latest, now
            elif self.stall_timeout is not None and now - since > self.stall_timeout:
                who = f"Its workers are {', '.join(self._threads)}" if self._threads else "It has no workers"
                mend = f"Restart any that hang, or start more; if slow, raise {setting('stall_timeout')}."
                raise StallError(
                    f"The cluster has made no progress for {self.stall_timeout:g} s while {activity}. "
                    + (self._memory_shortage() or f"{who}. {mend}")
                )
            time.sleep(pause)

    def _memory_shortage(self) -> str | None:
        for address, limit in self._paused.items():
            return (
                f"Dask has paused the worker at {address}, which is near its memory limit of "
                f"{format_bytes(limit)}. Each worker needs memory for about three copies of the model: start "
                f"them with more (`dask worker --memory-limit`), or lower {setting('vector_size')}."
            )
        return None

    def _poll(self) -> None:
        """Workers' heartbeats carry all that is needed, so a silent one cannot hold up the asking."""
        before: dict[str, Any] = {}
        while not self._closed.is_set():
            with contextlib.suppress(Exception, CancelledError):  # lasting silence trips the watchdog
                workers = self.client.sync(self.client.scheduler.identity, n_workers=-1)["workers"]
                metrics = {address: worker["metrics"] for address, worker in workers.items()}
                for address, now in metrics.items():
                    then = before.get(address, {})
                    is_busy = now.get("time") != then.get("time") and _is_working(workers[address])
                    self._signs_of_life[address] += is_busy or now.get(METRIC) != then.get(METRIC)
                self._paused = {
                    address: worker["memory_limit"] or 0
                    for address, worker in workers.items()
                    if worker.get("status") == "paused"
                }
                self._threads = {address: worker["nthreads"] for address, worker in workers.items()}
                self.reports, before = [own[METRIC] for own in metrics.values() if own.get(METRIC)], metrics
            self._closed.wait(_POLL_SECONDS)


def _is_working(worker: dict[str, Any]) -> bool:
    """A paused worker starts no task. Once its last has ended, its processor only collects garbage."""
    metrics = worker["metrics"]
    has_task = any(metrics.get("task_counts", {}).get(state) for state in ("executing", "long-running"))
    return metrics.get("cpu", 0) > _BUSY_PERCENT and (has_task or worker.get("status") != "paused")


def deal(numbers: Sequence[int], addresses: list[str]) -> dict[int, str]:
    """A worker for each number. Neighbours stay together."""
    return {number: addresses[place * len(addresses) // len(numbers)] for place, number in enumerate(numbers)}


@functools.cache
def _source_digest() -> str:
    """Installs from git share a version number, so the code itself is compared."""
    digest = hashlib.sha256()
    for source in sorted(Path(__file__).parents[2].rglob("*.py"), key=Path.as_posix):
        digest.update(source.read_text("utf-8").encode())
    return digest.hexdigest()[:12]


def versions() -> dict[str, str]:
    own = {"embeddings": _source_digest(), "Python": "{}.{}".format(*sys.version_info)}
    return own | {name: importlib.metadata.version(name) for name in _PACKAGES}


def _check_versions(replies: dict[str, Any]) -> None:
    ours = versions()
    for address, theirs in replies.items():
        if isinstance(theirs, OSError):  # it could not be reached
            raise theirs
        if isinstance(theirs, BaseException):
            difference = f"it cannot run this package ({theirs!r})"
        else:
            names = [name for name in ours if theirs.get(name) != ours[name]]
            difference = "; ".join(
                f"{name} is {theirs.get(name)} there and {ours[name]} here" for name in names
            )
        if difference:
            raise SettingError(
                f"The Dask worker at {address} does not match this process: {difference}. Install the same "
                "versions on every machine, and restart the workers."
            )
