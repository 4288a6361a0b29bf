"""The rows of a text vector file. A kernel parses the plain ones, and Python the rest."""

import numpy as np

from embeddings._messages import warn
from embeddings.errors import FormatError
from embeddings.io.vector_files.lookahead import VectorInput
from embeddings.io.vector_files.vector_table import GrowingRows, KeyCodec, cut_short
from embeddings.io.vector_files.word2vec_layout import NUMBER, VectorFileShape
from embeddings.kernels.text.numbers import parse_plain_rows

_ENOUGH_EVIDENCE = 40  # numbers, all longer than the last one, that show it to be cut


def read_text_rows(file: VectorInput, layout: VectorFileShape, codec: KeyCodec, rows: GrowingRows) -> bytes:
    """Fill `rows`, and return the start of whatever follows them."""
    reader = _TextRowReader(file.name, layout, codec, rows)
    previous = rest = b""
    while not rest.strip() and (block := file.read_lines()):
        is_open_ended = not block.endswith(b"\n")
        rest = reader.parse(block + b"\n" if is_open_ended else block, is_open_ended)
        if is_open_ended and not rest.strip() and block.strip() and not block[-1:].isspace():
            _check_last_number(file.name, previous + block)
        previous = block
    reader.restore_padding()
    return rest + file.peek(len(rest))


class _TextRowReader:
    def __init__(self, name: str, layout: VectorFileShape, codec: KeyCodec, rows: GrowingRows) -> None:
        self._name, self._size, self._codec, self._rows = name, layout.size, codec, rows
        self._line, self._gap = layout.first_line, layout.gap
        self._padded: dict[int, str] = {}  # by row: the key with the whitespace that stood around it

    def parse(self, block: bytes, is_open_ended: bool) -> bytes:
        """Parse whole lines, and return those for which there is no room."""
        text, keys, at = np.frombuffer(block, np.uint8), np.empty(len(block), np.uint8), 0
        # The kernel's rounding is exact for no wider type, and it ends a key at any whitespace.
        is_plain = self._rows.dtype == np.float32 and not self._may_have_odd_gaps(block)
        while at < len(block) and not self._rows.is_full:
            room, count = self._rows.room(), 0
            if is_plain:
                count, key_bytes, at = parse_plain_rows(text, at, room, keys)
                self._add_keys(keys[:key_bytes].tobytes())
            if at < len(block) and count < len(room):
                end = block.index(b"\n", at)
                if block[at:end].strip():
                    self._parse_line(block[at:end], room[count], is_open_ended and end + 1 == len(block))
                at = end + 1
                self._line += 1
        return block[at:]

    def restore_padding(self) -> None:
        """Whitespace around keys is mere padding, unless it is all that tells two of them apart."""
        if self._padded:
            keys = [self._padded.get(row, key) for row, key in enumerate(self._rows.keys)]
            if len(set(keys)) > len(set(self._rows.keys)):
                self._rows.keys = keys

    def _may_have_odd_gaps(self, block: bytes) -> bool:
        """Whether whitespace may end a key. Only a search for one byte is quick enough for every block."""
        if self._gap == b"\t":
            return (not self._rows.keys or bool(self._padded)) and b" \t" in block
        return self._gap == b" " and (b"\t" in block or (b"\r" in block and not block.endswith(b"\r\n")))

    def _spellings(self, line: bytes, end: int) -> tuple[bytes, bytes]:
        """The key that ends at `end`, and the same with all the whitespace but the gap before the numbers."""
        first_number = len(line) - len(line[end:].lstrip())
        whole = line[: first_number - 1]
        # word2vec's own files have single spaces, so any other whitespace in them belongs to a key.
        is_exact = self._gap == b" " and line.find(b" ") == len(whole)
        return whole if is_exact or not end else whole.strip(), whole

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
        if len(fields) == size and line[:1].isspace() and NUMBER.fullmatch(fields[0]):
            fields.insert(0, b"")  # a key that is itself blank
        (key, whole), numbers = self._spellings(line, len(fields[0])), fields[1:]
        odd = next((field for field in numbers if not NUMBER.fullmatch(field)), None)
        if is_last and (len(numbers) < size or odd):
            raise cut_short(self._name, f"it ends in the middle of line {self._line:,}")
        if len(numbers) < size:
            raise FormatError(
                f"{place} has {len(numbers):,} of the {size:,} numbers that a vector needs. Correct the line."
            )
        if odd:
            raise FormatError(
                f"{place} should end with {size:,} numbers, and {odd!r:.40} is none. Correct the line."
            )
        has_columns = b"\t" in key.strip() and (self._gap != b" " or b" " in key)
        if (has_columns or b" " in key) and _hides_a_number(line, key, numbers):
            raise FormatError(
                f"{place} has more than the {size:,} numbers that a vector needs. "
                f"If {key!r:.60} is meant as its key, put a tab after it."
            )
        if has_columns:
            raise FormatError(f"{place} has more than one column before its numbers: {key!r:.60}. Keep one.")
        with np.errstate(over="ignore"):
            row[:] = [float(number) for number in numbers]
        if not np.isfinite(row).all():
            raise FormatError(
                f"{place} holds NaN, infinity or a number too large for {row.dtype}. Remove the line."
            )
        if whole != key:
            self._padded[len(self._rows.keys)] = self._codec.decode(whole, place)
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
        warn(f"{name} has no line end after its last number, {last.decode()}, which may be cut short.")
