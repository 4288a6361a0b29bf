"""Training on Dask.

The scheduler and the workers are processes on loopback, started by Dask's own commands, each with its
own working and temporary folder.
"""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks.contenders import OURS, new_model, word_scores
from benchmarks.measure import in_turn, median, ratio


def cluster(corpus: Path, *, pairs=3, epochs=3, bins: list[int] = (2, 8, 32)):
    """Skip-gram on Dask: speed from one worker to two, bytes moved, and quality by the number of bins.

    --pairs and --epochs are for the runs that compare one worker with two. Each of --bins is scored on two.
    """
    path = str(corpus.resolve())
    with cluster_of(1) as one, cluster_of(2) as two:
        clients = {"one worker": one, "two workers": two} if pairs else {}
        runs = in_turn(pairs, {name: partial(train, path, clients[name], epochs=epochs) for name in clients})
        for name, own in runs.items():
            gain = ratio(own, runs["one worker"], "M words/s")
            yield {"run": name} | {figure: median(own, figure) for figure in own[0]} | {"times one": gain}
        if bins:
            yield {"bins": "no cluster"} | train(path, score=True)
        for count in bins:
            yield {"bins": count} | train(path, two, score=True, replicas=count)


@contextlib.contextmanager
def cluster_of(workers):
    from dask.distributed import Client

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
    result = {"M words/s": model.corpus_total_words * model.epochs / model.total_train_time / 1e6}
    if client:
        result["MB sent an epoch"] = (bytes_sent(client) - before) / model.epochs / 1e6
    return result | (word_scores(model.wv) if score else {})
