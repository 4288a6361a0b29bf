"""Telling the format of a file of vectors from its content."""

import re

from embeddings.errors import FormatError
from embeddings.io.magic_bytes import (
    binary_kind,
    is_npy,
    is_own,
    is_parquet,
    is_pickle,
    pickle_refusal,
    refuse_pointer,
)
from embeddings.io.vector_files.fasttext_bin import peek_settings
from embeddings.io.vector_files.lookahead import VectorInput

_MEND = "Write its keys and vectors as word2vec text or Parquet"
_UNREAD_KINDS = {
    rb"(?i)\s*<(!doctype html|html[\s>]*(lang|xmlns|<)|\?xml )": "a web page or XML. Download the raw file",
    rb'(?s).{4}\0{4}\{"': f"another program's safetensors file, which has no keys. {_MEND}",
    rb"%%MatrixMarket": f"a Matrix Market file, which has no keys. {_MEND}",
    rb"FiFu\0": f"a finalfusion file. {_MEND}",
    rb"GGUF.\0": f"a GGUF model. {_MEND}",
}


def detect_format(file: VectorInput) -> str:
    """One of "embeddings", "pickle", "parquet", "fasttext" and, for all that is not refused, "word2vec"."""
    head = file.peek(512)
    if is_own(head):
        return "embeddings"
    if peek_settings(file):
        return "fasttext"
    if is_pickle(head):
        return "pickle"
    if is_parquet(head):
        return "parquet"
    refuse_pointer(file.name, head)
    unread = next((kind for magic, kind in _UNREAD_KINDS.items() if re.match(magic, head)), None)
    if kind := f"a NumPy array, which has no keys. {_MEND}" if is_npy(head) else unread or binary_kind(head):
        raise FormatError(f"{file.name} is not a model or vector file that can be read: it is {kind}.")
    return "word2vec"


def refuse_other_formats(file: VectorInput) -> None:
    found = detect_format(file)
    if found == "pickle":
        raise pickle_refusal(file.name)
    if found != "word2vec":
        raise FormatError(
            f"{file.name} is in the {found} format, not word2vec's. embeddings.load() opens it."
        )
