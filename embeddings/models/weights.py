"""A model's tables by name: finding, growing, warm-starting and freezing them."""

import logging
import os
import warnings
from collections.abc import Iterator, Mapping, MutableMapping
from typing import Any

import numpy as np

from embeddings._checks import one_of
from embeddings.errors import EmbeddingsWarning, InputError, SettingError, WrongTypeError
from embeddings.storage.tensorfile import is_tensor_file
from embeddings.training import tables as memory
from embeddings.training.jobs import derive_seed
from embeddings.training.tables import DOCUMENTS, NGRAMS, NODES, OUTPUTS, PADDING, WORDS
from embeddings.vectors.keyed import KeyedVectors

logger = logging.getLogger(__name__)

Frozen = dict[str, bool | np.ndarray]
PRETRAINED = "pretrained"
_STREAMS = {WORDS: 1, NGRAMS: 2, DOCUMENTS: 3, PADDING: 4}  # of random numbers


class Weights(MutableMapping[str, np.ndarray]):
    """Reads and writes the public attributes, such as `wv.vectors` and `syn1neg`, that hold the tables."""

    def __init__(self, places: Mapping[str, tuple[Any, str]]) -> None:
        self.places = places

    def __getitem__(self, name: str) -> np.ndarray:
        owner, attribute = self.places[name]
        if not hasattr(owner, attribute):
            raise SettingError(
                f"The model has no {attribute}: hs or negative was changed after its vocabulary was built, "
                "or wv was replaced. Undo that, or call build_vocab(..., update=True); see also pretrained=."
            )
        return getattr(owner, attribute)

    def __setitem__(self, name: str, table: np.ndarray) -> None:
        setattr(*self.places[name], table)

    def __delitem__(self, name: str) -> None:
        vars(self.places[name][0]).pop(self.places[name][1], None)

    def __iter__(self) -> Iterator[str]:
        return iter(self.places)

    def __len__(self) -> int:
        return len(self.places)

    def conformed(self, name: str, shape: tuple[int, int]) -> np.ndarray:
        """The table as an array of numbers of the right shape, whatever a user has put in its place."""
        table = np.asarray(self[name])
        if table.shape != shape or table.dtype.kind not in "fiu":
            raise InputError(
                f"{self.places[name][1]} (the table of {name}) is {table.dtype} of shape {table.shape}, but "
                f"the model needs numbers of shape {shape}. To add words, call build_vocab(..., update=True)."
            )
        return table

    def grow(self, shapes: Mapping[str, tuple[int, int]], seed: int, keep: bool) -> None:
        """Make each table, or with `keep` add rows to it. Inputs start at random, and outputs at zero."""
        for name, (rows, size) in shapes.items():
            old = np.zeros((0, size), np.float32)
            if keep and hasattr(*self.places[name]):
                old = self.conformed(name, (min(rows, len(self[name])), size))
                if len(old) == rows:
                    continue
            table = memory.compact_zeros(rows, size)
            table[: len(old)] = old
            if name in _STREAMS:
                memory.randomize(table[len(old) :], derive_seed(seed, _STREAMS[name], len(old)))
            self[name] = table
            owner, attribute = self.places[name]
            if len(locks := getattr(owner, f"{attribute}_lockf", ())) == len(old) > 1:  # new rows may learn
                setattr(owner, f"{attribute}_lockf", np.pad(locks, (0, rows - len(old)), constant_values=1))

    def locked_rows(self, name: str) -> bool | np.ndarray:
        """The rows that gensim's `vectors_lockf` and its like freeze."""
        owner, attribute = self.places[name]
        locks = np.asarray(getattr(owner, f"{attribute}_lockf", [1]))
        if locks.ndim != 1 or len(locks) not in (1, len(self[name])) or not np.isin(locks, (0, 1)).all():
            raise SettingError(
                f"{attribute}_lockf must hold 0 (frozen) or 1, once or for each of the {len(self[name]):,} "
                "rows. Fractions are not supported; see freeze=."
            )
        return bool(locks[0] == 0) if len(set(locks.tolist())) == 1 else locks == 0


def open_pretrained(source: Any, size: int) -> KeyedVectors:
    if isinstance(source, str | os.PathLike):
        source = _read_vectors(source)
    vectors = getattr(source, "wv", source)
    if not isinstance(vectors, KeyedVectors):
        raise WrongTypeError(
            f"pretrained takes a model, KeyedVectors or the path of either, not a {type(source).__name__}."
        )
    if vectors.vector_size != size:
        raise SettingError(
            f"The pretrained vectors have {vectors.vector_size} dimensions, and vector_size is {size}. "
            f"Set vector_size={vectors.vector_size}."
        )
    return vectors


def _read_vectors(path: Any) -> KeyedVectors:
    return KeyedVectors.load(path, "r") if is_tensor_file(path) else KeyedVectors.load_word2vec_format(path)


def warm_start(vectors: KeyedVectors, pretrained: KeyedVectors, first_row: int) -> list[int]:
    """Copy the pretrained vectors of the words from `first_row` on, and return their rows."""
    keys = vectors.index_to_key
    rows = [row for row in range(first_row, len(keys)) if keys[row] in pretrained.key_to_index]
    if not rows and first_row == 0:
        raise InputError(
            f"None of the {len(keys):,} words, such as {keys[0]!r}, has a pretrained vector. "
            "Tokenize the corpus as the pretrained vectors' was."
        )
    vectors._write_rows(rows, pretrained._vectors_of(keys[row] for row in rows))
    logger.info("%d of %d words start from pretrained vectors.", len(rows), len(keys) - first_row)
    return rows


def parse_freeze(freeze: Any) -> dict[str, Any]:
    """`freeze` as a mapping from a table's name to True, PRETRAINED or a list of keys."""
    if freeze is None or isinstance(freeze, bool):
        return {WORDS: True} if freeze else {}
    tables = (WORDS, OUTPUTS, DOCUMENTS, NGRAMS)
    if isinstance(freeze, str):
        one_of("freeze, unless it is a list of words,", freeze, (*tables, PRETRAINED))
        return {WORDS: PRETRAINED} if freeze == PRETRAINED else {freeze: True}
    parsed: dict[str, Any] = {}
    for name, rows in (freeze if isinstance(freeze, Mapping) else {WORDS: freeze}).items():
        one_of("A table in freeze", name, tables)
        if isinstance(rows, bool) or (name == WORDS and isinstance(rows, str) and rows == PRETRAINED):
            parsed[name] = rows
        elif name in (WORDS, DOCUMENTS) and not isinstance(rows, str) and hasattr(rows, "__iter__"):
            parsed[name] = list(rows)
        else:
            raise SettingError(f"freeze[{name!r}] must be True or, for words and documents, a list of keys.")
    return {name: rows for name, rows in parsed.items() if rows is not False}


def frozen_rows(weights: Weights, freeze: Mapping[str, Any], pretrained_rows: np.ndarray) -> Frozen:
    """By table, True or a flag for each row: what `freeze` names, and what the lock arrays do."""
    wanted = dict(freeze)
    if wanted.pop(OUTPUTS, False):
        wanted |= {name: True for name in (OUTPUTS, NODES) if name in weights.places}
    for name in wanted.keys() - weights.places.keys():
        raise SettingError(f"freeze names the table of {name}, which this model does not have.")
    frozen: Frozen = {}
    for name, (owner, _) in weights.places.items():
        locked, rows = weights.locked_rows(name), wanted.get(name, [])
        if locked is True or rows is True:
            frozen[name] = True
            continue
        flags = np.zeros(len(weights[name]), np.uint8) | locked
        if isinstance(rows, str):
            flags[pretrained_rows] = 1
        elif rows:
            flags[[owner.key_to_index[key] for key in rows if key in owner.key_to_index]] = 1
            if unknown := [key for key in rows if key not in owner.key_to_index]:
                message = (
                    f"{len(unknown):,} of the keys in freeze, such as {unknown[0]!r}, are not in the model."
                )
                warnings.warn(message, EmbeddingsWarning, stacklevel=2)
        if flags.any():
            frozen[name] = flags
    return frozen
