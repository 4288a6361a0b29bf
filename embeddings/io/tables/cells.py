"""What a cell means: a text, a tag, a label, a number as spreadsheets spell it, or nothing."""

import datetime
import decimal
import numbers
import re
import reprlib
import unicodedata
import uuid
from collections.abc import Iterable, Sequence
from typing import Any

from embeddings._types import Key

_MISSING_MARKS = {"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "None", "NULL", "null", "\\N"}
_MISSING_MARKS |= {"#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"}  # of formulas that failed
SCALARS = (str, numbers.Real, decimal.Decimal, datetime.date, datetime.time, datetime.timedelta, uuid.UUID)
_SPELLINGS = str.maketrans({"\N{MINUS SIGN}": "-", "\N{RIGHT SINGLE QUOTATION MARK}": " ", "'": " "})
_TRUTH = {"true": 1.0, "false": 0.0}
_PATTERNS = {
    mark: re.compile(rf"[-+]?(?=[.,]?\d)(\d*|[1-9]\d{{0,2}}([ {group}]\d{{3}})+)([{mark}]\d*)?(e[-+]?\d+)?")
    for mark, group in (".,", ",.")
}
_QUANTITY = re.compile(r"[-+(]? ?[$€£¥]? ?[-+]?[.,]?\d[\d., ]*+(e[-+]?\d+)? ?[-%$€£¥]?\)?")
_LONGEST = 400  # characters: the largest float has 309 digits


class BadCellError(Exception):
    """Its message is a reason for Table.reject, which adds the place."""


def cell_text(cells: Sequence[object], names: Sequence[str]) -> str | list[Key]:
    """The text or tokens in the first cells, one for each name. A null is blank, and a number its digits."""
    parts: list[str | list[Key]] = []
    for name, cell in zip(names, cells, strict=False):
        if is_sequence(cell) or isinstance(cell, set | frozenset):
            parts.append(_token_list(name, cell))
        elif isinstance(cell, SCALARS):
            parts.append(str(_whole(cell)) if cell == cell else "")
        elif cell is not None:
            raise BadCellError(
                f"{name!r} holds {reprlib.repr(cell)}, which is neither text nor a list of tokens"
            )
    if len(parts) == 1:
        return parts[0]
    texts = [part for part in parts if isinstance(part, str)]
    if texts and len(texts) == len(parts):
        return "\n\n".join(texts)
    if any(texts):
        raise BadCellError("one column holds text and another holds tokens")
    return [token for part in parts for token in part]


def cell_tags(name: str, cell: Any, role: str = "tag") -> list[Key]:
    return [_tag(name, item, role) for item in cell] if is_sequence(cell) else [_tag(name, cell, role)]


def _tag(name: str, cell: Any, role: str) -> Key:
    if type(cell) is str and (text := cell.strip()):  # the usual case, found quickly
        return text
    cell = _whole(_from_numpy(cell))
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, int):
        return cell
    if not isinstance(cell, str | float | decimal.Decimal | datetime.date | uuid.UUID | None):
        raise BadCellError(f"{name!r} holds {reprlib.repr(cell)}, which cannot be a {role}")
    if cell is None or cell != cell or not str(cell).strip():
        raise BadCellError(f"the {role} in {name!r} is empty")
    return str(cell).strip()


def is_sequence(cell: Any) -> bool:
    return isinstance(cell, list | tuple) or (hasattr(cell, "flat") and cell.ndim > 0)


def is_missing_mark(text: str) -> bool:
    """Whether it is what R, pandas, a database or a spreadsheet writes for a missing value."""
    return text in _MISSING_MARKS


def label_text(cell: object) -> str:
    """A label, spelled alike whichever format held it. A missing one is empty."""
    if cell is None or cell != cell:
        return ""
    text = str(cell).strip()
    # Spreadsheets write TRUE for true, and a column of integers turns into floats once it has a gap.
    return text.lower() if text.lower() in ("true", "false") else re.sub(r"^(-?\d+)\.0$", r"\1", text)


def _from_numpy(cell: Any) -> Any:
    return cell.tolist() if hasattr(cell, "flat") else cell


def _token_list(name: str, cell: Any) -> list[Key]:
    tokens = _from_numpy(cell)
    tokens = sorted(tokens, key=str) if isinstance(tokens, set | frozenset) else list(tokens)
    if not set(map(type, tokens)) <= {str, int}:
        tokens = list(map(_whole, tokens))
        for token in tokens:
            if isinstance(token, bool) or not isinstance(token, str | numbers.Integral | None):
                raise BadCellError(
                    f"{name!r} holds the token {reprlib.repr(token)}, not a string or an integer"
                )
    return tokens


def _whole(cell: Any) -> Any:
    """A column of integers turns into floats once it has a null."""
    is_float = isinstance(cell, numbers.Real) and not isinstance(cell, numbers.Rational)
    return int(cell) if is_float and float(cell).is_integer() else cell


def readings(cell: str) -> dict[str, float]:
    """The value of the cell under each decimal mark that makes it a number."""
    text = _tidy(cell)
    if text in _TRUTH:
        return dict.fromkeys(_PATTERNS, _TRUTH[text])
    return {
        mark: float(text.replace(" ", "").replace("," if mark == "." else ".", "").replace(",", "."))
        for mark, pattern in _PATTERNS.items()
        if pattern.fullmatch(text)
    }


def decimal_marks(cells: Iterable[object]) -> set[str]:
    """The marks shown by cells that can be read only one way: 0,5 shows one, and 1,234 does not."""
    found = (readings(cell) for cell in cells if isinstance(cell, str))
    return {mark for values in found if len(values) == 1 for mark in values}


def looks_numeric(cell: object) -> bool:
    """Wider than what can be read, so that a column of $5 is an error rather than a column left out."""
    while isinstance(cell, list) and cell:
        cell = cell[0]
    if isinstance(cell, str):
        return (text := _tidy(cell)) in _TRUTH or _QUANTITY.fullmatch(text) is not None
    return hasattr(cell, "__float__")


def _tidy(cell: str) -> str:
    text = cell.strip()
    if len(text) > _LONGEST:
        return ""
    # Full-width digits and no-break spaces become plain ones. So would the 2 of 10², which is no 102.
    plain = (c if unicodedata.category(c) == "No" else unicodedata.normalize("NFKC", c) for c in text)
    return (text if text.isascii() else "".join(plain)).translate(_SPELLINGS).strip().lower()
