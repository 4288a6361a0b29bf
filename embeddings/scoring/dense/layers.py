"""Dense layers, and the forward pass on a device."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from embeddings._checks import one_of, real_number
from embeddings.errors import DivergenceError, InputError
from embeddings.scoring.devices.backends import Device, DeviceArray
from embeddings.scoring.devices.batches import batch_rows, in_batches, memory_budget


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


@dataclass
class Preparation:
    """What happens to a row, in this order, before the first layer."""

    columns: list[str] | None = None  # inputs with named columns are matched to these
    normalize: bool = False
    # Subtracted in float64: folded into the bias, a column such as a timestamp would drown in float32.
    centre: np.ndarray | None = None

    def apply(self, rows: np.ndarray) -> np.ndarray:
        if self.normalize:
            lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=np.float64))
            rows = rows / np.where(lengths > 0, lengths, 1)[:, None]
        return rows if self.centre is None else rows - self.centre


@dataclass
class Parts:
    """A model as fitting and importing hand it over."""

    layers: list[Layer]
    classes: list[Any] | None = None
    flat: bool = False  # a single output comes as a 1-D array
    preparation: Preparation = field(default_factory=Preparation)


def _sigmoid(device: Device, x: DeviceArray) -> DeviceArray:
    return 1 / (1 + device.xp.exp(-x))


def _softplus(device: Device, x: DeviceArray) -> DeviceArray:
    return x.clip(min=0) + device.xp.log1p(device.xp.exp(-abs(x)))


def _softmax(device: Device, x: DeviceArray) -> DeviceArray:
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
    "softplus": _softplus,
    "softmax": _softmax,
    "log_softmax": _log_softmax,
}
ACTIVATIONS = (*_FUNCTIONS, "leaky_relu")
PROBABILISTIC = ("softmax", "log_softmax", "sigmoid")


def checked_layers(given: Sequence[Any]) -> list[Layer]:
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
            raise InputError(
                f"Layer {name} must be (weights, bias, activation), in numbers: {error}"
            ) from error
        if weights.ndim != 2 or not weights.size or bias.shape != weights.shape[1:]:
            raise InputError(
                f"Layer {name} has weights of shape {weights.shape} and a bias of shape {bias.shape}. "
                "They must be (inputs, outputs) and (outputs,)."
            )
        if layers and len(weights) != len(layers[-1].bias):
            raise InputError(
                f"Layer {name} takes {len(weights):,} inputs, "
                f"and the one before gives {len(layers[-1].bias):,}."
            )
        activation = one_of("activation", layer.activation, ACTIVATIONS)
        layers.append(Layer(weights, bias, activation, name, real_number("slope", layer.slope, -1e30)))
    if not layers:
        raise InputError("A dense model needs at least one layer.")
    return layers


class Network:
    """Layers on a device."""

    def __init__(self, layers: Sequence[Layer], device: Device) -> None:
        for layer in layers:
            if not layer.is_finite():
                raise DivergenceError(
                    f"Layer {layer.name} has weights that are not finite, so its scores would mean nothing. "
                    "Fit the model again, with a lower learning rate or scaled inputs."
                )
        self.device, self.layers = device, layers
        self._uploaded = [(device.upload(layer.weights), device.upload(layer.bias)) for layer in layers]

    def close(self) -> None:
        self._uploaded.clear()

    def batches(self, count: int, asked: int | None, work: Callable[[slice], Any]) -> Iterator[Any]:
        """Each span of `count` rows with what `work` makes of it, as many at once as the device holds."""
        # An activation holds a few arrays of its layer's width at once.
        row_bytes = 16 * (len(self.layers[0].weights) + max(len(layer.bias) for layer in self.layers))
        size = batch_rows(self.device, memory_budget(self.device), row_bytes, asked)
        return in_batches(self.device, count, size, work)

    def sums(self, rows: np.ndarray, position: int) -> DeviceArray:
        """What the layer at `position` hands to its activation."""
        values = self.device.upload(rows)
        for current, (weights, bias) in enumerate(self._uploaded[: position + 1]):
            values = self.device.multiply(values, weights)
            values += bias
            if current < position:
                values = self.activate(values, current)
        return values

    def activate(self, sums: DeviceArray, position: int) -> DeviceArray:
        layer = self.layers[position]
        if layer.activation == "leaky_relu":
            return self.device.xp.where(sums > 0, sums, sums * layer.slope)
        return _FUNCTIONS[layer.activation](self.device, sums)

    def class_scores(self, sums: DeviceArray) -> DeviceArray:
        """A column for each class: a single output stands for the second of two."""
        return self.device.xp.hstack([-sums, sums]) if sums.shape[1] == 1 else sums

    def probabilities(self, sums: DeviceArray) -> DeviceArray:
        scores = self.class_scores(sums)
        if self.layers[-1].activation == "sigmoid":
            # Each class against the rest, scaled to sum to 1. Logarithms keep that from becoming 0 / 0.
            scores = -_softplus(self.device, -scores)
        return _softmax(self.device, scores)
