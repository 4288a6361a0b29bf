"""The kernels that predict: a quick one for texts, and one that rounds as fastText does."""

import math
from typing import NamedTuple

import numpy as np

from embeddings.kernels.fasttext.labels import LabelLayer, LabelRoom, rank
from embeddings.kernels.fasttext.machine import kernel
from embeddings.kernels.fasttext.sums import BlockRoom, Memo, sum_text
from embeddings.kernels.fasttext.tokens import Dictionary, TextRoom

NO_ROWS, IN_DOUBT = -1, -2  # in place of a text's number of labels


class Weights(NamedTuple):
    table: np.ndarray  # the input matrix
    is_logits: bool  # whether the output layer has been multiplied into it
    layer: LabelLayer


class Workspace(NamedTuple):
    """All that a thread writes to, but for its results."""

    memo: Memo
    text_room: TextRoom
    block_room: BlockRoom
    label_room: LabelRoom
    mean: np.ndarray


class Predictions(NamedTuple):
    found: np.ndarray  # how many labels each text has
    labels: np.ndarray  # a row for each text
    probabilities: np.ndarray


@kernel
def predict_texts(
    dictionary: Dictionary,
    weights: Weights,
    space: Workspace,
    data: bytes,
    starts: np.ndarray,
    k: int,
    threshold: float,
    out: Predictions,
) -> int:
    """Returns how many texts are in doubt: those for which the order of the additions may matter."""
    memo, text_room, block_room, label_room, mean = space
    doubts = 0
    for text in range(len(starts) - 1):
        count, error = sum_text(
            dictionary, weights.table, memo, text_room, block_room, data, starts[text], starts[text + 1], mean
        )
        if not count:
            out.found[text] = NO_ROWS
            continue
        for column in range(len(mean)):
            mean[column] *= np.float32(1 / count)
        found, is_certain = rank(
            weights.layer,
            mean,
            weights.is_logits,
            error,
            k,
            threshold,
            label_room,
            out.labels[text],
            out.probabilities[text],
        )
        out.found[text] = found if is_certain else IN_DOUBT
        doubts += not is_certain
    return doubts


@kernel
def predict_from_mean(
    layer: LabelLayer,
    mean: np.ndarray,
    logits: np.ndarray,
    room: LabelRoom,
    k: int,
    threshold: float,
    labels: np.ndarray,
    probabilities: np.ndarray,
) -> int:
    """Returns the number of labels, or IN_DOUBT if a logit is not finite."""
    for row in range(len(logits)):
        total = np.float32(0)
        for column in range(len(mean)):
            total += layer.weights[row, column] * mean[column]
        logits[row] = total * layer.norms[row]
        if not math.isfinite(logits[row]):
            return IN_DOUBT
    return rank(layer, logits, True, 0.0, k, threshold, room, labels, probabilities)[0]
