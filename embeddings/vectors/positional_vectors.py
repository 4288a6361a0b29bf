"""Vectors that are made of a word's output row and its input row, and how an edit finds its way back."""

import zlib
from collections.abc import Sequence

import numpy as np

from embeddings._types import Key
from embeddings.scoring.neighbours.cosines import lengths, unit
from embeddings.training.tables import blocks, copy_of
from embeddings.vectors.lazy_tables import LazyTable, Rows
from embeddings.vectors.storage import grown
from embeddings.vectors.subword_fitting import SubwordTables, buckets_for, fit_subwords

_INPUTS_SHARE = 0.27  # output rows are better on word forms, and input rows add to them on meanings
_PROBES, _ROUNDING = 3, 1e-4


class JoinedTable(LazyTable):
    """A weighted mean of the two rows' directions. `marks` gets the table's, if it is made to last."""

    is_derived = True

    def __init__(
        self, inputs: np.ndarray, outputs: np.ndarray, moving: bool, marks: list[np.ndarray]
    ) -> None:
        self._inputs, self._outputs, self._marks = inputs, outputs, marks
        self.shape, self.is_moving = outputs.shape, moving

    def __getitem__(self, rows: Rows) -> np.ndarray:
        return _joined(self._inputs[rows], self._outputs[rows])

    def whole(self) -> np.ndarray:
        vectors = np.empty(self.shape, np.float32)
        for block in blocks(vectors):
            vectors[block] = self[block]
        self.mark(vectors)
        return vectors

    def mark(self, vectors: np.ndarray) -> None:
        if not self.is_moving:
            self._marks[:] = [marks_of(vectors)]

    def stamp(self) -> int:
        """It changes as training does the rows."""
        return zlib.crc32(self._outputs.data) if self.is_moving else 0


class SpelledTables:
    """The joined vectors with subwords. One fit gives all three tables, when the first of them is read."""

    def __init__(self, joined: JoinedTable, keys: Sequence[Key], counts: np.ndarray) -> None:
        self.joined, self._keys, self._counts = joined, keys, counts
        self._last: tuple[int, SubwordTables] | None = None

    def lazy_tables(self) -> dict[str, LazyTable]:
        words, size = self.joined.shape
        rows = dict.fromkeys(SubwordTables._fields, words) | {"vectors_ngrams": buckets_for(words)}
        return {name: _SpelledTable(self, name, (count, size)) for name, count in rows.items()}

    def fitted(self) -> SubwordTables:
        stamp = self.joined.stamp()
        if (last := self._last) is None or last[0] != stamp:
            tables = fit_subwords(self._keys[: len(self.joined)], self.joined, self._counts)
            self.joined.mark(tables.vectors)
            self._last = last = stamp, tables
        return last[1]


class _SpelledTable(LazyTable):
    is_derived = True

    def __init__(self, tables: SpelledTables, name: str, shape: tuple[int, int]) -> None:
        self._tables, self._name = tables, name
        self.shape, self.is_moving = shape, tables.joined.is_moving

    def __getitem__(self, rows: Rows) -> np.ndarray:
        return np.array(self.whole()[rows])

    def whole(self) -> np.ndarray:
        return getattr(self._tables.fitted(), self._name)


def marks_of(vectors: np.ndarray) -> np.ndarray:
    """A few numbers for each row, which change if its direction does. Programs edit rows in place."""
    probes = np.random.default_rng(0).standard_normal((vectors.shape[1], _PROBES), np.float32)
    return vectors @ probes / np.maximum(lengths(vectors), np.finfo(np.float32).tiny)[:, None]


def following_edits(
    vectors: np.ndarray, inputs: np.ndarray, outputs: np.ndarray, marks: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray] | None:
    """New tables, in which the rows of each edited or added vector point its way. None if there is none.

    A word's two rows turn together, so that a slight edit keeps what tells them apart.
    """
    marks = marks_of(_joined(inputs, outputs)) if marks is None else marks
    is_edited = np.ones(len(vectors), bool)
    is_edited[: len(marks)] = np.abs(marks_of(vectors[: len(marks)]) - marks).max(axis=1) > _ROUNDING
    if not is_edited.any():
        return None
    rows, usual_length = np.flatnonzero(is_edited), np.median(lengths(inputs))
    inputs, outputs = (grown(copy_of(table), len(vectors), page_aligned=True) for table in (inputs, outputs))
    wanted = unit(np.asarray(vectors[rows], np.float32))
    now = unit(_joined(inputs[rows], outputs[rows]))
    for table in (inputs, outputs):
        turned = _reflected(_reflected(table[rows], now), unit(now + wanted))  # two reflections make a turn
        can_turn = turned.any(axis=1, keepdims=True) & wanted.any(axis=1, keepdims=True)
        table[rows] = np.where(can_turn, turned, usual_length * wanted)
    return inputs, outputs


def _joined(inputs: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    return (1 - _INPUTS_SHARE) * unit(outputs) + _INPUTS_SHARE * unit(inputs)


def _reflected(rows: np.ndarray, normals: np.ndarray) -> np.ndarray:
    return rows - 2 * normals * np.einsum("ij,ij->i", rows, normals)[:, None]
