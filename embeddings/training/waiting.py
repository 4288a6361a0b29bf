"""Telling the user where their own code waits. It runs on the caller's thread, so it cannot be stopped."""

import contextlib
import functools
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from typing import TypeVar

from embeddings.errors import EmbeddingsWarning
from embeddings.training.workers import TICK, AwakeClock, format_stack, is_supervising

_Item = TypeVar("_Item")
_IDLE_SHARE = 0.02  # of a core; a thread that uses less is waiting, however often it polls


@contextlib.contextmanager
def warn_if_blocked(activity: str, timeout: float | None) -> Iterator[None]:
    """Warn once, with this thread's stack, if it does next to no work for `timeout` seconds."""
    if timeout is None:
        yield
        return
    caller, finished, processor_time = threading.current_thread(), threading.Event(), _thread_clock()

    def watch() -> None:
        clock, since, used = AwakeClock(), 0.0, processor_time()
        while not finished.wait(2 * TICK):
            now = clock.read()
            if processor_time() - used > _IDLE_SHARE * timeout or is_supervising(caller):
                since, used = now, processor_time()
            elif now - since > timeout:
                message = f"{activity} has been waiting for {timeout:g} s. Ctrl-C stops it."
                warnings.warn(
                    f"{message} It waits in {format_stack(caller)}", EmbeddingsWarning, stacklevel=1
                )
                return

    watcher = threading.Thread(target=watch, name="embeddings-watchdog", daemon=True)
    watcher.start()
    try:
        yield
    finally:
        finished.set()
        watcher.join(1)


def watched(items: Iterator[_Item], activity: str, timeout: float | None) -> Iterator[_Item]:
    """The same items, with `warn_if_blocked` around the making of each but not around its use."""
    while True:
        with warn_if_blocked(activity, timeout):
            try:
                item = next(items)
            except StopIteration:
                return
        yield item


def _thread_clock() -> Callable[[], float]:
    if hasattr(time, "pthread_getcpuclockid"):
        return functools.partial(time.clock_gettime, time.pthread_getcpuclockid(threading.get_ident()))
    return time.process_time
