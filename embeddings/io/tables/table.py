"""What tables of every format share: named columns, rows, what to do about a bad row, and the text column."""

import heapq
import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from embeddings._messages import warn
from embeddings.errors import InputError
from embeddings.io.tables.cells import looks_numeric

Row = tuple[int, list[Any]]  # its line or row number, and its cells
SAMPLE_ROWS = 200
BATCH_ROWS = 1024
CLOSING_ROWS = 3  # in which totals are looked for: notes may follow them
TEXT_NAMES = ("text", "body", "content", "document", "sentence", "tokens", "words", "review", "message")
_TOTAL = re.compile(
    r"\W*(grand |sub-?|overall )?(totals?|totale|totaal|totalt|totaux|sum|summe|summa|suma|somme|razem|toplam"
    r"|gesamt(summe|ergebnis)?|итого|всего|合计|总计|合計|総計|합계)( g[eé]n[eé]ral| geral| \(.*)?\W*",
    re.IGNORECASE,
)

_logger = logging.getLogger(__name__)


class Table:
    delimiter: str | None = None
    unit = "line"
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
            raise InputError(f"{problem}. Mend it, or skip such rows with on_error='skip'.")
        self.skipped += 1
        heapq.heappush(self.skipped_numbers, number)
        self.first_skipped = self.first_skipped or problem

    def look_for_totals(self, rows: Iterable[Row]) -> None:
        """Each reader passes its last rows here, with all their cells."""
        for number, cells in rows:
            if is_totals(cells):
                raise InputError(
                    f"{self.place(number)} looks like a row of totals. Remove it or, if it is data, "
                    f"move it above the last {CLOSING_ROWS} rows."
                )

    def warn_of_skipped(self) -> None:
        if self.skipped:
            warn(f"Skipped {self.skipped:,} malformed rows. The first: {self.first_skipped}.")


def loose_name(name: str) -> str:
    return re.sub(r"[\s_-]+", "", name).casefold()


def is_totals(cells: Iterable[Any]) -> bool:
    """Whether a row has only a word such as Total, and figures."""
    filled = [cell for cell in cells if (cell.strip() if isinstance(cell, str) else cell is not None)]
    others = [
        cell for cell in filled if not (isinstance(cell, str) and len(cell) < 60 and _TOTAL.fullmatch(cell))
    ]
    return 0 < len(others) < len(filled) and all(map(looks_numeric, others))


def choose_text_column(table: Table, tags: Sequence[str]) -> str:
    """The one column with a usual name for text, or else the one that is far longer than any other."""
    taken = [table.find(name) for name in tags]
    lengths = {
        column: sum(word_count(row.get(column)) for row in table.sample) / max(1, len(table.sample))
        for column in table.columns
        if column not in taken
    }
    named = [column for column in lengths if loose_name(column) in TEXT_NAMES]
    # A usual name does not settle it where another column is far longer: "review" may be a rating.
    named = [column for column in named if max(lengths.values()) <= max(3, 3 * lengths[column])]
    runner_up = sorted([0, 0, *lengths.values()])[-2]
    wordy = [column for column, length in lengths.items() if length > max(1, 4 * runner_up)]
    for choices in ([c for c in named if loose_name(c) == "text"], named, wordy, list(lengths)):
        if len(choices) == 1:
            _logger.info("Reading the column %r of %s as the text.", choices[0], table.name)
            if not named and table.may_have_second_header:
                raise InputError(
                    f"The first row of {table.name} looks like a second header. If it is one, give "
                    f"text={table.sample[0].get(choices[0])!r}. If it is data, give text={choices[0]!r}."
                )
            return choices[0]
        if choices:
            break
    raise InputError(
        f"Which column of {table.name} holds the text? Name it with text=. " + table.describe_columns()
    )


def word_count(cell: Any) -> int:
    if isinstance(cell, str):
        # Chinese has no spaces to count, and three bytes to a character.
        return max(len(cell[:10_000].split()), (len(cell[:10_000].encode(errors="ignore")) - len(cell)) // 12)
    return len(cell) if isinstance(cell, list | tuple | np.ndarray) else 0
