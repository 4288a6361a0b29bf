"""A dense model's forward pass, in batches on a device."""

import math
from typing import Any, Literal

import numpy as np

from embeddings._messages import setting
from embeddings._system import require_memory
from embeddings.errors import DivergenceError, InputError
from embeddings.io.tables.matrices import finite_rows
from embeddings.scoring.dense.layers import checked_layers, softmax, softplus
from embeddings.scoring.dense.metrics import metrics_of
from embeddings.scoring.dense.parts import Parts, normalized
from embeddings.scoring.dense.targets import as_labels, as_targets, class_numbers, counted_rows
from embeddings.scoring.devices.backends import Device, DeviceArray
from embeddings.scoring.devices.batches import batch_rows, holding, in_batches, memory_budget
from embeddings.scoring.devices.choosing import open_device

# A layer's outputs, by its position from 0, or one of these. "outputs" are what metrics take: a column for
# each class, of probabilities where the model has them, or else the last layer's.
Wanted = int | Literal["outputs", "probabilities", "best class"]


class Network:
    """A model's weights on a device. The number of `rows` to be scored helps "auto" to choose one."""

    def __init__(self, parts: Parts, device: str | Device, rows: float = math.inf) -> None:
        self.parts, self._layers = parts, checked_layers(parts.layers)  # they may have been edited
        self.device = open_device(device, rows * sum(layer.weights.size for layer in self._layers))
        for layer in self._layers:
            if not layer.is_finite():
                raise DivergenceError(
                    f"Layer {layer.name} has weights that are not finite, so its scores would mean nothing. "
                    f"Fit the model again, with a lower {setting('learning_rate')} or scaled inputs."
                )
        with holding(self.device, "the model's weights"):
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
        result = np.empty(shape, empty.dtype)
        # An activation holds a few arrays of its layer's width at once.
        row_bytes = 16 * (self.parts.width + max(len(layer.bias) for layer in self._layers))
        size = batch_rows(self.device, memory_budget(self.device), row_bytes, batch_size)
        for span, outputs in in_batches(self.device, count, size, work):
            result[span] = outputs
        return result

    def evaluate(
        self, matrix: np.ndarray, y: Any, weights: np.ndarray, batch_size: int | None = None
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
