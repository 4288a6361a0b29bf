"""Telling from its first bytes how a word2vec-like file is laid out."""

import itertools
import re
import statistics
import warnings
from typing import NamedTuple

from embeddings.errors import EmbeddingsWarning, FormatError
from embeddings.formats.files import VectorInput
from embeddings.formats.table import cut_short

NUMBER = re.compile(rb"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|[-+]?(?:nan|inf(?:inity)?)", re.IGNORECASE)
LARGEST_SIZE = 1_000_000

_HEADER = re.compile(rb"\s*(\d{1,30})[ \t]+(\d{1,30})\s*")
_LINE = re.compile(rb"\S[^\n]*(?:\n|$)")
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_FRACTION = re.compile(rb"[-+]?\d*\.\d+(?:e[-+]?\d+)?\s", re.IGNORECASE)
_SAMPLE_LINES = 50
_TITLE_LINES = 5


class Layout(NamedTuple):
    claimed: int | None  # the number of vectors, if there is a header
    size: int
    is_binary: bool
    first_line: int  # the number of the first line after the header


def find_layout(file: VectorInput, no_header: bool) -> Layout:
    """Also moves `file` past the header and any title."""
    sample = file.peek_lines()
    lines = list(itertools.islice(_LINE.finditer(sample), _SAMPLE_LINES))
    if not lines:
        raise FormatError(f"{file.name} is empty. Copy or download it again.")
    widths = [_count_numbers(line[0]) for line in lines]
    titles, header = (0, None) if no_header else _find_header(lines, widths)
    if header:
        count, size = header
        start = lines[titles].end()
        is_binary = widths[titles + 1 : titles + 2] < [size] and _looks_binary(sample[start:], size)
    else:
        count, size, is_binary = None, statistics.mode(widths), False
        size = size or statistics.mode([width for width in widths if width] or [0])
        is_prose = size == 1 and statistics.mode(len(line[0].split()) for line in lines) != 2
        if not size or is_prose or (_CONTROL.search(lines[0][0]) and widths[0] != size):
            raise FormatError(
                f"{file.name} is not a model or vector file of a known format. It starts with "
                f"{lines[0][0][:40]!r}, where a text file has a key and numbers, split by spaces or tabs."
            )
        if len(lines) > 1 and all(_FRACTION.match(line[0]) for line in lines):
            raise FormatError(
                f"{file.name} has numbers but no keys. Put each vector's key first on its line. If these "
                "numbers are the keys, put the count and size of the vectors on a line above them."
            )
        titles = next((n for n, width in enumerate(widths[:_TITLE_LINES]) if 2 * width >= size), 0)
        start = lines[titles].start() if titles else 0
    if not 0 < size <= LARGEST_SIZE:
        raise cut_short(file.name, f"its vectors would have size {size:,}, and the limit is {LARGEST_SIZE:,}")
    if titles:
        message = (
            f"Skipped {titles} line(s) at the top of {file.name}, taking {lines[0][0][:40]!r} for a title."
        )
        warnings.warn(message, EmbeddingsWarning, stacklevel=2)
    file.read(start)
    return Layout(count, size, is_binary, sample.count(b"\n", 0, start) + 1)


def _find_header(lines: list[re.Match[bytes]], widths: list[int]) -> tuple[int, tuple[int, int] | None]:
    """The number of title lines, and the count and size in the header below them."""
    for place, line in enumerate(lines[:_TITLE_LINES]):
        if header := _HEADER.fullmatch(line[0]):
            count, size = int(header[1]), int(header[2])
            if place == 0 or max(widths[:place]) < size:
                return place, (count, size)
    return 0, None


def _count_numbers(line: bytes) -> int:
    """How many numbers end the line, with one field left for the key."""
    return sum(1 for _ in itertools.takewhile(NUMBER.fullmatch, reversed(line.split()[1:])))


def _looks_binary(body: bytes, size: int) -> bool:
    start = body.find(b" ") + 1
    first_vector = body[start : start + 4 * size]
    if _CONTROL.search(body[:4096]):
        return True
    # Text with a faulty first row still has digits there, mostly; a binary vector has next to none.
    return 2 * sum(byte in b"0123456789.-e \t\r\n" for byte in first_vector) < len(first_vector)
