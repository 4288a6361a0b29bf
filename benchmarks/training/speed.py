"""How fast an epoch is, and how much memory it takes."""

import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Literal

import embeddings
from benchmarks.contenders import OURS, Model, beside_gensim, compile_kernels, table_mb, train
from benchmarks.measure import CORES, ROOT, isolated, median, ratio, status_mb

_LABELS = {
    "skipgram": "skip-gram",
    "cbow": "CBOW",
    "subwords": "skip-gram with subwords",
    "hs": "hierarchical softmax",
    "dbow": "paragraph vectors, DBOW",
    "dm": "paragraph vectors, DM",
}
_FLAGS = {"skipgram": ["--model", "skipgram"], "dbow-words": ["--model", "dbow", "--dbow-words"]}


def throughput(
    corpus: Path, *, models: list[Model] = ("skipgram", "cbow"), size=100, epochs=1, pairs=3, threads=CORES
):
    """Speed and peak memory beside gensim's.

    The corpus is text split at whitespace. For dbow, dm and dbow-words it may be JSON Lines with `split`,
    `label` and `text`, which adds the speed of inference.
    """
    settings = {"vector_size": size, "workers": threads, "epochs": epochs}
    for name in models:
        compile_kernels(name, size)
        ours, theirs = beside_gensim(pairs, train, name, corpus, settings)
        for library, runs in ((OURS, ours), ("gensim", theirs)):
            row = {
                "model": name,
                "contender": library,
                "M words/s": median(runs, "words_per_second") / 1e6,
                "times as fast": ratio(runs, theirs, "words_per_second"),
                "whole job s": median(runs, "whole_seconds"),
                "peak MB": median(runs, "peak_mb"),
                "tables MB": median(runs, "table_mb"),
                "runs": runs,
            }
            if "documents_per_second" in runs[0]:
                row["inferred/s"] = median(runs, "documents_per_second")
                row["times as fast at that"] = ratio(runs, theirs, "documents_per_second")
            yield row


def chart(output: Path, results: list[Path]):
    """Draw the README's chart of speeds, from the JSON files that `throughput` wrote."""
    from matplotlib.figure import Figure

    files = (json.loads(path.read_text())["results"] for path in results)
    rows = {(row["model"], row["contender"]): row for file in files for row in file}
    names = [name for name in _LABELS if (name, OURS) in rows]
    figure = Figure(figsize=(8, 0.6 * len(names) + 0.9), dpi=110, layout="constrained")
    axes = figure.subplots()
    for side, (library, colour) in enumerate(((OURS, "#1f6fb2"), ("gensim", "#a9b1ba"))):
        own = [rows[name, library] for name in names]
        places = [place + 0.38 * (side - 0.5) for place in range(len(names))]
        bars = axes.barh(places, [row["M words/s"] for row in own], 0.36, color=colour, label=library)
        if library == OURS:
            leads = [f"{row['times as fast']['median']:.1f}×" for row in own]
            axes.bar_label(bars, leads, padding=4, fontweight="bold")
    axes.set_yticks(range(len(names)), [_LABELS[name] for name in names])
    axes.set_xlabel("million words a second, on two cores")
    axes.invert_yaxis()
    axes.margins(x=0.1)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="center right")
    figure.savefig(output)
    yield f"Wrote {output}."


def full_size(folder: Path, *, models: list[Literal[*_FLAGS]] = tuple(_FLAGS), gensim=True):
    """One epoch on the 148M-word synthetic corpus, from raw text to saved model, by the command line.

    It fails if a count is off. The folder takes 2 GB of corpora, which are kept. gensim gets the same words
    ready tokenized, which is its fastest path, and takes 15 minutes or more a model.
    """
    folder.mkdir(parents=True, exist_ok=True)
    full, tenth, tokens = (folder / f"{name}.txt" for name in ("full", "tenth", "tokens"))
    counts = {tenth: _generate(tenth, "--share", "0.1"), full: _generate(full)}
    for name in models:
        for path, expected in counts.items():
            yield _describe(f"{name}, {path.stem}", _run_command(name, path, expected), expected["words"])
        if gensim:
            words = _generate(tokens, "--pretokenized")["words"]
            run = isolated(train, "gensim", name, tokens, {"epochs": 1, "workers": CORES})
            yield _describe(f"{name}, full, gensim", run, words)


def _generate(path, *flags):
    """The corpus's counts. One that an earlier run left is used again."""
    note, generator = path.with_suffix(".json"), ROOT / "corpora" / "synthetic.py"
    if not note.exists():
        note.write_bytes(subprocess.check_output([sys.executable, generator, path, *flags]))
    return json.loads(note.read_text())


def _run_command(name, path, expected):
    output, private = path.with_suffix(".emb"), 0.0
    command = [sys.executable, "-m", "embeddings", "train", path, "-o", output, "--epochs=1"]
    command += ["--effort=none", *_FLAGS[name]]
    began = time.perf_counter()
    with subprocess.Popen(command) as process:
        while process.poll() is None:
            private = max(private, status_mb("RssAnon", process.pid))
            time.sleep(0.05)
    seconds = time.perf_counter() - began
    if process.returncode:
        sys.exit(f"The command failed: {command}")
    model = embeddings.load(output, mmap="r")
    epoch = model.history[-1]
    found = {"documents": epoch["documents"], "words": epoch["words"], "kept": len(model.wv)}
    found["distinct"] = model.vocabulary_report["words"]
    tags = len(getattr(model, "dv", ()))
    if found != {key: expected[key] for key in found} or tags not in (0, found["documents"]):
        sys.exit(f"The counts are {found}, and should be {expected}.")
    result = {"whole_seconds": seconds, "peak_private_mb": private, "table_mb": table_mb(model)}
    output.unlink()
    return result | {"words_per_second": epoch["words_per_second"]}


def _describe(name, run, words):
    return {
        "run": name,
        "whole job s": run["whole_seconds"],
        "ns a word": 1e9 * run["whole_seconds"] / words,
        "training M words/s": run["words_per_second"] / 1e6,
        "peak private MB": run["peak_private_mb"],
        "tables MB": run["table_mb"],
    }
