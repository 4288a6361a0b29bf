"""What other programs' files get of vectors: keys and rows, and the pipeline in a file beside them."""

import json
import logging
import os
import zlib
from typing import Any, cast

import numpy as np

from embeddings._types import PathLike
from embeddings.errors import FormatError, StateError
from embeddings.io.output import open_output
from embeddings.io.streams import is_local_file, open_file
from embeddings.io.vector_files.vector_table import VectorTable, first_bad_row
from embeddings.text import Integers, Lowercase, Normalize, Pipeline, UnicodeWords, Whitespace
from embeddings.vectors.storage import KeyedRows, storage_of

logger = logging.getLogger(__name__)

_BESIDE = ".pipeline.json"
_SHOWN_BY_KEYS = (Normalize(), Whitespace(), Lowercase())
_STAMPED_BYTES = 1 << 20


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


def write_pipeline_beside(path: Any, pipeline: Pipeline | None) -> None:
    """For a file that has no place for it. Keys show their case and their phrases, but not a stemmer."""
    if pipeline is None or not is_local_file(path):
        return
    if all(step in _SHOWN_BY_KEYS or isinstance(step, UnicodeWords | Integers) for step in pipeline.steps):
        return
    with open_output(name := os.fspath(path) + _BESIDE) as out:
        out.write(json.dumps({"pipeline": pipeline.to_data(), "of": _stamp(path)}).encode())
    logger.info("Wrote the pipeline to %s. Keep it with the vectors, so that they can embed raw text.", name)


def pipeline_beside(path: Any) -> Pipeline | None:
    """None also where the file has been replaced since."""
    if not (is_local_file(path) and os.path.isfile(name := os.fspath(path) + _BESIDE)):
        return None
    try:
        with open_file(name) as file:
            noted = json.load(file)
        data = noted["pipeline"] if noted["of"] == _stamp(path) else None
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise FormatError(f"{name} is damaged. Export the vectors again, or delete it.") from error
    return data and Pipeline.from_data(data)


def _stamp(path: PathLike) -> list[int]:
    with open_file(path) as file:
        return [os.path.getsize(path), zlib.crc32(file.read(_STAMPED_BYTES))]
