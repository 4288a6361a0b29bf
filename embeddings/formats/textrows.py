"""The rows of a text vector file. A kernel parses the plain ones, and Python the rest."""

import warnings

import numpy as np

from embeddings.errors import EmbeddingsWarning, FormatError
from embeddings.formats.files import VectorInput
from embeddings.formats.layout import NUMBER, Layout
from embeddings.formats.table import KeyCodec, Rows, cut_short
from embeddings.kernels.text.numbers import parse_plain_rows

_ENOUGH_EVIDENCE = 40  # numbers, all longer than the last one, that show it to be cut


def read_text_rows(file: VectorInput, layout: Layout, codec: KeyCodec, rows: Rows) -> bool:
    """Fill `rows`, and say whether the file holds more."""
    reader = _Reader(file.name, layout, codec, rows)
    previous = b""
    while block := file.read_lines():
        is_open_ended = not block.endswith(b"\n")
        rest = reader.parse(block + b"\n" if is_open_ended else block, is_open_ended)
        if rest.strip():
            return True
        if is_open_ended and block.strip() and not block[-1:].isspace():
            _check_last_number(file.name, previous + block)
        previous = block
    return False


class _Reader:
    def __init__(self, name: str, layout: Layout, codec: KeyCodec, rows: Rows) -> None:
        self._name, self._size, self._codec, self._rows = name, layout.size, codec, rows
        self._line = layout.first_line

    def parse(self, block: bytes, is_open_ended: bool) -> bytes:
        """Parse whole lines, and return those for which there is no room."""
        text, keys, at = np.frombuffer(block, np.uint8), np.empty(len(block), np.uint8), 0
        while at < len(block) and not self._rows.is_full:
            room, count = self._rows.room(), 0
            if room.dtype == np.float32:  # the kernel's rounding is exact for no wider type
                count, key_bytes, at = parse_plain_rows(text, at, room, keys)
                self._add_keys(keys[:key_bytes].tobytes())
            if at < len(block) and count < len(room):
                end = block.index(b"\n", at)
                if block[at:end].strip():
                    self._parse_line(block[at:end], room[count], is_open_ended and end + 1 == len(block))
                at = end + 1
                self._line += 1
        return block[at:]

    def _add_keys(self, joined: bytes) -> None:
        try:
            keys = joined.decode(self._codec.encoding).split("\n")[:-1]
        except UnicodeDecodeError:
            numbered = enumerate(joined.split(b"\n")[:-1], self._line)
            keys = [self._codec.decode(key, f"{self._name}, line {line:,}") for line, key in numbered]
        self._rows.keys += keys
        self._line += len(keys)

    def _parse_line(self, line: bytes, row: np.ndarray, is_last: bool) -> None:
        """The numbers are taken from the end of the line, so that the key may hold spaces."""
        place, size = f"{self._name}, line {self._line:,}", self._size
        fields = line.rsplit(None, size)
        if len(fields) == size and line[:1] == b" " and NUMBER.fullmatch(fields[0]):
            fields.insert(0, b"")  # a key that is itself blank
        key, numbers = fields[0].strip(), fields[1:]
        odd = next((field for field in numbers if not NUMBER.fullmatch(field)), None)
        if is_last and (len(numbers) < size or odd):
            raise cut_short(self._name, f"it ends in the middle of line {self._line:,}")
        if len(numbers) < size:
            raise FormatError(f"{place} has {len(numbers):,} of the {size:,} numbers that a vector needs.")
        if odd:
            raise FormatError(
                f"{place} should end with {size:,} numbers, and {odd!r:.40} among them is none."
            )
        if _hides_a_number(line, key, numbers):
            raise FormatError(
                f"{place} has more than the {size:,} numbers that a vector needs. "
                f"If {key!r:.60} is meant as its key, put a tab after it."
            )
        if b"\t" in key:
            raise FormatError(f"{place} has more than one column before its numbers: {key!r:.60}. Keep one.")
        with np.errstate(over="ignore"):
            row[:] = [float(number) for number in numbers]
        if not np.isfinite(row).all():
            raise FormatError(
                f"{place} holds NaN, infinity or a number too large for {row.dtype}. Remove the line."
            )
        self._rows.keys.append(self._codec.decode(key, place))


def _hides_a_number(line: bytes, key: bytes, numbers: list[bytes]) -> bool:
    """Whether what looks like a key with spaces is rather a row with a number too many.

    "route 66" is a key where the vector's own numbers are no integers, and "web 2.0" where a tab follows.
    """
    *before, last = key.split() or [b""]
    if not before or not NUMBER.fullmatch(last) or last.isalpha():
        return False
    if b"\t" not in key and line.lstrip().startswith(key + b"\t"):
        return False
    return b"\t" in key or not last.isdigit() or all(b"." not in number for number in numbers)


def _check_last_number(name: str, ending: bytes) -> None:
    """Programs end every line. Without that, either an editor saved the file or its last number is cut."""
    *others, last = (field for line in ending.split(b"\n")[-50:] for field in line.split()[1:])
    lengths = [len(field.lstrip(b"-")) for field in others if NUMBER.fullmatch(field)]
    if len(lengths) >= _ENOUGH_EVIDENCE and len(last.lstrip(b"-")) < min(lengths) == max(lengths):
        raise cut_short(name, f"its last number, {last.decode()}, is shorter than the others")
    if len(last.lstrip(b"-")) < max(lengths, default=0):
        message = f"{name} has no line end after its last number, {last.decode()}, which may be cut short."
        warnings.warn(message, EmbeddingsWarning, stacklevel=2)
