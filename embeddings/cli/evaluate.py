"""embeddings evaluate: scores on analogies, word pairs or last items, each with its coverage."""

import argparse
import math
from collections.abc import Callable, Iterator
from typing import Any

from embeddings.cli import flags
from embeddings.cli.corpus_options import add_corpus_arguments, corpus_from_arguments
from embeddings.cli.printing import add_json_argument, print_json, print_table
from embeddings.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Given no file, it uses the Google analogies, WordSim-353 and SimLex-999 from gensim's wheel."
    )
    flags.add_model_argument(parser)
    _add_word_arguments(parser)
    parser.add_argument(
        "--last-items",
        nargs="+",
        metavar="CORPUS",
        help="the hit rate of each document's last item, which the model must not have trained on",
    )
    _add_item_arguments(parser)
    flags.add_device_argument(parser)
    add_json_argument(parser)


def run(arguments: argparse.Namespace) -> None:
    from embeddings.scoring.devices.choosing import check_device

    check_device(arguments.device)
    if arguments.last_items:
        flags.refuse(arguments, _names(_add_word_arguments), "does not apply to --last-items. Leave it out.")
        results = [_score_last_items(arguments)]
    else:
        flags.refuse(
            arguments, _names(_add_item_arguments), "needs --last-items. Give that, or leave it out."
        )
        results = _score_words(arguments)
    if arguments.json:
        print_json(results)
    else:
        print_table([("set", "measure", "score", "coverage"), *_rows(results, arguments.sections)])


def _add_word_arguments(parser: argparse.ArgumentParser) -> None:
    files: dict[str, Any] = {"action": "append", "default": [], "metavar": "FILE"}
    parser.add_argument("--analogies", **files, help="four words a line; may be repeated")
    parser.add_argument("--pairs", **files, help="two words and a score on each line; may be repeated")
    parser.add_argument(
        "--restrict-vocab", type=int, default=300_000, metavar="N", help="use only the first N words (300000)"
    )
    parser.add_argument("--case-sensitive", action="store_true", help="match words in their letter case")
    parser.add_argument(
        "--dummy4unknown",
        action="store_true",
        help="count an unknown word as a miss, instead of leaving it out",
    )
    parser.add_argument("--sections", action="store_true", help="also list each section of the analogies")


def _add_item_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--topn", type=int, default=10, metavar="N", help="items recommended (10)")
    parser.add_argument("--repeats", action="store_true", help="recommend a document's earlier items too")
    flags.add_supply_argument(parser)
    add_corpus_arguments(parser, pipeline=False)


def _names(add: Callable[[argparse.ArgumentParser], None]) -> list[str]:
    """Of the flags that `add` adds, except the two that every file takes."""
    add(unused := argparse.ArgumentParser())
    return [name for name in vars(unused.parse_args([])) if name not in ("encoding", "errors")]


def _score_last_items(arguments: argparse.Namespace) -> dict[str, Any]:
    from embeddings.io.streams import source_name
    from embeddings.models.window_model import WindowModel

    corpus = corpus_from_arguments(arguments.last_items, arguments)
    if not isinstance(model := flags.load_tokenizing_model(arguments), WindowModel):
        raise InputError(
            f"{arguments.model} has no output layer. --last-items needs a model that train saved."
        )
    found = model.evaluate_last_items(
        corpus, arguments.topn, repeats=arguments.repeats, device=arguments.device
    )
    return {"name": ", ".join(map(source_name, arguments.last_items)), **found}


def _score_words(arguments: argparse.Namespace) -> list[dict[str, Any]]:
    from embeddings.tasks.evaluating import score_benchmarks
    from embeddings.tasks.querying import chosen_vectors

    given = flags.values(arguments, *_names(_add_word_arguments), "device", "encoding", "errors")
    del given["sections"]  # which only says what to print
    return score_benchmarks(lambda: chosen_vectors(flags.load_vectors(arguments), False), **given)


def _rows(results: list[dict[str, Any]], with_sections: bool, indent: str = "") -> Iterator[tuple[str, ...]]:
    for result in results:
        score = "none" if math.isnan(result["score"]) else f"{result['score']:.3f}"
        coverage = "{coverage:6.1%} ({known:,} of {total:,})".format(**result) if result["total"] else ""
        yield indent + result["name"], result["measure"], score, coverage
        if "baseline" in result:
            yield "  by popularity", result["measure"], f"{result['baseline']:.3f}", ""
        if with_sections:
            yield from _rows(result.get("sections", []), False, "  ")
