"""Tables whose cells are already in memory or mapped: a pandas DataFrame, and a .npy file."""

import io
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from embeddings.errors import InputError
from embeddings.io.streams import Source, is_plain_file
from embeddings.io.tables.table import BATCH_ROWS, SAMPLE_ROWS, Row, Table


class FrameTable(Table):
    """A pandas DataFrame. A named index counts as a column."""

    unit = "row"

    def __init__(self, frame: Any, on_error: str) -> None:
        super().__init__("the DataFrame", on_error)
        if any(name is not None and name not in frame.columns for name in frame.index.names):
            frame = frame.reset_index(allow_duplicates=True)
        self._frame = frame
        self.columns = [str(column) for column in frame.columns]
        opening = itertools.islice(self._rows(range(len(self.columns))), SAMPLE_ROWS)
        self.sample = [dict(zip(self.columns, cells, strict=True)) for _, cells in opening]

    def rows(self, columns: Sequence[str]) -> Iterator[Row]:
        return self._rows(self.positions(columns))

    def _rows(self, positions: Sequence[int]) -> Iterator[Row]:
        for start in range(0, len(self._frame), BATCH_ROWS):
            series = [self._frame.iloc[start : start + BATCH_ROWS, position] for position in positions]
            cells = [part.astype(object).where(part.notna(), None).tolist() for part in series]
            yield from enumerate(map(list, zip(*cells, strict=True)), start)


class ArrayTable(Table):
    """A .npy file. Like a CSV file without a header, it has the columns 1, 2, ..."""

    unit = "row"

    def __init__(self, source: Source, stream: io.BufferedReader) -> None:
        super().__init__(stream.name, "raise")
        try:
            array = np.load(source, "r") if is_plain_file(source) else np.load(io.BytesIO(stream.read()))
        except Exception as error:  # NumPy parses the header as Python, which can fail in many ways
            raise InputError(
                f"{self.name} is damaged, or holds Python objects ({error}). Save a numeric array again."
            ) from error
        if array.ndim not in (1, 2) or array.dtype.kind not in "biufU" or not array.dtype.itemsize:
            raise InputError(
                f"{self.name} holds {array.dtype} of shape {array.shape}, not a matrix of numbers."
            )
        if not array.size:
            raise InputError(f"{self.name} is empty: its shape is {array.shape}.")
        self.array = np.asarray(array).reshape(len(array), -1)
        self.columns = [str(position + 1) for position in range(self.array.shape[1])]
        self.sample = [dict(zip(self.columns, self.array[0].tolist(), strict=True))]

    def rows(self, columns: Sequence[str]) -> Iterator[Row]:
        positions = self.positions(columns)
        return ((number, row[positions].tolist()) for number, row in enumerate(self.array, 1))
