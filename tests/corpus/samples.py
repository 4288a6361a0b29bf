"""What the tests of this package share."""

import collections
import contextlib
import itertools
import json
import tempfile
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
import safetensors
from hypothesis import given, settings

from embeddings import Word2Vec
from embeddings.corpus import arrays, chunk_cache, lexicon, pruning, scanner
from embeddings.corpus.sources import memory
from embeddings.io import decoding

SEEDED = settings(derandomize=True, deadline=None, database=None)
SMALL = {"vector_size": 8, "min_count": 1, "workers": 1, "epochs": 2, "sample": 0}


def examples(few, many, *strategies):
    """As `given`, with a few examples in the plain run and many in the exhaustive one."""

    def decorate(check):
        @pytest.mark.parametrize("count", [few, pytest.param(many, marks=pytest.mark.exhaustive)])
        def test(count):
            settings(SEEDED, max_examples=count)(given(*strategies)(check))()

        return test

    return decorate


@contextlib.contextmanager
def tiny_limits():
    """Make a few words take the ways of a huge corpus: kernels, many pieces, full caches and files.

    These limits are private, and the real ones take millions of words to reach.
    """
    limits = [
        (scanner, "KERNEL_FROM_BYTES", 0),
        (scanner, "_BATCH_SIZE", 64),
        (scanner, "_LEAST_SHARED_BYTES", 0),
        (arrays, "BLOCK", 25),
        (decoding, "_BLOCK_BYTES", 50),
        (chunk_cache, "_CACHED_CHUNKS", 20),
        (lexicon, "LEXICON_LIMIT", 30),
        (arrays, "_SPILL_BYTES", 400),
        (pruning, "BLOCK", 100),
        (memory, "BLOCK", 100),
    ]
    with contextlib.ExitStack() as stack:
        for limit in limits:
            stack.enter_context(mock.patch.object(*limit))
        yield


def stored(corpus):
    """What `corpus.save` writes. Only this shows where sentences end, which iterating does not."""
    with tempfile.TemporaryDirectory() as folder:
        corpus.save(path := Path(folder, "corpus.emb"))
        with safetensors.safe_open(path, "numpy") as file:
            names, content = file.keys(), json.loads(file.metadata()["content"])
            tensors = {name: file.get_tensor(name) for name in names}
    keys = {name: _keys(tensors, name) for name in ("keys", "tag_keys")}
    return SimpleNamespace(**tensors, **keys, report=content["report"])


def counts_in(model):
    return {key: model.wv.get_vecattr(key, "count") for key in model.wv.index_to_key}


def assert_read_as(model, documents):
    """That a model of the SMALL settings has counted these documents, and learned just what they teach."""
    assert counts_in(model) == collections.Counter(itertools.chain.from_iterable(documents))
    assert model.corpus_count == len(documents)
    np.testing.assert_array_equal(model.wv.vectors, Word2Vec(documents, **SMALL).wv.vectors)


def sentences_of(encoded):
    """For each document, the tokens of each sentence. A token that was not kept is None."""
    tokens = [encoded.keys[id] if id >= 0 else None for id in encoded.ids.tolist()]
    return _cut(_cut(tokens, encoded.sentence_starts), encoded.document_starts)


def documents_of(encoded):
    return [list(itertools.chain.from_iterable(document)) for document in sentences_of(encoded)]


def tags_of(encoded):
    return _cut([encoded.tag_keys[id] for id in encoded.tag_ids], encoded.tag_starts)


def zipf_sentences(count=200, distinct=300, seed=0):
    generator = np.random.default_rng(seed)
    ranks = (distinct ** generator.random(generator.integers(0, 20)) for _ in range(count))
    return [[f"w{int(rank)}" for rank in sentence] for sentence in ranks]


def _keys(tensors, name):
    texts = _cut(tensors[f"{name}.bytes"].tobytes(), tensors[f"{name}.offsets"])
    return [
        int(text) if is_integer else text.decode("utf-8", "surrogatepass")
        for text, is_integer in zip(texts, tensors[f"{name}.is_integer"], strict=True)
    ]


def _cut(items, starts):
    return [items[start:stop] for start, stop in itertools.pairwise(starts)]
