"""A text encoder's kernels, against NumPy."""

import collections

import numpy as np
import pytest

from embeddings import TextEncoder
from embeddings.corpus.encoder import encode
from embeddings.corpus.pairs import with_pairs
from embeddings.kernels.learn import spans
from embeddings.kernels.learn.contrast import LEAST_SQUARE
from embeddings.models.settings import Settings
from embeddings.models.state import state_of
from embeddings.models.training_input import rows_of
from embeddings.training.jobs import Job
from tests.topics import topic_documents

SEED, RATE = 5, 0.3


def learner_for(documents, pairs=(), **settings):
    model = TextEncoder(**settings)
    corpus = with_pairs(encode(documents), pairs, None)
    model.build_vocab(corpus)
    state = state_of(model)
    workload = state.recipe(Settings.of(model)).workload(corpus, rows_of(model.wv, corpus.keys))
    tables = state.tables(workload.recipe.architecture)
    return model, workload, tables, workload.learner(tables)


def bags_of(workload, learner, words, seed=SEED):
    """A row of weights for each bag."""
    bags, count = learner._bags, len(workload.plan.examples)
    spans.fill_bags(workload.passages, np.arange(count), np.uint64(seed), bags)
    matrix = np.zeros((2 * count, words))
    for bag in range(2 * count):
        own = slice(*bags.starts[bag : bag + 2])
        np.add.at(matrix[bag], bags.words[bags.slots[own]], bags.weights[own])
    return matrix, bags.identities[: 2 * count].copy()


def reference(tables, ngrams, matrix, identities, temperature):
    """The loss, and each word's gradient and sum of squares."""
    vectors = tables["words"] + [tables["ngrams"][rows].sum(axis=0) for rows in ngrams]
    sums = matrix @ vectors
    lengths = np.linalg.norm(sums, axis=1, keepdims=True)
    queries, answers = (units := sums / lengths)[::2], units[1::2]
    is_repeat = np.logical_or(*(np.equal.outer(each, each) for each in (identities[::2], identities[1::2])))
    is_own = np.eye(len(queries), dtype=bool)
    chances = np.exp(queries @ answers.T / temperature) * (is_own | ~is_repeat)
    chances /= chances.sum(axis=1, keepdims=True)
    gradients = np.empty_like(units)
    gradients[::2], gradients[1::2] = (is_own - chances) @ answers, (is_own - chances).T @ queries
    gradients = (gradients - units * (gradients * units).sum(axis=1, keepdims=True)) / lengths
    by_word, squares = matrix.T @ gradients, matrix.T**2 @ (gradients**2).sum(axis=1)
    return -np.log(chances[is_own]).sum(), by_word, squares


@pytest.mark.parametrize("size", [3, 16, 70, 256])
def test_a_step_is_adagrad_on_the_softmax_of_cosines(size):
    documents = topic_documents(30, 12) + topic_documents(3, 150, seed=1)
    documents += documents[:4]
    pairs = [(documents[0][:3], documents[6]), (documents[0][:3], documents[12])]
    model, workload, tables, learner = learner_for(documents, pairs, vector_size=size, ngram_buckets=90)
    expected = {name: table.astype(np.float64) for name, table in tables.items()}
    ngrams = np.split(workload.recipe.ngram_rows, workload.recipe.ngram_starts[1:-1])
    for seed in (1, 2):
        matrix, identities = bags_of(workload, learner, len(model.wv), seed)
        loss, gradients, squares = reference(expected, ngrams, matrix, identities, model.temperature)
        for word in learner._bags.words[: np.count_nonzero(matrix.any(axis=0))]:
            rows = [("words", "word steps", word), *(("ngrams", "n-gram steps", row) for row in ngrams[word])]
            for values, steps, row in rows:
                root, scale = expected[steps][row]
                expected[steps][row, 0] = root = np.sqrt(root**2 + squares[word])
                expected[values][row] += RATE * scale * gradients[word] / np.sqrt(root**2 + LEAST_SQUARE)
        counters = learner(Job(np.arange(len(matrix) // 2), RATE, seed))
        assert counters.loss == pytest.approx(loss, rel=1e-3)
        for name, table in tables.items():
            np.testing.assert_allclose(table, expected[name], atol=2e-3, rtol=1e-3, err_msg=name)


@pytest.mark.parametrize("length", [1, 2, 9, 100, 1300])
def test_a_span_and_its_answer_are_the_two_parts_of_a_passage(length):
    words = [f"w{place}" for place in range(length)]
    model, workload, _, learner = learner_for([words], vector_size=4, sorted_vocab=0)
    openings = collections.Counter()
    for seed in range(60):
        matrix, _ = bags_of(workload, learner, length, seed)
        assert (matrix.sum(axis=0) == 1 + (length == 1)).all()
        for (start, stop, _, _), query in zip(workload.plan.examples, matrix[::2], strict=True):
            span = np.flatnonzero(query)
            assert (np.diff(span) == 1).all() and 1 <= len(span) <= max(1, min(64, (stop - start) // 2))
            assert stop - start <= spans.LONGEST_PASSAGE
            openings[span[0] == start] += 1
    assert length < 100 or 0.2 < openings[True] / openings.total() < 0.5


def test_a_pair_is_taken_whole_and_a_repeated_word_counts_by_its_logarithm():
    model, workload, _, learner = learner_for([], [(["a", "a", "a", "b"], ["c", "b"])], vector_size=4)
    question, answer = bags_of(workload, learner, 3)[0][-2:, [model.wv.get_index(word) for word in "abc"]]
    np.testing.assert_allclose([question, answer], [[1 + np.log(3), 1, 0], [0, 1, 1]], rtol=1e-6)
