"""Reading the files, tables and texts behind a Corpus."""

import contextlib
import io
import itertools
import logging
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from embeddings.corpus.columns import TEXT_NAMES, choose_text_column, table_documents
from embeddings.corpus.files import File, rewound
from embeddings.corpus.lexicon import Piece
from embeddings.corpus.reading import Reading, checked_array, checked_tags, checked_tokens
from embeddings.corpus.tokenizing import Document
from embeddings.errors import EmbeddingsWarning, InputError, SettingError
from embeddings.storage.atomic import PathLike
from embeddings.storage.decoding import check_size, read_blocks
from embeddings.storage.records import FrameTable
from embeddings.storage.streams import is_plain_file, open_bytes
from embeddings.storage.table import Table
from embeddings.storage.tables import TABLE_FORMATS, open_table, table_format

FORMATS = ("lines", "files", *TABLE_FORMATS, "npy")

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ReadSettings:
    text: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    format: str | None = None
    encoding: str | None = None
    errors: str = "strict"
    delimiter: str | None = None
    header: bool = True
    on_error: str = "raise"
    temp_dir: PathLike | None = None
    chosen_text: tuple[str, ...] = ()  # for a part of a corpus, the column that the whole would choose

    def format_of(self, file: File, head: bytes) -> str:
        if format := self.format or file.format:
            return format
        if head.startswith(b"\x93NUMPY"):
            return "npy"
        is_table = self.text or self.tags or self.delimiter or not self.header
        return table_format(file.source, head, (*TEXT_NAMES, *self.text)) or ("csv" if is_table else "lines")

    def open_table(self, file: File, stream: io.BufferedReader) -> contextlib.AbstractContextManager[Table]:
        return open_table(
            file.source,
            self.format_of(file, stream.peek()),
            wanted=(*self.text, *self.tags),
            hints=() if self.text else TEXT_NAMES,
            header=self.header,
            delimiter=self.delimiter,
            encoding=self.encoding,
            errors=self.errors,
            on_error=self.on_error,
            stream=stream,
            row_groups=file.row_groups,
            temp_dir=self.temp_dir,
        )


def read_files(files: Sequence[File], settings: ReadSettings, reading: Reading) -> Iterator[Piece]:
    if settings.format == "files":
        yield from reading.documents(_whole_files(files, settings, reading), str)
        return
    text = settings.text or settings.chosen_text
    for file in files:
        with open_bytes(rewound(file.source), file.span) as stream:
            format = settings.format_of(file, stream.peek())
            if format == "lines":
                yield from reading.lines(read_blocks(stream, settings.encoding, settings.errors), stream.name)
            elif format == "npy":
                yield from reading.array(_load_array(file, stream, settings))
            else:
                with settings.open_table(file, stream) as table:
                    if table.columns:  # the first file's choice holds for all
                        text = text or (choose_text_column(table, settings.tags),)
                    yield from _read_table(table, text, settings.tags, reading)


def read_frame(frame: Any, settings: ReadSettings, reading: Reading) -> Iterator[Piece]:
    table = FrameTable(frame, settings.on_error)
    text = settings.text or (choose_text_column(table, settings.tags),)
    return _read_table(table, text, settings.tags, reading)


def read_texts(texts: Iterable[Any], tags: Iterable[Any] | None, reading: Reading) -> Iterator[Piece]:
    return reading.documents(_text_documents(texts, tags), lambda number: f"Document {number:,}")


def _text_documents(texts: Iterable[Any], tags: Iterable[Any] | None) -> Iterator[Document]:
    absent = object()
    pairs: Iterable[tuple[Any, Any]] = (
        zip(texts, itertools.repeat(None))
        if tags is None
        else itertools.zip_longest(texts, tags, fillvalue=absent)
    )
    for number, (text, own) in enumerate(pairs):
        if text is absent or own is absent:
            raise InputError(f"There must be a tag for each text, and one of the two ends after {number:,}.")
        if tags is not None:
            own = checked_tags(
                [own] if isinstance(own, str) or not isinstance(own, Iterable) else own, number
            )
        if text is None or (isinstance(text, float) and text != text):
            text = []
        yield text if isinstance(text, str) else checked_tokens(text, number), own, number


def _read_table(table: Table, text: Sequence[str], tags: Sequence[str], reading: Reading) -> Iterator[Piece]:
    if table.delimiter not in (None, ","):
        _logger.info("Reading %s as a table split at %r.", table.name, table.delimiter)
    if table.columns:
        for name in tags:
            table.find(name)
        wanted = () if reading.tagged is False else tags
        yield from reading.documents(table_documents(table, text, wanted), table.place)
    if table.totals_line:
        message = f"{table.place(table.totals_line)} looks like a row of totals, and is read as a document."
        warnings.warn(f"{message} If it is one, remove it.", EmbeddingsWarning, stacklevel=2)
    if table.skipped:
        reading.skipped_rows += table.skipped
        message = f"Skipped {table.skipped:,} malformed rows. The first: {table.first_skipped}."
        warnings.warn(message, EmbeddingsWarning, stacklevel=2)


def _whole_files(files: Sequence[File], settings: ReadSettings, reading: Reading) -> Iterator[Document]:
    skipped = []
    for file in files:
        text = bytearray()
        try:
            for block in read_blocks(rewound(file.source), settings.encoding, settings.errors):
                text += block
                check_size(len(text), file.label)
        except InputError as error:
            if settings.on_error == "raise":
                raise
            skipped.append(str(error))
        else:
            yield text.decode(), [file.label], file.label
    if skipped:
        reading.skipped_rows += len(skipped)
        warnings.warn(
            f"Skipped {len(skipped):,} files. The first: {skipped[0]}", EmbeddingsWarning, stacklevel=2
        )


def _load_array(file: File, stream: io.BufferedReader, settings: ReadSettings) -> np.ndarray:
    if settings.text or settings.tags:
        raise SettingError(f"{stream.name} is an array, which has no columns. Leave out text= and tags=.")
    array: np.ndarray
    try:
        if is_plain_file(file.source):
            array = np.lib.format.open_memmap(file.source, "r")
        else:
            array = np.lib.format.read_array(io.BytesIO(stream.read()), allow_pickle=False)
    except (ValueError, EOFError) as error:
        raise InputError(f"{stream.name} is not a whole .npy file of numbers: {error}.") from error
    return checked_array(array, stream.name)
