"""Weighted metrics, gathered a batch at a time. Callers leave out the rows of weight 0."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from embeddings._system import require_memory
from embeddings.errors import InputError

_LEAST_PROBABILITY = float(np.finfo(np.float64).eps)  # keeps the loss of one confident mistake finite


class RegressionTally:
    def __init__(self) -> None:
        self._rows, self._weight, self._squares = 0, 0.0, 0.0

    def add(self, truth: np.ndarray, outputs: np.ndarray, weights: np.ndarray) -> None:
        self._rows += len(truth)
        self._weight += float(weights.sum())
        self._squares += float(weights @ np.square(truth - outputs).mean(axis=1))

    def result(self) -> dict[str, Any]:
        _require_rows(self._rows)
        return {"rows": self._rows, "rmse": math.sqrt(self._squares / self._weight)}


class ClassTally:
    """`outputs` has a column for each class: probabilities, or else scores, which have no log loss."""

    def __init__(self, classes: Sequence[Any], probabilities: bool) -> None:
        require_memory(16 * len(classes) ** 2, "The confusion matrix", "Use fewer classes.")
        self._classes, self._probabilities = list(classes), probabilities
        self._confusion = np.zeros((len(classes), len(classes)))
        self._loss = 0.0
        self._batches: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []  # AUC ranks all rows together

    def add(self, truth: np.ndarray, outputs: np.ndarray, weights: np.ndarray) -> None:
        np.add.at(self._confusion, (truth, outputs.argmax(axis=1)), weights)
        if self._probabilities:
            self._loss += summed_log_loss(truth, outputs, weights)
        self._batches.append((truth, outputs, weights))

    def result(self) -> dict[str, Any]:
        truth, weights = (np.concatenate([batch[part] for batch in self._batches]) for part in (0, 2))
        _require_rows(len(truth))
        present = np.unique(truth)
        # Of two classes, either one's curve has the same area.
        ranked = [] if len(present) < 2 else [1] if len(self._classes) == 2 else present
        scores = (np.concatenate([batch[1][:, c] for batch in self._batches]) for c in ranked)
        areas = [_area_under_curve(truth == c, s, weights) for c, s in zip(ranked, scores, strict=True)]
        return {
            "rows": len(truth),
            "accuracy": float(self._confusion.trace() / self._confusion.sum()),
            "log_loss": self._loss / float(weights.sum()) if self._probabilities else math.nan,
            "auc": float(np.mean(areas)) if areas else math.nan,
            "classes": self._classes,
            "confusion_matrix": self._confusion.tolist(),
        }


def summed_log_loss(truth: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> float:
    given_to_truth = probabilities[np.arange(len(truth)), truth].astype(np.float64)
    return -float(weights @ np.log(given_to_truth.clip(_LEAST_PROBABILITY)))


def _require_rows(count: int) -> None:
    if not count:
        raise InputError("No row has both a label and a weight above 0, so there is nothing to measure.")


def _area_under_curve(is_positive: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> float:
    """The chance that a positive row outranks a negative one, with ties counting half."""
    _, rank = np.unique(scores, return_inverse=True)
    positive, negative = np.bincount(rank, weights * is_positive), np.bincount(rank, weights * ~is_positive)
    return float(positive / positive.sum() @ (np.cumsum(negative) - negative / 2) / negative.sum())
