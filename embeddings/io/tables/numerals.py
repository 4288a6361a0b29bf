"""Numbers as spreadsheets spell them, with either decimal mark and with grouped thousands."""

import re
import unicodedata
from collections.abc import Iterable

_SPELLINGS = str.maketrans({"\N{MINUS SIGN}": "-", "\N{RIGHT SINGLE QUOTATION MARK}": " ", "'": " "})
_TRUTH = {"true": 1.0, "false": 0.0}
_PATTERNS = {
    mark: re.compile(rf"[-+]?(?=[.,]?\d)(\d*|[1-9]\d{{0,2}}([ {group}]\d{{3}})+)([{mark}]\d*)?(e[-+]?\d+)?")
    for mark, group in (".,", ",.")
}
_QUANTITY = re.compile(r"[-+(]? ?[$€£¥]? ?[-+]?[.,]?\d[\d., ]*+(e[-+]?\d+)? ?[-%$€£¥]?\)?")
_LONGEST = 400  # characters: the largest float has 309 digits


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
