"""Draw the README's chart from the JSON files that benchmarks.throughput wrote."""

import argparse
import json
import statistics
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.contenders import OURS

_LABELS = {
    "skipgram": "skip-gram",
    "cbow": "CBOW",
    "subwords": "skip-gram with subwords",
    "hs": "hierarchical softmax",
    "dbow": "paragraph vectors, DBOW",
    "dm": "paragraph vectors, DM",
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="+", type=Path)
    parser.add_argument("-o", "--output", required=True)
    arguments = parser.parse_args()

    speeds = {}  # by model, a pair of ours and gensim's for each run
    for path in arguments.results:
        for case, own in json.loads(path.read_text())["results"].items():
            runs = (
                [run["words_per_second"] / 1e6 for run in own[name]["timed"]] for name in (OURS, "gensim")
            )
            speeds.setdefault(case.split()[0], []).extend(zip(*runs, strict=True))
    names = [name for name in _LABELS if name in speeds]
    figure = Figure(figsize=(8, 0.6 * len(names) + 0.9), dpi=110, layout="constrained")
    axes = figure.subplots()
    for side, (label, colour) in enumerate(((OURS, "#1f6fb2"), ("gensim", "#a9b1ba"))):
        medians = [statistics.median(pair[side] for pair in speeds[name]) for name in names]
        places = [place + 0.38 * (side - 0.5) for place in range(len(names))]
        bars = axes.barh(places, medians, 0.36, color=colour, label=label)
        if label == OURS:
            leads = [statistics.median(ours / theirs for ours, theirs in speeds[name]) for name in names]
            axes.bar_label(bars, [f"{lead:.1f}×" for lead in leads], padding=4, fontweight="bold")
    axes.set_yticks(range(len(names)), [_LABELS[name] for name in names])
    axes.set_xlabel("million words a second, on two cores")
    axes.invert_yaxis()
    axes.margins(x=0.1)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="center right")
    figure.savefig(arguments.output)


if __name__ == "__main__":
    main()
