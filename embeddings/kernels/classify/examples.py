"""Texts as sparse vectors of features. A word's features are listed once, and not in each of its texts."""

from typing import NamedTuple

import numpy as np

from embeddings.kernels.compiler import helper, kernel
from embeddings.kernels.score.bags import Bags

BIAS = np.float32(0.2**0.5)  # the value of the feature that every text has, beside a vector of length 1


class Examples(NamedTuple):
    """A text's vector is its pairs, plus for each of its words that word's features and vector, weighted.

    The features are followed by a column for each dimension of the word vectors, and by one for the bias.
    """

    words: Bags  # of each text
    pairs: Bags  # of each text, as features
    spellings: Bags  # of each word: the features of itself and of its character n-grams
    vectors: np.ndarray  # float32, of each word; no columns without word vectors
    feature_count: int

    @property
    def text_count(self) -> int:
        return len(self.words.starts) - 1

    @property
    def column_count(self) -> int:
        return self.feature_count + self.vectors.shape[1] + 1


class Entries(NamedTuple):
    """Room for one text's vector, in which a column may stand more than once."""

    columns: np.ndarray  # int32
    values: np.ndarray  # float32

    @classmethod
    def for_any_of(cls, examples: Examples) -> "Entries":
        size = _most_entries(examples)
        return cls(np.empty(size, np.int32), np.empty(size, np.float32))


@kernel(_nrt=False)
def _most_entries(examples: Examples) -> int:
    words, pairs, spellings = examples.words, examples.pairs, examples.spellings
    most = 0
    for text in range(len(words.starts) - 1):
        count = pairs.starts[text + 1] - pairs.starts[text]
        for entry in range(words.starts[text], words.starts[text + 1]):
            count += spellings.starts[words.words[entry] + 1] - spellings.starts[words.words[entry]]
        most = max(most, count)
    return most + examples.vectors.shape[1] + 1


@helper(_nrt=False)
def _append(bags: Bags, bag: int, weight: float, entries: Entries, count: int) -> int:
    # Unsigned indices spare numba's test for a negative one.
    start, length = np.uint64(bags.starts[bag]), bags.starts[bag + 1] - bags.starts[bag]
    for offset in range(np.uint64(length)):
        entries.columns[np.uint64(count) + offset] = bags.words[start + offset]
        entries.values[np.uint64(count) + offset] = weight * bags.weights[start + offset]
    return count + length


@helper(_nrt=False)
def gather(examples: Examples, text: int, entries: Entries) -> int:
    """Write a text's vector into `entries`, and return how many it takes."""
    words, size = examples.words, examples.vectors.shape[1]
    for column in range(size + 1):
        entries.columns[column], entries.values[column] = examples.feature_count + column, 0
    entries.values[size] = BIAS
    count = _append(examples.pairs, text, np.float32(1), entries, size + 1)
    for entry in range(words.starts[text], words.starts[text + 1]):
        word, weight = words.words[entry], words.weights[entry]
        count = _append(examples.spellings, word, weight, entries, count)
        for column in range(size):
            entries.values[column] += weight * examples.vectors[word, column]
    return count


@kernel(_nrt=False)
def square_lengths(
    examples: Examples, texts: np.ndarray, entries: Entries, dense: np.ndarray, squares: np.ndarray
) -> None:
    """Fill in the squared length of those texts' vectors. `dense` has a zero for each column."""
    for text in texts:
        count, square = gather(examples, text, entries), np.float32(0)
        for entry in range(count):
            dense[entries.columns[entry]] += entries.values[entry]
        for entry in range(count):
            square += dense[entries.columns[entry]] ** 2
            dense[entries.columns[entry]] = 0
        squares[text] = square


@kernel(_nrt=False)
def add_scores(examples: Examples, weights: Bags, entries: Entries, scores: np.ndarray) -> None:
    """Add to `scores`, by text and label. `weights` has a bag of labels for each column."""
    for text in range(len(scores)):
        own = scores[text]
        for entry in range(gather(examples, text, entries)):
            column, value = entries.columns[entry], entries.values[entry]
            for place in range(np.uint64(weights.starts[column]), np.uint64(weights.starts[column + 1])):
                own[np.uint32(weights.words[place])] += value * weights.weights[place]
