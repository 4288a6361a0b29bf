"""What the readers share: the bytes with a look ahead, the keys' encoding, and the table that they give."""

import codecs
import contextlib
import copy
import os
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from embeddings._messages import advice, setting, warn
from embeddings._types import Key, PathOrFile
from embeddings.errors import FileError, FormatError, SettingError
from embeddings.io.decoding import read_blocks, unicode_form
from embeddings.io.streams import open_bytes, plain_size, source_name

BLOCK_BYTES = 1 << 20
LARGEST_SIZE = 1_000_000
LONGEST_LINE = 1 << 25  # holds a vector of the largest size
KEY_NAME = re.compile(
    r"(word|token|term|key|node|item|name|label|entity|vocab|index|id)s?(_?id)?", re.IGNORECASE
)
INTEGER = re.compile(r"0|-?[1-9][0-9]{0,99}")  # as Python writes one, so that no two keys become the same


class VectorTable(NamedTuple):
    keys: list[Key]  # distinct
    vectors: np.ndarray
    counts: np.ndarray | None = None


class KeyDecodeError(FormatError, UnicodeDecodeError):
    """A key is not text in the file's encoding. gensim's programs catch the built-in."""

    def __init__(self, message: str, cause: UnicodeDecodeError) -> None:
        UnicodeDecodeError.__init__(self, cause.encoding, cause.object, cause.start, cause.end, cause.reason)
        self.args = message, cause

    def __str__(self) -> str:
        return str(self.args[0])


class KeyCodec:
    def __init__(self, encoding: str = "utf-8", errors: str = "strict") -> None:
        try:
            codecs.lookup_error(errors)
            b"\0\0\0\0".decode(encoding)
        except (LookupError, TypeError) as error:
            names = advice("encoding and unicode_errors", "--key-encoding")
            raise SettingError(f"Cannot decode keys: {error}. Check {names}.") from None
        self.encoding, self.errors = codecs.lookup(encoding).name, errors

    def decode(self, key: bytes, place: str) -> str:
        try:
            return key.decode(self.encoding, self.errors)
        except UnicodeDecodeError as error:
            raise KeyDecodeError(
                f"{place}: the key {key!r:.60} is not valid {self.encoding}. Unless the file is damaged, "
                f"{encoding_advice()}, or allow such keys there with "
                + advice("unicode_errors='replace'.", "--unicode-errors replace."),
                error,
            ) from None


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

    def read_all(self) -> bytes:
        return b"".join(iter(lambda: self.read(BLOCK_BYTES), b""))

    def peek_lines(self) -> bytes:
        """The next block of whole lines. Only the file's last line may lack its end."""
        count = BLOCK_BYTES
        while len(data := self.peek(count)) == count:
            if end := data.rfind(b"\n") + 1:
                return data[:end]
            count *= 2
            if count > LONGEST_LINE:
                raise FormatError(f"{self.name} has a line of over {LONGEST_LINE:,} bytes, so it is damaged.")
        return data

    def start_lines(self, codec: KeyCodec) -> KeyCodec:
        """Have lines come with ASCII digits and line feeds. Returns the codec for the keys from here on.

        Keys are otherwise left as bytes, since the rows beside them may be binary.
        """
        head = self.peek(BLOCK_BYTES)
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
def open_vectors(source: PathOrFile) -> Iterator[VectorInput]:
    if isinstance(source, str | os.PathLike) and os.path.isdir(source):
        raise FileError(f"Cannot read {source}: it is a folder. Name the model or vector file in it.")
    with open_bytes(source) as stream:
        yield VectorInput(stream.read, source_name(source), plain_size(source))


def distinct(name: str, table: VectorTable) -> VectorTable:
    """Keep the first vector of each key."""
    if len(set(table.keys)) == len(table.keys):
        return table
    first: dict[Key, int] = {}
    repeated = [key for row, key in enumerate(table.keys) if first.setdefault(key, row) != row]
    warn(f"{name} repeats {len(repeated):,} key(s), such as {repeated[0]!r:.60}. The first of each is kept.")
    rows = list(first.values())
    return VectorTable(list(first), table.vectors[rows], None if table.counts is None else table.counts[rows])


def with_integer_keys(table: VectorTable, name: str) -> VectorTable:
    """Other keys, such as word2vec's </s>, stay strings."""
    keys = [int(key) if isinstance(key, str) and INTEGER.fullmatch(key) else key for key in table.keys]
    if keys and all(isinstance(key, str) for key in keys):
        raise SettingError(
            f"No key of {name} is an integer: the first is {keys[0]!r:.60}. "
            f"Leave out {setting('integer_keys', True)}."
        )
    return table._replace(keys=keys)


def refuse_integer_keys(name: str, integer_keys: bool) -> None:
    if integer_keys:
        raise SettingError(f"{name} fixes the type of its keys. Leave out {setting('integer_keys', True)}.")


def first_bad_row(vectors: np.ndarray) -> int | None:
    """The first row that holds NaN or infinity."""
    step = max(1, BLOCK_BYTES // max(vectors.shape[1], 1))
    for start in range(0, len(vectors), step):
        if not (finite := np.isfinite(vectors[start : start + step])).all():
            return start + int(finite.all(axis=1).argmin())
    return None


def encoding_advice() -> str:
    """It has to hold for `pretrained=` too, where an encoding would be taken for the corpus's."""
    return "name its encoding, as in " + advice(
        "load(path, encoding='cp1252')", "`embeddings export FILE OUT.emb --key-encoding cp1252`"
    )


class _CutShortError(FormatError, EOFError):
    """gensim's programs catch the built-in."""


def cut_short(name: str, detail: str) -> FormatError:
    return _CutShortError(f"{name} is cut short or damaged: {detail}. Copy or download it again.")
