"""Telling a row of totals from data."""

import re

import numpy as np

from embeddings.io.tables.numerals import looks_numeric

_COLUMNS = 8  # that are watched
CLOSING_ROWS = 3  # a mean or a count may follow the totals
_TOTAL = re.compile(r"\W*(grand |sub-?)?totals?\W*", re.IGNORECASE)


def is_named_total(cells: list[str]) -> bool:
    """Whether a row has only the word Total, and figures. It is all that shows where no number is read."""
    filled = [cell for cell in cells if cell.strip()]
    others = [cell for cell in filled if not _TOTAL.fullmatch(cell[:100])]
    return 0 < len(others) < len(filled) and all(map(looks_numeric, others))


class RunningTotals:
    """Watches a matrix go by in batches, to find its totals by their sums, whatever their label."""

    def __init__(self, width: int) -> None:
        width = min(width, _COLUMNS)
        self._sums, self._terms = np.zeros((2, width))
        self._has_negatives, self._has_fractions = np.zeros((2, width), bool)
        self._first = self._last = np.empty((0, width))
        self._count = 0

    def add(self, matrix: np.ndarray) -> None:
        rows = matrix[:, :_COLUMNS].astype(np.float64)
        with np.errstate(all="ignore"):
            self._sums += rows.sum(axis=0)
        self._terms += np.count_nonzero(rows, axis=0)
        self._has_negatives |= (rows < 0).any(axis=0)
        self._has_fractions |= (rows != rows.round()).any(axis=0)
        self._first = self._first if self._count else rows[:1]
        self._last = np.vstack([self._last, rows[-CLOSING_ROWS:]])[-CLOSING_ROWS:]
        self._count += len(rows)

    def row(self) -> int | None:
        """0 if the first row sums all below it, or the negative index of one that sums all above it."""
        with np.errstate(all="ignore"):
            for back in range(1, len(self._last) + 1):
                if self._sums_the_rest(self._last[-back:]):
                    return -back
            return 0 if self._count and self._sums_the_rest(self._first) else None

    def _sums_the_rest(self, rows: np.ndarray) -> bool:
        """Whether the first of these rows is the sum of all that are not among them, and not by chance."""
        terms = self._terms - np.count_nonzero(rows, axis=0)
        # Small whole numbers of both signs often add up by chance. The tolerance is for rounded cells.
        telling = (terms >= 3) & (self._has_fractions | ~self._has_negatives)
        rest = self._sums - rows.sum(axis=0)
        agree = telling & (rest != 0) & np.isclose(rows[0], rest, rtol=1e-3, atol=0)
        is_one_enough = agree & (terms >= 20) & ~self._has_negatives  # the other columns may hold means
        return bool(is_one_enough.any() or (2 * agree.sum() > telling.sum() and terms[agree].sum() >= 5))
