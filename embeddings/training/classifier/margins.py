"""The SVMs of all labels, a block of labels at a time. So memory does not grow with the labels."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from embeddings.corpus.arrays import offsets_of
from embeddings.kernels.classify.examples import Entries
from embeddings.kernels.classify.margins import Block, descend, multiply
from embeddings.kernels.classify.rows import NARROW, WIDE
from embeddings.training.classifier.training_set import Fold, TrainingSet
from embeddings.training.classifier.weights import Cells, largest_cells, weight_budget
from embeddings.training.tables import zeros

_EPOCHS = 5
_EPOCHS_FOR_A_COST = 2  # in a trial, where each goes on from the one before
_OTHERS_FOR_A_TEXT, _FEWEST_OTHERS = 4, 10_000


class Margins:
    def __init__(self, data: TrainingSet) -> None:
        self._data = data
        # A wide block takes about as long as two narrow ones.
        count, first, self._widths = data.label_count, 0, {}
        while first < count:
            self._widths[first] = WIDE if count - first > 2 * NARROW else NARROW
            first += self._widths[first]
        self.bytes_each = 4 * self._widths[0] * (data.examples.column_count + data.examples.text_count)

    def trials(self, fold: Fold, costs: Sequence[float], scores: np.ndarray) -> list[Iterator[str]]:
        """Works that fill `scores` by cost, held-out text and label. The costs ascend."""
        return [self._try(first, fold, costs, scores) for first in self._widths]

    def learning(self, cost: float, found: dict[int, Cells]) -> list[Iterator[str]]:
        """Works that put each block's weights into `found`, under its first label."""
        return [self._learn(first, cost, found) for first in self._widths]

    def _try(self, first: int, fold: Fold, costs: Sequence[float], scores: np.ndarray) -> Iterator[str]:
        block, entries = self._new_block(first), self._data.new_entries()
        products = np.empty((len(fold.held_out), self._widths[first]), np.float32)
        epochs = self._epochs(first, fold.learned)
        for cost, own in zip(costs, scores[:, :, first : first + self._widths[first]], strict=True):
            yield from self._descend(block, itertools.islice(epochs, _EPOCHS_FOR_A_COST), cost, entries)
            multiply(self._data.examples, fold.held_out, block.table, entries, products)
            own[:] = products[:, : own.shape[1]]

    def _learn(self, first: int, cost: float, found: dict[int, Cells]) -> Iterator[str]:
        data, block = self._data, self._new_block(first)
        epochs = itertools.islice(self._epochs(first, data.texts), _EPOCHS)
        yield from self._descend(block, epochs, cost, data.new_entries())
        count = min(self._widths[first], data.label_count - first)
        budget = weight_budget(data.label_count) * count // data.label_count
        cells = largest_cells(
            np.arange(len(block.table)), lambda rows: block.table.take(rows, axis=0)[:, :count], budget
        )
        found[first] = cells._replace(labels=cells.labels + first)

    def _new_block(self, first: int) -> Block:
        examples, width = self._data.examples, self._widths[first]
        table, duals = zeros(examples.column_count, width), zeros(examples.text_count, width)
        return Block(first, table, duals, np.zeros(width, np.float32), np.zeros(width, np.float32))

    def _epochs(self, first: int, texts: np.ndarray) -> Iterator[np.ndarray]:
        """Each has the texts with a label of this block, and some others. Those take turns if they are many.

        So the time grows with the texts, and hardly with the labels.
        """
        labels, random = self._data.labels, np.random.default_rng(self._data.seed)
        is_in_block = (labels.words >= first) & (labels.words < first + self._widths[first])
        is_own = np.diff(offsets_of(is_in_block)[labels.starts])[texts] > 0
        own, others = texts[is_own], random.permutation(texts[~is_own])
        count = min(len(others), max(_FEWEST_OTHERS, _OTHERS_FOR_A_TEXT * len(own)))
        for epoch in itertools.count():
            places = np.arange(epoch * count, (epoch + 1) * count) % max(1, len(others))
            yield random.permutation(np.append(own, others[places]))

    def _descend(
        self, block: Block, epochs: Iterable[np.ndarray], cost: float, entries: Entries
    ) -> Iterator[str]:
        data = self._data
        for texts in epochs:
            for job in data.jobs(texts):
                yield f"the labels from number {block.first:,}"
                descend(data.examples, data.labels, data.squares, job, cost, block, entries)
