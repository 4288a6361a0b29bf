"""The cache of compiled code, the process that fills it, and the kernels of another processor's width."""

import importlib
import os
import pkgutil
import subprocess
import sys
from pathlib import Path

import pytest
from numba.core.registry import CPUDispatcher

import embeddings.kernels
from embeddings.kernels import cache, precompile
from tests.cli.running import runner

ROOT = Path(__file__).parents[2]
PROBE = """
import logging, numpy
logging.basicConfig(level=logging.INFO)
from embeddings.kernels.learn.sampling import fill_alias_table
from embeddings.kernels.learn.rows import subtract
fill_alias_table(numpy.ones(2), alias := numpy.zeros(2, numpy.uint64))
assert alias.tolist() == [0, 1] and subtract.address(5)
"""
SIXTEEN_LANES = """
import sys, numba, pytest
features, numba.config.CPU_FEATURES = numba.config.CPU_FEATURES, "+avx512f"
enabled, numba.config.ENABLE_AVX = numba.config.ENABLE_AVX, True
from embeddings.kernels.simd import LANES
numba.config.CPU_FEATURES, numba.config.ENABLE_AVX = features, enabled  # LLVM splits what is too wide
assert LANES == 16
sys.exit(pytest.main(["-q", "-x", "-p", "no:cacheprovider", *sys.argv[1:]]))
"""


def python(*arguments, **environment):
    command = [sys.executable, "-c", *arguments]
    run = subprocess.run(command, cwd=ROOT, env=os.environ | environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    return run


def test_compiling_is_announced_and_a_damaged_cache_is_filled_again(tmp_path):
    def announcements():
        return python(PROBE, NUMBA_CACHE_DIR=str(tmp_path)).stderr.count("Compiling kernels")

    assert announcements() == 1
    kernel, routine = sorted(tmp_path.rglob("*.nbc"))
    kernel.write_bytes(kernel.read_bytes()[:-9] + b"\0" * 9)
    routine.write_bytes(b"")
    assert announcements() == 1 and routine.stat().st_size
    assert announcements() == 0


def test_kernels_compile_where_numba_is_told_to_run_python(tmp_path):
    check = "import numba; assert type(numba.njit(lambda: 1)).__name__ == 'function'"
    python(PROBE + check, NUMBA_CACHE_DIR=str(tmp_path), NUMBA_DISABLE_JIT="1")


def test_a_program_packed_without_sources_is_told_so(monkeypatch):
    monkeypatch.setattr(cache, "_hash_of", lambda _: "")
    assert ".py files" in cache.why_not_kept() and "NUMBA_CACHE_DIR" not in cache.why_not_kept()


def test_a_folder_that_cannot_be_written_is_still_read(tmp_path, monkeypatch):
    def entry(folders, writable, variant=1):
        monkeypatch.setattr(cache, "_folders", lambda: (folders, writable))
        return cache.CachedCode(cache.source_hash, variant)

    entry([tmp_path], tmp_path).save("code")
    assert entry([tmp_path], None).load() == "code"
    assert entry([tmp_path, tmp_path / "gone"], tmp_path / "gone").load() == "code"
    other = entry([tmp_path, tmp_path / "gone"], tmp_path / "gone", variant=2)
    other.save("lost")
    assert other.load() is None


@pytest.fixture
def upcoming(tmp_path, monkeypatch):
    """A stand-in for precompiling. Gives a function that takes its body, and returns what was delivered."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(precompile, "usable_cores", lambda: 2)
    before, made = precompile.UPCOMING.set(("stand_in", None)), tmp_path / "made"

    def miss(body):
        (tmp_path / "stand_in.py").write_text(f"def main(_, made={str(made)!r}):\n {body}")
        helper = precompile.Precompiler()
        assert helper.on_miss("embeddings.kernels.text.chunks", None) is None
        return helper.on_miss("embeddings.kernels.learn.architectures", lambda: made.exists() or None)

    yield miss
    precompile.UPCOMING.reset(before)


def test_what_the_second_process_compiles_is_waited_for(upcoming):
    assert upcoming("open(made, 'w').close()")


def test_a_second_process_that_fails_or_hangs_is_done_without(upcoming, monkeypatch):
    assert upcoming("raise SystemError") is None
    monkeypatch.setattr(precompile, "_PATIENCE", 0.1)
    assert upcoming("import time; time.sleep(600)") is None


def test_a_frozen_program_is_not_started_again(upcoming, monkeypatch):
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    assert upcoming("open(made, 'w').close()") is None


def kernels():
    for found in pkgutil.walk_packages(embeddings.kernels.__path__, "embeddings.kernels."):
        for name, value in vars(importlib.import_module(found.name)).items():
            if isinstance(value, CPUDispatcher) and value.targetoptions.get("nogil"):
                yield name, value


@pytest.mark.timeout(600)
def test_the_command_compiles_every_kernel_but_a_clusters(capsys, monkeypatch, tmp_path):
    printed = runner(capsys, monkeypatch, tmp_path)("compile --vector-size 12")
    assert printed.out == f"The kernels for this processor are in {cache.writable_folder()}.\n"
    assert not printed.err
    left = {name for name, kernel in kernels() if not kernel.signatures}
    assert not {name for name in left if not name.endswith("_changes")}


@pytest.mark.timeout(600)
@pytest.mark.exhaustive
def test_the_kernels_of_16_lanes_match_the_reference_on_any_processor():
    assert " passed" in python(SIXTEEN_LANES, "tests/kernels/test_updates.py").stdout
