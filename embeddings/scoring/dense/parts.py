"""A dense model as data: what fitting and importing make, what a device runs and what a file holds."""

import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from embeddings._migrations import dense_origin
from embeddings.errors import InputError, SettingError, UnknownKeyError
from embeddings.io.tables.matrices import to_numpy
from embeddings.scoring.dense.layers import Layer, checked_layers
from embeddings.scoring.dense.targets import plain

_PROBABILISTIC = ("softmax", "log_softmax", "sigmoid")
_PLAIN_FIELDS = ("flat", "columns", "normalize", "history", "validation", "origin")


class _UnknownLayerError(UnknownKeyError, SettingError):
    """A caller might look for either cause."""


@dataclass
class Parts:
    layers: list[Layer]
    classes: np.ndarray | None = None
    flat: bool = False  # a single output comes as a 1-D array
    columns: list[str] | None = None  # inputs with named columns are matched to these
    normalize: bool = False  # rows are scaled to length 1, and then the centre is subtracted
    # Subtracted in float64: folded into the bias, a column such as a timestamp would drown in float32.
    centre: np.ndarray | None = None
    history: list[dict[str, Any]] = field(default_factory=list)
    validation: dict[str, Any] | None = None
    origin: dict[str, Any] = field(default_factory=dict)  # see models/dense/origins.py

    @property
    def width(self) -> int:
        return len(self.layers[0].weights)

    @property
    def gives_probabilities(self) -> bool:
        last = self.layers[-1]
        if self.classes is None and last.activation == "sigmoid":
            return len(last.bias) == 1  # several are an autoencoder's outputs, not a choice between classes
        return last.activation in _PROBABILISTIC

    def position_of(self, layer: str | int) -> int:
        names = [known.name for known in self.layers]
        if isinstance(layer, str) and layer in names:
            return names.index(layer)
        if isinstance(layer, numbers.Integral) and -len(names) <= int(layer) < len(names):
            return int(layer) % len(names)
        listed = ", ".join(
            f"{position} or {known.name!r} ({len(known.bias)} outputs, {known.activation})"
            for position, known in enumerate(self.layers)
        )
        raise _UnknownLayerError(f"The model has no layer {layer!r}. Its layers are {listed}.")

    def to_stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        layers = checked_layers(self.layers)
        tensors = {} if self.centre is None else {"centre": self.centre}
        for position, layer in enumerate(layers):
            tensors |= {f"layers.{position}.weights": layer.weights, f"layers.{position}.bias": layer.bias}
        metadata = {
            "layers": [{"name": x.name, "activation": x.activation, "slope": x.slope} for x in layers],
            "classes": None if self.classes is None else self.classes.tolist(),
        }
        return metadata | {name: getattr(self, name) for name in _PLAIN_FIELDS}, tensors

    @classmethod
    def from_stored(cls, metadata: Mapping[str, Any], tensors: Mapping[str, np.ndarray]) -> Self:
        layers = [
            Layer(tensors[f"layers.{position}.weights"], tensors[f"layers.{position}.bias"], **described)
            for position, described in enumerate(metadata["layers"])
        ]
        classes = None if metadata["classes"] is None else np.array(metadata["classes"])
        fields: dict[str, Any] = {name: metadata[name] for name in _PLAIN_FIELDS} | {
            "origin": dense_origin(metadata["origin"])
        }
        return cls(layers, classes, centre=tensors.get("centre"), **fields)


def checked_classes(classes: Sequence[Any] | np.ndarray, last: Layer) -> np.ndarray:
    labels = [plain(label) for label in to_numpy(classes)]
    outputs = len(last.bias)
    if not (all(isinstance(x, str) for x in labels) or all(isinstance(x, int | float) for x in labels)):
        raise InputError("classes must be all text or all numbers.")
    if len(set(labels)) != len(labels) or len(labels) != max(2, outputs):
        raise InputError(
            f"The last layer has {outputs} outputs, so classes must hold {max(2, outputs)} different labels; "
            f"it holds {len(labels)}, {len(set(labels))} of them different."
        )
    if last.activation not in (*_PROBABILISTIC, "identity") or (
        outputs == 1 and "softmax" in last.activation
    ):
        raise InputError(
            f"A classifier with {outputs} outputs cannot end in {last.activation}. "
            "Use sigmoid, identity or, with several outputs, softmax."
        )
    return np.array(labels)


def normalized(rows: np.ndarray) -> np.ndarray:
    """In float64, where no square of a float32 overflows."""
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=np.float64))
    return rows / np.where(lengths > 0, lengths, 1)[:, None]
