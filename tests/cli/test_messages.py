"""What the command line makes of the package's errors, warnings and logs."""

import logging
import os
import subprocess
import sys

import numpy as np
import pytest

from embeddings import DenseModel
from embeddings._messages import advice, warn
from embeddings.cli import info, train
from embeddings.cli.main import main
from embeddings.cli.messages import CommandParser, ShellWording
from embeddings.errors import InputError


def reworded(message, *typed):
    parser = CommandParser()
    train.add_arguments(parser)
    return ShellWording(parser, typed).reword(message)


@pytest.mark.parametrize(
    ("python", "shell"),
    [
        ("With hs=0 and negative=0, set hs=1.", "With --no-hs and --negative 0, set --hs."),
        (
            "Skip with on_error='skip', or pass header=False.",
            "Skip with --on-error skip, or pass --no-header.",
        ),
        ("Go on with resume=True, or not.", "Go on with --resume, or not."),
        (
            "The model's alpha= isn't low (min_alpha=1e-05).",
            "The model's --alpha isn't low (--min-alpha 1e-05).",
        ),
        ("window=None; max_vocab_size=1,000 cut", "--window none; --max-vocab-size 1000 cut"),
        ("Name it: text='my column'.", "Name it: --text 'my column'."),
        ("Lower vector_size, or the window.", "Lower --vector-size, or the window."),
        ("window must be a whole number.", "--window must be a whole number."),
    ],
)
def test_keywords_become_the_commands_flags(python, shell):
    assert reworded(python) == shell


@pytest.mark.parametrize(
    "message",
    [
        "The key 'a min_count=5 b' and \"it's seed=1 too\" are unknown.",
        "Cannot read runs/seed=1, seed=1/part.txt, seed=1.txt or min_count.csv.",
        "Cannot read my seed=1 run.txt or min_count.",
        "Give no_such_flag=3, or call build_vocab(update=True).",
    ],
)
def test_users_text_and_paths_stay(message):
    assert reworded(message, "my seed=1 run.txt", "min_count") == message


@pytest.mark.filterwarnings("always")
def test_every_channel_is_worded_for_the_shell_and_cannot_drive_it(monkeypatch, capsys):
    def run(arguments):
        message = f"a\x1b[2J\rb: {advice('in Python', 'in the shell')}, give json=True."
        logging.getLogger("embeddings.any").info("%s", message)
        warn(message)
        raise InputError(message)

    monkeypatch.setattr(info, "run", run)
    assert main(["info"]) == 1
    said = "a\\x1b[2J\\rb: in the shell, give --json."
    lines = [said, f"embeddings: warning: {said}", f"embeddings: error: {said}"]
    assert capsys.readouterr().err.splitlines() == lines
    assert advice("in Python", "in the shell") == "in Python"
    with pytest.raises(SystemExit):
        main(["info", "a", "b\x1b[2J"])
    assert "b\\x1b[2J" in capsys.readouterr().err


def test_redirected_output_is_utf8_under_a_code_page(tmp_path):
    DenseModel([(np.eye(2), np.zeros(2), "softmax")], classes=["выдра", "café"]).save(tmp_path / "d.emb")
    np.save(tmp_path / "x.npy", np.eye(2))
    command = [sys.executable, "-m", "embeddings", "score", tmp_path / "d.emb"]
    how = {"capture_output": True, "env": {**os.environ, "PYTHONIOENCODING": "cp1252"}}
    assert "выдра".encode() in subprocess.run([*command, tmp_path / "x.npy"], **how).stdout
    assert "цапля".encode() in subprocess.run([*command, "цапля.npy"], **how).stderr
