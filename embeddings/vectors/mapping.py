"""KeyedVectors as a mapping: looking up and adding keys, their vectors and their attributes."""

import copy
import itertools
import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NoReturn, Self, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from embeddings._checks import whole_number
from embeddings._gensim_names import refuse_gensim_3
from embeddings._types import Key
from embeddings.errors import InputError, SettingError, StateError, UnknownKeyError
from embeddings.scoring.neighbours.cosines import lengths, unit
from embeddings.vectors.lazy_tables import SmallTable
from embeddings.vectors.spelling import KEY_TYPES, Integer, KeyLike, plain_key
from embeddings.vectors.storage import (
    KeyedRows,
    Storage,
    at_once,
    edited_aside,
    grown,
    on_snapshot,
    storage_of,
)

_ONE_KEY = (*KEY_TYPES, bytes)


class VectorMapping(KeyedRows):
    """The part of KeyedVectors that holds keys. It caches nothing that an edit could make stale."""

    def __init__(self, vector_size: int, count: int = 0, dtype: DTypeLike = np.float32) -> None:
        super().__init__()
        self.vector_size = whole_number("vector_size", vector_size, 0)
        count = whole_number("count", count, 0)
        if np.dtype(dtype).kind != "f":
            raise SettingError(f"dtype must be a floating-point type, not {np.dtype(dtype)}.")
        self.index_to_key = [None] * count
        self.vectors = np.zeros((count, self.vector_size), dtype)
        self.vectors_lockf: np.ndarray = np.ones(1, np.float32)

    def __contains__(self, key: object) -> bool:
        return self.has_index_for(key)

    def __iter__(self) -> Iterator[np.ndarray]:
        """The vectors in row order, which is what iterating gives in gensim."""
        table = storage_of(self).table()
        return map(table.__getitem__, range(len(table)))

    def __getitem__(self, key_or_keys: KeyLike | Iterable[KeyLike]) -> np.ndarray:
        if isinstance(key_or_keys, _ONE_KEY) or not isinstance(key_or_keys, Iterable):
            return self.get_vector(cast(KeyLike, key_or_keys))
        return storage_of(self).vectors_of(key_or_keys)

    def __setitem__(self, keys: KeyLike | Iterable[KeyLike], weights: ArrayLike) -> None:
        self.add_vectors(keys, weights, replace=True)

    def __repr__(self) -> str:
        return f"{type(self).__name__}<vector_size={self.vector_size}, {len(self)} keys>"

    if not TYPE_CHECKING:  # or the type checker would accept any attribute

        def __getattr__(self, name: str) -> NoReturn:
            refuse_gensim_3("vectors", name)
            message = f"{type(self).__name__!r} object has no attribute {name!r}"
            raise AttributeError(message, name=name, obj=self)

    def has_index_for(self, key: object) -> bool:
        return self.get_index(key, -1) >= 0

    def get_vector(self, key: KeyLike, norm: bool = False) -> np.ndarray:
        """A read-only view of a key's vector, or with `norm` a copy of length 1."""
        keys, storage = None, Storage(self)
        while keys is not self.key_to_index:  # cheaper than a snapshot
            keys, table = self.key_to_index, storage.table()
            if (row := self.get_index(key)) >= len(table):
                table = storage.table()
        vector = table[row]
        if norm:
            return unit(vector)
        vector.setflags(write=False)
        return vector

    def get_normed_vectors(self) -> np.ndarray:
        table = storage_of(self).table()
        return unit(table.values if isinstance(table, SmallTable) else np.asarray(table))

    @property
    def norms(self) -> np.ndarray:
        """Each vector's length, computed on every access."""
        table = storage_of(self).table()
        if isinstance(table, SmallTable):
            return lengths(table.values) * (1 if table.scales is None else table.scales)
        return lengths(np.asarray(table))

    @norms.setter
    def norms(self, value: None) -> None:
        if value is not None:  # gensim programs assign None to clear its cache
            raise SettingError("norms follow from the vectors and cannot be set. Scale the vectors instead.")

    def fill_norms(self, force: bool = False) -> None:
        """Has no effect: norms are never cached, so they are never stale."""

    def unit_normalize_all(self) -> None:
        """Scale every vector to length 1, in place."""
        norms = self.norms[:, None]
        storage_of(self).writable("vectors")[: len(norms)] /= np.where(norms == 0, 1, norms)

    def init_sims(self, replace: bool = False) -> None:
        if replace:
            self.unit_normalize_all()

    def add_vector(self, key: Key, vector: ArrayLike) -> int:
        """Set one key's vector, and return its row."""
        self.add_vectors(key, vector, replace=True)
        return self.key_to_index[self._key_to_set(key)]

    def add_vectors(
        self,
        keys: KeyLike | Iterable[KeyLike],
        weights: ArrayLike,
        extras: Mapping[str, ArrayLike] | None = None,
        replace: bool = False,
    ) -> None:
        """Add keys with their vectors, and `extras` as attributes. Known keys change only with `replace`."""
        if isinstance(keys, KEY_TYPES):
            keys, weights = [keys], np.reshape(weights, (1, -1))
        keys = [self._key_to_set(plain_key(key)) for key in keys]
        weights = self._checked_rows(weights, keys)
        extras = {name: np.asarray(values) for name, values in (extras or {}).items()}
        for name, extra in extras.items():
            if extra.shape != (len(keys),):
                raise InputError(f"extras[{name!r}] has shape {extra.shape}, for {len(keys):,} keys.")
        sources: dict[Key, int] = {}
        for position, key in enumerate(keys):
            if replace or (key not in sources and key not in self.key_to_index):
                sources[key] = position
        if not sources:
            return
        storage = storage_of(self)
        first, positions = len(storage.table()), list(sources.values())
        added = dict(zip([key for key in sources if key not in self.key_to_index], itertools.count(first)))
        rows = [added[key] if key in added else self.key_to_index[key] for key in sources]
        aside = self._with_room(max(len(self), first + len(added)), extras)
        values = storage.rows_that_give(list(sources), weights[positions])
        writes = [(storage_of(aside).writable(name), values[name]) for name in values]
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
        self, attrs: Iterable[str] | None = None, types: Iterable[DTypeLike] | None = None
    ) -> None:
        """Make room for an attribute of every key. A type that the attribute cannot hold widens it."""
        names = list(self.expandos if attrs is None else attrs)
        kinds = zip(names, [None] * len(names) if types is None else types, strict=True)
        self.expandos = self.expandos | {name: self._attribute(name, kind, len(self)) for name, kind in kinds}

    def set_vecattr(self, key: Key, attr: str, val: object) -> None:
        row, values = self.get_index(key), self._attribute(attr, type(val), len(self))
        values = values if values.flags.writeable else np.array(values)
        values[row] = val
        self.expandos = self.expandos | {attr: values}

    @on_snapshot
    def get_vecattr(self, key: Key, attr: str) -> Any:
        if attr not in self.expandos:
            raise UnknownKeyError(f"The keys have no attribute {attr!r}, only {sorted(self.expandos)}.")
        return self.expandos[attr][self.get_index(key)]

    def sort_by_descending_frequency(self) -> None:
        if not len(self):
            return
        if "count" not in self.expandos:
            raise StateError("The keys have no counts to sort by. Give them by set_vecattr(key, 'count', n).")
        order = np.argsort(-self.expandos["count"].astype(np.float64), kind="stable")
        with edited_aside(self) as aside:
            storage_of(aside).keep_rows(order)
            former = np.zeros(0, np.int64) if self._former_rows is None else self._former_rows
            aside._former_rows = np.append(former, np.arange(len(former), len(order)))[order]

    def _key_to_set(self, key: Key) -> Key:
        """Among words, `wv[3] = vector` adds the key 3, as in gensim, and leaves the word "3" alone."""
        stored = (storage := storage_of(self)).stored_key(key)
        return key if stored == key or storage.meaning_of(key) is Integer.ROW else stored

    def _with_room(self, length: int, extras: Mapping[str, np.ndarray]) -> Self:
        """A shallow copy whose arrays have `length` rows, and whose attributes can take `extras`."""
        aside = copy.copy(self)
        for name in storage_of(self).ARRAYS_BY_KEY:
            array, is_lock = np.asarray(getattr(self, name)), name.endswith("lockf")
            if length > len(self) and not (is_lock and len(array) == 1):
                setattr(aside, name, grown(array, length, fill=int(is_lock)))
        others = [name for name in self.expandos if name not in extras]
        aside.expandos = {name: grown(self.expandos[name], length) for name in others}
        for name, values in extras.items():
            aside.expandos[name] = np.require(self._attribute(name, values.dtype, length), requirements="W")
        return aside

    def _attribute(self, name: str, kind: DTypeLike | None, length: int) -> np.ndarray:
        """Its values, with room for `length` keys and for a value of this kind."""
        dtype = np.dtype(kind)
        dtype = dtype if dtype.kind in "biuf" else np.dtype(object)  # so that no string is cut short
        values = self.expandos.get(name, np.zeros(0, dtype))
        if kind is not None:
            values = values.astype(np.promote_types(values.dtype, dtype), copy=False)
        return grown(values, length)

    def _checked_rows(self, weights: ArrayLike, keys: Sequence[Key]) -> np.ndarray:
        table = storage_of(self).table()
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
        rows = np.random.default_rng(seed).random((count, self.vector_size), np.float32)
        rows -= 0.5
        rows *= 2 / max(self.vector_size, 1)
        rows = rows.astype(table.dtype, copy=False)
        rows[: len(table)] = table
        return rows
