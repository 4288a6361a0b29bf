"""Texts to vectors on 20 Newsgroups: how well they find posts of the same group, and how fast they come.

python -m benchmarks.texts 20news.jsonl.xz

The file has a post on each line, with its "text", its "label" and its "split", train or test. Skip-gram
learns from the training posts, and each test post then searches among them.
"""

import argparse
import json
import time
import warnings

import numpy as np

from benchmarks.measure import as_table, format_spread, report, spread
from embeddings import Corpus, DenseModel, KeyedVectors, Word2Vec, to_gensim
from embeddings.cli.printing import print_table
from embeddings.errors import BlankDocumentWarning
from embeddings.io.decoding import read_lines
from embeddings.scoring.neighbours.exact import nearest

SETTINGS = {"sg": 1, "alpha": 0.05, "sample": 1e-4, "epochs": 10}
TOP = 10


def read_posts(path):
    posts = list(map(json.loads, read_lines(path)))
    parts = [[post for post in posts if post["split"] == split] for split in ("train", "test")]
    return [[post["text"] for post in part] for part in parts], [
        np.array([post["label"] for post in part]) for part in parts
    ]


def quality(embed, texts, labels, classify):
    known, new = map(embed, texts)
    found = {"precision at 10": np.mean(labels[0][nearest(known, new, TOP)[0]] == labels[1][:, None])}
    if classify:
        classifier = DenseModel.fit(known, labels[0], normalize=True)
        found["accuracy"] = classifier.evaluate(new, labels[1])["accuracy"]
    return {name: round(float(value), 3) for name, value in found.items()}


def tfidf_precision(tokens, labels):
    from sklearn.feature_extraction.text import TfidfVectorizer

    weigher = TfidfVectorizer(analyzer=list, sublinear_tf=True, dtype=np.float32)
    known, new, hits = weigher.fit_transform(tokens[0]).T.tocsr(), weigher.transform(tokens[1]), []
    for start in range(0, new.shape[0], 500):
        best = np.argpartition(-(new[start : start + 500] @ known).toarray(), TOP)[:, :TOP]
        hits.append(labels[0][best] == labels[1][start : start + 500, None])
    return {"precision at 10": round(float(np.vstack(hits).mean()), 3)}


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def speed(model, texts, tokens, pairs):
    """gensim gets tokens ready made. By default it also scales each vector, so it is timed both ways."""
    peer = to_gensim(model.wv)
    jobs = {
        "token lists, mean": lambda: model.embed(tokens, "mean"),
        "token lists, sif": lambda: model.embed(tokens),
        "raw strings, sif": lambda: model.embed(texts),
    }

    def loop(**settings):
        return [peer.get_mean_vector(words, **settings) for words in tokens if words]

    def one_pair():
        own = {name: seconds(job) for name, job in jobs.items()}
        return own, seconds(loop), seconds(lambda: loop(pre_normalize=False))

    some = [words for words in tokens[:100] if words]
    means = [peer.get_mean_vector(words, pre_normalize=False) for words in some]
    assert np.allclose(means, model.embed(some, "mean"), atol=1e-4)
    runs = [one_pair() for _ in range(pairs)]
    return {
        name: {
            "seconds": spread(own[name] for own, _, _ in runs),
            "times gensim's": spread(usual / own[name] for own, usual, _ in runs),
            "without its scaling": spread(plain / own[name] for own, _, plain in runs),
        }
        for name in jobs
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("posts")
    parser.add_argument("--pairs", type=int, default=3)
    parser.add_argument("--classify", action="store_true", help="also fit a classifier on each kind")
    parser.add_argument("--json", metavar="FILE")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", BlankDocumentWarning)
    texts, labels = read_posts(arguments.posts)
    model = Word2Vec(Corpus.from_texts(texts[0]), **SETTINGS)
    tokens = [list(Corpus.from_texts(part)) for part in texts]
    uncounted = KeyedVectors(model.vector_size)
    uncounted.add_vectors(model.wv.index_to_key, model.wv.vectors)
    ways = {
        "sif": model.embed,
        "sif, by rank": uncounted.embed,
        "mean": lambda part: model.embed(part, "mean"),
    }
    scores = {name: quality(embed, texts, labels, arguments.classify) for name, embed in ways.items()}
    scores["TF-IDF"] = tfidf_precision(tokens, labels)
    times = speed(model, texts[1], tokens[1], arguments.pairs)
    rows = [{"": name} | found for name, found in scores.items()]
    print_table(as_table(rows))
    rows = [{"": name} | {k: format_spread(v, 2) for k, v in found.items()} for name, found in times.items()]
    report(as_table(rows), {"quality": scores, "speed": times}, arguments.json)
    print(f"Timed on the {len(tokens[1]):,} test posts, of {sum(map(len, tokens[1])):,} tokens.")


if __name__ == "__main__":
    main()
