"""The imports that result from replacing `gensim` by `embeddings`: each works, or says what to write."""

import importlib
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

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


def top_level_names(module: str) -> Callable[[str], Any]:
    """A `__getattr__` for a module that is named as one of gensim's."""

    def find(name: str) -> Any:
        package = importlib.import_module("embeddings")
        if (ours := _RENAMED.get(name, name)) in package.__all__:
            return getattr(package, ours)
        if name == "FastTextKeyedVectors":
            return importlib.import_module("embeddings.vectors.subwords").FastTextKeyedVectors
        if name in _GENSIMS_NAMES:  # `from ... import` would drop an AttributeError's message
            raise ImportError(_advice(module, name))
        if f"{module}.{name}".removeprefix("embeddings.") in ("models", *_ALIASES):
            return importlib.import_module(f"{module}.{name}")
        raise AttributeError(f"module {module!r} has no attribute {name!r}")

    return find


class GensimPathFinder:
    """Last on `sys.meta_path`, so it is asked only for modules that have no file."""

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        package, _dot, path = name.partition(".")
        if package == "embeddings" and path in _GENSIMS_MODULES:
            raise ImportError(_advice(*name.rsplit(".", 1)))
        loader: Any = self
        return ModuleSpec(name, loader) if package == "embeddings" and path in _ALIASES else None

    def create_module(self, spec: ModuleSpec) -> None:
        """An ordinary module will do."""

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = top_level_names(module.__name__)


def _advice(module: str, name: str) -> str:
    return (
        f"{name} is gensim's alone. Write: from {module.replace('embeddings', 'gensim', 1)} import {name}. "
        "To keep all of gensim's imports and still train fast, call embeddings.accelerate_gensim()."
    )
