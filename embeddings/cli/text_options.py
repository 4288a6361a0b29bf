"""What the commands that turn texts into vectors share."""

import argparse
from typing import Any

from embeddings._system import usable_cores
from embeddings.cli import flags


def add_weighting_argument(parser: argparse.ArgumentParser, default: str = "sif, or inference") -> None:
    parser.add_argument(
        "--weighting", choices=("sif", "mean"), help=f"of a text's words (default: {default})"
    )


def load_embedder(arguments: argparse.Namespace) -> Any:
    """A model or word vectors, ready for raw text."""
    model = flags.load_tokenizing_model(arguments)
    flags.chosen_vectors(model, arguments, documents=hasattr(model, "dv"))  # refuses a file without vectors
    if hasattr(model, "dv"):
        model.workers = usable_cores()  # not those of the machine that trained
    return model
