"""Tables that need no splitting into cells: plain lines, JSON, pandas and NumPy."""

import collections
import io
import itertools
import json
import logging
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from embeddings.errors import InputError
from embeddings.io.decoding import check_size
from embeddings.io.streams import Source, is_plain_file
from embeddings.io.tables.table import (
    BATCH_ROWS,
    CLOSING_ROWS,
    SAMPLE_ROWS,
    Row,
    Table,
    loose_name,
    word_count,
)

_logger = logging.getLogger(__name__)
_BARE_COLUMN = "text"  # of lines that hold a string or a list rather than an object
_DECODER = json.JSONDecoder(strict=False)
_NOT_BLANK = re.compile(r"\S")
_LABEL_MARK = "__label__"
LABELLED_LINE = re.compile(rf"\s*{_LABEL_MARK}(\S+)(.*)", re.DOTALL)


class _RecordTable(Table):
    """Lines that each give named fields."""

    def __init__(self, records: Iterator[tuple[int, dict[str, Any]]], name: str, on_error: str) -> None:
        super().__init__(name, on_error)
        opening = list(itertools.islice(records, SAMPLE_ROWS))
        self.sample = [record for _, record in opening]
        self.columns = list(dict.fromkeys(itertools.chain.from_iterable(self.sample)))
        self._all = itertools.chain(opening, records)

    def rows(self, columns: Sequence[str]) -> Iterator[Row]:
        last = collections.deque[tuple[int, dict[str, Any]]](maxlen=CLOSING_ROWS)
        for numbered in self._all:
            last.append(numbered)
            number, record = numbered
            try:
                cells = [record[column] for column in columns]
            except KeyError:
                loose = {loose_name(key): value for key, value in record.items()}
                if missing := [column for column in columns if loose_name(column) not in loose]:
                    self.reject(number, f"the object has no field {missing[0]!r}")
                    continue
                cells = [loose[loose_name(column)] for column in columns]
            yield number, cells
        self.look_for_totals((number, list(record.values())) for number, record in last)


class LineTable(_RecordTable):
    """A text a line, as the column "text". fastText's `__label__NAME` at its start gives "label"."""

    def __init__(self, lines: Iterator[str], name: str, on_error: str, is_marked: bool) -> None:
        records = self._marked(lines) if is_marked else enumerate(({"text": line} for line in lines), 1)
        super().__init__(records, name, on_error)
        self.columns = ["label", "text"] if is_marked else ["text"]

    def _marked(self, lines: Iterator[str]) -> Iterator[tuple[int, dict[str, str]]]:
        for number, line in enumerate(lines, 1):
            label, text = parts.groups() if (parts := LABELLED_LINE.match(line)) else ("", line)
            if _LABEL_MARK in text:
                self.reject(number, "a line may have one label, at its start")
            elif line.strip():
                yield number, {"label": label, "text": text}


class JsonTable(_RecordTable):
    """JSON Lines, or else one JSON document that holds the rows."""

    def __init__(
        self, lines: Iterator[str], name: str, on_error: str, names: Collection[str], is_part: bool
    ) -> None:
        """`names` may be columns. A part of a file `is_part`, and is known to be JSON Lines."""
        self._known = set(map(loose_name, names))
        numbered = ((number, line) for number, line in enumerate(lines, 1) if line and not line.isspace())
        super().__init__(self._records(numbered, is_part), name, on_error)

    def _records(
        self, lines: Iterator[tuple[int, str]], is_part: bool
    ) -> Iterator[tuple[int, dict[str, Any]]]:
        for number, value in self._each_line(lines) if is_part else self._values(lines):
            if isinstance(value, str | list):
                yield number, {_BARE_COLUMN: value}
            elif not isinstance(value, dict):
                self.reject(number, f"{value!r} is not a JSON object, string or list")
            elif value:
                yield number, value

    def _values(self, lines: Iterator[tuple[int, str]]) -> Iterator[tuple[int, Any]]:
        opening = list(itertools.islice(lines, 2))
        lines = itertools.chain(opening, lines)
        if opening and _opens_document(*(line for _, line in opening)):
            values = self._document(lines)
        else:
            numbered = self._each_line(lines)
            if len(opening) != 1:
                return numbered
            if not (values := [value for _, value in numbered]):
                return iter(())
        rows = _rows_in(values[0], self._known) if len(values) == 1 else None
        if rows is None and len(opening) == 1:
            return enumerate(values, opening[0][0])
        if rows is None:  # indented values, one after another
            rows = [row for value in values for row in (value if _are_rows(value) else [value])]
        _logger.info("Reading %s as JSON that holds %s items.", self.name, f"{len(rows):,}")
        self.unit = "item"
        return enumerate(rows, 1)

    def _each_line(self, lines: Iterator[tuple[int, str]]) -> Iterator[tuple[int, Any]]:
        for number, line in lines:
            try:
                value = json.loads(line, strict=False)
            except (ValueError, RecursionError) as error:
                reason = getattr(error, "msg", error)
                self.reject(number, f"the line {line[:40]!r} is not one whole JSON value ({reason})")
            else:
                yield number, value

    def _document(self, lines: Iterable[tuple[int, str]]) -> list[Any]:
        held, size, previous = [], 0, 1
        for number, line in lines:
            held.append("\n" * (number - previous) + line)
            size, previous = size + len(held[-1]), number
            check_size(size, f"{self.name}, which is one JSON document and not JSON Lines,")
        text, values, position = "".join(held), [], 0
        del held
        try:
            while start := _NOT_BLANK.search(text, position):
                value, position = _DECODER.raw_decode(text, start.start())
                values.append(value)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{self.name} is not valid JSON: {error}. Mend it, or copy it again.") from None
        return values


def _opens_document(first: str, second: str = "") -> bool:
    """Whether JSON starts here that is not a value on each line."""
    opening = "".join(first[:1000].split())
    if opening in ("[", "{") or opening.startswith(("[{", "[[")):
        return True
    is_left_open = opening.startswith(("[", "{")) and first.rstrip().endswith((",", "[", "{"))
    return is_left_open and bool(second) and (opening[-1] in "[{" or not second.startswith(("{", "[")))


def _are_rows(value: Any) -> bool:
    """A list of objects, of lists or of texts, as against the tokens of one document."""
    if not isinstance(value, list) or not (items := [item for item in value[:SAMPLE_ROWS] if item]):
        return False
    return 2 * sum(isinstance(item, dict | list) or word_count(item) > 1 for item in items) >= len(items)


def _rows_in(document: Any, known: set[str]) -> list[Any] | None:
    """The rows of a file's only JSON value, in pandas' layouts or under a key. None if it is one row."""
    if not isinstance(document, dict):
        return document if _are_rows(document) or document == [] else None
    values = list(document.values())
    own = [value for key, value in document.items() if loose_name(key) in known]
    if own := [value for value in own if not (isinstance(value, dict) or _are_rows(value))]:
        # It has a field that is looked for, unless that is a status above the rows, as in "message": "OK".
        inner = (row for value in values if _are_rows(value) for row in value[:1] if isinstance(row, dict))
        if max(map(word_count, own)) > 2 or not any(
            known.intersection(map(loose_name, row)) for row in inner
        ):
            return None
    names, data = document.get("columns"), document.get("data")
    if isinstance(names, list) and isinstance(data, list) and all(isinstance(row, list) for row in data):
        return [dict(zip(map(str, names), row, strict=False)) for row in data]
    if values and all(isinstance(value, dict) for value in values):
        has_named_columns = known.intersection(map(loose_name, document)) or all(map(str.isdigit, values[0]))
        if not has_named_columns:
            return values
        if all(value.keys() == values[0].keys() for value in values):
            return [{name: column[key] for name, column in document.items()} for key in values[0]]
    if not (lists := [value for value in values if _are_rows(value)]):
        return None
    has_objects = any(isinstance(value[0], dict) for value in lists)
    if not has_objects and all(isinstance(value, list) and len(value) == len(lists[0]) for value in values):
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    others = (word_count(value) for value in values if value is not lists[0])
    return lists[0] if len(lists) == 1 and max(others, default=0) < sum(map(_size, lists[0])) else None


def _size(row: Any) -> int:
    return sum(map(word_count, row.values())) + 1 if isinstance(row, dict) else word_count(row)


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
        yield from self._rows([self.columns.index(column) for column in columns])
        first = max(0, len(self._frame) - CLOSING_ROWS)
        last = zip(self._frame.index[first:], self._rows(range(len(self.columns)), first), strict=False)
        self.look_for_totals(
            (number, [label, *cells] if isinstance(label, str) else cells) for label, (number, cells) in last
        )

    def _rows(self, positions: Sequence[int], first: int = 0) -> Iterator[Row]:
        for start in range(first, len(self._frame), BATCH_ROWS):
            series = [self._frame.iloc[start : start + BATCH_ROWS, position] for position in positions]
            cells = [part.astype(object).where(part.notna(), None).tolist() for part in series]
            yield from enumerate(map(list, zip(*cells, strict=True)), start)


class ArrayTable(Table):
    """A .npy file. Like a CSV file without a header, it has the columns 1, 2, ..."""

    unit = "row"

    def __init__(self, source: Source, stream: io.BufferedReader) -> None:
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
