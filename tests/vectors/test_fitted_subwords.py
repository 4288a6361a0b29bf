"""with_subwords(), and PositionalCBOW(subwords=True). tests/contract has their files and commands."""

import itertools
import logging

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from embeddings import (
    FastText,
    FastTextKeyedVectors,
    KeyedVectors,
    PositionalCBOW,
    load,
    load_facebook_vectors,
    save_facebook_model,
)
from embeddings.errors import SettingError, StateError
from embeddings.kernels.spelling.ridge import NgramDesign, step_words
from embeddings.models.callbacks import CallbackAny2Vec
from tests.cli.running import runner
from tests.topics import topic_documents, word_at, word_score

SIZE, LATIN, CYRILLIC = 24, "abcdefghijklmnopqrstuvwxyz", "абвгдежзиклмнопрстуфхцчшыэюя"
SMALL = {"vector_size": 16, "effort": "quick", "workers": 1}


def vectors_of(keys, rows):
    wv = KeyedVectors(np.shape(rows)[1])
    wv.add_vectors(list(keys), np.asarray(rows, np.float32))
    return wv


def spellings(count, length, letters=LATIN, seed=0):
    return ["".join(row) for row in np.random.default_rng(seed).choice(list(letters), (count, length))]


def cosines(one, other):
    return (one * other).sum(axis=-1) / np.linalg.norm(one, axis=-1) / np.linalg.norm(other, axis=-1)


@pytest.fixture(scope="module")
def language():
    """A word is a stem and an ending, and means their sum. Its vector is noisy, and some words have none."""
    random, stems, endings = np.random.default_rng(0), spellings(150, 6), spellings(8, 3, seed=1)
    words = [stem + ending for stem, ending in itertools.product(stems, endings)]
    meanings = (random.normal(size=(150, 1, SIZE)) + random.normal(size=(8, SIZE)) / 2).reshape(-1, SIZE)
    is_known = random.random(len(words)) < 0.9
    noisy = meanings + random.normal(size=meanings.shape)
    wv = vectors_of(itertools.compress(words, is_known), noisy[is_known])
    return wv, meanings[is_known], list(itertools.compress(words, ~is_known)), meanings[~is_known]


def test_the_kernel_solves_the_ridge_regression():
    random = np.random.default_rng(0)
    has = random.random((30, 12)) < 0.3
    scales, penalties = random.uniform(0.3, 1, (2, 30)).astype(np.float32)
    design = NgramDesign(
        np.append(0, has.sum(axis=1).cumsum()), has.nonzero()[1].astype(np.int32), scales, penalties
    )
    targets, table = random.normal(size=(30, 5)).astype(np.float32), np.zeros((12, 5), np.float32)
    step_words(design, np.tile(np.arange(30), 200), targets, np.zeros_like(targets), table)
    inputs = has * scales[:, None]
    weighted = inputs.T / penalties
    np.testing.assert_allclose(
        table, np.linalg.solve(weighted @ inputs + np.eye(12), weighted @ targets), atol=1e-4
    )


def test_known_words_come_closer_to_their_meaning_and_keep_their_length(language):
    wv, meanings, _, _ = language
    before, fitted = wv.vectors.copy(), wv.with_subwords()
    assert cosines(fitted.vectors, meanings).mean() > cosines(before, meanings).mean() + 0.05
    np.testing.assert_allclose(np.linalg.norm(fitted.vectors, axis=1), np.linalg.norm(before, axis=1), 1e-5)
    np.testing.assert_array_equal(wv.vectors, before)
    np.testing.assert_array_equal(wv.with_subwords().vectors_ngrams, fitted.vectors_ngrams)


@pytest.mark.parametrize("mix", [None, 0])
def test_unseen_words_get_their_meaning(language, mix):
    wv, _, unseen, meanings = language
    fitted = wv.with_subwords(mix)
    assert cosines(fitted[unseen], meanings).mean() > 0.75
    assert cosines(fitted.embed([[word] for word in unseen], "mean"), meanings).mean() > 0.75
    assert np.array_equal(fitted.vectors, wv.vectors) == (mix == 0)


def test_vectors_that_hold_their_spelling_already_turn_less(language):
    wv, meanings, _, _ = language
    exact = vectors_of(wv.index_to_key, meanings)
    assert (
        cosines(exact.with_subwords().vectors, meanings).mean()
        > cosines(exact.with_subwords(0.5).vectors, meanings).mean()
    )


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_the_scale_of_the_vectors_makes_no_difference(language, scale):
    wv, _, unseen, _ = language
    scaled = vectors_of(wv.index_to_key, scale * wv.vectors).with_subwords()
    np.testing.assert_allclose(scaled[unseen] / scale, wv.with_subwords()[unseen], atol=1e-3)


@pytest.mark.parametrize(
    "keys", [spellings(2000, 6, "abcdef"), map("sku{}".format, range(2000)), range(2000)]
)
def test_ids_whose_spelling_says_nothing_are_left_as_they_are(keys):
    keys = list(dict.fromkeys(keys))
    wv = vectors_of(keys, 1 + np.random.default_rng(0).normal(size=(len(keys), SIZE)))
    np.testing.assert_array_equal(wv.with_subwords().vectors, wv.vectors)


def test_so_are_codes_among_words(language, caplog):
    words, codes = language[0], [f"err{number}" for number in range(500)]
    rows = 1 + np.random.default_rng(0).normal(size=(500, SIZE))
    wv = vectors_of([*words.index_to_key, *codes], [*words.vectors, *rows])
    with caplog.at_level(logging.INFO, "embeddings"):
        fitted = wv.with_subwords()
    np.testing.assert_array_equal(fitted[codes], wv[codes])
    assert "into keys with digits by 0.00" in caplog.text and "into words by 0.00" not in caplog.text


@pytest.mark.parametrize("letters", [LATIN, CYRILLIC])
@pytest.mark.parametrize(
    "slip",
    [lambda w: w[:2] + w[3:], lambda w: w[:3] + w[2:], lambda w: w[0] + w[2] + w[1] + w[3:], lambda w: w[1:]],
    ids=["dropped", "doubled", "swapped", "first"],
)
def test_a_typing_error_finds_its_original(letters, slip):
    words = spellings(1000, 5, letters)
    wv = vectors_of(words, np.random.default_rng(0).normal(size=(1000, SIZE))).with_subwords()
    rows, _ = wv.search(wv[list(map(slip, words))], 5)
    assert (rows == np.arange(1000)[:, None]).any(axis=1).mean() > 0.98


def test_a_code_is_no_typing_error_and_a_new_word_can_be_mistyped():
    wv = vectors_of(["ab1234", "other"], np.eye(2, SIZE)).with_subwords()
    assert cosines(wv["ab1243"], wv["ab1234"]) < 0.9 < cosines(wv["ohter"], wv["other"])
    wv["zebra"] = np.eye(SIZE)[5]
    assert wv.most_similar("zerba", topn=1)[0][0] == "zebra"


@pytest.mark.parametrize("how", [{}, {"dtype": "int8"}, {"dtype": "float16", "limit": 1000}])
@pytest.mark.parametrize("mmap", [None, "r"])
def test_files_keep_unseen_words_and_typing_errors(language, tmp_path, how, mmap):
    fitted, unseen = language[0].with_subwords(), language[2]
    word = fitted.index_to_key[0]
    fitted.save(tmp_path / "v.emb", **how)
    loaded, words = load(tmp_path / "v.emb", mmap=mmap), [*unseen[:20], word[:2] + word[3:]]
    assert cosines(loaded[words], fitted[words]).min() > 0.99


def test_fasttext_gets_the_same_vectors_from_the_ngrams(language, tmp_path):
    fitted, unseen = language[0].with_subwords(), ["entirely", "different"]
    save_facebook_model(fitted, tmp_path / "v.bin")
    theirs = load_facebook_vectors(tmp_path / "v.bin")
    np.testing.assert_allclose(theirs.vectors, fitted.vectors, atol=1e-4)
    np.testing.assert_allclose(theirs[unseen], fitted[unseen], atol=1e-5)


def test_vectors_that_have_ngrams_keep_them():
    wv = FastText(topic_documents(60), **SMALL).wv
    fitted, word = wv.with_subwords(), word_at(1)
    np.testing.assert_array_equal(fitted.vectors_ngrams, wv.vectors_ngrams)
    np.testing.assert_array_equal(fitted.vectors, wv.vectors)
    assert fitted.most_similar(word[0] + word[2] + word[1] + word[3:], topn=1)[0][0] == word
    fitted.vectors_ngrams[:] = 0
    fitted["new"] = np.ones(16)
    assert wv.vectors_ngrams.any() and "new" not in wv.key_to_index


@given(st.lists(st.text("ab1 é\0", max_size=40) | st.integers(0, 9), min_size=1, max_size=60, unique=True))
@settings(max_examples=60, deadline=None)
def test_any_keys_give_finite_vectors_that_compose_again(keys):
    keys = list({str(key): key for key in keys if str(key).strip()}.values()) or ["a"]
    rows = np.random.default_rng(0).normal(size=(len(keys), 3)) * (np.arange(len(keys)) % 5 > 0)[:, None]
    wv = vectors_of(keys, rows).with_subwords(mix=1)
    vectors = wv.vectors.copy()
    wv.adjust_vectors()
    np.testing.assert_allclose(wv.vectors, vectors, atol=1e-3)
    assert np.abs(wv[["aaaaaaaab", "é\0a"]]).max() < 100


def test_what_cannot_be_fitted_is_refused():
    with pytest.raises(StateError, match="no word vectors"):
        KeyedVectors(3).with_subwords()
    wv = vectors_of("ab", np.eye(2))
    with pytest.raises(SettingError, match="mix"):
        wv.with_subwords(mix=-1)
    wv.vectors[1] = np.nan
    with pytest.raises(StateError, match="'b' holds NaN"):
        wv.with_subwords()


def test_the_shell_adds_subwords_to_a_published_file(language, capsys, monkeypatch, tmp_path):
    run, (wv, _, unseen, meanings) = runner(capsys, monkeypatch, tmp_path), language
    wv.export("glove.txt", "glove")
    run("export glove.txt v.emb --subwords --mix 0")
    np.testing.assert_allclose(load("v.emb").vectors, wv.vectors, atol=1e-5)
    assert cosines(load("v.emb")[unseen], meanings).mean() > 0.7
    assert "needs --subwords" in run("export glove.txt w.emb --mix 1", 2).err
    assert "Add them with --subwords" in run("export glove.txt w.bin --format fasttext", 1).err


# The model.

TEXTS = [
    [f"{word}{'abcdef'[number % 6] * 4}" for word in words]
    for number, words in enumerate(topic_documents(300))
]


def test_the_model_has_the_vectors_of_with_subwords_after_every_run():
    model, plain = (PositionalCBOW(TEXTS, subwords=each, **SMALL) for each in (True, False))
    wv = model.wv
    assert model.subwords and not plain.subwords and isinstance(wv, FastTextKeyedVectors)
    for _ in range(2):
        expected = plain.wv.with_subwords()
        assert not np.allclose(expected.vectors, plain.wv.vectors, atol=0.01)
        np.testing.assert_allclose(wv.vectors, expected.vectors, atol=1e-5)
        np.testing.assert_allclose(wv["unseenaaaa"], expected["unseenaaaa"], atol=1e-5)
        for each in (model, plain):
            each.update([[*words, "novelty"] for words in TEXTS[:30]])
    assert model.wv is wv and wv.most_similar("novetly", topn=1)[0][0] == "novelty"


@pytest.mark.parametrize("mmap", [None, "r"])
def test_spelling_is_never_taken_for_an_edit(tmp_path, mmap):
    model = PositionalCBOW(TEXTS, subwords=True, **SMALL)
    model.save(tmp_path / "m.emb")
    load(tmp_path / "m.emb", mmap=mmap).save(tmp_path / "again.emb")
    np.testing.assert_array_equal(load(tmp_path / "again.emb").input_rows, model.input_rows)


def test_an_edit_reaches_the_model():
    model = PositionalCBOW(TEXTS, subwords=True, **SMALL)
    model.wv[word := TEXTS[0][0]] = wanted = np.ones(16, np.float32)
    model.update(TEXTS[1:2], alpha=1e-6, min_alpha=0)
    assert cosines(model.wv[word], wanted) > 0.8


def test_callbacks_and_checkpoints_see_the_vectors_of_the_moment(tmp_path):
    seen = []

    class Watcher(CallbackAny2Vec):
        def on_epoch_end(self, model):
            seen.append(model.wv["unseen"])

    model = PositionalCBOW(
        topic_documents(300), subwords=True, callbacks=[Watcher()], checkpoint=tmp_path, **SMALL
    )
    assert not np.allclose(seen[0], seen[-1]) and word_score(model) > 0.9
    np.testing.assert_array_equal(seen[-1], model.wv["unseen"])
    np.testing.assert_array_equal(load(tmp_path / "checkpoint.emb").wv["unseen"], model.wv["unseen"])


def test_what_subwords_rule_out_is_refused():
    with pytest.raises(SettingError, match=r"with_subwords\(mix=0\)"):
        PositionalCBOW(TEXTS, subwords=True, freeze=TEXTS[0][:1], **SMALL)
    with pytest.raises(SettingError, match="subwords=True cannot be given"):
        PositionalCBOW(TEXTS, **SMALL).update(TEXTS, subwords=True)


def test_the_shell_goes_on_with_subwords(capsys, monkeypatch, tmp_path):
    run = runner(capsys, monkeypatch, tmp_path)
    run("train lines.txt -o m.emb --model positional --subwords --vector-size 8")
    run("train - --continue m.emb -o m.emb", stdin="The kiwifruit, the apple.")
    assert run("similar m.emb kiwifriut --topn 1").out.split()[-1] == "kiwifruit"
