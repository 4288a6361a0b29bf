"""When to score a model during training, and when its scores say to stop."""

import statistics
from collections.abc import Callable, Sequence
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

    def merits(self, scores: Sequence[float]) -> list[float]:
        return [score if self.higher_is_better else -score for score in scores]

    def is_best(self, scores: Sequence[float]) -> bool:
        """Whether the last score beats all before it."""
        *earlier, last = self.merits(scores)
        return all(last > merit for merit in earlier)

    def has_run_out(self, scores: Sequence[float]) -> bool:
        """Whether the moving average has gone `patience` scores without a gain of over `tolerance`."""
        if self.patience is None:
            return False
        merits, best, waited = self.merits(scores), float("-inf"), 0
        for end in range(1, len(merits) + 1):
            average = statistics.fmean(merits[max(0, end - _AVERAGED) : end])
            best, waited = (average, 0) if average > best + self.tolerance else (best, waited + 1)
        return waited >= self.patience

    def can_afford(self, spent: float, last_cost: float, elapsed: float) -> bool:
        return self.duty is None or spent + last_cost <= self.duty * (elapsed + last_cost)
