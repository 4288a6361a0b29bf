"""Arrays of any type as tensors: the model file itself holds only a few numeric types."""

import json
from typing import Any

import numpy as np

from embeddings.errors import WrongTypeError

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


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(f"it holds a {type(value).__name__}")
