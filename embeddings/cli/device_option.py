"""The --device flag, the same on every command that scores."""

import argparse


def add_device_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device",
        default="auto",
        help="where to score: auto (the default), cpu, cuda, cuda:N, mps or torch:cpu; "
        "`embeddings info` lists those present",
    )
