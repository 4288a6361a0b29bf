"""From the rows of a table to documents."""

import datetime
import decimal
import logging
import numbers
import uuid
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from embeddings.corpus.tokenizing import Document
from embeddings.errors import EmbeddingsWarning, InputError
from embeddings.storage.keys import Key
from embeddings.storage.table import Table, loose_name

TEXT_NAMES = ("text", "body", "content", "document", "sentence", "tokens", "words", "review", "message")

_logger = logging.getLogger(__name__)


class _BadCellError(Exception):
    pass


def choose_text_column(table: Table, tags: Sequence[str]) -> str:
    """The one column with a usual name for text, or else the one that is far longer than any other."""
    taken = [table.find(name) for name in tags]
    lengths = {
        column: sum(_word_count(row.get(column)) for row in table.sample) / max(1, len(table.sample))
        for column in table.columns
        if column not in taken
    }
    named = [column for column in lengths if loose_name(column) in TEXT_NAMES]
    # A usual name does not settle it where another column is far longer: "review" may be a rating.
    named = [column for column in named if max(lengths.values()) <= max(3, 3 * lengths[column])]
    runner_up = sorted([0, 0, *lengths.values()])[-2]
    wordy = [column for column, length in lengths.items() if length > max(1, 4 * runner_up)]
    for choices in ([c for c in named if loose_name(c) == "text"], named, wordy, list(lengths)):
        if len(choices) == 1:
            _logger.info("Reading the column %r of %s as the text.", choices[0], table.name)
            if not named and table.may_have_second_header:
                warnings.warn(
                    f"The first row of {table.name} looks like a second header, and is read as a document. "
                    f"If it is one, name the column: text={table.sample[0].get(choices[0])!r} (--text).",
                    EmbeddingsWarning,
                    stacklevel=2,
                )
            return choices[0]
        if choices:
            break
    raise InputError(
        f"Which column of {table.name} holds the text? Name it with text= (--text). "
        + table.describe_columns()
    )


def table_documents(table: Table, text: Sequence[str], tags: Sequence[str]) -> Iterator[Document]:
    columns = [table.find(name) for name in (*text, *tags)]
    for number, cells in table.rows(columns):
        try:
            content = cells[0] if len(text) == 1 and type(cells[0]) is str else _content(cells, text)
            own = [
                key for name, cell in zip(tags, cells[len(text) :], strict=True) for key in _tags(name, cell)
            ]
        except _BadCellError as error:
            table.reject(number, str(error))
        else:
            yield content, own if tags else None, number


def _word_count(cell: Any) -> int:
    if isinstance(cell, str):
        # Chinese has no spaces to count, and three bytes to a character.
        return max(len(cell[:10_000].split()), (len(cell[:10_000].encode(errors="ignore")) - len(cell)) // 12)
    return len(cell) if isinstance(cell, list | tuple | np.ndarray) else 0


def _content(cells: list[Any], names: Sequence[str]) -> str | list[Any]:
    """Several columns make one document. A null is a blank, and a number is its digits."""
    parts: list[Any] = []
    for name, cell in zip(names, cells, strict=False):
        if isinstance(cell, np.ndarray | list | tuple | set | frozenset):
            parts.append(_token_list(name, cell))
        elif isinstance(cell, str | numbers.Real):
            parts.append(str(_whole(cell)) if cell == cell else "")
        elif cell is not None:
            raise _BadCellError(f"{name!r} holds {cell!r:.40}, which is neither text nor a list of tokens")
    if not any(isinstance(part, list) for part in parts):
        return "\n\n".join(parts) if parts else []
    if any(isinstance(part, str) and part for part in parts):
        raise _BadCellError("one column holds text and another holds tokens")
    return [token for part in parts for token in part]


def _token_list(name: str, cell: Any) -> list[Any]:
    tokens = cell.tolist() if isinstance(cell, np.ndarray) else cell
    tokens = sorted(tokens, key=str) if isinstance(tokens, set | frozenset) else list(tokens)
    if not set(map(type, tokens)) <= {str, int}:
        tokens = list(map(_whole, tokens))
        for token in tokens:
            if isinstance(token, bool) or not isinstance(token, str | numbers.Integral | None):
                raise _BadCellError(f"{name!r} holds the token {token!r:.40}, not a string or an integer")
    return tokens


def _tags(name: str, cell: Any) -> list[Key]:
    if isinstance(cell, np.ndarray | list | tuple):
        return [key for item in cell for key in _tags(name, item)]
    cell = _whole(cell.item() if isinstance(cell, np.generic) else cell)
    if isinstance(cell, bool):
        return [str(cell).lower()]
    if isinstance(cell, int):
        return [cell]
    if not isinstance(cell, str | float | decimal.Decimal | datetime.date | uuid.UUID | None):
        raise _BadCellError(f"{name!r} holds {cell!r:.40}, which cannot be a tag")
    if cell is None or cell != cell or not str(cell).strip():
        raise _BadCellError(f"the tag in {name!r} is empty")
    return [str(cell).strip()]


def _whole(cell: Any) -> Any:
    """A column of integers turns into floats once it has a null."""
    return int(cell) if isinstance(cell, float | np.floating) and float(cell).is_integer() else cell
