"""What users pickled with release 0.1.0 opens whole."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

from embeddings import Doc2Vec, TaggedDocument, load
from tests.released.samples import DOCUMENTS, TOKENS, answers

FOLDER = Path(__file__).parents[1] / "data" / "pickles1"
NAMES = sorted(path.stem for path in FOLDER.glob("*.pickle"))
MODELS = [name for name in NAMES if (FOLDER / f"{name}.emb").exists()]  # which the release also saved
EXTRAS = {"pipeline-stem": "Stemmer", "corpus-frame": "pandas"}


@pytest.fixture(autouse=True)
def beside_the_corpora(monkeypatch):
    monkeypatch.chdir(FOLDER)


def opened(name):
    if name in EXTRAS:
        pytest.importorskip(EXTRAS[name])
    return pickle.loads((FOLDER / f"{name}.pickle").read_bytes())


def assert_holds(found, expected, place=""):
    """A mapping may have gained keys. Computed numbers may be rounded otherwise on another processor."""
    if isinstance(expected, dict) and expected.get("dbow_words") == 0 and expected["sg"]:
        expected["wv"].pop("nearest", None)  # the neighbours of random vectors are no longer given
    if isinstance(expected, dict):
        assert isinstance(found, dict) and not expected.keys() - found.keys(), place
        for key, value in expected.items():
            assert_holds(found[key], value, f"{place}.{key}")
    elif isinstance(expected, list):
        assert isinstance(found, list) and len(found) == len(expected), place
        for number, value in enumerate(expected):
            assert_holds(found[number], value, f"{place}[{number}]")
    else:
        assert found == (pytest.approx(expected, 1e-4, 1e-4) if type(expected) is float else expected), place


def trained_on(model):
    """The model's tables after new words and another run, and what it then infers."""
    documents = [*DOCUMENTS, TaggedDocument(["quince", "apple", "saw"] * 5, [24, "fruit"])]
    model.build_vocab(documents, update=bool(len(model.wv)))
    model.train(documents, epochs=2)
    owners = {"": model, "wv.": model.wv, "dv.": getattr(model, "dv", None)}
    names = ("syn1neg", "syn1", "vectors", "vectors_ngrams")
    found = {p + n: getattr(owner, n) for p, owner in owners.items() for n in names if hasattr(owner, n)}
    return found | ({"inferred": model.infer_vectors(TOKENS[:2])} if isinstance(model, Doc2Vec) else {})


def test_no_sample_is_missing():
    assert (len(NAMES), len(MODELS)) == (39, 13)


@pytest.mark.parametrize("name", NAMES)
def test_it_answers_as_it_did_and_so_does_its_new_pickle(name):
    value, expected = opened(name), json.loads((FOLDER / f"{name}.json").read_text("utf-8"))
    assert_holds(answers(value), expected)
    assert_holds(answers(pickle.loads(pickle.dumps(value))), expected)


@pytest.mark.parametrize("name", MODELS)
def test_a_model_trains_on_as_its_saved_twin_does(name, tmp_path):
    """Which shows what no attribute does: the tree, the frozen rows, the options and the random streams."""
    opened(name).save(tmp_path / "m.emb")
    expected = trained_on(load(f"{name}.emb"))
    for model in (opened(name), load(tmp_path / "m.emb"), pickle.loads(pickle.dumps(opened(name)))):
        np.testing.assert_equal(trained_on(model), expected)


@pytest.mark.parametrize(
    ("name", "frozen", "free"),
    [("word2vec-frozen", ["apple", "saw"], "pear"), ("word2vec-pretrained", ["apple"], "kiwi")],
)
def test_frozen_rows_stay_frozen(name, frozen, free):
    model = opened(name)
    before = model.wv[[*frozen, free]].copy()
    model.train([*TOKENS, ["kiwi", "apple"]])
    assert (model.wv[frozen] == before[:-1]).all() and (model.wv[free] != before[-1]).any()


@pytest.mark.parametrize(
    "name", ["vectors", "vectors-subword", "phrases", "phrases-frozen", "dense-classifier", "dense-regressor"]
)
def test_the_other_stored_kinds_can_be_saved(name, tmp_path):
    value, expected = opened(name), json.loads((FOLDER / f"{name}.json").read_text("utf-8"))
    value.save(tmp_path / "saved.emb")
    assert_holds(answers(type(value).load(tmp_path / "saved.emb")), expected)


def test_phrases_count_on():
    phrases = opened("phrases")
    before = phrases.vocab["red_wine"]
    phrases.add_vocab([["red", "wine", "sea", "otter"]] * 5)
    assert (phrases.vocab["red_wine"], phrases.vocab["sea_otter"]) == (before + 5, 5)
