"""Reading vector files with a look ahead."""

import codecs
import contextlib
import copy
import os
from collections.abc import Callable, Iterator
from typing import Any

from embeddings.errors import FileError, FormatError
from embeddings.io.decoding import read_blocks, unicode_form
from embeddings.io.streams import Source, open_bytes, plain_size, source_name
from embeddings.io.vector_files.vector_table import KeyCodec

_BLOCK_BYTES = 1 << 20
_LONGEST_LINE = 1 << 25  # holds a vector of the largest size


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

    def start_lines(self, codec: KeyCodec) -> KeyCodec:
        """Have lines come with ASCII digits and line feeds. Returns the codec for the keys from here on.

        Keys are otherwise left as bytes, since the rows beside them may be binary.
        """
        head = self.peek(_BLOCK_BYTES)
        is_wide = head.find(b"\0", 0, head.find(b"\n") + 2 if b"\n" in head else None) >= 0
        is_wide = is_wide and unicode_form(head) != "utf-8"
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
def open_vectors(source: Source | VectorInput) -> Iterator[VectorInput]:
    if isinstance(source, VectorInput):
        yield source
        return
    if isinstance(source, str | os.PathLike) and os.path.isdir(source):
        raise FileError(f"Cannot read {source}: it is a folder. Name the model or vector file in it.")
    with open_bytes(source) as stream:
        yield VectorInput(stream.read, source_name(source), plain_size(source))
