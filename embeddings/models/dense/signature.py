"""Whatever was fitted on vectors keeps their signature, and so knows when they have changed.

Keys, counts, settings and the pipeline must be the same. Tables are compared by a random projection of all
their rows, whose distance is about theirs, so that a float16 or int8 copy can pass for its original.
"""

import functools
import hashlib
import json
import weakref
from typing import Any

import numpy as np

from embeddings.models.base import Model
from embeddings.models.inspection import output_tables, stored_settings
from embeddings.text import Pipeline
from embeddings.vectors.averaging import likely_counts
from embeddings.vectors.keyed import KeyedVectors
from embeddings.vectors.lazy_tables import Table
from embeddings.vectors.storage import snapshot, storage_of

_INFERENCE_SETTINGS = {"alpha", "min_alpha", "epochs", "sg", "hs", "negative", "ns_exponent", "sample"}
_INFERENCE_SETTINGS |= {"window", "shrink_windows", "cbow_mean"}
_SIDE = 8  # a band of rows is projected to a square of numbers
_ROWS_AT_ONCE = 1 << 14
_GLANCE = 1 << 22  # the numbers at the start of a table, and as many from the rest, that every call reads
_last_signed: weakref.WeakKeyDictionary[Any, tuple[Any, dict[str, Any]]] = weakref.WeakKeyDictionary()


def signature_of(
    model: Model | KeyedVectors, weighting: str | None, **settings: float | None
) -> dict[str, Any]:
    """All that a text's vector follows from, once it is tokens. `settings` stand in for the model's."""
    if not isinstance(model, Model):
        signature = _of_tables(model, [], 0)
    elif weighting:
        signature = _of_tables(model.wv, [], model.train_count)
    else:
        chosen = stored_settings(model) | {name: x for name, x in settings.items() if x is not None}
        signature = _of_tables(model.wv, output_tables(model), model.train_count)
        signature["settings"] = {name: float(x) for name, x in chosen.items() if name in _INFERENCE_SETTINGS}
    return signature | ({"counts": None} if weighting in ("mean", "sum") else {})


def _of_tables(words: KeyedVectors, outputs: list[np.ndarray], runs: int) -> dict[str, Any]:
    wv = snapshot(words)
    tables, counts = [storage_of(wv).table(), *outputs], likely_counts(wv, len(wv.key_to_index))
    # Programs edit tables in place. A large one is read whole only when a glance shows that it has changed.
    rows = _glanced_at(tables[0])
    glance: list[Any] = [runs, len(counts), int(counts.sum())]
    glance += [(wv.index_to_key[part], counts[part].tobytes()) for part in rows]
    glance += [_projected(table[part], 1).tobytes() for table in tables for part in _glanced_at(table)]
    last, whole = _last_signed.get(words, (None, {}))
    if glance != last:
        whole = {
            "keys": _digest("\n".join(map(str, wv.index_to_key[: len(counts)]))),
            "counts": _digest(counts.tobytes()),
            "is_rounded": _is_rounded(tables[0][:_SIDE]),
            "bands": [band for table in tables for band in _bands(table)],
        }
        _last_signed[words] = glance, whole
    return whole | {"subwords": storage_of(wv).subword_settings(), "size": tables[0].shape[1]}


@functools.lru_cache(maxsize=4)  # it may hold a million phrases
def pipeline_digest(pipeline: Pipeline | None) -> str | None:
    if pipeline is None:
        return None
    data = pipeline.to_data()
    return _digest(json.dumps([data["steps"], data["phrases"]], sort_keys=True))


def _glanced_at(table: Table) -> tuple[slice, slice]:
    """Training changes the first rows most, since they are the frequent words."""
    head = max(1, _GLANCE // table.shape[1])
    return slice(head), slice(head, len(table), 1 + max(0, len(table) - head - 1) // head)


def _bands(table: Table) -> list[list[float]]:
    """For each band of rows, its distance from a copy that is one int8 step off, and then its projection.

    Each band ends at four times the last one's end, so the rounding of rare words hides no frequent one.
    """
    random, bands, start = np.random.RandomState(1), [], 0  # NumPy never changes RandomState's numbers
    while start < len(table):
        stop, squares, sums = min(len(table), 4 * max(start, 4)), 0.0, np.zeros((_SIDE, _SIDE))
        for at in range(start, stop, _ROWS_AT_ONCE):
            rows = np.asarray(table[at : min(stop, at + _ROWS_AT_ONCE)], np.float32)
            steps = np.maximum(rows.max(axis=1), -rows.min(axis=1)).astype(np.float64) / 127
            squares += rows.shape[1] * np.square(steps[np.isfinite(steps)]).sum()
            sums += random.standard_normal((_SIDE, len(rows))) @ _projected(rows, _SIDE) / _SIDE
        bands.append([float(np.sqrt(squares)), *sums.ravel().tolist()])
        start = stop
    return bands


def _projected(rows: np.ndarray, count: int) -> np.ndarray:
    with np.errstate(all="ignore"):  # a row that is not finite is refused where a text needs it
        return np.nan_to_num(rows @ _directions(rows.shape[1])[:count].T, posinf=0, neginf=0)


@functools.lru_cache(maxsize=4)
def _directions(size: int) -> np.ndarray:
    return np.random.RandomState(0).standard_normal((_SIDE, size)).astype(np.float32)


def _is_rounded(rows: np.ndarray) -> bool:
    """Told by the values, which stay as they are when a small table becomes float32 or text."""
    with np.errstate(all="ignore"):
        steps = np.nan_to_num(127 * rows / np.abs(rows).max(axis=1, keepdims=True))
        is_half = np.allclose(rows, rows.astype(np.float16), rtol=1e-6, atol=0)
    return is_half or np.allclose(steps, steps.round(), rtol=0, atol=1e-3)


def _digest(data: str | bytes) -> str:
    data = data.encode("utf-8", "surrogatepass") if isinstance(data, str) else data
    return hashlib.sha256(data).hexdigest()[:16]
