"""Texts whose labels are planted in some of their words."""

import numpy as np

TOPICS = {
    "fruit": ["apple", "pear", "plum", "cherry", "melon"],
    "tools": ["hammer", "saw", "drill", "chisel", "wrench"],
    "towns": ["paris", "lima", "oslo", "cairo", "delhi"],
}
FILLERS = ["the", "a", "of", "and", "we", "met", "with", "some", "very", "old", "new", "there"]


def text_about(topics, random):
    words = [
        *(random.choice(TOPICS[topic]) for topic in topics for _ in range(2)),
        *random.choice(FILLERS, 5),
    ]
    return " ".join(random.permutation(words)).capitalize() + "."


def one_label_each(count, seed=0, wrong_share=0.0):
    """Sorted by topic. A `wrong_share` of the labels is drawn at random."""
    random = np.random.default_rng(seed)
    topics = sorted(random.choice(list(TOPICS), count).tolist())
    labels = [str(random.choice(list(TOPICS))) if random.random() < wrong_share else own for own in topics]
    return [text_about([topic], random) for topic in topics], labels


def several_labels_each(count, seed=0, fewest=1):
    random = np.random.default_rng(seed)
    labels = [
        sorted(random.permutation(list(TOPICS))[: random.integers(fewest, 3)].tolist()) for _ in range(count)
    ]
    return [text_about(topics, random) for topics in labels], labels
