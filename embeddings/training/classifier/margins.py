"""The SVMs of all labels, a block of labels at a time. So memory does not grow with the labels."""

from collections.abc import Iterator, Sequence

import numpy as np

from embeddings.kernels.classify.examples import Entries
from embeddings.kernels.classify.margins import Block, descend, multiply
from embeddings.kernels.classify.rows import NARROW, WIDE
from embeddings.training.classifier.problem import Problem, Split
from embeddings.training.classifier.weights import Cells, largest_cells, weight_budget
from embeddings.training.tables import zeros

_EPOCHS = 5
_EPOCHS_FOR_A_COST = 2  # in a trial, where each goes on from the one before


class Margins:
    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        # A wide block takes about as long as two narrow ones.
        count, first, self._widths = problem.label_count, 0, {}
        while first < count:
            self._widths[first] = WIDE if count - first > 2 * NARROW else NARROW
            first += self._widths[first]
        self.bytes_each = 4 * self._widths[0] * (problem.examples.column_count + problem.examples.text_count)

    def trials(self, split: Split, costs: Sequence[float], scores: np.ndarray) -> list[Iterator[str]]:
        """Works that fill `scores` by cost, held-out text and label. The costs ascend."""
        return [self._try(first, split, costs, scores) for first in self._widths]

    def learning(self, cost: float, found: dict[int, Cells]) -> list[Iterator[str]]:
        """Works that put each block's weights into `found`, under its first label."""
        return [self._learn(first, cost, found) for first in self._widths]

    def _try(self, first: int, split: Split, costs: Sequence[float], scores: np.ndarray) -> Iterator[str]:
        block, entries = self._new_block(first), self._problem.new_entries()
        products = np.empty((len(split.held_out), self._widths[first]), np.float32)
        for cost, own in zip(costs, scores[:, :, first : first + self._widths[first]], strict=True):
            yield from self._descend(block, split.learned, cost, _EPOCHS_FOR_A_COST, entries)
            multiply(self._problem.examples, split.held_out, block.table, entries, products)
            own[:] = products[:, : own.shape[1]]

    def _learn(self, first: int, cost: float, found: dict[int, Cells]) -> Iterator[str]:
        problem, block = self._problem, self._new_block(first)
        yield from self._descend(block, problem.texts, cost, _EPOCHS, problem.new_entries())
        count = min(self._widths[first], problem.label_count - first)
        budget = weight_budget(problem.label_count) * count // problem.label_count
        cells = largest_cells(
            np.arange(len(block.table)), lambda rows: block.table.take(rows, axis=0)[:, :count], budget
        )
        found[first] = cells._replace(labels=cells.labels + first)

    def _new_block(self, first: int) -> Block:
        examples, width = self._problem.examples, self._widths[first]
        table, duals = zeros(examples.column_count, width), zeros(examples.text_count, width)
        return Block(first, table, duals, np.zeros(width, np.float32), np.zeros(width, np.float32))

    def _descend(
        self, block: Block, texts: np.ndarray, cost: float, epochs: int, entries: Entries
    ) -> Iterator[str]:
        problem = self._problem
        random = np.random.default_rng([problem.seed, int(1000 * cost)])
        for _ in range(epochs):
            for job in problem.jobs(random.permutation(texts)):
                yield f"the labels from number {block.first:,}"
                descend(problem.examples, problem.labels, problem.squares, job, cost, block, entries)
