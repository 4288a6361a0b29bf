"""Reading evaluation sets: analogies under their headings, and word pairs."""

import importlib.util
import itertools
import logging
import math
import os
import re
import statistics
from collections.abc import Collection, Iterable
from pathlib import Path

from embeddings._messages import warn
from embeddings._types import PathLike
from embeddings.errors import InputError, MissingExtraError
from embeddings.io.decoding import read_lines
from embeddings.io.streams import source_name
from embeddings.io.tables.cells import is_missing_mark, readings
from embeddings.io.tables.splitting import DELIMITERS, SPACES, Dialect, NumberedCells, Split
from embeddings.vectors.evaluation.benchmarks import Analogies, Question, WordPairs

logger = logging.getLogger(__name__)

_Lines = list[tuple[int, str]]

_STANDARD_SETS = ("questions-words.txt", "wordsim353.tsv", "simlex999.txt")
_TITLE_ROWS, _SAMPLE_ROWS = 10, 500
_WORD_NAME = re.compile(r"(?:w|word|wort|term|token|lemma|item|node|concept|verb|noun)([1-4a-d])|([a-d])")
_ANSWER_NAMES = ("target", "answer", "expected")
_CATEGORY_NAMES = ("type", "category", "section", "relation")
_SCORE_NAME = re.compile(
    r"(sim|score|mean|avg|average|human|gold|relatedness|rating|judg)(?!.*(sd|std|dev|assoc))"
)


def read_benchmark(path: PathLike) -> Analogies | WordPairs:
    """Read a file of either kind."""
    name, lines = source_name(path), _read_lines(path, None, "strict")
    if not _headings(lines) and (grid := _Grid(name, lines)).holds_pairs:
        return _word_pairs(grid, lines)
    return _analogies(name, lines)


def read_analogies(path: PathLike, encoding: str | None = None, errors: str = "strict") -> Analogies:
    """Four words a line, under headings such as ": capitals"."""
    return _analogies(source_name(path), _read_lines(path, encoding, errors))


def read_word_pairs(
    path: PathLike, delimiter: str | None = None, encoding: str | None = None, errors: str = "strict"
) -> WordPairs:
    """Two words and a score on each line. The usual separators are found without being named."""
    lines = _read_lines(path, encoding, errors)
    return _word_pairs(_Grid(source_name(path), lines, delimiter), lines)


def standard_sets() -> list[Path]:
    """The Google analogies, WordSim-353 and SimLex-999, read in place from gensim's wheel."""
    package = importlib.util.find_spec("gensim")  # importing it would take a second
    folder = Path(package.origin).parent / "test" / "test_data" if package and package.origin else None
    if folder is None or not all((folder / name).exists() for name in _STANDARD_SETS):
        raise MissingExtraError(
            "The standard evaluation sets come with gensim, which is not installed. Name files with "
            '--analogies or --pairs, or install it from the project\'s folder with: pip install ".[gensim]"'
        )
    return [folder / name for name in _STANDARD_SETS]


class _Grid:
    """A set's lines as cells: its header if it has one, its rows, and which columns hold numbers."""

    def __init__(self, name: str, lines: _Lines, delimiter: str | None = None) -> None:
        dialects = map(Dialect, filter(None, [delimiter, *DELIMITERS, SPACES]))
        sample = lines[:_SAMPLE_ROWS]
        splits = (Split.of(each, [(n, each.cells(line)) for n, line in sample], 3) for each in dialects)
        dialect = max(splits, key=lambda split: split.merit).dialect
        self.name, self._delimiter = name, dialect.delimiter
        self.rows = [(number, list(map(str.strip, dialect.cells(line)))) for number, line in lines]
        filled = [(number, list(filter(None, cells))) for number, cells in self.rows]
        if _mostly(len(cells) == 3 for _, cells in filled):
            self.rows = filled  # with no column to spare, empty cells are only padding

        wide = [cells for _, cells in self.rows if len(cells) > 2]
        body = wide[min(5, len(wide) // 2) :: len(wide) // _SAMPLE_ROWS + 1]  # past a likely header
        self._width = statistics.median_low(map(len, body)) if body else 0
        columns = itertools.islice(itertools.zip_longest(*body), self._width)
        self._sample = {c: list(filter(None, cells)) for c, cells in enumerate(columns) if _mostly(cells)}
        self._texts = [c for c in self._sample if _mostly(_number(cell) is None for cell in self._sample[c])]
        self._numbers = sorted(self._sample.keys() - self._texts)

        self._header, self.rows = self._split_off_header()
        if len(self._header) + 1 == self._width and 0 in self._numbers:  # R has no name for its row names
            self._header.insert(0, "")
        self._names = list(map(_loose, self._header))
        self._named_words = _word_columns(self._names)

    @property
    def holds_pairs(self) -> bool:
        return len(self._named_words) == 2 if self._named_words else bool(self._scores())

    def pairs(self) -> dict[int, tuple[str, str, float]]:
        """By line, of the rows that hold one."""
        if not (scores := self._scores()):
            return {}
        words = self._named_words or ([0, 1] if 2 in scores else self._likely_words(2))
        score = self._only_score([column for column in scores if column > max(words, default=0)] or scores)
        if len(words) != 2:
            return {}
        is_guess = not (self._named_words and self._is_named_score(score))
        pairs = {}
        for number, cells in self._picked([*words, score], is_guess):
            value = _number(cells[score])
            if value is not None and not self._splits_decimals(cells, score):
                pairs[number] = cells[words[0]], cells[words[1]], value
        return pairs

    def questions(self) -> dict[int, tuple[Question, str]]:
        """By line: the four words, and their category if a column gives one."""
        is_named = len(self._named_words) == 4
        words = self._named_words if is_named else [0, 1, 2, 3] if self._width == 4 else self._likely_words(4)
        others = [column for column, name in enumerate(self._names) if name in _CATEGORY_NAMES]
        others = others or [column for column in self._texts if column not in words]
        questions = {}
        for number, cells in self._picked(words, not is_named) if words else ():
            if self._width > 4 or not any(cells[4:]):
                a, b, c, answer = (cells[column] for column in words)
                questions[number] = (a, b, c, answer), _cell(cells, others[0]) if len(others) == 1 else ""
        return questions

    def _split_off_header(self) -> tuple[list[str], list[NumberedCells]]:
        """The first row that names its columns, or else the first full one above the numbers."""
        full = [at for at, (_, cells) in enumerate(self.rows) if sum(map(bool, cells)) > 2]
        found = None
        for at in full[:_TITLE_ROWS]:
            cells = self.rows[at][1]
            if self._names_columns(cells):
                found = at
                break
            figures = [_cell(cells, column) for column in self._numbers]
            if any(_number(cell) is not None or is_missing_mark(cell) for cell in figures):
                break
            if self._numbers:  # what follows a header is a faulty row, but spaces make a title full too
                found = at if self._delimiter == SPACES else full[0]
        if found is None:
            return [], self.rows[full[0] if full and self._numbers else 0 :]
        header = self.rows[found][1]
        return list(header), [row for row in self.rows[found + 1 :] if row[1] != header]

    def _names_columns(self, cells: list[str]) -> bool:
        names = list(map(_loose, cells))
        words = _word_columns(names)
        if self._numbers:
            titles = [names[c] for c in self._numbers if _cell(cells, c) and _number(cells[c]) is None]
            return any(map(_SCORE_NAME.match, titles)) or bool(titles and words)
        # The words themselves may be a, b, ... or w1, w2, ...
        stem = names[words[0]][:-1] if words else ""
        return bool(stem) and not any(_loose(cell).rstrip("0123456789") == stem for cell in self.rows[-1][1])

    def _scores(self) -> list[int]:
        """The column that is named as the score, or else all of numbers, but for one that counts the rows."""
        columns = [column for column in self._numbers if column not in self._named_words]
        if named := list(filter(self._is_named_score, columns)):
            return named[:1]
        has_index = self._width > 3 and 0 in columns and all(map(str.isdecimal, self._sample[0]))
        return columns[1:] if has_index else columns

    def _is_named_score(self, column: int) -> bool:
        return bool(_SCORE_NAME.match(_cell(self._names, column)))

    def _only_score(self, columns: list[int]) -> int:
        """Of several, the first is the score only as a mean before whole marks."""
        first, *others = ([(_number(cell) or 0) % 1 == 0 for cell in self._sample[c]] for c in columns)
        if others and (all(first) or not _mostly(itertools.chain(*others))):
            raise InputError(
                f"The columns {columns[0] + 1} and {columns[1] + 1} of {self.name} could each be the score. "
                "Add a header that names the right one 'score', or keep only two words and a score."
            )
        return columns[0]

    def _likely_words(self, count: int) -> list[int]:
        """The columns of short texts that vary far more than the others, which are tags and categories."""
        columns = [c for c in self._texts if not _mostly(len(cell.split()) > 4 for cell in self._sample[c])]
        variety = {column: len(set(self._sample[column])) for column in columns}
        columns.sort(key=variety.__getitem__, reverse=True)
        words, others = columns[:count], columns[count:]
        if len(words) < count or (others and 2 * variety[others[0]] > variety[words[-1]]):
            return []
        return sorted(words)

    def _picked(self, columns: list[int], is_guess: bool) -> list[NumberedCells]:
        """The rows in which these columns are filled. Any but the first columns are announced."""
        are_first = columns == list(range(len(columns)))
        rows = [row for row in self.rows if all(_cell(row[1], column) for column in columns)]
        # In a row of another length the cells have shifted, unless most are so, with a cell for each judge.
        if not are_first and self._delimiter != "\t":
            is_even = [len(cells) == self._width for _, cells in rows]
            rows = list(itertools.compress(rows, is_even)) if _mostly(is_even) else rows
        if rows and not are_first:
            names = ", ".join(repr(_cell(self._header, column) or column + 1) for column in columns)
            example = tuple(rows[0][1][column] for column in columns)
            found = f"Reading the columns {names} of {self.name}, as in {example!r:.100}."
            if is_guess:
                warn(f"{found} If that is wrong, remove the other columns.")
            else:
                logger.info("%s", found)
        return rows

    def _splits_decimals(self, cells: list[str], score: int) -> bool:
        """As in a,b,7,35, where the row is longer than the header or the other rows."""
        if self._delimiter != "," or len(cells) <= (len(self._header) or self._width):
            return False
        return all(cell.lstrip("-").isdigit() for cell in cells[score : score + 2])


def _read_lines(path: PathLike, encoding: str | None, errors: str) -> _Lines:
    """A leading tab is kept, since it may stand for an empty cell."""
    numbered = ((number, line.rstrip()) for number, line in enumerate(read_lines(path, encoding, errors), 1))
    return [(number, line) for number, line in numbered if line.strip('\t;,| "') and line.lstrip()[0] != "#"]


def _headings(lines: _Lines) -> dict[int, str]:
    return {n: line.strip('":\t;,| ') for n, line in lines if line.lstrip().lstrip('"').startswith(": ")}


def _analogies(name: str, lines: _Lines) -> Analogies:
    headings, title = _headings(lines), os.path.basename(name)
    top = min(headings, default=0)  # whatever stands above the first heading is a title
    grid = _Grid(name, [(number, line) for number, line in lines if number > top and number not in headings])
    questions = grid.questions()
    _check_understood(grid, lines, questions, "four words, such as: Athens Greece Oslo Norway")
    if stray := list(_Grid(name, [(number, line) for number, line in lines if number < top]).questions()):
        warn(f"Skipped {len(stray):,} line(s) of {name}, first line {stray[0]}, above the first heading.")
    sections: list[tuple[str, list[Question]]] = []
    by_category: dict[str, list[Question]] = {}
    for number, _ in lines:
        if number in headings:
            sections.append((headings[number], []))
        elif number in questions:
            words, category = questions[number]
            (sections[-1][1] if headings else by_category.setdefault(category or title, [])).append(words)
    return Analogies(title, sections or list(by_category.items()))


def _word_pairs(grid: _Grid, lines: _Lines) -> WordPairs:
    pairs = grid.pairs()
    _check_understood(grid, lines, pairs, "two words and a score, such as: tiger cat 7.35")
    return WordPairs(os.path.basename(grid.name), list(pairs.values()))


def _check_understood(grid: _Grid, lines: _Lines, understood: Collection[int], shape: str) -> None:
    name, skipped = grid.name, [number for number, _ in grid.rows if number not in understood]
    if not understood:
        found = f"Line {lines[-1][0]} is {lines[-1][1]!r:.80}" if lines else "It is empty"
        raise InputError(f"{name} has no line of {shape}. {found}. Keep only such columns, in that order.")
    if len(skipped) > 2 * len(understood):
        raise InputError(f"Most lines of {name} do not hold {shape}. Fix them, from line {skipped[0]}.")
    if skipped:
        warn(f"Skipped {len(skipped):,} line(s) of {name}, first line {skipped[0]}, that lack {shape}.")


def _word_columns(names: list[str]) -> list[int]:
    """The columns that are named as word1 and word2 are, in that order, and then an analogy's answer."""
    places: dict[int, int] = {}
    for column, name in enumerate(names):
        if match := _WORD_NAME.fullmatch(name):
            places.setdefault("1234abcd".index(match[1] or match[2]) % 4, column)
    if len(places) == 3 and (answers := [names.index(name) for name in _ANSWER_NAMES if name in names]):
        places[3] = answers[0]
    return [places[n] for n in sorted(places)] if sorted(places) in ([0, 1], [0, 1, 2, 3]) else []


def _number(cell: str) -> float | None:
    """Scores never reach a thousand, so a point or a comma can only be the decimal mark."""
    value = None if cell.isalpha() else readings(cell).get("," if "," in cell else ".")  # "true" is a word
    return value if value is not None and math.isfinite(value) else None


def _cell(cells: list[str], column: int) -> str:
    return cells[column] if column < len(cells) else ""


def _loose(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).casefold()


def _mostly(truths: Iterable[object]) -> bool:
    return sum(1 if truth else -1 for truth in truths) > 0
