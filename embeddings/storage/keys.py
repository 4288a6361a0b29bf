"""Lists of keys as tensors, since the file's header is too small for a vocabulary."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np

Key = str | int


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
