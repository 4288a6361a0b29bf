"""DenseModel: a stack of dense layers over vectors or any matrix."""

import copy
import dataclasses
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from embeddings._migrations import dense_model_state
from embeddings._public import public
from embeddings._types import PathLike, PathOrFile, TextsLike
from embeddings.corpus.inputs import Readable
from embeddings.errors import InputError, SettingError, StateError, WrongTypeError
from embeddings.io.model_file import open_kind, save_kind
from embeddings.io.stored_objects import pack_attributes, restore_attributes
from embeddings.io.tables.matrices import as_table
from embeddings.models.dense import origins
from embeddings.scoring.dense import importing
from embeddings.scoring.dense.fitting import FitSettings
from embeddings.scoring.dense.layers import Layer, Parts, checked_classes, checked_layers
from embeddings.scoring.dense.network import Network, Wanted
from embeddings.scoring.dense.targets import Label, Targets, as_weights
from embeddings.scoring.devices.choosing import open_device

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator
    from torch.nn import Module

    from embeddings.models.base import Model
    from embeddings.vectors.keyed import KeyedVectors

_KIND = "DenseModel"
_OURS = ("_parts", "_resident")
_Rows = ArrayLike | PathLike | TextsLike  # a matrix or its file; or, with `embeddings`, texts


def _part(name: str) -> Any:
    """An attribute that programs may read and set, and that the model's Parts hold."""
    return property(
        lambda model: getattr(model.to_parts(), name),
        lambda model, value: setattr(model.to_parts(), name, value),
    )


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

    layers = _part("layers")
    classes = _part("classes")
    history = _part("history")  # from fit(): a record for each epoch or penalty tried
    validation = _part("validation")  # from fit(): evaluate() on the held-out rows
    _resident: Network | None = None

    def __init__(
        self,
        layers: Sequence[Layer | Sequence[ArrayLike]],
        classes: Sequence[Label] | np.ndarray | None = None,
    ) -> None:
        layers = copy.deepcopy(checked_layers(layers))
        self._parts = Parts(layers, None if classes is None else checked_classes(classes, layers[-1]))

    @classmethod
    def fit(
        cls,
        X: _Rows,
        y: Targets,
        kind: str = "auto",
        *,
        task: str = "auto",
        sample_weight: ArrayLike | None = None,
        normalize: bool = False,
        penalty: float | None = None,
        hidden: int | Sequence[int] | None = None,
        activation: str | None = None,
        learning_rate: float | None = None,
        epochs: int | None = None,
        validation_fraction: float = 0.1,
        patience: int | None = None,
        seed: int = 1,
        embeddings: "Model | KeyedVectors | None" = None,
        weighting: str | None = None,
    ) -> Self:
        """Fit a "logistic", "ridge" or "mlp" model on the CPU, through scikit-learn.

        Text and repeating integers are classified and other numbers regressed, unless `kind` or `task`
        ("classify", "regress") says otherwise. The held-out `validation_fraction` chooses a linear model's
        `penalty` or a network's last epoch; the search ends after `patience` steps without gain.
        `normalize` scales each row to unit length, now and when scoring. `weighting` is that of embed().
        """
        given = locals()
        settings = FitSettings(**{field.name: given[field.name] for field in dataclasses.fields(FitSettings)})
        if embeddings is not None:
            from embeddings.models.dense.text_vectors import TextVectors  # numbers need no numba

            embed = TextVectors(embeddings, weighting, texts=(texts := cast(TextsLike, X)))
            matrix, columns, origin = embed.matrix(texts), None, embed.record()
        elif weighting is None:
            matrix, columns = _numbers(X)
            origin = origins.of_numbers(matrix, X)
        else:
            raise SettingError("weighting applies to texts. Give embeddings too, or leave it out.")
        weights = origins.without_blanks(as_weights(sample_weight, len(matrix)), matrix, origin)
        parts = origins.fit_rows(matrix, y, weights, settings, origin)
        return cls.from_parts(dataclasses.replace(parts, columns=columns))

    @classmethod
    def from_sklearn(cls, estimator: "BaseEstimator") -> Self:
        """Copy a fitted linear model or MLP, alone or in a Pipeline after Normalizer and StandardScaler."""
        model = cls.from_parts(importing.sklearn_parts(estimator))
        if all(layer.is_finite() for layer in model.layers):
            importing.check_agreement(estimator, model.to_parts())
        return model

    @classmethod
    def from_torch(cls, module: "Module", classes: Sequence[Label] | None = None) -> Self:
        """Copy a Sequential of linear layers and activations, as it runs in evaluation mode.

        With `classes`, a last layer without an activation is taken to give logits.
        """
        layers = importing.torch_layers(module)
        if classes is not None and layers[-1].activation == "identity":
            layers[-1].activation = "softmax" if len(layers[-1].bias) > 1 else "sigmoid"
        return cls(layers, classes)

    @classmethod
    def from_parts(cls, parts: Parts) -> Self:
        """For the package's own use, as is to_parts()."""
        model = cls(parts.layers, parts.classes)
        model._parts = dataclasses.replace(parts, layers=model.layers, classes=model.classes)
        return model

    def to_parts(self) -> Parts:
        return self._parts

    def predict(
        self,
        X: _Rows,
        *,
        device: str = "auto",
        batch_size: int | None = None,
        embeddings: "Model | KeyedVectors | None" = None,
    ) -> np.ndarray:
        """A classifier's label for each row, or any other model's outputs."""
        if self.classes is not None:
            return self._score(X, "best class", device, batch_size, embeddings)
        outputs = self._score(X, "outputs", device, batch_size, embeddings)
        return outputs[:, 0] if self._parts.flat and outputs.shape[1] == 1 else outputs

    def predict_proba(
        self,
        X: _Rows,
        *,
        device: str = "auto",
        batch_size: int | None = None,
        embeddings: "Model | KeyedVectors | None" = None,
    ) -> np.ndarray:
        """A row of probabilities for each row, in the order of `classes`."""
        if not self._parts.gives_probabilities:
            raise StateError(
                "This model gives no probabilities: it is not a classifier that ends in softmax or sigmoid. "
                'Use predict(X), or features(X, "output") for its raw scores.'
            )
        return self._score(X, "probabilities", device, batch_size, embeddings)

    def features(
        self,
        X: _Rows,
        layer: str | int,
        *,
        device: str = "auto",
        batch_size: int | None = None,
        embeddings: "Model | KeyedVectors | None" = None,
    ) -> np.ndarray:
        """One layer's outputs, after its activation. `layer` is a name or a position in `layers`."""
        return self._score(X, self._parts.position_of(layer), device, batch_size, embeddings)

    def evaluate(
        self,
        X: _Rows,
        y: Targets,
        sample_weight: ArrayLike | None = None,
        *,
        device: str = "auto",
        batch_size: int | None = None,
        embeddings: "Model | KeyedVectors | None" = None,
    ) -> dict[str, Any]:
        """Weighted accuracy, log_loss, auc and confusion_matrix, or rmse. Rows of weight 0 are skipped.

        So are texts with no known word, and "unanswered" then counts them.
        """
        matrix = self._matrix(X, embeddings)
        given = as_weights(sample_weight, len(matrix))
        weights = origins.without_blanks(given, matrix, self._parts.origin)
        network = self._network(device, int(np.count_nonzero(weights)))
        metrics = network.evaluate(matrix, y, weights, batch_size)
        unanswered = int(np.count_nonzero(given != weights))
        return metrics | ({"unanswered": unanswered} if unanswered else {})

    def to_device(self, device: str = "auto") -> Self:
        """A snapshot that stays on the device. Later edits do not reach it, and threads may share it."""
        snapshot: Self = copy.deepcopy(self)
        snapshot._resident = Network(snapshot.to_parts(), device)
        for layer in snapshot.layers:
            layer.weights.flags.writeable = layer.bias.flags.writeable = False
        return snapshot

    def save(self, path: PathLike, ignore: Iterable[str] = ()) -> None:
        """Your own attributes are saved too, but for those named in `ignore`."""
        metadata, tensors = self._parts.to_stored()
        save_kind(path, _KIND, metadata, tensors | pack_attributes(self, _OURS, ignore))

    @classmethod
    def load(cls, path: PathOrFile) -> Self:
        _, metadata, tensors = open_kind(path, [_KIND])
        restore_attributes(model := cls.from_parts(Parts.from_stored(metadata, tensors)), tensors)
        return model

    def __repr__(self) -> str:
        steps = " -> ".join(f"{len(layer.bias)} {layer.activation}" for layer in self.layers)
        classes = "" if self.classes is None else f", {len(self.classes)} classes"
        place = "" if self._resident is None else f", on {self._resident.device.name}"
        return f"DenseModel({self._parts.width} -> {steps}{classes}{place})"

    def __getstate__(self) -> dict[str, Any]:
        """What a file holds, and the user's own attributes. The copy of a snapshot is thus a plain model."""
        others = {name: value for name, value in vars(self).items() if name not in _OURS}
        return others | {"_stored": self._parts.to_stored()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(dense_model_state(state))
        self._parts = DenseModel.from_parts(Parts.from_stored(*vars(self).pop("_stored"))).to_parts()

    def _matrix(self, X: _Rows, embeddings: "Model | KeyedVectors | None") -> np.ndarray:
        origin = self._parts.origin
        if embeddings is None:
            origins.check_record(X, origin)
            matrix, _ = _numbers(X, self._parts.width, self._parts.columns)
            origins.check_weighting(matrix, origin)
            return matrix
        if "signature" not in origin:
            raise SettingError(
                "This model was not fitted with embeddings, so it cannot tell how its rows were made. "
                "Make X in the same way, such as by embeddings.embed(texts)."
            )
        from embeddings.models.dense.text_vectors import TextVectors

        embed = TextVectors(embeddings, origin["weighting"], texts=(texts := cast(TextsLike, X)))
        return embed.as_fitted(origin, repr(embeddings), "this one").matrix(texts)

    def _network(self, device: str, rows: int) -> Network:
        """The resident weights, or the present ones uploaded for as long as the call lasts."""
        if self._resident is None:
            return Network(self._parts, device, rows)
        if device != "auto" and open_device(device).name != self._resident.device.name:
            raise SettingError(
                f"This snapshot is on {self._resident.device.name}, not {device}. Leave out device, "
                "or call to_device() for another snapshot."
            )
        return self._resident

    def _score(
        self,
        X: _Rows,
        wanted: Wanted,
        device: str,
        size: int | None,
        embeddings: "Model | KeyedVectors | None",
    ) -> np.ndarray:
        matrix = self._matrix(X, embeddings)
        result = self._network(device, len(matrix)).score(matrix, wanted, size)
        blank = origins.blank_rows(matrix, self._parts.origin)
        if wanted == "best class":
            labels = self.classes[result]
            return np.where(blank, np.array(None), labels) if blank.any() else labels
        result[blank] = np.nan
        return result


def _numbers(X: _Rows, *shape: Any) -> tuple[np.ndarray, list[str] | None]:
    try:
        return as_table(X, "X", *shape)
    except (InputError, WrongTypeError) as error:
        first: Any = X  # of texts, or of the first text's tokens
        for _ in range(2):
            if isinstance(first, list | tuple) or getattr(first, "ndim", 0) == 1:
                first = next(iter(first), None)
        if (isinstance(first, str) and first is not X) or isinstance(X, Readable):
            raise type(error)(f"{error} For texts, give embeddings=, a model that embeds them.") from None
        raise
