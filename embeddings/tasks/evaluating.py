"""Scores of word vectors on sets of analogies and word pairs, each with its coverage."""

import math
from collections.abc import Iterable
from typing import Any

from embeddings._messages import warn
from embeddings.errors import InputError
from embeddings.vectors.access import first_rows
from embeddings.vectors.evaluation.analogies import Analogies
from embeddings.vectors.evaluation.lookup import WordRows
from embeddings.vectors.evaluation.pairs import WordPairs
from embeddings.vectors.keyed import KeyedVectors


def score_benchmarks(
    vectors: KeyedVectors,
    benchmarks: Iterable[Analogies | WordPairs],
    restrict_vocab: int,
    case_insensitive: bool,
    must_match: bool,
    **options: Any,
) -> list[dict[str, Any]]:
    """With `must_match`, knowing no item of any set is an error. `options` go to each one's evaluate()."""
    table = first_rows(vectors)
    lookup = WordRows(vectors.index_to_key[: len(table)], restrict_vocab, case_insensitive)
    results, mismatches = [], []
    for benchmark in benchmarks:
        if isinstance(benchmark, Analogies):
            *parts, total = benchmark.evaluate(lookup, table, **options)
            sections = [_record(part.name, "accuracy", part.accuracy, part) for part in parts]
            results.append(_record(benchmark.name, "accuracy", total.accuracy, total, sections=sections))
        else:
            found = benchmark.evaluate(lookup, table, **options)
            spearman, pearson = found.spearman.statistic, found.pearson.statistic
            results.append(_record(benchmark.name, "spearman", spearman, found, pearson=pearson))
        if not results[-1]["known"]:
            mismatches.append(benchmark.describe_mismatch(lookup))
    if must_match and len(mismatches) == len(results):
        raise InputError(" ".join(mismatches))
    for mismatch in mismatches:
        warn(mismatch)
    return results


def _record(name: str, measure: str, score: float, counts: Any, **more: Any) -> dict[str, Any]:
    coverage = counts.known / counts.total if counts.total else math.nan
    covered = {"coverage": coverage, "known": counts.known, "total": counts.total}
    return {"name": name, "measure": measure, "score": score, **covered, **more}
