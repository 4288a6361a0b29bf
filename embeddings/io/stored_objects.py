"""What the classes that are saved share: events, a program's own attributes, and rules for load and save."""

import collections
import contextlib
import datetime
import functools
import gc
import inspect
import io
import json
import logging
import os
import weakref
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, TypeVar, cast

import numpy as np

from embeddings.errors import RenamedError, WrongTypeError
from embeddings.io.output import FileInUseError

logger = logging.getLogger(__name__)

_Method = TypeVar("_Method")
_Save = TypeVar("_Save", bound=Callable[..., None])
_SCALARS = (type(None), bool, int, float, str)
_COLLECTIONS: dict[str, Any] = {kind.__name__: kind for kind in (tuple, set, frozenset, bytes)}
_MAPPINGS: dict[str, Any] = {
    kind.__name__: kind for kind in (dict, collections.Counter, collections.OrderedDict)
}


class Annotated:
    """Notes of the user's own, saved with the object. Unlike gensim, the package adds none by itself."""

    lifecycle_events: list[dict[str, Any]] | None  # None turns the recording off

    def add_lifecycle_event(
        self, event_name: str, log_level: int | None = logging.INFO, **event: object
    ) -> None:
        """Record `event` with its name and time. A value that JSON cannot hold is saved as its text."""
        event |= {"event": event_name, "datetime": datetime.datetime.now().isoformat()}
        if log_level:
            logger.log(log_level, "%s: %s", type(self).__name__, event)
        if self.lifecycle_events is not None:
            self.lifecycle_events.append(event)


def events_as_data(owner: Annotated) -> list[dict[str, Any]] | None:
    return json.loads(json.dumps(owner.lifecycle_events, default=str, skipkeys=True))


def pack_attributes(
    owner: object, ours: Collection[str], ignore: Iterable[str] | None = (), prefix: str = ""
) -> dict[str, np.ndarray]:
    """Tensors for each attribute of `owner` that is neither `ours` nor to be ignored."""
    left_out = {*ours, *([ignore] if isinstance(ignore, str) else ignore or ())}
    arrays, described = io.BytesIO(), {}
    for name, value in vars(owner).copy().items():
        if name not in left_out:
            try:
                described[name] = _as_json(value, arrays)
            except (TypeError, RecursionError) as error:
                held = error if isinstance(error, TypeError) else "itself"
                raise WrongTypeError(
                    f"Cannot save the attribute {name!r}: it holds {held}. A file takes numbers, strings, "
                    f"arrays, and lists, tuples, sets and dicts of them. Convert it, or save with "
                    f"ignore=[{name!r}]."
                ) from None
    if not described:
        return {}
    return {
        f"{prefix}attributes.json": np.frombuffer(json.dumps(described).encode(), np.uint8),
        f"{prefix}attributes.arrays": np.frombuffer(arrays.getbuffer(), np.uint8),
    }


def restore_attributes(owner: object, tensors: Mapping[str, np.ndarray], prefix: str = "") -> None:
    """Give `owner` what `pack_attributes` took. An attribute that it has already stays."""
    if f"{prefix}attributes.json" in tensors:
        arrays = io.BytesIO(tensors[f"{prefix}attributes.arrays"].tobytes())
        for name, value in json.loads(tensors[f"{prefix}attributes.json"].tobytes()).items():
            vars(owner).setdefault(name, _from_json(value, arrays))


def _as_json(value: Any, arrays: io.BytesIO) -> object:
    """What JSON lacks becomes {its type: its content}. Arrays go to `arrays` as .npy, one after another."""
    kind = type(value)  # a subclass would come back as something else
    if kind in _SCALARS:
        return value
    if kind is list:
        return [_as_json(item, arrays) for item in value]
    if kind in _COLLECTIONS.values():
        return {kind.__name__: _as_json(list(value), arrays)}
    if kind in _MAPPINGS.values():
        return {kind.__name__: _as_json([list(pair) for pair in value.items()], arrays)}
    if kind is np.ndarray and value.dtype == object:
        return {"objects": _as_json([value.shape, value.ravel().tolist()], arrays)}
    if (kind in (np.ndarray, np.memmap) or isinstance(value, np.generic)) and not value.dtype.hasobject:
        np.save(arrays, value, allow_pickle=False)
        return {"array" if isinstance(value, np.ndarray) else "scalar": None}
    raise TypeError(f"a {kind.__name__}")


def _from_json(value: Any, arrays: io.BytesIO) -> Any:
    if isinstance(value, list):
        return [_from_json(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    content = _from_json(content, arrays)
    if kind in _COLLECTIONS:
        return _COLLECTIONS[kind](content)
    if kind in _MAPPINGS:
        return _MAPPINGS[kind](dict(content))
    if kind == "objects":
        shape, items = content
        return np.fromiter(items, object, len(items)).reshape(shape)
    array = np.load(arrays, allow_pickle=False)
    return array if kind == "array" else array[()]


def class_only(method: _Method) -> _Method:
    """For a classmethod: `model.load(path)` would leave `model` as it was, untrained, so it is refused."""
    return _ClassOnly(method.__func__)  # type: ignore[attr-defined, return-value]


class _ClassOnly(classmethod):
    def __get__(self, instance: object, owner: Any = None) -> Any:
        if instance is None:
            return super().__get__(instance, owner)
        kind, name = type(instance).__name__, self.__func__.__name__

        def refuse(*_: object, **__: object) -> None:
            raise RenamedError(
                f"{name}() returns a new object and changes none. Write: x = {kind}.{name}(path)"
            )

        return refuse


def releasing_maps(holders: Callable[[Any], Iterable[Any]] = lambda self: [self]) -> Callable[[_Save], _Save]:
    """For a save method, since Windows replaces no mapped file.

    If the file is in use, the arrays that `holders` map from it are copied, and the save is tried again.
    """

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


def _swap(place: dict[Any, Any], name: object, path: str) -> weakref.ref[np.ndarray] | None:
    value = place[name]
    if _is_mapped(value, path):
        place[name] = np.array(value)
        return weakref.ref(value)
    if isinstance(value, tuple) and any(_is_mapped(each, path) for each in value):  # a NamedTuple of arrays
        place[name] = type(value)(*map(np.array, value))
    return None


def _is_mapped(array: object, path: str) -> bool:
    while isinstance(array, np.ndarray) and isinstance(array.base, np.ndarray):
        array = array.base
    return isinstance(array, np.memmap) and os.path.realpath(str(array.filename)) == path
