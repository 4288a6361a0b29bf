"""embeddings fit: from labelled texts or rows of numbers to a classifier or regressor."""

import argparse
import logging

from embeddings.cli import flags
from embeddings.cli.printing import add_json_argument, check_output, print_json, print_metrics, print_table

logger = logging.getLogger(__name__)

_OF_CLASSIFIERS = ("label_separator", "max_bytes", "cost", "char_ngrams", "workers")
_OF_DENSE_MODELS = (
    *("weight", "columns", "weighting", "task", "normalize", "penalty", "hidden", "activation"),
    *("learning_rate", "epochs", "validation_fraction", "patience"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", help="a table, a .npy matrix, or lines with __label__NAME")
    add("-o", "--output", metavar="FITTED", required=True, help="where to save the fitted model")
    add("--label", "--target", metavar="COL", help="the column to predict (default: label)")
    add(
        "--labels",
        metavar="FILE",
        help="read the labels from this file instead, in the order of the rows: one on each line, or as .npy",
    )
    add("--weight", metavar="COL", help="a column of row weights; rows of weight 0 are skipped")
    add(
        "--columns",
        metavar="COL",
        nargs="+",
        help="the numeric columns to use as features (default: all other columns)",
    )
    flags.add_model_argument(
        parser,
        "--embeddings",
        help="turn the texts into vectors with this model, and fit a dense model on them",
    )
    add("--text", metavar="COL", action="append", help="the column that holds the text (default: detected)")
    add("--pretokenized", action="store_true", help="split the texts at whitespace only")
    flags.add_weighting_argument(parser)
    flags.add_supply_argument(parser)
    add_json_argument(parser)
    kinds = "auto", "text", "logistic", "ridge", "mlp"
    add(
        "--kind",
        choices=kinds,
        default="auto",
        help="text fits a text classifier; logistic, ridge and mlp fit dense models (default: auto)",
    )
    add("--seed", type=int, default=1, help="the random seed (default: 1)")
    add = parser.add_argument_group("a text classifier").add_argument
    add("--label-separator", metavar="TEXT", help="the separator between labels, where a cell has several")
    add(
        "--max-bytes",
        type=int,
        metavar="N",
        help="prune and quantize the classifier so that its file has at most N bytes",
    )
    add(
        "--cost",
        type=float,
        help="the SVM's regularization parameter C (default: the best on held-out texts)",
    )
    add(
        "--char-ngrams",
        action=argparse.BooleanOptionalAction,
        help="use character n-grams as features (default: on for short texts)",
    )
    add("--workers", type=int, metavar="N", help="the number of threads (default: one for each usable core)")
    add = parser.add_argument_group("a dense model").add_argument
    add(
        "--task",
        choices=("auto", "classify", "regress"),
        default="auto",
        help="whether to predict classes or numbers (default: auto)",
    )
    add(
        "--normalize",
        action=argparse.BooleanOptionalAction,
        help="scale each row to unit length (default: on for texts)",
    )
    add(
        "--penalty", type=float, help="the L2 penalty on the weights (default: the best on the held-out rows)"
    )
    add(
        "--hidden",
        type=int,
        metavar="N",
        nargs="+",
        help="the size of each hidden layer of an mlp (default: 100)",
    )
    add(
        "--activation",
        choices=("relu", "tanh", "sigmoid"),
        help="the activation function of the hidden layers (default: relu)",
    )
    add("--learning-rate", type=float, help="the learning rate of an mlp (default: 0.001)")
    add("--epochs", type=int, metavar="N", help="the most epochs that an mlp trains for (default: 500)")
    add(
        "--validation-fraction",
        type=float,
        metavar="SHARE",
        default=0.1,
        help="the share of the rows to hold out for validation (default: 0.1)",
    )
    add(
        "--patience",
        type=int,
        metavar="N",
        help="stop after this many epochs, or penalties tried, without improvement (default: 10 epochs, or "
        "2 penalties)",
    )
    flags.add_table_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    from embeddings.io.output_guard import FITTED

    if arguments.label:
        flags.refuse(arguments, ["labels"], "names a file, and --label a column. Give one of them.")
    check_output(arguments.output, arguments.data, arguments.labels, arguments.model, kinds=[FITTED])
    if _is_for_a_classifier(arguments):
        _fit_classifier(arguments)
    else:
        _fit_dense(arguments)


def _is_for_a_classifier(arguments: argparse.Namespace) -> bool:
    from embeddings.io.tables.open_table import ReadOptions
    from embeddings.tasks.text_fitting import holds_texts

    if arguments.kind != "auto" or arguments.model or arguments.columns:
        return arguments.kind == "text"
    label = None if arguments.labels else arguments.label or "label"
    is_asked_for = bool(arguments.text or arguments.pretokenized)
    return is_asked_for or holds_texts(arguments.data, ReadOptions(**flags.table_settings(arguments)), label)


def _fit_classifier(arguments: argparse.Namespace) -> None:
    from embeddings._checks import whole_number
    from embeddings.models.classifier.text_classifier import TextClassifier
    from embeddings.tasks.text_fitting import fit_text_file

    arguments.task = "auto" if arguments.task == "classify" else arguments.task
    flags.refuse(
        arguments, _OF_DENSE_MODELS, "is for a dense model, which on texts needs --embeddings MODEL."
    )
    if arguments.model is None:
        flags.refuse(arguments, ["supply", *flags.OF_FOREIGN_FILES], "is for the file of --embeddings.")
    if arguments.max_bytes is not None:
        whole_number("max_bytes", arguments.max_bytes, 1)
    vectors = arguments.model and flags.load_vectors(arguments, for_texts=True)
    settings = flags.values(arguments, "label_separator", "cost", "char_ngrams", "workers", "seed")
    classifier = TextClassifier(embeddings=vectors, **settings)
    named = flags.values(arguments, "label", "labels", "text", "pretokenized")
    fit_text_file(classifier, arguments.data, flags.table_settings(arguments), **named)
    classifier.save(arguments.output, arguments.max_bytes)
    logger.info("Saved a classifier of %s labels to %s.", f"{len(classifier.classes_):,}", arguments.output)
    if arguments.json:
        print_json(classifier.settings_)
    else:
        chosen = ((name, value) for name, value in classifier.settings_.items() if value is not None)
        print_table((name, f"{x:.4g}" if isinstance(x, float) else x) for name, x in chosen)


def _fit_dense(arguments: argparse.Namespace) -> None:
    from embeddings._extras import require
    from embeddings.io.tables.open_table import ReadOptions
    from embeddings.models.dense.model import DenseModel
    from embeddings.scoring.dense.fitting import FitSettings
    from embeddings.tasks.file_fitting import fit_file
    from embeddings.tasks.file_scoring import path_from

    of_texts, output, embed = arguments.model is not None, arguments.output, None
    arguments.normalize = of_texts if arguments.normalize is None else arguments.normalize
    settings = FitSettings(**flags.fields(arguments, FitSettings))
    options = ReadOptions(**flags.table_settings(arguments))
    if of_texts:
        flags.refuse(arguments, ["columns"], "picks numbers. With --embeddings, name the text with --text.")
    else:
        for_texts = ("text", "pretokenized", "supply", "weighting")
        flags.refuse(arguments, for_texts, "needs a model that embeds the texts. Add --embeddings MODEL.")
    flags.refuse(arguments, _OF_CLASSIFIERS, "is for a text classifier. For one, give --kind text.")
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
