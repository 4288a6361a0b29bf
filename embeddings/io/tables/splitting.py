"""Splitting lines into cells, by the dialect that splits a sample of them most evenly."""

import collections
import csv
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

# In the order that settles a tie. Commas come last, since they also stand in numbers and in prose.
DELIMITERS = ("\t", ";", "|", ",")
SPACES = " "  # any run of whitespace
_BACKSLASHED = re.compile(r"\\(.)", re.DOTALL)

NumberedCells = tuple[int, list[str]]  # a row's first line, and its cells
Record = tuple[int, list[str] | csv.Error]
_Parsed = tuple[list[str] | csv.Error, int]  # and how many lines the row took


class Dialect(NamedTuple):
    delimiter: str
    quote: str = '"'

    def records(self, lines: Iterable[str], width: int | None = None) -> Iterator[Record]:
        """Each row's first line, and its cells or what is wrong with its quotes.

        A broken quote costs one line: those that it would swallow are read as rows of their own.
        """
        quote, escaped = self.quote, "\\" + self.delimiter
        mark = None if self.delimiter == SPACES else self.delimiter
        [remaining] = itertools.tee(lines, 1)  # which can be looked ahead in
        number, failed_at = 0, {False: 0, True: 0}
        fed: list[str] = []
        one_line = self._reader(iter(fed.pop, None))  # making a reader takes longer than reading a row
        for line in remaining:
            number += 1
            if quote not in line and ("\\" not in line or escaped not in line):
                yield number, line.split(mark) if line else []
                continue
            fed.append(line.replace("\r", " "))
            try:
                if fits(row := next(one_line), width):
                    yield number, row
                    continue
            except (csv.Error, IndexError):  # the latter if it asks for a second line
                pass
            cells, span = self._quoted_row(number, line, remaining, width, failed_at)
            yield number, cells
            for _ in range(span - 1):
                next(remaining)
                number += 1

    def cells(self, line: str) -> list[str]:
        """Of a row that is known to be one line. A stray quote is part of its cell."""
        if self.quote in line and len(self.delimiter) == 1:
            cells, _ = self._parse([line], escapes=False)
            if isinstance(cells, list):
                return cells
        return line.split(None if self.delimiter == SPACES else self.delimiter)

    def _quoted_row(
        self, number: int, line: str, below: Iterator[str], width: int | None, failed_at: dict[bool, int]
    ) -> _Parsed:
        """By the first way that gives it its width: doubled quotes, backslashes or, in TSV, no quoting.

        `failed_at` has the last line that each of the first two has been through in vain. Looking through
        those lines again would take quadratic time.
        """
        tries: list[_Parsed] = []
        for escapes in (False, True):
            ahead = itertools.tee(below)[1] if number >= failed_at[escapes] else ()
            cells, span = self._parse(itertools.chain([line], ahead), escapes)
            if span > 1 and self.delimiter == "\t" and isinstance(cells, list):
                spanned = [line, *itertools.islice(itertools.tee(below)[1], span - 1)]
                # Text seldom holds tabs. A row's worth in each line shows that the quotes are part of cells.
                if {each.count("\t") + 1 for each in spanned if each.strip()} == {width or len(cells)} != {1}:
                    cells = csv.Error("each of its lines is a row")
            if isinstance(cells, list) and fits(cells, width):
                return cells, span
            failed_at[escapes] = max(failed_at[escapes], number + span - 1)
            tries.append((cells, span if isinstance(cells, list) else 1))
        if self.delimiter == "\t" and isinstance(tries[0][0], csv.Error):
            literal = [_unwrapped(cell, self.quote) for cell in line.split("\t")]
            if fits(literal, width):
                return literal, 1
        return tries[0]

    def _parse(self, lines: Iterable[str], escapes: bool) -> _Parsed:
        # The csv module would end a row at a stray carriage return.
        ended = (line.replace("\r", " ") + "\n" for line in lines)
        if escapes:  # it would also drop the backslash of C:\dir
            escaped = f"\\{self.quote}{self.delimiter}"
            ended = (_BACKSLASHED.sub(lambda m: "\\" * (m[1] not in escaped) + m[0], line) for line in ended)
        reader = self._reader(ended, "\\" if escapes else None)
        try:
            return next(reader), reader.line_num
        except csv.Error as error:
            return error.with_traceback(None), reader.line_num  # which would keep all later lines in memory

    def _reader(self, lines: Iterable[str], escape: str | None = None) -> Any:
        delimiter, quote = self
        return csv.reader(
            lines, delimiter=delimiter, quotechar=quote, escapechar=escape, strict=True, skipinitialspace=True
        )


class Split(NamedTuple):
    """Some lines, as one dialect splits them."""

    dialect: Dialect
    rows: list[NumberedCells]  # but for those that are empty or broken
    broken: int
    width: int  # the commonest, among rows that are split at all
    evenness: float  # the share of all rows that have this width

    @classmethod
    def of(cls, dialect: Dialect, records: Sequence[Record], least_width: int = 2) -> "Split":
        rows = [(n, cells) for n, cells in records if isinstance(cells, list) and any(map(str.strip, cells))]
        broken = sum(isinstance(cells, csv.Error) for _, cells in records)
        widths = collections.Counter(len(cells) for _, cells in rows if len(cells) >= least_width)
        width = max(widths, key=lambda width: (widths[width], width), default=1)
        return cls(dialect, rows, broken, width, widths[width] / max(1, len(rows) + broken))

    @property
    def is_even(self) -> bool:
        return self.evenness >= 0.5

    @property
    def merit(self) -> tuple[bool, float]:
        """Spaces also follow other delimiters, and split titles, so they come last."""
        return self.is_even and self.dialect.delimiter != SPACES, self.evenness


def fits(cells: list[str], width: int | None) -> bool:
    """Empty cells past the last column do no harm."""
    return width is None or (len(cells) >= width and not "".join(cells[width:]).strip())


def _unwrapped(cell: str, quote: str) -> str:
    return cell[1:-1] if cell.count(quote) == 2 and cell[0] == cell[-1] == quote else cell
