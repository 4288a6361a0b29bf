"""A corpus with a planted answer, and small models of it, for the tests of files, conversion and commands."""

import copy
import functools

import numpy as np

import embeddings
from embeddings import TaggedDocument

TOPICS = (
    ("apple", "pear", "plum", "cherry", "grape", "melon"),
    ("hammer", "saw", "drill", "chisel", "wrench", "pliers"),
    ("violin", "flute", "cello", "oboe", "harp", "horn"),
)
SETTINGS = {"vector_size": 12, "window": 2, "min_count": 1, "sample": 0, "epochs": 10, "workers": 1}
VARIANTS = {
    "skipgram": ("Word2Vec", {"sg": 1}),
    "cbow-hs": ("Word2Vec", {"hs": 1, "negative": 0}),
    "dbow": ("Doc2Vec", {"dm": 0, "epochs": 30}),
    "dm-concat": ("Doc2Vec", {"dm_concat": 1, "hs": 1}),
    "fasttext": ("FastText", {"sg": 1, "bucket": 200}),
    "fasttext-hs": ("FastText", {"sg": 1, "bucket": 200, "hs": 1, "negative": 0}),
}


def sentences(count=90, seed=0):
    """Sentence n holds only words of topic n % 3."""
    random = np.random.default_rng(seed)
    return [random.choice(TOPICS[number % 3], 20).tolist() for number in range(count)]


def corpus_for(model, texts=None, first_tag=0):
    texts = sentences() if texts is None else texts
    if not hasattr(model, "dv"):
        return texts
    return [TaggedDocument(words, [tag]) for tag, words in enumerate(texts, first_tag)]


def trained(variant, package=embeddings, **more):
    """A model of its own for each caller. `package` may be gensim.models."""
    return copy.deepcopy(_trained(variant, package, **more))


@functools.cache
def _trained(variant, package, **more):
    kind, settings = VARIANTS[variant]
    model = getattr(package, kind)(**SETTINGS | settings | more)
    model.build_vocab(corpus_for(model))
    train_on(model, epochs=model.epochs)
    return model


def train_on(model, corpus=None, epochs=1, **options):
    corpus = corpus_for(model) if corpus is None else corpus
    model.train(corpus, total_examples=len(corpus), epochs=epochs, **options)


def tables(model):
    owners = {"": model, "wv.": model.wv, "dv.": getattr(model, "dv", None)}
    names = ("syn1", "syn1neg", "vectors", "vectors_vocab", "vectors_ngrams")
    return {p + n: getattr(owner, n) for p, owner in owners.items() for n in names if hasattr(owner, n)}


def assert_same_model(first, second, atol=0):
    assert first.wv.index_to_key == second.wv.index_to_key
    assert tables(first).keys() == tables(second).keys()
    for name, table in tables(first).items():
        np.testing.assert_allclose(tables(second)[name], table, rtol=0, atol=atol, err_msg=name)


def current_loss(model):
    """At a rate too low to learn anything."""
    probe = copy.deepcopy(model)
    train_on(probe, start_alpha=1e-9, end_alpha=0)
    return probe.history[-1]["loss"]


def knows_the_topics(model):
    if hasattr(model, "dv") and model.dbow:
        return all(model.dv.most_similar(tag, topn=1)[0][0] % 3 == tag for tag in range(3))
    return all(model.wv.most_similar(topic[0], topn=1)[0][0] in topic for topic in TOPICS)
