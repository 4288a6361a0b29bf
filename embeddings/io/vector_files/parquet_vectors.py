"""Parquet, with the columns key, count (where known) and vector."""

import io
import logging
from typing import Any

import numpy as np

from embeddings._extras import require
from embeddings._types import PathLike
from embeddings.errors import FormatError, InputError
from embeddings.io.output import open_output
from embeddings.io.tables.parquet_table import open_dataset
from embeddings.io.vector_files.key_escaping import ANY_TEXT, KEY_NAME, writable_keys
from embeddings.io.vector_files.lookahead import VectorInput
from embeddings.io.vector_files.vector_table import VectorTable, cut_short, distinct, first_bad_row

_GROUP_NUMBERS = 1 << 23
_SPARK_VECTOR, _SPARSE = ["type", "size", "indices", "values"], 0

logger = logging.getLogger(__name__)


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


def read_parquet(source: VectorInput | PathLike) -> VectorTable:
    """Read a file or folder with one column of lists of numbers, and a column of keys."""
    stored: Any = source
    arrow, name = _modules()[0], str(source)
    if isinstance(source, VectorInput):
        stored, name = io.BytesIO(), source.name  # Parquet is read from its end, which a stream cannot do
        stored.writelines(iter(lambda: source.read(1 << 20), b""))
    try:
        with open_dataset(stored, name) as dataset:
            columns = _find_columns(arrow.types, dataset, name)
            table = dataset.to_table(columns=columns, use_threads=False)
            keys, lists = table.column(0).to_pylist(), table.column(1).combine_chunks()
    except InputError as error:
        raise cut_short(name, str(error.__cause__).rstrip(". \n")) from error
    if arrow.types.is_struct(lists.type):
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
    schema = dataset.schema

    def holds_vectors(kind: Any) -> bool:
        if types.is_struct(kind) and [field.name for field in kind] == _SPARK_VECTOR:
            return holds_vectors(kind.field("values").type)
        is_list = types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind)
        return bool(is_list and (types.is_floating(kind.value_type) or types.is_integer(kind.value_type)))

    def is_text(kind: Any) -> bool:
        return str(kind) in ("string", "large_string", "string_view")

    texts = [field.name for field in schema if is_text(field.type)]
    categories = [f.name for f in schema if types.is_dictionary(f.type) and is_text(f.type.value_type)]
    integers = [field.name for field in schema if types.is_integer(field.type) and field.name != "count"]
    # Folders such as lang=en make columns too, which name many rows each.
    stored = next(iter(dataset.get_fragments())).physical_schema.names
    exact = [column for column in texts + categories + integers if column.lower() == "key"]
    texts, categories, integers = ([c for c in kind if c in stored] for kind in (texts, categories, integers))
    named = list(filter(KEY_NAME.fullmatch, texts + categories))
    numbered = list(filter(KEY_NAME.fullmatch, integers))
    keys = exact or (texts if len(texts) == 1 else named or texts or numbered or categories or integers)
    vectors = [field.name for field in schema if holds_vectors(field.type)]
    vectors = [column for column in vectors if column.lower() == "vector"] or vectors
    if len(keys) != 1 or len(vectors) != 1:
        raise FormatError(
            f"Cannot tell the keys and vectors of {name} among the columns {schema.names!r:.300}. "
            'Name a column of strings or integers "key", and a column of lists of numbers "vector".'
        )
    if keys[0].lower() != "key" and len(texts + categories + integers) > 1:
        logger.info("Reading the column %r of %s as the keys.", keys[0], name)
    counts = [field.name for field in schema if field.name == "count" and types.is_integer(field.type)]
    return keys + vectors + counts


def _modules() -> tuple[Any, Any]:
    return require("pyarrow", "parquet", "Parquet"), require("pyarrow.parquet", "parquet", "Parquet")
