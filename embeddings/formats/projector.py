"""A folder for TensorBoard's projector, whose two tables projector.tensorflow.org also takes."""

import numpy as np

from embeddings.formats.files import open_folder
from embeddings.formats.keys import ONE_CELL, writable_keys
from embeddings.formats.table import VectorTable
from embeddings.storage.atomic import PathLike

_CONFIG = """embeddings {{
  tensor_name: "vectors"
  tensor_shape: {}
  tensor_shape: {}
  tensor_path: "vectors.tsv"
  metadata_path: "metadata.tsv"
}}
"""


def write_projector(folder: PathLike, table: VectorTable, escape: bool) -> None:
    lines = writable_keys(table.keys, ONE_CELL, "projector", escape)
    if table.counts is not None:  # the projector expects a header over two columns, and none over one
        lines = ["key\tcount", *(f"{key}\t{count}" for key, count in zip(lines, table.counts, strict=True))]
    with open_folder(folder, ["vectors.tsv", "metadata.tsv", "projector_config.pbtxt"]) as files:
        vectors, metadata, config = files
        np.savetxt(vectors, table.vectors, "%.9g", "\t")
        metadata.writelines(f"{line}\n".encode() for line in lines)
        config.write(_CONFIG.format(*table.vectors.shape).encode())
