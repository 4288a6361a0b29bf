"""Each text's labels, from Python's values or from a corpus's tags."""

import ast
import collections
import contextlib
import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from embeddings._messages import advice, setting
from embeddings.corpus.arrays import offsets_of
from embeddings.corpus.sources.memory import check_items, is_missing
from embeddings.errors import InputError, WrongTypeError
from embeddings.io.tables.cells import label_text
from embeddings.io.tables.labels import are_integers, missing_marks, one_spelling
from embeddings.kernels.score.bags import Bags
from embeddings.scoring.dense.targets import Label, plain, rarely_repeat

MOST_LABELS = 20_000
_SEPARATORS = ",;|"
_PYTHON_LIST = re.compile(r"\[[^\[\]]{0,10000}\]")


class Labelled(NamedTuple):
    lists: list[Sequence[Label]]  # for each text
    columns: list[Label] | None = None  # where they came as a matrix of 0 and 1


def given_labels(labels: Any, separator: str | None, classes: Sequence[Label] = ()) -> Labelled:
    """A label or a list of them for each text, or a matrix of 0 and 1, whose columns may be `classes`."""
    columns = list(labels.columns) if hasattr(labels, "columns") else None
    if hasattr(labels, "toarray"):
        labels = labels.toarray()
    rows = np.asarray(labels).tolist() if hasattr(labels, "__array__") else labels
    check_items("labels", rows)
    if isinstance(rows, Mapping | set | frozenset):
        raise WrongTypeError(f"labels has an item for each text, so it is not a {type(rows).__name__}.")
    lists = [_labels_of(row, number) for number, row in enumerate(rows)]
    width = len(lists[0]) if lists else 0
    if width > 1 and all(len(own) == width and set(own) <= {0, 1} for own in lists):
        columns = columns or list(classes if len(classes) == width else range(width))
        return Labelled([list(itertools.compress(columns, own)) for own in lists], columns)
    return Labelled([split_labels(own, separator) for own in lists])


def split_labels(labels: Sequence[Label], separator: str | None) -> Sequence[Label]:
    return [part for label in labels for part in _parts(label, separator)] if separator else labels


def written_labels(
    cells: Sequence[Sequence[Any]], separator: str | None, classes: Sequence[Label] = ()
) -> list[Sequence[str] | None]:
    """The labels in a table's cells. None stands for a text whose label is marked as missing."""
    parts = {cell: _written(cell, separator) for cell in set(itertools.chain.from_iterable(cells))}
    lists = [[label for cell in own for label in parts[cell]] for own in cells]
    known = set(map(str, classes))
    missing = missing_marks(known.union(*lists)) - known | {""}
    return [
        None if own and missing.issuperset(own) else [x for x in own if x not in missing] for own in lists
    ]


def as_one_class_each(lists: Sequence[Sequence[str]], separator: str | None) -> Labelled:
    """A table's labels for training: those spelled nearly alike are one, and digits are integers."""
    used = list(itertools.chain.from_iterable(lists))
    if separator is None:
        _refuse_joined(collections.Counter(used))
    spellings = one_spelling(used, "The table")
    convert = int if are_integers(spellings) else str
    return Labelled([[convert(spellings[label]) for label in own] for own in lists])


def numbered(labelled: Labelled) -> tuple[list[Label], Bags]:
    """The classes, and each text's bag of their numbers."""
    used = list(itertools.chain.from_iterable(labelled.lists))
    distinct = set(used)
    if len({isinstance(label, str) for label in distinct}) > 1:
        number, text = (next(x for x in used if isinstance(x, str) == wanted) for wanted in (False, True))
        raise WrongTypeError(
            f"The labels mix numbers and strings, such as {number!r} and {text!r:.60}. Use one kind."
        )
    classes = labelled.columns or sorted(distinct)
    _check_classes(classes, used, is_single=all(len(own) == 1 for own in labelled.lists))
    numbers = dict(zip(classes, itertools.count()))
    ids = np.fromiter(map(numbers.__getitem__, used), np.int32, len(used))
    return classes, Bags.counted(ids, offsets_of(list(map(len, labelled.lists)))[1:], len(classes))


def _check_classes(classes: list[Label], used: list[Label], is_single: bool) -> None:
    if not used:
        raise InputError("No text has a label. Give each one, or a list of them.")
    if is_single and len(classes) == 1:
        raise InputError(
            f"All texts have the label {classes[0]!r:.60}. Add texts of at least one other class."
        )
    if len(classes) > MOST_LABELS:
        raise InputError(
            f"There are {len(classes):,} labels, and the limit is {MOST_LABELS:,}. Are they ids?"
        )
    fractions = [x for x in classes if re.fullmatch(r"-?\d*\.\d*[1-9]\d*", str(x))]
    if fractions and (
        isinstance(fractions[0], float) or (2 * len(fractions) > len(classes) and rarely_repeat(used))
    ):
        regressor = advice("DenseModel.fit(texts, numbers, embeddings=model)", "--embeddings MODEL")
        raise InputError(
            f"Labels such as {fractions[0]} are continuous quantities, not classes. Give each class a name, "
            f"or predict numbers with {regressor}."
        )


def _labels_of(row: Any, number: int) -> Sequence[Label]:
    own: list[Any] = (
        [row] if isinstance(row, str | bytes | Mapping) or not isinstance(row, Iterable) else list(row)
    )
    if set(map(type, own)) <= {str, int} and all(type(label) is int or label.strip() for label in own):
        return own
    for label in (own := list(map(plain, own))):
        if is_missing(label) or (isinstance(label, str) and not label.strip()):
            raise InputError(
                f"Text {number:,} (counted from 0) has no label, but {label!r}. Label it, or drop it."
            )
        if not isinstance(label, str | int | float):
            raise WrongTypeError(
                f"Text {number:,} (counted from 0) has the label {row!r:.60}, which is no string or integer."
            )
    return own


def _parts(label: Label, separator: str) -> list[Label]:
    if not isinstance(label, str):
        return [label]
    return [part.strip() for part in label.split(separator) if part.strip()]


def _written(cell: object, separator: str | None) -> list[str]:
    """pandas writes a list into a CSV file as Python would print it."""
    if isinstance(cell, str) and _PYTHON_LIST.fullmatch(cell):
        with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError):
            # NumPy prints no commas, without which Python would join the strings.
            return list(map(label_text, ast.literal_eval(re.sub(r"""(?<=['"\d])\s+(?=['"\d])""", ",", cell))))
    return list(map(label_text, split_labels([label_text(cell)], separator))) or [""]


def _refuse_joined(counts: collections.Counter[str]) -> None:
    """Where the parts of labels are mostly labels themselves, a cell is likely to list several."""
    for separator in (*_SEPARATORS, " "):
        joined = [label for label in counts if separator in label]
        parts = [part for label in joined for part in _parts(label, separator)]
        if 2 * sum(part in counts for part in parts) > len(parts):
            raise InputError(
                f"Labels such as {joined[0]!r:.60} may be several. To split them, give "
                f"{setting('label_separator', separator)}. To keep each as one class, give "
                f"{setting('label_separator', '')}."
            )
