"""Fast word and paragraph vectors with gensim's interface.

Names load on first use, so that importing the package costs nothing.
"""

import importlib
import sys
from typing import Any

from embeddings._forks import make_forks_wait
from embeddings._gensim_paths import GensimPathFinder, top_level_names

sys.meta_path.append(GensimPathFinder())
make_forks_wait()

_HOMES = {
    "CallbackAny2Vec": "models.callbacks",
    "Corpus": "corpus.corpus",
    "DenseModel": "dense.model",
    "Doc2Vec": "models.doc2vec",
    "ENGLISH_CONNECTOR_WORDS": "corpus.phrases.learning",
    "EmbeddingsError": "errors",
    "EmbeddingsWarning": "errors",
    "FastText": "models.fasttext",
    "FrozenPhrases": "corpus.phrases.learning",
    "KeyedVectors": "vectors.keyed",
    "LineSentence": "corpus.lines",
    "PathLineSentences": "corpus.lines",
    "Phrases": "corpus.phrases.learning",
    "Pipeline": "text",
    "PositionalCBOW": "models.positional",
    "TaggedDocument": "corpus.lines",
    "TaggedLineDocument": "corpus.lines",
    "TextVectorizer": "tasks.vectorizer",
    "Word2Vec": "models.word2vec",
    "accelerate_gensim": "interop.accelerate.switch",
    "best_subsets": "dense.subsets",
    "compare": "tasks.comparing",
    "from_gensim": "interop.gensim_import",
    "load": "interop.loading",
    "load_facebook_model": "interop.facebook",
    "load_facebook_vectors": "interop.facebook",
    "save_facebook_model": "interop.facebook",
    "simple_preprocess": "text.simple",
    "to_gensim": "interop.gensim_export",
}
__all__ = list(_HOMES)  # __init__.pyi repeats them for editors
_UNEXPORTED = {
    "Subset": "dense.subsets",
    "SubsetRanking": "dense.subsets",
    "FastTextKeyedVectors": "vectors.subwords",
    "SmallTable": "vectors.access",
}


def _blank(name: str) -> Any:
    """An empty object of a stored class. Pickles call this, so that classes may move and this may not."""
    kind = _find(name, _HOMES | _UNEXPORTED)
    return kind.__new__(kind)


def _find(name: str, homes: dict[str, str]) -> Any:
    if name not in homes:
        raise AttributeError(f"module 'embeddings' has no attribute {name!r}")
    return getattr(importlib.import_module(f"embeddings.{homes[name]}"), name)


def __getattr__(name: str) -> Any:
    return _find(name, _HOMES) if name in _HOMES else top_level_names(__name__)(name)


def __dir__() -> list[str]:
    return __all__
