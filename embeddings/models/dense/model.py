"""DenseModel: a stack of dense layers over vectors or any matrix."""

import contextlib
import copy
import dataclasses
import functools
import numbers
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np

from embeddings._public import public
from embeddings._system import require_memory
from embeddings._types import PathLike
from embeddings.errors import InputError, SettingError, StateError, UnknownKeyError, WrongTypeError
from embeddings.io.model_file import open_kind, save_kind
from embeddings.io.stored_objects import pack_attributes, restore_attributes
from embeddings.io.tables.matrices import as_table, finite_rows, to_numpy
from embeddings.models.dense.origins import (
    blank_rows,
    check_record,
    check_weighting,
    origin_of_numbers,
    shared_tags,
    were_tags,
    without_blanks,
)
from embeddings.models.dense.text_vectors import TextVectors, looks_like_texts
from embeddings.scoring.dense import importing
from embeddings.scoring.dense.fitting import FitSettings, fit_layers
from embeddings.scoring.dense.layers import PROBABILISTIC, Layer, Network, Parts, Preparation, checked_layers
from embeddings.scoring.dense.metrics import ClassTally, RegressionTally
from embeddings.scoring.dense.targets import (
    as_labels,
    as_targets,
    as_weights,
    class_numbers,
    counted_rows,
    flat_values,
    plain,
)
from embeddings.scoring.devices.backends import Device, DeviceArray
from embeddings.scoring.devices.batches import holding
from embeddings.scoring.devices.choosing import open_device

_KIND = "DenseModel"
_OURS = ("layers", "classes", "history", "validation", "_preparation", "_flat", "_origin", "_resident")
_Finish = Callable[[Network, DeviceArray], DeviceArray]  # from a layer's sums to the result


class _UnknownLayerError(UnknownKeyError, SettingError):
    """A caller might look for either cause."""


@public()
class DenseModel:
    """A classifier, a regressor or an encoder, scored in batches on any device.

    `layers` holds (weights, bias, activation) for each layer; weights have a row for each input.
    With `classes` the model is a classifier, with an output for each class, or one output for two.
    Most models come from fit(), from_sklearn(), from_torch() or load() instead.

    With `embeddings`, a model or word vectors, X is whatever its embed() takes. A model that was fitted
    so scores texts through the same `embeddings`, and weights their words as the fit did. Embeddings that
    have changed are refused. A text with no known word gets None for a label, and NaN for any number.
    """

    def __init__(self, layers: Sequence[Any], classes: Sequence[Any] | None = None) -> None:
        self.layers = copy.deepcopy(checked_layers(layers))
        self.classes = None if classes is None else _checked_classes(classes, self.layers[-1])
        self.history: list[dict[str, Any]] = []  # from fit(): a record for each epoch or penalty tried
        self.validation: dict[str, Any] | None = None  # from fit(): evaluate() on the held-out rows
        self._preparation = Preparation()
        self._flat = False
        self._origin: dict[str, Any] = {}  # how the fit made its rows, from texts or from a file
        self._resident: Network | None = None

    @classmethod
    def fit(
        cls,
        X: Any,
        y: Any,
        kind: str = "auto",
        *,
        task: str = "auto",
        sample_weight: Any = None,
        normalize: bool = False,
        penalty: float | None = None,
        hidden: int | Sequence[int] | None = None,
        activation: str | None = None,
        learning_rate: float | None = None,
        epochs: int | None = None,
        validation_fraction: float = 0.1,
        patience: int | None = None,
        seed: int = 1,
        embeddings: Any = None,
        weighting: str | None = None,
    ) -> Self:
        """Fit a "logistic", "ridge" or "mlp" model on the CPU, through scikit-learn.

        Text and repeating integers are classified and other numbers regressed, unless `kind` or `task`
        ("classify", "regress") says otherwise. The held-out `validation_fraction` chooses a linear model's
        `penalty` or a network's last epoch; the search ends after `patience` steps without gain.
        `normalize` scales each row to unit length, now and when scoring. `weighting` is that of embed().
        """
        settings = FitSettings(
            kind,
            task,
            hidden,
            activation,
            learning_rate,
            epochs,
            penalty,
            validation_fraction,
            patience,
            seed,
        )
        if embeddings is None and weighting is not None:
            raise SettingError("weighting applies to texts. Give embeddings too, or leave it out.")
        embed = None if embeddings is None else TextVectors.for_texts(embeddings, weighting, X)
        matrix, columns = _numbers(embed.matrix(X) if embed else X)
        origin, tags = (embed.describe(), shared_tags(embeddings)) if embed else origin_of_numbers(matrix, X)
        y, weights = to_numpy(y), as_weights(sample_weight, len(matrix))
        weights = without_blanks(weights, blank_rows(matrix, origin))
        if tags and settings.validation_fraction and were_tags(flat_values(y, weights), tags):
            settings.validation_fraction = 0
        fit = fit_layers(matrix, y, weights, bool(normalize), settings)
        model = cls._from_parts(fit.parts)
        model.history = fit.history
        if len(fit.held_out):
            only_held_out = np.zeros(len(matrix))
            only_held_out[fit.held_out] = weights[fit.held_out]
            before_refit = cls._from_parts(fit.before_refit)
            model.validation = before_refit.evaluate(matrix, y, only_held_out, device="cpu")
        model._preparation.columns, model._origin = columns, origin
        return model

    @classmethod
    def from_sklearn(cls, estimator: Any) -> Self:
        """Copy a fitted linear model or MLP, alone or in a Pipeline after Normalizer and StandardScaler."""
        parts = importing.sklearn_parts(estimator)
        model = cls._from_parts(parts)
        if all(layer.is_finite() for layer in model.layers):
            probabilities = parts.classes is not None and model._gives_probabilities
            importing.check_agreement(
                estimator, parts, model, "predict_proba" if probabilities else "predict"
            )
        return model

    @classmethod
    def from_torch(cls, module: Any, classes: Sequence[Any] | None = None) -> Self:
        """Copy a Sequential of linear layers and activations, as it runs in evaluation mode.

        With `classes`, a last layer without an activation is taken to give logits.
        """
        layers = importing.torch_layers(module)
        if classes is not None and layers[-1].activation == "identity":
            layers[-1].activation = "softmax" if len(layers[-1].bias) > 1 else "sigmoid"
        return cls(layers, classes)

    def predict(
        self, X: Any, *, device: str = "auto", batch_size: int | None = None, embeddings: Any = None
    ) -> np.ndarray:
        """A classifier's label for each row, or any other model's outputs."""
        X = self._embedded(X, embeddings)
        if self.classes is not None:
            labels = self.classes[self._gather(X, -1, _best_class, device, batch_size)]
            blank = blank_rows(X, self._origin)
            return np.where(blank, np.array(None), labels) if blank.any() else labels
        outputs = self._gather(X, -1, self._measured, device, batch_size)
        return outputs[:, 0] if self._flat and outputs.shape[1] == 1 else outputs

    def predict_proba(
        self, X: Any, *, device: str = "auto", batch_size: int | None = None, embeddings: Any = None
    ) -> np.ndarray:
        """A row of probabilities for each row, in the order of `classes`."""
        if not self._gives_probabilities:
            raise StateError(
                "This model gives no probabilities: it is not a classifier that ends in softmax or sigmoid. "
                'Use predict(X), or features(X, "output") for its raw scores.'
            )
        return self._gather(self._embedded(X, embeddings), -1, Network.probabilities, device, batch_size)

    def features(
        self,
        X: Any,
        layer: str | int,
        *,
        device: str = "auto",
        batch_size: int | None = None,
        embeddings: Any = None,
    ) -> np.ndarray:
        """One layer's outputs, after its activation. `layer` is a name or a position in `layers`."""
        position, X = self._position(layer), self._embedded(X, embeddings)
        return self._gather(X, position, lambda net, sums: net.activate(sums, position), device, batch_size)

    def evaluate(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        device: str = "auto",
        batch_size: int | None = None,
        embeddings: Any = None,
    ) -> dict[str, Any]:
        """Weighted accuracy, log_loss, auc and confusion_matrix, or rmse. Rows of weight 0 are skipped.

        So are texts with no known word, and "unanswered" then counts them.
        """
        matrix = self._embedded(X, embeddings)
        weights, blank = as_weights(sample_weight, len(matrix)), blank_rows(matrix, self._origin)
        rows, unanswered = counted_rows(without_blanks(weights, blank)), int(np.count_nonzero(weights[blank]))
        if self.classes is None:
            truth = as_targets(y, len(matrix), rows, width=len(self.layers[-1].bias))
        else:
            truth = class_numbers(as_labels(y, len(matrix), rows), self.classes.tolist(), rows)
        tally = self._new_tally()
        with self._network(device, len(rows)) as network:
            score = functools.partial(self._score, network, matrix, -1, self._measured)
            for span, outputs in network.batches(len(rows), batch_size, lambda span: score(rows[span])):
                tally.add(truth[span], outputs, weights[rows[span]])
        return tally.result() | ({"unanswered": unanswered} if unanswered else {})

    def to_device(self, device: str = "auto") -> Self:
        """A snapshot that stays on the device. Later edits do not reach it, and threads may share it."""
        snapshot = copy.deepcopy(self)
        chosen = open_device(device)
        with holding(chosen, "the model's weights"):
            snapshot._resident = Network(snapshot.layers, chosen)
        for layer in snapshot.layers:
            layer.weights.flags.writeable = layer.bias.flags.writeable = False
        return snapshot

    def save(self, path: PathLike, ignore: Iterable[str] = ()) -> None:
        """Your own attributes are saved too, but for those named in `ignore`."""
        metadata, tensors = self._to_stored()
        save_kind(path, _KIND, metadata, tensors | pack_attributes(self, _OURS, ignore))

    @classmethod
    def load(cls, path: PathLike) -> Self:
        _, metadata, tensors = open_kind(path, [_KIND])
        return cls._from_stored(metadata, tensors)

    def __repr__(self) -> str:
        steps = " -> ".join(f"{len(layer.bias)} {layer.activation}" for layer in self.layers)
        classes = "" if self.classes is None else f", {len(self.classes)} classes"
        place = "" if self._resident is None else f", on {self._resident.device.name}"
        return f"DenseModel({len(self.layers[0].weights)} -> {steps}{classes}{place})"

    def __getstate__(self) -> dict[str, Any]:
        """What a file holds, and the user's own attributes. The copy of a snapshot is thus a plain model."""
        others = {name: value for name, value in vars(self).items() if name not in _OURS}
        return others | {"_stored": self._to_stored()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)  # the first release pickled the attributes themselves
        if stored := vars(self).pop("_stored", None):
            vars(self).update(vars(DenseModel._from_stored(*stored)))

    def _to_stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        layers, preparation = checked_layers(self.layers), self._preparation
        tensors = {} if preparation.centre is None else {"centre": preparation.centre}
        for position, layer in enumerate(layers):
            tensors |= {f"layers.{position}.weights": layer.weights, f"layers.{position}.bias": layer.bias}
        metadata = {
            "layers": [{"name": x.name, "activation": x.activation, "slope": x.slope} for x in layers],
            "classes": None if self.classes is None else self.classes.tolist(),
            "flat": self._flat,
            "columns": preparation.columns,
            "normalize": preparation.normalize,
            "history": self.history,
            "validation": self.validation,
            "origin": self._origin,
        }
        return metadata, tensors

    @classmethod
    def _from_stored(cls, metadata: Mapping[str, Any], tensors: Mapping[str, np.ndarray]) -> Self:
        layers = [
            Layer(tensors[f"layers.{position}.weights"], tensors[f"layers.{position}.bias"], **described)
            for position, described in enumerate(metadata["layers"])
        ]
        preparation = Preparation(metadata["columns"], metadata["normalize"], tensors.get("centre"))
        model = cls._from_parts(Parts(layers, metadata["classes"], metadata["flat"], preparation))
        model.history, model.validation = metadata["history"], metadata["validation"]
        model._origin = metadata["origin"]
        restore_attributes(model, tensors)
        return model

    @classmethod
    def _from_parts(cls, parts: Parts) -> Self:
        model = cls(parts.layers, parts.classes)
        model._flat, model._preparation = bool(parts.flat), dataclasses.replace(parts.preparation)
        return model

    @property
    def _gives_probabilities(self) -> bool:
        last = self.layers[-1]
        if self.classes is None and last.activation == "sigmoid":
            return len(last.bias) == 1  # several are an autoencoder's outputs, not a choice between classes
        return last.activation in PROBABILISTIC

    def _new_tally(self) -> ClassTally | RegressionTally:
        if self.classes is None:
            return RegressionTally()
        return ClassTally(self.classes.tolist(), self._gives_probabilities)

    def _work(self, rows: int) -> float:
        return float(rows) * sum(np.size(layer.weights) for layer in self.layers)

    def _measured(self, network: Network, sums: DeviceArray) -> DeviceArray:
        """What a tally takes: a column for each class or output."""
        if self.classes is None:
            return network.activate(sums, -1)
        return network.probabilities(sums) if self._gives_probabilities else network.class_scores(sums)

    def _position(self, layer: Any) -> int:
        names = [known.name for known in self.layers]
        if isinstance(layer, str) and layer in names:
            return names.index(layer)
        if isinstance(layer, numbers.Integral) and -len(names) <= int(layer) < len(names):
            return int(layer)
        listed = ", ".join(
            f"{position} or {known.name!r} ({len(known.bias)} outputs, {known.activation})"
            for position, known in enumerate(self.layers)
        )
        raise _UnknownLayerError(f"The model has no layer {layer!r}. Its layers are {listed}.")

    def _embedded(self, X: Any, embeddings: Any) -> np.ndarray:
        if embeddings is None:
            check_record(X, self._origin)
            check_weighting(matrix := self._matrix(X), self._origin)
            return matrix
        if "signature" not in self._origin:
            raise SettingError(
                "This model was not fitted with embeddings, so it cannot tell how its rows were made. "
                "Make X in the same way, such as by embeddings.embed(texts)."
            )
        return TextVectors.as_fitted(embeddings, self._origin, repr(embeddings), "this one", X).matrix(X)

    def _matrix(self, X: Any) -> np.ndarray:
        return _numbers(X, len(self.layers[0].weights), self._preparation.columns)[0]

    @contextlib.contextmanager
    def _network(self, device: str | Device, rows: int) -> Iterator[Network]:
        """The resident weights, or the present ones uploaded for as long as the call lasts."""
        if self._resident is not None:
            if device != "auto" and open_device(device).name != self._resident.device.name:
                raise SettingError(
                    f"This snapshot is on {self._resident.device.name}, not {device}. Leave out device, "
                    "or call to_device() for another snapshot."
                )
            yield self._resident
            return
        layers = checked_layers(self.layers)  # they may have been edited
        chosen = open_device(device, self._work(rows))
        with holding(chosen, "the model's weights"), contextlib.closing(Network(layers, chosen)) as network:
            yield network

    def _gather(
        self, matrix: np.ndarray, position: int, finish: _Finish, device: str | Device, size: int | None
    ) -> np.ndarray:
        with self._network(device, len(matrix)) as network:
            score = functools.partial(self._score, network, matrix, position, finish)
            empty = score(slice(0, 0))
            shape = (len(matrix), *empty.shape[1:])
            require_memory(empty.itemsize * int(np.prod(shape)), "The result", "Score fewer rows at a time.")
            result = np.empty(shape, empty.dtype)
            for span, outputs in network.batches(len(matrix), size, score):
                result[span] = outputs
        if result.dtype.kind == "f":
            result[blank_rows(matrix, self._origin)] = np.nan
        return result

    def _score(
        self, network: Network, matrix: np.ndarray, position: int, finish: _Finish, which: Any
    ) -> np.ndarray:
        device = network.device
        with np.errstate(all="ignore"):  # a saturated sigmoid overflows on its way to the right answer
            inputs = self._preparation.apply(finite_rows(matrix, which, "X")).astype(np.float32, copy=False)
            sums = network.sums(inputs, position % len(network.layers))
            outputs = finish(network, sums)
        is_sound = device.download(device.xp.isfinite(sums).all(1))
        if not is_sound.all():
            row = np.arange(len(matrix))[which][is_sound.argmin()]
            raise InputError(
                f"Row {row} of X (counted from 0) is so large that its scores overflow. Scale it down."
            )
        return device.download(outputs)


def _numbers(X: Any, *shape: Any) -> tuple[np.ndarray, list[str] | None]:
    try:
        return as_table(X, "X", *shape)
    except (InputError, WrongTypeError) as error:
        if looks_like_texts(X):
            raise type(error)(f"{error} For texts, give embeddings=, a model that embeds them.") from None
        raise


def _best_class(network: Network, sums: DeviceArray) -> DeviceArray:
    return network.class_scores(sums).argmax(1)


def _checked_classes(classes: Sequence[Any], last: Layer) -> np.ndarray:
    labels = [plain(label) for label in to_numpy(classes)]
    outputs = len(last.bias)
    if not (all(isinstance(x, str) for x in labels) or all(isinstance(x, int | float) for x in labels)):
        raise InputError("classes must be all text or all numbers.")
    if len(set(labels)) != len(labels) or len(labels) != max(2, outputs):
        raise InputError(
            f"The last layer has {outputs} outputs, so classes must hold {max(2, outputs)} different labels; "
            f"it holds {len(labels)}, {len(set(labels))} of them different."
        )
    if last.activation not in (*PROBABILISTIC, "identity") or (outputs == 1 and "softmax" in last.activation):
        raise InputError(
            f"A classifier with {outputs} outputs cannot end in {last.activation}. "
            "Use sigmoid, identity or, with several outputs, softmax."
        )
    return np.array(labels)
