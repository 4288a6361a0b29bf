"""Scores of word vectors on sets of analogies and word pairs, each with its coverage."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from embeddings._checks import whole_number
from embeddings._messages import warn
from embeddings.errors import InputError
from embeddings.vectors.evaluation import benchmark_files
from embeddings.vectors.evaluation.analogies import Analogies
from embeddings.vectors.evaluation.lookup import WordRows
from embeddings.vectors.keyed import KeyedVectors
from embeddings.vectors.storage import storage_of


def score_benchmarks(
    load: Callable[[], KeyedVectors],
    *,
    analogies: Sequence[str],
    pairs: Sequence[str],
    restrict_vocab: int,
    case_sensitive: bool,
    dummy4unknown: bool,
    device: str,
    **decoding: Any,
) -> list[dict[str, Any]]:
    """The keywords are the flags of `embeddings evaluate`. The small files are read before the vectors."""
    whole_number("restrict_vocab", restrict_vocab, 1)
    given: list[Any] = [benchmark_files.read_analogies(path, **decoding) for path in analogies]
    given += [benchmark_files.read_word_pairs(path, **decoding) for path in pairs]
    benchmarks = given or list(map(benchmark_files.read_benchmark, benchmark_files.standard_sets()))
    table = storage_of(vectors := load()).first_rows()
    lookup = WordRows(vectors.index_to_key[: len(table)], restrict_vocab, not case_sensitive)
    results, mismatches = [], []
    for benchmark in benchmarks:
        found: Any = benchmark.evaluate(lookup, table, count_unknown=dummy4unknown, device=device)
        if isinstance(benchmark, Analogies):
            *parts, total = found
            sections = [_record(part.name, "accuracy", part.accuracy, part) for part in parts]
            results.append(_record(benchmark.name, "accuracy", total.accuracy, total, sections=sections))
        else:
            spearman, pearson = found.spearman.statistic, found.pearson.statistic
            results.append(_record(benchmark.name, "spearman", spearman, found, pearson=pearson))
        if not results[-1]["known"]:
            mismatches.append(benchmark.describe_mismatch(lookup))
    if given and not dummy4unknown and len(mismatches) == len(results):
        raise InputError(" ".join(mismatches))
    for mismatch in mismatches:
        warn(mismatch)
    return results


def _record(name: str, measure: str, score: float, counts: Any, **more: Any) -> dict[str, Any]:
    coverage = counts.known / counts.total if counts.total else math.nan
    covered = {"coverage": coverage, "known": counts.known, "total": counts.total}
    return {"name": name, "measure": measure, "score": score, **covered, **more}
