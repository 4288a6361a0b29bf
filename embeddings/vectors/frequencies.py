"""How often each key occurs, as far as the vectors tell."""

import functools
import operator

import numpy as np

from embeddings._types import Key
from embeddings.vectors.storage import KeyedRows, storage_of

SOURCE_COUNT = "source_count"  # of a subset, whose "count" stands for its own order, as in gensim
_HEAD, _SAMPLE = 100, 1000  # keys at the start, and spread over all


def known_counts(wv: KeyedRows, length: int) -> np.ndarray | None:
    """The counts of the first keys, unless they fall one by one, and so merely stand for an order."""
    for name in ("count", SOURCE_COUNT):
        counts = np.ascontiguousarray(wv.expandos.get(name, ())[:length], np.int64)
        head = counts[:_HEAD]
        if len(counts) == length and not (np.diff(head[head > 0]) == -1).all():
            return counts
    return None


def likely_counts(wv: KeyedRows, length: int) -> np.ndarray:
    """Without counts, Zipf's law gives them where the keys are in order of frequency. Or all are equal."""
    if (counts := known_counts(wv, length)) is not None:
        return counts
    return (
        zipf_counts(length) if storage_of(wv).fact_of_keys(_fall_in_frequency) else np.ones(length, np.int64)
    )


@functools.lru_cache(maxsize=2)
def zipf_counts(length: int) -> np.ndarray:
    return (1 << 50) // np.arange(1, length + 1)


def _fall_in_frequency(keys: list[Key]) -> bool:
    """In every language the frequent words are the short ones. Sorted keys may begin with short ones too."""
    head = [str(key).lower() for key in keys[: min(_HEAD, len(keys) // 2)]]
    if len(head) < 2 or not 0.2 < np.mean(list(map(operator.lt, head, head[1:]))) < 0.8:
        return False
    lengths = np.array([len(str(key)) for key in keys[:: max(1, len(keys) // _SAMPLE)]])
    return bool(lengths.mean() - np.mean(list(map(len, head))) > 3 * lengths.std() / np.sqrt(len(head)))
