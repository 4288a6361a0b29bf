"""Scoring on every device present, beside its peers, with the time split into transfer and compute.

    python -m benchmarks.scoring VECTORS [--jobs search subsets predict memory] [--json FILE]

VECTORS is any model or vector file. The peers' loops take minutes: `--peer-stride N` times every Nth query or
subset of theirs, and scales the time up.
"""

import argparse
import itertools
import sys
import time
import tracemalloc

import numpy as np

from benchmarks.measure import format_spread, isolated, report, spread
from embeddings import load
from embeddings.models.dense.model import DenseModel
from embeddings.scoring.dense.subsets import best_subsets
from embeddings.scoring.devices.choosing import list_devices, open_device
from embeddings.scoring.neighbours.exact import nearest

TOPN = 10
ROWS, PREDICTORS, MOST = 1000, 54, 4
NETWORK = (512, 256, 20)  # the widths of the layers that score every vector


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
    return timed(lambda: job(device)) | {"transfer": transfer}


def timed(job):
    start = time.perf_counter()
    answer = job()
    return {"seconds": time.perf_counter() - start, "answer": answer}


def load_vectors(options):
    loaded = load(options.vectors)
    vectors = getattr(loaded, "wv", loaded)
    return vectors, np.random.default_rng(1).choice(len(vectors), options.queries)


def search_ours(options, name):
    vectors, rows = load_vectors(options)
    table = vectors.vectors
    return on_device(
        name,
        lambda device: nearest(table, table[rows], TOPN, device=device, exclude=rows[:, None])[1][
            :: options.peer_stride
        ],
        lambda device: nearest(table, table[:1000], TOPN, device=device),
    )


def search_gensim(options):
    from gensim.models import KeyedVectors

    ours, rows = load_vectors(options)
    vectors = KeyedVectors(ours.vector_size)
    vectors.add_vectors(ours.index_to_key, ours.vectors)
    vectors.fill_norms()
    words = [vectors.index_to_key[row] for row in rows[:: options.peer_stride]]
    result = timed(lambda: [[score for _, score in vectors.most_similar(word, topn=TOPN)] for word in words])
    return result | {"seconds": result["seconds"] * len(rows) / len(words)}


def search_product(options):
    """Only the product, into memory that is reused, in the fastest of several shapes of batch."""
    vectors, rows = load_vectors(options)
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
    result = timed(lambda: [np.linalg.lstsq(design[:, [*columns, -1]], y)[1][0] for columns in sample])
    # A sample does not know the best subsets.
    best = np.sqrt(np.sort(result["answer"])[:10] / ROWS) if sample == subsets else None
    return {"seconds": result["seconds"] * len(subsets) / len(sample), "answer": best}


def subsets_memory(most):
    X, y = regression_problem()
    tracemalloc.start()
    tried = best_subsets(X, y, most, device="cpu").tried
    return {"subsets": tried, "allocated_mb": tracemalloc.get_traced_memory()[1] / 1e6}


def network_problem(options):
    table = load_vectors(options)[0].vectors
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
    return timed(lambda: peer.predict_proba(table))


JOBS = {
    "search": (search_ours, {"most_similar loop": search_gensim, "bare product": search_product}),
    "subsets": (subsets_ours, {"lstsq loop": subsets_lstsq}),
    "predict": (predict_ours, {"scikit-learn": predict_sklearn}),
}


def measure(job, options, devices):
    ours, peers = JOBS[job]
    runs = {name: [] for name in [*devices, *peers]}
    for _ in range(options.repeats):
        for name, results in runs.items():
            results.append(isolated(peers[name], options) if name in peers else isolated(ours, options, name))
            print(f"{job}, {name}: {results[-1]['seconds']:.3f} s", file=sys.stderr)
    expected = runs[next(iter(peers))][0]["answer"]
    for device in devices if expected is not None else ():
        np.testing.assert_allclose(
            runs[device][0]["answer"], expected, atol=1e-4, err_msg=f"{job} on {device}"
        )
    for name, results in runs.items():
        record = {"job": job, "contender": name, "seconds": spread(run["seconds"] for run in results)}
        if name in devices:
            record["transfer"] = spread(run["transfer"] for run in results)
            record["compute"] = spread(run["seconds"] - run["transfer"] for run in results)
            record["speed"] = {
                peer: spread(a["seconds"] / b["seconds"] for a, b in zip(runs[peer], results, strict=True))
                for peer in peers
            }
        yield record


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("vectors")
    parser.add_argument("--jobs", nargs="+", choices=[*JOBS, "memory"], default=[*JOBS, "memory"])
    parser.add_argument("--devices", nargs="+", help="default: every device present")
    parser.add_argument("--queries", type=int, default=10_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--peer-stride", type=int, default=1)
    parser.add_argument("--json")
    options = parser.parse_args()
    devices = options.devices or [device["name"] for device in list_devices()]
    results = [record for job in JOBS if job in options.jobs for record in measure(job, options, devices)]
    rows = [["job", "contender", "seconds", "transfer", "compute", "speed, as a multiple of"]]
    for record in results:
        split = [
            f"{record[part]['median']:.4f}" if part in record else "" for part in ("transfer", "compute")
        ]
        speeds = "; ".join(f"{peer} {format_spread(x, 2)}" for peer, x in record.get("speed", {}).items())
        rows.append([record["job"], record["contender"], format_spread(record["seconds"], 3), *split, speeds])
    memory = [isolated(subsets_memory, most) for most in (4, 5, 6) if "memory" in options.jobs]
    report(rows, results + memory, options.json)
    for record in memory:
        print("{subsets:,} subsets allocate at most {allocated_mb:.1f} MB".format(**record))


if __name__ == "__main__":
    main()
