"""From scores to probabilities, by a logistic regression on held-out texts (Platt, 1999).

An SVM's low scores say more than its high ones, so the line from a score to a logit may bend.
"""

import functools
import itertools
from typing import NamedTuple

import numpy as np

from embeddings.training.classifier.training_set import Task

USUAL_SLOPE = 3.0
_BINS = 1024
_BEND_QUANTILES = 0.05, 0.25, 0.6  # of the scores that true labels got
_TRUE_LABELS_TO_BEND = 500  # fewer get a straight line
_LEAST_SLOPE = 0.05  # so that labels keep their order
_NEWTON_STEPS, _HALVINGS, _TOLERANCE, _LONGEST_STEP = 50, 12, 1e-4, 10


class Link(NamedTuple):
    """A rising line from scores to logits, which go through a softmax, or a sigmoid for several labels."""

    bends: list[float]
    slopes: list[float]  # one more than those
    intercept: float = 0.0
    threshold: float | None = None  # for several labels: the probability from which one is given

    def logits(self, scores: np.ndarray) -> np.ndarray:
        logits = np.full_like(scores, self.intercept)
        for slope, stretch in zip(self.slopes, _stretches(scores, self.bends), strict=True):
            logits += slope * stretch
        return logits

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        logits = self.logits(scores)
        return _softmax(logits) if self.threshold is None else _sigmoid(logits)


class _Fit(NamedTuple):
    factors: np.ndarray
    loss: float  # the mean negative log-likelihood


def calibrated(scores: np.ndarray, truth: np.ndarray, task: Task) -> tuple[Link, float]:
    """Of scores by text and label. Also a loss to compare models by: the log loss, or 1 - F1 for several."""
    fit = functools.partial(_several_labels, task == "one or more") if task != "one" else _one_label
    right = scores[truth]
    bends = np.quantile(right, _BEND_QUANTILES).tolist() if len(right) >= _TRUE_LABELS_TO_BEND else []
    return fit(scores, truth, bends)


def _one_label(scores: np.ndarray, truth: np.ndarray, bends: list[float]) -> tuple[Link, float]:
    doubt = 1 / (len(truth) + 2)  # or texts that are all right would ask for an endless slope
    targets = np.float32(1 - doubt) * truth + np.float32(doubt / truth.shape[1])
    slopes, loss = _regress(
        np.stack(_stretches(scores, bends)), targets, np.full(len(bends) + 1, _LEAST_SLOPE)
    )
    return Link(bends, slopes.tolist()), loss


def _several_labels(
    gives_best: bool, scores: np.ndarray, truth: np.ndarray, bends: list[float]
) -> tuple[Link, float]:
    """All labels share the line, and the threshold that gives the best micro-averaged F1."""
    lowest, width = scores.min(), max(np.ptp(scores), 1e-6) / _BINS
    bins = ((scores - lowest) / width).astype(np.int32)

    def histograms() -> list[np.ndarray]:
        return [np.bincount(each, minlength=_BINS + 1) for each in (bins.ravel(), bins[truth])]

    given, right = histograms()
    centres = lowest + width * (np.arange(_BINS + 1) + 0.5)
    positives, negatives = right.sum(), given.sum() - right.sum()
    targets = right * (positives + 1) / (positives + 2) + (given - right) / (negatives + 2)
    inputs = np.stack([np.ones(len(centres)), *_stretches(centres, bends)])
    counts = np.column_stack([targets, given - targets])
    least = np.array([-np.inf, *[_LEAST_SLOPE] * (len(bends) + 1)])
    factors, _ = _regress(np.stack([inputs, np.zeros_like(inputs)], axis=2), counts, least)
    link = Link(bends, factors[1:].tolist(), float(factors[0]))
    if gives_best:  # whatever the threshold
        bins[np.arange(len(bins)), scores.argmax(axis=1)] = _BINS
        given, right = histograms()
    f1 = 2 * (np.cumsum(right[::-1]) / (np.cumsum(given[::-1]) + positives))[::-1]
    cut = np.median(centres[f1 == f1.max()]) - width / 2  # in the middle of a gap between the scores
    return link._replace(threshold=float(_sigmoid(link.logits(np.array(cut))))), 1 - f1.max()


def _stretches(scores: np.ndarray, bends: list[float]) -> list[np.ndarray]:
    """The scores, held between each two neighbouring bends."""
    return [np.clip(scores, low, high) for low, high in itertools.pairwise([-np.inf, *bends, np.inf])]


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logits))


def _softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def _regress(inputs: np.ndarray, counts: np.ndarray, least: np.ndarray) -> _Fit:
    """Newton's method for the softmax of a sum of `inputs`, given how often each row had each outcome.

    No factor falls below its `least`.
    """
    totals = counts.sum(axis=1, dtype=float)
    observed = np.einsum("kro,ro->kr", inputs, counts).sum(axis=1, dtype=float)

    def evaluate(factors: np.ndarray) -> tuple[_Fit, np.ndarray]:
        logits = np.einsum("k,kro->ro", factors.astype(inputs.dtype), inputs)
        shares = _softmax(logits)
        log_sums = logits.max(axis=1) - np.log(shares.max(axis=1))
        return _Fit(factors, float((totals @ log_sums - factors @ observed) / totals.sum())), shares

    fit, shares = evaluate(np.full(len(inputs), USUAL_SLOPE))
    for _ in range(_NEWTON_STEPS):
        means = np.einsum("kro,ro->kr", inputs, shares)
        centred = inputs - means[:, :, None]
        curvature = np.einsum("kro,jro->kjr", centred * shares, centred) @ totals
        gradient = observed - means @ totals
        step = _newton_step(curvature, gradient, is_at_least=fit.factors <= least + _TOLERANCE)
        if gradient @ step < _TOLERANCE * fit.loss * totals.sum():
            break
        # A step ends where it meets a limit. Cutting just one of its parts could turn it uphill.
        room = np.where(step < 0, np.minimum(fit.factors - least, _LONGEST_STEP), _LONGEST_STEP)
        step /= max(1, (np.abs(step) / room).max())
        for halvings in range(_HALVINGS):
            tried, shares = evaluate(fit.factors + step / 2**halvings)
            if tried.loss <= fit.loss:
                break
        else:
            break
        fit = tried
    return fit


def _newton_step(curvature: np.ndarray, gradient: np.ndarray, is_at_least: np.ndarray) -> np.ndarray:
    """A factor that cannot fall, and would, is held while the others move."""
    is_free = np.ones(len(gradient), bool)
    while True:
        step = is_free * np.linalg.lstsq(curvature * np.outer(is_free, is_free), gradient * is_free, 1e-9)[0]
        if not (is_stuck := is_at_least & (step < 0)).any():
            return step
        is_free[np.argmin(np.where(is_stuck, gradient, np.inf))] = False
