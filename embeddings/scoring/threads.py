"""Idle cores, for work that its caller will soon wait for."""

import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from embeddings._system import usable_cores

_Result = TypeVar("_Result")


def begin(work: Callable[[], _Result]) -> Callable[[], _Result]:
    """Start it on another thread, and return what waits for its result."""
    try:
        future = _pool(os.getpid()).submit(work)
    except RuntimeError:  # the interpreter is shutting down
        return work
    # If it has not begun, the pool is busy with other callers, and waiting for that would be slower.
    return lambda: work() if future.cancel() else future.result()


def cores() -> int:
    return _cores(os.getpid())


# Both are cached by process id: a forked child has none of its parent's threads.
@functools.lru_cache(maxsize=1)
def _cores(process: int) -> int:
    return usable_cores()


@functools.lru_cache(maxsize=1)
def _pool(process: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_cores(process), "embeddings-query")
