"""Training speed, peak memory and quality beside gensim and fastText, on a corpus of your own.

CORPUS is text split at whitespace. For dbow, dm and dbow-words it may be JSON Lines with `split`, `label`
and `text`, which adds inference and the accuracy of a classifier.
"""

import argparse
import os
import statistics
import tempfile
from unittest import mock

from benchmarks.contenders import FASTTEXT_MODELS, MODELS, OURS, mean_scores, train
from benchmarks.measure import as_table, format_spread, isolated, report, spread
from embeddings._system import usable_cores


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("corpus")
    add("--models", nargs="+", choices=MODELS, default=["skipgram", "cbow"])
    add("--sizes", nargs="+", type=int, default=[100])
    add("--peers", nargs="*", choices=["gensim", "fasttext"], default=["gensim"])
    add("--threads", type=int, default=usable_cores())
    add("--pairs", type=int, default=3, help="timed runs of each contender")
    add("--epochs", type=int, default=1, help="of a timed run")
    add("--infer", type=int, default=1000, help="documents to infer in a timed run")
    add("--seeds", type=int, default=3, help="our runs for quality, beside one of each peer; 0 for none")
    add("--quality-epochs", type=int, default=5)
    add("--first-run", action="store_true", help="also time a run with an empty compile cache")
    add("--json", help="write all results here")
    arguments = parser.parse_args()

    results = {
        f"{name} {size}": compare(arguments, name, size)
        for name in arguments.models
        for size in arguments.sizes
    }
    rows = [{"model": case, **row} for case, contenders in results.items() for row in summarize(contenders)]
    report(as_table(rows), results, arguments.json)


def compare(arguments, name, size):
    peers = [peer for peer in arguments.peers if peer != "fasttext" or name in FASTTEXT_MODELS]
    results = {library: {"timed": [], "scored": []} for library in (OURS, *peers)}
    settings = {"vector_size": size, "workers": arguments.threads, "epochs": arguments.epochs}

    def run(library, score=False, **more):
        return isolated(train, library, name, arguments.corpus, settings | more, score, arguments.infer)

    if arguments.first_run:
        with tempfile.TemporaryDirectory() as cache, mock.patch.dict(os.environ, NUMBA_CACHE_DIR=cache):
            results[OURS]["first_run"] = run(OURS)
    if arguments.pairs:
        isolated(compile_kernels, name, size)
    for _ in range(arguments.pairs):
        for library, own in results.items():
            own["timed"].append(run(library))
    for library, own in results.items():
        for seed in range(1, 1 + (arguments.seeds if library == OURS else min(1, arguments.seeds))):
            own["scored"].append(run(library, True, seed=seed, epochs=arguments.quality_epochs))
    return results


def compile_kernels(name, size):
    """Fill the compile cache, as any earlier run would have."""
    with tempfile.NamedTemporaryFile("w", suffix=".txt") as file:
        print("a b c d\n" * 100, file=file, flush=True)
        return train(OURS, name, file.name, {"vector_size": size, "sample": 0, "workers": 2})


def summarize(contenders):
    ours = contenders[OURS]["timed"]
    for library, own in contenders.items():
        row, timed = {"contender": library}, own["timed"]

        def median(key, runs=timed):
            return statistics.median(run[key] for run in runs)

        def our_lead(key, runs=timed):
            return format_spread(spread(a[key] / b[key] for a, b in zip(ours, runs, strict=True)))

        if timed:
            row |= {"M words/s": f"{median('words_per_second') / 1e6:.2f}"}
            row |= {"we train faster by": our_lead("words_per_second")} if library != OURS else {}
            row |= {"whole job s": f"{median('whole_seconds'):.1f}", "peak MB": f"{median('peak_mb'):.0f}"}
            row |= {"tables MB": f"{median('table_mb'):.0f}"} if "table_mb" in timed[0] else {}
            if "documents_per_second" in timed[0]:
                row |= {"inferred/s": f"{median('documents_per_second'):.0f}"}
                row |= {"we infer faster by": our_lead("documents_per_second")} if library != OURS else {}
        if "first_run" in own:
            row["first run s"] = f"{own['first_run']['whole_seconds']:.1f}"
        yield row | mean_scores(own["scored"])


if __name__ == "__main__":
    main()
