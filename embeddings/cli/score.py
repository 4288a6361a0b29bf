"""embeddings score: stream texts or rows of numbers through a fitted model."""

import argparse
import contextlib
import logging
import os
import reprlib
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from embeddings.cli.device_option import add_device_argument
from embeddings.cli.metrics_report import print_metrics
from embeddings.cli.model_option import add_model_argument
from embeddings.cli.output import check_output, print_json
from embeddings.cli.predictions import Columns, prediction_writer
from embeddings.cli.supply_option import add_supply_argument
from embeddings.cli.table_options import add_table_arguments
from embeddings.errors import EmbeddingsWarning, InputError, SettingError

if TYPE_CHECKING:
    from embeddings.cli.rows import Rows
    from embeddings.scoring.dense import DenseModel
    from embeddings.scoring.matrix_files import Batch

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("fitted", metavar="FITTED", help="what `embeddings fit` or DenseModel.save wrote")
    add("data", metavar="DATA", help="a table, a .npy matrix or lines of text; - is standard input")
    add("-o", "--output", metavar="FILE", help=".csv, .tsv, .jsonl or .parquet (default: standard output)")
    add("--tags", metavar="COL", action="append", default=[], help="a column to copy beside the predictions")
    add("--probabilities", action="store_true", help="add a column for each class")
    add("--layer", help="write this layer's outputs, by name or position, instead of predictions")
    add("--label", "--target", metavar="COL", help="print metrics against this column; -o keeps predictions")
    add("--weight", metavar="COL", help="a column of weights for the metrics; rows of weight 0 are skipped")
    add_model_argument(parser, "--embeddings", help="the model that embeds the texts (default: the fit's)")
    add(
        "--text",
        metavar="COL",
        action="append",
        help="the column of text (default: the fit's, or the obvious)",
    )
    add_supply_argument(parser)
    add("--batch-size", type=int, metavar="N", help="the most rows on the device at once")
    add_device_argument(parser)
    add("--json", action="store_true", help="print JSON (JSON Lines for predictions)")
    add_table_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    from embeddings.scoring.dense import DenseModel
    from embeddings.scoring.devices import check_device

    check_device(arguments.device)
    model = DenseModel.load(arguments.fitted)
    _check_usage(arguments, model)
    output = None if arguments.output == "-" else arguments.output
    tally, count, unlabelled, resident = model._new_tally() if arguments.label else None, 0, 0, None
    with prediction_writer(output, arguments.json) as write, _open_rows(arguments, model) as rows:
        for batch in rows.batches():
            resident = resident or _on_device(model, rows, batch, arguments.device)
            outputs = resident._outputs(batch.matrix, arguments.batch_size)
            if tally:
                unlabelled += _add_to_tally(tally, model, rows, batch, outputs, arguments)
            if output or not arguments.label:
                write(
                    [
                        *_identities(rows, batch, count, arguments),
                        *_results(resident, batch, outputs, arguments),
                    ]
                )
            count += len(batch.lines)
        if not count:
            raise InputError(f"{rows.table.name} has no rows.")
    logger.info("Scored %s rows.", f"{count:,}")
    if unlabelled:
        warnings.warn(f"The metrics leave out {unlabelled:,} rows without a label.", EmbeddingsWarning, 2)
    if tally and arguments.json:
        print_json(tally.result())
    elif tally:
        print_metrics(tally.result(), "rows")


def _check_usage(arguments: argparse.Namespace, model: "DenseModel") -> None:
    if arguments.weight and not arguments.label:
        raise SettingError("--weight applies to the metrics, which need --label.")
    wants_predictions = arguments.output or arguments.tags or arguments.probabilities or arguments.layer
    if arguments.label and wants_predictions and arguments.output in (None, "-"):
        raise SettingError("With --label, standard output is for the metrics. Add -o FILE for predictions.")
    if arguments.probabilities and (
        arguments.layer or model.classes is None or not model._gives_probabilities
    ):
        raise SettingError("--probabilities needs a classifier that gives them, and goes without --layer.")
    if arguments.label and model.classes is None and len(model.layers[-1].bias) > 1:
        raise SettingError("--label is one column, and this model has several outputs.")
    if arguments.layer is not None:
        is_position = arguments.layer.removeprefix("-").isdecimal()
        arguments.layer = model._position(int(arguments.layer) if is_position else arguments.layer)
    if arguments.output not in (None, "-"):
        check_output(arguments.output, arguments.data, arguments.fitted, arguments.model)


@contextlib.contextmanager
def _open_rows(arguments: argparse.Namespace, model: "DenseModel") -> Iterator["Rows"]:
    from embeddings.cli.rows import inferred_columns, number_rows, text_rows

    origin, beside = model._origin, [arguments.label, arguments.weight, *arguments.tags]
    columns, reads_text = model._preparation.columns, arguments.model or arguments.text or arguments.supply
    if "signature" in origin and not reads_text:  # a model that was fitted on texts also scores their vectors
        columns = inferred_columns(arguments.data, arguments, ["text", *origin["text"]])
        reads_text = columns is None
    if not reads_text:
        with number_rows(arguments.data, arguments, columns or None, beside) as rows:
            if not rows.reader.has_names and len(rows.table.columns) == origin.get("table_width"):
                rows.sources = origin["positions"]
            yield rows
        return
    from embeddings.cli.text_vectors import TextVectors

    arguments.model = arguments.model or _stored_embeddings(arguments.fitted, origin)
    embed = TextVectors(arguments, origin.get("pretokenized", False))
    if "signature" in origin and not embed.has_signature(origin["signature"]):
        raise InputError(
            f"{arguments.model} is not the model that {arguments.fitted} was fitted through, so predictions "
            "would mean nothing. Give that one with --embeddings, or fit again."
        )
    with text_rows(arguments, embed, beside, origin.get("text", ())) as rows:
        yield rows
    embed.warn_of_empty_texts()


def _stored_embeddings(fitted: str, origin: dict[str, Any]) -> str:
    path = os.path.join(os.path.dirname(os.path.realpath(fitted)), origin.get("embeddings") or "")
    if not os.path.isfile(path):
        moved = f" It is no longer at {path}." if origin.get("embeddings") else ""
        raise SettingError(f"Name the model that turns texts into vectors, with --embeddings.{moved}")
    return path


def _on_device(model: "DenseModel", rows: "Rows", first: "Batch", name: str) -> "DenseModel":
    """Upload the weights once. Only an array tells its length: otherwise "auto" goes by the first batch."""
    from embeddings.scoring.devices import open_device

    if (found := first.matrix.shape[1]) != (width := len(model.layers[0].weights)):
        raise InputError(
            f"{rows.table.place(first.lines[0])} gives {found:,} numbers, and the model takes {width:,}. "
            "Name columns that are not inputs with --tags or --label."
        )
    count = len(getattr(rows.table, "array", first.lines))
    return model.to_device(open_device(name, model._work(count)).name)


def _add_to_tally(
    tally: Any, model: "DenseModel", rows: "Rows", batch: "Batch", outputs: Any, arguments: argparse.Namespace
) -> int:
    """Returns the number of rows that have no label."""
    import numpy as np

    from embeddings.cli.rows import label_text

    labels, weights = rows.labels(batch, arguments.label), rows.weights(batch, arguments.weight)
    counts = (weights > 0) & np.array([bool(label) for label in labels])
    if model.classes is None:
        truth = rows.numbers(batch, arguments.label, counts)[:, None]
    else:
        positions = {label_text(known): position for position, known in enumerate(model.classes.tolist())}
        truth = np.array([positions.get(label, -1) for label in labels])
        for row in np.flatnonzero(counts & (truth < 0))[:1]:
            raise InputError(
                f"{rows.table.place(batch.lines[row])}: the label {reprlib.repr(labels[row])} is not among "
                f"the model's classes {reprlib.repr(list(positions))}. Mend it, or empty it to skip the row."
            )
    tally.add(truth[counts], outputs[counts], weights[counts])
    return int(((weights > 0) & ~counts).sum())


def _identities(rows: "Rows", batch: "Batch", done: int, arguments: argparse.Namespace) -> Columns:
    tags: Columns = [(rows.table.find(name), rows.cells(batch, name)) for name in arguments.tags]
    return tags or [("row", range(done, done + len(batch.lines)))]


def _results(model: "DenseModel", batch: "Batch", outputs: Any, arguments: argparse.Namespace) -> Columns:
    if arguments.layer is not None:
        features = model.features(batch.matrix, arguments.layer, batch_size=arguments.batch_size)
        name = model.layers[arguments.layer].name
        return [(f"{name}_{position}", column) for position, column in enumerate(features.T)]
    if model.classes is None:
        names = (
            [f"prediction_{n}" for n in range(outputs.shape[1])] if outputs.shape[1] > 1 else ["prediction"]
        )
        return list(zip(names, outputs.T, strict=True))
    columns = [("prediction", model.classes[outputs.argmax(axis=1)].tolist())]
    if model._gives_probabilities:
        columns.append(("probability", outputs.max(axis=1)))
    if arguments.probabilities:
        columns += [(f"probability_{c}", p) for c, p in zip(model.classes, outputs.T, strict=True)]
    return columns
