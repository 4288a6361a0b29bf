"""Tables whose cells have types: JSON Lines, Parquet and pandas."""

import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Any

from embeddings._extras import require
from embeddings.errors import InputError
from embeddings.storage.decoding import check_size
from embeddings.storage.table import SAMPLE_ROWS, Row, Table, loose_name

_BARE_COLUMN = "text"  # of lines that hold a string or a list rather than an object
_BATCH_ROWS = 1024


class JsonTable(Table):
    def __init__(self, lines: Iterator[str], name: str, on_error: str) -> None:
        super().__init__(name, on_error)
        records = self._records(lines)
        opening = list(itertools.islice(records, SAMPLE_ROWS))
        self.sample = [record for _, record in opening]
        self.columns = list(dict.fromkeys(itertools.chain.from_iterable(self.sample)))
        self._all = itertools.chain(opening, records)

    def rows(self, columns: Sequence[str]) -> Iterator[Row]:
        for number, record in self._all:
            try:
                cells = [record[column] for column in columns]
            except KeyError:
                loose = {loose_name(key): value for key, value in record.items()}
                if missing := [column for column in columns if loose_name(column) not in loose]:
                    self.reject(number, f"the object has no field {missing[0]!r}")
                    continue
                cells = [loose[loose_name(column)] for column in columns]
            yield number, cells

    def _records(self, lines: Iterator[str]) -> Iterator[tuple[int, dict[str, Any]]]:
        for number, value in self._values(lines):
            if isinstance(value, str | list):
                yield number, {_BARE_COLUMN: value}
            elif not isinstance(value, dict):
                self.reject(number, f"{value!r} is not a JSON object, string or list")
            elif value:
                yield number, value

    def _values(self, lines: Iterator[str]) -> Iterator[tuple[int, Any]]:
        is_first = True
        for number, line in enumerate(lines, 1):
            if not line or line.isspace():
                continue
            if is_first and _opens_array(line):
                yield from self._array(number, itertools.chain([line], lines))
                return
            is_first = False
            try:
                value = json.loads(line, strict=False)
            except (ValueError, RecursionError) as error:
                reason = getattr(error, "msg", error)
                self.reject(number, f"the line {line[:40]!r} is not one whole JSON value ({reason})")
            else:
                yield number, value

    def _array(self, first_line: int, lines: Iterable[str]) -> Iterator[tuple[int, Any]]:
        held, size = ["\n" * (first_line - 1)], 0
        for line in lines:
            held.append(line + "\n")
            size += len(line) + 1
            check_size(size, f"{self.name}, which is one JSON array and not JSON Lines,")
        try:
            items = json.loads("".join(held), strict=False)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{self.name} opens a JSON array, and is not valid JSON: {error}.") from None
        self.unit = "item"
        return enumerate(items, 1)


def _opens_array(line: str) -> bool:
    opening = "".join(line[:1000].split())
    return opening == "[" or opening.startswith(("[{", "[["))


class ParquetTable(Table):
    unit = "row"

    def __init__(self, file: IO[bytes], name: str, on_error: str, groups: tuple[int, int] | None) -> None:
        super().__init__(name, on_error)
        parquet = require("pyarrow.parquet", "parquet", f"Reading {name}")
        self._failures = (OSError, require("pyarrow", "parquet", f"Reading {name}").ArrowException)
        try:
            self._file = parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        except self._failures as error:
            raise self._damaged(error) from error
        metadata = self._file.metadata
        self.group_rows = [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)]
        self._groups = range(*groups or (len(self.group_rows),))
        self.columns = self._file.schema_arrow.names
        opening = next(self._batches(None, SAMPLE_ROWS), None)
        self.sample = [] if opening is None else opening.to_pylist()

    def rows(self, columns: Sequence[str]) -> Iterator[Row]:
        numbers = itertools.count(sum(self.group_rows[: self._groups.start]) + 1)
        for batch in self._batches(list(dict.fromkeys(columns)), _BATCH_ROWS):
            for cells in zip(*(batch.column(column).to_pylist() for column in columns), strict=True):
                yield next(numbers), list(cells)

    def _batches(self, columns: list[str] | None, size: int) -> Iterator[Any]:
        try:
            for group in self._groups:
                yield from self._file.iter_batches(size, [group], columns, use_threads=False)
        except self._failures as error:
            raise self._damaged(error) from error

    def _damaged(self, error: Exception) -> InputError:
        return InputError(f"{self.name} is damaged, or is not Parquet: {error} Copy or write it again.")


class FrameTable(Table):
    """A pandas DataFrame. A named index counts as a column."""

    unit = "row"

    def __init__(self, frame: Any, on_error: str) -> None:
        super().__init__("the DataFrame", on_error)
        if any(name is not None and name not in frame.columns for name in frame.index.names):
            frame = frame.reset_index(allow_duplicates=True)
        self._frame = frame
        self.columns = [str(column) for column in frame.columns]
        opening = itertools.islice(self._rows(range(len(self.columns))), SAMPLE_ROWS)
        self.sample = [dict(zip(self.columns, cells, strict=True)) for _, cells in opening]

    def rows(self, columns: Sequence[str]) -> Iterator[Row]:
        return self._rows([self.columns.index(column) for column in columns])

    def _rows(self, positions: Sequence[int]) -> Iterator[Row]:
        for start in range(0, len(self._frame), _BATCH_ROWS):
            series = [self._frame.iloc[start : start + _BATCH_ROWS, position] for position in positions]
            cells = [part.astype(object).where(part.notna(), None).tolist() for part in series]
            yield from enumerate(map(list, zip(*cells, strict=True)), start)
