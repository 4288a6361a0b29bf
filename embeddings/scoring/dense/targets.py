"""Labels, numeric targets and row weights, checked at the door. Rows of weight 0 may hold anything."""

import collections
import logging
import math
import numbers
import re
import reprlib
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

from embeddings._messages import warn
from embeddings.errors import InputError, WrongTypeError
from embeddings.io.tables.cells import is_missing_mark
from embeddings.io.tables.matrices import as_matrix, finite_rows, to_numpy
from embeddings.io.tables.matrix_reader import NumberBatch, Rows
from embeddings.io.tables.numerals import looks_numeric, readings

logger = logging.getLogger(__name__)

Label = str | int | float | bool
_LONGEST_FOLDED = 400


def as_weights(sample_weight: Any, count: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(count)
    weights = as_targets(sample_weight, count, np.arange(count), "sample_weight", width=1)[:, 0]
    if (weights < 0).any():
        row = int((weights < 0).argmax())
        raise InputError(
            f"Row {row} of sample_weight (counted from 0) is {weights[row]}; it must be 0 or more."
        )
    return weights


def counted_rows(weights: np.ndarray) -> np.ndarray:
    rows = np.flatnonzero(weights)
    if not len(rows):
        cause = "every weight is 0" if len(weights) else "X is empty"
        raise InputError(f"There are no rows to use: {cause}.")
    return rows


def as_targets(y: Any, count: int, rows: np.ndarray, name: str = "y", width: int | None = None) -> np.ndarray:
    """The float64 targets of `rows`, with a column for each output."""
    values = _one_for_each_row(y, count, name)
    matrix = as_matrix(values[:, None] if values.ndim == 1 else values, name, width)
    return finite_rows(matrix, rows, name, np.float64)


def as_labels(y: Any, count: int, rows: np.ndarray) -> list[Label]:
    """The labels of `rows`, as plain Python values."""
    values = _one_for_each_row(y, count, "y")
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


def class_numbers(labels: Sequence[Label], classes: Sequence[Label], rows: Any) -> np.ndarray:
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


def holds_measurements(y: Any, count: int, rows: np.ndarray) -> bool:
    has_several_columns = _one_for_each_row(y, count, "y").size != count
    return has_several_columns or _are_quantities(as_labels(y, count, rows))


def column_targets(
    rows: Rows, batch: NumberBatch, label: str, weights: np.ndarray, task: str
) -> tuple[Any, str]:
    """A file's labels or numbers, and the task that they make. Rows without one get the weight 0."""
    texts = rows.labels(batch, label)
    marks = _missing_marks({text for text, weight in zip(texts, weights, strict=True) if text and weight})
    if missing := [row for row, text in enumerate(texts) if weights[row] and (not text or text in marks)]:
        named = " or ".join(map(repr, sorted(marks)))
        meant = f" {named} is taken for no label: if it is a class, give it another name." if marks else ""
        first = rows.table.place(batch.lines[missing[0]])
        warn(f"Skipped {len(missing):,} rows without a label. The first: {first}.{meant}")
        weights[missing] = 0
    used = [text for text, weight in zip(texts, weights, strict=True) if weight]
    if task == "regress" or (task == "auto" and _are_quantities(_values_of(used))):
        return rows.numbers(batch, label, weights > 0), "regress"
    spellings = _one_spelling(used, rows.table.name)
    texts = [spellings.get(text, text) for text in texts]
    are_integers = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text) for text in used)
    return [int(t) if are_integers and w else t for t, w in zip(texts, weights, strict=True)], "classify"


def rarely_repeat(labels: Sequence[Label]) -> bool:
    return len(set(labels)) > max(20, len(labels) / 2)


def flat_values(y: Any, weights: np.ndarray) -> list[Any]:
    """The labels or numbers of the rows that count, unchecked."""
    return _one_for_each_row(y, len(weights), "y")[weights > 0].ravel().tolist()


def folded(label: str) -> str:
    if len(label) <= _LONGEST_FOLDED:  # normalizing takes quadratic time in a run of combining marks
        label = unicodedata.normalize("NFKC", label)
    return " ".join(label.casefold().removesuffix(".").split())


def is_flat(y: Any) -> bool:
    return _as_array(y).ndim == 1


def plain(label: Any) -> Any:
    return label.item() if isinstance(label, np.generic) else label


def _are_quantities(labels: Sequence[Label]) -> bool:
    """What task="auto" goes by. Text, 0 and 1, and integers that repeat are classes."""
    kinds = set(map(type, labels))
    if any(issubclass(kind, str) for kind in kinds) or set(labels) == {0, 1}:
        return False
    return float in kinds or rarely_repeat(labels)


def _values_of(texts: list[str]) -> Sequence[Label]:
    """A file's labels as Python would hold them.

    A few stray words among numbers, or a currency sign, must be reported later, and not make classes of all.
    """
    value_of: dict[str, Label] = {}
    for text in set(texts):
        for value in readings(text.strip("$€£¥%() ")).values():
            is_whole = value.is_integer() and not re.search(r"[.,]\d", text)
            value_of[text] = int(value) if is_whole else value
    values = [value_of[text] for text in texts if text in value_of]
    return values if len(values) > 0.9 * len(texts) else texts


def _missing_marks(labels: set[str]) -> set[str]:
    """Those that stand for no label. NA is a class beside codes like EU, and None beside words like Mild."""
    marks = set(filter(is_missing_mark, labels))
    others = labels - marks
    if all(re.fullmatch(r"[A-Z]{2,5}", label) for label in others) and any(len(x) == 2 for x in others):
        marks.discard("NA")
    if not all(map(looks_numeric, others)):
        marks.discard("None")
    return marks


def _one_spelling(labels: list[str], name: str) -> dict[str, str]:
    """For each label, the commonest of those that differ from it only in case, spacing or a period."""
    commonest: dict[str, str] = {}
    spellings = {}
    for label, _ in collections.Counter(labels).most_common():
        spellings[label] = other = commonest.setdefault(folded(label), label)
        if other != label and len(label) <= 2:
            raise InputError(
                f"{name} has the labels {other!r} and {label!r}, which may be one class or two symbols. "
                "Spell them alike, or give one another name."
            )
        if other != label:
            logger.info("Taking the label %r for %r.", label, other)
    return spellings


def _one_for_each_row(y: Any, count: int, name: str) -> np.ndarray:
    values = _as_array(y)
    if values.ndim == 0:
        raise WrongTypeError(
            f"{name} must be a list or array with an entry for each row, not {reprlib.repr(y)}."
        )
    if len(values) != count:
        raise InputError(f"X has {count:,} rows and {name} has {len(values):,}. They must match.")
    return values


def _as_array(y: Any) -> np.ndarray:
    y = to_numpy(y)
    # Left to itself, NumPy would turn a NaN among strings into the label "nan".
    is_mixed_list = isinstance(y, list | tuple) and not all(isinstance(item, numbers.Real) for item in y)
    return np.array(y, object) if is_mixed_list else np.asarray(y)
