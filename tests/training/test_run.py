"""The loop of a run: signals, failing checkpoints, and when scores are taken."""

import errno
import os
import signal
import time

import numpy as np
import pytest

from benchmarks.hangs.faults import JobHook, in_workers, quick_watchdog
from benchmarks.hangs.subjects import bits
from embeddings import Word2Vec, load
from embeddings.errors import DivergenceError, EmbeddingsWarning, FileError
from embeddings.training import interrupts
from tests.training.samples import DOCUMENTS, WORDS, callback, column, timeless, train, with_vocabulary

EVENTS = ["on_epoch_begin", "on_epoch_end"] * 2 + ["on_train_end"]


def noting(seen):
    return [callback(**{event: lambda model, event=event: seen.append(event) for event in EVENTS})]


def ctrl_c():
    signal.raise_signal(signal.SIGINT)


def train_with_interlude(action, folder):
    """Two epochs. `action` comes while the first is recorded, when the run is in no state to be saved."""
    waiting = [action]

    def schedule(progress):
        if progress == 0.5 and waiting:
            waiting.pop()()
        return 0.025

    return train(Word2Vec, epochs=2, schedule=schedule, checkpoint=folder)


@pytest.mark.parametrize("epoch", [0, 1])
@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_after_a_signal_at_any_job_no_job_or_callback_is_lost_or_doubled(epoch, share, tmp_path):
    with in_workers(uninterrupted := JobHook()):
        whole = train(Word2Vec, epochs=2)
    jobs, seen = len(uninterrupted.begun) // 2, []
    hook = JobHook(epoch * jobs + int(share * (jobs - 1)), lambda: ctrl_c() or time.sleep(0.02))
    options = {"epochs": 2, "checkpoint": tmp_path, "callbacks": noting(seen)}
    with quick_watchdog(), in_workers(hook):
        with pytest.raises(KeyboardInterrupt):
            train(Word2Vec, **options)
        resumed = train(Word2Vec, resume=True, **options)
    assert len(hook.begun) == 2 * jobs and seen == EVENTS
    assert bits(resumed) == bits(whole) and timeless(resumed) == timeless(whole)


def test_sigterm_saves_and_exits_with_its_status(tmp_path):
    with pytest.raises(SystemExit) as caught:
        train_with_interlude(lambda: signal.raise_signal(signal.SIGTERM), tmp_path)
    assert caught.value.code == 143 and column(load(tmp_path / "checkpoint.emb"), "epoch") == [1]
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    assert signal.getsignal(signal.SIGINT) == signal.default_int_handler


def test_one_key_press_that_arrives_twice_still_saves(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        train_with_interlude(lambda: ctrl_c() or ctrl_c(), tmp_path)
    assert column(load(tmp_path / "checkpoint.emb"), "epoch") == [1]


def test_a_later_ctrl_c_acts_at_once_and_saves_nothing_half_done(monkeypatch, tmp_path):
    monkeypatch.setattr(interrupts, "_ECHO_SECONDS", 0.01)

    def press_until_heard():
        while True:
            ctrl_c()

    with pytest.raises(KeyboardInterrupt):
        train_with_interlude(press_until_heard, tmp_path)
    assert not list(tmp_path.iterdir())


def test_the_programs_own_handler_stays_in_charge(tmp_path):
    heard = []
    signal.signal(signal.SIGINT, lambda number, frame: heard.append(number))
    assert column(train_with_interlude(ctrl_c, tmp_path), "epoch") == [1, 2]
    assert heard == [signal.SIGINT]


@pytest.mark.parametrize("weight", [np.nan, np.inf, -1e9])
@pytest.mark.parametrize(
    "options", [{}, {"checkpoint_every": 1e-6}, {"validation": lambda model: 1 / 0, "validate_every": 2}]
)
def test_diverged_tables_are_neither_saved_nor_scored(weight, options, tmp_path):
    model = with_vocabulary(Word2Vec)
    row = model.wv.get_index("only0")  # no job meets it, since its document is left out
    spoil = callback(on_epoch_end=lambda model: model.wv.vectors[row].fill(weight))
    with pytest.raises(DivergenceError, match=f"Row {row} of the table of words"):
        model.train(DOCUMENTS[1:], checkpoint=tmp_path, callbacks=[spoil], **options)
    assert all(np.abs(load(path).wv.vectors).max() < 10 for path in tmp_path.iterdir())


def full_disk(descriptor):
    raise OSError(errno.ENOSPC, "No space left on device")


def test_a_full_disk_ends_a_run_but_spares_a_finished_model(monkeypatch, tmp_path):
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(FileError, match="No space"):
        train(Word2Vec, checkpoint=tmp_path, checkpoint_every=1e-6)
    with pytest.warns(EmbeddingsWarning, match="Training finished.*save the model.*No space"):
        assert bits(train(Word2Vec, checkpoint=tmp_path)) == bits(train(Word2Vec))


def test_a_checkpoint_that_is_in_use_is_put_off(monkeypatch, tmp_path):
    def in_use(source, target):  # as on Windows, while another program has it open
        raise PermissionError

    monkeypatch.setattr(os, "replace", in_use)
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    released = callback(on_train_end=lambda model: monkeypatch.undo())
    with pytest.warns(EmbeddingsWarning, match="will be tried again"):
        model = train(Word2Vec, checkpoint=tmp_path, checkpoint_every=1e-6, callbacks=[released])
    assert bits(load(tmp_path / "checkpoint.emb")) == bits(model)


@pytest.mark.parametrize(
    ("every", "rounds"),
    [(1, [4, 8]), (0.5, [2, 4, 6, 8]), (0.75, [3, 6, 8]), (0.01, list(range(1, 9))), (5, [8])],
)
def test_scores_come_at_the_interval_and_at_the_end(every, rounds):
    in_quarters = {"reproducible": True, "replicas": 2, "rounds": 4}
    model = train(Word2Vec, epochs=2, validation=lambda model: 0, validate_every=every, **in_quarters)
    scored = [entry for entry in model.history if entry["score"] is not None]
    assert [entry["epoch"] * 4 for entry in scored] == rounds
    assert [round(4 * entry["words"] / WORDS) for entry in scored] == [each % 4 or 4 for each in rounds]


def test_the_duty_cycle_bounds_the_share_of_scoring(monkeypatch):
    with in_workers(epoch := JobHook()):
        train(Word2Vec, epochs=1)
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])

    def spend(seconds):
        now[0] += seconds

    with in_workers(lambda: spend(1)):
        model = train(Word2Vec, epochs=40, validation=lambda model: spend(len(epoch.begun) / 2) or 0.0)
    scored = [entry for entry in model.history if entry["score"] is not None]
    assert (scored[0]["epoch"], scored[-1]["epoch"]) == (1, 40)  # these two are never skipped
    assert 8 <= len(scored) <= 10
    for entry in scored[1:-1]:
        assert entry["scoring_seconds"] <= 0.1 * (entry["scoring_seconds"] + entry["training_seconds"])


@pytest.mark.parametrize(
    ("scores", "options", "stops_after", "best"),
    [
        ([1, 2, 3, 4, 5, 6, 7, 8], {}, 8, 8),
        ([1, 5, 9, 1, 1, 1, 9, 9], {}, 5, 3),
        ([3, 4, 5, 4.5, 6, 7, 6.5, 8], {"patience": 1}, 8, 8),  # the average rides over single dips
        ([1, 1.01, 1.02, 1.03, 1.04, 2, 3, 4], {"tolerance": 0.1}, 3, 3),
        ([1, 2, 3, 4, 5, 9, 8, 7], {}, 8, 6),  # the best is restored even where the run goes to its end
    ],
)
def test_early_stopping_restores_the_best(scores, options, stops_after, best):
    def score(model):
        scored.append(bits(model))
        return scores[len(scored) - 1]

    scored, seen, options = [], [], {"patience": 2} | options
    model = train(Word2Vec, DOCUMENTS[:10], epochs=8, validation=score, callbacks=noting(seen), **options)
    assert len(model.history) == len(set(scored)) == stops_after
    assert bits(model) == scored[best - 1]
    assert seen[-2:] == ["on_epoch_end", "on_train_end"]
