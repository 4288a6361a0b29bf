"""Groups of near-identical texts."""

import math

import numpy as np

from embeddings.corpus.encoded import EncodedCorpus
from embeddings.kernels.text.duplicates import BANDS, Search, join_groups

LEAST_THRESHOLD, USUAL_THRESHOLD = 0.7, 0.8
_BAND_CHANCE = 0.07  # that two texts at the threshold agree in a band, so nine in ten agree in some
_MOST_IN_A_BAND = 4
_TEXTS_AT_ONCE = 4096


def duplicate_groups(corpus: EncodedCorpus, threshold: float) -> list[np.ndarray]:
    """The rows of each group, rising. The largest group comes first."""
    count, starts = corpus.document_count, corpus.sentence_starts[corpus.document_starts]
    kept_pairs = 2 * threshold - 1
    jaccard = min(0.9, kept_pairs / (2 - kept_pairs))
    in_a_band = min(_MOST_IN_A_BAND, int(math.log(_BAND_CHANCE) / math.log(jaccard)))
    search = Search(
        factors=np.random.default_rng(0).integers(2**32, size=BANDS * in_a_band, dtype=np.uint32)
        | np.uint32(1),
        least=np.zeros(BANDS * in_a_band, np.uint32),
        keys=np.zeros((count, BANDS + 1), np.uint32),
        latest=np.full((BANDS + 1, count), -1, np.int32),
        earlier=np.zeros((count, BANDS + 1), np.int32),
        tried_for=np.full(count, -1, np.int32),
        tallies=np.zeros(1 << max(22, (4 * int(np.diff(starts).max(initial=0))).bit_length()), np.int32),
    )
    leaders = np.zeros(count, np.int64)
    for first in range(0, count, _TEXTS_AT_ONCE):
        join_groups(corpus.ids, starts, first, min(count, first + _TEXTS_AT_ONCE), threshold, search, leaders)

    rows = np.flatnonzero(np.bincount(leaders, minlength=1)[leaders] > 1)
    rows = rows[np.argsort(leaders[rows], kind="stable")]
    groups = np.split(rows, np.flatnonzero(np.diff(leaders[rows])) + 1) if len(rows) else []
    return sorted(groups, key=len, reverse=True)
