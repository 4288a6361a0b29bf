"""A dense layer, and its activations on any device."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from embeddings._checks import one_of, real_number
from embeddings._public import public
from embeddings.errors import InputError
from embeddings.scoring.devices.backends import Device, DeviceArray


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
ACTIVATIONS = (*_FUNCTIONS, "leaky_relu")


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
