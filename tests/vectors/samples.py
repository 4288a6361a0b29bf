"""Small vectors and gensim's data files, for the tests of vectors, formats, evaluation and commands."""

import io
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from embeddings import FastTextKeyedVectors, KeyedVectors


def vectors_of(keys, matrix):
    vectors = KeyedVectors(np.shape(matrix)[1])
    vectors.add_vectors(keys, matrix)
    return vectors


def random_vectors(count=200, size=20, seed=0):
    return vectors_of(
        [f"w{row}" for row in range(count)], np.random.default_rng(seed).normal(size=(count, size))
    )


def royal_vectors():
    """The axes are royalty, sex and fruit, so the analogies hold by construction."""
    rows = {
        "king": [2, 1, 0],
        "queen": [2, -1, 0],
        "man": [0.1, 1, 0],
        "woman": [0.1, -1, 0],
        "apple": [0, 0, 1],
        "pear": [0, 0.1, 1],
    }
    return vectors_of(list(rows), list(rows.values()))


def with_random_rows(vectors, keys, counts):
    """Fills empty vectors as a gensim program does: the keys first, and then a row for each."""
    vectors.index_to_key, vectors.key_to_index = list(keys), {key: row for row, key in enumerate(keys)}
    vectors.expandos["count"] = np.array(counts, np.int64)
    vectors.resize_vectors(seed=1)
    return vectors


def subword_vectors(words=("night", "nacht", "日本語", "</s>"), min_n=2, max_n=4, bucket=97):
    return with_random_rows(FastTextKeyedVectors(8, min_n, max_n, bucket), words, range(len(words), 0, -1))


def saved(vectors, **options):
    vectors.save(file := io.BytesIO(), **options)
    return file.getvalue()


def small_tables(vectors):
    """The type of each table that is held as float16 or int8. `save` writes tables as they are held."""
    types = {name: tensor.dtype.name for name, tensor in safetensors.numpy.load(saved(vectors)).items()}
    return {name: dtype for name, dtype in types.items() if dtype in ("float16", "int8")}


def gensim_data(name):
    return str(Path(pytest.importorskip("gensim").__file__).parent / "test" / "test_data" / name)


def gensim_twin(vectors):
    twin = pytest.importorskip("gensim.models").KeyedVectors(vectors.vector_size)
    twin.add_vectors(vectors.index_to_key, vectors.vectors)
    return twin


def assert_same(first, second):
    assert first.index_to_key == second.index_to_key
    np.testing.assert_array_equal(first.vectors, second.vectors)
