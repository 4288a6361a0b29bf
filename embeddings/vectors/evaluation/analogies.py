"""Analogies: a is to b as c is to what?"""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from embeddings.scoring.devices.choosing import check_device
from embeddings.scoring.neighbours.exact import nearest
from embeddings.scoring.neighbours.norms import unit
from embeddings.vectors.evaluation.lookup import VALIDATION_ROWS, WordRows

Question = tuple[str, str, str, str]

_CANDIDATES = 5  # enough to get past other spellings of the question's own words
_BLOCK_SCORES = 1 << 22


class Section(NamedTuple):
    name: str
    correct: list[Question]
    incorrect: list[Question]
    total: int  # with the questions that were left out for an unknown word
    known: int

    @property
    def accuracy(self) -> float:
        scored = len(self.correct) + len(self.incorrect)
        return len(self.correct) / scored if scored else math.nan


@dataclass(frozen=True)
class Analogies:
    name: str
    sections: Sequence[tuple[str, Sequence[Question]]]

    def score(self, keys: Sequence[Any], vectors: np.ndarray, device: Any = "auto") -> float:
        """Accuracy among the most frequent words; NaN where they cover no question."""
        return self.evaluate(WordRows(keys, VALIDATION_ROWS, True), vectors, device=device)[-1].accuracy

    def describe_mismatch(self, lookup: WordRows) -> str:
        questions = [question for _, part in self.sections for question in part]
        return lookup.describe_mismatch(self.name, f"{len(questions):,} questions", questions)

    def evaluate(
        self,
        lookup: WordRows,
        vectors: np.ndarray,
        *,
        count_unknown: bool = False,
        multiply: bool = False,
        device: Any = "auto",
    ) -> list[Section]:
        """Each section's result, then the total. With `count_unknown`, an unknown word is a wrong answer."""
        fold = lookup.fold
        questions = [(fold(a), fold(b), fold(c), fold(d)) for _, part in self.sections for a, b, c, d in part]
        words = [word for _, part in self.sections for question in part for word in question]
        rows = np.array(lookup.find(words, self.name), np.int64).reshape(-1, 4)
        is_known, is_right = rows.min(axis=1) >= 0, np.zeros(len(rows), bool)
        if is_known.any():
            answers = _answers(lookup, vectors[: len(lookup.words)], rows[is_known, :3], multiply, device)
            is_right[is_known] = answers == rows[is_known, 3]
        is_wrong = ~is_right & (is_known | count_unknown)

        def section(name: str, span: slice) -> Section:
            right, wrong = (list(itertools.compress(questions[span], m[span])) for m in (is_right, is_wrong))
            return Section(name, right, wrong, len(questions[span]), int(is_known[span].sum()))

        ends = itertools.accumulate(len(part) for _, part in self.sections)
        results = [
            section(name, slice(end - len(part), end))
            for (name, part), end in zip(self.sections, ends, strict=True)
        ]
        return [*results, section("Total accuracy", slice(None))]


def multiplied_cosines(wanted: Iterable[np.ndarray], unwanted: Iterable[np.ndarray]) -> Any:
    """3CosMul (Levy and Goldberg, 2014), over cosines shifted to lie between 0 and 1."""
    above, below = (math.prod((1 + cosines) / 2 for cosines in side) for side in (wanted, unwanted))
    return above / (below + 1e-6)


def _answers(
    lookup: WordRows, table: np.ndarray, given: np.ndarray, multiply: bool, device: Any
) -> np.ndarray:
    """For each question, the row of the best word that the question does not hold itself, or -1."""
    count = _CANDIDATES if len(lookup.rows) < len(lookup.words) else 1
    if multiply:
        check_device(device)
        candidates = _best_by_product(unit(table), given, count)
    else:
        a, b, c = (unit(table[rows]) for rows in given.T)
        candidates, _ = nearest(table, b + c - a, count, device=device, exclude=given)
    # The last entry answers for the -1 of an unfilled place.
    candidates = np.array([*(lookup.rows[word] for word in lookup.words), -1])[candidates]
    is_new = (candidates[:, :, None] != given[:, None, :]).all(axis=2)
    return np.where(is_new.any(axis=1), candidates[np.arange(len(given)), is_new.argmax(axis=1)], -1)


def _best_by_product(units: np.ndarray, given: np.ndarray, count: int) -> np.ndarray:
    best = np.empty((len(given), count), np.int64)
    step = max(1, _BLOCK_SCORES // len(units))
    for start in range(0, len(given), step):
        block = given[start : start + step]
        words, places = np.unique(block, return_inverse=True)
        a, b, c = (units[words] @ units.T)[places.reshape(block.shape).T]
        scores = multiplied_cosines([b, c], [a])
        np.put_along_axis(scores, block, -np.inf, axis=1)
        for place in range(count):
            best[start : start + step, place] = rows = scores.argmax(axis=1)
            scores[np.arange(len(block)), rows] = -np.inf
    return best
