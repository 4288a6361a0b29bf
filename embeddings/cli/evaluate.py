"""embeddings evaluate: scores on analogies, word pairs or last items, each with its coverage."""

import argparse
import math
from collections.abc import Callable, Iterator
from typing import Any

from embeddings._checks import whole_number
from embeddings._messages import warn
from embeddings.cli import flags
from embeddings.cli.corpus_options import add_corpus_arguments, corpus_from_arguments
from embeddings.cli.printing import add_json_argument, print_json, print_table
from embeddings.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "By default it uses the Google analogies, WordSim-353 and SimLex-999, which come with gensim."
    )
    flags.add_model_argument(parser)
    _add_word_arguments(parser)
    described = (
        "score how often each document's last item is among the recommendations; the model must not have "
        "trained on those items"
    )
    parser.add_argument("--last-items", nargs="+", metavar="CORPUS", help=described)
    _add_item_arguments(parser)
    flags.add_device_argument(parser)
    add_json_argument(parser)


def run(arguments: argparse.Namespace) -> None:
    from embeddings.scoring.devices.choosing import check_device

    check_device(arguments.device)
    results = [_score_last_items(arguments)] if arguments.last_items else _score_words(arguments)
    if arguments.json:
        print_json(results)
    else:
        print_table([("set", "measure", "score", "coverage"), *_rows(results, arguments.sections)])


def _add_word_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    files: dict[str, Any] = {"action": "append", "default": [], "metavar": "FILE"}
    add("--analogies", **files, help="a file of analogies, with four words on each line; may be repeated")
    add(
        "--pairs",
        **files,
        help="a file of word pairs, with two words and a score on each line; may be repeated",
    )
    add(
        "--restrict-vocab",
        type=int,
        default=300_000,
        metavar="N",
        help="use only the first N words of the vocabulary (default: 300000)",
    )
    add("--case-sensitive", action="store_true", help="match words only if their letter case is the same")
    add(
        "--dummy4unknown",
        action="store_true",
        help="count a question with an unknown word as a miss, rather than skip it",
    )
    add("--sections", action="store_true", help="also print the score of each section of the analogies")


def _add_item_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--topn", type=int, default=10, metavar="N", help="the number of items to recommend (default: 10)"
    )
    parser.add_argument(
        "--repeats", action="store_true", help="allow recommending items that the document already has"
    )
    flags.add_supply_argument(parser)
    add_corpus_arguments(parser, pipeline=False)


def _names(add: Callable[[argparse.ArgumentParser], None]) -> list[str]:
    """Of the flags that `add` adds, except the two that every file takes."""
    add(unused := argparse.ArgumentParser())
    return [name for name in vars(unused.parse_args([])) if name not in ("encoding", "errors")]


def _score_last_items(arguments: argparse.Namespace) -> dict[str, Any]:
    from embeddings.io.streams import source_name
    from embeddings.models.window_model import WindowModel

    flags.refuse(arguments, _names(_add_word_arguments), "does not apply to --last-items. Leave it out.")
    corpus = corpus_from_arguments(arguments.last_items, arguments)
    if not isinstance(model := flags.load_tokenizing_model(arguments), WindowModel):
        raise InputError(f"{arguments.model} has no output layer. --last-items needs a whole model.")
    found = model.evaluate_last_items(corpus, **flags.values(arguments, "topn", "repeats", "device"))
    return {"name": ", ".join(map(source_name, arguments.last_items)), **found}


def _score_words(arguments: argparse.Namespace) -> list[dict[str, Any]]:
    from embeddings.tasks.querying import chosen_vectors
    from embeddings.vectors.evaluation import benchmark_files
    from embeddings.vectors.evaluation.benchmarks import Analogies, WordPairs, WordRows
    from embeddings.vectors.storage import storage_of

    flags.refuse(arguments, _names(_add_item_arguments), "needs --last-items. Give that, or leave it out.")
    limit = whole_number("restrict_vocab", arguments.restrict_vocab, 1)
    # The small files are read first, so that a mistake in one does not wait for the vectors.
    decoding = flags.values(arguments, "encoding", "errors")
    given: list[Analogies | WordPairs] = [
        benchmark_files.read_analogies(path, **decoding) for path in arguments.analogies
    ]
    given += [benchmark_files.read_word_pairs(path, **decoding) for path in arguments.pairs]
    benchmarks = given or list(map(benchmark_files.read_benchmark, benchmark_files.standard_sets()))
    vectors = chosen_vectors(flags.load_vectors(arguments), documents=False)
    table = storage_of(vectors).first_rows()
    lookup = WordRows(vectors.index_to_key[: len(table)], limit, not arguments.case_sensitive)
    counts_unknown = arguments.dummy4unknown
    results, mismatches = [], []
    for each in benchmarks:
        found: Any = each.evaluate(lookup, table, count_unknown=counts_unknown, device=arguments.device)
        if isinstance(each, Analogies):
            *parts, total = found
            sections = [_record(part.name, "accuracy", part.accuracy, part) for part in parts]
            results.append(_record(each.name, "accuracy", total.accuracy, total, sections=sections))
        else:
            spearman, pearson = found.spearman.statistic, found.pearson.statistic
            results.append(_record(each.name, "spearman", spearman, found, pearson=pearson))
        if not results[-1]["known"]:
            mismatches.append(each.describe_mismatch(lookup))
    if given and not counts_unknown and len(mismatches) == len(results):
        raise InputError(" ".join(mismatches))
    for mismatch in mismatches:
        warn(mismatch)
    return results


def _record(name: str, measure: str, score: float, counts: Any, **more: Any) -> dict[str, Any]:
    coverage = counts.known / counts.total if counts.total else math.nan
    covered = {"coverage": coverage, "known": counts.known, "total": counts.total}
    return {"name": name, "measure": measure, "score": score, **covered, **more}


def _rows(results: list[dict[str, Any]], with_sections: bool, indent: str = "") -> Iterator[tuple[str, ...]]:
    for result in results:
        score = "none" if math.isnan(result["score"]) else f"{result['score']:.3f}"
        coverage = "{coverage:6.1%} ({known:,} of {total:,})".format(**result) if result["total"] else ""
        yield indent + result["name"], result["measure"], score, coverage
        if "baseline" in result:
            yield "  by popularity", result["measure"], f"{result['baseline']:.3f}", ""
        if with_sections:
            yield from _rows(result.get("sections", []), False, "  ")
