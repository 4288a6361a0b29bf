import csv
import functools
import gzip
import io
import json
import os
import sys

import numpy as np
import pytest

from embeddings import Corpus, load
from embeddings.corpus.encoder import Encoder
from embeddings.io.tables import table_writer
from tests.cli.running import LABELS, TEXTS, TINY, made_once, runner


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    run = runner(capsys, monkeypatch, tmp_path)
    made_once(run, f"train posts.csv -o m.emb {TINY} --model dbow --tags topic --epochs 20", "m.emb")
    # A real batch is a million words, and every format must be seen to join several.
    monkeypatch.setattr(Encoder, "batches", functools.partialmethod(Encoder.batches, words=200))
    monkeypatch.setattr(table_writer, "_CELLS_AT_ONCE", 50)
    return run


@pytest.fixture
def expected(run):
    return load("m.emb").infer_vectors(Corpus.from_texts(TEXTS))


def test_an_array_has_a_row_for_every_document_in_order(run, expected):
    result = run("infer m.emb - -o x.npy --workers 2", stdin="\n".join([*TEXTS[:40], "", "?", *TEXTS[40:]]))
    found = np.load("x.npy")
    assert found.dtype == np.float32 and result.out == "" and "2 of 102 documents" in result.err
    np.testing.assert_array_equal(found, np.insert(expected, [40, 40], 0, axis=0))


def test_settings_reach_the_inference(run, expected):
    run("infer m.emb lines.txt -o x.npy --epochs 3 --alpha 0.1 --min-alpha 0.01 --seed 0")
    wanted = load("m.emb").infer_vectors(Corpus("lines.txt"), 0.1, 0.01, 3, seed=0)
    np.testing.assert_array_equal(np.load("x.npy"), wanted)
    assert (wanted != expected).any()


@pytest.mark.parametrize("name, delimiter", [("x.csv", ","), ("x.TSV", "\t"), ("x.tsv.gz", "\t")])
def test_delimited_tables_lose_no_digit(run, expected, name, delimiter):
    run(f"infer m.emb posts.csv --tags topic -o {name}")
    with (gzip.open if name.endswith("gz") else open)(name, "rt") as file:
        header, *rows = csv.reader(file, delimiter=delimiter)
    assert header == ["tag", *(f"vector_{n}" for n in range(8))] and [row[0] for row in rows] == LABELS
    np.testing.assert_array_equal(np.array([row[1:] for row in rows], np.float32), expected)


def test_json_lines(run, expected):
    rows = [json.loads(line) for line in run("infer m.emb lines.txt --json").out.splitlines()]
    np.testing.assert_array_equal(np.array([row["vector"] for row in rows], np.float32), expected)
    blank = run("infer m.emb - --json --nearest 1 --no-vectors", stdin="unheard\n").out
    assert json.loads(blank) == {"label_1": None, "similarity_1": None}


def test_parquet(run, expected):
    parquet = pytest.importorskip("pyarrow.parquet")
    run("infer m.emb - --nearest 1 -o x.parquet", stdin="\n" * 300 + "\n".join(TEXTS))
    table = parquet.read_table("x.parquet").to_pydict()
    assert table["label_1"] == [None] * 300 + LABELS and min(table["similarity_1"][300:]) > 0.5
    np.testing.assert_array_equal(table["vector"][300:], expected)


def test_nearest_labels_beside_an_array_or_alone(run):
    texts = "Apple, plum\nunheard of\nsaw and axe\n"
    out = run("infer m.emb - --nearest 5 -o x.npy", stdin=texts).out
    assert out == run("infer m.emb - --nearest 5 --no-vectors", stdin=texts).out
    rows = list(csv.DictReader(io.StringIO(out)))
    assert [(row["label_1"], row["label_2"]) for row in rows] == [
        ("fruit", "tools"),
        ("", ""),
        ("tools", "fruit"),
    ]
    best = load("m.emb").dv.most_similar([np.load("x.npy")[0]])[0][1]
    assert float(rows[0]["similarity_1"]) == pytest.approx(best, abs=1e-5)


def test_several_tags_are_joined_and_stay_text(run):
    line = "infer m.emb - --text body --tags a --tags b"
    assert run(line, stdin="a,b,body\n=1+1,x,apple pear\n").out.splitlines()[1].startswith("'=1+1|x,")


def test_the_models_own_functions_are_supplied_again(run, tmp_path, monkeypatch):
    (tmp_path / "shouting.py").write_text("def shout(word):\n    return word.upper()\n")
    monkeypatch.delitem(sys.modules, "shouting", raising=False)
    assert "Leave out --supply" in run("infer m.emb lines.txt --supply shouting:shout", 2).err
    run(f"train lines.txt -o m.emb {TINY} --model dbow --step shouting:shout")
    assert "['shout']" in run("infer m.emb lines.txt", 2).err
    assert "warning" not in run("infer m.emb lines.txt -o x.npy --supply shouting:shout").err
    assert np.load("x.npy").any(axis=1).all()


def test_a_failure_midway_leaves_the_old_output(run, tmp_path):
    np.save("x.npy", old := np.ones((2, 3), np.float32))
    (tmp_path / "bad.jsonl").write_text('{"text": "apple"}\n' * 500 + "{broken\n")
    assert "line 501" in run("infer m.emb bad.jsonl -o x.npy", 1).err
    assert np.array_equal(np.load("x.npy"), old) and not list(tmp_path.glob(".*"))


@pytest.mark.parametrize(
    "line, status, message",
    [
        ("m.emb absent.txt -o x.npy", 1, "absent.txt"),
        ("m.emb - -o x.npy", 1, "no documents"),
        ("m.emb lines.txt -o absent/x.npy", 1, "does not exist"),
        ("m.emb posts.csv -o posts.csv", 2, "overwrite"),
        ("m.emb lines.txt -o x.npy.gz", 2, "cannot be written"),
        ("m.emb lines.txt -o x.npy --epochs 0", 2, "epochs"),
        ("m.emb lines.txt --nearest 0", 2, "--nearest"),
        ("m.emb lines.txt --no-vectors", 2, "--nearest"),
        ("m.emb lines.txt --device torch:cpu", 2, "--nearest"),
    ],
)
def test_a_mistake_gives_one_message_and_leaves_nothing(run, line, status, message):
    assert message in run(f"infer {line}", status, stdin="").err
    assert sorted(os.listdir()) == ["lines.txt", "m.emb", "posts.csv"]
