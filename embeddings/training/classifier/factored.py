"""Training the factored model, for texts with one label each."""

from collections.abc import Iterator

import numpy as np

from embeddings.kernels.classify.examples import Entries
from embeddings.kernels.classify.factored import Factors, learn_factors
from embeddings.kernels.classify.margins import multiply
from embeddings.kernels.classify.rows import WIDE
from embeddings.training.classifier.training_set import Fold, TrainingSet
from embeddings.training.tables import zeros

_EPOCHS = 6


class Factored:
    def __init__(self, data: TrainingSet) -> None:
        self._data, self._random = data, np.random.default_rng(data.seed)
        self.rows = zeros(data.examples.column_count, WIDE)
        self.outputs = self._random.standard_normal((data.label_count, WIDE), np.float32) / WIDE**0.5

    def learn(self, texts: np.ndarray) -> Iterator[str]:
        data, random, done = self._data, self._random, 0
        factors = Factors(self.rows, zeros(len(self.rows)), self.outputs, zeros(2, WIDE))
        errors = Entries(np.empty(data.label_count, np.int32), np.empty(data.label_count, np.float32))
        entries = data.new_entries()
        for _ in range(_EPOCHS):
            for job in data.jobs(random.permutation(texts)):
                yield "the factored model"
                seeds = random.integers(1 << 62, size=len(job))
                rate = 1 - (done + len(job) / 2) / (_EPOCHS * len(texts))
                learn_factors(data.examples, data.labels.words, job, seeds, rate, factors, entries, errors)
                done += len(job)


def try_factored(data: TrainingSet, fold: Fold, scores: np.ndarray) -> Iterator[str]:
    """Fill `scores` by held-out text and label."""
    model, hidden = Factored(data), np.empty((len(fold.held_out), WIDE), np.float32)
    yield from model.learn(fold.learned)
    multiply(data.examples, fold.held_out, model.rows, data.new_entries(), hidden)
    scores[:] = hidden @ model.outputs.T
