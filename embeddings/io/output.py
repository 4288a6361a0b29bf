"""The one writer: files and folders appear whole or not at all, compressed as their names say."""

import bz2
import contextlib
import functools
import gzip
import lzma
import os
import secrets
import shutil
import stat
import sys
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from embeddings._types import PathLike
from embeddings.errors import EmbeddingsError, FileError, MissingFileError
from embeddings.io.output_guard import check_export_folder, check_replaceable, is_kept_to_its_kind, kind_of
from embeddings.io.streams import clean_error, is_remote, open_remote, stamp_of

PARTIAL_SUFFIX = ".partial"
_PAUSES = (0, 0.02, 0.08, 0.4)  # seconds; virus scanners and indexers hold a file for a moment
_LOCK_SECONDS = 10  # a lock is held for one rename, so one that lasts longer was left by a kill
_COMPRESSORS: dict[str, Callable[[BinaryIO], Any]] = {
    ".gz": lambda file: gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0),
    ".bz2": lambda file: bz2.BZ2File(file, "wb"),
    ".xz": functools.partial(lzma.LZMAFile, mode="wb", preset=1),
}


class FileInUseError(FileError):
    """Windows replaces no file that is open or mapped. A later try may succeed."""


class OpenedFile:
    """A file as it was when it was opened, or when its holder last saved over it."""

    def __init__(self, path: PathLike) -> None:
        # A link may be turned to another file, and a file may be reached by another link.
        self.names = {os.path.abspath(path), os.path.realpath(path)}
        self.stamp = stamp_of(path)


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
    paths, is_new = [Path(folder, name) for name in names], not os.path.exists(folder)
    with _explained(folder):
        for path in filter(os.path.exists, paths):
            check_writable(path)
        check_export_folder(paths)
        Path(folder).mkdir(exist_ok=True)
    try:
        with contextlib.ExitStack() as stack:
            yield [stack.enter_context(atomic_write(path)) for path in paths]
    except BaseException:
        if is_new:
            with contextlib.suppress(OSError):
                os.rmdir(folder)
        raise


@contextlib.contextmanager
def atomic_write(
    path: PathLike, *, private: bool = False, opened: OpenedFile | None = None
) -> Iterator[BinaryIO]:
    """Yield a file that replaces `path` only once it is complete and on the disk, if the guard allows.

    A `private` file is its owner's alone. Where `path` is the file that was `opened`, and has been
    replaced since, it stays, and what was written is kept beside it.
    """
    if is_stream(path):
        with _explained(path), open(path, "wb") as stream:
            yield stream
        return
    target = Path(os.path.realpath(path))  # write through a link, as a plain open() would
    partial = _partial_name(target)
    try:
        with _explained(path):
            check_replaceable(path)
            with _create(partial, target, private) as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if is_kept_to_its_kind(path):
                check_replaceable(path, kinds=[kind_of(partial)])
            if opened is not None and opened.names & OpenedFile(path).names:
                _replace_if_unchanged(partial, target, path, opened)
            else:
                _replace(partial, target, path)
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()
    _sync_folder(target.parent)


def check_writable(path: PathLike, inputs: Iterable[object] = (), kinds: Collection[str] = ()) -> None:
    """Fail now, rather than after the long work on `inputs` whose result, one of `kinds`, goes to `path`."""
    if is_stream(path):
        return
    target = Path(os.path.realpath(path))
    with _explained(path):
        if target.is_dir():
            raise FileError(f"Cannot write {path}: it is a folder. Give the name of a file.")
        check_replaceable(path, inputs, kinds)
        probe = _partial_name(target)
        probe.touch(0o600, exist_ok=False)
        probe.unlink()


def is_stream(path: PathLike) -> bool:
    """A pipe or a device, such as /dev/stdout, is written to and must never be replaced."""
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


def _partial_name(target: Path) -> Path:
    return target.with_name(f".{target.name[:40]}.{secrets.token_hex(4)}{PARTIAL_SUFFIX}")


@contextlib.contextmanager
def _create(partial: Path, target: Path, private: bool) -> Iterator[BinaryIO]:
    """At no moment may anyone open the new file who could not open the one that it replaces."""
    is_replacement = target.exists()
    mode = 0o600 if private or is_replacement else 0o666
    with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        if is_replacement and not private:
            with contextlib.suppress(OSError):  # some file systems have no permissions
                _copy_access(target, partial)
        yield file


def _copy_access(target: Path, partial: Path) -> None:
    former = target.stat()
    if sys.platform != "win32":
        for owner in (-1, former.st_uid):  # only root may give a file away
            with contextlib.suppress(OSError):
                os.chown(partial, owner, former.st_gid)
    if partial.stat().st_gid == former.st_gid:
        shutil.copystat(target, partial)  # with its access control list
    else:  # the group's rights were not meant for this group, which gets those of everyone
        partial.chmod(former.st_mode & 0o707 | (former.st_mode & stat.S_IRWXO) << 3)


def _replace(partial: Path, target: Path, name: PathLike) -> None:
    for pause in _PAUSES:
        time.sleep(pause)
        with contextlib.suppress(PermissionError):
            return os.replace(partial, target)
    raise FileInUseError(
        f"Cannot replace {name}: it is open or mapped, in this program or another, or it is protected. "
        "Close it, or choose another name; nothing there was changed."
    )


def _replace_if_unchanged(partial: Path, target: Path, name: PathLike, opened: OpenedFile) -> None:
    stamp = stamp_of(partial)
    with _locked(target):
        if stamp_of(target) in (opened.stamp, None):
            _replace(partial, target, name)
            opened.stamp = stamp
            return
    kept = partial.rename(target.with_stem(f"{target.stem[:40]}.conflict-{secrets.token_hex(4)}"))
    raise FileError(
        f"{name} has been replaced since this model was loaded from it, and saving would drop that work. "
        f"This model is kept as {kept}. Repeat the update on the new {name}, or move the kept file over it."
    )


@contextlib.contextmanager
def _locked(target: Path) -> Iterator[None]:
    """By a file beside the target, which works on every system and on network drives."""
    lock, deadline = target.with_name(f".{target.name[:40]}.lock"), time.monotonic() + _LOCK_SECONDS
    while time.monotonic() < deadline:
        with contextlib.suppress(FileExistsError):
            lock.touch(0o600, exist_ok=False)
            break
        time.sleep(0.02)
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            lock.unlink()


def _sync_folder(folder: Path) -> None:
    """Make the rename itself survive a power cut, on systems that can open a folder."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextlib.contextmanager
def _explained(path: PathLike) -> Iterator[None]:
    try:
        yield
    except (EmbeddingsError, BrokenPipeError):
        raise
    except OSError as error:
        clean_error(error)
        if is_remote(path):
            raise FileError(f"Cannot write {path}: name a local file, and copy it there.") from error
        folder = Path(path).absolute().parent
        if not os.path.isdir(folder):
            raise MissingFileError(
                f"Cannot write {path}: the folder {folder} does not exist. Create it first."
            ) from error
        raise FileError(
            f"Cannot write {path}: {error.strerror or error}. "
            "Choose a place that is writable and has room; nothing there was changed."
        ) from error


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
