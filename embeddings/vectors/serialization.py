"""Vectors as the metadata and tensors of a model file."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

import embeddings
from embeddings.io.key_packing import pack_array, pack_keys, unpack_array, unpack_keys
from embeddings.io.stored_objects import events_as_data, pack_attributes, restore_attributes, stored_class
from embeddings.io.tensorfile import pending_check
from embeddings.vectors.access import (
    KeyedRows,
    SmallTable,
    arrays_to_store,
    mark_untrained,
    readable,
    readable_table,
    set_keys,
    snapshot,
    stored_arrays,
    subword_settings,
    take_stored,
    untrained,
    verify,
)

# All that is this package's own, beside the arrays. Any other attribute is a program's.
_OURS = (
    *("vector_size", "index_to_key", "key_to_index", "expandos", "lifecycle_events", "pipeline"),
    *("_refusal", "_untrained", "_former_rows", "_visible", "_reserves", "_key_kinds", "_check"),
    *("_takes_keys_literally", "_origins"),
)
_OURS_WITH_SUBWORDS = ("min_n", "max_n", "bucket", "_encoding", "_generator")


def to_tensors(
    wv: KeyedRows, prefix: str, ignore: Iterable[str] | None = ()
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """All but the pipeline, which a file holds once. With `ignore=None`, a program's attributes stay out."""
    verify(wv := snapshot(wv))
    table = readable_table(wv)
    arrays = arrays_to_store(wv)
    arrays["vectors"] = table if len(table) == len(wv) else wv.vectors
    arrays |= {f"expandos.{name}": values for name, values in wv.expandos.items()}
    tensors, types = pack_keys(f"{prefix}.keys", wv.index_to_key[: len(table)]), {}
    small = {}
    for name, array in arrays.items():
        if isinstance(array, SmallTable):
            small[name], tensors[f"{prefix}.{name}"] = array.values.dtype.name, array.values
            tensors |= {} if array.scales is None else {f"{prefix}.{name}.scales": array.scales}
        else:
            types[name], tensors[f"{prefix}.{name}"] = pack_array(name, array)
    if ignore is not None:
        ours = (*_OURS, *stored_arrays(wv), *(_OURS_WITH_SUBWORDS if subword_settings(wv) else ()))
        tensors |= pack_attributes(wv, ours, ignore, f"{prefix}.")
    metadata = {"vector_size": table.shape[1], "subwords": subword_settings(wv), "arrays": types}
    metadata |= {"events": events_as_data(wv), "untrained": untrained(wv)}
    return metadata | ({"small": small} if small else {}), tensors


def from_tensors(
    prefix: str, metadata: Mapping[str, Any], tensors: Mapping[str, np.ndarray]
) -> "embeddings.KeyedVectors":
    """The file decides the class, which is found by its name, as a pickle's is."""
    size, subwords = metadata["vector_size"], metadata["subwords"]
    wv = (
        stored_class("FastTextKeyedVectors")._empty(size, **subwords)
        if subwords
        else embeddings.KeyedVectors(size)
    )
    set_keys(wv, unpack_keys(f"{prefix}.keys", tensors))
    arrays: dict[str, Any] = {}
    for name, dtype in metadata["arrays"].items():
        array = unpack_array(dtype, tensors[f"{prefix}.{name}"])
        if name.startswith("expandos."):
            wv.expandos[name.removeprefix("expandos.")] = array
        else:
            arrays[name] = array
    for name in metadata.get("small", ()):
        arrays[name] = SmallTable(tensors[f"{prefix}.{name}"], tensors.get(f"{prefix}.{name}.scales"))
    take_stored(wv, arrays)
    wv.lifecycle_events = metadata.get("events", [])
    mark_untrained(wv, metadata.get("untrained"))
    wv._check = pending_check(tensors)
    restore_attributes(wv, tensors, f"{prefix}.")
    wv.index_to_key += [None] * (len(readable(wv, "vectors")) - len(wv))
    return wv
