"""The figures of docs/benchmarks/scoring.md."""

import itertools
import time
import tracemalloc
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from benchmarks.contenders import load_vectors
from benchmarks.measure import in_turn, isolated, main, median, ratio, spread, timed
from embeddings import DenseModel, best_subsets
from embeddings.scoring.devices.choosing import list_devices, open_device

TOPN = 10
ROWS, PREDICTORS, MOST = 1000, 54, 4
NETWORK = (512, 256, 20)  # the widths of the layers that score every vector


class Options(NamedTuple):
    vectors: Path
    queries: int
    peer_stride: int


def on_device(name, job, warm_up):
    """Time a job, and within it the uploads and downloads."""
    device = open_device(name)
    warm_up(device)  # a first call also starts a GPU's runtime, or loads a kernel
    transfer = 0.0

    def wait():
        # A GPU works in the background: without this, a download would be charged for the compute before it.
        if device.name.startswith("cuda"):
            device.xp.cuda.synchronize(device.name)
        elif device.name == "mps":
            device.xp.mps.synchronize()

    def clocked(move):
        def call(array):
            nonlocal transfer
            wait()
            start = time.perf_counter()
            moved = move(array)
            wait()
            transfer += time.perf_counter() - start
            return moved

        return call

    device.upload, device.download = clocked(device.upload), clocked(device.download)
    seconds, answer = timed(job, device)
    return {"seconds": seconds, "answer": answer, "transfer": transfer, "compute": seconds - transfer}


def search_problem(options):
    vectors = load_vectors(options.vectors)
    return vectors, np.random.default_rng(1).choice(len(vectors), options.queries)


def search_ours(options, name):
    vectors, rows = search_problem(options)
    words = [vectors.index_to_key[row] for row in rows]
    return on_device(
        name,
        lambda device: vectors.search(words, TOPN, device)[1][:: options.peer_stride],
        lambda device: vectors.search(vectors.index_to_key[:1000], TOPN, device),
    )


def search_gensim(options):
    from gensim.models import KeyedVectors

    ours, rows = search_problem(options)
    vectors = KeyedVectors(ours.vector_size)
    vectors.add_vectors(ours.index_to_key, ours.vectors)
    vectors.fill_norms()
    words = [vectors.index_to_key[row] for row in rows[:: options.peer_stride]]
    seconds, found = timed(
        lambda: [[score for _, score in vectors.most_similar(w, topn=TOPN)] for w in words]
    )
    return {"seconds": seconds * len(rows) / len(words), "answer": found}


def search_product(options):
    """Only the product, into memory that is reused, in the fastest of several shapes of batch."""
    vectors, rows = search_problem(options)
    table = vectors.get_normed_vectors()
    queries = table[rows]

    def seconds(batch, block):
        out = np.ones(batch * block, np.float32)
        start = time.perf_counter()
        for first, top in itertools.product(range(0, len(table), block), range(0, len(queries), batch)):
            left, right = queries[top : top + batch], table[first : first + block]
            np.matmul(left, right.T, out=out[: len(left) * len(right)].reshape(len(left), -1))
        return time.perf_counter() - start

    shapes = [(256, len(table)), (1024, len(table)), (512, 4096), (1024, 1024)]
    return {"seconds": min(seconds(*shape) for shape in shapes), "answer": None}


def regression_problem():
    random = np.random.default_rng(1)
    X = random.normal(size=(ROWS, PREDICTORS))
    return X, X[:, [3, 17, 29, 40]] @ [1.0, -2.0, 0.5, 1.5] + random.normal(size=ROWS)


def subsets_ours(_, name):
    X, y = regression_problem()
    return on_device(
        name,
        lambda device: [subset.rmse for subset in best_subsets(X, y, MOST, device=device).best],
        lambda device: best_subsets(X, y, 1, device=device),
    )


def subsets_lstsq(options):
    X, y = regression_problem()
    design = np.column_stack([X, np.ones(ROWS)])
    subsets = [c for size in range(1, MOST + 1) for c in itertools.combinations(range(PREDICTORS), size)]
    sample = subsets[:: options.peer_stride]
    seconds, errors = timed(lambda: [np.linalg.lstsq(design[:, [*each, -1]], y)[1][0] for each in sample])
    # A sample does not know the best subsets.
    best = np.sqrt(np.sort(errors)[:10] / ROWS) if sample == subsets else None
    return {"seconds": seconds * len(subsets) / len(sample), "answer": best}


def subsets_memory(most):
    X, y = regression_problem()
    tracemalloc.start()
    tried = best_subsets(X, y, most, device="cpu").tried
    return {"subsets": tried, "allocated_mb": tracemalloc.get_traced_memory()[1] / 1e6}


def network_problem(options):
    table = load_vectors(options.vectors).vectors
    random, widths = np.random.default_rng(1), (table.shape[1], *NETWORK)
    weights = [
        (random.normal(size=shape) / shape[0] ** 0.5).astype("f4") for shape in itertools.pairwise(widths)
    ]
    return table, weights


def predict_ours(options, name):
    table, weights = network_problem(options)
    activations = ["relu"] * (len(weights) - 1) + ["softmax"]
    model = DenseModel([(w, np.zeros(w.shape[1]), a) for w, a in zip(weights, activations, strict=True)])
    return on_device(
        name,
        lambda device: model.predict_proba(table, device=device),
        lambda device: model.predict_proba(table[:500], device=device),
    )


def predict_sklearn(options):
    from sklearn.neural_network import MLPClassifier

    table, weights = network_problem(options)
    classes = np.arange(NETWORK[-1])
    peer = MLPClassifier(NETWORK[:-1]).partial_fit(table[: len(classes)], classes, classes=classes)
    peer.coefs_, peer.intercepts_ = weights, [np.zeros(w.shape[1], "f4") for w in weights]
    seconds, answer = timed(peer.predict_proba, table)
    return {"seconds": seconds, "answer": answer}


JOBS = {
    "search": (search_ours, {"most_similar loop": search_gensim, "bare product": search_product}),
    "subsets": (subsets_ours, {"lstsq loop": subsets_lstsq}),
    "predict": (predict_ours, {"scikit-learn": predict_sklearn}),
}


def devices_present():
    return [device["name"] for device in list_devices()]


def compare(job, options, devices, repeats):
    ours, peers = JOBS[job]
    contenders = {device: partial(isolated, ours, options, device) for device in devices}
    runs = in_turn(repeats, contenders | {name: partial(isolated, peers[name], options) for name in peers})
    expected = runs[next(iter(peers))][0]["answer"]
    for name, own in runs.items():
        row = {job: name, "seconds": spread(run["seconds"] for run in own)}
        if name in devices:
            if expected is not None:
                np.testing.assert_allclose(own[0]["answer"], expected, atol=1e-4, err_msg=f"{job} on {name}")
            row |= {part: median(own, part) for part in ("transfer", "compute")}
            row |= {f"speed over {peer}": ratio(runs[peer], own, "seconds") for peer in peers}
        yield row


def scoring(
    vectors: Path,
    *,
    jobs: list[Literal[*JOBS, "memory"]] = (*JOBS, "memory"),
    devices: list[str] = (),
    queries=10_000,
    repeats=3,
    peer_stride=1,
):
    """Scoring on every device present, beside its peers, with the time split into transfer and compute.

    The vectors are any model or vector file. The peers' loops take minutes: --peer-stride N times every Nth
    query or subset of theirs, and scales the time up.
    """
    for job in jobs:
        if job == "memory":
            for most in (4, 5, 6):
                run = isolated(subsets_memory, most)
                yield {"most predictors": most, "subsets": run["subsets"], "MB": run["allocated_mb"]}
        else:
            yield from compare(
                job, Options(vectors, queries, peer_stride), devices or devices_present(), repeats
            )


if __name__ == "__main__":
    main(scoring)
