"""What the command line makes of the package's errors, warnings and logs."""

import logging
import os
import subprocess
import sys

import numpy as np
import pytest

from embeddings import DenseModel
from embeddings._messages import advice, advising_the_shell, setting, warn
from embeddings.cli import info
from embeddings.cli.main import build_parser, main
from embeddings.errors import InputError
from tests.cli.running import runner


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    return runner(capsys, monkeypatch, tmp_path)


@pytest.mark.parametrize(
    ("named", "python", "shell"),
    [
        (("vector_size",), "vector_size", "--vector-size"),
        (("alpha", ...), "alpha=", "--alpha"),
        (("hs", 0), "hs=0", "--no-hs"),
        (("hs", 1), "hs=1", "--hs"),
        (("negative", 0), "negative=0", "--negative 0"),
        (("header", False), "header=False", "--no-header"),
        (("resume", True), "resume=True", "--resume"),
        (("window", None), "window=None", "--window none"),
        (("text", "my column"), "text='my column'", "--text 'my column'"),
        (("no_such_flag", 3), "no_such_flag=3", "no_such_flag=3"),
    ],
)
def test_a_setting_is_named_by_the_commands_own_flag(named, python, shell):
    assert setting(*named) == python
    with advising_the_shell(build_parser(["train"]).parse_args(["train", "-o", "m"]).parser.flags()):
        assert setting(*named) == shell


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train lines.txt -o m.emb --vector-size 0", "--vector-size must be"),
        ("fit posts.csv -o f.emb --validation-fraction 2", "--validation-fraction must be"),
        ("fit posts.csv -o f.emb --kind ridge --epochs 3", "--epochs applies only to --kind mlp"),
        ("fit posts.csv -o f.emb --kind ridge --task classify", "one of --kind and --task"),
        ("regress posts.csv --target y --max-predictors 1 --device gpu", "--device must be"),
    ],
)
def test_a_commands_error_names_its_flags(run, line, message):
    assert message in run(line, status=2).err


@pytest.mark.parametrize("path", ["runs/seed=1", "my seed=1 run.txt", "min_count"])
def test_a_path_that_looks_like_a_setting_stays(run, path):
    assert f" {path}" in run(f"train '{path}' -o m.emb", status=1).err


@pytest.mark.filterwarnings("always")
def test_every_channel_is_worded_for_the_shell_and_cannot_drive_it(monkeypatch, capsys):
    def run(arguments):
        message = f"a\x1b[2J\rb: {advice('in Python', 'in the shell')}, give {setting('json', True)}."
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
