"""Text in any common encoding and with any line ends, as clean UTF-8."""

import codecs
import re
import warnings
from collections.abc import Iterable, Iterator

import numpy as np

from embeddings._checks import one_of
from embeddings._system import format_bytes
from embeddings.errors import EmbeddingsWarning, InputError, SettingError
from embeddings.storage.streams import Source, is_span, open_bytes

DOCUMENT_LIMIT = 256_000_000  # bytes in a cell, or in a line or file that must be held whole
ERROR_POLICIES = ("strict", "replace", "ignore")
_BLOCK_BYTES = 1 << 18
_BOMS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_BINARY_KINDS = {
    rb"%PDF-\d": "a PDF. Extract its text first",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": "a picture",
    rb"\x28\xb5\x2f\xfd": "compressed with Zstandard. Pipe it in from `zstd -dc`",
    rb"\xd0\xcf\x11\xe0": "an office document or workbook. Save it as CSV or plain text first",
    rb"PK\x03\x04": "a zip archive. Unpack it first",
    rb"(?s).{257}ustar(\x00| +\x00)": "a tar archive. Unpack it first",
    rb"\x80[\x02-\x05]": "a pickle",
    rb'(?s).{7}\x00\{"__metadata__"': "a saved model or corpus",
}
# Western text has its accents one or two at a time, no capital after a small letter, and no sign in a word.
_UNLIKE_WESTERN = re.compile(
    r"[À-ÿ]{4}|[a-z][À-ÖØ-ÞŠŒŽŸ]|[A-Za-z][ƒ†‡ˆ‰˜¡-¬¯±-³¶¸-º¼-¿×÷][A-Za-z]|[‚ƒ„ˆ˜¤¦¨¬¯¸]{2}|\ufffd"
)


def read_blocks(source: Source, encoding: str | None = None, errors: str = "strict") -> Iterator[bytes]:
    """Valid UTF-8 with "\\n" line ends and no byte-order marks, in blocks of whole characters."""
    check_decoding(encoding, errors)
    with open_bytes(source) as stream:
        decoder = _Decoder(stream.name, None if is_span(stream) else stream.peek(), encoding, errors)
        while data := stream.read(_BLOCK_BYTES):
            if block := decoder.convert(data, final=not stream.peek(1)):
                yield block


def read_lines(source: Source, encoding: str | None = None, errors: str = "strict") -> Iterator[str]:
    """The lines, without their ends."""
    with open_bytes(source) as stream:
        for lines in line_batches(read_blocks(stream, encoding, errors), stream.name):
            yield from lines


def line_batches(blocks: Iterable[bytes], name: str) -> Iterator[list[str]]:
    pending, number = bytearray(), 1
    for block in blocks:
        end = block.rfind(b"\n")
        if end >= 0:
            lines = (pending + block[:end]).decode().split("\n")
            number += len(lines)
            pending.clear()
            yield lines
        pending += block[end + 1 :]
        check_size(len(pending), f"{name}, line {number:,}")
    if pending:
        yield [pending.decode()]


def count_lines(block: bytes) -> int:
    """Several times as fast as bytes.count."""
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))


def check_size(size: int, place: str) -> None:
    if size > DOCUMENT_LIMIT:
        raise InputError(
            f"{place} is over {format_bytes(DOCUMENT_LIMIT)}, the limit for text that has to be held whole. "
            "Split it into shorter lines or documents."
        )


def check_decoding(encoding: str | None, errors: str) -> None:
    one_of("errors", errors, ERROR_POLICIES)
    try:
        "a".encode("utf-8" if encoding is None else encoding)
    except (LookupError, TypeError):
        raise SettingError(f"encoding {encoding!r} is unknown. Give one such as 'cp1252'.") from None


def evident_encoding(head: bytes) -> str | None:
    """The encoding that a byte-order mark shows, or the zero bytes of UTF-16 without one."""
    for mark, encoding in _BOMS.items():
        if head.startswith(mark):
            return encoding
    if b"\0" in head:
        for encoding in ("utf-16-le", "utf-16-be"):
            text = head[:4096].decode(encoding, "ignore")
            visible = "".join(text.split())
            if visible.isprintable() and len(visible) < len(text) and re.search(r"[!-~\u0400-\u0e7f]", text):
                return encoding
    return None


class _Decoder:
    def __init__(self, name: str, head: bytes | None, encoding: str | None, errors: str) -> None:
        """`head` is None for a part of a file that is known to be text with line feeds."""
        self._name, self._errors = name, errors
        for magic, kind in _BINARY_KINDS.items():
            if head and re.match(magic, head):
                raise InputError(f"{name} is binary data, not text: it is {kind}.")
        encoding = encoding or evident_encoding(head or b"")
        self._may_guess = encoding is None and errors == "strict"
        self._guessed = False
        self._use(encoding or "utf-8")
        self._line = 1
        self._held_return = b""
        self._returns_end_lines = False if head is None else None

    def convert(self, data: bytes, final: bool) -> bytes:
        block = self._unify_line_ends(self._to_utf8(data, final), final)
        if b"\0" in block:
            if self._errors == "strict":
                raise self._binary(block[: block.index(b"\0")].count(b"\n"))
            block = block.replace(b"\0", b" ")
        self._line += count_lines(block)
        return block

    def _use(self, encoding: str) -> None:
        self._encoding = codecs.lookup(encoding).name
        self._codec = codecs.getincrementaldecoder(encoding)(self._errors)

    def _to_utf8(self, data: bytes, final: bool) -> bytes:
        held = self._codec.getstate()[0]
        if self._encoding == "utf-8" and not held and data.isascii():
            return data
        if self._guessed and not _is_western(data):
            raise self._undecodable(data, re.search(rb"[\x80-\xff]|$", data).start())  # type: ignore[union-attr]
        try:
            text = self._codec.decode(data, final)
        except UnicodeDecodeError as error:
            if not (self._may_guess and _is_western(held + data)):
                raise self._undecodable(error.object, error.start) from None
            text = self._fall_back_on_western(held + data, error.start)
        except UnicodeError as error:
            raise InputError(f"{self._name} is not {self._encoding}: {error}.") from None
        self._may_guess &= text.isascii()
        if self._encoding == "utf-8" and self._errors == "strict" and "\ufeff" not in text:
            return (held + data)[: len(held) + len(data) - len(self._codec.getstate()[0])]
        return text.replace("\ufeff", "").encode()

    def _fall_back_on_western(self, data: bytes, position: int) -> str:
        self._use("cp1252")
        self._guessed = True
        line = self._line + data.count(b"\n", 0, position)
        example = data[max(0, position - 12) : position + 12].decode("cp1252")
        warnings.warn(
            f"{self._name} is not UTF-8, and is read as Windows-1252: line {line:,} has {example!r}. "
            "If that looks wrong, name the encoding with encoding= (--encoding).",
            EmbeddingsWarning,
            stacklevel=2,
        )
        return data.decode("cp1252")

    def _unify_line_ends(self, block: bytes, final: bool) -> bytes:
        """A lone carriage return ends a line only in a file that has no other line end."""
        block, self._held_return = self._held_return + block, b""
        if block.endswith(b"\r") and not final:
            block, self._held_return = block[:-1], b"\r"
        if self._returns_end_lines is None and (b"\n" in block or b"\r" in block):
            self._returns_end_lines = block.count(b"\r") > 2 * block.count(b"\n")
        if b"\r" in block:
            block = block.replace(b"\r\n", b"\n")
        if final:
            block = block.removesuffix(b"\x1a")  # the end-of-file mark of DOS programs
        return block.replace(b"\r", b"\n") if self._returns_end_lines else block

    def _undecodable(self, data: bytes, position: int) -> InputError:
        if self._encoding == "utf-8" and b"\0" in data:
            return self._binary(data.count(b"\n", 0, data.index(b"\0")))
        line = self._line + data.count(b"\n", 0, position)
        return InputError(
            f"{self._name}, line {line:,}: {data[position : position + 4]!r} is not {self._encoding} text, "
            "and the encoding cannot be told. Name it with encoding= (--encoding), such as 'cp1251', "
            "or pass over bad bytes with errors='replace' (--errors replace)."
        )

    def _binary(self, lines_before: int) -> InputError:
        return InputError(
            f"{self._name} looks like binary data, not text: line {self._line + lines_before:,} has a zero "
            "byte. If it is text, name its encoding with encoding= (--encoding), or pass over such bytes "
            "with errors='replace' (--errors replace)."
        )


def _is_western(data: bytes) -> bool:
    """Whether this reads as Windows-1252, rather than as damaged UTF-8 or another code page."""
    high = len(data) - len(data.decode("ascii", "ignore"))
    as_utf8 = len(data.decode("utf-8", "ignore").encode()) - (len(data) - high)
    oddities = len(_UNLIKE_WESTERN.findall(text := data.decode("cp1252", "replace")))
    plausible = as_utf8 <= 0.2 * high and oddities <= 0.02 * high and high <= 8 + 0.3 * len(data)
    return plausible and "\ufffd" not in text and "\0" not in text
