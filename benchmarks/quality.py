"""Quality against training time, for this package's word models beside gensim and fastText.

CORPUS is English text, lower-cased and split at whitespace. Every run has a process of its own. Results are
added to the JSON file as they come, and runs that it holds already are not repeated.
"""

import argparse
import json
import statistics
from pathlib import Path

from benchmarks.contenders import OURS, train
from benchmarks.measure import as_table, isolated, report
from benchmarks.throughput import compile_kernels
from embeddings._system import usable_cores

REFERENCE = "gensim skip-gram"
_TUNED = {"alpha": 0.05, "sample": 1e-4}  # fastText's defaults, and the best of docs/tuning.md for skip-gram
_TUNED_CBOW = {"alpha": 0.1, "sample": 1e-4}
# By name: the library, the model, and the settings beyond its defaults.
RUNS = {
    "PositionalCBOW, quick": (OURS, "positional", {"effort": "quick"}),
    "PositionalCBOW, full": (OURS, "positional", {"effort": "full"}),
    "our skip-gram": (OURS, "skipgram", {}),
    "our skip-gram, tuned": (OURS, "skipgram", _TUNED),
    "our CBOW": (OURS, "cbow", {}),
    REFERENCE: ("gensim", "skipgram", {}),
    "gensim skip-gram, tuned": ("gensim", "skipgram", _TUNED),
    "gensim CBOW": ("gensim", "cbow", {}),
    "gensim CBOW, tuned": ("gensim", "cbow", _TUNED_CBOW),
    "fastText, its defaults": ("fasttext", "subwords", _TUNED | {"epochs": 5}),
    "fastText CBOW, tuned": ("fasttext", "cbow", _TUNED_CBOW | {"epochs": 5}),
}
_SCORES = ("analogy", "semantic", "syntactic", "wordsim", "simlex")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("corpus")
    add("--only", nargs="+", choices=RUNS, default=list(RUNS), metavar="NAME", help=f"of: {'; '.join(RUNS)}")
    add("--seeds", type=int, default=3, help="of ours, beside one run of each peer")
    add("--threads", type=int, default=usable_cores())
    add("--json", type=Path)
    add("--chart", help="draw the results in this file")
    arguments = parser.parse_args()

    results = (
        json.loads(arguments.json.read_text())["results"]
        if arguments.json and arguments.json.exists()
        else {}
    )
    for name in arguments.only:
        library, model, own = RUNS[name]
        runs = results.setdefault(name, [])
        seeds = range(len(runs) + 1, 1 + (arguments.seeds if library == OURS else 1))
        if library == OURS and seeds:
            isolated(compile_kernels, model, 100)
        for seed in seeds:
            settings = {"vector_size": 100, "workers": arguments.threads, "seed": seed} | own
            runs.append(isolated(train, library, model, arguments.corpus, settings, True))
            report(as_table(list(summarize(results))), results, arguments.json)
    if arguments.chart:
        draw(results, arguments.chart)


def mean(runs, measure):
    return statistics.mean(run[measure] for run in runs)


def summarize(results):
    for name, runs in results.items():
        seconds = mean(runs, "training_seconds")
        row = {"trainer": name, "runs": len(runs), "seconds": f"{seconds:.1f}"}
        if results.get(REFERENCE):
            row["times as fast"] = f"{mean(results[REFERENCE], 'training_seconds') / seconds:.1f}"
        row |= {score: f"{mean(runs, score):.3f}" for score in _SCORES}
        yield row | {"peak MB": f"{mean(runs, 'peak_mb'):.0f}"}


def draw(results, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 5.6), dpi=90, layout="constrained")
    axes = figure.subplots()
    for name, runs in results.items():
        point = mean(runs, "training_seconds"), mean(runs, "analogy")
        colour = "#1f6fb2" if RUNS[name][0] == OURS else "#6b7480"
        weight = "bold" if RUNS[name][1] == "positional" else "normal"
        axes.scatter(*point, s=45, color=colour)
        axes.annotate(
            name, point, (0, 7), textcoords="offset points", ha="center", color=colour, weight=weight
        )
    axes.set(xscale="log", xlabel="seconds of training", ylabel="accuracy on analogies")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.margins(0.13, 0.1)
    axes.grid(alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path)


if __name__ == "__main__":
    main()
