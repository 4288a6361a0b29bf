"""Work that other threads may begin, and that the caller's thread finishes in order.

The caller does any task that is still untaken, so it waits only for one that is running, and a running task
waits for nothing. A helper that finds no task for a moment ends, so none outlasts a caller that has failed.
"""

import collections
import contextlib
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, NamedTuple, TypeVar

_Result = TypeVar("_Result")
_TASKS_FOR_A_HELPER = 4  # that may be ahead of the caller, which bounds the memory
_IDLE_SECONDS = 0.05


class Work(NamedTuple, Generic[_Result]):
    """`begin` runs on any thread, so it must run none of the user's code. `finish` is given its result."""

    begin: Callable[[], Any]
    finish: Callable[[Any], _Result]
    is_worth_a_thread: bool = True


def for_the_caller(function: Callable[..., _Result], *arguments: Any) -> Work[_Result]:
    """Work that only has to keep its place in the order."""
    return Work(lambda: None, lambda _: function(*arguments), is_worth_a_thread=False)


class Backlog(Generic[_Result]):
    """`workers` counts the caller's thread too."""

    def __init__(self, workers: int) -> None:
        self._most_helpers = workers - 1
        self._helpers: list[threading.Thread] = []
        self._unfinished: collections.deque[_Task] = collections.deque()
        self._untaken: collections.deque[_Task] = collections.deque()
        # Released to wake a helper. In Python 3.11, a SimpleQueue's timed get() can wait forever.
        self._bell, self._is_drained = threading.Lock(), False

    def add(self, works: Iterable[Work[_Result]]) -> Iterator[_Result]:
        """Yields the results of the oldest work, as the backlog fills up."""
        for work in works:
            self._unfinished.append(task := _Task(work))
            self._untaken.append(task)
            self._ring()
            self._helpers = [helper for helper in self._helpers if helper.is_alive()]
            if work.is_worth_a_thread and len(self._helpers) < self._most_helpers:
                self._add_helper()
            while len(self._unfinished) > _TASKS_FOR_A_HELPER * len(self._helpers):
                yield self._finish_oldest()

    def drain(self) -> Iterator[_Result]:
        while self._unfinished:
            yield self._finish_oldest()
        self._is_drained = True
        self._ring()
        while self._helpers:
            self._helpers.pop().join()  # it has only to return
        self._is_drained = False

    def _add_helper(self) -> None:
        helper = threading.Thread(None, self._help, "embeddings-worker-reading", daemon=True)
        with contextlib.suppress(RuntimeError):  # where no thread can start, the caller does it all
            helper.start()
            self._helpers.append(helper)

    def _ring(self) -> None:
        with contextlib.suppress(RuntimeError):  # it is ringing already
            self._bell.release()

    def _help(self) -> None:
        while not self._is_drained and self._bell.acquire(timeout=_IDLE_SECONDS):
            while self._begin_next():
                pass
        if self._is_drained:
            self._ring()  # for the next helper

    def _begin_next(self) -> bool:
        try:
            task = self._untaken.popleft()
        except IndexError:
            return False
        task.begin()
        return True

    def _finish_oldest(self) -> Any:
        task = self._unfinished.popleft()
        while task.running.locked() and self._begin_next():
            pass
        task.running.acquire()
        if task.error is not None:
            raise task.error
        return task.work.finish(task.begun)


def run_all(tasks: Iterable[Callable[[], object]], workers: int) -> None:
    backlog: Backlog[None] = Backlog(workers)
    list(backlog.add(Work(task, lambda _: None) for task in tasks))
    list(backlog.drain())


class _Task:
    def __init__(self, work: Work[Any]) -> None:
        self.work, self.begun, self.running = work, None, threading.Lock()
        self.error: Exception | None = None
        self.running.acquire()

    def begin(self) -> None:
        try:
            self.begun = self.work.begin()
        except Exception as error:
            self.error = error
        finally:
            self.running.release()
