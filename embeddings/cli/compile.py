"""embeddings compile: fill the cache of kernels ahead of time, for images and read-only installs."""

import argparse

from embeddings.cli.printing import without_logs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    described = (
        "the vector sizes to compile for; any other size takes a fraction of a second on first use "
        "(default: 100 300)"
    )
    parser.add_argument("--vector-size", type=int, nargs="+", metavar="N", default=[100, 300], help=described)


def run(arguments: argparse.Namespace) -> None:
    from embeddings.tasks.compiling import compile_kernels

    with without_logs("embeddings"):
        print(f"The kernels for this processor are in {compile_kernels(arguments.vector_size)}.")
