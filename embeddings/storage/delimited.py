"""CSV and TSV, with the separator and the header row found by looking."""

import collections
import csv
import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from embeddings.errors import InputError
from embeddings.storage.decoding import DOCUMENT_LIMIT
from embeddings.storage.table import SAMPLE_ROWS, Row, Table, loose_name

DELIMITERS = ",;\t|"
_SAMPLE_LINES = 2000
_SAMPLE_CHARACTERS = 4_000_000
_TITLE_ROWS = 30
_NUMBER = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?")
_TOTAL = re.compile(r"(grand )?(totals?|totale|totaal|sum|summe|gesamt)\W*", re.IGNORECASE)

_Record = tuple[int, list[str] | csv.Error]


class _Layout(NamedTuple):
    fit: tuple[float, ...]  # the best layout has the largest
    delimiter: str
    header_line: int  # 0 where there is none
    header: list[str]


class DelimitedTable(Table):
    delimiter: str

    def __init__(
        self,
        lines: Iterator[str],
        name: str,
        on_error: str,
        *,
        delimiters: str,
        names: Collection[str],
        has_header: bool,
    ) -> None:
        """`delimiters` are the candidates, likeliest first. `names` may be in the header."""
        super().__init__(name, on_error)
        csv.field_size_limit(max(csv.field_size_limit(), DOCUMENT_LIMIT))
        opening = _take_opening(lines)
        if opening and (declared := re.fullmatch(r'"?sep=(.)"?\W*', opening[0])):  # written for Excel
            delimiters, opening[0] = declared[1], ""
        known = {loose_name(name) for name in names}
        layouts = (_layout(opening, delimiter, known, has_header) for delimiter in delimiters)
        _, self.delimiter, self._header_line, self._header = max(layouts, key=lambda layout: layout.fit)
        if has_header and _looks_like_data(self._header, known):
            raise InputError(
                f"{self.place(self._header_line)} looks like data, where the names of the columns should be. "
                "If there is no header, pass header=False (--no-header): the columns are then 1, 2, ..."
            )
        self.columns = [cell.strip() for cell in self._header]
        self.sample = [
            dict(zip(self.columns, cells, strict=False))
            for _, cells in itertools.islice(self._body(opening, False), SAMPLE_ROWS)
            if isinstance(cells, list)
        ]
        self._lines = itertools.chain(opening, lines)

    def rows(self, columns: Sequence[str]) -> Iterator[Row]:
        width, positions = len(self.columns), [self.columns.index(column) for column in columns]
        last: Row = (0, [])
        for number, cells in self._body(self._lines, self._on_error == "skip"):
            if isinstance(cells, csv.Error):
                self.reject(number, f"a quoted cell is not closed properly, or is too long ({cells})")
            elif len(cells) < width or any(map(str.strip, cells[width:])):
                shown = f"{self.delimiter.join(cells)[:40]!r} has {len(cells)} cells"
                self.reject(number, f"the row {shown} split at {self.delimiter!r}, and not {width}")
            else:
                last = number, cells
                yield number, [cells[position] for position in positions]
        label, *figures = [cell.strip() for cell in last[1] if cell.strip()] or [""]
        if _TOTAL.fullmatch(label) and figures and all(map(_is_number, figures)):
            self.totals_line = last[0]

    @property
    def may_have_second_header(self) -> bool:
        """Whether the first row has only short names, with one above a column of numbers."""
        if not self._header_line or len(self.sample) < 3:
            return False
        first, *rest = self.sample
        are_names = all(0 < len(cell.split()) <= 2 and not _is_number(cell) for cell in first.values())
        return are_names and any(all(_is_number(row.get(name, "")) for row in rest) for name in first)

    def _body(self, lines: Iterable[str], recover: bool) -> Iterator[_Record]:
        width = len(self.columns)
        for number, cells in _records(lines, self.delimiter, width, recover):
            # Files that were joined end to end repeat their header.
            if number <= self._header_line or (cells == self._header and self._header_line and width > 1):
                continue
            # A lone "" is how a table of one column writes an empty text, as against an empty row.
            if isinstance(cells, csv.Error) or any(map(str.strip, cells)) or (width == 1 and cells == [""]):
                yield number, cells


def _take_opening(lines: Iterator[str]) -> list[str]:
    """Enough lines to judge the layout by. Those inside a quoted cell do not count."""
    opening, size, rows, quotes = [], 0, 0, 0
    for line in lines:
        opening.append(line)
        size += len(line) + 1
        quotes += line.count('"')
        rows += quotes % 2 == 0
        if rows == _SAMPLE_LINES or size > _SAMPLE_CHARACTERS:
            break
    return opening


def _records(
    lines: Iterable[str], delimiter: str, width: int | None, recover: bool = False
) -> Iterator[_Record]:
    """Each row's first line number, and its cells or what is wrong with it.

    A quote that is never closed swallows the rows below it. With `recover` those are read again.
    """
    numbered = enumerate(lines, 1)
    ahead: list[tuple[int, str]] = []

    swallowed: list[tuple[int, str]] = []
    reread_until = 0

    def following() -> Iterator[str]:
        while taken := ahead.pop() if ahead else next(numbered, None):
            swallowed.append(taken)
            yield taken[1]

    def parse(lines: Iterable[str]) -> list[str] | csv.Error:
        # The csv module would end a row at a stray carriage return.
        ended = (line.replace("\r", " ") + "\n" for line in lines)
        try:
            return next(csv.reader(ended, delimiter=delimiter, strict=True, skipinitialspace=True))
        except csv.Error as error:
            return error

    def quotes_are_text(line: str) -> bool:
        """Many TSV files quote nothing. There a line with an open quote is followed by a whole row."""
        tabs = line.count("\t")
        if delimiter != "\t" or tabs + 1 != (width or max(2, tabs + 1)) or isinstance(parse([line]), list):
            return False
        ahead.extend(itertools.islice(numbered, 0 if ahead else 1))
        return not ahead or (tabs > 0 and ahead[-1][1].count("\t") == tabs) or line.count('"') % 2 == 0

    while taken := ahead.pop() if ahead else next(numbered, None):
        number, line = taken
        if '"' not in line or quotes_are_text(line):
            yield number, line.split(delimiter) if line.strip() else []
            continue
        swallowed.clear()
        yield number, (cells := parse(itertools.chain([line], following())))
        if recover and swallowed and isinstance(cells, csv.Error):
            if number >= reread_until:
                ahead += reversed(swallowed)
                reread_until = swallowed[-1][0]
            else:  # a second try for each would take quadratic time, so these are counted as lost
                yield from ((later, cells) for later, _ in swallowed)


def _layout(opening: list[str], delimiter: str, known: set[str], has_header: bool) -> _Layout:
    records = list(itertools.islice(_records(opening, delimiter, None), SAMPLE_ROWS))
    if records and isinstance(records[-1][1], csv.Error):  # the sample may end inside a cell
        records.pop()
    rows = [(n, cells) for n, cells in records if isinstance(cells, list) and any(map(str.strip, cells))]
    if not rows:
        return _Layout((0,), delimiter, 0, [])
    widths = collections.Counter(len(cells) for _, cells in rows)
    width = max(widths, key=lambda width: (widths[width], width))
    if has_header:
        line, header = _find_header(rows, width, known)
    else:
        line, header = 0, [str(position + 1) for position in range(width)]
    body = [cells for number, cells in rows if number >= line]
    broken = sum(isinstance(cells, csv.Error) for _, cells in records)
    regular = [cells for cells in body if len(cells) == len(header)]
    named = len(known.intersection(map(loose_name, header))) if has_header else 0
    # Text with a comma in most rows is still one column, unless the first row has one too.
    split = len(header) > 1 and len(regular) > 0.5 * (len(body) + broken)
    # Decimal commas split rows evenly too, but leave the header out as a title, and cut numbers apart.
    explained = len(regular) / (len(rows) + broken)
    tabbed = split and delimiter == "\t"
    numeric = sum(_is_number(cell) for cells in regular for cell in cells) / max(
        1, len(regular) * len(header)
    )
    # One name, directly above rows of words with a space after each comma, is a header and no title.
    is_prose = not (named or numeric) and all(cell.startswith(" ") for cell in header[1:])
    split &= not (is_prose and line == rows[0][0] + 1 and len(rows[0][1]) == 1)
    fit = (1, named, split, explained, tabbed, split and numeric, len(header))
    return _Layout(fit, delimiter, line, header)


def _find_header(rows: list[tuple[int, list[str]]], width: int, known: set[str]) -> tuple[int, list[str]]:
    """The first row that is not a title. A title is narrower than the table, or stands apart from it."""
    top = rows[:_TITLE_ROWS]
    fullest = max(_filled(cells) for _, cells in top)
    first_full = None
    for index, (number, cells) in enumerate(top):
        is_full = len(cells) >= width and _filled(cells) >= min(2, fullest)
        if known.intersection(map(loose_name, cells)) and not _looks_like_data(cells, set()):
            # Further down, a known name is likelier to be a text that happens to be that word.
            alone = len(cells) == 1 and index == 0 and not _names_any(top[1:], known)
            if (is_full or alone or cells[0] == "") and (first_full is None or index - first_full <= 3):
                return number, cells
        if is_full and first_full is None:
            first_full = index
    index = first_full or 0
    if index + 2 < len(rows) and rows[index + 1][0] > rows[index][0] + 1:
        below, further = rows[index + 1], rows[index + 2]
        is_name_row = not _looks_like_data(below[1], known) and _looks_like_data(further[1], known)
        if is_name_row and len(below[1]) == width:
            return below
    return rows[index]


def _names_any(rows: list[tuple[int, list[str]]], known: set[str]) -> bool:
    return any(len(cells) > 1 and known.intersection(map(loose_name, cells)) for _, cells in rows[:3])


def _is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell.strip()) is not None


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _looks_like_data(cells: list[str], known: set[str]) -> bool:
    if known.intersection(map(loose_name, cells)):
        return False
    has_prose = any(len(cell.split()) > 6 and not cell.rstrip().endswith("?") for cell in cells)
    return has_prose or (0 < len(cells) <= 3 and any(map(_is_number, cells)))
