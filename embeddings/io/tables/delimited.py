"""CSV and TSV, with the separator and the header row found by looking."""

import collections
import csv
import dataclasses
import itertools
import logging
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from embeddings.errors import InputError
from embeddings.io.decoding import DOCUMENT_LIMIT
from embeddings.io.tables.cells import is_figure
from embeddings.io.tables.table import CLOSING_ROWS, SAMPLE_ROWS, Row, Table, is_totals, loose_name

DELIMITERS = ",;\t|"
_SAMPLE_LINES = 2000
_SAMPLE_CHARACTERS = 4_000_000
_TITLE_ROWS = 30
_BACKSLASHED = re.compile(r"\\(.)", re.DOTALL)

_logger = logging.getLogger(__name__)
_Record = tuple[int, list[str] | csv.Error]


class Dialect(NamedTuple):
    fit: tuple[float, ...]  # the best layout has the largest
    delimiter: str
    header_line: int  # 0 where there is none
    header: list[str]


@dataclasses.dataclass
class _Quoting:
    mark: str = '"'
    has_escapes: bool = False  # turns true at the first row that only backslash escapes explain

    def __str__(self) -> str:
        return (
            "quotes" if self.mark == '"' else "single quotes"
        ) + " with backslash escapes" * self.has_escapes


class DelimitedTable(Table):
    delimiter: str

    def __init__(
        self,
        lines: Iterator[str],
        name: str,
        on_error: str,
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
                "If there is no header, pass header=False: the columns are then 1, 2, ..."
            )
        self._quote = _quote_mark(opening, self.delimiter)
        self.columns = [cell.strip() for cell in self._header]
        self.sample = [
            dict(zip(self.columns, cells, strict=False))
            for _, cells in itertools.islice(self._body(opening, _Quoting(self._quote), False), SAMPLE_ROWS)
            if isinstance(cells, list)
        ]
        self._lines = itertools.chain(opening, lines)

    def rows(self, columns: Sequence[str]) -> Iterator[Row]:
        width, positions = len(self.columns), [self.columns.index(column) for column in columns]
        last = collections.deque[Row](maxlen=CLOSING_ROWS)
        quoting = _Quoting(self._quote)
        for number, cells in self._body(self._lines, quoting, self._on_error == "skip"):
            if isinstance(cells, csv.Error):
                problem = f"a cell in {quoting} is not closed properly, or is too long ({cells})"
                self.reject(number, problem)
            elif len(cells) < width or any(map(str.strip, cells[width:])):
                shown = f"{self.delimiter.join(cells)[:40]!r} has {len(cells)} cells"
                self.reject(
                    number, f"the row {shown} split at {self.delimiter!r}, and not {width}{_cause(cells)}"
                )
            else:
                last.append((number, cells))
                yield number, [cells[position] for position in positions]
        if quoting != _Quoting():
            _logger.info("Read %s as having cells in %s.", self.name, quoting)
        self.look_for_totals(last)

    @property
    def may_have_second_header(self) -> bool:
        """Whether the first row has only short names, with one above a column of numbers."""
        if not self._header_line or len(self.sample) < 3:
            return False
        first, *rest = self.sample
        are_names = all(0 < len(cell.split()) <= 2 and not is_figure(cell) for cell in first.values())
        return are_names and any(all(is_figure(row.get(name, "")) for row in rest) for name in first)

    def _body(self, lines: Iterable[str], quoting: _Quoting, recover: bool) -> Iterator[_Record]:
        width = len(self.columns)
        for number, cells in _records(lines, self.delimiter, width, quoting, recover):
            # Files that were joined end to end repeat their header.
            if number <= self._header_line or (cells == self._header and self._header_line and width > 1):
                continue
            # A lone "" is how a table of one column writes an empty text, as against an empty row.
            if isinstance(cells, csv.Error) or any(map(str.strip, cells)) or (width == 1 and cells == [""]):
                yield number, cells


def best_split(
    lines: Sequence[tuple[int, str]], delimiters: Iterable[str], parse: Callable[[list[str]], Any]
) -> dict[int, Any]:
    """For numbered lines of no one width: those that `parse` understands, split as suits the most of them."""
    best: dict[int, Any] = {}
    for delimiter in delimiters:
        parsed = {number: item for number, line in lines if (item := parse(filled_cells(line, delimiter)))}
        best = max(best, parsed, key=len)
        if len(best) == len(lines):
            break
    return best


def filled_cells(line: str, delimiter: str) -> list[str]:
    """The cells that are not blank. " " stands for any spacing, and a stray quote is part of its cell."""
    cells = _parse([line], delimiter, _Quoting()) if '"' in line and len(delimiter) == 1 else None
    if not isinstance(cells, list):
        cells = line.split(None if delimiter == " " else delimiter)
    return [cell.strip() for cell in cells if cell.strip()]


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


def _quote_mark(opening: list[str], delimiter: str) -> str:
    """The apostrophe, if no cell opens with a quote, most rows have a cell in apostrophes, and all close."""
    text, gap = "\n".join(opening[:SAMPLE_ROWS]), re.escape(delimiter) + r"\n"
    if not (opened := len(re.findall(rf"'(?<![^{gap}]')", text))) or re.search(rf'"(?<![^{gap}]")', text):
        return '"'
    cells = re.findall(rf"'(?<![^{gap}]')(?:\\.|''|[^'\n\\])*+'(?![^{gap}])", text)
    is_closed = opened == sum(len(re.findall(rf"'(?<![^{gap}]')", cell)) for cell in cells)
    return "'" if is_closed and 2 * len(cells) > sum(map(bool, opening[:SAMPLE_ROWS])) else '"'


def _cause(cells: list[str]) -> str:
    """What may have given a row its wrong width."""
    if is_totals(cells):
        return ": it looks like a row of totals"
    if any(cell.startswith("'") for cell in cells) and any(cell.endswith("'") for cell in cells):
        return ": it has single quotes, and the file is read as having double ones"
    return ": a backslash does not join it to the next" if cells[-1].endswith("\\") else ""


def _records(
    lines: Iterable[str], delimiter: str, width: int | None, quoting: _Quoting, recover: bool = False
) -> Iterator[_Record]:
    """Each row's first line number, and its cells or what is wrong with it.

    A quote that is never closed swallows the rows below it. With `recover` those are read again.
    """
    numbered = enumerate(lines, 1)
    ahead: list[tuple[int, str]] = []
    swallowed: list[tuple[int, str]] = []
    reread_until = tried_until = 0
    quote, escaping = quoting.mark, _Quoting(quoting.mark, True)

    def following() -> Iterator[str]:
        while taken := ahead.pop() if ahead else next(numbered, None):
            swallowed.append(taken)
            yield taken[1]

    def parse(line: str, way: _Quoting) -> list[str] | csv.Error:
        """From this line on, after giving back those that an earlier try took."""
        ahead.extend(reversed(swallowed))
        swallowed.clear()
        return _parse(itertools.chain([line], following()), delimiter, way)

    def fits(cells: list[str] | csv.Error) -> bool:
        return isinstance(cells, list) and (
            width is None or (len(cells) >= width and not any(map(str.strip, cells[width:])))
        )

    def has_escape(line: str) -> bool:
        return "\\" in line and ("\\" + quote in line or "\\" + delimiter in line)

    def quotes_are_text(line: str) -> bool:
        """Many TSV files quote nothing. There a line with an open quote is followed by a whole row."""
        tabs = line.count("\t")
        if (
            delimiter != "\t"
            or tabs + 1 != (width or max(2, tabs + 1))
            or isinstance(_parse([line], delimiter, quoting), list)
            or (has_escape(line) and fits(_parse([line], delimiter, escaping)))
        ):
            return False
        ahead.extend(itertools.islice(numbered, 0 if ahead else 1))
        are_paired = (line.count(quote) - line.count("\\" + quote)) % 2 == 0
        return not ahead or (tabs > 0 and ahead[-1][1].count("\t") == tabs) or are_paired

    while taken := ahead.pop() if ahead else next(numbered, None):
        number, line = taken
        if quote not in line and ("\\" not in line or not has_escape(line)):
            yield number, line.split(delimiter) if line.strip() else []
            continue
        if quotes_are_text(line):
            yield number, [_unwrapped(cell, quote) for cell in line.split(delimiter)]
            continue
        swallowed.clear()
        cells = _parse(itertools.chain([line], following()), delimiter, quoting)
        is_doubtful = (isinstance(cells, csv.Error) or len(cells) != width) and not fits(cells)
        may_try = is_doubtful and not quoting.has_escapes and number > tried_until
        if may_try and (has_escape(line) or any(has_escape(later) for _, later in swallowed)):
            quoting.has_escapes = fits(parse(line, escaping))
            tried_until = number + len(swallowed)  # keeps the time linear
            cells = parse(line, quoting)
        yield number, cells
        if recover and swallowed and isinstance(cells, csv.Error):
            if number >= reread_until:
                ahead += reversed(swallowed)
                reread_until = swallowed[-1][0]
            else:  # a second try for each would take quadratic time, so these are counted as lost
                yield from ((later, cells) for later, _ in swallowed)


def _unwrapped(cell: str, quote: str) -> str:
    return cell[1:-1] if cell.count(quote) == 2 and cell[0] == cell[-1] == quote else cell


def _parse(lines: Iterable[str], delimiter: str, quoting: _Quoting) -> list[str] | csv.Error:
    # The csv module would end a row at a stray carriage return.
    ended = (line.replace("\r", " ") + "\n" for line in lines)
    if quoting.has_escapes:  # the csv module would also drop the backslash of C:\dir
        escaped = f"\\{quoting.mark}{delimiter}"
        ended = (
            _BACKSLASHED.sub(lambda pair: "\\" * (pair[1] not in escaped) + pair[0], line) for line in ended
        )
    escape = "\\" if quoting.has_escapes else None
    try:
        return next(
            csv.reader(
                ended,
                delimiter=delimiter,
                quotechar=quoting.mark,
                escapechar=escape,
                strict=True,
                skipinitialspace=True,
            )
        )
    except csv.Error as error:
        return error


def _layout(opening: list[str], delimiter: str, known: set[str], has_header: bool) -> Dialect:
    quoting = _Quoting(_quote_mark(opening, delimiter))
    records = list(itertools.islice(_records(opening, delimiter, None, quoting), SAMPLE_ROWS))
    if records and isinstance(records[-1][1], csv.Error):  # the sample may end inside a cell
        records.pop()
    rows = [(n, cells) for n, cells in records if isinstance(cells, list) and any(map(str.strip, cells))]
    if not rows:
        return Dialect((0,), delimiter, 0, [])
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
    numeric = sum(is_figure(cell) for cells in regular for cell in cells) / max(1, len(regular) * len(header))
    # One name, directly above rows of words with a space after each comma, is a header and no title.
    is_prose = not (named or numeric) and all(cell.startswith(" ") for cell in header[1:])
    split &= not (is_prose and line == rows[0][0] + 1 and len(rows[0][1]) == 1)
    fit = (1, named, split, explained, tabbed, split and numeric, len(header))
    return Dialect(fit, delimiter, line, header)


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


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _looks_like_data(cells: list[str], known: set[str]) -> bool:
    if known.intersection(map(loose_name, cells)):
        return False
    has_prose = any(len(cell.split()) > 6 and not cell.rstrip().endswith("?") for cell in cells)
    return has_prose or (0 < len(cells) <= 3 and any(map(is_figure, cells)))
