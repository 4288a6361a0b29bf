"""Lists of keys as tensors, since the file's header is too small for a vocabulary."""

from collections.abc import Mapping, Sequence

import numpy as np

Key = str | int


def pack_keys(name: str, keys: Sequence[Key]) -> dict[str, np.ndarray]:
    """UTF-8 bytes and offsets; an integer is stored as its digits, and flagged."""
    encoded = [str(key).encode("utf-8", "surrogatepass") for key in keys]
    offsets = np.zeros(len(keys) + 1, np.int64)
    np.cumsum(np.fromiter(map(len, encoded), np.int64, len(keys)), out=offsets[1:])
    return {
        f"{name}.bytes": np.frombuffer(b"".join(encoded), np.uint8),
        f"{name}.offsets": offsets,
        f"{name}.is_integer": np.fromiter((not isinstance(key, str) for key in keys), np.uint8, len(keys)),
    }


def unpack_keys(name: str, tensors: Mapping[str, np.ndarray]) -> list[Key]:
    data, offsets = tensors[f"{name}.bytes"].tobytes(), tensors[f"{name}.offsets"].tolist()
    spans = zip(offsets, offsets[1:], strict=False)
    keys: list[Key] = [data[start:stop].decode("utf-8", "surrogatepass") for start, stop in spans]
    for position in np.flatnonzero(tensors[f"{name}.is_integer"]).tolist():
        keys[position] = int(keys[position])
    return keys
