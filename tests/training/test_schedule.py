import threading

import pytest

from embeddings import Word2Vec
from embeddings.errors import SettingError
from embeddings.training.schedule import Schedule
from tests.training.samples import DOCUMENTS, column, train, with_vocabulary, word_rows


@pytest.mark.parametrize(
    ("shape", "rates"),
    [
        ("linear", [0.9, 0.7, 0.5, 0.1]),
        ("cosine", [0.9, 0.5 + 0.4 * 0.5**0.5, 0.5, 0.1]),
        ("constant", [0.9] * 4),
        (lambda progress: 2 - progress, [2, 1.75, 1.5, 1]),
    ],
)
def test_shapes_with_and_without_warm_up(shape, rates):
    shares = (0, 0.25, 0.5, 1)
    assert list(map(Schedule(0.9, 0.1, shape), shares)) == pytest.approx(rates)
    warming = Schedule(0.9, 0.1, shape, warmup=0.2)
    assert [warming(0), warming(0.05)] == pytest.approx([0, rates[0] / 4])
    assert [warming(0.2 + 0.8 * share) for share in shares] == pytest.approx(rates)


@pytest.mark.parametrize(
    ("options", "rates"),
    [
        ({}, [0.04, 0.03, 0.02, 0.01]),
        ({"schedule": "constant", "warmup": 0.5}, [0.025, 0.05, 0.05, 0.05]),
        ({"schedule": "cosine"}, [0.03 + 0.02 * 0.5**0.5, 0.03, 0.03 - 0.02 * 0.5**0.5, 0.01]),
    ],
)
def test_history_follows_the_schedule(kind, options, rates):
    model = train(kind, epochs=4, alpha=0.05, min_alpha=0.01, **options)
    assert column(model, "rate") == pytest.approx(rates)


def test_a_callable_sets_the_rate_and_runs_on_the_callers_thread(kind):
    model, threads = with_vocabulary(kind, workers=4), set()
    before = word_rows(model).copy()
    model.train(DOCUMENTS, schedule=lambda progress: threads.add(threading.current_thread()) or 0.0)
    assert (word_rows(model) == before).all() and not model.syn1neg.any()
    assert threads == {threading.current_thread()}


@pytest.mark.parametrize("rate", [-0.1, float("nan"), None, "0.1"])
def test_a_bad_rate_from_a_callable_is_refused(rate):
    with pytest.raises(SettingError, match=r"The rate from schedule\("):
        train(Word2Vec, schedule=lambda progress: rate)


def test_start_and_end_alpha_hold_for_one_call():
    model = with_vocabulary(Word2Vec)
    model.train(DOCUMENTS, epochs=2, start_alpha=0.04, end_alpha=0.02)
    assert column(model, "rate") == pytest.approx([0.03, 0.02])
    assert model.alpha == 0.025


def test_a_loaded_model_asks_for_its_callable_again(tmp_path):
    train(Word2Vec, schedule=lambda progress: 0.01).save(tmp_path / "model")
    model = Word2Vec.load(tmp_path / "model")
    with pytest.raises(SettingError, match="Give schedule= again"):
        model.train(DOCUMENTS)
    model.train(DOCUMENTS, schedule="constant")
    assert model.history[-1]["rate"] == model.alpha
