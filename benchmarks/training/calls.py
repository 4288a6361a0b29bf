"""What is paid once a call, or once an installation. Neither needs data from outside."""

import functools
import logging
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Literal

import numpy as np

from benchmarks.contenders import OURS, beside_gensim, new_model
from benchmarks.measure import ROOT, in_turn, median, ratio, timed

_SECONDS_A_FIGURE = 0.25
_TRAINED = [("cbow", 1_000), ("cbow", 300_000), ("skipgram", 300_000), ("subwords", 1_000)]
_FIRST_COMMAND = ["-m", "embeddings", "train", str(ROOT / "corpora" / "sotu.jsonl.xz"), "-o", "sotu.emb"]
_FIRST_COMMAND += ["--epochs=5", "--alpha=0.025", "--sample=0.001", "--min-count=5"]  # alike in every release


def zipf_text(vocabulary, sentences, length, seed=0):
    shares = 1 / np.arange(3, vocabulary + 3)
    ranks = np.random.default_rng(seed).choice(vocabulary, (sentences, length), p=shares / shares.sum())
    return [[f"word{rank}" for rank in row] for row in ranks.tolist()]


def with_vocabulary(library, name, words):
    model = new_model(library, name, min_count=1, workers=2)
    model.build_vocab_from_freq({f"word{rank}": 1 + 10 * words // (rank + 3) for rank in range(words)})
    return model


def typical_seconds(call):
    call()  # loads compiled code, and fills caches
    times, end = [], time.perf_counter() + _SECONDS_A_FIGURE
    while len(times) < 3 or time.perf_counter() < end:
        times.append(timed(call)[0])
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


_JOBS = {"train": train_calls, "update": update_calls, "infer": infer_calls}


def time_calls(library, jobs):
    logging.getLogger("gensim").setLevel(logging.ERROR)  # it warns of each call's rate and size
    return {"seconds": {row: typical_seconds(call) for job in jobs for row, call in _JOBS[job](library)}}


def calls(*, jobs: list[Literal[*_JOBS]] = tuple(_JOBS), pairs=3):
    """What small calls cost beside gensim's. Each process gives the median of many calls."""
    ours, theirs = ([run["seconds"] for run in runs] for runs in beside_gensim(pairs, time_calls, jobs))
    for call in ours[0]:
        yield {
            "call": call,
            "ms": 1e3 * median(ours, call),
            "gensim's ms": 1e3 * median(theirs, call),
            "over gensim's time": ratio(ours, theirs, call),
        }


def time_readme_command(checkout):
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"NUMBA_CACHE_DIR": folder, "PYTHONPATH": str(checkout.resolve())}
        how = {"cwd": folder, "env": environment, "check": True, "capture_output": True}
        command = [sys.executable, *_FIRST_COMMAND]
        return {run: timed(subprocess.run, command, **how)[0] for run in ("first", "second")}


def first_run(*, against: Path = None, pairs=3):
    """Training skip-gram on the shipped speeches, with an empty compile cache and then again.

    --against is a checkout of another version, which is timed too.
    """
    checkouts = {path: functools.partial(time_readme_command, path) for path in (ROOT, against) if path}
    runs = in_turn(pairs, checkouts)
    for run in ("first", "second"):
        row = {"run": run, "seconds": median(runs[ROOT], run)}
        yield row | ({"over the other's time": ratio(runs[ROOT], runs[against], run)} if against else {})
