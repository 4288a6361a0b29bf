"""Many queries at once, through the scoring layer."""

import functools
import numbers
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from embeddings._checks import whole_number
from embeddings._migrations import upgrade_resident_vectors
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
        find = functools.partial(self._table.nearest, among=row_filter(self._keys, allowed, exclude))
        return search(self._keys, len(self._keys), find, self._vectors_of, queries, topn)

    def _vectors_of(self, keys: list[Key]) -> np.ndarray:
        return self._table.rows(np.array([self._keys.get_index(key) for key in keys], np.int64))


def search(
    wv: KeyedRows,
    searched_rows: int,
    find: Callable[..., Neighbours],
    vectors_of: Callable[[list[Key]], np.ndarray],
    queries: Any,
    topn: int,
) -> Neighbours:
    """`queries` are keys, each of which is left out of its own result, or vectors. One may stand alone."""
    if isinstance(queries, KEY_TYPES):
        queries = [queries]
    if getattr(queries, "ndim", 1) != 1 or not isinstance(queries, Iterable):
        return without_empty_columns(find(queries, topn))
    items = list(queries)
    if not all(isinstance(item, KEY_TYPES) for item in items):
        is_one_vector = hasattr(queries, "ndim") or isinstance(items[0], numbers.Real)
        return without_empty_columns(find(np.asarray(queries)[None] if is_one_vector else items, topn))
    own_rows = np.array([wv.get_index(key, -1) for key in items], np.int64)
    own_rows[own_rows >= searched_rows] = -1
    topn = min(whole_number("topn", topn, 0), searched_rows - bool((own_rows >= 0).any()))
    return without_empty_columns(find(vectors_of(items), topn, exclude=own_rows[:, None]))
