"""From a file of texts or numbers, and its labels as people write them, to a fitted model."""

import collections
import contextlib
import dataclasses
import logging
import re
import unicodedata
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from embeddings._messages import setting, warn
from embeddings.errors import InputError, SettingError
from embeddings.io.tables.cells import is_missing_mark, looks_numeric, readings
from embeddings.io.tables.matrix_reader import NumberBatch, Rows, number_rows, text_rows
from embeddings.io.tables.open_table import ReadOptions, open_table
from embeddings.models.dense import origins
from embeddings.scoring.dense.fitting import FitSettings
from embeddings.scoring.dense.layers import Parts
from embeddings.scoring.dense.targets import Label, are_quantities

if TYPE_CHECKING:  # numbers need no numba
    from embeddings.models.dense.text_vectors import TextVectors

logger = logging.getLogger(__name__)

_LONGEST_FOLDED = 400
INFERRED_COLUMN = re.compile(r"vector(_[0-9]+)?")  # as `infer` names them


def fit_file(
    source: str,
    options: ReadOptions,
    settings: FitSettings,
    embed: "TextVectors | None",
    *,
    label: str | None,
    labels: str | None,
    weight: str | None,
    columns: Sequence[str] | None,
    text: Sequence[str] | None,
) -> tuple[Parts, int]:
    """Fit on the numbers, or with `embed` on the texts. Returns the number of rows that counted too.

    `label` is a column, and `labels` a file.
    """
    label = None if labels else label or "label"
    beside, names = [name for name in (label, weight) if name], None
    if embed:
        with text_rows(source, options, text or (), beside, embed) as rows:
            batch, origin = rows.whole(), embed.record() | {"text": rows.sources}
    else:
        mend = f"To fit on texts, name a model that turns them into vectors, with {setting('embeddings')}."
        rows, batch = read_numbers(source, options, columns, beside, label, "" if columns else mend)
        origin = origins.of_numbers(batch.matrix, source)
        if rows.has_names:
            names = rows.names()
        else:
            origin |= {"positions": rows.sources, "table_width": len(rows.table.columns)}
        wordy = [c for c, words in rows.left_out_words.items() if words > max(3, batch.matrix.shape[1])]
        if all(map(INFERRED_COLUMN.fullmatch, rows.sources)):
            origin["of_texts"] = True
        elif wordy:
            raise InputError(
                f"{rows.table.name} holds more words in {wordy[0]!r} than numbers beside them. {mend} "
                f"To fit on the numbers alone, name them with {setting('columns')}."
            )
    weights = origins.without_blanks(rows.weights(batch, weight), batch.matrix, origin)
    labelled = (rows, batch, label) if label else _read_labels(str(labels), options, len(weights))
    targets, settings.task = _column_targets(*labelled, weights, settings.task)
    parts = origins.fit_rows(batch.matrix, targets, weights, settings, origin)
    return dataclasses.replace(parts, columns=names), int(np.count_nonzero(weights))


def read_numbers(
    source: str,
    options: ReadOptions,
    columns: Sequence[str] | None,
    beside: Sequence[str],
    label: str | None,
    mend: str = "",
) -> tuple[Rows, NumberBatch]:
    """`mend` is for a file that is no table of such numbers at all, and not for a bad cell in one."""
    with contextlib.ExitStack() as stack:
        try:
            rows = stack.enter_context(number_rows(source, options, columns, beside))
        except InputError as error:
            raise InputError(f"{error} {mend}".rstrip()) from None
        if label and rows.table.find(label) in rows.sources:
            raise SettingError(f"{label!r} cannot be both the target and one of {setting('columns')}.")
        return rows, rows.whole()


def _read_labels(path: str, options: ReadOptions, count: int) -> tuple[Rows, NumberBatch, str]:
    with open_table(path, options, holds="values") as table:
        if len(table.columns) != 1:
            raise InputError(f"{table.name} has {len(table.columns):,} columns, and must have one.")
        rows = Rows(table, table.columns)
        batch = rows.whole()
    if len(batch.lines) != count:
        raise InputError(
            f"{path} has {len(batch.lines):,} labels for {count:,} rows. "
            "It must hold one for each row, and no header."
        )
    return rows, batch, table.columns[0]


def _column_targets(
    rows: Rows, batch: NumberBatch, label: str, weights: np.ndarray, task: str
) -> tuple[ArrayLike, str]:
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
    if task == "regress" or (task == "auto" and are_quantities(_values_of(used))):
        return rows.numbers(batch, label, weights > 0), "regress"
    spellings = _one_spelling(used, rows.table.name)
    texts = [spellings.get(text, text) for text in texts]
    are_integers = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text) for text in used)
    return [int(t) if are_integers and w else t for t, w in zip(texts, weights, strict=True)], "classify"


def folded(label: str) -> str:
    if len(label) <= _LONGEST_FOLDED:  # normalizing takes quadratic time in a run of combining marks
        label = unicodedata.normalize("NFKC", label)
    return " ".join(label.casefold().removesuffix(".").split())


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
