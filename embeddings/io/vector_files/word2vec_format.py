"""Reading word2vec's text and binary files. GloVe's is the text without a header, and a .vec has one."""

import base64
import re
import sys

import numpy as np
from numpy.typing import DTypeLike

from embeddings._checks import whole_number
from embeddings._messages import advice, setting, warn
from embeddings._system import require_memory
from embeddings._types import PathOrFile
from embeddings.errors import FormatError, SettingError
from embeddings.io.tables.totals import row_of_sums
from embeddings.io.vector_files.detection import NUMBER, find_layout
from embeddings.io.vector_files.vector_input import (
    BLOCK_BYTES,
    KeyCodec,
    VectorInput,
    VectorTable,
    cut_short,
    distinct,
    first_bad_row,
    open_vectors,
)
from embeddings.kernels.text.numbers import parse_plain_rows

_LONGEST_KEY = 1 << 16
_NEWLINE = ord("\n")
_ENOUGH_EVIDENCE = 40  # numbers, all longer than the last one, that show it to be cut
_BASE64 = "B64:"
_QUOTED = re.compile('".+"')  # as R's write.table has every key, with a quote within it as \" or ""
_COUNTED_KEY = re.compile(rb"\s*(.*\S)\s+(\d{1,18})\s*")


def read_word2vec(
    file: VectorInput,
    codec: KeyCodec,
    limit: int | None = None,
    dtype: DTypeLike = np.float32,
    no_header: bool = False,
) -> VectorTable:
    """Read any of the forms, whichever the file turns out to be."""
    if np.dtype(dtype).kind != "f":
        raise SettingError(f"{setting('datatype')} must be a floating-point type, not {np.dtype(dtype)}.")
    limit = None if limit is None else whole_number("limit", limit, 0)
    reader = _Word2VecReader(file, codec, dtype, no_header, limit or sys.maxsize)
    is_binary = reader.layout.is_binary
    if is_binary:
        reader.read_binary()
    else:
        reader.read_text()
    reader.check_count()
    keys, vectors = reader.keys, reader.vectors
    if keys and all(key.startswith(_BASE64) for key in keys):
        keys = [_from_base64(key, file.name, reader.codec) for key in keys]
        warn(f"Decoded the keys of {file.name}, which are in Base64, as Deeplearning4j writes them.")
    elif not is_binary and all(map(_QUOTED.fullmatch, keys)):
        keys = [re.sub(r'["\\]"', '"', key[1:-1]) for key in keys]
    vectors.resize((len(keys), vectors.shape[1]), refcheck=False)
    if reader.layout.claimed is None and reader.layout.gap == b"\t":  # as a spreadsheet saves its cells
        _refuse_totals(file.name, keys, vectors)
    return distinct(file.name, VectorTable([*keys], vectors))


def read_counts(source: PathOrFile, codec: KeyCodec) -> dict[str, int]:
    """word2vec's vocabulary file: a key and its count on each line."""
    counts: dict[str, int] = {}
    with open_vectors(source) as file:
        codec = file.start_lines(codec)
        for number, line in enumerate(file.read_all().split(b"\n"), 1):
            place = f"{file.name}, line {number}"
            if match := _COUNTED_KEY.fullmatch(line.strip()):
                counts.setdefault(codec.decode(match[1], place), int(match[2]))
            elif line.strip():
                raise FormatError(f"{place}: expected a key and its count, not {line!r:.60}.")
    return counts


class _Word2VecReader:
    """Collects the `keys` and `vectors` of up to `limit` rows."""

    def __init__(
        self, file: VectorInput, codec: KeyCodec, dtype: DTypeLike, no_header: bool, limit: int
    ) -> None:
        self.codec = file.start_lines(codec)
        self.layout = layout = find_layout(file, no_header)
        self.keys: list[str] = []
        self.vectors = np.empty((0, layout.size), dtype)
        self._file, self._limit, self._line = file, limit, layout.first_line
        self._wanted = limit if layout.claimed is None else min(limit, layout.claimed)
        self._padded: dict[int, str] = {}  # by row: the key with the whitespace that stood around it
        if layout.claimed and self._wanted * 2 * layout.size <= (file.size or 0):  # it could hold them
            self._room(self._wanted)

    def read_binary(self) -> None:
        file, width = self._file, 4 * self.layout.size
        after_newline = bytearray()  # for each row: word2vec ends rows with one, and gensim does not
        while len(self.keys) < self._wanted:
            data, at = file.peek(BLOCK_BYTES + _LONGEST_KEY + width), 0
            names: list[bytes] = []
            room, values = self._room(len(data) // width), []
            while len(names) < len(room) and 0 <= (space := data.find(b" ", at)) < len(data) - width:
                names.append(data[at:space].lstrip(b"\n"))
                after_newline.append(data[at] == _NEWLINE)
                at = space + 1 + width
                values.append(data[space + 1 : at])
            if not names:
                break
            vectors = np.frombuffer(b"".join(values), "<f4").reshape(len(names), -1)
            _check_binary_rows(file.name, len(self.keys), names, vectors)
            room[: len(names)] = vectors
            self._add_keys(b" ".join(names), b" ", "vector", len(self.keys) + 1)
            file.read(at)
        _check_row_ends(file.name, self.keys, after_newline[1:] + bytes([file.peek(1) == b"\n"]))

    def read_text(self) -> None:
        previous = b""
        while len(self.keys) < self._wanted and (block := self._file.peek_lines()):
            parsed = self._file.read(self._parse_block(block))
            if not parsed[-1:].isspace():
                _check_last_number(self._file.name, previous + parsed, self.layout.size)
            previous = parsed
        if self._padded:  # it is mere padding, unless it is all that tells two keys apart
            keys = [self._padded.get(row, key) for row, key in enumerate(self.keys)]
            if len(set(keys)) > len(set(self.keys)):
                self.keys = keys

    def check_count(self) -> None:
        """Once the rows are read: a header must claim neither more nor fewer than there are."""
        name, claimed, size = self._file.name, self.layout.claimed, self.layout.size
        if claimed is None:
            return
        if len(self.keys) < self._wanted:
            raise cut_short(name, f"it ends after {len(self.keys):,} of the {claimed:,} vectors it claims")
        if claimed < self._limit and (fields := self._file.peek(BLOCK_BYTES + 32 * size).split()):
            if fields[0] != b"<unk>" or len(fields) != 1 + size:
                raise FormatError(
                    f"{name} goes on after the {claimed:,} vectors that its header claims. "
                    "Correct the count on that line."
                )
            warn(f"Left out the last row of {name}, GloVe's <unk>, which its header does not count.")

    def _room(self, count: int) -> np.ndarray:
        """The next `count` rows, or all that are still wanted. The view is valid until the next call.

        The table grows as bytes really arrive, so that a lying header allocates nothing.
        """
        (length, size), done = self.vectors.shape, len(self.keys)
        end = min(done + count, self._wanted)
        if end > length:
            length = min(max(end, length + length // 4), self._wanted)
            fix = advice(
                "Read only the first ones, with KeyedVectors.load_word2vec_format(path, limit=N).",
                "Cut a text file to its first rows, without the header, or use a machine with more memory.",
            )
            needed = (length - done) * size * self.vectors.itemsize
            require_memory(needed, f"The vectors of {self._file.name}", fix)
            if done:
                self.vectors.resize((length, size), refcheck=False)
            else:  # resizing would fill it with zeros first
                self.vectors = np.empty((length, size), self.vectors.dtype)
        return self.vectors[done:end]

    def _add_keys(self, joined: bytes, gap: bytes, unit: str, first: int) -> None:
        """Decode them in one call. Only if that fails does each need its place, for the message."""
        try:
            self.keys += joined.decode(self.codec.encoding).split(gap.decode())
        except UnicodeDecodeError:
            for number, key in enumerate(joined.split(gap), first):
                self.keys.append(self.codec.decode(key, f"{self._file.name}, {unit} {number:,}"))

    def _parse_block(self, block: bytes) -> int:
        """A kernel parses the plain lines, and Python the rest. Returns how many bytes were wanted."""
        text = np.frombuffer(block if block.endswith(b"\n") else block + b"\n", np.uint8)
        keys, at = np.empty(len(text), np.uint8), 0
        room = self._room(len(block) // (2 * self.layout.size) + 1)
        # The kernel's rounding is exact for no wider type, and it ends a key at any whitespace.
        is_plain = room.dtype == np.float32 and not self._may_have_odd_gaps(block)
        while at < len(block) and len(room):
            if is_plain:
                count, key_bytes, at = parse_plain_rows(text, at, room, keys)
                if count:
                    self._add_keys(keys[: key_bytes - 1].tobytes(), b"\n", "line", self._line)
                    self._line, room = self._line + count, room[count:]
                    continue
            end = block.find(b"\n", at) + 1 or len(block)
            if block[at:end].strip():
                self._parse_line(block[at:end], room[0])
                room = room[1:]
            self._line, at = self._line + 1, end
        return at

    def _may_have_odd_gaps(self, block: bytes) -> bool:
        """Whether whitespace may end a key. Only a search for one byte is quick enough for every block."""
        gap = self.layout.gap
        if gap == b"\t":
            return (not self.keys or bool(self._padded)) and b" \t" in block
        return gap == b" " and (b"\t" in block or (b"\r" in block and not block.endswith(b"\r\n")))

    def _parse_line(self, line: bytes, row: np.ndarray) -> None:
        """The numbers are taken from the end of the line, so that the key may hold spaces."""
        place, size, gap = f"{self._file.name}, line {self._line:,}", self.layout.size, self.layout.gap
        fields = line.rsplit(None, size)
        if len(fields) == size and line[:1].isspace() and NUMBER.fullmatch(fields[0]):
            fields.insert(0, b"")  # a key that is itself blank
        numbers = fields[1:]
        odd = next((field for field in numbers if not NUMBER.fullmatch(field)), None)
        if len(numbers) < size or odd:
            if not line.endswith(b"\n"):
                raise cut_short(self._file.name, f"it ends in the middle of line {self._line:,}")
            if len(numbers) < size:
                fault = f"has {len(numbers):,} of the {size:,} numbers that a vector needs"
            else:
                fault = f"should end with {size:,} numbers, and {odd!r:.40} is none"
            raise FormatError(f"{place} {fault}. Correct the line.")
        first_number = len(line) - len(line[len(fields[0]) :].lstrip())
        whole = line[: first_number - 1]
        # word2vec's own files have single spaces, so any other whitespace in them belongs to a key.
        is_exact = gap == b" " and line.find(b" ") == len(whole)
        key = whole if is_exact or not fields[0] else whole.strip()
        has_columns = b"\t" in key.strip() and (gap != b" " or b" " in key)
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
            self._padded[len(self.keys)] = self.codec.decode(whole, place)
        self.keys.append(self.codec.decode(key, place))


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


def _check_last_number(name: str, ending: bytes, size: int) -> None:
    """Programs end every line. Without that, either an editor saved the file or its last number is cut."""
    *others, last = (field for line in ending.split(b"\n")[-50:] for field in line.split()[-size:])
    lengths = [len(field.lstrip(b"-")) for field in others if NUMBER.fullmatch(field)]
    if len(lengths) >= _ENOUGH_EVIDENCE and len(last.lstrip(b"-")) < min(lengths) == max(lengths):
        raise cut_short(name, f"its last number, {last.decode()}, is shorter than the others")
    if len(last.lstrip(b"-")) < max(lengths, default=0):
        warn(f"{name} has no line end after its last number, {last.decode()}, which may be cut short.")


def _refuse_totals(name: str, keys: list[str], vectors: np.ndarray) -> None:
    if len(keys) > 1 and (row := row_of_sums(vectors)) is not None:
        raise FormatError(
            f"The row {keys[row]!r:.60} of {name} looks like a row of totals: it is the sum of the others. "
            "Remove it. If it is a vector, put the count and size of the vectors on a line above them."
        )


def _check_row_ends(name: str, keys: list[str], ends_line: bytearray) -> None:
    """Where rows end their lines, a lone one that does not has lost or gained bytes.

    A run of them is no fault: it is what another program appended.
    """
    row = (b"\1" + ends_line).find(b"\1\0\1")
    if row >= 0 and ends_line.count(1) > len(ends_line) / 2:
        raise cut_short(name, f"vector {row + 1:,} ({keys[row]!r:.60}) is not as long as the others")


def _check_binary_rows(name: str, before: int, keys: list[bytes], vectors: np.ndarray) -> None:
    """The format has no checksum, but a row that has slipped out of step nearly always shows."""
    bad = first_bad_row(vectors)
    if b"\0" in b"".join(keys[:bad]):
        bad = next(row for row, key in enumerate(keys) if b"\0" in key)
    if bad is not None:
        raise FormatError(
            f"{name} is damaged at vector {before + bad + 1:,} ({keys[bad]!r:.60}): it is not a key and "
            "finite numbers. A key with a space, which the binary format cannot hold, has this effect too."
        )


def _from_base64(key: str, name: str, codec: KeyCodec) -> str:
    try:
        data = base64.b64decode(key.removeprefix(_BASE64), validate=True)
    except ValueError:
        raise cut_short(name, f"the key {key!r:.60} is not valid Base64, as the others are") from None
    return codec.decode(data, name)
