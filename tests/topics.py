"""Text with a planted answer: each document draws on the words of one topic, and on some common ones."""

import numpy as np

from embeddings import TaggedDocument

TOPICS, WORDS_EACH = 6, 20


def topic_documents(count=600, length=30, seed=0):
    """Document n is of topic n % TOPICS. A word's spelling gives no hint of its topic."""
    random = np.random.default_rng(seed)
    documents = []
    for number in range(count):
        own = random.integers(0, WORDS_EACH, length) * TOPICS + number % TOPICS
        common = random.random(length) < 0.2
        documents.append(
            [
                f"c{word % 7}" if is_common else word_at(word)
                for word, is_common in zip(own, common, strict=True)
            ]
        )
    return documents


def word_at(number):
    return "".join(chr(97 + (number * 7919 + 13) // 26**place % 26) for place in range(5))


def tagged(documents):
    return [TaggedDocument(words, [number]) for number, words in enumerate(documents)]


def share_of_neighbours_in_topic(vectors):
    """Row n is of topic n % TOPICS. Chance gives a sixth."""
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    nearest = np.argsort(-units @ units.T, axis=1)[:, 1:6]
    return np.mean(nearest % TOPICS == np.arange(len(vectors))[:, None] % TOPICS)


def word_score(model):
    return share_of_neighbours_in_topic(model.wv[[word_at(number) for number in range(TOPICS * WORDS_EACH)]])
