"""Faults of input, as a user of the models meets them."""

import itertools

import numpy as np
import pytest

from embeddings import Corpus, Doc2Vec, Phrases, Pipeline, TaggedDocument, Word2Vec, load
from embeddings.errors import EmbeddingsWarning, InputError, SettingError, StateError, WrongTypeError
from embeddings.text import Normalize, StripMarkup
from tests.corpus.samples import SMALL, zipf_sentences

SENTENCES = zipf_sentences()


def test_empty_tokens_are_dropped_and_counted():
    lists = [["a", "b"], ["a", "", " ", None]]
    model = Word2Vec(lists, **SMALL)
    assert (model.wv.index_to_key, model.vocabulary_report["emptied"]) == (["a", "b"], {"input": 3})
    with pytest.raises(InputError, match="Document 1: A token is empty"):
        Word2Vec(Corpus.from_texts(lists, on_empty="raise"), **SMALL)


@pytest.mark.parametrize("before", [1, 30_000])
def test_raising_on_empty_names_the_line_and_the_step(tmp_path, before):
    def shorten(token):
        return token[1:]

    (path := tmp_path / "a.txt").write_text("long words\n" * before + "a word\n")
    with pytest.raises(
        InputError, match=f"a.txt, line {before + 1:,}: The step shorten emptied the token 'a'"
    ):
        Word2Vec(Corpus(path, pipeline=Pipeline().then(shorten), on_empty="raise"), **SMALL)


@pytest.mark.parametrize("once", [iter, lambda lists: map(list, lists), lambda lists: (s for s in lists)])
def test_an_iterator_trains_for_all_epochs(once):
    expected = Word2Vec(SENTENCES, **SMALL).wv.vectors
    np.testing.assert_array_equal(Word2Vec(once(SENTENCES), **SMALL).wv.vectors, expected)


@pytest.mark.parametrize("error", [TypeError("mine"), OSError("mine"), KeyError("mine")])
def test_the_users_own_exception_arrives_as_itself(error):
    def fail(_):
        raise error

    midway = itertools.chain(SENTENCES, map(fail, [0]))
    for source in (midway, Corpus.from_texts(["a"], pipeline=Pipeline([fail]))):
        with pytest.raises(type(error)) as caught:
            Word2Vec(source, **SMALL)
        assert caught.value is error


def test_strings_in_place_of_lists_show_the_right_call():
    with pytest.raises(WrongTypeError, match=r"Corpus.from_texts\(texts\)"):
        Word2Vec(["a sentence"], **SMALL)
    with pytest.raises(WrongTypeError, match=r"Corpus\(path\)"):
        Word2Vec("corpus.txt", **SMALL)
    with pytest.raises(WrongTypeError, match=r"tags=\['doc1'\]"):
        Doc2Vec([TaggedDocument(["a"], "doc1")], **SMALL)
    with pytest.raises(WrongTypeError, match="Document 0 is a string"):
        Doc2Vec([TaggedDocument("a text", ["doc1"])], **SMALL)


@pytest.mark.parametrize("token", [["a"], float("nan"), b"a", 1.0, True])
@pytest.mark.parametrize("before", [[["a", 1]], [["a", "b"]] * 40_000], ids=["short", "long"])
def test_a_token_of_the_wrong_type_names_its_document(token, before):
    with pytest.raises(WrongTypeError, match=f"Document {len(before):,}: .* cannot be a token"):
        Word2Vec([*before, ["a", token]], **SMALL)


def test_integer_tokens_are_keys_like_any_other():
    model = Word2Vec(np.array([[10, 20, 30]] * 5), **SMALL)
    assert model.wv.index_to_key == [10, 20, 30]
    np.testing.assert_array_equal(model.wv[20], model.wv.vectors[1])
    with pytest.raises(KeyError):
        model.wv[1]


def test_nothing_to_train_on_gives_the_counts():
    for empty in ([], [[]], Corpus.from_texts(["..."])):
        with pytest.raises(InputError, match="0 words"):
            Word2Vec(empty)
    with pytest.raises(InputError, match="3 tokens of 2 words.*Lower min_count"):
        Word2Vec([["a", "b", "a"]])


def test_a_blank_line_keeps_its_number(tmp_path):
    (path := tmp_path / "a.txt").write_bytes("one\r\n\r\none two three\r\n".encode("utf-16"))
    for source in ({"documents": Corpus(path)}, {"corpus_file": path}):
        model = Doc2Vec(**source, **SMALL)
        assert (model.dv.index_to_key, model.wv.index_to_key) == ([0, 1, 2], ["one", "three", "two"])


def test_baskets_bring_together_what_is_bought_together():
    generator = np.random.default_rng(0)
    baskets = [{f"{aisle}{n}" for n in generator.integers(0, 8, 5)} for aisle in "ab" * 500]
    model = Word2Vec(baskets, window=None, **SMALL)
    assert {key[0] for key, _ in model.wv.most_similar("a0", topn=7)} == {"a"}


def test_bounded_counting_is_reported():
    model = Word2Vec(SENTENCES, max_vocab_size=20, **SMALL)
    assert len(model.wv) == 20 and model.vocabulary_report["pruned"]["tokens"] > 0


def test_a_vocabulary_from_counts():
    model = Word2Vec(**SMALL | {"min_count": 2})
    model.build_vocab_from_freq({"w2": 3, "w1": 9, "w3": 1})
    assert model.wv.index_to_key == ["w1", "w2"] and model.train(SENTENCES, epochs=1)[0] > 0


def test_the_pipeline_and_phrases_are_saved_with_the_model(tmp_path):
    texts = [f"New York {number}" for number in range(30)]
    corpus = Corpus.from_texts(texts, pipeline=Pipeline().then(str.upper), phrases=Phrases(threshold=1))
    Doc2Vec(corpus, **SMALL).save(tmp_path / "model.emb")
    with pytest.warns(EmbeddingsWarning, match="not saved: upper"):
        model = load(tmp_path / "model.emb")
    with pytest.raises(StateError, match="supply"):
        model.infer_vectors(Corpus.from_texts(["new york"]))
    model.pipeline.supply(str.upper)
    inferred = model.infer_vectors(Corpus.from_texts(["new york"]))
    np.testing.assert_array_equal(inferred, model.infer_vectors([["NEW_YORK"]]))
    as_given = model.infer_vectors(Corpus.from_texts(["NEW_YORK"], pretokenized=True))
    np.testing.assert_array_equal(inferred, as_given)


@pytest.mark.parametrize("call", ["update", "train", "embed", "infer_vectors"])
def test_a_corpus_with_other_steps_than_the_model_is_refused(tmp_path, call):
    texts = ["Horses ran", "Onions fried"] * 30
    model = Doc2Vec(Corpus.from_texts(texts, pipeline=Pipeline([Normalize()])), **SMALL)
    before = model.wv.vectors.copy()
    Corpus.from_texts(texts).save(tmp_path / "lower.emb")
    for corpus in (Corpus(tmp_path / "lower.emb"), Corpus.from_texts(texts, pipeline=Pipeline())):
        with pytest.raises(SettingError, match="model keeps its pipeline"):
            getattr(model, call)(corpus)
    np.testing.assert_array_equal(model.wv.vectors, before)


def test_markup_may_be_stripped_for_a_model_that_saw_none():
    model = Word2Vec(Corpus.from_texts(["horses ran", "onions fried"] * 30), **SMALL)
    stripping = Pipeline([StripMarkup(), *model.pipeline.steps])
    marked = Corpus.from_texts(["<ran>Horses</ran>"], pipeline=stripping)
    np.testing.assert_array_equal(model.embed(marked), model.embed(["horses"]))


def test_a_saved_corpus_trains_the_same_model(tmp_path):
    corpus = Corpus.from_texts(list(map(" ".join, SENTENCES)))
    corpus.save(tmp_path / "corpus.emb")
    first, second = (Word2Vec(source, **SMALL) for source in (corpus, Corpus(tmp_path / "corpus.emb")))
    np.testing.assert_array_equal(first.wv.vectors, second.wv.vectors)
    assert first.pipeline == second.pipeline == Pipeline()
