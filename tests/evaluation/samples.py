"""What public calls show of how an evaluation set was read."""

import warnings

import numpy as np
import pytest

from embeddings import Word2Vec
from tests.corpus.samples import SMALL
from tests.vectors.samples import royal_vectors

ROYAL = royal_vectors()


def pearson_in(path):
    return ROYAL.evaluate_word_pairs(path)[0].statistic


def pearson_of(pairs):
    """Of over two pairs, it changes with any one's words or score."""
    cosines = [ROYAL.similarity(first, second) for first, second, _ in pairs]
    return pytest.approx(np.corrcoef(cosines, [score for *_, score in pairs])[0, 1], abs=1e-6)


def sections_in(path):
    """With one known word every answer is wrong, so the result lists all questions in the file's order."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "All .* have an unknown word")
        _, sections = ROYAL.evaluate_word_analogies(path, 1, case_insensitive=False, dummy4unknown=True)
    return {each["section"]: each["incorrect"] for each in sections[:-1]}


def validation_score(path, vectors=ROYAL):
    """Here nothing says which kind of set the file is. The vectors are frozen, so that its score is known."""
    documents = [vectors.index_to_key] * 3
    settings = SMALL | {"vector_size": vectors.vector_size, "epochs": 1}
    return Word2Vec(documents, pretrained=vectors, freeze="words", validation=path, **settings).history[-1][
        "score"
    ]
