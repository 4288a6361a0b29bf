"""The known words that an unseen one is spelled like."""

import numpy as np

from embeddings.kernels.compiler import kernel

_WORD_BITS = 0xFFFFFFFF
_MOST_HOLDERS = 1000  # an n-gram that more words have, as "ing>" is, says little and would cost the most


@kernel(_nrt=False)
def find_alike(
    index: np.ndarray,
    known_starts: np.ndarray,
    starts: np.ndarray,
    lows: np.ndarray,
    highs: np.ndarray,
    shared: np.ndarray,
    rows: np.ndarray,
    likeness: np.ndarray,
) -> None:
    """Fill each new word's `rows` and `likeness`, which begin as zeros, with the best known words in order.

    The likeness of two words that share two n-grams or more is Dice's: twice that number, over all of theirs.
    `index` lists the known words in its low halves, and a new word's n-gram has those from its entry of
    `lows` to that of `highs`. `shared` has a zero for each known word that may be chosen.
    """
    for word in range(len(rows)):
        first, last, best, scores = starts[word], starts[word + 1], rows[word], likeness[word]
        for is_counted in (False, True):
            for ngram in range(first, last):
                if highs[ngram] - lows[ngram] > _MOST_HOLDERS:
                    continue
                for entry in range(lows[ngram], highs[ngram]):
                    row = index[entry] & _WORD_BITS
                    if row >= len(shared):
                        continue
                    if not is_counted:
                        shared[row] += 1
                        continue
                    count, shared[row] = shared[row], 0
                    if count < 2:
                        continue
                    own = known_starts[row + 1] - known_starts[row]
                    score, place = np.float32(2 * min(count, own) / (last - first + own)), len(best)
                    while place and (score, -row) > (scores[place - 1], -best[place - 1]):
                        place -= 1
                        if place + 1 < len(best):
                            best[place + 1], scores[place + 1] = best[place], scores[place]
                        best[place], scores[place] = row, score
