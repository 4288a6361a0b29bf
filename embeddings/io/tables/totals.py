"""Telling the row of totals that a spreadsheet adds: by its sums, or where no number is read by its name."""

import re

import numpy as np

from embeddings.io.tables.cells import looks_numeric

CLOSING_ROWS = 3  # in which totals are looked for: a mean or a count may follow them
_SUMMED_COLUMNS = 8  # enough to tell a row of totals by
_TOTAL = re.compile(r"\W*(grand |sub-?)?totals?\W*", re.IGNORECASE)


def row_of_sums(matrix: np.ndarray) -> int | None:
    """0 if the first row sums all below it, or the negative index of a closing one that sums all above it."""
    rows = matrix[:, :_SUMMED_COLUMNS].astype(np.float64, order="F")  # in which columns are quickest to sum
    with np.errstate(all="ignore"):
        closing = [at for at in range(-min(len(rows), CLOSING_ROWS), 0) if _is_sum(rows[at], rows[:at])]
        if len(closing) == 1:  # in a series that doubles, every row does
            return closing[0]
        return 0 if _is_sum(rows[0], rows[1:]) and not _is_sum(rows[1], rows[2:]) else None


def _is_sum(row: np.ndarray, others: np.ndarray) -> bool:
    """In enough columns, and of enough terms, not to be chance. The tolerance is for rounded cells."""
    sums = others.sum(axis=0)
    if not (is_close := np.isclose(row, sums, rtol=1e-3, atol=0)).any():
        return False
    terms, is_positive = np.count_nonzero(others, axis=0), (others >= 0).all(axis=0)
    # Small whole numbers of both signs often add up by chance.
    telling = (terms >= 3) & (is_positive | (others != others.round()).any(axis=0))
    agree = telling & (sums != 0) & is_close
    is_one_enough = agree & is_positive & (terms >= 20)  # the other columns may hold means
    return bool(is_one_enough.any() or (2 * agree.sum() > telling.sum() and terms[agree].sum() >= 5))


def is_named_total(cells: list[str]) -> bool:
    """Whether a row has only the word Total, and figures. It is all that shows where no number is read."""
    filled = [cell for cell in cells if cell.strip()]
    others = [cell for cell in filled if not _TOTAL.fullmatch(cell[:100])]
    return 0 < len(others) < len(filled) and all(map(looks_numeric, others))
