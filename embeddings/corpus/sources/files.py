"""Sources that are files: reading each as its format has it, and dividing them among workers."""

import codecs
import contextlib
import copy
import dataclasses
import io
import itertools
import math
import os
import zlib
from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path

import numpy as np

from embeddings._messages import counted, setting, warn
from embeddings._types import PathOrFile
from embeddings.corpus.backlog import Backlog
from embeddings.corpus.encoded import EncodedCorpus
from embeddings.corpus.lexicon import IdBlock
from embeddings.corpus.scanner import Document, Scanner, Source
from embeddings.corpus.sources.finding import File
from embeddings.corpus.sources.memory import Encoded, checked_array
from embeddings.corpus.sources.table_rows import DocumentColumns, RowReader, Tables, columns_for_parts
from embeddings.errors import FileError, FormatError, InputError, SettingError
from embeddings.io.decoding import check_size, read_blocks, unicode_form
from embeddings.io.magic_bytes import is_own
from embeddings.io.streams import (
    HEAD_BYTES,
    is_local_file,
    is_plain_file,
    open_bytes,
    open_file,
    plain_suffix,
    source_name,
)
from embeddings.io.tables.open_table import ArrayTable, ReadOptions, format_of, has_marked_labels, open_table
from embeddings.io.tables.parquet_table import ParquetTable
from embeddings.io.tables.records import JsonTable
from embeddings.io.tables.table import TEXT_NAMES, Table

_Weighed = tuple[File, float]  # a file or a part of one, and about how many bytes it has


class Files(Source):
    """A document for each line, row of a table or row of an array."""

    def __init__(self, files: list[File], columns: DocumentColumns, options: ReadOptions) -> None:
        self.files, self.columns, self.options = files, columns, options
        self.is_one_shot = any(file.is_one_shot for file in files)
        has_paths = bool(files) and all(isinstance(file.source, str) for file in files)
        self.is_portable = has_paths and not self.is_one_shot

    def __str__(self) -> str:
        return source_name(self.files[0].source) if len(self.files) == 1 else f"{len(self.files):,} files"

    def facts(self) -> dict[str, object]:
        return self.columns.facts()

    def pieces(self, scanner: Scanner) -> Iterator[IdBlock]:
        rows = RowReader(self.columns, scanner, self.options.temp_dir)
        backlog: Backlog[IdBlock] = Backlog(scanner.workers)
        for file in self.files:
            with self._open(file) as opened:
                if not isinstance(opened, Table):
                    yield from backlog.add(scanner.lines(self._prose_of(file, opened, scanner), opened.name))
                    continue
                yield from backlog.drain()
                if isinstance(opened, ArrayTable):
                    yield from scanner.array(self._ids_in(opened))
                else:
                    yield from rows.read(opened)
        yield from backlog.drain()
        yield from rows.finish(str(self))

    def stamp(self) -> Hashable | None:
        if not self.files or not all(is_local_file(file.source) for file in self.files):
            return None
        return type(self).__name__, tuple(map(_stamp, self.files)), self.columns, self.options

    def split(self, count: int) -> Sequence[Source]:
        if not self.is_portable:
            return [self]
        files = list(map(_absolute, self.files))
        if count == 1 or self.columns.group_by:  # a group's rows may be anywhere
            return [self._part(files, self.columns)]
        share = sum(map(_size, files)) / count
        columns = columns_for_parts(self._tables(files, share), self.columns, str(self))
        parts = [part for file in files for part in self._cut(file, math.ceil(_size(file) / share))]
        runs = _even_runs([size for _, size in parts], count)
        return [self._part([file for file, _ in parts[start:stop]], columns) for start, stop in runs]

    @contextlib.contextmanager
    def _open(self, file: File) -> Iterator[Table | io.BufferedReader]:
        """The table in the file, or the bytes of its lines."""
        source, columns = file.at_start(), self.columns
        with open_bytes(source, file.span) as stream:
            hints = (*TEXT_NAMES, *columns.text, *columns.group_by)
            wants_marks = bool(columns.tags) or columns.drops_marks
            is_labelled = wants_marks and has_marked_labels(source, stream.peek(), self.options, hints)
            format = file.format or format_of(source, stream.peek(), self.options, columns.named, hints)
            if is_labelled:
                format = "lines"
            elif format == "lines":
                yield stream
                return
            with open_table(
                source,
                dataclasses.replace(self.options, format=format),
                columns.named,
                () if columns.text else TEXT_NAMES,
                holds="texts" if is_labelled else "columns",
                stream=stream,
                row_groups=file.row_groups,
                partition=file.partition,
            ) as table:
                yield table

    def _ids_in(self, table: ArrayTable) -> np.ndarray:
        if self.columns.named:
            raise SettingError(
                f"{table.name} is an array, which has no columns. Leave out the settings that name some."
            )
        return checked_array(table.stored, table.name)

    def _prose_of(self, file: File, stream: io.BufferedReader, scanner: Scanner) -> Iterator[bytes]:
        blocks = self._text_of(stream)
        if opening := next(blocks, b""):
            # format="lines" says that all of it is text, and a later part's first line tells nothing.
            if self.options.format is None and not (file.span and file.span[0]):
                text = opening[:HEAD_BYTES].decode("utf-8", "ignore")
                scanner.check_prose(text, stream.name, _suffix(stream.name), is_file_of_lines=True)
            yield opening
        yield from blocks

    def _part(self, files: list[File], columns: DocumentColumns) -> "Files":
        part = copy.copy(self)
        part.files, part.columns = files, columns
        return part

    def _tables(self, files: list[File], share: float) -> Tables:
        for file in files:
            # Opening every file to find the first table would take long in a large folder of text.
            if file is files[0] or self.columns.where or _size(file) > share:
                with self._open(file) as opened:
                    if isinstance(opened, Table) and not isinstance(opened, ArrayTable):
                        yield opened

    def _cut(self, file: File, count: int) -> list[_Weighed]:
        """Up to `count` parts, unless the file has to be read from its start."""
        if count > 1 and is_plain_file(file.source):
            with self._open(file) as opened:
                if isinstance(opened, ParquetTable):
                    return _by_row_groups(file, opened.group_rows, count)
                if isinstance(opened, JsonTable) and opened.unit == "line":
                    return _by_lines(file._replace(format="jsonl"), self.options.encoding, count)
                if not isinstance(opened, Table):
                    next(self._text_of(opened), None)  # refuses binary data
                    return _by_lines(file._replace(format="lines"), self.options.encoding, count)
        return [(file, _size(file))]

    def _text_of(self, source: PathOrFile) -> Iterator[bytes]:
        return read_blocks(source, self.options.encoding, self.options.errors)


class WholeFiles(Files):
    """Each file is a document, with its path as the tag."""

    def pieces(self, scanner: Scanner) -> Iterator[IdBlock]:
        return scanner.documents(self._documents(scanner), str)

    def facts(self) -> dict[str, object]:
        """The name of the one folder within which all tags are paths, if there is one."""
        if not all(is_local_file(file.source) and file.source != file.tag for file in self.files):
            return {}
        above = {Path(os.path.abspath(f.source)).parts[: -len(Path(f.tag).parts)] for f in self.files}
        return {"folder": name} if len(above) == 1 and (name := Path(*above.pop()).name) else {}

    def _tables(self, files: list[File], share: float) -> Tables:
        yield from ()

    def _cut(self, file: File, count: int) -> list[_Weighed]:
        return [(file, _size(file))]

    def _documents(self, scanner: Scanner) -> Iterator[Document]:
        skipped = []
        for file in self.files:
            text, name = bytearray(), source_name(file.source)
            try:
                for block in self._text_of(file.at_start()):
                    text += block
                    check_size(len(text), name)
            except (InputError, FormatError) as error:
                if self.options.on_error == "raise":
                    fix = f"To pass over such files, give {setting('on_error', 'skip')}."
                    raise InputError(f"{error} {fix}") from None
                skipped.append(str(error))
            else:
                scanner.check_prose((decoded := text.decode())[:HEAD_BYTES], name, _suffix(name))
                yield decoded, [file.tag], name
        if skipped:
            scanner.skipped_rows += len(skipped)
            warn(f"Skipped {counted(len(skipped), 'file')}. The first: {skipped[0]}")


class Saved(Files):
    """The one file that `Corpus.save` wrote."""

    def load(self) -> Encoded:
        return Encoded(EncodedCorpus.load(self.files[0].source))

    def pieces(self, scanner: Scanner) -> Iterator[IdBlock]:
        return self.load().pieces(scanner)

    def facts(self) -> dict[str, object]:
        return EncodedCorpus.saved_report(self.files[0].source)

    def split(self, count: int) -> Sequence[Source]:
        return super().split(1)


def is_saved_corpus(files: list[File]) -> bool:
    if len(files) == 1 and is_local_file(files[0].source):
        # A file that cannot be unpacked says so when it is read.
        with contextlib.suppress(InputError, FileError), open_bytes(files[0].source) as stream:
            return is_own(stream.peek())
    return False


def _stamp(file: File) -> Hashable:
    status = os.stat(file.source)
    with open_file(file.source) as stream:
        opening = zlib.crc32(stream.read(HEAD_BYTES))  # the clock is too coarse for a small file
    place = os.path.realpath(file.source), file.tag, file.span, file.row_groups
    return place, status.st_size, status.st_mtime_ns, status.st_ctime_ns, opening


def _suffix(name: str) -> str:
    """A bare dot for none, and for a number, as in mail.0017."""
    return plain_suffix(name).rstrip("0123456789") or "."


def _absolute(file: File) -> File:
    """Another process has another working folder."""
    return file._replace(source=os.path.abspath(file.source)) if is_local_file(file.source) else file


def _size(file: File) -> int:
    return max(1, os.path.getsize(file.source)) if is_local_file(file.source) else 1


def _by_row_groups(file: File, rows: Sequence[int], count: int) -> list[_Weighed]:
    """`rows` is the length of each row group of a Parquet file."""
    row_size = _size(file) / max(1, sum(rows))
    return [(file._replace(row_groups=(a, b)), row_size * sum(rows[a:b])) for a, b in _even_runs(rows, count)]


def _by_lines(file: File, encoding: str | None, count: int) -> list[_Weighed]:
    size, cuts = _size(file), [0]
    with open_file(file.source) as stream:
        head = stream.read(HEAD_BYTES)
        line_feed = "\n".encode(encoding or unicode_form(head)).removeprefix(codecs.BOM_UTF8)
        if line_feed != b"\n" or head.count(b"\r") > head.count(b"\n") + 1:  # lines end in other bytes
            return [(file, size)]
        for number in range(1, count):
            if (target := size * number // count) > cuts[-1]:
                stream.seek(target - 1)
                while (line := stream.readline(HEAD_BYTES)) and not line.endswith(b"\n"):
                    pass
                if stream.tell() < size:
                    cuts.append(stream.tell())
    return [(file._replace(span=(a, b)), b - a) for a, b in itertools.pairwise([*cuts, size])]


def _even_runs(weights: Sequence[float], count: int) -> list[tuple[int, int]]:
    """Up to `count` ranges of consecutive items, of about equal weight."""
    weights = [max(weight, 1) for weight in weights]
    total, ends = sum(weights), itertools.accumulate(weights)
    runs = [int((end - weight / 2) * count / total) for end, weight in zip(ends, weights, strict=True)]
    starts = [place for place, run in enumerate(runs) if place == 0 or run != runs[place - 1]]
    return list(itertools.pairwise([*starts, len(weights)]))
