"""Many queries at once, through the scoring layer."""

import functools
import os
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from embeddings._checks import whole_number
from embeddings._migrations_vectors import upgrade_resident_vectors
from embeddings._public import public
from embeddings._types import Key
from embeddings.scoring.neighbours.exact import Neighbours, ResidentTable, without_empty_columns
from embeddings.vectors.key_filters import row_filter
from embeddings.vectors.spelling import KEY_TYPES
from embeddings.vectors.storage import KeyedRows, snapshot, storage_of


@public()
class ResidentVectors:
    """What KeyedVectors.to_device returns: a snapshot that later edits leave alone and threads may share."""

    def __init__(self, vectors: KeyedRows, device: str) -> None:
        rows = storage_of(vectors := snapshot(vectors)).first_rows()
        keys = vectors.index_to_key[: len(rows)]
        self.__setstate__({"keys": keys, "pipeline": vectors.pipeline, "rows": rows, "device": device})

    def __getstate__(self) -> dict[str, Any]:
        rows = self._table.rows(np.arange(len(self._keys)))
        return {
            "keys": self.index_to_key,
            "pipeline": self._keys.pipeline,
            "rows": rows,
            "device": self.device,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = upgrade_resident_vectors(state)
        self._table, self._keys = ResidentTable(state["rows"], state["device"]), KeyedRows()
        storage_of(self._keys).set_keys(state["keys"])
        self._keys.pipeline = state["pipeline"]
        self.index_to_key: tuple[Key, ...] = tuple(state["keys"])
        self.device: str = self._table.device

    def search(self, queries: Any, topn: int = 10, *, allowed: Any = None, exclude: Any = None) -> Neighbours:
        """As KeyedVectors.search. Give an unseen word of a FastText model as its vector."""
        keys = keys_among(queries)
        find = functools.partial(self._table.nearest, among=row_filter(self._keys, allowed, exclude))
        if keys is None:
            return without_empty_columns(find(as_rows(queries), topn))
        rows = np.array([self._keys.get_index(key) for key in keys], np.int64)
        return without_self(find, self._table.rows(rows), rows, topn, len(self._keys))


def keys_among(queries: Any) -> list[Any] | None:
    """The queries as a list of keys, or None where they are vectors."""
    if isinstance(queries, KEY_TYPES):
        return [queries]
    if isinstance(queries, os.PathLike) or not isinstance(queries, Iterable):
        return None
    if getattr(queries, "ndim", 1) != 1:
        return None
    items = list(queries)
    return items if all(isinstance(item, KEY_TYPES) for item in items) else None


def as_rows(queries: Any) -> Any:
    """A lone vector is one query."""
    is_flat_list = isinstance(queries, list | tuple) and isinstance(queries[0], int | float | np.number)
    return np.asarray(queries)[None] if is_flat_list or getattr(queries, "ndim", 2) == 1 else queries


def without_self(
    find: Callable[..., Neighbours], queries: np.ndarray, own_rows: np.ndarray, topn: int, table_rows: int
) -> Neighbours:
    """Search with each query's own row left out, where it has one in the table."""
    own_rows = np.where(own_rows < table_rows, own_rows, -1)
    most = table_rows - 1 if (own_rows >= 0).any() else table_rows
    found = find(queries, min(whole_number("topn", topn, 0), most), exclude=own_rows[:, None])
    return without_empty_columns(found)
