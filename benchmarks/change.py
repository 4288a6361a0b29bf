"""Whether compare() finds planted changes of meaning, and how much it flags where nothing changed.

CORPUS is any that `Corpus` reads. Its documents are dealt at random into two halves, which are compared as
they are, and again with changes planted in the second: some words take over a share of other words' uses.
Others only lose most of their uses, which is no change of meaning.
"""

import argparse
import collections
import time

import numpy as np

from benchmarks.measure import as_table, report
from embeddings import Corpus, compare

_PLANTED, _COUNTS = 5, (100, 1000)  # words of each kind, and how often a half has them
_THINNED_TO = 0.25


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--share", type=float, default=1.0, help="of another word's uses that one takes over")
    parser.add_argument("--json")
    arguments = parser.parse_args()
    documents = [list(getattr(each, "words", each)) for each in Corpus(arguments.corpus)]
    results = [trial(documents, arguments.share, seed) for seed in range(arguments.seeds)]
    report(as_table(results), results, arguments.json)


def trial(documents, share, seed):
    random = np.random.default_rng(seed)
    order = random.permutation(len(documents))
    old, new = ([documents[n] for n in half] for half in np.array_split(order, 2))
    began = time.perf_counter()
    unchanged = compare(old, new, seed=seed)
    seconds = time.perf_counter() - began

    counts = [collections.Counter(word for words in half for word in words) for half in (old, new)]
    fitting = [word for word in counts[0] if all(_COUNTS[0] <= each[word] <= _COUNTS[1] for each in counts)]
    planted, donors, thinned = random.choice(fitting, (3, _PLANTED), replace=False).tolist()
    swaps = {donor: (word, share) for donor, word in zip(donors, planted, strict=True)}
    swaps |= {word: (word + "_", 1 - _THINNED_TO) for word in thinned}
    changed = [
        [swaps[word][0] if word in swaps and random.random() < swaps[word][1] else word for word in words]
        for words in new
    ]
    found = compare(old, changed, seed=seed)
    ranks, flagged = {each.word: n for n, each in enumerate(found, 1)}, {each.word for each in found.flagged}
    return {
        "seed": seed,
        "words": len(unchanged),
        "seconds": round(seconds, 1),
        "flagged in halves": len(unchanged.flagged),
        "ranks of planted": " ".join(map(str, sorted(ranks[word] for word in planted))),
        "planted flagged": len(flagged & set(planted)),
        "thinned flagged": len(flagged & set(thinned)),
        "others flagged": len(flagged - {*planted, *thinned}),
    }


if __name__ == "__main__":
    main()
