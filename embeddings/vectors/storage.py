"""The data of KeyedVectors, and what the package's own code may do with it: `storage_of(wv)`.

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
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, NotRequired, Self, TypedDict, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from embeddings._checks import whole_number
from embeddings._migrations import upgrade_pickled_vectors
from embeddings._types import Key
from embeddings.corpus.arrays import with_room
from embeddings.errors import DivergenceError, InputError, StateError, WrongTypeError
from embeddings.io.output_guard import check_replaceable
from embeddings.io.stored_objects import Annotated
from embeddings.text import Pipeline
from embeddings.training import tables as memory
from embeddings.vectors.lazy_tables import LazyTable, Slot, SmallTable, Table, TableAttribute
from embeddings.vectors.spelling import Integer, KeyLike, meaning_of_integers, same_spellings, unknown_key

_Vectors = TypeVar("_Vectors", bound="KeyedRows")
_Query = TypeVar("_Query", bound=Callable[..., Any])
_Fact = TypeVar("_Fact")

RANDOM_WORDS = (
    "These word vectors are random: DBOW trains them only with dbow_words=1 (--dbow-words). "
    "Train with that, or use the document vectors."
)
USUAL_WEIGHTING = "sif"
_NOT_COPIED = ("_visible", "_former_rows", "_check", "_origins")
_last_views: weakref.WeakValueDictionary[int, np.ndarray] = weakref.WeakValueDictionary()  # see `grown`


class SubwordSettings(TypedDict):
    min_n: int
    max_n: int
    bucket: int
    encoding: str
    typos: NotRequired[bool]  # only where it is true: see `SubwordRows`


class Storage:
    """Methods that are kept off KeyedVectors, where they would look like its interface. It has no state."""

    ARRAYS_BY_KEY: ClassVar[tuple[str, ...]] = ("vectors", "vectors_lockf")  # one lock may stand for all keys
    ARRAYS: ClassVar[tuple[str, ...]] = ARRAYS_BY_KEY
    # With the arrays, all that is this package's own. Any other attribute is a program's.
    ATTRIBUTES: ClassVar[tuple[str, ...]] = (
        *("vector_size", "index_to_key", "key_to_index", "expandos", "lifecycle_events", "pipeline"),
        *("_refusal", "_untrained", "_weighting", "_is_literal", "_key_facts", *_NOT_COPIED),
    )
    __slots__ = ("wv",)

    def __init__(self, wv: "KeyedRows") -> None:
        self.wv = wv

    # The keys.

    def stored_key(self, key: Key) -> Key:
        """The key that a caller means, as the vectors spell it; `key` itself where they have none such.

        Every call that takes keys goes by this. It never takes an integer for a row's number.
        """
        known = self.wv.key_to_index
        if key in known or self.wv._is_literal:
            return key
        for other in same_spellings(key, self.wv.pipeline):
            if other in known:
                return other
        return key

    def take_keys_literally(self) -> None:
        """Let `stored_key` try no other spelling: what the first releases fitted was looked up so."""
        self.wv._is_literal = True

    def rows_of(self, keys: Sequence[Key]) -> np.ndarray:
        """The row of each `stored_key`, or -1."""
        find = self.wv.key_to_index.get
        rows = np.fromiter(map(find, keys, itertools.repeat(-1)), np.int64, len(keys))
        missing = [keys[place] for place in np.flatnonzero(rows < 0).tolist()]
        others = {key: find(self.stored_key(key), -1) for key in set(missing)}
        rows[rows < 0] = [others[key] for key in missing]
        rows[rows >= len(self.wv)] = -1  # added since the snapshot
        return rows

    def meaning_of(self, key: object) -> Integer:
        """Of what is no key as it is spelled."""
        if isinstance(key, int | np.integer) and 0 <= key < len(self.wv):
            return self.fact_of_keys(meaning_of_integers)
        return Integer.KEY

    def fact_of_keys(self, find: Callable[[list[Key]], _Fact]) -> _Fact:
        """What `find` makes of all keys, worked out again only when they change."""
        stamp, found = _stamp(self.wv.key_to_index), self.wv._key_facts.get(find)
        if found is None or found[0] != stamp:
            found = self.wv._key_facts[find] = stamp, find(list(self.wv.key_to_index))
        return found[1]

    def set_keys(self, keys: Iterable[Key | None], counts: ArrayLike | None = None) -> None:
        """Replace the keys and their counts, and leave the vectors. Other attributes follow their keys."""
        wv, keys = self.wv, list(keys)
        expandos = {name: values for name, values in wv.expandos.items() if name != "count"}
        if expandos:
            expandos = attributes_at(expandos, [wv.key_to_index.get(key, -1) for key in keys])
        if counts is not None:
            expandos["count"] = np.array(counts, np.int64)
        rows = dict(zip(keys, itertools.count()))
        rows.pop(None, None)
        vars(wv).update(index_to_key=keys, key_to_index=rows, expandos=expandos, _key_facts={})

    def extend_keys(self, keys: Sequence[Key], counts: ArrayLike) -> None:
        """As `set_keys`, for keys that begin with the present ones. It is far quicker, and keeps those."""
        wv = self.wv
        expandos = {name: grown(each, len(keys)) for name, each in wv.expandos.items() if name != "count"}
        rows, facts = wv.key_to_index, wv._key_facts
        if added := keys[len(wv) :]:
            rows = rows | dict(zip(added, itertools.count(len(wv))))
            # Every update asks for this fact, and a small one should not have to go through all keys.
            facts = {types_of: (_stamp(rows), self.fact_of_keys(types_of) | types_of(added))}
        expandos["count"] = np.asarray(counts, np.int64)
        vars(wv).update(index_to_key=keys, key_to_index=rows, expandos=expandos, _key_facts=facts)

    def keep_rows(self, rows: np.ndarray | slice) -> None:
        """Keep only these keys, in this order, with all that they have. It takes several steps."""
        wv, count = self.wv, len(self.wv)
        for name, table in self.arrays().items():
            if name in self.ARRAYS_BY_KEY and len(table) == count:
                setattr(wv, name, table.part(rows) if isinstance(table, SmallTable) else table[rows])
        expandos = {name: values[rows] for name, values in wv.expandos.items()}
        self.set_keys([wv.index_to_key[row] for row in np.arange(count)[rows].tolist()])
        wv.expandos = expandos

    @property
    def was_sorted(self) -> bool:
        return self.wv._former_rows is not None

    def take_former_rows(self) -> np.ndarray | None:
        """Where each row lay before the keys were sorted, so that a model's tables can follow. Told once."""
        rows, self.wv._former_rows = self.wv._former_rows, None
        return rows

    # The tables.

    def array(self, name: str, derive: bool = True) -> Table:
        """One of `ARRAYS`, to pick rows from. Only a derived table is made whole, and only with `derive`."""
        if type(held := self.wv.__dict__.get(name)) is not Slot:
            return np.asarray(getattr(self.wv, name)) if type(held) is not np.ndarray else held
        table = held.table
        return held.array() if derive and isinstance(table, LazyTable) and table.is_derived else table

    def arrays(self) -> dict[str, Table]:
        """All of `ARRAYS`, less those that a program has dropped."""
        return {name: self.array(name) for name in self.ARRAYS if vars(self.wv).get(name) is not None}

    def table(self, derive: bool = True) -> Table:
        """The `array` of the vectors, checked: programs may have replaced it with anything."""
        wv = self.wv
        if wv._refusal is not None:
            raise DivergenceError(wv._refusal)
        held, keys = wv.__dict__.get("vectors"), wv.index_to_key
        table = held if type(held) is np.ndarray else self.array("vectors", derive)
        count = len(keys) if len(keys) < wv._visible else wv._visible  # every look-up would pay for min()
        if table.ndim != 2 or len(table) != count:
            if held is not wv.__dict__.get("vectors"):  # keys were appended meanwhile
                return self.table(derive)
            raise StateError(
                f"vectors has shape {table.shape}, and there are {count:,} keys. It needs a row for each."
            )
        if table.dtype.kind != "f":
            table = np.asarray(table, np.float32)
        return table[: len(wv.key_to_index)] if count and keys[count - 1] is None else table

    def first_rows(self, count: int | None = None) -> np.ndarray:
        """Rows that point as the vectors do, which is all a cosine needs. They may be float16 or int8."""
        stop = None if count is None else whole_number("restrict_vocab", count, 0)
        self.require_trained()
        table = self.table()
        return np.asarray(table.values)[:stop] if isinstance(table, SmallTable) else table[:stop]

    def vectors_of(self, keys: Iterable[KeyLike]) -> np.ndarray:
        """A new array with each key's vector. Subword vectors compose those of unseen words."""
        wv = snapshot(self.wv)
        return Storage(wv).table()[[wv.get_index(key) for key in keys]]

    @property
    def is_made(self) -> bool:
        """Whether the vectors are an array, which a program may have edited."""
        held = self.wv.__dict__["vectors"]
        return type(held) is not Slot or not isinstance(held.table, LazyTable)

    def hold_still(self) -> None:
        """Let every reading of a copy's vectors give the same table, even during training."""
        if type(held := self.wv.__dict__.get("vectors")) is Slot and not held.keeps_array:
            self.wv.__dict__["vectors"] = Slot(cast(LazyTable, held.table), keeps_array=True)

    def writable(self, name: str) -> np.ndarray:
        """An array mapped read-only becomes a private copy on its first change; the file stays as it is."""
        setattr(self.wv, name, array := np.require(getattr(self.wv, name), requirements="W"))
        return array

    def rows_that_give(self, keys: Sequence[Key], vectors: np.ndarray) -> dict[str, np.ndarray]:
        """By the name of an array, what the keys' rows must hold for them to have these vectors."""
        return {"vectors": vectors}

    def write_rows(self, rows: list[int], vectors: np.ndarray) -> None:
        """Set some vectors, in place."""
        values = self.rows_that_give([self.wv.index_to_key[row] for row in rows], vectors)
        at_once((operator.setitem, self.writable(name), rows, values[name]) for name in values)

    def subword_settings(self) -> SubwordSettings | None:
        """None for vectors without n-grams."""
        return None

    @property
    def weighting(self) -> str:
        """How a text's vector is made of these, unless a caller says otherwise."""
        return self.wv._weighting

    def set_weighting(self, weighting: str) -> None:
        self.wv._weighting = weighting

    # Whether they may be used.

    @property
    def refusal(self) -> str | None:
        return self.wv._refusal

    def refuse(self, reason: str | None) -> None:
        """Make every use of the vectors raise DivergenceError(reason), or with None allow it again."""
        self.wv._refusal = reason

    @property
    def untrained(self) -> str | None:
        return self.wv._untrained

    def mark_untrained(self, reason: str | None) -> None:
        """Make queries and exports raise StateError(reason), or with None allow them. Rows stay readable."""
        self.wv._untrained = reason

    def require_trained(self) -> None:
        if self.wv._untrained:
            raise StateError(self.wv._untrained)

    # Their files.

    def verify(self) -> None:
        """Test a mapped file's checksums, once, before its rows go where damage could no longer be told."""
        if self.wv._check is not None:
            self.wv._check()

    def started_from(self, files: Iterable[str]) -> None:
        """Note files of pretrained vectors. These lack their other words, so must not replace them."""
        self.wv._origins = (*self.wv._origins, *files)

    def refuse_own_origin(self, output: object) -> None:
        if self.wv._origins and isinstance(output, str | os.PathLike):
            check_replaceable(output, self.wv._origins)

    def note_seed(self, seed: int) -> None:
        """Tell subword vectors their model's seed, by which a file can leave out the n-grams never seen."""

    def arrays_to_store(self) -> dict[str, Table]:
        """What files and pickles hold of the `arrays`."""
        return self.arrays()

    def take_stored(self, arrays: Mapping[str, Table]) -> None:
        """Take what `arrays_to_store` gave."""
        for name in arrays.keys() & self.ARRAYS:
            setattr(self.wv, name, arrays[name])

    def holders(self) -> list[object]:
        """The objects whose attributes may be mapped from a file."""
        tables = (held.table for held in vars(self.wv).values() if type(held) is Slot)
        return [self.wv, *(table for table in tables if isinstance(table, LazyTable))]


class KeyedRows(Annotated):
    """Keys, and the arrays that have a row for each."""

    vectors = TableAttribute()
    vector_size: int
    index_to_key: list[Any]  # None marks a row set aside for a later key
    key_to_index: dict[Any, int]
    expandos: dict[str, np.ndarray]
    pipeline: Pipeline | None = None  # what made the keys of text, where that is known

    _storage_type: ClassVar[type[Storage]] = Storage
    _refusal: str | None = None
    _untrained: str | None = None
    _weighting = USUAL_WEIGHTING
    _is_literal = False  # see `take_keys_literally`
    _check: Callable[[], None] | None = None  # see `verify`
    _origins: tuple[str, ...] = ()  # see `started_from`
    _former_rows: np.ndarray | None = None  # see `take_former_rows`
    _visible = sys.maxsize  # a snapshot shares the keys, but does not see those that are appended later
    _key_facts: dict[object, tuple[tuple[int, int], Any]]  # see `fact_of_keys`

    def __init__(self) -> None:
        self.index_to_key, self.key_to_index, self.expandos, self._key_facts = [], {}, {}, {}
        self.lifecycle_events = []

    def __len__(self) -> int:
        return min(len(self.index_to_key), self._visible)

    def __copy__(self) -> Self:
        storage_of(self).verify()
        copied = object.__new__(type(self))
        copied.__dict__ = {name: each for name, each in vars(self).copy().items() if name not in _NOT_COPIED}
        for name, held in vars(copied).items():
            if type(held) is Slot and isinstance(table := held.table, SmallTable):
                setattr(copied, name, table)  # so that widening the one leaves the other small
        return copied

    def __getstate__(self) -> dict[str, Any]:
        storage = storage_of(copy.copy(self))
        arrays = dict.fromkeys(storage.ARRAYS) | storage.arrays_to_store()  # None for those that were dropped
        return vars(storage.wv) | arrays | {"_key_facts": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _key_facts={})
        storage_of(self).take_stored(upgrade_pickled_vectors(state))

    def get_index(self, key: Any, default: int | None = None) -> int:
        """A key's row. 17 finds "17", and the reverse. Only among words is an integer a row's number."""
        try:
            row = self.key_to_index.get(key)
        except TypeError:
            raise WrongTypeError(f"A key is a string or an integer, not a {type(key).__name__}.") from None
        if row is None:
            meaning = (storage := Storage(self)).meaning_of(key)
            row = int(key) if meaning is Integer.ROW else self.key_to_index.get(storage.stored_key(key))
            if meaning is Integer.UNCLEAR and row not in (None, key):
                raise InputError(
                    f"{key} could mean the key '{key}' or row {key}, since the keys mix words and numbers. "
                    f"Write '{key}' for the key, or index_to_key[{key}] for the row."
                )
        if row is not None and row < self._visible:
            return row
        if default is None:
            raise unknown_key(key, self.key_to_index)
        return default


def storage_of(wv: KeyedRows) -> Storage:
    return wv._storage_type(wv)


def snapshot(wv: _Vectors) -> _Vectors:
    """The present keys and arrays, for reading. They are shared, so values that are edited in place show."""
    while wv._visible == sys.maxsize:
        seen = object.__new__(type(wv))
        seen.__dict__ = state = wv.__dict__.copy()
        seen._visible = len(seen.index_to_key)
        if (held := state.get("vectors")) is wv.__dict__.get("vectors"):  # or keys were appended meanwhile
            if type(held) is Slot:
                Storage(seen).hold_still()
            return seen
    return wv


def on_snapshot(query: _Query) -> _Query:
    """For a method that only reads."""
    return cast(_Query, functools.wraps(query)(lambda self, *a, **k: query(snapshot(self), *a, **k)))


@contextlib.contextmanager
def edited_aside(wv: _Vectors) -> Iterator[_Vectors]:
    """A shallow copy, whose attributes replace those of `wv` in one step unless the block raises."""
    yield (aside := copy.copy(wv))
    vars(wv).update(vars(aside))


def at_once(calls: Iterable[tuple[object, ...]]) -> None:
    """Make calls of built-in functions with no Python between them, where a signal's handler could run."""
    collections.deque(itertools.starmap(operator.call, list(calls)), 0)


def grown(array: np.ndarray, length: int, fill: int = 0, page_aligned: bool = False) -> np.ndarray:
    """`array` with `length` rows, which may share its memory. `page_aligned` is for tables in training.

    The result views a longer array, so that growing a row at a time is not quadratic. Only the last view
    that was given out may grow into that room, since the rows after an earlier one belong to the later.
    """
    if length <= len(array):
        return array if length == len(array) else array[:length]
    is_last = _last_views.pop(id(array.base), None) is array
    allocate = (lambda shape, _: memory.zeros(*shape)) if page_aligned else np.zeros
    room = with_room(cast(np.ndarray, array.base) if is_last else array, len(array), length, allocate)
    if fill:
        room[len(array) : length] = fill
    _last_views[id(room)] = view = room[:length]
    return view


def attributes_at(expandos: Mapping[str, np.ndarray], rows: list[int]) -> dict[str, np.ndarray]:
    """Row -1 gives zeros."""
    return {name: np.append(values, np.zeros(1, values.dtype))[rows] for name, values in expandos.items()}


def types_of(keys: Sequence[Key]) -> set[type]:
    return set(map(type, keys))


def _stamp(rows: Mapping[Key, int]) -> tuple[int, int]:
    return id(rows), len(rows)
