"""Reading keys, vectors and any counts from Parquet."""

import io
import logging
from typing import Any

import numpy as np

from embeddings._extras import require
from embeddings._types import PathLike
from embeddings.errors import FormatError, InputError
from embeddings.io.tables.parquet_table import open_dataset
from embeddings.io.vector_files.vector_input import (
    KEY_NAME,
    VectorInput,
    VectorTable,
    cut_short,
    distinct,
    first_bad_row,
)

_SPARK_VECTOR, _SPARSE = {"type", "size", "indices", "values"}, 0
_KEY_TYPES = ("text", "categories", "integers")

logger = logging.getLogger(__name__)


def read_parquet(source: VectorInput | PathLike) -> VectorTable:
    """Read a file or folder with one column of lists of numbers, and a column of keys."""
    types = require("pyarrow.types", "parquet", "Parquet")
    if isinstance(source, VectorInput):  # Parquet is read from its end, which a stream cannot do
        stored: io.BytesIO | PathLike = io.BytesIO(source.read_all())
        name = source.name
    else:
        stored, name = source, str(source)
    try:
        with open_dataset(stored, name) as dataset:
            columns = _find_columns(types, dataset, name)
            table = dataset.to_table(columns=columns, use_threads=False)
            keys, lists = table.column(0).to_pylist(), table.column(1).combine_chunks()
    except InputError as error:
        raise cut_short(name, str(error.__cause__).rstrip(". \n")) from error
    if types.is_struct(lists.type):
        if lists.field("type").to_pylist().count(_SPARSE):
            raise FormatError(f"{name} holds sparse vectors, which are not read. Write them as dense ones.")
        lists = lists.field("values")
    sizes = lists.value_lengths().fill_null(0).to_numpy()
    size = int(sizes[0]) if len(sizes) else getattr(lists.type, "list_size", 1)
    if None in keys or not size or (sizes != size).any():
        row = keys.index(None) if None in keys else int((sizes != (size or -1)).argmax())
        raise FormatError(f"{name}, row {row + 1:,}: each row needs a key, and a vector of the same size.")
    vectors = np.array(lists.flatten().to_numpy(zero_copy_only=False), np.float32).reshape(-1, size)
    if (bad := first_bad_row(vectors)) is not None:
        raise FormatError(
            f"{name}, row {bad + 1:,}: the vector holds NaN, infinity or a gap. Remove the row."
        )
    counts = table["count"].fill_null(0).to_numpy() if "count" in columns[2:] else None
    return distinct(name, VectorTable(keys, vectors, counts))


def _find_columns(types: Any, dataset: Any, name: str) -> list[str]:
    """Those of the keys, the vectors and, if there is one, the counts."""

    def holds(kind: Any) -> str:
        if types.is_struct(kind) and {field.name for field in kind} == _SPARK_VECTOR:
            return holds(kind.field("values").type)
        if types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind):
            return "vectors" if holds(kind.value_type) in ("integers", "floats") else ""
        if types.is_dictionary(kind):
            return "categories" if holds(kind.value_type) == "text" else ""
        if str(kind) in ("string", "large_string", "string_view"):
            return "text"
        return "integers" if types.is_integer(kind) else "floats" if types.is_floating(kind) else ""

    held = {field.name: holds(field.type) for field in dataset.schema}
    counts = ["count"] if held.get("count") == "integers" else []
    vectors = [column for column in held if held[column] == "vectors"]
    vectors = [column for column in vectors if column.lower() == "vector"] or vectors
    # Folders such as lang=en make columns too, which name many rows each.
    stored = next(iter(dataset.get_fragments())).physical_schema.names
    usable = [column for column in held if held[column] in _KEY_TYPES and column not in counts]
    texts, categories, integers = ([c for c in usable if c in stored and held[c] == t] for t in _KEY_TYPES)
    named = list(filter(KEY_NAME.fullmatch, texts + categories))
    numbered = list(filter(KEY_NAME.fullmatch, integers))
    exact = [column for column in usable if column.lower() == "key"]
    keys = exact or (texts if len(texts) == 1 else named or texts or numbered or categories or integers)
    if len(keys) != 1 or len(vectors) != 1:
        raise FormatError(
            f"Cannot tell the keys and vectors of {name} among the columns {list(held)!r:.300}. "
            'Name a column of strings or integers "key", and a column of lists of numbers "vector".'
        )
    if not exact and len(usable) > 1:
        logger.info("Reading the column %r of %s as the keys.", keys[0], name)
    return keys + vectors + counts
