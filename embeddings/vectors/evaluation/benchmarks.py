"""Scoring vectors on analogies (a is to b as c is to what?) and on people's judgements of word pairs."""

import itertools
import math
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from embeddings._checks import whole_number
from embeddings._messages import warn
from embeddings._public import public
from embeddings._types import Key
from embeddings.scoring.devices.choosing import check_device
from embeddings.scoring.neighbours.cosines import unit
from embeddings.scoring.neighbours.exact import nearest, pair_similarities
from embeddings.text import Normalize

Question = tuple[str, str, str, str]

_VALIDATION_ROWS = 30_000  # scores during training look only at frequent words, as word2vec's own do
_PART_OF_SPEECH = re.compile(r"(?<=.)[-_/#.](?:[nvjar]|adj|adv|noun|verb|nn|vb|jj)\Z", re.IGNORECASE)
_CANDIDATES = 5  # enough to get past other spellings of the question's own words
_BLOCK_SCORES = 1 << 22


class WordRows:
    """The rows of the first `limit` keys. Without regard to case, the earliest spelling stands for all."""

    def __init__(self, keys: Sequence[Key], limit: int | None, case_insensitive: bool) -> None:
        self._case_insensitive, self._first_keys = case_insensitive, list(keys[:5])
        limit = len(keys) if limit is None else whole_number("restrict_vocab", limit, 1)
        self.words = [self.fold(str(key)) for key in keys[:limit]]
        self.rows = dict(zip(reversed(self.words), reversed(range(len(self.words))), strict=True))

    def fold(self, word: str) -> str:
        return word.upper() if self._case_insensitive else word

    def find(self, words: Sequence[str], name: str) -> np.ndarray:
        """Each word's row, or -1. Tags as in sun-n are dropped if the keys lack them."""
        rows = self._rows_of(set(words))
        if 10 * sum(_PART_OF_SPEECH.search(word) is not None for word in rows) > 9 * len(rows):
            bare = {word: _PART_OF_SPEECH.sub("", word) for word in rows}
            found = self._rows_of(bare.values())
            if sum(found[bare[word]] >= 0 for word in rows) > sum(row >= 0 for row in rows.values()):
                warn(f"Dropped the parts of speech from the words of {name}, such as {words[0]!r:.40}.")
                rows = {word: found[bare[word]] for word in rows}
        return np.array([rows[word] for word in words], np.int64)

    def describe_mismatch(self, name: str, items: str, sample: Sequence[object]) -> str:
        return (
            f"All {items} of {name} have an unknown word. They were read as {sample[:2]!r:.200}, and the "
            f"keys begin {self._first_keys!r:.120}. Check the file's columns, language and spelling."
        )

    def _rows_of(self, words: Collection[str]) -> dict[str, int]:
        normalize, find = Normalize(), self.rows.get
        return {word: find(self.fold(word), find(self.fold(normalize(word)), -1)) for word in words}


@public()
class Correlation(NamedTuple):
    """Shaped like SciPy's results."""

    statistic: float
    pvalue: float  # two-sided

    @property
    def correlation(self) -> float:
        return self.statistic


class Agreement(NamedTuple):
    pearson: Correlation
    spearman: Correlation
    total: int
    known: int


@dataclass(frozen=True)
class WordPairs:
    name: str
    pairs: Sequence[tuple[str, str, float]]

    def score(self, keys: Sequence[Key], vectors: np.ndarray, device: str = "auto") -> float:
        """Spearman's correlation among the most frequent words; NaN where they cover under two pairs."""
        lookup = WordRows(keys, _VALIDATION_ROWS, True)
        return self.evaluate(lookup, vectors, device=device).spearman.statistic

    def describe_mismatch(self, lookup: WordRows) -> str:
        return lookup.describe_mismatch(self.name, f"{len(self.pairs):,} pairs", self.pairs)

    def evaluate(
        self, lookup: WordRows, vectors: np.ndarray, *, count_unknown: bool = False, device: str = "auto"
    ) -> Agreement:
        """With `count_unknown`, a pair with an unknown word has similarity 0; otherwise it is left out."""
        rows = lookup.find([word for pair in self.pairs for word in pair[:2]], self.name)
        left, right = rows[::2], rows[1::2]
        judged, cosines = np.array([pair[2] for pair in self.pairs]), np.zeros(len(left))
        is_known = (left >= 0) & (right >= 0)
        cosines[is_known] = pair_similarities(vectors, left[is_known], right[is_known], device=device)
        if not count_unknown:
            judged, cosines = judged[is_known], cosines[is_known]
        return Agreement(pearson(judged, cosines), spearman(judged, cosines), len(left), int(is_known.sum()))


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

    def score(self, keys: Sequence[Key], vectors: np.ndarray, device: str = "auto") -> float:
        """Accuracy among the most frequent words; NaN where they cover no question."""
        return self.evaluate(WordRows(keys, _VALIDATION_ROWS, True), vectors, device=device)[-1].accuracy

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
        device: str = "auto",
    ) -> list[Section]:
        """Each section's result, then the total. With `count_unknown`, an unknown word is a wrong answer."""
        asked, fold = [question for _, part in self.sections for question in part], lookup.fold
        questions = [(fold(a), fold(b), fold(c), fold(d)) for a, b, c, d in asked]
        rows = lookup.find(list(itertools.chain(*asked)), self.name).reshape(-1, 4)
        is_known, is_right = rows.min(axis=1) >= 0, np.zeros(len(rows), bool)
        if is_known.any():
            answers = _answers(lookup, vectors[: len(lookup.words)], rows[is_known, :3], multiply, device)
            is_right[is_known] = answers == rows[is_known, 3]
        is_wrong = ~is_right & (is_known | count_unknown)

        def section(name: str, span: slice) -> Section:
            right, wrong = (list(itertools.compress(questions[span], m[span])) for m in (is_right, is_wrong))
            return Section(name, right, wrong, len(questions[span]), int(is_known[span].sum()))

        results, start = [], 0
        for name, part in self.sections:
            results.append(section(name, slice(start, start + len(part))))
            start += len(part)
        return [*results, section("Total accuracy", slice(None))]


def pearson(first: np.ndarray, second: np.ndarray) -> Correlation:
    """NaN where either side is constant."""
    if len(first) < 2 or np.ptp(first) == 0 or np.ptp(second) == 0:
        return Correlation(math.nan, math.nan)
    statistic = float(np.corrcoef(first, second)[0, 1])
    freedom = len(first) - 2
    # Student's t test of a correlation, written as the incomplete beta function.
    return Correlation(statistic, _incomplete_beta(freedom / 2, 0.5, 1 - statistic**2) if freedom else 1.0)


def spearman(first: np.ndarray, second: np.ndarray) -> Correlation:
    return pearson(_ranks(first), _ranks(second))


def _ranks(values: np.ndarray) -> np.ndarray:
    """Equal values share the mean of their ranks."""
    _, groups, sizes = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(sizes) - (sizes - 1) / 2)[groups]


def _incomplete_beta(a: float, b: float, x: float) -> float:
    """The regularised function, by its power series on whichever side converges quickly."""
    if not 0 < x < 1:
        return min(max(x, 0.0), 1.0)
    if x > (a + 1) / (a + b + 2):
        return 1 - _incomplete_beta(b, a, 1 - x)
    total, term, step = 0.0, 1.0, 0
    while term > total * 1e-16:
        total += term
        term *= x * (a + b + step) / (a + 1 + step)
        step += 1
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    return total / a * math.exp(a * math.log(x) + b * math.log1p(-x) - log_beta)


def multiplied_cosines(wanted: Iterable[np.ndarray], unwanted: Iterable[np.ndarray]) -> Any:
    """3CosMul (Levy and Goldberg, 2014), over cosines shifted to lie between 0 and 1."""
    above, below = (math.prod((1 + cosines) / 2 for cosines in side) for side in (wanted, unwanted))
    return above / (below + 1e-6)


def _answers(
    lookup: WordRows, table: np.ndarray, given: np.ndarray, multiply: bool, device: str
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
