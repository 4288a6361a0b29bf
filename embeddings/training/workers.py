"""Worker threads over a finite list of tasks, with the watchdog on the caller's thread.

No worker ever waits for anything, so there is no cycle to deadlock in: see docs/no-deadlock.md.
"""

import itertools
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator

from embeddings.errors import StallError, TrainingError

TICK = 0.05  # seconds between the watchdog's looks
_GRACE = 0.5  # seconds for the others to end their jobs, once the run has failed

# A task is given its worker's number and its own. It yields a name before each short job that it does.
Task = Callable[[int, int], Iterator[str]]

_supervisors: set[threading.Thread] = set()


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
        return _Crew(count, task, min(workers, count)).run(stall_timeout, should_rest, abandon)
    finally:
        _supervisors.discard(threading.current_thread())


def is_supervising(thread: threading.Thread) -> bool:
    """Whether the thread is idle only because it watches over workers."""
    return thread in _supervisors


class _Crew:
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
                raise TrainingError(f"Cannot start worker {worker + 1} ({error}). Lower workers.") from error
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
        stacks = "\n".join(format_stack(thread) for thread in self._threads if thread.is_alive())
        return StallError(
            f"Worker {worker} has made no progress on {job} for {stall_timeout:g} s. If the machine is "
            f"merely overloaded, raise stall_timeout. The workers' stacks:\n{stacks}"
        )


def format_stack(thread: threading.Thread) -> str:
    frame = sys._current_frames().get(thread.ident or 0)
    return f"{thread.name}:\n" + ("".join(traceback.format_stack(frame)) if frame else "  has ended\n")
