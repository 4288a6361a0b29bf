"""What tables of every format share: named columns, rows, and what to do about a bad row."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from embeddings.errors import InputError

Row = tuple[int, list[Any]]  # its line or row number, and its cells
SAMPLE_ROWS = 200


class Table:
    delimiter: str | None = None
    unit = "line"
    totals_line: int | None = (
        None  # once the rows are read: a last one that looks like a spreadsheet's totals
    )
    columns: list[str]
    sample: list[dict[str, Any]]

    def __init__(self, name: str, on_error: str) -> None:
        self.name, self._on_error = name, on_error
        self.skipped = 0
        self.first_skipped: str | None = None

    def rows(self, columns: Sequence[str]) -> Iterator[Row]:
        """The cells of the given columns, in each row that is not empty. A table is read once."""
        raise NotImplementedError

    @property
    def may_have_second_header(self) -> bool:
        return False

    def find(self, name: str) -> str:
        """The column of this name, or else the only one that differs from it in case or spacing."""
        matches = [c for c in self.columns if c == name]
        matches = matches or [c for c in self.columns if loose_name(c) == loose_name(name)]
        if len(matches) != 1:
            problem = f"{len(matches)} columns" if matches else "no column"
            raise InputError(f"{self.name} has {problem} named {name!r}. {self.describe_columns()}")
        return matches[0]

    def describe_columns(self) -> str:
        shown = ", ".join(repr(column[:60]) for column in self.columns[:50])
        return f"Its columns are: {shown}{', ...' if len(self.columns) > 50 else ''}."

    def place(self, number: int) -> str:
        return f"{self.name}, {self.unit} {number:,}"

    def reject(self, number: int, reason: str) -> None:
        problem = f"{self.place(number)}: {reason}"
        if self._on_error == "raise":
            raise InputError(f"{problem}. Mend it, or skip such rows with on_error='skip' (--on-error skip).")
        self.skipped += 1
        self.first_skipped = self.first_skipped or problem


def loose_name(name: str) -> str:
    return re.sub(r"[\s_-]+", "", name).casefold()
