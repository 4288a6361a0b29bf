"""The classifier's features and kernels, against plain NumPy."""

import collections
import itertools

import numpy as np
import pytest

from embeddings.corpus.encoder import encode
from embeddings.kernels.classify import factored
from embeddings.kernels.classify.examples import BIAS, Entries, add_scores
from embeddings.kernels.classify.margins import Block, descend, multiply
from embeddings.kernels.classify.rows import NARROW, WIDE
from embeddings.kernels.score.bags import Bags
from embeddings.models.classifier.features import Design, Features, batches_of
from embeddings.training.classifier.training_set import TrainingSet

_random = np.random.default_rng(0)
TEXTS = [_random.choice(["banana", "band", "a", "naïve", "?"], size).tolist() for size in [0, 1, 2, 9] * 5]
LABELS = _random.integers(20, size=len(TEXTS)).astype(np.int32)


@pytest.fixture(scope="module")
def data():
    corpus = encode(TEXTS)
    examples, _ = Features.counted(corpus, Design(True, 1.0)).examples(corpus.keys, batches_of(corpus))
    examples = examples._replace(vectors=np.random.default_rng(1).normal(0, 0.2, (5, 3)).astype(np.float32))
    return TrainingSet(examples, Bags.counted(LABELS, np.arange(1, 21), 20), 20, 1)


def dense(bags, width):
    matrix = np.zeros((len(bags.starts) - 1, width))
    np.add.at(matrix, (bags.owners(), bags.words), bags.weights)
    return matrix


def matrix_of(examples):
    words, count = dense(examples.words, len(examples.vectors)), examples.feature_count
    features = words @ dense(examples.spellings, count) + dense(examples.pairs, count)
    return np.column_stack([features, words @ examples.vectors, np.full(len(words), BIAS)])


def test_features_are_tf_idf_of_words_pairs_and_ngrams(data):
    def ngrams(word):
        return [("ngram", f"<{word}>"[a : a + n]) for n in (3, 4, 5) for a in range(len(word) + 3 - n)]

    def pairs(text):
        return list(itertools.pairwise([None, *text, None])) if text else []

    def at_length(weights, length):
        return {key: length * x / np.linalg.norm(list(weights.values())) for key, x in weights.items()}

    def rarity(key):
        return 1 + np.log((len(TEXTS) + 1) / (min(counts[key], len(TEXTS)) + 1))

    def tf_idf(keys):
        return {key: (1 + np.log(n)) * rarity(key) for key, n in collections.Counter(keys).items()}

    counts = collections.Counter(key for text in TEXTS for key in {*text, *pairs(text)})
    counts.update(key for text in TEXTS for word in set(text) for key in ngrams(word))
    expected = np.zeros((len(TEXTS), len(counts)))
    columns = dict(zip(counts, itertools.count()))
    for row, text in zip(expected, TEXTS, strict=True):
        for pair, weight in at_length(tf_idf(pairs(text)), 0.7).items():
            row[columns[pair]] += weight
        for word, weight in at_length(tf_idf(text), 1).items():
            row[columns[word]] += weight
            for (_, key), value in at_length({x: rarity(x[1]) for x in enumerate(ngrams(word))}, 1).items():
                row[columns[key]] += weight * value
    found = matrix_of(data.examples)[:, : data.examples.feature_count]
    assert found.shape == expected.shape
    assert np.allclose(found @ found.T, expected @ expected.T / 2.49, atol=1e-5)  # the columns' order differs


def test_keys_are_those_that_files_hold():
    keys = Features.counted(encode([["né"]]), Design(True, 1.0)).keys
    assert keys.tolist() == [1382017737, 1430763103, 2339776523, 2835226091, 3020065143, 3413230976]


@pytest.mark.parametrize(("first", "width"), [(0, NARROW), (16, NARROW), (0, WIDE)])
def test_descent_is_the_references_and_reaches_the_optimum(data, first, width):
    examples, cost = data.examples, 0.7
    matrix, order = matrix_of(examples), np.tile(data.texts, 300)
    signs = np.where(LABELS[:, None] == first + np.arange(width), 1, -1)
    table, duals = np.zeros((matrix.shape[1], width)), np.zeros((len(matrix), width))
    for text in order[:40]:
        gradient = signs[text] * (matrix[text] @ table) - 1 + duals[text] / (2 * cost)
        dual = np.maximum(0, duals[text] - gradient / (matrix[text] @ matrix[text] + 1 / (2 * cost)))
        table += np.outer(matrix[text], (dual - duals[text]) * signs[text])
        duals[text] = dual

    block = Block(first, *(np.zeros(shape, np.float32) for shape in (table.shape, duals.shape, width, width)))
    descend(examples, data.labels, data.squares, order[:40], cost, block, data.new_entries())
    assert np.allclose(block.table, table, atol=1e-5) and np.allclose(block.duals, duals, atol=1e-5)

    descend(examples, data.labels, data.squares, order, cost, block, data.new_entries())
    used, signs = matrix[data.texts], signs[data.texts]
    scores = np.empty((len(used), width), np.float32)
    multiply(examples, data.texts, block.table, data.new_entries(), scores)
    assert np.allclose(scores, used @ block.table, atol=1e-5)
    assert np.allclose(
        block.table, 2 * cost * used.T @ (signs * np.maximum(0, 1 - signs * scores)), atol=1e-4
    )


def test_a_factored_step_is_the_references(data):
    examples, random, rate = data.examples, np.random.default_rng(2), 0.8
    rows, outputs = (random.normal(0, 0.3, (n, WIDE)).astype(np.float32) for n in (examples.column_count, 20))
    squares, text, seed = np.ones(len(rows), np.float32), 3, 12345
    factors = factored.Factors(rows.copy(), squares.copy(), outputs.copy(), np.zeros((2, WIDE), np.float32))
    errors = Entries(np.empty(20, np.int32), np.empty(20, np.float32))
    turn = np.array([text]), np.array([seed])
    factored.learn_factors(examples, LABELS, *turn, rate, factors, data.new_entries(), errors)

    words = examples.words.words[slice(*examples.words.starts[text : text + 2])]
    weights = examples.words.weights[slice(*examples.words.starts[text : text + 2])]
    entries = list(enumerate(matrix_of(examples)[text]))[examples.feature_count :]
    for bags, bag, weight in [
        (examples.pairs, text, 1),
        *zip(itertools.repeat(examples.spellings), words, weights),
    ]:
        own = slice(*bags.starts[bag : bag + 2])
        entries += zip(bags.words[own], weight * bags.weights[own], strict=True)
    kept = []
    for entry in entries:
        seed = (seed * factored.MULTIPLIER + factored.INCREMENT) % 2**64
        kept += [entry] if (seed >> 40) / 2**24 < factored.KEPT_SHARE else []
    hidden = sum(value * rows[column] for column, value in kept) / factored.KEPT_SHARE
    odds = np.exp(outputs @ hidden)
    wrong = (np.arange(20) == LABELS[text]) - odds / odds.sum()
    wrong[np.abs(wrong) <= factored.LEAST_ERROR] = 0
    gradient = wrong @ outputs
    outputs += rate * factored.OUTPUT_RATE * np.outer(wrong, hidden)
    for column, value in kept:
        squares[column] += value**2 * (gradient @ gradient)
        rows[column] += (
            rate * factored.ROW_RATE * value * gradient / np.sqrt(factored.FIRST_SQUARE + squares[column])
        )
    assert 0 < len(kept) < len(entries)
    assert np.allclose(factors.rows, rows, atol=1e-5) and np.allclose(factors.outputs, outputs, atol=1e-5)


def test_sparse_weights_score_as_their_matrix(data):
    examples, random = data.examples, np.random.default_rng(3)
    labels = random.integers(7, size=3 * examples.column_count).astype(np.int32)
    weights = Bags.counted(labels, np.arange(3, len(labels) + 1, 3), 7)
    scores = np.zeros((len(TEXTS), 7), np.float32)
    add_scores(examples, weights, data.new_entries(), scores)
    assert np.allclose(scores, matrix_of(examples) @ dense(weights, 7), atol=1e-4)
