"""The learning rate over a run."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from embeddings._checks import real_number

# The share of the way from min_alpha up to alpha.
SHAPES: dict[str, Callable[[float], float]] = {
    "linear": lambda progress: 1 - progress,
    "cosine": lambda progress: (1 + math.cos(math.pi * progress)) / 2,
    "constant": lambda progress: 1.0,
}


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
