"""Many queries at once, through the scoring layer."""

import os
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from embeddings._checks import whole_number
from embeddings.scoring.neighbours import Neighbours, ResidentTable
from embeddings.vectors.store import KEY_TYPES, VectorStore


class ResidentVectors:
    """What KeyedVectors.to_device returns: a snapshot that later edits leave alone and threads may share."""

    def __init__(self, vectors: VectorStore, device: str) -> None:
        self._table = ResidentTable(vectors._table(), device)
        self._keys = VectorStore(0)
        self._keys._set_keys(vectors.index_to_key[: self._table.shape[0]])
        self.index_to_key = tuple(self._keys.index_to_key)
        self.device: str = self._table.device

    def search(self, queries: Any, topn: int = 10) -> Neighbours:
        """As KeyedVectors.search. Give an unseen word of a FastText model as its vector."""
        keys = keys_among(queries)
        if keys is None:
            return self._table.nearest(as_rows(queries), topn)
        rows = np.array([self._keys.get_index(key) for key in keys], np.int64)
        return without_self(self._table.nearest, self._table.rows(rows), rows, topn, len(self._keys))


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
    return find(queries, min(whole_number("topn", topn, 0), most), exclude=own_rows[:, None])
