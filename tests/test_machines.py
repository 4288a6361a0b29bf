"""Limits and installs unlike this machine's. The control groups are imitated by folders."""

import configparser
import os
import subprocess
import sys
from pathlib import Path

import pytest

from embeddings import Doc2Vec, FastText, Word2Vec, _extras, _system
from tests.cli.running import runner
from tests.topics import topic_documents

SETUP = configparser.ConfigParser()
SETUP.read(Path(__file__).parents[1] / "setup.cfg")
EXTRAS = SETUP["options.extras_require"]
DASK_FLOOR = EXTRAS["distributed"].partition(">=")[2]
V1 = "5:memory:/slurm/job\n4:cpu,cpuacct:/slurm/job\n1:name=systemd:/other\n"
V1_CPU = {"cpu.cfs_quota_us": 250_000, "cpu.cfs_period_us": 100_000}
V1_MEMORY = {"memory.limit_in_bytes": 5000, "memory.stat": "rss 1\ntotal_rss 1000"}
V1_FREE = {"cpu.cfs_quota_us": -1, "cpu.cfs_period_us": 100_000}
V2 = {"cpu.max": "250000 100000", "memory.max": 5000, "memory.stat": "anon 1000\nfile 3000"}
V2_FREE = {"cpu.max": "max 100000", "memory.max": "max", "memory.stat": "anon 10"}
TREES = {
    "a container": ("0::/\n", {"": V2}),
    "limits above the process's group": ("0::/job/step/task\n", {"job": V2, "job/step/task": V2_FREE}),
    "the inner limit is the lower": ("0::/job\n", {"job": V2, "": V2_FREE | {"memory.max": 10**6}}),
    "v1": (V1, {"cpu/slurm": V1_CPU, "cpu/slurm/job": V1_FREE, "memory/slurm/job": V1_MEMORY}),
    "v1 in a container": (V1, {"cpu": V1_CPU, "memory": V1_MEMORY}),
}


@pytest.fixture
def plant(tmp_path, monkeypatch):
    def plant(membership, folders):
        for folder, files in (folders | {"self": {"cgroup": membership}}).items():
            (tmp_path / folder).mkdir(parents=True, exist_ok=True)
            for name, content in files.items():
                (tmp_path / folder / name).write_text(f"{content}".rstrip() + "\n")

    monkeypatch.setattr(_system, "_CGROUP", tmp_path)
    monkeypatch.setattr(_system, "_PROC", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    return plant


@pytest.mark.parametrize("tree", TREES)
def test_cores_and_memory_follow_the_control_groups(plant, tree):
    plant(*TREES[tree])
    assert [kind(workers=-1).workers for kind in (Word2Vec, Doc2Vec, FastText)] == [3] * 3
    with pytest.raises(MemoryError, match="and 4.0 kB is available"):
        Word2Vec(topic_documents(60))


def test_another_jobs_limits_do_not_bind(plant):
    plant("0::/ours\n", {"ours": V2_FREE, "theirs": V2})
    assert Word2Vec(workers=-1).workers == 64 and _system.available_memory() == _system.total_memory()


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
@pytest.mark.parametrize("limit", ["RLIMIT_AS", "RLIMIT_DATA"])
def test_what_is_said_to_be_available_under_a_ulimit_can_be_had(limit):
    program = (
        f"import resource; resource.setrlimit(resource.{limit}, (2 * 10**8, 2 * 10**8));"
        "from embeddings._system import available_memory;"
        "room = available_memory(); assert 10**8 < room < 2 * 10**8; bytes(room - 10**6)"
    )
    subprocess.run([sys.executable, "-c", program], check=True, timeout=60)


@pytest.fixture
def error_with_dask(capsys, monkeypatch, tmp_path):
    """Installs a stand-in for Dask, and asks for a cluster that is refused as soon as Dask is accepted."""

    def error(source, version, status):
        (tmp_path / "dask").mkdir()
        (tmp_path / "dask" / "__init__.py").write_text(source)
        (tmp_path / "dask" / "distributed.py").touch()
        if version:
            (info := tmp_path / f"dask-{version}.dist-info").mkdir()
            (info / "METADATA").write_text(f"Name: dask\nVersion: {version}\n")
        monkeypatch.syspath_prepend(tmp_path)
        return runner(capsys, monkeypatch, tmp_path)(
            "train lines.txt -o m.emb --scheduler local:0", status
        ).err

    for name in ("dask", "dask.distributed"):
        monkeypatch.setitem(sys.modules, name, None)  # so that the stand-in is forgotten afterwards
        del sys.modules[name]
    return error


@pytest.mark.parametrize(
    ("source", "version"), [("__version__ = '2.4.1+cpu'", None), ("", "2.4.1"), ("[].float_", "2.4.1")]
)
def test_an_old_extra_gets_the_command_that_upgrades_it(error_with_dask, source, version):
    error = error_with_dask(source, version, status=1)
    assert "2.4.1" in error and f'pip install --upgrade "{EXTRAS["distributed"]}"' in error


@pytest.mark.parametrize(
    "version", [DASK_FLOOR, f"{DASK_FLOOR}.0rc1", f"{DASK_FLOOR[:4]}.100.0", "10000", "0+unknown", "unknown"]
)
def test_a_new_or_unnumbered_extra_is_taken(error_with_dask, version):
    assert "as in local:4" in error_with_dask(f"__version__ = {version!r}", None, status=2)


def test_the_floors_are_those_that_pip_installs():
    extras = {wanted for name, wanted in EXTRAS.items() if name != "test"}
    assert extras == {f"{name}>={floor}" for name, floor in _extras.FLOORS.values()}
