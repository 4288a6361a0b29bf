"""What both of a classifier's learners are given, and how they are run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from embeddings._system import available_memory, require_memory
from embeddings.corpus.arrays import gather_lists
from embeddings.kernels.classify.examples import Entries, Examples, square_lengths
from embeddings.kernels.score.bags import Bags
from embeddings.training.workers import run_tasks

Task = Literal["one", "one or more", "any"]  # how many labels a text has
_WORDS_IN_A_JOB = 1 << 16
_WORKERS_BYTES = 1 << 31  # for the tables of all workers together, unless one needs more


class Fold(NamedTuple):
    """The numbers of texts."""

    learned: np.ndarray
    held_out: np.ndarray


@dataclass(frozen=True)
class Runner:
    workers: int
    stall_timeout: float | None

    def run(self, works: Sequence[Iterator[str]], bytes_each: int = 0) -> None:
        """Each work yields a name before each short job. None touches what another does."""
        require_memory(bytes_each, "Training this classifier", "Train on fewer texts.")
        room = min(_WORKERS_BYTES, (available_memory() or 2 * _WORKERS_BYTES) // 2)
        workers = max(1, min(self.workers, room // max(1, bytes_each)))
        run_tasks(len(works), lambda _, number: works[number], workers, self.stall_timeout)


class TrainingSet:
    def __init__(self, examples: Examples, labels: Bags, label_count: int, seed: int) -> None:
        """`labels` has a bag for each text."""
        self.examples, self.labels, self.label_count, self.seed = examples, labels, label_count, seed
        self.texts = np.flatnonzero(np.diff(examples.words.starts))  # an empty one teaches nothing
        counts = np.diff(labels.starts)
        self.task: Task = "any" if not counts.all() else "one or more" if counts.max() > 1 else "one"
        self.squares = np.zeros(examples.text_count, np.float32)
        self._entries = Entries.for_any_of(examples)
        self._job_size = max(1, _WORDS_IN_A_JOB * len(self.texts) // len(examples.words.words))
        dense = np.zeros(examples.column_count, np.float32)
        for texts in self.jobs(self.texts):
            square_lengths(examples, texts, self._entries, dense, self.squares)

    def new_entries(self) -> Entries:
        return Entries(*map(np.empty_like, self._entries))

    def jobs(self, texts: np.ndarray) -> Iterator[np.ndarray]:
        return (texts[start : start + self._job_size] for start in range(0, len(texts), self._job_size))

    def truth(self, texts: np.ndarray) -> np.ndarray:
        """Whether each of these texts has each label."""
        labels, starts = gather_lists(self.labels.words, self.labels.starts, texts)
        truth = np.zeros((len(texts), self.label_count), bool)
        truth[np.repeat(np.arange(len(texts)), np.diff(starts)), labels] = True
        return truth
