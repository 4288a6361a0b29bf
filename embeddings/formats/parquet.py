"""Parquet, with the columns key, count (where known) and vector."""

import io
from typing import Any

import numpy as np

from embeddings._extras import require
from embeddings.errors import FormatError
from embeddings.formats.files import VectorInput, open_output
from embeddings.formats.keys import ANY_TEXT, writable_keys
from embeddings.formats.table import VectorTable, cut_short, distinct, first_bad_row
from embeddings.storage.atomic import PathLike

_GROUP_NUMBERS = 1 << 23


def write_parquet(path: PathLike, table: VectorTable, escape: bool) -> None:
    arrow, parquet = _modules()
    are_integers = all(isinstance(key, int) and abs(key) < 2**63 for key in table.keys)
    keys = table.keys if are_integers else writable_keys(table.keys, ANY_TEXT, "Parquet", escape)
    size = table.vectors.shape[1]

    def group(span: slice) -> Any:
        columns = {"key": arrow.array(keys[span], arrow.int64() if are_integers else arrow.string())}
        if table.counts is not None:
            columns["count"] = arrow.array(np.array(table.counts[span]))
        numbers = arrow.array(np.asarray(table.vectors[span], np.float32).reshape(-1))
        return arrow.table({**columns, "vector": arrow.FixedSizeListArray.from_arrays(numbers, size)})

    step = max(1, _GROUP_NUMBERS // size)
    with open_output(path) as out, parquet.ParquetWriter(out, group(slice(0)).schema) as writer:
        for start in range(0, len(keys), step):
            writer.write_table(group(slice(start, start + step)))


def read_parquet(file: VectorInput) -> VectorTable:
    """Read any table with one column of lists of numbers, and a column of keys."""
    arrow, parquet = _modules()
    stored = io.BytesIO()  # Parquet is read from its end, which a stream cannot do
    stored.writelines(iter(lambda: file.read(1 << 20), b""))
    try:
        table = parquet.ParquetFile(stored).read()
    except (arrow.ArrowException, OSError) as error:
        raise cut_short(file.name, str(error).rstrip(".")) from error
    key_column, vector_column = _find_columns(arrow.types, table.schema, file.name)
    keys, lists = table[key_column].to_pylist(), table[vector_column].combine_chunks()
    sizes = lists.value_lengths().fill_null(0).to_numpy()
    size = int(sizes[0]) if len(sizes) else getattr(lists.type, "list_size", 1)
    if None in keys or not size or (sizes != size).any():
        row = keys.index(None) if None in keys else int((sizes != (size or -1)).argmax())
        raise FormatError(
            f"{file.name}, row {row + 1:,}: each row needs a key, and a vector of the same size."
        )
    vectors = np.array(lists.flatten().to_numpy(zero_copy_only=False), np.float32).reshape(-1, size)
    if (bad := first_bad_row(vectors)) is not None:
        raise FormatError(
            f"{file.name}, row {bad + 1:,}: the vector holds NaN, infinity or a gap. Remove the row."
        )
    has_counts = "count" in table.schema.names and arrow.types.is_integer(table["count"].type)
    counts = table["count"].fill_null(0).to_numpy() if has_counts else None
    return distinct(file.name, VectorTable(keys, vectors, counts))


def _find_columns(types: Any, schema: Any, name: str) -> tuple[str, str]:
    def holds_vectors(kind: Any) -> bool:
        is_list = types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind)
        return bool(is_list and (types.is_floating(kind.value_type) or types.is_integer(kind.value_type)))

    def only(names: list[str], preferred: str) -> str | None:
        names = [name for name in names if name.lower() == preferred] or names
        return names[0] if len(names) == 1 else None

    texts = [f.name for f in schema if types.is_string(f.type) or types.is_large_string(f.type)]
    integers = [f.name for f in schema if types.is_integer(f.type) and f.name != "count"]
    keys = only([name for name in integers if name.lower() == "key"] or texts or integers, "key")
    vectors = only([field.name for field in schema if holds_vectors(field.type)], "vector")
    if keys is None or vectors is None:
        raise FormatError(
            f"Cannot tell the keys and vectors of {name} among the columns {schema.names}. "
            'Name a column of strings or integers "key", and a column of lists of numbers "vector".'
        )
    return keys, vectors


def _modules() -> tuple[Any, Any]:
    return require("pyarrow", "parquet", "Parquet"), require("pyarrow.parquet", "parquet", "Parquet")
