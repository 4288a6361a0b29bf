"""Sharing a list of texts among the cores."""

import collections
import itertools
from collections.abc import Callable, Sequence, Sized

import numpy as np

from embeddings.scoring.threads import begin, cores

_PART_COST = 1 << 17  # in characters: enough to make the handing out cheap, and few enough to stay in cache
_TEXT_COST = 32


def in_parts(texts: Sequence[Sized], labels_each: int, work: Callable[[slice], None]) -> None:
    """Call `work` for runs of texts that together are all of them, on as many threads as that is worth."""
    costs = np.cumsum(np.fromiter(map(len, texts), np.int64, len(texts)) + _TEXT_COST + labels_each)
    cuts = np.flatnonzero(np.diff(costs // _PART_COST)) + 1
    parts = collections.deque(itertools.starmap(slice, itertools.pairwise([0, *cuts.tolist(), len(texts)])))

    def work_through() -> None:
        try:
            while part := _next_of(parts):
                work(part)
        finally:
            parts.clear()  # after an error or Ctrl-C, the other threads stop too

    others = [begin(work_through) for _ in range(min(cores(), len(parts)) - 1)]
    work_through()
    for wait in others:
        wait()


def _next_of(parts: collections.deque[slice]) -> slice | None:
    try:
        return parts.popleft()
    except IndexError:
        return None
