"""Weighted metrics. Callers leave out the rows of weight 0."""

import math
from typing import Any

import numpy as np

from embeddings._system import require_memory
from embeddings.errors import InputError
from embeddings.scoring.dense.parts import Parts

_LEAST_PROBABILITY = float(np.finfo(np.float64).eps)  # keeps the loss of one confident mistake finite


def metrics_of(model: Parts, truth: np.ndarray, outputs: np.ndarray, weights: np.ndarray) -> dict[str, Any]:
    """For a classifier `truth` holds class numbers, and `outputs` probabilities or scores for each class."""
    if not len(truth):
        raise InputError("No row has both a label and a weight above 0, so there is nothing to measure.")
    if model.classes is None:
        return {"rows": len(truth), "rmse": rmse(outputs - truth, weights)}
    count, present = len(model.classes), np.unique(truth)
    require_memory(16 * count**2, "The confusion matrix", "Use fewer classes.")
    confusion = np.zeros((count, count))
    np.add.at(confusion, (truth, outputs.argmax(axis=1)), weights)
    # Of two classes, either one's curve has the same area.
    ranked = [] if len(present) < 2 else [1] if count == 2 else present
    areas = [_area_under_curve(truth == each, outputs[:, each], weights) for each in ranked]
    return {
        "rows": len(truth),
        "accuracy": float(confusion.trace() / confusion.sum()),
        "log_loss": log_loss(truth, outputs, weights) if model.gives_probabilities else math.nan,
        "auc": float(np.mean(areas)) if areas else math.nan,
        "classes": model.classes.tolist(),
        "confusion_matrix": confusion.tolist(),
    }


def rmse(errors: np.ndarray, weights: np.ndarray) -> float:
    return math.sqrt(np.average(np.square(errors).mean(axis=1), weights=weights))


def log_loss(truth: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> float:
    given_to_truth = probabilities[np.arange(len(truth)), truth].astype(np.float64)
    return -float(np.average(np.log(given_to_truth.clip(_LEAST_PROBABILITY)), weights=weights))


def _area_under_curve(is_positive: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> float:
    """The chance that a positive row outranks a negative one, with ties counting half."""
    _, rank = np.unique(scores, return_inverse=True)
    positive, negative = np.bincount(rank, weights * is_positive), np.bincount(rank, weights * ~is_positive)
    return float(positive / positive.sum() @ (np.cumsum(negative) - negative / 2) / negative.sum())
