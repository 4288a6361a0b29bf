import numpy as np
import pytest

from embeddings import (
    Doc2Vec,
    EmbeddingsError,
    FastText,
    Phrases,
    TaggedDocument,
    Word2Vec,
    from_gensim,
    load,
    to_gensim,
)
from embeddings.errors import FormatError, MissingFileError
from tests.interop.samples import (
    SETTINGS,
    TOPICS,
    VARIANTS,
    assert_same_model,
    corpus_for,
    current_loss,
    knows_the_topics,
    sentences,
    tables,
    train_on,
    trained,
)
from tests.vectors.samples import assert_same, gensim_data, royal_vectors, subword_vectors

gensim = pytest.importorskip("gensim.models")


@pytest.mark.parametrize("variant", VARIANTS)
def test_gensims_model_trains_on_here_from_where_it_was(variant):
    theirs = trained(variant, gensim)
    before = theirs.wv.vectors.copy()
    ours = from_gensim(theirs)
    np.testing.assert_array_equal(ours.wv.vectors, theirs.wv[ours.wv.index_to_key])
    # Output tables whose rows or signs were mixed up would predict no better than untrained ones.
    assert current_loss(ours) < 1.1 * current_loss(trained(variant))
    ours.build_vocab(corpus_for(ours, [["kiwi", "apple"]], 90), update=True)
    train_on(ours)
    assert knows_the_topics(ours)
    np.testing.assert_array_equal(theirs.wv.vectors, before)


@pytest.mark.parametrize("variant", VARIANTS)
def test_our_model_trains_on_in_gensim(variant, tmp_path):
    ours = trained(variant)
    to_gensim(ours).save(str(tmp_path / "m.model"))
    theirs = getattr(gensim, type(ours).__name__).load(str(tmp_path / "m.model"))
    assert_same_model(ours, from_gensim(theirs), atol=1e-6)
    train_on(theirs, epochs=2)
    back = from_gensim(theirs)
    assert all(
        not np.array_equal(tables(back)[name], tables(ours)[name]) for name in tables(ours) if "syn" in name
    )
    assert knows_the_topics(back)
    assert current_loss(back) < 1.1 * current_loss(ours)


@pytest.mark.parametrize("sg", [0, 1])
def test_sentences_score_as_in_gensim(sg):
    ours = trained("cbow-hs", sg=sg, epochs=1)
    texts = [*sentences(5, seed=1), ["apple", "unseen", "saw"], ["apple"], []]
    expected = to_gensim(ours).score(texts, len(texts))
    np.testing.assert_allclose(ours.score(texts), expected, rtol=0.03)  # its table of logarithms is 2% off


def test_predictions_equal_gensims():
    theirs = trained("skipgram", gensim)
    found, expected = (
        model.predict_output_word(["apple", "plum"]) for model in (from_gensim(theirs), theirs)
    )
    assert [word for word, _ in found] == [word for word, _ in expected]
    np.testing.assert_allclose([p for _, p in found], [p for _, p in expected], atol=1e-5)


def test_concatenation_lays_its_inputs_out_as_gensim_does():
    documents = [TaggedDocument(list(TOPICS[0]), [0])] * 100  # the order tells each word
    theirs = gensim.Doc2Vec(documents, dm_concat=1, **SETTINGS)
    converted, reverse = from_gensim(theirs), [TaggedDocument(list(TOPICS[0])[::-1], [0])] * 100
    for corpus in (documents, reverse):
        train_on(converted, corpus, start_alpha=1e-9, end_alpha=0)
    assert converted.history[0]["loss"] < 0.1 * converted.history[1]["loss"]


def test_tags_with_gaps_keep_their_vectors_and_train_in_gensim():
    documents = [
        TaggedDocument(words, [tag]) for tag, words in zip([10**9, 1, "x"], sentences(), strict=False)
    ]
    ours = Doc2Vec(documents, **SETTINGS)
    theirs = to_gensim(ours)
    np.testing.assert_array_equal(theirs.dv[[10**9, 1, "x"]], ours.dv[[10**9, 1, "x"]])
    train_on(theirs, documents[1:2])
    assert (theirs.dv.vectors != ours.dv.vectors).any(axis=1).tolist() == [True, False, False]


def test_frozen_words_stay_frozen_in_gensim():
    ours = Word2Vec(sentences(), freeze=["apple"], **SETTINGS)
    theirs = to_gensim(ours)
    train_on(theirs)
    assert (theirs.wv["apple"] == ours.wv["apple"]).all() and (theirs.wv["pear"] != ours.wv["pear"]).any()


@pytest.mark.parametrize("kind", [Word2Vec, Doc2Vec, FastText])
def test_a_model_without_a_vocabulary_carries_its_settings(kind):
    back = from_gensim(to_gensim(kind(vector_size=7, window=3, negative=2)))
    assert (type(back), back.vector_size, back.window, back.negative) == (kind, 7, 3, 2)


def test_vectors_go_there_and_back_with_their_attributes():
    ours = royal_vectors()
    ours.set_vecattr("queen", "age", 90)
    theirs = to_gensim(ours)
    assert theirs.most_similar(["king", "woman"], ["man"])[0][0] == "queen"
    assert_same(from_gensim(theirs), ours)
    assert from_gensim(theirs).get_vecattr("queen", "age") == 90


def test_subwords_compose_alike_in_both():
    ours, words = subword_vectors(), ["night", "nights", "日本", "</s>"]
    theirs = to_gensim(ours)
    theirs.adjust_vectors()
    back = from_gensim(theirs)
    back.adjust_vectors()
    for other in (theirs, back):
        np.testing.assert_allclose(other[words], ours[words], atol=1e-6)


def test_rows_that_gensim_set_aside_are_dropped():
    theirs = gensim.KeyedVectors(2, count=5)
    theirs.add_vector("a", [1, 2])
    assert from_gensim(theirs).vectors.tolist() == [[1, 2]]


@pytest.mark.parametrize("scoring", ["default", "npmi"])
def test_phrases_go_there_and_back(scoring):
    texts, settings = [["new", "york", f"w{n}"] for n in range(9)], {"min_count": 1, "threshold": 0.5}
    ours, theirs = (kind(texts, scoring=scoring, **settings) for kind in (Phrases, gensim.Phrases))
    for phrases in (to_gensim(ours), from_gensim(theirs)):
        assert phrases.export_phrases() == pytest.approx(theirs.export_phrases())
    for phrases in (to_gensim(ours.freeze()), from_gensim(theirs.freeze())):
        assert phrases[["new", "york", "w1"]] == ["new_york", "w1"]


@pytest.mark.parametrize(
    "name", ["model-from-gensim-3.8.0.w2v", "word2vec_old_sep", "old_w2v_models/w2v_1.0.0.mdl"]
)
def test_models_of_old_releases_open_and_train_on(name):
    model = from_gensim(gensim_data(name))
    assert_same(model.wv, gensim.Word2Vec.load(gensim_data(name)).wv)
    model.build_vocab(sentences(), update=True, sample=0)
    train_on(model, epochs=20)
    assert model.wv.most_similar("apple")[0][0] in TOPICS[0]


@pytest.mark.parametrize("name", ["phrases-3.6.0.model", "phraser-3.6.0.model"])
def test_phrases_of_old_releases_open(name):
    assert from_gensim(gensim_data(name))[["trees", "graph", "minors"]] == ["trees", "graph_minors"]


def test_a_pickle_opens_only_on_request_and_names_a_missing_table(tmp_path):
    theirs, path = trained("skipgram", gensim), tmp_path / "m.model"
    theirs.save(str(path), sep_limit=0)
    with pytest.raises(FormatError, match="from_gensim"):
        load(path)
    assert_same(from_gensim(path).wv, theirs.wv)
    (tmp_path / "m.model.syn1neg.npy").unlink()
    with pytest.raises(MissingFileError, match="syn1neg.npy"):
        from_gensim(path)
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(FormatError, match="damaged"):
        from_gensim(path)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: from_gensim(royal_vectors()), "takes gensim's"),
        (lambda: from_gensim(gensim_data("toy-model.vec")), r"embeddings\.load"),
        (lambda: to_gensim(gensim.KeyedVectors(2)), "takes this package's"),
        (lambda: to_gensim(Word2Vec(window=None)), "window"),
    ],
)
def test_what_cannot_be_converted_is_refused(call, message):
    with pytest.raises(EmbeddingsError, match=message):
        call()
