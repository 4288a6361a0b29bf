"""Every model trains on alike, wherever it has been, and the command line makes what Python makes."""

import copy
import json
import pickle

import numpy as np
import pytest

from benchmarks.hangs.subjects import bits, tables
from benchmarks.hangs.wholeness import require_whole
from embeddings import Corpus, load
from tests.cli.running import runner
from tests.contract.kinds import DOCUMENTS, MODELS, with_news
from tests.topics import tagged, topic_documents, word_score
from tests.training.samples import timeless

pytestmark = pytest.mark.parametrize("kind", MODELS.values(), ids=MODELS)


def through_file(name, **options):
    def carry(model, folder):
        model.save(folder / name)
        return load(folder / name, **options)

    return carry


JOURNEYS = {
    "file": through_file("m.emb"),
    "compressed": through_file("m.emb.gz"),
    "mapped": through_file("m.emb", mmap="r"),
    "pickle": lambda model, folder: pickle.loads(pickle.dumps(model)),
    "deepcopy": lambda model, folder: copy.deepcopy(model),
}


def test_it_learns_the_planted_topics(kind):
    assert word_score(kind.make(tagged(topic_documents()), epochs=20)) > 0.9


@pytest.mark.parametrize("journey", JOURNEYS.values(), ids=JOURNEYS)
@pytest.mark.parametrize("stage", ["empty", "counted", "trained", "grown"])
def test_it_goes_on_as_if_it_had_stayed(kind, stage, journey, tmp_path):
    settings = {"seed": 7, "schedule": "cosine", "freeze": None if "subwords" in kind.settings else ["apple"]}
    model = kind.make(DOCUMENTS if stage in ("trained", "grown") else None, **settings)
    if stage in ("counted", "grown"):
        model.build_vocab(with_news(0), update=stage == "grown")
    carried = journey(model, tmp_path)
    files = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for each in (carried, model):
        each.build_vocab(with_news(1), update=stage != "empty")
        each.train(with_news(1))
        require_whole(each)
    assert carried.wv.index_to_key == model.wv.index_to_key and bits(carried) == bits(model)
    assert timeless(carried) == timeless(model)
    assert files == {path: path.read_bytes() for path in tmp_path.iterdir()}


@pytest.mark.parametrize("journey", JOURNEYS.values(), ids=JOURNEYS)
def test_a_word_that_waits_enters_at_last(kind, journey, tmp_path):
    model = kind.make(with_news(0), min_count=3, max_waiting_words=10)
    for _ in range(2):
        assert "new0-0" not in model.wv.key_to_index
        model = journey(model, tmp_path)
        model.build_vocab(with_news(0), update=True)
    assert model.wv.get_vecattr("new0-0", "count") == 3
    require_whole(model)


def test_growing_keeps_the_old_rows_and_training_moves_the_new_ones(kind):
    model = kind.make()
    vectors, keys, before = model.wv, list(model.wv.index_to_key), copy.deepcopy(tables(model))
    model.build_vocab(with_news(1), update=True)
    assert vectors.index_to_key[: len(keys)] == keys and set(vectors.index_to_key[len(keys) :]) == {
        "new1-0",
        "new1-1",
    }
    for name, table in before.items():
        if not ("subwords" in kind.settings and name.startswith("wv.")):  # those are fitted anew
            np.testing.assert_array_equal(tables(model)[name][: len(table)], table, name)
    start = vectors["new1-0"].copy()
    model.train(with_news(1))
    assert model.wv is vectors and (vectors["new1-0"] != start).any()


def test_a_resumed_run_fills_the_vectors_that_were_taken_before(kind, tmp_path):
    finished, model = kind.make(checkpoint=tmp_path), kind.make(None)
    model.build_vocab(DOCUMENTS)
    taken = model.wv, getattr(model, "dv", None)
    model.train(DOCUMENTS, checkpoint=tmp_path, resume=True)
    assert model.wv is taken[0] and getattr(model, "dv", None) is taken[1] and bits(model) == bits(finished)


@pytest.mark.parametrize("name", ["m.emb", "m.emb.gz"])
def test_its_file_serves_as_a_starting_point_as_it_does_itself(kind, name, tmp_path):
    (base := kind.make()).save(tmp_path / name)
    from_file, from_model = (kind.make(with_news(0), pretrained=start) for start in (tmp_path / name, base))
    assert bits(from_file) == bits(from_model) != bits(kind.make(with_news(0)))


def test_the_commands_give_what_python_gives(kind, capsys, monkeypatch, tmp_path):
    run = runner(capsys, monkeypatch, tmp_path)
    small = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in kind.small.items())
    run(f"train lines.txt -o m.emb {small} {kind.flags}")
    model, made = kind.make(Corpus("lines.txt")), load("m.emb")
    assert type(made) is type(model) and made.wv.index_to_key == model.wv.index_to_key
    assert bits(made) == bits(model) and timeless(made) == timeless(model)
    assert made.pipeline.to_data() == model.pipeline.to_data()

    run("export m.emb vectors.txt")
    model.wv.export("expected.txt")
    assert (tmp_path / "vectors.txt").read_bytes() == (tmp_path / "expected.txt").read_bytes()

    [found] = json.loads(run("similar m.emb apple --topn 3 --json").out)
    nearest = {item["key"]: item["similarity"] for item in found["neighbours"]}
    assert nearest == pytest.approx(dict(model.wv.most_similar("apple", topn=3)), abs=1e-5)

    if hasattr(model, "infer_vectors"):
        run("infer m.emb lines.txt -o inferred.npy")
        np.testing.assert_array_equal(np.load("inferred.npy"), model.infer_vectors(Corpus("lines.txt")))
