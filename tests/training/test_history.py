"""History, the loss, callbacks and progress."""

import io
import json
import logging
import sys
import threading

import numpy as np
import pytest

from benchmarks.hangs.subjects import bits
from embeddings import CallbackAny2Vec, Doc2Vec, Word2Vec, load
from embeddings.errors import EmbeddingsWarning
from tests.cli.running import runner
from tests.training.samples import (
    DOCUMENTS,
    TEXTS,
    WORDS,
    Unread,
    callback,
    column,
    main_vectors,
    train,
    with_vocabulary,
    word_rows,
)


def test_each_epoch_has_a_full_record(kind):
    model = train(kind, workers=3)
    assert column(model, "epoch") == [1, 2, 3] and column(model, "event") == ["epoch"] * 3
    assert column(model, "words") == [WORDS] * 3 and column(model, "documents") == [200] * 3
    losses, seconds = column(model, "loss"), np.array(column(model, "training_seconds"))
    assert 0 < losses[2] < losses[0] <= 6 * np.log(2) + 0.01  # six even guesses at the start
    assert column(model, "words_per_second") == pytest.approx(WORDS / np.diff(seconds, prepend=0))
    assert min(column(model, "setup_seconds")) > 0
    assert column(model, "score") == [None] * 3 and column(model, "scoring_seconds") == [0] * 3


def test_history_is_saved_shown_and_continued(kind, capsys, monkeypatch, tmp_path):
    run, model = runner(capsys, monkeypatch, tmp_path), train(kind, validation=lambda model: 0.5)
    model.save("model.emb")
    assert json.loads(run("info model.emb --json").out)["history"] == model.history
    assert f"{model.history[-1]['loss']:.4f}" in run("info model.emb").out
    loaded = load("model.emb")
    loaded.train(DOCUMENTS, epochs=1)
    assert loaded.history[:3] == model.history and column(loaded, "run") == [1, 1, 1, 2]


def test_the_latest_loss_adds_up_within_a_call(kind):
    def note(model):
        totals.append(model.get_latest_training_loss())

    totals, model = [], train(kind)
    model.train(DOCUMENTS, callbacks=[callback(on_train_begin=note, on_epoch_end=note)])
    assert totals[0] == 0 and totals[-1] == model.get_latest_training_loss()
    examples = np.diff(totals) / column(model, "loss")[3:]
    assert examples == pytest.approx([WORDS] * 3, rel=0.01)


def test_wrong_totals_are_a_warning_and_change_nothing(kind):
    model = with_vocabulary(kind)
    with pytest.warns(EmbeddingsWarning, match="total_examples is 7, but the corpus has 200"):
        assert model.train(DOCUMENTS, total_examples=7) == (3 * WORDS, 3 * WORDS)
    assert bits(model) == bits(train(kind))


def test_callbacks_run_in_order_on_the_callers_thread_with_no_worker_alive(kind):
    def noting(event):
        def note(model):
            assert threading.current_thread() is threading.main_thread()
            assert not any(thread.name.startswith("embeddings-worker") for thread in threading.enumerate())
            seen.append((event, len(model.history)))

        return note

    seen, events = [], ("train_begin", "epoch_begin", "epoch_end", "train_end")
    train(
        kind, epochs=2, workers=4, callbacks=[callback(**{f"on_{event}": noting(event) for event in events})]
    )
    epochs = [("epoch_begin", 0), ("epoch_end", 1), ("epoch_begin", 1), ("epoch_end", 2)]
    assert seen == [("train_begin", 0), *epochs, ("train_end", 2)]


@pytest.mark.parametrize("mode", [{}, {"workers": 2, "reproducible": True}])
def test_a_callback_may_query_and_save_without_changing_the_run(kind, mode, tmp_path):
    def inspect(model):
        model.save(path := tmp_path / f"{len(model.history)}.emb")
        saved, key = load(path), main_vectors(model).index_to_key[3]
        assert bits(saved) == bits(model)
        assert dict(main_vectors(model).most_similar(key)) == pytest.approx(
            dict(main_vectors(saved).most_similar(key)), abs=1e-5
        )
        if kind is Doc2Vec:
            assert np.array_equal(model.infer_vector(TEXTS[0]), saved.infer_vector(TEXTS[0]))

    model = train(kind, callbacks=[callback(on_epoch_end=inspect)], **mode)
    assert bits(model) == bits(train(kind, **mode)) == bits(load(tmp_path / "3.emb"))
    assert bits(load(tmp_path / "1.emb")) != bits(model)


@pytest.mark.parametrize("mode", [{}, {"workers": 2, "reproducible": True}])
def test_a_callbacks_edit_is_trained_on(kind, mode):
    def edit(model):
        if len(model.history) == 1:
            word_rows(model)[-1] = 3

    model = train(kind, callbacks=[callback(on_epoch_end=edit)], **mode)
    assert 0 < np.abs(word_rows(model)[-1] - 3).max() < 1


@pytest.mark.parametrize("wrong", [CallbackAny2Vec, print])
def test_what_is_no_callback_is_refused(wrong):
    with pytest.raises(TypeError, match="instance of CallbackAny2Vec"):
        train(Word2Vec, Unread(), callbacks=[wrong])


def test_progress_is_logged_printed_or_silent(capsys, caplog):
    with caplog.at_level(logging.WARNING, "embeddings"):
        train(Word2Vec)
        assert capsys.readouterr() == ("", "")
        train(Word2Vec, progress=True)
        printed = capsys.readouterr()
        assert not printed.out and all(f"epoch {epoch}.00/3" in printed.err for epoch in (1, 2, 3))
    with caplog.at_level(logging.INFO, "embeddings"):
        train(Word2Vec, progress=False)
        assert "words/s" not in caplog.text
        train(Word2Vec)
        assert caplog.text.count("words/s, rate") >= 3


def test_a_terminal_gets_a_bar(monkeypatch):
    monkeypatch.setattr(
        sys, "stderr", terminal := type("Terminal", (io.StringIO,), {"isatty": lambda _: True})()
    )
    train(Word2Vec)
    assert "100%" in terminal.getvalue() and "epoch 3.00/3" in terminal.getvalue()
