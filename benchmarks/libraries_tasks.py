"""What each library is asked to do, as its manual shows it.

A task takes the data folder, and returns the work to time and the labels of its rows. Given a seed, the work
returns a vector for each row.
"""

import logging
import sys
import tempfile
from functools import partial
from pathlib import Path
from unittest import mock

import networkx
import numpy as np
import scipy.sparse

from benchmarks.parity_tasks import _read_graph, _read_posts, _shuffled

_NODES, _GROUPS = 1000, 8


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

    edges, labels = _read_graph(data, "blogcatalog")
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
    edges, labels = _read_graph(data, "airports")
    names = _shuffled(sorted({name for edge in edges for name in edge}))  # their order shows their labels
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

    groups = sorted({post["label"] for post in _read_posts(data)})[::4]
    by_group = ([post for post in _read_posts(data) if post["label"] == group][:120] for group in groups)
    posts = _shuffled([post for group in by_group for post in group])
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
