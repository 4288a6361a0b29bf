"""Opening a table of any format."""

import contextlib
import io
import json
import os
import shutil
import tempfile
from collections.abc import Collection, Iterator
from typing import IO

from embeddings._checks import one_of
from embeddings.errors import SettingError
from embeddings.storage.atomic import PathLike
from embeddings.storage.decoding import evident_encoding, read_lines
from embeddings.storage.delimited import DELIMITERS, DelimitedTable
from embeddings.storage.records import JsonTable, ParquetTable
from embeddings.storage.streams import Source, is_plain_file, open_bytes, open_file, plain_suffix
from embeddings.storage.table import Table, loose_name

TABLE_FORMATS = ("csv", "tsv", "jsonl", "parquet")
ROW_POLICIES = ("raise", "skip")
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


@contextlib.contextmanager
def open_table(
    source: Source,
    format: str | None = None,
    wanted: Collection[str] = (),
    hints: Collection[str] = (),
    header: bool = True,
    delimiter: str | None = None,
    encoding: str | None = None,
    errors: str = "strict",
    on_error: str = "raise",
    *,
    stream: io.BufferedReader | None = None,
    row_groups: tuple[int, int] | None = None,
    temp_dir: PathLike | None = None,
) -> Iterator[Table]:
    """`wanted` and `hints` name columns that must and may be there, which finds a header under a title.

    `stream` is the source, where the caller has opened it already.
    """
    one_of("format", format, (None, *TABLE_FORMATS))
    one_of("on_error", on_error, ROW_POLICIES)
    check_delimiter(delimiter)
    with contextlib.ExitStack() as stack:
        stream = stream or stack.enter_context(open_bytes(source))
        format = format or table_format(source, stream.peek(), hints) or "csv"
        table: Table
        if format == "parquet":
            file = stack.enter_context(_seekable(source, stream, temp_dir))
            table = ParquetTable(file, stream.name, on_error, row_groups)
        elif format == "jsonl":
            table = JsonTable(read_lines(stream, encoding, errors), stream.name, on_error)
        else:
            table = DelimitedTable(
                read_lines(stream, encoding, errors),
                stream.name,
                on_error,
                delimiters=delimiter or ("\t,;|" if format == "tsv" else DELIMITERS),
                names=[*wanted, *hints],
                has_header=header,
            )
        yield table


def table_format(source: Source, head: bytes, hints: Collection[str] = ()) -> str | None:
    """The format that the first bytes or the name show, or None where it seems to be no table."""
    if head.startswith(b"PAR1\x15"):
        return "parquet"
    text = head.decode(evident_encoding(head) or "utf-8", "ignore").lstrip("\ufeff \t\r\n")
    first_line, line_end, _ = text.replace("\r", "\n").partition("\n")
    if first_line.startswith("{"):
        with contextlib.suppress(ValueError, RecursionError):
            if (first_line.startswith('{"') and not line_end) or json.loads(first_line):
                return "jsonl"
    if named := _SUFFIXES.get(plain_suffix(source)):
        return named
    known = set(map(loose_name, hints))
    for delimiter in DELIMITERS:
        cells = [cell.strip('"') for cell in first_line.split(delimiter)]
        are_names = len(cells) > 1 and all(len(cell.split()) <= 2 and cell[:1] != " " for cell in cells)
        if are_names and known.intersection(map(loose_name, cells)):
            return "tsv" if delimiter == "\t" else "csv"
    return None


def check_delimiter(delimiter: str | None) -> None:
    if delimiter is not None and (
        not isinstance(delimiter, str) or len(delimiter) != 1 or delimiter in '"\r\n'
    ):
        raise SettingError(f"delimiter must be one character, such as ';', not {delimiter!r}.")


@contextlib.contextmanager
def _seekable(source: Source, stream: IO[bytes], temp_dir: PathLike | None) -> Iterator[IO[bytes]]:
    """Parquet keeps its index at the end, so a piped, remote or compressed file is copied first."""
    if isinstance(source, str | os.PathLike) and is_plain_file(source):
        with open_file(source) as file:
            yield file
    else:
        with tempfile.TemporaryFile(dir=temp_dir) as copy:
            shutil.copyfileobj(stream, copy)
            yield copy
