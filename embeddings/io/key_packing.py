"""Lists of keys as tensors, since the file's header is too small for a vocabulary."""

import itertools
import json
from collections.abc import Mapping, Sequence

import numpy as np

from embeddings._types import Key
from embeddings.errors import WrongTypeError


def pack_texts(texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    data = np.frombuffer(bytearray("".join(texts), "utf-8", "surrogatepass"), np.uint8)
    offsets = np.zeros(len(texts) + 1, np.int64)
    np.cumsum(np.fromiter(map(len, texts), np.int64, len(texts)), out=offsets[1:])
    if offsets[-1] != len(data):  # from characters to bytes: those of the form 10xxxxxx start none
        offsets = np.append(np.flatnonzero(data >> 6 != 2), len(data))[offsets]
    return data, offsets


def unpack_texts(text: np.ndarray, offsets: np.ndarray) -> list[str]:
    data = text.tobytes()
    return [data[a:b].decode("utf-8", "surrogatepass") for a, b in itertools.pairwise(offsets.tolist())]


def pack_keys(name: str, keys: Sequence[Key]) -> dict[str, np.ndarray]:
    """UTF-8 bytes and offsets; an integer is stored as its digits, and flagged."""
    data, offsets = pack_texts(list(map(str, keys)))
    return {
        f"{name}.bytes": data,
        f"{name}.offsets": offsets,
        f"{name}.is_integer": np.fromiter((not isinstance(key, str) for key in keys), np.uint8, len(keys)),
    }


def unpack_keys(name: str, tensors: Mapping[str, np.ndarray]) -> list[Key]:
    keys: list[Key] = [*unpack_texts(tensors[f"{name}.bytes"], tensors[f"{name}.offsets"])]
    for position in np.flatnonzero(tensors[f"{name}.is_integer"]).tolist():
        keys[position] = int(keys[position])
    return keys


_NATIVE = {"<f4", "<f8", "<i4", "<i8", "|u1", "<u4", "<u8"}


def pack_array(name: str, array: np.ndarray) -> tuple[str, np.ndarray]:
    """The array's type, and a tensor: the array itself, its bytes, or JSON where it holds objects."""
    array = np.asarray(array)
    if array.dtype.str in _NATIVE:
        return array.dtype.str, array
    if array.dtype.kind in "biuf":
        return array.dtype.str, np.ascontiguousarray(array).view(np.uint8)
    try:
        return "json", np.frombuffer(json.dumps(array.tolist(), default=_plain).encode(), np.uint8)
    except TypeError as error:
        raise WrongTypeError(
            f"Cannot save {name}: {error}. Attributes may hold numbers, strings, and lists or dicts of them."
        ) from None


def unpack_array(dtype: str, tensor: np.ndarray) -> np.ndarray:
    if dtype == "json":
        values = json.loads(tensor.tobytes())
        return np.fromiter(values, object, len(values))
    return tensor if dtype in _NATIVE else tensor.view(dtype)


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(f"it holds a {type(value).__name__}")
