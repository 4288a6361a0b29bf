"""How strongly words belong together. Each score takes arrays of counts, or single ones."""

import inspect
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from embeddings._checks import one_of
from embeddings.errors import SettingError

Scoring = Callable[..., Any]
_PARAMETERS = ("worda_count", "wordb_count", "bigram_count", "len_vocab", "min_count", "corpus_word_count")


def original_scorer(
    worda_count: np.ndarray,
    wordb_count: np.ndarray,
    bigram_count: np.ndarray,
    len_vocab: int,
    min_count: int,
    corpus_word_count: int,
) -> np.ndarray:
    """Equation 6 of Mikolov and others, "Distributed Representations of Words and Phrases" (2013)."""
    return (bigram_count - min_count) / np.multiply(worda_count, wordb_count, dtype=float) * len_vocab


def npmi_scorer(
    worda_count: np.ndarray,
    wordb_count: np.ndarray,
    bigram_count: np.ndarray,
    len_vocab: int,
    min_count: int,
    corpus_word_count: int,
) -> np.ndarray:
    """Normalised pointwise mutual information (Bouma, 2009), from -1 to 1."""
    first, last, both = (count / corpus_word_count for count in (worda_count, wordb_count, bigram_count))
    with np.errstate(all="ignore"):
        return np.where(bigram_count >= min_count, np.log(both / (first * last)) / -np.log(both), -np.inf)


BUILT_IN: dict[str, Scoring] = {"default": original_scorer, "npmi": npmi_scorer}


def checked_scoring(scoring: str | Scoring) -> Scoring:
    if not callable(scoring):
        return BUILT_IN[one_of("scoring", scoring, BUILT_IN)]
    try:
        inspect.signature(scoring).bind(**dict.fromkeys(_PARAMETERS))
    except (TypeError, ValueError):
        raise SettingError(f"A scoring function takes these keywords: {', '.join(_PARAMETERS)}.") from None
    return scoring


def score_all(
    scoring: Scoring, first: np.ndarray, last: np.ndarray, both: np.ndarray, *totals: int
) -> np.ndarray:
    """`totals` are the last three parameters. A candidate with a count of 0 scores minus infinity."""
    scores, known = np.full(len(both), -np.inf), np.flatnonzero((first > 0) & (last > 0) & (both > 0))
    counts = first[known], last[known], both[known]
    if scoring in BUILT_IN.values():
        scores[known] = scoring(*counts, *totals)
    else:
        rows = zip(*(values.tolist() for values in counts), strict=True)
        scores[known] = [scoring(**dict(zip(_PARAMETERS, (*row, *totals), strict=True))) for row in rows]
    return scores


def scoring_name(scoring: Scoring) -> str:
    own = f"{getattr(scoring, '__module__', '')}:{getattr(scoring, '__name__', type(scoring).__name__)}"
    return next((name for name, function in BUILT_IN.items() if function is scoring), own)


def scoring_named(name: str) -> Scoring | None:
    """A file never causes an import. It can name only a loaded function that has a scorer's parameters."""
    module, _, attribute = name.partition(":")
    found = BUILT_IN.get(name) or getattr(sys.modules.get(module), "__dict__", {}).get(attribute)
    is_scorer = inspect.isfunction(found) and set(_PARAMETERS) <= set(inspect.signature(found).parameters)
    return found if is_scorer else None
