"""Writing keys and a matrix in other programs' formats."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, BinaryIO

import numpy as np

from embeddings._checks import one_of
from embeddings._extras import require
from embeddings._messages import setting
from embeddings._types import Key, PathLike
from embeddings.errors import InputError, SettingError
from embeddings.io.output import open_folder, open_output
from embeddings.io.streams import plain_suffix
from embeddings.io.tables.escaping import guard_cell
from embeddings.io.vector_files.vector_input import BLOCK_BYTES, VectorTable

FOLDER_FORMATS = ("projector", "model2vec")
FORMATS = ("word2vec", "word2vec-binary", "glove", "parquet", *FOLDER_FORMATS)
_BY_SUFFIX = {".txt": "word2vec", ".vec": "word2vec", ".bin": "word2vec-binary", ".parquet": "parquet"}
_BLOCK_ROWS = 4096
_GROUP_NUMBERS = 1 << 23  # in one of Parquet's row groups
# What a key cannot hold, where it is written as a field, a cell or any text.
_SURROGATES = "\ud800-\udfff"  # not text, so UTF-8 has no bytes for them
ONE_FIELD = re.compile(f"[ \t-\r\0{_SURROGATES}]|\\A\ufeff|\\A\\Z")
ONE_CELL = re.compile(f"[\t\n\r\0{_SURROGATES}]|\\A\\s|\\A\\Z")
ANY_TEXT = re.compile(f"[{_SURROGATES}]")
_PROJECTOR_CONFIG = """embeddings {{
  tensor_name: "vectors"
  tensor_shape: {}
  tensor_shape: {}
  tensor_path: "vectors.tsv"
  metadata_path: "metadata.tsv"
}}
"""


def choose_format(path: PathLike, name: str | None) -> str:
    name = name or _BY_SUFFIX.get(plain_suffix(path))
    if name is None:
        raise SettingError(
            f"The name {path} does not tell the format. End it in {', '.join(_BY_SUFFIX)}, "
            f"or give a {setting('format', ...)} such as {', '.join(FORMATS)}."
        )
    return str(one_of("format", name, FORMATS))


def write_format(path: PathLike, name: str, table: VectorTable, escape: bool) -> None:
    if name == "parquet":
        _write_parquet(path, table, escape)
    elif name == "projector":
        _write_projector(path, table, escape)
    else:
        keys = writable_keys(table.keys, ONE_FIELD, name, escape)
        total = None if name == "glove" else len(keys)
        with open_output(path) as out:
            write_word2vec(out, keys, table.vectors, np.arange(len(keys)), name == "word2vec-binary", total)


def writable_keys(
    keys: Sequence[Key], forbidden: re.Pattern[str], format_name: str, escape: bool, prefix: str = ""
) -> list[str]:
    """The keys as distinct strings. `escape` writes a forbidden character as in a URL: a space as %20."""
    names = [f"{prefix}{key}" for key in keys]
    bad = [row for row, name in enumerate(names) if forbidden.search(name)]
    if bad and not escape:
        raise InputError(
            f"The {format_name} format cannot hold {len(bad):,} of the keys, such as {names[bad[0]]!r:.60}. "
            f"Rename them, or have their spaces and like characters escaped with {setting('escape', True)}."
        )
    for row in bad:
        names[row] = forbidden.sub(_percent_escaped, names[row])
    if len(set(names)) < len(names):
        name = Counter(names).most_common(1)[0][0]
        raise InputError(f"Two keys would both be written as {name!r:.60}. Rename one of them.")
    return names


def _percent_escaped(match: re.Match[str]) -> str:
    return "".join(f"%{byte:02X}" for byte in match[0].encode("utf-8", "surrogatepass") or b"\0")


def write_word2vec(
    out: BinaryIO,
    keys: Sequence[str],
    vectors: np.ndarray,
    order: np.ndarray,
    binary: bool,
    total: int | None,
) -> None:
    """Write the rows in `order`, under a header that claims `total`. `keys` come from writable_keys."""
    size = vectors.shape[1]
    if total is not None:
        out.write(b"%d %d\n" % (total, size))
    # The fewest digits that always read back as the same number.
    line = b"%b" + (b" %.17g" if vectors.itemsize > 4 else b" %.9g") * size + b"\n"
    step = max(1, BLOCK_BYTES // (16 * size))
    for start in range(0, len(order), step):
        rows = order[start : start + step]
        names = [keys[row].encode() for row in rows.tolist()]
        if binary:
            block = vectors[rows].astype("<f4")
            out.write(b"".join(b"%b %b\n" % (n, v.tobytes()) for n, v in zip(names, block, strict=True)))
        else:
            out.write(b"".join(line % (n, *v) for n, v in zip(names, vectors[rows].tolist(), strict=True)))


def _write_parquet(path: PathLike, table: VectorTable, escape: bool) -> None:
    arrow = require("pyarrow", "parquet", "Parquet")
    parquet = require("pyarrow.parquet", "parquet", "Parquet")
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


def _write_projector(folder: PathLike, table: VectorTable, escape: bool) -> None:
    """A folder for TensorBoard's projector, whose two tables projector.tensorflow.org also takes."""
    lines = [
        guard_cell(key, one_line=True) for key in writable_keys(table.keys, ONE_CELL, "projector", escape)
    ]
    if table.counts is not None:  # the projector expects a header over two columns, and none over one
        lines = ["key\tcount", *(f"{key}\t{count}" for key, count in zip(lines, table.counts, strict=True))]
    with open_folder(folder, ["vectors.tsv", "metadata.tsv", "projector_config.pbtxt"]) as files:
        vectors, metadata, config = files
        for start in range(0, len(table.keys), _BLOCK_ROWS):
            np.savetxt(vectors, table.vectors[start : start + _BLOCK_ROWS], "%.9g", "\t")
        metadata.writelines(f"{line}\n".encode() for line in lines)
        config.write(_PROJECTOR_CONFIG.format(*table.vectors.shape).encode())
