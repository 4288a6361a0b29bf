"""update() and `train --continue`: the old words, pipeline and history stay, and the new words join."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

from embeddings import (
    CallbackAny2Vec,
    Corpus,
    Doc2Vec,
    Pipeline,
    PositionalCBOW,
    TaggedDocument,
    Word2Vec,
    load,
)
from embeddings.errors import EmbeddingsWarning, InputError, SettingError, WrongTypeError
from embeddings.text import Whitespace
from tests.cli.running import LINES, TEXTS, TINY, runner

SMALL = {"vector_size": 8, "sample": 0, "workers": 1}
NEW = [text.replace("Apple", "Mango") for text in TEXTS if "Saw" not in text and "Axe" not in text]


class StopAfterAnEpoch(CallbackAny2Vec):
    def on_epoch_end(self, model):
        raise KeyboardInterrupt


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    (tmp_path / "new.txt").write_text("\n".join(NEW))
    return runner(capsys, monkeypatch, tmp_path)


@pytest.fixture
def model():
    return Word2Vec(Corpus.from_texts(TEXTS), sg=1, **SMALL)


def learned(model):
    vectors = [model.wv, *([model.dv] if hasattr(model, "dv") else [])]
    tables = [(v.index_to_key, v.vectors.tolist(), v.expandos["count"].tolist()) for v in vectors]
    return tables, model.train_count, [entry["loss"] for entry in model.history]


@pytest.mark.parametrize(
    "kind", ["--model cbow --hs", "--subwords --bucket 99", "--model positional", "--model dbow --dbow-words"]
)
def test_the_command_and_the_call_agree(run, kind):
    run(f"train lines.txt -o m.emb {TINY} --epochs 3 {kind}")
    old, model = load("m.emb"), load("m.emb")
    model.update(Corpus("new.txt"), epochs=2, window=old.window)
    run(f"train new.txt --continue m.emb -o m.emb --epochs 2 --window {old.window}")
    new = load("m.emb")
    assert type(new) is type(old) and learned(new) == learned(model)
    assert new.wv.index_to_key == [*old.wv.index_to_key, "mango"] and new.pipeline == old.pipeline
    assert new.history[:3] == old.history and [entry["run"] for entry in new.history[3:]] == [2, 2]
    run(f"train new.txt --continue m.emb -o m.emb {TINY} {kind}")  # flags that agree with the file are fine


def test_a_new_word_finds_its_place(model):
    saw = model.wv["saw"].copy()
    model.update(Corpus.from_texts(NEW), epochs=20)
    assert model.wv.similarity("mango", "pear") > model.wv.similarity("mango", "drill")
    assert np.array_equal(model.wv["saw"], saw) and model.epochs == 20


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("--vector-size 9", 2, "--vector-size 9 cannot be given to a trained model, whose own is 8"),
        ("--hs", 2, "--hs cannot be given"),
        ("--negative 0", 2, "--negative 0 cannot be given"),
        ("--model cbow", 2, "trained with --model skipgram"),
        ("--subwords", 2, "cannot change"),
        ("--min-n 2", 2, "does not apply"),
        ("--case keep", 2, "keeps its pipeline"),
        ("--phrases", 2, "Give no flags for tokens or phrases"),
        ("--continue v.emb", 1, "give --pretrained"),
    ],
)
def test_what_cannot_change_is_refused(run, model, flags, status, message):
    model.save("m.emb")
    model.wv.save("v.emb")
    assert message in run(f"train new.txt --continue m.emb -o m.emb {flags}", status).err
    assert learned(load("m.emb")) == learned(model)


def test_flags_for_opening_a_model_need_one(run):
    assert "only with --continue" in run("train lines.txt -o m.emb --trust-pickle", 2).err


def test_a_failed_update_changes_nothing(model):
    before, new = learned(model), Corpus.from_texts(NEW)
    for corpus, keywords, error in [
        (Corpus.from_texts([""]), {}, InputError),
        (new, {"freeze": {"words": True, "outputs": True}}, SettingError),
        (new, {"start": 0.1}, WrongTypeError),
        (Corpus.from_texts(NEW, pipeline=Pipeline([Whitespace()])), {}, SettingError),
    ]:
        with pytest.raises(error):
            model.update(corpus, alpha=0.5, **keywords)
        assert learned(model) == before and (model.alpha, model.corpus_count) == (0.025, len(TEXTS))
    model.update(new)
    assert "mango" in model.wv


@pytest.mark.parametrize(
    ("kind", "settings", "changes"),
    [
        (PositionalCBOW, {}, {"window": 3}),
        (Doc2Vec, {"dm_concat": 1}, {"window": 3}),
        (Doc2Vec, {}, {"dm": 0}),
        (Word2Vec, {"hs": 1}, {"negative": 0}),
        (Word2Vec, {"hs": 1, "negative": 0}, {"negative": 3}),
    ],
)
def test_a_setting_that_would_take_other_tables_is_refused(kind, settings, changes):
    model = kind(Corpus.from_texts(TEXTS), epochs=1, **SMALL | settings)
    with pytest.raises(SettingError, match=f"{next(iter(changes))}=. cannot be given"):
        model.update([["the"]], epochs=2, **changes)
    assert model.epochs == 1


def test_settings_that_only_go_together_may_change_together():
    model = Doc2Vec(Corpus.from_texts(TEXTS), dm=0, epochs=1, **SMALL | {"window": 0})
    model.update(Corpus.from_texts(NEW), dbow_words=1, window=2)
    assert (model.dbow_words, model.window) == (1, 2)


def test_prepare_vocab_reports_the_cut_that_it_makes():
    model = Word2Vec(min_count=1, max_final_vocab=3, trim_rule=lambda word, *_: 1 if word == "x" else 0)
    for words, update, kept in (("aaabbxxx", False, 2), ("cccdde", True, 1)):
        before = len(model.wv)
        model.scan_vocab([list(words)])
        assert model.prepare_vocab(update)["num_retained_words"] == len(model.wv) - before == kept


def test_a_model_of_tokens_does_not_guess_at_raw_text():
    model = Word2Vec([text.split() for text in TEXTS], **SMALL)
    with pytest.raises(InputError, match="has no pipeline"):
        model.update(Corpus.from_texts(NEW))
    with pytest.raises(InputError, match="has no pipeline"):
        model.build_vocab(Corpus.from_texts(NEW), update=True)
    with pytest.raises(InputError, match="has no pipeline"):
        model.train(Corpus.from_texts(NEW))
    model.update(Corpus.from_texts(NEW, pretokenized=True))
    assert "Mango" in model.wv
    with pytest.warns(EmbeddingsWarning, match="has none of the model's"):
        model.update([[1, 2, 3]] * 9)


def test_ids_of_another_type_are_not_added_again():
    def log(item, user):
        return [TaggedDocument([item(7), item(-8)] * 5, [user(3)])]

    model, alike = (Doc2Vec(log(int, int), **SMALL) for _ in range(2))
    model.update(log(str, str))
    alike.update(log(int, int))
    assert learned(model) == learned(alike) and model.dv.index_to_key == [3]
    assert np.array_equal(model.infer_vector(["7", "-8"]), model.infer_vector([7, -8]))


def test_ids_that_an_update_added_are_found_by_their_other_type():
    model = Word2Vec([["a", "b"] * 5], **SMALL)
    model.update([["a", 7] * 5])
    model.update([["a", "7"] * 5])
    assert model.wv.index_to_key[2:] == [7] and model.wv.get_vecattr(7, "count") == 10


def test_last_items_that_were_trained_on_before_are_refused(model):
    with pytest.raises(InputError, match="with their last items"):
        model.update(Corpus.from_texts(TEXTS), validation="last-items+repeats")


def test_a_pickle_is_met_with_advice_that_works_where_it_is_given(run, tmp_path):
    (tmp_path / "old.model").write_bytes(pickle.dumps({}))
    assert "add --trust-pickle" in run("train new.txt -o m.emb --continue old.model", 1).err
    assert "embeddings export" in run("train new.txt -o m.emb --pretrained old.model", 1).err


def test_new_documents_are_numbered_after_the_old():
    model = Doc2Vec(Corpus.from_texts(TEXTS), **SMALL)
    old = model.dv.vectors.copy()
    model.update(Corpus.from_texts(NEW))
    assert list(model.dv.index_to_key) == list(range(len(TEXTS) + len(NEW)))
    assert np.array_equal(model.dv.vectors[: len(TEXTS)], old)
    model.update(Corpus.from_texts(NEW), reread=True)
    assert np.array_equal(model.dv.vectors[: len(TEXTS)], old) and len(model.dv) == len(TEXTS) + 2 * len(NEW)


@pytest.mark.parametrize("kind", ["skipgram", "dm"])
def test_an_update_is_resumed_and_never_applied_twice(run, kind):
    run(f"train lines.txt -o m.emb {TINY} --epochs 3 --model {kind}")
    whole, stopped = load("m.emb"), load("m.emb")
    whole.update(Corpus("new.txt"))
    with pytest.raises(KeyboardInterrupt):
        stopped.update(
            Corpus("new.txt"), checkpoint="run", checkpoint_every=1e-9, callbacks=[StopAfterAnEpoch()]
        )
    shutil.copytree("run", "copy")
    stopped.update(Corpus("new.txt"), checkpoint="copy", resume=True)
    assert learned(stopped) == learned(whole)
    nightly = "--continue m.emb -o m.emb --checkpoint run --resume"
    assert "the corpus differs" in run(f"train lines.txt {nightly}", 2).err
    for said in ("Resuming from", "has had this update already"):
        assert said in run(f"train new.txt {nightly}").err
        assert learned(load("m.emb")) == learned(whole)
    run(f"train - {nightly}", stdin=LINES)
    assert load("m.emb").train_count == 3


@pytest.mark.parametrize("name", ["word2vec", "doc2vec", "fasttext"])
def test_the_first_releases_models_go_on(name):
    model = load(Path(__file__).parents[1] / "data" / "format1" / f"{name}.emb")
    words, runs = list(model.wv.index_to_key), model.train_count
    model.update(Corpus.from_texts([[*words, "mango"]] * 9, range(100, 109)), sample=0, max_waiting_words=5)
    assert model.wv.index_to_key[: len(words)] == words and "mango" in model.wv
    assert model.train_count == runs + 1


def test_a_slow_word_enters_at_last(run):
    run(f"train lines.txt -o m.emb {TINY} --min-count 5 --max-waiting-words 10")
    for night in range(1, 6):
        run("train - --continue m.emb -o m.emb", stdin="The kiwi, the fig.")
        assert ("kiwi" in load("m.emb").wv) == (night == 5)


def test_a_log_goes_on_with_whole_items_and_new_users(run):
    flags, rows = "- --text item --group-by user -o m.emb", "user,item\n" + "{0},Oat Milk\n{0},{1}\n" * 9
    run(f"train {flags} {TINY} --model dbow", stdin=rows.format("ann", "Tea"))
    run(f"train {flags} --continue m.emb", stdin=rows.format("bo", "Rye Bread"))
    model = load("m.emb")
    assert model.wv.index_to_key == ["Oat Milk", "Tea", "Rye Bread"] and model.dv.index_to_key == [
        "ann",
        "bo",
    ]


def test_pretrained_says_how_many_words_it_takes(run, model):
    model.save("m.emb")
    said = run(f"train new.txt -o n.emb {TINY} --pretrained m.emb").err
    assert "4 of 5 words start from the 9 pretrained vectors" in said and "warning" not in said
