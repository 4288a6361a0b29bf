"""What release 0.2.0 stored opens whole, resumes, and gives the answers that it gave."""

import json
import pickle
import shutil

import numpy as np
import pytest

from embeddings import load
from tests.cli.running import output_of
from tests.released.release2 import CLASSIFIERS, FOLDER, NEW_TEXTS, OF_FIRST_RELEASE, RUNS, told
from tests.released.test_pickles import assert_holds, trained_on

pytest.importorskip("Stemmer")

PICKLES = sorted(path.name for path in FOLDER.glob("*.pickle") if ".fitted" not in path.name)
FILES = sorted(path.name for path in FOLDER.glob("*.emb"))
MODELS = ["word2vec", "word2vec-hs", "word2vec-updated", "word2vec-frozen", "stemmed", "fasttext"]
MODELS += ["doc2vec-dm", "doc2vec-dbow", "doc2vec-dbow-words", "positional"]
FITTED = {f"{way}-{name}": path for way in ("python", "shell") for name, (path, _) in CLASSIFIERS.items()}
FITTED |= OF_FIRST_RELEASE


@pytest.fixture(autouse=True)
def beside_the_corpora(monkeypatch):
    monkeypatch.chdir(FOLDER)


def opened(name):
    return pickle.loads((FOLDER / name).read_bytes()) if name.endswith(".pickle") else load(FOLDER / name)


def recorded(name):
    return json.loads((FOLDER / name).with_suffix(".json").read_text("utf-8"))


def test_no_sample_is_missing():
    assert (len(FILES), len(PICKLES), len(recorded("classifiers"))) == (22, 35, len(FITTED))


@pytest.mark.parametrize("name", FILES + PICKLES)
def test_it_answers_as_it_did_and_so_does_its_new_copy(name, tmp_path):
    copies = [value := opened(name), pickle.loads(pickle.dumps(value))]
    if name in FILES:
        value.save(tmp_path / name)
        copies.append(load(tmp_path / name))
    for each in copies:
        assert_holds(told(each), recorded(name))


@pytest.mark.parametrize("name", MODELS)
def test_a_pickled_model_trains_on_as_its_file_does(name):
    np.testing.assert_equal(trained_on(opened(f"{name}.pickle")), trained_on(opened(f"{name}.emb")))


@pytest.mark.parametrize("name", RUNS)
def test_an_unfinished_run_resumes(name, tmp_path):
    shutil.copytree(name, tmp_path / name)
    model, expected = RUNS[name](tmp_path / name, resume=True), recorded(name)
    assert model.wv.index_to_key == expected["words"]
    np.testing.assert_allclose(model.wv.vectors, expected["vectors"], atol=1e-4)


@pytest.mark.parametrize("name", FITTED)
def test_a_classifier_gives_the_probabilities_that_it_gave(name, tmp_path):
    expected = recorded("classifiers")[name]
    opened(f"{name}.fitted").save(tmp_path / "again")
    for path in [*FOLDER.glob(f"{name}.fitted*"), tmp_path / "again"]:
        found = opened(str(path)).predict_proba(NEW_TEXTS, embeddings=load(FITTED[name]))
        np.testing.assert_allclose(found, expected, atol=1e-3)
    flag = f"--embeddings {FITTED[name]}" if name.startswith("python") else ""
    rows = map(
        json.loads, output_of(f"score {name}.fitted new.txt --probabilities --json {flag}").splitlines()
    )
    found = [[row["probability_fruit"], row["probability_tools"]] for row in rows]
    np.testing.assert_allclose(found, expected, atol=1e-3)


@pytest.mark.parametrize("name", ["python-stemmed-wv", "shell-stemmed-wv-mean", "first-stemmed-wv"])
def test_a_classifier_fitted_on_bare_vectors_does_not_begin_to_stem(name):
    found = opened(f"{name}.fitted").predict_proba(NEW_TEXTS, embeddings=load("stemmed.emb").wv)
    np.testing.assert_allclose(found, recorded("classifiers")[name], atol=1e-3)


@pytest.mark.filterwarnings("ignore::embeddings.errors.BlankDocumentWarning")
def test_a_classifier_does_not_begin_to_try_other_spellings():
    model, tokens = load("word2vec.emb"), [["apple"], ["ａｐｐｌｅ"]]
    assert tokens[1][0] in model.wv
    assert opened("python-sif.fitted").predict(tokens, embeddings=model).tolist() == ["fruit", None]
