"""From a problem to its weights: settings are tried on held-out texts, and then all texts are learned."""

import logging
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from embeddings.kernels.score.bags import Bags
from embeddings.training.classifier.calibration import USUAL_SLOPE, Link, calibrated
from embeddings.training.classifier.factored import Factored, try_factored
from embeddings.training.classifier.margins import Margins
from embeddings.training.classifier.problem import Problem, Runner, Split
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


def choose(problem: Problem, runner: Runner, cost: float | None, may_factor: bool) -> Choice:
    """A `cost` that is given is kept. The probabilities are calibrated all the same."""
    splits = _splits(problem)
    held_out = np.concatenate([split.held_out for split in splits])
    truth = problem.truth(held_out)
    if len(held_out) < _FEWEST_HELD_OUT or not truth.any():
        link = Link([], [USUAL_SLOPE], threshold=None if problem.task == "one" else 0.5)
        return Choice(cost or _USUAL_COST, 0.0, 0, None, link)

    logger.info("Trying settings on %s held-out texts.", f"{len(held_out):,}")
    # A given cost is tried twice over, which takes it about as far as the way up from lower ones does.
    costs, margins = (cost, cost) if cost else _COSTS, Margins(problem)
    scores = np.empty((len(costs), *truth.shape), np.float32)
    factored = np.empty(truth.shape, np.float32) if may_factor and _suits_factoring(problem) else None
    works: list[Iterator[str]] = []
    start = 0
    for split in splits:
        own = slice(start, start := start + len(split.held_out))
        if factored is not None:
            works.insert(0, try_factored(problem, split, factored[own]))  # the longest first
        works += margins.trials(split, costs, scores[:, own])
    runner.run(works, margins.bytes_each)

    def tried(cost: float, factored_weight: float, scores: np.ndarray) -> tuple[float, Choice]:
        link, loss = calibrated(scores, truth, problem.task)
        return loss, Choice(cost, factored_weight, len(truth), accuracy(scores, truth), link)

    by_cost = dict(zip(costs, scores, strict=True))
    loss, best = min(tried(cost, 0.0, own) for cost, own in by_cost.items())
    if factored is None:
        return best
    mixed = (tried(best.cost, weight, by_cost[best.cost] + weight * factored) for weight in _FACTORED_WEIGHTS)
    return min((loss, best), *mixed)[1]


def learn(problem: Problem, runner: Runner, choice: Choice) -> Bags:
    """The weights. The factored model is linear too, so it is multiplied out and added to them."""
    margins, columns = Margins(problem), problem.examples.column_count
    found: dict[int, Cells] = {}
    factored = Factored(problem) if choice.factored_weight else None
    works = [factored.learn(problem.texts)] if factored else []
    runner.run(works + margins.learning(choice.cost, found), margins.bytes_each)
    weights = as_weights([found[first] for first in sorted(found)], columns)
    if factored is None:
        return weights
    outputs = choice.factored_weight * factored.outputs.T
    return plus_product(weights, np.arange(columns), factored.rows, outputs)


def accuracy(scores: np.ndarray, truth: np.ndarray) -> float:
    """Precision at 1, of the texts that have a label."""
    return float(truth[np.arange(len(truth)), scores.argmax(axis=1)].sum() / truth.any(axis=1).sum())


def _suits_factoring(problem: Problem) -> bool:
    is_small = len(problem.texts) <= _MOST_FACTORED_TEXTS and problem.label_count <= _MOST_FACTORED_LABELS
    return is_small and problem.task == "one"


def _splits(problem: Problem) -> list[Split]:
    """Each holds out an even share of every label. A label's only text is never held out."""
    random, labels = np.random.default_rng(problem.seed), problem.labels
    texts = random.permutation(problem.texts)[:_TRIAL_TEXTS]
    firsts = np.where(np.diff(labels.starts), np.append(labels.words, 0)[labels.starts[:-1]], -1)[texts]
    order = np.argsort(firsts, kind="stable")
    if problem.task == "one":
        order = order[np.bincount(firsts)[firsts[order]] > 1]
    most = min(_MOST_HELD_OUT, max(_HELD_OUT // 4, _HELD_OUT_SCORES // problem.label_count))
    step = max(_FOLDS, -(-len(order) // most))
    splits: list[Split] = []
    while len(splits) < _FOLDS and sum(len(split.held_out) for split in splits) < min(most, _HELD_OUT) - step:
        held = order[len(splits) :: step]
        splits.append(Split(np.delete(texts, held), texts[held]))
    return splits
