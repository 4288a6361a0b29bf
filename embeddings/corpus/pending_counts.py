"""The counts of words that are still too rare for a vocabulary, kept from one update to the next."""

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from embeddings._types import Key
from embeddings.corpus.truncation import by_falling_count
from embeddings.io.key_packing import pack_keys, unpack_keys


class PendingCounts(NamedTuple):
    """Never changed, so that a model takes new counts in one step with its new words.

    An update adds a layer instead of copying all. A later layer overrides an earlier, where 0 says that the
    word has left. Layers of like size are merged, so there are few, and a word is seldom copied.
    """

    layers: tuple[dict[Key, int], ...] = ()  # each in the order in which its words would be dropped
    size: int = 0

    def counts_of(self, keys: Sequence[Key]) -> np.ndarray:
        counts = [0] * len(keys)
        for layer in self.layers:
            counts = list(map(layer.get, keys, counts))
        return np.array(counts, np.int64)

    def after(self, keys: Sequence[Key], counts: np.ndarray, most: int) -> "PendingCounts":
        """With the words of an update at these counts. Those at 0 leave.

        Beyond `most` words, only three quarters of that stay, so that dropping is rare. The words that have
        not been seen for the most updates go first, and of those the rarest. To go by counts alone would
        let words that have stopped coming keep out all newcomers.
        """
        before = self.counts_of(keys)
        rows = by_falling_count(keys, counts, np.flatnonzero(counts | before))[::-1]
        size = self.size + int(np.count_nonzero(counts)) - int(np.count_nonzero(before))
        news = dict(zip([keys[row] for row in rows.tolist()], counts[rows].tolist(), strict=True))
        layers = [*self.layers, news]
        if size > most:
            size, merged = most - most // 4, _merged(layers, is_all=True)
            layers = [dict(itertools.islice(merged.items(), len(merged) - size, None))]
        while len(layers) > 1 and len(layers[-2]) <= 2 * len(layers[-1]):
            layers[-2:] = [_merged(layers[-2:], is_all=len(layers) == 2)]
        return PendingCounts(tuple(layers), size)

    def to_tensors(self) -> dict[str, np.ndarray]:
        merged = _merged(self.layers, is_all=True)
        counts = np.fromiter(merged.values(), np.int64, len(merged))
        return pack_keys("waiting.keys", list(merged)) | {"waiting.counts": counts}

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, np.ndarray]) -> "PendingCounts":
        keys, counts = unpack_keys("waiting.keys", tensors), tensors["waiting.counts"].tolist()
        return cls((dict(zip(keys, counts, strict=True)),), len(counts))


def _merged(layers: Sequence[dict[Key, int]], is_all: bool) -> dict[Key, int]:
    """With no layer beneath them, a 0 has nothing left to override."""
    merged: dict[Key, int] = {}
    for layer in layers:
        for key in layer.keys() & merged.keys():  # it moves to the end
            del merged[key]
        merged.update(layer)
    return {key: count for key, count in merged.items() if count} if is_all else merged
