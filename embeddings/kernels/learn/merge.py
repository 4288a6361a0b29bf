"""The rule that merges changes made to copies of one row.

With changes d_i and their sum S, the row moves by S * min(1, c * sum(|d_i|^2) / |S|^2). Changes that
disagree add up, as they would have on one table. Changes that agree are averaged, since each copy has
already covered that distance and their sum would overshoot.
"""

from typing import Any

import numpy as np
from numpy import float32

from embeddings.kernels.compiler import helper, kernel

AGREEMENT = 1.5  # the c above
_SUMS_IN_ANY_ORDER: dict[str, Any] = {"_nrt": False, "fastmath": {"reassoc", "contract"}}


@helper(**_SUMS_IN_ANY_ORDER)
def _merged_share(total: np.ndarray, squares: Any) -> Any:
    total_square, allowed = float32(0), float32(AGREEMENT) * squares
    for column in range(len(total)):
        total_square += total[column] * total[column]
    return float32(1) if total_square <= allowed else allowed / total_square


@kernel(**_SUMS_IN_ANY_ORDER)
def merge_replicas(
    table: np.ndarray, replicas: np.ndarray, touched: np.ndarray, start: int, stop: int, total: np.ndarray
) -> None:
    """Merge rows `start` to `stop` of the replicas into `table`, and hand the result back to each."""
    width = len(total)
    for row in range(start, stop):
        users = 0
        for replica in range(len(replicas)):
            users += touched[replica, row]
        if users == 0:
            continue
        squares = float32(0)
        for column in range(width):
            total[column] = 0
        for replica in range(len(replicas)):
            if touched[replica, row]:
                touched[replica, row] = 0
                for column in range(width):
                    change = replicas[replica, row, column] - table[row, column]
                    total[column] += change
                    squares += change * change
        share = _merged_share(total, squares)
        for column in range(width):
            table[row, column] += share * total[column]
        for replica in range(len(replicas)):
            for column in range(width):
                replicas[replica, row, column] = table[row, column]


# The same merge in four steps, between which the changes can travel.


@kernel(**_SUMS_IN_ANY_ORDER)
def take_changes(merged: np.ndarray, working: np.ndarray, rows: np.ndarray, changes: np.ndarray) -> None:
    """Note how the working rows differ, and put them back as they were."""
    for place in range(len(rows)):
        before, after = merged[rows[place]], working[rows[place]]
        for column in range(len(before)):
            changes[place, column] = after[column] - before[column]
            after[column] = before[column]


@kernel(**_SUMS_IN_ANY_ORDER)
def add_changes(totals: np.ndarray, squares: np.ndarray, places: np.ndarray, changes: np.ndarray) -> None:
    for row in range(len(places)):
        total, change, square = totals[places[row]], changes[row], float32(0)
        for column in range(len(total)):
            total[column] += change[column]
            square += change[column] * change[column]
        squares[places[row]] += square


@kernel(**_SUMS_IN_ANY_ORDER)
def settle_changes(totals: np.ndarray, squares: np.ndarray) -> None:
    for row in range(len(totals)):
        share = _merged_share(totals[row], squares[row])
        for column in range(totals.shape[1]):
            totals[row, column] *= share


@kernel(**_SUMS_IN_ANY_ORDER)
def apply_changes(merged: np.ndarray, working: np.ndarray, rows: np.ndarray, changes: np.ndarray) -> None:
    for place in range(len(rows)):
        before, after = merged[rows[place]], working[rows[place]]
        for column in range(len(before)):
            before[column] = after[column] = before[column] + changes[place, column]


# Private rows, which one worker trains for the length of a job while others go on.


@kernel(**_SUMS_IN_ANY_ORDER)
def take_rows(table: np.ndarray, private: np.ndarray, taken: np.ndarray) -> None:
    for row in range(len(private)):
        for column in range(table.shape[1]):
            private[row, column] = taken[row, column] = table[row, column]


@kernel(**_SUMS_IN_ANY_ORDER)
def publish_rows(table: np.ndarray, private: np.ndarray, taken: np.ndarray, pulls: np.ndarray) -> None:
    """Add a worker's changes to its private rows to `table`, which others changed since the copy `taken`."""
    for row in range(len(private)):
        reconcile(table[row], private[row], taken[row], pulls[0, row], pulls[1, row])
        for column in range(table.shape[1]):
            table[row, column] += private[row, column]


@helper(**_SUMS_IN_ANY_ORDER)
def reconcile(
    shared: np.ndarray, private: np.ndarray, taken: np.ndarray, even_pull: Any, own_pull: Any
) -> None:
    """Replace a private row by the change that its job would have made, had it seen the others' first.

    A job pulls a row some share of the way to where it belongs, so it would have undone that share of
    whatever the others did: `even_pull` in every direction, and `own_pull` more in the direction in
    which it moved. Taking that off keeps many workers from overshooting together.
    """
    square = overlap = float32(0)
    for column in range(len(shared)):
        theirs = shared[column] - taken[column]
        ours = private[column] - taken[column] - even_pull * theirs
        private[column] = ours
        square += ours * ours
        overlap += ours * theirs
    covered = max(float32(0), overlap) * own_pull
    share = float32(0) if covered >= square else float32(1) - covered / square
    for column in range(len(shared)):
        private[column] *= share
