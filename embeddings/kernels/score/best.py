"""Keeping the best scores: of one query, or of many as tiles of scores go by."""

import numpy as np

from embeddings.kernels.compiler import helper, kernel

_STRETCH, _SHORT_STRETCH = 128, 64


@kernel
def find_leaders(scores: np.ndarray, rows: np.ndarray) -> int:
    """Fill `rows`, which is not empty, with the best places in order. Returns how many were above -inf.

    NumPy's calls for this would cost more than a small table's scan.
    """
    found, floor = 0, np.float32(-np.inf)
    for start in range(0, len(scores), _SHORT_STRETCH):
        stretch, winners = scores[start : start + _SHORT_STRETCH], np.int32(0)
        for i in range(len(stretch)):  # no branch, so it vectorises
            winners |= np.int32(stretch[i] > floor)
        for i in range(len(stretch) if winners else 0):
            if stretch[i] > floor:
                found = min(found + 1, len(rows))
                place = found - 1
                while place and scores[rows[place - 1]] < stretch[i]:
                    rows[place] = rows[place - 1]
                    place -= 1
                rows[place] = start + i
                if found == len(rows):
                    floor = scores[rows[found - 1]]
    return found


@kernel
def keep_best(tile: np.ndarray, first_row: int, best_scores: np.ndarray, best_rows: np.ndarray) -> None:
    """Offer tile[query, i], the score of row first_row + i, to the query's min-heap.

    All arrays have a row for each query. The heaps have at least one place, and start at minus infinity.
    Rows must be offered in rising order: of equal scores, the earlier rows are then kept.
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
                    if stretch[i] > floor:
                        replace_least(heap, best_rows[query], stretch[i], first_row + start + i)
                        floor = heap[0]


@helper
def replace_least(scores: np.ndarray, rows: np.ndarray, score: float, row: int) -> None:
    place, child = 0, 1
    while child < len(scores):
        other = min(child + 1, len(scores) - 1)
        if scores[other] < scores[child] or (scores[other] == scores[child] and rows[other] > rows[child]):
            child = other
        if scores[child] >= score:  # the new row is the latest, so it is the least among its equals
            break
        scores[place], rows[place] = scores[child], rows[child]
        place, child = child, 2 * child + 1
    scores[place], rows[place] = score, row
