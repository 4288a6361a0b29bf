"""export --dtype and --limit, and the other commands on what they write."""

import json

import pytest

from embeddings import SmallTable, load
from tests.cli.running import runner
from tests.interop.samples import trained
from tests.vectors.samples import royal_vectors


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    royal_vectors().save(tmp_path / "royal.emb")
    return runner(capsys, monkeypatch, tmp_path)


@pytest.mark.parametrize(
    ("variant", "flags", "options"),
    [
        ("skipgram", "--dtype int8", {"dtype": "int8"}),
        ("skipgram", "--limit 3", {"limit": 3}),
        ("fasttext", "--dtype float16 --limit 3", {"dtype": "float16", "limit": 3}),
        ("dbow", "--dtype int8 --documents", {"dtype": "int8"}),
    ],
)
def test_the_command_writes_what_save_does(run, tmp_path, variant, flags, options):
    (model := trained(variant)).save("model.emb")
    run(f"export model.emb shell.emb {flags}")
    (model.dv if "--documents" in flags else model.wv).save("python.emb", **options)
    assert (tmp_path / "shell.emb").read_bytes() == (tmp_path / "python.emb").read_bytes()


def test_other_formats_are_cut_too(run, tmp_path):
    assert "Wrote 2 vectors" in run("export royal.emb shell.txt --limit 2").err
    royal_vectors().export("python.txt", limit=2)
    assert (tmp_path / "shell.txt").read_text() == (tmp_path / "python.txt").read_text()
    assert load("shell.txt").index_to_key == ["king", "queen"]


@pytest.mark.parametrize("dtype", ["float32", "float16", "int8"])
def test_commands_take_a_small_file_without_widening_it(run, tmp_path, monkeypatch, dtype):
    run(f"export royal.emb small.emb --dtype {dtype}")
    # The memory in use would show widening only with a table of many megabytes.
    monkeypatch.setattr(SmallTable, "whole", lambda *_, **__: pytest.fail())
    (tmp_path / "a.txt").write_text(": royal\nman king woman queen\n")
    assert json.loads(run("info small.emb --json").out)["dtype"] == dtype
    assert json.loads(run("similar small.emb apple --json").out)[0]["neighbours"][0]["key"] == "pear"
    assert json.loads(run("evaluate small.emb --analogies a.txt --json").out)[0]["score"] == 1
    run("export small.emb again.emb")
    assert (tmp_path / "again.emb").read_bytes() == (tmp_path / "small.emb").read_bytes()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("out.txt --dtype int8", "End the name in .emb"),
        ("out --format gensim --limit 2", "holds a whole model"),
        ("out.emb --limit 0", "--limit must be"),
        ("out.emb --dtype float16", "'king' reaches 200000, and float16"),
        ("out.emb --dtype float16", "Give --dtype int8,"),
    ],
)
def test_a_mistake_gets_one_message_and_writes_nothing(run, tmp_path, flags, message):
    large = royal_vectors()
    large.vectors *= 1e5
    large.save("large.emb")
    assert message in run(f"export large.emb {flags}", status=2).err
    assert not list(tmp_path.glob("out*"))
