"""From the rows of a table to documents, whether the table is a file or a DataFrame."""

import contextlib
import functools
import heapq
import logging
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Any, NamedTuple

from embeddings._messages import advice
from embeddings._types import PathLike
from embeddings.corpus.lexicon import IdBlock
from embeddings.corpus.reading import Source
from embeddings.corpus.scanner import Document, Scanner
from embeddings.errors import InputError
from embeddings.io.tables.cells import BadCellError, cell_tags, cell_text
from embeddings.io.tables.records import FrameTable
from embeddings.io.tables.table import SAMPLE_ROWS, Row, Table, choose_text_column, word_count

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
    where: tuple[tuple[str, tuple[str, ...]], ...] = ()  # each column, with the values that it may have
    is_part: bool = False  # of a corpus in which `where` is known to match, though it may not here

    @property
    def named(self) -> tuple[str, ...]:
        """All that the user named."""
        return (*self.text, *self.tags, *self.group_by, *self.order_by, *(name for name, _ in self.where))

    def settled(self, table: Table) -> "DocumentColumns":
        """With the text column chosen. The first table's choice holds for all that follow."""
        if self.text or self.guessed_text or not table.columns:
            return self
        taken = self.named if self.group_by else self.tags
        return self._replace(guessed_text=(choose_text_column(table, taken),))


# Each is open until the next, and has its columns settled.
Tables = Generator[tuple[Table, DocumentColumns], None, None]
_RowsOf = Callable[[list[str]], Iterator[Row]]


class Frame(Source):
    temp_dir: PathLike | None = None

    def __init__(
        self, frame: Any, columns: DocumentColumns, on_error: str, temp_dir: PathLike | None = None
    ) -> None:
        self.frame, self.columns, self.on_error, self.temp_dir = frame, columns, on_error, temp_dir

    def __str__(self) -> str:
        return "a pandas table"

    def pieces(self, scanner: Scanner) -> Iterator[IdBlock]:
        return pieces_of_tables(self.tables(), self.columns, scanner, str(self), self.temp_dir)

    def tables(self) -> Tables:
        table = FrameTable(self.frame, self.on_error)
        yield table, self.columns.settled(table)


class DaskFrame(Frame):
    """Without a cluster it is read here, a partition at a time."""

    def tables(self) -> Tables:
        for partition in self.frame.to_delayed():
            yield from Frame(partition.compute(), self.columns, self.on_error).tables()


def frame_source(
    frame: Any, columns: DocumentColumns, on_error: str, temp_dir: PathLike | None = None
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


def pieces_of_tables(
    tables: Tables, columns: DocumentColumns, scanner: Scanner, name: str, temp_dir: PathLike | None
) -> Iterator[IdBlock]:
    """A filter and a log each span all the tables. Their modules are loaded only for those who use them."""
    chosen = log = None
    if columns.where:
        from embeddings.io.tables.where import RowChoice

        chosen = RowChoice(columns.where)
    if columns.group_by:
        from embeddings.corpus.sources.logs import Log

        tags = () if scanner.tagged is False else columns.tags
        log = Log(columns.group_by, columns.order_by, tags, scanner, temp_dir)
    with contextlib.closing(tables):
        for table, settled in tables:
            rows_of = functools.partial(chosen.rows, table) if chosen else table.rows
            yield from table_pieces(table, settled, scanner, rows_of, log.add if log else None)
    if chosen and not columns.is_part:
        chosen.report_unmatched(name)
    if log:
        yield from log.pieces()


def columns_for_parts(tables: Tables, columns: DocumentColumns, name: str) -> DocumentColumns:
    """No one part can tell that `where` matches nothing, so the whole is read until each value turns up."""
    if not columns.where or columns.is_part:
        return columns
    from embeddings.io.tables.where import RowChoice

    chosen = RowChoice(columns.where)
    with contextlib.closing(tables):
        rows = (row for table, _ in tables if table.columns for row in chosen.rows(table, ()))
        if not any(chosen.has_found_all for _ in rows):
            chosen.report_unmatched(name)
    return columns._replace(is_part=True)


def table_pieces(
    table: Table,
    columns: DocumentColumns,
    scanner: Scanner,
    rows_of: _RowsOf,
    add_to_log: Callable[[Table, Sequence[str], _RowsOf], None] | None = None,
) -> Iterator[IdBlock]:
    """`columns` must be settled. The rows of a log go to it, and give no pieces yet."""
    if table.delimiter not in (None, ","):
        _logger.info("Reading %s as a table split at %r.", table.name, table.delimiter)
    if table.columns:
        for name in columns.tags:
            table.find(name)
        text, tags = columns.text or columns.guessed_text, () if scanner.tagged is False else columns.tags
        _check_sample(table, text, scanner, are_items=bool(add_to_log) and not scanner.refines_lists)
        if add_to_log:
            add_to_log(table, text, rows_of)
        else:
            documents = _documents(table, text, tags, rows_of)
            yield from scanner.documents(
                documents if columns.tags else _numbered(documents, table), table.place
            )
    scanner.skipped_rows += table.skipped
    table.warn_of_skipped()


def _check_sample(table: Table, text: Sequence[str], scanner: Scanner, are_items: bool) -> None:
    for column in map(table.find, text):
        cells = [row.get(column) for row in table.sample]
        if cells and all(_is_nested(cell) for cell in cells):
            raise InputError(
                f"The column {column!r} of {table.name} holds nested records, such as {cells[0]!r:.60}. Name "
                f"a column of text with text=, or first write each text as a row. {table.describe_columns()}"
            )
        texts = [cell[:_CELL_SAMPLE] for cell in cells if isinstance(cell, str)]
        tokens = [token for cell in cells if isinstance(cell, list) for token in cell[:10]]
        name = f"The column {column!r} of {table.name}"
        if are_items:
            mend = advice("pipeline=Pipeline()", "a pipeline step, such as --case lower")
            _refuse_whole_texts(texts, scanner, f"{name} holds", f"To split them into words, give {mend}.")
        else:
            scanner.check_prose("\n".join(text.replace("\n", " ") for text in texts), name)
        mend = "First join each list, or write each text as a row."
        _refuse_whole_texts(tokens, scanner, f"{name} holds lists of", mend)


def _refuse_whole_texts(tokens: list[Any], scanner: Scanner, opening: str, mend: str) -> None:
    if scanner.is_query or not scanner.rules.splits_at_whitespace:
        return
    if sum(map(word_count, tokens)) > _WORDS_IN_A_NAME * len(tokens):
        whole = advice("pipeline=Pipeline([Pattern('.+')])", "--token-pattern .+ --case keep")
        raise InputError(
            f"{opening} whole texts, and each, such as {tokens[0]!r:.60}, would be one token. {mend} "
            f"If they are long names, give {whole}."
        )


def _is_nested(cell: Any) -> bool:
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


def _documents(
    table: Table, text: Sequence[str], tags: Sequence[str], rows_of: _RowsOf
) -> Iterator[Document]:
    for number, cells in rows_of([table.find(name) for name in (*text, *tags)]):
        try:
            content = cells[0] if len(text) == 1 and type(cells[0]) is str else cell_text(cells, text)
            tag_cells = zip(tags, cells[len(text) :], strict=True)
            own = [key for name, cell in tag_cells for key in cell_tags(name, cell)]
        except BadCellError as error:
            table.reject(number, str(error))
        else:
            yield content, own if tags else None, number
