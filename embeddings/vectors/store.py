"""Keys, their vectors and their attributes: looking up and adding."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from embeddings._checks import whole_number
from embeddings.errors import (
    DivergenceError,
    InputError,
    RenamedError,
    SettingError,
    StateError,
    UnknownKeyError,
    WrongTypeError,
)
from embeddings.scoring.norms import lengths, unit
from embeddings.storage.keys import Key
from embeddings.storage.saved import Annotated
from embeddings.vectors.spelling import unknown_key

KEY_TYPES = (str, int, np.integer)

_GENSIM_3_NAMES = {
    "vocab": "key_to_index, index_to_key and get_vecattr(key, 'count')",
    "index2word": "index_to_key",
    "index2entity": "index_to_key",
    "offset2doctag": "index_to_key",
    "doctags": "key_to_index",
    "syn0": "vectors",
    "vectors_docs": "vectors",
    "doctag_syn0": "vectors",
    "syn0norm": "get_normed_vectors()",
    "vectors_norm": "get_normed_vectors()",
    "syn0_vocab": "vectors_vocab",
    "syn0_ngrams": "vectors_ngrams",
    "add": "add_vectors()",
    "accuracy": "evaluate_word_analogies()",
    "wv": "the vectors themselves, without .wv",
}


class VectorStore(Annotated):
    """The part of KeyedVectors that holds data. It caches nothing that an edit could make stale."""

    _reserves: dict[str, tuple[np.ndarray, np.ndarray]]  # by name: an array, and the longer one that it views
    _key_kinds: tuple[tuple[int, int] | None, bool]  # which keys were examined, and whether all were strings

    def __init__(self, vector_size: int, count: int = 0, dtype: Any = np.float32) -> None:
        self.vector_size = whole_number("vector_size", vector_size, 0)
        count = whole_number("count", count, 0)
        if np.dtype(dtype).kind != "f":
            raise SettingError(f"dtype must be a floating-point type, not {np.dtype(dtype)}.")
        self.index_to_key: list[Any] = [None] * count  # None marks a row set aside for a later key
        self.key_to_index: dict[Any, int] = {}
        self.vectors: np.ndarray = np.zeros((count, self.vector_size), dtype)
        self.vectors_lockf: np.ndarray = np.ones(1, np.float32)
        self.expandos: dict[str, np.ndarray] = {}
        self.lifecycle_events = []
        self._refusal: str | None = None
        self._forget()

    def __len__(self) -> int:
        return len(self.index_to_key)

    def __contains__(self, key: Any) -> bool:
        return self.has_index_for(key)

    def __iter__(self) -> Iterator[np.ndarray]:
        """The vectors in row order, which is what iterating gives in gensim."""
        return iter(self._table())

    def __getitem__(self, key_or_keys: Any) -> np.ndarray:
        if isinstance(key_or_keys, (*KEY_TYPES, bytes)) or not isinstance(key_or_keys, Iterable):
            return self.get_vector(key_or_keys)
        return self._vectors_of(key_or_keys)

    def __setitem__(self, keys: Any, weights: Any) -> None:
        self.add_vectors(keys, weights, replace=True)

    def __repr__(self) -> str:
        return f"{type(self).__name__}<vector_size={self.vector_size}, {len(self)} keys>"

    if not TYPE_CHECKING:  # or the type checker would accept any attribute

        def __getattr__(self, name: str) -> NoReturn:
            if name in _GENSIM_3_NAMES:
                raise RenamedError(f"{name} is gensim 3's name. Use {_GENSIM_3_NAMES[name]}.")
            raise AttributeError(
                f"{type(self).__name__!r} object has no attribute {name!r}", name=name, obj=self
            )

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_reserves", "_key_kinds")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._forget()

    def get_index(self, key: Any, default: int | None = None) -> int:
        """A key's row. Where all keys are strings, an integer is a position."""
        try:
            row = self.key_to_index.get(key)
        except TypeError:
            raise WrongTypeError(f"A key is a string or an integer, not a {type(key).__name__}.") from None
        if row is not None:
            return row
        if isinstance(key, int | np.integer) and 0 <= key < len(self) and self._all_keys_are_strings():
            return int(key)
        if default is None:
            raise unknown_key(key, self.key_to_index)
        return default

    def has_index_for(self, key: Any) -> bool:
        return self.get_index(key, -1) >= 0

    def get_vector(self, key: Any, norm: bool = False) -> np.ndarray:
        """A read-only view of a key's vector, or with `norm` a copy of length 1."""
        vector = self._table()[self.get_index(key)]
        if norm:
            return unit(vector)
        vector.flags.writeable = False
        return vector

    def get_normed_vectors(self) -> np.ndarray:
        return unit(self._table())

    @property
    def norms(self) -> np.ndarray:
        """Each vector's length, computed on every access."""
        return lengths(self._table())

    @norms.setter
    def norms(self, value: None) -> None:
        if value is not None:  # gensim programs assign None to clear its cache
            raise SettingError("norms follow from the vectors and cannot be set. Scale the vectors instead.")

    def fill_norms(self, force: bool = False) -> None:
        """Has no effect: norms are never cached, so they are never stale."""

    def unit_normalize_all(self) -> None:
        """Scale every vector to length 1, in place."""
        norms = self.norms[:, None]
        self._writable_table()[: len(norms)] /= np.where(norms == 0, 1, norms)

    def init_sims(self, replace: bool = False) -> None:
        if replace:
            self.unit_normalize_all()

    def add_vector(self, key: Key, vector: Any) -> int:
        """Set one key's vector, and return its row."""
        self.add_vectors(key, vector, replace=True)
        return self.key_to_index[key]

    def add_vectors(
        self, keys: Any, weights: Any, extras: Mapping[str, Any] | None = None, replace: bool = False
    ) -> None:
        """Add keys with their vectors, and `extras` as attributes. Known keys change only with `replace`."""
        if isinstance(keys, KEY_TYPES):
            keys, weights = [keys], np.reshape(weights, (1, -1))
        keys = [_plain_key(key) for key in keys]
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
        self._append_keys([key for key in sources if key not in self.key_to_index])
        rows, positions = [self.key_to_index[key] for key in sources], list(sources.values())
        self._write_rows(rows, weights[positions])
        for name, values in extras.items():
            self.allocate_vecattrs([name], [values.dtype])
            self.expandos[name][rows] = values[positions]

    def resize_vectors(self, seed: int = 0) -> None:
        """Give each key that has no row yet a small random vector."""
        self.vectors = self._with_random_rows(self.vectors, len(self), seed)
        self.allocate_vecattrs()

    def allocate_vecattrs(
        self, attrs: Iterable[str] | None = None, types: Iterable[Any] | None = None
    ) -> None:
        """Make room for an attribute of every key. A type that the attribute cannot hold widens it."""
        names = list(self.expandos if attrs is None else attrs)
        for name, kind in zip(names, [None] * len(names) if types is None else types, strict=True):
            values = self.expandos.get(name)
            if values is None:
                values = np.zeros(0, _attribute_type(kind))
            elif kind is not None:
                values = values.astype(np.promote_types(values.dtype, _attribute_type(kind)), copy=False)
            self.expandos[name] = self._resized(f"expandos.{name}", values, len(self))

    def set_vecattr(self, key: Key, attr: str, val: Any) -> None:
        row = self.get_index(key)
        self.allocate_vecattrs([attr], [type(val)])
        if not self.expandos[attr].flags.writeable:
            self.expandos[attr] = np.array(self.expandos[attr])
        self.expandos[attr][row] = val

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
        self._reorder(np.argsort(-self.expandos["count"].astype(np.float64), kind="stable"))

    def _set_keys(self, keys: Iterable[Key], counts: Any = None) -> None:
        """Replace the keys and their counts, and leave the vectors. Other attributes follow their keys."""
        former, self.index_to_key = self.key_to_index, list(keys)
        self.key_to_index = dict(zip(self.index_to_key, range(len(self)), strict=True))
        self.expandos.pop("count", None)
        if self.expandos:
            rows = [former.get(key, -1) for key in self.index_to_key]
            for name, values in self.expandos.items():
                self.expandos[name] = np.append(values, np.zeros(1, values.dtype))[rows]
        if counts is not None:
            self.expandos["count"] = np.array(counts, np.int64)
        self._forget()

    def _reorder(self, order: np.ndarray) -> None:
        expandos = {name: values[order] for name, values in self.expandos.items()}
        self._set_keys([self.index_to_key[row] for row in order])
        self.expandos = expandos
        for name in self._arrays_by_key():
            if len(getattr(self, name)) == len(order):
                setattr(self, name, getattr(self, name)[order])

    def _arrays_by_key(self) -> tuple[str, ...]:
        return ("vectors", "vectors_lockf")

    def _table(self) -> np.ndarray:
        """The vectors, checked: users may have replaced the array with anything."""
        if self._refusal is not None:
            raise DivergenceError(self._refusal)
        table, keys = np.asarray(self.vectors), self.index_to_key
        if table.ndim != 2 or len(table) != len(keys):
            raise StateError(
                f"vectors has shape {table.shape}, and there are {len(keys):,} keys. It needs a row for each."
            )
        if table.dtype.kind != "f":
            table = table.astype(np.float32)
        return table[: len(self.key_to_index)] if keys and keys[-1] is None else table

    def _writable_table(self) -> np.ndarray:
        """A table mapped read-only becomes a private copy on its first change; the file stays as it is."""
        self.vectors = np.require(self.vectors, requirements="W")
        return self.vectors

    def _vectors_of(self, keys: Iterable[Any]) -> np.ndarray:
        return self._table()[[self.get_index(key) for key in keys]]

    def _write_rows(self, rows: list[int], weights: np.ndarray) -> None:
        self._writable_table()[rows] = weights

    def _append_keys(self, keys: Sequence[Key]) -> None:
        first, former = len(self._table()), len(self)
        self.index_to_key[first : first + len(keys)] = keys
        self.key_to_index.update(zip(keys, range(first, first + len(keys)), strict=True))
        for name in self._arrays_by_key():
            array, is_lock = np.asarray(getattr(self, name)), name.endswith("lockf")
            if len(self) > former and not (is_lock and len(array) == 1):  # one lock stands for every row
                setattr(self, name, self._resized(name, array, len(self), fill=int(is_lock)))
        self.allocate_vecattrs()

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
        table = self._table()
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

    def _all_keys_are_strings(self) -> bool:
        stamp = id(self.key_to_index), len(self.key_to_index)
        if self._key_kinds[0] != stamp:
            self._key_kinds = stamp, all(isinstance(key, str) for key in self.key_to_index)
        return self._key_kinds[1]

    def _forget(self) -> None:
        self._reserves = {}
        self._key_kinds = None, True


def _plain_key(key: Any) -> Key:
    if not isinstance(key, KEY_TYPES):
        raise WrongTypeError(f"A key is a string or an integer, and {key!r} is a {type(key).__name__}.")
    return str(key) if isinstance(key, str) else int(key)


def _attribute_type(kind: Any) -> np.dtype:
    """Numbers keep their type. Anything else is held as an object, so that no string is cut short."""
    dtype = np.dtype(kind)
    return dtype if dtype.kind in "biuf" else np.dtype(object)
