"""Planted answers in data that is tiny, skewed or repetitive, where the kernels' shortcuts must give way."""

import numpy as np
import pytest

from benchmarks.parity.tasks import communities, planted
from embeddings import Doc2Vec, FastText, Word2Vec
from embeddings.errors import SettingError
from tests.sweeps import sweep
from tests.topics import tagged

SMALL = {"vector_size": 32, "sample": 0, "workers": 1}


@pytest.mark.parametrize("baskets", sweep([600, 4000], 0))
@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (Word2Vec, {"sg": 1, "window": None, "negative": 10, "epochs": 2}),
        (Word2Vec, {"sg": 1, "window": 20, "hs": 1, "negative": 0, "epochs": 2}),
        (Word2Vec, {"window": 20, "epochs": 10}),
        (FastText, {"sg": 1, "window": 20, "bucket": 20_000, "epochs": 3}),
    ],
)
def test_a_dominant_token_does_no_harm(kind, settings, baskets):
    task = planted(baskets, 40, dominant=0.7)
    assert task.score(kind(task.sentences, **settings, **SMALL)) > 0.95


@pytest.mark.parametrize("visits", [800, 2000])
def test_repeats_in_a_wide_window_do_no_harm(visits):
    task = planted(visits, 10, repeats=10)
    assert task.score(Word2Vec(task.sentences, sg=1, window=20, epochs=1, **SMALL)) > 0.98


def test_a_small_graph_is_learned_in_one_epoch():
    task = communities(120, 8, walks=4, length=20)
    assert task.score(Word2Vec(task.sentences, sg=1, vector_size=128, epochs=1, workers=1)) > 0.9


@pytest.mark.parametrize(
    ("length", "settings"),
    [
        (
            200,
            {"dbow_words": 1, "hs": 1, "negative": 0, "window": 15, "sample": 1e-4, "epochs": 20},
        ),  # Top2Vec
        (2000, {"window": 0, "sample": 1e-3, "alpha": 0.05, "epochs": 1}),  # Role2Vec
    ],
)
def test_document_vectors_show_their_words_and_not_their_place_in_the_input(length, settings):
    task = planted(200, length)
    model = Doc2Vec(tagged(task.sentences), dm=0, **SMALL | settings)
    assert task.score(model) > 0.95

    alike = planted(200, length, loyalty=0).sentences
    vectors = Doc2Vec(tagged(alike), dm=0, **SMALL | settings).dv
    nearest = np.array([vectors.most_similar(tag, topn=1)[0][0] for tag in range(200)])
    assert np.mean(nearest // 40 == np.arange(200) // 40) < 0.3  # chance is 0.2


def test_dbow_ignores_a_window_of_zero_and_other_models_refuse_it():
    documents = tagged(planted(100, 20).sentences)
    without, usual = (Doc2Vec(documents, dm=0, window=window, **SMALL) for window in (0, 5))
    np.testing.assert_array_equal(without.dv.vectors, usual.dv.vectors)
    for settings in ({"dm": 1}, {"dm": 0, "dbow_words": 1}):
        with pytest.raises(SettingError, match="no word has a context"):
            Doc2Vec(documents, window=0, **settings)
