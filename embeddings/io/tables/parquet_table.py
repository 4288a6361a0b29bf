"""Parquet: one file, or a folder of them as Arrow reads it."""

import collections
import contextlib
import itertools
import os
import re
import urllib.parse
from collections.abc import Collection, Iterator, Sequence
from typing import IO, Any, NamedTuple

from embeddings._extras import require
from embeddings._types import PathLike, PathOrFile
from embeddings.errors import EmbeddingsError, InputError
from embeddings.io.magic_bytes import is_parquet
from embeddings.io.streams import is_local_file, open_file
from embeddings.io.tables.table import BATCH_ROWS, SAMPLE_ROWS, Row, Table, loose_name

_PASSED_OVER = (".", "_")  # Arrow's rule, which covers Spark's markers and its unfinished work
_TABLE_LOGS = {"_delta_log": "Delta", ".hoodie": "Hudi"}
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
Partition = tuple[tuple[str, Any], ...]  # the columns that folders such as lang=en stand for


class ParquetPart(NamedTuple):
    file: str | IO[bytes]
    partition: Partition = ()
    row_groups: tuple[int, int] | None = None


def is_parquet_folder(source: PathOrFile) -> bool:
    if not isinstance(source, str | os.PathLike) or not os.path.isdir(source):
        return False
    table = os.path.abspath(source)
    while "=" in os.path.basename(table):  # one partition of a table
        table = os.path.dirname(table)
    _refuse_logged(table)
    found = False
    for folder, subfolders, names in os.walk(os.fspath(source)):
        _refuse_logged(folder)
        subfolders[:] = [name for name in subfolders if not name.startswith(_PASSED_OVER)]
        for path in (os.path.join(folder, name) for name in names if not name.startswith(_PASSED_OVER)):
            if not is_local_file(path):
                return False
            with open_file(path) as file:
                if not (found := is_parquet(file.read(8))):
                    return False
    return found


def _refuse_logged(folder: str) -> None:
    for log, kind in _TABLE_LOGS.items():
        if os.path.isdir(os.path.join(folder, log)):
            raise InputError(
                f"{folder} is a {kind} table ({log}), whose files also hold rows that were deleted. "
                "Export its current rows as plain Parquet first."
            )


@contextlib.contextmanager
def open_dataset(source: PathLike | IO[bytes], name: str) -> Iterator[Any]:
    """A folder or an open file as an Arrow dataset. Arrow's failures inside the block become ours."""
    datasets = require("pyarrow.dataset", "parquet", f"Reading {name}")
    with _explained(name):
        if isinstance(source, str | os.PathLike):
            values = (pair for part in folder_parts(source) for pair in part.partition if pair[1] is not None)
            kinds = {column: "int32" if isinstance(value, int) else "string" for column, value in values}
            schema = require("pyarrow", "parquet", f"Reading {name}").schema(kinds)
            partitioning = datasets.partitioning(schema, flavor="hive")
            yield datasets.dataset(os.path.abspath(source), format="parquet", partitioning=partitioning)
        else:
            fragment = datasets.ParquetFileFormat().make_fragment(source)
            yield datasets.FileSystemDataset([fragment], fragment.physical_schema, fragment.format)


def folder_parts(folder: PathLike) -> list[ParquetPart]:
    """The files in order of name, each with its values of the partition columns."""
    name, root = os.fspath(folder), os.path.abspath(folder)
    with _explained(name):
        files = require("pyarrow.dataset", "parquet", f"Reading {name}").dataset(root, format="parquet").files
    paths = sorted(os.path.relpath(file, root).split(os.sep) for file in files)
    # Arrow's own inference would make the same number of user=00123 and user=123.
    found = [dict(map(_unquoted, (step for step in path[:-1] if "=" in step))) for path in paths]
    names = dict.fromkeys(itertools.chain.from_iterable(found))
    columns = {column: _typed([values.get(column) for values in found]) for column in names}
    return [
        ParquetPart(os.path.join(name, *path), tuple((column, columns[column][at]) for column in columns))
        for at, path in enumerate(paths)
    ]


def _unquoted(step: str) -> tuple[str, str | None]:
    column, value = map(urllib.parse.unquote, step.split("=", 1))
    return column, None if value == _NULL_PARTITION else value


def _typed(values: list[str | None]) -> Sequence[str | int | None]:
    """Integers, if each is written as Arrow would write one of 32 bits."""
    if all(v is None or (re.fullmatch("0|-?[1-9][0-9]{0,9}", v) and abs(int(v)) < 2**31) for v in values):
        return [None if value is None else int(value) for value in values]
    return values


class ParquetTable(Table):
    """Read a row group at a time. Only the columns in use are converted."""

    unit = "row"

    def __init__(
        self, parts: Sequence[ParquetPart], name: str, on_error: str, needed: Collection[str] = ()
    ) -> None:
        """`needed` names all the columns that will be read, if they are known."""
        super().__init__(name, on_error)
        self._parts = parts
        with self._opened(parts[0]) as file:
            groups, schema = range(file.metadata.num_row_groups), file.schema_arrow
            self.group_rows = [file.metadata.row_group(group).num_rows for group in groups]
        counts = collections.Counter(schema.names)
        self.columns = schema.names + [column for column, _ in parts[0].partition if column not in counts]
        wanted = set(map(loose_name, needed))
        blobs = {field.name for field in schema if "binary" in str(field.type)}
        sampled = [c for c in self.columns if (loose_name(c) in wanted if wanted else c not in blobs)]
        sampled = [column for column in sampled if counts[column] <= 1]
        opening = next(self._batches(sampled, SAMPLE_ROWS, is_sample=True), [])
        self.sample = [dict(zip(sampled, cells, strict=True)) for cells in zip(*opening, strict=True)]

    def rows(self, columns: Sequence[str]) -> Iterator[Row]:
        first_group = (self._parts[0].row_groups or (0,))[0]
        batches = (zip(*batch, strict=True) for batch in self._batches(columns, BATCH_ROWS))
        rows = map(list, itertools.chain.from_iterable(batches))
        return enumerate(rows, sum(self.group_rows[:first_group]) + 1)

    def _batches(self, columns: Sequence[str], size: int, is_sample: bool = False) -> Iterator[list[Any]]:
        for part in self._parts:
            with self._opened(part) as file:
                present, constants = set(file.schema_arrow.names), dict(part.partition)
                stored = [column for column in dict.fromkeys(columns) if column in present]
                for group in range(*part.row_groups or (file.metadata.num_row_groups,)):
                    for batch in file.iter_batches(size, [group], stored, use_threads=False):
                        yield [
                            self._cells(batch.column(column), column, is_sample)
                            if column in present
                            else [constants.get(column)] * batch.num_rows
                            for column in columns
                        ]

    def _cells(self, array: Any, column: str, is_sample: bool) -> list[Any]:
        try:
            if str(array.type).startswith("timestamp"):  # slow to convert, and a log repeats them
                coded = array.dictionary_encode(null_encoding="encode")
                return list(map(coded.dictionary.to_pylist().__getitem__, coded.indices.to_pylist()))
            return list(array.to_pylist())
        except (ValueError, OverflowError, KeyError) as error:  # such as a date past the year 9999
            if is_sample:  # the column may never be used
                return [None] * len(array)
            raise InputError(
                f"{self.name}: the column {column!r}, of {array.type}, cannot be read ({error}). "
                "Write it as text or numbers, or name other columns."
            ) from error

    @contextlib.contextmanager
    def _opened(self, part: ParquetPart) -> Iterator[Any]:
        parquet = require("pyarrow.parquet", "parquet", f"Reading {self.name}")
        with contextlib.ExitStack() as stack:
            name = part.file if isinstance(part.file, str) else self.name
            file = stack.enter_context(open_file(part.file)) if isinstance(part.file, str) else part.file
            with _explained(name):
                yield parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)


@contextlib.contextmanager
def _explained(name: str) -> Iterator[None]:
    failure = require("pyarrow", "parquet", f"Reading {name}").ArrowException
    try:
        yield
    except (EmbeddingsError, MemoryError):
        raise
    except (OSError, UnicodeError, failure) as error:
        reason = str(error).rstrip(". \n")
        raise InputError(
            f"{name} is damaged, or is not Parquet: {reason}. Copy or write it again."
        ) from error
