"""embeddings score: stream texts or rows of numbers through a fitted model."""

import argparse
from typing import TYPE_CHECKING

from embeddings.cli import flags
from embeddings.cli.printing import check_output, print_json, print_metrics

if TYPE_CHECKING:
    from embeddings.models.base import Model
    from embeddings.vectors.keyed import KeyedVectors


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
    flags.add_model_argument(parser, "--embeddings", help="the model that embeds the texts (the fit's)")
    add("--text", metavar="COL", action="append", help="the column of text (the fit's, or the obvious)")
    flags.add_weighting_argument(parser, "the fit's")
    flags.add_supply_argument(parser)
    add("--batch-size", type=int, metavar="N", help="the most rows on the device at once")
    flags.add_device_argument(parser)
    add("--json", action="store_true", help="print JSON (JSON Lines for predictions)")
    flags.add_table_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    from embeddings.io.output_guard import RESULTS
    from embeddings.io.tables.open_table import ReadOptions
    from embeddings.io.tables.table_writer import prediction_writer
    from embeddings.tasks.file_scoring import FileScorer

    def load(path: str) -> "Model | KeyedVectors":
        if output:  # the path may have come from the fitted model
            check_output(output, path)
        return flags.load_vectors(arguments, for_texts=True, path=path)

    output = None if arguments.output == "-" else arguments.output
    if not arguments.label:
        flags.refuse(arguments, ["weight"], "applies to the metrics, which need --label.")
    elif output is None:
        why = "is for predictions, and with --label standard output is for the metrics. Add -o FILE."
        flags.refuse(arguments, ["output", "tags", "probabilities", "layer"], why)
    if output is not None:
        check_output(output, arguments.data, arguments.fitted, kinds=[] if arguments.layer else [RESULTS])
    scorer = FileScorer(**flags.fields(arguments, FileScorer))
    options = ReadOptions(**flags.table_settings(arguments))
    holds_texts = any(flags.values(arguments, "model", "text", "supply", "weighting").values())
    with prediction_writer(output, arguments.json) as write:
        for columns in scorer.batches(arguments.data, options, load, holds_texts):
            if output or not arguments.label:
                write(columns)
    if arguments.label and arguments.json:
        print_json(scorer.metrics())
    elif arguments.label:
        print_metrics(scorer.metrics(), "rows")
