"""From the rows of a table to documents, whether the table is a file or a DataFrame."""

import contextlib
import heapq
import itertools
import logging
from collections.abc import Generator, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from embeddings._messages import advice, setting
from embeddings._types import PathLike
from embeddings.corpus.lexicon import IdBlock
from embeddings.corpus.scanner import Document, Scanner, Source
from embeddings.errors import InputError
from embeddings.io.tables.cells import BadCellError, cell_tags, cell_text
from embeddings.io.tables.table import BATCH_ROWS, SAMPLE_ROWS, Row, Table, choose_text_column, word_count
from embeddings.io.tables.where import Conditions, RowChoice

if TYPE_CHECKING:
    from pandas import DataFrame

_logger = logging.getLogger(__name__)
_CELL_SAMPLE = 2000  # characters, so that one long cell does not speak for all
_WORDS_IN_A_NAME = 7  # a token may be the name of a product


class DocumentColumns(NamedTuple):
    """The columns that make a document."""

    text: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    guessed_text: tuple[str, ...] = ()  # where the user named none
    group_by: tuple[str, ...] = ()
    order_by: tuple[str, ...] = ()
    time_format: str | None = None
    where: Conditions = ()
    is_part: bool = False  # of a corpus in which `where` is known to match, though it may not here
    drops_marks: bool = False  # whether fastText's labels are taken out of lines even where no tags are read

    @property
    def named(self) -> tuple[str, ...]:
        """All that the user named."""
        return (*self.text, *self.tags, *self.group_by, *self.order_by, *(name for name, _ in self.where))

    def facts(self) -> dict[str, object]:
        return {"is_log": True} if self.group_by else {}

    def settled(self, table: Table) -> "DocumentColumns":
        """With the text column chosen. The first table's choice holds for all that follow."""
        if self.text or self.guessed_text or not table.columns:
            return self
        taken = self.named if self.group_by else self.tags
        return self._replace(guessed_text=(choose_text_column(table, taken),))


Tables = Generator[Table, None, None]  # each is open until the next


class RowReader:
    """One pass over the tables of a source. A filter and a log each span all of them."""

    def __init__(self, columns: DocumentColumns, scanner: Scanner, temp_dir: PathLike | None) -> None:
        self._columns, self._scanner = columns, scanner
        self._tags = () if scanner.tagged is False else columns.tags
        self._chosen = RowChoice(columns.where) if columns.where else None
        self._log = None
        if columns.group_by:
            from embeddings.corpus.sources.logs import Log  # which plain training never loads

            log = columns.group_by, columns.order_by, columns.time_format, self._tags
            self._log = Log(*log, scanner, temp_dir)

    def read(self, table: Table) -> Iterator[IdBlock]:
        """The rows of a log give no pieces until `finish`."""
        self._columns, scanner = self._columns.settled(table), self._scanner
        if table.delimiter not in (None, ","):
            _logger.info("Reading %s as a table split at %r.", table.name, table.delimiter)
        if table.columns:
            for name in self._columns.tags:
                table.find(name)
            text = self._columns.text or self._columns.guessed_text
            _check_sample(table, text, scanner, are_items=bool(self._log) and not scanner.refines_lists)
            if self._log:
                self._log.add(table, text, self._rows)
            else:
                documents = self._documents(table, text)
                numbered = documents if self._columns.tags else _numbered(documents, table)
                yield from scanner.documents(numbered, table.place)
        scanner.skipped_rows += table.skipped
        scanner.saw_marked_labels |= table.has_marked_labels
        table.warn_of_skipped()

    def finish(self, name: str) -> Iterator[IdBlock]:
        if self._chosen and not self._columns.is_part:
            self._chosen.report_unmatched(name)
        if self._log:
            yield from self._log.pieces()

    def _rows(self, table: Table, names: Sequence[str]) -> Iterator[Row]:
        columns = list(map(table.find, names))
        return self._chosen.rows(table, columns) if self._chosen else table.rows(columns)

    def _documents(self, table: Table, text: Sequence[str]) -> Iterator[Document]:
        tags, own = self._tags, None
        for number, cells in self._rows(table, [*text, *tags]):
            try:
                content = cells[0] if len(text) == 1 and type(cells[0]) is str else cell_text(cells, text)
                if tags:
                    own = list(itertools.chain.from_iterable(map(cell_tags, tags, cells[len(text) :])))
            except BadCellError as error:
                table.reject(number, str(error))
            else:
                yield content, own, number


class FrameTable(Table):
    """A pandas DataFrame. A named index counts as a column."""

    unit = "row"

    def __init__(self, frame: "DataFrame", on_error: str) -> None:
        super().__init__("the DataFrame", on_error)
        if any(name is not None and name not in frame.columns for name in frame.index.names):
            frame = frame.reset_index(allow_duplicates=True)
        self._frame = frame
        self.columns = [str(column) for column in frame.columns]
        opening = itertools.islice(self._rows(range(len(self.columns))), SAMPLE_ROWS)
        self.sample = [dict(zip(self.columns, cells, strict=True)) for _, cells in opening]

    def rows(self, columns: Sequence[str]) -> Iterator[Row]:
        return self._rows(self.positions(columns))

    def _rows(self, positions: Sequence[int]) -> Iterator[Row]:
        for start in range(0, len(self._frame), BATCH_ROWS):
            series = [self._frame.iloc[start : start + BATCH_ROWS, position] for position in positions]
            cells = [part.astype(object).where(part.notna(), None).tolist() for part in series]
            yield from enumerate(map(list, zip(*cells, strict=True)), start)


class Frame(Source):
    def __init__(
        self, frame: "DataFrame", columns: DocumentColumns, on_error: str, temp_dir: PathLike | None = None
    ) -> None:
        self.frame, self.columns, self.on_error, self.temp_dir = frame, columns, on_error, temp_dir

    def __str__(self) -> str:
        return "a pandas table"

    def facts(self) -> dict[str, object]:
        return self.columns.facts()

    def pieces(self, scanner: Scanner) -> Iterator[IdBlock]:
        rows = RowReader(self.columns, scanner, self.temp_dir)
        for table in self.tables():
            yield from rows.read(table)
        yield from rows.finish(str(self))

    def tables(self) -> Tables:
        yield FrameTable(self.frame, self.on_error)


class DaskFrame(Frame):
    """Without a cluster it is read here, a partition at a time."""

    def tables(self) -> Tables:
        for partition in self.frame.to_delayed():
            yield FrameTable(partition.compute(), self.on_error)


def frame_source(
    frame: "DataFrame", columns: DocumentColumns, on_error: str, temp_dir: PathLike | None = None
) -> Frame:
    """For a DataFrame or a Series, of pandas or Dask."""
    if not hasattr(frame, "columns"):
        frame = frame.to_frame(frame.name or "text")
        columns = columns._replace(text=columns.text or (str(frame.columns[0]),))
    if not hasattr(frame, "to_delayed"):
        return Frame(frame, columns, on_error, temp_dir)
    if not columns.text:  # one choice for all partitions
        columns = columns.settled(FrameTable(frame.to_delayed()[0].iloc[:SAMPLE_ROWS].compute(), on_error))
    return DaskFrame(frame, columns, on_error, temp_dir)


def columns_for_parts(tables: Tables, columns: DocumentColumns, name: str) -> DocumentColumns:
    """Settles what no one part of a corpus could: the column of text, and that `where` matches something.

    For that the tables are read until each wanted value has turned up.
    """
    is_checked = columns.is_part or not columns.where
    if is_checked and (columns.text or columns.guessed_text):
        return columns
    chosen = RowChoice(columns.where)
    with contextlib.closing(tables):
        for table in (table for table in tables if table.columns):
            columns = columns.settled(table)
            if is_checked or any(chosen.has_found_all for _ in chosen.rows(table, ())):
                break
        else:
            if not is_checked:
                chosen.report_unmatched(name)
    return columns._replace(is_part=True)


def _check_sample(table: Table, text: Sequence[str], scanner: Scanner, are_items: bool) -> None:
    for column in map(table.find, text):
        cells = [row.get(column) for row in table.sample]
        if cells and all(_is_nested(cell) for cell in cells):
            raise InputError(
                f"The column {column!r} of {table.name} holds nested records, such as {cells[0]!r:.60}. Name "
                f"a column of text with {setting('text', ...)}, or first write each text as a row. "
                + table.describe_columns()
            )
        texts = [cell[:_CELL_SAMPLE] for cell in cells if isinstance(cell, str)]
        tokens = [token for cell in cells if isinstance(cell, list) for token in cell[:10]]
        name = f"The column {column!r} of {table.name}"
        if are_items:
            fix = advice("pipeline=Pipeline()", "a pipeline step, such as --case lower")
            _refuse_whole_texts(texts, scanner, f"{name} holds", f"To split them into words, give {fix}.")
        else:
            scanner.check_prose("\n".join(text.replace("\n", " ") for text in texts), name)
        fix = "First join each list, or write each text as a row."
        _refuse_whole_texts(tokens, scanner, f"{name} holds lists of", fix)


def _refuse_whole_texts(tokens: list[Any], scanner: Scanner, opening: str, fix: str) -> None:
    if scanner.is_query or not scanner.rules.splits_at_whitespace:
        return
    if sum(map(word_count, tokens)) > _WORDS_IN_A_NAME * len(tokens):
        whole = advice("pipeline=Pipeline([Pattern('.+')])", "--token-pattern .+ --case keep")
        raise InputError(
            f"{opening} whole texts, and each, such as {tokens[0]!r:.60}, would be one token. {fix} "
            f"If they are long names, give {whole}."
        )


def _is_nested(cell: object) -> bool:
    return isinstance(cell, dict) or (
        isinstance(cell, list) and bool(cell) and isinstance(cell[0], dict | list)
    )


def _numbered(documents: Iterator[Document], table: Table) -> Iterator[Document]:
    """A skipped row stands as a blank document, so that later ones keep their numbers."""
    skipped = table.skipped_numbers
    for document in documents:
        while skipped and skipped[0] < document[-1]:
            yield [], None, heapq.heappop(skipped)
        yield document
    yield from (([], None, number) for number in sorted(skipped))
