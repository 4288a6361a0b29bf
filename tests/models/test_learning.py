"""Every model finds a planted answer."""

import numpy as np
import pytest

from embeddings import Doc2Vec, FastText, TaggedDocument, Word2Vec
from tests.sweeps import sweep
from tests.topics import TOPICS, share_of_neighbours_in_topic, tagged, topic_documents, word_at, word_score

DOCUMENTS = topic_documents()
SMALL = {"vector_size": 24, "sample": 0, "workers": 2}
OBJECTIVES = [{}, {"hs": 1, "negative": 0}, {"hs": 1, "negative": 3}]
PARAGRAPH_MODELS = [
    {"dm": 0},
    {"dm": 0, "hs": 1, "negative": 0},
    {"dm": 0, "dbow_words": 1, "hs": 1},
    {"dm": 1},
    {"dm": 1, "dm_mean": 0, "window": 2},
    {"dm": 1, "dm_concat": 1, "window": 1, "alpha": 0.05},
]


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("sg", [0, 1])
def test_words_find_their_topic(sg, objective):
    assert word_score(Word2Vec(DOCUMENTS, sg=sg, **objective, **SMALL)) > 0.95


@pytest.mark.parametrize("objective", OBJECTIVES[:2])
@pytest.mark.parametrize("sg", [0, 1])
def test_an_unseen_word_lands_beside_the_one_it_is_spelled_like(sg, objective):
    model = FastText(DOCUMENTS, sg=sg, bucket=20_000, epochs=15, **objective, **SMALL)
    assert word_score(model) > 0.95
    nearest = [model.wv.most_similar(word_at(number) + "s", topn=1)[0][0] for number in range(30)]
    topics = {word_at(number): number % TOPICS for number in range(120)}
    assert np.mean([topics.get(word) == number % TOPICS for number, word in enumerate(nearest)]) > 0.9


def test_baskets_need_no_order():
    baskets = [sorted(set(words)) for words in DOCUMENTS]
    assert word_score(Word2Vec(baskets, sg=1, window=None, **SMALL)) > 0.95


@pytest.mark.parametrize("settings", sweep(PARAGRAPH_MODELS, 0, 2))
def test_trained_and_inferred_documents_find_their_topic(settings):
    model = Doc2Vec(tagged(DOCUMENTS), epochs=30, **settings, **SMALL)
    assert share_of_neighbours_in_topic(model.dv.vectors) > 0.8
    inferred = model.infer_vectors(topic_documents(120, seed=1))
    nearest, _ = model.dv.search(inferred, topn=1)
    assert np.mean(nearest[:, 0] % TOPICS == np.arange(120) % TOPICS) > 0.8


def test_a_label_on_many_documents_is_found_for_new_text():
    documents = [TaggedDocument(words, [f"topic {n % TOPICS}"]) for n, words in enumerate(DOCUMENTS)]
    labels = Doc2Vec(documents, dm=0, **SMALL).nearest_labels(topic_documents(60, seed=1))
    assert [label for ((label, _),) in labels] == [f"topic {n % TOPICS}" for n in range(60)]


@pytest.mark.parametrize("dm", [0, 1])
def test_a_long_document_is_inferred_alike_wherever_it_stands(dm):
    model = Doc2Vec(tagged(DOCUMENTS), dm=dm, epochs=2, **SMALL)
    long = [word for words in topic_documents(1200, seed=2) for word in words]
    among_others = model.infer_vectors([DOCUMENTS[0][:7], long, DOCUMENTS[1]])
    np.testing.assert_array_equal(among_others[1], model.infer_vector(long))
    np.testing.assert_array_equal(among_others[2], model.infer_vector(DOCUMENTS[1]))
    assert not np.array_equal(among_others[1], model.infer_vector(long[:-1]))


def test_many_workers_with_private_rows_do_not_overshoot():
    documents = topic_documents(3000, 100)  # jobs are long enough for private rows
    one, many = (Word2Vec(documents, sg=1, epochs=1, **SMALL | {"workers": count}) for count in (1, 32))
    assert word_score(many) > 0.95
    assert many.history[-1]["loss"] == pytest.approx(one.history[-1]["loss"], rel=0.15)


def test_unseen_documents_of_one_topic_are_the_more_similar():
    model, new = Doc2Vec(tagged(DOCUMENTS), dm=0, **SMALL), topic_documents(12, seed=1)
    assert (
        model.similarity_unseen_docs(new[0], new[TOPICS]) > model.similarity_unseen_docs(new[0], new[1]) + 0.2
    )
