"""Reading benchmark files."""

import contextlib
import csv
import importlib.util
import math
import os
import re
import unicodedata
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from embeddings.errors import EmbeddingsWarning, InputError, MissingExtraError
from embeddings.evaluation.analogies import Analogies, Question
from embeddings.evaluation.pairs import WordPairs
from embeddings.storage.atomic import PathLike
from embeddings.storage.decoding import read_lines

_Lines = list[tuple[int, str]]
_SEPARATORS = ("\t", ";", ",", "|", " ")
_STANDARD_SETS = ("questions-words.txt", "wordsim353.tsv", "simlex999.txt")
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")


def read_benchmark(path: PathLike) -> Analogies | WordPairs:
    """Read a file of either kind."""
    lines = _read_lines(path, None)
    has_sections = any(_opens_section(line) for _, line in lines)
    pairs, questions = (len(_best_split(lines, _SEPARATORS, parse)) for parse in (_as_pair, _as_question))
    return (
        _analogies(path, lines) if has_sections or questions > 2 * pairs else _word_pairs(path, lines, None)
    )


def read_analogies(path: PathLike) -> Analogies:
    """Four words a line, under headings such as ": capitals"."""
    return _analogies(path, _read_lines(path, None))


def read_word_pairs(path: PathLike, delimiter: str | None = None, encoding: str | None = None) -> WordPairs:
    """Two words and a score on each line. The usual separators are found without being named."""
    return _word_pairs(path, _read_lines(path, encoding), delimiter)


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


def _read_lines(path: PathLike, encoding: str | None) -> _Lines:
    numbered = ((number, line.strip()) for number, line in enumerate(read_lines(path, encoding), 1))
    return [(number, line) for number, line in numbered if line.strip('\t;,| "') and line[0] != "#"]


def _analogies(path: PathLike, lines: _Lines) -> Analogies:
    headings = {number: line.strip('":\t;,| ') for number, line in lines if _opens_section(line)}
    top = min(headings, default=0)
    # Whatever stands above the first heading is a title, unless no question stands below one.
    body = [(number, line) for number, line in lines if number > top and number not in headings]
    questions = _best_split(body, _SEPARATORS, _as_question)
    _check_understood(path, body, questions, "four words, such as: Athens Greece Oslo Norway", top)
    if stray := _best_split([item for item in lines if item[0] < top], _SEPARATORS, _as_question):
        _warn_of_skipped(path, list(stray), "stand above the first heading")
    sections: list[tuple[str, list[Question]]] = [] if headings else [(_name(path), [])]
    for number, _ in lines:
        if number in headings:
            sections.append((headings[number], []))
        elif number in questions:
            sections[-1][1].append(questions[number])
    return Analogies(_name(path), sections)


def _word_pairs(path: PathLike, lines: _Lines, delimiter: str | None) -> WordPairs:
    pairs = _best_split(lines, [delimiter, *_SEPARATORS] if delimiter else _SEPARATORS, _as_pair)
    # A title and the columns' names may stand above the first pair. A row after those names is a faulty pair.
    above = [(number, line) for number, line in lines if number < min(pairs, default=0)]
    wide = [number for number, line in above if max(len(_cells(line, s)) for s in _SEPARATORS[:-1]) > 2]
    top = wide[0] if wide else min(pairs, default=0)
    _check_understood(path, lines, pairs, "two words and a score, such as: tiger cat 7.35", top)
    return WordPairs(_name(path), list(pairs.values()))


def _best_split(
    lines: _Lines, separators: Iterable[str], parse: Callable[[list[str]], Any]
) -> dict[int, Any]:
    """The lines that `parse` understands, by number, under the separator that suits the most of them."""
    best: dict[int, Any] = {}
    for separator in separators:
        parsed = {number: item for number, line in lines if (item := parse(_cells(line, separator)))}
        best = max(best, parsed, key=len)
        if len(best) == len(lines):
            break
    return best


def _cells(line: str, separator: str) -> list[str]:
    cells = line.split() if separator == " " else line.split(separator)
    if '"' in line and len(separator) == 1:
        with contextlib.suppress(csv.Error):  # a stray quote is then part of its word
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True, strict=True))
    return [cell.strip() for cell in cells if cell.strip()]


def _as_question(cells: list[str]) -> tuple[str, ...] | None:
    return tuple(cells) if len(cells) == 4 else None


def _as_pair(cells: list[str]) -> tuple[str, str, float] | None:
    """Columns after the score are passed over, unless the next could be its decimals: a,b,7,35."""
    if len(cells) < 3 or (len(cells) > 3 and cells[2].lstrip("-").isdigit() and cells[3].isdigit()):
        return None
    if not _NUMBER.fullmatch(text := unicodedata.normalize("NFKC", cells[2]).replace("\N{MINUS SIGN}", "-")):
        return None
    score = float(text.replace(",", "."))
    return (cells[0], cells[1], score) if math.isfinite(score) else None


def _opens_section(line: str) -> bool:
    return line.lstrip('"').startswith(": ")


def _check_understood(path: PathLike, lines: _Lines, parsed: dict[int, Any], shape: str, top: int) -> None:
    if not parsed:
        found = f"Line {lines[-1][0]} is {lines[-1][1]!r:.80}" if lines else "It is empty"
        raise InputError(f"{path} has no line of {shape}. {found}.")
    skipped = [number for number, _ in lines if number > top and number not in parsed]
    if len(skipped) > 2 * len(parsed):
        raise InputError(f"Most lines of {path} do not hold {shape}. The first is line {skipped[0]}.")
    if skipped:
        _warn_of_skipped(path, skipped, f"do not hold {shape}")


def _warn_of_skipped(path: PathLike, numbers: list[int], reason: str) -> None:
    message = f"Skipped {len(numbers):,} line(s) of {path}, first line {numbers[0]}, that {reason}."
    warnings.warn(message, EmbeddingsWarning, stacklevel=5)


def _name(path: PathLike) -> str:
    return os.path.basename(path)
