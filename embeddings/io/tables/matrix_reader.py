"""A table's rows as a matrix, a batch at a time: its numbers, or a vector for each of its texts."""

import contextlib
import functools
import itertools
import logging
import math
import re
import reprlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from embeddings._messages import warn
from embeddings._types import PathLike
from embeddings.errors import InputError
from embeddings.io.tables.cells import (
    BadCellError,
    cell_text,
    decimal_marks,
    label_text,
    looks_numeric,
    readings,
)
from embeddings.io.tables.open_table import DETECTED, ArrayTable, ReadOptions, open_table
from embeddings.io.tables.table import (
    TEXT_NAMES,
    Row,
    Table,
    choose_text_column,
    loose_name,
    word_count,
)
from embeddings.io.tables.totals import row_of_sums

logger = logging.getLogger(__name__)

Embed = Callable[[Sequence[Any]], np.ndarray]  # from texts or token lists to a row for each
_BATCH_CELLS = 1 << 18
_BATCH_TEXTS, _BATCH_CHARACTERS = 8192, 8_000_000
_ROW_INDEX = re.compile(r"|Unnamed: \d+|__index_level_\d+__")  # what pandas and R write unasked
_ROW_NAMES = ("id", "row", "tag")  # in a sorted table they would tell the label


class NumberBatch(NamedTuple):
    matrix: np.ndarray
    lines: Sequence[int]  # where each row stands in its file
    cells: dict[str, list[Any]]  # of the columns that were asked for beside the matrix


class Rows:
    """The columns in `sources` give the matrix, and those `beside` it are read along with them.

    A cell that cannot be read is an error that names its line and its column.
    """

    def __init__(self, table: Table, beside: Sequence[str] = (), embed: Embed | None = None) -> None:
        if not table.columns:
            raise InputError(f"{table.name} has no rows.")
        self.table, self._embed, self.holds_texts = table, embed, embed is not None
        self.sources: list[str] = []
        self.left_out_words: dict[str, float] = {}  # the mean in a cell, for each column without numbers
        self.beside = list(dict.fromkeys(map(table.find, beside)))
        self.has_names = not all(column.isdigit() or not column for column in table.columns)

    def select(self, names: Sequence[str] | None) -> None:
        """Take the columns that a model was fitted on, or all numeric ones if either side has no names."""
        if names is None or not (self.has_names or all(map(str.isdigit, names))):
            self.sources = self._numeric_columns()
        else:
            self.sources = [self.table.find(column) for column in source_columns(names, self.table.columns)]

    def names(self) -> list[str]:
        """A name for each column of the matrix: a cell that holds a list gives several."""
        first = self.table.sample[0] if self.table.sample else {}
        names = []
        for column in self.sources:
            cell = first.get(column)
            names += [f"{column}[{i}]" for i in range(len(cell))] if isinstance(cell, list) else [column]
        return names

    def batches(self) -> Iterator[NumberBatch]:
        """A row of totals shows only where one batch holds the table, as it does most spreadsheets."""
        return (batch if n else self._without_totals(batch) for n, batch in enumerate(self._batches()))

    def whole(self, skips_totals: bool = True) -> NumberBatch:
        batches = list(self._batches())
        if not batches:
            raise InputError(f"{self.table.name} has no rows.")
        cells = {name: [cell for batch in batches for cell in batch.cells[name]] for name in self.beside}
        lines = [line for batch in batches for line in batch.lines]
        joined = NumberBatch(np.vstack([batch.matrix for batch in batches]), lines, cells)
        return self._without_totals(joined, skips_totals)

    def cells(self, batch: NumberBatch, name: str) -> list[Any]:
        return batch.cells[self.table.find(name)]

    def names_of(self, batch: NumberBatch, tags: Sequence[str], first: int) -> list[tuple[str, Any]]:
        """The columns by which output rows are known: their `tags`, or else their numbers from `first`."""
        copied: list[tuple[str, Any]] = [(self.table.find(name), self.cells(batch, name)) for name in tags]
        return copied or [("row", range(first, first + len(batch.lines)))]

    def numbers(self, batch: NumberBatch, name: str, wanted: Iterable[object] | None = None) -> np.ndarray:
        """A column as numbers; 0 in the rows where `wanted` is false."""
        column, wanted = self.table.find(name), [True] * len(batch.lines) if wanted is None else wanted
        rows = zip(batch.cells[column], batch.lines, wanted, strict=True)
        return np.array([self._number(cell, column, line) if use else 0.0 for cell, line, use in rows])

    def labels(self, batch: NumberBatch, name: str) -> list[str]:
        """A column as text, spelled alike whichever format held it. A missing label is empty."""
        for cell, line in zip(cells := self.cells(batch, name), batch.lines, strict=True):
            if isinstance(cell, list | dict):
                raise InputError(
                    f"{self.table.place(line)}: {reprlib.repr(cell)} is not one label. A dense model takes "
                    "one on each row, and a text classifier several."
                )
        return [label_text(cell) for cell in cells]

    def weights(self, batch: NumberBatch, name: str | None) -> np.ndarray:
        weights = np.ones(len(batch.lines)) if name is None else self.numbers(batch, name)
        if weights[least := int(weights.argmin())] < 0:
            raise InputError(f"{self.table.place(batch.lines[least])}: a weight cannot be negative.")
        return weights

    def _batches(self) -> Iterator[NumberBatch]:
        yield from self._text_batches(self._embed) if self._embed else self._number_batches()
        self.table.warn_of_skipped()

    def _without_totals(self, batch: NumberBatch, may_skip: bool = False) -> NumberBatch:
        if self._embed or (row := row_of_sums(batch.matrix)) is None:
            return batch
        if not may_skip or row < -1:
            raise self.table.totals_error(batch.lines[row])
        warn(f"Skipped {self.table.place(batch.lines[row])}, a row of totals: it is the sum of the others.")
        kept = slice(-1) if row else slice(1, None)
        cells = {name: column[kept] for name, column in batch.cells.items()}
        return NumberBatch(batch.matrix[kept], batch.lines[kept], cells)

    @functools.cached_property
    def _marks(self) -> dict[str, set[str]]:
        """The decimal marks that each column's sample shows, or else those that any does."""
        shown = {column: decimal_marks(self._sample(column)) for column in self.table.columns}
        anywhere = set().union(*shown.values())
        return {column: marks or anywhere for column, marks in shown.items()}

    def _numeric_columns(self) -> list[str]:
        """Every column that holds numbers, but for those read beside and those that name the rows."""
        candidates = [c for c in self.table.columns if c not in self.beside and not _ROW_INDEX.fullmatch(c)]
        if not self.table.sample:
            raise InputError(f"{self.table.name} has no rows.")
        numeric = [c for c in candidates if any(map(looks_numeric, self._sample(c)))]
        numeric = [c for c in numeric if loose_name(c) not in _ROW_NAMES]
        if not numeric:
            raise InputError(
                f"{self.table.name} has no columns of numbers to use. {self.table.describe_columns()}"
            )
        if left_out := sorted(set(candidates) - set(numeric)):
            warn(f"{self.table.name}: left out the columns of text or ids, {reprlib.repr(left_out)}.")
        self.left_out_words = {
            c: sum(map(word_count, self._sample(c))) / len(self.table.sample) for c in left_out
        }
        return list(map(self.table.find, numeric))  # which refuses a repeated name

    def _text_batches(self, embed: Embed) -> Iterator[NumberBatch]:
        taken, texts, size = [], [], 0
        for line, cells in self.table.rows([*self.sources, *self.beside]):
            try:
                texts.append(cell_text(cells, self.sources))
            except BadCellError as error:
                self.table.reject(line, str(error))
                continue
            taken.append((line, cells))
            size += len(texts[-1])
            if len(texts) == _BATCH_TEXTS or size > _BATCH_CHARACTERS:
                yield self._batch(embed(texts), taken)
                taken, texts, size = [], [], 0
        if taken:
            yield self._batch(embed(texts), taken)

    def _number_batches(self) -> Iterator[NumberBatch]:
        width = len(self.names())
        size = max(1, _BATCH_CELLS // max(1, width))
        if isinstance(self.table, ArrayTable) and self.table.array.dtype.kind != "U":
            yield from self._array_batches(self.table.array, size)
            return
        rows = self.table.rows([*self.sources, *self.beside])
        while taken := list(itertools.islice(rows, size)):
            numbers = [(line, cells[: len(self.sources)]) for line, cells in taken]
            yield self._batch(self._matrix(numbers, width), taken)

    def _batch(self, matrix: np.ndarray, rows: list[Row]) -> NumberBatch:
        beside = enumerate(self.beside, len(self.sources))
        others = {name: [cells[at] for _, cells in rows] for at, name in beside}
        return NumberBatch(matrix, [line for line, _ in rows], others)

    def _number(self, cell: Any, column: str, line: int) -> float:
        problem = "is not a finite number. Fix the cell, or leave out its row or column"
        if isinstance(cell, str):
            values, marks = readings(cell), self._marks.get(column, set())
            # With nothing to go by, 1.234 is what programs write. 1,234 could be either.
            allowed = marks or ({"."} if "," not in cell else {".", ","})
            possible = {value for mark, value in values.items() if mark in allowed}
            if values and len(possible) != 1:
                problem = "may have a decimal or a thousands separator. Write numbers plainly, like 1234.5"
            value = possible.pop() if len(possible) == 1 else math.nan
        else:
            value = math.nan
            with contextlib.suppress(TypeError, OverflowError):
                value = float(cell)
        if not math.isfinite(value):
            shown = "an empty cell" if cell is None or cell == "" else reprlib.repr(cell)
            raise InputError(f"{self.table.place(line)}, column {column!r}: {shown} {problem}.")
        return value

    def _sample(self, column: str) -> Iterator[Any]:
        return (row.get(column) for row in self.table.sample)

    def _matrix(self, rows: list[Row], width: int) -> np.ndarray:
        if not any("," in self._marks[column] for column in self.sources):
            with contextlib.suppress(TypeError, ValueError, OverflowError):  # the slow way will name the cell
                matrix = np.array([cells for _, cells in rows], np.float64).reshape(len(rows), width)
                if np.isfinite(matrix).all():
                    return matrix
        matrix = np.empty((len(rows), width))
        for position, (line, cells) in enumerate(rows):
            values = [
                self._number(item, column, line)
                for column, cell in zip(self.sources, cells, strict=True)
                for item in (cell if isinstance(cell, list) else [cell])
            ]
            if len(values) != width:
                raise InputError(
                    f"{self.table.place(line)} has {len(values):,} numbers, and the first row {width:,}."
                )
            matrix[position] = values
        return matrix

    def _array_batches(self, array: np.ndarray, size: int) -> Iterator[NumberBatch]:
        positions = self.table.positions(self.sources)
        for start in range(0, len(array), size):
            block = array[start : start + size]
            matrix = block.take(positions, axis=1)  # indexing would give Fortran order
            for row, column in np.argwhere(~np.isfinite(matrix))[:1].tolist():
                self._number(matrix[row, column].item(), self.sources[column], start + row + 1)  # raises
            others = {name: block[:, int(name) - 1].tolist() for name in self.beside}
            yield NumberBatch(matrix, range(start + 1, start + len(block) + 1), others)


@contextlib.contextmanager
def number_rows(
    source: PathLike, options: ReadOptions, names: Sequence[str] | None, beside: Sequence[str]
) -> Iterator[Rows]:
    """The columns of `names`, or else every numeric one that is not read `beside`."""
    with open_table(source, options, [*beside, *(names or ())], holds="numbers") as table:
        rows = Rows(table, beside)
        rows.select(names)
        if names is None and rows.has_names:  # a column of ids among them would otherwise go unnoticed
            logger.info("Taking the numbers from the columns %s.", reprlib.repr(rows.sources))
        yield rows


@contextlib.contextmanager
def text_rows(
    source: PathLike,
    options: ReadOptions,
    text: Sequence[str],
    beside: Sequence[str],
    embed: Embed,
    usual: Sequence[str] = (),
) -> Iterator[Rows]:
    """The texts of a table or of plain lines. `usual` columns are taken where `text` names none."""
    with open_table(source, options, [*text, *beside], [*TEXT_NAMES, *usual], holds="texts") as table:
        rows = Rows(table, beside, embed)
        if not text and usual and set(usual) <= set(table.columns):
            text = usual
        rows.sources = [table.find(name) for name in text or [choose_text_column(table, beside)]]
        yield rows


def holds_more_words(table: Table, beside: Sequence[str]) -> bool:
    """Whether the first rows are texts: with no numbers to fit on, or with fewer than one cell's words."""
    taken, numeric, words = set(map(loose_name, beside)).union(_ROW_NAMES), 0.0, 0.0
    for column in table.columns:
        cells = [row.get(column) for row in table.sample]
        if loose_name(column) in taken or _ROW_INDEX.fullmatch(column) or not cells:
            continue
        if 2 * sum(map(_holds_numbers, cells)) > len(cells):
            numeric += max(1, word_count(cells[0]))
        else:
            words = max(words, sum(map(word_count, cells)) / len(cells))
    return words > max(3, numeric) if numeric else words > 0


def _holds_numbers(cell: object) -> bool:
    """It may be a list of them, or a whole line."""
    parts = re.split(r"[\s,;]+", cell.strip(), maxsplit=10)[:10] if isinstance(cell, str) else [cell]
    return looks_numeric(cell) or all(map(looks_numeric, parts))


def read_matrix(source: PathLike, names: Sequence[str] | None = None) -> tuple[np.ndarray, list[str] | None]:
    """The whole matrix, mapped where it can be, and the names of its columns if it has any."""
    with open_table(source, DETECTED, names or (), holds="numbers") as table:
        if isinstance(table, ArrayTable):
            return table.array, None
        rows = Rows(table)
        rows.select(names)
        if not table.sample:  # named columns, and nothing to score
            return np.empty((0, len(rows.sources))), rows.sources
        return rows.whole(skips_totals=False).matrix, rows.names() if rows.has_names else None


def source_columns(names: Sequence[str], present: Sequence[str]) -> list[str]:
    """The columns behind these names: one column of lists gives vector[0], vector[1], ..."""
    known = set(map(loose_name, present))
    return list(dict.fromkeys(n if loose_name(n) in known else re.sub(r"\[\d+\]$", "", n) for n in names))
