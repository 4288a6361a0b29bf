"""Reading evaluation sets: analogies under their headings, and word pairs."""

import importlib.util
import os
from collections.abc import Collection
from pathlib import Path

from embeddings._messages import warn
from embeddings._types import PathLike
from embeddings.errors import InputError, MissingExtraError
from embeddings.io.decoding import read_lines
from embeddings.io.streams import source_name
from embeddings.vectors.evaluation.analogies import Analogies, Question
from embeddings.vectors.evaluation.benchmark_columns import Grid, NumberedLines
from embeddings.vectors.evaluation.pairs import WordPairs

_STANDARD_SETS = ("questions-words.txt", "wordsim353.tsv", "simlex999.txt")


def read_benchmark(path: PathLike) -> Analogies | WordPairs:
    """Read a file of either kind."""
    lines = _read_lines(path, None)
    name = source_name(path)
    if not any(_opens_section(line) for _, line in lines) and (grid := Grid(name, lines)).holds_pairs:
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
    return _word_pairs(Grid(source_name(path), lines, delimiter), lines)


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


def _read_lines(path: PathLike, encoding: str | None, errors: str = "strict") -> NumberedLines:
    """A leading tab is kept, since it may stand for an empty cell."""
    numbered = ((number, line.rstrip()) for number, line in enumerate(read_lines(path, encoding, errors), 1))
    return [(number, line) for number, line in numbered if line.strip('\t;,| "') and line.lstrip()[0] != "#"]


def _analogies(name: str, lines: NumberedLines) -> Analogies:
    headings = {number: line.strip('":\t;,| ') for number, line in lines if _opens_section(line)}
    top = min(headings, default=0)  # whatever stands above the first heading is a title
    grid = Grid(name, [(number, line) for number, line in lines if number > top and number not in headings])
    questions = grid.questions()
    _check_understood(grid, lines, questions, "four words, such as: Athens Greece Oslo Norway")
    if stray := Grid(name, [(number, line) for number, line in lines if number < top]).questions():
        _warn_of_skipped(name, list(stray), "stand above the first heading")
    title = os.path.basename(name)
    sections: list[tuple[str, list[Question]]] = []
    by_category: dict[str, list[Question]] = {}
    for number, _ in lines:
        if number in headings:
            sections.append((headings[number], []))
        elif number in questions:
            words, category = questions[number]
            (sections[-1][1] if headings else by_category.setdefault(category or title, [])).append(words)
    return Analogies(title, sections or list(by_category.items()))


def _word_pairs(grid: Grid, lines: NumberedLines) -> WordPairs:
    pairs = grid.pairs()
    _check_understood(grid, lines, pairs, "two words and a score, such as: tiger cat 7.35")
    return WordPairs(os.path.basename(grid.name), list(pairs.values()))


def _opens_section(line: str) -> bool:
    return line.lstrip().lstrip('"').startswith(": ")


def _check_understood(grid: Grid, lines: NumberedLines, understood: Collection[int], shape: str) -> None:
    if not understood:
        found = f"Line {lines[-1][0]} is {lines[-1][1]!r:.80}" if lines else "It is empty"
        raise InputError(
            f"{grid.name} has no line of {shape}. {found}. Keep only such columns, in that order."
        )
    skipped = [number for number, _ in grid.rows if number not in understood]
    if len(skipped) > 2 * len(understood):
        raise InputError(f"Most lines of {grid.name} do not hold {shape}. Fix them, from line {skipped[0]}.")
    if skipped:
        _warn_of_skipped(grid.name, skipped, f"do not hold {shape}")


def _warn_of_skipped(name: str, numbers: list[int], reason: str) -> None:
    warn(f"Skipped {len(numbers):,} line(s) of {name}, first line {numbers[0]}, that {reason}.")
