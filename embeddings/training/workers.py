"""Worker threads over a finite list of tasks, with the watchdog on the caller's thread.

No worker ever waits for anything, so there is no cycle to deadlock in: see docs/no-deadlock.md.
"""

import functools
import gc
import itertools
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Iterator
from typing import TypeVar

from embeddings._messages import setting
from embeddings.errors import EmbeddingsWarning, StallError, TrainingError
from embeddings.training.interrupts import tidy_after

TICK = 0.05  # seconds between the watchdog's looks
_GRACE = 0.5  # seconds for the others to end their jobs, once the run has failed

# A task is given its worker's number and its own. It yields a name before each short job that it does.
Task = Callable[[int, int], Iterator[str]]

_Item = TypeVar("_Item")
_IDLE_SHARE = 0.02  # of a core; a thread that uses less is waiting, however often it polls
_supervisors: set[threading.Thread] = set()  # idle only because they watch over workers


class AwakeClock:
    """Counts the time between frequent looks, but not a gap in which the process was suspended."""

    def __init__(self) -> None:
        self._last, self._total = time.monotonic(), 0.0

    def read(self) -> float:
        now = time.monotonic()
        self._total += min(now - self._last, 4 * TICK)
        self._last = now
        return self._total


def run_tasks(
    count: int,
    task: Task,
    workers: int,
    stall_timeout: float | None,
    should_rest: Callable[[], bool] = lambda: False,
    abandon: bool = False,
) -> int:
    """Run tasks 0 to `count`, and return how many were done, which are always the first ones.

    `should_rest` is asked on this thread at every tick. Once it says yes, no task is begun, and those
    under way are finished or, with `abandon`, dropped between jobs (the result is then 0).
    """
    try:
        _supervisors.add(threading.current_thread())
        return _Threads(count, task, min(workers, count)).run(stall_timeout, should_rest, abandon)
    finally:
        _supervisors.discard(threading.current_thread())


class _Threads:
    def __init__(self, count: int, task: Task, size: int) -> None:
        self._count, self._task = count, task
        self._tickets = itertools.count()  # next() on it is atomic and never blocks
        self._resting = self._aborting = self._dropped = False
        self._errors: list[BaseException] = []
        # A new tuple for each job, so that `is` tells two of one name apart.
        self._jobs: list[tuple[str] | None] = [("its start",)] * size
        # Each is held until its worker ends. Unlike setting an Event, releasing a lock never waits.
        self._done = [threading.Lock() for _ in range(size)]
        self._threads: list[threading.Thread] = []

    def run(self, stall_timeout: float | None, should_rest: Callable[[], bool], abandon: bool) -> int:
        try:
            self._start()
            self._watch(stall_timeout, should_rest, abandon)
        except BaseException:
            self._aborting = True
            deadline = time.monotonic() + _GRACE
            for thread in self._threads:
                thread.join(max(0, deadline - time.monotonic()))
            raise
        for thread in self._threads:
            thread.join()  # it has only to return
        return 0 if self._dropped else min(self._count, next(self._tickets))

    def _start(self) -> None:
        for worker in range(len(self._done)):
            # A daemon, so that a stalled worker cannot keep the process from exiting.
            thread = threading.Thread(None, self._work, f"embeddings-worker-{worker}", (worker,), daemon=True)
            self._done[worker].acquire()
            try:
                thread.start()
            except RuntimeError as error:
                mend = f"Lower {setting('workers', ...)}."
                raise TrainingError(f"Cannot start worker {worker + 1} ({error}). {mend}") from error
            self._threads.append(thread)

    def _work(self, worker: int) -> None:
        try:
            while not (self._resting or self._aborting) and (number := next(self._tickets)) < self._count:
                for name in self._task(worker, number):
                    if self._aborting:
                        self._dropped = True
                        return
                    self._jobs[worker] = (name,)
        except BaseException as error:
            self._errors.append(error)
            self._aborting = True
        finally:
            self._jobs[worker] = None
            self._done[worker].release()

    def _watch(self, stall_timeout: float | None, should_rest: Callable[[], bool], abandon: bool) -> None:
        clock = AwakeClock()
        seen = [(job, 0.0) for job in self._jobs]
        for done in self._done:
            while not done.acquire(timeout=TICK) and not self._errors:
                if should_rest():
                    self._resting = True
                    if abandon:
                        self._aborting = True
                now = clock.read()
                for worker, job in enumerate(self._jobs):
                    if job is not seen[worker][0]:
                        seen[worker] = job, now
                    elif job and stall_timeout is not None and now - seen[worker][1] > stall_timeout:
                        raise self._stall(worker, job[0], stall_timeout)
            if self._errors:
                raise self._errors[0]

    def _stall(self, worker: int, job: str, stall_timeout: float) -> StallError:
        stacks = "\n".join(_stack_of(thread) for thread in self._threads if thread.is_alive())
        return StallError(
            f"Worker {worker} has made no progress on {job} for {stall_timeout:g} s. If the machine is "
            f"merely overloaded, raise {setting('stall_timeout')}. The workers' stacks:\n{stacks}"
        )


def _stack_of(thread: threading.Thread) -> str:
    was_collecting = gc.isenabled()
    try:
        gc.disable()  # before Python 3.11.12, a collection within the next call deadlocks the interpreter
        frame = sys._current_frames().get(thread.ident or 0)
    finally:
        if was_collecting:
            gc.enable()
    return f"{thread.name}:\n" + ("".join(traceback.format_stack(frame)) if frame else "  has ended\n")


def warn_if_blocked(activity: str, timeout: float | None, work: Callable[[], _Item]) -> _Item:
    """Do `work`, and warn once, with this thread's stack, if it does next to nothing for `timeout` seconds.

    That is for the user's own code, which runs on the caller's thread and so cannot be stopped.
    """
    if timeout is None:
        return work()
    caller, processor_time, working = threading.current_thread(), _thread_clock(), threading.Lock()

    def watch() -> None:
        clock, since, used = AwakeClock(), 0.0, processor_time()
        while not working.acquire(timeout=2 * TICK):
            now = clock.read()
            if processor_time() - used > _IDLE_SHARE * timeout or caller in _supervisors:
                since, used = now, processor_time()
            elif now - since > timeout:
                message = f"{activity} has been waiting for {timeout:g} s. Ctrl-C stops it."
                warnings.warn(f"{message} It waits in {_stack_of(caller)}", EmbeddingsWarning, stacklevel=1)
                return

    def start_and_work() -> _Item:
        working.acquire()
        watcher.start()
        return work()

    def dismiss() -> None:
        if working.locked():
            working.release()
        if watcher.is_alive():
            watcher.join(1)

    watcher = threading.Thread(target=watch, name="embeddings-watchdog", daemon=True)
    return tidy_after(start_and_work, dismiss)


def watched(items: Iterator[_Item], activity: str, timeout: float | None) -> Iterator[_Item]:
    """The same items, with `warn_if_blocked` around the making of each but not around its use."""
    while taken := warn_if_blocked(activity, timeout, lambda: list(itertools.islice(items, 1))):
        yield taken.pop()


def _thread_clock() -> Callable[[], float]:
    if hasattr(time, "pthread_getcpuclockid"):
        return functools.partial(time.clock_gettime, time.pthread_getcpuclockid(threading.get_ident()))
    return time.process_time
