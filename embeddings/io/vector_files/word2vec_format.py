"""word2vec's text and binary files. GloVe's is the text form without a header; fastText's .vec has one."""

import base64
import re
from collections.abc import Sequence
from typing import BinaryIO

import numpy as np
from numpy.typing import DTypeLike

from embeddings._checks import whole_number
from embeddings._messages import setting, warn
from embeddings.errors import FormatError, SettingError
from embeddings.io.streams import Source
from embeddings.io.vector_files.lookahead import VectorInput, open_vectors
from embeddings.io.vector_files.text_rows import read_text_rows
from embeddings.io.vector_files.vector_table import (
    GrowingRows,
    KeyCodec,
    VectorTable,
    cut_short,
    first_bad_row,
)
from embeddings.io.vector_files.word2vec_layout import VectorFileShape, find_layout

_BLOCK_BYTES = 1 << 20
_LONGEST_KEY = 1 << 16
_NEWLINE = ord("\n")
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
    limit = whole_number("limit", limit, 0) or None if limit is not None else None
    codec = file.start_lines(codec)
    layout = find_layout(file, no_header)
    wanted = min((count for count in (layout.claimed, limit) if count is not None), default=None)
    can_check = layout.claimed is not None and file.size is not None
    if wanted and can_check:
        least = wanted * (layout.size * (4 if layout.is_binary else 2) + 1) - 1
        if least > (file.size or 0):
            raise cut_short(
                file.name,
                f"its header claims {layout.claimed:,} vectors of size {layout.size:,}, "
                f"more than its {file.size:,} bytes can hold",
            )
    rows = GrowingRows(file.name, layout.size, dtype, wanted, is_plausible=can_check)
    read_rows = _read_binary_rows if layout.is_binary else read_text_rows
    rest = read_rows(file, layout, codec, rows)
    if layout.claimed is not None and not rows.is_full:
        raise cut_short(
            file.name, f"it ends after {len(rows.keys):,} of the {layout.claimed:,} vectors it claims"
        )
    if wanted != limit and (fields := rest.split()):
        if fields[0] != b"<unk>" or len(fields) != 1 + layout.size:
            raise FormatError(
                f"{file.name} goes on after the {layout.claimed:,} vectors that its header claims. "
                "Correct the count on that line."
            )
        warn(f"Left out the last row of {file.name}, GloVe's <unk>, which its header does not count.")
    if rows.keys and all(key.startswith(_BASE64) for key in rows.keys):
        rows.keys = [_from_base64(key, file.name, codec) for key in rows.keys]
        warn(f"Decoded the keys of {file.name}, which are in Base64, as Deeplearning4j writes them.")
    elif not layout.is_binary and all(map(_QUOTED.fullmatch, rows.keys)):
        rows.keys = [re.sub(r'["\\]"', '"', key[1:-1]) for key in rows.keys]
    return rows.finish()


def read_counts(source: Source, codec: KeyCodec) -> dict[str, int]:
    """word2vec's vocabulary file: a key and its count on each line."""
    counts: dict[str, int] = {}
    with open_vectors(source) as file:
        codec = file.start_lines(codec)
        for number, line in enumerate(b"".join(iter(file.read_lines, b"")).split(b"\n"), 1):
            place = f"{file.name}, line {number}"
            if match := _COUNTED_KEY.fullmatch(line.strip()):
                counts.setdefault(codec.decode(match[1], place), int(match[2]))
            elif line.strip():
                raise FormatError(f"{place}: expected a key and its count, not {line!r:.60}.")
    return counts


def write_word2vec(
    out: BinaryIO,
    keys: Sequence[str],
    vectors: np.ndarray,
    order: np.ndarray,
    binary: bool,
    total: int | None,
) -> None:
    """Write the rows in `order`, under a header that claims `total`. `keys` come from writable_keys."""
    size = vectors.shape[1]
    if total is not None:
        out.write(b"%d %d\n" % (total, size))
    # The fewest digits that always read back as the same number.
    line = b"%b" + (b" %.17g" if vectors.itemsize > 4 else b" %.9g") * size + b"\n"
    step = max(1, _BLOCK_BYTES // (16 * size))
    for start in range(0, len(order), step):
        rows = order[start : start + step]
        names = [keys[row].encode() for row in rows.tolist()]
        if binary:
            block = vectors[rows].astype("<f4")
            out.write(b"".join(b"%b %b\n" % (n, v.tobytes()) for n, v in zip(names, block, strict=True)))
        else:
            out.write(b"".join(line % (n, *v) for n, v in zip(names, vectors[rows].tolist(), strict=True)))


def _from_base64(key: str, name: str, codec: KeyCodec) -> str:
    try:
        data = base64.b64decode(key.removeprefix(_BASE64), validate=True)
    except ValueError:
        raise cut_short(name, f"the key {key!r:.60} is not valid Base64, as the others are") from None
    return codec.decode(data, name)


def _read_binary_rows(
    file: VectorInput, layout: VectorFileShape, codec: KeyCodec, rows: GrowingRows
) -> bytes:
    """Fill `rows`, and return the start of whatever follows them."""
    width, data = 4 * layout.size, b""
    after_newline = bytearray()  # for each row: word2vec ends rows with one, and gensim does not
    while not rows.is_full and (block := file.read(max(_BLOCK_BYTES, width))):
        data, at = data + block, 0
        while not rows.is_full:
            names: list[bytes] = []
            room, values = rows.room(), []
            while len(names) < len(room) and 0 <= (space := data.find(b" ", at)) < len(data) - width:
                names.append(data[at:space].lstrip(b"\n"))
                after_newline.append(data[at] == _NEWLINE)
                at = space + 1 + width
                values.append(data[space + 1 : at])
            if not names:
                break
            vectors = np.frombuffer(b"".join(values), "<f4").reshape(len(names), -1)
            _check_binary_rows(file.name, len(rows.keys), names, vectors)
            room[: len(names)] = vectors
            numbered = enumerate(names, len(rows.keys) + 1)
            rows.keys += [codec.decode(name, f"{file.name}, vector {number}") for number, name in numbered]
        data = data[at:]
        if not rows.is_full and len(data) > width + _LONGEST_KEY:
            raise cut_short(file.name, f"vector {len(rows.keys) + 1:,} has no key")
    rest = data + file.read(_BLOCK_BYTES)
    _check_row_ends(file.name, rows.keys, after_newline[1:] + bytes([rest.startswith(b"\n")]))
    return rest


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
