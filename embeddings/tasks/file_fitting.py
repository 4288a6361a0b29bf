"""From a file of texts or numbers, and its labels as people write them, to a fitted model."""

import contextlib
import dataclasses
import logging
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from embeddings._messages import counted, setting, warn
from embeddings.errors import InputError, SettingError
from embeddings.io.tables.cells import readings
from embeddings.io.tables.labels import are_integers, missing_marks, one_spelling
from embeddings.io.tables.matrix_reader import NumberBatch, Rows, number_rows, text_rows
from embeddings.io.tables.open_table import ReadOptions, open_table
from embeddings.models.dense import origins
from embeddings.scoring.dense.fitting import FitSettings
from embeddings.scoring.dense.layers import Parts
from embeddings.scoring.dense.targets import Label, are_quantities

if TYPE_CHECKING:  # numbers need no numba
    from embeddings.models.dense.text_vectors import TextVectors

logger = logging.getLogger(__name__)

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
        mend = (
            f"To fit on texts, give {setting('kind', 'text')}, or {setting('embeddings')} for a dense model."
        )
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
    labelled = (rows, batch, label) if label else read_labels(str(labels), options)
    if (count := len(labelled[1].lines)) != len(weights):
        raise InputError(
            f"{labels} has {count:,} labels for {len(weights):,} rows. "
            "It must hold one for each row, and no header."
        )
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


def read_labels(path: str, options: ReadOptions) -> tuple[Rows, NumberBatch, str]:
    with open_table(path, options, holds="values") as table:
        if len(table.columns) != 1:
            raise InputError(f"{table.name} has {len(table.columns):,} columns, and must have one.")
        rows = Rows(table, table.columns)
        batch = rows.whole()
    return rows, batch, table.columns[0]


def _column_targets(
    rows: Rows, batch: NumberBatch, label: str, weights: np.ndarray, task: str
) -> tuple[ArrayLike, str]:
    """A file's labels or numbers, and the task that they make. Rows without one get the weight 0."""
    texts = rows.labels(batch, label)
    marks = missing_marks({text for text, weight in zip(texts, weights, strict=True) if text and weight})
    if missing := [row for row, text in enumerate(texts) if weights[row] and (not text or text in marks)]:
        named = " or ".join(map(repr, sorted(marks)))
        meant = f" {named} is taken for no label: if it is a class, give it another name." if marks else ""
        first = rows.table.place(batch.lines[missing[0]])
        warn(f"Skipped {counted(len(missing), 'row')} without a label. The first: {first}.{meant}")
        weights[missing] = 0
    used = [text for text, weight in zip(texts, weights, strict=True) if weight]
    if task == "regress" or (task == "auto" and are_quantities(_values_of(used))):
        return rows.numbers(batch, label, weights > 0), "regress"
    spellings = one_spelling(used, rows.table.name)
    texts = [spellings.get(text, text) for text in texts]
    are_whole = are_integers(used)
    return [int(t) if are_whole and w else t for t, w in zip(texts, weights, strict=True)], "classify"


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
