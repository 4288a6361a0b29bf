"""Telling from how a file of vectors starts what its format is, and how word2vec-like rows are laid out."""

import itertools
import re
import statistics
from typing import NamedTuple

import numpy as np

from embeddings._messages import warn
from embeddings.errors import FormatError
from embeddings.io import magic_bytes
from embeddings.io.vector_files.fasttext_bin import peek_settings
from embeddings.io.vector_files.vector_input import (
    BLOCK_BYTES,
    KEY_NAME,
    LARGEST_SIZE,
    LONGEST_LINE,
    VectorInput,
    cut_short,
)

_MEND = "Write its keys and vectors as word2vec text or Parquet"
_UNREAD_KINDS = {
    rb"(?i)\s*<(!doctype html|html[\s>]*(lang|xmlns|<)|\?xml )": "a web page or XML. Download the raw file",
    rb'(?s).{4}\0{4}\{"': f"another program's safetensors file, which has no keys. {_MEND}",
    rb"\x93NUMPY": f"a NumPy array, which has no keys. {_MEND}",
    rb"%%MatrixMarket": f"a Matrix Market file, which has no keys. {_MEND}",
    rb"FiFu\0": f"a finalfusion file. {_MEND}",
    rb"GGUF.\0": f"a GGUF model. {_MEND}",
}

NUMBER = re.compile(rb"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|[-+]?(?:nan|inf(?:inity)?)", re.IGNORECASE)
# Also numbers that are not read, as a spreadsheet may show them: "0.5", 0,5, (0.5), 0.5- or a typeset minus.
_FIGURES = re.compile(NUMBER.pattern + rb'|"?(?:[-(]|\xe2\x88\x92)?\d+[.,]\d+[-)]?"?', re.IGNORECASE)
# A count and a size that stand on two lines are one header, as they are to word2vec.
_LINE = re.compile(rb"^(?:\d+\s+(?=\d+\s*?$))?[^\S\n]*\S[^\n]*\n?", re.MULTILINE)
_HEADER = re.compile(rb"\s*(\d{1,30})\s+(\d{1,30})\s*")
# Other programs write the count and size in a remark, with another separator, or before more numbers.
_OTHER_HEADER = re.compile(rb"[#%\s]*(\d{1,30})[\s,;x]+(\d{1,30})(\s[\s\d.]*)?")
_FRACTION = re.compile(rb"[-+]?\d*\.\d+(?:e[-+]?\d+)?", re.IGNORECASE)
_NOT_TEXT = re.compile("[\x00-\x08\x0e-\x1f\ufffd]")
_SAMPLE_LINES, _TOP_LINES = 50, 5
_ENOUGH_ROWS = 3  # for what they have in common to be no accident


class VectorFileShape(NamedTuple):
    claimed: int | None  # the number of vectors, if there is a header
    size: int
    is_binary: bool
    first_line: int  # the number of the first line after the header
    gap: bytes  # what usually ends a key; empty where the rows are indented


def detect_format(file: VectorInput) -> str:
    """One of "embeddings", "pickle", "parquet", "fasttext" and, for all that is not refused, "word2vec"."""
    head = file.peek(512)
    if magic_bytes.is_own(head):
        return "embeddings"
    if peek_settings(file):
        return "fasttext"
    if magic_bytes.is_pickle(head):
        return "pickle"
    if magic_bytes.is_parquet(head):
        return "parquet"
    magic_bytes.refuse_pointer(file.name, head)
    unread = next((kind for magic, kind in _UNREAD_KINDS.items() if re.match(magic, head)), None)
    if kind := unread or magic_bytes.binary_kind(head):
        raise FormatError(f"{file.name} is not a model or vector file that can be read: it is {kind}.")
    return "word2vec"


def refuse_other_formats(file: VectorInput) -> None:
    found = detect_format(file)
    if found == "pickle":
        raise magic_bytes.pickle_refusal(file.name)
    if found != "word2vec":
        raise FormatError(
            f"{file.name} is in the {found} format, not word2vec's. embeddings.load() opens it."
        )


def find_layout(file: VectorInput, no_header: bool) -> VectorFileShape:
    """Also moves `file` past the header and any title."""
    found = list(itertools.islice(_LINE.finditer(_sample_of(file)), _SAMPLE_LINES))
    if not found:
        raise FormatError(f"{file.name} is empty. Copy or download it again.")
    lines = [line[0] for line in found]
    header = None if no_header else _find_header(lines)
    top, count, size = header or _infer_header(file.name, lines, no_header)
    if not 0 < size <= LARGEST_SIZE:
        raise cut_short(file.name, f"its vectors would have size {size:,}, and the limit is {LARGEST_SIZE:,}")
    rows = lines[top:]
    is_binary = bool(header) and _is_binary(rows, size)
    if not is_binary:
        _check_columns(file.name, rows, size, is_size_given=no_header or count is not None)
    if titles := top - (count is not None):
        warn(f"Skipped {titles} top line(s) of {file.name}, taking {_shown(lines[0])} for a title.")
    elif header and b"\n" in lines[0].strip():
        warn(f"Took the first two lines of {file.name} for the count and size of its vectors.")
    skipped = file.read(found[top - 1].end() if top else 0)
    gaps = [b"" if row[:1].isspace() else row[len(row.rsplit(None, size)[0]) :][:1] for row in rows]
    return VectorFileShape(count, size, is_binary, skipped.count(b"\n") + 1, statistics.mode(gaps or [b""]))


def _sample_of(file: VectorInput) -> bytes:
    """A block's worth, or more where that is text of under a few lines."""
    count = BLOCK_BYTES
    while len(data := file.peek(count)) == count < LONGEST_LINE:
        if data.count(b"\n") >= _ENOUGH_ROWS or b"\0" in data:
            break
        count *= 2
    return data


def _find_header(lines: list[bytes]) -> tuple[int, int, int] | None:
    """The number of lines up to word2vec's own header, and the count and size in it."""
    for place, line in enumerate(lines[:_TOP_LINES]):
        header = _HEADER.fullmatch(line)
        if header and all(_width(title) < int(header[2]) for title in lines[:place]):
            return place + 1, int(header[1]), int(header[2])
    return None


def _infer_header(name: str, lines: list[bytes], no_header: bool) -> tuple[int, int | None, int]:
    """The same for any other file, in which the rows have to show the size."""
    count, size = None, (usual := _usual_size(name, lines))
    for place, line in enumerate(lines[: _TOP_LINES + 1]):
        is_short = len(fields := line.split()) <= usual
        # A line of whole numbers stands out by being short, or above rows of fractions.
        below = [field for row in lines[place + 1 :][:_ENOUGH_ROWS] for field in row.split()[-usual:]]
        stands_out = not no_header and (is_short or _are_fractions(below))
        other = _OTHER_HEADER.fullmatch(line) if stands_out else None
        if stands_out and _names_the_columns(fields, usual):
            continue
        if other and (is_short or int(other[2]) == usual):
            count, size = int(other[1]), int(other[2])
        elif 2 * _width(line) >= usual or _holds_fractions(fields):
            return place, count, size  # a row, though perhaps a faulty one
    return 0, None, usual


def _usual_size(name: str, lines: list[bytes]) -> int:
    widths = [_width(line) for line in lines]
    # A blank key, or a missing name above the keys, is not seen as a field.
    flush = [width for line, width in zip(lines, widths, strict=True) if width and not line[:1].isspace()]
    usual = statistics.multimode(flush or [width for width in widths if width] or [0])
    size = usual[-1] if len(lines) == 2 else usual[0]  # of two lines, only the first can be a title
    is_prose = size == 1 and 2 * sum(len(line.split()) == 2 for line in lines) <= len(lines)
    if is_prose or 3 * sum(map(bool, widths)) <= len(lines):
        raise FormatError(
            f"{name} is not a model or vector file of a known format. It starts with {_shown(lines[0])}, "
            "where a text file has a key and all its numbers, split by spaces or tabs."
        )
    rows = lines[1:] if len(lines) > _ENOUGH_ROWS else lines  # the first may name the columns
    if len(rows) > 1 and all(_FRACTION.fullmatch(row.split()[0]) for row in rows):
        raise FormatError(
            f"{name} has numbers but no keys. Put each vector's key first on its line. If these "
            "numbers are the keys, put the count and size of the vectors on a line above them."
        )
    return size


def _is_binary(rows: list[bytes], size: int) -> bool:
    """Not if its first rows parse as text. Nor if they are faulty text, which would load as any values."""
    if not rows or max(map(_width, rows[:_ENOUGH_ROWS])) >= size:
        return False
    body = b"".join(rows)
    if _NOT_TEXT.search(body.decode("utf-8", "replace")):
        return True
    # In a file of very few numbers, all bytes may be printable. Text read as floats is tiny or huge.
    values = body.partition(b" ")[2][: 4 * size]
    return len(values) == 4 * size and all(5e-4 < abs(value) < 128 for value in np.frombuffer(values, "<f4"))


def _check_columns(name: str, rows: list[bytes], size: int, is_size_given: bool) -> None:
    """What one row could get away with, such as a key that ends in a number, all of them cannot."""
    if len(rows) < _ENOUGH_ROWS:
        return
    if len(widths := set(map(_width, rows))) == 1 and (width := widths.pop()) not in (0, size):
        raise FormatError(
            f"The header of {name} gives the vectors' size as {size:,}, but its rows have {width:,} "
            "numbers. Correct that line to the count and then the size, or remove any other column."
        )
    table = [row.split() for row in rows[:-1]]  # the sample may end within its last row
    fewest = min(map(len, table))
    if fewest > size + 1 and _count_up([fields[0].strip(b'"') for fields in table]):
        raise FormatError(f"{name} has more than one column before its numbers: {_shown(rows[0])}. Keep one.")
    for place, end in () if is_size_given or fewest <= size else ((-size, "first"), (-1, "last")):
        column = [fields[place] for fields in table]
        is_counted = all(map(bytes.isdigit, column)) and len(set(column)) >= _ENOUGH_ROWS
        if is_counted and (size == 1 or _are_fractions([fields[-1 - size - place] for fields in table])):
            raise FormatError(
                f"The {end} number of each vector in {name} is a whole one, as in {_shown(rows[0])}. "
                "If it is a count or a label, remove that column. If it is part of the vector, put the "
                "count and size of the vectors on a line above them."
            )


def _width(line: bytes) -> int:
    """How many numbers end the line, with one field left for the key."""
    key, _, rest = line.strip().partition(b"\t")
    fields = line.split()[1:]
    if b"." in rest and b" " in key and key.split()[-1].isdigit():  # the tab shows that "item 7" is the key
        fields = rest.split()
    return len(list(itertools.takewhile(_FIGURES.fullmatch, reversed(fields))))


def _names_the_columns(fields: list[bytes], size: int) -> bool:
    """As pandas does: 0, 1, 2, ... A vector as short as that might be the same."""
    key = b" ".join(fields[:-size]).strip(b'"#').decode("latin-1")
    is_no_word = key in ("", "Unnamed: 0") or KEY_NAME.fullmatch(key) is not None
    return len(fields) >= size and _count_up(fields[-size:]) and (size > 3 or is_no_word)


def _count_up(fields: list[bytes]) -> bool:
    counting = [b"%d" % number for number in range(len(fields) + 1)]
    return len(fields) > 1 and fields in (counting[:-1], counting[1:])


def _holds_fractions(fields: list[bytes]) -> bool:
    """At its end, or in most of it, since its last number may be the faulty one."""
    return len(fields) > 1 and (_are_fractions(fields[-2:]) or _are_fractions(fields))


def _are_fractions(fields: list[bytes]) -> bool:
    """Most of them: a zero may be written without a point."""
    return 2 * sum(_FRACTION.fullmatch(field) is not None for field in fields) > len(fields)


def _shown(line: bytes) -> str:
    return repr(line.strip()[:40].decode("utf-8", "backslashreplace"))
