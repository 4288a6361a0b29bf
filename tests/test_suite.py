"""The suite's own guards, tried on a small suite in another process."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = """
import ctypes, signal, pytest

def test_ctrl_c():
    with pytest.raises(KeyboardInterrupt):
        signal.raise_signal(signal.SIGINT)

@pytest.fixture
def deadlock_that_holds_the_interpreter():
    yield
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM])
    ctypes.PyDLL(None).sleep(100)

@pytest.mark.timeout(0.5)
def test_failing(deadlock_that_holds_the_interpreter):
    pytest.fail("pytest's own timers are off from here")
"""


@pytest.mark.skipif(not hasattr(signal, "SIGALRM"), reason="needs POSIX signals")
def test_ctrl_c_works_in_the_background_and_no_hang_outlasts_the_limit(tmp_path):
    guards = Path(__file__).with_name("conftest.py").read_text()
    (tmp_path / "conftest.py").write_text(f"{guards}\n_GRACE = 1\n")
    (tmp_path / "test_it.py").write_text(TESTS)
    command = ["sh", "-c", 'trap "" INT; exec "$0" -m pytest -v --timeout=60', sys.executable]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=90)
    assert run.returncode == 1 and "test_ctrl_c PASSED" in run.stdout
    assert "Timeout" in run.stderr and "in deadlock_that_holds_the_interpreter" in run.stderr
