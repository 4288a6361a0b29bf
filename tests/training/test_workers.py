"""The scheduler and its watchdog, mostly on tasks in plain Python."""

import itertools
import subprocess
import sys
import threading
import time
import warnings

import pytest

from benchmarks.hangs import moments
from embeddings import Word2Vec
from embeddings.errors import EmbeddingsWarning, StallError, TrainingError
from embeddings.training import workers
from embeddings.training.workers import AwakeClock, run_tasks, warn_if_blocked, watched
from tests.training.samples import train


def our_threads():
    return [
        thread
        for thread in threading.enumerate()
        if thread.name.startswith(("embeddings-worker", "embeddings-watchdog"))
    ]


def recording(done, seconds=0.0):
    def task(worker, number):
        yield f"job {number}"
        time.sleep(seconds)
        done.append(number)

    return task


def endless(worker, number):
    for step in itertools.count():
        yield f"step {step}"
        time.sleep(0.001)


@pytest.mark.parametrize("count", [0, 1, 3, 500])
@pytest.mark.parametrize("size", [1, 2, 32])
def test_each_task_runs_once(count, size):
    done = []
    assert run_tasks(count, recording(done), size, 10) == count
    assert sorted(done) == list(range(count))
    assert not our_threads()


def test_resting_leaves_no_gap_and_no_task_half_done():
    done = []
    reached = run_tasks(10**6, recording(done, 0.002), 4, 10, should_rest=lambda: len(done) > 5)
    assert 5 < reached < 10**6
    assert sorted(done) == list(range(reached))


def test_abandoning_drops_tasks_between_their_jobs():
    assert run_tasks(3, endless, 3, 10, should_rest=lambda: True, abandon=True) == 0
    assert not our_threads()


@pytest.mark.parametrize("error", [ValueError("planted"), SystemExit(3), MemoryError()])
@pytest.mark.parametrize("culprit", [0, 3])
def test_an_error_stops_every_worker_and_reaches_the_caller(error, culprit):
    def task(worker, number):
        if number == culprit:
            raise error
        yield from endless(worker, number)

    with pytest.raises(type(error)) as caught:
        run_tasks(100, task, 4, None)
    assert caught.value is error
    assert not our_threads()


def test_an_error_on_the_callers_thread_stops_the_workers():
    with pytest.raises(ZeroDivisionError):
        run_tasks(4, endless, 4, None, should_rest=lambda: 1 / 0)
    assert not our_threads()


def test_a_stall_names_the_job_and_shows_the_stack_while_others_work():
    release = threading.Event()

    def task(worker, number):
        if number == 1:
            yield "the stuck job"
            release.wait()
        yield from endless(worker, number)

    with pytest.raises(StallError, match=r"(?s)on the stuck job for 0.5 s.*stall_timeout.*release\.wait"):
        run_tasks(2, task, 2, 0.5)
    release.set()
    for thread in our_threads():
        thread.join()


def test_many_jobs_of_one_name_are_progress():
    def task(worker, number):
        for _ in range(80):
            yield "the same name"
            time.sleep(0.01)

    assert run_tasks(1, task, 1, 0.5) == 1


def test_a_thread_that_cannot_start_is_an_error(monkeypatch):
    start = threading.Thread.start

    def start_two(thread):
        if thread.name.endswith("-2"):
            raise RuntimeError("can't start new thread")
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", start_two)
    with pytest.raises(TrainingError, match="Cannot start worker 3 .* Lower workers"):
        train(Word2Vec, workers=8)
    assert not our_threads()


def test_the_clock_passes_over_a_suspension(monkeypatch):
    times = iter([0, 0.05, 0.1, 3600.1, 3600.15])
    monkeypatch.setattr(workers, "time", type("Time", (), {"monotonic": lambda: next(times)}))
    clock = AwakeClock()
    readings = [clock.read() for _ in range(4)]
    assert readings[1] == pytest.approx(0.1) and readings[3] < 1


def test_a_stalled_worker_lets_the_process_exit_and_no_compiler_is_loaded():
    program = """
import sys, threading
from embeddings.training.workers import run_tasks
def task(worker, number):
    yield "waiting"
    threading.Event().wait()
print("numba" in sys.modules)
run_tasks(1, task, 1, 0.1)
"""
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60)
    assert (ended.returncode, ended.stdout.strip()) == (1, "False")
    assert "StallError" in ended.stderr


def test_waiting_code_gets_one_warning_with_its_stack():
    def wait(model):
        while not caught:
            time.sleep(0.05)
        time.sleep(0.3)
        return 0

    model = train(Word2Vec)
    with pytest.warns(EmbeddingsWarning) as caught:
        model.train([["word1", "word2"]], epochs=1, validation=wait, stall_timeout=0.1)
    assert len(caught) == 1
    assert "Validation has been waiting" in str(caught[0].message)
    assert "time.sleep(0.05)" in str(caught[0].message)


def test_no_exception_leaves_a_watchdog_behind():
    def call():
        warn_if_blocked("Reading", 10, lambda: None)

    for place in moments.visits_of(call):
        moments.raising_at(moments.Moment(place, 1), KeyboardInterrupt, call)
    for thread in our_threads():
        thread.join(5)
    assert not our_threads()


def test_computing_watching_workers_and_using_an_item_are_not_waiting():
    def compute_and_watch():
        until = time.monotonic() + 0.6
        while time.monotonic() < until:
            pass
        run_tasks(1, recording([], 0.6), 1, None)

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        warn_if_blocked("Scoring", 0.3, compute_and_watch)
        for _ in watched(iter([1]), "Reading", 0.1):
            time.sleep(0.3)
    assert not caught
    assert not our_threads()
