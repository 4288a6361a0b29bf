"""From a text's mean row to its best labels, with the probabilities that fastText reports.

fastText ranks labels by log(p + 1e-5), and reports the exponential of that.
"""

import math
from typing import NamedTuple

import numpy as np

from embeddings.kernels.fasttext.machine import helper

SOFTMAX, SIGMOIDS, TREE = 0, 1, 2
EVERY_LABEL = 0  # as k: each label's probability, in the labels' order

_SMOOTHING = 1e-5
# fastText reads sigmoids from a table, with 32 steps for each unit between -8 and 8.
_REACH, _STEPS = 8, 32
_GRID = np.arange(-_REACH * _STEPS, _REACH * _STEPS + 1) / _STEPS
_SIGMOIDS = (1 / (1 + np.exp(-_GRID).astype(np.float32).astype(np.float64))).astype(np.float32)
_TOLERANCE = 5e-5  # how far rounding may move a probability before the result is in doubt


class LabelLayer(NamedTuple):
    kind: int
    weights: np.ndarray  # a row for each label, or for each inner node of the tree
    norms: np.ndarray  # what each row is to be multiplied by
    children: np.ndarray  # of each inner node. Labels are numbered first, and the root last.


class LabelRoom(NamedTuple):
    """Scratch arrays, each one longer than the list of labels."""

    scores: np.ndarray  # float32: of each label, or of the nodes that are still to be visited
    nodes: np.ndarray
    best_scores: np.ndarray  # float32: a heap with the worst on top
    best_labels: np.ndarray


def label_room(label_count: int) -> LabelRoom:
    scores, best_scores = np.empty((2, label_count + 1), np.float32)
    nodes, best_labels = np.empty((2, label_count + 1), np.int64)
    return LabelRoom(scores, nodes, best_scores, best_labels)


@helper
def rank(
    layer: LabelLayer,
    mean: np.ndarray,
    is_logits: bool,
    error: float,
    k: int,
    threshold: float,
    room: LabelRoom,
    labels: np.ndarray,
    probabilities: np.ndarray,
) -> tuple[int, bool]:
    """Fill `labels` and `probabilities`. Returns their number, and whether rounding leaves them certain.

    With `is_logits`, `mean` has been through the output layer already. `error` is how far a logit may be
    from fastText's, for each unit of the largest one's size.
    """
    if layer.kind == TREE:
        found, is_certain = _walk_tree(layer, mean, is_logits, error, k, np.float32(threshold), room)
    else:
        scores, largest = room.scores[: len(layer.weights)], 0.0
        for label in range(len(scores)):
            scores[label] = _logit(layer, mean, is_logits, label)
            largest = max(largest, abs(scores[label]))
        error *= 1 + largest
        doubted = _softmax(scores, error) if layer.kind == SOFTMAX else _sigmoids(scores, error)
        found = _keep_best(scores, k, np.float32(threshold), room)
        is_full = k != EVERY_LABEL and found == k
        is_certain = doubted < (scores[room.best_labels[0]] if is_full else threshold)
    if k != EVERY_LABEL:
        for size in range(found, 1, -1):
            _move_worst_last(room, size)
    for place in range(found):
        labels[place], probabilities[place] = room.best_labels[place], math.exp(room.best_scores[place])
    return found, is_certain


@helper
def _logit(layer: LabelLayer, mean: np.ndarray, is_logits: bool, row: int) -> np.float32:
    return mean[row] if is_logits else _dot(layer.weights[row], mean) * layer.norms[row]


@helper(fastmath={"reassoc", "contract"})
def _dot(left: np.ndarray, right: np.ndarray) -> np.float32:
    total = np.float32(0)
    for column in range(len(left)):
        total += left[column] * right[column]
    return total


@helper
def _softmax(scores: np.ndarray, error: float) -> float:
    """Turn logits into probabilities. Returns the most that any label in doubt may reach."""
    highest, total = scores[0], np.float32(0)
    for score in scores:
        highest = max(highest, score)
    for label in range(len(scores)):
        scores[label] = math.exp(scores[label] - highest)
        total += scores[label]
    for label in range(len(scores)):
        scores[label] /= total
    best = 1 / total
    return -math.inf if error * best * (1 - best) < _TOLERANCE else math.inf


@helper
def _sigmoids(scores: np.ndarray, error: float) -> float:
    """As `_softmax`. Next to a step of the table, the least rounding moves a probability by up to 0.008."""
    doubted = -math.inf
    for label in range(len(scores)):
        logit = scores[label]
        least, most = _sigmoid(np.float32(logit - error)), _sigmoid(np.float32(logit + error))
        if most - least >= _TOLERANCE or not math.isfinite(logit):
            doubted = max(doubted, float(most) if math.isfinite(logit) else math.inf)
        scores[label] = _sigmoid(logit)
    return doubted


@helper
def _sigmoid(logit: np.float32) -> np.float32:
    if abs(logit) <= _REACH:
        return _SIGMOIDS[int((logit + np.float32(_REACH)) * _STEPS)]
    return np.float32(logit > 0)


@helper
def _keep_best(probabilities: np.ndarray, k: int, threshold: np.float32, room: LabelRoom) -> int:
    found, hopeless = 0, -1.0
    for label, probability in enumerate(probabilities):
        if probability < threshold or probability < hopeless:
            continue
        found = _offer(room, found, k, _smoothed_log(probability), label)
        if k != EVERY_LABEL and found == k:  # spares the logarithms of those that are clearly worse
            hopeless = 0.999 * (probabilities[room.best_labels[0]] + _SMOOTHING) - _SMOOTHING
    return found


@helper
def _walk_tree(
    layer: LabelLayer,
    mean: np.ndarray,
    is_logits: bool,
    error: float,
    k: int,
    threshold: np.float32,
    room: LabelRoom,
) -> tuple[int, bool]:
    """Depth first, leaving a branch once it is below the threshold or the worst of k labels."""
    label_count, floor = len(layer.children) + 1, _smoothed_log(threshold)
    room.nodes[0], room.scores[0] = 2 * label_count - 2, 0
    waiting, found, slope, largest = 1, 0, 0.0, 0.0
    while waiting:
        waiting -= 1
        node, score = room.nodes[waiting], room.scores[waiting]
        if score < floor or (k != EVERY_LABEL and found == k and score < room.best_scores[0]):
            continue
        if node < label_count:
            found = _offer(room, found, k, score, node)
            continue
        logit = _logit(layer, mean, is_logits, node - label_count)
        right = np.float32(1 / np.float64(np.float32(1) + math.exp(-logit)))
        slope += math.exp(score) * float(right * (1 - right))
        largest = max(largest, abs(logit))
        room.nodes[waiting + 1], room.nodes[waiting] = layer.children[node - label_count]
        room.scores[waiting] = score + _smoothed_log(right)
        room.scores[waiting + 1] = score + _smoothed_log(np.float32(1) - right)
        waiting += 2
    return found, slope * error * (1 + largest) < _TOLERANCE


@helper
def _smoothed_log(probability: np.float32) -> np.float32:
    return np.float32(math.log(probability + _SMOOTHING))


# Ties are common, since sigmoids come from a table. Their order follows from how a heap moves its items, so
# this one makes the moves of GNU's C++ library, with which fastText is built on Linux.


@helper
def _offer(room: LabelRoom, found: int, k: int, score: np.float32, label: int) -> int:
    """Returns how many labels are held now."""
    if k == EVERY_LABEL:
        room.best_scores[label], room.best_labels[label] = score, label
        return found + 1
    if found == k and score < room.best_scores[0]:
        return found
    _rise(room, found, score, label)
    if found < k:
        return found + 1
    _move_worst_last(room, found + 1)
    return found


@helper
def _rise(room: LabelRoom, hole: int, score: np.float32, label: int) -> None:
    scores, labels = room.best_scores, room.best_labels
    while hole and scores[(hole - 1) >> 1] > score:
        parent = (hole - 1) >> 1
        scores[hole], labels[hole] = scores[parent], labels[parent]
        hole = parent
    scores[hole], labels[hole] = score, label


@helper
def _move_worst_last(room: LabelRoom, size: int) -> None:
    """The hole at the top sinks to the bottom, and the item that was last rises from there."""
    scores, labels, last = room.best_scores, room.best_labels, size - 1
    score, label = scores[last], labels[last]
    scores[last], labels[last] = scores[0], labels[0]
    hole = 0
    while 2 * hole + 1 < last:
        child = 2 * hole + 1
        if child + 1 < last and scores[child + 1] <= scores[child]:
            child += 1
        scores[hole], labels[hole] = scores[child], labels[child]
        hole = child
    _rise(room, hole, score, label)
