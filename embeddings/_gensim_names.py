"""What programs written for gensim ask for and we lack: each name works, or says what to write."""

import importlib
from collections.abc import Callable
from typing import Any

from embeddings.errors import RenamedError, WrongTypeError

# By where a program asks for it: gensim 3's name, and today's.
_GENSIM_3 = {
    "keyword": {"size": "vector_size", "iter": "epochs", "docvecs": "dv", "docvecs_mapfile": "dv_mapfile"},
    "model": {
        "iter": "epochs",
        "size": "vector_size",
        "vocab": "wv.key_to_index",
        "vocabulary": "wv.key_to_index",
        "trainables": "syn1neg",
        "syn0": "wv.vectors",
    }
    | {
        name: f"wv.{name}"
        for name in (
            "most_similar",
            "most_similar_cosmul",
            "similarity",
            "n_similarity",
            "similar_by_word",
            "similar_by_vector",
            "doesnt_match",
            "wmdistance",
            "evaluate_word_pairs",
            "save_word2vec_format",
            "intersect_word2vec_format",
        )
    },
    "vectors": {
        "vocab": "key_to_index, index_to_key and get_vecattr(key, 'count')",
        "index2word": "index_to_key",
        "index2entity": "index_to_key",
        "offset2doctag": "index_to_key",
        "doctags": "key_to_index",
        "syn0": "vectors",
        "vectors_docs": "vectors",
        "doctag_syn0": "vectors",
        "syn0norm": "get_normed_vectors()",
        "vectors_norm": "get_normed_vectors()",
        "syn0_vocab": "vectors_vocab",
        "syn0_ngrams": "vectors_ngrams",
        "add": "add_vectors()",
        "accuracy": "evaluate_word_analogies()",
        "wv": "the vectors themselves, without .wv",
    },
}
_RENAMED = {"Phraser": "FrozenPhrases"}
# Modules that exist only to give the top level's names.
_ALIASES = ("utils", "models.keyedvectors", "models.phrases")
_GENSIMS_MODULES = (
    *("corpora", "downloader", "interfaces", "matutils", "parsing", "scripts", "similarities", "test"),
    *(f"models.{kind}model" for kind in ("coherence", "hdp", "lda", "lsi", "tfidf")),
    *("models.ldamulticore", "models.nmf", "models.poincare", "models.translation_matrix"),
)
# Listed, because hasattr() and pickle expect an AttributeError for any other name.
_GENSIMS_NAMES = (
    *("BrownCorpus", "TaggedBrownCorpus", "Text8Corpus", "SaveLoad", "deaccent", "tokenize", "to_unicode"),
    *("CoherenceModel", "HdpModel", "LdaModel", "LdaMulticore", "LsiModel", "Nmf", "TfidfModel"),
    *("RULE_DEFAULT", "RULE_DISCARD", "RULE_KEEP", "FAST_VERSION", "TranslationMatrix"),
)


def refuse_gensim_3(place: str, name: str) -> None:
    if today := _GENSIM_3[place].get(name):
        if place == "keyword":
            raise WrongTypeError(f"{name}= is gensim 3's name. Today's is {today}=.")
        raise RenamedError(f"{name} is gensim 3's name. Use {today}.")


def top_level_names(module: str) -> Callable[[str], Any]:
    """A `__getattr__` for a module that is named as one of gensim's."""

    def find(name: str) -> Any:
        package = importlib.import_module("embeddings")
        if (ours := _RENAMED.get(name, name)) in (*package.__all__, "FastTextKeyedVectors"):
            return getattr(package, ours)
        if name in _GENSIMS_NAMES:  # `from ... import` would drop an AttributeError's message
            raise ImportError(_advice(module, name))
        if f"{module}.{name}".removeprefix("embeddings.") in ("models", *_ALIASES):
            return importlib.import_module(f"{module}.{name}")
        raise AttributeError(f"module {module!r} has no attribute {name!r}")

    return find


def is_gensims_module(path: str) -> bool:
    """Whether we stand in for it. One that we do not is refused with what to write."""
    if path in _GENSIMS_MODULES:
        raise ImportError(_advice(*f"embeddings.{path}".rsplit(".", 1)))
    return path in _ALIASES


def _advice(module: str, name: str) -> str:
    return (
        f"{name} is gensim's alone. Write: from {module.replace('embeddings', 'gensim', 1)} import {name}. "
        "To keep all of gensim's imports and still train fast, call embeddings.accelerate_gensim()."
    )
