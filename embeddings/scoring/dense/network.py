"""A dense model's forward pass, in batches on a device, and the weighted metrics of its outputs."""

import math
from typing import Any, Literal

import numpy as np

from embeddings._messages import setting
from embeddings._system import require_memory
from embeddings.errors import DivergenceError, InputError
from embeddings.io.tables.matrices import finite_rows
from embeddings.scoring.dense.layers import Parts, checked_layers, normalized, softmax, softplus
from embeddings.scoring.dense.targets import Targets, as_labels, as_targets, class_numbers, counted_rows
from embeddings.scoring.devices.backends import DeviceArray
from embeddings.scoring.devices.choosing import open_device

# A layer's outputs, by its position from 0, or one of these. "outputs" are what metrics take: a column for
# each class, of probabilities where the model has them, or else the last layer's.
Wanted = int | Literal["outputs", "probabilities", "best class"]
_LEAST_PROBABILITY = float(np.finfo(np.float64).eps)  # keeps the loss of one confident mistake finite


class Network:
    """A model's weights on a device. The number of `rows` to be scored helps "auto" to choose one."""

    def __init__(self, parts: Parts, device: str, rows: float = math.inf) -> None:
        self.parts, self._layers = parts, checked_layers(parts.layers)  # they may have been edited
        self.device = open_device(device, rows * sum(layer.weights.size for layer in self._layers))
        for layer in self._layers:
            if not layer.is_finite():
                raise DivergenceError(
                    f"Layer {layer.name} has weights that are not finite, so its scores would mean nothing. "
                    f"Fit the model again, with a lower {setting('learning_rate')} or scaled inputs."
                )
        with self.device.holding("the model's weights"):
            self._uploaded = [tuple(map(self.device.upload, (x.weights, x.bias))) for x in self._layers]

    def score(
        self, matrix: np.ndarray, wanted: Wanted, batch_size: int | None, rows: np.ndarray | None = None
    ) -> np.ndarray:
        """With `rows`, the others are not even read."""

        def work(span: slice) -> np.ndarray:
            return self._forward(matrix, span if rows is None else rows[span], wanted)

        count, empty = len(matrix if rows is None else rows), work(slice(0, 0))
        shape = (count, *empty.shape[1:])
        require_memory(empty.itemsize * math.prod(shape), "The result", "Score fewer rows at a time.")
        # An activation holds a few arrays of its layer's width at once.
        row_bytes = 16 * (self.parts.width + max(len(layer.bias) for layer in self._layers))
        size = self.device.batch_rows(row_bytes, batch_size)
        return self.device.filled(np.empty(shape, empty.dtype), size, work)

    def evaluate(
        self, matrix: np.ndarray, y: Targets, weights: np.ndarray, batch_size: int | None = None
    ) -> dict[str, Any]:
        rows, classes = counted_rows(weights), self.parts.classes
        if classes is None:
            truth = as_targets(y, len(matrix), rows, width=len(self._layers[-1].bias))
        else:
            truth = class_numbers(as_labels(y, len(matrix), rows), classes.tolist(), rows)
        return metrics_of(self.parts, truth, self.score(matrix, "outputs", batch_size, rows), weights[rows])

    def _forward(self, matrix: np.ndarray, which: slice | np.ndarray, wanted: Wanted) -> np.ndarray:
        device, parts = self.device, self.parts
        last = wanted if isinstance(wanted, int) else len(self._layers) - 1
        with np.errstate(all="ignore"):  # a saturated sigmoid overflows on its way to the right answer
            rows = finite_rows(matrix, which, "X")
            rows = normalized(rows) if parts.normalize else rows
            rows = rows if parts.centre is None else rows - parts.centre
            sums = device.upload(rows.astype(np.float32, copy=False))
            for position, (weights, bias) in enumerate(self._uploaded[: last + 1]):
                sums = self._layers[position - 1].activate(device, sums) if position else sums
                sums = device.multiply(sums, weights)
                sums += bias
            is_plain = isinstance(wanted, int) or (wanted == "outputs" and parts.classes is None)
            outputs = self._layers[last].activate(device, sums) if is_plain else self._by_class(sums, wanted)
        if not (is_sound := device.download(device.xp.isfinite(sums).all(1))).all():
            row = np.arange(len(matrix))[which][is_sound.argmin()]
            raise InputError(
                f"Row {row} of X (counted from 0) is so large that its scores overflow. Scale it down."
            )
        return device.download(outputs)

    def _by_class(self, sums: DeviceArray, wanted: Wanted) -> DeviceArray:
        # A single output stands for the second of two classes.
        scores = self.device.xp.hstack([-sums, sums]) if sums.shape[1] == 1 else sums
        if wanted == "best class":
            return scores.argmax(1)
        if self._layers[-1].activation == "sigmoid":
            # Each class against the rest, scaled to sum to 1. Logarithms keep that from becoming 0 / 0.
            scores = -softplus(self.device, -scores)
        return softmax(self.device, scores) if self.parts.gives_probabilities else scores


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
