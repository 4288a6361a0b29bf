"""New words, warm starts and freezing."""

import numpy as np
import pytest

from embeddings import Doc2Vec, FastText, KeyedVectors, Word2Vec
from embeddings.errors import EmbeddingsWarning, InputError, SettingError
from tests.training.samples import DOCUMENTS, TEXTS, Unread, tagged, train, with_vocabulary, word_rows

MODES = pytest.mark.parametrize("mode", [{}, {"workers": 4}, {"workers": 4, "reproducible": True}])
MORE = tagged([[*words, "new", f"new{number % 3}"] for number, words in enumerate(TEXTS[:40])], first=200)


@pytest.fixture
def pretrained():
    vectors = KeyedVectors(12)
    vectors.add_vectors(["word1", "absent", "word2"], np.random.default_rng(0).uniform(-0.3, 0.3, (3, 12)))
    return vectors


def moved_keys(keys, before, after):
    return {key for key, moved in zip(keys, (before != after).any(axis=1), strict=True) if moved}


@pytest.mark.parametrize("settings", [{}, {"hs": 1, "negative": 0}])
def test_an_update_keeps_old_rows_and_trains_new_ones(kind, settings):
    model = train(kind, **settings)
    keys, old = list(model.wv.index_to_key), word_rows(model).copy()
    old_tags = model.dv.vectors.copy() if kind is Doc2Vec else None
    model.build_vocab(MORE, update=True)
    assert model.wv.index_to_key[: len(keys)] == keys and np.array_equal(word_rows(model)[: len(keys)], old)
    grown = word_rows(model).copy()
    model.train(MORE)
    present = {word for document in MORE for word in document.words}
    assert moved_keys(model.wv.index_to_key, grown, word_rows(model)) == present
    if kind is Doc2Vec:
        assert len(model.dv) == 240 and np.array_equal(model.dv.vectors[:200], old_tags)


@pytest.mark.parametrize("form", ["object", "saved", "word2vec"])
def test_a_warm_start_takes_the_shared_words(kind, form, pretrained, tmp_path):
    source = pretrained
    if form != "object":
        (pretrained.save if form == "saved" else pretrained.save_word2vec_format)(source := tmp_path / "file")
    warm, cold = with_vocabulary(kind, pretrained=source), with_vocabulary(kind)
    assert moved_keys(warm.wv.index_to_key, word_rows(cold), word_rows(warm)) == {"word1", "word2"}
    assert warm.wv["word2"] == pytest.approx(pretrained["word2"], abs=1e-5)
    assert "absent" not in warm.wv.key_to_index


def test_pretrained_vectors_that_do_not_fit_are_refused(pretrained):
    with pytest.raises(SettingError, match="Set vector_size=12"):
        train(Word2Vec, Unread(), pretrained=pretrained, vector_size=20)
    with pytest.raises(InputError, match="has a pretrained vector"):
        train(Word2Vec, [["tiger", "cat"]], pretrained=pretrained)


@MODES
@pytest.mark.parametrize("freeze", [["word1", "word2"], "pretrained"])
def test_frozen_rows_stay_and_all_others_move(kind, mode, freeze, pretrained):
    model = with_vocabulary(kind, pretrained=pretrained, freeze=freeze, **mode)
    keys, before = model.wv.index_to_key, word_rows(model).copy()
    model.train(DOCUMENTS)
    assert set(keys) - moved_keys(keys, before, word_rows(model)) == {"word1", "word2"}


@MODES
@pytest.mark.parametrize(
    ("kind", "name"),
    [(Word2Vec, "words"), (Word2Vec, "outputs"), (Doc2Vec, "words"), (Doc2Vec, "documents")]
    + [(FastText, "words"), (FastText, "ngrams")],
)
def test_a_frozen_table_stays_and_all_others_move(kind, name, mode):
    def tables():
        found = {"words": word_rows(model), "outputs": model.syn1neg}
        found |= {"documents": model.dv.vectors} if kind is Doc2Vec else {}
        found |= {"ngrams": model.wv.vectors_ngrams} if kind is FastText else {}
        return {name: table.tobytes() for name, table in found.items()}

    model = train(kind, epochs=1, **mode)
    before = tables()
    model.train(DOCUMENTS, freeze=name)
    assert [each for each, table in tables().items() if table == before[each]] == [name]


def test_documents_freeze_by_tag_until_thawed():
    model = with_vocabulary(Doc2Vec, freeze={"documents": [3, 5]})
    for options, still in (({}, {3, 5}), ({}, {3, 5}), ({"freeze": None}, set())):
        before = model.dv.vectors.copy()
        model.train(DOCUMENTS, **options)
        assert set(range(200)) - moved_keys(range(200), before, model.dv.vectors) == still


def test_gensims_lock_array_freezes_rows():
    model = with_vocabulary(Word2Vec)
    model.wv.vectors_lockf = (np.arange(len(model.wv)) >= 10).astype(np.float32)
    before = model.wv.vectors.copy()
    model.train(DOCUMENTS)
    assert np.array_equal((before != model.wv.vectors).any(axis=1), model.wv.vectors_lockf)


def test_freezing_what_is_not_there_or_everything_is_announced():
    with pytest.warns(EmbeddingsWarning, match="such as 'tiger', are not in the model"):
        train(Word2Vec, freeze=["word1", "tiger"])
    for freeze, message in (
        ("documents", "does not have"),
        ("pretrained", "no use without pretrained"),
        ({"words": True, "outputs": True}, "Every table is frozen"),
    ):
        with pytest.raises(SettingError, match=message):
            train(Word2Vec, freeze=freeze)
