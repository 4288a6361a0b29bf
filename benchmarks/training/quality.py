"""How good the vectors are, for the time that they take."""

import json
from pathlib import Path
from typing import Literal

from benchmarks.contenders import OURS, Model, compile_kernels, train
from benchmarks.measure import CORES, Kept, isolated, mean, median, ratio

REFERENCE = "gensim skip-gram"
_TUNED = {"alpha": 0.05, "sample": 1e-4}  # fastText's defaults, and the best of docs/tuning.md for skip-gram
_TUNED_CBOW = {"alpha": 0.1, "sample": 1e-4}
# By name: the library, the model, and the settings beyond its defaults.
RUNS = {
    "PositionalCBOW, quick": (OURS, "positional", {"effort": "quick"}),
    "PositionalCBOW, full": (OURS, "positional", {"effort": "full"}),
    "PositionalCBOW, subwords": (OURS, "positional", {"effort": "full", "subwords": True}),
    "our skip-gram, full effort": (OURS, "skipgram", {"effort": "full"}),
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
_SCORES = ("analogy", "semantic", "syntactic", "wordsim", "simlex", "accuracy")


def quality(
    corpus: Path,
    *,
    only: list[Literal[*RUNS]] = tuple(RUNS),
    seeds=3,
    threads=CORES,
    kept: Path = None,
    chart: Path = None,
):
    """Quality against training time, for our word models beside gensim's and fastText's.

    The corpus is English text, lower-cased and split at whitespace. A peer runs once, and ours once a seed.
    Runs are added to the JSON file --kept as they come, and those that it holds are not repeated.
    """
    earlier, results = Kept(kept), {name: [] for name in only}
    for name, runs in results.items():
        library, model, own = RUNS[name]
        if library == OURS:
            compile_kernels(model, 100)
        for seed in range(1, 1 + (seeds if library == OURS else 1)):
            settings = {"vector_size": 100, "workers": threads, "seed": seed} | own
            key = f"{name}, seed {seed}, {threads} threads, {corpus.name}"
            runs.append(earlier.get(key, isolated, train, library, model, corpus, settings, True))
    rows = []
    for name, runs in results.items():
        row = {"trainer": name, "seconds": mean(runs, "training_seconds")}
        if REFERENCE in results:
            row["times as fast"] = mean(results[REFERENCE], "training_seconds") / row["seconds"]
        rows.append(row | _mean_scores(runs) | {"peak MB": mean(runs, "peak_mb"), "runs": runs})
    yield from rows
    if chart:
        _draw(rows, chart)


def variations(corpus: Path, settings: list[json.loads], *, model: Model = "skipgram", seeds=3):
    """Our speed, memory and quality under other settings, beside the defaults.

    Settings are keywords as JSON, such as '{"alpha": 0.05, "sample": 1e-4}'.
    The corpus is as for `throughput`.
    """
    results = {json.dumps(each): [] for each in [{}, *settings]}
    for seed in range(1, 1 + seeds):
        for name, runs in results.items():
            runs.append(isolated(train, OURS, model, corpus, json.loads(name) | {"seed": seed}, score=True))
    for name, runs in results.items():
        yield {
            "settings": name,
            "whole job s": median(runs, "whole_seconds"),
            "speed over defaults": ratio(runs, results["{}"], "words_per_second"),
            "peak MB": max(run["peak_mb"] for run in runs),
            **_mean_scores(runs),
            "runs": runs,
        }


def _mean_scores(runs):
    return {score: mean(runs, score) for score in _SCORES if score in runs[0]}


def _draw(rows, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 5.6), dpi=90, layout="constrained")
    axes = figure.subplots()
    for row in rows:
        name, point = row["trainer"], (row["seconds"], row["analogy"])
        colour = "#1f6fb2" if RUNS[name][0] == OURS else "#6b7480"
        weight = "bold" if RUNS[name][1] == "positional" else "normal"
        axes.scatter(*point, s=45, color=colour)
        is_crowded = any(
            0 < other["analogy"] - point[1] < 0.025 and 0.5 < other["seconds"] / point[0] < 2
            for other in rows
        )
        offset, side = ((8, -4), "left") if is_crowded else ((0, 7), "center")
        axes.annotate(name, point, offset, textcoords="offset points", ha=side, color=colour, weight=weight)
    axes.set(
        xscale="log",
        xlabel="seconds of training",
        ylabel="accuracy on analogies, over the 30,000 most frequent words",
    )
    axes.xaxis.set_major_formatter("{x:g}")
    axes.margins(0.13, 0.1)
    axes.grid(alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path)
