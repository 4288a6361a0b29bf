"""From a log, with a row for each event, to a document for each group of rows.

Rows are turned into numbers as they are read, and sorted in temporary files. Memory holds only the distinct
groups and items. Cells repeat, so a batch of rows works out the meaning of each distinct one just once.
"""

import collections
import functools
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from embeddings._messages import setting
from embeddings._types import Key, PathLike
from embeddings.corpus.arrays import BLOCK, Spool, count_ids, distinct_in_order, offsets_of
from embeddings.corpus.lexicon import IdBlock, Tags
from embeddings.corpus.scanner import Scanner
from embeddings.errors import InputError
from embeddings.io.tables.cells import BadCellError, cell_tags, cell_text, is_missing_mark, is_sequence
from embeddings.io.tables.table import Row, Table
from embeddings.io.tables.times import (
    COMMA,
    IN_GIVEN_FORMAT,
    MINUTES,
    POINT,
    Positions,
    is_year_first,
    positions,
)
from embeddings.text import SplitSentences

_BATCH_ROWS = 1 << 13
_SENTENCE_END = -1  # among the ids
_RUN_LENGTH = BLOCK // 2  # records that are sorted at a time


class _Column(NamedTuple):
    """Some rows of a column."""

    cells: list[Any]
    meanings: list[Any]  # a BadCellError where a cell has none

    @classmethod
    def read(cls, cells: list[Any], meaning: Callable[[object], object]) -> "_Column":
        # Other cells may not hash, or be equal and mean different things, as 1 and True do.
        keys = cells if set(map(type, cells)) <= {str, int, type(None)} else list(map(id, cells))
        known = dict(zip(keys, cells, strict=True))
        for key, cell in known.items():
            try:
                known[key] = meaning(cell)
            except BadCellError as error:
                known[key] = error
        return cls(cells, list(map(known.__getitem__, keys)))

    def shown(self, table: Table, lines: Sequence[int], row: int) -> str:
        return f"{str(self.cells[row])!r:.50} ({table.place(lines[row])})"


class Log:
    """Takes rows, and then gives the groups in order of first appearance. Ties keep the order of the rows."""

    def __init__(
        self,
        group_by: Sequence[str],
        order_by: Sequence[str],
        time_format: str | None,
        tags: Sequence[str],
        scanner: Scanner,
        folder: PathLike | None,
    ) -> None:
        self._group_by, self._order_by, self._tag_columns = group_by, order_by, tags
        self._time_format, self._scanner, self._folder = time_format, scanner, folder
        self._has_pipeline = scanner.refines_lists  # without one, a cell is a token
        self._ids, self._owners = Spool(np.int32, folder), Spool(np.int32, folder)  # for each token
        self._orders = [ColumnOrder(name, folder) for name in order_by]
        self._groups: dict[str, int] = collections.defaultdict(itertools.count().__next__)
        self._are_integers = True  # the groups, so far
        self._tags: dict[int, dict[Key, None]] = collections.defaultdict(dict)  # by group, from tag columns

    def add(
        self, table: Table, text: Sequence[str], rows_of: Callable[[Table, list[str]], Iterator[Row]]
    ) -> None:
        roles: list[tuple[Sequence[str], Callable[[str, Any], Any]]] = [
            (text, _content if self._has_pipeline else _item_keys),
            (self._group_by, _group_key if len(self._group_by) == 1 else _escaped_group_key),
            (self._order_by, functools.partial(positions, self._time_format)),
            (self._tag_columns, cell_tags),
        ]
        meanings = [functools.partial(meaning, name) for names, meaning in roles for name in names]
        rows = rows_of(table, [name for names, _ in roles for name in names])
        for lines, columns in _batches(table, rows, meanings):
            each = iter(columns)
            self._add_batch(table, lines, *([next(each) for _ in names] for names, _ in roles))

    def pieces(self) -> Iterator[IdBlock]:
        if not self._groups:
            return
        # Whoever takes the pieces may clear the lexicon between two, so each is numbered anew.
        lexicon, keys = self._scanner.lexicon, self._scanner.lexicon.keys
        lexicon.clear()
        if len(set(map(type, keys))) > 1:  # numbers are strings in CSV, and not in JSON or Parquet
            keys = list(map(str, keys))
        groups, owners = list(self._groups), self._owners.finish()
        self._groups.clear()
        ends, start, first = np.cumsum(count_ids(owners, len(groups))), 0, 0
        sort_keys = [owners, *(order.finish(owners) for order in self._orders)]
        for records in sorted_records(sort_keys, {"id": self._ids.finish()}, self._folder):
            ids = records["id"]
            last = int(np.searchsorted(ends, start + len(ids), "right"))
            piece = _as_piece(ids, ends[first:last] - start)
            distinct, inverse = distinct_in_order(piece.ids)
            numbers = lexicon.number([keys[id] for id in distinct.tolist()])
            yield piece._replace(ids=numbers[inverse], tags=self._tags_of(groups, range(first, last)))
            start, first = start + len(ids), last

    def _add_batch(
        self,
        table: Table,
        lines: Sequence[int],
        text: list[_Column],
        group: list[_Column],
        order: list[_Column],
        tags: list[_Column],
    ) -> None:
        contents = list(itertools.chain.from_iterable(zip(*(each.meanings for each in text), strict=True)))
        if self._has_pipeline:
            ids, offsets = self._tokenized(contents, np.repeat(lines, len(text)).tolist(), table)
        else:
            ids = self._scanner.lexicon.number(list(itertools.chain.from_iterable(contents)))
            offsets = offsets_of(list(map(len, contents)))
        tokens, owners = np.diff(offsets[:: len(text)]), self._group_numbers(group)
        self._ids.extend(ids)
        self._owners.extend(owners.repeat(tokens))
        for kept, column in zip(self._orders, order, strict=True):
            kept.add(column.meanings, tokens, functools.partial(column.shown, table, lines))
        if self._time_format and not any(IN_GIVEN_FORMAT in kept.readings for kept in self._orders):
            raise InputError(
                f"{setting('time_format', self._time_format)} does not fit {self._orders[0].witness}. "
                "Correct it, or leave it out for numbers, usual formats and cells that are times already."
            )
        for column in tags:
            for owner, own in zip(owners.tolist(), column.meanings, strict=True):
                self._tags[owner].update(dict.fromkeys(own))

    def _tokenized(
        self, contents: list[str | list[Key]], lines: list[int], table: Table
    ) -> tuple[np.ndarray, np.ndarray]:
        """The cells' ids and offsets. A row runs on into the next, unless the pipeline splits sentences."""
        pieces = list(self._scanner.documents(zip(contents, itertools.repeat(None), lines), table.place))
        starts = offsets_of([len(piece.ids) for piece in pieces])
        ends = np.concatenate([piece.ends + start for piece, start in zip(pieces, starts, strict=False)])
        closes = np.concatenate([piece.closes for piece in pieces])
        is_marked = ~closes | any(type(step) is SplitSentences for step in self._scanner.rules.text_steps)
        ids = np.insert(np.concatenate([piece.ids for piece in pieces]), ends[is_marked], _SENTENCE_END)
        return ids, np.append(0, (ends + np.cumsum(is_marked))[closes])

    def _group_numbers(self, group: list[_Column]) -> np.ndarray:
        """Groups go by their spelling, so 1 and "1" are the same."""
        self._are_integers &= set(map(type, group[0].meanings)) == {int}
        keys = [column.meanings for column in group]
        names = map(str, keys[0]) if len(keys) == 1 else map("|".join, zip(*keys, strict=True))
        return np.fromiter(map(self._groups.__getitem__, names), np.int32)

    def _tags_of(self, groups: list[str], numbers: range) -> list[Tags] | None:
        if self._scanner.tagged is False:
            return None
        if self._tag_columns:
            return [list(self._tags.pop(number)) for number in numbers]
        return [[int(groups[number]) if self._are_integers else groups[number]] for number in numbers]


def _batches(
    table: Table, rows: Iterator[Row], meanings: Sequence[Callable[[object], object]]
) -> Iterator[tuple[list[int], list[_Column]]]:
    """The numbers and the columns of the rows whose cells all have a meaning. The others are rejected."""
    while True:
        lines, flat = [], []  # a list for each row would keep the garbage collector busy
        for line, cells in itertools.islice(rows, _BATCH_ROWS):
            lines.append(line)
            flat += cells
        if not lines:
            return
        columns = [_Column.read(flat[n :: len(meanings)], meaning) for n, meaning in enumerate(meanings)]
        if faulty := [each.meanings for each in columns if BadCellError in set(map(type, each.meanings))]:
            problems = {n: x for own in faulty[::-1] for n, x in enumerate(own) if type(x) is BadCellError}
            for row in sorted(problems):
                table.reject(lines[row], str(problems[row]))
            is_sound = [row not in problems for row in range(len(lines))]
            lines = list(itertools.compress(lines, is_sound))
            columns = [_Column(*(list(itertools.compress(x, is_sound)) for x in each)) for each in columns]
        if lines:
            yield lines, columns


def _item_keys(name: str, cell: object) -> list[Key]:
    if type(cell) is int:
        return [cell]
    if isinstance(cell, str) and is_missing_mark(cell := cell.strip()):
        raise BadCellError(f"the cell in {name!r} is {cell!r}, which stands for a missing value")
    if isinstance(cell, set | frozenset):  # a set's own order changes from process to process
        cell = sorted(cell, key=str)
    return [cell] if type(cell) is str and cell else cell_tags(name, _filled(name, cell), "value")


def _group_key(name: str, cell: object) -> Key:
    if is_sequence(cell) or isinstance(cell, set | frozenset):
        raise BadCellError(f"{name!r} holds the list {cell!r:.40}, and a row belongs to one group")
    return _item_keys(name, cell)[0]


def _escaped_group_key(name: str, cell: object) -> str:
    """For one of several columns, which a bar will join."""
    return str(_group_key(name, cell)).replace("\\", "\\\\").replace("|", "\\|")


def _content(name: str, cell: object) -> str | list[Key]:
    return cell_text([_filled(name, cell)], [name])


def _filled(name: str, cell: object) -> object:
    is_blank = not cell.strip() if isinstance(cell, str) else not is_sequence(cell) and cell != cell
    if is_blank or cell is None:
        raise BadCellError(f"the cell in {name!r} is empty")
    return cell


def _as_piece(ids: np.ndarray, document_ends: np.ndarray) -> IdBlock:
    ends = np.concatenate(
        [document_ends, np.setdiff1d(np.flatnonzero(ids == _SENTENCE_END) + 1, document_ends)]
    )
    order = np.argsort(ends, kind="stable")
    return IdBlock(ids, ends[order], order < len(document_ends)).keeping(ids != _SENTENCE_END)


class ColumnOrder:
    """Each token's position by one column, under every reading that has fitted all of its cells so far."""

    def __init__(self, name: str, folder: PathLike | None) -> None:
        self._name, self._folder = name, folder
        self.readings: dict[str, Spool] = {}
        self.witness = ""  # the cell that last narrowed them
        self._doubtful = ""  # the first on which they disagree

    def add(self, cells: Sequence[Positions], tokens: np.ndarray, shown: Callable[[int], str]) -> None:
        """`tokens` is the number of them in each cell's row, and `shown` quotes a cell with its place."""
        if not self.readings:
            self.readings = {reading: Spool(np.complex128, self._folder) for reading in cells[0]}
            self.witness = shown(0)
        fitting = self.readings.keys()
        for index, own in enumerate(cells):
            if not fitting <= own.keys():
                if fitting.isdisjoint(own):
                    raise InputError(
                        f"Cannot order by {self._name!r}: {shown(index)} is {next(iter(own))}, but "
                        f"{self.witness} is {next(iter(self.readings))}. Write all its cells in one way."
                    )
                self.readings = {reading: spool for reading, spool in self.readings.items() if reading in own}
                fitting, self.witness = self.readings.keys(), shown(index)
        values = {reading: np.array([own[reading] for own in cells], complex) for reading in self.readings}
        for reading, spool in self.readings.items():
            spool.extend(values[reading].repeat(tokens))
        if not self._doubtful and (is_doubtful := _are_doubtful(values)).any():
            self._doubtful = shown(int(is_doubtful.argmax()))

    def finish(self, groups: np.ndarray) -> np.ndarray:
        """The positions, provided that all readings put the tokens of each group in the same order."""
        readings = {reading: spool.finish() for reading, spool in self.readings.items()}
        (kind, first), *others = readings.items()
        for reading, other in others if self._doubtful and len(first) else ():
            # Nearly any column like 31/12/20 can also be read year first, and is then strewn over decades.
            is_far_fetched = is_year_first(reading) and np.ptp(other.real) > np.ptp(first.real)
            if not is_far_fetched and not _give_one_order(groups, first, other, self._folder):
                raise self._tie(kind, reading)
        return first

    def _tie(self, first: str, other: str) -> InputError:
        if first == POINT:
            doubt, fix = "a decimal or a thousands separator", "Write numbers plainly, like 1234.5"
        elif other == MINUTES:
            doubt, fix = "the hours or the minutes first", "Write all its cells like 1:02:03"
        else:
            doubt = "the day or the year first" if is_year_first(other) else "the day or the month first"
            fix = f"Name the format, as in {setting('time_format', '%d/%m/%Y')}"
        return InputError(
            f"Cannot order by {self._name!r}: {self._doubtful} may have {doubt}. No other cell tells which, "
            f"and the order depends on it. {fix}."
        )


def sorted_records(
    keys: Sequence[np.ndarray], carried: Mapping[str, np.ndarray], folder: PathLike | None
) -> Iterator[np.ndarray]:
    """Blocks of records with the `carried` fields, sorted by the keys in turn. Ties keep their order.

    Runs are sorted and spooled. Evenly spaced samples of the runs then cut all of them at the same records
    (Shi and Schaeffer's regular sampling), so that no block is much over twice as long as a run.
    """
    count = len(keys[0])
    fields = {f"key {number}": key for number, key in enumerate(keys)}
    fields |= {"place": np.zeros(0, np.int64), **carried}  # with its place, no record equals another
    spool = Spool(dtype := np.dtype([(name, values.dtype) for name, values in fields.items()]), folder)
    bounds = [*range(0, count, _RUN_LENGTH), count]
    for start, stop in itertools.pairwise(bounds):
        run = np.empty(stop - start, dtype)
        for name, values in fields.items():
            run[name] = np.arange(start, stop) if name == "place" else values[start:stop]
        spool.extend(_sorted(run))
    runs = np.split(spool.finish(), bounds[1:-1])
    if len(runs) == 1:
        yield runs[0]
        return
    step = max(1, _RUN_LENGTH // len(runs))
    pivots = _sorted(np.concatenate([run[::step] for run in runs]))[len(runs) :: len(runs)]
    for parts in zip(*(np.split(run, np.searchsorted(run, pivots)) for run in runs), strict=True):
        yield _sorted(np.concatenate(parts))


def _sorted(records: np.ndarray) -> np.ndarray:
    return records.take(np.lexsort([records[name] for name in reversed(records.dtype.names or ())]))


def _are_doubtful(values: Mapping[str, np.ndarray]) -> np.ndarray:
    """For each cell, whether its readings disagree."""
    if POINT in values and COMMA in values:
        # 1,234 could be either. But 1.234, which is less with a decimal point, is what programs write.
        return np.asarray(abs(values[POINT]) > abs(values[COMMA]))
    table = np.array(list(values.values()))
    return np.asarray((table != table[0]).any(axis=0))


def _give_one_order(
    groups: np.ndarray, first: np.ndarray, other: np.ndarray, folder: PathLike | None
) -> bool:
    """Whether, in each group, `other` rises where `first` does and is level where that is."""
    last = None
    for block in sorted_records([groups, first], {"group": groups, "a": first, "b": other}, folder):
        block = block if last is None else np.concatenate([last, block])
        before, after, last = block[:-1], block[1:], block[-1:]
        agree = np.where(before["a"] == after["a"], before["b"] == after["b"], before["b"] < after["b"])
        if not agree[before["group"] == after["group"]].all():
            return False
    return True
