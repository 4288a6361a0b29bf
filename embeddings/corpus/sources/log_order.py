"""Putting the rows of a log in order, though there may be more of them than memory holds."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from embeddings._messages import setting
from embeddings._types import PathLike
from embeddings.corpus.arrays import BLOCK, Spool
from embeddings.errors import InputError
from embeddings.io.tables.times import COMMA, MINUTES, POINT, Positions, is_year_first

_RUN_LENGTH = BLOCK // 2  # records that are sorted at a time


class ColumnOrder:
    """Each token's position by one column, under every reading that has fitted all of its cells so far."""

    def __init__(self, name: str, folder: PathLike | None) -> None:
        self._name, self._folder = name, folder
        self.readings: dict[str, Spool] = {}
        self.witness = ""  # the cell that last narrowed them
        self._doubtful = ""  # the first on which they disagree

    def add(self, cells: Sequence[Positions], by_token: np.ndarray, shown: Callable[[int], str]) -> None:
        """`by_token` is the index of each token's cell, and `shown` quotes a cell with its place."""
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
            spool.extend(values[reading][by_token])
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
