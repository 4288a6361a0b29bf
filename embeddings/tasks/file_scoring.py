"""Streaming a file of texts or numbers through a fitted model, and measuring it against the file's labels."""

import logging
import os
import reprlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import InitVar, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from embeddings._messages import counted, setting, warn
from embeddings.errors import InputError, SettingError
from embeddings.io.magic_bytes import is_npy
from embeddings.io.streams import is_local_file, open_bytes
from embeddings.io.tables.cells import is_missing_mark, label_text
from embeddings.io.tables.labels import folded
from embeddings.io.tables.matrix_reader import NumberBatch, Rows, number_rows, text_rows
from embeddings.io.tables.open_table import ReadOptions, open_table
from embeddings.io.tables.table import loose_name
from embeddings.io.tables.table_writer import Columns
from embeddings.models.dense import origins
from embeddings.models.dense.model import DenseModel
from embeddings.scoring.dense.network import Network, Wanted, metrics_of
from embeddings.scoring.devices.choosing import check_device
from embeddings.tasks.file_fitting import INFERRED_COLUMN

if TYPE_CHECKING:  # numbers need no numba
    from embeddings.models.base import Model
    from embeddings.models.dense.text_vectors import TextVectors
    from embeddings.vectors.keyed import KeyedVectors

logger = logging.getLogger(__name__)


@dataclass
class FileScorer:
    """The other fields are the flags of `embeddings score`: `fitted` and `model` are paths."""

    dense: InitVar[DenseModel]
    fitted: str
    model: str | None
    weighting: str | None
    text: Sequence[str] | None
    tags: Sequence[str]
    label: str | None
    weight: str | None
    layer: str | None
    probabilities: bool
    device: str
    batch_size: int | None

    def __post_init__(self, dense: DenseModel) -> None:
        check_device(self.device)
        self._parts = parts = dense.to_parts()
        self._classes = [] if parts.classes is None else parts.classes.tolist()
        if self.probabilities and (self.layer or not (self._classes and parts.gives_probabilities)):
            raise SettingError(
                f"{setting('probabilities')} needs a classifier that gives them, and goes without "
                f"{setting('layer')}."
            )
        if self.label and not self._classes and len(parts.layers[-1].bias) > 1:
            raise SettingError(f"{setting('label')} is one column, and this model has several outputs.")
        if layer := self.layer:
            self._position = parts.position_of(int(layer) if layer.removeprefix("-").isdecimal() else layer)
        self._measured: list[tuple[np.ndarray, ...]] = []  # each batch's truth, outputs and weights
        self._unlabelled = self._unanswered = 0

    def batches(
        self,
        source: str,
        options: ReadOptions,
        load: Callable[[str], "Model | KeyedVectors"],
        holds_texts: bool,
    ) -> Iterator[Columns]:
        """Each batch's tags, or row numbers, and predictions. `load` opens the model that embeds texts."""
        beside = [name for name in (self.label, self.weight, *self.tags) if name]
        columns, origin, count = self._parts.columns, self._parts.origin, 0
        if "signature" in origin and not holds_texts and not origin.get("of_texts"):
            # A model that was fitted on texts also scores their vectors.
            columns = _inferred_columns(source, options, ["text", *origin.get("text", ())])
            holds_texts = columns is None
        if embed := self._text_vectors(load) if holds_texts else None:
            opened = text_rows(source, options, self.text or (), beside, embed, origin.get("text", ()))
        else:
            origins.check_record(source, origin)
            opened = number_rows(source, options, columns or None, beside)
        with opened as rows:
            if not (embed or rows.has_names) and len(rows.table.columns) == origin.get("table_width"):
                rows.sources = origin["positions"]
            for batch in rows.batches():
                if not count:
                    network = self._network(rows, batch)
                yield rows.names_of(batch, self.tags, count) + self._predictions(network, rows, batch)
                count += len(batch.lines)
            if not count:
                raise InputError(f"{rows.table.name} has no rows.")
        if embed:
            embed.warn_of_empty_texts()
        logger.info("Scored %s.", counted(count, "row"))

    def metrics(self) -> dict[str, Any]:
        """Of all batches so far, against `label`."""
        if self._unlabelled:
            warn(f"The metrics leave out {counted(self._unlabelled, 'row')} without a label.")
        if self._unanswered:
            texts = counted(self._unanswered, "text")
            warn(f"The metrics leave out {texts} with no word that the model knows.")
        metrics = metrics_of(self._parts, *map(np.concatenate, zip(*self._measured, strict=True)))
        return metrics | ({"unanswered": self._unanswered} if self._unanswered else {})

    def _text_vectors(self, load: Callable[[str], "Model | KeyedVectors"]) -> "TextVectors":
        from embeddings.models.dense.text_vectors import TextVectors
        from embeddings.models.inspection import infers
        from embeddings.vectors.keyed import KeyedVectors
        from embeddings.vectors.storage import storage_of

        origin, weighting = self._parts.origin, self.weighting
        path = self.model or os.path.join(_folder_of(self.fitted), origin.get("embeddings") or "")
        if not (self.model or os.path.isfile(path)):
            moved = f" It is no longer at {path}." if origin.get("embeddings") else ""
            raise SettingError(f"Name the model that embeds the texts, with {setting('embeddings')}.{moved}")
        model = load(path)
        if "signature" in origin:
            if weighting not in (None, origin["weighting"]):
                raise SettingError(f"{self.fitted} has another weighting. Leave out {setting('weighting')}.")
            return TextVectors(model, origin["weighting"]).as_fitted(origin, path, self.fitted)
        if weighting is None and "unit_rows" in origin:
            words = model if isinstance(model, KeyedVectors) else model.wv
            weighting = (
                storage_of(words).weighting if origin["unit_rows"] else None if infers(model) else "mean"
            )
        elif weighting is None and not infers(model):
            raise SettingError(
                f"{self.fitted} does not say how its rows were made from texts. Give "
                f"{setting('weighting', 'sif')} if `embeddings infer` or embed() made them at their "
                f"defaults, or {setting('weighting', 'mean')} for plain means."
            )
        return TextVectors(model, weighting)

    def _network(self, rows: Rows, first: NumberBatch) -> Network:
        if (found := first.matrix.shape[1]) != self._parts.width:
            raise InputError(
                f"{rows.table.place(first.lines[0])} gives {found:,} numbers, and the model takes "
                f"{self._parts.width:,}. Name columns that are not inputs with "
                f"{setting('tags')} or {setting('label')}."
            )
        # Only an array tells its length: otherwise "auto" goes by the first batch.
        return Network(self._parts, self.device, len(getattr(rows.table, "array", first.lines)))

    def _predictions(self, network: Network, rows: Rows, batch: NumberBatch) -> Columns:
        parts, matrix = self._parts, batch.matrix
        if not rows.holds_texts:
            origins.check_weighting(matrix, parts.origin)
        blank = origins.blank_rows(matrix, {"of_texts": True} if rows.holds_texts else parts.origin)

        def score(wanted: Wanted) -> np.ndarray:
            result = network.score(matrix, wanted, self.batch_size)
            result[blank] = np.nan
            return result

        outputs = score("outputs")
        if self.label:
            self._measure(rows, batch, self.label, outputs, blank)
        if self.layer:
            return _numbered(parts.layers[self._position].name, score(self._position))
        if parts.classes is None and outputs.shape[1] == 1:
            return [("prediction", outputs[:, 0])]
        if parts.classes is None:
            return _numbered("prediction", outputs)
        labels = np.where(blank, np.array(None), parts.classes[outputs.argmax(axis=1)])
        columns = [("prediction", labels.tolist())]
        if parts.gives_probabilities:
            columns.append(("probability", outputs.max(axis=1)))
        if self.probabilities:
            columns += [(f"probability_{c}", p) for c, p in zip(self._classes, outputs.T, strict=True)]
        return columns

    def _measure(
        self, rows: Rows, batch: NumberBatch, column: str, outputs: np.ndarray, blank: np.ndarray
    ) -> None:
        labels, weights = rows.labels(batch, column), rows.weights(batch, self.weight)
        positions = {label_text(known): at for at, known in enumerate(self._classes)}
        has_label = np.array([x in positions or bool(x and not is_missing_mark(x)) for x in labels])
        is_wanted = (weights > 0) & has_label
        counts = is_wanted & ~blank
        if not self._classes:
            truth = rows.numbers(batch, column, counts)[:, None]
        else:
            loosely = {folded(known): at for known, at in positions.items()}
            truth = np.array([positions.get(label, loosely.get(folded(label), -1)) for label in labels])
            for row in np.flatnonzero(counts & (truth < 0))[:1]:
                raise InputError(
                    f"{rows.table.place(batch.lines[row])}: the label {reprlib.repr(labels[row])} is not "
                    f"among the model's classes {reprlib.repr(list(positions))}. "
                    "Mend it, or empty it to skip the row."
                )
        self._measured.append((truth[counts], outputs[counts], weights[counts]))
        self._unlabelled += int(((weights > 0) & ~has_label).sum())
        self._unanswered += int((is_wanted & blank).sum())


def path_from(fitted: str, path: str) -> str | None:
    """How a fitted model names the file of its embeddings: relative, so that the two can move together."""
    if not os.path.isfile(path):
        return None
    try:
        return os.path.relpath(os.path.realpath(path), _folder_of(fitted))
    except ValueError:  # on another drive
        return os.path.realpath(path)


def _folder_of(path: str) -> str:
    return os.path.dirname(os.path.realpath(path))


def _numbered(name: str, matrix: np.ndarray) -> Columns:
    return [(f"{name}_{position}", column) for position, column in enumerate(matrix.T)]


def _inferred_columns(path: str, options: ReadOptions, text_columns: Sequence[str]) -> list[str] | None:
    """Where a file that `embeddings infer` wrote has its vectors: [] for an array, None for another file."""
    if not is_local_file(path):  # a pipe can be read only once
        return None
    hints = ["vector_0", *text_columns]
    with open_bytes(path) as stream:
        if is_npy(stream.peek()):
            return []
        with open_table(path, options, hints=hints, holds="texts", stream=stream) as table:
            columns = table.columns
    # Vectors that stand beside their texts may have come from any model.
    if any(loose_name(column) in map(loose_name, text_columns) for column in columns):
        return None
    return [column for column in columns if INFERRED_COLUMN.fullmatch(column)] or None
