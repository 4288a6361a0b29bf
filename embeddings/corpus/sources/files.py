"""Sources that are files, each read as its format has it."""

import contextlib
import copy
import dataclasses
import io
import os
import zlib
from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from embeddings._messages import setting, warn
from embeddings.corpus.encoded import EncodedCorpus
from embeddings.corpus.lexicon import IdBlock
from embeddings.corpus.scanner import Document, Scanner
from embeddings.corpus.sources import dividing
from embeddings.corpus.sources.finding import File
from embeddings.corpus.sources.memory import Encoded, checked_array
from embeddings.corpus.sources.source import Source
from embeddings.corpus.sources.table_rows import DocumentColumns, RowReader, Tables, columns_for_parts
from embeddings.errors import FileError, FormatError, InputError, SettingError
from embeddings.io.decoding import check_size, read_blocks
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
from embeddings.io.tables.open_table import ReadOptions, format_of, open_table
from embeddings.io.tables.parquet_table import ParquetTable
from embeddings.io.tables.table import TEXT_NAMES, Table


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
        for file in self.files:
            with open_bytes(file.at_start(), file.span) as stream:
                format = self._format_of(file, stream.peek())
                if format == "lines":
                    yield from scanner.lines(self._prose_of(file, stream, scanner), stream.name)
                elif format == "npy":
                    yield from scanner.array(self._load_array(file, stream))
                else:
                    with self._open_table(file, format, stream) as table:
                        yield from rows.read(table)
        yield from rows.finish(str(self))

    def stamp(self) -> Hashable | None:
        if not self.files or not all(is_local_file(file.source) for file in self.files):
            return None
        return type(self).__name__, tuple(map(_stamp, self.files)), self.columns, self.options

    def split(self, count: int) -> Sequence[Source]:
        if not self.is_portable:
            return [self]
        if count == 1 or self.columns.group_by:  # a group's rows may be anywhere
            return [self._part(list(map(dividing.absolute, self.files)), self.columns)]
        cuts = dividing.cuts_needed(self.files, count)
        # Opening every file to find the first table would take long in a large folder of text.
        sampled = [file for place, (file, n) in enumerate(cuts) if self.columns.where or n > 1 or not place]
        columns = columns_for_parts(self._tables(sampled), self.columns, str(self))
        parts = [part for file, n in cuts for part in self._cut(file, n) or [(file, dividing.size_of(file))]]
        return [self._part(files, columns) for files in dividing.shares(parts, count)]

    def _part(self, files: list[File], columns: DocumentColumns) -> "Files":
        part = copy.copy(self)
        part.files, part.columns = files, columns
        return part

    def _tables(self, files: list[File]) -> Tables:
        for file in files:
            with open_bytes(file.source) as stream:
                if (format := self._format_of(file, stream.peek())) not in ("lines", "npy"):
                    with self._open_table(file, format, stream) as table:
                        yield table

    def _cut(self, file: File, count: int) -> list[dividing.Weighed] | None:
        """Up to `count` parts. None for a file that has to be read from its start."""
        if count == 1 or not is_plain_file(file.source):
            return None
        with open_bytes(file.source) as stream:
            format = self._format_of(file, head := stream.peek())
            if format in ("parquet", "jsonl"):
                with self._open_table(file, format, stream) as table:
                    if isinstance(table, ParquetTable):
                        return dividing.by_row_groups(file, table.group_rows, count)
                    if table.unit == "item":  # one JSON document
                        return None
        if format not in ("lines", "jsonl") or not dividing.has_line_feeds(head, self.options.encoding):
            return None
        next(self._text_of(file.source), None)  # refuses binary data
        return dividing.by_lines(file._replace(format=format), count)

    def _text_of(self, source: Any) -> Iterator[bytes]:
        return read_blocks(source, self.options.encoding, self.options.errors)

    def _prose_of(self, file: File, stream: io.BufferedReader, scanner: Scanner) -> Iterator[bytes]:
        blocks = self._text_of(stream)
        if opening := next(blocks, b""):
            # format="lines" says that all of it is text, and a later part's first line tells nothing.
            if self.options.format is None and not (file.span and file.span[0]):
                text = opening[:HEAD_BYTES].decode("utf-8", "ignore")
                scanner.check_prose(text, stream.name, _suffix(stream.name), is_file_of_lines=True)
            yield opening
        yield from blocks

    def _format_of(self, file: File, head: bytes) -> str:
        named, hints = self.columns.named, (*TEXT_NAMES, *self.columns.text, *self.columns.group_by)
        return file.format or format_of(file.source, head, self.options, named, hints)

    def _open_table(
        self, file: File, format: str, stream: io.BufferedReader
    ) -> contextlib.AbstractContextManager[Table]:
        options = dataclasses.replace(self.options, format=format)
        return open_table(
            file.source,
            options,
            self.columns.named,
            () if self.columns.text else TEXT_NAMES,
            stream=stream,
            row_groups=file.row_groups,
            partition=file.partition,
        )

    def _load_array(self, file: File, stream: io.BufferedReader) -> np.ndarray:
        if self.columns.named:
            raise SettingError(
                f"{stream.name} is an array, which has no columns. Leave out the settings that name some."
            )
        array: np.ndarray
        try:
            if is_plain_file(file.source):
                array = np.lib.format.open_memmap(file.source, "r")
            else:
                array = np.lib.format.read_array(io.BytesIO(stream.read()), allow_pickle=False)
        except (ValueError, EOFError) as error:
            raise InputError(f"{stream.name} is not a whole .npy file of numbers: {error}.") from error
        return checked_array(array, stream.name)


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

    def _format_of(self, file: File, head: bytes) -> str:
        return "lines"  # whatever it holds, it is not a table

    def _cut(self, file: File, count: int) -> None:
        return None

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
            warn(f"Skipped {len(skipped):,} files. The first: {skipped[0]}")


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
