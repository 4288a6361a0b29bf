"""predict_output_words, against predict_output_word and against the arithmetic written out."""

import functools

import numpy as np
import pytest

from embeddings import Corpus
from embeddings.errors import EmbeddingsWarning, InputError, StateError, WrongTypeError
from tests.contract.kinds import MODELS, TEXTS, TOKENS, raw_corpus
from tests.on_devices import device, torch  # noqa: F401

CONTEXTS = [TOKENS[0][:1], ["unseen", *TOKENS[1][:4]], TOKENS[2] * 3, TOKENS[3][:2]]


@functools.cache
def trained(name, **settings):
    return MODELS[name].make(**settings)


@pytest.mark.parametrize("name", ["skipgram", "fasttext", "positional", "dbow", "dm"])
def test_many_contexts_agree_with_one(name, device, monkeypatch):  # noqa: F811
    model = trained(name)
    expected = [dict(model.predict_output_word(context, 10**6)) for context in CONTEXTS]
    for is_cramped in (False, True):
        if is_cramped:
            monkeypatch.setenv("EMBEDDINGS_MEMORY_BUDGET", "1kB")
        found = model.predict_output_words(CONTEXTS, 5, device=device)
        for rows, chances, single in zip(*found, expected, strict=True):
            np.testing.assert_allclose(chances, list(single.values())[:5], rtol=1e-4)
            np.testing.assert_allclose(chances, [single[model.wv.index_to_key[r]] for r in rows], rtol=1e-4)


@pytest.mark.parametrize("name", ["skipgram", "fasttext", "positional"])
def test_contexts_too_many_to_sum_at_once_agree_with_a_few(name):
    few, many = (trained(name).predict_output_words(CONTEXTS[1:] * times, 5)[1] for times in (1, 2000))
    np.testing.assert_allclose(many, np.tile(few, (2000, 1)), rtol=1e-4)


def softmax(model, hidden):
    scores = np.exp(model.syn1neg.astype(float) @ hidden)
    return scores / scores.sum()


def chances_by_row(model, contexts):
    rows, chances = model.predict_output_words(contexts, len(model.wv))
    return chances[0, np.argsort(rows[0])]


@pytest.mark.parametrize("cbow_mean", [0, 1])
def test_a_context_is_its_mean_or_its_sum(cbow_mean):
    model, words = trained("skipgram", cbow_mean=cbow_mean), TOKENS[0][:3]
    hidden = model.wv[words].sum(axis=0) / (3 if cbow_mean else 1)
    for contexts in ([words], hidden[None]):
        np.testing.assert_allclose(chances_by_row(model, contexts), softmax(model, hidden), rtol=1e-4)


def test_none_holds_a_place_in_a_positional_context():
    model, words = trained("positional"), TOKENS[0][:6]
    inputs = model.input_rows[[model.wv.get_index(word) for word in words[-4:]]]
    hidden = (inputs * model.position_weights[:4]).sum(axis=0) / np.sqrt(8 * 4)
    np.testing.assert_allclose(chances_by_row(model, [words + [None] * 6]), softmax(model, hidden), rtol=1e-4)


def test_filters_change_no_probability_and_unfilled_places_are_marked(device):  # noqa: F811
    model = trained("skipgram")
    keys = model.wv.index_to_key
    with pytest.warns(EmbeddingsWarning, match="1 of 3 contexts, first number 2"):
        rows, chances = model.predict_output_words(
            [*CONTEXTS[:2], ["unseen"]], allowed=keys[2:5], exclude=[keys[:4], [], []], device=device
        )
    assert rows[0].tolist() == [4, -1, -1] and sorted(rows[1]) == [2, 3, 4] and (rows[2] == -1).all()
    assert not chances[rows < 0].any()
    np.testing.assert_allclose(chances[1], chances_by_row(model, CONTEXTS[1:2])[rows[1]], rtol=1e-4)


def test_a_corpus_goes_through_the_models_pipeline():
    model = MODELS["skipgram"].make(raw_corpus())
    found = model.predict_output_words(Corpus.from_texts(TEXTS[:5]))
    np.testing.assert_array_equal(found, model.predict_output_words(map(model.pipeline, TEXTS[:5])))


def test_empty_jobs():
    assert trained("skipgram").predict_output_words([], 3)[1].shape == (0, 3)
    assert trained("skipgram").predict_output_words(CONTEXTS, 0)[1].shape == (4, 0)


def test_what_cannot_predict_says_why():
    for name in ("cbow-hs", "dm-concat"):
        with pytest.raises(StateError, match="predict_output_words needs a whole model"):
            trained(name).predict_output_words(CONTEXTS)
    with pytest.raises(StateError, match="dbow_words"):
        trained("dbow", dbow_words=0).predict_output_words(CONTEXTS)
    with pytest.raises(WrongTypeError, match="Each item of contexts"):
        trained("skipgram").predict_output_words(TOKENS[0])
    with pytest.raises(InputError, match="Row 0 of contexts holds NaN"):
        trained("skipgram").predict_output_words(np.full((1, 12), np.nan))
