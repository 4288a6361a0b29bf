"""The rule by which `effort` chooses a window model's settings for its corpus. docs/tuning.md states it."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from embeddings.training.windows.recipe import row_rates, subsampling

_USUAL_WORDS = 10_000_000
_EPOCHS = {"quick": (1, 10), "full": (5, 40)}  # for a corpus of that size, and the most for any
_ONE_EPOCHS_ALPHA, _MOST_MEAN_RATE, _PRETRAINED_ALPHA = 0.15, 0.2, 0.025
_SMALL_CORPUS = 1_000_000  # words. On a larger one, row rates cost time and gain nothing over a higher rate
_WELL_LEARNED = 100  # occurrences. In text, the median word that is kept has 3 to 15
_LEAST_DENSE_WORDS = 100_000  # a corpus of fewer has too few steps in all, however frequent its words
_SAMPLE_TIMES_ROOT, _MOST_SAMPLE = 0.35, 0.001  # the root is of the corpus's length
_BUCKETS_FOR_A_WORD, _MOST_BUCKETS = 32, 2_000_000  # a word brings 5 to 15 new n-grams


class Pace(NamedTuple):
    """How an architecture departs from the rule."""

    rate_factor: float = 1
    # The second is for row rates, or a dense corpus.
    highest_rates: tuple[float, float] = (math.inf, math.inf)
    # A larger corpus gives a document's row no more steps, so it needs the epochs.
    has_documents: bool = False


def min_count_for(words: int) -> int:
    """1 for a corpus of under 10,000 words, and one more for each tenfold, up to gensim's 5."""
    return min(5, max(1, len(str(words)) - 3))


def settings_for(
    effort: str, counts: np.ndarray, pace: Pace, given: Mapping[str, Any], is_pretrained: bool
) -> dict[str, Any]:
    """From the counts of the words that are kept. Each step goes on from what was `given`."""
    words, (usual, most) = max(1, int(counts.sum())), _EPOCHS[effort]
    # The epochs and rates that a small corpus needs would make pretrained vectors forget all they knew.
    size = max(words, _USUAL_WORDS) if is_pretrained else words
    # Where even the typical word is frequent, as in graph walks, more epochs and higher rates only overfit.
    is_dense = words >= _LEAST_DENSE_WORDS and bool(np.median(counts) >= _WELL_LEARNED)
    fewest, most = 2 * usual if pace.has_documents else 1, usual if is_dense else most
    epochs = given.get("epochs") or max(fewest, min(most, round(usual * (size / _USUAL_WORDS) ** -0.4)))
    # Thinning all words alike would only widen the window, so none is thinned below the mean count.
    usual_sample = min(_MOST_SAMPLE, _SAMPLE_TIMES_ROOT / math.sqrt(words))
    sample = given.get("sample", min(0.5, max(usual_sample, 1 / len(counts))))
    is_rated = given.get("row_rates", size < _SMALL_CORPUS)
    uses = np.maximum(counts, 1) * subsampling(counts, sample)
    # The rate falls with the epochs as a row's does with its uses. A window's words all step at once, so
    # their mean rate is bounded too: in text the frequent words keep it low, and in walks nothing does.
    steady = _MOST_MEAN_RATE / (np.average(row_rates(uses), weights=uses) if is_rated else 1)
    usual_rate = min(_ONE_EPOCHS_ALPHA / math.sqrt(epochs), pace.highest_rates[is_rated or is_dense])
    alpha = min(pace.rate_factor * usual_rate, steady, _PRETRAINED_ALPHA if is_pretrained else math.inf)
    return {
        "epochs": epochs,
        "alpha": rounded(alpha),
        "sample": rounded(sample),
        "row_rates": is_rated,
        "bucket": min(_MOST_BUCKETS, _BUCKETS_FOR_A_WORD * len(counts)),
        **given,
    }


def rounded(value: float) -> float:
    """To what a user would type."""
    return float(f"{value:.2g}")
