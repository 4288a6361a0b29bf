import logging

import pytest

from tests.topics import topic_documents


@pytest.fixture(scope="session")
def dask():
    module = pytest.importorskip("dask.distributed")
    # The profiler's calls of sys._current_frames() can deadlock any Python 3.11 before 3.11.12.
    settings = {"distributed.comm.timeouts.connect": "10s", "distributed.worker.profile.enabled": False}
    with pytest.importorskip("dask").config.set(settings):
        yield module


@pytest.fixture(scope="session")
def start_cluster(dask):
    def start(workers, threads=1, processes=False, memory_limit=0):
        return dask.LocalCluster(
            n_workers=workers,
            threads_per_worker=threads,
            processes=processes,
            host="127.0.0.1",
            protocol="tcp",  # so that everything is serialized, even within a process
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            memory_limit=memory_limit,
            silence_logs=logging.CRITICAL,
        )

    return start


@pytest.fixture(scope="module")
def client(dask, start_cluster):
    with start_cluster(3, threads=2) as cluster, dask.Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture
def text_file(tmp_path):
    path = tmp_path / "text.txt"
    path.write_text("".join(" ".join(words) + "\n" for words in topic_documents()))
    return path
