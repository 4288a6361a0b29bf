"""A dense model as data: what fitting and importing make, what a device runs and what a file holds."""

import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from embeddings._checks import one_of, real_number
from embeddings._migrations import dense_origin
from embeddings._public import public
from embeddings.errors import InputError, SettingError, UnknownKeyError
from embeddings.io.tables.matrices import to_numpy
from embeddings.scoring.dense.targets import Label, plain
from embeddings.scoring.devices.backends import Device, DeviceArray

_PROBABILISTIC = ("softmax", "log_softmax", "sigmoid")
_PLAIN_FIELDS = ("flat", "columns", "normalize", "history", "validation", "origin")


class _UnknownLayerError(UnknownKeyError, SettingError):
    """A caller might look for either cause."""


@public()
@dataclass
class Layer:
    """outputs = activation(inputs @ weights + bias)"""

    weights: np.ndarray  # a row for each input, a column for each output
    bias: np.ndarray
    activation: str = "identity"
    name: str = ""
    slope: float = 0.01  # of leaky_relu below zero

    def is_finite(self) -> bool:
        return bool(np.isfinite(self.weights).all() and np.isfinite(self.bias).all())

    def activate(self, device: Device, sums: DeviceArray) -> DeviceArray:
        if self.activation == "leaky_relu":
            return device.xp.where(sums > 0, sums, sums * self.slope)
        return _FUNCTIONS[self.activation](device, sums)


def _sigmoid(device: Device, x: DeviceArray) -> DeviceArray:
    return 1 / (1 + device.xp.exp(-x))


def softplus(device: Device, x: DeviceArray) -> DeviceArray:
    return x.clip(min=0) + device.xp.log1p(device.xp.exp(-abs(x)))


def softmax(device: Device, x: DeviceArray) -> DeviceArray:
    powers = device.xp.exp(x - device.xp.amax(x, 1)[:, None])
    return powers / powers.sum(1)[:, None]


def _log_softmax(device: Device, x: DeviceArray) -> DeviceArray:
    shifted = x - device.xp.amax(x, 1)[:, None]
    return shifted - device.xp.log(device.xp.exp(shifted).sum(1))[:, None]


def _gelu_tanh(device: Device, x: DeviceArray) -> DeviceArray:
    return x / 2 * (1 + device.xp.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))


_FUNCTIONS: dict[str, Callable[[Device, DeviceArray], DeviceArray]] = {
    "identity": lambda device, x: x,
    "relu": lambda device, x: x.clip(min=0),
    "tanh": lambda device, x: device.xp.tanh(x),
    "sigmoid": _sigmoid,
    "elu": lambda device, x: x.clip(min=0) + device.xp.expm1(x.clip(max=0)),
    "gelu": lambda device, x: x / 2 * (1 + device.erf(x / math.sqrt(2))),
    "gelu_tanh": _gelu_tanh,
    "silu": lambda device, x: x * _sigmoid(device, x),
    "softplus": softplus,
    "softmax": softmax,
    "log_softmax": _log_softmax,
}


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
        fields = {name: metadata[name] for name in _PLAIN_FIELDS}
        fields["origin"] = dense_origin(fields["origin"])
        return cls(layers, classes, centre=tensors.get("centre"), **fields)


def checked_layers(given: Sequence[Layer | Sequence[Any]]) -> list[Layer]:
    """Layers, or (weights, bias, activation) tuples, as named float32 layers whose shapes fit together."""
    layers: list[Layer] = []
    for position, item in enumerate(given):
        usual_name = "output" if position == len(given) - 1 else f"hidden{position + 1}"
        name = getattr(item, "name", "") or usual_name
        try:
            layer = item if isinstance(item, Layer) else Layer(*item)
            with np.errstate(over="ignore"):
                weights, bias = np.asarray(layer.weights, np.float32), np.asarray(layer.bias, np.float32)
        except (TypeError, ValueError) as error:
            raise InputError(f"Layer {name} is not (weights, bias, activation) in numbers: {error}") from None
        if weights.ndim != 2 or not weights.size or bias.shape != weights.shape[1:]:
            raise InputError(
                f"Layer {name} has weights of shape {weights.shape} and a bias of shape {bias.shape}. "
                "They must be (inputs, outputs) and (outputs,)."
            )
        if layers and len(weights) != (before := len(layers[-1].bias)):
            raise InputError(f"Layer {name} takes {len(weights):,} inputs, but is given {before:,}.")
        activation = one_of("activation", layer.activation, (*_FUNCTIONS, "leaky_relu"))
        layers.append(Layer(weights, bias, activation, name, real_number("slope", layer.slope, -1e30)))
    if not layers:
        raise InputError("A dense model needs at least one layer.")
    return layers


def checked_classes(classes: Sequence[Label] | np.ndarray, last: Layer) -> np.ndarray:
    labels = [plain(label) for label in to_numpy(classes)]
    outputs = len(last.bias)
    if not (all(isinstance(x, str) for x in labels) or all(isinstance(x, int | float) for x in labels)):
        raise InputError("classes must be all text or all numbers.")
    if len(set(labels)) != len(labels) or len(labels) != max(2, outputs):
        raise InputError(
            f"The last layer has {outputs} outputs, so classes must hold {max(2, outputs)} different labels; "
            f"it holds {len(labels)}, {len(set(labels))} of them different."
        )
    if last.activation not in ("identity", "sigmoid", *(_PROBABILISTIC if outputs > 1 else ())):
        raise InputError(
            f"A classifier with {outputs} outputs cannot end in {last.activation}. "
            "Use sigmoid, identity or, with several outputs, softmax."
        )
    return np.array(labels)


def normalized(rows: np.ndarray) -> np.ndarray:
    """In float64, where no square of a float32 overflows."""
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=np.float64))
    return rows / np.where(lengths > 0, lengths, 1)[:, None]
