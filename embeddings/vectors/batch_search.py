"""Many queries at once, through the scoring layer."""

import functools
import os
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from embeddings._checks import whole_number
from embeddings._public import public
from embeddings.scoring.neighbours.exact import Neighbours, ResidentTable, without_empty_columns
from embeddings.vectors.access import first_rows, set_keys, snapshot
from embeddings.vectors.key_filters import row_filter
from embeddings.vectors.store import KEY_TYPES, VectorStore


@public()
class ResidentVectors:
    """What KeyedVectors.to_device returns: a snapshot that later edits leave alone and threads may share."""

    def __init__(self, vectors: VectorStore, device: str) -> None:
        vectors = snapshot(vectors)
        self._table = ResidentTable(first_rows(vectors), device)
        self._keys = VectorStore(0)
        set_keys(self._keys, vectors.index_to_key[: self._table.shape[0]])
        self._keys.pipeline = vectors.pipeline
        self.index_to_key = tuple(self._keys.index_to_key)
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
