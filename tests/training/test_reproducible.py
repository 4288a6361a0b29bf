import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from benchmarks.hangs.faults import JobHook, in_workers
from benchmarks.hangs.subjects import bits
from embeddings import Doc2Vec, FastText, Word2Vec
from embeddings.errors import NotEnoughMemoryError
from tests.training.samples import column, timeless, train


def digests():
    modes = ({"workers": 1}, {"workers": 4, "reproducible": True})
    return [
        bits(train(kind, sample=0.01, **mode)) for kind in (Word2Vec, Doc2Vec, FastText) for mode in modes
    ]


def test_the_same_bits_in_another_process():
    program = "from tests.training.test_reproducible import digests; print(*digests())"
    expected = digests()
    environment, root = os.environ | {"PYTHONHASHSEED": "12345"}, Path(__file__).parents[2]
    printed = subprocess.check_output([sys.executable, "-c", program], env=environment, cwd=root, text=True)
    assert printed.split() == expected


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (Word2Vec, {"sg": 1}),
        (Word2Vec, {"hs": 1, "negative": 0}),
        (Doc2Vec, {"dm": 0, "dbow_words": 1}),
        (Doc2Vec, {"dm_concat": 1}),
        (FastText, {"sg": 1}),
    ],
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


def test_eight_replicas_get_a_higher_rate_and_learn(kind):
    alone, eight = (train(kind, reproducible=True, replicas=count, epochs=10) for count in (1, 8))
    assert eight.history[0]["rate"] > alone.history[0]["rate"]
    assert column(eight, "loss")[-1] == pytest.approx(column(alone, "loss")[-1], rel=0.15)


def test_replicas_that_would_not_fit_are_refused(monkeypatch):
    monkeypatch.setattr("embeddings._system.available_memory", lambda: 10**6)
    with pytest.raises(NotEnoughMemoryError, match="Lower replicas"):
        train(Word2Vec, reproducible=True, replicas=64)
