"""Vectors as files hold them: cut and rounded, as this package's tensors, or as other programs' rows."""

import contextlib
import copy
import json
import logging
import os
import zlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import DTypeLike

from embeddings._checks import one_of, whole_number
from embeddings._messages import setting
from embeddings._types import Key, PathLike, PathOrFile
from embeddings.errors import FormatError, SettingError, StateError
from embeddings.io.key_packing import pack_array, pack_keys, unpack_array, unpack_keys
from embeddings.io.model_file import pending_check
from embeddings.io.output import open_output
from embeddings.io.stored_objects import events_as_data, pack_attributes, restore_attributes
from embeddings.io.streams import is_local_file, open_file
from embeddings.io.vector_files.vector_input import VectorTable, first_bad_row
from embeddings.scoring.neighbours.cosines import lengths
from embeddings.text import Integers, Lowercase, Normalize, Pipeline, UnicodeWords, Whitespace
from embeddings.training.tables import blocks
from embeddings.vectors.lazy_tables import SmallTable, Table
from embeddings.vectors.storage import USUAL_WEIGHTING, KeyedRows, snapshot, storage_of

logger = logging.getLogger(__name__)

_Vectors = TypeVar("_Vectors", bound=KeyedRows)

_MOST_STEPS = 127
# What a row's largest number may be. Below that range the row has under _MOST_STEPS steps left, and turns.
_RANGES = {
    "float32": (0.0, float(np.finfo(np.float32).max)),
    "float16": (_MOST_STEPS * 2.0**-24, float(np.finfo(np.float16).max)),
    "int8": (1e-35, 1e35),  # so that the scale, and each product with it, is an ordinary float32
}
_BESIDE = ".pipeline.json"
_SHOWN_BY_KEYS = (Normalize(), Whitespace(), Lowercase())
_STAMPED_BYTES = 1 << 20


def shrunk(wv: _Vectors, limit: int | None, dtype: DTypeLike | None = None) -> _Vectors:
    """A shallow copy with the `limit` most frequent keys, in the order that they have, rounded to `dtype`.

    Of equal counts, and without any, the earlier are kept. Rows that are set aside for later keys go. All
    n-grams stay, and give the words that are cut a vector as they do unseen ones.
    """
    wv = snapshot(wv)
    total, storage = len(storage_of(wv).table()), storage_of(small := copy.copy(wv))
    rows: np.ndarray | slice = slice(total)
    if limit is not None and (limit := whole_number("limit", limit, 1)) < total:
        counts = wv.expandos.get("count", np.zeros(total))[:total].astype(np.float64)
        rows = np.sort(np.argsort(-counts, kind="stable")[:limit])
    storage.keep_rows(rows)
    if dtype is None:
        return small
    with contextlib.suppress(TypeError, ValueError):
        dtype = np.dtype(dtype).name
    type_name = one_of("dtype", dtype, _RANGES)
    arrays = storage.arrays_to_store()  # before rounding, which would hide that an n-gram was never seen
    for name, table in arrays.items():
        if table.ndim == 2:
            keys = small.index_to_key if name in storage.ARRAYS_BY_KEY else ()
            arrays[name] = _rounded(table, type_name, name, keys)
    storage.take_stored(arrays)
    return small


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


def pack_vectors(
    wv: KeyedRows, prefix: str, ignore: Iterable[str] | None = ()
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """All but the pipeline, which a file holds once. With `ignore=None`, a program's attributes stay out."""
    storage = storage_of(wv := snapshot(wv))
    storage.verify()
    table, arrays = storage.table(), storage.arrays_to_store()
    arrays["vectors"] = table if len(table) == len(wv) else wv.vectors
    arrays |= {f"expandos.{name}": values for name, values in wv.expandos.items()}
    tensors, types, small = pack_keys(f"{prefix}.keys", wv.index_to_key[: len(table)]), {}, {}
    for name, array in arrays.items():
        if isinstance(array, SmallTable):
            small[name], tensors[f"{prefix}.{name}"] = array.values.dtype.name, array.values
            tensors |= {} if array.scales is None else {f"{prefix}.{name}.scales": array.scales}
        else:
            types[name], tensors[f"{prefix}.{name}"] = pack_array(name, np.asarray(array))
    if ignore is not None:
        tensors |= pack_attributes(wv, storage.ATTRIBUTES + storage.ARRAYS, ignore, f"{prefix}.")
    metadata = {"vector_size": table.shape[1], "subwords": storage.subword_settings(), "arrays": types}
    metadata |= {"events": events_as_data(wv), "untrained": storage.untrained, "weighting": storage.weighting}
    return metadata | ({"small": small} if small else {}), tensors


def unpack_into(
    wv: KeyedRows, prefix: str, metadata: Mapping[str, Any], tensors: Mapping[str, np.ndarray]
) -> None:
    """Fill empty vectors of the right class and settings with what `pack_vectors` gave."""
    storage = storage_of(wv)
    storage.set_keys(unpack_keys(f"{prefix}.keys", tensors))
    arrays: dict[str, Table] = {}
    for name, dtype in metadata["arrays"].items():
        array = unpack_array(dtype, tensors[f"{prefix}.{name}"])
        if name.startswith("expandos."):
            wv.expandos[name.removeprefix("expandos.")] = array
        else:
            arrays[name] = array
    for name in metadata.get("small", ()):
        arrays[name] = SmallTable(tensors[f"{prefix}.{name}"], tensors.get(f"{prefix}.{name}.scales"))
    storage.take_stored(arrays)
    storage.mark_untrained(metadata["untrained"])
    storage.set_weighting(metadata["weighting"])
    wv.lifecycle_events, wv._check = metadata["events"], pending_check(tensors)
    restore_attributes(wv, tensors, f"{prefix}.")
    wv.index_to_key += [None] * (len(storage.array("vectors")) - len(wv))


def exported_table(wv: KeyedRows) -> VectorTable:
    storage = storage_of(wv)
    storage.require_trained()
    storage.verify()
    # The writers only pick rows, so small vectors are widened a block at a time.
    table, counts = cast(np.ndarray, storage.table()), wv.expandos.get("count")
    if (row := first_bad_row(table)) is not None:
        raise StateError(f"The vector of {wv.index_to_key[row]!r} holds NaN or infinity. Mend it first.")
    if not table.shape[1]:
        raise StateError("Vectors of size 0 cannot be exported.")
    return VectorTable(wv.index_to_key[: len(table)], table, None if counts is None else counts[: len(table)])


def write_pipeline_beside(path: PathOrFile, wv: KeyedRows) -> None:
    """And the weighting, for a file with no place for them. Keys show case and phrases, but not a stemmer."""
    pipeline, weighting = wv.pipeline, storage_of(wv).weighting
    steps = pipeline.steps if pipeline else ()
    is_shown = all(step in _SHOWN_BY_KEYS or isinstance(step, UnicodeWords | Integers) for step in steps)
    if (is_shown and weighting == USUAL_WEIGHTING) or not is_local_file(path):
        return
    with open_output(name := os.fspath(path) + _BESIDE) as out:
        noted = {"pipeline": pipeline and pipeline.to_data(), "weighting": weighting, "of": _stamp(path)}
        out.write(json.dumps(noted).encode())
    logger.info("Wrote the pipeline to %s. Keep it with the vectors, so that they can embed raw text.", name)


def take_pipeline_beside(path: PathOrFile, wv: KeyedRows) -> None:
    """Unless the file has been replaced since."""
    if not (is_local_file(path) and os.path.isfile(name := os.fspath(path) + _BESIDE)):
        return
    try:
        with open_file(name) as file:
            noted = json.load(file)
        if noted["of"] != _stamp(path):
            return
        data, weighting = noted["pipeline"], noted.get("weighting", USUAL_WEIGHTING)
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise FormatError(f"{name} is damaged. Export the vectors again, or delete it.") from error
    wv.pipeline = data and Pipeline.from_data(data)
    storage_of(wv).set_weighting(weighting)


def _stamp(path: PathLike) -> list[int]:
    with open_file(path) as file:
        return [os.path.getsize(path), zlib.crc32(file.read(_STAMPED_BYTES))]
