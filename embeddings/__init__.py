"""Fast word and paragraph vectors with gensim's interface.

Names load on first use, so that importing the package costs nothing.
"""

import importlib
import sys
from typing import Any

from embeddings._forks import make_forks_wait
from embeddings._gensim_names import is_gensims_module, top_level_names
from embeddings._migrations import blank as _blank  # noqa: F401
from embeddings._migrations import former_names, is_former_module
from embeddings._public import AliasFinder

sys.meta_path.extend(
    [AliasFinder(is_gensims_module, top_level_names), AliasFinder(is_former_module, former_names)]
)
make_forks_wait()

_HOMES = {
    "CallbackAny2Vec": "models.callbacks",
    "Corpus": "corpus.corpus",
    "DenseModel": "models.dense.model",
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
    "TextClassifier": "models.classifier.text_classifier",
    "TextEncoder": "models.encoder",
    "TextIndex": "models.index.text_index",
    "TextVectorizer": "tasks.vectorizer",
    "Word2Vec": "models.word2vec",
    "accelerate_gensim": "interop.accelerate.switch",
    "best_subsets": "scoring.dense.subsets",
    "compare": "tasks.comparing",
    "from_gensim": "interop.gensim_conversion",
    "load": "interop.loading",
    "load_facebook_model": "interop.facebook",
    "load_facebook_vectors": "interop.facebook",
    "save_facebook_model": "interop.facebook",
    "simple_preprocess": "text.simple",
    "to_gensim": "interop.gensim_conversion",
}
__all__ = list(_HOMES)  # __init__.pyi repeats them for editors
# What calls return. Users need not name these, but their pickles do.
_RETURNED = {
    "Comparison": "tasks.comparing",
    "Correlation": "vectors.evaluation.benchmarks",
    "FastTextClassifier": "fasttext.classifier",
    "Evaluation": "models.classifier.evaluation",
    "FastTextKeyedVectors": "vectors.keyed",
    "Hit": "models.index.text_index",
    "Layer": "scoring.dense.layers",
    "ResidentVectors": "vectors.queries",
    "SmallTable": "vectors.lazy_tables",
    "Subset": "scoring.dense.subsets",
    "SubsetRanking": "scoring.dense.subsets",
    "WordChange": "tasks.comparing",
}


def __getattr__(name: str) -> Any:
    if home := _HOMES.get(name) or _RETURNED.get(name):
        return getattr(importlib.import_module(f"embeddings.{home}"), name)
    if name == "fasttext":  # not in __all__, where it could hide the package that it stands in for
        return importlib.import_module("embeddings.fasttext")
    return top_level_names(__name__)(name)


def __dir__() -> list[str]:
    return __all__
