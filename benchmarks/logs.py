"""Grouping a log, against pandas: time and peak private memory as it grows. The CSV files are generated.

python -m benchmarks.logs --rows 2000000 20000000
"""

import argparse
import tempfile
import time
import zlib
from pathlib import Path

import numpy as np

from benchmarks.measure import isolated, report

USERS, ITEMS, BLOCK = 100_000, 50_000, 500_000


def write_log(path, rows):
    """In no order at all, with some ties, so that every row has to be moved."""
    generator = np.random.default_rng(0)
    with open(path, "w") as file:
        file.write("user,item,time\n")
        for start in range(0, rows, BLOCK):
            size = min(BLOCK, rows - start)
            users, times = generator.integers(0, USERS, size), generator.integers(0, 10**6, size)
            items = (ITEMS ** generator.random(size)).astype(int)
            file.writelines(map("u{},i{},{}\n".format, users.tolist(), items.tolist(), times.tolist()))


def checksum(documents):
    return sum(zlib.crc32(" ".join([user, *items]).encode()) for user, items in documents)


def ours(path):
    from embeddings import Corpus

    started = time.perf_counter()
    corpus = Corpus(path, text="item", group_by="user", order_by="time")
    found = checksum((tags[0], words) for words, tags in corpus)
    return {"checksum": found, "seconds": time.perf_counter() - started}


def by_pandas(path):
    import pandas

    started = time.perf_counter()
    lists = pandas.read_csv(path).sort_values("time", kind="stable").groupby("user")["item"].agg(list)
    return {"checksum": checksum(lists.items()), "seconds": time.perf_counter() - started}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[2_000_000, 20_000_000])
    parser.add_argument("--json", metavar="FILE")
    arguments = parser.parse_args()
    table = [["rows", "MB", "seconds", "pandas' seconds", "peak private MB", "pandas' MB", "same documents"]]
    results = {}
    for rows in arguments.rows:
        with tempfile.TemporaryDirectory() as folder:
            write_log(path := Path(folder, "log.csv"), rows)
            size, pair = path.stat().st_size / 1e6, [isolated(ours, path), isolated(by_pandas, path)]
        results[rows] = dict(zip(("embeddings", "pandas"), pair, strict=True))
        figures = [rows, size, *(each[name] for name in ("seconds", "peak_private_mb") for each in pair)]
        shown = ["unknown" if figure is None else f"{figure:,.0f}" for figure in figures]
        table.append([*shown, pair[0]["checksum"] == pair[1]["checksum"]])
    report(table, results, arguments.json)


if __name__ == "__main__":
    main()
