"""What the command line makes of the package's errors, warnings and logs."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest

from embeddings import Corpus, DenseModel, Doc2Vec, EmbeddingsError, Word2Vec, load, to_gensim
from tests.cli.running import runner
from tests.vectors.samples import royal_vectors


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    return runner(capsys, monkeypatch, tmp_path)


@pytest.mark.parametrize(
    ("line", "status", "shell", "call", "python"),
    [
        (
            "train lines.txt -o m.emb --no-hs --negative 0",
            2,
            "With --no-hs and --negative 0 nothing would be learned. Set --hs,",
            lambda: Word2Vec(Corpus("lines.txt"), hs=0, negative=0),
            "With hs=0 and negative=0 nothing would be learned. Set hs=1,",
        ),
        (
            "train long.txt -o m.emb --window none",
            2,
            "--window none makes .* Give --window a number",
            lambda: Word2Vec(Corpus("long.txt"), window=None),
            "window=None makes .* Give window= a number",
        ),
        (
            "train lines.txt -o m.emb --encoding 'my own'",
            2,
            "--encoding 'my own' is unknown",
            lambda: list(Corpus("lines.txt", encoding="my own")),
            "encoding='my own' is unknown",
        ),
        (
            "train bare.csv -o m.emb",
            1,
            "pass --no-header:",
            lambda: list(Corpus("bare.csv")),
            "pass header=False:",
        ),
        (
            "info new.emb --integer-keys",
            2,
            "Leave out --integer-keys[.]",
            lambda: load("new.emb", integer_keys=True),
            "Leave out integer_keys=True",
        ),
        (
            "export new.emb out --format gensim",
            2,
            "gensim has no window=None",  # export has no such flag
            lambda: to_gensim(load("new.emb")),
            "gensim has no window=None",
        ),
        (
            "infer new.emb lines.txt",
            1,
            "Make one with `embeddings train`",
            lambda: load("new.emb").infer_vector(["apple"]),
            "Call train",
        ),
    ],
    ids=["switch", "none", "quoted", "off", "on", "no flag", "other advice"],
)
def test_a_mistake_is_worded_for_the_shell_and_then_for_python(
    run, tmp_path, line, status, shell, call, python
):
    pytest.importorskip("gensim" if "gensim" in line else "numpy")
    (tmp_path / "long.txt").write_text("fig " * 10_001)
    (tmp_path / "bare.csv").write_text("1,I would like an apple today.\n2,She has a saw in the shed.\n")
    (model := Doc2Vec(vector_size=4, window=None)).build_vocab(Corpus("lines.txt"))
    model.save("new.emb")
    assert re.search(shell, run(line, status).err)
    with pytest.raises(EmbeddingsError, match=python):
        call()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train lines.txt -o m.emb --vector-size 0", "--vector-size must be"),
        ("fit posts.csv -o f.emb --kind mlp --validation-fraction 2", "--validation-fraction must be"),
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


@pytest.mark.skipif(sys.platform == "win32", reason="its file names hold no control characters")
@pytest.mark.filterwarnings("always")
def test_no_log_warning_or_error_can_drive_the_terminal(run, tmp_path):
    name, shown = "a\x1b[2J\rb", "a\\x1b[2J\\rb"
    royal_vectors().save("royal.emb")
    (tmp_path / f"{name}.jsonl").write_text('{"text": "king"}\n{broken\n')
    for line, status, opening in [
        (f"export royal.emb '{name}.txt'", 0, "Wrote"),
        (f"infer royal.emb '{name}.jsonl' --on-error skip", 0, "embeddings: warning: "),
        (f"infer royal.emb '{name}.jsonl'", 1, "embeddings: error: "),
        (f"info royal.emb '{name}'", 2, "embeddings: error: "),
    ]:
        said = run(line, status).err
        assert re.search(f"^{opening}.*{re.escape(shown)}", said, re.MULTILINE) and "\x1b" not in said


def test_redirected_output_is_utf8_under_a_code_page(tmp_path):
    DenseModel([(np.eye(2), np.zeros(2), "softmax")], classes=["выдра", "café"]).save(tmp_path / "d.emb")
    np.save(tmp_path / "x.npy", np.eye(2))
    command = [sys.executable, "-m", "embeddings", "score", tmp_path / "d.emb"]
    how = {"capture_output": True, "env": {**os.environ, "PYTHONIOENCODING": "cp1252"}}
    assert "выдра".encode() in subprocess.run([*command, tmp_path / "x.npy"], **how).stdout
    assert "цапля".encode() in subprocess.run([*command, "цапля.npy"], **how).stderr
