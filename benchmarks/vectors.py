"""The figures of docs/benchmarks/vectors.md."""

import statistics
import tempfile
from pathlib import Path

import numpy as np

import embeddings
from benchmarks.contenders import OURS, beside_gensim, classes_of, load_vectors, new_model, standard_set
from benchmarks.measure import isolated, main, median, ratio, status_mb, timed

_TYPES = ("float32", "float16", "int8")
_SMALL_TABLE, _ANALOGY_WORDS = 10_000, 30_000


def speed(model: Path, *, pairs=3):
    """Loading and querying the vectors of a model or vector file, beside gensim."""
    vectors = load_vectors(model)
    with tempfile.TemporaryDirectory() as folder:
        vectors.save_word2vec_format(f"{folder}/vectors.bin", binary=True)
        # gensim writes the text, so that the file is no easier for us than those that users have.
        peer = classes_of("gensim").KeyedVectors.load_word2vec_format(f"{folder}/vectors.bin", binary=True)
        peer.save_word2vec_format(f"{folder}/vectors.txt")
        embeddings.load(f"{folder}/vectors.txt").most_similar(0)  # fills the compile cache
        sides = list(beside_gensim(pairs, load_and_query, folder))
        vectors.save(f"{folder}/vectors.emb")
        mapping, _ = timed(embeddings.load, f"{folder}/vectors.emb", mmap="r")
    ours, theirs = ([run["seconds"] for run in runs] for runs in sides)
    for task in ours[0]:
        yield {
            "task": task,
            "ours, ms": 1e3 * median(ours, task),
            "gensim, ms": 1e3 * median(theirs, task),
            "times as fast": ratio(theirs, ours, task),
        }
    difference = np.abs(np.subtract(*(runs[0]["answers"] for runs in sides))).max()
    yield {
        "vectors": len(vectors),
        "size": vectors.vector_size,
        "mapping them, ms": 1e3 * mapping,
        "largest difference from gensim": float(difference),
    }


def load_and_query(library, folder, queries=500):
    """Seconds for each task, and the answers. Imports are not timed, for either side."""
    load, seconds = classes_of(library).KeyedVectors.load_word2vec_format, {}
    seconds["load text, first call in a process"], vectors = timed(load, f"{folder}/vectors.txt")
    seconds["load text, later calls"], _ = timed(load, f"{folder}/vectors.txt")
    seconds["load binary"], _ = timed(load, f"{folder}/vectors.bin", binary=True)
    words = vectors.index_to_key[:: max(1, len(vectors) // queries)][:queries]
    vectors.most_similar(words[0])
    total, neighbours = timed(lambda: [vectors.most_similar(word) for word in words])
    seconds["most_similar"] = total / len(words)
    total, _ = timed(lambda: [vectors.most_similar(word, restrict_vocab=_SMALL_TABLE) for word in words])
    seconds[f"most_similar, first {_SMALL_TABLE:,} words"] = total / len(words)
    seconds[f"analogies, first {_ANALOGY_WORDS:,} words"], (accuracy, _) = timed(
        vectors.evaluate_word_analogies, standard_set("questions-words.txt"), _ANALOGY_WORDS
    )
    pearson, spearman, _ = vectors.evaluate_word_pairs(standard_set("wordsim353.tsv"))
    cosines = [score for found in neighbours for _, score in found]
    return {"seconds": seconds, "answers": [accuracy, pearson[0], spearman[0], *cosines]}


def small_files(models: list[Path] = (), *, rows=500_000, size=300):
    """What float16 and int8 files lose and save, beside float32.

    Quality is measured on English models or vector files, and memory and speed on so many random rows.
    """
    for model in models:
        vectors, nearest = load_vectors(model), {}
        words = vectors.index_to_key[:: max(1, len(vectors) // 2000)]  # of every frequency
        for dtype, path, small in _saved_as_each_type(vectors):
            questions = standard_set("questions-words.txt")
            nearest[dtype], _ = small.search(words, 10, "cpu")
            yield {
                "vectors": model.name,
                "type": dtype,
                "file, MB": path.stat().st_size / 1e6,
                "analogies": small.evaluate_word_analogies(questions, _ANALOGY_WORDS, device="cpu")[0],
                "top ten kept": (nearest[dtype][:, :, None] == nearest["float32"][:, None])
                .any(axis=2)
                .mean(),
            }
    if not rows:
        return
    vectors = embeddings.KeyedVectors(size)
    table = np.random.default_rng(0).standard_normal((rows, size), np.float32)
    vectors.add_vectors([f"w{row}" for row in range(rows)], table)
    for dtype, path, small in _saved_as_each_type(vectors):
        small.most_similar(0, restrict_vocab=100)  # fills the compile cache
        run = isolated(query_mapped, path)
        yield {
            "random rows": rows,
            "type": dtype,
            "file, MB": path.stat().st_size / 1e6,
            "peak, MB": run["peak_mb"],
            "private, added by queries": max((run["peak_private_mb"] or 0) - run["before"], 0),
            "most_similar, ms": 1e3 * run["query"],
            "search of 100, ms": 1e3 * run["search"],
        }


def _saved_as_each_type(vectors):
    with tempfile.TemporaryDirectory() as folder:
        for dtype in _TYPES:
            vectors.save(path := Path(folder, f"{dtype}.emb"), dtype=dtype)
            yield dtype, path, embeddings.load(path, mmap="r")


def query_mapped(path):
    """The keys and the compiler take as much memory for every type, and are set apart."""
    vectors = embeddings.load(path, mmap="r")
    vectors.most_similar(0, restrict_vocab=100)
    before = status_mb("RssAnon")
    vectors.most_similar(0)  # brings the file's pages in
    query = statistics.median(timed(vectors.most_similar, row)[0] for row in range(20))
    search, _ = timed(vectors.search, vectors.index_to_key[:100], device="cpu")
    return {"before": before, "query": query, "search": search}


def subword_files(corpus: Path):
    """What storing a subword model takes, beside gensim. Both train on the same tokens of a raw text."""
    sentences = list(embeddings.Corpus(corpus))
    for library in (OURS, "gensim"):
        yield {"library": library} | isolated(store_subwords, library, sentences)["figures"]


def store_subwords(library, sentences):
    model = new_model(library, "subwords", sentences=sentences, workers=2)
    words = sorted({word for sentence in sentences for word in sentence})
    words += [word[::-1] for word in words]
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := f"{folder}/model")  # loads compiled code
        saving, _ = timed(model.save, path)
        loading, loaded = timed(type(model).load, path)
        size = sum(file.stat().st_size for file in Path(folder).iterdir())
    loaded.wv[words[-1]]
    looking_up, found = timed(lambda: [loaded.wv[word] for word in words])
    figures = {
        "words": len(model.wv),
        "file, MB": size / 1e6,
        "save, s": saving,
        "load, s": loading,
        "look-up, us": 1e6 * looking_up / len(words),
        "same vectors": np.array_equal(found, [model.wv[word] for word in words]),
    }
    return {"figures": figures}


if __name__ == "__main__":
    main(speed, small_files, subword_files)
