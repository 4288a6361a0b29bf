"""Character n-grams, hashed into buckets exactly as fastText hashes them (Bojanowski et al., 2017)."""

import numpy as np

from embeddings.kernels.compiler import helper, kernel

_FNV_OFFSET = 2166136261
_FNV_PRIME = 16777619


@helper
def _continues_character(byte: int) -> bool:
    return byte & 0xC0 == 0x80


@kernel
def hash_ngrams(
    text: np.ndarray,
    offsets: np.ndarray,
    min_n: int,
    max_n: int,
    bucket: int,
    starts: np.ndarray,
    rows: np.ndarray,
) -> None:
    """Fill `starts` and `rows` with each word's buckets. Given an empty `rows`, only count them.

    `text` holds the words in UTF-8, each between < and >, and `offsets` says where each begins.
    """
    count = 0
    for word in range(len(offsets) - 1):
        starts[word] = count
        begin, end = offsets[word], offsets[word + 1]
        for first in range(begin, end):
            if _continues_character(text[first]):
                continue
            state, length = _FNV_OFFSET, 0
            for at in range(first, end):
                # fastText reads bytes as signed, so those of non-ASCII letters are sign-extended.
                state = ((state ^ int(np.int64(np.int8(text[at])))) * _FNV_PRIME) & 0xFFFFFFFF
                if at + 1 < end and _continues_character(text[at + 1]):
                    continue
                length += 1
                if length > max_n:
                    break
                is_lone_bracket = length == 1 and (first == begin or at + 1 == end)
                if length >= min_n and not is_lone_bracket:
                    if len(rows):
                        rows[count] = state % bucket
                    count += 1
    starts[len(offsets) - 1] = count


@kernel
def add_ngram_vectors(ngrams: np.ndarray, starts: np.ndarray, rows: np.ndarray, sums: np.ndarray) -> None:
    """Add to each row of `sums` the vectors of that word's n-grams."""
    for word in range(len(sums)):
        for at in range(starts[word], starts[word + 1]):
            row = rows[at]
            for column in range(sums.shape[1]):
                sums[word, column] += ngrams[row, column]
