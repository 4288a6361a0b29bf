"""Write a large corpus of made-up words, a document a line, and print its exact counts as JSON.

At full size it has 513,000 documents, from blank ones to 50,000 characters, and 148M words, of which
750,000 are distinct and about 340,000 occur five times or more. Words are drawn independently, so it
measures speed and memory, and says nothing of quality.
"""

import argparse
import json

import numpy as np

DOCUMENTS, WORDS, DISTINCT, KEPT, MIN_COUNT = 513_000, 148_000_000, 750_000, 340_000, 5
_MOST_WORDS = 8_800  # in a document: about 50,000 characters
_WORDLESS = [b"", b"", b"...", b"-- !!", b"* * *"]
_SYLLABLES = [consonant + vowel for consonant in "bcdfghjklmnpqrstvwxz" for vowel in "aeiou"]
_BLOCK_DOCUMENTS = 5_000


def word_counts():
    """Zipf's law, bending to twice its slope for rare words, as it does in real text."""
    ranks, bend = np.arange(DISTINCT) + 2.7, 30_000.0
    for _ in range(20):
        shape = 1 / (ranks * (1 + ranks / bend))
        expected = shape * WORDS / shape.sum()
        bend *= (MIN_COUNT - 0.5) / expected[KEPT]
    counts = np.maximum(1, np.round(expected)).astype(np.int64)
    counts[0] += WORDS - counts.sum()
    return counts


def spellings():
    """A row of bytes for each word, padded with zeros, and with room for a mark and a space."""

    def spell(rank):
        return _SYLLABLES[rank % 100] + (spell(rank // 100 - 1) if rank >= 100 else "")

    words = [spell(rank) + "y" * (rank > 20) for rank in range(DISTINCT)]
    return np.array(words, "S10").view(np.uint8).reshape(DISTINCT, -1)


def document_lengths(random):
    weights = random.lognormal(0, 1.3, DOCUMENTS) * (random.random(DOCUMENTS) > 0.004)
    for _ in range(10):
        weights = np.minimum(weights * WORDS / weights.sum(), _MOST_WORDS)
    ends = np.round(np.cumsum(weights) * WORDS / weights.sum()).astype(np.int64)
    return np.diff(ends, prepend=0)


def write(path, share=1.0, seed=1, pretokenized=False):
    """Write the first `share` of the documents. Returns what a correct reader counts."""
    random, letters = np.random.default_rng(seed), spellings()
    lengths = document_lengths(random)[: round(DOCUMENTS * share)]
    ids = np.repeat(np.arange(DISTINCT, dtype=np.int32), word_counts())
    random.shuffle(ids)
    counts, start, longest = np.zeros(DISTINCT, np.int64), 0, 0
    with open(path, "wb") as file:
        for first in range(0, len(lengths), _BLOCK_DOCUMENTS):
            ends = np.cumsum(lengths[first : first + _BLOCK_DOCUMENTS])
            block, start = ids[start : start + ends[-1]], start + ends[-1]
            counts += np.bincount(block, minlength=DISTINCT)
            rows = letters[block]
            if not pretokenized:
                luck = random.random(len(block))
                rows[luck < 0.05, -2], rows[luck > 0.95, -2] = ord("."), ord(",")
                rows[np.roll(luck < 0.05, 1), 0] -= ord("a") - ord("A")
            rows[:, -1] = ord(" ")
            for number, words in enumerate(np.split(rows, ends[:-1]), first):
                line = words[words > 0].tobytes()[:-1]
                line = line or (b"" if pretokenized else _WORDLESS[number % len(_WORDLESS)])
                longest = max(longest, len(line))
                file.write(line + b"\n")
    return {
        "documents": len(lengths),
        "wordless_documents": int((lengths == 0).sum()),
        "longest_characters": longest,
        "words": int(counts.sum()),
        "distinct": int((counts > 0).sum()),
        "kept": int((counts >= MIN_COUNT).sum()),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path")
    parser.add_argument("--share", type=float, default=1.0, help="of the documents, from the start")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--pretokenized", action="store_true", help="the same words, without capitals and marks"
    )
    arguments = parser.parse_args()
    if not 1 / DOCUMENTS <= arguments.share <= 1:
        parser.error("--share is above 0, and at most 1")
    print(json.dumps(write(**vars(arguments))))
