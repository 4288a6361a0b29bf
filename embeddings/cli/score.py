"""embeddings score: stream texts or rows of numbers through a fitted model."""

import argparse
import functools

from embeddings.cli import flags
from embeddings.cli.fit import load_embeddings
from embeddings.cli.printing import check_output, print_json, print_metrics
from embeddings.cli.text_options import add_weighting_argument
from embeddings.errors import SettingError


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
    flags.add_model_argument(
        parser, "--embeddings", help="the model that embeds the texts (default: the fit's)"
    )
    add(
        "--text",
        metavar="COL",
        action="append",
        help="the column of text (default: the fit's, or the obvious)",
    )
    add_weighting_argument(parser, "the fit's")
    flags.add_supply_argument(parser)
    add("--batch-size", type=int, metavar="N", help="the most rows on the device at once")
    flags.add_device_argument(parser)
    add("--json", action="store_true", help="print JSON (JSON Lines for predictions)")
    flags.add_table_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    from embeddings.io.tables.open_table import ReadOptions
    from embeddings.io.tables.table_writer import prediction_writer
    from embeddings.models.dense.model import DenseModel
    from embeddings.models.dense.streaming import RowScorer
    from embeddings.scoring.devices.choosing import check_device
    from embeddings.tasks.classifying import score_file

    check_device(arguments.device)
    output, layer = None if arguments.output == "-" else arguments.output, arguments.layer
    _check_usage(arguments, output)
    scorer = RowScorer(
        DenseModel.load(arguments.fitted),
        layer=int(layer) if layer and layer.removeprefix("-").isdecimal() else layer,
        **{n: getattr(arguments, n) for n in ("label", "weight", "probabilities", "device", "batch_size")},
    )
    batches = score_file(
        arguments.data,
        ReadOptions(**flags.table_settings(arguments)),
        arguments.fitted,
        scorer,
        tags=arguments.tags,
        text=arguments.text or (),
        reads_text=bool(arguments.model or arguments.text or arguments.supply or arguments.weighting),
        embeddings=arguments.model,
        weighting=arguments.weighting,
        load_embeddings=functools.partial(load_embeddings, arguments),
    )
    with prediction_writer(output, arguments.json) as write:
        for columns in batches:
            if output or not arguments.label:
                write(columns)
    if (metrics := scorer.metrics()) and arguments.json:
        print_json(metrics)
    elif metrics:
        print_metrics(metrics, "rows")


def _check_usage(arguments: argparse.Namespace, output: str | None) -> None:
    from embeddings.io.output_guard import RESULTS

    if arguments.weight and not arguments.label:
        raise SettingError("--weight applies to the metrics, which need --label.")
    wants_predictions = arguments.output or arguments.tags or arguments.probabilities or arguments.layer
    if arguments.label and wants_predictions and output is None:
        raise SettingError("With --label, standard output is for the metrics. Add -o FILE for predictions.")
    if output is not None:
        check_output(output, arguments.data, arguments.fitted, kinds=[] if arguments.layer else [RESULTS])
