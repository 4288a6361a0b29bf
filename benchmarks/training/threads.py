"""How the kernels scale with threads, and how near they come to the processor's limit."""

import timeit
from functools import partial
from pathlib import Path

import numba
import numpy as np
from numba.extending import intrinsic

import embeddings
from benchmarks.contenders import OURS, Model, new_model
from benchmarks.measure import CORES, in_turn, isolated, median, ratio
from embeddings.kernels.simd import LANES, LINE_BYTES, Sum, Vector, loop

THREAD_COUNTS = sorted({CORES, *(2**power for power in range(CORES.bit_length()))})
_CHAINS = 12  # enough to keep every multiply-add unit busy


def threads(corpus: Path, *, models: list[Model] = ("skipgram", "cbow"), size=100, runs=10):
    """Each kernel's scaling from one thread to all, and its share of the cores' arithmetic peak."""
    peak = _arithmetic_peak()
    for name in models:
        measured = isolated(time_epochs, name, str(corpus), size, THREAD_COUNTS, runs)
        for count, epochs in measured["epochs"].items():
            speed = median(epochs, "words_per_second")
            yield {
                "model": name,
                "threads": count,
                "M words/s": speed / 1e6,
                "times one thread": ratio(epochs, measured["epochs"][1], "words_per_second"),
                "peak GFLOP/s": count * peak / 1e9,
                "share of peak": speed * measured["operations_per_word"] / (count * peak),
                "runs": epochs,
            }


def time_epochs(name, path, size, counts, runs):
    """The thread counts take turns on one model."""
    model = new_model(OURS, name, vector_size=size, epochs=1)
    model.build_vocab(corpus_file=path)

    def epoch(workers):
        model.workers = workers
        model.train(corpus_file=path)
        return model.history[-1]

    epochs = in_turn(runs, {count: partial(epoch, count) for count in counts})
    examples, words = model.get_latest_training_loss() / model.history[-1]["loss"], model.history[-1]["words"]
    # A score and two steps for each target. Adding up and spreading over inputs is not counted.
    return {"epochs": epochs, "operations_per_word": 6 * size * _targets(model) * examples / words}


def _targets(model):
    """For each example: the word and its negative samples, and the nodes on its path in the Huffman tree."""
    targets = 1 + model.negative if model.negative else 0
    if model.hs:
        words = embeddings.to_gensim(model).wv.expandos
        uses = words["count"] * (words["sample_int"] / 2**32)  # those that subsampling keeps
        targets += np.average(list(map(len, words["code"])), weights=uses)
    return targets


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


def _arithmetic_peak(turns=20_000_000):
    """One core's floating-point operations a second, the best of many tries."""
    scratch = np.zeros(_CHAINS * 16, np.float32)
    seconds = timeit.repeat(lambda: _spin(scratch, turns), number=1, repeat=30)
    return 2 * LANES * _CHAINS * turns / min(seconds)
