"""The figures of docs/benchmarks/accelerate.md, which says what to install.

A task is what a library is asked to do, as its manual shows it. It takes the data folder, and returns the
work to time and the labels of its rows. Given a seed, the work returns a vector for each row.
"""

import contextlib
import logging
import statistics
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path
from unittest import mock

import networkx
import numpy as np
import scipy.sparse

from benchmarks.contenders import read_lines, standard_set
from benchmarks.measure import isolated, main, mean
from benchmarks.parity.tasks import accuracy, read_graph, read_posts, shuffled
from embeddings import EmbeddingsWarning, accelerate_gensim

TOLERANCE, LEAST_SPEEDUP = 0.01, 6
SIDES = {"gensim": contextlib.nullcontext, "accelerated": accelerate_gensim}
_NODES, _GROUPS = 1000, 8


def tasks(data: Path, *, only: list[str] = ("",), seeds=2):
    """Unedited libraries, without and with accelerate_gensim(). It fails if one learns worse with it.

    The data is the parity benchmark's folder. --only runs the tasks whose names hold one of these texts.
    """
    worse = []
    for name in [name for name in TASKS if any(text in name for text in only)]:
        work, labels = TASKS[name](data)
        _clocked(partial(work, 0), "accelerated")  # we, PecanPy and UMAP all compile on first use
        runs = {side: [] for side in SIDES}
        for seed in range(1, seeds + 1):
            for side in SIDES:
                vectors, seconds = _clocked(partial(work, seed), side)
                runs[side].append({"quality": accuracy(vectors, labels)} | seconds)
        yield _summary(name, runs)
        theirs, ours = ([run["quality"] for run in runs[side]] for side in SIDES)
        if statistics.mean(theirs) - statistics.mean(ours) > TOLERANCE + max(np.ptp(theirs), np.ptp(ours)):
            worse.append(name)
    if worse:
        sys.exit(f"These learn worse when accelerated: {', '.join(worse)}")


def whole_call(corpus: Path):
    """One call of gensim's Word2Vec(sentences, sg=1), without and with accelerate_gensim().

    The corpus has 5 million words or more, and a sentence a line. Quality is WordSim's.
    """
    runs = {side: [isolated(train_word2vec, corpus, side)] for side in SIDES}
    speedup = mean(runs["gensim"], "whole") / mean(runs["accelerated"], "whole")
    yield _summary("Word2Vec", runs) | {"times as fast": speedup}
    if speedup < LEAST_SPEEDUP:
        sys.exit(f"The target is {LEAST_SPEEDUP} times as fast.")


def train_word2vec(path, side):
    """In a new process, so that loading our kernels counts."""
    from gensim.models import Word2Vec

    sentences = [line.split() for line in read_lines(path)]
    model, seconds = _clocked(lambda: Word2Vec(sentences, sg=1), side)
    return seconds | {"quality": model.wv.evaluate_word_pairs(standard_set("wordsim353.tsv"))[1][0]}


def _summary(name, runs):
    row = {"gensim -> accelerated": name, "runs": runs}
    for figure in ("quality", "whole", "train", "whole_cpu", "train_cpu"):
        row[figure] = " -> ".join(f"{mean(runs[side], figure):.3f}" for side in SIDES)
    return row


def _clocks():
    return np.array([time.perf_counter(), time.process_time()])


def _clocked(work, side):
    """The result, and the seconds by the clock and on the processors: in all, and within gensim's train()."""
    from gensim.models import Word2Vec

    train, training = Word2Vec.train, np.zeros(2)

    def timed_train(*args, **kwargs):
        began = _clocks()
        counts = train(*args, **kwargs)
        training[:] += _clocks() - began
        return counts

    with mock.patch.object(Word2Vec, "train", timed_train), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.simplefilter("error", EmbeddingsWarning)  # work that is left to gensim would prove nothing
        began = _clocks()
        with SIDES[side]():
            result = work()
        seconds = [*(_clocks() - began), *training]
    return result, dict(zip(("whole", "whole_cpu", "train", "train_cpu"), seconds, strict=True))


def node2vec(_):
    from node2vec import Node2Vec

    graph, labels = _communities()

    def work(seed):
        model = Node2Vec(graph, walk_length=30, num_walks=5, quiet=True, seed=seed).fit(seed=seed)
        return model.wv[list(map(str, graph))]

    return work, labels


def pecanpy(data):
    sys.modules.setdefault("nptyping", mock.MagicMock())  # only annotations use it, and it fails on NumPy 2
    from pecanpy.pecanpy import FirstOrderUnweighted

    edges, labels = read_graph(data, "blogcatalog")
    graph = FirstOrderUnweighted(workers=2)
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "edges")).write_text("".join(f"{one}\t{other}\n" for one, other in edges))
        graph.read_edg(str(path), weighted=False, directed=False)

    def work(seed):
        graph.random_state = seed
        return graph.embed(num_walks=2, walk_length=40)

    return work, [labels[node] for node in graph.nodes]


def of_nodes(name, _, attributed=False, **settings):
    graph, labels = _communities()
    random = np.random.default_rng(0)
    is_typical = np.arange(200) % _GROUPS == np.array(labels)
    features = scipy.sparse.coo_matrix(random.random(is_typical.shape) < np.where(is_typical, 0.15, 0.03))
    given = (graph, features) if attributed else (graph,)
    return lambda seed: _fitted(name, seed, settings, *given).get_embedding()[: len(graph)], labels


def role2vec(data):
    edges, labels = read_graph(data, "airports")
    names = shuffled(sorted({name for edge in edges for name in edge}))  # their order shows their labels
    graph, answers = networkx.empty_graph(len(names)), [labels[name] for name in names]
    graph.add_edges_from(tuple(map(names.index, edge)) for edge in edges)
    return lambda seed: _fitted("Role2Vec", seed, {}, graph).get_embedding(), answers


def of_graphs(name, _):
    """Three kinds of random graph. Half of the rows are trained, and half inferred."""
    kinds = (
        partial(networkx.gnm_random_graph, 30, 60),
        partial(networkx.watts_strogatz_graph, 30, 4, 0.5),
        partial(networkx.barabasi_albert_graph, 30, 2),
    )
    graphs = [kinds[number % 3](seed=number) for number in range(600)]

    def work(seed):
        model = _fitted(name, seed, {}, graphs[:300])
        return np.concatenate([model.get_embedding(), model.infer(graphs[300:])])

    return work, [[number % 3] for number in range(600)]


def top2vec(data):
    from top2vec import Top2Vec

    groups = sorted({post["label"] for post in read_posts(data)})[::4]
    by_group = ([post for post in read_posts(data) if post["label"] == group][:120] for group in groups)
    posts = shuffled([post for group in by_group for post in group])
    texts = [post["text"] for post in posts]

    def work(_):  # it takes no seed
        return Top2Vec(texts, embedding_model="doc2vec", min_count=10, verbose=False).document_vectors

    return work, [[post["label"]] for post in posts]


def spec2vec(_):
    """Made-up spectra, of which a fifth of the peaks are typical of their family."""
    from matchms import Spectrum
    from spec2vec import SpectrumDocument, calc_vector
    from spec2vec.model_building import train_new_word2vec_model

    logging.getLogger("matchms").setLevel(logging.ERROR)
    random, families, documents = np.random.default_rng(0), np.arange(1000) % 20, []
    typical = random.integers(2000, size=(20, 60))
    for family in families:
        peaks = np.union1d(random.choice(typical[family], 8), random.integers(2000, size=32))
        documents.append(SpectrumDocument(Spectrum(50 + peaks / 4, random.random(len(peaks)))))

    def work(seed):
        model = train_new_word2vec_model(documents, iterations=15, progress_logger=False, seed=seed)
        return np.array([calc_vector(model, document) for document in documents])

    return work, families[:, None]


def _communities():
    """A node has about five links within its group, and four beyond."""
    size = _NODES // _GROUPS
    graph = networkx.planted_partition_graph(_GROUPS, size, 5 / size, 4 / (_NODES - size), seed=0)
    # gensim trains in the order of the nodes, so that order must not give the groups away.
    order = np.random.default_rng(0).permutation(_NODES).tolist()
    shuffled = networkx.cycle_graph(_NODES)  # leaves no node alone
    shuffled.add_edges_from((order[one], order[other]) for one, other in graph.edges)
    return shuffled, (np.argsort(order) // size)[:, None]


def _fitted(name, seed, settings, *given):
    import karateclub

    model = getattr(karateclub, name)(seed=seed, **settings)
    model.fit(*(each.copy() for each in given))
    return model


_SHORT = {"walk_number": 5, "walk_length": 30}
TASKS = {
    "node2vec": node2vec,
    "PecanPy": pecanpy,
    **{
        f"karateclub {name}": partial(of_nodes, name, **settings)
        for name, settings in {
            "DeepWalk": _SHORT,
            "Node2Vec": {"walk_number": 1, "walk_length": 20},
            "Walklets": _SHORT,
            "Diff2Vec": {"diffusion_number": 2, "diffusion_cover": 15},
            "ASNE": {"attributed": True},
            "SINE": {"attributed": True, "walk_number": 2, "walk_length": 30},
            "AE": {"attributed": True, "walk_number": 1, "walk_length": 20},
            "MUSAE": {"attributed": True, "walk_number": 1, "walk_length": 20},
        }.items()
    },
    "karateclub Role2Vec": role2vec,
    "karateclub Graph2Vec": partial(of_graphs, "Graph2Vec"),
    "karateclub GL2Vec": partial(of_graphs, "GL2Vec"),
    "Top2Vec": top2vec,
    "spec2vec": spec2vec,
}


if __name__ == "__main__":
    main(tasks, whole_call)
