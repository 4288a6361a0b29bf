"""Parquet: one file, or a folder of them as Arrow reads it."""

import contextlib
import itertools
import os
from collections.abc import Collection, Iterator, Sequence
from typing import IO, Any, NamedTuple

from embeddings._extras import require
from embeddings._types import PathLike
from embeddings.errors import EmbeddingsError, InputError
from embeddings.io.magic_bytes import is_parquet
from embeddings.io.streams import is_local_file, open_file
from embeddings.io.tables.table import BATCH_ROWS, SAMPLE_ROWS, Row, Table, loose_name

_PASSED_OVER = (".", "_")  # Arrow's rule, which covers Spark's markers and its unfinished work
Partition = tuple[tuple[str, Any], ...]  # the columns that folders such as lang=en stand for


class ParquetPart(NamedTuple):
    file: str | IO[bytes]
    partition: Partition = ()
    row_groups: tuple[int, int] | None = None


def is_parquet_folder(source: Any) -> bool:
    if not isinstance(source, str | os.PathLike) or not os.path.isdir(source):
        return False
    found = False
    for folder, subfolders, names in os.walk(os.fspath(source)):
        subfolders[:] = [name for name in subfolders if not name.startswith(_PASSED_OVER)]
        for path in (os.path.join(folder, name) for name in names if not name.startswith(_PASSED_OVER)):
            if not is_local_file(path):
                return False
            with open_file(path) as file:
                if not (found := is_parquet(file.read(8))):
                    return False
    return found


@contextlib.contextmanager
def open_dataset(source: PathLike | IO[bytes], name: str) -> Iterator[Any]:
    """A folder or an open file as an Arrow dataset. Arrow's failures inside the block become ours."""
    datasets = require("pyarrow.dataset", "parquet", f"Reading {name}")
    with _explained(name):
        if isinstance(source, str | os.PathLike):
            yield datasets.dataset(os.path.abspath(source), format="parquet", partitioning="hive")
        else:
            fragment = datasets.ParquetFileFormat().make_fragment(source)
            yield datasets.FileSystemDataset([fragment], fragment.physical_schema, fragment.format)


def folder_parts(folder: PathLike) -> list[ParquetPart]:
    """The files in order of name, each with its values of the partition columns."""
    with open_dataset(folder, name := os.fspath(folder)) as dataset:
        values_of = require("pyarrow.dataset", "parquet", f"Reading {name}").get_partition_keys
        found = [(part.path, values_of(part.partition_expression)) for part in dataset.get_fragments()]
    columns = dict.fromkeys(column for _, values in found for column in values)
    return [
        ParquetPart(
            os.path.join(name, os.path.relpath(path, os.path.abspath(name))),
            tuple((column, values.get(column)) for column in columns),
        )
        for path, values in sorted(found, key=lambda part: part[0].split("/"))
    ]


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
        self.columns = schema.names + [
            column for column, _ in parts[0].partition if column not in schema.names
        ]
        wanted = set(map(loose_name, needed))
        blobs = {field.name for field in schema if "binary" in str(field.type)}
        sampled = [c for c in self.columns if (loose_name(c) in wanted if wanted else c not in blobs)]
        sampled = [column for column in sampled if self.columns.count(column) == 1]
        opening = next(self._batches(sampled, SAMPLE_ROWS, is_sample=True), [])
        self.sample = [dict(zip(sampled, cells, strict=True)) for cells in zip(*opening, strict=True)]

    def rows(self, columns: Sequence[str]) -> Iterator[Row]:
        first_group = (self._parts[0].row_groups or (0,))[0]
        numbers, last = itertools.count(sum(self.group_rows[:first_group]) + 1), None
        for batch in self._batches(columns, BATCH_ROWS):
            for cells in zip(*batch, strict=True):
                yield (last := (next(numbers), list(cells)))
        self.look_for_totals([last] if last else [])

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
