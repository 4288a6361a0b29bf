"""What float16 and int8 files lose and save, beside float32: python -m benchmarks.small_files VECTORS..."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

import embeddings
from benchmarks.measure import as_table, isolated, report, status_mb
from embeddings.io.vector_files.vector_table import VectorTable
from embeddings.vectors.access import from_table
from embeddings.vectors.evaluation.benchmark_files import standard_sets

TYPES = ("float32", "float16", "int8")
QUERIES = 2000
TIMED_QUERIES = 20
ANALOGY_WORDS = 30_000


def quality(source, folder):
    """Analogies, and the share of float32's ten nearest that are kept, for words of every frequency."""
    vectors, records, first = getattr(loaded := embeddings.load(source), "wv", loaded), [], None
    words = vectors.index_to_key[:: max(1, len(vectors) // QUERIES)]
    for dtype in TYPES:
        vectors.save(path := Path(folder, f"{dtype}.emb"), dtype=dtype)
        small = embeddings.load(path, mmap="r")
        accuracy, _ = small.evaluate_word_analogies(standard_sets()[0], ANALOGY_WORDS, device="cpu")
        nearest, _ = small.search(words, 10, "cpu")
        first = nearest if first is None else first
        kept = (nearest[:, :, None] == first[:, None, :]).any(axis=2).mean()
        facts = {"file, MB": path.stat().st_size / 1e6, "analogies": accuracy, "top ten kept": kept}
        records.append({"vectors": Path(source).name, "type": dtype, **facts})
    return records


def query(path):
    """In a new process. The keys and the compiler take as much for every type, and are set apart."""
    vectors = embeddings.load(path, mmap="r")
    vectors.most_similar(0, restrict_vocab=100)
    before = status_mb("RssAnon")
    vectors.most_similar(0)  # brings the file's pages in
    seconds = []
    for row in range(TIMED_QUERIES):
        start = time.perf_counter()
        vectors.most_similar(row)
        seconds.append(time.perf_counter() - start)
    start = time.perf_counter()
    vectors.search(vectors.index_to_key[:100], device="cpu")
    return {"before": before, "query": float(np.median(seconds)), "search": time.perf_counter() - start}


def cost(rows, size, folder):
    table = np.random.default_rng(0).standard_normal((rows, size), np.float32)
    vectors, records = from_table(VectorTable([f"w{row}" for row in range(rows)], table)), []
    for dtype in TYPES:
        vectors.save(path := Path(folder, f"{dtype}.emb"), dtype=dtype)
        embeddings.load(path, mmap="r").most_similar(0, restrict_vocab=100)  # fills the compile cache
        found = isolated(query, path)
        facts = {
            "file, MB": path.stat().st_size / 1e6,
            "peak, MB": found["peak_mb"],
            "private, added by queries": max((found["peak_private_mb"] or 0) - found["before"], 0),
            "most_similar, ms": 1000 * found["query"],
            "search of 100, ms": 1000 * found["search"],
        }
        records.append({"vectors": f"{rows:,} x {size}, random", "type": dtype, **facts})
    return records


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("vectors", nargs="*", help="models or vector files, in English")
    parser.add_argument("--rows", type=int, default=500_000, help="for memory and speed; 0 skips (500,000)")
    parser.add_argument("--size", type=int, default=300, help="of those rows (300)")
    parser.add_argument("--json", metavar="FILE")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        records = [record for source in arguments.vectors for record in quality(source, folder)]
        records += cost(arguments.rows, arguments.size, folder) if arguments.rows else []
    shown = [{name: _cell(value) for name, value in record.items()} for record in records]
    report(as_table(shown), records, arguments.json)


def _cell(value):
    return value if isinstance(value, str) else f"{value:.4f}" if 0 < value <= 1 else f"{value:,.1f}"


if __name__ == "__main__":
    main()
