"""Classifying texts: DenseModel with embeddings=, and TextVectorizer."""

import pickle
import subprocess
import sys

import numpy as np
import pytest

from embeddings import (
    Corpus,
    DenseModel,
    Doc2Vec,
    EmbeddingsWarning,
    FastText,
    KeyedVectors,
    Pipeline,
    PositionalCBOW,
    TaggedDocument,
    TextVectorizer,
    Word2Vec,
    load,
)
from embeddings.models.dense import signature
from embeddings.text import StripAccents, Whitespace
from tests.contract.kinds import SMALL
from tests.pickles import PUBLIC_MODULES, modules_named_by
from tests.topics import TOPICS, topic_documents

pytest.importorskip("sklearn")

import joblib
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

TOKENS = topic_documents(300)
TEXTS = [" ".join(words).title() + "!" for words in TOKENS]
LABELS = np.arange(len(TEXTS)) % TOPICS
SETTINGS = SMALL | {"epochs": 5}


@pytest.fixture(scope="module")
def model():
    return Word2Vec(Corpus.from_texts(TEXTS), sg=1, **SETTINGS)


@pytest.mark.parametrize("weighting", [None, "mean"])
def test_a_classifier_embeds_as_it_was_fitted(model, weighting, tmp_path):
    DenseModel.fit(iter(TEXTS), LABELS, embeddings=model, weighting=weighting).save(tmp_path / "f")
    fitted, rows = load(tmp_path / "f"), model.embed(TEXTS, weighting)
    expected = DenseModel.fit(rows, LABELS).predict_proba(rows)
    np.testing.assert_array_equal(fitted.predict_proba(TOKENS, embeddings=model), expected)
    np.testing.assert_array_equal(fitted.features(TEXTS, -1, embeddings=model), fitted.features(rows, -1))
    assert fitted.evaluate(Corpus.from_texts(TEXTS), LABELS, embeddings=model)["accuracy"] == 1
    model.wv.save(tmp_path / "small", dtype="int8")
    assert (fitted.predict(TEXTS, embeddings=load(tmp_path / "small", mmap="r")) == LABELS).all()


@pytest.mark.parametrize("count", [10, pytest.param(100, marks=pytest.mark.exhaustive)])
def test_int8_vectors_always_pass_for_their_original(tmp_path, count):
    for table in np.random.default_rng(0).normal(size=(count, 2, 20)):
        vectors = KeyedVectors(20)
        vectors.add_vectors(["a", "b"], table)
        vectors.save(tmp_path / "small", dtype="int8")
        vectorizer = TextVectorizer(vectors, "mean").fit(["a"])
        vectorizer.model_ = load(tmp_path / "small")
        assert vectorizer.transform(["a"]).any()


def test_other_embeddings_than_the_fits_are_noticed(model, tmp_path):
    fitted = DenseModel.fit(TEXTS, LABELS, embeddings=model)
    with pytest.raises(ValueError, match="is not the model"):
        fitted.predict(TEXTS, embeddings=Word2Vec(TOKENS, seed=2, **SETTINGS))
    model.wv.save_word2vec_format(tmp_path / "v.txt")
    with pytest.raises(ValueError, match="other word counts"):
        fitted.predict(TEXTS, embeddings=load(tmp_path / "v.txt"))
    (split := pickle.loads(pickle.dumps(model))).pipeline = Pipeline().then(StripAccents())
    with pytest.raises(ValueError, match="would tokenize these texts otherwise"):
        DenseModel.fit(TEXTS, LABELS, embeddings=split).predict(TEXTS, embeddings=model)


def test_a_vector_file_reads_texts_as_its_model_did(model, tmp_path):
    fitted = DenseModel.fit(TEXTS, LABELS, embeddings=model, weighting="mean")
    model.wv.save_word2vec_format(tmp_path / "v.txt")
    found = fitted.predict_proba(TEXTS, embeddings=load(tmp_path / "v.txt"))
    np.testing.assert_allclose(found, fitted.predict_proba(TEXTS, embeddings=model), atol=1e-4)


def test_the_way_that_a_corpus_was_tokenized_is_kept():
    model = Word2Vec([text.split() for text in TEXTS], sg=1, **SETTINGS)
    corpus = Corpus.from_texts(TEXTS, pipeline=Pipeline([Whitespace(), StripAccents()]))
    fitted = DenseModel.fit(corpus, LABELS, embeddings=model)
    expected = fitted.predict_proba(corpus, embeddings=model)
    with pytest.raises(ValueError, match="give the Corpus the pipeline"):
        fitted.predict(TEXTS, embeddings=model)
    fitted = DenseModel.fit(Corpus.from_texts(TEXTS, pretokenized=True), LABELS, embeddings=model)
    np.testing.assert_array_equal(fitted.predict_proba(TEXTS, embeddings=model), expected)
    with pytest.raises(ValueError, match="pretokenized=True"):
        fitted.predict(Corpus.from_texts(TEXTS), embeddings=model)


CHANGES = {
    "update": lambda model: model.update([["new", "words"]] * 9),
    "slight training": lambda model: model.train(TOKENS[:20], epochs=1, start_alpha=0.005, end_alpha=0.005),
    "last row": lambda model: model.wv.vectors[-1].__imul__(1.1),
    "last count": lambda model: model.wv.set_vecattr(model.wv.index_to_key[-1], "count", 999),
}


@pytest.mark.parametrize(
    "kind, change",
    [
        *((Word2Vec, change) for change in CHANGES),
        (Doc2Vec, "slight training"),
        *(
            pytest.param(Doc2Vec, change, marks=pytest.mark.exhaustive)
            for change in ("last row", "last count")
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:The corpus has none")
def test_whatever_was_fitted_refuses_a_model_that_has_changed(kind, change):
    model = kind(corpus := Corpus.from_texts(TEXTS), **SETTINGS)
    fitted, vectorizer = DenseModel.fit(corpus, LABELS, embeddings=model), TextVectorizer(model).fit(TEXTS)
    kept = pickle.dumps(vectorizer)
    if kind is Doc2Vec and change == "slight training":
        model.train(corpus, epochs=1)
    else:
        CHANGES[change](model)
    for call in (lambda: fitted.predict(TEXTS, embeddings=model), lambda: vectorizer.transform(TEXTS)):
        with pytest.raises(ValueError, match="has changed since"):
            call()
    assert pickle.loads(kept).transform(TEXTS).any()
    np.testing.assert_array_equal(vectorizer.fit_transform(TEXTS), model.embed(TEXTS))


@pytest.mark.parametrize("dtype", ["float16", "int8"])
def test_every_row_of_a_large_table_counts_and_a_small_copy_passes(dtype, tmp_path, monkeypatch):
    monkeypatch.setattr(signature, "_GLANCE", 1000)
    vectors = KeyedVectors(20)
    vectors.add_vectors([f"w{n}" for n in range(30_000)], np.random.default_rng(0).normal(size=(30_000, 20)))
    fitted = DenseModel.fit(texts := ["w1 w2", "w3 w4"] * 10, [0, 1] * 10, embeddings=vectors)
    vectors.save(tmp_path / "small", dtype=dtype)
    small = load(tmp_path / "small")
    assert small.vectors.dtype == np.float32  # and no longer small
    assert fitted.predict(texts, embeddings=small).tolist() == [0, 1] * 10
    (edited := pickle.loads(pickle.dumps(vectors))).vectors[23_456] = 1
    small.vectors[5] = 1
    vectors.vectors[1000:] *= 1.01
    for changed in (edited, small, vectors):
        with pytest.raises(ValueError, match="other vectors"):
            fitted.predict(texts, embeddings=changed)


def test_other_settings_for_inference_are_refused():
    fitted = DenseModel.fit(
        TEXTS, LABELS, embeddings=(model := Doc2Vec(Corpus.from_texts(TEXTS), **SETTINGS))
    )
    model.workers += 1
    assert len(fitted.predict(TEXTS, embeddings=model)) == len(TEXTS)
    model.epochs *= 10
    with pytest.raises(ValueError, match="other settings"):
        fitted.predict(TEXTS, embeddings=model)


def test_labels_that_were_tags_give_no_held_out_score():
    tagged = Doc2Vec(Corpus.from_texts(TEXTS, LABELS.tolist()), dm=0, **SETTINGS)
    with pytest.warns(EmbeddingsWarning, match="labels were tags"):
        fitted = DenseModel.fit(TEXTS, LABELS, embeddings=tagged)
    assert fitted.validation is None and "validation_loss" not in fitted.history[0]
    numbered = Doc2Vec(Corpus.from_texts(TEXTS), dm=0, **SETTINGS)  # which has the tags 0, 1... too
    assert DenseModel.fit(TEXTS, LABELS, embeddings=numbered).validation


@pytest.mark.filterwarnings("ignore::embeddings.EmbeddingsWarning")
def test_a_text_with_no_known_word_gets_no_answer_and_teaches_nothing(model):
    fitted, texts = DenseModel.fit(TEXTS, LABELS, embeddings=model), ["zzz", TEXTS[1], ""]
    assert fitted.predict(texts, embeddings=model).tolist() == [None, 1, None]
    assert DenseModel.fit(model.embed(TEXTS), LABELS).predict(model.embed(texts)).tolist() == [None, 1, None]
    chances = fitted.predict_proba(texts, embeddings=model)
    assert np.isnan(chances[::2]).all() and chances[1].sum() == pytest.approx(1)
    metrics = fitted.evaluate(texts, [0, 1, 0], embeddings=model)
    assert (metrics["rows"], metrics["unanswered"]) == (1, 2)
    padded = DenseModel.fit([*TEXTS, *["zzz"] * 50], [*LABELS, *[0] * 50], embeddings=model)
    np.testing.assert_array_equal(padded.predict_proba(texts, embeddings=model), chances)
    regressor = DenseModel.fit(TEXTS, LABELS, task="regress", embeddings=model)
    assert np.isnan(regressor.predict(texts, embeddings=model)).tolist() == [True, False, True]
    with pytest.raises(ValueError, match="No text has a word"):
        DenseModel.fit(["zzz", "qqq"], [0, 1], embeddings=model)


def test_zeros_among_other_numbers_are_scored():
    rows = np.eye(3)[[0, 1, 2] * 10, 1:]  # the first category is marked by no column
    assert DenseModel.fit(rows, list("abc") * 10).predict(rows[:3]).tolist() == list("abc")


def as_released(fitted, *tables, **origin):
    """The classifier with the origin that a release would have stored."""
    numbers = [x for each in tables for x in (*each.vectors.shape, *each.vectors[:2, :8].ravel().tolist())]
    fitted.to_parts().origin = {"signature": numbers, "pretokenized": False} | origin
    return pickle.loads(pickle.dumps(fitted))


def test_a_classifier_of_the_first_release_still_passes_over_unseen_words():
    subwords = FastText(TOKENS, bucket=50, **SMALL)
    fitted = DenseModel.fit(TEXTS, LABELS, embeddings=subwords, weighting="mean")
    texts = [TEXTS[0], f"{TEXTS[0]} unheard"]
    assert not np.array_equal(*fitted.predict_proba(texts, embeddings=subwords))
    assert np.array_equal(*as_released(fitted, subwords.wv).predict_proba(texts, embeddings=subwords))


@pytest.mark.parametrize("respelled", [17, "\ufb01ne"])
def test_a_released_classifier_still_takes_each_key_in_one_spelling(respelled):
    model = Word2Vec(Corpus.from_texts([*TEXTS, *["17 fine"] * 9]), **SETTINGS)
    fitted = DenseModel.fit(TEXTS, LABELS, embeddings=model, weighting="mean")
    texts = [TOKENS[0], [*TOKENS[0], respelled]]
    assert not np.array_equal(*fitted.predict_proba(texts, embeddings=model))
    assert np.array_equal(*as_released(fitted, model.wv).predict_proba(texts, embeddings=model))
    assert not np.array_equal(*model.embed(texts))


def test_a_released_classifier_infers_by_the_default_pipeline_where_the_model_has_none():
    # A cased word would make today's keys keep the case of the texts.
    documents = [TaggedDocument([*words, TEXTS[0].split()[0]], [n]) for n, words in enumerate(TOKENS)]
    model = Doc2Vec(documents, **SETTINGS)
    fitted = DenseModel.fit(TOKENS, LABELS, embeddings=model)
    expected, fitted = fitted.predict_proba(TOKENS, embeddings=model), as_released(fitted, model.wv, model.dv)
    for texts in (TEXTS, TOKENS, Corpus.from_texts(TEXTS)):
        np.testing.assert_array_equal(fitted.predict_proba(texts, embeddings=model), expected)
    model.dv.vectors[0] += 1
    with pytest.raises(ValueError, match="other vectors"):
        fitted.predict(TEXTS, embeddings=model)


def test_a_released_classifier_of_pretokenized_texts_still_splits_them_at_whitespace():
    model = Word2Vec([text.split() for text in TEXTS], **SETTINGS)
    fitted = DenseModel.fit(Corpus.from_texts(TEXTS, pretokenized=True), LABELS, embeddings=model)
    expected = fitted.predict_proba(TEXTS, embeddings=model)
    fitted = as_released(fitted, model.wv, weighting="sif", pretokenized=True, pipeline=None)
    np.testing.assert_array_equal(fitted.predict_proba(TEXTS, embeddings=model), expected)


def test_mistakes_with_texts_name_their_mend(model):
    fitted = DenseModel.fit(model.embed(TEXTS), LABELS)
    for call, message in [
        (lambda: DenseModel.fit(TEXTS, LABELS), "give embeddings="),
        (lambda: fitted.predict(TOKENS), "give embeddings="),
        (lambda: fitted.predict(TEXTS, embeddings=model), r"embed\(texts\)"),
        (lambda: DenseModel.fit(TEXTS, LABELS, embeddings="m.emb"), r"load\(path\)"),
        (lambda: DenseModel.fit([[1]], [1], weighting="sif"), "Give embeddings too"),
        (lambda: TextVectorizer("m.emb").fit(TEXTS), r"load\(path\)"),
        (lambda: TextVectorizer(Word2Vec()).fit_transform(Corpus.from_texts(iter(TEXTS))), "only once"),
        (lambda: TextVectorizer(model, "idf").fit(TEXTS), "weighting must be"),
        (lambda: TextVectorizer(model).set_params(model__window=3), "untrained"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            call()


def test_trained_vectors_are_shared_and_survive_joblib(model, tmp_path):
    for given in (model, model.wv):
        steps = make_pipeline(TextVectorizer(given, "mean"), LogisticRegression())
        copied = clone(steps).fit(TEXTS, LABELS)
        assert copied[0].model_ is given and copied.score(TEXTS, LABELS) == 1
        joblib.dump(copied, tmp_path / "steps")
        loaded = joblib.load(tmp_path / "steps", mmap_mode="r")
        np.testing.assert_array_equal(loaded[:-1].transform(TEXTS), model.embed(TEXTS, "mean"))


@pytest.mark.parametrize("texts", [TEXTS, TOKENS], ids=["strings", "tokens"])
@pytest.mark.parametrize(
    "kind, more",
    [(Word2Vec, {"sg": 1}), (FastText, {"bucket": 50}), (Doc2Vec, {"dm": 0}), (PositionalCBOW, {})],
)
def test_fit_trains_a_copy_of_an_untrained_model(kind, more, texts):
    vectorizer = TextVectorizer(blank := kind(**SMALL, **more)).set_params(model__vector_size=8)
    with pytest.raises(NotFittedError):
        vectorizer.transform(texts)
    rows = vectorizer.fit_transform(iter(texts))
    direct = kind(Corpus.from_texts(TEXTS), **SMALL | {"vector_size": 8}, **more)
    np.testing.assert_array_equal(rows, direct.embed(texts))
    assert not len(blank.wv) and blank.vector_size == 12 and not hasattr(clone(vectorizer), "model_")


def test_a_pipeline_and_a_built_vocabulary_are_kept():
    split = TextVectorizer(Word2Vec(**SMALL), pipeline=Pipeline([Whitespace()])).fit(TEXTS)
    assert TEXTS[0].split()[-1] in split.model_.wv and split.transform(TEXTS).any(axis=1).all()
    (built := Word2Vec(**SMALL)).build_vocab(TOKENS[:3])
    trained = TextVectorizer(built).fit(TEXTS).model_
    assert trained.wv.index_to_key == built.wv.index_to_key and trained.history and not built.history


def test_a_grid_search_varies_the_weighting_and_the_models_settings():
    steps = make_pipeline(TextVectorizer(Word2Vec(sg=1, **SETTINGS)), LogisticRegression())
    grid = {"textvectorizer__weighting": ["sif", "mean"], "textvectorizer__model__vector_size": [1, 12]}
    search = GridSearchCV(steps, grid, cv=2, error_score="raise").fit(TEXTS, LABELS)
    assert search.best_estimator_[0].model_.vector_size == 12 and search.best_score_ > 0.95


def test_a_column_of_a_frame_gives_a_frame(model):
    frame = pytest.importorskip("pandas").DataFrame({"body": TEXTS[:3]}, index=[7, 8, 9])
    columns = make_column_transformer((TextVectorizer(model), "body")).set_output(transform="pandas")
    result = columns.fit_transform(frame)
    assert result.index.tolist() == [7, 8, 9] and result.columns[0] == "textvectorizer__vector_0"
    np.testing.assert_array_equal(result, model.embed(TEXTS[:3]))


def test_scikit_learns_own_setting_for_the_output_holds_and_clones_keep_theirs(model):
    series = pytest.importorskip("pandas").Series(TEXTS[:2], index=[7, 8])
    with config_context(transform_output="pandas"):
        assert TextVectorizer(model).fit_transform(series).index.tolist() == [7, 8]
    copied = clone(original := TextVectorizer(model).set_output(transform="pandas"))
    original.set_output(transform="default")
    assert (
        copied.transform(series).columns[0] == "vector_0" and type(original.transform(series)) is np.ndarray
    )


def test_one_column_is_texts_and_several_are_refused(model):
    frame = pytest.importorskip("pandas").DataFrame({"body": TEXTS, "title": TEXTS})
    for column in (frame[["body"]], np.array(TEXTS)[:, None], np.array(TEXTS, object)[:, None]):
        np.testing.assert_array_equal(TextVectorizer(model).fit_transform(column), model.embed(TEXTS))
    assert TextVectorizer(Word2Vec(**SMALL)).fit(frame[["body"]]).model_.wv.key_to_index.keys() >= {
        *TOKENS[0]
    }
    for table in (frame, frame.to_numpy()):
        with pytest.raises(ValueError, match="has 2 columns"):
            TextVectorizer(model).fit_transform(table)


def test_pickles_name_only_public_modules(model):
    vectorizer = TextVectorizer(model, pipeline=Pipeline()).set_output(transform="default").fit(TEXTS)
    for each in (vectorizer, DenseModel.fit(TEXTS, LABELS, embeddings=model)):
        assert modules_named_by(each) <= PUBLIC_MODULES


def test_the_names_and_a_pickle_need_no_scikit_learn(model):
    code = """
import inspect, pickle, sys
sys.modules["sklearn"] = None
import embeddings
from embeddings import *
assert dict(inspect.getmembers(embeddings))["TextVectorizer"] is TextVectorizer
assert pickle.loads(sys.stdin.buffer.read()).transform(sys.argv[1:]).any()
"""
    pickled = pickle.dumps(TextVectorizer(model.wv).fit(TEXTS))
    subprocess.run([sys.executable, "-c", code, TEXTS[0]], input=pickled, check=True)
