"""Copies of vectors for small files: fewer keys, and fewer bits a number."""

import copy
import sys
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from embeddings._checks import one_of, whole_number
from embeddings._messages import setting
from embeddings._types import Key
from embeddings.errors import SettingError, StateError
from embeddings.scoring.neighbours.norms import lengths
from embeddings.training.tables import blocks
from embeddings.vectors.lazy_tables import SmallTable, Table
from embeddings.vectors.storage import KeyedRows, snapshot, storage_of

_Vectors = TypeVar("_Vectors", bound=KeyedRows)

_MOST_STEPS = 127
# What a row's largest number may be. Below that range the row has under _MOST_STEPS steps left, and turns.
_RANGES = {
    "float32": (0.0, float(np.finfo(np.float32).max)),
    "float16": (_MOST_STEPS * 2.0**-24, float(np.finfo(np.float16).max)),
    "int8": (1e-35, 1e35),  # so that the scale, and each product with it, is an ordinary float32
}


def most_frequent(wv: _Vectors, limit: int) -> _Vectors:
    """That many keys, in the order that they have. Of equal counts, and without any, the earlier are kept.

    All n-grams stay, and give the words that are cut a vector as they do unseen ones.
    """
    limit, wv = whole_number("limit", limit, 1), snapshot(wv)
    total, cut = len(storage_of(wv).table()), copy.copy(wv)
    counts = wv.expandos.get("count", np.zeros(total))[:total].astype(np.float64)
    rows = slice(total) if limit >= total else np.sort(np.argsort(-counts, kind="stable")[:limit])
    storage_of(cut).keep_rows(rows)
    return cut


def rounded(wv: _Vectors, dtype: DTypeLike) -> _Vectors:
    """With every table as `dtype`, and without the rows that are set aside for later keys."""
    type_name, small = _type_name(dtype), most_frequent(wv, sys.maxsize)
    storage = storage_of(small)
    arrays = storage.arrays_to_store()  # before rounding, which would hide that an n-gram was never seen
    for name, table in arrays.items():
        if table.ndim == 2:
            keys = small.index_to_key if name in storage.ARRAYS_BY_KEY else ()
            arrays[name] = _rounded(table, type_name, name, keys)
    storage.take_stored(arrays)
    return small


def _type_name(dtype: Any) -> str:
    try:
        name = np.dtype(dtype).name
    except (TypeError, ValueError):
        name = dtype
    return str(one_of("dtype", name, _RANGES))


def _rounded(table: Table, dtype: str, name: str, keys: Sequence[Key]) -> Table:
    if table.values.dtype == dtype if isinstance(table, SmallTable) else table.dtype == dtype == "float32":
        return table
    values = np.empty(table.shape, dtype)
    scales = np.zeros(len(table), np.float32) if dtype == "int8" else None
    for block in blocks(values) if values.size else ():
        rows = table[block].astype(np.float64)
        peaks = np.abs(rows).max(axis=1)
        least, most = _RANGES[dtype]
        if not (fits := (peaks == 0) | ((peaks >= least) & (peaks <= most))).all():
            row = block.start + (place := int(fits.argmin()))
            raise _out_of_range(dtype, peaks[place], name, keys[row] if keys else None)
        if scales is None:
            values[block] = rows
        else:
            values[block] = steps = np.rint(rows * (_MOST_STEPS / np.where(peaks, peaks, 1))[:, None])
            scales[block] = lengths(rows) / np.maximum(lengths(steps), 1)  # which keeps each row's length
    return values if dtype == "float32" else SmallTable(values, scales)


def _out_of_range(dtype: str, peak: float, name: str, key: Key | None) -> Exception:
    part = "vector" if name == "vectors" else f"row in {name}"
    place = "A row of vectors_ngrams" if key is None else f"The {part} of {key!r:.60}"
    if not np.isfinite(peak):
        return StateError(f"{place} holds NaN or infinity. Mend it first.")
    least, most = _RANGES[dtype]
    has_room = _RANGES["int8"][0] <= peak <= _RANGES["int8"][1]
    fix = f"Give {setting('dtype', 'int8')}, which has a scale for each row."
    return SettingError(
        f"{place} reaches {peak:.6g}, and {dtype} holds rows that reach from {least:.2g} to {most:.6g}. "
        + (fix if has_room else "Scale the vectors first.")
    )
