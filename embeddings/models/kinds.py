"""The registry of the kinds of model. To add one, see docs/architecture.md.

`embeddings train --help` reads it, so it imports no class until one is asked for.
"""

import importlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

Keywords = Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Kind:
    """One class of model. The class names its state, which gives the tables, the learner and the vectors."""

    name: str  # of the class, and in a file
    module: str  # which holds the class
    variants: Mapping[str, Keywords]  # by the shell's --model, what that gives the constructor
    has_tags: bool = False  # whether documents' tags have rows, in `dv`
    has_subwords: bool = False  # the shell's --subwords
    infers: bool = False  # whether a text's vector is learned, and is no mean of its words'
    precompiled: tuple[Keywords, ...] = ({},)  # settings that, between them, use all of its kernels

    def model_class(self) -> Any:
        return getattr(importlib.import_module(self.module), self.name)


_WORD_VARIANTS = {"skipgram": {"sg": 1}, "cbow": {"sg": 0}}
_ENTRIES = (
    Kind(
        "Word2Vec",
        "embeddings.models.word2vec",
        _WORD_VARIANTS,
        precompiled=({"sg": 0}, {"sg": 1, "reproducible": True, "replicas": 2}),
    ),
    Kind(
        "FastText",
        "embeddings.models.fasttext",
        _WORD_VARIANTS,
        has_subwords=True,
        precompiled=({"sg": 0, "bucket": 100}, {"sg": 1, "bucket": 100}),
    ),
    Kind(
        "PositionalCBOW",
        "embeddings.models.positional",
        {"positional": {}},
        precompiled=({"effort": "quick"}, {"effort": "full"}),
    ),
    Kind(
        "Doc2Vec",
        "embeddings.models.doc2vec",
        {"dbow": {"dm": 0}, "dm": {"dm": 1}},
        has_tags=True,
        infers=True,
    ),
)
KINDS = {kind.name: kind for kind in _ENTRIES}
