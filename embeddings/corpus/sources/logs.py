"""From a log, with a row for each event, to a document for each group of rows.

Rows are turned into numbers as they are read, and sorted in temporary files. Memory holds only the distinct
groups and items. Cells repeat, so a batch of rows works out the meaning of each distinct one just once.
"""

import collections
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from embeddings._messages import setting
from embeddings._types import Key, PathLike
from embeddings.corpus.arrays import Spool, count_ids, distinct_in_order, gather_lists, offsets_of
from embeddings.corpus.lexicon import IdBlock
from embeddings.corpus.scanner import Scanner
from embeddings.corpus.sources.log_order import ColumnOrder, sorted_records
from embeddings.errors import InputError
from embeddings.io.tables.cells import BadCellError, cell_tags, cell_text, is_missing_mark, is_sequence
from embeddings.io.tables.table import Row, Table
from embeddings.io.tables.times import IN_GIVEN_FORMAT, positions
from embeddings.text import SplitSentences

_BATCH_ROWS = 1 << 13
_SENTENCE_END = -1  # among the ids


class _Column(NamedTuple):
    """Some rows of a column."""

    cells: list[Any]  # the distinct ones
    meanings: list[Any]  # of each of those; a BadCellError where it has none
    codes: np.ndarray  # each row's place among them

    @classmethod
    def read(cls, cells: Sequence[Any], meaning: Callable[[Any], Any]) -> "_Column":
        # Other cells may not hash, or be equal and mean different things, as 1 and True do.
        keys = cells if set(map(type, cells)) <= {str, int, type(None)} else list(map(id, cells))
        numbers: dict[Any, int] = collections.defaultdict(itertools.count().__next__)
        codes = np.fromiter(map(numbers.__getitem__, keys), np.int64, len(keys))
        distinct = list(numbers if keys is cells else dict(zip(keys, cells, strict=True)).values())
        meanings = []
        for cell in distinct:
            try:
                meanings.append(meaning(cell))
            except BadCellError as error:
                meanings.append(error)
        return cls(distinct, meanings, codes)

    def problems(self) -> dict[int, str]:
        """By row."""
        if BadCellError not in set(map(type, self.meanings)):
            return {}
        return {row: str(each) for row, each in enumerate(self.by_row()) if type(each) is BadCellError}

    def shown(self, table: Table, lines: Sequence[int], code: int) -> str:
        """A distinct cell, with the first place where it stands."""
        return f"{str(self.cells[code])!r:.50} ({table.place(lines[int(np.argmax(self.codes == code))])})"

    def by_row(self) -> list[Any]:
        return list(map(self.meanings.__getitem__, self.codes.tolist()))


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
        self._ids, self._owners = Spool(np.int32, folder), Spool(np.int32, folder)  # for each token
        self._orders = [ColumnOrder(name, folder) for name in order_by]
        self._groups: dict[str, int] = collections.defaultdict(itertools.count().__next__)
        self._are_integers = len(group_by) == 1  # the groups, so far
        self._tags: dict[int, dict[Key, None]] = collections.defaultdict(dict)  # by group, from tag columns

    @property
    def has_pipeline(self) -> bool:
        """The corpus's or the model's. Without one, a cell is a token."""
        return self._scanner.refines_lists

    def add(
        self, table: Table, text: Sequence[str], rows_of: Callable[[Table, list[str]], Iterator[Row]]
    ) -> None:
        roles: list[tuple[Sequence[str], Callable[[str, Any], Any]]] = [
            (text, _content if self.has_pipeline else _item_keys),
            (self._group_by, _group_key),
            (self._order_by, functools.partial(positions, self._time_format)),
            (self._tag_columns, cell_tags),
        ]
        meanings = [functools.partial(meaning, name) for names, meaning in roles for name in names]
        rows = rows_of(table, [name for names, _ in roles for name in names])
        for numbers, cells in _batches(rows, len(meanings)):
            lines, columns = _sound_rows(table, numbers, cells, meanings)
            if lines:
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
            numbers = lexicon.number([keys[id] for id in distinct.tolist()], clean=True)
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
        ids, offsets = self._tokenized(text, lines, table) if self.has_pipeline else self._items(text)
        tokens, owners = np.diff(offsets), self._group_numbers(group)
        self._ids.extend(ids)
        self._owners.extend(owners.repeat(tokens))
        for kept, column in zip(self._orders, order, strict=True):
            kept.add(
                column.meanings, column.codes.repeat(tokens), functools.partial(column.shown, table, lines)
            )
        if self._time_format and not any(IN_GIVEN_FORMAT in kept.readings for kept in self._orders):
            raise InputError(
                f"{setting('time_format', self._time_format)} does not fit {self._orders[0].witness}. "
                "Correct it, or leave it out for numbers, usual formats and cells that are times already."
            )
        for column in tags:
            for owner, own in zip(owners.tolist(), column.by_row(), strict=True):
                self._tags[owner].update(dict.fromkeys(own))

    def _items(self, text: list[_Column]) -> tuple[np.ndarray, np.ndarray]:
        """The rows' ids, and the offset of each row."""
        lists = [keys for column in text for keys in column.meanings]
        ids = self._scanner.lexicon.number(list(itertools.chain.from_iterable(lists)), clean=True)
        firsts = offsets_of([len(column.meanings) for column in text])[:-1]
        cells = np.column_stack([column.codes for column in text]) + firsts
        ids, offsets = gather_lists(ids, offsets_of(list(map(len, lists))), cells.ravel())
        return ids, offsets[:: len(text)]

    def _tokenized(
        self, text: list[_Column], lines: Sequence[int], table: Table
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `_items`. A row runs on into the next, unless the pipeline splits sentences."""
        rows = zip(lines, *(column.by_row() for column in text), strict=True)
        documents = ((content, None, line) for line, *contents in rows for content in contents)
        pieces = list(self._scanner.documents(documents, table.place))
        starts = offsets_of([len(piece.ids) for piece in pieces])
        ends = np.concatenate([piece.ends + start for piece, start in zip(pieces, starts, strict=False)])
        closes = np.concatenate([piece.closes for piece in pieces])
        is_marked = ~closes | any(type(step) is SplitSentences for step in self._scanner.rules.text_steps)
        ids = np.insert(np.concatenate([piece.ids for piece in pieces]), ends[is_marked], _SENTENCE_END)
        return ids, np.append(0, (ends + np.cumsum(is_marked))[closes])[:: len(text)]

    def _group_numbers(self, group: list[_Column]) -> np.ndarray:
        """Groups go by their spelling, so 1 and "1" are the same."""
        if len(group) == 1:
            self._are_integers &= set(map(type, group[0].meanings)) == {int}
            return np.array([self._groups[str(key)] for key in group[0].meanings])[group[0].codes]
        spelled = (column._replace(meanings=list(map(_escaped, column.meanings))) for column in group)
        names = map("|".join, zip(*(column.by_row() for column in spelled), strict=True))
        return np.array(list(map(self._groups.__getitem__, names)))

    def _tags_of(self, groups: list[str], numbers: range) -> list[Sequence[Any]] | None:
        if self._scanner.tagged is False:
            return None
        if self._tag_columns:
            return [list(self._tags.pop(number)) for number in numbers]
        return [[int(groups[number]) if self._are_integers else groups[number]] for number in numbers]


def _batches(rows: Iterator[Row], width: int) -> Iterator[tuple[list[int], list[list[Any]]]]:
    """Some rows' numbers, and their cells by column. Holding a list for each row would keep the GC busy."""
    while True:
        lines, flat = [], []
        for line, cells in itertools.islice(rows, _BATCH_ROWS):
            lines.append(line)
            flat += cells
        if not lines:
            return
        yield lines, [flat[column::width] for column in range(width)]


def _sound_rows(
    table: Table, lines: list[int], cells: list[list[Any]], meanings: Sequence[Callable[[Any], Any]]
) -> tuple[Sequence[int], list[_Column]]:
    """The numbers and the columns of the rows whose cells all have a meaning. The others are rejected."""
    columns = list(map(_Column.read, cells, meanings))
    problems = {row: reason for column in reversed(columns) for row, reason in column.problems().items()}
    for row in sorted(problems):
        table.reject(lines[row], problems[row])
    if problems:
        is_sound = [row not in problems for row in range(len(lines))]
        lines, *cells = (list(itertools.compress(each, is_sound)) for each in (lines, *cells))
        columns = list(map(_Column.read, cells, meanings))
    return lines, columns


def _item_keys(name: str, cell: Any) -> list[Key]:
    if type(cell) is int:
        return [cell]
    if isinstance(cell, str) and is_missing_mark(cell := cell.strip()):
        raise BadCellError(f"the cell in {name!r} is {cell!r}, which stands for a missing value")
    if isinstance(cell, set | frozenset):  # a set's own order changes from process to process
        cell = sorted(cell, key=str)
    return [cell] if type(cell) is str and cell else cell_tags(name, _filled(name, cell), "value")


def _group_key(name: str, cell: Any) -> Key:
    if is_sequence(cell) or isinstance(cell, set | frozenset):
        raise BadCellError(f"{name!r} holds the list {cell!r:.40}, and a row belongs to one group")
    return _item_keys(name, cell)[0]


def _content(name: str, cell: Any) -> str | list[Any]:
    return cell_text([_filled(name, cell)], [name])


def _filled(name: str, cell: Any) -> Any:
    is_blank = not cell.strip() if isinstance(cell, str) else not is_sequence(cell) and cell != cell
    if is_blank or cell is None:
        raise BadCellError(f"the cell in {name!r} is empty")
    return cell


def _escaped(key: Key) -> str:
    return str(key).replace("\\", "\\\\").replace("|", "\\|")


def _as_piece(ids: np.ndarray, document_ends: np.ndarray) -> IdBlock:
    ends = np.concatenate(
        [document_ends, np.setdiff1d(np.flatnonzero(ids == _SENTENCE_END) + 1, document_ends)]
    )
    order = np.argsort(ends, kind="stable")
    return IdBlock(ids, ends[order], order < len(document_ends)).keeping(ids != _SENTENCE_END)
