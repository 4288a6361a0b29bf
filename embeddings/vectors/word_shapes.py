"""The character 4-grams of a vocabulary. An encoder learns through them, and reads unseen words by them."""

import functools
from collections.abc import Sequence

import numpy as np

from embeddings._types import Key
from embeddings.kernels.score.spelling import find_alike
from embeddings.vectors.spelling import LONGEST_SPELLING, is_id
from embeddings.vectors.subword_storage import ngram_rows

_NGRAM_LENGTH, _HASHES = 4, 2**31 - 1
_LEAST_LIKENESS = 1 / 3
STAND_INS = np.dtype([("rows", np.int32, 4), ("shares", np.float32, 4)])  # of one word, the best first


class WordShapes:
    """`starts` are offsets into `hashes`, by word. Integers have no n-grams."""

    def __init__(self, words: Sequence[Key]) -> None:
        spelled = [word[:LONGEST_SPELLING] if isinstance(word, str) else word for word in words]
        self.starts, self.hashes = ngram_rows(spelled, _NGRAM_LENGTH, _NGRAM_LENGTH, _HASHES)

    def stand_ins(self, unseen: Sequence[Key], count: int) -> np.ndarray:
        """For each word, a few of the first `count` that are spelled like it, and the share of each.

        The shares add up to the best one's likeness, and so to 0 for a word like none.
        """
        new = WordShapes(["" if is_id(word) else word for word in unseen])
        lows, highs = (np.searchsorted(self._index, (new.hashes.astype(np.int64) + n) << 32) for n in (0, 1))
        found = np.zeros(len(unseen), STAND_INS)
        rows, likeness = found["rows"].copy(), found["shares"].copy()
        shared = np.zeros(count, np.int32)
        find_alike(self._index, self.starts, new.starts, lows, highs, shared, rows, likeness)
        votes = np.where(likeness >= _LEAST_LIKENESS, likeness**4, 0)  # so that a near twin decides alone
        found["rows"] = rows
        found["shares"] = likeness[:, :1] * votes / np.maximum(votes.sum(axis=1, keepdims=True), 1e-9)
        return found

    @functools.cached_property
    def _index(self) -> np.ndarray:
        """Each n-gram's hash, above the row of a word that has it, sorted and distinct."""
        owners = np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))
        pairs = np.sort(self.hashes.astype(np.int64) << 32 | owners)
        return pairs[np.diff(pairs, prepend=-1) > 0]
