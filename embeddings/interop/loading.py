"""load(): open any model or vector file."""

from typing import Any

import embeddings
from embeddings.errors import FormatError, SettingError
from embeddings.formats.detection import detect_format, refuse_pickle
from embeddings.formats.fasttext import peek_settings, read_fasttext
from embeddings.formats.files import open_vectors, refuse_mapping, unpacked
from embeddings.formats.parquet import read_parquet
from embeddings.formats.table import KeyCodec
from embeddings.formats.word2vec import read_word2vec
from embeddings.interop.facebook import as_model, as_vectors, is_trainable
from embeddings.storage.atomic import PathLike
from embeddings.storage.streams import is_plain_file
from embeddings.storage.tensorfile import read_kind
from embeddings.vectors.keyed import MODEL_KINDS, KeyedVectors

_MAPPED_KINDS = ("KeyedVectors", *MODEL_KINDS)
_OTHER_KINDS = ("DenseModel", "Phrases", "FrozenPhrases")


def load(
    path: PathLike,
    mmap: str | None = None,
    verify: bool | None = None,
    *,
    encoding: str = "utf-8",
    unicode_errors: str = "strict",
) -> Any:
    """Open a file by its content, compressed or not. A pickle is never opened: see from_gensim.

    This package's own files give what was saved, fastText's .bin a FastText model (or its vectors, if it
    cannot be trained further), and word2vec, GloVe, .vec and Parquet files give KeyedVectors.
    `mmap="r"` maps the tables of this package's own files, whose checksums are then tested only with
    `verify=True`. `encoding` and `unicode_errors` concern the keys of other programs' files.
    """
    codec = KeyCodec(encoding, unicode_errors)
    with open_vectors(path) as file:
        found = detect_format(file)
        if found == "pickle":
            raise refuse_pickle(file.name)
        if found == "embeddings" and is_plain_file(path):
            return _load_own(path, mmap, verify)
        refuse_mapping(file, mmap)
        if found == "embeddings":
            with unpacked(file) as plain:
                return _load_own(plain, None, verify)
        if found == "fasttext":
            trainable = is_trainable(peek_settings(file))
            stored = read_fasttext(file, encoding, with_output=trainable)
            return as_model(stored, encoding, file.name) if trainable else as_vectors(stored, encoding)
        return KeyedVectors._from_table(
            read_parquet(file) if found == "parquet" else read_word2vec(file, codec)
        )


def can_map(path: PathLike) -> bool:
    """For a file of this package's own."""
    return read_kind(path) in _MAPPED_KINDS


def _load_own(path: PathLike, mmap: str | None, verify: bool | None) -> Any:
    kind = read_kind(path)
    if kind in _MAPPED_KINDS:
        return getattr(embeddings, kind).load(path, mmap=mmap, verify=verify)
    if kind not in _OTHER_KINDS:
        raise FormatError(f"{path} holds a {kind}, which is neither a model nor vectors.")
    if mmap is not None:
        raise SettingError(f"{path} holds a {kind}, which cannot be mapped. Leave mmap out.")
    return getattr(embeddings, kind).load(path)
