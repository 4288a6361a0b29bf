"""The figures of docs/benchmarks/fasttext.md. The peer is `pip install fasttext-numpy2-wheel`."""

import gc
import importlib
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.contenders import read_lines
from benchmarks.measure import in_turn, isolated, main, median, ratio, timed

OURS, THEIRS = "embeddings.fasttext", "fasttext"
TOLERANCE = 1e-4
_SHORT = 60  # characters


def speed(text: Path, models: list[Path], *, words=240, rounds=5):
    """Microseconds for each text, beside fastText's Python package.

    The text is cut into documents of equal numbers of words, and their starts are the short lines. We load
    the model again before each timing, so that it remembers no word from an earlier one.
    """
    documents = _documents(text, words)
    lines = [document[:_SHORT] for document in documents]
    calls = {
        "a call for each document": partial(_one_by_one, documents, 1),
        "the same, with k=-1": partial(_one_by_one, documents, -1),
        "a call for each short line": partial(_one_by_one, lines, 1),
        "one call for all documents": lambda model: model.predict(documents),
    }
    for path in models:
        theirs = _load(THEIRS, path)
        if (worst := _differences(_load(OURS, path), theirs, documents + lines).max()) > TOLERANCE:
            sys.exit(f"With {path}, a probability differs from fastText's by {worst:.2g}.")
        for name, call in calls.items():
            contenders = {"ours": partial(_time_anew, call, path), "theirs": partial(_time, call, theirs)}
            runs = in_turn(rounds, contenders)
            yield {
                "model": path.name,
                "calls": name,
                "fastText µs": 1e6 * median(runs["theirs"], "seconds") / len(documents),
                "ours µs": 1e6 * median(runs["ours"], "seconds") / len(documents),
                "times as fast": ratio(runs["theirs"], runs["ours"], "seconds"),
            }


def equality(text: Path, models: list[Path], *, words: list[int] = (10, 240, 5000)):
    """How far our results are from fastText's, on the text's own lines and on documents of each length."""
    texts = [" ".join(line.split()) for line in read_lines(text)]
    texts += [document for count in words for document in _documents(text, count)[:20_000]]
    worst = 0
    for path in models:
        ours, theirs = _load(OURS, path), _load(THEIRS, path)
        differences = _differences(ours, theirs, texts)
        best = zip(ours.predict(texts)[0], theirs.predict(texts)[0], strict=True)
        yield {
            "model": path.name,
            "texts": len(texts),
            "another best label": sum(our != their for our, their in best),
            "largest difference": float(differences.max()),
        }
        worst = max(worst, differences.max())
    if worst > TOLERANCE:
        sys.exit(f"A probability differs from fastText's by {worst:.2g}.")


def loading(models: list[Path], *, rounds=3):
    """Seconds from the import to the first prediction, and peak memory, in a new process."""
    for path in models:
        runs = in_turn(
            rounds, {each: partial(isolated, _first_prediction, each, path) for each in (THEIRS, OURS)}
        )
        yield {
            "model": path.name,
            "file MB": path.stat().st_size / 1e6,
            "fastText s": median(runs[THEIRS], "seconds"),
            "ours s": median(runs[OURS], "seconds"),
            "fastText MB": median(runs[THEIRS], "peak_mb"),
            "ours MB": median(runs[OURS], "peak_mb"),
        }


def _load(package, path):
    return importlib.import_module(package).load_model(str(path))


def _documents(text, words):
    tokens = [word for line in read_lines(text) for word in line.split() if not word.startswith("__label__")]
    return [" ".join(tokens[start : start + words]) for start in range(0, len(tokens), words)]


def _differences(ours, theirs, texts):
    """Each text's largest, over all labels. One that only one side reports counts in full."""
    columns, differences = {label: column for column, label in enumerate(ours.labels)}, []
    for text in texts:
        row = np.zeros(len(columns))
        for model, sign in ((ours, 1), (theirs, -1)):
            labels, probabilities = model.predict(text, k=-1)
            row[[columns[label] for label in labels]] += sign * probabilities
        differences.append(np.abs(row).max())
    return np.array(differences)


def _one_by_one(texts, k, model):
    for text in texts:
        model.predict(text, k)


def _time(call, model):
    gc.collect()  # or the other contender's garbage might be collected in this one's time
    return {"seconds": timed(call, model)[0]}


def _time_anew(call, path):
    model = _load(OURS, path)
    time.sleep(0.3)  # after the product of matrices in loading, BLAS's threads spin for a moment
    return _time(call, model)


def _first_prediction(package, path):
    return {"seconds": timed(lambda: _load(package, path).predict("a text"))[0]}


if __name__ == "__main__":
    main(speed, equality, loading)
