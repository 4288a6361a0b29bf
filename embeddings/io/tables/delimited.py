"""CSV and TSV: finding the header among the first lines, and checking each row against it."""

import collections
import csv
import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from embeddings._messages import advice, setting
from embeddings.errors import InputError
from embeddings.io.decoding import DOCUMENT_LIMIT
from embeddings.io.tables.cells import is_missing_mark, looks_numeric
from embeddings.io.tables.splitting import DELIMITERS, SPACES, Dialect, NumberedCells, Record, Split, fits
from embeddings.io.tables.table import SAMPLE_ROWS, Row, Table, loose_name, word_count
from embeddings.io.tables.totals import CLOSING_ROWS, is_named_total

_SAMPLE_LINES, _SAMPLE_CHARACTERS = 2000, 4_000_000
_TITLE_ROWS = 30
_FULL_TITLE_ROWS = 3  # as wide as the table. Further down, a wanted name is data
_UNSPLIT = "\x1f"  # for a table of one column: no text holds it


class DelimitedTable(Table):
    def __init__(
        self,
        lines: Iterator[str],
        name: str,
        on_error: str,
        delimiter: str | None,
        names: Collection[str],
        *,
        has_header: bool,
        is_tsv: bool,
        is_matrix: bool,
    ) -> None:
        """`names` may be in the header. A matrix may lack one, whatever `has_header` says."""
        super().__init__(name, on_error)
        csv.field_size_limit(max(csv.field_size_limit(), DOCUMENT_LIMIT))
        opening = _take_opening(lines)
        if opening and (declared := re.fullmatch(r'"?sep=([^"\r])"?\W*', opening[0], re.IGNORECASE)):
            delimiter, opening[0] = delimiter or declared[1], ""  # Excel's way to name it
        delimiters = [delimiter] if delimiter else list(DELIMITERS)
        if is_matrix and self._lacks_header(opening, has_header):
            has_header, delimiters = False, delimiters if delimiter else [*delimiters, SPACES]
        self._known = set(map(loose_name, names if has_header else ()))
        split = self._choose(opening, delimiters, delimiter or ("\t" if is_tsv else _UNSPLIT), has_header)
        self._dialect, self._is_matrix = split.dialect, is_matrix
        self.delimiter = "," if split.dialect.delimiter == _UNSPLIT else split.dialect.delimiter
        self._header_line, self._header = 0, [str(n + 1) for n in range(split.width if any(opening) else 0)]
        if has_header and split.rows:
            self._header_line, self._header = _named_header(split, self._known) or self._first_header(split)
            self._check_header(is_matrix)
        self.columns = [cell.strip() for cell in self._header]
        sampled = [
            (number, cells)
            for number, cells in _sampled(self._body(opening, self._header_line))
            if isinstance(cells, list) and fits(cells, len(self.columns))
        ]
        has_units = has_header and _opens_with_units(sampled, self._header_line)
        self._units = sampled.pop(0)[1] if has_units else []
        self.sample = [dict(zip(self.columns, cells, strict=False)) for _, cells in sampled]
        self._lines = itertools.chain(opening, lines)

    def rows(self, columns: Sequence[str]) -> Iterator[Row]:
        width, positions = len(self.columns), self.positions(columns)
        top = self._header_line + bool(self._units)
        if self._units:
            self.reject(top, self._units_reason(positions))
        last = collections.deque[NumberedCells](maxlen=CLOSING_ROWS)
        for number, cells in self._body(self._lines, top):
            if isinstance(cells, csv.Error):
                self.reject(number, f"a cell in quotes is not closed properly, or is too long ({cells})")
            elif len(cells) == width or fits(cells, width):
                last.append((number, cells))
                yield number, [cells[position] for position in positions]
            else:
                mark = self._dialect.delimiter
                shown = f"{mark.join(cells)[:40]!r} has {len(cells)} cells"
                self.reject(number, f"the row {shown} split at {mark!r}, and not {width}")
        for number, cells in last:
            if is_named_total(cells):
                raise self.totals_error(number)

    def _units_reason(self, positions: list[int]) -> str:
        name = self._units[positions[0]].strip() if positions and not self._is_matrix else ""
        as_header = f"; if it is the header, give {setting('text', name)}" if name[:1].isalpha() else ""
        found = f"{self._dialect.delimiter.join(self._units)[:40]!r} looks like units or a second header"
        return f"{found}, to be removed (if it is data, move it down{as_header})"

    def _body(self, lines: Iterable[str], top: int) -> Iterator[Record]:
        width = len(self.columns)
        repeated = self._header if top and width > 1 else None  # as in files that were joined end to end
        for number, cells in self._dialect.records(lines, width):
            if number <= top or cells == repeated:
                continue
            # A lone "" is how a table of one column writes an empty text, as against an empty row.
            if isinstance(cells, csv.Error) or any(map(str.strip, cells)) or (width == 1 and cells == [""]):
                yield number, cells

    def _choose(self, opening: list[str], delimiters: list[str], unsplit: str, has_header: bool) -> Split:
        """The first split whose header holds a wanted name, or else the most even, or else one column."""
        splits = [_split(opening, delimiter) for delimiter in delimiters]
        splits.sort(key=lambda split: split.merit, reverse=True)
        best, whole = splits[0], _split(opening, unsplit)._replace(width=1)
        if best.width == 1:
            return whole
        is_one_column = _is_one_column(best) if has_header else not best.is_even
        is_table = best.is_even and not is_one_column
        ruled_out = _data_and_titles(best) if is_table else set()
        for split in [*splits, whole] if is_table else [whole, *splits]:
            header = _named_header(split, self._known)
            if header and (split is best or header[0] not in ruled_out):
                return split
        if is_table or is_one_column:
            return best if is_table else whole
        as_lines = advice("format='lines'", "--input-format lines")
        raise InputError(
            f"The rows of {self.name} differ in their number of cells, and the first may be no header. "
            f"To read each line as a document, as for baskets, give {as_lines}. "
            f"If it is a table, name one of its columns, such as with {setting('text', ...)}."
        )

    def _first_header(self, split: Split) -> NumberedCells:
        """The first full row. In one column every row is full, so a title looks like a header."""
        at = _first_full(split)
        if split.width == 1 and len(split.rows) > at + 2:
            (top, [title, *_]), (line, [name, *_]), (below, _) = split.rows[at : at + 3]
            if line > top + 1 and below == line + 1 and len(name.split()) <= 2 and not looks_numeric(name):
                raise InputError(
                    f"{self.place(top)} stands apart, and may be a title or the header. Name the column, "
                    f"with {setting('text', name.strip())} or {setting('text', title.strip()[:60])}."
                )
        return split.rows[at]

    def _check_header(self, is_matrix: bool) -> None:
        names = [cell for cell in self._header if cell]
        if is_matrix and _are_positions(names):
            return
        if is_matrix and all(map(looks_numeric, names)):
            raise InputError(
                f"{self.name} has a title above its numbers but no header. "
                "Remove the title, or name the columns."
            )
        if self._known.isdisjoint(map(loose_name, names)) and _is_data(self._header):
            raise InputError(
                f"{self.place(self._header_line)} looks like data, where the names of the columns should be. "
                f"If there is no header, pass {setting('header', False)}: the columns are then 1, 2, ..."
            )

    def _lacks_header(self, opening: list[str], may_have_one: bool) -> bool:
        """Matrices are often saved without a header, or under the column numbers 0, 1, ... as pandas does."""
        lines = (line.strip() for line in opening if line.strip(" \t,;|"))
        first, second = next(lines, ""), next(lines, "")
        cells = re.findall(r'[^\s,;|"]+', first)
        if not all(looks_numeric(cell) or cell.lower() in ("nan", "inf", "-inf") for cell in cells):
            return False
        if may_have_one and cells and _are_positions(cells):
            if first[0] in ',;"' or "." in second:
                return False
            if len(cells) > 1:
                raise InputError(
                    f"The first line of {self.name} (0, 1, ...) may be data or the columns' numbers. "
                    f"If it is data, give {setting('header', False)}. If it is a header, remove it."
                )
        return True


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


def _split(opening: list[str], delimiter: str) -> Split:
    """Single quotes are tried where a cell opens with one. They win a tie if one does in most lines."""
    lines = [delimiter + line for line in opening[:SAMPLE_ROWS] if line]
    single, double = (sum(delimiter + quote in line for line in lines) for quote in "'\"")
    quotes = '"' if double or not single else "'\"" if 2 * single > len(lines) else "\"'"
    dialects = [Dialect(delimiter, quote) for quote in quotes]
    splits = [Split.of(dialect, _sampled(dialect.records(opening))) for dialect in dialects]
    return max(splits, key=lambda split: (split.evenness, -split.broken))


def _sampled(records: Iterator[Record]) -> list[Record]:
    """The opening may end inside a cell, whose lines are no rows."""

    def is_whole(record: Record) -> bool:
        return isinstance(record[1], list) or "unexpected end" not in str(record[1])

    return list(itertools.takewhile(is_whole, itertools.islice(records, SAMPLE_ROWS)))


def _named_header(split: Split, known: set[str]) -> NumberedCells | None:
    """The first row that holds a wanted name. Under a title, most rows below it must be as wide."""
    rows, first_full = [cells for _, cells in split.rows], _first_full(split)
    for at, cells in enumerate(rows[: min(first_full + _FULL_TITLE_ROWS + 1, _TITLE_ROWS)]):
        column = next((n for n, cell in enumerate(cells) if loose_name(cell) in known), None)
        if column is None or len(cells) < min(2, split.width):
            continue
        fitting = [fits(row, len(cells)) for row in rows[at + 1 :]]
        if at and 2 * sum(fitting) <= len(fitting):
            continue
        # Below a full row it may be a value that happens to be that word, which is apt to recur.
        others = (row[column] for row in rows if row != cells and len(row) > column)
        if at <= first_full or not (_is_data(cells) or cells[column] in others):
            return split.rows[at]
    return None


def _first_full(split: Split) -> int:
    """The place of the first row that fills the table's width. What stands above it is a title."""
    rows = split.rows
    first = next((at for at, (_, cells) in enumerate(rows[:_TITLE_ROWS]) if _is_full(cells, split.width)), 0)
    if len(rows) > first + 2 and rows[first + 1][0] > rows[first][0] + 1:  # one that stands apart may be full
        names, data = rows[first + 1][1], rows[first + 2][1]
        first += len(names) == split.width and not _is_data(names) and _is_data(data)
    return first


def _is_full(cells: list[str], width: int) -> bool:
    """A title that is padded to the table's width fills one cell. pandas leaves its index without a name."""
    return len(cells) >= width and sum(bool(cell.strip()) for cell in cells) >= min(2, width - (not cells[0]))


def _data_and_titles(split: Split) -> set[int]:
    """The lines that cannot be a header under another delimiter: this one's rows, and what stands apart."""
    top, lines = split.rows[_first_full(split)][0], {line for line, _ in split.rows}
    data = {line for line, cells in split.rows if line > top and len(cells) == split.width}
    return data | {line for line in lines if line + 1 not in lines}


def _is_one_column(split: Split) -> bool:
    """Whether one name stands above prose, in which a space follows each comma or semicolon."""
    (top, name), *below = split.rows
    if len(name) > 1 or (split.is_even and below[0][0] > top + 1):  # the latter is a title
        return False
    cut = [cells for _, cells in below if len(cells) > 1]
    if any(name[0] == cell.strip() for cells in cut for cell in cells):  # it is a basket of one item
        return False
    unlike_prose = sum(not cells[1].startswith(" ") or any(map(looks_numeric, cells)) for cells in cut)
    return 4 * unlike_prose <= len(split.rows)


def _is_data(cells: list[str]) -> bool:
    if any(len(cell.split()) > 6 and not cell.rstrip().endswith("?") for cell in cells):
        return True
    if len(cells) <= 3:
        return any(map(looks_numeric, cells))
    # A wide header may name columns by years, but opens with a number only if it counts them off.
    return looks_numeric(cells[0]) and cells[:3] != ["0", "1", "2"]


def _opens_with_units(rows: list[NumberedCells], header_line: int) -> bool:
    """Whether the line under the header has only short names that do not recur, one of them above numbers."""
    if len(rows) < 3 or rows[0][0] != header_line + 1:
        return False
    if any(looks_numeric(cell) or cell.strip()[:1].isdigit() or word_count(cell) > 2 for cell in rows[0][1]):
        return False
    columns = zip(*(map(str.strip, cells) for _, cells in rows), strict=False)
    named = [(top, set(filter(None, below))) for top, *below in columns if top and not is_missing_mark(top)]
    recurs = any(top in below for top, below in named)
    return not recurs and any(below and all(map(looks_numeric, below)) for _, below in named)


def _are_positions(cells: list[str]) -> bool:
    return cells == [str(position) for position in range(len(cells))]
