"""What release 0.3.0 stored opens whole, resumes, and gives the answers that it gave."""

import json
import pickle
import shutil

import numpy as np
import pytest

from embeddings import load
from tests.released.release3 import FOLDER, RUNS, opened, told
from tests.released.samples import TOKENS
from tests.released.test_pickles import assert_holds

pytest.importorskip("Stemmer")

FILES = sorted(path.name for path in FOLDER.glob("*.emb"))
PICKLES = sorted(path.name for path in FOLDER.glob("*.pickle"))


@pytest.fixture(autouse=True)
def among_the_samples(monkeypatch):
    monkeypatch.chdir(FOLDER)


def test_no_sample_is_missing():
    assert (len(FILES), len(PICKLES)) == (22, 22)


@pytest.mark.parametrize("name", [*FILES, *PICKLES, "exported.vec", "encoded.corpus"])
def test_it_answers_as_it_did_and_so_does_its_new_copy(name, tmp_path):
    copies = [value := opened(name), pickle.loads(pickle.dumps(value))]
    if name in FILES:
        value.save(tmp_path / name)
        copies.append(load(tmp_path / name))
    for each in copies:
        assert_holds(told(each), json.loads((FOLDER / name).with_suffix(".json").read_text("utf-8")))


@pytest.mark.parametrize("name", ["word2vec-effort", "fasttext", "positional-subwords", "encoder"])
def test_a_pickled_model_trains_on_as_its_file_does(name):
    models = [opened(f"{name}.emb"), opened(f"{name}.pickle")]
    before = models[0].wv["apple"].copy()
    for model in models:
        model.update(TOKENS)
    assert (models[0].wv["apple"] != before).any()
    np.testing.assert_array_equal(models[0].wv.vectors, models[1].wv.vectors)


def test_an_export_keeps_its_pipeline():
    assert opened("exported.vec").pipeline("The APPLES") == ["the", "appl"]


@pytest.mark.parametrize("name", RUNS)
def test_an_unfinished_run_resumes(name, tmp_path):
    shutil.copytree(name, tmp_path / name)
    before = load(tmp_path / name / "checkpoint.emb").history
    model = RUNS[name](tmp_path / name, resume=True)
    assert 0 < len(before) < 3 and model.history[: len(before)] == before
    assert [record["words"] for record in model.history] == [sum(map(len, TOKENS))] * 3
