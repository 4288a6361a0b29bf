"""Whatever users hold becomes a 2-D array of finite numbers, or an error with the row."""

import os
import reprlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from embeddings._types import PathLike
from embeddings.errors import InputError, WrongTypeError
from embeddings.io.tables.matrix_reader import read_matrix, source_columns
from embeddings.io.tables.table import loose_name

_NUMERIC_KINDS = "biuf"


def as_matrix(data: ArrayLike | PathLike, name: str, width: int | None = None) -> np.ndarray:
    """A 2-D array of any numeric type. An array is not copied: `finite_rows` converts a batch at a time."""
    return as_table(data, name, width)[0]


def as_table(
    data: Any, name: str, width: int | None = None, columns: Sequence[str] | None = None
) -> tuple[np.ndarray, list[str] | None]:
    """The matrix, and its columns' names if it has any. Named columns are picked and ordered by `columns`."""
    names = None
    if isinstance(data, str | os.PathLike):
        data, names = read_matrix(data, columns)
    elif hasattr(data, "to_pandas") and hasattr(data, "column_names"):  # Arrow, whose `columns` are the data
        return as_table(data.to_pandas(), name, width, columns)
    elif hasattr(data, "columns") and all(isinstance(column, str) for column in data.columns):
        data = data if columns is None else data[_matching(columns, list(data.columns), name)]
        names = list(data.columns)
    matrix = _as_numbers(data, name, width)
    if matrix.shape == (0,):
        matrix = np.empty((0, width or 0), np.float32)
    if matrix.ndim != 2:
        mend = " For a single row, pass [row]." if matrix.ndim == 1 else ""
        raise InputError(f"{name} must have rows and columns, but its shape is {matrix.shape}.{mend}")
    if width is not None and matrix.shape[1] != width:
        raise _wrong_width(name, 0, matrix.shape[1], width)
    return matrix, names if names and len(names) == matrix.shape[1] else None


def _matching(wanted: Sequence[str], present: list[str], name: str) -> list[str]:
    spellings = {loose_name(column): column for column in present}
    exact, sources = set(present), source_columns(wanted, present)
    if missing := [column for column in sources if loose_name(column) not in spellings]:
        raise InputError(
            f"{name} lacks the columns {reprlib.repr(missing)}, which the fit used. Add or rename them, "
            "or pass a plain array to go by position."
        )
    return [column if column in exact else spellings[loose_name(column)] for column in sources]


def to_numpy(data: Any) -> Any:
    """Unwrap the containers that NumPy would not convert rightly by itself."""
    if hasattr(data, "detach"):  # a PyTorch tensor, perhaps on a GPU or with a gradient
        data = data.detach().cpu()
        return (data.float() if data.is_floating_point() and data.element_size() < 4 else data).numpy()
    if hasattr(data, "toarray"):  # a SciPy sparse matrix
        return data.toarray()
    if isinstance(data, np.ma.MaskedArray):
        return np.ma.filled(data.astype(np.float64), np.nan)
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
            "Fix that row, or leave out the column."
        ) from None


def _wrong_width(name: str, row: int, found: int, width: int) -> InputError:
    return InputError(
        f"Row {row} of {name} (counted from 0) has {found:,} numbers, but the width must be {width:,}."
    )


def finite_rows(
    matrix: np.ndarray, which: slice | np.ndarray, name: str, dtype: type[np.floating] = np.float32
) -> np.ndarray:
    """These rows, which may be a view, checked to fit `dtype` and converted to at least its precision."""
    rows = matrix[which]
    rows = rows.astype(np.promote_types(rows.dtype, dtype), copy=False)
    most = np.finfo(dtype).max
    if rows.size and not -most <= rows.min() <= rows.max() <= most:
        row = int((np.abs(rows) <= most).all(axis=1).argmin())
        numbers = range(len(matrix))[which] if isinstance(which, slice) else which
        raise not_finite(name, int(numbers[row]), rows[row], dtype)
    return rows


def not_finite(name: str, row: int, values: np.ndarray, dtype: type[np.floating] = np.float32) -> InputError:
    column = int((np.abs(values.astype(np.float64)) <= float(np.finfo(dtype).max)).argmin())
    value = "NaN" if np.isnan(values[column]) else values[column]
    return InputError(
        f"Row {row} of {name} holds {value} in column {column} (both counted from 0), "
        f"and only finite numbers (within {np.finfo(dtype).max:.0e}) can be scored. Fix or drop that row."
    )
