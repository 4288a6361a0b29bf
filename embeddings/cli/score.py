"""embeddings score: stream texts or rows of numbers through a fitted model."""

import argparse
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from embeddings.cli import flags
from embeddings.cli.printing import check_output, print_json, print_metrics

if TYPE_CHECKING:
    from embeddings.io.tables.table_writer import Columns
    from embeddings.models.base import Model
    from embeddings.models.dense.model import DenseModel
    from embeddings.vectors.keyed import KeyedVectors

_OF_DENSE_MODELS = ("layer", "weight", "model", "weighting", "batch_size", "device", *flags.OF_FOREIGN_FILES)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "fitted",
        metavar="FITTED",
        help="a model that `embeddings fit` wrote, or a fastText classifier (.bin or .ftz)",
    )
    add("data", metavar="DATA", help="a table, a .npy matrix or lines of text; '-' reads standard input")
    add(
        "-o",
        "--output",
        metavar="FILE",
        help="write to this .csv, .tsv, .jsonl or .parquet file (default: standard output)",
    )
    add("--tags", metavar="COL", action="append", default=[], help="a column to copy beside the predictions")
    add("--probabilities", action="store_true", help="add a column with the probability of each class")
    add("--layer", help="write the outputs of this layer, given by name or position, instead of predictions")
    add(
        "--label",
        "--target",
        metavar="COL",
        help="print metrics against the true labels in this column; add -o to save the predictions too",
    )
    add(
        "--plot",
        metavar="FILE",
        help="draw a text classifier's confusion matrix in this .png, .svg or .pdf file",
    )
    add("--weight", metavar="COL", help="a column of weights for the metrics; rows of weight 0 are skipped")
    flags.add_model_argument(
        parser,
        "--embeddings",
        help="the model that turns the texts into vectors (default: the one used in fitting)",
    )
    add(
        "--text",
        metavar="COL",
        action="append",
        help="the column that holds the text (default: the one used in fitting, or else detected)",
    )
    flags.add_weighting_argument(parser, "as in fitting")
    flags.add_supply_argument(parser)
    add("--batch-size", type=int, metavar="N", help="the most rows to score on the device at once")
    flags.add_device_argument(parser)
    add("--json", action="store_true", help="print JSON (JSON Lines for predictions)")
    flags.add_table_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    from embeddings.io.figures import new_figure
    from embeddings.io.output_guard import PLOT, RESULTS
    from embeddings.models.dense.model import DenseModel

    output = _output_file(arguments)
    if not arguments.label:
        flags.refuse(arguments, ["weight", "plot"], "applies to the metrics, which need --label.")
    elif output is None:
        why = "is for predictions, and with --label standard output is for the metrics. Add -o FILE."
        flags.refuse(arguments, ["output", "tags", "probabilities", "layer"], why)
    if output is not None:
        check_output(output, arguments.data, arguments.fitted, kinds=[] if arguments.layer else [RESULTS])
    if arguments.plot:
        check_output(arguments.plot, arguments.data, arguments.fitted, kinds=[PLOT])
        new_figure(arguments.plot)
    fitted = flags.load_fitted(arguments)
    if isinstance(fitted, DenseModel):
        _score_densely(arguments, fitted)
    else:
        _score_texts(arguments, fitted)


def _score_densely(arguments: argparse.Namespace, dense: "DenseModel") -> None:
    from embeddings.io.tables.open_table import ReadOptions
    from embeddings.tasks.file_scoring import FileScorer

    def load(path: str) -> "Model | KeyedVectors":
        if output := _output_file(arguments):  # the path may have come from the fitted model
            check_output(output, path)
        return flags.load_vectors(arguments, for_texts=True, path=path)

    flags.refuse(arguments, ["plot"], "is for a text classifier, and this is a dense model.")
    scorer = FileScorer(dense, **flags.fields(arguments, FileScorer))
    holds_texts = any(flags.values(arguments, "model", "text", "supply", "weighting").values())
    options = ReadOptions(**flags.table_settings(arguments))
    _write(arguments, scorer.batches(arguments.data, options, load, holds_texts))
    if arguments.label and arguments.json:
        print_json(scorer.metrics())
    elif arguments.label:
        print_metrics(scorer.metrics(), "rows")


def _score_texts(arguments: argparse.Namespace, classifier: Any) -> None:
    from embeddings.io.tables.open_table import ReadOptions
    from embeddings.tasks.text_scoring import TextFileScorer

    arguments.device = "auto" if arguments.device == "cpu" else arguments.device  # which is where it runs
    flags.refuse(arguments, _OF_DENSE_MODELS, "is for a dense model, and this is a text classifier.")
    scorer = TextFileScorer(classifier, **flags.values(arguments, "text", "tags", "label", "probabilities"))
    _write(arguments, scorer.batches(arguments.data, ReadOptions(**flags.table_settings(arguments))))
    if arguments.label:
        evaluation = scorer.metrics()
        (print_json if arguments.json else print)(evaluation)
        if arguments.plot:
            evaluation.plot(arguments.plot)


def _output_file(arguments: argparse.Namespace) -> str | None:
    return None if arguments.output == "-" else arguments.output


def _write(arguments: argparse.Namespace, batches: Iterator["Columns"]) -> None:
    from embeddings.io.tables.table_writer import prediction_writer

    with prediction_writer(output := _output_file(arguments), arguments.json) as write:
        for columns in batches:
            if output or not arguments.label:
                write(columns)
