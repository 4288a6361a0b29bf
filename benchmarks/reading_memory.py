"""Peak private memory on input that is hard to hold. The files are generated, in a temporary folder.

python -m benchmarks.reading_memory
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.measure import isolated, report


def write_zipf(path, words, distinct, line_end):
    """Words whose frequency falls with their rank. A block of text is written many times over."""
    generator, names = np.random.default_rng(0), np.array([f"w{n:x}" for n in range(distinct)], object)
    ranks = (distinct ** generator.random(4_000_000 - distinct)).astype(int) - 1
    tokens = names[generator.permutation(np.concatenate([ranks, np.arange(distinct)]))].reshape(-1, 50)
    block = "".join(" ".join(row) + line_end for row in tokens.tolist()).encode()
    with open(path, "wb") as file:
        for _ in range(words // tokens.size):
            file.write(block)


def write_distinct(path, distinct):
    with open(path, "w") as file:
        for start in range(0, distinct, 50):
            file.write(" ".join(f"w{n:x}" for n in range(start, start + 50)) + f" the k{start % 5000}\n")


CASES = {
    "one line of 1 GB": (lambda path: write_zipf(path, 220_000_000, 750_000, " "), None),
    "20M distinct tokens": (lambda path: write_distinct(path, 20_000_000), 2_000_000),
}


def read(path, max_vocab_size):
    from embeddings import Corpus, Word2Vec

    started = time.perf_counter()
    model = Word2Vec(vector_size=1, min_count=1, max_vocab_size=max_vocab_size)  # tables of next to no size
    model.build_vocab(Corpus(path))
    figures = {"words": model.corpus_total_words, "keys": len(model.wv), "bytes": path.stat().st_size}
    return figures | {"seconds": time.perf_counter() - started}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", metavar="FILE")
    arguments = parser.parse_args()
    rows, results = [["input", "MB", "words", "keys kept", "seconds", "peak private MB"]], {}
    for case, (write, max_vocab_size) in CASES.items():
        with tempfile.TemporaryDirectory() as folder:
            write(path := Path(folder, "corpus.txt"))
            result = results[case] = isolated(read, path, max_vocab_size)
        figures = (
            result["bytes"] / 1e6,
            *(result[name] for name in ("words", "keys", "seconds", "peak_private_mb")),
        )
        rows.append([case, *("unknown" if figure is None else f"{figure:,.0f}" for figure in figures)])
    report(rows, results, arguments.json)


if __name__ == "__main__":
    main()
