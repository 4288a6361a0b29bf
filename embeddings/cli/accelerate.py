"""embeddings accelerate: run a Python script whose gensim trains on our kernels."""

import argparse
import warnings

_SHOW_WARNING = warnings.showwarning  # Python's own, taken before main() puts ours in its place


def add_arguments(parser: argparse.ArgumentParser) -> None:
    # Unlike a second positional argument, this keeps a `--` that follows the script.
    parser.add_argument(
        "script", nargs=argparse.PARSER, metavar="SCRIPT", help="a Python script, and then its own arguments"
    )


def run(arguments: argparse.Namespace) -> None:
    from embeddings.interop.accelerate.switch import run_script

    warnings.showwarning = _SHOW_WARNING  # the script's warnings are not ours
    run_script(arguments.script[0], arguments.script[1:])
