"""embeddings fit: from labelled texts or rows of numbers to a classifier or regressor."""

import argparse
import logging

from embeddings.cli import flags
from embeddings.cli.printing import add_json_argument, check_output, print_json, print_metrics

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", help="a table, a .npy matrix, or lines that open with __label__NAME")
    add("-o", "--output", metavar="FITTED", required=True, help="where to save the fitted model")
    add("--label", "--target", metavar="COL", help="the column to predict (default: label)")
    add("--labels", metavar="FILE", help="or a file of them, one a line or as .npy, in the order of the rows")
    add("--weight", metavar="COL", help="a column of row weights; rows of weight 0 are skipped")
    add("--columns", metavar="COL", nargs="+", help="the numbers to fit on (default: all the others)")
    flags.add_model_argument(parser, "--embeddings", help="fit on texts, through this model or these vectors")
    add("--text", metavar="COL", action="append", help="the column of text (default: the obvious one)")
    add("--pretokenized", action="store_true", help="split the texts at whitespace only")
    flags.add_weighting_argument(parser)
    flags.add_supply_argument(parser)
    add_json_argument(parser)
    add = parser.add_argument_group("the fit").add_argument
    add("--kind", choices=("auto", "logistic", "ridge", "mlp"), default="auto")
    add("--task", choices=("auto", "classify", "regress"), default="auto")
    add("--normalize", action=argparse.BooleanOptionalAction, help="rows to unit length (default: for texts)")
    add("--penalty", type=float, help="on squared weights (default: the best on the held-out rows)")
    add("--hidden", type=int, metavar="N", nargs="+", help="a network's hidden layers (100)")
    add("--activation", choices=("relu", "tanh", "sigmoid"), help="of the hidden layers (relu)")
    add("--learning-rate", type=float, help="a network's (0.001)")
    add("--epochs", type=int, metavar="N", help="the most that a network trains for (500)")
    add("--validation-fraction", type=float, metavar="SHARE", default=0.1, help="of rows held out (0.1)")
    add("--patience", type=int, metavar="N", help="epochs (10) or penalties (2) to go on for without gain")
    add("--seed", type=int, default=1)
    flags.add_table_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    from embeddings._extras import require
    from embeddings.io.output_guard import FITTED
    from embeddings.io.tables.open_table import ReadOptions
    from embeddings.models.dense.model import DenseModel
    from embeddings.scoring.dense.fitting import FitSettings
    from embeddings.tasks.file_fitting import fit_file
    from embeddings.tasks.file_scoring import path_from

    of_texts, output, embed = arguments.model is not None, arguments.output, None
    arguments.normalize = of_texts if arguments.normalize is None else arguments.normalize
    settings = FitSettings(**flags.fields(arguments, FitSettings))
    options = ReadOptions(**flags.table_settings(arguments))
    if arguments.label:
        flags.refuse(arguments, ["labels"], "names a file, and --label a column. Give one of them.")
    if of_texts:
        flags.refuse(arguments, ["columns"], "picks numbers. With --embeddings, name the text with --text.")
    else:
        for_texts = ("text", "pretokenized", "supply", "weighting")
        flags.refuse(arguments, for_texts, "needs a model that embeds the texts. Add --embeddings MODEL.")
    check_output(output, arguments.data, arguments.labels, arguments.model, kinds=[FITTED])
    require("sklearn", "fit", "embeddings fit")
    if of_texts:
        from embeddings.models.dense.text_vectors import AS_TOKENS, TextVectors  # numbers need no numba

        tokenizing = AS_TOKENS if arguments.pretokenized else None
        embed = TextVectors(flags.load_vectors(arguments, for_texts=True), arguments.weighting, tokenizing)
    named = flags.values(arguments, "label", "labels", "weight", "columns", "text")
    parts, count = fit_file(arguments.data, options, settings, embed, **named)
    if of_texts:
        parts.origin["embeddings"] = path_from(output, arguments.model)
    (model := DenseModel.from_parts(parts)).save(output)
    logger.info("Saved %r to %s.", model, output)
    if arguments.json:
        print_json({"rows": count, "validation": model.validation, "history": model.history})
    elif model.validation:
        print_metrics(model.validation, "held-out rows")
