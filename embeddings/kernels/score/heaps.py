"""Keeping each query's best scores as tiles of scores go by."""

import numpy as np

from embeddings.kernels.compiler import helper, kernel

_STRETCH = 128


@kernel
def keep_best(
    tile: np.ndarray, first_row: int, skipped: np.ndarray, best_scores: np.ndarray, best_rows: np.ndarray
) -> None:
    """Offer tile[query, i], the score of row first_row + i, to the query's min-heap, unless it is skipped.

    All arrays have a row for each query. The heaps have at least one place, and start at minus infinity.
    """
    for query in range(len(tile)):
        scores, heap = tile[query], best_scores[query]
        for start in range(0, len(scores), _STRETCH):
            stretch = scores[start : start + _STRETCH]
            # Once the heap is warm few stretches hold a winner. This test has no branch, so it vectorises.
            floor, winners = heap[0], np.int32(0)
            for i in range(len(stretch)):
                winners |= np.int32(stretch[i] > floor)
            if winners:
                for i in range(len(stretch)):
                    if stretch[i] > floor and not _holds(skipped[query], first_row + start + i):
                        _replace_least(heap, best_rows[query], stretch[i], first_row + start + i)
                        floor = heap[0]


@helper
def _holds(rows: np.ndarray, row: int) -> bool:
    found = False
    for other in rows:
        found |= other == row
    return found


@helper
def _replace_least(scores: np.ndarray, rows: np.ndarray, score: float, row: int) -> None:
    place, child = 0, 1
    while child < len(scores):
        if child + 1 < len(scores) and scores[child + 1] < scores[child]:
            child += 1
        if scores[child] >= score:
            break
        scores[place], rows[place] = scores[child], rows[child]
        place, child = child, 2 * child + 1
    scores[place], rows[place] = score, row
