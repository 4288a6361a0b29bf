"""The script runs in a process of its own, since it takes over __main__, sys.argv and gensim."""

import os
import subprocess
import sys
import zipapp
from pathlib import Path

import pytest

from tests.cli.running import runner

ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
ACCELERATE = ("-m", "embeddings", "accelerate")
SURROUNDINGS = """
import atexit, logging, multiprocessing, pickle, sys, warnings
class Own: ...
def square(x): return x * x
if __name__ == "__main__":
    print(__file__, sys.argv, sys.path[0], sorted(globals()), __spec__ and __spec__.name)
    print({"numpy", "gensim", "numba"} & set(sys.modules), logging.getLogger("embeddings").handlers)
    warnings.warn("its own")
    atexit.register(lambda: print(pickle.loads(pickle.dumps(Own)), sys.modules["__main__"].square(3)))
    if not __spec__:
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            print(pool.map(square, [2]))
"""


def python(folder, *arguments):
    done = subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=ENVIRONMENT, capture_output=True, text=True
    )
    return done.returncode, done.stdout, done.stderr


@pytest.mark.parametrize(
    ("script", "code"),
    [
        ("./app/__main__.py", SURROUNDINGS),
        ("app", SURROUNDINGS),
        pytest.param("app.pyz", SURROUNDINGS, marks=pytest.mark.exhaustive),
        ("app/__main__.py", "raise SystemExit(7)"),
        ("app/__main__.py", "def read():\n    open('no such file')\nread()"),
        ("app/__main__.py", "import sys\nsys.excepthook = lambda *error: print(error[2].tb_lineno)\n1 / 0"),
        ("app/__main__.py", "raise KeyboardInterrupt"),
        ("app/__main__.py", "def broken("),
    ],
    ids=["file", "folder", "zip", "exit", "error", "own hook", "interrupt", "syntax"],
)
def test_a_script_cannot_tell_it_from_python(tmp_path, script, code):
    (tmp_path / "app").mkdir()
    (tmp_path / "app" / "__main__.py").write_text(code)
    zipapp.create_archive(tmp_path / "app")
    words = (script, "--", "--help", "--json", "x")
    assert python(tmp_path, *ACCELERATE, *words) == python(tmp_path, *words)


def test_gensim_is_accelerated_wherever_the_script_imports_it(tmp_path):
    pytest.importorskip("gensim")
    (tmp_path / "neighbour.py").write_text("from gensim.models import Word2Vec")
    (tmp_path / "script.py").write_text("""
import importlib.util, sys
assert importlib.util.find_spec("gensim")
from neighbour import Word2Vec
print("numba" in sys.modules)
Word2Vec([["a", "b"]] * 9)
print("numba" in sys.modules)
""")
    assert python(tmp_path, *ACCELERATE, "script.py") == (0, "False\nTrue\n", "")


def test_a_missing_script_is_named(capsys, monkeypatch, tmp_path):
    command = runner(capsys, monkeypatch, tmp_path)
    assert "Cannot run gone.py" in command("accelerate gone.py", status=1).err
