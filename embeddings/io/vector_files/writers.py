"""The formats that keys and a matrix can be written in, by name."""

import numpy as np

from embeddings._checks import one_of
from embeddings._messages import setting
from embeddings._types import PathLike
from embeddings.errors import SettingError
from embeddings.io.output import open_folder, open_output
from embeddings.io.streams import plain_suffix
from embeddings.io.tables.escaping import guard_cell
from embeddings.io.vector_files.key_escaping import ONE_CELL, ONE_FIELD, writable_keys
from embeddings.io.vector_files.parquet_vectors import write_parquet
from embeddings.io.vector_files.vector_table import VectorTable
from embeddings.io.vector_files.word2vec_format import write_word2vec

FOLDER_FORMATS = ("projector", "model2vec")
FORMATS = ("word2vec", "word2vec-binary", "glove", "parquet", *FOLDER_FORMATS)
_BY_SUFFIX = {".txt": "word2vec", ".vec": "word2vec", ".bin": "word2vec-binary", ".parquet": "parquet"}
_BLOCK_ROWS = 4096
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
    writers = {"parquet": write_parquet, "projector": _write_projector}
    if name in writers:
        writers[name](path, table, escape)
        return
    keys = writable_keys(table.keys, ONE_FIELD, name, escape)
    total = None if name == "glove" else len(keys)
    with open_output(path) as out:
        write_word2vec(out, keys, table.vectors, np.arange(len(keys)), name == "word2vec-binary", total)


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
