"""A model2vec folder, which sentence-transformers reads too: a text's vector is the mean of its words'."""

import json
import logging
from typing import Any

import numpy as np
import regex

from embeddings._checks import warn
from embeddings._types import PathLike
from embeddings.files.output import open_folder
from embeddings.files.tensorfile import write_stacked
from embeddings.formats.keys import ANY_TEXT, writable_keys
from embeddings.formats.table import VectorTable

logger = logging.getLogger(__name__)

_LETTERS = r"[^\W\p{Han}\p{Hiragana}]+"  # in those two scripts, each character is a token
# Readers of this format are given raw text, so the finest split that leaves the keys whole serves best.
_SPLITS = {
    "at word boundaries": rf"{_LETTERS}(?:(?:['’.:]|(?<=\d),(?=\d)){_LETTERS})*|\S",
    "around words, keeping their inner punctuation": r"\w+(?:[^\w\s]\w+)*|\S",
    "at whitespace": r"\S+",
}
_TOLERATED_SHARE = 0.01


def write_model2vec(folder: PathLike, table: VectorTable, escape: bool) -> None:
    keys = writable_keys(table.keys, ANY_TEXT, "model2vec", escape)
    unknown, taken = "[UNK]", set(keys)
    while unknown in taken:
        unknown += "_"
    documents = {
        "tokenizer.json": _tokenizer(keys, unknown),
        "config.json": {
            "model_type": "model2vec",
            "architectures": ["StaticModel"],
            "hidden_dim": table.vectors.shape[1],
            "embedding_dtype": "float32",
            "normalize": False,
            "max_length": None,
        },
        "modules.json": [
            {"idx": 0, "name": "0", "path": ".", "type": "sentence_transformers.models.StaticEmbedding"}
        ],
    }
    with open_folder(folder, ["model.safetensors", *documents]) as (tensors, *files):
        unknown_row = np.zeros((1, table.vectors.shape[1]))
        write_stacked(tensors, "embeddings", [table.vectors, unknown_row])
        for file, document in zip(files, documents.values(), strict=True):
            file.write(json.dumps(document).encode())


def _tokenizer(keys: list[str], unknown: str) -> dict[str, Any]:
    """A Hugging Face tokenizer, inferred from the keys."""
    for how, pattern in _SPLITS.items():  # noqa: B007 (the last one tried is the one used)
        whole = regex.compile(pattern).fullmatch
        unreachable = [key for key in keys if not whole(key)]
        if len(unreachable) <= _TOLERATED_SHARE * len(keys):
            break
    lowercases = all(key == key.lower() for key in keys)
    logger.info("The tokenizer splits text %s%s.", how, ", in lower case" if lowercases else "")
    if unreachable:
        warn(
            f"The exported tokenizer splits text {how}, so it never finds {len(unreachable):,} of the "
            f"{len(keys):,} keys, such as {unreachable[0]!r:.60}."
        )
    return {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [],
        "normalizer": {"type": "Lowercase"} if lowercases else None,
        "pre_tokenizer": {
            "type": "Split",
            "pattern": {"Regex": pattern},
            "behavior": "Removed",
            "invert": True,
        },
        "post_processor": None,
        "decoder": None,
        "model": {
            "type": "WordLevel",
            "vocab": {key: row for row, key in enumerate([*keys, unknown])},
            "unk_token": unknown,
        },
    }
