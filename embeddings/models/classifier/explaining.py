"""Each word's part in a label's score."""

import numpy as np

from embeddings._types import Key
from embeddings.corpus.arrays import distinct_in_order
from embeddings.models.classifier.fitted import Fitted
from embeddings.training.classifier.weights import rows_of


def word_effects(fitted: Fitted, tokens: list[Key], label: int) -> dict[Key, float]:
    """A word answers for itself, its n-grams and half of each pair. With the bias they add up to the score.

    Where labels exclude each other only differences count, so the mean label's score is taken off.
    """
    words = list(dict.fromkeys(tokens))
    numbers = {word: number for number, word in enumerate(words)}
    ids = np.array([numbers[token] for token in tokens], np.int32)
    examples, _ = fitted.features.examples(words, [(ids, np.array([len(ids)]))])
    contrast = (np.arange(len(fitted.classes)) == label) - fitted.blind_probability

    def effects_of(features: np.ndarray) -> np.ndarray:
        rows = rows_of(fitted.weights, features)
        return np.bincount(rows.owners(), rows.weights * contrast[rows.words], len(features))

    spellings, pairs = examples.spellings, examples.pairs
    effects = np.bincount(spellings.owners(), spellings.weights * effects_of(spellings.words), len(words))
    effects = effects * examples.words.weights  # the one text has its words in this order

    at_places = fitted.features.of_pairs(words, ids)
    places = np.flatnonzero(at_places >= 0)
    _, which = distinct_in_order(at_places[places])
    shares = (pairs.weights * effects_of(pairs.words) / np.bincount(which, minlength=len(pairs.words)))[which]
    for neighbours in (places - 1, places):  # at an edge, both are the one word
        effects += np.bincount(ids[np.clip(neighbours, 0, len(ids) - 1)], shares / 2, len(words))
    return dict(zip(words, effects.tolist(), strict=True))
