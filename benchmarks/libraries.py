"""Unedited libraries, with and without accelerate_gensim(): python -m benchmarks.libraries DATA

DATA is the parity benchmark's folder. docs/benchmarks/accelerate.md says what to install.
With --corpus FILE instead, it times one whole call of gensim's Word2Vec(sentences, sg=1).
"""

import argparse
import contextlib
import statistics
import sys
import time
import warnings
from pathlib import Path
from unittest import mock

import numpy as np

from benchmarks.measure import as_table, isolated, report
from embeddings import EmbeddingsWarning, accelerate_gensim

TOLERANCE, LEAST_SPEEDUP = 0.01, 6
SIDES = {"gensim": contextlib.nullcontext, "accelerated": accelerate_gensim}


def clocks():
    return np.array([time.perf_counter(), time.process_time()])


def timed(work, side):
    """The result, and the seconds by the clock and on the processors: in all, and within gensim's train()."""
    from gensim.models import Word2Vec

    train, training = Word2Vec.train, np.zeros(2)

    def timed_train(*args, **kwargs):
        began = clocks()
        counts = train(*args, **kwargs)
        training[:] += clocks() - began
        return counts

    with mock.patch.object(Word2Vec, "train", timed_train), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.simplefilter("error", EmbeddingsWarning)  # work that is left to gensim would prove nothing
        began = clocks()
        with SIDES[side]():
            result = work()
        seconds = [*(clocks() - began), *training]
    return result, dict(zip(("whole", "whole_cpu", "train", "train_cpu"), seconds, strict=True))


def compare(task, data, seeds):
    from benchmarks.parity_tasks import _accuracy

    work, labels = task(data)
    timed(lambda: work(0), "accelerated")  # we, PecanPy and UMAP all compile on first use
    runs = {side: [] for side in SIDES}
    for seed in range(1, seeds + 1):
        for side in SIDES:
            vectors, seconds = timed(lambda seed=seed: work(seed), side)
            runs[side].append(seconds | {"quality": _accuracy(vectors, labels)})
    return runs


def whole_call(path, side):
    """In a new process, so that loading our kernels counts."""
    from gensim.models import Word2Vec
    from gensim.test.utils import datapath

    sentences = [line.split() for line in Path(path).read_text("utf-8").splitlines()]
    model, seconds = timed(lambda: Word2Vec(sentences, sg=1), side)
    return seconds | {"quality": model.wv.evaluate_word_pairs(datapath("wordsim353.tsv"))[1][0]}


def summary(name, runs):
    row = {"library": name}
    for figure in ("quality", "whole", "train", "whole_cpu", "train_cpu"):
        means = (statistics.mean(run[figure] for run in runs[side]) for side in SIDES)
        row[figure] = " -> ".join(format(mean, ".3f" if figure == "quality" else ".2f") for mean in means)
    return row


def is_worse(runs):
    theirs, ours = ([run["quality"] for run in runs[side]] for side in SIDES)
    return statistics.mean(theirs) - statistics.mean(ours) > TOLERANCE + max(np.ptp(theirs), np.ptp(ours))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    given = parser.add_mutually_exclusive_group(required=True)
    given.add_argument("data", nargs="?", type=Path)
    given.add_argument("--corpus", metavar="FILE", help="5 million words or more, a sentence a line")
    parser.add_argument("--only", nargs="+", default=[""], metavar="TEXT", help="tasks whose names hold this")
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--json", metavar="FILE")
    arguments = parser.parse_args()
    results, failures = {}, []
    if arguments.corpus:
        runs = results["Word2Vec"] = {side: [isolated(whole_call, arguments.corpus, side)] for side in SIDES}
        speedup = runs["gensim"][0]["whole"] / runs["accelerated"][0]["whole"]
        print(f"The whole call is {speedup:.1f} times as fast. Its quality is WordSim's.")
        if speedup < LEAST_SPEEDUP:
            failures.append(f"The target is {LEAST_SPEEDUP} times.")
    else:
        from benchmarks.libraries_tasks import TASKS

        for name, task in TASKS.items():
            if any(text in name for text in arguments.only):
                results[name] = compare(task, arguments.data, arguments.seeds)
                print(*summary(name, results[name]).values(), sep="  ", file=sys.stderr)
        failures = [f"{name} learns worse when accelerated." for name in results if is_worse(results[name])]
    print("Each cell is gensim -> accelerated. Times are in seconds.")
    report(as_table([summary(name, runs) for name, runs in results.items()]), results, arguments.json)
    sys.exit("\n".join(failures) or 0)


if __name__ == "__main__":
    main()
