"""How many steps can be taken from one reading of the rows.

Such steps add up, with no new score to stop them. With n of them on the same two rows x and t, the score
settles only if n * rate * (|x|^2 + |t|^2) / 4 is under 2. Trained rows have squared lengths of up to about
40, which bounds n * rate.
"""

import math

import numpy as np
from numpy import uint64

from embeddings.kernels.compiler import helper

MOST_PILED_RATE = 0.1
LEAST_OVERLAP = 0.2  # different words of a window pile up too, as far as they point the same way
NEIGHBOURS = 4  # each word is compared with so many after it, to find how repetitive a span is


@helper(_nrt=False)
def repetition(words: np.ndarray, first: int, end: int) -> float:
    """The share of these words that a single one would need, to meet itself as often as they do."""
    same = 0
    for position in range(first, end - NEIGHBOURS):
        for distance in range(1, NEIGHBOURS + 1):
            same += words[uint64(position)] == words[uint64(position + distance)]
    for position in range(max(first, end - NEIGHBOURS), end):
        for other in range(position + 1, end):
            same += words[uint64(position)] == words[uint64(other)]
    return math.sqrt(same / (NEIGHBOURS * max(1, end - first)))


@helper(_nrt=False)
def steps_at_once(rate: float, overlap: float, most: int) -> int:
    """If `overlap` of each step falls where the first did."""
    if rate * (1 + overlap * (most - 1)) <= MOST_PILED_RATE:
        return most
    return 1 + int((MOST_PILED_RATE / rate - 1) / overlap) if rate < MOST_PILED_RATE else 1
