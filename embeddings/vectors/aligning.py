"""Rotating one set of vectors onto another, so that a word's two vectors can be compared."""

import copy
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import TypeVar

import numpy as np

from embeddings._system import require_memory
from embeddings._types import PathLike
from embeddings.errors import InputError, WrongTypeError
from embeddings.io.decoding import read_lines
from embeddings.io.streams import source_name
from embeddings.scoring.neighbours.cosines import unit
from embeddings.training.tables import blocks
from embeddings.vectors.key_filters import find_key, key_rows, listed
from embeddings.vectors.lazy_tables import Table
from embeddings.vectors.packing import shrunk
from embeddings.vectors.spelling import KEY_TYPES, KeyLike
from embeddings.vectors.storage import KeyedRows, snapshot, storage_of

_Vectors = TypeVar("_Vectors", bound=KeyedRows)
# Keys, a dictionary as a mapping or as pairs, or the path of one. None stands for all common keys.
Anchors = Iterable[KeyLike | Iterable[KeyLike]] | PathLike | None

_BLOCK_ROWS = 1 << 14
_ROUNDING = 1e-6  # of float32, with some room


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


def aligned(vectors: _Vectors, reference: KeyedRows, anchors: Anchors) -> _Vectors:
    if not isinstance(reference, KeyedRows):
        raise WrongTypeError(
            f"align takes KeyedVectors, not a {type(reference).__name__}. For a model, give its .wv."
        )
    vectors, reference = snapshot(vectors), snapshot(reference)
    sides = storage_of(vectors), storage_of(reference)
    for side in sides:
        side.require_trained()
        side.verify()
    size, other_size = (side.table().shape[1] for side in sides)
    if size != other_size:
        raise InputError(
            f"Vectors of size {size} cannot be rotated onto those of size {other_size}. Train both alike."
        )
    rotation = best_rotation(*_anchor_vectors(vectors, reference, anchors))
    storage = storage_of(rotated := shrunk(vectors, None))
    for name, table in storage.arrays().items():  # n-grams too, so that unseen words turn with the others
        setattr(rotated, name, _turned(table, name, rotation) if table.ndim == 2 else np.array(table))
    rotated.expandos = {name: values.copy() for name, values in rotated.expandos.items()}
    rotated.lifecycle_events = copy.copy(rotated.lifecycle_events)
    return rotated


def _anchor_vectors(vectors: KeyedRows, reference: KeyedRows, anchors: Anchors) -> list[np.ndarray]:
    """The two sides' rows, for the pairs that both know by a vector other than zeros."""
    if anchors is None:
        keys = vectors.index_to_key[: len(vectors.key_to_index)]
        rows = [np.arange(len(keys)), storage_of(reference).rows_of(keys)]
    else:
        pairs = list(_pairs(anchors))
        rows = [_rows(vectors, [key for key, _ in pairs]), _rows(reference, [key for _, key in pairs])]
    is_known = (rows[0] >= 0) & (rows[1] >= 0)
    tables = [storage_of(vectors).table(), storage_of(reference).table()]
    sides = [table[own[is_known]] for table, own in zip(tables, rows, strict=True)]
    is_real, size = sides[0].any(axis=1) & sides[1].any(axis=1), sides[0].shape[1]
    sides = [side[is_real] for side in sides]
    for table, own, side in zip(tables, rows, sides, strict=True):
        count = len(np.unique(own[is_known][is_real]))
        # Anchors that repeat a vector leave directions open, which is harmless if no vector points there.
        if count >= size and (spanned := _rank(side)) < _rank(table[:_BLOCK_ROWS]):
            count = spanned
        if count < size:
            raise InputError(
                f"Of {len(own):,} keys to align by, {count:,} have a vector of their own on both sides. A "
                f"rotation in {size} dimensions needs at least {size}. Give more, as anchors={{key here: key "
                "there, ...}, or train smaller vectors."
            )
    return sides


def _pairs(anchors: Anchors) -> Iterator[tuple[KeyLike, KeyLike]]:
    """A word may have several translations, and a lone key is paired with itself."""
    if isinstance(anchors, str | os.PathLike):
        yield from _read_dictionary(anchors)
    elif isinstance(anchors, Mapping):
        for key, others in anchors.items():
            is_one = others is None or isinstance(others, KEY_TYPES)
            for other in [others] if is_one else listed(others, f"anchors[{key!r}]"):
                yield key, other
    else:
        for item in listed(np.asarray(anchors) if hasattr(anchors, "columns") else anchors, "anchors"):
            pair = [item, item] if isinstance(item, KEY_TYPES) else listed(item, "Each pair of anchors")
            if len(pair) != 2:
                raise InputError(f"anchors holds {item!r:.60}. Give a key, or a key here and a key there.")
            yield pair[0], pair[1]


def _read_dictionary(path: PathLike) -> Iterator[tuple[str, str]]:
    """Two words on a line, as MUSE and VecMap publish them. Only a tab allows spaces within a key."""
    for number, line in enumerate(map(str.strip, read_lines(path)), 1):
        words = line.split("\t") if "\t" in line else line.split()
        if len(words) > 2:
            raise InputError(
                f"{source_name(path)}, line {number:,}: {line!r:.60} is not a pair of keys. "
                "Keep two columns, with a tab between them."
            )
        if words:
            yield words[0], words[-1]


def _rows(wv: KeyedRows, keys: list[KeyLike]) -> np.ndarray:
    """A dictionary has words as they are written, which the pipeline may have lowered or stemmed."""
    keys = [find_key(wv, key, wv.pipeline) if isinstance(key, str) else key for key in keys]
    return key_rows(wv, keys, "anchors")


def _rank(rows: np.ndarray) -> int:
    sample = np.nan_to_num(unit(rows[:: max(1, len(rows) // _BLOCK_ROWS)].astype(float)))
    strengths = np.linalg.svd(sample, compute_uv=False)
    return int((strengths > _ROUNDING * strengths[0]).sum())


def _turned(table: Table, name: str, rotation: np.ndarray) -> np.ndarray:
    fix = "Align only the words that you need: wv.vectors_for_all(keys).align(...)."
    require_memory(4 * len(table) * len(rotation), f"A rotated copy of {len(table):,} rows of {name}", fix)
    turned = np.empty(table.shape, np.float32)
    for block in blocks(turned):
        turned[block] = table[block] @ rotation
    return turned
