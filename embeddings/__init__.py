"""Fast word and paragraph vectors with gensim's interface.

Names load on first use, so that importing the package costs nothing.
"""

import importlib
from typing import Any

_HOMES = {
    "CallbackAny2Vec": "models.callbacks",
    "Corpus": "corpus.corpus",
    "DenseModel": "scoring.dense",
    "Doc2Vec": "models.doc2vec",
    "ENGLISH_CONNECTOR_WORDS": "corpus.phrases",
    "EmbeddingsError": "errors",
    "FastText": "models.fasttext",
    "FrozenPhrases": "corpus.phrases",
    "KeyedVectors": "vectors.keyed",
    "LineSentence": "corpus.lines",
    "PathLineSentences": "corpus.lines",
    "Phrases": "corpus.phrases",
    "Pipeline": "text",
    "TaggedDocument": "corpus.lines",
    "TaggedLineDocument": "corpus.lines",
    "Word2Vec": "models.word2vec",
    "best_subsets": "scoring.subsets",
    "from_gensim": "interop.gensim_import",
    "load": "interop.loading",
    "load_facebook_model": "interop.facebook",
    "load_facebook_vectors": "interop.facebook",
    "save_facebook_model": "interop.facebook",
    "simple_preprocess": "text.simple",
    "to_gensim": "interop.gensim_export",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'embeddings' has no attribute {name!r}")
    return getattr(importlib.import_module(f"embeddings.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
