"""With no option given, a model keeps what it has learned, and serves nothing that it has not."""

import operator
import os
import pickle
import subprocess
import sys
import threading

import numpy as np
import pytest

from embeddings import (
    CallbackAny2Vec,
    Corpus,
    Doc2Vec,
    FastText,
    KeyedVectors,
    Pipeline,
    PositionalCBOW,
    TaggedDocument,
    Word2Vec,
    load,
)
from embeddings.errors import EmbeddingsWarning, InputError, SettingError, StateError, WrongTypeError
from embeddings.text import Length
from tests.models.test_update_defaults import (
    FIRST_TOPIC,
    KINDS,
    NEW_WORD,
    SMALL,
    TEXT,
    every_kind,
    nearest,
    untagged,
)
from tests.topics import tagged, topic_documents, word_at, word_score

RAW = list(map(" ".join, TEXT))
WORD = word_at(0)


def cosine(a, b):
    return a @ b / np.linalg.norm(a) / np.linalg.norm(b)


def stored(model, folder):
    """The model itself, and as each way of storing it gives it back."""
    model.save(folder / "m.emb")
    return [load(folder / "m.emb"), load(folder / "m.emb", "r"), pickle.loads(pickle.dumps(model)), model]


@every_kind
def test_a_second_vocabulary_keeps_the_words_that_survive(make):
    model = make(TEXT)
    before = model.wv[WORD].copy()
    model.build_vocab([*TEXT[::6], ["fresh"] * 9])
    assert np.allclose(model.wv[WORD], before, atol=1e-6) and word_at(1) not in model.wv.key_to_index
    assert "fresh" in model.wv.key_to_index and model.train_count == 1


def test_a_second_vocabulary_keeps_tags_but_not_mere_numbers():
    for documents, is_kept in ((tagged, True), (untagged, False)):
        model = Doc2Vec(documents(TEXT[:30]), **SMALL)
        before = model.dv[3].copy()
        model.build_vocab(documents(TEXT[30:50]))
        assert np.array_equal(model.dv[3], before) == is_kept


@every_kind
def test_sorting_the_words_takes_the_models_tables_along(make, tmp_path):
    model = make(TEXT)
    model.update(NEW_WORD * 3)
    keys = list(model.wv.index_to_key)
    before = model.score(TEXT[:3]) if model.hs else dict(model.predict_output_word(TEXT[1][:6], 3))
    model.wv.sort_by_descending_frequency()
    assert model.wv.index_to_key != keys
    for each in stored(model, tmp_path):
        after = each.score(TEXT[:3]) if each.hs else dict(each.predict_output_word(TEXT[1][:6], 3))
        assert after == pytest.approx(before, rel=1e-4)
        each.update(TEXT[:3])
        assert word_score(each) > 0.95


def assign(wv, vector):
    wv[WORD] = vector


def write_in_place(wv, vector):
    wv.vectors[wv.key_to_index[WORD]] = vector


def replace_table(wv, vector):
    wv.vectors = np.where(np.array(wv.index_to_key)[:, None] == WORD, vector, wv.vectors)


@pytest.mark.parametrize("edit", [assign, write_in_place, replace_table])
def test_an_edit_of_positional_vectors_lasts(edit, tmp_path):
    model, wanted = KINDS["positional"](TEXT), np.arange(16, dtype=np.float32)
    other = model.wv[word_at(2)].copy()
    edit(model.wv, wanted)
    model.wv.add_vector("added", -wanted)
    model.wv.set_vecattr("added", "count", 5)
    for each in stored(model, tmp_path):
        each.update([[word_at(1), word_at(7)] * 3])
        assert cosine(each.wv[WORD], wanted) > 0.999 and cosine(each.wv["added"], -wanted) > 0.999
        assert cosine(each.wv[word_at(2)], other) > 0.999


def test_positional_tables_may_be_edited_too_and_scaling_is_no_edit(tmp_path):
    for model in stored(KINDS["positional"](TEXT), tmp_path)[::3]:
        model.wv.unit_normalize_all()
        row = model.wv.key_to_index[WORD]
        model.input_rows[row] = model.syn1neg[row] = 1
        before = model.input_rows.copy()
        model.update([["new", "newer"] * 3 + [word_at(1)]])
        unused = np.arange(len(before)) != model.wv.key_to_index[word_at(1)]
        assert np.array_equal(model.input_rows[: len(before)][unused], before[unused])
        assert cosine(model.wv[WORD], np.ones(16)) > 0.99


def test_intersected_positional_vectors_are_held(tmp_path):
    (theirs := KINDS["skipgram"](TEXT).wv.vectors_for_all(FIRST_TOPIC)).export(tmp_path / "v.txt")
    (model := PositionalCBOW(epochs=2, **SMALL)).build_vocab(TEXT)
    model.wv.intersect_word2vec_format(tmp_path / "v.txt")
    model.train(TEXT)
    assert cosine(model.wv[WORD], theirs[WORD]) > 0.999


def test_frozen_outputs_leave_a_positional_models_other_words_free():
    model = KINDS["positional"](TEXT + NEW_WORD, pretrained=KINDS["positional"](TEXT), freeze="outputs")
    assert nearest(model, "novel") <= FIRST_TOPIC


def test_random_word_vectors_are_not_served(tmp_path):
    for model in stored(Doc2Vec(tagged(TEXT[:60]), dm=0, **SMALL), tmp_path):
        for call in (
            lambda model: model.wv.most_similar(WORD),
            lambda model: model.embed([[WORD]], "mean"),
            lambda model: model.predict_output_word([WORD]),
            lambda model: model.save_word2vec_format(tmp_path / "v.txt"),
            lambda model: Word2Vec(TEXT, pretrained=model, **SMALL),
        ):
            with pytest.raises(StateError, match="dbow_words=1"):
                call(model)
        assert model.wv[WORD].shape == (16,) and model.dv.most_similar(0)
    model.dbow_words = 1
    model.train(tagged(TEXT[:60]))
    assert model.wv.most_similar(WORD)


def test_a_toy_corpus_is_not_thinned_to_nothing():
    for seed in range(20):
        assert Word2Vec([["cat", "say", "meow"]], min_count=1, epochs=1, seed=seed).history[0]["loss"]
    with pytest.warns(EmbeddingsWarning, match="Nothing was learned"):
        model = Word2Vec([["cat", f"w{n}"] for n in range(9)])
    with pytest.raises(StateError, match="no example"):
        model.wv.similarity("cat", "cat")


def test_pretrained_vectors_bring_their_pipeline():
    pipeline = Pipeline().then(Length(min=5))
    first = Word2Vec(Corpus.from_texts(RAW, pipeline=pipeline), **SMALL)
    assert Word2Vec(Corpus.from_texts(RAW), pretrained=first.wv, **SMALL).wv.pipeline == pipeline
    (plain := Word2Vec(**SMALL)).build_vocab(Corpus.from_texts(RAW))
    with pytest.raises(SettingError, match="would not match"):
        plain.train(Corpus.from_texts(RAW), pretrained=first)


def test_pretrained_keys_are_found_in_their_own_case_and_type():
    theirs = KeyedVectors(16)
    theirs.add_vectors(["Paris", "7"], np.eye(2, 16))
    for corpus, key, row in ((Corpus.from_texts(["Paris is big"] * 9), "paris", 0), ([[7, 8]] * 9, 7, 1)):
        model = Word2Vec(corpus, pretrained=theirs, freeze="pretrained", **SMALL)
        assert np.array_equal(model.wv[key], theirs.vectors[row])


def test_a_programs_own_attributes_are_saved_or_refused(tmp_path):
    model = KINDS["cbow"](TEXT)
    model.labels, model.reader = {1: ("a", "b")}, open
    with pytest.raises(WrongTypeError, match="'reader'"):
        model.save(tmp_path / "m.emb")
    model.save(tmp_path / "m.emb", ignore=["reader"])
    assert load(tmp_path / "m.emb").labels == {1: ("a", "b")}


def test_a_constructor_without_a_corpus_keeps_its_rule_and_callbacks():
    class Count(CallbackAny2Vec):
        epochs = 0

        def on_epoch_end(self, model):
            self.epochs += 1

    model = Word2Vec(trim_rule=lambda word, *_: int(word == WORD), callbacks=[count := Count()], **SMALL)
    model.build_vocab(TEXT)
    model.train(TEXT)
    assert WORD not in model.wv and count.epochs == 5


@pytest.fixture
def log(tmp_path):
    random, chances = np.random.default_rng(0), 1 / np.arange(1, 101)
    baskets = [random.choice(100, 6, replace=False, p=chances / chances.sum()) for _ in range(800)]
    rows = (f"u{user},i{item}\n" for user, items in enumerate(baskets) for item in items)
    (tmp_path / "log.csv").write_text("user,item\n" + "".join(rows))
    return Corpus(tmp_path / "log.csv", text="item", group_by="user")


@pytest.mark.parametrize("kind", [Word2Vec, FastText, PositionalCBOW])
def test_the_defaults_for_a_log_reach_popularity(kind, log):
    small = {"bucket": 1000} if kind is FastText else {}
    last = kind(log, validation="last-items", vector_size=16, workers=1, **small).history[-1]
    assert last["score"] > 0.9 * last["baseline"]


def test_only_settings_that_were_not_given_are_chosen_for_a_log(log):
    def settings(model):
        return model.sg, model.ns_exponent, model.sample, model.epochs

    assert settings(Word2Vec(log, vector_size=4)) == (1, 0, 0, 20)
    assert settings(Word2Vec(log, vector_size=4, sg=0, sample=1e-3, epochs=5)) == (0, 0, 1e-3, 5)
    assert settings(Word2Vec([basket.words for basket in log], vector_size=4)) == (0, 0.75, 1e-3, 5)
    (model := Word2Vec(vector_size=4)).ns_exponent = 0.75
    model.build_vocab(log)
    assert settings(model) == (1, 0.75, 0, 20)


def test_no_hit_rate_is_given_on_items_that_were_trained_on(log):
    baskets = [basket.words for basket in log]
    model = Word2Vec(baskets[:400], **SMALL)
    with pytest.raises(InputError, match="with their last items"):
        model.evaluate_last_items(baskets[:400][::-1])
    assert model.evaluate_last_items(baskets[400:])["total"] == 400


@pytest.mark.skipif(os.name != "posix", reason="needs file modes")
def test_piped_text_is_kept_private(tmp_path):
    Word2Vec(iter(TEXT), checkpoint=tmp_path, **SMALL)
    assert (tmp_path / "corpus.emb").stat().st_mode & 0o777 == 0o600


@pytest.mark.timeout(120)
def test_inference_goes_on_during_updates():
    model, errors, stop = Doc2Vec(tagged(TEXT[:60]), epochs=1, **SMALL), [], threading.Event()

    def serve():
        while not (stop.is_set() or errors):
            try:
                model.infer_vector(TEXT[0])
                model.nearest_labels(TEXT[:2])
            except Exception as error:
                errors.append(error)

    interval, server = sys.getswitchinterval(), threading.Thread(target=serve, daemon=True)
    sys.setswitchinterval(1e-5)
    try:
        server.start()
        for night, words in enumerate(topic_documents(150, 5)):
            model.update([TaggedDocument([*words, f"new{night}"], [f"night{night}"])])
    finally:
        stop.set()
        sys.setswitchinterval(interval)
        server.join()
    assert not errors


FORKING = """
import os, signal, sys, threading, time, embeddings
wv = embeddings.KeyedVectors(4)
wv.add_vector("a", [1, 2, 3, 4])
(thread := threading.Thread(target=wv.embed, args=([["a"]], "mean"))).start()
children = []
while thread.is_alive() and len(children) < 20:
    if not (child := os.fork()):
        signal.alarm(60)
        wv.embed([["a"]], "mean")
        os._exit(0)
    children.append(child)
    time.sleep(0.01)
sys.exit(any([os.waitpid(child, 0)[1] for child in children]))
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_that_is_forked_while_a_thread_loads_a_kernel_answers():
    assert subprocess.run([sys.executable, "-c", FORKING], timeout=170).returncode == 0


@pytest.mark.parametrize("loaded", [False, True])
@pytest.mark.parametrize("write", ["save", "wv.save", "wv.save_word2vec_format", "wv.export"])
def test_no_writer_replaces_the_pretrained_file(write, loaded, tmp_path):
    Word2Vec(TEXT, **SMALL).save(path := tmp_path / "base.txt")
    before, tuned = path.read_bytes(), Word2Vec(TEXT[:50], pretrained=load(path) if loaded else path, **SMALL)
    with pytest.raises(SettingError, match="overwrite the input"):
        operator.attrgetter(write)(tuned)(path)
    assert path.read_bytes() == before
    assert os.fsencode(tmp_path) not in pickle.dumps(tuned)


def test_inference_and_scores_find_ids_of_either_type():
    ids = [[str(len(word) + ord(word[-1])) for word in words] for words in TEXT]
    model, scorer = Doc2Vec(tagged(ids), **SMALL), Word2Vec(ids, hs=1, **SMALL)
    numbers = [list(map(int, words)) for words in ids[:2]]
    assert model.infer_vector(ids[0]).any()
    assert np.array_equal(model.infer_vector(numbers[0]), model.infer_vector(ids[0]))
    assert np.array_equal(model.infer_vectors(numbers), model.infer_vectors(ids[:2]))
    assert np.array_equal(scorer.score(numbers), scorer.score(ids[:2]))


def test_inference_reads_raw_text_as_cased_keys_ask():
    cased = [[word.upper() for word in words] for words in TEXT]
    model = Doc2Vec(tagged(cased), **SMALL)
    assert np.array_equal(model.embed([" ".join(cased[0]) + "."]), model.embed([cased[0]]))
