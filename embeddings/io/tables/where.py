"""Keeping the rows of tables whose cells have given values."""

import functools
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from embeddings._messages import advice, warn
from embeddings.errors import InputError, SettingError, WrongTypeError
from embeddings.io.tables.cells import SCALARS, is_sequence, label_text
from embeddings.io.tables.table import Row, Table

Conditions = tuple[tuple[str, tuple[str, ...]], ...]  # each column, with the labels that it may have
_Doubt = tuple[str, str]  # a column and its label, which is a wanted one spelled otherwise
_SHOWN = 20


def conditions_from(where: Any) -> Conditions:
    """From a mapping of each column to a value or several."""
    if not isinstance(where, Mapping):
        raise WrongTypeError(f'where maps columns to values, as in {{"split": "train"}}, not {where!r:.60}.')
    conditions = []
    for column, given in where.items():
        is_several = isinstance(given, Iterable) and not isinstance(given, str | bytes | Mapping)
        values = list(given) if is_several else [given]
        if not values:
            raise SettingError(f"where lists no value for {column!r}, so no row could match. Give some.")
        for value in values:
            if not (value is None or isinstance(value, SCALARS) or getattr(value, "shape", None) == ()):
                raise WrongTypeError(
                    f"where takes a value or a list of them for {column!r}, not {value!r:.60}."
                )
        conditions.append((str(column), tuple(sorted(set(map(label_text, values))))))
    return tuple(conditions)


class RowChoice:
    """One pass over some tables. A row must meet every condition, and a list does if any item of it does."""

    def __init__(self, conditions: Conditions) -> None:
        self._columns = [column for column, _ in conditions]
        self._wanted = [frozenset(labels) for _, labels in conditions]
        self._unseen = [set(labels) for _, labels in conditions]
        self._seen: list[set[str]] = [set() for _ in conditions]  # the first few, for a message
        self._near = [set(map(_loosely, labels)) for labels in self._wanted]
        self._has_kept = False
        self._judge_cached = functools.lru_cache(4096, typed=True)(self._judge)

    @property
    def has_found_all(self) -> bool:
        return self._has_kept and not any(self._unseen)

    def rows(self, table: Table, columns: Sequence[str]) -> Iterator[Row]:
        width = len(columns)
        for number, cells in table.rows([*columns, *map(table.find, self._columns)]):
            try:
                is_kept, doubt = self._judge_cached(*cells[width:])
            except TypeError:  # a list cannot be a key of the cache
                is_kept, doubt = self._judge(*cells[width:])
            if is_kept:
                yield number, cells[:width]
            elif doubt:
                column, label = doubt
                mend = advice(f"add {label!r} to its values", f"add --where {f'{column}={label}'!r}")
                raise InputError(
                    f"{table.place(number)}: {column!r} is {label!r}, which is a wanted value in another "
                    f"spelling. To keep such rows, {mend}. To leave them out, first give them another value."
                )

    def report_unmatched(self, name: str) -> None:
        """Once all rows are read: an error if none was kept, and a warning of a value that none has."""
        for column, wanted, unseen, seen in zip(
            self._columns, self._wanted, self._unseen, self._seen, strict=True
        ):
            if unseen:
                problem = f"No row of {name} has {_listed(unseen, ' or ')} in {column!r}. "
                problem += f"Its values are: {_listed(seen, ', ')}." if seen else "There are no rows."
                if any("," in label for label in unseen):
                    problem += advice(" For several values, give a list.", " For several, repeat --where.")
                if unseen == wanted:
                    raise InputError(problem)
                warn(problem)
        if not self._has_kept:
            pairs = zip(self._columns, self._seen, strict=True)
            values = " ".join(f"{column!r} has: {_listed(seen, ', ')}." for column, seen in pairs)
            raise InputError(f"No row of {name} meets all the conditions at once. Give fewer. {values}")

    def _judge(self, *cells: Any) -> tuple[bool, _Doubt | None]:
        """Whether the row is kept and, if it fails only by doubtful cells, one of those."""
        failed: list[_Doubt | None] = []
        for place, cell in enumerate(cells):
            labels = set(map(label_text, cell)) if is_sequence(cell) else {label_text(cell)}
            self._unseen[place] -= labels
            if len(self._seen[place]) <= _SHOWN:
                self._seen[place] |= labels
            if self._wanted[place].isdisjoint(labels):
                near = sorted(label for label in labels if _loosely(label) in self._near[place])
                failed.append((self._columns[place], near[0]) if near else None)
        self._has_kept |= not failed
        return not failed, failed[0] if failed and None not in failed else None


def _loosely(label: str) -> str:
    return unicodedata.normalize("NFKC", label).casefold().removesuffix(".")


def _listed(labels: set[str], joint: str) -> str:
    shown = [repr(label[:60]) for label in sorted(labels)[:_SHOWN]]
    return joint.join(shown + ["and more"] * (len(labels) > _SHOWN))
