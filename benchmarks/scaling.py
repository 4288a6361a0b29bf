"""Each kernel's scaling from one thread to all, and its share of the cores' arithmetic peak."""

import argparse
import statistics
import timeit

import numba
import numpy as np
from numba.extending import intrinsic

from benchmarks.contenders import MODELS, OURS, new_model
from benchmarks.measure import as_table, format_spread, isolated, report, spread
from embeddings._system import usable_cores
from embeddings.kernels.simd import LANES, LINE_BYTES, Sum, Vector, loop
from embeddings.models.settings import Settings
from embeddings.models.state import state_of

_CHAINS = 12  # enough to keep every multiply-add unit busy


@intrinsic
def _multiply_and_add(typing, address, turns):
    def emit(context, builder, signature, arguments):
        address, turns = arguments
        factor, sums = Vector.load(builder, address), [Sum(builder) for _ in range(_CHAINS)]
        for chain, total in enumerate(sums):  # unlike starts, or the compiler would keep just one chain
            total.add_product(factor, Vector.load(builder, address, chain * LINE_BYTES))
        with loop(builder, turns):
            for total in sums:
                total.add_product(factor, factor)
        for chain, total in enumerate(sums):
            total.total().store(address, chain * LINE_BYTES)

    return numba.void(numba.int64, numba.int64), emit


@numba.njit(nogil=True)
def _spin(scratch, turns):
    _multiply_and_add(np.int64(scratch.ctypes.data), turns)


def arithmetic_peak(turns=20_000_000):
    """One core's floating-point operations a second, the best of many tries."""
    scratch = np.zeros(_CHAINS * 16, np.float32)
    seconds = timeit.repeat(lambda: _spin(scratch, turns), number=1, repeat=30)
    return 2 * LANES * _CHAINS * turns / min(seconds)


def time_epochs(name, path, size, counts, runs):
    """Thread counts take turns on one model, so that a slow spell of the machine falls on all alike."""
    model = new_model(OURS, name, vector_size=size, epochs=1)
    model.build_vocab(corpus_file=path)
    speeds = {count: [] for count in counts}
    for _ in range(runs):
        for count in counts:
            model.workers = count
            model.train(corpus_file=path)
            speeds[count].append(model.history[-1]["words_per_second"])
    epoch, recipe = model.history[-1], state_of(model).recipe(Settings.of(model))
    examples = model.get_latest_training_loss() / epoch["loss"]
    targets = 1 + recipe.negative if recipe.negative else 0
    if recipe.tree:
        targets += np.average(np.diff(recipe.tree.starts), weights=recipe.kept_shares)
    # A score and two steps for each target. Adding up and spreading over inputs is not counted.
    return {"words_per_second": speeds, "operations_per_word": 6 * size * targets * examples / epoch["words"]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", help="text split at whitespace")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=["skipgram", "cbow"])
    parser.add_argument("--size", type=int, default=100)
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--json", help="write all results here")
    arguments = parser.parse_args()

    cores = usable_cores()
    counts = sorted({cores, *(2**power for power in range(cores.bit_length()))})
    peak, rows, results = arithmetic_peak(), [], {}
    for name in arguments.models:
        own = results[name] = isolated(
            time_epochs, name, arguments.corpus, arguments.size, counts, arguments.runs
        )
        for count, speeds in own["words_per_second"].items():
            gains = spread(many / one for many, one in zip(speeds, own["words_per_second"][1], strict=True))
            speed = statistics.median(speeds)
            rows.append(
                {
                    "model": name,
                    "threads": count,
                    "M words/s": f"{speed / 1e6:.2f}",
                    "times one thread": format_spread(gains, 2),
                    "peak GFLOP/s": f"{count * peak / 1e9:.0f}",
                    "share of peak": f"{speed * own['operations_per_word'] / (count * peak):.0%}",
                }
            )
    report(as_table(rows), results | {"peak_of_a_core": peak}, arguments.json)


if __name__ == "__main__":
    main()
