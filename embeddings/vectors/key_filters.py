"""From the keys in `allowed`, `exclude` and contexts to rows.

These are keys, never positions: an id that was read as a number must not stand for some other item.
A key that has no row is passed over, since a catalogue or a history always holds some.
"""

import itertools
from collections.abc import Callable, Collection, Container, Iterable, Mapping
from typing import Any, cast

import numpy as np

from embeddings._messages import warn
from embeddings._types import Key
from embeddings.errors import InputError, StateError, WrongTypeError
from embeddings.scoring.neighbours.row_filters import Exclusions, RowFilter
from embeddings.text import Pipeline
from embeddings.vectors.spelling import KEY_TYPES, Integer, KeyLike
from embeddings.vectors.storage import KeyedRows, storage_of, types_of

Allowed = Iterable[KeyLike] | None
Excluded = Iterable[KeyLike] | Iterable[Iterable[KeyLike]] | None  # for all queries, or a list for each
# Of some keys and their argument's name: for each row that one of them names, its place, and that row.
_Find = Callable[[list[Any], str], tuple[np.ndarray, np.ndarray]]


def row_filter(vectors: KeyedRows, allowed: Allowed, exclude: Excluded) -> RowFilter:
    """`allowed` is keys. `exclude` is keys too, or a list of them for each query. Either may be None."""

    def find(keys: list[Any], name: str) -> tuple[np.ndarray, np.ndarray]:
        rows = key_rows(vectors, keys, name)
        return np.flatnonzero(rows >= 0), rows[rows >= 0]

    return filter_of(len(vectors), find, allowed, exclude, "has a vector. Spell them as the vocabulary does")


def filter_of(count: int, find: _Find, allowed: Allowed, exclude: Excluded, if_none: str) -> RowFilter:
    """As `row_filter`, for `count` rows, of which a key may name several. `if_none` ends a warning."""
    candidates = None
    if allowed is not None:
        candidates = np.unique(find(keys := _keys_given(allowed, "allowed"), "allowed")[1])
        if keys and not len(candidates):
            warn(f"None of the {len(keys):,} allowed keys {if_none}.")
    items = [] if exclude is None else _keys_given(exclude, "exclude")
    if items and not isinstance(items[0], KEY_TYPES) and isinstance(items[0], Iterable):
        keys, lengths = _end_to_end(items, "exclude")
        places, rows = find(keys, "exclude")
        return RowFilter(
            candidates, Exclusions(np.repeat(np.arange(len(items)), lengths)[places], rows), len(items)
        )
    if items:
        is_open = np.ones(count, bool)
        is_open[find(items, "exclude")[1]] = False
        candidates = np.flatnonzero(is_open) if candidates is None else candidates[is_open[candidates]]
    return RowFilter(candidates)


def row_lists(vectors: KeyedRows, lists: Iterable[object], name: str) -> tuple[np.ndarray, np.ndarray]:
    """The rows of all keys end to end, and the length of each list."""
    keys, lengths = _end_to_end(lists, name)
    return key_rows(vectors, keys, name), lengths


def check_keys(keys: list[Any], name: str) -> set[type]:
    """Returns their types. None is let through, as a key that names nothing."""
    for kind in (kinds := types_of(keys) - {type(None)}):
        if kind is bool or not issubclass(kind, KEY_TYPES):
            odd = next(key for key in keys if type(key) is kind)
            raise WrongTypeError(f"{name} holds {odd!r:.60} where a key belongs: a string or an integer.")
    return kinds


def key_rows(vectors: KeyedRows, keys: list[Any], name: str) -> np.ndarray:
    """-1 for None, and for a key that has no row."""
    kinds = check_keys(keys, name)
    storage = storage_of(vectors)
    for key in itertools.filterfalse(vectors.key_to_index.__contains__, keys) if kinds - {str} else ():
        if storage.meaning_of(key) is Integer.ROW:
            raise InputError(
                f"{name} holds numbers, such as {key}, and the keys are strings. Write '{key}' for the key, "
                f"or index_to_key[{key}] for the row."
            )
    return storage.rows_of(keys)


def find_key(vectors: KeyedRows, typed: str, pipeline: Pipeline | None = None) -> Key:
    """The key that a word from the shell or a file means: itself, or what the pipeline makes of it."""
    if (key := storage_of(vectors).stored_key(typed)) in vectors.key_to_index:
        return key
    try:
        tokens = pipeline(typed) if pipeline else []
    except (StateError, InputError):  # it lacks a function of the user's, or takes no such word
        tokens = []
    return tokens[0] if len(tokens) == 1 and tokens[0] in cast(Container[Key], vectors) else typed


def _end_to_end(lists: Iterable[object], name: str) -> tuple[list[Any], np.ndarray]:
    keys: list[Any] = []
    lengths, each_name = [], f"Each item of {name}"
    for each in lists:
        keys += (own := each if type(each) is list else listed(getattr(each, "words", each), each_name))
        lengths.append(len(own))
    return keys, np.array(lengths, np.int64)


def _keys_given(keys: object, name: str) -> list[Any]:
    """Iterating over a table, or a mapping to lists, gives its labels and passes over what was meant."""
    first = next(iter(keys.values()), None) if isinstance(keys, Mapping) else None
    if hasattr(keys, "columns") or (isinstance(first, Collection) and not isinstance(first, str)):
        each = ", or a list of them for each query, in order" * (name == "exclude")
        raise WrongTypeError(f"{name} is a {type(keys).__name__}. Give a list of keys{each}.")
    return listed(keys, name)


def listed(keys: object, name: str) -> list[Any]:
    if isinstance(keys, str | bytes) or not isinstance(keys, Iterable):
        raise WrongTypeError(f"{name} must be a list of keys, such as text.split(), not {keys!r:.60}.")
    return list(keys)
