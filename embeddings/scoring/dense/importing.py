"""Models of scikit-learn and PyTorch, taken apart into layers."""

import warnings
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from embeddings._extras import require
from embeddings.errors import StateError, WrongTypeError
from embeddings.io.tables.matrices import to_numpy
from embeddings.scoring.dense.layers import Layer, Parts
from embeddings.scoring.dense.network import Network

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator
    from torch.nn import Module

_TORCH_ACTIVATIONS = {
    "ReLU": "relu",
    "LeakyReLU": "leaky_relu",
    "Tanh": "tanh",
    "Sigmoid": "sigmoid",
    "ELU": "elu",
    "GELU": "gelu",
    "SiLU": "silu",
    "Softplus": "softplus",
    "Softmax": "softmax",
    "LogSoftmax": "log_softmax",
}
_TORCH_PASS_THROUGH = ("Sequential", "Identity", "Dropout", "AlphaDropout", "Flatten")
# A module may differ from these only where our layers can say so.
_TORCH_SETTINGS: dict[str, dict[str, list[Any]]] = {
    "ELU": {"alpha": [1]},
    "Softplus": {"beta": [1], "threshold": [20]},
    "Softmax": {"dim": [1, -1, None]},
    "LogSoftmax": {"dim": [1, -1, None]},
    "Flatten": {"start_dim": [1, -1]},
    "BatchNorm1d": {"track_running_stats": [True]},
}


def sklearn_parts(estimator: "BaseEstimator") -> Parts:
    estimator = getattr(estimator, "best_estimator_", estimator)  # the winner of a grid search
    named_steps = getattr(estimator, "steps", [("", estimator)])
    steps = [step for _, step in named_steps if step not in (None, "passthrough")]
    final = steps.pop()
    _check_fitted(final, *steps)
    parts = _network_parts(final) if hasattr(final, "coefs_") else _linear_parts(final)
    if hasattr(estimator, "feature_names_in_"):
        parts.columns = [str(name) for name in estimator.feature_names_in_]
    if steps and type(steps[0]).__name__ == "Normalizer" and steps[0].norm == "l2":
        parts.normalize = True
        steps.pop(0)
    if steps and type(steps[0]).__name__ == "StandardScaler":
        scaler = steps.pop(0)
        parts.centre = np.array(scaler.mean_, np.float64) if scaler.with_mean else None
        if scaler.with_std:
            parts.layers[0].weights = parts.layers[0].weights / scaler.scale_[:, None]
    if steps:
        raise _not_dense(steps[0])
    return parts


def check_agreement(estimator: "BaseEstimator", parts: Parts) -> None:
    """The estimator and its copy must answer alike: `coef_` does not make a model linear."""
    first = parts.layers[0].weights
    reach = np.abs(first).max(axis=1) * np.sqrt(len(first))
    rows = np.random.default_rng(0).normal(size=(8, len(first))) / np.where(reach > 1e-12, reach, 1)
    if parts.centre is not None and not parts.normalize:
        rows += parts.centre
    has_chances = parts.classes is not None and parts.gives_probabilities
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        theirs = np.ravel(estimator.predict_proba(rows) if has_chances else estimator.predict(rows))
    ours = Network(parts, "cpu").score(rows, "outputs", None)
    if parts.classes is not None and not has_chances:
        agree = parts.classes[ours.argmax(axis=1)].tolist() == theirs.tolist()
    else:
        slack = 1e-3 * max(1, np.abs(theirs).max())
        agree = ours.size == theirs.size and np.allclose(ours.ravel(), theirs, rtol=0, atol=slack)
    if not agree:
        raise _not_dense(estimator)


def _not_dense(estimator: "BaseEstimator") -> WrongTypeError:
    return WrongTypeError(
        f"This {type(estimator).__name__} is not a stack of dense layers. Give a linear model, MLPClassifier "
        "or MLPRegressor with one label a row, alone or in a Pipeline after Normalizer and StandardScaler "
        "(either or both, in that order)."
    )


def _check_fitted(*estimators: "BaseEstimator") -> None:
    validation = require("sklearn.utils.validation", "fit", "DenseModel.from_sklearn")
    for estimator in estimators:
        if not hasattr(estimator, "get_params") or isinstance(estimator, type):
            raise _not_dense(estimator)
        try:
            validation.check_is_fitted(estimator)
        except validation.NotFittedError:
            raise StateError(f"The {type(estimator).__name__} is not fitted. Call its fit() first.") from None


def _network_parts(network: "BaseEstimator") -> Parts:
    classes = np.asarray(network.classes_) if hasattr(network, "classes_") else None
    is_multilabel = network.out_activation_ == "logistic" and network.n_outputs_ > 1
    if is_multilabel or network.out_activation_ not in ("identity", "logistic", "softmax"):
        raise _not_dense(network)
    names = [network.activation] * (len(network.coefs_) - 1) + [network.out_activation_]
    layers = [
        Layer(np.array(weights), np.array(bias), "sigmoid" if name == "logistic" else name)
        for weights, bias, name in zip(network.coefs_, network.intercepts_, names, strict=True)
    ]
    return Parts(layers, classes, flat=network.n_outputs_ == 1)


def _linear_parts(model: "BaseEstimator") -> Parts:
    if not (hasattr(model, "coef_") and hasattr(model, "intercept_")):
        raise _not_dense(model)
    coefficients = _copied(model.coef_)
    weights = np.atleast_2d(coefficients).T
    bias = np.zeros(weights.shape[1]) + model.intercept_
    if not hasattr(model, "classes_"):
        return Parts([Layer(weights, bias)], flat=coefficients.ndim == 1)
    if hasattr(model, "support_") and len(model.classes_) > 2:  # SVC votes between pairs of classes
        raise _not_dense(model)
    if not hasattr(model, "predict_proba"):
        activation = "identity"
    elif len(bias) == 1 or hasattr(model, "loss") or getattr(model, "solver", "") == "liblinear":
        activation = "sigmoid"  # these fit each class against the rest
    else:
        activation = "softmax"
    return Parts([Layer(weights, bias, activation)], np.asarray(model.classes_))


def torch_layers(network: "Module") -> list[Layer]:
    """The layers that the module computes in evaluation mode."""
    nn = require("torch.nn", "gpu", "DenseModel.from_torch")
    if not isinstance(network, nn.Module):
        raise WrongTypeError(f"from_torch takes a torch.nn.Sequential, not {type(network).__name__}.")
    modules = list(network.named_modules(remove_duplicate=False))  # one ReLU may be used several times
    linears = [module for _, module in modules if type(module) is nn.Linear]
    layers: list[Layer] = []

    def open_layer() -> Layer:
        """The layer that the next module acts on: a new, empty one if the last has its activation."""
        if not layers or layers[-1].activation != "identity":
            width = len(layers[-1].bias) if layers else linears[0].in_features
            layers.append(Layer(np.eye(width), np.zeros(width)))
        return layers[-1]

    kinds = [_torch_kind(nn, path, module) for path, module in modules]
    if not linears:
        raise WrongTypeError("The module has no Linear layer, so there is nothing to score with.")
    for (path, module), kind in zip(modules, kinds, strict=True):
        if kind == "Linear":
            bias = np.zeros(module.out_features) if module.bias is None else _copied(module.bias)
            # A bare "2" as a name would be mistaken for a position.
            layers.append(Layer(_copied(module.weight).T, bias, name="" if path.isdigit() else path))
        elif kind == "BatchNorm1d":
            _fold_batch_norm(open_layer(), module)
        elif kind in _TORCH_ACTIVATIONS:
            layer = open_layer()
            is_approximate = getattr(module, "approximate", "none") == "tanh"
            layer.activation = "gelu_tanh" if is_approximate else _TORCH_ACTIVATIONS[kind]
            layer.slope = getattr(module, "negative_slope", layer.slope)
    return layers


def _torch_kind(nn: ModuleType, path: str, module: "Module") -> str:
    known = ("Linear", "BatchNorm1d", *_TORCH_ACTIVATIONS, *_TORCH_PASS_THROUGH)
    kind, place = type(module).__name__, f"Module {path}" if path else "The module"
    # Other subclasses may compute anything, but one that only fills a Sequential is a Sequential.
    if type(module).forward is nn.Sequential.forward:
        return "Sequential"
    if kind not in known or type(module) is not getattr(nn, kind):
        raise WrongTypeError(f"{place} is a {kind}. A DenseModel holds only {', '.join(known)}.")
    for setting, allowed in _TORCH_SETTINGS.get(kind, {}).items():
        if (value := getattr(module, setting)) not in allowed:
            raise WrongTypeError(f"{place} is a {kind} with {setting}={value}. It must be {allowed[0]}.")
    return kind


def _fold_batch_norm(layer: Layer, norm: "Module") -> None:
    gain, shift = (_copied(norm.weight), _copied(norm.bias)) if norm.affine else (1, 0)
    scale = gain / np.sqrt(_copied(norm.running_var) + norm.eps)
    layer.weights = layer.weights * scale
    layer.bias = (layer.bias - _copied(norm.running_mean)) * scale + shift


def _copied(tensor: ArrayLike) -> np.ndarray:
    return np.array(to_numpy(tensor), np.float64)
