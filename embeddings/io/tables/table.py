"""What tables of every format share: named columns, rows, what to do about a bad row, and the text column."""

import functools
import heapq
import logging
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from embeddings._messages import setting, warn
from embeddings.errors import InputError

Row = tuple[int, list[Any]]  # its line or row number, and its cells
SAMPLE_ROWS = 200
BATCH_ROWS = 1024
TEXT_NAMES = ("text", "body", "content", "document", "sentence", "tokens", "words", "review", "message")

_logger = logging.getLogger(__name__)


class Table:
    delimiter: str | None = None
    unit = "line"
    has_marked_labels = False  # fastText's, which are names as they stand, and never numbers
    columns: list[str]
    sample: list[dict[str, Any]]

    def __init__(self, name: str, on_error: str) -> None:
        self.name, self._on_error = name, on_error
        self.skipped = 0
        self.skipped_numbers: list[int] = []  # a heap, since some readers look ahead
        self.first_skipped: str | None = None

    def rows(self, columns: Sequence[str]) -> Iterator[Row]:
        """The cells of the given columns, in each row that is not empty. A table is read once."""
        raise NotImplementedError

    def find(self, name: str) -> str:
        """The column of this name, or else the only one that differs from it in case or spacing."""
        alike = self._by_loose_name.get(loose_name(name), [])
        matches = [column for column in alike if column == name] or alike
        if len(matches) != 1:
            problem = f"{len(matches)} columns" if matches else "no column"
            raise InputError(f"{self.name} has {problem} named {name!r}. {self.describe_columns()}")
        return matches[0]

    @functools.cached_property
    def _by_loose_name(self) -> dict[str, list[str]]:
        alike: dict[str, list[str]] = {}
        for column in self.columns:
            alike.setdefault(loose_name(column), []).append(column)
        return alike

    def positions(self, columns: Sequence[str]) -> list[int]:
        position_of = {column: position for position, column in enumerate(self.columns)}
        return [position_of[column] for column in columns]

    def describe_columns(self) -> str:
        shown = ", ".join(repr(column[:60]) for column in self.columns[:50])
        return f"Its columns are: {shown}{', ...' if len(self.columns) > 50 else ''}."

    def place(self, number: int) -> str:
        return f"{self.name}, {self.unit} {number:,}"

    def reject(self, number: int, reason: str) -> None:
        problem = f"{self.place(number)}: {reason}"
        if self._on_error == "raise":
            raise InputError(f"{problem}. Fix it, or skip such rows with {setting('on_error', 'skip')}.")
        self.skipped += 1
        heapq.heappush(self.skipped_numbers, number)
        self.first_skipped = self.first_skipped or problem

    def totals_error(self, number: int) -> InputError:
        return InputError(
            f"{self.place(number)} looks like a row of totals. Remove it or, if it is data, move it "
            "to the middle of the table."
        )

    def warn_of_skipped(self) -> None:
        if self.skipped:
            warn(f"Skipped {self.skipped:,} malformed rows. The first: {self.first_skipped}.")


def loose_name(name: str) -> str:
    return re.sub(r"[\s_-]+", "", name).casefold()


def choose_text_column(table: Table, tags: Sequence[str]) -> str:
    """The one column with a usual name for text, or else the one that is far longer than any other."""
    taken = [table.find(name) for name in tags]
    lengths = {
        column: sum(word_count(row.get(column)) for row in table.sample) / max(1, len(table.sample))
        for column in table.columns
        if column not in taken
    }
    runner_up, longest = sorted([0, 0, *lengths.values()])[-2:]
    # A usual name does not settle it where another column is far longer: "review" may be a rating.
    named = [c for c in lengths if loose_name(c) in TEXT_NAMES and longest <= 3 * max(1, lengths[c])]
    wordy = [column for column, length in lengths.items() if length > max(1, 4 * runner_up)]
    choices = [column for column in named if loose_name(column) == "text"] or named or wordy or list(lengths)
    if len(choices) != 1:
        raise InputError(
            f"Which column of {table.name} holds the text? Name it with {setting('text', ...)}. "
            + table.describe_columns()
        )
    _logger.info("Reading the column %r of %s as the text.", choices[0], table.name)
    return choices[0]


def word_count(cell: object) -> int:
    if isinstance(cell, str):
        # Chinese has no spaces to count, and three bytes to a character.
        return max(len(cell[:10_000].split()), (len(cell[:10_000].encode(errors="ignore")) - len(cell)) // 12)
    return len(cell) if isinstance(cell, list | tuple | np.ndarray) else 0
