import threading

import pytest

from benchmarks.hangs.subjects import bits
from embeddings import Word2Vec
from embeddings.errors import SettingError
from tests.topics import topic_documents
from tests.training.samples import DOCUMENTS, column, train, with_vocabulary, word_rows


@pytest.mark.parametrize(
    ("shape", "rates"),
    [
        ("linear", [0.09, 0.07, 0.05, 0.01]),
        ("cosine", [0.09, 0.05 + 0.04 * 0.5**0.5, 0.05, 0.01]),
        ("constant", [0.09] * 4),
        (lambda progress: 0.2 - progress / 10, [0.2, 0.175, 0.15, 0.1]),
    ],
)
def test_shapes_with_and_without_warm_up(shape, rates):
    """`rates` are those at the start, after a quarter, after half and at the end."""

    def rates_after(epochs, warmup):
        settings = {"alpha": 0.09, "min_alpha": 0.01, "schedule": shape, "warmup": warmup}
        model = train(Word2Vec, DOCUMENTS[:3], epochs=20, **settings)
        return [model.history[epoch - 1]["rate"] for epoch in epochs]

    assert rates_after([5, 10, 20], warmup=0) == pytest.approx(rates[1:])
    assert rates_after([1, 4, 8, 12, 20], warmup=0.2) == pytest.approx([rates[0] / 4, *rates])


def test_a_rate_falls_every_ten_thousand_words_and_rises_at_once():
    def trained(rate_at, stairs=None):
        def in_stairs(progress):
            return rate_at(int(progress * stairs) / stairs)

        return bits(train(Word2Vec, texts, epochs=1, schedule=in_stairs if stairs else rate_at))

    texts = topic_documents(400, 100)
    falling, rising = lambda progress: (1 - progress) / 40, lambda progress: progress / 40
    assert trained(falling) == trained(falling, stairs=4) != trained(falling, stairs=2)
    assert trained(rising) != trained(rising, stairs=4)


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
