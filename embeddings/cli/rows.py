"""The rows that fit, score and regress work on: numbers or embedded texts, a batch at a time."""

import argparse
import contextlib
import itertools
import logging
import re
import reprlib
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from embeddings.cli.table_options import table_settings
from embeddings.errors import EmbeddingsWarning, InputError
from embeddings.scoring.matrix_files import NPY_OPENING, ArrayTable, Batch, NumberReader, open_numbers
from embeddings.storage.decoding import evident_encoding, read_lines
from embeddings.storage.streams import is_local_file, open_bytes
from embeddings.storage.table import SAMPLE_ROWS, Row, Table, loose_name
from embeddings.storage.tables import open_table, table_format

logger = logging.getLogger(__name__)

_BATCH_TEXTS, _BATCH_CHARACTERS = 8192, 8_000_000
_LABEL_MARK = "__label__"
_LABELLED_LINE = re.compile(rf"\s*{_LABEL_MARK}(\S+)(.*)", re.DOTALL)


class Rows:
    """A table with its columns settled: `sources` give the matrix, and `beside` are read along with them."""

    def __init__(
        self, reader: NumberReader, sources: list[str], beside: list[str], embed: Any = None
    ) -> None:
        self.reader, self.table = reader, reader.table
        self.sources, self._beside, self._embed = sources, beside, embed

    @property
    def names(self) -> list[str] | None:
        return self.reader.names(self.sources) if self.reader.has_names and self._embed is None else None

    def batches(self) -> Iterator[Batch]:
        yield from self._texts() if self._embed else self.reader.batches(self.sources, self._beside)
        if self.table.skipped:
            message = f"Skipped {self.table.skipped:,} malformed rows. The first: {self.table.first_skipped}."
            warnings.warn(message, EmbeddingsWarning, stacklevel=2)

    def whole(self) -> Batch:
        batches = list(self.batches())
        if not batches:
            raise InputError(f"{self.table.name} has no rows.")
        cells = {name: [cell for batch in batches for cell in batch.cells[name]] for name in self._beside}
        return Batch(
            np.vstack([b.matrix for b in batches]), [line for b in batches for line in b.lines], cells
        )

    def cells(self, batch: Batch, name: str) -> list[Any]:
        return batch.cells[self.table.find(name)]

    def numbers(self, batch: Batch, name: str, wanted: Any = None) -> np.ndarray:
        """A column as numbers; 0 in the rows where `wanted` is false."""
        rows = zip(
            self.cells(batch, name),
            batch.lines,
            [True] * len(batch.lines) if wanted is None else wanted,
            strict=True,
        )
        column = self.table.find(name)
        return np.array([self.reader.number(cell, column, line) if use else 0.0 for cell, line, use in rows])

    def labels(self, batch: Batch, name: str) -> list[str]:
        """A column as text, spelled alike whichever format held it. A missing label is empty."""
        for cell, line in zip(cells := self.cells(batch, name), batch.lines, strict=True):
            if isinstance(cell, list | dict):
                raise InputError(f"{self.table.place(line)}: {reprlib.repr(cell)} is not one label.")
        return [label_text(cell) for cell in cells]

    def weights(self, batch: Batch, name: str | None) -> np.ndarray:
        weights = np.ones(len(batch.lines)) if name is None else self.numbers(batch, name)
        if (weights < 0).any():
            raise InputError(
                f"{self.table.place(batch.lines[int(weights.argmin())])}: a weight cannot be negative."
            )
        return weights

    def _texts(self) -> Iterator[Batch]:
        count, rows = len(self.sources), self.table.rows([*self.sources, *self._beside])
        while True:
            taken, texts, size = [], [], 0
            for line, cells in rows:
                taken.append((line, cells[count:]))
                texts.append(self._text(line, cells[:count]))
                size += len(texts[-1])
                if len(texts) == _BATCH_TEXTS or size > _BATCH_CHARACTERS:
                    break
            if not taken:
                return
            beside = {name: [cells[at] for _, cells in taken] for at, name in enumerate(self._beside)}
            yield Batch(self._embed(texts), [line for line, _ in taken], beside)

    def _text(self, line: int, cells: list[Any]) -> Any:
        if len(cells) == 1 and isinstance(cells[0], list):
            return cells[0]  # tokens
        if any(isinstance(cell, list | dict | bytes) for cell in cells):
            raise InputError(
                f"{self.table.place(line)}: {reprlib.repr(cells)} is neither text nor a token list."
            )
        return "\n\n".join(str(cell) for cell in cells if cell is not None)


@contextlib.contextmanager
def number_rows(
    path: str, arguments: argparse.Namespace, names: Sequence[str] | None, beside: Sequence[str | None]
) -> Iterator[Rows]:
    """The columns of `names`, or else every numeric one that is not read `beside`."""
    given = [name for name in beside if name]
    with open_numbers(path, [*given, *(names or ())], **table_settings(arguments)) as reader:
        if not reader.table.columns:
            raise InputError(f"{reader.table.name} has no rows.")
        others = list(dict.fromkeys(map(reader.table.find, given)))
        sources = reader.select(names, others)
        if names is None and reader.has_names:  # a column of ids among them would otherwise go unnoticed
            logger.info("Taking the numbers from the columns %s.", reprlib.repr(sources))
        yield Rows(reader, sources, others)


@contextlib.contextmanager
def text_rows(
    arguments: argparse.Namespace,
    embed: Callable[[Sequence[Any]], np.ndarray],
    beside: Sequence[str | None],
    usual: Sequence[str] = (),
) -> Iterator[Rows]:
    """The texts of a table or of plain lines. `usual` columns are taken where --text names none."""
    from embeddings.corpus.columns import TEXT_NAMES, choose_text_column

    settings, text, given = table_settings(arguments), arguments.text or [], [name for name in beside if name]
    hints = [*TEXT_NAMES, *usual]
    with contextlib.ExitStack() as stack:
        stream = stack.enter_context(open_bytes(arguments.data))
        head = stream.peek()
        is_marked = _LABELLED_LINE.match(
            head[:999].decode(evident_encoding(head) or "utf-8", "ignore").lstrip("\ufeff")
        )
        is_table = text or given or settings.keys() & {"delimiter", "header"}
        table: Table
        if is_marked or not (is_table or table_format(arguments.data, head, hints)):
            lines = read_lines(stream, arguments.encoding, arguments.errors)
            table = _Lines(lines, stream.name, arguments.on_error, bool(is_marked))
        else:
            table = stack.enter_context(
                open_table(arguments.data, wanted=[*text, *given], hints=hints, stream=stream, **settings)
            )
        if not table.columns:
            raise InputError(f"{table.name} has no rows.")
        others = list(dict.fromkeys(map(table.find, given)))
        text = text or (
            usual if usual and set(usual) <= set(table.columns) else [choose_text_column(table, others)]
        )
        yield Rows(NumberReader(table), [table.find(name) for name in text], others, embed)


@contextlib.contextmanager
def line_rows(path: str, arguments: argparse.Namespace) -> Iterator[Rows]:
    """A file of one column without a header: a value a line, or a .npy array."""
    with open_bytes(path) as stream:
        table: Table
        if stream.peek().startswith(NPY_OPENING):
            table = ArrayTable(path, stream)
        else:
            table = _Lines(
                read_lines(stream, arguments.encoding, arguments.errors), stream.name, "raise", False
            )
        if len(table.columns) != 1:
            raise InputError(f"{table.name} has {len(table.columns):,} columns, and must have one.")
        yield Rows(NumberReader(table), [], table.columns)


def inferred_columns(
    path: str, arguments: argparse.Namespace, text_columns: Sequence[str]
) -> list[str] | None:
    """Where a file that `embeddings infer` wrote has its vectors: [] for an array, None for another file."""
    if not is_local_file(path):  # a pipe can be read only once
        return None
    with open_bytes(path) as stream:
        head = stream.peek()
    if head.startswith(NPY_OPENING):
        return []
    if not (b"vector" in head or head.startswith(b"PAR1")) or not table_format(path, head, ["vector_0"]):
        return None
    with open_table(path, hints=["vector_0"], **table_settings(arguments)) as table:
        # Vectors that stand beside their texts may have come from any model.
        if any(loose_name(column) in map(loose_name, text_columns) for column in table.columns):
            return None
        return [column for column in table.columns if re.fullmatch(r"vector(_[0-9]+)?", column)] or None


def label_text(cell: Any) -> str:
    if cell is None or cell != cell:
        return ""
    text = str(cell).strip()
    # Spreadsheets write TRUE for true, and a column of integers turns into floats once it has a gap.
    return text.lower() if text.lower() in ("true", "false") else re.sub(r"^(-?\d+)\.0$", r"\1", text)


class _Lines(Table):
    """A text a line, as the column "text". fastText's `__label__NAME` at its start gives "label"."""

    def __init__(self, lines: Iterator[str], name: str, on_error: str, is_marked: bool) -> None:
        super().__init__(name, on_error)
        self.columns = ["label", "text"] if is_marked else ["text"]
        records = self._marked(lines) if is_marked else ((n, {"text": x}) for n, x in enumerate(lines, 1))
        opening = list(itertools.islice(records, SAMPLE_ROWS))
        self.sample = [record for _, record in opening]
        self._records = itertools.chain(opening, records)

    def rows(self, columns: Sequence[str]) -> Iterator[Row]:
        return ((number, [record[column] for column in columns]) for number, record in self._records)

    def _marked(self, lines: Iterator[str]) -> Iterator[tuple[int, dict[str, str]]]:
        for number, line in enumerate(lines, 1):
            label, text = parts.groups() if (parts := _LABELLED_LINE.match(line)) else ("", line)
            if _LABEL_MARK in text:
                self.reject(number, "a line may have one label, at its start")
            elif line.strip():
                yield number, {"label": label, "text": text}
