"""Results, a batch at a time, as CSV, TSV, JSON Lines, Parquet or .npy, to a file or standard output."""

import contextlib
import json
import os
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.lib.format import write_array_header_1_0

from embeddings._extras import require
from embeddings.errors import InputError, SettingError
from embeddings.io.magic_bytes import is_npy, is_parquet
from embeddings.io.output import open_output
from embeddings.io.streams import is_plain_file, open_file
from embeddings.io.tables.escaping import guard_cell

# A column's values are a list, or an array of floats with NaN for a gap. A matrix is one column of lists
# where the format has such.
Columns = list[tuple[str, Any]]

_COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz")
_JSON_SUFFIXES = (".jsonl", ".json", ".ndjson")
_UNWRITTEN_SUFFIXES = (".npy", ".npz", ".emb", ".bin", ".vec", ".pkl", ".xls", ".xlsx", ".zip", ".zst")
# The csv module leaves a carriage return bare, and a spreadsheet may split at another separator than ours.
_NEEDS_QUOTES = re.compile(r'["\r\n]|[,;\t] *[-=+@]')
_RECORD = b"embeddings.origin"
_CELLS_AT_ONCE = 1 << 16  # as text, a number takes over ten times its memory


@contextlib.contextmanager
def prediction_writer(
    path: str | None, as_json: bool, record: object = None
) -> Iterator[Callable[[Columns], None]]:
    """Yields a function that takes each batch as named columns. A file appears only once it is complete.

    Only Parquet has a place for the `record`, which is any data that JSON can hold.
    """
    name = Path((path or "").lower())
    suffix = Path(name.stem).suffix if name.suffix in _COMPRESSED_SUFFIXES else name.suffix
    if suffix in _UNWRITTEN_SUFFIXES:
        raise SettingError(
            f"A table cannot be written as {name.name}. End the name in .csv, .tsv, .jsonl or .parquet."
        )
    with open_output(path) if path else contextlib.nullcontext() as file:
        if file is not None and suffix == ".parquet":
            with contextlib.closing(_ParquetWriter(file, record)) as table:
                yield table.write
        else:
            as_json = suffix in _JSON_SUFFIXES or (as_json and suffix not in (".csv", ".tsv"))
            yield _TextWriter(file, None if as_json else "\t" if suffix == ".tsv" else ",").write


@contextlib.contextmanager
def array_writer(path: str, width: int, record: object) -> Iterator[Callable[[np.ndarray], object]]:
    """Yields a function that appends rows to a .npy file. The `record` follows them, as a second array."""
    with open_output(path) as file:
        if not file.seekable():
            raise SettingError(f"{path} is a stream, and a .npy file needs its length first. Write a table.")
        header = {"descr": "<f4", "fortran_order": False, "shape": (0, width)}
        write_array_header_1_0(file, header)
        start = file.tell()
        yield lambda rows: file.write(rows.astype("<f4", copy=False).tobytes())
        count = (file.tell() - start) // (4 * width)
        np.save(file, np.frombuffer(_RECORD + json.dumps(record).encode(), np.uint8))
        file.seek(0)  # NumPy pads a header so that the number of rows can grow in place
        write_array_header_1_0(file, header | {"shape": (count, width)})


def read_record(path: object) -> Any:
    """What the writers kept in a file. None for any other source."""
    if not (isinstance(path, str | os.PathLike) and is_plain_file(path)):
        return None
    with open_file(path) as file, contextlib.suppress(ValueError, EOFError):  # its reader reports any damage
        head = file.read(8)
        if is_parquet(head):
            schema = require("pyarrow.parquet", "parquet", "Parquet").read_schema(path)
            return json.loads((schema.metadata or {}).get(_RECORD, "null"))
        if is_npy(head):
            rows = np.load(path, "r")
            file.seek(rows.offset + rows.nbytes)
            if (data := np.load(file).tobytes()).startswith(_RECORD):
                return json.loads(data.removeprefix(_RECORD))
    return None


class _TextWriter:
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
        names, cells = [], []
        for name, values in columns:
            names += [f"{name}_{n}" for n in range(values.shape[1])] if _is_matrix(values) else [name]
            if isinstance(values, np.ndarray):  # NumPy prints float32's own digits, and no noise after them
                numbers = values.reshape(len(values), -1).T
                cells += np.where(np.isnan(numbers), "", numbers.astype(str)).tolist()
            else:
                cells.append([self._cell(value, delimiter) for value in values])
        header = [] if self._has_header else [[self._cell(name, delimiter) for name in names]]
        self._has_header = True
        return "".join((delimiter.join(row) or '""') + "\n" for row in (*header, *zip(*cells, strict=True)))

    def _cell(self, value: object, delimiter: str) -> str:
        if value is None or isinstance(value, int | float):
            return "" if value is None else str(value)
        text = guard_cell(str(value), one_line=self._file is None)
        needs_quotes = delimiter in text or _NEEDS_QUOTES.search(text)
        return '"' + text.replace('"', '""') + '"' if needs_quotes else text


class _ParquetWriter:
    def __init__(self, file: BinaryIO, record: object) -> None:
        self._arrow = require("pyarrow", "parquet", "Parquet")
        self._open = require("pyarrow.parquet", "parquet", "Parquet").ParquetWriter
        self._file, self._metadata = file, {_RECORD: json.dumps(record)} if record else None
        self._writer: Any = None

    def write(self, columns: Columns) -> None:
        arrays = [self._array(values) for _, values in columns]
        table = self._arrow.table(arrays, names=[name for name, _ in columns], metadata=self._metadata)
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
    names, lists = [name for name, _ in columns], []
    for _, values in columns:
        if isinstance(values, np.ndarray):
            values = np.where(np.isnan(values), np.array(None), values.astype(str).astype(float)).tolist()
        lists.append(values)
    rows = (dict(zip(names, row, strict=True)) for row in zip(*lists, strict=True))
    return "".join(json.dumps(row, default=str) + "\n" for row in rows)


def _is_matrix(values: object) -> bool:
    return getattr(values, "ndim", 1) == 2
