"""The figures of docs/benchmarks/search.md."""

import collections
import copy
import itertools
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.contenders import read_lines
from benchmarks.measure import in_turn, isolated, main, median, ratio, timed
from embeddings import Corpus, Pipeline, TextEncoder, TextIndex
from embeddings.errors import BlankDocumentWarning
from embeddings.text import Stem

TOPN = 10
_QUERIES, _PLANTED = 1500, 500
_FIRST_QUERY = """
import sys, time
from embeddings import TextIndex
began = time.perf_counter()
index = TextIndex.load(sys.argv[1], mmap="r")
assert index.search([sys.argv[2]])[0]
first = time.perf_counter()
index.search([sys.argv[2]])
print(first - began, time.perf_counter() - first)
"""


class Collection(NamedTuple):
    name: str
    documents: list[str]
    queries: list[str]
    relevant: list[set[int]]
    labels: list[set[str]] | None = None  # of the documents


def read_collection(path):
    """NAME.documents.jsonl has "id" and "text", and beside it NAME.queries.jsonl has "text" and "relevant".

    Any other file has "text", "split" and "label" or "labels". Some of its test texts then search the
    training texts, and those with a label in common are relevant.
    """
    rows, name = list(map(json.loads, read_lines(path))), path.name.partition(".")[0]
    if ".documents." in path.name:
        numbers = {row["id"]: number for number, row in enumerate(rows)}
        asked = list(
            map(json.loads, read_lines(path.with_name(path.name.replace(".documents.", ".queries."))))
        )
        relevant = [{numbers[key] for key in row["relevant"]} for row in asked]
        return Collection(name, [row["text"] for row in rows], [row["text"] for row in asked], relevant)
    known, tests = ([row for row in rows if row["split"] == split] for split in ("train", "test"))
    asked = random.Random(0).sample(tests, _QUERIES)
    labels, wanted = ([set(row.get("labels") or [row["label"]]) for row in each] for each in (known, asked))
    holders = collections.defaultdict(set)
    for number, own in enumerate(labels):
        for label in own:
            holders[label].add(number)
    relevant = [set().union(*(holders[label] for label in own)) for own in wanted]
    return Collection(name, [row["text"] for row in known], [row["text"] for row in asked], relevant, labels)


def ndcg(rankings, relevant):
    gains = 1 / np.log2(np.arange(2, TOPN + 2))
    return statistics.mean(
        sum(gain for gain, row in zip(gains, rows, strict=False) if row in wanted)
        / gains[: len(wanted)].sum()
        for rows, wanted in zip(rankings, relevant, strict=True)
        if wanted
    )


class Keywords:
    """bm25s, with its own tokenizer and stop words unless it is given a pipeline."""

    def __init__(self, documents, pipeline=None, stemmer=None):
        import bm25s

        self._tokenize = partial(bm25s.tokenize, stemmer=stemmer, show_progress=False)
        if pipeline is not None:
            self._tokenize = lambda texts: list(Corpus.from_texts(texts, pipeline=pipeline))
        self._index = bm25s.BM25()
        self._index.index(self._tokenize(documents), show_progress=False)

    def search(self, queries):
        return self._index.retrieve(self._tokenize(queries), k=TOPN, show_progress=False)[0].tolist()


def quality(files: list[Path], *, seeds=3, stem=False):
    """nDCG at 10 of the encoder and the index, beside BM25 with the better of two tokenizers."""
    import Stemmer

    pipeline = Pipeline().then(Stem("english")) if stem else Pipeline()
    for name, documents, queries, relevant, _ in map(read_collection, files):
        peers = (
            Keywords(documents, pipeline),
            Keywords(documents, stemmer=Stemmer.Stemmer("english") if stem else None),
        )
        bm25 = max(ndcg(peer.search(queries), relevant) for peer in peers)
        by_vectors, by_index = [], []
        for seed in range(1, seeds + 1):
            index = TextIndex(Corpus.from_texts(documents, pipeline=pipeline), seed=seed, progress=False)
            cosines = index.encoder.embed(queries) @ index.encoder.embed(documents).T
            by_vectors.append(ndcg(np.argsort(-cosines)[:, :TOPN].tolist(), relevant))
            by_index.append(ndcg([[hit.tag for hit in hits] for hits in index.search(queries)], relevant))
        vectors, both = statistics.mean(by_vectors), statistics.mean(by_index)
        yield {
            "collection": name,
            "BM25": bm25,
            "encoder": vectors,
            "index": both,
            "lead": both - bm25,
            "seeds differ by": max(by_index) - min(by_index),
        }


def speed(files: list[Path], *, rounds=5):
    """Training; embedding raw strings beside model2vec, at the same size; searching beside bm25s."""
    for name, documents, queries, _, _ in map(read_collection, files):
        train = partial(TextEncoder, documents, progress=False)
        encoder, index, keywords = train(), TextIndex(documents, progress=False), Keywords(documents)
        theirs = _model2vec(documents, encoder.vector_size)
        texts = documents + queries
        jobs = {
            "train": train,
            "embed": partial(encoder.embed, texts),
            "model2vec": partial(theirs.encode, texts, max_length=None),
            "search": partial(index.search, queries),
            "bm25s": partial(keywords.search, queries),
        }
        timers = {job: partial(_seconds, call) for job, call in jobs.items()}
        runs = in_turn(rounds + 1, timers | {"first embed": partial(_first_embed, encoder.wv, texts)})
        runs = {job: each[1:] for job, each in runs.items()}  # the first round may compile
        yield {
            "collection": name,
            **{
                f"{job} s": median(runs[job], "seconds")
                for job in ("train", "first embed", "embed", "search")
            },
            "embed: times as fast": ratio(runs["model2vec"], runs["embed"], "seconds"),
            "search: time over bm25s's": ratio(runs["search"], runs["bm25s"], "seconds"),
        }


def _model2vec(documents, size):
    """With a WordPiece tokenizer, as its published models have. Random vectors are as quick as any."""
    from model2vec import StaticModel
    from tokenizers import BertWordPieceTokenizer, Tokenizer

    (learner := BertWordPieceTokenizer()).train_from_iterator(documents, show_progress=False)
    tokenizer = Tokenizer.from_str(learner.to_str())
    vectors = np.random.default_rng(0).standard_normal((tokenizer.get_vocab_size(), size), np.float32)
    return StaticModel(vectors, tokenizer, normalize=True)


def _first_embed(vectors, texts):
    """A copy remembers no word from earlier calls."""
    return _seconds(partial(copy.deepcopy(vectors).embed, texts))


def _seconds(job):
    return {"seconds": timed(job)[0]}


def duplicates(files: list[Path]):
    """The share of planted copies that are found, and of a collection's own pairs that cross labels.

    A copy has a tenth of its words, rounded down, replaced by random ones. So it needs ten words.
    """
    for name, documents, _, _, labels in map(read_collection, files):
        chance, words = random.Random(0), [text.split() for text in documents]
        pool = list(itertools.chain.from_iterable(words))
        originals, copies = (
            chance.sample([row for row, own in enumerate(words) if len(own) >= 10], _PLANTED),
            [],
        )
        for own in (words[row].copy() for row in originals):
            for place in chance.sample(range(len(own)), len(own) // 10):
                own[place] = chance.choice(pool)
            copies.append(" ".join(own))
        index = TextIndex(documents, progress=False)
        pairs = [pair for group in index.duplicates() for pair in itertools.combinations(group, 2)]
        index.add(copies)
        group_of = {tag: group[0] for group in index.duplicates() for tag in group}
        found = [
            group_of.get(new) == group_of.get(row, row) for new, row in enumerate(originals, len(documents))
        ]
        crossing = (
            statistics.mean(labels[a].isdisjoint(labels[b]) for a, b in pairs) if labels and pairs else ""
        )
        yield {
            "collection": name,
            "copies found": statistics.mean(found),
            "own pairs": len(pairs),
            "across labels": crossing,
        }


def scale(text: Path, *, documents: list[int] = (100_000, 1_000_000), words=100):
    """Building an index, and the first query of a new process that maps it.

    Each document is two random stretches of the text, which has spaces between its words.
    """
    tokens, chance, half = " ".join(read_lines(text)).split(), random.Random(0), words // 2
    with tempfile.TemporaryDirectory() as folder:
        corpus, path = Path(folder, "corpus.txt"), Path(folder, "index.emb")
        for count in documents:
            with open(corpus, "w", encoding="utf-8") as file:
                for _ in range(count):
                    starts = chance.sample(range(len(tokens) - half), 2)
                    print(*(" ".join(tokens[start : start + half]) for start in starts), file=file)
            built = isolated(_build, corpus, path)
            command = [sys.executable, "-c", _FIRST_QUERY, path, "the philosophyy of ancient greece"]
            times = [
                subprocess.run(command, capture_output=True, check=True).stdout.split() for _ in range(3)
            ]
            first, later = np.median(np.array(times, float), axis=0).tolist()
            yield {
                "documents": count,
                **built,
                "file MB": os.path.getsize(path) / 1e6,
                "first query s": first,
                "next s": later,
            }


def _build(corpus, path):
    seconds, index = timed(TextIndex, Corpus(corpus), progress=False)
    index.save(path)
    return {"build s": seconds, "duplicates s": timed(index.duplicates)[0]}


if __name__ == "__main__":
    warnings.simplefilter("ignore", BlankDocumentWarning)
    main(quality, speed, duplicates, scale)
