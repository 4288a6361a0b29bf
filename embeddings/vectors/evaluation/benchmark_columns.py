"""Finding the words and scores of an evaluation set, which may be published with other columns too."""

import logging
import math
import re
from collections.abc import Callable, Sequence
from typing import TypeVar

from embeddings._messages import warn
from embeddings.errors import InputError
from embeddings.io.tables.numerals import readings
from embeddings.io.tables.splitting import DELIMITERS, SPACES, Dialect, NumberedCells, Split
from embeddings.io.tables.table import SAMPLE_ROWS
from embeddings.vectors.evaluation.analogies import Question

NumberedLines = list[tuple[int, str]]
_Item = TypeVar("_Item")

_TITLE_ROWS, _SURVEYED_ROWS = 30, 2000
_WORD_NAME = re.compile(r"(?:w|word|wort|term|token|lemma|item|node|concept|verb|noun)([1-4a-d])|([a-d])")
_ANSWER_NAMES = ("target", "answer", "expected")
_CATEGORY_NAMES = ("type", "category", "section", "relation")
_SCORE_NAME = re.compile(
    r"(sim|score|mean|avg|average|human|gold|relatedness|rating|judg)(?!.*(sd|std|dev|assoc))"
)
_TAG = re.compile(r"[a-z]{1,2}|adj|adv|(noun|verb|adjective|adverb)s?", re.IGNORECASE)

logger = logging.getLogger(__name__)


class Grid:
    """A set's lines as cells: its header if it has one, its rows, and what each column mostly holds."""

    def __init__(self, name: str, lines: NumberedLines, delimiter: str | None = None) -> None:
        self.name = name
        dialects = map(Dialect, [*([delimiter] if delimiter else ()), *DELIMITERS, SPACES])
        sample = lines[:SAMPLE_ROWS]
        splits = (Split.of(each, [(n, each.cells(line)) for n, line in sample], 3) for each in dialects)
        dialect = max(splits, key=lambda split: split.merit).dialect
        self._delimiter = dialect.delimiter
        self.rows = [(number, list(map(str.strip, dialect.cells(line)))) for number, line in lines]
        filled = [(number, list(filter(None, cells))) for number, cells in self.rows]
        if _mostly(filled, lambda row: len(row[1]) == 3):
            self.rows = filled  # with no column to spare, empty cells are only padding
        self._survey(self.rows[min(5, len(self.rows) // 2) :])  # past a likely header
        self._header, self.rows = self._split_off_header()
        self._survey(self.rows)
        if len(self._header) + 1 == self._width and self._is_index(0):  # R has no name for its row names
            self._header.insert(0, "")
        self._names = list(map(_loose, self._header))
        self._named_words = _counted_off(self._names)

    @property
    def holds_pairs(self) -> bool:
        return len(self._named_words) == 2 or (not self._named_words and bool(self._scores()))

    def pairs(self) -> dict[int, tuple[str, str, float]]:
        """By line, of the rows that hold one."""
        scores = self._scores()
        titled = [column for column in scores if self._is_titled_score(column)]
        words = self._named_words or ([0, 1] if (titled or scores)[:1] == [2] else self._likely_words(2))
        if len(words) != 2 or not scores:
            return {}
        scores = titled[:1] or [column for column in scores if column > max(words)] or scores
        self._refuse_rivals(scores)
        pairs = {}
        for number, cells in self._picked([*words, scores[0]], is_guess=not (self._named_words and titled)):
            score = _number(cells[scores[0]])
            if score is not None and not self._splits_decimals(cells, scores[0]):
                pairs[number] = (cells[words[0]], cells[words[1]], score)
        return pairs

    def questions(self) -> dict[int, tuple[Question, str | None]]:
        """By line: the four words, and their category if a column gives one."""
        words = self._named_words if len(self._named_words) == 4 else []
        words = words or ([0, 1, 2, 3] if self._width == 4 else self._likely_words(4))
        others = [column for column, name in enumerate(self._names) if name in _CATEGORY_NAMES]
        others = others or [column for column in self._texts if column not in words]
        questions = {}
        for number, cells in self._picked(words, is_guess=not self._named_words) if words else ():
            if self._width > 4 or not any(cells[4:]):
                category = cells[others[0]] if len(others) == 1 and len(cells) > others[0] else None
                a, b, c, answer = (cells[column] for column in words)
                questions[number] = (a, b, c, answer), category
        return questions

    def _picked(self, columns: list[int], is_guess: bool) -> list[NumberedCells]:
        """The rows in which these columns are filled. Any but the first columns are announced."""
        are_first = columns == list(range(len(columns)))
        # In a row of another length the cells have shifted, unless most are so, with a cell for each judge.
        is_regular = _mostly(self.rows, lambda row: len(row[1]) == self._width)
        may_vary = are_first or self._delimiter == "\t" or not is_regular
        rows = [
            (number, cells)
            for number, cells in self.rows
            if (len(cells) > max(columns) if may_vary else len(cells) == self._width > max(columns))
            and all(cells[column] for column in columns)
        ]
        if rows and not are_first:
            names = [repr(self._header[c]) if any(self._header[c : c + 1]) else str(c + 1) for c in columns]
            example = tuple(rows[0][1][column] for column in columns)
            found = f"Reading the columns {', '.join(names)} of {self.name}, as in {example!r:.100}."
            if is_guess:
                warn(f"{found} If that is wrong, remove the other columns.")
            else:
                logger.info("%s", found)
        return rows

    def _survey(self, numbered: list[NumberedCells]) -> None:
        rows = [cells for _, cells in numbered[:: len(numbered) // _SURVEYED_ROWS + 1] if len(cells) > 2]
        self._width = sorted(map(len, rows))[(len(rows) - 1) // 2] if rows else 0
        self._sample = [[row[c] for row in rows if any(row[c : c + 1])] for c in range(self._width)]
        filled = [column for column, cells in enumerate(self._sample) if 2 * len(cells) > len(rows)]
        self._texts = [c for c in filled if _mostly(self._sample[c], lambda cell: _number(cell) is None)]
        self._numbers = sorted(set(filled) - set(self._texts))

    def _split_off_header(self) -> tuple[list[str], list[NumberedCells]]:
        """The first row that names its columns, or else a full one above the numbers. Titles go with it."""
        full = [at for at, (_, cells) in enumerate(self.rows[:_TITLE_ROWS]) if sum(map(bool, cells)) > 2]
        above = []
        for at in full if self._numbers else full[:5]:
            cells = self.rows[at][1]
            if self._names_columns(cells):
                above = [at]
                break
            if any(_number(cell) is not None for c in self._numbers for cell in cells[c : c + 1]):
                break
            above += [at] if self._numbers else []
        if not above:
            return [], self.rows[full[0] if full and self._numbers else 0 :]
        # What follows a header is a faulty row. But spaces make a full row of a title too.
        at = above[-1 if self._delimiter == SPACES else 0]
        header = self.rows[at][1]
        return list(header), [row for row in self.rows[at + 1 :] if row[1] != header]

    def _names_columns(self, cells: list[str]) -> bool:
        names = list(map(_loose, cells))
        if self._numbers:
            titles = [names[c] for c in self._numbers if any(cells[c : c + 1]) and _number(cells[c]) is None]
            return any(map(_SCORE_NAME.match, titles)) or bool(titles and _counted_off(names))
        # The words themselves may be a, b, ... or w1, w2, ...
        words = _counted_off(names)
        stem = names[words[0]][:-1] if words else ""
        below = [_loose(cell) for _, row in self.rows[:50] if row != cells for cell in row]
        return bool(stem) and not _mostly(below, lambda cell: cell.rstrip("0123456789") == stem)

    def _scores(self) -> list[int]:
        """The columns that could hold a pair's score. The first two never do if the third holds numbers."""
        columns = [column for column in self._numbers if column not in self._named_words]
        if 2 in columns and not (self._named_words or any(map(self._is_titled_score, columns))):
            return [column for column in columns if column >= 2]
        return [c for c in columns if self._is_titled_score(c) or self._width == 3 or not self._is_index(c)]

    def _is_titled_score(self, column: int) -> bool:
        return any(map(_SCORE_NAME.match, self._names[column : column + 1]))

    def _likely_words(self, count: int) -> list[int]:
        """The columns of text, less those of parts of speech, of sentences, and of a few categories."""
        columns = self._texts
        if len(columns) > count:
            columns = [c for c in columns if not all(map(_TAG.fullmatch, self._sample[c]))]
            columns = [c for c in columns if not _mostly(self._sample[c], lambda cell: len(cell.split()) > 4)]
        if len(columns) > count:
            variety = {column: len(set(self._sample[column])) for column in columns}
            ranked = sorted(columns, key=variety.__getitem__, reverse=True)
            if 2 * variety[ranked[count]] <= variety[ranked[count - 1]]:
                columns = sorted(ranked[:count])
        return columns if len(columns) == count else []

    def _is_index(self, column: int) -> bool:
        cells = [row[column] for _, row in self.rows[:SAMPLE_ROWS] if len(row) > max(2, column)]
        if len(cells) < 2 or not all(cell.isdecimal() and len(cell) < 19 for cell in cells):
            return False
        return column == 0 or list(map(int, cells)) == list(range(int(cells[0]), int(cells[0]) + len(cells)))

    def _refuse_rivals(self, scores: list[int]) -> None:
        """Of several unnamed columns, the first is the score only as a mean before whole marks."""
        first, *others = ([_number(cell) or 0 for cell in self._sample[c]] for c in scores)
        marks = [number for column in others for number in column]
        if others and not (any(number % 1 for number in first) and _mostly(marks, lambda n: n % 1 == 0)):
            raise InputError(
                f"The columns {scores[0] + 1} and {scores[1] + 1} of {self.name} could each be the score. "
                "Add a header that names the right one 'score', or keep only two words and a score."
            )

    def _splits_decimals(self, cells: list[str], score: int) -> bool:
        """As in a,b,7,35, where the row is longer than the header or the other rows."""
        if self._delimiter != "," or len(cells) <= (len(self._header) or self._width):
            return False
        return all(cell.lstrip("-").isdigit() for cell in cells[score : score + 2])


def _counted_off(names: list[str]) -> list[int]:
    """The columns that are named as word1 and word2 are, in that order, and then an analogy's answer."""
    places: dict[int, int] = {}
    answers = []
    for column, name in enumerate(names):
        if match := _WORD_NAME.fullmatch(name):
            places.setdefault("1234abcd".index(match[1] or match[2]) % 4, column)
        elif name in _ANSWER_NAMES:
            answers.append(column)
    if len(places) == 3 and answers:
        places[3] = answers[0]
    return [places[n] for n in sorted(places)] if sorted(places) in ([0, 1], [0, 1, 2, 3]) else []


def _number(cell: str) -> float | None:
    """Scores never reach a thousand, so a point or a comma can only be the decimal mark."""
    value = None if cell.isalpha() else readings(cell).get("," if "," in cell else ".")  # "true" is a word
    return value if value is not None and math.isfinite(value) else None


def _loose(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).casefold()


def _mostly(items: Sequence[_Item], test: Callable[[_Item], bool]) -> bool:
    return 2 * sum(map(test, items)) > len(items)
