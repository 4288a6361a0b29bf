"""embeddings fit: from labelled texts or rows of numbers to a classifier or regressor."""

import argparse
import dataclasses
from typing import Any

from embeddings.cli import flags
from embeddings.cli.printing import add_json_argument, check_output, print_json, print_metrics
from embeddings.cli.text_options import add_weighting_argument, load_embedder
from embeddings.errors import SettingError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", help="a table, a .npy matrix, or lines that open with __label__NAME")
    add("-o", "--output", metavar="FITTED", required=True, help="where to save the fitted model")
    add("--label", "--target", metavar="COL", help="the column to predict (default: label)")
    add("--labels", metavar="FILE", help="or a file of them, one a line or as .npy, in the order of the rows")
    add("--weight", metavar="COL", help="a column of row weights; rows of weight 0 are skipped")
    add("--columns", metavar="COL", nargs="+", help="the numbers to fit on (default: all the others)")
    flags.add_model_argument(
        parser, "--embeddings", help="fit on texts, through this model or these word vectors"
    )
    add("--text", metavar="COL", action="append", help="the column of text (default: the obvious one)")
    add("--pretokenized", action="store_true", help="split the texts at whitespace only")
    add_weighting_argument(parser)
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
    from embeddings.io.tables.open_table import ReadOptions
    from embeddings.models.dense.text_vectors import TextVectors
    from embeddings.scoring.dense.fitting import FitSettings
    from embeddings.tasks.classifying import fit_file

    settings = {field.name: getattr(arguments, field.name) for field in dataclasses.fields(FitSettings)}
    FitSettings(**settings)  # refuses a mistake before the long work
    _check_usage(arguments)
    require("sklearn", "fit", "embeddings fit")
    options, embed = ReadOptions(**flags.table_settings(arguments)), None
    if (path := arguments.model) is not None:
        embed = TextVectors(load_embeddings(arguments, path), arguments.weighting, arguments.pretokenized)
    model, count = fit_file(
        arguments.data,
        options,
        arguments.output,
        settings,
        label=arguments.label,
        label_file=arguments.labels,
        weight=arguments.weight,
        columns=arguments.columns,
        text=arguments.text or (),
        embed=embed,
        embeddings=path,
        normalize=arguments.normalize,
    )
    if arguments.json:
        print_json({"rows": count, "validation": model.validation, "history": model.history})
    elif model.validation:
        print_metrics(model.validation, "held-out rows")


def load_embeddings(arguments: argparse.Namespace, path: str) -> Any:
    arguments.model = path
    if arguments.output not in (None, "-"):  # score may have found the path in the fitted model
        check_output(arguments.output, path)
    return load_embedder(arguments)


def _check_usage(arguments: argparse.Namespace) -> None:
    from embeddings.io.output_guard import FITTED

    if arguments.label and arguments.labels:
        raise SettingError("Give either --label, a column, or --labels, a file.")
    if arguments.model is None and (
        arguments.text or arguments.pretokenized or arguments.supply or arguments.weighting
    ):
        raise SettingError("Texts need a model that turns them into vectors. Add --embeddings MODEL.")
    if arguments.model is not None and arguments.columns:
        raise SettingError("--columns picks numbers. With --embeddings, name the text with --text.")
    check_output(arguments.output, arguments.data, arguments.labels, kinds=[FITTED])
