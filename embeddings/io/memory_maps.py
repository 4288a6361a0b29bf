"""Saving an object over the file that it maps, which Windows allows only once the maps are gone."""

import contextlib
import functools
import gc
import inspect
import os
import weakref
from collections.abc import Callable, Iterable
from typing import Any, TypeVar, cast

import numpy as np

from embeddings.io.atomic import FileInUseError

_Save = TypeVar("_Save", bound=Callable[..., None])


def releasing_maps(holders: Callable[[Any], Iterable[Any]] = lambda self: [self]) -> Callable[[_Save], _Save]:
    """For a save method: if its file is in use, copy the arrays that `holders` map from it, and try again."""

    def decorate(save: _Save) -> _Save:
        _, target, *_ = inspect.signature(save).parameters

        @functools.wraps(save)
        def saving(self: Any, *arguments: Any, **keywords: Any) -> None:
            with contextlib.suppress(FileInUseError):  # its traceback would hold the arrays
                return save(self, *arguments, **keywords)
            places = [vars(holder) for holder in holders(self)]
            places += [each for place in places for each in place.values() if isinstance(each, dict)]
            _release(places, os.path.realpath(arguments[0] if arguments else keywords[target]))
            return save(self, *arguments, **keywords)

        return cast(_Save, saving)

    return decorate


def _release(places: list[dict[Any, Any]], path: str) -> None:
    swapped = [(place, name, _swap(place, name, path)) for place in places for name in list(place)]
    gc.collect()
    for place, name, former in swapped:
        # An array that is held elsewhere keeps the file mapped anyway, and may be in training.
        if former is not None and (array := former()) is not None:
            place[name] = array


def _swap(place: dict[Any, Any], name: Any, path: str) -> weakref.ref[np.ndarray] | None:
    value = place[name]
    if _is_mapped(value, path):
        place[name] = np.array(value)
        return weakref.ref(value)
    if isinstance(value, tuple) and any(_is_mapped(each, path) for each in value):  # a NamedTuple of arrays
        place[name] = type(value)(*map(np.array, value))
    return None


def _is_mapped(array: Any, path: str) -> bool:
    while isinstance(array, np.ndarray) and isinstance(array.base, np.ndarray):
        array = array.base
    return isinstance(array, np.memmap) and os.path.realpath(str(array.filename)) == path
