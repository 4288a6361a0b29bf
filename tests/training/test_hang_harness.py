"""The harness has to tell each kind of failure, or its clean record means nothing."""

import json
import os
import random
import signal
import threading

import pytest

from benchmarks.hangs import __main__ as harness
from benchmarks.hangs import cases, faults
from benchmarks.hangs.kills import killed
from benchmarks.hangs.subjects import MODELS, Training
from benchmarks.hangs.supervisor import CRASH, FINISHED, HANG, WRONG_COUNT, Result, Trial, supervise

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


def test_killed_runs_resume_to_the_same_bits():
    def trial(seed):
        generator = random.Random(seed)
        return Trial("", lambda folder: killed(Training(MODELS[seed % 3], generator), generator, folder), 60)

    results = [result for _, result in supervise([trial(seed) for seed in range(6)], parallel=2)]
    assert [result for result in results if result.outcome != FINISHED] == []
    assert Result(FINISHED, "in the middle of a write") in results


def test_a_full_disk_and_a_suspension_end_well(capsys):
    assert harness.main(["--case", "full-disk", "--case", "suspended", "--runs", "7"]) == 0
    assert "all of ours 4 3 0 0 0" in " ".join(capsys.readouterr().out.split())
