"""The MODEL argument, the same on every command that takes a model or a vector file."""

import argparse
import re
import warnings
from typing import Any

from embeddings.errors import EmbeddingsWarning, InputError, StateError


def add_model_argument(parser: argparse.ArgumentParser, name: str = "model", **options: Any) -> None:
    """`name` may be a flag, and `options` go to argparse. The path lands in `arguments.model`."""
    described = "a model, or vectors in the word2vec, GloVe, fastText or Parquet format"
    destination = {"dest": "model"} if name.startswith("-") else {}
    options = {"metavar": "MODEL", "help": described, **destination, **options}
    parser.add_argument(name, **options)
    group = parser.add_argument_group("other programs' model files")
    group.add_argument(
        "--trust-pickle",
        action="store_true",
        help="open a model that gensim saved; such a file is a pickle, and opening it runs any code in it",
    )
    group.add_argument("--key-encoding", default="utf-8", metavar="NAME", help="the keys' encoding (utf-8)")
    group.add_argument(
        "--unicode-errors",
        default="strict",
        choices=["strict", "replace", "ignore"],
        help="what to do with a key that is not valid in that encoding (strict)",
    )


def load_model(arguments: argparse.Namespace, mmap: str | None = None) -> Any:
    """A model or KeyedVectors. `mmap` applies where the file can be mapped."""
    from embeddings.formats.detection import detect_format
    from embeddings.formats.files import open_vectors
    from embeddings.interop.loading import can_map, load
    from embeddings.storage.streams import is_local_file

    found = None
    if is_local_file(arguments.model):  # a pipe can be read only once
        with open_vectors(arguments.model) as file:
            found = detect_format(file)
            mmap = mmap if file.size is not None else None
    if found == "pickle" and arguments.trust_pickle:
        from embeddings.interop.gensim_import import from_gensim

        return from_gensim(arguments.model)
    return load(
        arguments.model,
        mmap if mmap and found == "embeddings" and can_map(arguments.model) else None,
        encoding=arguments.key_encoding,
        unicode_errors=arguments.unicode_errors,
    )


def vectors_of(model: Any, arguments: argparse.Namespace, documents: bool = False) -> Any:
    """The word vectors of what load_model returned, or with `documents` its document vectors."""
    from embeddings.vectors.keyed import KeyedVectors

    if documents and not hasattr(model, "dv"):
        raise InputError(f"{arguments.model} has no document vectors. Train with --model dbow or --model dm.")
    if not documents and isinstance(model, KeyedVectors):
        return model
    if not hasattr(model, "wv"):
        raise InputError(f"{arguments.model} holds a {type(model).__name__}, which has no word vectors.")
    leaves_words_alone = getattr(model, "dbow", False) and not model.dbow_words
    if leaves_words_alone and not (documents or len(model._pretrained_rows)):
        warnings.warn(
            f"The word vectors of {arguments.model} are random: DBOW trains them only with --dbow-words. "
            "For its documents, give --documents.",
            EmbeddingsWarning,
            stacklevel=2,
        )
    return model.dv if documents else model.wv


def find_key(vectors: Any, typed: str, pipeline: Any = None) -> Any:
    """The key that a typed word means: itself, the integer it spells, or what the pipeline makes of it."""
    if typed in vectors.key_to_index:
        return typed
    if re.fullmatch(r"-?[0-9]{1,100}", typed) and int(typed) in vectors.key_to_index:
        return int(typed)
    try:
        tokens = pipeline(typed) if pipeline else []
    except StateError:  # it lacks a function of the user's, which is never saved
        tokens = []
    return tokens[0] if len(tokens) == 1 and tokens[0] in vectors else typed
