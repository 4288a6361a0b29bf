"""Every kind of model and every stored kind. A new one joins all checks of this folder by its line here."""

import io
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from embeddings import (
    Corpus,
    DenseModel,
    Doc2Vec,
    FastText,
    FrozenPhrases,
    KeyedVectors,
    Phrases,
    PositionalCBOW,
    TaggedDocument,
    TextClassifier,
    TextEncoder,
    TextIndex,
    Word2Vec,
)
from tests.released.samples import ROWS, TEXTS, TOKENS
from tests.topics import tagged

DOCUMENTS = tagged(TOKENS)
SMALL = {"vector_size": 12, "min_count": 1, "sample": 0, "epochs": 2, "workers": 1}


class ModelKind(NamedTuple):
    cls: type
    settings: dict
    flags: str  # the same settings, for `embeddings train`

    def make(self, corpus=DOCUMENTS, **more):
        """Word models pass over tags, so one corpus serves all."""
        return self.cls(corpus, **self.small | self.settings | more)

    @property
    def small(self):
        return {
            name: value for name, value in SMALL.items() if name != "sample" or self.cls is not TextEncoder
        }


class StoredKind(NamedTuple):
    make: Callable
    load: Callable
    has_tables: bool = False  # which `embeddings.load` opens, and can map


MODELS = {
    "skipgram": ModelKind(Word2Vec, {"sg": 1}, "--model skipgram --effort none"),
    "cbow-hs": ModelKind(Word2Vec, {"hs": 1, "negative": 0}, "--model cbow --hs --negative 0 --effort none"),
    "fasttext": ModelKind(FastText, {"sg": 1, "bucket": 50}, "--subwords --bucket 50 --effort none"),
    "fasttext-seen": ModelKind(
        FastText, {"sg": 1, "bucket": 22_000}, "--subwords --bucket 22000 --effort none"
    ),
    "positional": ModelKind(PositionalCBOW, {"window": 4}, "--model positional --window 4"),
    "positional-subwords": ModelKind(PositionalCBOW, {"subwords": True}, "--model positional --subwords"),
    "fasttext-effort": ModelKind(FastText, {"sg": 1, "effort": "full"}, "--subwords"),
    "dbow": ModelKind(Doc2Vec, {"dm": 0, "dbow_words": 1}, "--model dbow --dbow-words --effort none"),
    "dm": ModelKind(Doc2Vec, {"row_rates": True}, "--model dm --row-rates --effort none"),
    "dm-concat": ModelKind(Doc2Vec, {"dm_concat": 1, "hs": 1}, "--model dm --dm-concat --hs --effort none"),
    "encoder": ModelKind(TextEncoder, {"temperature": 0.3}, "--model encoder --temperature 0.3"),
}


def with_news(number):
    """The documents, and one more with a new tag and `number` + 1 new words."""
    words = [f"new{number}-{each}" for each in range(number + 1)]
    return [*DOCUMENTS, TaggedDocument([*TOKENS[0], *words, *TOKENS[1]], [f"news{number}"])]


def _phrases():
    return Phrases(TOKENS, min_count=2, threshold=0.3, connector_words=["the"])


def _small_vectors(model, **how):
    MODELS[model].make().wv.save(file := io.BytesIO(), **how)
    return KeyedVectors.load(io.BytesIO(file.getvalue()))


def raw_corpus():
    return Corpus.from_texts(TEXTS, range(len(TEXTS)), phrases=_phrases().freeze())


STORED = {
    **{
        name: StoredKind(lambda k=kind: k.make(raw_corpus()), kind.cls.load, True)
        for name, kind in MODELS.items()
    },
    "vectors": StoredKind(lambda: MODELS["skipgram"].make().wv, KeyedVectors.load, True),
    "subword-vectors": StoredKind(lambda: MODELS["fasttext"].make().wv, KeyedVectors.load, True),
    "fitted-subwords": StoredKind(
        lambda: MODELS["skipgram"].make().wv.with_subwords(), KeyedVectors.load, True
    ),
    "fitted-int8": StoredKind(
        lambda: _small_vectors("positional-subwords", dtype="int8"), KeyedVectors.load, True
    ),
    "seen-subword-vectors": StoredKind(lambda: MODELS["fasttext-seen"].make().wv, KeyedVectors.load, True),
    "int8": StoredKind(lambda: _small_vectors("skipgram", dtype="int8"), KeyedVectors.load, True),
    "float16": StoredKind(
        lambda: _small_vectors("fasttext", dtype="float16", limit=6), KeyedVectors.load, True
    ),
    "seen-int8": StoredKind(lambda: _small_vectors("fasttext-seen", dtype="int8"), KeyedVectors.load, True),
    "encoder-int8": StoredKind(lambda: _small_vectors("encoder", dtype="int8"), KeyedVectors.load, True),
    "index": StoredKind(lambda: TextIndex(raw_corpus(), vector_size=12), TextIndex.load, True),
    "index-of-doc2vec": StoredKind(lambda: TextIndex(TEXTS, encoder=MODELS["dm"].make()), TextIndex.load),
    "dense": StoredKind(
        lambda: DenseModel.fit(ROWS, np.where(ROWS[:, 0] > 0, "up", "down")), DenseModel.load
    ),
    "classifier": StoredKind(
        lambda: TextClassifier().fit(raw_corpus(), [words[0] for words in TOKENS]), TextClassifier.load
    ),
    "classifier-of-several": StoredKind(
        lambda: TextClassifier().fit(TEXTS, [words[:2] for words in TOKENS]), TextClassifier.load
    ),
    "phrases": StoredKind(_phrases, Phrases.load),
    "frozen-phrases": StoredKind(lambda: _phrases().freeze(), FrozenPhrases.load),
    "corpus": StoredKind(raw_corpus, Corpus),
}
