"""From a file of texts or numbers to a fitted model, and from that model to predictions."""

import logging
import os
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from embeddings.errors import InputError, SettingError
from embeddings.io.decoding import peek_text
from embeddings.io.streams import is_local_file, open_bytes
from embeddings.io.tables.matrix_reader import NoNumbersError, NumberBatch, Rows, number_rows, text_rows
from embeddings.io.tables.open_table import ReadOptions, format_of, open_table
from embeddings.io.tables.table import loose_name
from embeddings.io.tables.table_writer import Columns
from embeddings.models.dense.model import DenseModel
from embeddings.models.dense.origins import (
    blank_rows,
    check_record,
    origin_of_numbers,
    shared_tags,
    were_tags,
    without_blanks,
)
from embeddings.models.dense.streaming import RowScorer, inputs_of, record_inputs
from embeddings.models.dense.text_vectors import TextVectors
from embeddings.scoring.dense.fitting import FitSettings
from embeddings.scoring.dense.subsets import SubsetRanking, best_subsets
from embeddings.scoring.dense.targets import column_targets, flat_values

logger = logging.getLogger(__name__)
_TO_FIT_TEXTS = "To fit on texts, name a model that turns them into vectors, with embeddings=."
_INFERRED = re.compile(r"vector(_[0-9]+)?")  # the columns that `infer` writes


def fit_file(
    source: str,
    options: ReadOptions,
    output: str,
    settings: dict[str, Any],
    *,
    label: str | None,
    label_file: str | None,
    weight: str | None,
    columns: Sequence[str] | None,
    text: Sequence[str],
    embed: TextVectors | None,
    embeddings: str,
    normalize: bool | None,
) -> tuple[DenseModel, int]:
    """Fit on the numbers, or with `embed` on the texts, and save. Returns the model and its number of rows.

    `settings` are keywords of DenseModel.fit, and `embeddings` is the path of the model in `embed`.
    """
    label = None if label_file else label or "label"
    beside = [name for name in (label, weight) if name]
    if embed is None:
        try:
            rows, batch = _read_numbers(source, options, columns, beside, label)
        except InputError as error:
            if columns or not (isinstance(error, NoNumbersError) or _is_mostly_letters(source)):
                raise
            raise InputError(f"{error} {_TO_FIT_TEXTS}") from None
        names = rows.names() if rows.has_names else None
        origin, tags = origin_of_numbers(batch.matrix, source)
        if names is None:
            origin |= {"positions": rows.sources, "table_width": len(rows.table.columns)}
        if all(map(_INFERRED.fullmatch, rows.sources)):
            origin["of_texts"] = True
        else:
            _refuse_table_of_texts(rows, batch)
    else:
        with text_rows(source, options, text, beside, embed) as rows:
            batch, names = rows.whole(), None
        origin, tags = embed.describe(), shared_tags(embed.model)
        origin |= {"embeddings": _relative_path(embeddings, output), "text": rows.sources}
    weights = without_blanks(rows.weights(batch, weight), blank_rows(batch.matrix, origin))
    labelled = (rows, batch, label) if label else _read_labels(str(label_file), options, len(weights))
    targets, task = column_targets(*labelled, weights, FitSettings(**settings).task)
    normalize = embed is not None if normalize is None else normalize
    settings = {**settings, "task": task, "sample_weight": weights, "normalize": normalize}
    if settings["validation_fraction"] and were_tags(flat_values(targets, weights), tags):
        settings["validation_fraction"] = 0
    model = DenseModel.fit(batch.matrix, targets, **settings)
    record_inputs(model, names, origin)
    model.save(output)
    logger.info("Saved %r to %s.", model, output)
    return model, int((weights > 0).sum())


def score_file(
    source: str,
    options: ReadOptions,
    fitted: str,
    scorer: RowScorer,
    *,
    tags: Sequence[str],
    text: Sequence[str],
    reads_text: bool,
    embeddings: str | None,
    weighting: str | None,
    load_embeddings: Callable[[str], Any],
) -> Iterator[Columns]:
    """Each batch's tags, or row numbers, and predictions. `fitted` is the path of the scorer's model.

    Texts go through the model at `embeddings`, or else through the one that the fit used.
    """
    beside = [name for name in (scorer.label, scorer.weight, *tags) if name]
    columns, _, origin = inputs_of(scorer.model)
    if "signature" in origin and not reads_text and not origin.get("of_texts"):
        # A model that was fitted on texts also scores their vectors.
        columns = _inferred_columns(source, options, ["text", *origin.get("text", ())])
        reads_text = columns is None
    if not reads_text:
        check_record(source, origin)
    embed = _embedding_of_fit(fitted, origin, embeddings, weighting, load_embeddings) if reads_text else None
    with (
        text_rows(source, options, text, beside, embed, origin.get("text", ()))
        if embed
        else number_rows(source, options, columns or None, beside)
    ) as rows:
        if not (embed or rows.has_names) and len(rows.table.columns) == origin.get("table_width"):
            rows.sources = origin["positions"]
        count = 0
        for batch in rows.batches():
            copied: Columns = [(rows.table.find(name), rows.cells(batch, name)) for name in tags]
            yield (copied or [("row", range(count, count + len(batch.lines)))]) + scorer.score(rows, batch)
            count += len(batch.lines)
        if not count:
            raise InputError(f"{rows.table.name} has no rows.")
    if embed:
        embed.warn_of_empty_texts()
    logger.info("Scored %s rows.", f"{count:,}")


def regress_file(
    source: str, options: ReadOptions, target: str, columns: Sequence[str] | None, **settings: Any
) -> SubsetRanking:
    """`settings` are keywords of best_subsets."""
    rows, batch = _read_numbers(source, options, columns, [target], target)
    return best_subsets(batch.matrix, rows.numbers(batch, target), names=rows.names(), **settings)


def _refuse_table_of_texts(rows: Rows, batch: NumberBatch) -> None:
    for column, words in rows.left_out_words.items():
        if words > max(3, batch.matrix.shape[1]):
            raise InputError(
                f"{rows.table.name} holds more words in {column!r} than numbers beside them. {_TO_FIT_TEXTS} "
                "To fit on the numbers alone, name them with --columns."
            )


def _read_numbers(
    source: str, options: ReadOptions, columns: Sequence[str] | None, beside: Sequence[str], label: str | None
) -> tuple[Rows, NumberBatch]:
    with number_rows(source, options, columns, beside) as rows:
        if label and rows.table.find(label) in rows.sources:
            raise SettingError(f"{label!r} cannot be both the column to predict and one of --columns.")
        return rows, rows.whole()


def _is_mostly_letters(source: str) -> bool:
    if not is_local_file(source):  # a pipe can be read only once
        return False
    with open_bytes(source) as stream:
        text = peek_text(stream.peek())
    return "\0" not in text and 3 * sum(map(str.isalpha, text)) > 2 * len(text)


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


def _relative_path(path: str, fitted: str) -> str | None:
    """Relative, so that the two files can move together."""
    if not os.path.isfile(path):
        return None
    try:
        return os.path.relpath(os.path.realpath(path), os.path.dirname(os.path.realpath(fitted)))
    except ValueError:  # on another drive
        return os.path.realpath(path)


def _embedding_of_fit(
    fitted: str, origin: dict[str, Any], path: str | None, weighting: str | None, load: Callable[[str], Any]
) -> TextVectors:
    if not path:
        path = os.path.join(os.path.dirname(os.path.realpath(fitted)), origin.get("embeddings") or "")
        if not os.path.isfile(path):
            moved = f" It is no longer at {path}." if origin.get("embeddings") else ""
            raise SettingError(f"Name the model that turns texts into vectors, with --embeddings.{moved}")
    model = load(path)
    if "signature" in origin:
        embed = TextVectors.as_fitted(model, origin, path, fitted)
        if weighting not in (None, embed.weighting):
            raise SettingError(f"{fitted} was fitted with another weighting. Leave out --weighting.")
        return embed
    infers = hasattr(model, "infer_vectors")
    if weighting is None and "unit_rows" in origin:
        weighting = "sif" if origin["unit_rows"] else None if infers else "mean"
    elif weighting is None and not infers:
        raise SettingError(
            f"{fitted} does not say how its rows were made from texts. Give --weighting sif if `embeddings "
            "infer` or embed() made them at their defaults, or --weighting mean for plain means."
        )
    return TextVectors(model, weighting)


def _inferred_columns(path: str, options: ReadOptions, text_columns: Sequence[str]) -> list[str] | None:
    """Where a file that `embeddings infer` wrote has its vectors: [] for an array, None for another file."""
    if not is_local_file(path):  # a pipe can be read only once
        return None
    with open_bytes(path) as stream:
        format = format_of(path, stream.peek(), hints=["vector_0"])
        if format == "npy":
            return []
        if format == "lines" or not (format == "parquet" or b"vector" in stream.peek()):
            return None
        with open_table(path, options, hints=["vector_0"], stream=stream) as table:
            columns = table.columns
    # Vectors that stand beside their texts may have come from any model.
    if any(loose_name(column) in map(loose_name, text_columns) for column in columns):
        return None
    return [column for column in columns if _INFERRED.fullmatch(column)] or None
