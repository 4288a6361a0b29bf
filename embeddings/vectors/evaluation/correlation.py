"""Pearson's and Spearman's correlations, shaped like SciPy's results without needing SciPy."""

import math
from typing import NamedTuple

import numpy as np

from embeddings._public import public


@public()
class Correlation(NamedTuple):
    statistic: float
    pvalue: float  # two-sided

    @property
    def correlation(self) -> float:
        return self.statistic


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
