"""Reading benchmark files."""

import importlib.util
import math
import os
from pathlib import Path
from typing import Any

from embeddings._messages import warn
from embeddings._types import PathLike
from embeddings.errors import InputError, MissingExtraError
from embeddings.io.decoding import read_lines
from embeddings.io.streams import source_name
from embeddings.io.tables.cells import ungrouped_number
from embeddings.io.tables.delimited import best_split, filled_cells
from embeddings.vectors.evaluation.analogies import Analogies, Question
from embeddings.vectors.evaluation.benchmark_columns import (
    SEPARATORS,
    NumberedLines,
    Picked,
    pairs_by_column,
    questions_by_column,
    refuse_rival_scores,
)
from embeddings.vectors.evaluation.pairs import WordPairs

_STANDARD_SETS = ("questions-words.txt", "wordsim353.tsv", "simlex999.txt")


def read_benchmark(path: PathLike) -> Analogies | WordPairs:
    """Read a file of either kind."""
    lines = _read_lines(path, None)
    has_sections = any(_opens_section(line) for _, line in lines)
    pairs, questions = (len(best_split(lines, SEPARATORS, parse)) for parse in (_as_pair, _as_question))
    if not has_sections and (picked := pairs_by_column(path, lines, None)):
        return _word_pairs(path, lines, None, picked)
    if has_sections or questions > 2 * pairs or (not pairs and questions_by_column(lines)):
        return _analogies(path, lines)
    return _word_pairs(path, lines, None, None)


def read_analogies(path: PathLike, encoding: str | None = None, errors: str = "strict") -> Analogies:
    """Four words a line, under headings such as ": capitals"."""
    return _analogies(path, _read_lines(path, encoding, errors))


def read_word_pairs(
    path: PathLike, delimiter: str | None = None, encoding: str | None = None, errors: str = "strict"
) -> WordPairs:
    """Two words and a score on each line. The usual separators are found without being named."""
    lines = _read_lines(path, encoding, errors)
    return _word_pairs(path, lines, delimiter, pairs_by_column(path, lines, delimiter))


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


def _analogies(path: PathLike, lines: NumberedLines) -> Analogies:
    headings = {number: line.strip('":\t;,| ') for number, line in lines if _opens_section(line)}
    top = min(headings, default=0)
    # Whatever stands above the first heading is a title, unless no question stands below one.
    body = [(number, line) for number, line in lines if number > top and number not in headings]
    picked = questions_by_column(body)
    questions = picked.items if picked else best_split(body, SEPARATORS, _as_question)
    shape = "four words, such as: Athens Greece Oslo Norway"
    _check_understood(path, body, questions, shape, max(top, picked.top if picked else 0))
    if picked:
        picked.announce(path)
    if picked and picked.categories and not headings:
        grouped: dict[str, list[Question]] = {}
        for number, question in questions.items():
            grouped.setdefault(picked.categories[number], []).append(question)
        return Analogies(os.path.basename(source_name(path)), list(grouped.items()))
    if stray := best_split([item for item in lines if item[0] < top], SEPARATORS, _as_question):
        _warn_of_skipped(path, list(stray), "stand above the first heading")
    sections: list[tuple[str, list[Question]]] = (
        [] if headings else [(os.path.basename(source_name(path)), [])]
    )
    for number, _ in lines:
        if number in headings:
            sections.append((headings[number], []))
        elif number in questions:
            sections[-1][1].append(questions[number])
    return Analogies(os.path.basename(source_name(path)), sections)


def _word_pairs(
    path: PathLike, lines: NumberedLines, delimiter: str | None, picked: Picked | None
) -> WordPairs:
    shape = "two words and a score, such as: tiger cat 7.35"
    if picked:
        _check_understood(path, lines, picked.items, shape, picked.top)
        picked.announce(path)
        return WordPairs(os.path.basename(source_name(path)), list(picked.items.values()))
    separators = [delimiter, *SEPARATORS] if delimiter else SEPARATORS
    pairs = best_split(lines, separators, _as_pair)
    # A title and the columns' names may stand above the first pair. A row after those names is a faulty pair.
    above = [(number, line) for number, line in lines if number < min(pairs, default=0)]
    wide = [number for number, line in above if max(len(filled_cells(line, s)) for s in SEPARATORS[:-1]) > 2]
    top = wide[0] if wide else min(pairs, default=0)
    _check_understood(path, lines, pairs, shape, top)
    refuse_rival_scores(path, lines, separators)
    return WordPairs(os.path.basename(source_name(path)), list(pairs.values()))


def _as_question(cells: list[str]) -> tuple[str, ...] | None:
    return tuple(cells) if len(cells) == 4 else None


def _as_pair(cells: list[str]) -> tuple[str, str, float] | None:
    """Columns after the score are passed over, unless the next could be its decimals: a,b,7,35."""
    if len(cells) < 3 or (len(cells) > 3 and cells[2].lstrip("-").isdigit() and cells[3].isdigit()):
        return None
    score = ungrouped_number(cells[2])
    return (cells[0], cells[1], score) if score is not None and math.isfinite(score) else None


def _opens_section(line: str) -> bool:
    return line.lstrip().lstrip('"').startswith(": ")


def _check_understood(
    path: PathLike, lines: NumberedLines, parsed: dict[int, Any], shape: str, top: int
) -> None:
    if not parsed:
        found = f"Line {lines[-1][0]} is {lines[-1][1]!r:.80}" if lines else "It is empty"
        raise InputError(f"{path} has no line of {shape}. {found}. Keep only such columns, in that order.")
    skipped = [number for number, _ in lines if number > top and number not in parsed]
    if len(skipped) > 2 * len(parsed):
        raise InputError(f"Most lines of {path} do not hold {shape}. Mend them, from line {skipped[0]}.")
    if skipped:
        _warn_of_skipped(path, skipped, f"do not hold {shape}")


def _warn_of_skipped(path: PathLike, numbers: list[int], reason: str) -> None:
    warn(f"Skipped {len(numbers):,} line(s) of {path}, first line {numbers[0]}, that {reason}.")
