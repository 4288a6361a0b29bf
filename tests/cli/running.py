"""Running a command in this process, and a corpus with two planted topics."""

import contextlib
import io
import shlex
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from embeddings.cli.main import main

TOPICS = {"fruit": ["apple", "pear", "plum", "fig"], "tools": ["saw", "axe", "drill", "file"]}
LABELS = list(TOPICS) * 50
_random = np.random.default_rng(3)
TEXTS = [" ".join(_random.choice([*TOPICS[label], "the"], 12)).title() + "." for label in LABELS]
LINES = "".join(f"{text}\n" for text in TEXTS)
TABLE = "topic,body\n" + "".join(f"{label},{text}\n" for label, text in zip(LABELS, TEXTS, strict=True))
TINY = "--vector-size 8 --sample 0 --workers 1"
_MADE = {}


def output_of(line):
    """What a command prints, where there are no fixtures or the folder must stay as it is."""
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.suppress(SystemExit):  # as --help ends
        assert main(shlex.split(line)) == 0
    return out.getvalue()


def made_once(run, line, name):
    """Runs a command that writes the file `name`, or writes what it wrote for an earlier test."""
    if line not in _MADE:
        run(line)
        _MADE[line] = Path(name).read_bytes()
    Path(name).write_bytes(_MADE[line])


def runner(capsys, monkeypatch, folder):
    """A function that runs a command line in `folder`, and checks its exit status."""
    monkeypatch.chdir(folder)
    (folder / "lines.txt").write_text(LINES)
    (folder / "posts.csv").write_text(TABLE)

    def run(line, status=0, stdin=None):
        if stdin is not None:
            monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        try:
            found = main(shlex.split(line))
        except SystemExit as stop:
            found = stop.code
        out, err = capsys.readouterr()
        assert found == status, err
        assert err.count("error:") == (status in (1, 2)), err
        return SimpleNamespace(out=out, err=err)

    return run
