"""Opening an input: a local file, a remote one or standard input, with its compression undone."""

import bz2
import contextlib
import gzip
import io
import logging
import lzma
import os
import re
import secrets
import shutil
import sys
import tempfile
import urllib.parse
import zipfile
from collections.abc import Callable, Iterator
from typing import IO, Any, BinaryIO, TypeGuard

from embeddings._extras import require
from embeddings._types import PathLike, PathOrFile
from embeddings.errors import (
    EmbeddingsError,
    FileError,
    InputError,
    MissingFileError,
    SettingError,
    without_secrets,
)
from embeddings.io.magic_bytes import ZIP

STANDARD_INPUT = "-"
HEAD_BYTES = 1 << 16
_READ_BYTES = 1 << 20  # at a time, so that filling a large array does not hold its bytes twice
_SILENT_SECONDS = 30  # that a server may say nothing for
_COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zip")
_DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P\x90)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
_TRANSPORTS = ("smart_open", "urllib3", "requests", "botocore", "azure", "google", "gensim")
_BARE_QUERY = re.compile(r"(?<!\S)(/[^\s?]*\?)\S+")  # they also quote a URL without its host
Stamp = tuple[int, int, int, int]
_read: set[Stamp] = set()  # this process's inputs, which its outputs must not replace: see output_guard.py


@contextlib.contextmanager
def open_bytes(
    source: PathOrFile, span: tuple[int, int] | None = None, *, is_input: bool = True
) -> Iterator[io.BufferedReader]:
    """Yield the decompressed bytes. Before any read, `peek()` gives the first 64 kB.

    An open file is read from where it stands, and a stream that this function made is yielded as it is.
    `span` is a range of whole lines in a plain file. A local file that `is_input` is noted for `was_read`.
    """
    if isinstance(source, io.BufferedReader) and isinstance(source.raw, _Replay):
        yield source
        return
    name = source_name(source)
    with contextlib.ExitStack() as stack:
        if not isinstance(source, str | os.PathLike):
            raw = _Replay(source.read, name, explain=False)
        elif source == STANDARD_INPUT:
            raw = _Replay(getattr(sys.stdin, "buffer", sys.stdin).read, name)
        else:
            file = stack.enter_context(open_file(source))
            raw = _Replay(file.read, name) if span is None else _span_of(file, name, *span)
        if not span and raw.head.startswith(ZIP):
            with reading(name):
                if not is_local_file(source):  # its index is at the end, and few servers or pipes can seek
                    shutil.copyfileobj(raw, file := stack.enter_context(temporary_file()))
                raw = _Replay(stack.enter_context(_only_member(file, name)).read, name)
        if not span and (decompressor := _decompressor(raw.head)):
            raw = _Replay(stack.enter_context(decompressor(io.BufferedReader(raw))).read, name)
        yield io.BufferedReader(raw, HEAD_BYTES)
    if is_input and (stamp := stamp_of(name)):
        _read.add(stamp)


def was_read(path: PathLike) -> bool:
    """Whether this process has read the file that is there now."""
    return stamp_of(path) in _read


def stamp_of(path: PathLike) -> Stamp | None:
    """Changes when the file is replaced or rewritten. None where there is no local file."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


def open_file(path: PathLike) -> IO[bytes]:
    """The stored bytes of a local or remote file, as they are."""
    with reading(source_name(path)):
        return open_remote(str(path), "rb") if is_remote(path) else open(path, "rb")


def temporary_file(folder: PathLike | None = None) -> IO[bytes]:
    """A file without a name, so that the system frees it even if the process is killed. Raises OSError."""
    if folder is not None:
        # In a protected folder on Windows, tempfile retries almost for ever (CPython's issue 66305).
        probe = os.path.join(folder, f".{secrets.token_hex(8)}")
        open(probe, "xb").close()
        os.remove(probe)
    return tempfile.TemporaryFile(dir=folder)


def is_remote(source: PathOrFile) -> bool:
    return isinstance(source, str) and re.match(r"[A-Za-z][A-Za-z0-9+.-]+://", source) is not None


def is_local_file(source: PathOrFile) -> TypeGuard[PathLike]:
    return isinstance(source, str | os.PathLike) and source != STANDARD_INPUT and os.path.isfile(source)


def is_plain_file(source: PathOrFile) -> bool:
    """Whether this is a local, regular, uncompressed file, which can be mapped or read out of order."""
    if not isinstance(source, str | os.PathLike) or not is_local_file(source):
        return False
    with open_file(source) as file:
        head = file.read(16)
    return not (head.startswith(ZIP) or _decompressor(head))


def plain_size(source: PathOrFile) -> int | None:
    """The length of a plain file. None where only reading it all would tell."""
    return os.path.getsize(source_name(source)) if is_plain_file(source) else None


def plain_suffix(source: PathOrFile) -> str:
    """The suffix in lower case, looking past that of the compression."""
    stem, suffix = os.path.splitext(source_name(source).lower())
    return os.path.splitext(stem)[1] if suffix in _COMPRESSED_SUFFIXES else suffix


def source_name(source: PathOrFile) -> str:
    """What messages call the source. A URL loses its password and its query, which may hold a token."""
    if not isinstance(source, str | os.PathLike):
        return without_secrets(str(getattr(source, "name", "the open file")))
    if is_remote(source):
        hidden = without_secrets(str(source).replace(" ", "\0")).replace("\0", " ")  # spaces and all
        return re.sub(r"\?.*|#\.\.\.$", "", hidden)
    return "standard input" if source == STANDARD_INPUT else os.fspath(source)


class _Replay(io.RawIOBase):
    """Reads the head of a stream at once, so that its kind can be told, and then serves it again."""

    def __init__(self, read: Callable[[int], bytes | str], name: str, explain: bool = True) -> None:
        self._read_source, self.name, self._explain = read, name, explain
        self.head = b""
        while len(self.head) < HEAD_BYTES and (more := self._read(HEAD_BYTES - len(self.head))):
            self.head += more
        self._pending = self.head
        self._ended = len(self.head) < HEAD_BYTES  # a terminal must not be asked for its end twice

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._pending or (b"" if self._ended else self._read(min(len(buffer), _READ_BYTES)))
        size = min(len(data), len(buffer))
        buffer[:size], self._pending = data[:size], data[size:]
        return size

    def _read(self, size: int) -> bytes:
        with reading(self.name) if self._explain else contextlib.nullcontext():
            data = self._read_source(size)
        return data.encode("utf-8", "surrogatepass") if isinstance(data, str) else data


class _Span(_Replay):
    """Only some lines of a file, whose first bytes say nothing of its kind."""


def is_span(stream: io.BufferedReader) -> bool:
    return isinstance(stream.raw, _Span)


def _span_of(file: IO[bytes], name: str, start: int, stop: int) -> _Replay:
    file.seek(start)
    name = f"{name} (from byte {start:,})" if start else name
    return _Span(lambda size: file.read(min(size, stop - file.tell())), name)


def _decompressor(head: bytes) -> Callable[[Any], Any] | None:
    return next((opener for magic, opener in _DECOMPRESSORS.items() if re.match(magic, head)), None)


def _only_member(file: IO[bytes], name: str) -> IO[bytes]:
    archive = zipfile.ZipFile(file)
    members = [m for m in archive.namelist() if not m.endswith("/") and not m.startswith("__MACOSX/")]
    if "[Content_Types].xml" in members or "mimetype" in members:
        raise InputError(f"{name} is an office document or workbook. Save it as CSV or plain text first.")
    if len(members) != 1:
        raise InputError(f"{name} is a zip archive of {len(members):,} files. Unpack it first.")
    return archive.open(members[0])


@contextlib.contextmanager
def reading(name: str) -> Iterator[None]:
    """Turns what goes wrong while `name` is read into our own errors."""
    try:
        yield
    except (EmbeddingsError, MemoryError):
        raise
    except Exception as error:  # each decompressor and each remote transport has exceptions of its own
        clean_error(error)
        if isinstance(error, FileNotFoundError):
            raise MissingFileError(f"Cannot read {name}: there is no such file. Check the path.") from error
        if isinstance(error, EOFError):
            raise InputError(
                f"{name} is cut short: its compressed data ends early. Copy it again."
            ) from error
        if is_remote(name) and "timed out" in str(error):  # each wraps the socket's error in its own
            raise FileError(
                f"Cannot read {name}: the server has not answered in time. Check the address, or try later."
            ) from error
        reason = getattr(error, "strerror", None) or error
        raise FileError(f"Cannot read {name}: {reason}. Check that it is readable and whole.") from error


# URLs, whose password or token the libraries beneath must not let out


def open_remote(url: str, mode: str) -> BinaryIO:
    smart_open = require("smart_open", "remote", f"Opening {url}")
    clean_logs(url)
    limit = {}  # the clouds' own libraries have time limits, and take no such parameter
    if re.match("(?i)(http|ftp)s?:", url):
        limit["timeout"] = _SILENT_SECONDS
        if not _has_valid_host(url):
            raise SettingError(
                f"{url} has no valid host and port. In a password, write / as %2F, ? as %3F and # as %23."
            )
    return smart_open.open(url, mode, compression="disable", transport_params=limit)


def clean_logs(url: str) -> None:
    """If the URL has secrets, keep them out of the logs of the imported libraries that may open it."""
    if without_secrets(url) != url:
        for name in list(logging.root.manager.loggerDict):  # a logger's filter does not reach its children
            if name.partition(".")[0] in _TRANSPORTS:
                logging.getLogger(name).addFilter(_clean_record)


def clean_error(error: BaseException | None) -> None:
    """Take the secrets out of another library's error and its causes, which a traceback prints too."""
    while error is not None:
        error.args = tuple(each if _clean(each) == str(each) else _clean(each) for each in error.args)
        if isinstance(error, OSError) and error.filename is not None:
            error.filename = _clean(error.filename)
        error = error.__cause__ or error.__context__


def _has_valid_host(url: str) -> bool:
    """Otherwise the start of the password is taken for a port, and quoted as one."""
    try:
        return urllib.parse.urlsplit(url).port != 0
    except ValueError:
        return False


def _clean_record(record: logging.LogRecord) -> bool:
    if (clean := _clean(message := record.getMessage())) != message:
        record.msg, record.args = clean, ()
    return True


def _clean(text: object) -> str:
    return _BARE_QUERY.sub(r"\1...", without_secrets(str(text)))
