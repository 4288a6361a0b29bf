"""Word vectors as further features. Afterwards they are multiplied into the words' own weights."""

import warnings
from collections.abc import Sequence

import numpy as np

from embeddings._types import Key
from embeddings.errors import BlankDocumentWarning, InputError, WrongTypeError
from embeddings.kernels.score.bags import Bags
from embeddings.models.classifier.features import Features
from embeddings.models.inspection import word_vectors
from embeddings.scoring.neighbours.cosines import unit
from embeddings.text import Pipeline
from embeddings.training.classifier.weights import dense_rows, plus_product, rows_of
from embeddings.vectors.keyed import KeyedVectors

# The length of a text's sum of vectors, beside 1 for its features, falls with the root of the texts that
# share a label. With many, the words themselves say more than any vectors.
_LENGTH_AT_ONE_TEXT, _GREATEST_LENGTH = 1.5, 0.7
_SAMPLED_TEXTS = 10_000
_MOST_WORDS = 100_000  # of the vectors' own, beyond those of the texts


def usable_vectors(embeddings: object) -> KeyedVectors | None:
    if (vectors := word_vectors(embeddings)) is None and embeddings is not None:
        raise WrongTypeError(
            f"embeddings must be a model or KeyedVectors, not {embeddings!r:.60}. "
            "For a file, give embeddings.load(path)."
        )
    return vectors


def further_words(vectors: KeyedVectors, pipeline: Pipeline, known: Sequence[Key]) -> list[Key]:
    """The vectors' first words, as the classifier spells them, that the texts lack."""
    tokens, taken = map(pipeline, map(str, vectors.index_to_key[:_MOST_WORDS])), set(known)
    return list(dict.fromkeys(own[0] for own in tokens if len(own) == 1 and own[0] not in taken))


def word_rows(vectors: KeyedVectors, words: Sequence[Key], bags: Bags, labels: Bags) -> np.ndarray:
    """Less what all texts share, and scaled so that a text's sum has a set length on average.

    `bags` are the texts' words, which are the first of `words`.
    """
    with warnings.catch_warnings(action="ignore", category=BlankDocumentWarning):
        rows = unit(vectors.embed(list(map(str, words)), "mean"))
    is_known = np.count_nonzero(rows, axis=1) > 0
    sample = rows_of(bags, np.arange(0, len(bags.starts) - 1, 1 + len(bags.starts) // _SAMPLED_TEXTS))
    uses = np.bincount(sample.words, sample.weights, len(words)) * is_known
    if not uses.any():
        raise InputError("The embeddings know no word of the texts. Give others, or leave them out.")
    rows[is_known] -= (uses / uses.sum()).astype(np.float32) @ rows
    texts_with_label = np.bincount(labels.words)[labels.words].mean()
    wanted = min(_GREATEST_LENGTH, _LENGTH_AT_ONE_TEXT / texts_with_label**0.5)
    return rows * np.float32(wanted / max(np.linalg.norm(sample.sums(rows), axis=1).mean(), 1e-3))


def without_dimensions(
    weights: Bags, features: Features, words: Sequence[Key], rows: np.ndarray, label_count: int
) -> Bags:
    """The same scores from the features and the bias alone."""
    count, size = len(features), rows.shape[1]
    of_dimensions = dense_rows(weights, count + np.arange(size), label_count)
    own, places = np.unique(features.of_words(words), return_index=True)
    is_used = (own >= 0) & rows[places].any(axis=1)
    weights = rows_of(weights, np.append(np.arange(count), count + size))
    return plus_product(weights, own[is_used], rows[places[is_used]], of_dimensions)
