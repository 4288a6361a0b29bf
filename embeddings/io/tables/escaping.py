"""Users' text, made safe to show in a terminal or to open in a spreadsheet."""

import re

_FORMULA = re.compile(r"[\t\r]|\s*[-=+@＝＋－＠]")
_SIGNED_NUMBER = re.compile(r"[-+](\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?", re.ASCII)


def printable(value: object) -> str:
    """Users' text with its control characters escaped, so that it cannot drive the terminal."""
    joiners = "\u200c\u200d"  # part of ordinary spelling in Persian and the Indic scripts
    return "".join(c if c.isprintable() or c in joiners else ascii(c)[1:-1] for c in str(value))


def guard_cell(text: str, one_line: bool = False) -> str:
    """A spreadsheet would run a cell that opens like a formula, unless an apostrophe comes first.

    `one_line` is for a terminal, and for a format that cannot quote a tab or a line end.
    """
    if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text):
        text = "'" + text
    return printable(text) if one_line and not text.isprintable() else text
