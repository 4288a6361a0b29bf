"""What a run does when: its learning rate, its scores, and stopping once they no longer improve."""

import math
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from embeddings._checks import real_number

# The share of the way from min_alpha up to alpha.
SHAPES: dict[str, Callable[[float], float]] = {
    "linear": lambda progress: 1 - progress,
    "cosine": lambda progress: (1 + math.cos(math.pi * progress)) / 2,
    "constant": lambda progress: 1.0,
}
_AVERAGED = 3  # scores in the moving average


@dataclass(frozen=True)
class Schedule:
    """The learning rate as a function of the share of the run that has passed."""

    alpha: float
    min_alpha: float
    shape: str | Callable[[float], float] = "linear"  # a callable gives the rate itself
    warmup: float = 0.0  # the share of the run over which the rate rises from zero

    def __call__(self, progress: float) -> float:
        if progress < self.warmup:
            return self._after_warmup(0.0) * progress / self.warmup
        return self._after_warmup((progress - self.warmup) / (1 - self.warmup))

    def _after_warmup(self, progress: float) -> float:
        if isinstance(self.shape, str):
            return self.min_alpha + (self.alpha - self.min_alpha) * SHAPES[self.shape](progress)
        return real_number(f"The rate from schedule({progress:.4g})", self.shape(progress), 0)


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
        average = math.fsum(self._latest) / len(self._latest)
        if average > self._best_average + self._validation.tolerance:
            self._best_average, self._waited = average, 0
        is_best, self._best = merit > self._best, max(merit, self._best)
        return is_best

    @property
    def has_run_out(self) -> bool:
        """Whether the moving average has gone `patience` scores without a gain of over `tolerance`."""
        return self._validation.patience is not None and self._waited >= self._validation.patience
