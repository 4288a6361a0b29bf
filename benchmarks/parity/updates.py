"""Parity's workloads for update(): a model of three quarters of a text takes the rest over 30 nights.

gensim's updates restart at the full rate and harm the model, so the score to reach is the model's own before.
"""

import copy
import statistics
import zlib
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from benchmarks.contenders import OURS, new_model, read_lines, word_scores
from benchmarks.parity import tasks

NIGHTS = 30
MARGINS = {"analogy": 0, "wordsim": 0.02, "purity": 0}
TWINS, TWIN_SENTENCES, TWIN_REACH, NEIGHBOURS, LEAST_TWINS_FOUND = 20, 100, 10, 10, 0.8


class Workload(NamedTuple):
    text: Callable  # of the folder of data: the sentences, and what scores a model on its first so many words
    model: str
    settings: dict


def planted(_):
    task = tasks.planted(2000, 12, loyalty=0.4)
    return task.sentences, lambda model, _: {"purity": task.score(model)}


def wikipedia(data):
    lines = [line.split() for line in read_lines(data / "wiki17m.txt.xz")]
    count = np.searchsorted(np.cumsum([len(line) for line in lines]), 3_000_000, "right") + 1
    return lines[:count], _on_standard_sets


def newsgroups(data):
    """In the file's order, which gives a night the posts of one or two groups."""
    return [tasks.words_of(post["text"]) for post in tasks.read_posts(data)], _on_standard_sets


def _on_standard_sets(model, words):
    """Over the words that the model had at first, so that both scores are of the same questions."""
    scores = word_scores(model.wv.vectors_for_all(model.wv.index_to_key[:words]))
    return {name: scores[name] for name in ("analogy", "wordsim")}


PLANTED = {
    f"update-{model}": Workload(planted, model, {"vector_size": 32, "sample": 0})
    for model in ("skipgram", "hs")
}
REAL = {
    f"update-{text.__name__}-{model}": Workload(text, model, {})
    for text in (wikipedia, newsgroups)
    for model in ("skipgram", "subwords", "positional", "cbow", "hs")
}


def run(workload, data, seeds):
    """The mean scores before and after, and whether they fall short."""
    sentences, score = workload.text(data)
    cut, before, after, found = len(sentences) * 3 // 4, [], [], []
    nights = np.linspace(cut, len(sentences), NIGHTS + 1).astype(int)
    for seed in seeds:
        model = new_model(
            OURS, workload.model, sentences=sentences[:cut], workers=1, seed=seed, **workload.settings
        )
        before.append(score(model, words := len(model.wv)))
        found.append(twins_found(copy.deepcopy(model), sentences))
        for start, stop in zip(nights, nights[1:], strict=False):
            model.update(sentences[start:stop])
        after.append(score(model, words))
    means = {
        name: [statistics.mean(scores[name] for scores in runs) for runs in (before, after)]
        for name in before[0]
    }
    is_worse = any(then - now > MARGINS[name] for name, (then, now) in means.items())
    twins = statistics.mean(found)
    return {"scores": means, "twins": twins, "short": is_worse or twins < LEAST_TWINS_FOUND}


def twins_found(model, sentences):
    """A known word comes under a new name in 100 sentences. How often are the two then neighbours?"""
    counts = Counter(word for words in sentences for word in set(words))
    usable = [word for word in model.wv.index_to_key if counts[word] >= TWIN_SENTENCES]
    twins = {word: f"{zlib.crc32(word.encode()):x}" for word in usable[:: len(usable) // TWINS][:TWINS]}
    night = []
    for word, twin in twins.items():
        for words in [words for words in sentences if word in words][-TWIN_SENTENCES:]:
            place = words.index(word)
            near = words[max(0, place - TWIN_REACH) : place + TWIN_REACH + 1]
            night.append([twin if each == word else each for each in near])
    model.update(night)
    return statistics.mean(model.wv.rank(twin, word) <= NEIGHBOURS for word, twin in twins.items())
