"""Writes that happen whole or not at all."""

import contextlib
import os
import secrets
import stat
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from embeddings._types import PathLike
from embeddings.errors import EmbeddingsError, FileError, MissingFileError

PARTIAL_SUFFIX = ".partial"
_PAUSES = (0.02, 0.08, 0.4)  # seconds; virus scanners and indexers hold a file for a moment


class FileInUseError(FileError):
    """Windows replaces no file that is open or mapped. A later try may succeed."""


@contextlib.contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """Yield a file that replaces `path` only once it is complete and on the disk."""
    if is_stream(path):
        with _explained(path), open(path, "wb") as stream:
            yield stream
        return
    target = Path(os.path.realpath(path))  # write through a link, as a plain open() would
    partial = _partial_name(target)
    try:
        with _explained(path):
            with open(partial, "xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            with contextlib.suppress(OSError):
                partial.chmod(stat.S_IMODE(target.stat().st_mode))
            _replace(partial, target, path)
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()
    _sync_folder(target.parent)


def check_writable(path: PathLike) -> None:
    """Fail now, rather than after the long work whose result goes to `path`."""
    if is_stream(path):
        return
    target = Path(os.path.realpath(path))
    with _explained(path):
        if target.is_dir():
            raise FileError(f"Cannot write {path}: it is a folder. Give the name of a file.")
        probe = _partial_name(target)
        probe.touch(exist_ok=False)
        probe.unlink()


def _replace(partial: Path, target: Path, name: PathLike) -> None:
    for pause in _PAUSES:
        with contextlib.suppress(PermissionError):
            return os.replace(partial, target)
        time.sleep(pause)
    try:
        os.replace(partial, target)
    except PermissionError as error:
        raise FileInUseError(
            f"Cannot replace {name}: it is open or mapped, in this program or another, or it is protected. "
            "Close it, or choose another name; nothing there was changed."
        ) from error


def _partial_name(target: Path) -> Path:
    return target.with_name(f".{target.name[:40]}.{secrets.token_hex(4)}{PARTIAL_SUFFIX}")


def is_stream(path: PathLike) -> bool:
    """A pipe or a device, such as /dev/stdout, is written to and must never be replaced."""
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


@contextlib.contextmanager
def _explained(path: PathLike) -> Iterator[None]:
    try:
        yield
    except (EmbeddingsError, BrokenPipeError):
        raise
    except OSError as error:
        folder = Path(path).absolute().parent
        if not os.path.isdir(folder):
            raise MissingFileError(
                f"Cannot write {path}: the folder {folder} does not exist. Create it first."
            ) from error
        raise FileError(
            f"Cannot write {path}: {error.strerror or error}. "
            "Choose a place that is writable and has room; nothing there was changed."
        ) from error


def _sync_folder(folder: Path) -> None:
    """Make the rename itself survive a power cut, on systems that can open a folder."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
