"""One epoch on the 148M-word synthetic corpus, from raw text to saved model, by the command line.

It fails if a count is off. gensim gets the same words ready tokenized, which is its fastest path.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path

import embeddings
from benchmarks.contenders import table_mb, train
from benchmarks.measure import as_table, isolated, report, status_mb
from embeddings._system import usable_cores

FLAGS = {"skipgram": ["--model", "skipgram"], "dbow-words": ["--model", "dbow", "--dbow-words"]}
_GENERATOR = Path(__file__).parents[1] / "corpora" / "synthetic.py"


def generate(path, *flags):
    """The corpus's counts. One that an earlier run left is used again."""
    note = path.with_suffix(".json")
    if not note.exists():
        note.write_bytes(subprocess.check_output([sys.executable, _GENERATOR, path, *flags]))
    return json.loads(note.read_text())


def run_command(name, path, expected):
    output, private = path.with_suffix(".emb"), 0.0
    command = [sys.executable, "-m", "embeddings", "train", path, "-o", output, "--epochs", "1", *FLAGS[name]]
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
    if found != {key: expected[key] for key in found} or len(getattr(model, "dv", ())) not in (
        0,
        found["documents"],
    ):
        sys.exit(f"The counts are {found}, and should be {expected}.")
    result = {"whole_seconds": seconds, "peak_private_mb": private, "table_mb": table_mb(model)}
    output.unlink()
    return result | found | {"words_per_second": epoch["words_per_second"]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for 2 GB of corpora, which are kept")
    parser.add_argument("--models", nargs="*", choices=FLAGS, default=list(FLAGS))
    parser.add_argument("--no-gensim", action="store_true", help="it takes 15 minutes or more a model")
    parser.add_argument("--json", help="write all results here")
    arguments = parser.parse_args()

    arguments.folder.mkdir(parents=True, exist_ok=True)
    full, tenth, tokens = (arguments.folder / f"{name}.txt" for name in ("full", "tenth", "tokens"))
    counts = {full: generate(full), tenth: generate(tenth, "--share", "0.1")}
    if not arguments.no_gensim:
        generate(tokens, "--pretokenized")
    results = {}
    for name in arguments.models:
        for path, expected in reversed(counts.items()):
            results[f"{name}, {path.stem}"] = run_command(name, path, expected)
        if not arguments.no_gensim:
            peer = isolated(train, "gensim", name, tokens, {"epochs": 1, "workers": usable_cores()})
            results[f"{name}, full, gensim"] = peer | {"words": counts[full]["words"]}
    rows = [
        {
            "run": name,
            "whole job s": f"{run['whole_seconds']:.0f}",
            "ns a word": f"{1e9 * run['whole_seconds'] / run['words']:.0f}",
            "training M words/s": f"{run['words_per_second'] / 1e6:.2f}",
            "peak private MB": f"{run['peak_private_mb']:.0f}",
            "tables MB": f"{run['table_mb']:.0f}",
        }
        for name, run in results.items()
    ]
    report(as_table(rows), results, arguments.json)


if __name__ == "__main__":
    main()
