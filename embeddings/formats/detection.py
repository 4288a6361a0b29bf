"""Telling a file's format from its content, never from its name."""

import re

from embeddings.errors import FormatError
from embeddings.formats.fasttext import peek_settings
from embeddings.formats.files import VectorInput

# Protocols 2 and up open with a marker; older ones with the class that they build.
_PICKLE = re.compile(rb"\x80[\x02-\x05]|c(copy_?reg|gensim[.\w]*)\r?\n")
_OWN = re.compile(rb'.{8}\{"__metadata__":\{"format":"embeddings"', re.DOTALL)


def detect_format(file: VectorInput) -> str:
    """One of "embeddings", "pickle", "parquet", "fasttext" and, for all else, "word2vec"."""
    head = file.peek(64)
    if _OWN.match(head):
        return "embeddings"
    if peek_settings(file):
        return "fasttext"
    if _PICKLE.match(head):
        return "pickle"
    return "parquet" if head.startswith(b"PAR1") and not head[4:5].isspace() else "word2vec"


def refuse_pickle(name: str) -> FormatError:
    return FormatError(
        f"{name} is a pickle, which is never opened unasked because it can run code. If it is a gensim "
        "model that you trust, use embeddings.from_gensim(path), or --trust-pickle on the command line."
    )


def refuse_other_formats(file: VectorInput) -> None:
    found = detect_format(file)
    if found == "pickle":
        raise refuse_pickle(file.name)
    if found != "word2vec":
        raise FormatError(
            f"{file.name} is in the {found} format, not word2vec's. embeddings.load() opens it."
        )
