"""Parse the command line, run one command, and turn its outcome into an exit status."""

import argparse
import atexit
import gc
import importlib
import io
import logging
import os
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

from embeddings._messages import advising_the_shell
from embeddings.errors import EmbeddingsError, SettingError, without_secrets
from embeddings.io.tables.escaping import printable

# Each has a module of its name, with add_arguments(parser) and run(arguments). Only the chosen one is
# imported, and it imports the heavy parts inside run(), so that --help answers at once.
COMMANDS = {
    "train": "train word or document vectors",
    "index": "index a corpus for searching",
    "search": "find the documents in an index that best match a query",
    "duplicates": "find groups of near-identical texts in an index",
    "vocab": "count a corpus's words, and show which would be kept",
    "info": "describe a model, or list the devices",
    "similar": "list the nearest words or documents",
    "evaluate": "score a model on analogies, word pairs or recommendations",
    "infer": "compute vectors for new documents",
    "export": "write vectors in another format",
    "plot": "draw the training history or a map of vectors",
    "compare": "rank words by how much their use differs between two corpora",
    "fit": "fit a classifier on texts, or a dense model on vectors",
    "score": "predict with a fitted model",
    "regress": "find the best subsets of columns for a linear regression",
    "compile": "compile the kernels ahead of time",
    "accelerate": "run a gensim script unchanged, with faster training",
}


class CommandParser(argparse.ArgumentParser):
    _actions: list[argparse.Action]  # argparse shows its list of arguments only to subclasses

    def flags(self) -> dict[str, bool]:
        """Each flag, and whether it takes a value."""
        return {flag: action.nargs != 0 for action in self._actions for flag in action.option_strings}

    def error(self, message: str) -> NoReturn:
        super().error(printable(without_secrets(message)))  # it may repeat a file's name


class _TerminalFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return _for_terminal(super().format(record))


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    if words[:1] == ["accelerate"]:  # a script keeps Python's own streams, logs, warnings and tracebacks
        arguments = build_parser(words[:1]).parse_args(words)
        return arguments.run(arguments)
    if argv is None:  # the process is ours, and has no finalizer to wait for
        atexit.register(gc.freeze)  # at its end, looking for garbage among the compiler's objects is slow
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a word that the terminal cannot spell is no failure
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
    logger, handler = logging.getLogger("embeddings"), logging.StreamHandler()
    level = logger.level
    handler.setFormatter(_TerminalFormatter())
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)

    def say(kind: str, message: object) -> None:
        print(f"embeddings: {kind}: {_for_terminal(message)}", file=sys.stderr)

    try:
        arguments = build_parser(words[:1]).parse_args(words)
        with warnings.catch_warnings(), advising_the_shell(arguments.parser.flags()):
            warnings.showwarning = lambda message, *_, **__: say("warning", message)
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
        say("error", error)
        return 2 if isinstance(error, SettingError) else 1
    except MemoryError:
        say("error", "There is not enough memory for this job. Free some, or make the job smaller.")
        return 1
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
    return 0


def build_parser(chosen: Sequence[str]) -> argparse.ArgumentParser:
    """A parser that lists every command, and knows the arguments of the chosen ones."""
    parser = CommandParser(prog="embeddings", description="Fast word and paragraph vectors.")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        # An abbreviation that works today would break when a later release adds a flag.
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name in chosen:
            module = importlib.import_module(f"embeddings.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run, parser=command)
    return parser


def _for_terminal(message: object) -> str:
    """With no secrets and no escape codes."""
    return "\n".join(map(printable, without_secrets(str(message)).split("\n")))
