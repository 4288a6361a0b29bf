"""Keeping the rows of tables whose cells have given values."""

import contextlib
import datetime
import functools
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence

from embeddings._messages import advice, warn
from embeddings.errors import InputError, SettingError, WrongTypeError
from embeddings.io.tables.cells import SCALARS, is_sequence, label_text, readings
from embeddings.io.tables.table import Row, Table

Values = tuple[str, ...] | range  # labels, or whole numbers that may be too many to list
Conditions = tuple[tuple[str, Values], ...]  # each column, with the values that it may have
_Doubt = tuple[str, str]  # a column and its label, which is a wanted one spelled otherwise
_SHOWN = 20
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,99}")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?=$|[T ])")


def conditions_from(where: object) -> Conditions:
    """From a mapping of each column to a value or several."""
    if not isinstance(where, Mapping):
        raise WrongTypeError(f'where maps columns to values, as in {{"split": "train"}}, not {where!r:.60}.')
    conditions = []
    for column, given in where.items():
        if not (values := given if isinstance(given, range) else _labels(column, given)):
            raise SettingError(f"where lists no value for {column!r}, so no row could match. Give some.")
        conditions.append((str(column), values))
    return tuple(conditions)


class _Condition:
    """The values that one column may have, and those that it has had."""

    def __init__(self, column: str, values: Values) -> None:
        self.column = column
        self._range, labels = (values, ()) if isinstance(values, range) else (range(0), values)
        self._labels = {_time_spellings(label)[0] for label in labels}
        self._near = set(map(_loosely, labels))
        self._has_dates = any(map(_ISO_DATE.match, labels))
        self.unseen, self.has_matched = set(self._labels), False
        self.seen: set[str] = set()  # the first few, for a message

    def judge(self, cell: object) -> tuple[bool, _Doubt | None]:
        """Whether the cell matches, as a list does if any item does; and if not, whether it nearly does."""
        labels = set(map(label_text, cell)) if is_sequence(cell) else {label_text(cell)}  # type: ignore[call-overload]
        if len(self.seen) <= _SHOWN:
            self.seen |= labels
        spellings = (
            {each for label in labels for each in _time_spellings(label)} if self._has_dates else labels
        )
        self.unseen -= spellings
        if not self._labels.isdisjoint(spellings) or any(map(self._is_in_range, labels)):
            self.has_matched = True
            return True, None
        near = [label for label in labels if self._is_near(label)]
        return False, (self.column, min(near)) if near else None

    def report_unmatched(self, name: str) -> None:
        if self.has_matched and not self.unseen:
            return
        missed = f"a number of {self._range}" if self._range else _listed(self.unseen, " or ")
        problem = f"No row of {name} has {missed} in {self.column!r}. "
        problem += f"Its values are: {_listed(self.seen, ', ')}." if self.seen else "There are no rows."
        if any("," in label for label in self.unseen):
            problem += advice(" For several values, give a list.", " For several, repeat --where.")
        if not self.has_matched:
            raise InputError(problem)
        warn(problem)

    def _is_near(self, label: str) -> bool:
        """Whether it may be a wanted value in another letter case, or a number such as 1,000."""
        if not self._range:
            return _loosely(label) in self._near
        numbers = () if _INTEGER.fullmatch(label) else readings(_loosely(label)).values()
        return any(number.is_integer() and int(number) in self._range for number in numbers)

    def _is_in_range(self, label: str) -> bool:
        return bool(self._range and _INTEGER.fullmatch(label)) and int(label) in self._range


class RowChoice:
    """One pass over some tables. A row must meet every condition."""

    def __init__(self, conditions: Conditions) -> None:
        self._conditions = [_Condition(*each) for each in conditions]
        self._has_kept = False
        self._judge_cached = functools.lru_cache(4096, typed=True)(self._judge)

    @property
    def has_found_all(self) -> bool:
        return self._has_kept and not any(each.unseen for each in self._conditions)

    def rows(self, table: Table, columns: Sequence[str]) -> Iterator[Row]:
        width = len(columns)
        for number, cells in table.rows([*columns, *(table.find(each.column) for each in self._conditions)]):
            try:
                is_kept, doubt = self._judge_cached(*cells[width:])
            except TypeError:  # a list cannot be a key of the cache
                is_kept, doubt = self._judge(*cells[width:])
            if is_kept:
                yield number, cells[:width]
            elif doubt:
                column, label = doubt
                fix = advice(f"add {label!r} to its values", f"add --where {f'{column}={label}'!r}")
                raise InputError(
                    f"{table.place(number)}: {column!r} is {label!r}, which is a wanted value in another "
                    f"spelling. To keep such rows, {fix}. To leave them out, first give them another value."
                )

    def report_unmatched(self, name: str) -> None:
        """Once all rows are read: an error if none was kept, and a warning of a value that none has."""
        for condition in self._conditions:
            condition.report_unmatched(name)
        if not self._has_kept:
            values = " ".join(
                f"{each.column!r} has: {_listed(each.seen, ', ')}." for each in self._conditions
            )
            raise InputError(f"No row of {name} meets all the conditions at once. Give fewer. {values}")

    def _judge(self, *cells: object) -> tuple[bool, _Doubt | None]:
        """Whether the row is kept and, if it fails only by doubtful cells, one of those."""
        failed = [doubt for matches, doubt in map(_Condition.judge, self._conditions, cells) if not matches]
        self._has_kept |= not failed
        return not failed, failed[0] if failed and None not in failed else None


def _labels(column: object, given: object) -> tuple[str, ...]:
    values = (
        list(given)
        if isinstance(given, Iterable) and not isinstance(given, str | bytes | Mapping)
        else [given]
    )
    for value in values:
        if not (value is None or isinstance(value, SCALARS) or getattr(value, "shape", None) == ()):
            raise WrongTypeError(f"where takes a value or a list of them for {column!r}, not {value!r:.60}.")
    return tuple(sorted(set(map(label_text, values))))


def _time_spellings(label: str) -> tuple[str, ...]:
    """A label's standard spelling comes first. A time also matches its day, and a day its midnight."""
    if day := _ISO_DATE.match(label):
        with contextlib.suppress(ValueError):
            time = str(datetime.datetime.fromisoformat(label))
            return (label, time) if label == day[0] else (time, day[0])
    return (label,)


def _loosely(label: str) -> str:
    return unicodedata.normalize("NFKC", label).casefold().removesuffix(".")


def _listed(labels: set[str], joint: str) -> str:
    shown = [repr(label[:60]) for label in sorted(labels)[:_SHOWN]]
    return joint.join(shown + ["and more"] * (len(labels) > _SHOWN))
