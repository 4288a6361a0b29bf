"""embeddings evaluate: scores on analogies and word pairs, each with its coverage."""

import argparse
import math
from collections.abc import Iterator
from typing import Any

from embeddings._checks import whole_number
from embeddings.cli.device_option import add_device_argument
from embeddings.cli.model_option import add_model_argument, load_model, vectors_of
from embeddings.cli.output import add_json_argument, print_json, print_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Given no file, it uses the Google analogies, WordSim-353 and SimLex-999 from gensim's wheel."
    )
    add_model_argument(parser)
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
    add_device_argument(parser)
    add_json_argument(parser)


def run(arguments: argparse.Namespace) -> None:
    from embeddings.evaluation import reading
    from embeddings.evaluation.analogies import Analogies
    from embeddings.evaluation.lookup import WordRows
    from embeddings.scoring.devices import check_device

    whole_number("--restrict-vocab", arguments.restrict_vocab, 1)
    check_device(arguments.device)
    benchmarks: list[Any] = [
        *map(reading.read_analogies, arguments.analogies),
        *map(reading.read_word_pairs, arguments.pairs),
    ]
    benchmarks = benchmarks or [*map(reading.read_benchmark, reading.standard_sets())]
    vectors = vectors_of(load_model(arguments), arguments)
    table = vectors._table()
    lookup = WordRows(
        vectors.index_to_key[: len(table)], arguments.restrict_vocab, not arguments.case_sensitive
    )
    results = []
    for benchmark in benchmarks:
        found = benchmark.evaluate(
            lookup, table, count_unknown=arguments.dummy4unknown, device=arguments.device
        )
        if isinstance(benchmark, Analogies):
            sections = [_record(part.name, "accuracy", part.accuracy, part) for part in found[:-1]]
            results.append(
                _record(benchmark.name, "accuracy", found[-1].accuracy, found[-1], sections=sections)
            )
        else:
            spearman, pearson = found.spearman.statistic, found.pearson.statistic
            results.append(_record(benchmark.name, "spearman", spearman, found, pearson=pearson))
    if arguments.json:
        print_json(results)
    else:
        print_table([("set", "measure", "score", "coverage"), *_rows(results, arguments.sections)])


def _record(name: str, measure: str, score: float, counts: Any, **more: Any) -> dict[str, Any]:
    coverage = counts.known / counts.total if counts.total else math.nan
    covered = {"coverage": coverage, "known": counts.known, "total": counts.total}
    return {"name": name, "measure": measure, "score": score, **covered, **more}


def _rows(results: list[dict[str, Any]], with_sections: bool, indent: str = "") -> Iterator[tuple[str, ...]]:
    for result in results:
        score = "none" if math.isnan(result["score"]) else f"{result['score']:.3f}"
        coverage = "{coverage:6.1%} ({known:,} of {total:,})".format(**result) if result["total"] else ""
        yield indent + result["name"], result["measure"], score, coverage
        if with_sections:
            yield from _rows(result.get("sections", []), False, "  ")
