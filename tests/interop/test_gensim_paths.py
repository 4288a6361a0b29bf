import pickle

import pytest

import embeddings


def imported(module, name):
    names = {}
    exec(f"from embeddings{module} import {name}", names)
    return names[name]


@pytest.mark.parametrize(
    ("module", "names"),
    {
        ".models": "Word2Vec Doc2Vec FastText KeyedVectors Phrases",
        ".models.word2vec": "Word2Vec LineSentence PathLineSentences",
        ".models.doc2vec": "Doc2Vec TaggedDocument TaggedLineDocument",
        ".models.fasttext": "FastText load_facebook_model load_facebook_vectors save_facebook_model",
        ".models.keyedvectors": "KeyedVectors",
        ".models.phrases": "Phrases FrozenPhrases ENGLISH_CONNECTOR_WORDS",
        ".models.callbacks": "CallbackAny2Vec",
        ".utils": "simple_preprocess",
    }.items(),
)
def test_gensims_paths_lead_to_our_names(module, names):
    for name in names.split():
        assert imported(module, name) is getattr(embeddings, name)


def test_other_spellings_work_too():
    assert imported(".models.phrases", "Phraser") is embeddings.FrozenPhrases
    assert imported(".models.fasttext", "FastTextKeyedVectors") is embeddings.FastTextKeyedVectors
    assert embeddings.models.phrases.Phrases is embeddings.Phrases
    assert embeddings.utils.simple_preprocess is embeddings.simple_preprocess


@pytest.mark.parametrize(
    ("statement", "advice"),
    [
        ("from embeddings.models import LdaModel", "from gensim.models import LdaModel"),
        (
            "from embeddings.models.word2vec import Text8Corpus",
            "from gensim.models.word2vec import Text8Corpus",
        ),
        ("import embeddings.downloader as api", "from gensim import downloader"),
        ("from embeddings import corpora", "from gensim import corpora"),
        ("from embeddings.test.utils import common_texts", "from gensim import test"),
    ],
)
def test_what_only_gensim_has_says_what_to_write(statement, advice):
    with pytest.raises(ImportError, match=advice):
        exec(statement, {})


def test_other_names_are_missing_as_usual():
    assert not hasattr(embeddings.models, "Other") and not hasattr(embeddings, "other")
    with pytest.raises(ModuleNotFoundError):
        import embeddings.other as _  # noqa: F401
    assert pickle.loads(pickle.dumps(embeddings.models.Word2Vec)) is embeddings.Word2Vec
