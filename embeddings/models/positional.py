"""CBOW with learned weights for each position, a rate for each row and a wide start."""

import logging
import math
from collections.abc import Iterable
from typing import Any, Unpack

import numpy as np

from embeddings._checks import whole_number
from embeddings._public import public
from embeddings.corpus.truncation import TrimRule
from embeddings.errors import SettingError
from embeddings.models.base import Model, StateAttribute
from embeddings.models.settings import DefaultFloat, OptionKeywords, Settings
from embeddings.models.state import Kind
from embeddings.training.recipe import WEIGHTED, Architecture, row_rates, subsampling
from embeddings.training.tables import CONTEXT_TABLE, OUTPUT_TABLE, POSITION_TABLE
from embeddings.vectors.keyed import KeyedVectors

logger = logging.getLogger(__name__)

WIDEST_WINDOW = 1000
# By effort: the epochs for a corpus of ten million words, the most for any, and the negatives.
_EFFORTS = {"quick": (1, 10, 11), "full": (5, 40, 17)}
_ONE_EPOCHS_ALPHA, _MOST_MEAN_RATE = 0.15, 0.2
_THINNED_FROM = 1500  # occurrences, after which more of a word teach it little


def settings_for(effort: str, counts: np.ndarray, size: int, given: dict[str, Any]) -> dict[str, Any]:
    """The rule of `effort`, which docs/tuning.md states. Each step goes on from what was `given`."""
    words, (usual_epochs, most_epochs, negative) = max(1, int(counts.sum())), _EFFORTS[effort]
    epochs = given.get("epochs") or min(most_epochs, max(1, round(usual_epochs * (words / 1e7) ** -0.4)))
    # Thinning all words alike would only widen the window, so none is thinned below the mean count.
    sample = given.get("sample", min(0.5, max(_THINNED_FROM, words / len(counts)) / words))
    uses = np.maximum(counts, 1) * subsampling(counts, sample)
    # The rate falls with the epochs as a row's does with its uses. A window's words all step at once, so
    # their mean rate is bounded too: in text the frequent words keep it low, and in walks nothing does.
    steady = _MOST_MEAN_RATE / np.average(row_rates(uses), weights=uses)
    alpha = given.get("alpha") or min(_ONE_EPOCHS_ALPHA / math.sqrt(epochs), steady)
    start = min(0.25, 3 * alpha) * math.sqrt(100 / size)  # rows begin equally long at any size
    rounded = {
        name: float(f"{value:.2g}")
        for name, value in (("alpha", alpha), ("sample", sample), ("start", start))
    }
    return {"epochs": epochs, "negative": negative, **rounded} | given


def _choose(settings: Settings, counts: np.ndarray) -> dict[str, Any]:
    automatic = settings.automatic or []
    given = {name: getattr(settings, name) for name in _CHOSEN if name not in automatic}
    found = settings_for(settings.effort or "full", counts, settings.vector_size, given)
    if chosen := {name: found[name] for name in automatic if name in _CHOSEN}:
        shown = ", ".join(f"{name} {value:g}" for name, value in chosen.items())
        logger.info("For %s effort on %s words: %s.", settings.effort, f"{counts.sum():,}", shown)
    return chosen


def _architecture(settings: Settings, _: KeyedVectors) -> Architecture:
    if settings.sg or settings.hs or not settings.negative:
        raise SettingError("PositionalCBOW has no sg= or hs=, and needs negative= of at least 1.")
    window = whole_number("window", settings.window, 1, WIDEST_WINDOW)
    tables = CONTEXT_TABLE, OUTPUT_TABLE, POSITION_TABLE
    return Architecture(tables, settings.vector_size, WEIGHTED, window, spread=settings.start, row_rates=True)


_CHOSEN = ("epochs", "negative", "alpha", "sample", "start")
_NS_EXPONENT = DefaultFloat(0.6)
_FIXED = {"sg": 0, "hs": 0, "cbow_mean": 1, "shrink_windows": False, "batch_words": 10000, "null_word": 0}


@public()
class PositionalCBOW(Model):
    """The best word vectors for the time spent, in `wv`.

    `effort` is "quick" or "full". When the vocabulary is built, it chooses each of `epochs`, `negative`,
    `alpha`, `sample` and `start` that is not given; `automatic` names those. Input rows begin uniform within
    `start` of zero. The other arguments are Word2Vec's.
    """

    _KIND = Kind("PositionalCBOW", _architecture, choose=_choose)

    input_rows = StateAttribute[np.ndarray]()
    position_weights = StateAttribute[np.ndarray]()
    effort: str
    start: float
    row_rates = True

    def __init__(
        self,
        sentences: Any = None,
        corpus_file: Any = None,
        *,
        effort: str = "full",
        vector_size: int = 100,
        window: int = 8,
        epochs: int | None = None,
        negative: int | None = None,
        alpha: float | None = None,
        sample: float | None = None,
        start: float | None = None,
        min_alpha: float = 0.0001,
        ns_exponent: float = _NS_EXPONENT,
        min_count: int = 5,
        max_vocab_size: int | None = None,
        max_final_vocab: int | None = None,
        max_waiting_words: int | None = None,
        sorted_vocab: int = 1,
        trim_rule: TrimRule | None = None,
        seed: int = 1,
        workers: int | None = None,
        callbacks: Iterable[Any] = (),
        comment: str | None = None,
        **options: Unpack[OptionKeywords],
    ) -> None:
        arguments = dict(locals())
        automatic = [name for name in _CHOSEN if arguments[name] is None]
        # Until there is a vocabulary, those for a corpus of ten million words stand in.
        usual = settings_for("quick" if effort == "quick" else "full", np.full(10**4, 10**3), 100, {})
        super().__init__(
            arguments | _FIXED | {name: usual[name] for name in automatic} | {"automatic": automatic}, options
        )
        self.wv = KeyedVectors(self.vector_size)
        self._state.architecture(Settings.of(self))
        self._start(sentences, corpus_file, trim_rule, callbacks)
