"""Writing results a batch at a time as CSV, TSV, JSON Lines or Parquet, to a file or to standard output."""

import contextlib
import csv
import io
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from embeddings._extras import require
from embeddings.cli.output import printable
from embeddings.errors import InputError, SettingError

# A column's values are a list, or an array of floats with NaN for a gap. A matrix is one column of lists
# where the format has such.
Columns = list[tuple[str, Any]]

_COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz")
_JSON_SUFFIXES = (".jsonl", ".json", ".ndjson")
_UNWRITTEN_SUFFIXES = (".npy", ".npz", ".emb", ".bin", ".vec", ".pkl", ".xls", ".xlsx", ".zip", ".zst")
_FORMULA_OPENINGS = ("=", "+", "-", "@", "\t", "\r")
_CELLS_AT_ONCE = 1 << 16  # as text, a number takes over ten times its memory


@contextlib.contextmanager
def prediction_writer(path: str | None, as_json: bool) -> Iterator[Callable[[Columns], None]]:
    """Yields a function that takes each batch as named columns. A file appears only once it is complete."""
    from embeddings.formats.files import open_output

    name = Path((path or "").lower())
    suffix = Path(name.stem).suffix if name.suffix in _COMPRESSED_SUFFIXES else name.suffix
    if suffix in _UNWRITTEN_SUFFIXES:
        raise SettingError(
            f"A table cannot be written as {name.name}. End the name in .csv, .tsv, .jsonl or .parquet."
        )
    with open_output(path) if path else contextlib.nullcontext() as file:
        if file is not None and suffix == ".parquet":
            with contextlib.closing(_ParquetTable(file)) as table:
                yield table.write
        else:
            as_json = suffix in _JSON_SUFFIXES or (as_json and suffix not in (".csv", ".tsv"))
            yield _TextTable(file, None if as_json else "\t" if suffix == ".tsv" else ",").write


class _TextTable:
    def __init__(self, file: BinaryIO | None, delimiter: str | None) -> None:
        """Without a file it writes to standard output, and without a delimiter JSON Lines."""
        self._file, self._delimiter, self._has_header = file, delimiter, False

    def write(self, columns: Columns) -> None:
        width = sum(values.shape[1] if _is_matrix(values) else 1 for _, values in columns)
        step = max(1, _CELLS_AT_ONCE // width)
        for start in range(0, len(columns[0][1]), step):
            part = [(name, values[start : start + step]) for name, values in columns]
            text = self._delimited(part, self._delimiter) if self._delimiter else _json_lines(part)
            if self._file is None:
                sys.stdout.write(text)
            else:
                self._file.write(text.encode("utf-8", "backslashreplace"))

    def _delimited(self, columns: Columns, delimiter: str) -> str:
        import numpy as np

        names, cells = [], []
        for name, values in columns:
            names += [f"{name}_{n}" for n in range(values.shape[1])] if _is_matrix(values) else [name]
            if isinstance(values, np.ndarray):  # NumPy prints float32's own digits, and no noise after them
                numbers = values.reshape(len(values), -1).T
                cells += np.where(np.isnan(numbers), "", numbers.astype(str)).tolist()
            else:
                cells.append(self._guarded(values))
        text = io.StringIO()
        writer = csv.writer(text, delimiter=delimiter, lineterminator="\n")
        if not self._has_header:
            writer.writerow(self._guarded(names))
            self._has_header = True
        writer.writerows(zip(*cells, strict=True))
        return text.getvalue()

    def _guarded(self, cells: Sequence[Any]) -> list[Any]:
        return [_as_text(cell, self._file is None) if isinstance(cell, str) else cell for cell in cells]


class _ParquetTable:
    def __init__(self, file: BinaryIO) -> None:
        self._arrow = require("pyarrow", "parquet", "Parquet")
        self._open = require("pyarrow.parquet", "parquet", "Parquet").ParquetWriter
        self._file = file
        self._writer: Any = None

    def write(self, columns: Columns) -> None:
        arrays = [self._array(values) for _, values in columns]
        table = self._arrow.table(arrays, names=[name for name, _ in columns])
        self._writer = self._writer or self._open(self._file, table.schema)
        try:
            table = table.cast(self._writer.schema)
        except self._arrow.ArrowException as error:
            raise InputError(
                f"A column changes its type midway, which Parquet cannot hold ({error}). Write .jsonl."
            ) from error
        self._writer.write_table(table)

    def close(self) -> None:
        if self._writer is not None:
            self._writer.close()

    def _array(self, values: Any) -> Any:
        arrow = self._arrow
        if _is_matrix(values):
            return arrow.FixedSizeListArray.from_arrays(arrow.array(values.reshape(-1)), values.shape[1])
        with contextlib.suppress(arrow.ArrowException, OverflowError, UnicodeError):
            if not arrow.types.is_null((array := arrow.array(values, from_pandas=True)).type):
                return array
        texts = [None if cell is None else str(cell).encode("utf-8", "backslashreplace") for cell in values]
        return arrow.array(texts, arrow.string())


def _json_lines(columns: Columns) -> str:
    import numpy as np

    names = [name for name, _ in columns]
    lists = (
        np.where(np.isnan(v), np.array(None), v.astype(str).astype(float)).tolist()
        if isinstance(v, np.ndarray)
        else v
        for _, v in columns
    )
    rows = (dict(zip(names, row, strict=True)) for row in zip(*lists, strict=True))
    return "".join(json.dumps(row, default=str) + "\n" for row in rows)


def _is_matrix(values: Any) -> bool:
    return getattr(values, "ndim", 1) == 2


def _as_text(cell: str, for_terminal: bool) -> str:
    """A spreadsheet would run a cell that opens like a formula, unless an apostrophe comes first."""
    is_formula = cell.startswith(_FORMULA_OPENINGS) and not cell[1:].replace(".", "", 1).isdigit()
    cell = "'" + cell if is_formula else cell
    return printable(cell) if for_terminal else cell
