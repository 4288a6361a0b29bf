"""The 32-bit keys of words and word pairs, and finding keys in a sorted list."""

import numpy as np

from embeddings.kernels.compiler import helper, kernel
from embeddings.kernels.score.bags import Bags

# These numbers are part of the file format.
_MULTIPLIER, _HALF = np.uint64(0x2545F4914F6CDD1D), np.uint64(32)
_EDGE = np.uint64(1)  # the code of what stands before a text's first word and after its last


@helper
def _mixed(code: np.uint64) -> np.uint64:
    """The low bits of a product depend on few of its factor's, so the high ones are folded in."""
    code *= _MULTIPLIER
    return code ^ (code >> _HALF)


@kernel(_nrt=False)
def hash_words(text: np.ndarray, offsets: np.ndarray, codes: np.ndarray) -> None:
    """Fill `codes` with 64 bits for each word. The low 32 are its key."""
    for word in range(len(codes)):
        code = _EDGE
        for place in range(offsets[word], offsets[word + 1]):
            code = _mixed(code + np.uint64(text[place]))
        codes[word] = code


@kernel(_nrt=False)
def hash_pairs(ids: np.ndarray, ends: np.ndarray, codes: np.ndarray, keys: np.ndarray) -> None:
    """Fill `keys` with the pairs of all texts. With its edges, one of n > 0 words has n + 1."""
    filled = start = 0
    for end in ends:
        before = _EDGE
        for place in range(start, end + (end > start)):
            code = codes[ids[place]] if place < end else _EDGE
            keys[filled], before = _mixed(_mixed(before) + code), code
            filled += 1
        start = end


@kernel(_nrt=False)
def count_keys(keys: np.ndarray, ends: np.ndarray, latest: np.ndarray, bags: Bags) -> None:
    """Fill `bags` with each text's distinct keys.

    `latest` is a hash table of places in the bags, with a power of two of slots and room for any text's keys.
    It begins as -1. Places from earlier texts count as free, so it is never cleared.
    """
    filled = start = 0
    mask = len(latest) - 1
    for text in range(len(ends)):
        for key in keys[start : ends[text]]:
            slot = np.int64(key) & mask
            while latest[slot] >= bags.starts[text] and bags.words[latest[slot]] != key:
                slot = (slot + 1) & mask
            if latest[slot] >= bags.starts[text]:
                bags.weights[latest[slot]] += 1
            else:
                latest[slot], bags.words[filled], bags.weights[filled] = filled, key, 1
                filled += 1
        bags.starts[text + 1], start = filled, ends[text]


@kernel(_nrt=False)
def find_keys(known: np.ndarray, directory: np.ndarray, wanted: np.ndarray, places: np.ndarray) -> None:
    """Fill `places` with where each wanted key stands among the known, or -1.

    The keys are cut into equal ranges, and `directory` says where each begins, and the last one ends.
    """
    ranges = len(directory) - 1
    for number in range(len(wanted)):
        key = wanted[number]
        span = (np.int64(key) * ranges) >> 32
        found = -1
        for place in range(directory[span], directory[span + 1]):
            if known[place] == key:
                found = place
        places[number] = found
