"""Numbers as spreadsheets spell them: with decimal commas, grouped thousands, TRUE and FALSE."""

import re
from collections.abc import Iterable
from typing import Any

_SPELLINGS = str.maketrans({"\u2212": "-", "\u00a0": " ", "\u202f": " ", "\u2019": " ", "'": " "})
_TRUTH = {"true": 1.0, "false": 0.0}
_PATTERNS = {
    mark: re.compile(rf"[-+]?(\d*|[1-9]\d{{0,2}}([ {group}]\d{{3}})+)([{mark}]\d*)?(e[-+]?\d+)?")
    for mark, group in (".,", ",.")
}
_QUANTITY = re.compile(r"[-+(]? ?[$€£¥]? ?[-+]?[.,]?\d[\d., ]*(e[-+]?\d+)? ?[%$€£¥]?\)?")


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


def _tidy(cell: str) -> str:
    return cell.translate(_SPELLINGS).strip().lower()
