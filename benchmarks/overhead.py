"""What the loss, the watchdog and the progress bar cost together."""

import argparse
import contextlib
import multiprocessing
import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor

from benchmarks.contenders import MODELS, OURS, new_model
from benchmarks.measure import as_table, format_spread, report, spread

_models = []


def prepare(name, path, cache):
    """With a `cache` of its own, this process compiles kernels that keep no totals, and never looks up."""
    sys.stderr = open(os.devnull, "w")  # noqa: SIM115
    if cache:
        os.environ["NUMBA_CACHE_DIR"] = cache
        from embeddings.kernels.cache import CachedCode
        from embeddings.kernels.learn import tile
        from embeddings.training import workers

        CachedCode.load = lambda _: None  # the usual folders are read too
        tile._Notepad.add_to_totals = lambda *_: None
        workers.TICK = 3600
    _models.append(new_model(OURS, name, epochs=1, progress=not cache))
    _models[0].build_vocab(corpus_file=path)


def time_epoch(path):
    _models[0].train(corpus_file=path)
    return _models[0].history[-1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", help="text split at whitespace")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=["skipgram", "cbow"])
    parser.add_argument("--pairs", type=int, default=20)
    parser.add_argument("--json", help="write all results here")
    arguments = parser.parse_args()

    results, spawn = {}, multiprocessing.get_context("spawn")
    for name in arguments.models:
        with contextlib.ExitStack() as stack:
            pools = [
                stack.enter_context(ProcessPoolExecutor(1, spawn, prepare, (name, arguments.corpus, cache)))
                for cache in (None, stack.enter_context(tempfile.TemporaryDirectory()))
            ]
            results[name] = []
            for _ in range(arguments.pairs):
                full, bare = (pool.submit(time_epoch, arguments.corpus).result() for pool in pools)
                assert full["loss"] and not bare["loss"]
                results[name].append(100 * (1 - full["words_per_second"] / bare["words_per_second"]))
    rows = [{"model": name, "cost in %": format_spread(spread(costs))} for name, costs in results.items()]
    report(as_table(rows), results, arguments.json)


if __name__ == "__main__":
    main()
