"""Saving and opening every kind of object that this package stores, wherever the file lies."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Collection, Iterator, Mapping
from typing import Any, BinaryIO

import numpy as np

from embeddings._types import PathLike
from embeddings.errors import FormatError, SettingError, StateError
from embeddings.io.atomic import OpenedFile, is_stream
from embeddings.io.output import open_output
from embeddings.io.streams import Source, is_local_file, is_plain_file, open_bytes, source_name
from embeddings.io.tensorfile import TensorFile, read_tensors, write_tensors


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
    if isinstance(source, _Unpacked):
        return source.opened
    path = source if isinstance(source, str | os.PathLike) else source_name(source)
    return OpenedFile(path) if is_local_file(path) else None


class _Unpacked(str):
    """The path of a temporary copy."""

    opened: OpenedFile | None


def open_kind(
    source: Source, kinds: Collection[str] | None, mmap: str | None = None, verify: bool | None = None
) -> TensorFile:
    """Read a file of one of `kinds`, even a compressed or remote one."""
    with plain_file(source, mmap) as path:
        return read_tensors(path, kinds, mmap, verify)


@contextlib.contextmanager
def plain_file(source: Source, mmap: str | None = None) -> Iterator[PathLike]:
    """The source itself if it is local and uncompressed, or a temporary copy, under its name in errors."""
    if isinstance(source, str | os.PathLike) and is_plain_file(source):
        yield source
        return
    with open_bytes(source) as stream, tempfile.TemporaryDirectory() as folder:
        refuse_mapping(source_name(source), mmap)
        plain = _Unpacked(os.path.join(folder, "unpacked"))
        plain.opened = opened_file(source)
        with open(plain, "wb") as out:
            shutil.copyfileobj(stream, out)
        try:
            yield plain
        except FormatError as error:
            raise FormatError(str(error).replace(plain, source_name(source))) from None


def refuse_mapping(name: str, mmap: str | None) -> None:
    if mmap is not None:
        raise SettingError(
            f"{name} cannot be mapped: only this package's own uncompressed, local files can. "
            "Load it without mmap, save() it, and map that file."
        )
