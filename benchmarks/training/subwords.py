"""What fitted subwords do for unseen words, and that they leave ids alone."""

import random
import statistics
from pathlib import Path

import numpy as np

from benchmarks.contenders import load_vectors, read_lines
from benchmarks.parity import tasks
from embeddings import Corpus, PositionalCBOW

_SHORTEST, _TRIED, _NEIGHBOURS = 4, 2000, 5
_SLIPS = {
    "dropped": lambda word, at, other: word[:at] + word[at + 1 :],
    "doubled": lambda word, at, other: word[: at + 1] + word[at:],
    "swapped": lambda word, at, other: word[:at] + word[at + 1 : at + 2] + word[at] + word[at + 2 :],
    "replaced": lambda word, at, other: word[:at] + other + word[at + 1 :],
}


def _typos_found(wv, seed):
    """By slip, the share of misspelt words that have their original among the nearest."""
    choices, found = random.Random(seed), {}
    words = [word for word in wv.index_to_key if len(word) >= _SHORTEST and word.isalpha()]
    for name, slip in _SLIPS.items():
        originals = choices.choices(words, k=_TRIED)
        slips = (
            slip(each, choices.randrange(len(each)), choices.choice(choices.choice(words)))
            for each in originals
        )
        pairs = [pair for pair in zip(slips, originals, strict=True) if pair[0] not in wv.key_to_index]
        rows, _ = wv.search(wv[[typed for typed, _ in pairs]], _NEIGHBOURS)
        found[name] = np.mean(
            [wv.key_to_index[word] in near for (_, word), near in zip(pairs, rows, strict=True)]
        )
    return found


def _rare_words(wv, path):
    """Spearman's correlation over all pairs, of which unseen words have only their spelling."""
    from scipy.stats import spearmanr

    pairs = [line.lower().split()[:3] for line in read_lines(path)]
    cosines = [wv.similarity(one, other) if one in wv and other in wv else 0 for one, other, _ in pairs]
    return {"rare words": spearmanr(cosines, [float(score) for *_, score in pairs])[0]}


def _means(runs):
    return {name: statistics.mean(float(run[name]) for run in runs) for name in runs[0]}


def subwords(data: Path, *, seeds=3, rare: Path = None, peer: Path = None):
    """PositionalCBOW with subwords: on typing errors, on rare words, and on ids.

    DATA is the folder that docs/benchmarks/parity.md describes. --rare has two words and a score on each
    line, as Stanford's Rare Word set does. --peer is a model of the same Wikipedia, such as fastText's .bin.
    """
    wikipedia = Corpus(data / "wiki17m.txt.xz", pretokenized=True)
    for name, corpus in (("English", wikipedia), ("Russian", Corpus(data / "languages" / "ru.txt.xz"))):
        runs, is_rated = [], rare and corpus is wikipedia
        for seed in range(1, 1 + seeds):
            wv = PositionalCBOW(corpus, subwords=True, seed=seed, progress=False).wv
            runs.append(_typos_found(wv, seed) | (_rare_words(wv, rare) if is_rated else {}))
        yield {"vectors": name, **_means(runs)}
    if peer:
        wv = load_vectors(peer)
        yield {
            "vectors": peer.name,
            **_means([_typos_found(wv, 1) | (_rare_words(wv, rare) if rare else {})]),
        }
    ids = {
        "airports": tasks.graph(data, "airports", walks=10, length=80),
        "blogs": tasks.graph(data, "blogcatalog", walks=10, length=40),
        "baskets": tasks.baskets(data),
    }
    for name, task in ids.items():
        runs = []
        for seed in range(1, 1 + seeds):  # one worker, so that the subwords make the only difference
            settings = {"min_count": 1, "seed": seed, "workers": 1, "progress": False}
            models = (PositionalCBOW(task.sentences, subwords=each, **settings) for each in (False, True))
            runs.append(dict(zip(("without subwords", "with"), map(task.score, models), strict=True)))
        yield {"ids": name, **_means(runs)}
