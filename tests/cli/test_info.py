import json

import numpy as np
import pytest

from embeddings import Corpus, DenseModel, KeyedVectors, Phrases, Word2Vec
from tests.cli.running import TEXTS, TINY, runner


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    return runner(capsys, monkeypatch, tmp_path)


def cells(text):
    return [line.split() for line in text.splitlines()]


def test_a_models_settings_vocabulary_pipeline_and_history(run):
    run(f"train posts.csv -o m.emb {TINY} --model dm --tags topic --epochs 3 --stop-words english --phrases")
    facts = json.loads(run("info m.emb --json").out)
    assert (facts["kind"], facts["model"], facts["words"], facts["tags"]) == ("Doc2Vec", "dm", 8, 2)
    assert facts["settings"]["epochs"] == 3 and facts["table_bytes"] >= 4 * 8 * (8 + 8 + 2)
    assert [step["step"] for step in facts["pipeline"]][-2:] == ["StopWords", "Phrases"]
    assert [entry["epoch"] for entry in facts["history"]] == [1, 2, 3]
    shown = cells(run("info m.emb").out)
    assert ["first", "tags", "fruit,", "tools"] in shown and ["vector_size", "8"] in shown
    assert ["min_count=1", "8", f"{facts['corpus_words']:,}"] in shown
    assert [row[2] for row in shown if row[:2] == ["1", "epoch"]] == ["1.00", "2.00", "3.00"]
    assert shown[-2] == ["run", "setup", "training", "scoring"]


def test_subwords_and_a_checkpoint_folder(run):
    run(f"train lines.txt -o m.emb {TINY} --subwords --bucket 30 --checkpoint run")
    facts = json.loads(run("info run --json").out)
    assert facts["kind"] == "FastText" and facts["settings"]["bucket"] == 30
    assert facts["checkpoint_finished"] and facts["checkpoint_epochs"] == 40


def test_a_model_that_has_learned_nothing_yet(run):
    Word2Vec().save("m.emb")
    shown = cells(run("info m.emb").out)
    assert (
        ["words", "0"] in shown and ["model", "cbow"] in shown and "taken as given" in run("info m.emb").out
    )


@pytest.mark.parametrize("name", ["v.emb", "v.txt", "v.bin.gz"])
def test_vector_files_whose_keys_cannot_drive_the_terminal(run, name):
    vectors = KeyedVectors(3)
    vectors.add_vectors(["a", "\x1b[2J"], np.eye(2, 3))
    vectors.save(name) if name == "v.emb" else vectors.save_word2vec_format(name, binary="bin" in name)
    shown = cells(run(f"info {name}").out)
    assert ["vector", "size", "3"] in shown and ["first", "words", "a,", "\\x1b[2J"] in shown


def test_a_fitted_model(run):
    pytest.importorskip("sklearn")
    X = np.random.default_rng(1).normal(size=(100, 3))
    DenseModel.fit(X, np.where(X[:, 0] > 0, "yes", "no"), hidden=[4], epochs=2).save("f.emb")
    shown = cells(run("info f.emb").out)
    assert ["hidden1", "3", "4", "relu"] in shown and ["classes", "no,", "yes"] in shown
    assert ["epoch", "validation_loss"] in shown and ["held-out", "rows", "10"] in shown


def test_a_saved_corpus_and_phrases(run):
    Corpus("lines.txt").save("c.emb")
    facts = json.loads(run("info c.emb --json").out)
    assert (facts["documents"], facts["tokens"], facts["words"]) == (100, 1200, 9)
    Phrases([text.split() for text in TEXTS] + [["new", "york"]] * 30, threshold=0.3).save("p.emb")
    assert json.loads(run("info p.emb --json").out)["phrases"] == 1


def test_damage_inside_a_table_shows(run, tmp_path):
    run(f"train lines.txt -o m.emb {TINY}")
    table = Word2Vec.load("m.emb").wv.vectors.tobytes()
    (tmp_path / "m.emb").write_bytes((tmp_path / "m.emb").read_bytes().replace(table, table[::-1]))
    assert "damaged" in run("info m.emb", 1).err
    assert "absent.emb" in run("info absent.emb", 1).err
    assert "is a folder" in run("info .", 1).err


def test_without_a_model_the_devices_and_their_memory(run):
    cpu = json.loads(run("info --json").out)["devices"][0]
    assert cpu["name"] == "cpu" and cpu["free_memory"] > 0
    header, first, *_ = cells(run("info").out)
    assert header[-2:] == ["memory", "free"] and first[0] == "cpu" and first[-1].endswith("B")
