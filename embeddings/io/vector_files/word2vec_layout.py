"""Telling from its first lines how a word2vec-like file is laid out."""

import itertools
import re
import statistics
from collections.abc import Iterable
from typing import NamedTuple

from embeddings._messages import warn
from embeddings.errors import FormatError
from embeddings.io.vector_files.key_escaping import KEY_NAME
from embeddings.io.vector_files.lookahead import VectorInput
from embeddings.io.vector_files.vector_table import cut_short

NUMBER = re.compile(rb"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|[-+]?(?:nan|inf(?:inity)?)", re.IGNORECASE)
LARGEST_SIZE = 1_000_000

_LINE = re.compile(rb"^[^\S\n]*\S[^\n]*\n?", re.MULTILINE)
_HEADER = re.compile(rb"\s*(\d{1,30})[ \t]+(\d{1,30})\s*")
_FIGURES = re.compile(rb"[#%\s]*\d{1,30}(?:[\s,;x]+\d{1,30})*[\s,;]*")
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_NOT_TEXT = re.compile("[\x00-\x08\x0e-\x1f\ufffd]")
_FRACTION = re.compile(rb"[-+]?\d*\.\d+(?:e[-+]?\d+)?", re.IGNORECASE)
_SPARSE = re.compile(rb"\s\d+:[-+]?\.?\d")
_SAMPLE_LINES = 50
_TITLE_LINES = 5
_ENOUGH_ROWS = 3  # for what they have in common to be no accident


class VectorFileShape(NamedTuple):
    claimed: int | None  # the number of vectors, if there is a header
    size: int
    is_binary: bool
    first_line: int  # the number of the first line after the header
    gap: bytes  # what usually ends a key; empty where the rows are indented


def find_layout(file: VectorInput, no_header: bool) -> VectorFileShape:
    """Also moves `file` past the header and any title."""
    sample = file.peek_lines()
    found = list(itertools.islice(_LINE.finditer(sample), _SAMPLE_LINES))
    if not found:
        raise FormatError(f"{file.name} is empty. Copy or download it again.")
    lines = [line[0] for line in found]
    widths = [_count_numbers(line) for line in lines]
    header = None if no_header else _find_header(lines, widths)
    count: int | None
    if header:
        place, count, size = header
        top, titles = place + 1, lines[:place]
    else:
        size = _usual_size(file.name, lines, widths)
        top = _count_top_lines(file.name, lines, widths, size, no_header)
        count, titles = _read_top_lines(file.name, lines[:top], size)
    if not 0 < size <= LARGEST_SIZE:
        raise cut_short(file.name, f"its vectors would have size {size:,}, and the limit is {LARGEST_SIZE:,}")
    start, rows = found[top - 1].end() if top else 0, lines[top:]
    is_binary = bool(header) and _looks_binary(sample[start:], widths[top:], size)
    if not is_binary:
        _check_columns(file.name, rows, widths[top:], size, is_size_given=no_header or count is not None)
        if header and len(rows) > 1 and _numbers_the_columns(rows[0].split()[1:], size) and size > 2:
            _warn_of_names(file.name, rows[0])
    if titles:
        warn(f"Skipped {len(titles)} top line(s) of {file.name}, taking {_shown(titles[0])} for a title.")
    file.read(start)
    return VectorFileShape(count, size, is_binary, sample.count(b"\n", 0, start) + 1, _usual_gap(rows, size))


def _find_header(lines: list[bytes], widths: list[int]) -> tuple[int, int, int] | None:
    """The place of word2vec's own header, and the count and size in it."""
    for place, line in enumerate(lines[:_TITLE_LINES]):
        if header := _HEADER.fullmatch(line):
            count, size = int(header[1]), int(header[2])
            if place == 0 or max(widths[:place]) < size:
                return place, count, size
    return None


def _usual_size(name: str, lines: list[bytes], widths: list[int]) -> int:
    """Of a file without word2vec's header, which has to show that it holds vectors at all."""
    # A blank key, or a missing name above the keys, is not seen as a field.
    flush = [width for line, width in zip(lines, widths, strict=True) if width and not line[:1].isspace()]
    usual = statistics.multimode(flush or [width for width in widths if width] or [0])
    size = usual[-1] if len(lines) == 2 else usual[0]  # of two lines, only the first can be a title
    is_prose = size == 1 and 2 * sum(len(line.split()) == 2 for line in lines) <= len(lines)
    is_prose |= 3 * sum(map(bool, widths)) <= len(lines)
    if not size or is_prose or (_CONTROL.search(lines[0]) and widths[0] != size):
        _refuse_sparse(name, lines)
        raise FormatError(
            f"{name} is not a model or vector file of a known format. It starts with "
            f"{_shown(lines[0])}, where a text file has a key and numbers, split by spaces or tabs."
        )
    if len(lines) > 1 and all(_FRACTION.fullmatch(line.split()[0]) for line in lines):
        raise FormatError(
            f"{name} has numbers but no keys. Put each vector's key first on its line. If these "
            "numbers are the keys, put the count and size of the vectors on a line above them."
        )
    return size


def _count_top_lines(name: str, lines: list[bytes], widths: list[int], size: int, no_header: bool) -> int:
    """How many lines above the first vector are titles, names of columns or another program's header."""
    for place, line in enumerate(lines[:_TITLE_LINES]):
        fields, below = line.split(), lines[place + 1 :]
        could_be_row = 2 * widths[place] >= size or sum(map(_is_fraction, fields[-2:])) == 2
        if not could_be_row:
            continue
        if no_header or not _mostly_fractions(field for row in below for field in row.split()[-size:]):
            return place
        opens_as_header = fields[0].isdigit() and fields[1:2] == [b"%d" % size]
        if _FIGURES.fullmatch(line) and (size > widths[place] or opens_as_header):
            continue
        if opens_as_header and not any(row.split()[0].isdigit() for row in below):
            continue
        if not _numbers_the_columns(fields[-size:], size):
            return place
        key = b" ".join(fields[:-size]).strip(b'"#').decode("latin-1")
        if size < 4 and key not in ("", "Unnamed: 0") and not KEY_NAME.fullmatch(key):
            _warn_of_names(name, line)
            return place
    return _TITLE_LINES if widths[_TITLE_LINES : _TITLE_LINES + 1] == [size] else 0


def _read_top_lines(name: str, lines: list[bytes], size: int) -> tuple[int | None, list[bytes]]:
    """The count of vectors that they claim, if any, and those lines that say nothing that can be checked.

    Other programs give the count and size on two lines, in a remark, or with a third number.
    """
    figures: list[int] = []
    titles = []
    for line in lines:
        found = _FIGURES.fullmatch(line) or re.match(rb"\s*\d{1,30}\s+%d\s" % size, line)
        if found and not any(_numbers_the_columns(line.split()[skip:], size) for skip in (0, 1)):
            figures += map(int, re.findall(rb"\d+", found[0]))
        else:
            titles.append(line)
    if size not in figures[:2]:
        if len(figures) > 1:
            raise _wrong_size(name, figures[1], size)
        return None, lines  # a lone number may as well be a year or a version
    figures.remove(size)
    return figures[0] if figures else None, titles


def _check_columns(name: str, rows: list[bytes], widths: list[int], size: int, is_size_given: bool) -> None:
    """What one row could get away with, such as a key that ends in a number, all of them cannot."""
    if widths and min(widths) < size:
        _refuse_sparse(name, rows)
    if len(rows) < _ENOUGH_ROWS:
        return
    if 0 < min(widths) == max(widths) != size:
        raise _wrong_size(name, size, widths[0])
    table = [row.split() for row in rows[:-1] if row.strip()]  # the sample may end within its last row
    if any(len(fields) <= size for fields in table):
        return
    firsts = [fields[0] for fields in table]
    if all(len(fields) > size + 1 for fields in table) and _numbers_the_columns(firsts, len(firsts)):
        raise FormatError(f"{name} has more than one column before its numbers: {_shown(rows[0])}. Keep one.")
    if is_size_given:
        return
    for place, end in ((-size, "first"), (-1, "last")):
        column = [fields[place] for fields in table]
        is_counted = all(map(bytes.isdigit, column)) and len(set(column)) >= _ENOUGH_ROWS
        if is_counted and (size == 1 or _mostly_fractions(fields[-1 - size - place] for fields in table)):
            raise FormatError(
                f"The {end} number of each vector in {name} is a whole one, as in {_shown(rows[0])}. "
                "If it is a count or a label, remove that column. If it is part of the vector, put the "
                "count and size of the vectors on a line above them."
            )


def _wrong_size(name: str, claimed: int, found: int) -> FormatError:
    return FormatError(
        f"The header of {name} gives the vectors' size as {claimed:,}, but its rows have {found:,} "
        "numbers. Correct that line to the count and then the size, or remove any other column."
    )


def _warn_of_names(name: str, line: bytes) -> None:
    warn(f"Took {_shown(line)} in {name} for a vector. If it names the columns, remove that line.")


def _refuse_sparse(name: str, lines: list[bytes]) -> None:
    if 2 * sum(_SPARSE.search(line) is not None for line in lines) > len(lines):
        raise FormatError(
            f"{name} holds sparse vectors (index:value), which are not read. "
            "Write every number of each vector, zeros included."
        )


def _usual_gap(rows: list[bytes], size: int) -> bytes:
    gaps = [b"" if row[:1].isspace() else row[len(row.rsplit(None, size)[0]) :][:1] for row in rows]
    return statistics.mode(gaps or [b""])


def _count_numbers(line: bytes) -> int:
    """How many numbers end the line, with one field left for the key."""
    key, _, rest = line.strip().partition(b"\t")
    fields = line.split()[1:]
    if b"." in rest and b" " in key and key.split()[-1].isdigit():  # the tab shows that "item 7" is the key
        fields = rest.split()
    return len(list(itertools.takewhile(NUMBER.fullmatch, reversed(fields))))


def _numbers_the_columns(fields: list[bytes], size: int) -> bool:
    counting = [b"%d" % number for number in range(min(size, len(fields)) + 1)]
    return len(fields) == size > 1 and fields in (counting[:-1], counting[1:])


def _is_fraction(field: bytes) -> bool:
    return _FRACTION.fullmatch(field) is not None


def _mostly_fractions(fields: Iterable[bytes]) -> bool:
    found = [_is_fraction(field) for field in itertools.islice(fields, 200)]
    return 2 * sum(found) > len(found)


def _looks_binary(body: bytes, widths: list[int], size: int) -> bool:
    """Binary needs evidence of its own, or text with faulty rows would pass for it, with any values."""
    if widths and (widths[0] >= size or 2 * sum(width >= size for width in widths) > len(widths)):
        return False
    floats, at = b"", 0
    while len(floats) < 4096 and (start := body.find(b" ", at) + 1):
        at = start + 4 * size
        floats += body[start:at]
    # A few floats may look like text. But from 0.0005 to 128, the last byte less the sign is one of these.
    if b"\0" in floats or (floats[3:] and all(byte & 0x7F in b":;<=>?@AB" for byte in floats[3::4])):
        return True
    is_numerals = 2 * sum(byte in b"0123456789.-e \t\r\n" for byte in floats) >= len(floats)
    return not is_numerals and 20 * len(_NOT_TEXT.findall(floats.decode("utf-8", "replace"))) >= len(floats)


def _shown(line: bytes) -> str:
    return repr(line.strip()[:40].decode("utf-8", "backslashreplace"))
