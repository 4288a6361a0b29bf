"""Labels, numeric targets and row weights, checked at the door. Rows of weight 0 may hold anything."""

import math
import numbers
import reprlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from embeddings.errors import InputError, WrongTypeError
from embeddings.io.tables.matrices import as_matrix, finite_rows, to_numpy

Label = str | int | float | bool
Targets = ArrayLike | Sequence[Label | None]  # None marks a row that has no label


def as_weights(sample_weight: ArrayLike | None, count: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(count)
    weights = as_targets(sample_weight, count, np.arange(count), "sample_weight", width=1)[:, 0]
    if weights.min(initial=0) < 0:
        raise InputError(f"Row {weights.argmin()} of sample_weight (counted from 0) must be 0 or more.")
    return weights


def counted_rows(weights: np.ndarray) -> np.ndarray:
    rows = np.flatnonzero(weights)
    if not len(rows):
        cause = "every weight is 0" if len(weights) else "X is empty"
        raise InputError(f"There are no rows to use: {cause}.")
    return rows


def as_targets(
    y: Targets, count: int, rows: np.ndarray, name: str = "y", width: int | None = None
) -> np.ndarray:
    """The float64 targets of `rows`, with a column for each output."""
    values = one_for_each_row(y, count, name)
    matrix = as_matrix(values[:, None] if values.ndim == 1 else values, name, width)
    return finite_rows(matrix, rows, name, np.float64)


def as_labels(y: Targets, count: int, rows: np.ndarray) -> list[Label]:
    """The labels of `rows`, as plain Python values."""
    values = one_for_each_row(y, count, "y")
    if values.size != count:
        raise InputError(f"y must hold one label for each row, but its shape is {values.shape}.")
    labels = [plain(label) for label in values.ravel()[rows].tolist()]
    for row, label in zip(rows, labels, strict=True):
        if not (isinstance(label, str | int) or isinstance(label, float) and math.isfinite(label)):
            raise InputError(
                f"Row {row} of y (counted from 0) holds {reprlib.repr(label)}, and a label must be text or "
                "a finite number. Label that row, drop it, or give it a weight of 0."
            )
    return labels


def class_numbers(labels: Sequence[Label], classes: Sequence[Label], rows: np.ndarray) -> np.ndarray:
    positions = {label: position for position, label in enumerate(classes)}
    found = np.fromiter((positions.get(label, -1) for label in labels), np.int64, len(labels))
    if (found < 0).any():
        first = int(found.argmin())
        raise InputError(
            f"Row {rows[first]} (counted from 0) has the label {reprlib.repr(labels[first])}, "
            f"which is not among the model's classes {reprlib.repr(list(classes))}. "
            "Fix it, or give that row a weight of 0."
        )
    return found


def are_quantities(labels: Sequence[Label]) -> bool:
    """What task="auto" goes by. Text, 0 and 1, and integers that repeat are classes."""
    kinds = set(map(type, labels))
    if any(issubclass(kind, str) for kind in kinds) or set(labels) == {0, 1}:
        return False
    return float in kinds or rarely_repeat(labels)


def rarely_repeat(labels: Sequence[Label]) -> bool:
    return len(set(labels)) > max(20, len(labels) / 2)


def plain(label: Any) -> Any:
    return label.item() if isinstance(label, np.generic) else label


def one_for_each_row(y: Targets, count: int, name: str) -> np.ndarray:
    y = to_numpy(y)
    # Left to itself, NumPy would turn a NaN among strings into the label "nan".
    is_mixed_list = isinstance(y, list | tuple) and not all(isinstance(item, numbers.Real) for item in y)
    values = np.array(y, object) if is_mixed_list else np.asarray(y)
    if values.ndim == 0:
        raise WrongTypeError(f"{name} must be a list or array with an entry for each row, not {y!r:.60}.")
    if len(values) != count:
        raise InputError(f"X has {count:,} rows and {name} has {len(values):,}. They must match.")
    return values
