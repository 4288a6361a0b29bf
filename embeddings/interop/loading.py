"""load(): open any model or vector file."""

from typing import Any, cast

from embeddings._public import public
from embeddings._types import PathLike
from embeddings.errors import FormatError, SettingError
from embeddings.interop.facebook import as_model, is_trainable
from embeddings.io.model_file import plain_file
from embeddings.io.stored_objects import stored_class
from embeddings.io.streams import is_plain_file
from embeddings.io.tables.parquet_table import is_parquet_folder
from embeddings.io.tensorfile import read_kind
from embeddings.io.vector_files.detection import detect_format
from embeddings.io.vector_files.fasttext_bin import peek_settings, read_fasttext
from embeddings.io.vector_files.key_escaping import refuse_integer_keys
from embeddings.io.vector_files.lookahead import open_vectors
from embeddings.io.vector_files.vector_table import KeyCodec
from embeddings.vectors.keyed import MODEL_KINDS
from embeddings.vectors.open_vectors import open_vectors_of_any_format

_MAPPED_KINDS = ("KeyedVectors", *MODEL_KINDS)
_OTHER_KINDS = ("DenseModel", "Phrases", "FrozenPhrases")


@public()
def load(
    path: PathLike,
    mmap: str | None = None,
    verify: bool | None = None,
    *,
    encoding: str = "utf-8",
    unicode_errors: str = "strict",
    integer_keys: bool = False,
) -> Any:
    """Open a file by its content, compressed or not. A pickle is never opened: see from_gensim.

    This package's own files give what was saved, fastText's .bin a FastText model (or its vectors, if it
    cannot be trained further), and word2vec, GloVe, .vec and Parquet files give KeyedVectors.
    `mmap="r"` maps the tables of this package's own files, whose checksums are then tested only with
    `verify=True`. `encoding` and `unicode_errors` concern the keys of other programs' files, and with
    `integer_keys` those that spell an integer become one.
    """
    KeyCodec(encoding, unicode_errors)  # checks them
    if is_parquet_folder(path):
        return open_vectors_of_any_format(path, mmap, integer_keys=integer_keys)
    with open_vectors(path) as file:
        found = detect_format(file)
        if found in ("embeddings", "fasttext"):
            refuse_integer_keys(file.name, integer_keys)
        if found == "embeddings":
            with plain_file(path if is_plain_file(path) else cast(Any, file), mmap) as plain:
                return _load_own(plain, mmap, verify)
        if found == "fasttext" and mmap is None and is_trainable(peek_settings(file)):
            return as_model(read_fasttext(file, encoding, with_output=True), encoding, file.name)
        return open_vectors_of_any_format(file, mmap, verify, encoding, unicode_errors, integer_keys)


def can_map(path: PathLike) -> bool:
    """For a file of this package's own."""
    return read_kind(path) in _MAPPED_KINDS


def _load_own(path: PathLike, mmap: str | None, verify: bool | None) -> Any:
    kind = read_kind(path)
    if kind in _MAPPED_KINDS:
        return stored_class(kind).load(path, mmap=mmap, verify=verify)
    if kind not in _OTHER_KINDS:
        raise FormatError(f"{path} holds a {kind}, which is neither a model nor vectors.")
    if mmap is not None:
        raise SettingError(f"{path} holds a {kind}, which cannot be mapped. Leave mmap out.")
    return stored_class(kind).load(path)
