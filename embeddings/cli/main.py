"""Parse the command line, run one command, and turn its outcome into an exit status."""

import argparse
import importlib
import io
import logging
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from embeddings.errors import EmbeddingsError, SettingError

# Each has a module of its name, with add_arguments(parser) and run(arguments). Only the chosen one is
# imported, and it imports the heavy parts inside run(), so that --help answers at once.
COMMANDS = {
    "train": "train word or paragraph vectors",
    "vocab": "count a corpus and show what truncation would cut",
    "info": "describe a model, or list the devices",
    "similar": "list the nearest words or documents",
    "evaluate": "score vectors on analogies and word pairs",
    "infer": "compute vectors for new documents",
    "export": "write vectors in another format",
    "plot": "draw the training history or a map of vectors",
    "fit": "fit a classifier or regressor on vectors",
    "score": "predict with a fitted model",
    "regress": "find the best subsets of predictors",
}


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    logger, handler = logging.getLogger("embeddings"), logging.StreamHandler()
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a word that the terminal cannot spell is no failure
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        arguments = build_parser(words[:1]).parse_args(words)
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            arguments.run(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        print("embeddings: interrupted", file=sys.stderr)
        return 130
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Keep Python from flushing again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (EmbeddingsError, OSError) as error:
        print(f"embeddings: error: {error}", file=sys.stderr)
        return 2 if isinstance(error, SettingError) else 1
    except MemoryError:
        print("embeddings: error: There is not enough memory for this job.", file=sys.stderr)
        return 1
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
    return 0


def build_parser(chosen: Sequence[str]) -> argparse.ArgumentParser:
    """A parser that lists every command, and knows the arguments of the chosen ones."""
    parser = argparse.ArgumentParser(prog="embeddings", description="Fast word and paragraph vectors.")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        # An abbreviation that works today would break when a later release adds a flag.
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name in chosen:
            module = importlib.import_module(f"embeddings.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"embeddings: warning: {message}", file=sys.stderr)
