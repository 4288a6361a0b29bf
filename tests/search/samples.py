"""Raw texts on planted topics, and an encoder that is not this package's."""

import zlib

import numpy as np

from tests.topics import TOPICS, WORDS_EACH, topic_documents, word_at

TEXTS = [" ".join(words).capitalize() + "." for words in topic_documents(300, 12)]
QUERIES = [" ".join(words) for words in topic_documents(24, 3, seed=1)]
SMALL = {"vector_size": 32, "workers": 1}


def words_of(topic):
    return [word_at(number * TOPICS + topic) for number in range(WORDS_EACH)]


class Hashing:
    """Its vectors mean nothing, and are not of length 1."""

    def __init__(self, salt=0, size=8):
        self.salt, self.size = salt, size

    def embed(self, texts):
        assert all(isinstance(text, str) for text in texts)
        seeds = (zlib.crc32(text.encode(), self.salt) for text in texts)
        return [np.random.default_rng(seed).standard_normal(self.size).tolist() for seed in seeds]


def tags(hits):
    return [hit.tag for hit in hits]


def assert_same_hits(found, expected):
    assert list(map(tags, found)) == list(map(tags, expected))
    for own, others in zip(found, expected, strict=True):
        np.testing.assert_allclose([hit.score for hit in own], [hit.score for hit in others], atol=1e-5)
        assert [hit.text for hit in own] == [hit.text for hit in others]
