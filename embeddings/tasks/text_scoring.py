"""Streaming a file of texts through a classifier that reads them itself: ours, or fastText's."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from embeddings._messages import counted, warn
from embeddings.errors import InputError
from embeddings.fasttext.classifier import FastTextClassifier
from embeddings.io.tables.cells import is_sequence, label_text
from embeddings.io.tables.matrix_reader import NumberBatch, Rows, text_rows
from embeddings.io.tables.open_table import ReadOptions
from embeddings.io.tables.records import LABEL_MARK
from embeddings.io.tables.table_writer import Columns
from embeddings.models.classifier.evaluation import Evaluation, Scorecard
from embeddings.models.classifier.fitted import best_labels, listed_labels
from embeddings.models.classifier.labels import split_labels, written_labels
from embeddings.models.classifier.reading import probabilities_of
from embeddings.models.classifier.text_classifier import TextClassifier, fitted_of
from embeddings.models.index.reading import as_text
from embeddings.scoring.dense.targets import Label

logger = logging.getLogger(__name__)

_FASTTEXT_THRESHOLD = 0.5  # its files hold none


class _Labeller(NamedTuple):
    classes: list[Label]
    probabilities: Callable[[Sequence[Any]], np.ndarray]  # with a row of NaN for a text that gets no answer
    given: Callable[[np.ndarray], np.ndarray]  # from those, whether each text is given each label
    is_multilabel: bool
    separator: str | None = None


def _labeller(classifier: TextClassifier | FastTextClassifier) -> _Labeller:
    if isinstance(classifier, TextClassifier):
        fitted = fitted_of(classifier)
        return _Labeller(
            fitted.classes,
            lambda texts: np.concatenate(list(probabilities_of(fitted, texts))),
            fitted.given,
            fitted.task != "one",
            classifier.label_separator,
        )
    is_multilabel = classifier.is_multilabel
    return _Labeller(
        [label.removeprefix(LABEL_MARK) for label in classifier.get_labels(on_unicode_error="replace")],
        lambda texts: classifier.probabilities(map(as_text, texts)),
        lambda rows: best_labels(rows) | (is_multilabel & (rows >= _FASTTEXT_THRESHOLD)),
        is_multilabel,
    )


@dataclass
class TextFileScorer:
    """The other fields are flags of `embeddings score`."""

    classifier: TextClassifier | FastTextClassifier
    text: Sequence[str] | None
    tags: Sequence[str]
    label: str | None
    probabilities: bool

    def __post_init__(self) -> None:
        self._labeller = _labeller(self.classifier)
        self._scorecard, self._unlabelled = Scorecard(self._labeller.classes), 0

    def batches(self, source: str, options: ReadOptions) -> Iterator[Columns]:
        """Each batch's tags, or row numbers, and predictions."""
        beside, count, unanswered = [name for name in (self.label, *self.tags) if name], 0, 0
        with text_rows(source, options, self.text or (), beside, self._labeller.probabilities) as rows:
            for batch in rows.batches():
                given = self._labeller.given(batch.matrix)
                if self.label:
                    self._measure(rows, batch, self.label, given)
                yield rows.names_of(batch, self.tags, count) + self._predictions(batch.matrix, given)
                count, unanswered = count + len(given), unanswered + int(np.isnan(batch.matrix[:, 0]).sum())
            if not count:
                raise InputError(f"{rows.table.name} has no rows.")
        if unanswered:
            warn(f"No result for {counted(unanswered, 'text')} with nothing that the classifier knows.")
        logger.info("Scored %s.", counted(count, "row"))

    def metrics(self) -> Evaluation:
        """Of all batches so far, against `label`."""
        if self._unlabelled:
            warn(f"The metrics leave out {counted(self._unlabelled, 'row')} without a label.")
        return self._scorecard.evaluation()

    def _predictions(self, matrix: np.ndarray, given: np.ndarray) -> Columns:
        classes = self._labeller.classes
        lists = listed_labels(matrix, given, classes)
        labels = lists if self._labeller.is_multilabel else [own[0] if own else None for own in lists]
        columns: Columns = [("prediction", labels), ("probability", matrix.max(axis=1))]
        if self.probabilities:
            columns += [(f"probability_{c}", p) for c, p in zip(classes, matrix.T, strict=True)]
        return columns

    def _measure(self, rows: Rows, batch: NumberBatch, column: str, given: np.ndarray) -> None:
        classes, separator = self._labeller.classes, self._labeller.separator
        cells = [list(cell) if is_sequence(cell) else [cell] for cell in rows.cells(batch, column)]
        lists: Sequence[Sequence[Label] | None]
        if rows.table.has_marked_labels:
            lists = [split_labels(own, separator) if own[0] else None for own in cells]
        else:
            lists = written_labels([list(map(label_text, own)) for own in cells], separator, classes)
        has_label = [own is not None for own in lists]
        self._scorecard.add(batch.matrix[has_label], given[has_label], [x for x in lists if x is not None])
        self._unlabelled += has_label.count(False)
