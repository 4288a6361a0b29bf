"""The data of KeyedVectors, and what the package's own code may do with it.

Vectors are whole at every moment, to other threads and to signal handlers. A change is prepared aside and
takes effect in one step, and a reader that looks more than once works on a `snapshot`.
"""

import collections
import contextlib
import copy
import functools
import itertools
import operator
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, ClassVar, TypeVar, cast

import numpy as np

import embeddings
from embeddings._checks import whole_number
from embeddings._public import public
from embeddings._system import require_memory
from embeddings._types import Key
from embeddings.errors import DivergenceError, InputError, StateError, WrongTypeError
from embeddings.io.output_guard import check_replaceable
from embeddings.io.stored_objects import Annotated
from embeddings.io.vector_files.vector_table import VectorTable
from embeddings.text import Pipeline
from embeddings.vectors.spelling import Integer, meaning_of_integers, same_spellings, unknown_key

_Vectors = TypeVar("_Vectors", bound="KeyedRows")
_Query = TypeVar("_Query", bound=Callable[..., Any])
_Fact = TypeVar("_Fact")

RANDOM_WORDS = (
    "These word vectors are random: DBOW trains them only with dbow_words=1 (--dbow-words). "
    "Train with that, or use the document vectors."
)


@public()
class SmallTable:
    """Rows of float16, or of int8 with a scale for each. Whichever are picked come as a new float32 array."""

    dtype, itemsize, ndim = np.dtype(np.float32), 4, 2

    def __init__(self, values: np.ndarray, scales: np.ndarray | None) -> None:
        self.values, self.scales, self.shape = values, scales, values.shape

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Any) -> np.ndarray:
        picked = np.array(self.values[rows], np.float32)
        if self.scales is not None:
            picked *= np.asarray(self.scales[rows])[..., None]
        return picked

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        mend = "Look up the keys that you need, as in wv[keys], or save a part with limit=."
        require_memory(4 * self.values.size, f"{len(self):,} {self.values.dtype} vectors as float32", mend)
        return np.asarray(self[:], dtype)

    def part(self, rows: np.ndarray) -> "SmallTable":
        return SmallTable(self.values[rows], None if self.scales is None else self.scales[rows])


class Derived:
    """Stands for vectors that follow from other tables, and makes them when they are first read.

    `make` gives the whole table, and `make_rows`, if there is one, just some of it. While the tables are
    `moving`, each reading makes them anew. `small` is what a small file holds, until the table is made.
    """

    small: SmallTable | None = None

    def __init__(
        self,
        make: Callable[[], np.ndarray],
        make_rows: Callable[[list[int]], np.ndarray] | None = None,
        moving: bool = False,
    ) -> None:
        self.make, self.make_rows, self.moving = make, make_rows, moving
        self.made: list[np.ndarray] = []

    def table(self) -> np.ndarray:
        if self.moving:
            return self.make()
        if not self.made:
            self.made.append(self.make())
            del self.made[1:]  # of two readers at once, both get the first one's
            self.make, self.make_rows, self.small = self.made[0].view, None, None  # lets go of the others
        return self.made[0]

    def readable(self) -> np.ndarray | SmallTable:
        small = self.small
        return self.table() if small is None or self.made else small


class MadeWhenRead:
    """An attribute that gives an array, even where a `Derived` was assigned to it."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, wv: Any, owner: type | None = None) -> np.ndarray:
        if wv is None:
            return cast(np.ndarray, self)
        if (held := wv.__dict__.get(self._name)) is None:
            raise AttributeError(self._name)
        return held.table() if type(held) is Derived else held

    def __set__(self, wv: Any, table: np.ndarray | Derived) -> None:
        wv.__dict__[self._name] = table


class KeyedRows(Annotated):
    """Keys, and the arrays that have a row for each."""

    vectors = MadeWhenRead()
    vector_size: int
    index_to_key: list[Any]  # None marks a row set aside for a later key
    key_to_index: dict[Any, int]
    expandos: dict[str, np.ndarray]
    pipeline: Pipeline | None = None  # what made the keys of text, where that is known

    _ARRAYS: ClassVar[tuple[str, ...]] = ("vectors", "vectors_lockf")
    _refusal: str | None = None
    _untrained: str | None = None
    _takes_keys_literally = False  # see `averaging.as_first_fitted`
    _check: Callable[[], None] | None = None  # see `verify`
    _origins: tuple[str, ...] = ()  # see `started_from`
    _former_rows: np.ndarray | None = None  # see `take_former_rows`
    _visible = sys.maxsize  # a snapshot shares the keys, but does not see those that are appended later
    _reserves: dict[str, tuple[np.ndarray, np.ndarray]]  # by name: an array, and the longer one that it views
    _key_kinds: dict[Any, tuple[tuple[int, int], Any]]  # see `fact_of_keys`

    def __len__(self) -> int:
        return min(len(self.index_to_key), self._visible)

    def __getstate__(self) -> dict[str, Any]:
        verify(self)
        state = vars(self).copy()
        state |= {name: held.readable() for name, held in state.items() if type(held) is Derived}
        passing = ("_reserves", "_key_kinds", "_visible", "_former_rows", "_check", "_origins")
        return {name: state[name] for name in state if name not in passing}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _reserves={}, _key_kinds={})
        for name in self._ARRAYS:
            if type(state.get(name)) is SmallTable:
                hold(self, name, state[name])

    def get_index(self, key: Any, default: int | None = None) -> int:
        """A key's row. 17 finds "17", and the reverse. Only among words is an integer a row's number."""
        try:
            row = self.key_to_index.get(key)
        except TypeError:
            raise WrongTypeError(f"A key is a string or an integer, not a {type(key).__name__}.") from None
        if row is None:
            row = int(key) if is_row_number(self, key) else self.key_to_index.get(stored_key(self, key))
            if row is not None and row != key and _meaning(self, key) is Integer.UNCLEAR:
                raise InputError(
                    f"{key} could mean the key '{key}' or row {key}, since the keys mix words and numbers. "
                    f"Write '{key}' for the key, or index_to_key[{key}] for the row."
                )
        if row is not None and row < self._visible:
            return row
        if default is None:
            raise unknown_key(key, self.key_to_index)
        return default


def stored_key(wv: KeyedRows, key: Any) -> Any:
    """The key that a caller means, as the vectors spell it; `key` itself where they have none such.

    Every call that takes keys goes by this. It never takes an integer for a row's number.
    """
    known = wv.key_to_index
    if key in known:
        return key
    return next((other for other in same_spellings(key, wv.pipeline) if other in known), key)


def is_row_number(wv: KeyedRows, key: Any) -> bool:
    return _meaning(wv, key) is Integer.ROW


def _meaning(wv: KeyedRows, key: Any) -> Integer:
    if isinstance(key, int | np.integer) and 0 <= key < len(wv):
        return fact_of_keys(wv, meaning_of_integers)
    return Integer.KEY


def fact_of_keys(wv: KeyedRows, find: Callable[[list[Any]], _Fact]) -> _Fact:
    """What `find` makes of all keys, worked out again only when they change."""
    stamp = _stamp(wv.key_to_index)
    found = wv._key_kinds.get(find)
    if found is None or found[0] != stamp:
        found = wv._key_kinds[find] = stamp, find(list(wv.key_to_index))
    return found[1]


def _stamp(rows: dict[Any, int]) -> tuple[int, int]:
    return id(rows), len(rows)


def types_of(keys: Sequence[Key]) -> set[type]:
    return set(map(type, keys))


def snapshot(wv: _Vectors) -> _Vectors:
    """The present keys and arrays, for reading. They are shared, so values that are edited in place show."""
    while wv._visible == sys.maxsize:
        seen = object.__new__(type(wv))
        seen.__dict__ = state = vars(wv).copy()
        seen._visible = len(seen.index_to_key)
        if state.get("vectors") is vars(wv).get("vectors"):  # or keys were appended before they were counted
            hold_still(seen)
            return seen
    return wv


def hold_still(copied: KeyedRows) -> None:
    """Let every reading of a copy's vectors give the same table."""
    if type(held := vars(copied).get("vectors")) is Derived and held.moving:
        copied.vectors = Derived(held.make, held.make_rows)


def unmade_rows(wv: KeyedRows) -> Callable[[list[int]], np.ndarray] | None:
    """What makes a few rows of a snapshot's vectors, if that spares making them all."""
    held = vars(wv)["vectors"]
    return held.make_rows if type(held) is Derived and not held.made and wv._refusal is None else None


def hold(wv: KeyedRows, name: str, table: np.ndarray | SmallTable) -> None:
    """Set an array. A small one becomes float32, for good, once the attribute is read: it may be edited."""
    if isinstance(table, SmallTable):
        held = Derived(table.__array__, table.__getitem__)
        held.small = table
    setattr(wv, name, held if isinstance(table, SmallTable) else table)


def readable(wv: KeyedRows, name: str) -> np.ndarray | SmallTable:
    """An array to pick rows from, which leaves a small one small."""
    held = vars(wv).get(name)
    return held.readable() if type(held) is Derived else np.asarray(getattr(wv, name))


def on_snapshot(query: _Query) -> _Query:
    """For a method that only reads."""
    return cast(_Query, functools.wraps(query)(lambda self, *a, **k: query(snapshot(self), *a, **k)))


@contextlib.contextmanager
def edited_aside(wv: _Vectors) -> Iterator[_Vectors]:
    """A shallow copy, whose attributes replace those of `wv` in one step unless the block raises."""
    aside = copy.copy(wv)
    aside._reserves = wv._reserves
    yield aside
    vars(wv).update(vars(aside))


def at_once(calls: Iterable[tuple[Any, ...]]) -> None:
    """Make calls of built-in functions with no Python between them, where a signal's handler could run."""
    collections.deque(itertools.starmap(operator.call, list(calls)), 0)


def readable_table(wv: KeyedRows) -> np.ndarray | SmallTable:
    """The vectors, to pick rows from. They are checked: users may have replaced the array with anything."""
    state = vars(wv).copy()
    if state["_refusal"] is not None:
        raise DivergenceError(state["_refusal"])
    held, keys = state["vectors"], state["index_to_key"]
    table = held.readable() if type(held) is Derived else np.asarray(held)
    count = min(len(keys), wv._visible)
    if table.ndim != 2 or len(table) != count:
        if held is not vars(wv)["vectors"]:  # keys were appended meanwhile
            return readable_table(wv)
        raise StateError(
            f"vectors has shape {table.shape}, and there are {count:,} keys. It needs a row for each."
        )
    if table.dtype.kind != "f":
        table = np.asarray(table, np.float32)
    return table[: len(state["key_to_index"])] if count and keys[count - 1] is None else table


def checked_table(wv: KeyedRows) -> np.ndarray:
    """The vectors as one array. This makes small ones float32, which a query must not do."""
    table = readable_table(wv)
    return wv.vectors[: len(table)] if isinstance(table, SmallTable) else table


def first_rows(wv: KeyedRows, count: int | None = None) -> np.ndarray:
    """Rows that point as the vectors do, which is all that a cosine needs. They may be float16 or int8."""
    stop = None if count is None else whole_number("restrict_vocab or clip_end", count, 0)
    require_trained(wv)
    table = readable_table(wv)
    return np.asarray(table.values)[:stop] if isinstance(table, SmallTable) else table[:stop]


@functools.singledispatch
def vectors_of(wv: KeyedRows, keys: Iterable[Any]) -> np.ndarray:
    """A new array with each key's vector. Subword vectors compose those of unseen words."""
    wv = snapshot(wv)
    return readable_table(wv)[[wv.get_index(key) for key in keys]]


@functools.singledispatch
def row_reader(wv: KeyedRows, name: str) -> tuple[tuple[int, ...], Callable[[np.ndarray], np.ndarray]]:
    """A stored array's shape, and what copies rows of it. A table that is held in part stays so."""
    table = readable(wv, name)
    return table.shape, table.__getitem__


@functools.singledispatch
def rows_that_give(wv: KeyedRows, keys: list[Any], weights: np.ndarray) -> dict[str, np.ndarray]:
    """By the name of an array, what the keys' rows must hold for their vectors to be `weights`."""
    return {"vectors": weights}


@functools.singledispatch
def subword_settings(wv: KeyedRows) -> dict[str, Any] | None:
    """min_n, max_n, bucket and encoding, or None for vectors without n-grams."""
    return None


def write_rows(wv: KeyedRows, rows: list[int], weights: np.ndarray) -> None:
    """Set some vectors, in place."""
    values = rows_that_give(wv, [wv.index_to_key[row] for row in rows], weights)
    at_once((operator.setitem, writable(wv, name), rows, values[name]) for name in values)


def writable(wv: KeyedRows, name: str) -> np.ndarray:
    """An array mapped read-only becomes a private copy on its first change; the file stays as it is."""
    setattr(wv, name, array := np.require(getattr(wv, name), requirements="W"))
    return array


def set_keys(wv: KeyedRows, keys: Iterable[Key], counts: Any = None) -> None:
    """Replace the keys and their counts, and leave the vectors. Other attributes follow their keys."""
    keys = list(keys)
    expandos = {name: values for name, values in wv.expandos.items() if name != "count"}
    if expandos:
        expandos = attributes_at(expandos, [wv.key_to_index.get(key, -1) for key in keys])
    if counts is not None:
        expandos["count"] = np.array(counts, np.int64)
    rows = dict(zip(keys, range(len(keys)), strict=True))
    vars(wv).update(index_to_key=keys, key_to_index=rows, expandos=expandos, _reserves={}, _key_kinds={})


def extend_keys(wv: KeyedRows, keys: Sequence[Key], counts: Any) -> None:
    """As `set_keys`, for keys that begin with the present ones. It is far quicker, and leaves those be."""
    expandos = {
        name: np.append(values, np.zeros(len(keys) - len(values), values.dtype))
        for name, values in wv.expandos.items()
        if name != "count"
    }
    rows, facts = wv.key_to_index, wv._key_kinds
    if added := keys[len(wv) :]:
        rows = rows.copy()
        rows.update(zip(added, itertools.count(len(wv))))
        # Every update asks for this fact, and a small one should not have to go through all keys.
        facts = {types_of: (_stamp(rows), fact_of_keys(wv, types_of) | types_of(added))}
    expandos["count"] = np.asarray(counts, np.int64)
    vars(wv).update(index_to_key=keys, key_to_index=rows, expandos=expandos, _reserves={}, _key_kinds=facts)


def was_sorted(wv: KeyedRows) -> bool:
    return wv._former_rows is not None


def take_former_rows(wv: KeyedRows) -> np.ndarray | None:
    """Where each row lay before the keys were sorted, so that a model's own tables can follow. Told once."""
    rows, wv._former_rows = wv._former_rows, None
    return rows


def attributes_at(expandos: dict[str, np.ndarray], rows: list[int]) -> dict[str, np.ndarray]:
    """Row -1 gives zeros."""
    return {name: np.append(values, np.zeros(1, values.dtype))[rows] for name, values in expandos.items()}


def refusal(wv: KeyedRows) -> str | None:
    return wv._refusal


def refuse(wv: KeyedRows, reason: str | None) -> None:
    """Make every use of the vectors raise DivergenceError(reason), or with None allow it again."""
    wv._refusal = reason


def mark_untrained(wv: KeyedRows, reason: str | None) -> None:
    """Make queries and exports raise StateError(reason), or with None allow them. Rows stay readable."""
    wv._untrained = reason


def has_mark(wv: KeyedRows) -> bool:
    """Whether it was ever said if the vectors are trained. Pickles from before version 3 do not say."""
    return "_untrained" in vars(wv)


def untrained(wv: KeyedRows) -> str | None:
    return wv._untrained


def require_trained(wv: KeyedRows) -> None:
    if wv._untrained:
        raise StateError(wv._untrained)


def started_from(wv: KeyedRows, files: Iterable[str]) -> None:
    """Note files of pretrained vectors. These vectors lack their other words, so must not replace them."""
    wv._origins = (*wv._origins, *files)


def refuse_own_origin(wv: KeyedRows, output: Any) -> None:
    if wv._origins and isinstance(output, str | os.PathLike):
        check_replaceable(output, wv._origins)


def verify(wv: KeyedRows) -> None:
    """Test the checksums of a mapped file, once, before its rows go where damage could no longer be told."""
    if wv._check is not None:
        wv._check()


def stored_arrays(wv: KeyedRows) -> tuple[str, ...]:
    """The attributes that a file holds beside the keys and `expandos`."""
    return wv._ARRAYS


@functools.singledispatch
def arrays_to_store(wv: KeyedRows) -> dict[str, Any]:
    """By name, what a file holds of `stored_arrays`. Subword vectors leave out unseen n-grams."""
    return {name: readable(wv, name) for name in stored_arrays(wv)}


@functools.singledispatch
def take_stored(wv: KeyedRows, arrays: dict[str, Any]) -> None:
    """Take what `arrays_to_store` gave."""
    for name in stored_arrays(wv):
        if name in arrays:
            hold(wv, name, arrays[name])


def small_tables(wv: KeyedRows) -> dict[str, SmallTable]:
    """Those of `arrays_to_store` that are still as a small file holds them."""
    return {name: table for name, table in arrays_to_store(wv).items() if isinstance(table, SmallTable)}


def arrays_by_key(wv: KeyedRows) -> tuple[str, ...]:
    """Those of `stored_arrays` that have a row for each key. One lock may stand for every row."""
    return tuple(name for name in wv._ARRAYS if "ngrams" not in name)


def from_table(table: VectorTable) -> "embeddings.KeyedVectors":
    """Wrap a table without copying it. With no counts, falling ones stand in for its order, as in gensim."""
    wv = embeddings.KeyedVectors(table.vectors.shape[1], dtype=table.vectors.dtype)
    set_keys(wv, table.keys, np.arange(len(table.keys), 0, -1) if table.counts is None else table.counts)
    wv.vectors = table.vectors
    return wv
