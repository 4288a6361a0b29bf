"""What small calls cost beside gensim's, and what the first run costs. It needs no data from outside.

    python -m benchmarks.calls [--jobs train update infer first] [--against OTHER_CHECKOUT] [--json FILE]

Each library runs in its own process, in turn. A figure is the median of many calls, and a ratio the median
over the pairs of processes.
"""

import argparse
import functools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.contenders import OURS, new_model
from benchmarks.measure import as_table, format_spread, isolated, report, spread

ROOT = Path(__file__).parents[1]
_SECONDS_A_FIGURE = 0.25
_TRAINED = [("cbow", 1_000), ("cbow", 300_000), ("skipgram", 300_000), ("subwords", 1_000)]
_README_COMMAND = ["-m", "embeddings", "train", str(ROOT / "corpora" / "sotu.jsonl.xz"), "-o", "sotu.emb"]


def zipf_text(vocabulary, sentences, length, seed=0):
    shares = 1 / np.arange(3, vocabulary + 3)
    ranks = np.random.default_rng(seed).choice(vocabulary, (sentences, length), p=shares / shares.sum())
    return [[f"word{rank}" for rank in row] for row in ranks.tolist()]


def with_vocabulary(library, name, words):
    model = new_model(library, name, min_count=1, workers=2)
    model.build_vocab_from_freq({f"word{rank}": 1 + 10 * words // (rank + 3) for rank in range(words)})
    return model


def typical_seconds(call, clock):
    call()  # loads compiled code, and fills caches
    times, end = [], time.perf_counter() + _SECONDS_A_FIGURE
    while len(times) < 3 or time.perf_counter() < end:
        began = clock()
        call()
        times.append(clock() - began)
    return statistics.median(times)


def train_calls(library):
    for name, words in _TRAINED:
        model = with_vocabulary(library, name, words)
        for count, epochs in [(10, 1), (10, 5)] + [(250, 5)] * (words == 1_000):
            text = zipf_text(words, count, 20)
            call = functools.partial(model.train, text, total_examples=count, epochs=epochs)
            yield f"train, {name}, {words:,} known: {20 * count:,} words, epochs={epochs}", call


def update_calls(library):
    model, seeds = with_vocabulary(library, "cbow", 100_000), iter(range(10**6))
    text = zipf_text(100_000, 10, 20)

    def update():
        model.build_vocab([*text, [f"new{next(seeds)}"]], update=True)

    yield "update, cbow, 100,000 known: 200 words, 1 new", update
    model.min_count = 5
    yield "the same, with the new word below min_count", update
    if library == OURS:  # gensim forgets them
        model.max_waiting_words = 2_000_000
        model.build_vocab_from_freq({f"rare{number}": 1 for number in range(1_000_000)}, update=True)
    yield "the same, with 1,000,000 words waiting", update


def infer_calls(library):
    from gensim.models.doc2vec import TaggedDocument

    documents = [TaggedDocument(words, [n]) for n, words in enumerate(zipf_text(5_000, 500, 40))]
    for name in ("dbow", "dm"):
        model = new_model(library, name, documents=documents, min_count=1, workers=2)
        for length in (5, 15, 300):
            call = functools.partial(model.infer_vector, zipf_text(5_000, 1, length, seed=1)[0])
            yield f"infer_vector, {name}: {length} words", call


JOBS = {"train": train_calls, "update": update_calls, "infer": infer_calls}


def time_calls(library, jobs, processor_time):
    import logging

    logging.getLogger("gensim").setLevel(logging.ERROR)  # it warns of each call's rate and size
    clock = time.process_time if processor_time else time.perf_counter
    return {
        "seconds": {row: typical_seconds(call, clock) for job in jobs for row, call in JOBS[job](library)}
    }


def first_runs(checkout):
    """The README's training command, with an empty compile cache and then again."""
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"NUMBA_CACHE_DIR": folder, "PYTHONPATH": str(Path(checkout).resolve())}
        seconds = {}
        for row in ("README's command, first run", "README's command, second run"):
            began = time.perf_counter()
            command = [sys.executable, *_README_COMMAND]
            subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
            seconds[row] = time.perf_counter() - began
    return seconds


def compare(ours, theirs, peer):
    """Rows of the table, from each contender's figures in each pair of processes."""
    for row in ours[0]:
        record = {"call": row, "ms": f"{1e3 * statistics.median(run[row] for run in ours):,.3f}"}
        if theirs:
            ratios = spread(own[row] / other[row] for own, other in zip(ours, theirs, strict=True))
            record["peer"] = peer
            record["its ms"] = f"{1e3 * statistics.median(run[row] for run in theirs):,.3f}"
            record["our time over its"] = format_spread(ratios, 2)
        yield record


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--jobs", nargs="+", choices=[*JOBS, "first"], default=[*JOBS, "first"])
    parser.add_argument("--pairs", type=int, default=3)
    parser.add_argument("--against", help="a checkout of another version, whose first run is timed too")
    parser.add_argument("--processor-time", action="store_true", help="for small calls on a busy machine")
    parser.add_argument("--json", help="write all results here")
    arguments = parser.parse_args()

    jobs = [job for job in JOBS if job in arguments.jobs]
    results = {OURS: [], "gensim": [], "first": [], "first, other": []}
    for _ in range(arguments.pairs):
        for library in (OURS, "gensim") if jobs else ():
            results[library].append(isolated(time_calls, library, jobs, arguments.processor_time)["seconds"])
        if "first" in arguments.jobs:
            results["first"].append(first_runs(ROOT))
            if arguments.against:
                results["first, other"].append(first_runs(arguments.against))
    rows = [*compare(results[OURS], results["gensim"], "gensim")] if jobs else []
    if results["first"]:
        rows += compare(results["first"], results["first, other"], arguments.against)
    report(as_table(rows), results, arguments.json)


if __name__ == "__main__":
    main()
