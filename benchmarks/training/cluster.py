"""Training on Dask."""

import contextlib
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks.contenders import OURS, new_model, table_mb, word_scores
from benchmarks.measure import in_turn, isolated, mean, median, ratio, spread
from benchmarks.training.hosts import Host, cluster_on, separate_hosts

_FEW_ROUNDS, _MORE_ROUNDS = 2, 12


def cluster(corpus: Path, *, pairs=5, epochs=5, gigabits: float = None):
    """Skip-gram on Dask: the speed from one worker to two, and what a round costs.

    With --gigabits, each worker is a host of its own, in a network namespace, on a link of that speed.
    That needs root. Otherwise they talk over loopback.
    """
    path = str(corpus.resolve())
    network = separate_hosts(2, gigabits) if gigabits else contextlib.nullcontext([Host()] * 3)
    with network as (hub, *hosts), cluster_on(hub, hosts) as two:
        train(path, two, epochs=1, rounds=1)  # loads the kernels
        # One bin keeps one worker busy. A second cluster would take processor time from this one.
        counts = {"one worker": 1, "two workers": 2}
        runs = in_turn(
            pairs, {name: partial(train, path, two, epochs=epochs, replicas=counts[name]) for name in counts}
        )
        for name, own in runs.items():
            gain = ratio(runs["one worker"], own, "seconds")
            yield {"run": name, "seconds": median(own, "seconds"), "times one": gain}

        sides = {
            count: partial(train, path, two, epochs=1, rounds=count) for count in (_FEW_ROUNDS, _MORE_ROUNDS)
        }
        few, more = in_turn(pairs, sides).values()

        def for_a_round(key):
            added = (after[key] - before[key] for before, after in zip(few, more, strict=True))
            return spread(each / (_MORE_ROUNDS - _FEW_ROUNDS) for each in added)

        sent = {"MB from a worker for a round": for_a_round("sent")} if gigabits else {}
        yield {"tables, MB": few[0]["tables"], "seconds for a round": for_a_round("seconds")} | sent


def ceiling(corpus: Path, *, pairs=5, epochs=2):
    """The most that two workers could gain here: two one-thread trainings at once, with nothing between them.

    It is under 2 where the cores share a cache and the memory's bandwidth.
    """
    one_run = partial(isolated, train, str(corpus), workers=1, epochs=epochs)

    def at_once(count):
        with ThreadPoolExecutor(count) as pool:
            runs = [pool.submit(one_run) for _ in range(count)]
        return {"seconds": max(run.result()["seconds"] for run in runs) / count}

    one, two = in_turn(pairs, {count: partial(at_once, count) for count in (1, 2)}).values()
    yield {"run": "two processes", "times one": ratio(one, two, "seconds")}


def bins(corpus: Path, *, counts: list[int] = (2, 8, 32), seeds=3, effort: str = None):
    """Skip-gram's quality by the number of bins, on two Dask workers, beside shared tables."""
    path = str(corpus.resolve())
    with cluster_on(Host(), [Host()] * 2) as two:
        for count in (None, *counts):
            where = {"client": two, "replicas": count} if count else {}
            runs = [train(path, score=True, seed=1 + n, effort=effort, **where) for n in range(seeds)]
            means = {key: mean(runs, key) for key in ("seconds", "analogy", "wordsim", "simlex")}
            yield {"bins": count or "shared tables"} | means


def train(path, client=None, score=False, **settings):
    """The time covers sending the model, all merges and fetching the result."""
    model = new_model(OURS, "skipgram", client=client, **settings)
    model.build_vocab(corpus_file=path)
    before = _sent_mb(client)
    model.train(corpus_file=path)
    result = {"seconds": model.total_train_time, "sent": _sent_mb(client) - before, "tables": table_mb(model)}
    return result | (word_scores(model.wv) if score else {})


def _sent_mb(client):
    """By a worker's host, on average."""
    import psutil

    hosts = client.run(lambda: psutil.net_io_counters().bytes_sent).values() if client else [0]
    return sum(hosts) / len(hosts) / 1e6
