"""Opening vector files: reading with a look ahead, and writing compressed and atomically."""

import bz2
import codecs
import contextlib
import copy
import functools
import gzip
import lzma
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from embeddings._extras import require
from embeddings.errors import FileError, FormatError, SettingError
from embeddings.formats.table import KeyCodec
from embeddings.storage.atomic import PathLike, atomic_write
from embeddings.storage.decoding import read_blocks
from embeddings.storage.streams import Source, is_plain_file, is_remote, open_bytes, source_name
from embeddings.storage.tensorfile import TensorFile, read_tensors

_BLOCK_BYTES = 1 << 20
_LONGEST_LINE = 1 << 25  # holds a vector of the largest size
_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_UNMARKED_UTF16 = re.compile(rb"\0?([\t-~]\0){4}")
_COMPRESSORS: dict[str, Callable[[BinaryIO], Any]] = {
    ".gz": lambda file: gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0),
    ".bz2": lambda file: bz2.BZ2File(file, "wb"),
    ".xz": functools.partial(lzma.LZMAFile, mode="wb", preset=1),
}


class VectorInput:
    """Decompressed bytes that are read once, so that pipes work, and can be looked at first."""

    def __init__(self, read: Callable[[int], bytes], name: str, size: int | None) -> None:
        self.name = name
        self.size = size  # None where only reading it all would tell
        self._read, self._ahead = read, b""

    def peek(self, count: int) -> bytes:
        """The next `count` bytes, or fewer at the end."""
        while len(self._ahead) < count and (more := self._read(count - len(self._ahead))):
            self._ahead += more
        return self._ahead[:count]

    def read(self, count: int) -> bytes:
        data = self.peek(count)
        self._ahead = self._ahead[count:]
        return data

    def skip(self, count: int) -> int:
        """Returns how many of the bytes were missing."""
        while count and (data := self.read(min(count, _BLOCK_BYTES))):
            count -= len(data)
        return count

    def peek_lines(self) -> bytes:
        """A block's worth, or more where that holds under a few whole lines."""
        count = _BLOCK_BYTES
        while len(data := self.peek(count)) == count < _LONGEST_LINE and data.count(b"\n") < 3:
            if b"\0" in data:  # not text
                break
            count *= 2
        return data

    def read_lines(self) -> bytes:
        """A block of whole lines. Only the file's last line may lack its end."""
        count = _BLOCK_BYTES
        while not (end := (data := self.peek(count)).rfind(b"\n") + 1) and len(data) == count:
            if (count := 2 * count) > _LONGEST_LINE:
                raise FormatError(
                    f"{self.name} has a line of over {_LONGEST_LINE:,} bytes, so it is damaged."
                )
        return self.read(end if len(data) == count else count)

    def as_plain_lines(self, codec: KeyCodec) -> KeyCodec:
        """Undo a BOM, UTF-16 or -32, and old Macs' line ends. Returns the codec for the keys from here on."""
        head = self.peek(_BLOCK_BYTES)
        is_wide = head.startswith(_WIDE_MARKS) or _UNMARKED_UTF16.match(head)
        is_named_wide = codec.encoding.startswith(("utf-16", "utf-32"))
        if is_wide or is_named_wide or (b"\r" in head and b"\n" not in head):
            encoding = None if codec.encoding == "utf-8" else codec.encoding
            so_far: Any = copy.copy(self)
            blocks = read_blocks(so_far, encoding, codec.errors)
            self._read, self._ahead = lambda _: next(filter(None, blocks), b""), b""
            return KeyCodec()
        if head.startswith(codecs.BOM_UTF8):
            self.read(len(codecs.BOM_UTF8))
            return KeyCodec("utf-8", codec.errors)
        return codec


@contextlib.contextmanager
def open_vectors(source: Source) -> Iterator[VectorInput]:
    size = (
        os.path.getsize(source) if isinstance(source, str | os.PathLike) and is_plain_file(source) else None
    )
    with open_bytes(source) as stream:
        yield VectorInput(stream.read, source_name(source), size)


def read_saved(source: PathLike, kinds: Collection[str], mmap: str | None, verify: bool | None) -> TensorFile:
    """Read one of this package's own files, even a compressed or remote one."""
    if is_plain_file(source):
        return read_tensors(source, kinds, mmap, verify)
    with open_vectors(source) as file:
        refuse_mapping(file, mmap)
        with unpacked(file) as plain:
            return read_tensors(plain, kinds, None, verify)


def refuse_mapping(file: VectorInput, mmap: str | None) -> None:
    if mmap is not None:
        raise SettingError(
            f"{file.name} cannot be mapped: only this package's own uncompressed, local files can. "
            "Load it without mmap, save() it, and map that file."
        )


@contextlib.contextmanager
def unpacked(file: VectorInput) -> Iterator[Path]:
    """A plain temporary copy, of which messages give the original's name."""
    with tempfile.TemporaryDirectory() as folder:
        plain = Path(folder, "unpacked")
        with open(plain, "wb") as out:
            out.writelines(iter(lambda: file.read(_BLOCK_BYTES), b""))
        try:
            yield plain
        except FormatError as error:
            raise FormatError(str(error).replace(str(plain), file.name)) from None


@contextlib.contextmanager
def open_output(target: PathLike | BinaryIO, append: bool = False) -> Iterator[BinaryIO]:
    """Write a file whole or not at all, compressed as its suffix says. An open file is used as it is."""
    if not isinstance(target, str | os.PathLike):
        yield target
        return
    with contextlib.ExitStack() as stack:
        if is_remote(target):
            smart_open = require("smart_open", "remote", f"Writing {source_name(target)}")
            out = stack.enter_context(
                smart_open.open(target, "ab" if append else "wb", compression="disable")
            )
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
