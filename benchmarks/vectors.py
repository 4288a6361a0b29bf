"""Loading and querying vectors, beside gensim: python -m benchmarks.vectors VECTORS"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

import embeddings
from benchmarks.measure import format_spread, isolated, report, spread

QUERIES = 500
SMALL_TABLE = 10_000
TASKS = {
    "first_text": "load text, first call in a process",
    "text": "load text, later calls",
    "binary": "load binary",
    "query": "most_similar",
    "small_query": f"most_similar, first {SMALL_TABLE:,} words",
    "analogies": "analogies, first 30,000 words",
}


def contender(name):
    if name == "gensim":
        from gensim.models import KeyedVectors

        return KeyedVectors
    return embeddings.KeyedVectors


def timed(function, *args, **kwargs):
    start = time.perf_counter()
    result = function(*args, **kwargs)
    return time.perf_counter() - start, result


def run(name, folder, analogies, pairs):
    """Seconds for each task, and the answers. Imports are not timed, for either side."""
    load, seconds = contender(name).load_word2vec_format, {}
    seconds["first_text"], vectors = timed(load, f"{folder}/vectors.txt")
    seconds["text"], _ = timed(load, f"{folder}/vectors.txt")
    seconds["binary"], _ = timed(load, f"{folder}/vectors.bin", binary=True)
    words = vectors.index_to_key[:: max(1, len(vectors) // QUERIES)][:QUERIES]
    vectors.most_similar(words[0])
    total, neighbours = timed(lambda: [vectors.most_similar(word) for word in words])
    seconds["query"] = total / len(words)
    total, _ = timed(lambda: [vectors.most_similar(word, restrict_vocab=SMALL_TABLE) for word in words])
    seconds["small_query"] = total / len(words)
    seconds["analogies"], (accuracy, _) = timed(vectors.evaluate_word_analogies, analogies, 30_000)
    pearson, spearman, _ = vectors.evaluate_word_pairs(pairs)
    cosines = [score for found in neighbours for _, score in found]
    return {"seconds": seconds, "answers": [accuracy, pearson[0], spearman[0], *cosines]}


def main():
    from embeddings.vectors.evaluation.benchmark_files import standard_sets

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("vectors", help="a model or vector file")
    parser.add_argument("--pairs", type=int, default=3, help="runs of each side (3)")
    parser.add_argument("--json", metavar="FILE")
    arguments = parser.parse_args()
    model = embeddings.load(arguments.vectors)
    vectors, sets = getattr(model, "wv", model), [str(path) for path in standard_sets()[:2]]
    with tempfile.TemporaryDirectory() as folder:
        vectors.save_word2vec_format(Path(folder, "vectors.bin"), binary=True)
        # gensim writes the text, so that the file is no easier for us than those that users have.
        theirs = contender("gensim").load_word2vec_format(f"{folder}/vectors.bin", binary=True)
        theirs.save_word2vec_format(f"{folder}/vectors.txt")
        embeddings.load(f"{folder}/vectors.txt").most_similar(0)  # fills the compile cache
        runs = [
            [isolated(run, name, folder, *sets) for name in ("ours", "gensim")]
            for _ in range(arguments.pairs)
        ]
        vectors.save(Path(folder, "vectors.emb"))
        mapping, _ = timed(embeddings.load, Path(folder, "vectors.emb"), mmap="r")

    rows, results = [("task", "ours, ms", "gensim, ms", "times as fast")], {}
    for task, label in TASKS.items():
        seconds = np.array([[side["seconds"][task] for side in pair] for pair in runs])
        ours, peer = np.median(seconds, axis=0)
        results[task] = {"ours": ours, "gensim": peer, "ratio": spread(seconds[:, 1] / seconds[:, 0])}
        rows.append(
            (label, f"{1000 * ours:,.2f}", f"{1000 * peer:,.2f}", format_spread(results[task]["ratio"], 2))
        )
    difference = float(np.abs(np.subtract(*(side["answers"] for side in runs[0]))).max())
    print(
        f"{len(vectors):,} vectors of size {vectors.vector_size}; mapping them takes {1000 * mapping:.0f} ms"
    )
    print(f"Largest difference from gensim in cosines and evaluation scores: {difference:.1e}")
    report(rows, {**results, "mapping": mapping, "largest_difference": difference}, arguments.json)


if __name__ == "__main__":
    main()
