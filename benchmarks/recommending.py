"""The hit rate of held-out last items: ours in one command from the raw table, gensim's, and popularity's.

python -m benchmarks.recommending transactions.parquet --columns household_id product_id transaction_timestamp
python -m benchmarks.recommending baskets.txt --no-repeats

gensim's documents are prepared with pandas, and scored by the plain loop below. That loop also scores our
model, as a check on what the command reports.
"""

import argparse
import collections
import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import embeddings
from benchmarks.measure import as_table, format_spread, report, spread

TOPN, WINDOW = 10, 5
# gensim is given the settings that ours chooses for itself.
SETTINGS = {"sg": 1, "window": WINDOW, "ns_exponent": 0, "sample": 0, "epochs": 20}


def read_log(path):
    import pandas as pd

    return pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path, dtype=str)


def read_documents(path, columns):
    if not columns:
        return [line.split() for line in path.read_text("utf-8").splitlines()]
    user, item, moment = columns
    return read_log(path).sort_values(moment, kind="stable").groupby(user)[item].agg(list).tolist()


def shuffled(path, columns, folder):
    """A copy in which the items of one moment, or of one line, are in random order."""
    if columns:
        read_log(path).sample(frac=1, random_state=0).to_parquet(copy := folder / "log.parquet", index=False)
        return copy
    draw = random.Random(0)
    lines = (" ".join(draw.sample(items, len(items))) + "\n" for items in read_documents(path, None))
    (copy := folder / "lines.txt").write_text("".join(lines), "utf-8")
    return copy


def hits(documents, keys, score, repeats):
    """For each document of two items or more, whether it is a hit. `score` takes the context's rows."""
    rows, found = {key: row for row, key in enumerate(keys)}, []
    for *earlier, last in (items for items in documents if len(items) > 1):
        known = [rows[item] for item in earlier if item in rows]
        scores = score(known[-WINDOW:]) if last in rows else None
        if scores is not None and not repeats:
            scores[known] = -np.inf
        found.append(scores is not None and (scores > scores[rows[last]]).sum() < TOPN)
    return np.array(found)


def hits_of_model(model, documents, repeats):
    def score(context):
        return model.syn1neg @ model.wv.vectors[context].mean(axis=0) if context else None

    return hits(documents, model.wv.index_to_key, score, repeats)


def hits_of_popularity(training, documents, repeats):
    counts = collections.Counter(item for items in training for item in items)
    keys = [key for key, _ in counts.most_common()]
    return hits(documents, keys, lambda _: -np.arange(len(keys), dtype=float), repeats)


def train_ours(path, arguments, settings, output):
    reading = ["--pretokenized"]
    if arguments.columns:
        flags = "group-by", "text", "order-by"
        reading = [f"--{flag}={name}" for flag, name in zip(flags, arguments.columns, strict=True)]
    command = [sys.executable, "-m", "embeddings", "train", path, "-o", output, "--json", *reading]
    command += [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
    command += [
        "--validation=last-items" + "+repeats" * arguments.repeats,
        f"--validate-every={SETTINGS['epochs']}",
    ]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["history"][-1]


def run(path, arguments, folder):
    import gensim

    began, documents = time.perf_counter(), read_documents(path, arguments.columns)
    training = [items[:-1] if len(items) > 1 else items for items in documents]
    preparing, runs = time.perf_counter() - began, collections.defaultdict(list)
    runs["popularity"].append((hits_of_popularity(training, documents, arguments.repeats), 0.0))
    for seed in range(1, arguments.seeds + 1):
        settings = {"workers": arguments.workers, "seed": seed}
        began = time.perf_counter()
        reported = train_ours(path, arguments, settings, folder / "model.emb")
        seconds = time.perf_counter() - began
        ours = hits_of_model(embeddings.load(folder / "model.emb"), documents, arguments.repeats)
        for name, found in (("score", ours), ("baseline", runs["popularity"][0][0])):
            if abs(reported[name] - found.mean()) > 2 / len(found):  # rounding may move a tie
                raise SystemExit(f"The command's {name} is {reported[name]}, and the loop's {found.mean()}.")
        runs["embeddings"].append((ours, seconds))
        began = time.perf_counter()
        theirs = gensim.models.Word2Vec(training, **SETTINGS, **settings)
        seconds = preparing + time.perf_counter() - began
        runs["gensim"].append((hits_of_model(theirs, documents, arguments.repeats), seconds))
    return runs


def summary(runs):
    """The error of a difference is over documents, each averaged over the seeds."""
    by_document = {name: np.mean([found for found, _ in each], axis=0) for name, each in runs.items()}
    for name, each in runs.items():
        lead = by_document["embeddings"] - by_document[name]
        yield {
            "recommender": name,
            "documents": len(lead),
            f"hit@{TOPN}": format_spread(spread(found.mean() for found, _ in each), 4),
            "ours less this (standard error)": f"{lead.mean():+.4f} ({lead.std() / len(lead) ** 0.5:.4f})",
            "seconds from the file": format_spread(spread(seconds for _, seconds in each)),
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("path", type=Path, help="a log in Parquet or CSV, or a basket a line")
    add("--columns", nargs=3, metavar=("USER", "ITEM", "TIME"), help="of a log")
    add("--repeats", action=argparse.BooleanOptionalAction, default=True)
    add("--shuffle", action="store_true", help="a control for baskets that are sorted by item")
    add("--seeds", type=int, default=3)
    add("--workers", type=int, default=2)
    add("--json", metavar="FILE")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        path = (
            shuffled(arguments.path, arguments.columns, Path(name)) if arguments.shuffle else arguments.path
        )
        records = list(summary(run(path, arguments, Path(name))))
    report(as_table(records), records, arguments.json)


if __name__ == "__main__":
    main()
