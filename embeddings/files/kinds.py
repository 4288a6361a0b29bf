"""Saving and opening every kind of object that this package stores, wherever the file lies."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from embeddings._types import PathLike
from embeddings.errors import FormatError, SettingError, StateError
from embeddings.files.atomic import is_stream
from embeddings.files.output import open_output
from embeddings.files.streams import Source, is_plain_file, open_bytes, source_name
from embeddings.files.tensorfile import TensorFile, read_tensors, write_tensors


def save_kind(
    target: PathLike | BinaryIO, kind: str, metadata: Mapping[str, Any], tensors: Mapping[str, np.ndarray]
) -> None:
    """Write one file, whole or not at all, compressed as its suffix says. The tensors may be in training."""
    try:
        with open_output(target) as out:
            write_tensors(out, kind, metadata, tensors)
    except StateError:  # they changed after their checksums had gone into a compressor
        if not isinstance(target, str | os.PathLike) or is_stream(target):
            raise
        with open_output(target) as out:
            write_tensors(out, kind, metadata, {name: np.array(array) for name, array in tensors.items()})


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
        plain = Path(folder, "unpacked")
        with open(plain, "wb") as out:
            shutil.copyfileobj(stream, out)
        try:
            yield plain
        except FormatError as error:
            raise FormatError(str(error).replace(str(plain), source_name(source))) from None


def refuse_mapping(name: str, mmap: str | None) -> None:
    if mmap is not None:
        raise SettingError(
            f"{name} cannot be mapped: only this package's own uncompressed, local files can. "
            "Load it without mmap, save() it, and map that file."
        )
