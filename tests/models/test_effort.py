"""effort= on gensim's classes, and as the shell's default."""

import logging
import pickle
import signal
from functools import partialmethod

import numpy as np
import pytest

from embeddings import Doc2Vec, FastText, KeyedVectors, PositionalCBOW, Word2Vec, load, to_gensim
from embeddings.errors import SettingError
from embeddings.models.callbacks import CallbackAny2Vec
from tests.cli.running import runner
from tests.topics import share_of_neighbours_in_topic, tagged, topic_documents, word_at, word_score

TEXTS = topic_documents(120)
SMALL = {"vector_size": 16, "workers": 1}


def chosen(model):
    return model.epochs, model.alpha, model.sample, model.min_count, model.row_rates


def with_counts(model, words, each):
    """`each` is the mean count. Two words in three have 10, unless `each` is 1000."""
    counts = [each] * words if each == 1000 else [10, 10, 3 * each - 20] * (words // 3)
    model.build_vocab_from_freq(dict(enumerate(counts)))
    return model


@pytest.mark.parametrize(("kind", "settings"), [(Word2Vec, {"sg": 1}), (Word2Vec, {}), (FastText, {"sg": 1})])
def test_a_small_corpus_teaches_its_topics(kind, settings):
    assert word_score(kind(TEXTS, effort="full", **SMALL, **settings)) > 0.95
    if not settings:
        assert word_score(kind(TEXTS, **SMALL, **settings)) < 0.6


@pytest.mark.parametrize("dm", [0, 1])
def test_and_its_documents_theirs(dm):
    usual, full = (Doc2Vec(tagged(TEXTS), dm=dm, effort=effort, **SMALL) for effort in (None, "full"))
    assert share_of_neighbours_in_topic(usual.dv.vectors) < 0.6
    assert share_of_neighbours_in_topic(full.dv.vectors) > 0.95


@pytest.mark.parametrize(
    ("model", "words", "each", "expected"),
    [
        (lambda: Word2Vec(sg=1), 3000, 20, (5, 0.025, 0.001, 5, False)),
        (lambda: Word2Vec(sg=1, effort="full"), 3000, 20, (39, 0.024, 0.001, 2, True)),
        (lambda: Word2Vec(sg=1, effort="quick"), 3000, 20, (8, 0.025, 0.001, 2, True)),
        (lambda: Word2Vec(sg=1, effort="full"), 21_000, 810, (4, 0.05, 8.5e-5, 5, False)),
        (lambda: Word2Vec(sg=0, effort="full"), 21_000, 810, (4, 0.1, 8.5e-5, 5, False)),
        (lambda: FastText(sg=1, effort="full", vector_size=2), 21_000, 810, (4, 0.035, 8.5e-5, 5, False)),
        (lambda: Word2Vec(sg=1, effort="full"), 2000, 1000, (5, 0.025, 0.0005, 4, False)),
        (lambda: Doc2Vec(dm=0, effort="full"), 21_000, 810, (10, 0.047, 8.5e-5, 5, False)),
    ],
)
def test_the_settings_follow_the_rule_in_the_manual(model, words, each, expected):
    assert chosen(with_counts(model(), words, each)) == expected


@pytest.mark.parametrize("kind", [Word2Vec, FastText, Doc2Vec])
def test_what_is_given_stays_even_if_it_is_gensims_default(kind):
    given = {"epochs": 5, "alpha": 0.025, "sample": 0.001, "min_count": 5, "row_rates": False}
    assert chosen(with_counts(kind(effort="full", **given), 100, 30)) == tuple(given.values())


def test_it_says_what_it_chose(caplog):
    with caplog.at_level(logging.INFO, "embeddings"):
        FastText(TEXTS, effort="quick", alpha=0.03, **SMALL)
    [said] = [line for line in caplog.messages if "quick effort" in line]
    assert all(part in said for part in ("epochs=10", "min_count=1", "bucket=4064")) and "alpha" not in said


def test_gensims_settings_on_a_small_corpus_say_that_little_was_learned(caplog):
    texts = (np.random.default_rng(0).zipf(1.2, (1500, 20)) % 1000).tolist()
    Word2Vec(texts, effort="quick", workers=1)
    assert not caplog.messages
    Word2Vec(texts, workers=1)
    assert "barely learned" in caplog.text and "effort='full'" in caplog.text


def test_the_buckets_fit_the_vocabulary_and_stay_once_they_are_trained():
    model = FastText(TEXTS, effort="quick", **SMALL)
    ngrams = model.wv.vectors_ngrams.copy()
    assert len(ngrams) == model.wv.bucket == 32 * len(model.wv)
    model.build_vocab(TEXTS[:3])
    np.testing.assert_array_equal(model.wv.vectors_ngrams, ngrams)
    assert FastText(TEXTS, effort="quick", bucket=50, **SMALL).wv.bucket == 50
    assert FastText(TEXTS, effort="quick", max_n=0, **SMALL).wv.bucket == 0


def test_a_model_that_waits_for_its_corpus_still_chooses(tmp_path):
    FastText(effort="full", epochs=3, **SMALL).save(tmp_path / "m.emb")
    for model in (load(tmp_path / "m.emb"), pickle.loads(pickle.dumps(load(tmp_path / "m.emb")))):
        model.scan_vocab(TEXTS)
        model.prepare_vocab()
        assert (model.epochs, model.min_count, model.row_rates, model.wv.bucket) == (3, 1, True, 4064)


def test_a_large_update_takes_fewer_epochs_and_only_words_that_recur():
    model = Word2Vec(TEXTS, effort="full", **SMALL)
    model.update([*topic_documents(4000, seed=1), ["typo", word_at(1)]])
    assert (model.epochs, model.min_count, len(model.history)) == (5, 3, 40 + 5) and "typo" not in model.wv
    model.update(TEXTS, epochs=2)
    model.update(TEXTS)
    assert model.epochs == 2


@pytest.mark.parametrize("kind", [Word2Vec, PositionalCBOW])
def test_pretrained_vectors_are_trained_on_gently(kind):
    start = KeyedVectors(16)
    start.add_vectors([word_at(0)], np.ones((1, 16)))
    model = kind(TEXTS, effort="full", pretrained=start, **SMALL)
    model.update(TEXTS)
    assert (model.epochs, model.alpha, model.row_rates) == (5, 0.025, kind is PositionalCBOW)


def test_a_log_keeps_the_settings_that_suit_recommending():
    model = Word2Vec(TEXTS, effort="full", validation="last-items", validate_every=20, **SMALL)
    assert chosen(model) == (20, 0.025, 0, 1, False)


def test_gensim_takes_the_settings_that_were_chosen():
    pytest.importorskip("gensim")
    theirs = to_gensim(model := Word2Vec(TEXTS, effort="quick", **SMALL))
    assert (theirs.epochs, theirs.alpha) == (model.epochs, model.alpha)


def test_an_effort_that_makes_no_sense_is_refused():
    with pytest.raises(SettingError, match="'quick', 'full'"):
        Word2Vec(effort="high")
    with pytest.raises(SettingError, match="no settings of gensim's"):
        PositionalCBOW(effort=None)


class _Interrupt(CallbackAny2Vec):
    def on_epoch_end(self, model):
        if len(model.history) == 2:
            signal.raise_signal(signal.SIGINT)


def test_the_shell_resumes_a_run_with_the_effort_that_it_began_with(capsys, monkeypatch, tmp_path):
    run, command = runner(capsys, monkeypatch, tmp_path), "train lines.txt -o m.emb --checkpoint run"
    with monkeypatch.context() as patch:
        patch.setattr(Word2Vec, "__init__", partialmethod(Word2Vec.__init__, callbacks=[_Interrupt()]))
        run(f"{command} --effort none", 130)
    run(f"{command} --resume")
    assert len(load("m.emb").history) == 5


def test_a_corpus_that_changes_with_each_reading_is_resumed_though_it_chooses_otherwise(tmp_path):
    settings = {"effort": "quick", "reread": True, "checkpoint": tmp_path, **SMALL}
    with pytest.raises(KeyboardInterrupt):
        FastText(TEXTS, callbacks=[_Interrupt()], **settings)
    model = FastText([*TEXTS, list(map(str, range(40)))], resume=True, **settings)
    assert len(model.history) == 10 and model.wv.bucket == 4064 and word_score(model) > 0.9


@pytest.mark.parametrize("kind", [Word2Vec, PositionalCBOW])
def test_a_run_is_resumed_as_it_began_though_the_rule_has_changed(kind, tmp_path):
    settings, former = {"effort": "quick", **SMALL}, {"min_count": 5, "sample": 0.08, "epochs": 4}
    with pytest.raises(KeyboardInterrupt):
        kind(TEXTS, callbacks=[_Interrupt()], checkpoint=tmp_path, **former, **settings)
    resumed = kind(TEXTS, checkpoint=tmp_path, resume=True, **settings)
    np.testing.assert_array_equal(resumed.wv.vectors, kind(TEXTS, **former, **settings).wv.vectors)


def test_vocab_shows_the_cut_that_train_makes(capsys, monkeypatch, tmp_path):
    assert "min_count=1 " in runner(capsys, monkeypatch, tmp_path)("vocab lines.txt").out
