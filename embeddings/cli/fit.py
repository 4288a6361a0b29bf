"""embeddings fit: from labelled texts or rows of numbers to a classifier or regressor."""

import argparse
import logging
import os
import re
import unicodedata
import warnings
from typing import TYPE_CHECKING, Any

from embeddings.cli.metrics_report import print_metrics
from embeddings.cli.model_option import add_model_argument
from embeddings.cli.output import add_json_argument, check_output, print_json
from embeddings.cli.supply_option import add_supply_argument
from embeddings.cli.table_options import add_table_arguments
from embeddings.errors import EmbeddingsWarning, InputError, SettingError

if TYPE_CHECKING:
    from embeddings.cli.rows import Rows
    from embeddings.scoring.matrix_files import Batch

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", help="a table, a .npy matrix, or lines that open with __label__NAME")
    add("-o", "--output", metavar="FITTED", required=True, help="where to save the fitted model")
    add("--label", "--target", metavar="COL", help="the column to predict (default: label)")
    add("--labels", metavar="FILE", help="or a file of them, one a line or as .npy, in the order of the rows")
    add("--weight", metavar="COL", help="a column of row weights; rows of weight 0 are skipped")
    add("--columns", metavar="COL", nargs="+", help="the numbers to fit on (default: all the others)")
    add_model_argument(parser, "--embeddings", help="fit on texts, through this model or these word vectors")
    add("--text", metavar="COL", action="append", help="the column of text (default: the obvious one)")
    add("--pretokenized", action="store_true", help="split the texts at whitespace only")
    add_supply_argument(parser)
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
    add_table_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    import dataclasses

    from embeddings._extras import require
    from embeddings.cli.rows import number_rows, text_rows
    from embeddings.scoring.dense import DenseModel
    from embeddings.scoring.fitting import FitSettings

    settings = {field.name: getattr(arguments, field.name) for field in dataclasses.fields(FitSettings)}
    task = FitSettings(**settings).task
    _check_usage(arguments)
    require("sklearn", "fit", "embeddings fit")
    label = None if arguments.labels else arguments.label or "label"
    origin: dict[str, Any] = {}
    if arguments.model is None:
        with number_rows(arguments.data, arguments, arguments.columns, [label, arguments.weight]) as rows:
            if label and rows.table.find(label) in rows.sources:
                raise SettingError(f"{label!r} cannot be both the label and one of --columns.")
            batch = rows.whole()
    else:
        from embeddings.cli.text_vectors import TextVectors

        embed = TextVectors(arguments, arguments.pretokenized)
        with text_rows(arguments, embed, [label, arguments.weight]) as rows:
            batch = rows.whole()
        embed.warn_of_empty_texts()
        origin = {
            "embeddings": _path_from_output(arguments),
            "signature": embed.signature(),
            "text": rows.sources,
            "pretokenized": arguments.pretokenized,
        }
    weights = rows.weights(batch, arguments.weight)
    labelled = (rows, batch, label) if label else _label_file(arguments, len(weights))
    targets, settings["task"] = _targets(*labelled, weights, task)
    normalize = bool(origin) if arguments.normalize is None else arguments.normalize
    model = DenseModel.fit(batch.matrix, targets, sample_weight=weights, normalize=normalize, **settings)
    model._origin, model._preparation.columns = origin, rows.names
    if not origin and rows.names is None:
        model._origin = {"positions": rows.sources, "table_width": len(rows.table.columns)}
    model.save(arguments.output)
    logger.info("Saved %r to %s.", model, arguments.output)
    if arguments.json:
        print_json(
            {"rows": int((weights > 0).sum()), "validation": model.validation, "history": model.history}
        )
    elif model.validation:
        print_metrics(model.validation, "held-out rows")


def _check_usage(arguments: argparse.Namespace) -> None:
    if arguments.label and arguments.labels:
        raise SettingError("Give either --label, a column, or --labels, a file.")
    if arguments.model is None and (arguments.text or arguments.pretokenized or arguments.supply):
        raise SettingError("Texts need a model that turns them into vectors. Add --embeddings MODEL.")
    if arguments.model is not None and arguments.columns:
        raise SettingError("--columns picks numbers. With --embeddings, name the text with --text.")
    check_output(arguments.output, arguments.data, arguments.model, arguments.labels)


def _path_from_output(arguments: argparse.Namespace) -> str | None:
    """Relative, so that the two files can move together."""
    if not os.path.isfile(arguments.model):
        return None
    try:
        return os.path.relpath(
            os.path.realpath(arguments.model), os.path.dirname(os.path.realpath(arguments.output))
        )
    except ValueError:  # on another drive
        return os.path.realpath(arguments.model)


def _label_file(arguments: argparse.Namespace, count: int) -> tuple["Rows", "Batch", str]:
    from embeddings.cli.rows import line_rows

    with line_rows(arguments.labels, arguments) as rows:
        batch = rows.whole()
    if len(batch.lines) != count:
        raise InputError(
            f"{arguments.labels} has {len(batch.lines):,} labels for {count:,} rows. "
            "It must hold one for each row, and no header."
        )
    return rows, batch, rows.table.columns[0]


def _targets(rows: "Rows", batch: "Batch", label: str, weights: Any, task: str) -> tuple[Any, str]:
    """The labels or numbers, and the task that they make. Rows without one get the weight 0."""
    from embeddings.scoring.numerals import looks_numeric
    from embeddings.scoring.targets import rarely_repeat

    texts = rows.labels(batch, label)
    if missing := [row for row, text in enumerate(texts) if not text and weights[row]]:
        place = rows.table.place(batch.lines[missing[0]])
        warnings.warn(
            f"Skipped {len(missing):,} rows without a label. The first: {place}.", EmbeddingsWarning, 2
        )
        weights[missing] = 0
    used = [text for text, weight in zip(texts, weights, strict=True) if weight]
    are_integers = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text) for text in used)
    if task == "auto":
        # A stray "n/a" among measurements is to be reported, and must not turn them all into classes.
        numeric = [text for text in used if looks_numeric(text) and text not in ("true", "false")]
        has_fractions = any(re.search(r"[.,]\d", text) for text in numeric)
        is_quantity = len(numeric) > 0.9 * len(used) and (has_fractions or rarely_repeat(numeric))
        task = "regress" if is_quantity else "classify"
    if task == "regress":
        return rows.numbers(batch, label, weights > 0), task
    _warn_of_near_twins(used)
    return [int(t) if are_integers and w else t for t, w in zip(texts, weights, strict=True)], task


def _warn_of_near_twins(labels: list[str]) -> None:
    spellings: dict[str, str] = {}
    for label in dict.fromkeys(labels):
        if (other := spellings.setdefault(unicodedata.normalize("NFKC", label).casefold(), label)) != label:
            message = (
                f"The labels {other!r} and {label!r} are two classes. If they are one, spell them alike."
            )
            warnings.warn(message, EmbeddingsWarning, stacklevel=2)
            return
