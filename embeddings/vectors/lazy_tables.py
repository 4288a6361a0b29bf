"""Tables that give their rows without being an array, and the attribute that makes one when it is read."""

from typing import cast

import numpy as np
from numpy.typing import DTypeLike

from embeddings._messages import setting
from embeddings._public import public
from embeddings._system import require_memory

Rows = int | slice | list[int] | np.ndarray


class LazyTable:
    """Stands for a table of float32. `table[rows]` is a new array, and `whole()` one of all rows."""

    dtype, itemsize, ndim = np.dtype(np.float32), 4, 2
    shape: tuple[int, ...]
    is_derived = False  # computed from a model's other tables, which is too slow to do for every query
    is_moving = False  # while those are in training

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Rows) -> np.ndarray:
        raise NotImplementedError

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.whole(), dtype)

    def whole(self) -> np.ndarray:
        return self[:]


Table = np.ndarray | LazyTable


@public()
class SmallTable(LazyTable):
    """Rows of float16, or of int8 with a scale for each."""

    def __init__(self, values: np.ndarray, scales: np.ndarray | None) -> None:
        self.values, self.scales, self.shape = values, scales, values.shape

    def __getitem__(self, rows: Rows) -> np.ndarray:
        picked = np.array(self.values[rows], np.float32)
        if self.scales is not None:
            picked *= np.asarray(self.scales[rows])[..., None]
        return picked

    def whole(self) -> np.ndarray:
        fix = f"Look up the keys that you need, as in wv[keys], or save a part with {setting('limit', ...)}."
        require_memory(4 * self.values.size, f"{len(self):,} {self.values.dtype} vectors as float32", fix)
        return self[:]

    def part(self, rows: Rows) -> "SmallTable":
        return SmallTable(self.values[rows], None if self.scales is None else self.scales[rows])


class Slot:
    """Holds a lazy table, and then the array that is made of it. Snapshots share it, so that is done once."""

    def __init__(self, table: LazyTable, keeps_array: bool) -> None:
        self.table: Table = table
        self.keeps_array = keeps_array

    def array(self) -> np.ndarray:
        if isinstance(table := self.table, np.ndarray):
            return table
        made = table.whole()
        if self.keeps_array:  # of two readers at once, both get the first one's
            self.table = made = vars(self).setdefault("first_made", made)
        return made


class TableAttribute:
    """Takes any table and gives an array, which then stands for good, since programs may edit it."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, wv: object, owner: type | None = None) -> np.ndarray:
        if wv is None:
            return cast(np.ndarray, self)
        try:
            held = wv.__dict__[self._name]
        except KeyError:
            raise AttributeError(self._name) from None
        return held.array() if type(held) is Slot else held

    def __set__(self, wv: object, table: Table) -> None:
        wv.__dict__[self._name] = Slot(table, not table.is_moving) if isinstance(table, LazyTable) else table

    def __delete__(self, wv: object) -> None:
        del wv.__dict__[self._name]
