"""The harness has to tell each kind of failure, or its clean record means nothing."""

import contextlib
import json
import os
import random
import signal
import threading

import pytest

from benchmarks.hangs import __main__ as harness
from benchmarks.hangs import cases, faults, moments, wholeness
from benchmarks.hangs.kills import killed
from benchmarks.hangs.subjects import MODELS, Training
from benchmarks.hangs.supervisor import (
    CRASH,
    FINISHED,
    HANG,
    WRONG_COUNT,
    Result,
    Trial,
    WrongCount,
    supervise,
)
from embeddings import Word2Vec, simple_preprocess

pytestmark = [
    pytest.mark.skipif(not hasattr(os, "fork"), reason="the harness forks"),
    pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning"),
]


def outcome_of(run, deadline=30):
    [(_, result)] = supervise([Trial("planted", run, deadline)])
    return result


def planted_deadlock(subject, random, folder):
    """Two workers take two locks in opposite orders, with the watchdog off."""
    locks, both_hold_one = [threading.Lock(), threading.Lock()], threading.Barrier(2)

    def take_both():
        first = int(threading.current_thread().name[-1])
        with locks[first]:
            both_hold_one.wait()
            locks[1 - first].acquire()

    subject.settings["workers"] = 2
    with faults.in_workers(take_both):
        subject.run(stall_timeout=None)
    return Result(FINISHED)


def test_a_planted_deadlock_fails_the_harness_with_its_stacks(monkeypatch, capsys, tmp_path):
    monkeypatch.setitem(cases.CASES, "planted", cases.Case(planted_deadlock, MODELS, False))
    path = tmp_path / "results.json"
    assert harness.main(["--case", "planted", "--runs", "1", "--deadline", "1.5", "--json", str(path)]) == 1
    printed = capsys.readouterr().err
    assert "HANG: planted, Word2Vec, seed 0" in printed and printed.count("in take_both") == 2
    assert json.loads(path.read_text())["results"]["outcomes"] == {"planted": {HANG: 1}}


def test_an_endless_loop_and_a_process_that_cannot_exit_are_hangs():
    def spin(folder):
        while True:
            pass

    def linger(folder):
        threading.Thread(target=faults.block).start()
        return Result(FINISHED)

    results = dict(supervise([Trial(run.__name__, run, 0.4) for run in (spin, linger)], parallel=2))
    assert [result.outcome for result in results.values()] == [HANG, HANG]


@pytest.mark.parametrize(
    ("run", "shown"),
    [
        (lambda folder: signal.raise_signal(signal.SIGKILL), "Exit status -9"),
        (lambda folder: os._exit(0), "Exit status 0"),
        (lambda folder: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_death_or_a_stray_error_is_a_crash(run, shown):
    result = outcome_of(run)
    assert result.outcome == CRASH and shown in result.note


@pytest.mark.parametrize("model", MODELS)
def test_a_document_swapped_for_another_is_a_wrong_count_though_the_totals_agree(model):
    def run(folder):
        training = Training(model, random.Random(0))
        training.texts += [["only-a", "word1", "word2"], ["only-b", "word1", "word2"]]
        training.run([*training.documents[:-1], training.documents[-2]])

    result = outcome_of(run)
    assert result.outcome == WRONG_COUNT and "passed over 1 of" in result.note


def test_a_swallowed_fault_is_a_wrong_count(monkeypatch, tmp_path):
    monkeypatch.setattr(faults, "fail", lambda: None)
    generator = random.Random(0)
    result = outcome_of(
        lambda folder: cases.raising_worker(Training("Word2Vec", generator), generator, folder)
    )
    assert result.outcome == WRONG_COUNT and "returned as a success" in result.note


def test_an_exception_comes_at_its_moment_and_must_not_be_swallowed():
    def call():
        done.append(simple_preprocess("one"))
        done.append(simple_preprocess("two"))

    def swallowing():
        with contextlib.suppress(faults.Planted):
            call()

    done = []
    second_call = moments.Moment(next(iter(moments.visits_of(call))), 2)
    assert moments.raising_at(second_call, faults.Planted, call) and done == [["one"], ["two"], ["one"]]
    with pytest.raises(WrongCount, match="swallowed"):
        moments.raising_at(second_call, faults.Planted, swallowing)


@pytest.mark.parametrize("run", [wholeness.exception_anywhere, wholeness.signal_handler])
def test_a_model_that_is_torn_for_a_while_is_a_wrong_count(run, monkeypatch):
    def torn(model, *arguments, **options):
        counts = model.wv.expandos["count"]
        model.wv.expandos["count"] = counts[:0]
        simple_preprocess("a moment in the package")
        model.wv.expandos["count"] = counts

    def trial(folder):
        subject = Training("Word2Vec", generator := random.Random(0))
        model = subject.run()
        subject.run = lambda: model
        for name in ("build_vocab", "train", "update"):
            monkeypatch.setattr(Word2Vec, name, torn)
        monkeypatch.setattr(moments, "some_moment", lambda visits, _: moments.Moment(list(visits)[-1], 1))
        return run(subject, generator, folder)

    result = outcome_of(trial)
    assert result.outcome == WRONG_COUNT and "have 0 counts" in result.note


def test_killed_runs_resume_to_the_same_bits():
    def trial(seed):
        generator = random.Random(seed)
        kind, write_chance = MODELS[seed % len(MODELS)], seed >= 4
        return Trial(
            "", lambda folder: killed(Training(kind, generator), generator, folder, write_chance), 60
        )

    results = [result for _, result in supervise([trial(seed) for seed in range(6)], parallel=2)]
    assert [result for result in results if result.outcome != FINISHED] == []
    assert results.count(Result(FINISHED, "in the middle of a write")) >= 2


@pytest.mark.exhaustive
def test_a_full_disk_and_a_suspension_end_well(capsys):
    finished, refused = len(cases.CASES["suspended"].subjects), len(cases.CASES["full-disk"].subjects)
    runs = finished + refused  # one for each subject of each case
    assert harness.main(["--case", "full-disk", "--case", "suspended", "--runs", str(runs)]) == 0
    assert f"all of ours {finished} {refused} 0 0 0" in " ".join(capsys.readouterr().out.split())
