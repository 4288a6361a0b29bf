"""Training the factored model, for texts with one label each."""

from collections.abc import Iterator

import numpy as np

from embeddings.kernels.classify.examples import Entries
from embeddings.kernels.classify.factored import Factors, learn_factors
from embeddings.kernels.classify.margins import multiply
from embeddings.kernels.classify.rows import WIDE
from embeddings.training.classifier.problem import Problem, Split
from embeddings.training.tables import zeros

_EPOCHS = 6


class Factored:
    def __init__(self, problem: Problem) -> None:
        self._problem, self._random = problem, np.random.default_rng(problem.seed)
        self.rows = zeros(problem.examples.column_count, WIDE)
        self.outputs = self._random.standard_normal((problem.label_count, WIDE), np.float32) / WIDE**0.5

    def learn(self, texts: np.ndarray) -> Iterator[str]:
        problem, random, done = self._problem, self._random, 0
        factors = Factors(self.rows, zeros(len(self.rows)), self.outputs, zeros(2, WIDE))
        errors = Entries(np.empty(problem.label_count, np.int32), np.empty(problem.label_count, np.float32))
        entries = problem.new_entries()
        for _ in range(_EPOCHS):
            for job in problem.jobs(random.permutation(texts)):
                yield "the factored model"
                seeds = random.integers(1 << 62, size=len(job))
                rate = 1 - (done + len(job) / 2) / (_EPOCHS * len(texts))
                learn_factors(
                    problem.examples, problem.labels.words, job, seeds, rate, factors, entries, errors
                )
                done += len(job)


def try_factored(problem: Problem, split: Split, scores: np.ndarray) -> Iterator[str]:
    """Fill `scores` by held-out text and label."""
    model, hidden = Factored(problem), np.empty((len(split.held_out), WIDE), np.float32)
    yield from model.learn(split.learned)
    multiply(problem.examples, split.held_out, model.rows, problem.new_entries(), hidden)
    scores[:] = hidden @ model.outputs.T
