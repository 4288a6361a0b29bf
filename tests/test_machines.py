"""Limits and installs unlike this machine's. The control groups are imitated by folders."""

import configparser
import os
import subprocess
import sys
from pathlib import Path

import pytest

from embeddings import _extras, _system
from embeddings.errors import MissingExtraError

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
    assert (_system.usable_cores(), _system.available_memory()) == (3, 4000)


def test_another_jobs_limits_do_not_bind(plant):
    plant("0::/ours\n", {"ours": V2_FREE, "theirs": V2})
    assert (_system.usable_cores(), _system.available_memory()) == (64, _system.total_memory())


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
def install(tmp_path, monkeypatch):
    def install(source, version=None):
        (tmp_path / "otter.py").write_text(source)
        if version:
            (info := tmp_path / f"sea_otter-{version}.dist-info").mkdir()
            (info / "METADATA").write_text(f"Name: sea-otter\nVersion: {version}\n")
        monkeypatch.syspath_prepend(tmp_path)

    monkeypatch.setitem(_extras.FLOORS, "otter", ("sea-otter[fur]", "2.5"))
    yield install
    sys.modules.pop("otter", None)


@pytest.mark.parametrize(
    ("source", "version"), [("__version__ = '2.4.1+cpu'", None), ("", "2.4.1"), ("[].float_", "2.4.1")]
)
def test_an_old_extra_gets_the_command_that_upgrades_it(install, source, version):
    install(source, version)
    with pytest.raises(MissingExtraError, match=r'2\.4\.1.*pip install --upgrade "sea-otter\[fur\]>=2.5"'):
        _extras.require("otter", "swim", "Swimming")


@pytest.mark.parametrize("version", ["2.5", "2.5.0rc1", "2.13.0", "10", "0+unknown", "unknown"])
def test_a_new_or_unnumbered_extra_is_taken(install, version):
    install(f"__version__ = {version!r}")
    assert _extras.require("otter", "swim", "Swimming").__version__ == version


def test_the_floors_are_those_that_pip_installs():
    setup = configparser.ConfigParser()
    setup.read(Path(__file__).parents[1] / "setup.cfg")
    extras = {wanted for name, wanted in setup["options.extras_require"].items() if name != "test"}
    assert extras == {f"{name}>={floor}" for name, floor in _extras.FLOORS.values()}
