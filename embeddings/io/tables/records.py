"""Tables whose rows name their own fields: JSON, and plain or labelled lines."""

import itertools
import json
import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from types import UnionType
from typing import Any

from embeddings._messages import setting
from embeddings.errors import InputError
from embeddings.io.decoding import check_size
from embeddings.io.tables.table import SAMPLE_ROWS, Row, Table, loose_name, word_count

_logger = logging.getLogger(__name__)
_BARE_COLUMN = "text"  # of lines that hold a string or a list rather than an object
_DECODER = json.JSONDecoder(strict=False)
_DEEPEST = 100  # so that whatever later prints, compares or writes a cell stays within Python's stack
_TOO_DEEP = f"it is nested over {_DEEPEST} deep"
_CONTAINERS = frozenset([list, dict])
_NOT_BLANK = re.compile(r"\S")
LABEL_MARK = "__label__"
MARKED_LABEL = re.compile(rf"{LABEL_MARK}(?<!\S{LABEL_MARK})(\S+)")
_Records = Iterator[tuple[int, dict[str, Any]]]


class _RecordTable(Table):
    def __init__(self, records: _Records, name: str, on_error: str) -> None:
        super().__init__(name, on_error)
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


class LineTable(_RecordTable):
    """A text a line, as the column "text". fastText's `__label__NAME`, anywhere on it, gives "label"."""

    def __init__(self, lines: Iterator[str], name: str, on_error: str, is_marked: bool) -> None:
        records = self._marked(lines) if is_marked else enumerate(({"text": line} for line in lines), 1)
        super().__init__(records, name, on_error)
        self.columns = ["label", "text"] if is_marked else ["text"]
        self.has_marked_labels = is_marked

    def _marked(self, lines: Iterator[str]) -> _Records:
        for number, line in enumerate(lines, 1):
            if line.strip():
                parts = MARKED_LABEL.split(line)
                labels = list(dict.fromkeys(parts[1::2]))
                yield (
                    number,
                    {"label": labels if len(labels) > 1 else "".join(labels), "text": "".join(parts[::2])},
                )


class JsonTable(_RecordTable):
    """JSON Lines, or else one JSON document that holds the rows."""

    def __init__(
        self, lines: Iterator[str], name: str, on_error: str, names: Sequence[str], is_part: bool
    ) -> None:
        """`names` may be columns, likeliest first. What `is_part` of a file is known to be JSON Lines."""
        self._names = list(map(loose_name, names))
        super().__init__(self._records(lines, is_part), name, on_error)

    def _records(self, lines: Iterator[str], is_part: bool) -> _Records:
        for number, value in self._each_line(lines) if is_part else self._values(lines):
            if isinstance(value, dict):
                if value:
                    yield number, value
            elif isinstance(value, str | list):
                yield number, {_BARE_COLUMN: value}
            else:
                self.reject(number, f"{value!r} is not a JSON object, string or list")

    def _values(self, lines: Iterator[str]) -> Iterator[tuple[int, Any]]:
        lines, ahead = itertools.tee(lines)
        opening = list(itertools.islice(filter(str.strip, ahead), 2))
        del ahead  # which would keep all lines in memory
        if opening and _opens_document(*opening):
            values = self._document(lines)
        elif len(opening) == 1:
            values = [value for _, value in self._each_line(lines)]
        else:
            return self._each_line(lines)
        rows = self._rows_in(values[0]) if len(values) == 1 else None
        if rows is None:  # one row, or indented values one after another
            rows = [row for value in values for row in (value if _are_rows(value) else [value])]
        _logger.info("Reading %s as JSON that holds %s items.", self.name, f"{len(rows):,}")
        self.unit = "item"
        return enumerate(rows, 1)

    def _each_line(self, lines: Iterator[str]) -> Iterator[tuple[int, Any]]:
        for number, line in enumerate(lines, 1):
            if not line or line.isspace():
                continue
            try:
                value = _DECODER.decode(line)
                if len(line) > 2 * _DEEPEST and line.count("[") + line.count("{") > _DEEPEST:
                    _check_depth([value])
            except (ValueError, RecursionError) as error:
                reason = _TOO_DEEP if isinstance(error, RecursionError) else getattr(error, "msg", error)
                self.reject(number, f"the line {line[:40]!r} cannot be read as one JSON value ({reason})")
            else:
                yield number, value

    def _document(self, lines: Iterator[str]) -> list[Any]:
        held, size, name = [], 0, f"{self.name}, which is one JSON document and not JSON Lines,"
        for line in lines:
            held.append(line)
            size += len(line) + 1
            check_size(size, name)
        text, values, position = "\n".join(held), [], 0
        del held
        try:
            while start := _NOT_BLANK.search(text, position):
                value, position = _DECODER.raw_decode(text, start.start())
                values.append(value)
            _check_depth(values)
        except (ValueError, RecursionError) as error:
            reason = _TOO_DEEP if isinstance(error, RecursionError) else error
            raise InputError(f"{self.name} is not valid JSON: {reason}. Fix it, or copy it again.") from None
        return values

    def _rows_in(self, document: Any) -> list[Any] | None:
        """The rows of a file's only JSON value, by its shape. None if it is one row."""
        if not isinstance(document, dict):
            return document if _are_rows(document) or document == [] else None
        values, names, data = list(document.values()), document.get("columns", ()), document.get("data", ())
        if _all_are(str | int, names) and _all_are(list, data):  # pandas' "split"
            return [dict(zip(map(str, names), row, strict=False)) for row in data]
        if values and _all_are(dict, values):
            if not (any(self._found(document)) or all(map(str.isdigit, values[0]))):  # pandas' "index"
                return values
            if all(value.keys() == values[0].keys() for value in values):  # pandas' "columns"
                return [{name: column[key] for name, column in document.items()} for key in values[0]]
        keys = [key for key, value in document.items() if _are_rows(value)]
        of_objects = [key for key in keys if isinstance(document[key][0], dict)]
        if keys and not of_objects and _all_are(list, values) and len(set(map(len, values))) == 1:
            return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
        keys = of_objects or keys
        return self._rows_under(keys[0], document) if len(keys) == 1 else None

    def _rows_under(self, key: str, document: dict[str, Any]) -> list[Any] | None:
        """An object may wrap the rows, as an API's answer does, or be a row with a list in it."""
        rows = document[key]
        around = {name: value for name, value in document.items() if name != key}
        inner, outer = self._found(rows[0] if isinstance(rows[0], dict) else [key]), self._found(around)
        if any(inner + outer):
            return rows if (sum(inner), inner) > (sum(outer), outer) else None
        if any(map(_is_text, around.values())):
            raise InputError(
                f"{self.name} may be one row, or hold its rows under {key!r}. "
                f"Name the field of the text with {setting('text', ...)}."
            )
        return rows

    def _found(self, fields: Iterable[str]) -> list[bool]:
        """For each name that is looked for, whether it is among these."""
        present = set(map(loose_name, fields))
        return [name in present for name in self._names]


def _opens_document(first: str, second: str = "") -> bool:
    """Whether JSON starts here that is not a value on each line."""
    opening = "".join(first[:1000].split())
    if opening in ("[", "{") or opening.startswith(("[{", "[[")):
        return True
    is_left_open = opening.startswith(("[", "{")) and first.rstrip().endswith((",", "[", "{"))
    return is_left_open and bool(second) and (opening[-1] in "[{" or not second.startswith(("{", "[")))


def _check_depth(values: list[Any]) -> None:
    """Fails as the decoder does, though that is only near the end of the stack."""
    for _ in range(_DEEPEST + 1):
        if _CONTAINERS.isdisjoint(map(type, values)):
            return
        inner = (x.values() if type(x) is dict else x for x in values if type(x) in _CONTAINERS)
        values = list(itertools.chain.from_iterable(inner))
    raise RecursionError


def _are_rows(value: object) -> bool:
    """A list of objects, of lists or of texts, as against the tokens of one document."""
    if not isinstance(value, list) or not (items := [item for item in value[:SAMPLE_ROWS] if item]):
        return False
    return 2 * sum(isinstance(item, dict | list) or _is_text(item) for item in items) >= len(items)


def _is_text(value: object) -> bool:
    return isinstance(value, str) and word_count(value) > 1


def _all_are(kind: type | UnionType, values: object) -> bool:
    return isinstance(values, list) and all(isinstance(value, kind) for value in values)
