"""embeddings duplicates: the groups of near-identical texts in an index."""

import argparse
import logging

from embeddings.cli import flags
from embeddings.cli.printing import add_json_argument, opening, print_json, print_table

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("index", metavar="INDEX", help="a file that `embeddings index` wrote")
    described = "the share of a text's words that a near copy must keep, from 0.7 to 1 (default: 0.8)"
    add("--threshold", type=float, default=0.8, metavar="SHARE", help=described)
    flags.add_supply_argument(parser)
    add_json_argument(parser)


def run(arguments: argparse.Namespace) -> None:
    from embeddings.models.index.state import state_of_index

    index = flags.load_index(arguments.index, arguments.supply)
    groups = state_of_index(index).duplicates(arguments.threshold)
    if arguments.json:
        print_json([[{"tag": tag, "text": text} for tag, text in group] for group in groups])
    else:
        for place, group in enumerate(groups):
            print(end="\n" * (place > 0))
            print_table((tag, opening(text)) for tag, text in group)
    counts = sum(map(len, groups)), len(index), len(groups)
    logger.info("%s of the %s documents are in %s groups.", *(f"{count:,}" for count in counts))
