"""A DenseModel over a file: what it keeps of the file that it was fitted on, and scoring one in batches."""

import reprlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from embeddings._messages import warn
from embeddings.errors import InputError, SettingError
from embeddings.io.tables.cells import is_missing_mark, label_text
from embeddings.io.tables.matrix_reader import NumberBatch, Rows
from embeddings.io.tables.table_writer import Columns
from embeddings.models.dense.model import DenseModel
from embeddings.models.dense.origins import check_weighting
from embeddings.scoring.dense.targets import folded
from embeddings.scoring.devices.choosing import open_device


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
        self._unlabelled = self._unanswered = 0

    def score(self, rows: Rows, batch: NumberBatch) -> Columns:
        if self.model._resident is None:
            self._upload(rows, batch)
        if not rows.holds_texts:
            check_weighting(batch.matrix, self.model._origin)
        outputs = self._outputs(rows, batch, -1, self.model._measured)
        if self.label:
            self._measure(rows, batch, outputs, self.label)
        return self._columns(rows, batch, outputs)

    def metrics(self) -> dict[str, Any] | None:
        if self._unlabelled:
            warn(f"The metrics leave out {self._unlabelled:,} rows without a label.")
        if self._unanswered:
            warn(f"The metrics leave out {self._unanswered:,} texts with no word that the model knows.")
        unanswered = {"unanswered": self._unanswered} if self._unanswered else {}
        return self._tally.result() | unanswered if self._tally else None

    def _measure(self, rows: Rows, batch: NumberBatch, outputs: np.ndarray, column: str) -> None:
        labels, weights = rows.labels(batch, column), rows.weights(batch, self.weight)
        classes = [] if self.model.classes is None else self.model.classes.tolist()
        positions = {label_text(known): at for at, known in enumerate(classes)}
        has_label = np.array(
            [label in positions or bool(label and not is_missing_mark(label)) for label in labels]
        )
        is_wanted, is_blank = (weights > 0) & has_label, np.isnan(outputs[:, 0])
        counts = is_wanted & ~is_blank
        if self.model.classes is None:
            truth = rows.numbers(batch, column, counts)[:, None]
        else:
            loosely = {folded(known): at for known, at in positions.items()}
            truth = np.array([positions.get(label, loosely.get(folded(label), -1)) for label in labels])
            for row in np.flatnonzero(counts & (truth < 0))[:1]:
                raise InputError(
                    f"{rows.table.place(batch.lines[row])}: the label {reprlib.repr(labels[row])} is not "
                    f"among the model's classes {reprlib.repr(list(positions))}. "
                    "Mend it, or empty it to skip the row."
                )
        self._tally.add(truth[counts], outputs[counts], weights[counts])
        self._unlabelled += int(((weights > 0) & ~has_label).sum())
        self._unanswered += int((is_wanted & is_blank).sum())

    def _outputs(self, rows: Rows, batch: NumberBatch, position: int, finish: Any) -> np.ndarray:
        """NaN for a text with no known word, even where the model was fitted on numbers."""
        outputs = self.model._gather(batch.matrix, position, finish, "auto", self.batch_size)
        if rows.holds_texts:
            outputs[~batch.matrix.any(axis=1)] = np.nan
        return outputs

    def _upload(self, rows: Rows, first: NumberBatch) -> None:
        """Only an array tells its length: otherwise "auto" goes by the first batch."""
        if (found := first.matrix.shape[1]) != (width := len(self.model.layers[0].weights)):
            raise InputError(
                f"{rows.table.place(first.lines[0])} gives {found:,} numbers, and the model takes {width:,}. "
                "Name columns that are not inputs with --tags or --label."
            )
        count = len(getattr(rows.table, "array", first.lines))
        self.model = self.model.to_device(open_device(self.device, self.model._work(count)).name)

    def _columns(self, rows: Rows, batch: NumberBatch, outputs: np.ndarray) -> Columns:
        model = self.model
        if self._layer is not None:
            features = self._outputs(rows, batch, at := self._layer, lambda net, sums: net.activate(sums, at))
            name = model.layers[self._layer].name
            return [(f"{name}_{position}", column) for position, column in enumerate(features.T)]
        if model.classes is None and outputs.shape[1] == 1:
            return [("prediction", outputs[:, 0])]
        if model.classes is None:
            return [(f"prediction_{position}", column) for position, column in enumerate(outputs.T)]
        labels = np.where(np.isnan(outputs[:, 0]), np.array(None), model.classes[outputs.argmax(axis=1)])
        columns = [("prediction", labels.tolist())]
        if model._gives_probabilities:
            columns.append(("probability", outputs.max(axis=1)))
        if self.probabilities:
            columns += [(f"probability_{c}", p) for c, p in zip(model.classes, outputs.T, strict=True)]
        return columns
