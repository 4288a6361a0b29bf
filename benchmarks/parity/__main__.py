import fnmatch
import json
import logging
import statistics
import sys
import time
import warnings
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.contenders import OURS, is_document_model, new_model
from benchmarks.measure import Kept, main
from benchmarks.parity import tasks, updates
from embeddings.errors import DivergenceError

SEEDS = (1, 2, 3)
MARGIN = 0.01


class Trial(NamedTuple):
    task: Callable  # a real one takes the folder of data first
    model: str
    settings: dict  # for both libraries; one worker unless it is set
    replicas: int | None = None  # ours alone


def _trial(task, model, *recipes, replicas=None, **settings):
    merged = {name: value for recipe in recipes for name, value in recipe.items()}
    return Trial(task, model, {"workers": 1} | merged | settings, replicas)


SMALL = {"vector_size": 32, "sample": 0}
WIDE = {"window": 10, "negative": 15, "alpha": 0.05}
BRISK = {"vector_size": 32, "sample": 1e-4, "alpha": 0.1}  # the defaults learn little from a small text
# The defaults of libraries that are built on gensim. Top2Vec's min_count=50 needs more text, so is left out.
TOP2VEC = {"hs": 1, "negative": 0, "window": 15, "sample": 1e-5, "vector_size": 300, "epochs": 40}
LBL2VEC = {"hs": 1, "window": 15, "sample": 1e-5, "vector_size": 300, "min_count": 50, "epochs": 10}
NODE2VEC = {"vector_size": 128, "min_count": 1}
PECANPY = {"vector_size": 128, "window": 10, "min_count": 0, "epochs": 1}
DEEPWALK = {"vector_size": 128, "hs": 1, "alpha": 0.05, "epochs": 1, "min_count": 1}  # karateclub's
ROLE2VEC = {"vector_size": 128, "window": 0, "min_count": 10, "sample": 1e-4, "epochs": 1, "alpha": 0.05}
SPEC2VEC = {"vector_size": 300, "window": 500, "min_count": 1, "min_alpha": 0.02}

_tiny = partial(tasks.planted, 500, 10)
_faint = partial(tasks.planted, 1500, 12, loyalty=0.4)
_long = partial(tasks.planted, 250, 60, loyalty=0.4)
_dominant = partial(tasks.planted, 600, 40, dominant=0.7)
_repeats = partial(tasks.planted, 800, 10, repeats=10)
# Large enough for every shortcut of the kernels, and the second for private rows too.
_many_repeats = partial(tasks.planted, 2000, 10, repeats=10)
_crowd = partial(tasks.planted, 8000, 40, dominant=0.7)
PLANTED = {
    "tiny": _trial(_tiny, "skipgram", SMALL),
    "tiny-cbow": _trial(_tiny, "cbow", SMALL, epochs=20),
    "faint-hs": _trial(_faint, "hs", SMALL),
    "faint-subwords": _trial(_faint, "subwords", SMALL, bucket=20_000),
    "faint-negatives": _trial(_faint, "skipgram", SMALL, negative=40, epochs=2),
    "faint-rate": _trial(_faint, "skipgram", SMALL, alpha=0.25),
    "faint-rate-cbow": _trial(_faint, "cbow", SMALL, alpha=0.25),
    "wide": _trial(_long, "skipgram", SMALL, window=50, epochs=2),
    "wide-hs": _trial(_long, "hs", SMALL, window=30, alpha=0.05, epochs=2),
    "lbl2vec-planted": _trial(partial(tasks.planted, 600, 250, loyalty=0.3), "dbow-words", LBL2VEC),
    "small-graph": _trial(partial(tasks.communities, 120, 8, 4, 20), "skipgram", NODE2VEC, epochs=1),
    "dominant": _trial(_dominant, "skipgram", SMALL, window=40, negative=10, epochs=2),
    "dominant-cbow": _trial(_dominant, "cbow", SMALL, window=20, epochs=10),
    "dominant-hs": _trial(_dominant, "hs", SMALL, window=20, epochs=2),
    "dominant-subwords": _trial(_dominant, "subwords", SMALL, window=20, bucket=20_000, epochs=3),
    "dominant-dbow": _trial(_dominant, "dbow", SMALL, window=0, alpha=0.1),
    "dominant-dm": _trial(_dominant, "dm", SMALL, epochs=20),
    "dominant-large": _trial(_crowd, "skipgram", SMALL, window=20, epochs=1),
    "dominant-workers-4": _trial(_crowd, "skipgram", SMALL, epochs=1, workers=4),
    "dominant-workers-64": _trial(_crowd, "cbow", SMALL, epochs=2, workers=64),
    "dominant-replicas-4": _trial(_dominant, "skipgram", SMALL, window=40, negative=10, epochs=2, replicas=4),
    "repeats": _trial(_repeats, "skipgram", SMALL, window=20, epochs=1),
    "repeats-large": _trial(_many_repeats, "skipgram", SMALL, window=20, epochs=1),
    "repeats-cbow": _trial(_repeats, "cbow", SMALL, window=10),
    "repeats-cbow-replicas-4": _trial(_repeats, "cbow", SMALL, window=10, replicas=4),
    "repeats-replicas-16": _trial(_repeats, "skipgram", SMALL, window=20, epochs=1, replicas=16),
}

_posts = partial(tasks.posts, groups=10, each=100)
_snippets = partial(tasks.snippets, groups=5, each=700)
_blogs = partial(tasks.graph, name="blogcatalog", walks=2, length=40, groups=3)
_wiki = partial(tasks.wikipedia, paragraphs=3000)
_less_wiki = partial(tasks.wikipedia, paragraphs=2000)
_airports = partial(tasks.graph, name="airports", walks=10, length=80)
REAL = {
    "karate": _trial(lambda _: tasks.karate(10, 29), "skipgram", NODE2VEC, epochs=1),
    "node2vec": _trial(partial(tasks.graph, name="airports", walks=3, length=40), "skipgram", NODE2VEC),
    "pecanpy": _trial(_blogs, "skipgram", PECANPY),
    "deepwalk": _trial(_airports, "cbow", DEEPWALK),
    "role2vec": _trial(partial(tasks.roles, name="airports", walks=10, length=80), "dbow", ROLE2VEC),
    "top2vec": _trial(partial(tasks.posts, groups=5, each=60), "dbow-words", TOP2VEC),
    "lbl2vec": _trial(partial(tasks.posts, groups=5, each=300), "dbow-words", LBL2VEC),
    "spec2vec": _trial(_snippets, "cbow", SPEC2VEC),
    "baskets": _trial(tasks.baskets, "skipgram", SMALL, window=32, ns_exponent=0, negative=10),
    "snippets": _trial(_snippets, "skipgram", min_count=2),
    "snippets-dbow": _trial(_snippets, "dbow", min_count=2, epochs=20),
    "posts-dbow": _trial(_posts, "dbow"),
    "posts-dm": _trial(_posts, "dm", epochs=5),
    "posts-concatenated": _trial(_posts, "dm", dm_concat=1, window=2, vector_size=32, epochs=5),
    "russian": _trial(partial(tasks.language, code="ru"), "subwords", min_count=2, bucket=50_000, epochs=10),
    "turkish": _trial(partial(tasks.language, code="tr"), "skipgram", min_count=2, epochs=20),
    "chinese": _trial(partial(tasks.language, code="zh"), "cbow", epochs=20),
    "hindi": _trial(partial(tasks.language, code="hi"), "dbow", min_count=2, epochs=20),
    "wiki": _trial(_wiki, "skipgram", BRISK),
    # Large enough for every shortcut of the kernels, even after subsampling.
    "wiki-large": _trial(partial(tasks.wikipedia, paragraphs=5000), "skipgram", BRISK),
    "wiki-workers-16": _trial(_wiki, "skipgram", BRISK, epochs=3, workers=16),
    "wiki-cbow-workers-64": _trial(_wiki, "cbow", BRISK, alpha=0.2, workers=64),
    "wiki-replicas-1": _trial(_wiki, "skipgram", BRISK, replicas=1),
    "wiki-replicas-16": _trial(_wiki, "skipgram", BRISK, replicas=16),
    "wiki-replicas-64": _trial(_wiki, "skipgram", BRISK, replicas=64),
    "wiki-wide": _trial(_less_wiki, "skipgram", BRISK, WIDE, epochs=2),
    "wiki-wide-replicas-32": _trial(_less_wiki, "skipgram", BRISK, WIDE, epochs=2, replicas=32),
}


def score(library, trial, task, seed):
    """None if training diverges."""
    settings, sentences = trial.settings | {"seed": seed}, task.sentences
    if library == OURS and trial.replicas:
        settings |= {"reproducible": True, "replicas": trial.replicas}
    if is_document_model(trial.model):
        from gensim.models.doc2vec import TaggedDocument

        sentences = [TaggedDocument(words, [number]) for number, words in enumerate(sentences)]
    model = new_model(library, trial.model, **settings)
    model.build_vocab(sentences)
    try:
        model.train(sentences, total_examples=model.corpus_count, epochs=model.epochs)
    except DivergenceError:
        return None
    return float(task.score(model)) if np.isfinite(model.wv.vectors).all() else None


def falls_short(ours, theirs):
    if None in theirs:
        return False
    if None in ours:
        return True
    return statistics.mean(theirs) - statistics.mean(ours) > max(MARGIN, max(theirs) - min(theirs))


def _fingerprint(trial, task):
    """Of what gensim is given. After changing how a task is scored, delete the kept file."""
    import gensim

    parts = [gensim.__version__, SEEDS, trial.model, trial.settings, task.sentences]
    return f"{zlib.crc32(json.dumps(parts, sort_keys=True).encode()):08x}"


def _shown(scores):
    if None in scores:
        return "diverges"
    return f"{statistics.mean(scores):.3f} ({min(scores):.3f} to {max(scores):.3f})"


def _beside_gensim(trial, task, kept):
    """Whether we fall short, and the row's cells."""
    theirs = kept.get(_fingerprint(trial, task), lambda: [score("gensim", trial, task, s) for s in SEEDS])
    ours = [score(OURS, trial, task, seed) for seed in SEEDS]
    cells = {"words": sum(map(len, task.sentences)), "ours": _shown(ours), "gensim": _shown(theirs)}
    return falls_short(ours, theirs), cells | {"scores": {OURS: ours, "gensim": theirs}}


def _beside_itself(workload, data):
    result = updates.run(workload, data, SEEDS)
    changes = [f"{name} {then:.3f} to {now:.3f}" for name, (then, now) in result["scores"].items()]
    shown = ", ".join([*changes, f"new words {result['twins']:.2f}"])
    return result["short"], {"with updates": shown, "scores": result}


def parity(names: list[str] = ("*",), *, data: Path = None, kept: Path = None):
    """Quality beside gensim's, with the same settings and three seeds, on workloads far from the defaults.

    It fails where our mean score is under gensim's by more than .01 and by more than the range of gensim's
    seeds, and wherever we diverge and gensim does not. Workloads named update-* compare a model with itself,
    before and after many updates.

    Names may be patterns, such as '*replicas*'. Without --data, the folder that docs/benchmarks/parity.md
    describes, only the planted workloads run. --kept is a JSON file that keeps gensim's scores between runs.
    """
    trials = PLANTED | updates.PLANTED | (REAL | updates.REAL if data else {})
    for pattern in names:
        if not fnmatch.filter(trials, pattern):
            sys.exit(f"No workload is named {pattern}. Real ones need --data. There are: {' '.join(trials)}")
    warnings.simplefilter("ignore")  # small corpora draw advice
    logging.disable(logging.WARNING)
    gensims_scores, short = Kept(kept), []
    for name in [name for name in trials if any(fnmatch.fnmatch(name, pattern) for pattern in names)]:
        trial, began = trials[name], time.process_time()
        if isinstance(trial, Trial):
            task = trial.task(data) if name in REAL else trial.task()
            is_short, cells = _beside_gensim(trial, task, gensims_scores)
        else:
            is_short, cells = _beside_itself(trial, data)
        if is_short:
            short.append(name)
        verdict = "SHORT" if is_short else "ok"
        print(name, verdict, file=sys.stderr)
        yield {"workload": name, "verdict": verdict, "CPU s": round(time.process_time() - began), **cells}
    if short:
        sys.exit(f"Short: {', '.join(short)}")


if __name__ == "__main__":
    main(parity)
