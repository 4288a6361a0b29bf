"""Opening a table of any format. All that is told from a file's first bytes is told here."""

import contextlib
import dataclasses
import io
import os
import re
import shutil
from collections.abc import Collection, Iterator, Sequence
from typing import IO, Literal

import numpy as np

from embeddings._checks import one_of
from embeddings._messages import setting
from embeddings._types import PathLike, PathOrFile
from embeddings.errors import InputError, SettingError
from embeddings.io import streams
from embeddings.io.decoding import check_decoding, peek_text, read_lines
from embeddings.io.magic_bytes import is_npy, is_parquet
from embeddings.io.tables.delimited import DelimitedTable
from embeddings.io.tables.parquet_table import (
    ParquetPart,
    ParquetTable,
    Partition,
    folder_parts,
    is_parquet_folder,
)
from embeddings.io.tables.records import MARKED_LABEL, JsonTable, LineTable
from embeddings.io.tables.splitting import DELIMITERS
from embeddings.io.tables.table import Row, Table, loose_name

TABLE_FORMATS = ("csv", "tsv", "jsonl", "parquet")
_SUFFIXES = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".parquet": "parquet",
    ".pq": "parquet",
}
_JSON_OBJECTS = re.compile(r'(\[\s*)?\{\s*"(\\.|[^"\\\n])*+"\s*:\s*["\[{\dtfnNI-]')
_JSON_STRINGS = re.compile(r'(\[\s*){1,2}"(\\.|[^"\\\n])*+"\s*(,\s*"|\]\s*(,\s*\[|\Z))')


@dataclasses.dataclass(frozen=True)
class ReadOptions:
    """What the user says of a file, checked. None leaves a matter to detection."""

    format: str | None = None
    encoding: str | None = None
    errors: str = "strict"
    delimiter: str | None = None
    header: bool = True
    on_error: str = "raise"
    temp_dir: PathLike | None = None

    def __post_init__(self) -> None:
        one_of("format", self.format, (None, "lines", *TABLE_FORMATS, "npy"))
        one_of("on_error", self.on_error, ("raise", "skip"))
        check_decoding(self.encoding, self.errors)
        mark = self.delimiter
        if mark is not None and (not isinstance(mark, str) or len(mark) != 1 or mark in '"\r\n'):
            raise SettingError(f"{setting('delimiter')} must be one character, such as ';', not {mark!r}.")


DETECTED = ReadOptions()


@contextlib.contextmanager
def open_table(
    source: PathOrFile,
    options: ReadOptions = DETECTED,
    wanted: Collection[str] = (),
    hints: Collection[str] = (),
    *,
    holds: Literal["columns", "texts", "numbers", "values"] = "columns",
    stream: io.BufferedReader | None = None,
    row_groups: tuple[int, int] | None = None,
    partition: Partition = (),
) -> Iterator[Table]:
    """`wanted` and `hints` name columns that must and may be there, which finds a header under a title.

    `holds` says what else to accept than named columns: "texts" may be plain or labelled lines, "numbers"
    may lack a header, and "values" stand one on each line. `stream` is the source, if it is open already.
    """
    needed = wanted if holds == "columns" and not hints else ()
    if stream is None and isinstance(source, str | os.PathLike) and is_parquet_folder(source):
        yield ParquetTable(folder_parts(source), os.fspath(source), options.on_error, needed)
        return
    with contextlib.ExitStack() as stack:
        stream = stream or stack.enter_context(streams.open_bytes(source))
        head, name, on_error = stream.peek(), stream.name, options.on_error
        lines = read_lines(stream, options.encoding, options.errors)
        format = format_of(source, head, options, wanted, hints)
        if format == "npy" and holds != "texts":
            yield ArrayTable(source, stream)
        elif holds == "texts" and has_marked_labels(source, head, options, hints):
            yield LineTable(lines, name, on_error, is_marked=True)
        elif holds == "values" or (holds == "texts" and format in ("lines", "npy")):
            yield LineTable(lines, name, on_error, is_marked=False)  # reading an array says it is no text
        elif format == "parquet":
            file = stack.enter_context(_seekable(source, stream, options.temp_dir))
            yield ParquetTable([ParquetPart(file, partition, row_groups)], name, on_error, needed)
        elif format == "jsonl":
            yield JsonTable(lines, name, on_error, [*wanted, *hints], streams.is_span(stream))
        else:
            yield DelimitedTable(
                lines,
                name,
                on_error,
                options.delimiter,
                [*wanted, *hints],
                has_header=options.header,
                is_tsv=format == "tsv",
                is_matrix=holds == "numbers",
            )


def format_of(
    source: PathOrFile,
    head: bytes,
    options: ReadOptions = DETECTED,
    wanted: Collection[str] = (),
    hints: Collection[str] = (),
) -> str:
    """The format that is given, or that the first bytes or the name show; "lines" for no table."""
    if options.format:
        return options.format
    if is_npy(head):
        return "npy"
    if is_parquet(head):
        return "parquet"
    text = peek_text(head).lstrip("\ufeff \t\r\n")
    if _JSON_OBJECTS.match(text):
        return "jsonl"
    if named := _SUFFIXES.get(streams.plain_suffix(source)):
        return named
    # A list of tokens on each line reads well enough as text, and a line of prose may look like one.
    first_line, _, rest = text.replace("\r", "\n").partition("\n")
    if _JSON_STRINGS.match(text) and (not rest.strip() or first_line.rstrip().endswith((",", "[", "{"))):
        return "jsonl"
    known = set(map(loose_name, hints))
    for delimiter in DELIMITERS:
        cells = [cell.strip('"') for cell in first_line.split(delimiter)]
        are_names = len(cells) > 1 and all(len(cell.split()) <= 2 and cell[:1] != " " for cell in cells)
        if are_names and known.intersection(map(loose_name, cells)):
            return "tsv" if delimiter == "\t" else "csv"
    return "csv" if wanted or options.delimiter or not options.header else "lines"


def has_marked_labels(source: PathOrFile, head: bytes, options: ReadOptions, hints: Collection[str]) -> bool:
    """Whether these are fastText's labelled lines. A table may hold such labels in its cells."""
    text = peek_text(head).lstrip("\ufeff \t\r\n")
    if MARKED_LABEL.match(text):
        return True
    return bool(MARKED_LABEL.search(text)) and format_of(source, head, options, (), hints) == "lines"


class ArrayTable(Table):
    """A .npy file. Like a CSV file without a header, it has the columns 1, 2, ..."""

    unit = "row"

    def __init__(self, source: PathOrFile, stream: io.BufferedReader) -> None:
        super().__init__(stream.name, "raise")
        try:
            is_mapped = streams.is_plain_file(source)
            array = np.load(source, "r") if is_mapped else np.load(io.BytesIO(stream.read()))
        except Exception as error:  # NumPy parses the header as Python, which can fail in many ways
            raise InputError(
                f"{self.name} is damaged, or holds Python objects ({error}). Save a numeric array again."
            ) from error
        if array.ndim not in (1, 2) or array.dtype.kind not in "biufU" or not array.dtype.itemsize:
            raise InputError(
                f"{self.name} holds {array.dtype} of shape {array.shape}, not a matrix of numbers."
            )
        if not array.size:
            raise InputError(f"{self.name} is empty: its shape is {array.shape}.")
        self.stored = array
        self.array = np.asarray(array).reshape(len(array), -1)
        self.columns = [str(position + 1) for position in range(self.array.shape[1])]
        self.sample = [dict(zip(self.columns, self.array[0].tolist(), strict=True))]

    def rows(self, columns: Sequence[str]) -> Iterator[Row]:
        positions = self.positions(columns)
        return ((number, row[positions].tolist()) for number, row in enumerate(self.array, 1))


@contextlib.contextmanager
def _seekable(source: PathOrFile, stream: IO[bytes], temp_dir: PathLike | None) -> Iterator[IO[bytes]]:
    """Parquet keeps its index at the end, so a piped, remote or compressed file is copied first."""
    if isinstance(source, str | os.PathLike) and streams.is_plain_file(source):
        with streams.open_file(source) as file:
            yield file
    else:
        with streams.temporary_file(temp_dir) as copy:
            shutil.copyfileobj(stream, copy)
            yield copy
