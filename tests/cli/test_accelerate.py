"""The script runs in a process of its own, since it takes over sys.argv and gensim."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.running import runner

pytest.importorskip("gensim")
ROOT = Path(__file__).parents[2]


def run(folder, code, *arguments):
    (folder / "script.py").write_text(code)
    command = [sys.executable, "-m", "embeddings", "accelerate", folder / "script.py", *arguments]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


def test_a_script_gets_its_arguments_and_neighbours_and_an_accelerated_gensim(tmp_path):
    (tmp_path / "neighbour.py").write_text("from gensim.models import Word2Vec")
    code = """
import sys, warnings
from neighbour import Word2Vec
print(__name__, sys.argv[1:], "numba" in sys.modules)
Word2Vec([["a", "b"]] * 9)
print("embeddings.training.cpu.learner" in sys.modules)
warnings.warn("its own")
sys.exit(7)
"""
    done = run(tmp_path, code, "--", "--help", "--json", "x")
    assert done.stdout == "__main__ ['--', '--help', '--json', 'x'] False\nTrue\n", done.stderr
    assert done.returncode == 7 and "script.py:7: UserWarning: its own" in done.stderr


def test_a_scripts_error_shows_its_own_traceback(tmp_path):
    done = run(tmp_path, "open('no such file')", "-h")
    assert done.returncode == 1 and done.stderr.count('File "') == 1 and "FileNotFoundError" in done.stderr


def test_a_missing_script_is_named(capsys, monkeypatch, tmp_path):
    command = runner(capsys, monkeypatch, tmp_path)
    assert "Cannot run gone.py" in command("accelerate gone.py", status=1).err
