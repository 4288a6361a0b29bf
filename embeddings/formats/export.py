"""The formats that keys and a matrix can be written in, by name."""

import numpy as np

from embeddings._checks import one_of
from embeddings.errors import SettingError
from embeddings.formats.files import open_output
from embeddings.formats.keys import ONE_FIELD, writable_keys
from embeddings.formats.model2vec import write_model2vec
from embeddings.formats.parquet import write_parquet
from embeddings.formats.projector import write_projector
from embeddings.formats.table import VectorTable
from embeddings.formats.word2vec import write_word2vec
from embeddings.storage.atomic import PathLike
from embeddings.storage.streams import plain_suffix

FOLDER_FORMATS = ("projector", "model2vec")
FORMATS = ("word2vec", "word2vec-binary", "glove", "parquet", *FOLDER_FORMATS)
_BY_SUFFIX = {".txt": "word2vec", ".vec": "word2vec", ".bin": "word2vec-binary", ".parquet": "parquet"}
_WRITERS = {"parquet": write_parquet, "projector": write_projector, "model2vec": write_model2vec}


def choose_format(path: PathLike, name: str | None) -> str:
    name = name or _BY_SUFFIX.get(plain_suffix(path))
    if name is None:
        raise SettingError(
            f"The name {path} does not tell the format. End it in {', '.join(_BY_SUFFIX)}, "
            f"or give a format (--format), such as {', '.join(FORMATS)}."
        )
    return str(one_of("format", name, FORMATS))


def write_format(path: PathLike, name: str, table: VectorTable, escape: bool) -> None:
    if name in _WRITERS:
        _WRITERS[name](path, table, escape)
        return
    keys = writable_keys(table.keys, ONE_FIELD, name, escape)
    total = None if name == "glove" else len(keys)
    with open_output(path) as out:
        write_word2vec(out, keys, table.vectors, np.arange(len(keys)), name == "word2vec-binary", total)
