"""The hit rate of last items: against a plain loop, with planted answers, and held out for sure."""

import collections
import json
import random
import re

import numpy as np
import pytest

from benchmarks.hangs import faults
from benchmarks.hangs.subjects import bits
from embeddings import Corpus, Pipeline, Word2Vec, load
from embeddings.corpus import last_item_holdout
from embeddings.errors import InputError, MissingFileError, SettingError, StateError
from embeddings.text import SplitSentences, UnicodeWords
from tests.cli.running import runner
from tests.contract.kinds import MODELS
from tests.on_devices import device, torch  # noqa: F401
from tests.sweeps import sweep
from tests.topics import tagged
from tests.training.samples import Unread, callback, column

SETTINGS = {"ns_exponent": 0, "epochs": 4}
HELD_OUT = {"validation": "last-items", "validation_duty": 1}


def histories(seed, count=400):
    """Each user takes items, some of them twice, from one of ten shelves."""
    draw = random.Random(seed)
    return [[f"s{n % 10}i{draw.randrange(12)}" for _ in range(draw.randrange(1, 12))] for n in range(count)]


USERS = histories(0)
SHORTENED = [items[:-1] or items for items in USERS]


def train(users=USERS, name="skipgram", **more):
    return MODELS[name].make(users and tagged(users), **SETTINGS | more)


def by_loop(model, users, topn, repeats):
    """The model's hit rate and popularity's."""
    keys, hits, users = model.wv.index_to_key, collections.Counter(), [u for u in users if len(u) > 1]
    for *earlier, last in users:
        context = [item for item in earlier if item in keys][-model.window :]
        ranked = model.predict_output_word(context + [None] * len(context), 10**6) if context else []
        for name, order in (("score", [key for key, _ in ranked]), ("baseline", keys)):
            hits[name] += last in [key for key in order if repeats or key not in earlier][:topn]
    return {name: count / len(users) for name, count in hits.items()}


@pytest.mark.parametrize("name", ["skipgram", "fasttext", "positional", "dbow", "dm"])
@pytest.mark.parametrize("repeats", [False, True])
def test_it_agrees_with_a_loop(name, repeats, device, monkeypatch):  # noqa: F811
    monkeypatch.setattr(last_item_holdout, "BLOCK", 100)
    model = train(name=name)
    users = [*histories(1, 60), [], ["new", "s0i0"], ["s0i0", "new"], ["s0i1", *["new"] * 9, "s0i2"], []]
    found = model.evaluate_last_items(users, 4, repeats=repeats, device=device)
    assert {key: found[key] for key in ("score", "baseline")} == by_loop(model, users, 4, repeats)
    possible = [u for u in users if u[1:] and u[-1] != "new" and (repeats or u[-1] not in u[:-1])]
    assert (found["known"], found["total"]) == (len(possible), sum(len(u) > 1 for u in users))


@pytest.mark.parametrize("name", ["skipgram", "fasttext", "positional", "dm"])
def test_validation_trains_as_if_the_last_items_were_not_there(name):
    model, reference = train(name=name, **HELD_OUT), train(SHORTENED, name)
    counts = collections.Counter(item for items in SHORTENED for item in items)
    assert {key: model.wv.get_vecattr(key, "count") for key in model.wv.index_to_key} == counts
    assert column(model, "words") == column(reference, "words")
    found = model.evaluate_last_items(USERS)
    assert (model.history[-1]["score"], model.history[-1]["baseline"]) == (found["score"], found["baseline"])
    assert "baseline" not in reference.history[-1]


def test_no_last_item_shapes_the_model():
    others = [[*items, "secret"] for items in SHORTENED[:50]]
    model, other = (
        train([*users, *USERS], **HELD_OUT) for users in (others, [[*u[:-1], "x"] for u in others])
    )
    assert "secret" not in model.wv and bits(model) == bits(other)


def test_planted_shelves_beat_popularity_and_a_flat_score_stops_the_run():
    model = train(epochs=200, validation="last-items@12+repeats", patience=3, tolerance=0.01, min_alpha=0.025)
    scores = column(model, "score")
    assert len(scores) < 100 and max(scores) > 0.9 and model.history[-1]["baseline"] < 0.2
    assert model.evaluate_last_items(USERS, 12, repeats=True)["score"] == max(scores)


@pytest.mark.parametrize("name", sweep(["skipgram", "dm"], 1))
def test_shortening_keeps_sentences_and_documents(name, monkeypatch):
    def corpus(users):
        """Every third item ends a sentence."""
        texts = [
            " ".join(item.upper() + "!" * (place % 3 == 2) for place, item in enumerate(items))
            for items in [[], *users[:99], [], *users[99:], []]
        ]
        return Corpus.from_texts(texts, pipeline=Pipeline([SplitSentences(), UnicodeWords()]))

    monkeypatch.setattr(last_item_holdout, "BLOCK", 7)
    make = MODELS[name].make
    model, reference = make(corpus(USERS), **SETTINGS, **HELD_OUT), make(corpus(SHORTENED), **SETTINGS)
    assert bits(model) == bits(reference)


def test_a_piped_run_resumes_with_the_same_items_held_out(tmp_path):
    options = {"checkpoint": tmp_path, "checkpoint_every": 1e-9, **SETTINGS, **HELD_OUT}
    make, failing = MODELS["skipgram"].make, callback(on_epoch_end=lambda model: faults.fail())
    with pytest.raises(faults.Planted):
        make(iter(USERS), callbacks=[failing], **options)
    model, reference = make(iter([]), resume=True, **options), train(**HELD_OUT)
    assert bits(model) == bits(reference) and column(model, "score") == column(reference, "score")


def test_a_later_call_without_validation_takes_every_item(tmp_path):
    (path := tmp_path / "users.txt").write_text("".join(" ".join(items) + "\n" for items in USERS))
    model = MODELS["skipgram"].make(corpus := Corpus(path), **HELD_OUT)
    assert model.train(corpus, epochs=1)[1] == sum(map(len, SHORTENED))
    assert model.train(corpus, epochs=1, validation=None, validation_duty=None)[1] == sum(map(len, USERS))


def test_items_that_were_trained_on_are_refused():
    with pytest.raises(InputError, match="too high"):
        train().evaluate_last_items(USERS)
    with pytest.raises(InputError, match="too high"):
        train().train(USERS, epochs=1, validation="last-items")


def test_the_picture_has_the_baseline(capsys, monkeypatch, tmp_path):
    run, figures = runner(capsys, monkeypatch, tmp_path), []
    kind = pytest.importorskip("matplotlib.figure").Figure
    monkeypatch.setattr(kind, "savefig", lambda figure, *_, **__: figures.append(figure))
    (model := train(**HELD_OUT)).save("m.emb")
    run("plot m.emb -o m.png")
    lines = [line for axes in figures[0].axes for line in axes.lines if line.get_label() == "popularity"]
    np.testing.assert_array_equal([line.get_ydata() for line in lines], [column(model, "baseline")])


def test_what_cannot_be_scored_is_refused_before_training():
    with pytest.raises(MissingFileError, match="last-items.txt"):
        Word2Vec(Unread(), validation="last-items.txt")
    for spelling in ("last-items@0", "last-items@", "last-items+repeat"):
        with pytest.raises(SettingError, match="last-items"):
            Word2Vec(Unread(), validation=spelling)
    with faults.in_workers(faults.fail):
        with pytest.raises(InputError, match="group_by"):
            train([["a"], ["b"]], **HELD_OUT)
        with pytest.raises(InputError, match="repeats"):
            train([["a", "b", "a"]], **HELD_OUT)
        with pytest.raises(StateError, match="negative sampling"):
            train(name="cbow-hs", **HELD_OUT)
        with pytest.raises(StateError, match="dbow_words"):
            train(name="dbow", dbow_words=0, **HELD_OUT)


def test_ids_are_scored_in_either_type():
    model = train([["1", "2", "3"]] * 9)
    assert model.evaluate_last_items([[1, 2]]) == model.evaluate_last_items([["1", "2"]])


def test_the_commands_go_from_a_raw_log_to_pythons_figures(capsys, monkeypatch, tmp_path):
    run = runner(capsys, monkeypatch, tmp_path)
    rows = [f"u{user},{item},{time}\n" for user, items in enumerate(USERS) for time, item in enumerate(items)]
    (tmp_path / "log.csv").write_text("user,item,time\n" + "".join(reversed(rows)))
    reading = "log.csv --text item --group-by user --order-by time"
    trained = run(f"train {reading} -o m.emb --vector-size 8 --validation last-items@5+repeats --json")
    assert "(popularity 0." in trained.err
    assert re.search(r"recommending: --ns-exponent 0(\.0)?, --sample 0(\.0)?,", trained.err)
    expected, last = (
        load("m.emb").evaluate_last_items(USERS, 5, repeats=True),
        json.loads(trained.out)["history"][-1],
    )
    assert (last["score"], last["baseline"]) == (expected["score"], expected["baseline"])
    command = f"evaluate m.emb --last-items {reading} --topn 5 --repeats"
    assert json.loads(run(f"{command} --json").out) == [{"name": "log.csv", **expected}]
    assert run(command).out.splitlines()[-1].split() == [
        "by",
        "popularity",
        "hit@5",
        f"{last['baseline']:.3f}",
    ]
    assert "--sections does not apply" in run(f"{command} --sections", 2).err
    assert "--group-by needs --last-items" in run("evaluate m.emb --group-by user", 2).err
    load("m.emb").wv.save("v.emb")
    assert "no output layer" in run(f"evaluate v.emb --last-items {reading}", 1).err
