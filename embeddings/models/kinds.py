"""The registry of the kinds of model. To add one, see docs/architecture.md.

`embeddings train --help` reads it, so it imports no class until one is asked for.
"""

import importlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from embeddings.errors import SettingError
from embeddings.models.settings import SETTINGS, Options

Keywords = Mapping[str, Any]
_EVERY_KINDS = (
    *("vector_size", "comment", "min_count", "max_final_vocab", "max_vocab_size", "max_waiting_words"),
    *("sorted_vocab", "epochs", "alpha", "min_alpha", "seed", "workers", "automatic"),
)


@dataclass(frozen=True, eq=False)
class Kind:
    """One class of model. The class names its state, which gives the tables, the learner and the vectors."""

    name: str  # of the class, and in a file
    module: str  # which holds the class
    summary: str  # for --help
    variants: Mapping[str, Keywords]  # by the shell's --model, what that gives the constructor
    settings: tuple[str, ...] = ()  # the `Settings` that it takes, beside those of every kind
    arguments: tuple[str, ...] = ()  # the `Arguments`
    defaults: Keywords = field(default_factory=dict)  # where they differ from the table's
    constants: Keywords = field(default_factory=dict)  # settings that it has, and does not take
    lacks: tuple[str, ...] = ("pairs",)  # the `Options` that it refuses
    has_tags: bool = False  # whether documents' tags have rows, in `dv`
    takes_strings: bool = False  # a list of them as raw text, where gensim would take it for a mistake
    has_subwords: bool = False  # always, so that the shell's --subwords picks it
    infers: bool = False  # whether a text's vector is learned, and is no mean of its words'
    precompiled: tuple[Keywords, ...] = ({},)  # settings that, between them, use all of its kernels

    def model_class(self) -> Any:
        return getattr(importlib.import_module(self.module), self.name)

    def takes(self, name: str) -> bool:
        return name in _EVERY_KINDS or name in self.settings or name in self.arguments

    def check_options(self, options: Options) -> None:
        for name in self.lacks:
            if getattr(options, name) is not None:
                takers = " or ".join(kind.name for kind in KINDS.values() if name not in kind.lacks)
                raise SettingError(f"A {self.name} cannot train with {name}=. Leave it out, or use {takers}.")

    @cached_property
    def attributes(self) -> dict[str, Any]:
        """The settings that a model has, with their defaults."""
        usual = {name: SETTINGS[name].default for name in (*_EVERY_KINDS, *self.settings)}
        return {**usual, **self.defaults, **self.constants}


_WINDOWS = ("effort", "window", "negative", "ns_exponent", "sample", "compute_loss")
_GENSIMS = (*_WINDOWS, "sg", "hs", "cbow_mean", "shrink_windows", "row_rates", "batch_words")
_WORD_VARIANTS = {"skipgram": {"sg": 1}, "cbow": {"sg": 0}}
_ENTRIES = (
    Kind(
        "Word2Vec",
        "embeddings.models.word2vec",
        "word vectors",
        _WORD_VARIANTS,
        _GENSIMS,
        precompiled=({"sg": 0}, {"sg": 1, "reproducible": True, "replicas": 2}),
    ),
    Kind(
        "FastText",
        "embeddings.models.fasttext",
        "word vectors with character n-grams",
        _WORD_VARIANTS,
        _GENSIMS,
        arguments=("min_n", "max_n", "bucket"),
        has_subwords=True,
        precompiled=({"sg": 0, "bucket": 100}, {"sg": 1, "bucket": 100}),
    ),
    Kind(
        "PositionalCBOW",
        "embeddings.models.positional",
        "the best word vectors",
        {"positional": {}},
        (*_WINDOWS, "start"),
        arguments=("subwords",),
        defaults={"effort": "full", "window": 8, "ns_exponent": 0.6},
        constants={
            "sg": 0,
            "hs": 0,
            "cbow_mean": 1,
            "shrink_windows": False,
            "row_rates": True,
            "batch_words": 10_000,
        },
        precompiled=({"effort": "quick"}, {"effort": "full", "subwords": True}),
    ),
    Kind(
        "Doc2Vec",
        "embeddings.models.doc2vec",
        "paragraph vectors",
        {"dbow": {"dm": 0}, "dm": {"dm": 1}},
        (*_GENSIMS, "dbow_words", "dm_concat", "dm_tag_count"),
        arguments=("dm_mean",),
        defaults={"epochs": 10},
        has_tags=True,
        infers=True,
    ),
    Kind(
        "TextEncoder",
        "embeddings.models.encoder",
        "vectors that find texts",
        {"encoder": {}},
        ("temperature", "ngram_buckets"),
        defaults={"vector_size": 256, "min_count": 1, "max_final_vocab": 300_000},
        lacks=("client", "label_sample"),
        takes_strings=True,
    ),
)
KINDS = {kind.name: kind for kind in _ENTRIES}
