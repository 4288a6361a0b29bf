"""Writing files and folders whole or not at all, compressed as their names say."""

import bz2
import contextlib
import functools
import gzip
import lzma
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from embeddings._types import PathLike
from embeddings.errors import FileError
from embeddings.files.atomic import atomic_write
from embeddings.files.streams import is_remote, open_remote

_COMPRESSORS: dict[str, Callable[[BinaryIO], Any]] = {
    ".gz": lambda file: gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0),
    ".bz2": lambda file: bz2.BZ2File(file, "wb"),
    ".xz": functools.partial(lzma.LZMAFile, mode="wb", preset=1),
}


@contextlib.contextmanager
def open_output(target: PathLike | BinaryIO, append: bool = False) -> Iterator[BinaryIO]:
    """Write a file whole or not at all, compressed as its suffix says. An open file is used as it is."""
    if not isinstance(target, str | os.PathLike):
        yield target
        return
    with contextlib.ExitStack() as stack:
        if is_remote(target):
            out = stack.enter_context(open_remote(str(target), "ab" if append else "wb"))
        else:
            out = stack.enter_context(atomic_write(target))
            if append and os.path.isfile(target):  # all three compressions allow one stream after another
                with open(target, "rb") as former:
                    shutil.copyfileobj(former, out)
        compressor = _COMPRESSORS.get(Path(target).suffix.lower())
        yield stack.enter_context(compressor(out)) if compressor else out


@contextlib.contextmanager
def open_folder(folder: PathLike, names: Sequence[str]) -> Iterator[list[BinaryIO]]:
    """Files of these names in a folder, which is made if need be. None appears until all are written."""
    path = Path(folder)
    is_new = not path.exists()
    try:
        path.mkdir(exist_ok=True)
    except OSError as error:
        raise FileError(
            f"Cannot make the folder {folder}: {error.strerror}. Name a folder, inside one that exists."
        ) from error
    try:
        with contextlib.ExitStack() as stack:
            yield [stack.enter_context(atomic_write(path / name)) for name in names]
    except BaseException:
        if is_new:
            with contextlib.suppress(OSError):
                path.rmdir()
        raise
