"""Keys, their vectors and their attributes: looking up and adding."""

import copy
import itertools
import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from embeddings._checks import whole_number
from embeddings._gensim_names import refuse_gensim_3
from embeddings._types import Key
from embeddings.errors import (
    InputError,
    SettingError,
    StateError,
    UnknownKeyError,
    WrongTypeError,
)
from embeddings.scoring.neighbours.norms import lengths, unit
from embeddings.vectors.access import (
    KeyedRows,
    SmallTable,
    arrays_by_key,
    at_once,
    checked_table,
    edited_aside,
    is_row_number,
    on_snapshot,
    readable_table,
    rows_that_give,
    set_keys,
    stored_key,
    vectors_of,
    writable,
)

KEY_TYPES = (str, int, np.integer)


class VectorStore(KeyedRows):
    """The part of KeyedVectors that holds data. It caches nothing that an edit could make stale."""

    def __init__(self, vector_size: int, count: int = 0, dtype: Any = np.float32) -> None:
        self.vector_size = whole_number("vector_size", vector_size, 0)
        count = whole_number("count", count, 0)
        if np.dtype(dtype).kind != "f":
            raise SettingError(f"dtype must be a floating-point type, not {np.dtype(dtype)}.")
        self.index_to_key, self.key_to_index = [None] * count, {}
        self.vectors = np.zeros((count, self.vector_size), dtype)
        self.vectors_lockf: np.ndarray = np.ones(1, np.float32)
        self.expandos, self.lifecycle_events = {}, []
        self._refusal, self._reserves, self._key_kinds = None, {}, {}

    def __contains__(self, key: Any) -> bool:
        return self.has_index_for(key)

    def __iter__(self) -> Iterator[np.ndarray]:
        """The vectors in row order, which is what iterating gives in gensim."""
        table = readable_table(self)
        return map(table.__getitem__, range(len(table)))

    def __getitem__(self, key_or_keys: Any) -> np.ndarray:
        if isinstance(key_or_keys, (*KEY_TYPES, bytes)) or not isinstance(key_or_keys, Iterable):
            return self.get_vector(key_or_keys)
        return vectors_of(self, key_or_keys)

    def __setitem__(self, keys: Any, weights: Any) -> None:
        self.add_vectors(keys, weights, replace=True)

    def __repr__(self) -> str:
        return f"{type(self).__name__}<vector_size={self.vector_size}, {len(self)} keys>"

    if not TYPE_CHECKING:  # or the type checker would accept any attribute

        def __getattr__(self, name: str) -> NoReturn:
            refuse_gensim_3("vectors", name)
            raise AttributeError(
                f"{type(self).__name__!r} object has no attribute {name!r}", name=name, obj=self
            )

    def has_index_for(self, key: Any) -> bool:
        return self.get_index(key, -1) >= 0

    def get_vector(self, key: Any, norm: bool = False) -> np.ndarray:
        """A read-only view of a key's vector, or with `norm` a copy of length 1."""
        keys = None
        while keys is not self.key_to_index:  # cheaper than a snapshot
            keys, table = self.key_to_index, readable_table(self)
            if (row := self.get_index(key)) >= len(table):
                table = readable_table(self)
        vector = table[row]
        if norm:
            return unit(vector)
        vector.flags.writeable = False
        return vector

    def get_normed_vectors(self) -> np.ndarray:
        table = readable_table(self)
        return unit(table.values if isinstance(table, SmallTable) else table)

    @property
    def norms(self) -> np.ndarray:
        """Each vector's length, computed on every access."""
        table = readable_table(self)
        if isinstance(table, SmallTable):
            return lengths(table.values) * (1 if table.scales is None else table.scales)
        return lengths(table)

    @norms.setter
    def norms(self, value: None) -> None:
        if value is not None:  # gensim programs assign None to clear its cache
            raise SettingError("norms follow from the vectors and cannot be set. Scale the vectors instead.")

    def fill_norms(self, force: bool = False) -> None:
        """Has no effect: norms are never cached, so they are never stale."""

    def unit_normalize_all(self) -> None:
        """Scale every vector to length 1, in place."""
        norms = self.norms[:, None]
        writable(self, "vectors")[: len(norms)] /= np.where(norms == 0, 1, norms)

    def init_sims(self, replace: bool = False) -> None:
        if replace:
            self.unit_normalize_all()

    def add_vector(self, key: Key, vector: Any) -> int:
        """Set one key's vector, and return its row."""
        self.add_vectors(key, vector, replace=True)
        return self.key_to_index[self._key_to_set(key)]

    def add_vectors(
        self, keys: Any, weights: Any, extras: Mapping[str, Any] | None = None, replace: bool = False
    ) -> None:
        """Add keys with their vectors, and `extras` as attributes. Known keys change only with `replace`."""
        if isinstance(keys, KEY_TYPES):
            keys, weights = [keys], np.reshape(weights, (1, -1))
        keys = [self._key_to_set(plain_key(key)) for key in keys]
        weights = self._checked_rows(weights, keys)
        extras = {name: np.asarray(values) for name, values in (extras or {}).items()}
        for name, values in extras.items():
            if values.shape != (len(keys),):
                raise InputError(f"extras[{name!r}] has shape {values.shape}, for {len(keys):,} keys.")
        sources: dict[Key, int] = {}
        for position, key in enumerate(keys):
            if replace or (key not in sources and key not in self.key_to_index):
                sources[key] = position
        if not sources:
            return
        first, positions = len(checked_table(self)), list(sources.values())
        added = dict(zip([key for key in sources if key not in self.key_to_index], itertools.count(first)))
        rows = [added[key] if key in added else self.key_to_index[key] for key in sources]
        aside = self._with_room(max(len(self), first + len(added)), extras)
        values = rows_that_give(self, list(sources), weights[positions])
        writes = [(writable(aside, name), values[name]) for name in values]
        writes += [(aside.expandos[name], extras[name][positions]) for name in extras]
        # The keys grow in place, because copying them would make adding one at a time quadratic.
        at_once(
            [
                *((operator.setitem, array, rows, new) for array, new in writes),
                (operator.setitem, self.index_to_key, slice(first, first + len(added)), list(added)),
                (self.key_to_index.update, added),
                (vars(self).update, vars(aside)),
            ]
        )

    def resize_vectors(self, seed: int = 0) -> None:
        """Give each key that has no row yet a small random vector."""
        with edited_aside(self) as aside:
            aside.vectors = self._with_random_rows(self.vectors, len(self), seed)
            aside.allocate_vecattrs()

    def allocate_vecattrs(
        self, attrs: Iterable[str] | None = None, types: Iterable[Any] | None = None
    ) -> None:
        """Make room for an attribute of every key. A type that the attribute cannot hold widens it."""
        names = list(self.expandos if attrs is None else attrs)
        kinds = zip(names, [None] * len(names) if types is None else types, strict=True)
        self.expandos = self._attributes(dict(kinds), len(self))

    def set_vecattr(self, key: Key, attr: str, val: Any) -> None:
        row = self.get_index(key)
        self.allocate_vecattrs([attr], [type(val)])
        if not self.expandos[attr].flags.writeable:
            self.expandos[attr] = np.array(self.expandos[attr])
        self.expandos[attr][row] = val

    @on_snapshot
    def get_vecattr(self, key: Key, attr: str) -> Any:
        if attr not in self.expandos:
            raise UnknownKeyError(f"The keys have no attribute {attr!r}, only {sorted(self.expandos)}.")
        return self.expandos[attr][self.get_index(key)]

    def sort_by_descending_frequency(self) -> None:
        if not len(self):
            return
        if "count" not in self.expandos:
            raise StateError(
                "These keys have no counts to sort by. Set them with set_vecattr(key, 'count', n)."
            )
        order = np.argsort(-self.expandos["count"].astype(np.float64), kind="stable")
        with edited_aside(self) as aside:
            set_keys(aside, [self.index_to_key[row] for row in order])
            former = np.zeros(0, np.int64) if self._former_rows is None else self._former_rows
            aside._former_rows = np.append(former, np.arange(len(former), len(order)))[order]
            aside.expandos = {name: values[order] for name, values in self.expandos.items()}
            for name in arrays_by_key(self):
                if len(getattr(self, name)) == len(order):
                    setattr(aside, name, getattr(self, name)[order])

    def _key_to_set(self, key: Key) -> Key:
        """Among words, `wv[3] = vector` adds the key 3, as in gensim, and leaves the word "3" alone."""
        stored = stored_key(self, key)
        return key if stored == key or is_row_number(self, key) else stored

    def _with_room(self, length: int, extras: Mapping[str, np.ndarray]) -> "VectorStore":
        """A shallow copy whose arrays have `length` rows, and whose attributes can take `extras`."""
        aside = copy.copy(self)
        aside._reserves, aside._key_kinds = self._reserves, self._key_kinds
        for name in arrays_by_key(self):
            array, is_lock = np.asarray(getattr(self, name)), name.endswith("lockf")
            if length > len(self) and not (is_lock and len(array) == 1):
                setattr(aside, name, self._resized(name, array, length, fill=int(is_lock)))
        kinds = dict.fromkeys(self.expandos) | {name: values.dtype for name, values in extras.items()}
        aside.expandos = self._attributes(kinds, length)
        aside.expandos |= {name: np.require(aside.expandos[name], requirements="W") for name in extras}
        return aside

    def _attributes(self, kinds: Mapping[str, Any], length: int) -> dict[str, np.ndarray]:
        expandos = dict(self.expandos)
        for name, kind in kinds.items():
            values = expandos.get(name)
            if values is None:
                values = np.zeros(0, _attribute_type(kind))
            elif kind is not None:
                values = values.astype(np.promote_types(values.dtype, _attribute_type(kind)), copy=False)
            expandos[name] = self._resized(f"expandos.{name}", values, length)
        return expandos

    def _resized(self, name: str, array: np.ndarray, length: int, fill: int = 0) -> np.ndarray:
        """`array` with `length` rows. Spare room keeps adding keys one at a time from being quadratic."""
        if length <= len(array):
            return array if length == len(array) else array[:length]
        handed_out, reserve = self._reserves.get(name, (None, array))
        if handed_out is not array or len(reserve) < length:
            reserve = np.empty((max(length, len(array) * 5 // 4), *array.shape[1:]), array.dtype)
            reserve[: len(array)] = array
        reserve[len(array) : length] = fill
        self._reserves[name] = reserve[:length], reserve
        return self._reserves[name][0]

    def _checked_rows(self, weights: Any, keys: Sequence[Key]) -> np.ndarray:
        table = readable_table(self)
        try:
            rows = np.asarray(weights, table.dtype)
        except (TypeError, ValueError) as error:
            raise InputError(f"The vectors must be rows of {table.shape[1]} numbers each: {error}") from None
        if rows.shape != (len(keys), table.shape[1]) and (keys or rows.size):
            raise InputError(
                f"{len(keys):,} keys need vectors of shape {(len(keys), table.shape[1])}, not {rows.shape}."
            )
        if not np.isfinite(rows).all():
            key = keys[int(np.isfinite(rows).all(axis=1).argmin())]
            raise InputError(f"The vector for {key!r} holds NaN or infinity. Mend it or leave it out.")
        return rows

    def _with_random_rows(self, table: np.ndarray, count: int, seed: int) -> np.ndarray:
        if len(table) >= count:
            return table[:count]
        grown = np.random.default_rng(seed).random((count, self.vector_size), np.float32)
        grown -= 0.5
        grown *= 2 / max(self.vector_size, 1)
        grown = grown.astype(table.dtype, copy=False)
        grown[: len(table)] = table
        return grown


def plain_key(key: Any) -> Key:
    if not isinstance(key, KEY_TYPES):
        raise WrongTypeError(
            f"A key is a string or an integer, and {key!r:.60} is a {type(key).__name__}. Rename it."
        )
    return str(key) if isinstance(key, str) else int(key)


def _attribute_type(kind: Any) -> np.dtype:
    """Numbers keep their type. Anything else is held as an object, so that no string is cut short."""
    dtype = np.dtype(kind)
    return dtype if dtype.kind in "biuf" else np.dtype(object)
