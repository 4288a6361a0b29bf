"""Skip-gram on Dask: speed from one worker to two, bytes moved, and quality by the number of bins.

The scheduler and the workers are processes on loopback, started by Dask's own commands, each with its
own working and temporary folder.
"""

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from dask.distributed import Client

from benchmarks.contenders import OURS, new_model, word_scores
from benchmarks.measure import as_table, format_spread, report, spread


@contextlib.contextmanager
def cluster_of(workers):
    with contextlib.ExitStack() as stack:

        def start(*command):
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            loopback = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
            process = subprocess.Popen(
                [sys.executable, "-m", "dask", *command, *loopback],
                cwd=folder,
                env=os.environ | {"TMPDIR": folder},
                stderr=subprocess.DEVNULL,
            )
            stack.callback(process.wait)
            stack.callback(process.kill)
            return Path(folder)

        note = start("scheduler", "--port", "0", "--scheduler-file", "address.json") / "address.json"
        deadline = time.monotonic() + 60
        while not (note.exists() and note.read_text().endswith("}")) and time.monotonic() < deadline:
            time.sleep(0.1)
        address = json.loads(note.read_text())["address"]
        for _ in range(workers):
            start("worker", address, "--nthreads", "1", "--no-nanny", "--memory-limit", "0")
        client = stack.enter_context(Client(address, set_as_default=False))
        client.wait_for_workers(workers, timeout=60)
        yield client


def bytes_sent(client):
    return sum(client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values())


def train(path, client=None, score=False, **settings):
    """The speed covers sending the model, all merges and fetching the result."""
    model = new_model(OURS, "skipgram", client=client, **settings)
    model.build_vocab(corpus_file=path)
    before = client and bytes_sent(client)
    model.train(corpus_file=path)
    result = {"words_per_second": model.corpus_total_words * model.epochs / model.total_train_time}
    if client:
        result["mb_sent_an_epoch"] = (bytes_sent(client) - before) / model.epochs / 1e6
    return result | (word_scores(model.wv) if score else {})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", help="text split at whitespace", type=os.path.abspath)
    parser.add_argument("--pairs", type=int, default=3, help="timed runs with one worker and with two")
    parser.add_argument("--epochs", type=int, default=3, help="of a timed run")
    parser.add_argument("--bins", nargs="*", type=int, default=[2, 8, 32], help="to score, on two workers")
    parser.add_argument("--json", help="write all results here")
    arguments = parser.parse_args()

    path, timed, scored = arguments.corpus, {"one worker": [], "two workers": []}, {}
    with cluster_of(1) as one, cluster_of(2) as two:
        for _ in range(arguments.pairs):
            for runs, client in zip(timed.values(), (one, two), strict=True):
                runs.append(train(path, client, epochs=arguments.epochs))
        if arguments.bins:
            scored["no cluster"] = train(path, score=True)
        for bins in arguments.bins:
            scored[f"{bins} bins"] = train(path, two, score=True, replicas=bins)
    rows = []
    for name, runs in (timed if arguments.pairs else {}).items():
        gains = (
            a["words_per_second"] / b["words_per_second"]
            for a, b in zip(runs, timed["one worker"], strict=True)
        )
        rows.append(describe(name, runs) | {"times one worker": format_spread(spread(gains), 2)})
    rows += [describe(name, [run]) for name, run in scored.items()]
    report(as_table(rows), {"timed": timed, "scored": scored}, arguments.json)


def describe(name, runs):
    def median(key, form, unit=1):
        return format(statistics.median(run[key] for run in runs) / unit, form) if key in runs[0] else ""

    return {
        "run": name,
        "M words/s": median("words_per_second", ".2f", 1e6),
        "MB sent an epoch": median("mb_sent_an_epoch", ".0f"),
        "analogy": median("analogy", ".3f"),
        "wordsim": median("wordsim", ".3f"),
    }


if __name__ == "__main__":
    main()
