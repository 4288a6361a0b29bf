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
from embeddings.errors import EmbeddingsError, FileError, SettingError
from embeddings.io.atomic import OpenedFile, atomic_write, check_writable
from embeddings.io.remote import clean_error
from embeddings.io.streams import is_remote, open_file, open_remote

_COMPRESSORS: dict[str, Callable[[BinaryIO], Any]] = {
    ".gz": lambda file: gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0),
    ".bz2": lambda file: bz2.BZ2File(file, "wb"),
    ".xz": functools.partial(lzma.LZMAFile, mode="wb", preset=1),
}
# How a file starts by which a folder is known as our export. model2vec itself indents its configuration.
_EXPORT_MARKS = {
    "config.json": b'{"model_type": "model2vec"',
    "projector_config.pbtxt": b'embeddings {\n  tensor_name: "vectors"',
}


@contextlib.contextmanager
def open_output(
    target: PathLike | BinaryIO,
    append: bool = False,
    *,
    private: bool = False,
    opened: OpenedFile | None = None,
) -> Iterator[BinaryIO]:
    """Write a file whole or not at all, compressed as its suffix says. An open file is used as it is."""
    if not isinstance(target, str | os.PathLike):
        yield target
        return
    with contextlib.ExitStack() as stack:
        if is_remote(target):
            out = stack.enter_context(_remote_output(str(target), "ab" if append else "wb"))
        else:
            out = stack.enter_context(atomic_write(target, private=private, opened=opened))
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
    _check_folder(path, names)
    try:
        path.mkdir(exist_ok=True)
    except OSError as error:
        clean_error(error)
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


@contextlib.contextmanager
def _remote_output(url: str, mode: str) -> Iterator[BinaryIO]:
    try:
        with open_remote(url, mode) as file:
            yield file
    except (EmbeddingsError, MemoryError):
        raise
    except Exception as error:  # each transport has exceptions of its own
        clean_error(error)
        raise FileError(f"Cannot write {url}: {error}. Write a local file, and copy it there.") from error


def _check_folder(folder: Path, names: Sequence[str]) -> None:
    """The caller has named only the folder, so its files are replaced only if they are an earlier export."""
    present = [folder / name for name in names if os.path.exists(folder / name)]
    for path in present:
        check_writable(path)
    if present and not any(map(_is_mark, present)):
        raise SettingError(
            f"{present[0]} is not part of an earlier export, and would be replaced. Name another folder."
        )


def _is_mark(path: Path) -> bool:
    if path.name not in _EXPORT_MARKS:
        return False
    with open_file(path) as file:
        return file.read(len(mark := _EXPORT_MARKS[path.name])) == mark
