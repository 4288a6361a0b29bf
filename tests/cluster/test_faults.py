"""Lost workers, silent clusters and interrupted clients."""

import json
import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

from embeddings import Corpus, Doc2Vec, EmbeddingsError, Pipeline, Word2Vec, load
from embeddings.errors import StallError
from embeddings.training.cluster.coordinator import Coordinator
from tests.sweeps import sweep
from tests.topics import topic_documents

FIXED = {"reproducible": True, "replicas": 3, "rounds": 3, "epochs": 2, "vector_size": 16, "sample": 0}


def before_round(monkeypatch, number, action):
    """Returns the list of the steps at which rounds were begun."""
    run_round, begun = Coordinator.run_round, []

    def counted(coordinator, round, tick):
        begun.append(round.start.step)
        if len(begun) == number:
            action(coordinator)
        return run_round(coordinator, round, tick)

    monkeypatch.setattr(Coordinator, "run_round", counted)
    return begun


def assert_same(model, expected):
    np.testing.assert_array_equal(model.wv.vectors, expected.wv.vectors)
    np.testing.assert_array_equal(
        getattr(model, "dv", model.wv).vectors, getattr(expected, "dv", expected.wv).vectors
    )
    assert [(entry["documents"], entry["words"]) for entry in model.history] == [(600, 18_000)] * 2


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs POSIX signals")
@pytest.mark.exhaustive
def test_killed_and_frozen_processes(dask, start_cluster, text_file, monkeypatch):
    with start_cluster(2, processes=True) as cluster, dask.Client(cluster, set_as_default=False) as client:

        def signal_a_worker(number):
            def send(coordinator):
                victims.append(client.run(os.getpid)[list(coordinator.workers)[-1]])
                os.kill(victims[-1], number)

            return send

        # Only the round under way is lost, unless the worker had document vectors of its own.
        victims = []
        for kind, steps in ((Word2Vec, [0, 1, 2, 0, 1, 1, 2]), (Doc2Vec, [0, 1, 2, 0, 1, 0, 1, 2])):
            client.wait_for_workers(2, timeout=120)
            expected = kind(corpus_file=text_file, client=client, **FIXED)
            with monkeypatch.context() as patch:
                begun = before_round(patch, 5, signal_a_worker(signal.SIGKILL))
                assert_same(kind(corpus_file=text_file, client=client, **FIXED), expected)
            assert begun == steps

        def freeze(coordinator):
            coordinator._cluster.stall_timeout = 1
            signal_a_worker(signal.SIGSTOP)(coordinator)

        before_round(monkeypatch, 2, freeze)
        try:
            with pytest.raises(EmbeddingsError, match="no progress for 1 s while training a round"):
                Word2Vec(corpus_file=text_file, client=client, **FIXED)
        finally:
            os.kill(victims[-1], signal.SIGCONT)


def replace_all_workers(cluster, client):
    """All are gone, with their data, before any other has come. The new ones have other addresses."""
    count = len(cluster.workers)
    for worker in cluster.workers.values():
        cluster.sync(worker.close, executor_wait=False)
    cluster.scale(0)
    cluster.sync(cluster._correct_state)
    assert not client.nthreads()
    cluster.scale(count)


@pytest.mark.parametrize("kind", sweep([Word2Vec, Doc2Vec], 1))
def test_a_run_goes_on_when_all_workers_are_replaced(dask, start_cluster, text_file, monkeypatch, kind):
    with start_cluster(2) as cluster, dask.Client(cluster, set_as_default=False) as client:
        expected = kind(corpus_file=text_file, client=client, **FIXED)
        begun = before_round(monkeypatch, 5, lambda _: replace_all_workers(cluster, client))
        assert_same(kind(corpus_file=text_file, client=client, stall_timeout=20, **FIXED), expected)
    assert begun == [0, 1, 2, 0, 1, 0, 1, 2]


def test_each_worker_reads_a_part(dask, client, text_file):
    readers_address = Pipeline().then(lambda token: dask.get_worker().address)
    model = Word2Vec(client=client)
    model.build_vocab(Corpus(text_file, pipeline=readers_address))
    assert set(model.wv.index_to_key) == set(client.nthreads())


@pytest.mark.exhaustive
def test_an_adaptive_cluster_starts_from_no_workers(dask, start_cluster, text_file):
    with start_cluster(0) as cluster, dask.Client(cluster, set_as_default=False) as client:
        cluster.adapt(maximum=2, interval="100ms")
        for source in ({"corpus_file": text_file}, {"sentences": topic_documents()}):
            model = Word2Vec(**source, client=client, stall_timeout=20, **FIXED)
            assert [entry["documents"] for entry in model.history] == [600, 600]


@pytest.mark.timeout(60)
@pytest.mark.parametrize("is_read_here", sweep([False, True], 0))
def test_a_worker_that_is_paused_for_memory_is_named(dask, start_cluster, text_file, is_read_here):
    source = {"sentences": topic_documents()} if is_read_here else {"corpus_file": text_file}
    with (
        pytest.importorskip("dask").config.set({"distributed.worker.memory.spill": False}),
        start_cluster(1, memory_limit="1MB") as cluster,
        dask.Client(cluster, set_as_default=False) as client,
    ):
        (worker,) = cluster.workers.values()
        recent = worker.monitor.recent
        worker.monitor.recent = lambda: recent() | {"cpu": 100}  # as when it collects garbage in vain
        while cluster.scheduler.running:
            time.sleep(0.05)
        with pytest.raises(StallError, match="paused the worker at .*1.0 MB.*--memory-limit"):
            Word2Vec(**source, client=client, stall_timeout=3)


@pytest.mark.timeout(60)
@pytest.mark.exhaustive
def test_a_paused_worker_may_finish_its_task(dask, start_cluster, tmp_path):
    def pause_and_outlast_the_watchdog(token):
        worker = dask.get_worker()
        worker.loop.add_callback(setattr, worker, "status", dask.Status.paused)
        time.sleep(5)
        status = worker.status.name
        worker.loop.add_callback(setattr, worker, "status", dask.Status.running)
        return status

    (tmp_path / "word.txt").write_text("word\n")
    corpus = Corpus(tmp_path / "word.txt", pipeline=Pipeline().then(pause_and_outlast_the_watchdog))
    with start_cluster(1) as cluster, dask.Client(cluster, set_as_default=False) as client:
        (worker,) = cluster.workers.values()
        recent = worker.monitor.recent
        worker.monitor.recent = lambda: recent() | {"cpu": 100}
        model = Word2Vec(min_count=1, client=client, stall_timeout=3)
        model.build_vocab(corpus)
    assert model.wv.index_to_key == ["paused"]


def test_a_cluster_without_workers_trips_the_watchdog(dask, start_cluster, text_file):
    with (
        start_cluster(0) as cluster,
        dask.Client(cluster, set_as_default=False) as client,
        pytest.raises(EmbeddingsError, match="It has no workers"),
    ):
        Word2Vec(corpus_file=text_file, client=client, stall_timeout=0.5)


@pytest.mark.exhaustive
def test_a_scheduler_that_goes_away_fails_the_run(dask, start_cluster, text_file, monkeypatch):
    with (
        pytest.importorskip("dask").config.set({"distributed.comm.timeouts.connect": "2s"}),
        start_cluster(1) as cluster,
        dask.Client(cluster.scheduler_address, set_as_default=False, timeout=2) as client,
    ):
        closing = threading.Thread(target=cluster.sync, args=[cluster.scheduler.close], daemon=True)
        before_round(monkeypatch, 1, lambda _: closing.start())
        with pytest.raises(EmbeddingsError):
            Word2Vec(corpus_file=text_file, client=client, stall_timeout=10, epochs=100)


def test_an_interrupted_run_resumes_on_another_cluster(
    dask, start_cluster, client, text_file, tmp_path, monkeypatch
):
    settings = FIXED | {"replicas": None, "corpus_file": text_file}
    expected = Doc2Vec(client=client, **settings)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        before_round(patch, 5, lambda _: signal.raise_signal(signal.SIGINT))
        Doc2Vec(client=client, checkpoint=tmp_path / "run", **settings)
    with start_cluster(2) as cluster, dask.Client(cluster, set_as_default=False) as other:
        begun = before_round(monkeypatch, 0, None)
        assert_same(Doc2Vec(client=other, checkpoint=tmp_path / "run", resume=True, **settings), expected)
    assert begun in ([1, 2], [2])


@pytest.mark.exhaustive
def test_the_command_starts_its_own_cluster(dask, text_file, tmp_path):
    command = [sys.executable, "-m", "embeddings", "train", text_file, "-o", tmp_path / "model", "--json"]
    run = subprocess.run([*command, "--epochs=1", "--scheduler=local:2"], capture_output=True, text=True)
    assert run.returncode == 0 and "2 bins on 2 workers" in run.stderr, run.stderr
    assert json.loads(run.stdout)["history"][0]["documents"] == load(tmp_path / "model").corpus_count == 600
    run = subprocess.run([*command, "--scheduler=local:many"], capture_output=True, text=True)
    assert run.returncode and "as in local:4" in run.stderr and "Traceback" not in run.stderr
