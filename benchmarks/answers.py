"""The figures of docs/benchmarks/answers.md."""

import collections
import json
import random
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.contenders import read_lines
from benchmarks.measure import in_turn, main, median, ratio, spread, timed
from embeddings import Corpus, KeyedVectors, Word2Vec, compare, load, to_gensim
from embeddings.errors import BlankDocumentWarning

TOPN, WINDOW = 10, 5
_TEXT_SETTINGS = {"sg": 1, "alpha": 0.05, "sample": 1e-4, "epochs": 10}
# gensim is given the settings that ours chooses for itself.
_LOG_SETTINGS = {"sg": 1, "window": WINDOW, "ns_exponent": 0, "sample": 0, "epochs": 20}
_PLANTED, _COUNTS = 5, (100, 1000)  # words of each kind, and how often a half has them
_THINNED_TO = 0.25


def texts(posts: Path, *, pairs=3):
    """Texts to vectors on 20 Newsgroups: how well they find posts of the same group, and how fast they come.

    The file has a post on each line, with its "text", its "label" and its "split", train or test. Skip-gram
    learns from the training posts, and each test post then searches among them.
    """
    warnings.simplefilter("ignore", BlankDocumentWarning)
    rows = list(map(json.loads, read_lines(posts)))
    splits = [[row for row in rows if row["split"] == split] for split in ("train", "test")]
    known, new = ([row["text"] for row in split] for split in splits)
    known_labels, new_labels = (np.array([row["label"] for row in split]) for split in splits)
    known_tokens, new_tokens = (list(Corpus.from_texts(each)) for each in (known, new))
    model = Word2Vec(Corpus.from_texts(known), **_TEXT_SETTINGS)
    uncounted = _keyed(model.wv.index_to_key, model.wv.vectors)
    ways = {
        "sif": model.embed,
        "sif, by rank": uncounted.embed,
        "mean": lambda each: model.embed(each, "mean"),
    }
    nearest = {
        name: _keyed(list(map(str, range(len(known)))), embed(known)).search(embed(new), TOPN)[0]
        for name, embed in ways.items()
    }
    for name, found in (nearest | {"TF-IDF": _nearest_by_tfidf(known_tokens, new_tokens)}).items():
        yield {"weighting": name, f"precision at {TOPN}": np.mean(known_labels[found] == new_labels[:, None])}
    yield from _embedding_speed(model, new, new_tokens, pairs)
    yield f"Timed on the {len(new):,} test posts, of {sum(map(len, new_tokens)):,} tokens."


def _keyed(keys, table):
    vectors = KeyedVectors(table.shape[1])
    vectors.add_vectors(keys, table)
    return vectors


def _nearest_by_tfidf(known_tokens, new_tokens):
    from sklearn.feature_extraction.text import TfidfVectorizer

    weigher = TfidfVectorizer(analyzer=list, sublinear_tf=True, dtype=np.float32)
    known, new = weigher.fit_transform(known_tokens).T.tocsr(), weigher.transform(new_tokens)
    blocks = ((new[start : start + 500] @ known).toarray() for start in range(0, new.shape[0], 500))
    return np.vstack([np.argpartition(-cosines, TOPN)[:, :TOPN] for cosines in blocks])


def _embedding_speed(model, strings, tokens, pairs):
    """gensim gets tokens ready made. By default it also scales each vector, so it is timed both ways."""
    peer = to_gensim(model.wv)

    def loop(documents, **settings):
        return [peer.get_mean_vector(words, **settings) for words in documents if words]

    some = [words for words in tokens[:100] if words]
    np.testing.assert_allclose(model.embed(some, "mean"), loop(some, pre_normalize=False), atol=1e-4)
    ours = {
        "token lists, mean": partial(model.embed, tokens, "mean"),
        "token lists, sif": partial(model.embed, tokens),
        "raw strings, sif": partial(model.embed, strings),
    }
    theirs = {
        "gensim": partial(loop, tokens),
        "it without scaling": partial(loop, tokens, pre_normalize=False),
    }
    runs = in_turn(pairs, {name: partial(_seconds, job) for name, job in (ours | theirs).items()})
    for name in ours:
        leads = {f"times as fast as {way}": ratio(runs[way], runs[name], "seconds") for way in theirs}
        yield {"input": name, "seconds": median(runs[name], "seconds")} | leads


def _seconds(job):
    return {"seconds": timed(job)[0]}


def recommending(path: Path, *, columns: list[str] = (), repeats=True, shuffle=False, seeds=3, workers=2):
    """The hit rate of held-out last items: ours by one command on the raw table, gensim's and popularity's.

    The file has a basket a line, or is a log in Parquet or CSV with --columns USER ITEM TIME. --shuffle is a
    control for baskets that are sorted by item. gensim's documents are prepared with pandas, and scored by a
    plain loop. That loop also scores our model, as a check on what the command reports.
    """
    from gensim.models import Word2Vec as GensimWord2Vec

    with tempfile.TemporaryDirectory() as folder:
        path, output = _shuffled(path, columns, Path(folder)) if shuffle else path, Path(folder, "model.emb")
        began, documents = time.perf_counter(), _read_documents(path, columns)
        training = [items[:-1] if len(items) > 1 else items for items in documents]
        preparing, popular = time.perf_counter() - began, _hits_of_popularity(training, documents, repeats)
        runs = {"popularity": [(popular, 0.0)], "embeddings": [], "gensim": []}
        for seed in range(1, seeds + 1):
            seconds, reported = timed(_train_by_command, path, columns, repeats, workers, seed, output)
            ours = _hits_of_model(load(output), documents, repeats)
            for name, found in (("score", ours), ("baseline", popular)):
                if abs(reported[name] - found.mean()) > 2 / len(found):  # rounding may move a tie
                    sys.exit(f"The command's {name} is {reported[name]}, and the loop's {found.mean()}.")
            runs["embeddings"].append((ours, seconds))
            seconds, theirs = timed(GensimWord2Vec, training, workers=workers, seed=seed, **_LOG_SETTINGS)
            runs["gensim"].append((_hits_of_model(theirs, documents, repeats), preparing + seconds))
    # The error of a difference is over documents, each averaged over the seeds.
    by_document = {name: np.mean([found for found, _ in each], axis=0) for name, each in runs.items()}
    for name, each in runs.items():
        lead = by_document["embeddings"] - by_document[name]
        yield {
            "recommender": name,
            "documents": len(lead),
            f"hit@{TOPN}": spread(found.mean() for found, _ in each),
            "ours less this": lead.mean(),
            "standard error": lead.std() / len(lead) ** 0.5,
            "seconds from the file": spread(seconds for _, seconds in each),
        }


def _train_by_command(path, columns, repeats, workers, seed, output):
    reading = ["--pretokenized"]
    if columns:
        user, item, moment = columns
        reading = [f"--group-by={user}", f"--text={item}", f"--order-by={moment}"]
    command = [sys.executable, "-m", "embeddings", "train", path, "-o", output, "--json", *reading]
    command += [f"--workers={workers}", f"--seed={seed}", f"--validate-every={_LOG_SETTINGS['epochs']}"]
    command += ["--validation=last-items" + "+repeats" * repeats]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["history"][-1]


def _read_log(path):
    import pandas as pd

    return pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path, dtype=str)


def _read_documents(path, columns):
    if not columns:
        return [line.split() for line in path.read_text("utf-8").splitlines()]
    user, item, moment = columns
    return _read_log(path).sort_values(moment, kind="stable").groupby(user)[item].agg(list).tolist()


def _shuffled(path, columns, folder):
    """A copy in which the items of one moment, or of one line, are in random order."""
    if columns:
        _read_log(path).sample(frac=1, random_state=0).to_parquet(copy := folder / "log.parquet", index=False)
        return copy
    draw = random.Random(0)
    lines = (" ".join(draw.sample(items, len(items))) + "\n" for items in _read_documents(path, None))
    (copy := folder / "lines.txt").write_text("".join(lines), "utf-8")
    return copy


def _hits(documents, keys, score, repeats):
    """For each document of two items or more, whether it is a hit. `score` takes the context's rows."""
    rows, found = {key: row for row, key in enumerate(keys)}, []
    for *earlier, last in (items for items in documents if len(items) > 1):
        known = [rows[item] for item in earlier if item in rows]
        scores = score(known[-WINDOW:]) if last in rows else None
        if scores is not None and not repeats:
            scores[known] = -np.inf
        found.append(scores is not None and (scores > scores[rows[last]]).sum() < TOPN)
    return np.array(found)


def _hits_of_model(model, documents, repeats):
    def score(context):
        return model.syn1neg @ model.wv.vectors[context].mean(axis=0) if context else None

    return _hits(documents, model.wv.index_to_key, score, repeats)


def _hits_of_popularity(training, documents, repeats):
    counts = collections.Counter(item for items in training for item in items)
    keys = [key for key, _ in counts.most_common()]
    return _hits(documents, keys, lambda _: -np.arange(len(keys), dtype=float), repeats)


def change(corpus: Path, *, seeds=3):
    """Whether compare() finds planted changes of meaning, and how much it flags where nothing changed.

    The corpus's documents are dealt at random into two halves, which are compared as they are, and again with
    changes planted in the second: some words take over other words' uses. Others only lose most of their
    uses, which is no change of meaning.
    """
    documents = [list(getattr(each, "words", each)) for each in Corpus(corpus)]
    for seed in range(seeds):
        yield _plant_and_compare(documents, seed)


def _plant_and_compare(documents, seed):
    luck = np.random.default_rng(seed)
    order = luck.permutation(len(documents))
    old, new = ([documents[n] for n in half] for half in np.array_split(order, 2))
    unchanged = compare(old, new, seed=seed)

    counts = [collections.Counter(word for words in half for word in words) for half in (old, new)]
    fitting = [word for word in counts[0] if all(_COUNTS[0] <= each[word] <= _COUNTS[1] for each in counts)]
    planted, donors, thinned = luck.choice(fitting, (3, _PLANTED), replace=False).tolist()
    swaps = {donor: (word, 1.0) for donor, word in zip(donors, planted, strict=True)}
    swaps |= {word: (word + "_", 1 - _THINNED_TO) for word in thinned}
    changed = [
        [swaps[word][0] if word in swaps and luck.random() < swaps[word][1] else word for word in words]
        for words in new
    ]
    found = compare(old, changed, seed=seed)
    ranks, flagged = {each.word: n for n, each in enumerate(found, 1)}, {each.word for each in found.flagged}
    return {
        "seed": seed,
        "words": len(unchanged),
        "flagged in halves": len(unchanged.flagged),
        "ranks of planted": " ".join(map(str, sorted(ranks[word] for word in planted))),
        "planted flagged": len(flagged & set(planted)),
        "thinned flagged": len(flagged & set(thinned)),
        "others flagged": len(flagged - {*planted, *thinned}),
    }


if __name__ == "__main__":
    main(texts, recommending, change)
