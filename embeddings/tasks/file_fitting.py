"""From a file of texts or numbers to a fitted model, or to the best subsets of its columns."""

import contextlib
import dataclasses
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from embeddings._messages import setting
from embeddings.errors import InputError, SettingError
from embeddings.io.tables.matrix_reader import NumberBatch, Rows, number_rows, text_rows
from embeddings.io.tables.open_table import ReadOptions, open_table
from embeddings.models.dense import origins
from embeddings.scoring.dense.fitting import FitSettings
from embeddings.scoring.dense.parts import Parts
from embeddings.scoring.dense.subsets import SubsetRanking, best_subsets
from embeddings.scoring.dense.targets import column_targets
from embeddings.scoring.devices.choosing import check_device

if TYPE_CHECKING:  # numbers need no numba
    from embeddings.models.dense.text_vectors import TextVectors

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
            f"To fit on texts, name a model that turns them into vectors, with {setting('embeddings', ...)}."
        )
        rows, batch = _read_numbers(source, options, columns, beside, label, "" if columns else mend)
        origin = origins.of_numbers(batch.matrix, source)
        if rows.has_names:
            names = rows.names()
        else:
            origin |= {"positions": rows.sources, "table_width": len(rows.table.columns)}
        if all(map(INFERRED_COLUMN.fullmatch, rows.sources)):
            origin["of_texts"] = True
        elif wordy := [
            c for c, words in rows.left_out_words.items() if words > max(3, batch.matrix.shape[1])
        ]:
            raise InputError(
                f"{rows.table.name} holds more words in {wordy[0]!r} than numbers beside them. {mend} "
                f"To fit on the numbers alone, name them with {setting('columns')}."
            )
    weights = origins.without_blanks(rows.weights(batch, weight), batch.matrix, origin)
    labelled = (rows, batch, label) if label else _read_labels(str(labels), options, len(weights))
    targets, settings.task = column_targets(*labelled, weights, settings.task)
    parts = origins.fit_rows(batch.matrix, targets, weights, settings, origin)
    return dataclasses.replace(parts, columns=names), int(np.count_nonzero(weights))


def regress_file(
    source: str, options: ReadOptions, target: str, columns: Sequence[str] | None, **settings: Any
) -> SubsetRanking:
    """`settings` are keywords of best_subsets."""
    check_device(settings["device"])
    rows, batch = _read_numbers(source, options, columns, [target], target)
    return best_subsets(batch.matrix, rows.numbers(batch, target), names=rows.names(), **settings)


def _read_numbers(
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
            raise SettingError(
                f"{label!r} cannot be both the column to predict and one of {setting('columns')}."
            )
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
