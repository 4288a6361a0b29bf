"""When to score a model during training, and when its scores say to stop."""

import math
import statistics
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass

_AVERAGED = 3  # scores in the moving average


@dataclass(frozen=True)
class Validation:
    score: Callable[[], float]
    higher_is_better: bool
    every: float  # epochs
    duty: float | None  # the most of the time that scoring may take; None where the clock must not matter
    patience: int | None
    tolerance: float
    baseline: float | None = None  # what popularity scores, where the score is a hit rate

    def can_afford(self, spent: float, last_cost: float, elapsed: float) -> bool:
        return self.duty is None or spent + last_cost <= self.duty * (elapsed + last_cost)


class EarlyStopping:
    """What the scores so far come to. Taking one more costs the same however many went before."""

    def __init__(self, validation: Validation, scores: Iterable[float]) -> None:
        self._validation, self._latest = validation, deque[float](maxlen=_AVERAGED)
        self._best = self._best_average = -math.inf
        self._waited = 0
        for score in scores:
            self.add(score)

    def add(self, score: float) -> bool:
        """Returns whether it beats all before it."""
        merit = score if self._validation.higher_is_better else -score
        self._latest.append(merit)
        self._waited += 1
        if (average := statistics.fmean(self._latest)) > self._best_average + self._validation.tolerance:
            self._best_average, self._waited = average, 0
        is_best, self._best = merit > self._best, max(merit, self._best)
        return is_best

    @property
    def has_run_out(self) -> bool:
        """Whether the moving average has gone `patience` scores without a gain of over `tolerance`."""
        return self._validation.patience is not None and self._waited >= self._validation.patience
