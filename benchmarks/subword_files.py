"""What storing a subword model takes, beside gensim. Both train on the same tokens, with their defaults.

python -m benchmarks.subword_files CORPUS [--json FILE]
"""

import argparse
import pickle
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.contenders import OURS, new_model
from benchmarks.measure import as_table, isolated, report
from embeddings import Corpus


def timed(call):
    began = time.perf_counter()
    return call(), time.perf_counter() - began


def store(library, sentences):
    model = new_model(library, "subwords", sentences=sentences, workers=2)
    words = sorted({word for sentence in sentences for word in sentence})
    words += [word[::-1] for word in words]
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "model"))
        model.save(path)  # loads compiled code
        _, saving = timed(lambda: model.save(path))
        loaded, loading = timed(lambda: type(model).load(path))
        size = sum(file.stat().st_size for file in Path(folder).iterdir())
    loaded.wv[words[-1]]
    found, looking_up = timed(lambda: [loaded.wv[word] for word in words])
    return {
        "words": len(model.wv),
        "file MB": size / 1e6,
        "pickle MB": len(pickle.dumps(model)) / 1e6,
        "save s": saving,
        "load s": loading,
        "look-up us": 1e6 * looking_up / len(words),
        "same vectors": np.array_equal(found, [model.wv[word] for word in words]),
    }


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpus", help="raw text")
    parser.add_argument("--json", help="write all results here")
    arguments = parser.parse_args()
    sentences = list(Corpus(arguments.corpus))
    results = {library: isolated(store, library, sentences) for library in (OURS, "gensim")}
    rows = [
        {"library": library}
        | {name: f"{x:,.3f}" if type(x) is float else x for name, x in figures.items() if "peak" not in name}
        for library, figures in results.items()
    ]
    report(as_table(rows), results, arguments.json)


if __name__ == "__main__":
    main()
