"""The door: whatever users hold becomes a 2-D array of finite numbers, or an error with the row."""

import reprlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from embeddings.errors import InputError, WrongTypeError

_NUMERIC_KINDS = "biuf"


def as_matrix(data: Any, name: str, width: int | None = None) -> np.ndarray:
    """A 2-D array of any numeric type. An array is not copied: `finite_rows` converts a batch at a time."""
    matrix = _as_numbers(data, name, width)
    if matrix.shape == (0,):
        matrix = np.empty((0, width or 0), np.float32)
    if matrix.ndim != 2:
        mend = " For a single row, pass [row]." if matrix.ndim == 1 else ""
        raise InputError(f"{name} must have rows and columns, but its shape is {matrix.shape}.{mend}")
    if width is not None and matrix.shape[1] != width:
        raise _wrong_width(name, 0, matrix.shape[1], width)
    return matrix


def to_numpy(data: Any) -> Any:
    """Unwrap the containers that NumPy would not convert rightly by itself."""
    if hasattr(data, "detach"):  # a PyTorch tensor, perhaps on a GPU or with a gradient
        data = data.detach().cpu()
        return (data.float() if data.is_floating_point() and data.element_size() < 4 else data).numpy()
    if hasattr(data, "toarray"):  # a SciPy sparse matrix
        return data.toarray()
    if isinstance(data, np.ma.MaskedArray):
        return data.astype(np.float64).filled(np.nan)
    return list(data) if isinstance(data, Iterator) else data


def _as_numbers(data: Any, name: str, width: int | None) -> np.ndarray:
    data = to_numpy(data)
    try:
        array = np.asarray(data)
    except ValueError:  # rows of several lengths
        return _stack_rows(data, name, width)
    if array.dtype.kind in _NUMERIC_KINDS:
        return array
    if array.ndim == 0 or array.dtype.kind not in "OUS":
        found = type(data).__name__ if array.ndim == 0 else f"{array.dtype} values"
        raise WrongTypeError(f"{name} must be a matrix of real numbers or the path of one, not {found}.")
    return _stack_rows(array, name, width)


def _stack_rows(rows: Any, name: str, width: int | None) -> np.ndarray:
    """The slow way, which finds the row at fault. A cell may itself hold a list of numbers."""
    stacked = []
    for number, row in enumerate(rows):
        try:
            cells = np.asarray(row, np.float64).ravel()
        except (TypeError, ValueError):
            cells = np.hstack([_as_cell(cell, name, number) for cell in np.atleast_1d(np.array(row, object))])
        width = len(cells) if width is None else width
        if len(cells) != width:
            raise _wrong_width(name, number, len(cells), width)
        stacked.append(cells)
    return np.array(stacked)


def _as_cell(cell: Any, name: str, row: int) -> np.ndarray:
    try:
        return np.asarray(cell, np.float64).ravel()
    except (TypeError, ValueError):
        raise InputError(
            f"Row {row} of {name} (counted from 0) holds {reprlib.repr(cell)}, which is not a number. "
            "Mend that row, or leave out the column."
        ) from None


def _wrong_width(name: str, row: int, found: int, width: int) -> InputError:
    return InputError(
        f"Row {row} of {name} (counted from 0) has {found:,} numbers, but the width must be {width:,}."
    )


def finite_rows(matrix: np.ndarray, span: slice, name: str, dtype: Any = np.float32) -> np.ndarray:
    """These rows as `dtype`, which may be a view of the matrix."""
    with np.errstate(over="ignore"):
        rows = matrix[span].astype(dtype, copy=False)
    if not np.isfinite(rows).all():
        row = int(np.isfinite(rows).all(axis=1).argmin())
        raise not_finite(name, (span.start or 0) + row, matrix[span][row], dtype)
    return rows


def not_finite(name: str, row: int, values: np.ndarray, dtype: Any = np.float32) -> InputError:
    column = int((np.abs(values.astype(np.float64)) <= float(np.finfo(dtype).max)).argmin())
    value = "NaN" if np.isnan(values[column]) else values[column]
    return InputError(
        f"Row {row} of {name} holds {value} in column {column} (both counted from 0), "
        f"and only finite numbers (within {np.finfo(dtype).max:.0e}) can be scored. Mend or drop that row."
    )
