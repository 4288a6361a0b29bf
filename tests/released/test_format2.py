"""Files of format version 2 open whole, and only what the first release cannot hold is of that version."""

import json
import pickle
import shutil

import numpy as np
import pytest

from embeddings import Doc2Vec, load
from embeddings.files.kinds import open_kind
from embeddings.files.versions import version_needed
from tests.released.format2 import FOLDER, SMALL, stoppable_run
from tests.released.samples import DOCUMENTS, TOKENS, answers, stated_version
from tests.released.test_pickles import assert_holds

FILES = sorted(FOLDER.glob("*.emb"))
PICKLES = sorted(FOLDER.glob("*.pickle"))
OF_VERSION_1 = sorted(
    path for name in ("format1", "pickles1") for path in (FOLDER.parent / name).glob("*.emb")
)


def name_of(path):
    return f"{path.parent.name}/{path.name}"


def test_no_sample_is_missing():
    assert (len(FILES), len(PICKLES), len(OF_VERSION_1)) == (13, 4, 23)


@pytest.mark.parametrize("path", FILES + PICKLES, ids=name_of)
def test_it_answers_as_it_did_and_so_does_its_new_file(path, tmp_path):
    value = load(path) if path in FILES else pickle.loads(path.read_bytes())
    value.save(tmp_path / "again.emb")
    for each in (value, load(tmp_path / "again.emb")):
        assert_holds(answers(each), json.loads(path.with_suffix(".json").read_text("utf-8")))


@pytest.mark.parametrize("path", FILES + OF_VERSION_1, ids=name_of)
def test_its_content_needs_the_version_that_it_states(path):
    assert version_needed(*open_kind(path, None)) == stated_version(path) == (2 if path in FILES else 1)


@pytest.mark.parametrize(
    "change",
    [
        lambda content, _: content.update(new=1),
        lambda content, _: content["options"].update(new=None),
        lambda content, _: content["wv"].update(new=1),
        lambda _, tensors: tensors.update({"wv.vectors.new": np.zeros(1)}),
        lambda _, tensors: tensors.update(syn1neg=np.zeros(1, np.float16)),
    ],
)
def test_whatever_is_added_later_leaves_version_1(change):
    kind, content, tensors = open_kind(FOLDER.parent / "format1" / "word2vec.emb", None)
    change(content, tensors)
    assert version_needed(kind, content, tensors) == 2


def test_a_window_that_the_first_release_refuses_is_of_version_2(tmp_path):
    Doc2Vec(DOCUMENTS, dm=0, **SMALL | {"window": 0}).save(tmp_path / "m.emb")
    assert stated_version(tmp_path / "m.emb") == 2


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
    best = open_kind(tmp_path / "checkpoint.emb", None).tensors
    table = stoppable_run(tmp_path, resume=True).wv.vectors_ngrams
    np.testing.assert_array_equal(table[best["best.seen_ngrams.rows"]], best["best.seen_ngrams.values"])
