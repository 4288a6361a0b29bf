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
    TextVectorizer,
    Word2Vec,
    load,
)
from embeddings.dense.streaming import inputs_of
from embeddings.dense.texts import TextVectors
from embeddings.text import Whitespace
from tests.contract.kinds import SMALL
from tests.topics import TOPICS, topic_documents

pytest.importorskip("sklearn")

import joblib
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


def test_int8_vectors_always_pass_for_their_original(tmp_path):
    for table in np.random.default_rng(0).normal(size=(100, 2, 20)):
        vectors = KeyedVectors(20)
        vectors.add_vectors(["a", "b"], table)
        vectors.save(tmp_path / "small", dtype="int8")
        origin = TextVectors(vectors, "mean").describe()
        assert TextVectors.as_fitted(load(tmp_path / "small"), origin, "small", "fit").weighting == "mean"


def test_other_embeddings_than_the_fits_are_noticed(model, tmp_path):
    fitted = DenseModel.fit(TEXTS, LABELS, embeddings=model)
    with pytest.raises(ValueError, match="is not the model"):
        fitted.predict(TEXTS, embeddings=Word2Vec(TOKENS, seed=2, **SETTINGS))
    model.wv.save_word2vec_format(tmp_path / "v.txt")
    with pytest.raises(ValueError, match="other word counts"):
        fitted.predict(TEXTS, embeddings=load(tmp_path / "v.txt"))
    (split := pickle.loads(pickle.dumps(model))).pipeline = Pipeline([Whitespace()])
    with pytest.warns(EmbeddingsWarning, match="tokenizes by"):
        fitted.predict(TOKENS, embeddings=split)


def test_a_classifier_of_the_first_release_still_passes_over_unseen_words():
    subwords = FastText(TOKENS, bucket=50, **SMALL)
    fitted = DenseModel.fit(TEXTS, LABELS, embeddings=subwords, weighting="mean")
    texts, origin = [TEXTS[0], f"{TEXTS[0]} unheard"], inputs_of(fitted)[2]
    assert not np.array_equal(*fitted.predict_proba(texts, embeddings=subwords))
    for name in ("weighting", "counts", "pipeline"):
        del origin[name]
    assert np.array_equal(*fitted.predict_proba(texts, embeddings=subwords))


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


def test_importing_the_name_does_not_import_scikit_learn():
    code = "import sys; from embeddings import *; TextVectorizer; assert 'sklearn' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
