"""What `effort` gains over gensim's settings, on corpora of many sizes and kinds."""

import json
import logging
import statistics
import warnings
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np

from benchmarks.contenders import OURS, Model, is_document_model, new_model, read_lines, word_scores
from benchmarks.measure import timed
from benchmarks.parity import tasks
from embeddings import Pipeline, TaggedDocument

_GENSIMS_MIN_COUNT = 5


def _labelled(texts, labels):
    """Scored by how often a text's nearest other has its label."""
    pipeline = Pipeline()
    documents, labels = list(map(pipeline, texts)), np.array(labels)

    def score(model):
        vectors = model.dv.get_normed_vectors() if hasattr(model, "dv") else model.embed(documents)
        cosines = vectors @ vectors.T
        np.fill_diagonal(cosines, -2)
        return {"nearest": np.mean(labels[cosines.argmax(axis=1)] == labels)}

    return documents, score


def _questions(data):
    rows = [json.loads(line) for line in read_lines(data / "labelled" / "banking77.jsonl.xz")]
    rows = tasks.shuffled([row for row in rows if row["split"] == "train"])[:3000]
    return _labelled([row["text"] for row in rows], [row["labels"][0] for row in rows])


def _paragraphs(data, code):
    lines = read_lines(data / "languages" / f"{code}.txt.xz")
    return _labelled(lines, np.arange(len(lines)) // 5)


def _posts(data, count):
    posts = tasks.shuffled(tasks.read_posts(data))[:count]
    return _labelled([post["text"] for post in posts], [post["label"] for post in posts])


def _wikipedia(data, words):
    lines = [line.split() for line in read_lines(data / "wiki17m.txt.xz", words // 10)]

    def score(model):
        """Over the words that both models have, so that the questions are the same."""
        common = model.wv.index_to_key[: (model.wv.expandos["count"] >= _GENSIMS_MIN_COUNT).sum()]
        scores = word_scores(model.wv.vectors_for_all(common))
        return {name: scores[name] for name in ("analogy", "wordsim")}

    return lines[: np.searchsorted(np.cumsum(list(map(len, lines))), words) + 1], score


def _of_parity(data, task, **how):
    made = task(data, **how)
    return made.sentences, lambda model: {"accuracy": made.score(model)}


_LABELLED = {
    "turkish": partial(_paragraphs, code="tr"),
    "hindi": partial(_paragraphs, code="hi"),
    "questions": _questions,
    "posts-2000": partial(_posts, count=2000),
    "posts": partial(_posts, count=None),
}
CORPORA = _LABELLED | {
    "wiki-100k": partial(_wikipedia, words=100_000),
    "wiki-1m": partial(_wikipedia, words=1_000_000),
    "wiki-5m": partial(_wikipedia, words=5_000_000),
    "wiki-17m": partial(_wikipedia, words=17_000_000),
    "baskets": partial(_of_parity, task=tasks.baskets),
    "airports": partial(_of_parity, task=tasks.graph, name="airports", walks=10, length=80),
    "blogs": partial(_of_parity, task=tasks.graph, name="blogcatalog", walks=10, length=40),
}


def effort(
    data: Path,
    *,
    corpora: list[Literal[*CORPORA]] = tuple(CORPORA),
    models: list[Model] = ("skipgram",),
    seeds=3,
):
    """Scores and seconds at gensim's settings, and then with effort="full", which is the shell's default.

    DATA is the folder that docs/benchmarks/parity.md describes, with labelled/banking77.jsonl.xz too.
    Document models run only on the corpora that have labels, and baskets need negative sampling.
    """
    warnings.simplefilter("ignore")  # a text may have no word that is kept
    logging.disable(logging.WARNING)  # gensim's settings draw advice
    for corpus in corpora:
        sentences, score = CORPORA[corpus](data)
        documents = [TaggedDocument(words, [number]) for number, words in enumerate(sentences)]
        for name in (name for name in models if corpus in _LABELLED or not is_document_model(name)):
            runs = {None: [], "full": []}
            for seed in range(1, 1 + seeds):
                for chosen, results in runs.items():
                    model = new_model(OURS, name, effort=chosen, seed=seed, progress=False)
                    model.build_vocab(documents)
                    seconds, _ = timed(model.train, documents)
                    results.append(score(model) | {"seconds": seconds})
            cells = {
                measure: " to ".join(
                    f"{statistics.mean(run[measure] for run in each):.3f}" for each in runs.values()
                )
                for measure in runs[None][0]
            }
            yield {"corpus": corpus, "words": sum(map(len, sentences)), "model": name, **cells}
