"""Telling a word's change from noise, given its distances in real runs and in shuffled ones.

A word lies further from itself the rarer it is on either side, whatever it means. A shuffle evens out its two
counts, so the bare control would flag every word that only became rarer. So distances are judged as
multiples of what the shuffled runs give at the same two counts.
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from embeddings.scoring.neighbours.cosines import unit

_LEAST_DISTANCE = 1e-6  # as near as float32 can tell
_WORDS_FOR_A_TERM = 20  # of a curve, so that few words cannot bend it to their own noise
# A few runs say little of one word's scatter, so that of words as frequent is mixed in, as so many more runs.
_BORROWED_RUNS = 4
_INTERVAL_MISSES = 0.1


class Runs(NamedTuple):
    """Each array is by run, unless there is one, and then by word."""

    distances: np.ndarray  # of the cosine; NaN where a side lacked the word
    weighted: np.ndarray  # the same, with each direction counting by the spread of the words along it
    counts: np.ndarray  # and then by side


class Verdicts(NamedTuple):
    control: np.ndarray  # the distance that noise alone would give
    scores: np.ndarray  # the excess over it, in standard deviations of the shuffled runs
    threshold: float  # the score that one word reaches in a shuffled run, on average


def measure(sides: np.ndarray, counts: np.ndarray) -> Runs:
    """One run, from both sides' aligned unit vectors. Directions that few words use hold mostly noise."""
    rows = sides.reshape(-1, sides.shape[2])
    variances, directions = np.linalg.eigh(rows.T @ rows)
    weighted = unit(sides @ (directions * np.abs(variances) ** 0.25))
    is_known = sides.any(axis=2).all(axis=0)
    plain, weighted = (
        np.where(is_known, 1 - np.einsum("ij,ij->i", *each), np.nan) for each in (sides, weighted)
    )
    return Runs(np.maximum(plain, _LEAST_DISTANCE), np.maximum(weighted, _LEAST_DISTANCE), counts)


def stacked(runs: Sequence[Runs]) -> Runs:
    return Runs(*map(np.array, zip(*runs, strict=True)))


def judge(real: Runs, shuffled: Runs) -> Verdicts:
    """With nothing changed the real split is one more shuffle, so at most about one word is flagged."""
    terms, real_terms = (_curve_terms(runs.counts, shuffled.counts) for runs in (shuffled, real))
    seen = np.isfinite(shuffled.distances)

    def curve(values: np.ndarray, known: np.ndarray) -> np.ndarray:
        return np.linalg.lstsq(terms[known], values[known], rcond=None)[0]

    usual = curve(logs := np.log(shuffled.distances), seen)
    control = np.exp(real_terms[0] @ usual + _mean(logs - terms @ usual, seen))

    usual = curve(logs := np.log(shuffled.weighted), seen)
    excess = _beyond_the_run(logs - terms @ usual)
    real_excess = _beyond_the_run(np.log(real.weighted) - real_terms @ usual)
    runs = seen.sum(axis=0)
    told = seen & (runs > 1)
    deviations = np.abs(excess - _mean(excess, seen)) * np.sqrt(runs / np.maximum(1, runs - 1) * math.pi / 2)
    least = np.median(deviations[told]) / 2 + _LEAST_DISTANCE  # a curve may dip where it has few words
    scatter, real_scatter = (
        np.maximum(least, each @ curve(deviations, told)) for each in (terms, real_terms)
    )

    def score(found: np.ndarray, own_scatter: np.ndarray, others: np.ndarray) -> np.ndarray:
        count, level = others.sum(axis=0), _mean(excess, others)
        squares = (((excess - level) / scatter) ** 2 * others).sum(axis=0)
        variance = (squares + _BORROWED_RUNS) / (np.maximum(0, count - 1) + _BORROWED_RUNS)
        return (found - level) / (own_scatter * np.sqrt(variance * (1 + 1 / np.maximum(1, count))))

    numbers = np.arange(len(seen))[:, None]
    by_chance = [score(excess[n], scatter[n], seen & (numbers != n))[seen[n]] for n in range(len(seen))]
    threshold = np.sort(np.concatenate(by_chance))[-len(seen)]
    return Verdicts(control, score(real_excess.mean(axis=0), real_scatter[0], seen), float(threshold))


def interval(distances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The closest two runs that hold the median between them nine times in ten, or else the outermost."""
    runs, ordered = len(distances), np.sort(distances, axis=0)
    tails = itertools.accumulate(2 * math.comb(runs, below) / 2**runs for below in range(runs))
    left_out = max(0, sum(tail <= _INTERVAL_MISSES for tail in tails) - 1)
    return ordered[left_out], ordered[runs - 1 - left_out]


def _mean(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    return np.where(known, values, 0).sum(axis=0) / np.maximum(1, known.sum(axis=0))


def _beyond_the_run(excess: np.ndarray) -> np.ndarray:
    """An uneven split moves all words alike, which says nothing of any one. Zero where there is no figure."""
    return np.nan_to_num(excess - np.nanmedian(excess, axis=1, keepdims=True))


def _curve_terms(counts: np.ndarray, fitted: np.ndarray) -> np.ndarray:
    """Powers of the logarithm of the counts' harmonic mean, since the two sides' variances add."""
    rarity, known = (np.log((1 / np.maximum(1, each)).sum(axis=-1)) for each in (counts, fitted))
    degree = min(3, counts.shape[1] // _WORDS_FOR_A_TERM)
    return (np.clip(rarity, known.min(), known.max()) - known.mean())[..., None] ** np.arange(degree + 1)
