"""Vectors as the metadata and tensors of a model file."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from embeddings.io.key_packing import pack_array, pack_keys, unpack_array, unpack_keys
from embeddings.io.stored_objects import events_as_data, pack_attributes, restore_attributes
from embeddings.io.tensorfile import pending_check
from embeddings.vectors.lazy_tables import SmallTable, Table
from embeddings.vectors.storage import KeyedRows, snapshot, storage_of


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
    metadata |= {"events": events_as_data(wv), "untrained": storage.untrained}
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
    wv.lifecycle_events, wv._check = metadata["events"], pending_check(tensors)
    restore_attributes(wv, tensors, f"{prefix}.")
    wv.index_to_key += [None] * (len(storage.array("vectors")) - len(wv))
