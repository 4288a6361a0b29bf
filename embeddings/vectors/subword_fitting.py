"""Subwords after training: rows of n-grams are fitted to finished vectors, and mixed back into them.

It passes over the vocabulary and not the corpus, so it costs the same for any amount of text. The result
has fastText's form, in which a word's own row makes up the difference between its n-grams and its vector.
"""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from embeddings._system import require_memory
from embeddings._types import Key
from embeddings.kernels.spelling.ridge import NgramDesign, step_words
from embeddings.kernels.text.ngrams import add_ngram_vectors
from embeddings.scoring.neighbours.cosines import lengths, unit
from embeddings.training.tables import blocks, zeros
from embeddings.vectors.lazy_tables import Table
from embeddings.vectors.spelling import is_id
from embeddings.vectors.subword_storage import ngram_rows

logger = logging.getLogger(__name__)

MIN_N, MAX_N = 3, 6
_BUCKETS_FOR_A_WORD, _MOST_BUCKETS = 4, 2_000_000  # words share about two n-grams each
_MOST_FITTED = _MOST_BUCKETS // _BUCKETS_FOR_A_WORD  # rarer words add little but time
_HALF_TRUSTED = 8  # a word with so many times the median count has half the most weight
_PASSES = 3  # without the held-out words, and again with them
_STEPPED_NUMBERS = 1 << 20  # in one call of the kernel, so that Ctrl-C need not wait
_SAMPLE = 5000  # words that are held out, or that show the vectors' main directions
_FEWEST_HELD_OUT = 10


class SubwordTables(NamedTuple):
    """As FastTextKeyedVectors names them."""

    vectors: np.ndarray
    vectors_vocab: np.ndarray
    vectors_ngrams: np.ndarray


def buckets_for(words: int) -> int:
    return min(_MOST_BUCKETS, _BUCKETS_FOR_A_WORD * words)


def require_room(words: int, size: int) -> None:
    needed = 4 * size * (buckets_for(words) + 2 * words + 2 * min(words, _MOST_FITTED))
    require_memory(needed, f"Subwords for {words:,} words by {size:,} dimensions", "Keep fewer words.")


def fit_subwords(
    keys: Sequence[Key], vectors: Table, counts: np.ndarray, mix: float | None = None
) -> SubwordTables:
    """Each vector keeps its length, and turns towards what its spelling predicts, by `mix` if it is given."""
    (count, size), buckets = vectors.shape, buckets_for(len(keys))
    require_room(count, size)
    table, are_ids = zeros(buckets, size), np.fromiter(map(is_id, keys), bool, count)
    frequent = np.sort(np.argsort(-counts, kind="stable")[:_MOST_FITTED])
    fit = _NgramFit([keys[row] for row in frequent.tolist()], vectors[frequent], counts[frequent], table)
    mixes = fit.mixes(are_ids[frequent])
    if mix is None:
        logger.info("Mixed spelling into words by %.2f, and into keys with digits by %.2f.", *mixes)
    mix_by_key = np.where(are_ids, mixes[1], mixes[0]) if mix is None else np.full(count, mix)
    return fit.mixed_into(keys, vectors, mix_by_key.astype(np.float32)[:, None])


class _NgramFit:
    """Predicts a word's direction, less the mean of all, from the n-grams that it shares with others."""

    def __init__(self, keys: list[Key], vectors: np.ndarray, counts: np.ndarray, table: np.ndarray) -> None:
        vectors = np.nan_to_num(np.asarray(vectors, np.float32), posinf=0, neginf=0)
        self._table, self._usable = table, np.flatnonzero(vectors.any(axis=1))
        self._length = np.median(lengths(vectors)[self._usable]) if len(self._usable) else 0
        directions = unit(vectors)
        self._mean = (directions.sum(axis=0, dtype=float) / max(1, len(self._usable))).astype(np.float32)
        directions[self._usable] -= self._mean
        self._targets = _flattened(directions)
        # A rare word's vector is noisy, so it has less say.
        counts = np.maximum(counts, 1).astype(float)
        self._weights = counts / (counts + _HALF_TRUSTED * np.median(counts))
        self._design = _design(keys, len(table), self._weights.mean() / self._weights)
        self._duals, self._random = np.zeros_like(self._targets), np.random.default_rng(0)

    def mixes(self, are_ids: np.ndarray) -> list[float]:
        """Fit the table. Returns how far words, and ids, may be trusted to follow their spelling."""
        shuffled = self._random.permutation(self._usable)
        held_out, others = np.split(shuffled, [min(_SAMPLE, len(shuffled) // 5)])
        self._learn(others)
        predicted = np.zeros_like(self._targets)
        add_ngram_vectors(self._table, self._design.starts, self._design.rows, predicted)
        predicted *= self._design.scales[:, None]
        self._learn(shuffled)
        groups = held_out[~are_ids[held_out]], held_out[are_ids[held_out]]
        found = (
            _sure_correlation(predicted[each], self._targets[each], self._weights[each]) for each in groups
        )
        return list(map(_mix_for, found))

    def mixed_into(self, keys: Sequence[Key], vectors: Table, mixes: np.ndarray) -> SubwordTables:
        """This uses up the fit, whose table becomes that of the result."""
        table, mean, scales = self._table, self._mean, self._design.scales
        del self._targets, self._duals
        # An unseen word gets the mean of its rows. For a word of the usual length, that is its prediction.
        stretch = np.float32(self._length / np.median(scales))
        shift = np.float32(self._length) * mean
        mixed, own = np.empty(vectors.shape, np.float32), np.empty(vectors.shape, np.float32)
        for block in blocks(mixed):
            starts, rows = ngram_rows(keys[block], MIN_N, MAX_N, len(table))
            given, sums = np.asarray(vectors[block], np.float32), np.zeros_like(mixed[block])
            add_ngram_vectors(table, starts, rows, sums)
            ngrams = np.diff(starts).astype(np.float32)[:, None]
            spelled = sums / np.sqrt(np.maximum(ngrams, 1)) + mean
            turned = unit(unit(given) + mixes[block] * spelled) * lengths(given)[:, None]
            mixed[block] = np.where((mixes[block] > 0) & (ngrams > 0), turned, given)
            own[block] = (ngrams + 1) * mixed[block] - (stretch * sums + ngrams * shift)
        table *= stretch
        table += shift
        return SubwordTables(mixed, own, table)

    def _learn(self, words: np.ndarray) -> None:
        step = max(1, _STEPPED_NUMBERS // self._table.shape[1])
        for _ in range(_PASSES):
            order = self._random.permutation(words)
            for start in range(0, len(order), step):
                step_words(self._design, order[start : start + step], self._targets, self._duals, self._table)


def _design(keys: list[Key], buckets: int, penalties: np.ndarray) -> NgramDesign:
    """An n-gram that only one word has is left out: it would learn that word by heart."""
    starts, hashes = ngram_rows(keys, MIN_N, MAX_N, 2**31 - 1)
    _, places, uses = np.unique(hashes, return_inverse=True, return_counts=True)
    owners = np.repeat(np.arange(len(keys)), np.diff(starts))
    pairs = np.sort((owners * buckets + ngram_rows(keys, MIN_N, MAX_N, buckets)[1])[uses[places] > 1])
    owners, rows = np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], buckets)
    return NgramDesign(
        np.searchsorted(owners, np.arange(len(keys) + 1)),
        rows.astype(np.int32),
        (np.maximum(np.diff(starts), 1) ** -0.5).astype(np.float32),
        penalties.astype(np.float32),
    )


def _flattened(targets: np.ndarray) -> np.ndarray:
    """With their main directions played down. Those are easy to predict, and say little of a word."""
    with threadpool_limits(1):  # or the bits would vary with the threads
        _, spreads, axes = np.linalg.svd(targets[:: 1 + len(targets) // _SAMPLE], full_matrices=False)
        if not spreads.any():
            return targets
        relative = np.maximum(spreads / np.sqrt(np.mean(spreads**2)), 0.25)
        for block in blocks(targets):
            targets[block] += (targets[block] @ axes.T * (relative**-0.5 - 1)) @ axes
    return targets


def _sure_correlation(predicted: np.ndarray, true: np.ndarray, weights: np.ndarray) -> float:
    """Pearson's, over all dimensions, less three standard errors. So chance alone gives 0."""
    if len(weights) < _FEWEST_HELD_OUT:
        return 0.0
    predicted, true = (
        (each - np.average(each, axis=0, weights=weights)) * np.sqrt(weights)[:, None]
        for each in (predicted, true)
    )
    products, most = (predicted * true).sum(axis=1), np.sqrt((predicted**2).sum() * (true**2).sum())
    sure = products.sum() - 3 * products.std() * np.sqrt(len(products))
    return float(sure / most) if sure > 0 else 0.0


def _mix_for(correlation: float) -> float:
    """Beyond about 1.1, spelling crowds out meaning.

    Vectors that it predicts very well, such as those of fastText's .vec files, hold it already.
    """
    return min(3 * correlation, 1.1, 1.8 * (1 - correlation))
