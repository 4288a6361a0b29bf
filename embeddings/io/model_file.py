"""Saving and opening every kind of object that this package stores, wherever the file lies."""

import os
from collections.abc import Collection, Mapping
from typing import Any, BinaryIO

import numpy as np

from embeddings._checks import one_of
from embeddings._messages import setting
from embeddings._types import PathLike
from embeddings.errors import SettingError, StateError
from embeddings.io.atomic import OpenedFile, is_stream
from embeddings.io.output import open_output
from embeddings.io.streams import Source, is_local_file, open_bytes, plain_size, reading, source_name
from embeddings.io.tensorfile import TensorFile, read_tensor_file, write_tensors


def save_kind(
    target: PathLike | BinaryIO,
    kind: str,
    metadata: Mapping[str, Any],
    tensors: Mapping[str, np.ndarray],
    *,
    private: bool = False,
    opened: OpenedFile | None = None,
) -> None:
    """Write one file, whole or not at all, compressed as its suffix says. The tensors may be in training."""

    def write(arrays: Mapping[str, np.ndarray]) -> None:
        with open_output(target, private=private, opened=opened) as out:
            write_tensors(out, kind, metadata, arrays)

    try:
        write(tensors)
    except StateError:  # they changed after their checksums had gone into a compressor
        if not isinstance(target, str | os.PathLike) or is_stream(target):
            raise
        write({name: np.array(array) for name, array in tensors.items()})


def opened_file(source: Source) -> OpenedFile | None:
    """For `save_kind`. Ask before the source is read, so that no later version is taken for the one read."""
    path = source_name(source)
    return OpenedFile(path) if is_local_file(path) else None


def open_kind(
    source: Source, kinds: Collection[str] | None, mmap: str | None = None, verify: bool | None = None
) -> TensorFile:
    """Read a file of one of `kinds`. Tensors are checksummed unless mapped, or as `verify` says."""
    one_of("mmap", mmap, (None, "r", "c"))
    name, size = source_name(source), plain_size(source)
    with reading(name), open_bytes(source) if size is None else open(name, "rb") as file:
        if size is None:
            refuse_mapping(name, mmap)
        return read_tensor_file(file, size, kinds, mmap, mmap is None if verify is None else verify)


def refuse_mapping(name: str, mmap: str | None) -> None:
    if mmap is not None:
        raise SettingError(
            f"{name} cannot be mapped: only this package's own uncompressed, local files can. "
            f"Load it without {setting('mmap')}, save it, and map that file."
        )
