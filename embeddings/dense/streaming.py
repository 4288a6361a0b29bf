"""A DenseModel over a file: what it keeps of the file that it was fitted on, and scoring one in batches."""

import reprlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from embeddings._checks import warn
from embeddings.dense.model import DenseModel
from embeddings.devices.choosing import open_device
from embeddings.errors import InputError, SettingError
from embeddings.tabular.cells import label_text
from embeddings.tabular.reader import NumberBatch, Rows
from embeddings.tabular.writing import Columns


def inputs_of(model: DenseModel) -> tuple[list[str] | None, bool, dict[str, Any]]:
    """Its columns, whether it normalizes rows, and how the rows were made from a file."""
    return model._preparation.columns, model._preparation.normalize, model._origin


def record_inputs(model: DenseModel, columns: list[str] | None, origin: dict[str, Any]) -> None:
    model._preparation.columns, model._origin = columns, origin


@dataclass
class RowScorer:
    """Turns each batch into columns of predictions, and measures it against the column `label`."""

    model: DenseModel
    label: str | None
    weight: str | None
    layer: str | int | None
    probabilities: bool
    device: str
    batch_size: int | None

    def __post_init__(self) -> None:
        model, label, layer = self.model, self.label, self.layer
        gives_probabilities = model.classes is not None and model._gives_probabilities
        if self.probabilities and (layer is not None or not gives_probabilities):
            raise SettingError(
                "--probabilities needs a classifier that gives them, and goes without --layer."
            )
        if label and model.classes is None and len(model.layers[-1].bias) > 1:
            raise SettingError("--label is one column, and this model has several outputs.")
        self._layer = None if layer is None else model._position(layer)
        self._tally: Any = model._new_tally() if label else None
        self._unlabelled = 0

    def score(self, rows: Rows, batch: NumberBatch) -> Columns:
        if self.model._resident is None:
            self._upload(rows, batch)
        outputs = self.model._gather(batch.matrix, -1, self.model._measured, "auto", self.batch_size)
        if self.label:
            self._measure(rows, batch, outputs, self.label)
        return self._columns(batch, outputs)

    def metrics(self) -> dict[str, Any] | None:
        if self._unlabelled:
            warn(f"The metrics leave out {self._unlabelled:,} rows without a label.")
        return self._tally.result() if self._tally else None

    def _measure(self, rows: Rows, batch: NumberBatch, outputs: np.ndarray, column: str) -> None:
        labels, weights = rows.labels(batch, column), rows.weights(batch, self.weight)
        counts = (weights > 0) & np.array([bool(label) for label in labels])
        if self.model.classes is None:
            truth = rows.numbers(batch, column, counts)[:, None]
        else:
            positions = {label_text(known): at for at, known in enumerate(self.model.classes.tolist())}
            truth = np.array([positions.get(label, -1) for label in labels])
            for row in np.flatnonzero(counts & (truth < 0))[:1]:
                raise InputError(
                    f"{rows.table.place(batch.lines[row])}: the label {reprlib.repr(labels[row])} is not "
                    f"among the model's classes {reprlib.repr(list(positions))}. "
                    "Mend it, or empty it to skip the row."
                )
        self._tally.add(truth[counts], outputs[counts], weights[counts])
        self._unlabelled += int(((weights > 0) & ~counts).sum())

    def _upload(self, rows: Rows, first: NumberBatch) -> None:
        """Only an array tells its length: otherwise "auto" goes by the first batch."""
        if (found := first.matrix.shape[1]) != (width := len(self.model.layers[0].weights)):
            raise InputError(
                f"{rows.table.place(first.lines[0])} gives {found:,} numbers, and the model takes {width:,}. "
                "Name columns that are not inputs with --tags or --label."
            )
        count = len(getattr(rows.table, "array", first.lines))
        self.model = self.model.to_device(open_device(self.device, self.model._work(count)).name)

    def _columns(self, batch: NumberBatch, outputs: np.ndarray) -> Columns:
        model = self.model
        if self._layer is not None:
            features = model.features(batch.matrix, self._layer, batch_size=self.batch_size)
            name = model.layers[self._layer].name
            return [(f"{name}_{position}", column) for position, column in enumerate(features.T)]
        if model.classes is None and outputs.shape[1] == 1:
            return [("prediction", outputs[:, 0])]
        if model.classes is None:
            return [(f"prediction_{position}", column) for position, column in enumerate(outputs.T)]
        columns = [("prediction", model.classes[outputs.argmax(axis=1)].tolist())]
        if model._gives_probabilities:
            columns.append(("probability", outputs.max(axis=1)))
        if self.probabilities:
            columns += [(f"probability_{c}", p) for c, p in zip(model.classes, outputs.T, strict=True)]
        return columns
