"""What a cell means: a text, a tag, a label, or a number as spreadsheets spell it."""

import datetime
import decimal
import numbers
import re
import unicodedata
import uuid
from collections.abc import Iterable, Sequence
from typing import Any

from embeddings._types import Key

_SPELLINGS = str.maketrans({"\u2212": "-", "\u00a0": " ", "\u202f": " ", "\u2019": " ", "'": " "})
_MISSING_MARKS = {"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "None", "NULL", "null", "\\N"}
_TRUTH = {"true": 1.0, "false": 0.0}
_PATTERNS = {
    mark: re.compile(rf"[-+]?(\d*|[1-9]\d{{0,2}}([ {group}]\d{{3}})+)([{mark}]\d*)?(e[-+]?\d+)?")
    for mark, group in (".,", ",.")
}
_QUANTITY = re.compile(r"[-+(]? ?[$€£¥]? ?[-+]?[.,]?\d[\d., ]*(e[-+]?\d+)? ?[%$€£¥]?\)?")
_FIGURE = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?")
_UNGROUPED = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
_FORMULA = re.compile(r"[\t\r]|\s*[-=+@＝＋－＠]")
SCALARS = (str, numbers.Real, decimal.Decimal, datetime.date, datetime.time, datetime.timedelta, uuid.UUID)


class BadCellError(Exception):
    """Its message is a reason for Table.reject, which adds the place."""


def cell_text(cells: Sequence[Any], names: Sequence[str]) -> str | list[Any]:
    """The text or tokens in the first cells, one for each name. A null is blank, and a number its digits."""
    parts: list[Any] = []
    for name, cell in zip(names, cells, strict=False):
        if is_sequence(cell) or isinstance(cell, set | frozenset):
            parts.append(_token_list(name, cell))
        elif isinstance(cell, SCALARS):
            parts.append(str(_whole(cell)) if cell == cell else "")
        elif cell is not None:
            raise BadCellError(f"{name!r} holds {cell!r:.40}, which is neither text nor a list of tokens")
    if not any(isinstance(part, list) for part in parts):
        return "\n\n".join(parts) if parts else []
    if any(isinstance(part, str) and part for part in parts):
        raise BadCellError("one column holds text and another holds tokens")
    return [token for part in parts for token in part]


def cell_tags(name: str, cell: Any, role: str = "tag") -> list[Key]:
    if is_sequence(cell):
        return [key for item in cell for key in cell_tags(name, item, role)]
    cell = _whole(_from_numpy(cell))
    if isinstance(cell, bool):
        return [str(cell).lower()]
    if isinstance(cell, int):
        return [cell]
    if not isinstance(cell, str | float | decimal.Decimal | datetime.date | uuid.UUID | None):
        raise BadCellError(f"{name!r} holds {cell!r:.40}, which cannot be a {role}")
    if cell is None or cell != cell or not str(cell).strip():
        raise BadCellError(f"the {role} in {name!r} is empty")
    return [str(cell).strip()]


def is_sequence(cell: Any) -> bool:
    return isinstance(cell, list | tuple) or (hasattr(cell, "flat") and cell.ndim > 0)


def is_missing_mark(text: str) -> bool:
    """Whether it is what R, pandas, a database or a spreadsheet writes for a missing value."""
    return text in _MISSING_MARKS


def label_text(cell: Any) -> str:
    """A label, spelled alike whichever format held it. A missing one is empty."""
    if cell is None or cell != cell:
        return ""
    text = str(cell).strip()
    # Spreadsheets write TRUE for true, and a column of integers turns into floats once it has a gap.
    return text.lower() if text.lower() in ("true", "false") else re.sub(r"^(-?\d+)\.0$", r"\1", text)


def readings(cell: str) -> dict[str, float]:
    """The value of the cell under each decimal mark that makes it a number."""
    text = _tidy(cell)
    if text in _TRUTH:
        return dict.fromkeys(_PATTERNS, _TRUTH[text])
    values = {}
    for mark, pattern in _PATTERNS.items():
        if pattern.fullmatch(text) and re.match(r"[-+]?[.,]?\d", text):
            ungrouped = text.replace(" ", "").replace("," if mark == "." else ".", "")
            values[mark] = float(ungrouped.replace(",", "."))
    return values


def decimal_marks(cells: Iterable[Any]) -> set[str]:
    """The marks shown by cells that can be read only one way: 0,5 shows one, and 1,234 does not."""
    found = (readings(cell) for cell in cells if isinstance(cell, str))
    return {mark for values in found if len(values) == 1 for mark in values}


def looks_numeric(cell: Any) -> bool:
    """Wider than what can be read, so that a column of $5 is an error rather than a column left out."""
    if isinstance(cell, list):
        return bool(cell) and looks_numeric(cell[0])
    if isinstance(cell, str):
        return _tidy(cell) in _TRUTH or _QUANTITY.fullmatch(_tidy(cell)) is not None
    return hasattr(cell, "__float__")


def is_figure(cell: str) -> bool:
    """Digits and marks alone, as no column's name is. Quick, for judging a table's layout."""
    return _FIGURE.fullmatch(cell.strip()) is not None


def ungrouped_number(cell: str) -> float | None:
    """For values that never reach a thousand, where a point or a comma can only be the decimal mark."""
    text = unicodedata.normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-")
    return float(text.replace(",", ".")) if _UNGROUPED.fullmatch(text) else None


def printable(value: Any) -> str:
    """Users' text with its control characters escaped, so that it cannot drive the terminal."""
    joiners = "\u200c\u200d"  # part of ordinary spelling in Persian and the Indic scripts
    return "".join(c if c.isprintable() or c in joiners else ascii(c)[1:-1] for c in str(value))


def guard_cell(text: str, one_line: bool = False) -> str:
    """A spreadsheet would run a cell that opens like a formula, unless an apostrophe comes first.

    `one_line` is for a terminal, and for a format that cannot quote a tab or a line end.
    """
    if _FORMULA.match(text) and not text[1:].replace(".", "", 1).isdigit():
        text = "'" + text
    return printable(text) if one_line and not text.isprintable() else text


def _tidy(cell: str) -> str:
    return cell.translate(_SPELLINGS).strip().lower()


def _from_numpy(cell: Any) -> Any:
    """Told without importing NumPy, since `embeddings --help` loads this module."""
    return cell.tolist() if hasattr(cell, "flat") else cell


def _token_list(name: str, cell: Any) -> list[Any]:
    tokens = _from_numpy(cell)
    tokens = sorted(tokens, key=str) if isinstance(tokens, set | frozenset) else list(tokens)
    if not set(map(type, tokens)) <= {str, int}:
        tokens = list(map(_whole, tokens))
        for token in tokens:
            if isinstance(token, bool) or not isinstance(token, str | numbers.Integral | None):
                raise BadCellError(f"{name!r} holds the token {token!r:.40}, not a string or an integer")
    return tokens


def _whole(cell: Any) -> Any:
    """A column of integers turns into floats once it has a null."""
    is_float = isinstance(cell, numbers.Real) and not isinstance(cell, numbers.Rational)
    return int(cell) if is_float and float(cell).is_integer() else cell
