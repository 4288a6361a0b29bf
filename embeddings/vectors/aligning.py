"""Rotating one set of vectors onto another, so that a word's two vectors can be compared."""

import copy
import sys
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from embeddings._checks import warn
from embeddings._system import require_memory
from embeddings._types import Key
from embeddings.errors import InputError, WrongTypeError
from embeddings.search.norms import unit
from embeddings.training.tables import blocks
from embeddings.vectors.access import (
    KeyedRows,
    readable_table,
    row_reader,
    snapshot,
    stored_arrays,
    vectors_of,
)
from embeddings.vectors.filters import listed
from embeddings.vectors.shrinking import most_frequent

_BLOCK_ROWS = 1 << 14


def best_rotation(moved: np.ndarray, fixed: np.ndarray) -> np.ndarray:
    """The orthogonal matrix that takes the rows of `moved` closest to those of `fixed` (Schönemann, 1966)."""
    overlap = np.zeros((moved.shape[1],) * 2)
    for start in range(0, len(moved), _BLOCK_ROWS):
        left, right = (unit(rows[start : start + _BLOCK_ROWS].astype(float)) for rows in (moved, fixed))
        overlap += left.T @ right
    if not np.isfinite(overlap).all():
        raise InputError("Vectors that are not finite cannot be aligned. Name the sound ones as anchors=.")
    left, _, right = np.linalg.svd(overlap)
    return (left @ right).astype(np.float32)


def aligned(vectors: Any, reference: Any, anchors: Iterable[Key] | Mapping[Key, Key] | None) -> Any:
    if not isinstance(reference, KeyedRows):
        mend = ": give its .wv" if hasattr(reference, "wv") else ""
        raise WrongTypeError(f"align takes KeyedVectors, not a {type(reference).__name__}{mend}.")
    vectors, reference = snapshot(vectors), snapshot(reference)
    size, other_size = (readable_table(each).shape[1] for each in (vectors, reference))
    if size != other_size:
        raise InputError(
            f"Vectors of size {size} cannot be rotated onto those of size {other_size}. Train both alike."
        )
    if anchors is None:
        anchors = [key for key in vectors.index_to_key[: len(vectors)] if key in reference.key_to_index]
    pairs = anchors if isinstance(anchors, Mapping) else {key: key for key in listed(anchors, "anchors")}
    if not pairs:
        raise InputError("There is no key to align by. Give anchors={key here: key there, ...}.")
    rotation = best_rotation(vectors_of(vectors, pairs), vectors_of(reference, pairs.values()))
    if len(pairs) < size:
        warn(f"{len(pairs):,} keys cannot fix a rotation in {size} dimensions. Give more anchors.")
    rotated = most_frequent(vectors, sys.maxsize)  # a copy, less the rows that are set aside for later keys
    for name in stored_arrays(vectors):  # n-grams too, so that unseen words turn with the others
        is_lock = name.endswith("lockf")
        setattr(
            rotated, name, np.array(getattr(rotated, name)) if is_lock else _turned(rotated, name, rotation)
        )
    if "lifecycle_events" in vars(rotated):
        rotated.lifecycle_events = copy.copy(rotated.lifecycle_events)
    return rotated


def _turned(vectors: KeyedRows, name: str, rotation: np.ndarray) -> np.ndarray:
    (count, size), rows_at = row_reader(vectors, name)
    mend = "Align only the words that you need: wv.vectors_for_all(keys).align(...)."
    require_memory(4 * count * size, f"A rotated copy of the {count:,} rows of {name}", mend)
    table = np.empty((count, size), np.float32)
    for block in blocks(table):
        table[block] = rows_at(np.arange(*block.indices(count))) @ rotation
    return table
