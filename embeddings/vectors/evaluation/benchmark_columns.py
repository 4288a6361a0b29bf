"""Finding the words and scores of a benchmark that is published as a table with other columns too."""

import contextlib
import csv
import logging
import math
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from embeddings._messages import warn
from embeddings._types import PathLike
from embeddings.errors import InputError
from embeddings.io.streams import source_name
from embeddings.io.tables.cells import ungrouped_number

NumberedLines = list[tuple[int, str]]
SEPARATORS = ("\t", ";", ",", "|", " ")

_SAMPLE_ROWS = 2000
_OPENING_LINES = 100
_HEADER_ROWS = 5
_WORD_NAME = re.compile(r"(?:w|word|wort|term|token|lemma|item|node|concept|verb|noun)([1-4a-d])|([a-d])")
_ANSWER_NAMES = ("target", "answer", "expected")
_CATEGORY_NAMES = ("type", "category", "section", "relation")
_SCORE_NAME = re.compile(
    r"(sim|score|mean|avg|average|human|gold|relatedness|rating|judg)(?!.*(sd|std|dev|assoc))"
)
_TAG = re.compile(r"[a-z]{1,2}|adj|adv|(noun|verb|adjective|adverb)s?", re.IGNORECASE)

logger = logging.getLogger(__name__)


class Picked(NamedTuple):
    """The items in some columns of a table, by line number."""

    items: dict[int, Any]
    top: int  # the last line above the data
    columns: str  # as a message calls them
    is_guess: bool
    categories: dict[int, str]

    def announce(self, path: PathLike) -> None:
        found = (
            f"Reading the columns {self.columns} of {source_name(path)}, "
            f"as in {next(iter(self.items.values()))!r:.100}."
        )
        if self.is_guess:
            warn(f"{found} If that is wrong, remove the other columns.")
        else:
            logger.info("%s", found)


def pairs_by_column(path: PathLike, lines: NumberedLines, delimiter: str | None) -> Picked | None:
    """None where the rows open with two words and their score, or where the columns cannot be told."""
    separators = [delimiter, *SEPARATORS] if delimiter else SEPARATORS
    opening = _Grid(lines[:_OPENING_LINES], separators)
    named = opening.named_words()
    if len(named) > 2 or (not named and 2 in opening.numbers and not opening.named_scores()):
        return None
    grid = _Grid(lines, separators)
    scores = [column for column in grid.numbers if column not in named and not grid.is_index(column)]
    words = named if len(named) == 2 else grid.likely_words(2)
    if not words:
        return None
    titled = [column for column in grid.named_scores() if column in scores and (named or column > words[1])]
    scores = titled or [column for column in scores if column > words[1]]
    if not scores or (columns := [*words, scores[0]]) == [0, 1, 2] or grid.may_split_decimals(scores[0]):
        return None

    if not titled:
        grid.refuse_rivals(path, scores)

    def as_pair(cells: list[str]) -> tuple[str, str, float] | None:
        score = ungrouped_number(cells[2])
        return (cells[0], cells[1], score) if score is not None and math.isfinite(score) else None

    return grid.pick(columns, as_pair, is_guess=not (named and titled))


def refuse_rival_scores(path: PathLike, lines: NumberedLines, separators: Sequence[str]) -> None:
    """For numbers after the third column, where no header says that the third is the score."""
    opening = _Grid(lines[:_OPENING_LINES], separators)
    # Read from the lines, since a header that numbers its judges does not pass for one.
    thirds = [cell for _, line in lines[:_HEADER_ROWS] for cell in _cells(line, opening.mark)[2:3]]
    if not any(_SCORE_NAME.match(_loose(cell)) for cell in thirds):
        opening.refuse_rivals(path, [column for column in opening.numbers if column >= 2])


def questions_by_column(lines: NumberedLines) -> Picked | None:
    """None where the rows are four words and no more, or where the columns cannot be told."""
    grid = _Grid(lines[:_OPENING_LINES], SEPARATORS)
    if len(grid.named_words()) != 4 and grid.width <= 4:
        return None
    grid = _Grid(lines, SEPARATORS)
    named = grid.named_words()
    words = named if len(named) == 4 else grid.likely_words(4)
    if not words:
        return None
    others = [column for column, name in enumerate(grid.names) if name in _CATEGORY_NAMES]
    others = others or [column for column in grid.texts if column not in words]
    return grid.pick(words, tuple, len(named) != 4, others[0] if len(others) == 1 else None)


class _Grid:
    """Lines as cells that keep their places, and what each column mostly holds."""

    def __init__(self, lines: NumberedLines, separators: Sequence[str]) -> None:
        filled = [
            sum(len(_cells(line, mark)) > 2 for _, line in lines[:_OPENING_LINES]) for mark in separators
        ]
        self.mark = next(m for m, count in zip(separators, filled, strict=True) if 2 * count >= max(filled))
        rows = [(number, _cells(line, self.mark)) for number, line in lines]
        widths = sorted(len(cells) for _, cells in rows if len(cells) > 2)
        self.width = widths[(len(widths) - 1) // 2] if widths else 0
        first = next((n for n, (_, cells) in enumerate(rows) if sum(map(bool, cells)) > 2), 0)
        self._top, self._rows = rows[first - 1][0] if first else 0, rows[first:]
        self._header: list[str] = []
        self._survey()
        for place, (number, cells) in enumerate(self._rows[:_HEADER_ROWS]):
            if self._is_header(cells):
                # R leaves out the cell above its row names.
                self._header = [""] * (len(cells) + 1 == self.width and self.is_index(0, place + 1)) + cells
                self._top, self._rows = number, self._rows[place + 1 :]
                self._survey()
                break
        self.names = list(map(_loose, self._header))

    def named_words(self) -> list[int]:
        """The columns whose names count them off, as word1 and word2 do, and then an analogy's answer."""
        return _counted_off(self.names)

    def named_scores(self) -> list[int]:
        return [column for column, name in enumerate(self.names) if _SCORE_NAME.match(name)]

    def likely_words(self, count: int) -> list[int]:
        """The columns of text, less those of parts of speech, of sentences, and of a few categories."""
        columns = self.texts
        if len(columns) > count:
            columns = [c for c in columns if not all(map(_TAG.fullmatch, self._sample[c]))]
            columns = [c for c in columns if not _mostly(self._sample[c], lambda cell: len(cell.split()) > 4)]
        if len(columns) > count:
            variety = {column: len(set(self._sample[column])) for column in columns}
            ranked = sorted(columns, key=variety.__getitem__, reverse=True)
            if 2 * variety[ranked[count]] <= variety[ranked[count - 1]]:
                columns = sorted(ranked[:count])
        return columns if len(columns) == count else []

    def is_index(self, column: int, start: int = 0) -> bool:
        cells = [row[column] for _, row in self._rows[start:_SAMPLE_ROWS] if len(row) > column]
        if len(cells) < 2 or not all(cell.isdecimal() and len(cell) < 19 for cell in cells):
            return False
        return column == 0 or list(map(int, cells)) == list(range(int(cells[0]), int(cells[0]) + len(cells)))

    def refuse_rivals(self, path: PathLike, scores: list[int]) -> None:
        """Of several unnamed columns, the first is the score only as a mean before whole marks."""
        if len(scores) < 2:
            return
        first, *others = ([ungrouped_number(cell) or 0 for cell in self._sample[c]] for c in scores)
        marks = [number for column in others for number in column]
        if not (any(number % 1 for number in first) and _mostly(marks, lambda number: number % 1 == 0)):
            raise InputError(
                f"The columns {scores[0] + 1} and {scores[1] + 1} of {source_name(path)} could each be the "
                "score. Add a header that names the right one 'score', or remove the others."
            )

    def may_split_decimals(self, column: int) -> bool:
        """As in a,b,N,7,35, unless a header accounts for every cell."""
        cells = [cell.lstrip("-") for part in self._sample[column : column + 2] for cell in part]
        is_split = self.mark == "," and column + 1 in self.numbers and all(map(str.isdigit, cells))
        return is_split and len(self._header) != self.width

    def pick(
        self,
        columns: list[int],
        parse: Callable[[list[str]], Any],
        is_guess: bool,
        category: int | None = None,
    ) -> Picked | None:
        items, categories = {}, {}
        # In a row of another length the cells have shifted, unless most are so, with a cell for each judge.
        is_regular = _mostly([len(cells) for _, cells in self._rows], lambda length: length == self.width)
        for number, cells in self._rows:
            fits = len(cells) == self.width if is_regular and self.mark != "\t" else len(cells) > max(columns)
            chosen = [cells[column] for column in columns] if fits and len(cells) > max(columns) else [""]
            if all(chosen) and (item := parse(chosen)) and cells != self._header:
                items[number] = item
                if category is not None:
                    categories[number] = "".join(cells[category : category + 1])
        names = [repr(self._header[c]) if any(self._header[c : c + 1]) else str(c + 1) for c in columns]
        return Picked(items, self._top, ", ".join(names), is_guess, categories) if items else None

    def _survey(self) -> None:
        rows = self._rows[:: len(self._rows) // _SAMPLE_ROWS + 1]
        self._sample: list[list[str]] = [[] for _ in range(self.width)]
        for _, cells in rows:
            for column, cell in zip(self._sample, cells, strict=False):
                column += [cell] if cell else []
        filled = [column for column, cells in enumerate(self._sample) if 2 * len(cells) > len(rows)]
        self.numbers = [column for column in filled if _mostly(self._sample[column], _is_number)]
        self.texts = [column for column in filled if column not in self.numbers]

    def _is_header(self, cells: list[str]) -> bool:
        if len(cells) + 1 < min(self.width, 5) or any(map(_is_number, cells[1:4])):
            return False
        names = list(map(_loose, cells))
        # Single letters may as well be words.
        is_named = len(_counted_off(names)) > 1 and not {"a", "b"} <= set(names)
        below = [_loose(cell) for _, row in self._rows[:50] if row != cells for cell in row]
        if is_named and not self.numbers:  # the words themselves may be w1, w2, ...
            is_named = not _mostly(below, lambda cell: cell.rstrip("0123456789") == names[0][:-1])
        is_first = cells is self._rows[0][1]
        has_no_number = bool(self.numbers) and not any(map(_is_number, cells))
        return is_named or (is_first and has_no_number)


def _counted_off(names: list[str]) -> list[int]:
    columns: list[int] = []
    for column, name in enumerate(names):
        match, due = _WORD_NAME.fullmatch(name), len(columns)
        if due < 4 and match and (match[1] or match[2]) in ("1234"[due], "abcd"[due]):
            columns.append(column)
    if len(columns) == 3:
        columns += [column for column, name in enumerate(names) if name in _ANSWER_NAMES][:1]
    return columns if len(columns) > 1 else []


def _cells(line: str, mark: str) -> list[str]:
    cells = line.split(None if mark == " " else mark)
    if '"' in line and len(mark) == 1:
        with contextlib.suppress(csv.Error):  # a stray quote is part of its cell
            cells = next(csv.reader([line.strip(" ")], delimiter=mark, strict=True, skipinitialspace=True))
    while cells and not cells[-1].strip():
        cells.pop()
    return [cell.strip() for cell in cells]


def _loose(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).casefold()


def _is_number(cell: str) -> bool:
    return ungrouped_number(cell) is not None


def _mostly(items: Sequence[Any], test: Callable[[Any], bool]) -> bool:
    return 2 * sum(map(test, items)) > len(items)
