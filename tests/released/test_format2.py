"""Files of format version 2 open whole."""

import json
import pickle
import shutil

import numpy as np
import pytest
import safetensors.numpy

from embeddings import load
from tests.released.format2 import FOLDER, stoppable_run
from tests.released.samples import TOKENS, answers
from tests.released.test_pickles import assert_holds

FILES = sorted(FOLDER.glob("*.emb"))
PICKLES = sorted(FOLDER.glob("*.pickle"))


def name_of(path):
    return f"{path.parent.name}/{path.name}"


def test_no_sample_is_missing():
    assert (len(FILES), len(PICKLES)) == (13, 4)


@pytest.mark.parametrize("path", FILES + PICKLES, ids=name_of)
def test_it_answers_as_it_did_and_so_does_its_new_file(path, tmp_path):
    value = load(path) if path in FILES else pickle.loads(path.read_bytes())
    value.save(tmp_path / "again.emb")
    for each in (value, load(tmp_path / "again.emb")):
        assert_holds(answers(each), json.loads(path.with_suffix(".json").read_text("utf-8")))


def test_what_no_query_shows_is_kept_too():
    for model in (
        load(FOLDER / "waiting-words.emb"),
        pickle.loads((FOLDER / "waiting-words.pickle").read_bytes()),
    ):
        model.build_vocab([["slow", 7, 7, "new"]], update=True)
        assert model.wv.index_to_key[-2:] == [7, "slow"]
    assert load(FOLDER / "row-rates.emb").row_rates
    assert load(FOLDER / "refusing-phrases.emb")[["a_b", "c", "a", "b_c"]] == ["a_b_c", "a", "b_c"]
    assert load(FOLDER / "refusing-pipeline.emb").pipeline("a_b c a b_c") == ["a_b_c", "a", "b_c"]


@pytest.mark.parametrize("name", ["positional", "row-rates", "long-history", "seen-ngrams"])
def test_a_model_trains_on(name):
    before = (model := load(FOLDER / f"{name}.emb")).wv["apple"].copy()
    model.train(TOKENS)
    assert [record["run"] for record in model.history] == [1, 1, 1, 2, 2, 2]
    assert (model.wv["apple"] != before).all()


def test_the_checkpoint_resumes_and_gives_its_best_ngrams_back(tmp_path):
    shutil.copy(FOLDER / "seen-ngrams-checkpoint.emb", tmp_path / "checkpoint.emb")
    best = safetensors.numpy.load((tmp_path / "checkpoint.emb").read_bytes())
    table = stoppable_run(tmp_path, resume=True).wv.vectors_ngrams
    np.testing.assert_array_equal(table[best["best.seen_ngrams.rows"]], best["best.seen_ngrams.values"])
