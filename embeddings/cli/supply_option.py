"""The --supply flag, for a model whose pipeline had Python functions, which are never saved."""

import argparse
import warnings
from typing import Any

from embeddings.cli.corpus_options import _import_function
from embeddings.cli.model_option import load_model
from embeddings.errors import SettingError


def add_supply_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--supply",
        metavar="MODULE:FUNCTION",
        action="append",
        default=[],
        help="the model's --segmenter, and then each of its --step functions, again",
    )


def load_tokenizing_model(arguments: argparse.Namespace) -> Any:
    """As load_model, with a pipeline that is ready for raw text."""
    from embeddings.text.steps import Function

    functions = [_import_function(name) for name in arguments.supply]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The pipeline had Python callables")  # dealt with below
        model = load_model(arguments)
    pipeline = getattr(model, "pipeline", None)
    names = [step.name for step in (pipeline.steps if pipeline else ()) if isinstance(step, Function)]
    if functions and not names:
        raise SettingError(f"{arguments.model} was trained with no function of yours. Leave out --supply.")
    if len(functions) != len(names):
        raise SettingError(
            f"{arguments.model} tokenizes with your functions {names}, which are not saved with a model. "
            "Give each again, in that order, with --supply MODULE:FUNCTION."
        )
    if functions:
        model.pipeline.supply(*functions)
    return model
