"""How right a classifier is, label by label."""

import collections
import itertools
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from embeddings._public import public
from embeddings._types import PathLike
from embeddings.errors import InputError
from embeddings.io.figures import new_figure, save_figure, short_label
from embeddings.io.tables.cells import label_text
from embeddings.io.tables.escaping import printable
from embeddings.io.tables.labels import folded
from embeddings.scoring.dense.targets import Label

_CONFIDENCE_BINS = 15
_MOST_LABELS_DRAWN = 30
_FIGURES = "accuracy", "micro_f1", "macro_f1", "calibration_error"
_BY_LABEL = "precision", "recall", "f1"


@public()
class Evaluation(dict[str, Any]):
    """A dictionary of figures, which prints as a table and draws its confusions."""

    def __str__(self) -> str:
        figures = [(name, f"{self[name]:,}") for name in ("rows", "unanswered")]
        figures += [(name, f"{self[name]:.3f}") for name in _FIGURES]
        rows = [["label", *_BY_LABEL, "support"]]
        for label, own in self["labels"].items():
            rows.append(
                [printable(label), *(f"{own[name]:.3f}" for name in _BY_LABEL), f"{own['support']:,}"]
            )
        width = max(len(row[0]) for row in rows)
        table = [row[0].ljust(width) + "".join(cell.rjust(11) for cell in row[1:]) for row in rows]
        return "\n".join([*(f"{name:<19}{value}" for name, value in figures), "", *table])

    def plot(self, path: PathLike) -> None:
        """Write a .png, .svg or .pdf of the confusions. Of many labels it shows the 30 most confused."""
        figure, drawn = new_figure(os.fspath(path)), list(self["labels"])
        title = "Texts by true and predicted label"
        if len(drawn) > _MOST_LABELS_DRAWN:
            title = f"The most confused of {len(drawn):,} labels"
            confused = dict.fromkeys([*(label for row in self["confusions"] for label in row[:2]), *drawn])
            worst = set(list(confused)[:_MOST_LABELS_DRAWN])
            drawn = [label for label in drawn if label in worst]
        figures, places = [self["labels"][label] for label in drawn], dict(zip(drawn, itertools.count()))
        counts = np.diag([round(own["recall"] * own["support"]) for own in figures])
        for true, predicted, count in self["confusions"]:
            if true in places and predicted in places:
                counts[places[true], places[predicted]] = count
        shares = counts / np.maximum(1, [[own["support"]] for own in figures])
        figure.set_size_inches(side := 4.5 + 0.25 * len(drawn), side)
        axes, names = figure.subplots(), list(map(short_label, drawn))
        axes.imshow(np.sqrt(shares), "Blues", vmin=0, vmax=1)  # the root, so that small confusions show
        for (row, column), count in np.ndenumerate(counts):
            if count:
                colour = "white" if shares[row, column] > 0.35 else "black"
                axes.text(column, row, count, ha="center", va="center", size=7, color=colour)
        axes.set_xticks(
            range(len(drawn)), names, rotation=60, ha="right", rotation_mode="anchor", parse_math=False
        )
        axes.set_yticks(range(len(drawn)), names, parse_math=False)
        axes.set(xlabel="predicted", ylabel="true", title=title)
        save_figure(figure, os.fspath(path))


class Scorecard:
    """Counts a batch at a time. A label that the classifier lacks is one more that it missed."""

    def __init__(self, classes: Sequence[Label]) -> None:
        self._labels, self._known = list(classes), len(classes)
        self._numbers: dict[Label, int] = dict(zip(classes, itertools.count()))
        # A file may spell a label otherwise, and holds a number as text.
        self._spelled = {folded(label_text(label)): number for label, number in self._numbers.items()}
        self._true, self._given, self._right = (collections.Counter[int]() for _ in range(3))
        self._confusions = collections.Counter[tuple[int, int]]()
        self._gaps = np.zeros(_CONFIDENCE_BINS)  # between confidence and being right, summed in each bin
        self._rows = self._labelled = self._best_right = self._unanswered = 0

    def add(self, probabilities: np.ndarray, given: np.ndarray, labels: Sequence[Sequence[Label]]) -> None:
        """A row of NaN is a text that got no answer."""
        for own, flags, names in zip(probabilities, given, labels, strict=True):
            true, chosen = set(map(self._number, names)), set(np.flatnonzero(flags).tolist())
            self._true.update(true)
            self._given.update(chosen)
            self._right.update(true & chosen)
            self._confusions.update(itertools.product(true - chosen, chosen - true))
            self._rows, self._labelled = self._rows + 1, self._labelled + bool(true)
            confidence = float(own[best := int(own.argmax())])
            if confidence != confidence:
                self._unanswered += 1
                continue
            self._best_right += best in true
            self._gaps[min(int(confidence * _CONFIDENCE_BINS), _CONFIDENCE_BINS - 1)] += confidence - (
                best in true
            )

    def evaluation(self) -> Evaluation:
        if not any(number < self._known for number in self._true):
            raise InputError(
                f"None of the {self._rows:,} texts has a label that the classifier knows, such as "
                f"{self._labels[0]!r:.60}. Check the labels."
            )
        by_label = {
            self._labels[number]: _figures(self._right[number], self._given[number], self._true[number])
            for number in sorted(self._true | self._given)
        }
        return Evaluation(
            rows=self._rows,
            unanswered=self._unanswered,
            accuracy=self._best_right / self._labelled,
            micro_f1=_figures(self._right.total(), self._given.total(), self._true.total())["f1"],
            macro_f1=float(np.mean([own["f1"] for own in by_label.values()])),
            calibration_error=float(np.abs(self._gaps).sum() / max(1, self._rows - self._unanswered)),
            labels=by_label,
            confusions=[
                (self._labels[a], self._labels[b], n) for (a, b), n in self._confusions.most_common()
            ],
        )

    def _number(self, label: Label) -> int:
        if label not in self._numbers:
            self._numbers[label] = self._spelled.setdefault(folded(label_text(label)), len(self._labels))
            if self._numbers[label] == len(self._labels):
                self._labels.append(label)
        return self._numbers[label]


def _figures(right: int, given: int, true: int) -> dict[str, float]:
    return {
        "precision": right / max(1, given),
        "recall": right / max(1, true),
        "f1": 2 * right / (given + true),
        "support": true,
    }
