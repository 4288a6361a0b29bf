import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from benchmarks.hangs.faults import JobHook, in_workers
from benchmarks.hangs.subjects import bits
from embeddings import Doc2Vec, FastText, KeyedVectors, Word2Vec
from embeddings.errors import DivergenceError, NotEnoughMemoryError
from embeddings.training import replicas
from tests.sweeps import sweep
from tests.topics import topic_documents
from tests.training.samples import column, timeless, train


@pytest.fixture
def replicas_in_brief_runs(monkeypatch):
    """For runs that choose their own rounds. Under a million words they would train one copy."""
    monkeypatch.setattr(replicas, "_BRIEF_RUN_WORDS", 0)


def digests():
    modes = ({"workers": 1}, {"workers": 4, "reproducible": True})
    return [
        bits(train(kind, sample=0.01, **mode)) for kind in (Word2Vec, Doc2Vec, FastText) for mode in modes
    ]


@pytest.mark.exhaustive
def test_the_same_bits_in_another_process():
    program = "from tests.training.test_reproducible import digests; print(*digests())"
    expected = digests()
    environment, root = os.environ | {"PYTHONHASHSEED": "12345"}, Path(__file__).parents[2]
    printed = subprocess.check_output([sys.executable, "-c", program], env=environment, cwd=root, text=True)
    assert printed.split() == expected


@pytest.mark.parametrize(
    ("kind", "settings"),
    sweep(
        [
            (Word2Vec, {"sg": 1}),
            (Word2Vec, {"hs": 1, "negative": 0}),
            (Doc2Vec, {"dm": 0, "dbow_words": 1}),
            (Doc2Vec, {"dm_concat": 1}),
            (FastText, {"sg": 1}),
        ],
        1,
        2,
    ),
)
def test_the_bits_depend_on_the_replicas_and_not_on_the_threads(kind, settings):
    settings = settings | {"reproducible": True}
    expected = train(kind, workers=4, **settings)
    with in_workers(JobHook(9, lambda: time.sleep(0.06))):  # one replica falls behind
        delayed = train(kind, workers=4, **settings)
    for model in (delayed, *(train(kind, workers=count, replicas=4, **settings) for count in (1, 3))):
        assert bits(model) == bits(expected) and timeless(model) == timeless(expected)
    assert bits(train(kind, workers=4, seed=2, **settings)) != bits(expected)


def test_one_worker_needs_no_replicas(kind):
    assert bits(train(kind)) == bits(train(kind, reproducible=True))


def test_validation_and_checkpoints_do_not_change_the_bits(kind, tmp_path):
    watched = {"validation": lambda model: 0, "validate_every": 0.3, "checkpoint_every": 1e-6}
    mode = {"workers": 2, "reproducible": True}
    assert bits(train(kind, checkpoint=tmp_path, **watched, **mode)) == bits(train(kind, **mode))


@pytest.mark.usefixtures("replicas_in_brief_runs")
def test_eight_replicas_learn_at_the_users_rate(kind):
    alone, eight = (train(kind, reproducible=True, replicas=n, rounds=None, epochs=10) for n in (1, 8))
    assert column(eight, "rate") == column(alone, "rate")
    assert column(eight, "loss")[-1] == pytest.approx(column(alone, "loss")[-1], rel=0.15)


def test_replicas_that_would_not_fit_are_refused(monkeypatch):
    monkeypatch.setattr("embeddings._system.available_memory", lambda: 10**6)
    with pytest.raises(NotEnoughMemoryError, match="Lower replicas"):
        train(Word2Vec, reproducible=True, replicas=64)


def visits(sentences, length, dominant=0.0, repeats=1):
    """Twenty groups of ten ids, to one of which a sentence mostly keeps. The dominant id is 200."""
    random, shape = np.random.default_rng(0), (sentences, length)
    own, any_group = random.integers(20, size=(sentences, 1)), random.integers(20, size=shape)
    ids = np.where(random.random(shape) < 0.9, own, any_group) * 10 + random.integers(10, size=shape)
    return np.repeat(np.where(random.random(shape) < dominant, 200, ids), repeats, axis=1)


MANY = {"reproducible": True, "replicas": 32, "workers": 1, "sample": 0, "vector_size": 32}


REPEATS = visits(600, 10, repeats=10), {"sg": 1}
WIDE = visits(2000, 10, repeats=4), {"window": 15}
DOMINANT = visits(1500, 40, dominant=0.7), {"window": 10, "negative": 15, "alpha": 0.05}


def share_of_neighbours_in_group(model):
    unit = np.array([model.wv.get_vector(key, norm=True) for key in range(200)])
    nearest = np.argsort(-unit @ unit.T)[:, 1:4]
    return (nearest // 10 == np.arange(200)[:, None] // 10).mean()


def trains_one_copy(corpus, caplog, known=None, **settings):
    model = Word2Vec(vector_size=12, min_count=1, epochs=1, **settings)
    model.build_vocab(known or corpus)
    caplog.clear()
    with caplog.at_level("INFO", "embeddings"):
        model.train(corpus, reproducible=True, replicas=4, rounds=4)
    return "one replica trains" in caplog.text


def test_bursts_are_repetitive_and_topics_or_a_dominant_token_are_not(caplog):
    pairs = np.tile(visits(500, 2), 6)
    assert all(trains_one_copy(corpus, caplog) for corpus in (REPEATS[0], WIDE[0], pairs))
    assert not any(trains_one_copy(corpus, caplog) for corpus in (visits(1000, 10), DOMINANT[0]))
    assert not trains_one_copy([[0, 1, 2]], caplog, sample=0)


@pytest.mark.parametrize("repeats", [1, 10])
def test_unknown_words_neither_make_nor_hide_bursts(repeats, caplog):
    """Under a cap on the words counted, they all have one id."""
    known, unknown = list(range(20)), list(range(100, 900))
    corpus = [unknown + np.repeat(known, repeats).tolist()] * 20
    assert trains_one_copy(corpus, caplog, known=[known], max_vocab_size=50) == (repeats > 1)


@pytest.mark.usefixtures("replicas_in_brief_runs")
@pytest.mark.parametrize("rounds", sweep([None, 32], 0))
def test_replicas_give_way_on_repeats(rounds):
    corpus, settings = REPEATS[0], MANY | REPEATS[1] | {"rounds": rounds}
    model = Word2Vec(corpus, **settings)
    assert share_of_neighbours_in_group(model) > 0.95
    assert bits(model) == bits(Word2Vec(corpus, **settings | {"replicas": 2, "workers": 3}))


@pytest.mark.parametrize(
    ("settings", "gives_way"), [({"epochs": 9}, True), ({"epochs": 10}, False), ({"rounds": 4}, False)]
)
def test_replicas_give_way_under_a_million_words_unless_rounds_are_given(settings, gives_way):
    corpus, settings = visits(10_000, 10), MANY | settings
    two, three = (bits(Word2Vec(corpus, **settings | {"replicas": count})) for count in (2, 3))
    assert (two == three) == gives_way


def test_an_ordinary_corpus_keeps_its_replicas():
    assert len({bits(train(Word2Vec, reproducible=True, replicas=count)) for count in (1, 2, 4)}) == 3


@pytest.mark.usefixtures("replicas_in_brief_runs")
@pytest.mark.parametrize(  # a cluster has about 32 rounds
    ("corpus", "settings", "rounds"),
    sweep([(*REPEATS, None)] + [(*case, rounds) for case in (WIDE, DOMINANT) for rounds in (None, 32)], 0, 4),
)
def test_many_replicas_find_the_groups_in_skewed_data(corpus, settings, rounds, monkeypatch):
    """Even without giving way, as when only part of a corpus is like this."""
    monkeypatch.setattr(replicas, "is_repetitive", lambda *_: False)
    assert share_of_neighbours_in_group(Word2Vec(corpus, rounds=rounds, **MANY, **settings)) > 0.95


@pytest.mark.usefixtures("replicas_in_brief_runs")
def test_a_step_of_several_rounds_is_dropped_whole_and_done_again(tmp_path):
    corpus, settings = visits(1000, 10), MANY | {"replicas": 8, "epochs": 2}
    with (
        in_workers(JobHook(300, lambda: signal.raise_signal(signal.SIGINT))),
        pytest.raises(KeyboardInterrupt),
    ):
        Word2Vec(corpus, checkpoint=tmp_path, **settings)
    resumed = Word2Vec(corpus, checkpoint=tmp_path, resume=True, **settings | {"workers": 3})
    assert bits(resumed) == bits(Word2Vec(corpus, **settings))


def test_a_divergence_of_replicas_names_the_users_rate():
    with pytest.raises(DivergenceError, match="rate of 50:"):
        Word2Vec(visits(1000, 10), alpha=50, schedule="constant", rounds=8, **MANY)


def test_merged_skip_gram_ends_with_its_bias_in_the_outputs_and_the_same_scores():
    corpus, settings = topic_documents(), {"sg": 1, "window": 10, "negative": 15}
    settings |= {"reproducible": True, "replicas": 4, "rounds": 20}
    model = Word2Vec(**settings)
    model.build_vocab(corpus)
    # Pretrained vectors are left as merging made them, so the model's own start gives the same run unmoved.
    (start := KeyedVectors(100)).add_vectors(model.wv.index_to_key, model.wv.vectors)
    merged = Word2Vec(corpus, pretrained=start, **settings)
    model.train(corpus)
    scores = [each.wv.vectors @ each.syn1neg.T for each in (model, merged)]
    np.testing.assert_allclose(*scores, atol=1e-4)
    common, before = (np.linalg.norm(each.wv.vectors.mean(axis=0)) for each in (model, merged))
    assert common < 0.9 * before


def test_one_copy_trains_where_one_word_is_most_of_what_is_kept(caplog):
    documents = [[each for word in words for each in (word, "pad", "pad")] for words in topic_documents(200)]
    assert trains_one_copy(documents, caplog, sample=0)
    assert not trains_one_copy(documents, caplog, sample=1e-3)
