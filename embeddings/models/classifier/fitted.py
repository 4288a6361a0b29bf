"""All that a classifier has learned, and its answers. It never changes, so any threads may share it."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from embeddings._types import Key
from embeddings.corpus.arrays import distinct_in_order
from embeddings.corpus.encoder import ReadPlan
from embeddings.corpus.lexicon import Tags, whole_documents
from embeddings.kernels.classify.examples import Entries, add_scores
from embeddings.kernels.score.bags import Bags
from embeddings.models.classifier.features import Features
from embeddings.scoring.dense.targets import Label
from embeddings.scoring.threads import begin
from embeddings.text import Pipeline
from embeddings.training.classifier.calibration import Link
from embeddings.training.classifier.training_set import Task

_SCORES_AT_ONCE = 1 << 22
_TOKENS_FOR_A_THREAD = 1 << 12

Answers = tuple[list[Tags] | None, np.ndarray]  # some texts' tags, and their probabilities


@dataclass(frozen=True, eq=False)
class Fitted:
    pipeline: Pipeline
    features: Features
    weights: Bags  # the labels of each feature, and lastly of the bias
    link: Link
    classes: list[Label]
    task: Task
    commonest: int  # the number of the label that most texts had
    is_indicator: bool  # whether the labels came as a matrix of 0 and 1, as predictions then go
    full_coverage: float  # a text with less is trusted less
    report: dict[str, Any]  # how the settings were chosen

    def answers(self, plan: ReadPlan) -> Iterator[Answers]:
        """A text with nothing known gets a row of NaN. A large batch is scored as the next is read."""
        lexicon, step = plan.scanner.lexicon, max(1, _SCORES_AT_ONCE // len(self.classes))
        pending = None
        for rest in whole_documents(plan.pieces(), lexicon):
            while len(rest.ends):
                piece, rest = rest.split(min(step, len(rest.ends)))
                used, ids = distinct_in_order(piece.ids)
                words = [lexicon.keys[id] for id in used.tolist()]
                work = functools.partial(self._answers, piece.tags, words, ids.astype(np.int32), piece.ends)
                earlier, pending = pending, begin(work) if len(ids) >= _TOKENS_FOR_A_THREAD else None
                yield from (each() for each in (earlier, None if pending else work) if each)
        if pending:
            yield pending()

    def given(self, probabilities: np.ndarray) -> np.ndarray:
        """Whether each text is given each label."""
        if self.link.threshold is None:
            return best_labels(probabilities)
        passed = probabilities >= self.link.threshold
        return passed if self.task == "any" else passed | best_labels(probabilities)

    def _answers(
        self, tags: list[Tags] | None, words: Sequence[Key], ids: np.ndarray, ends: np.ndarray
    ) -> Answers:
        examples, coverages = self.features.examples(words, [(ids, ends)])
        scores = np.zeros((len(ends), len(self.classes)), np.float32)
        add_scores(examples, self.weights, Entries.for_any_of(examples), scores)
        # A few known n-grams are no evidence, though the bias alone may be sure of the commonest label.
        trust = np.minimum(1, coverages / np.float32(self.full_coverage))[:, None] ** 2
        probabilities = trust * self.link.probabilities(scores) + (1 - trust) * self.blind_probability
        probabilities[coverages == 0] = np.nan
        return tags, probabilities

    @property
    def blind_probability(self) -> float:
        """Of each label, for a text of which nothing is known."""
        return 1 / len(self.classes) if self.task == "one" else 0.0


def best_labels(probabilities: np.ndarray) -> np.ndarray:
    """Flags for each text's likeliest label. A row of NaN has none."""
    best = np.zeros(probabilities.shape, bool)
    best[np.arange(len(best)), probabilities.argmax(axis=1)] = ~np.isnan(probabilities[:, 0])
    return best


def listed_labels(
    probabilities: np.ndarray, given: np.ndarray, classes: Sequence[Label]
) -> list[list[Label]]:
    """Each text's given labels, the likeliest first."""
    texts, numbers = np.nonzero(given)
    labels = iter(numbers[np.lexsort((-probabilities[texts, numbers], texts))].tolist())
    return [[classes[next(labels)] for _ in range(count)] for count in given.sum(axis=1).tolist()]
