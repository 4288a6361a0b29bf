"""Small corpora and models that train in some hundredths of a second."""

import random

from benchmarks.hangs.subjects import witnessed_text
from embeddings import CallbackAny2Vec, Doc2Vec, FastText, TaggedDocument

TEXTS = witnessed_text(random.Random(0), 200)
# Word models pass over the tags, so one corpus serves all three.
DOCUMENTS = [TaggedDocument(words, [number]) for number, words in enumerate(TEXTS)]
WORDS = sum(map(len, TEXTS))


def train(kind, source=DOCUMENTS, **settings):
    """With `source` None, an empty model."""
    small = {"vector_size": 12, "min_count": 1, "sample": 0, "epochs": 3, "workers": 1}
    if settings.get("reproducible"):
        small["rounds"] = 8  # or so brief a run would train one copy, and test no merging
    return kind(source, **small | ({"bucket": 300} if kind is FastText else {}) | settings)


def with_vocabulary(kind, **settings):
    model = train(kind, None, **settings)
    model.build_vocab(DOCUMENTS)
    return model


def tagged(texts, first=0):
    return [TaggedDocument(words, [number]) for number, words in enumerate(texts, first)]


def word_rows(model):
    """The table that training writes to; FastText composes `wv.vectors` from it and the n-grams."""
    return model.wv.vectors_vocab if isinstance(model, FastText) else model.wv.vectors


def main_vectors(model):
    return model.dv if isinstance(model, Doc2Vec) else model.wv


def column(model, name, event=None):
    return [entry[name] for entry in model.history if event in (None, entry["event"])]


def timeless(model):
    return [{name: value for name, value in entry.items() if "second" not in name} for entry in model.history]


def callback(**methods):
    """As in callback(on_epoch_end=lambda model: ...)."""
    made = CallbackAny2Vec()
    vars(made).update(methods)
    return made


class Unread:
    def __iter__(self):
        raise AssertionError("the corpus was read")
