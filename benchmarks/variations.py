"""Speed, memory and quality of this package under several settings, beside its defaults.

Each variation is keywords as JSON, such as '{"alpha": 0.05, "sample": 1e-4}'.
"""

import argparse
import json
import statistics

from benchmarks.contenders import MODELS, OURS, mean_scores, train
from benchmarks.measure import as_table, format_spread, isolated, report, spread


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "corpus", help="text split at whitespace or, for document models, labelled JSON Lines"
    )
    parser.add_argument("variations", nargs="+", type=json.loads)
    parser.add_argument("--model", choices=MODELS, default="skipgram")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--json", help="write all results here")
    arguments = parser.parse_args()

    results = {json.dumps(settings): [] for settings in [{}, *arguments.variations]}
    for seed in range(1, 1 + arguments.seeds):
        for settings, runs in results.items():
            given = json.loads(settings) | {"seed": seed}
            runs.append(isolated(train, OURS, arguments.model, arguments.corpus, given, score=True))
    rows = []
    for settings, runs in results.items():
        ratios = (
            a["words_per_second"] / b["words_per_second"] for a, b in zip(runs, results["{}"], strict=True)
        )
        rows.append(
            {
                "settings": settings,
                "whole job s": f"{statistics.median(run['whole_seconds'] for run in runs):.1f}",
                "speed over defaults": format_spread(spread(ratios), 2),
                "peak MB": f"{max(run['peak_mb'] for run in runs):.0f}",
                **mean_scores(runs),
            }
        )
    report(as_table(rows), results, arguments.json)


if __name__ == "__main__":
    main()
