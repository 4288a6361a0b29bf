"""Matrices in files: .npy, and the numeric columns of CSV, TSV, JSON Lines and Parquet."""

import contextlib
import io
import itertools
import math
import re
import reprlib
import warnings
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from embeddings.errors import EmbeddingsWarning, InputError
from embeddings.scoring.numerals import decimal_marks, looks_numeric, readings
from embeddings.storage.atomic import PathLike
from embeddings.storage.decoding import evident_encoding
from embeddings.storage.streams import is_plain_file, open_bytes
from embeddings.storage.table import Row, Table, loose_name
from embeddings.storage.tables import open_table

NPY_OPENING = b"\x93NUMPY"
_BATCH_CELLS = 1 << 18
_ROW_INDEX = re.compile(r"|Unnamed: \d+|__index_level_\d+__")  # what pandas and R write unasked


class Batch(NamedTuple):
    matrix: np.ndarray
    lines: Sequence[int]  # where each row stands in its file
    cells: dict[str, list[Any]]  # of the columns that were asked for beside the matrix


class ArrayTable(Table):
    """A .npy file. Like a CSV file without a header, it has the columns 1, 2, ..."""

    unit = "row"

    def __init__(self, source: PathLike, stream: io.BufferedReader) -> None:
        super().__init__(stream.name, "raise")
        try:
            array = np.load(source, "r") if is_plain_file(source) else np.load(io.BytesIO(stream.read()))
        except Exception as error:  # NumPy parses the header as Python, which can fail in many ways
            raise InputError(
                f"{self.name} is damaged, or holds Python objects ({error}). Save a numeric array again."
            ) from error
        if array.ndim not in (1, 2) or array.dtype.kind not in "biufU" or not array.dtype.itemsize:
            raise InputError(
                f"{self.name} holds {array.dtype} of shape {array.shape}, not a matrix of numbers."
            )
        if not array.size:
            raise InputError(f"{self.name} is empty: its shape is {array.shape}.")
        self.array = np.asarray(array).reshape(len(array), -1)
        self.columns = [str(position + 1) for position in range(self.array.shape[1])]
        self.sample = [dict(zip(self.columns, self.array[0].tolist(), strict=True))]

    def rows(self, columns: Sequence[str]) -> Iterator[Row]:
        positions = [int(column) - 1 for column in columns]
        return ((number, row[positions].tolist()) for number, row in enumerate(self.array, 1))


class NumberReader:
    """Reads a table's cells as numbers, and names the line and the column of one that is not."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.has_names = not all(column.isdigit() or not column for column in table.columns)
        shown = {column: decimal_marks(self._sample(column)) for column in table.columns}
        anywhere = set().union(*shown.values())
        self._marks = {column: marks or anywhere for column, marks in shown.items()}

    def numeric_columns(self, apart: Collection[str] = ()) -> list[str]:
        """Every column that holds numbers, but for those set apart and an unnamed row index."""
        candidates = [c for c in self.table.columns if c not in apart and not _ROW_INDEX.fullmatch(c)]
        if not self.table.sample:
            raise InputError(f"{self.table.name} has no rows.")
        numeric = [c for c in candidates if any(map(looks_numeric, self._sample(c)))]
        if not numeric:
            raise InputError(
                f"{self.table.name} has no columns of numbers to use. {self.table.describe_columns()}"
            )
        if len(set(numeric)) < len(numeric):
            self.table.find(max(numeric, key=numeric.count))  # raises, naming the repeated column
        if left_out := sorted(set(candidates) - set(numeric)):
            message = (
                f"{self.table.name}: left out the columns that hold no numbers, {reprlib.repr(left_out)}."
            )
            warnings.warn(message, EmbeddingsWarning, stacklevel=2)
        return numeric

    def select(self, names: Sequence[str] | None, apart: Collection[str] = ()) -> list[str]:
        """The columns that a model was fitted on, or all the numeric ones if either side has no names."""
        if names is None or not (self.has_names or all(map(str.isdigit, names))):
            return self.numeric_columns(apart)
        return [self.table.find(column) for column in source_columns(names, self.table.columns)]

    def names(self, columns: Sequence[str]) -> list[str]:
        """A name for each column of the matrix: a cell that holds a list gives several."""
        first = self.table.sample[0] if self.table.sample else {}
        return [
            name
            for column in columns
            for name in (
                [f"{column}[{i}]" for i in range(len(first[column]))]
                if isinstance(first.get(column), list)
                else [column]
            )
        ]

    def batches(self, columns: Sequence[str], beside: Sequence[str] = ()) -> Iterator[Batch]:
        width = len(self.names(columns))
        size = max(1, _BATCH_CELLS // max(1, width))
        if isinstance(self.table, ArrayTable) and self.table.array.dtype.kind != "U":
            yield from self._array_batches(self.table.array, columns, beside, size)
            return
        rows = self.table.rows([*columns, *beside])
        while taken := list(itertools.islice(rows, size)):
            matrix = self._matrix([(line, cells[: len(columns)]) for line, cells in taken], columns, width)
            others = {name: [cells[at] for _, cells in taken] for at, name in enumerate(beside, len(columns))}
            yield Batch(matrix, [line for line, _ in taken], others)

    def number(self, cell: Any, column: str, line: int) -> float:
        problem = "is not a finite number. Mend the cell, or leave out its row or column"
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

    def _matrix(self, rows: list[Row], columns: Sequence[str], width: int) -> np.ndarray:
        if not any("," in self._marks[column] for column in columns):
            with contextlib.suppress(TypeError, ValueError, OverflowError):  # the slow way will name the cell
                matrix = np.array([cells for _, cells in rows], np.float64).reshape(len(rows), width)
                if np.isfinite(matrix).all():
                    return matrix
        matrix = np.empty((len(rows), width))
        for position, (line, cells) in enumerate(rows):
            values = [
                self.number(item, column, line)
                for column, cell in zip(columns, cells, strict=True)
                for item in (cell if isinstance(cell, list) else [cell])
            ]
            if len(values) != width:
                raise InputError(
                    f"{self.table.place(line)} has {len(values):,} numbers, and the first row {width:,}."
                )
            matrix[position] = values
        return matrix

    def _array_batches(
        self, array: np.ndarray, columns: Sequence[str], beside: Sequence[str], size: int
    ) -> Iterator[Batch]:
        positions = [int(column) - 1 for column in columns]
        for start in range(0, len(array), size):
            block = array[start : start + size]
            matrix = block.take(positions, axis=1)  # indexing would give Fortran order
            for row, column in np.argwhere(~np.isfinite(matrix))[:1].tolist():
                self.number(matrix[row, column].item(), columns[column], start + row + 1)  # raises
            others = {name: block[:, int(name) - 1].tolist() for name in beside}
            yield Batch(matrix, range(start + 1, start + len(block) + 1), others)


@contextlib.contextmanager
def open_numbers(source: PathLike, wanted: Collection[str] = (), **options: Any) -> Iterator[NumberReader]:
    """`wanted` are names that may be in the header. `options` go to open_table."""
    with open_bytes(source) as stream:
        head = stream.peek()
        if head.startswith(NPY_OPENING):
            yield NumberReader(ArrayTable(source, stream))
            return
        options = _layout(head, stream.name) | options
        with open_table(source, wanted=wanted, stream=stream, **options) as table:
            if table.delimiter and options.get("header", True) and _is_a_row_of_data(table.columns):
                raise InputError(
                    f"{table.name} has a title above its numbers but no header. "
                    "Remove the title, or name the columns."
                )
            yield NumberReader(table)


def read_matrix(source: PathLike, names: Sequence[str] | None = None) -> tuple[np.ndarray, list[str] | None]:
    """The whole matrix, mapped where it can be, and the names of its columns if it has any."""
    with open_numbers(source, names or ()) as reader:
        if isinstance(reader.table, ArrayTable):
            return reader.table.array, None
        columns = reader.select(names)
        found = reader.names(columns)
        matrix = np.vstack([np.empty((0, len(found))), *(batch.matrix for batch in reader.batches(columns))])
        return matrix, found if reader.has_names else None


def source_columns(names: Sequence[str], present: Sequence[str]) -> list[str]:
    """The columns behind these names: one column of lists gives vector[0], vector[1], ..."""
    known = set(map(loose_name, present))
    return list(dict.fromkeys(n if loose_name(n) in known else re.sub(r"\[\d+\]$", "", n) for n in names))


def _layout(head: bytes, name: str) -> dict[str, Any]:
    """Matrices are often saved without a header, or under the column numbers 0, 1, ... as pandas does."""
    text = head.decode(evident_encoding(head) or "utf-8", "ignore").lstrip("\ufeff")
    text = re.sub(r'\A"?sep=."?\s', "", text, flags=re.IGNORECASE)  # Excel's way to name the separator
    lines = (line.strip() for line in text.splitlines() if line.strip(" \t,;|"))
    first, second = next(lines, ""), next(lines, "")
    cells = [cell for cell in re.split(r'[\s,;|"]+', first) if cell]
    if not cells or not all(looks_numeric(cell) or cell.lower() in ("nan", "inf", "-inf") for cell in cells):
        return {}
    if cells == [str(position) for position in range(len(cells))]:
        if first[0] in ',;"' or "." in second:
            return {"hints": cells}
        if len(cells) > 1:
            message = f"{name}: took the first line (0, 1, ...) for data. If it is a header, use names."
            warnings.warn(message, EmbeddingsWarning, stacklevel=2)
    # A semicolon or a tab is surely the separator, where a comma may be a decimal mark.
    delimiter = next((mark for mark in ";\t|, " if mark in first), None)
    return {"header": False, "delimiter": delimiter}


def _is_a_row_of_data(header: Sequence[str]) -> bool:
    named = [cell for cell in header if cell]
    return all(map(looks_numeric, named)) and named != [str(position) for position in range(len(named))]
