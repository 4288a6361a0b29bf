"""Text in any common encoding and with any line ends, as clean UTF-8."""

import codecs
import logging
import re
from collections.abc import Iterable, Iterator

import numpy as np

from embeddings._checks import one_of
from embeddings._system import format_bytes
from embeddings.errors import InputError, SettingError
from embeddings.io.magic_bytes import binary_kind, refuse_pointer
from embeddings.io.streams import Source, is_span, open_bytes

_logger = logging.getLogger(__name__)
DOCUMENT_LIMIT = 256_000_000  # bytes in a cell, or in a line or file that must be held whole
ERROR_POLICIES = ("strict", "replace", "ignore")
_BLOCK_BYTES = 1 << 18
_SAMPLE_BYTES = 1 << 12
_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-32")  # valid bytes or a byte-order mark prove these
_UNMARKED = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
_WESTERN = "cp1252"
_NO_CONFIDENCE, _CLEAR_LEAD, _CLEAR_RATIO = 0.01, 0.05, 4  # of chardet's scores, from 0 to 1
_NOT_WESTERN = re.compile(
    rb"[\xc0-\xff][\xa1-\xff]{3}[\xc0-\xff]|[\x81\x8d\x8f\x90\x9d]"
)  # a whole word; unused bytes
_NOT_PLAIN = re.compile(rb"[\0\x80-\xff]")


def read_blocks(source: Source, encoding: str | None = None, errors: str = "strict") -> Iterator[bytes]:
    """Valid UTF-8 with "\\n" line ends and no byte-order marks, in blocks of whole characters."""
    check_decoding(encoding, errors)
    with open_bytes(source) as stream:
        decoder = _Decoder(stream.name, None if is_span(stream) else stream.peek(), encoding, errors)
        while data := stream.read(_BLOCK_BYTES):
            if decoder.is_undecided and not _is_plain(data):
                data += stream.read(_SAMPLE_BYTES)
                decoder.decide(data)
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


def unicode_form(head: bytes) -> str:
    """The encoding in which to look at a file's first bytes. Every code page counts as UTF-8."""
    return "utf-8" if _is_plain(head) else _unicode_form(head)


def peek_text(head: bytes) -> str:
    """Enough of the text to tell a file's layout by. It neither raises nor warns."""
    return head.decode(unicode_form(head), "ignore").lstrip("\ufeff")


def _is_plain(data: bytes) -> bool:
    return data.isascii() and b"\0" not in data


def _first_unusual(data: bytes) -> int:
    return next(_NOT_PLAIN.finditer(data)).start()


def _sample_of(data: bytes) -> bytes:
    """The first line that is not plain ASCII, and those after it."""
    position = _first_unusual(data)
    start = max(data.rfind(b"\n", 0, position) + 1, position - _SAMPLE_BYTES // 4) // 4 * 4  # whole UTF-32
    return data[start : start + _SAMPLE_BYTES]


def _code_page(data: bytes) -> str | None:
    """None for UTF-8, even with some stray bytes, and where the code page cannot be told."""
    text = data.decode("utf-8", "replace")
    if 2 * text.count("\ufffd") <= len(text) - len(text.encode("ascii", "ignore")):
        return None
    import chardet

    answers = chardet.detect_all(sample := _sample_of(data), ignore_threshold=True, compat_names=False)
    best = answers[0]["confidence"]
    western = next((answer["confidence"] for answer in answers if answer["encoding"] == _WESTERN), 0)
    if best > max(_NO_CONFIDENCE, min(western + _CLEAR_LEAD, western * _CLEAR_RATIO)):
        return answers[0]["encoding"]
    # In text with few accents many code pages score alike, and then the commonest is meant.
    return None if _NOT_WESTERN.search(sample) else _WESTERN


def _unicode_form(data: bytes) -> str:
    import chardet  # slow to import, and ASCII needs none of it

    sample = _sample_of(data)
    # Offered every form, chardet takes a stray zero for UTF-16, and swaps the bytes of Hindi and Thai.
    wide = [form for form in _UNMARKED if _has_separators(sample, form)]
    offered = (*wide, "utf-16", "utf-32") if wide else _UNICODE
    answer = chardet.detect(
        sample,
        include_encodings=offered,
        no_match_encoding=offered[0],
        compat_names=False,
    )
    # chardet has no answer for what it holds to be binary. If it is, it fails later, with its line.
    return (answer["encoding"] or (wide[0] if wide else "utf-8")).removesuffix("-sig")


def _has_separators(sample: bytes, form: str) -> bool:
    """Whether a fair share of the bytes of a space, tab or line end are that character in this form."""
    text = sample.decode(form, "ignore")
    return sample.count(0) > 1 and any(4 * text.count(gap) > sample.count(ord(gap)) for gap in " \t\r\n")


class _Decoder:
    def __init__(self, name: str, head: bytes | None, encoding: str | None, errors: str) -> None:
        """`head` is None for a part of a file that is known to be text with line feeds."""
        self._name, self._errors = name, errors
        refuse_pointer(name, head or b"")
        if kind := binary_kind(head or b""):
            raise InputError(f"{name} is binary data, not text: it is {kind}.")
        self.is_undecided = encoding is None
        self._use(encoding or "utf-8")
        self._line = 1
        self._held_return = b""
        self._returns_end_lines = False if head is None else None

    def decide(self, data: bytes) -> None:
        encoding = _unicode_form(data)
        if encoding == "utf-8" and self._errors == "strict":
            encoding = _code_page(data) or encoding  # as UTF-8, what cannot be told fails with its line
        self._use(encoding)
        self.is_undecided = False
        if encoding not in _UNICODE:
            _logger.info("Reading %s as %s.", self._name, encoding)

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
        try:
            text = self._codec.decode(data, final)
        except UnicodeDecodeError as error:
            raise self._undecodable(error.object, error.start) from None
        except UnicodeError as error:
            raise InputError(f"{self._name} is not {self._encoding}: {error}.") from None
        if self._encoding == "utf-8" and self._errors == "strict" and "\ufeff" not in text:
            return (held + data)[: len(held) + len(data) - len(self._codec.getstate()[0])]
        return text.replace("\ufeff", "").encode()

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
            "and the encoding cannot be told. Save the file as UTF-8, name the encoding with encoding=, "
            "such as 'cp1251', or pass over bad bytes with errors='replace'."
        )

    def _binary(self, lines_before: int) -> InputError:
        return InputError(
            f"{self._name} looks like binary data, not text: line {self._line + lines_before:,} has a zero "
            "byte. If it is text, save it as UTF-8, name its encoding with encoding=, or pass over such "
            "bytes with errors='replace'."
        )
