"""The flags that several commands share, and what each gives."""

import argparse
import dataclasses
import importlib
import os
import sys
import warnings
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from embeddings._messages import setting
from embeddings._system import usable_cores
from embeddings.errors import InputError, SettingError, UnsavedFunctionWarning

if TYPE_CHECKING:
    from embeddings.fasttext.classifier import FastTextClassifier
    from embeddings.interop.loading import Stored
    from embeddings.models.base import Model
    from embeddings.models.classifier.text_classifier import TextClassifier
    from embeddings.models.dense.model import DenseModel
    from embeddings.models.index.text_index import TextIndex
    from embeddings.text import Pipeline
    from embeddings.vectors.keyed import KeyedVectors

_ON_BAD_BYTES = ("strict", "replace", "ignore")
OF_FOREIGN_FILES = ("trust_pickle", "key_encoding", "unicode_errors", "integer_keys")


def values(arguments: argparse.Namespace, *names: str) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in names}


def fields(arguments: argparse.Namespace, kind: Any) -> dict[str, Any]:
    """For a dataclass whose fields are named as the flags are."""
    return values(arguments, *(field.name for field in dataclasses.fields(kind)))


def refuse(arguments: argparse.Namespace, names: Iterable[str], why: str) -> None:
    """For flags that would have no effect beside the others. `why` follows the flag in the message."""
    for name in names:
        if getattr(arguments, name) != arguments.parser.get_default(name):
            raise SettingError(f"{setting(name)} {why}")


def add_device_argument(parser: argparse.ArgumentParser) -> None:
    described = (
        "the device for scoring: cpu, cuda, cuda:N, mps or torch:cpu; `info` lists them (default: auto)"
    )
    parser.add_argument("--device", default="auto", help=described)


def add_table_arguments(parser: argparse.ArgumentParser, add: Callable[..., object] | None = None) -> None:
    """They go into a group of their own, unless `add` is the `add_argument` of another."""
    add = add or parser.add_argument_group("reading the table").add_argument
    add("--encoding", metavar="NAME", help="the text encoding, such as cp1251 (default: detected)")
    add(
        "--errors",
        choices=_ON_BAD_BYTES,
        default="strict",
        help="what to do with bytes that are not valid in the encoding (default: strict)",
    )
    add(
        "--delimiter",
        metavar="CHAR",
        help="the character between cells; write 'tab' for a tab (default: detected)",
    )
    add(
        "--no-header",
        action="store_true",
        help="the table has no header row, so its columns are named 1, 2, ...",
    )
    add(
        "--on-error",
        choices=("raise", "skip"),
        default="raise",
        help="whether to stop at a malformed row, or skip and count it (default: raise)",
    )


def table_settings(arguments: argparse.Namespace) -> dict[str, Any]:
    """Keywords of ReadOptions and of Corpus."""
    delimiter = "\t" if arguments.delimiter in ("tab", "\\t") else arguments.delimiter
    as_typed = values(arguments, "encoding", "errors", "on_error")
    return {**as_typed, "delimiter": delimiter, "header": not arguments.no_header}


def add_model_argument(parser: argparse.ArgumentParser, name: str = "model", **options: Any) -> None:
    """`name` may be a flag, and `options` go to argparse. The path lands in `arguments.model`."""
    described = "a model, or vectors in the word2vec, GloVe, fastText or Parquet format"
    destination: dict[str, Any] = {"dest": "model"} if name.startswith("-") else {}
    parser.add_argument(name, **{"metavar": "MODEL", "help": described, **destination, **options})
    add = parser.add_argument_group("other programs' model files").add_argument
    add(
        "--trust-pickle",
        action="store_true",
        help="open a file saved by gensim; it is a pickle and can run any code, so you must trust it",
    )
    add(
        "--key-encoding",
        default="utf-8",
        metavar="NAME",
        help="the text encoding of the keys (default: utf-8)",
    )
    add(
        "--unicode-errors",
        default="strict",
        choices=_ON_BAD_BYTES,
        help="what to do with a key that is not valid in that encoding (default: strict)",
    )
    add("--integer-keys", action="store_true", help="read keys such as 7 as integers")


def load_model(arguments: argparse.Namespace, path: str | None = None, prefer_map: bool = False) -> "Stored":
    """Whatever the file holds. `path` replaces MODEL."""
    from embeddings.interop.loading import load_for_shell

    path, how = path or arguments.model, values(arguments, "trust_pickle", "unicode_errors", "integer_keys")
    return load_for_shell(path, prefer_map=prefer_map, encoding=arguments.key_encoding, **how)


def load_vectors(
    arguments: argparse.Namespace, for_texts: bool = False, path: str | None = None
) -> "Model | KeyedVectors":
    """A model or KeyedVectors, and no other kind of file. With `for_texts` it is ready to embed raw text."""
    from embeddings.models.base import Model
    from embeddings.models.inspection import infers
    from embeddings.vectors.keyed import KeyedVectors

    path = path or arguments.model
    model = (load_tokenizing_model if for_texts else load_model)(arguments, path)
    if not isinstance(model, Model | KeyedVectors):
        raise InputError(f"{path} holds a {type(model).__name__}, not word vectors. Give a trained model.")
    if for_texts and infers(model):
        model.workers = usable_cores()  # not those of the machine that trained
    return model


def add_weighting_argument(parser: argparse.ArgumentParser, default: str = "the model's own") -> None:
    parser.add_argument(
        "--weighting",
        choices=("sif", "mean", "sum"),
        help="how to combine a text's word vectors; sif gives frequent words less weight (default: "
        f"{default})",
    )


def add_supply_argument(parser: argparse.ArgumentParser) -> None:
    described = (
        "the functions that the model was trained with, which are not saved: first its --segmenter, then "
        "each --step"
    )
    parser.add_argument("--supply", metavar="MODULE:FUNCTION", action="append", default=[], help=described)


def load_tokenizing_model(arguments: argparse.Namespace, path: str | None = None) -> "Stored":
    """As load_model, with a pipeline that is ready for raw text."""
    from embeddings.models.inspection import word_vectors

    with warnings.catch_warnings(action="ignore", category=UnsavedFunctionWarning):  # dealt with below
        model = load_model(arguments, path := path or arguments.model)
    pipeline = None if (words := word_vectors(model)) is None else words.pipeline
    _supply([pipeline] if pipeline else [], arguments.supply, path)
    return model


def load_index(path: str, supply: list[str], prefer_map: bool = True) -> "TextIndex":
    from embeddings.io.streams import is_plain_file
    from embeddings.models.index.state import state_of_index
    from embeddings.models.index.text_index import TextIndex

    with warnings.catch_warnings(action="ignore", category=UnsavedFunctionWarning):  # dealt with below
        index = TextIndex.load(path, "r" if prefer_map and is_plain_file(path) else None)
    _supply(state_of_index(index).pipelines(), supply, path)
    return index


def load_fitted(arguments: argparse.Namespace) -> "DenseModel | TextClassifier | FastTextClassifier":
    """By its first bytes, so that a dense model loads no numba."""
    from embeddings.io.magic_bytes import FASTTEXT_MAGIC, own_kind
    from embeddings.io.streams import is_plain_file, open_bytes
    from embeddings.models.dense.model import DenseModel

    with open_bytes(path := arguments.fitted) as stream:
        source, head = path if is_plain_file(path) else stream, stream.peek()
        if head.startswith(FASTTEXT_MAGIC):
            from embeddings.fasttext.classifier import FastTextClassifier

            _supply([], arguments.supply, path)
            return FastTextClassifier(source)
        if own_kind(head) != "TextClassifier":
            return DenseModel.load(source)
        from embeddings.models.classifier.text_classifier import TextClassifier

        with warnings.catch_warnings(action="ignore", category=UnsavedFunctionWarning):  # dealt with below
            classifier = TextClassifier.load(source)
    _supply([classifier.pipeline_], arguments.supply, path)
    return classifier


def _supply(pipelines: list["Pipeline"], supply: list[str], path: str) -> None:
    from embeddings.text.steps import Function

    functions = [import_function(name) for name in supply]
    wanted = [[step.name for step in pipeline.steps if isinstance(step, Function)] for pipeline in pipelines]
    names = [name for own in wanted for name in own]
    if functions and not names:
        raise SettingError(f"{path} was trained with no function of yours. Leave out --supply.")
    if len(functions) != len(names):
        raise SettingError(
            f"{path} tokenizes with your functions {names}, which are not saved with a model. "
            "Give each again, in that order, with --supply MODULE:FUNCTION."
        )
    for pipeline, own in zip(pipelines, wanted, strict=True):
        if own:
            pipeline.supply(*(functions.pop(0) for _ in own))


def import_function(name: str) -> Callable[[str], object]:
    module, _, attribute = name.partition(":")
    sys.path.append(os.getcwd())  # the console script, unlike `python -m`, does not look there
    try:
        function = getattr(importlib.import_module(module), attribute)
    except (ImportError, AttributeError, ValueError) as error:
        raise SettingError(f"Cannot import {name!r}: {error}. Give it as MODULE:FUNCTION.") from error
    finally:
        sys.path.remove(os.getcwd())
    return function
