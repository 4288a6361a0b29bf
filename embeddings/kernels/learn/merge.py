"""The rule that merges changes made to copies of one row.

Changes that hardly affect each other add up, as they would have on one table. Where each copy has by itself
gone all the way to where the row belongs, their sum would overshoot, and their mean is right. So the row
moves by a share of the sum, from 1 / n for n copies up to 1: the lesser of what two signs allow.

- Agreement. What the changes have in common counts once, and more only as far as their scatter hides it.
- Distance. A row that has moved by its own length has forgotten where it began, so changes that come to more
  are draws around one place, even if they disagree. Their sum would lengthen it, and so the next changes.

Both are read from the changes alone, so they hold at any rate and however often a row is used. Neither holds
a row to less than a harmless move.
"""

from typing import Any

import numpy as np
from numpy import float32

from embeddings.kernels.compiler import helper, kernel

# A row that every copy settles within a round swings about its place by this many times one copy's noise, in
# variance. With less, rows that are still on their way would need more rounds to get there.
SCATTER = 3.0
# Every step on a noise word points much the same way, so copies agree on it long before any has settled it.
# Holding those steps back, and not the rare ones of its own contexts, would bend the tables. Trained rows are
# two to four long, so a move of this length changes a score by about one, which the sigmoid bears.
HARMLESS_MOVE = 0.5
SUMS_IN_ANY_ORDER: dict[str, Any] = {"_nrt": False, "fastmath": {"reassoc", "contract"}}


@helper(**SUMS_IN_ANY_ORDER)
def squared_length(row: np.ndarray) -> Any:
    square = float32(0)
    for column in range(len(row)):
        square += row[column] * row[column]
    return square


@helper(**SUMS_IN_ANY_ORDER)
def merged_share(total: np.ndarray, squares: Any, copies: Any, row_square: Any) -> Any:
    """From the sum of the changes, the sum of their squared lengths, and the row's before them."""
    one, total_square = float32(1), squared_length(total)
    common = total_square / copies
    allowed = common + float32(SCATTER) * max(float32(0), squares - common)
    # Short rows give scores near zero, where the sigmoid is straight, so no length counts as less than one.
    reach = one + row_square
    share = one if squares <= reach else max(one / copies, reach / squares)
    share = share if share * total_square <= allowed else allowed / total_square
    harmless = float32(HARMLESS_MOVE)
    return one if total_square <= harmless * harmless else max(share, harmless / np.sqrt(total_square))


@kernel(**SUMS_IN_ANY_ORDER)
def count_users(touched: np.ndarray, start: int, users: np.ndarray) -> None:
    """Add up how many replicas have used each row, from `start` on."""
    for replica in range(len(touched)):
        flags = touched[replica, start : start + len(users)]
        for place in range(len(users)):
            users[place] += flags[place]


@kernel(**SUMS_IN_ANY_ORDER)
def merge_replicas(
    table: np.ndarray, replicas: np.ndarray, touched: np.ndarray, rows: np.ndarray, total: np.ndarray
) -> None:
    """Merge these rows, each of which some replica has used, into `table`, and hand the result back."""
    width = len(total)
    for row in rows:
        squares = copies = float32(0)
        for column in range(width):
            total[column] = 0
        for replica in range(len(replicas)):
            if touched[replica, row]:
                touched[replica, row] = 0
                copies += float32(1)
                for column in range(width):
                    change = replicas[replica, row, column] - table[row, column]
                    total[column] += change
                    squares += change * change
        share = merged_share(total, squares, copies, squared_length(table[row]))
        for column in range(width):
            total[column] = table[row, column] = table[row, column] + share * total[column]
        for replica in range(len(replicas)):
            for column in range(width):
                replicas[replica, row, column] = total[column]


# Private rows, which one worker trains for the length of a job while others go on.


@kernel(**SUMS_IN_ANY_ORDER)
def take_rows(table: np.ndarray, private: np.ndarray, taken: np.ndarray) -> None:
    for row in range(len(private)):
        for column in range(table.shape[1]):
            private[row, column] = taken[row, column] = table[row, column]


@kernel(**SUMS_IN_ANY_ORDER)
def publish_rows(table: np.ndarray, private: np.ndarray, taken: np.ndarray, pulls: np.ndarray) -> None:
    """Add a worker's changes to its private rows to `table`, which others changed since the copy `taken`."""
    for row in range(len(private)):
        reconcile(table[row], private[row], taken[row], pulls[0, row], pulls[1, row])
        for column in range(table.shape[1]):
            table[row, column] += private[row, column]


@helper(**SUMS_IN_ANY_ORDER)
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
