"""Text in any common encoding and with any line ends, as clean UTF-8."""

import codecs
import io
import logging
import re
from collections.abc import Iterable, Iterator

import numpy as np

from embeddings._checks import one_of
from embeddings._messages import setting
from embeddings._system import format_bytes
from embeddings._types import PathOrFile
from embeddings.errors import InputError, SettingError
from embeddings.io.magic_bytes import binary_kind, refuse_pointer
from embeddings.io.streams import is_span, open_bytes

logger = logging.getLogger(__name__)
DOCUMENT_LIMIT = 256_000_000  # bytes in a cell, or in a line or file that must be held whole
_BLOCK_BYTES = 1 << 18
_SAMPLE_BYTES = 1 << 12
_LONG_ASCII = re.compile(rb"(?<![\0-\x7f])([\0-\x7f]{12})[\0-\x7f]+([\0-\x7f]{12})")
_NO_CONFIDENCE, _CHANCE = 0.003, 0.015  # chardet's scores for noise, and for a few words in any code page
_NEAR_TIE, _CLEAR_LEAD = 1.5, 2  # ratios of the best score to that of Windows-1252
_ENOUGH_STRAYS = 1000  # bytes that are not UTF-8, after which a code page is beyond doubt


def read_blocks(source: PathOrFile, encoding: str | None = None, errors: str = "strict") -> Iterator[bytes]:
    """Valid UTF-8 with "\\n" line ends and no byte-order marks, in blocks of whole characters."""
    check_decoding(encoding, errors)
    with open_bytes(source) as stream:
        name, head, line = stream.name, b"" if is_span(stream) else stream.peek(), 1
        refuse_pointer(name, head)
        if kind := binary_kind(head):
            raise InputError(f"{name} is binary data, not text: it is {kind}.")
        encoding = encoding and codecs.lookup(encoding).name
        if encoding is None and (form := unicode_form(head)) != "utf-8":
            encoding = form
            logger.info("Reading %s as %s.", name, encoding)
        try:
            for block in _with_line_feeds(_as_utf8(stream, encoding, errors), is_span(stream)):
                if b"\0" in block:
                    if errors == "strict":
                        raise _not_text(name, line, block, block.index(b"\0"))
                    block = block.replace(b"\0", b" ")
                line += count_lines(block)
                yield block
        except UnicodeDecodeError as error:
            raise _not_text(name, line, error.object, error.start, encoding or error.encoding) from None
        except UnicodeError as error:
            raise InputError(f"Cannot decode {name}: {error}. {_encoding_advice()}") from None


def read_lines(source: PathOrFile, encoding: str | None = None, errors: str = "strict") -> Iterator[str]:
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


def count_lines(block: bytes, end: bytes = b"\n") -> int:
    """Several times as fast as bytes.count."""
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(end)))


def check_size(size: int, place: str) -> None:
    if size > DOCUMENT_LIMIT:
        raise InputError(
            f"{place} is over {format_bytes(DOCUMENT_LIMIT)}, the limit for text that has to be held whole. "
            "Split it into shorter lines or documents."
        )


def check_decoding(encoding: str | None, errors: str) -> None:
    one_of("errors", errors, ("strict", "replace", "ignore"))
    try:
        "a".encode("utf-8" if encoding is None else encoding)
    except (LookupError, TypeError):
        raise SettingError(f"{setting('encoding', encoding)} is unknown. Give one such as cp1252.") from None


def unicode_form(head: bytes) -> str:
    """The encoding in which to look at a file's first bytes. Every code page counts as UTF-8."""
    has_zeros = head.find(b"\0") != head.rfind(b"\0")  # a single one is a stray byte
    has_mark = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    found = _detect(head) if has_zeros or has_mark else "utf-8"
    return found if found.startswith(("utf-16", "utf-32")) else "utf-8"


def peek_text(head: bytes) -> str:
    """Enough of the text to tell a file's layout by. It neither raises nor warns."""
    return head.decode(unicode_form(head), "ignore").lstrip("\ufeff")


def _detect(data: bytes) -> str:
    """chardet's answer. Where it has no clear one, UTF-8, in which the data then fails with its line."""
    import chardet  # slow to import, and UTF-8 needs none of it

    answers = chardet.detect_all(data[:_SAMPLE_BYTES], ignore_threshold=True, prefer_superset=True)
    best, confidence = answers[0]["encoding"], answers[0]["confidence"]
    if best is None or confidence < _NO_CONFIDENCE:
        return "utf-8"
    # A table with a few accents scores alike in many code pages, and nearly always comes from Windows.
    western = next((each["confidence"] for each in answers if each["encoding"] == "Windows-1252"), 0)
    if (lead := confidence / max(western, _CHANCE)) <= _NEAR_TIE:
        return "cp1252"
    return codecs.lookup(best).name if lead > _CLEAR_LEAD else "utf-8"


def _as_utf8(stream: io.BufferedReader, encoding: str | None, errors: str) -> Iterator[bytes]:
    """Without an `encoding`, the first bytes past ASCII tell UTF-8 from a code page.

    They may be one stray byte, far ahead of any other accent. So the count goes on until it leaves no doubt.
    """
    decoder = codecs.getincrementaldecoder(encoding or "utf-8")(errors)
    is_in_doubt, characters, strays = encoding is None and errors == "strict", 0, 0
    while data := stream.read(_BLOCK_BYTES):
        held = decoder.getstate()[0]
        if encoding in (None, "utf-8") and not held and data.isascii():
            yield data
            continue
        ahead = stream.peek()
        if is_in_doubt:
            sample = data if encoding else data + ahead
            more_characters, more_strays = _count_as_utf8(sample)
            characters, strays = characters + more_characters, strays + more_strays
            if encoding and characters >= strays:
                raise UnicodeError(f"it opens as {encoding}, and goes on as UTF-8")
            if not encoding and characters < strays:
                encoding = _detect(_LONG_ASCII.sub(rb"\1\2", sample))  # much ASCII would drown the rest
                logger.info("Reading %s as %s.", stream.name, encoding)
                decoder = codecs.getincrementaldecoder(encoding)()
            is_in_doubt = characters < strays < _ENOUGH_STRAYS
        text = decoder.decode(data, final=not ahead)
        if encoding in (None, "utf-8") and errors == "strict" and "\ufeff" not in text:
            yield (held + data).removesuffix(decoder.getstate()[0])  # quicker than encoding it again
        else:
            yield text.replace("\ufeff", "").encode()


def _count_as_utf8(data: bytes) -> tuple[int, int]:
    """The well-formed characters past ASCII, and the stray bytes. A code page has few of the first."""
    text, size = codecs.utf_8_decode(data, "ignore")  # which leaves out a character that is cut at the end
    return len(text) - len(text.encode("ascii", "ignore")), size - len(text.encode())


def _with_line_feeds(blocks: Iterable[bytes], has_line_feeds: bool) -> Iterator[bytes]:
    """A lone carriage return ends a line only in a file that has hardly any other line end."""
    held, returns_end_lines = b"", False if has_line_feeds else None
    for block in blocks:
        block = held + block
        held = block[-1:] if block.endswith((b"\r", b"\x1a")) else b""  # these depend on what follows
        block = block.removesuffix(held)
        if returns_end_lines is None and (b"\n" in block or b"\r" in block):
            returns_end_lines = block.count(b"\r") > 2 * block.count(b"\n")
        if b"\r" in block:
            block = block.replace(b"\r\n", b"\n")
        if block:
            yield block.replace(b"\r", b"\n") if returns_end_lines else block
    if held == b"\r":  # the other is the end-of-file mark of DOS programs
        yield b"\n"


def _not_text(name: str, first_line: int, data: bytes, position: int, encoding: str = "utf-8") -> InputError:
    if encoding == "utf-8" and b"\0" in data:
        line = first_line + data.count(b"\n", 0, data.index(b"\0"))
        fault = f"{name} looks like binary data, not text: line {line:,} has a zero byte"
    else:
        line = first_line + data.count(b"\n", 0, position)
        kind = "text in the code page that fits the rest" if encoding == "charmap" else f"{encoding} text"
        fault = f"{name}, line {line:,}: {data[position : position + 4]!r} is not {kind}"
    return InputError(f"{fault}. {_encoding_advice()}")


def _encoding_advice() -> str:
    return (
        f"Save the file as UTF-8, name its encoding as in {setting('encoding', 'cp1251')}, "
        f"or pass over bad bytes with {setting('errors', 'replace')}."
    )
