"""Fitting dense layers through scikit-learn, for as long as held-out rows gain by it."""

import logging
import math
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from embeddings._checks import one_of, positive_number, real_number, whole_number
from embeddings._extras import require
from embeddings._messages import setting, warn
from embeddings._system import require_memory
from embeddings.errors import DivergenceError, InputError, SettingError
from embeddings.io.tables.matrices import finite_rows
from embeddings.scoring.dense.importing import sklearn_parts
from embeddings.scoring.dense.layers import Parts, normalized
from embeddings.scoring.dense.network import Network, log_loss, rmse
from embeddings.scoring.dense.targets import (
    Label,
    Targets,
    are_quantities,
    as_labels,
    as_targets,
    class_numbers,
    counted_rows,
    one_for_each_row,
    rarely_repeat,
)

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

logger = logging.getLogger(__name__)

_HIDDEN_ACTIVATIONS = {"relu": "relu", "tanh": "tanh", "sigmoid": "logistic"}  # with scikit-learn's names
_NETWORK_DEFAULTS = {"hidden": 100, "activation": "relu", "learning_rate": 1e-3, "epochs": 500}
_MOST_CLASSES = 10_000
_LINEAR_ITERATIONS = 1000
_LEAST_GAIN = 1e-4  # a relative fall in the loss under this is no reason to go on


@dataclass
class FitSettings:
    """The keywords of DenseModel.fit, checked. None stands for the default of the model's kind."""

    kind: str
    task: str
    normalize: bool
    hidden: Any
    activation: Any
    learning_rate: Any
    epochs: Any
    penalty: float | None
    validation_fraction: float
    patience: Any
    seed: int

    def __post_init__(self) -> None:
        one_of("kind", self.kind, ("auto", "logistic", "ridge", "mlp"))
        one_of("task", self.task, ("auto", "classify", "regress"))
        if self.kind == "auto" and self.hidden is not None:
            self.kind = "mlp"
        for name, default in _NETWORK_DEFAULTS.items():
            if getattr(self, name) is None:
                setattr(self, name, default)
            elif self.kind != "mlp":
                raise SettingError(f"{setting(name)} applies only to {setting('kind', 'mlp')}. Leave it out.")
        implied = {"logistic": "classify", "ridge": "regress"}.get(self.kind, self.task)
        if self.task not in ("auto", implied):
            raise SettingError(
                f"{setting('kind', self.kind)} cannot {self.task}. "
                f"Leave out one of {setting('kind', ...)} and {setting('task', ...)}."
            )
        self.task, self.normalize = implied, bool(self.normalize)
        self.hidden = tuple(whole_number("hidden", size, 1) for size in np.atleast_1d(self.hidden).tolist())
        one_of("activation", self.activation, _HIDDEN_ACTIVATIONS)
        self.learning_rate = positive_number("learning_rate", self.learning_rate)
        self.epochs = whole_number("epochs", self.epochs, 1)
        usual = 10 if self.kind == "mlp" else 2
        self.patience = usual if self.patience is None else whole_number("patience", self.patience, 1)
        self.penalty = None if self.penalty is None else real_number("penalty", self.penalty, 0)
        self.validation_fraction = real_number("validation_fraction", self.validation_fraction, 0, 0.9)
        self.seed = whole_number("seed", self.seed, 0, 2**32 - 1)


class _FitRows(NamedTuple):
    inputs: np.ndarray
    targets: np.ndarray  # class numbers, or a column for each output
    weights: np.ndarray


def fit_layers(matrix: np.ndarray, y: Targets, weights: np.ndarray, settings: FitSettings) -> Parts:
    """Fit on the rows of the matrix whose weight is above 0."""
    problem = _Problem(matrix, y, weights, settings)
    rows = problem.rows
    is_held_out = _split(problem.all.targets if problem.classes else np.zeros(len(rows), int), settings)
    training, validation = (_FitRows(*(part[m] for part in problem.all)) for m in (~is_held_out, is_held_out))
    candidates = problem.epochs(training) if settings.kind == "mlp" else problem.penalties(training)
    history: list[dict[str, Any]] = []
    best_loss, waited = math.inf, 0
    for record, estimator in candidates:
        history.append(record)
        loss = problem.loss(estimator, validation if is_held_out.any() else training)
        if not math.isfinite(loss):
            raise _diverged()
        record["validation_loss" if is_held_out.any() else "training_loss"] = loss
        waited = 0 if loss < best_loss * (1 - _LEAST_GAIN) else waited + 1
        if loss < best_loss:
            best_loss, best_record, best = loss, record, problem.parts(estimator)
        if waited >= settings.patience:
            break
    chosen = "epoch" if settings.kind == "mlp" else "penalty"
    logger.info("Kept %s %.3g, the best of %d tried.", chosen, best_record[chosen], len(history))
    if not is_held_out.any():
        return replace(best, history=history)
    held_out = np.zeros(len(matrix))
    held_out[rows[is_held_out]] = weights[rows[is_held_out]]
    metrics = Network(best, "cpu").evaluate(matrix, y, held_out)
    if settings.kind != "mlp":
        # The held-out rows have chosen the penalty, and a linear model can now learn from them too.
        best = problem.parts(problem.linear(best_record["penalty"], problem.all))
    return replace(best, history=history, validation=metrics)


class _Problem:
    """The rows as the solvers want them, with unit variance, and the way back to the user's units."""

    def __init__(self, matrix: np.ndarray, y: Targets, weights: np.ndarray, settings: FitSettings) -> None:
        self.rows = rows = counted_rows(weights)
        require("sklearn", "fit", "DenseModel.fit")
        if not matrix.shape[1]:
            raise InputError("X has no columns to fit on.")
        require_memory(32 * len(rows) * matrix.shape[1], "Fitting", "Fit on a sample of the rows.")
        y = one_for_each_row(y, len(matrix), "y")
        self.settings, self.flat = settings, y.ndim == 1
        weights = weights[rows] / weights[rows].mean()
        inputs = finite_rows(matrix, rows, "X")
        inputs = normalized(inputs) if settings.normalize else inputs
        inputs, self.centre, self.input_scale = _standardized(inputs, weights)
        self.classes: list[Label] | None = None
        task = "regress" if settings.task == "auto" and y.size != len(y) else settings.task  # several columns
        labels = [] if task == "regress" else as_labels(y, len(matrix), rows)
        if task == "regress" or (task == "auto" and are_quantities(labels)):
            measured = as_targets(y, len(matrix), rows)
            targets, self.target_mean, self.target_scale = _standardized(measured, weights)
        else:
            self.classes = _classes_of(labels)
            targets = class_numbers(labels, self.classes, rows)
        self.all = _FitRows(inputs, targets, weights)
        linear = "logistic regression" if self.classes else "ridge regression"
        kind = "a network" if settings.kind == "mlp" else linear
        goal = f"{len(self.classes):,} classes" if self.classes else "a numeric target"
        count, width = (f"{size:,}" for size in inputs.shape)
        logger.info("Fitting %s to %s, on %s rows of %s numbers.", kind, goal, count, width)

    def penalties(self, training: _FitRows) -> Iterator[tuple[dict[str, float], "BaseEstimator"]]:
        """Linear models from the most penalised to the least, so that stopping early avoids overfitting."""
        if self.settings.penalty is not None:
            path = [self.settings.penalty]
        elif len(training.inputs) == len(self.all.inputs):
            path = [1.0]  # there are no held-out rows to choose by
        else:
            path = (len(training.inputs) * np.logspace(1, -7, 17)).tolist()
        estimator = None
        for penalty in path:
            estimator = self.linear(penalty, training, estimator)
            yield {"penalty": penalty}, estimator

    def linear(self, penalty: float, rows: _FitRows, start: "BaseEstimator | None" = None) -> "BaseEstimator":
        from sklearn.linear_model import LogisticRegression, Ridge

        if self.classes:
            estimator = start or LogisticRegression(max_iter=_LINEAR_ITERATIONS, warm_start=True)
            estimator.set_params(C=1 / max(penalty, 1e-30))
        else:
            estimator = Ridge(alpha=penalty)
        return estimator.fit(rows.inputs, rows.targets, sample_weight=rows.weights)

    def epochs(self, training: _FitRows) -> Iterator[tuple[dict[str, float], "BaseEstimator"]]:
        from sklearn.neural_network import MLPClassifier, MLPRegressor

        settings = self.settings
        widths = [training.inputs.shape[1], *settings.hidden, len(self.classes or training.targets[0])]
        parameters = sum(a * b for a, b in zip(widths, widths[1:], strict=False))
        require_memory(64 * parameters, "The network", "Choose smaller hidden layers.")
        targets = training.targets[:, 0] if training.targets.shape[1:] == (1,) else training.targets
        network = (MLPClassifier if self.classes else MLPRegressor)(
            hidden_layer_sizes=settings.hidden,
            activation=_HIDDEN_ACTIVATIONS[settings.activation],
            alpha=1e-4 if settings.penalty is None else settings.penalty,
            learning_rate_init=settings.learning_rate,
            batch_size=min(200, max(1, len(targets) // 10)),  # small data needs several steps an epoch
            random_state=np.random.RandomState(settings.seed),  # a plain seed would repeat one order of rows
        )
        options = {"classes": np.arange(len(self.classes))} if self.classes else {}
        for epoch in range(1, settings.epochs + 1):
            _train_epoch(network, training.inputs, targets, sample_weight=training.weights, **options)
            yield {"epoch": epoch}, network

    def loss(self, estimator: "BaseEstimator", rows: _FitRows) -> float:
        """Log loss, or RMSE in the target's own units."""
        with np.errstate(all="ignore"):
            if self.classes:
                return log_loss(rows.targets, estimator.predict_proba(rows.inputs), rows.weights)
            predicted = estimator.predict(rows.inputs).reshape(rows.targets.shape)
            return rmse((predicted - rows.targets) * self.target_scale, rows.weights)

    def parts(self, estimator: "BaseEstimator") -> Parts:
        layers = sklearn_parts(estimator).layers
        layers[0].weights = layers[0].weights / self.input_scale[:, None]
        if not self.classes:
            layers[-1].weights = layers[-1].weights * self.target_scale
            layers[-1].bias = layers[-1].bias * self.target_scale + self.target_mean
        classes = np.array(self.classes) if self.classes else None
        return Parts(layers, classes, self.flat, normalize=self.settings.normalize, centre=self.centre)


def _train_epoch(network: "BaseEstimator", *data: np.ndarray, **options: np.ndarray) -> None:
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        # scikit-learn turns Ctrl-C into a warning, after which our loop would carry on.
        warnings.filterwarnings("error", "Training interrupted", UserWarning)
        try:
            network.partial_fit(*data, **options)
        except UserWarning as warning:
            raise KeyboardInterrupt if "interrupted" in str(warning) else warning from None
        except ValueError as error:
            if "non-finite" not in str(error) and "NaN" not in str(error):
                raise
            raise _diverged() from error


def _diverged() -> DivergenceError:
    return DivergenceError(f"The fit is no longer finite. Fit again with a lower {setting('learning_rate')}.")


def _classes_of(labels: Sequence[Label]) -> list[Label]:
    distinct = set(labels)
    if len({isinstance(label, str) for label in distinct}) > 1:
        raise InputError("The labels mix text and numbers. Make them all one or the other.")
    if len(distinct) == 1:
        raise InputError(f"Every row has the label {labels[0]!r}, and a classifier needs two classes.")
    counted = (
        f"There are {len(distinct):,} different labels in {len(labels):,} rows. "
        f"If they are quantities, use {setting('task', 'regress')}."
    )
    if len(distinct) > _MOST_CLASSES:
        raise InputError(f"{counted} A classifier takes up to {_MOST_CLASSES:,}.")
    if rarely_repeat(labels):
        warn(counted)
    return sorted(distinct)


def _split(groups: np.ndarray, settings: FitSettings) -> np.ndarray:
    """Hold out the same share of each group, but never a group's last row."""
    fraction, random = settings.validation_fraction, np.random.default_rng(settings.seed)
    order = np.lexsort((random.random(len(groups)), groups))
    # Every (1 / fraction)th row in that order, so that small groups together also give their share.
    is_chosen = np.diff(np.floor(np.arange(len(groups) + 1) * fraction + 1e-9)) > 0
    is_chosen[np.flatnonzero(np.diff(groups[order], prepend=-1))] = False
    is_held_out = np.zeros(len(groups), bool)
    is_held_out[order[is_chosen]] = True
    if fraction and not is_held_out.any():
        warn(f"{len(groups):,} rows are too few to hold out {fraction:.0%}, so the fit is not validated.")
    return is_held_out


def _standardized(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    mean = np.average(values, axis=0, weights=weights)
    centred = values - mean
    scale = np.sqrt(np.einsum("i,ij,ij->j", weights, centred, centred) / weights.sum())
    is_constant = values.min(axis=0) == values.max(axis=0)
    centred[:, is_constant], scale[is_constant] = 0, 1
    centred /= scale
    return centred, mean, scale
