"""Trying settings on held-out texts, and then learning the weights from all texts."""

import logging
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from embeddings.kernels.score.bags import Bags
from embeddings.training.classifier.calibration import USUAL_SLOPE, Link, calibrated
from embeddings.training.classifier.factored import Factored, try_factored
from embeddings.training.classifier.margins import Margins
from embeddings.training.classifier.training_set import Fold, Runner, TrainingSet
from embeddings.training.classifier.weights import Cells, as_weights, plus_product

logger = logging.getLogger(__name__)

_COSTS, _USUAL_COST = (0.1, 0.3, 1.0, 3.0), 1.0
_FACTORED_WEIGHTS = 0.1, 0.3  # of its logits, beside the SVM's scores
_FOLDS = 5
_HELD_OUT = 2000  # more folds are tried until there are so many
_FEWEST_HELD_OUT, _MOST_HELD_OUT = 10, 5000
_HELD_OUT_SCORES = 1 << 22  # fewer texts are held out where there are many labels
_TRIAL_TEXTS = 200_000
# The factored model trains on one thread, and it is where texts are few that labels gain by sharing.
_MOST_FACTORED_TEXTS, _MOST_FACTORED_LABELS = 100_000, 512


class Choice(NamedTuple):
    cost: float
    factored_weight: float
    held_out_texts: int
    held_out_accuracy: float | None
    link: Link


def choose(data: TrainingSet, runner: Runner, cost: float | None, may_factor: bool) -> Choice:
    """A `cost` that is given is kept. The probabilities are calibrated all the same."""
    folds = _folds(data)
    held_out = np.concatenate([fold.held_out for fold in folds])
    truth = data.truth(held_out)
    if len(held_out) < _FEWEST_HELD_OUT or not truth.any():
        link = Link([], [USUAL_SLOPE], threshold=None if data.task == "one" else 0.5)
        return Choice(cost or _USUAL_COST, 0.0, 0, None, link)

    logger.info("Trying settings on %s held-out texts.", f"{len(held_out):,}")
    # A given cost is tried twice over, which takes it about as far as the way up from lower ones does.
    costs, margins = (cost, cost) if cost else _COSTS, Margins(data)
    scores = np.empty((len(costs), *truth.shape), np.float32)
    factored = np.empty(truth.shape, np.float32) if may_factor and _suits_factoring(data) else None
    works: list[Iterator[str]] = []
    start = 0
    for fold in folds:
        own = slice(start, start := start + len(fold.held_out))
        if factored is not None:
            works.insert(0, try_factored(data, fold, factored[own]))  # the longest first
        works += margins.trials(fold, costs, scores[:, own])
    runner.run(works, margins.bytes_each)

    def tried(cost: float, factored_weight: float, scores: np.ndarray) -> tuple[float, Choice]:
        link, loss = calibrated(scores, truth, data.task)
        return loss, Choice(cost, factored_weight, len(truth), accuracy(scores, truth), link)

    by_cost = dict(zip(costs, scores, strict=True))
    loss, best = min(tried(cost, 0.0, own) for cost, own in by_cost.items())
    if factored is None:
        return best
    mixed = (tried(best.cost, weight, by_cost[best.cost] + weight * factored) for weight in _FACTORED_WEIGHTS)
    return min((loss, best), *mixed)[1]


def learn(data: TrainingSet, runner: Runner, choice: Choice) -> Bags:
    """The weights. The factored model is linear too, so it is multiplied out and added to them."""
    margins, columns = Margins(data), data.examples.column_count
    found: dict[int, Cells] = {}
    factored = Factored(data) if choice.factored_weight else None
    works = [factored.learn(data.texts)] if factored else []
    runner.run(works + margins.learning(choice.cost, found), margins.bytes_each)
    weights = as_weights([found[first] for first in sorted(found)], columns)
    if factored is None:
        return weights
    outputs = choice.factored_weight * factored.outputs.T
    return plus_product(weights, np.arange(columns), factored.rows, outputs)


def accuracy(scores: np.ndarray, truth: np.ndarray) -> float:
    """Precision at 1, of the texts that have a label."""
    return float(truth[np.arange(len(truth)), scores.argmax(axis=1)].sum() / truth.any(axis=1).sum())


def _suits_factoring(data: TrainingSet) -> bool:
    is_small = len(data.texts) <= _MOST_FACTORED_TEXTS and data.label_count <= _MOST_FACTORED_LABELS
    return is_small and data.task == "one"


def _folds(data: TrainingSet) -> list[Fold]:
    """Each holds out an even share of every label. A label's only text is never held out."""
    random, labels = np.random.default_rng(data.seed), data.labels
    texts = random.permutation(data.texts)[:_TRIAL_TEXTS]
    firsts = np.where(np.diff(labels.starts), np.append(labels.words, 0)[labels.starts[:-1]], -1)[texts]
    order = np.argsort(firsts, kind="stable")
    if data.task == "one":
        order = order[np.bincount(firsts)[firsts[order]] > 1]
    most = min(_MOST_HELD_OUT, max(_HELD_OUT // 4, _HELD_OUT_SCORES // data.label_count))
    step = max(_FOLDS, -(-len(order) // most))
    folds: list[Fold] = []
    while len(folds) < _FOLDS and sum(len(fold.held_out) for fold in folds) < min(most, _HELD_OUT) - step:
        held = order[len(folds) :: step]
        folds.append(Fold(np.delete(texts, held), texts[held]))
    return folds
