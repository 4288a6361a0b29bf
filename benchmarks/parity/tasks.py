"""Corpora with a known answer, for the parity benchmark. Each returns a `Task`, the same on every call."""

import itertools
import json
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from benchmarks.contenders import read_lines

FILLER = "filler"
_GROUPS, _MEMBERS = 20, 10


class Task(NamedTuple):
    sentences: list[list[str]]  # a document model tags each with its number
    score: Callable  # of a model of either library, from 0 to 1


def planted(sentences, length, dominant=0.0, repeats=1, loyalty=0.9):
    """Groups of words. A token keeps to its sentence's group with the chance `loyalty`.

    A share `dominant` of the tokens is one meaningless word, and each token comes `repeats` times in a row.
    """
    random, shape, words = np.random.default_rng(0), (sentences, length), _GROUPS * _MEMBERS
    own = random.integers(_GROUPS, size=(sentences, 1))
    groups = np.where(random.random(shape) < loyalty, own, random.integers(_GROUPS, size=shape))
    tokens = groups * _MEMBERS + random.integers(_MEMBERS, size=shape)
    tokens[random.random(shape) < dominant] = words
    names = [f"{zlib.crc32(bytes([word])):x}" for word in range(words)]  # spelling gives no group away

    def score(model):
        if hasattr(model, "dv"):
            return _purity(model.dv.vectors, own[:, 0])
        return _purity(model.wv[names], np.arange(words) // _MEMBERS)

    return Task(np.array([*names, FILLER], object)[np.repeat(tokens, repeats, 1)].tolist(), score)


def communities(nodes, groups, walks, length):
    """Walks on a graph in which a node has about six links within its group, and one beyond."""
    random, labels = np.random.default_rng(0), np.arange(nodes) % groups
    chances = np.where(labels[:, None] == labels, 6 * groups / nodes, 1 / nodes)
    edges = np.argwhere(np.triu(random.random(chances.shape) < chances, 1)).tolist()
    return _node_task(edges, dict(enumerate(labels[:, None])), walks, length)


def karate(walks, length):
    import networkx

    club = networkx.karate_club_graph()
    return _node_task(club.edges, {node: [side] for node, side in club.nodes(data="club")}, walks, length)


def graph(data, name, walks, length, groups=None):
    """With `groups`, only the nodes that have one of so many of the commonest labels."""
    edges, labels = read_graph(data, name)
    common = dict(Counter(itertools.chain(*labels.values())).most_common(groups))
    labels = {node: kept for node, own in labels.items() if (kept := [x for x in own if x in common])}
    return _node_task([edge for edge in edges if labels.keys() >= set(edge)], labels, walks, length)


def roles(data, name, walks, length):
    """As Role2Vec's: a node's document is the structural features of itself and its neighbours in walks."""
    edges, labels = read_graph(data, name)
    links = _links(edges)
    features = {node: [str(len(others))] for node, others in links.items()}
    for _ in range(2):  # Weisfeiler and Lehman's relabelling
        seen = {n: [features[n][-1], *sorted(features[other][-1] for other in links[n])] for n in links}
        for node in links:
            features[node].append(f"{zlib.crc32(' '.join(seen[node]).encode()):x}")
    documents = {node: [] for node in links}
    for walk in _walk(links, walks, length):
        for node, following in itertools.pairwise(walk):
            documents[node] += 2 * features[node] + features[following]
            documents[following] += features[node]
    nodes = shuffled(list(links))
    return _document_task([documents[node] for node in nodes], [labels[node] for node in nodes])


def posts(data, groups, each):
    return _document_task(*zip(*_some_posts(data, groups, each), strict=True))


def snippets(data, groups, each):
    """Short texts: ten words from the middle of each post."""
    rows = _some_posts(data, groups, each)
    return _document_task([words[len(words) // 2 :][:10] for words, _ in rows], [label for _, label in rows])


def language(data, code):
    """Paragraphs, five from each article. Scripts without spaces are split into characters."""
    lines = read_lines(data / "languages" / f"{code}.txt.xz")
    pattern = r"\S" if code in ("zh", "th") else r'[^\s.,;:!?()"«»।]+'
    numbers = shuffled(range(len(lines)))
    paragraphs = [re.findall(pattern, lines[number].lower()) for number in numbers]
    return _document_task(paragraphs, [[number // 5] for number in numbers])


def wikipedia(data, paragraphs):
    """The share of other second halves that an unseen paragraph's first half ranks under its own.

    A second half loses the words of its first, which untrained vectors would match too.
    """
    lines = [line.split() for line in read_lines(data / "wiki17m.txt.xz", 4 * paragraphs)]
    lines = shuffled(lines)
    unseen = [words for words in lines[paragraphs:] if len(words) >= 40][:2000]
    firsts, seconds = zip(*((w[: len(w) // 2], w[len(w) // 2 :]) for w in unseen), strict=True)
    seconds = [sorted(set(second) - set(first)) for first, second in zip(firsts, seconds, strict=True)]

    def score(model):
        cosines = _directions(_means(model.wv, firsts)) @ _directions(_means(model.wv, seconds)).T
        return np.mean(cosines < cosines.diagonal()[:, None])

    return Task(lines[:paragraphs], score)


def baskets(data):
    """The share of the other products that the rest of an unseen basket ranks under the missing one."""
    lines = shuffled([line.split() for line in read_lines(data / "groceries.txt")])
    seen, unseen = lines[2000:], [basket for basket in lines[:2000] if len(basket) > 1]

    def score(model):
        rows = model.wv.key_to_index
        cases = [(item, set(basket) - {item}) for basket in unseen for item in basket if item in rows]
        fits = _means(model.wv, [sorted(rest) for _, rest in cases]) @ model.syn1neg.T
        return np.mean(fits < fits[np.arange(len(cases)), [rows[item] for item, _ in cases]][:, None])

    return Task(seen, score)


def _node_task(edges, labels, walks, length):
    links = _links(edges)
    sentences = [list(map(str, walk)) for walk in _walk(links, walks, length)]
    keys, answers = list(map(str, links)), [labels[node] for node in links]
    return Task(sentences, lambda model: accuracy(model.wv[keys], answers))


def _document_task(documents, labels):
    def score(model):
        return accuracy(model.dv.vectors if hasattr(model, "dv") else _means(model.wv, documents), labels)

    return Task(list(documents), score)


def _links(edges):
    links = defaultdict(list)
    for one, other in edges:
        links[one].append(other)
        links[other].append(one)
    return dict(links)


def _walk(links, walks, length):
    random = np.random.default_rng(0)
    for node in shuffled(list(links) * walks):
        walk = [node]
        for luck in random.random(length - 1).tolist():
            others = links[walk[-1]]
            walk.append(others[int(luck * len(others))])
        yield walk


def shuffled(items):
    """gensim trains in the order given, so its vectors would show a label by which the input was sorted."""
    return [items[place] for place in np.random.default_rng(0).permutation(len(items))]


def words_of(text):
    return re.findall(r"[a-z]{2,15}", text.lower())


@cache
def read_posts(data):
    return list(map(json.loads, read_lines(data / "20news.jsonl.xz")))


def _some_posts(data, groups, each):
    """The words of each, and a list of its one label."""
    chosen = sorted({post["label"] for post in read_posts(data)})[:: 20 // groups]
    by_group = ([post for post in read_posts(data) if post["label"] == label] for label in chosen)
    return shuffled(
        [(words_of(post["text"]), [post["label"]]) for group in by_group for post in group[:each]]
    )


def read_graph(data, name):
    """Its edges, and each node's list of labels."""
    edges, labelled = (
        [line.split() for line in read_lines(next((data / "graphs").glob(f"{name}.{part}*")))]
        for part in ("edges", "labels")
    )
    labels = defaultdict(list)
    for node, label in labelled:
        labels[node].append(label)
    return edges, labels


def _means(vectors, texts):
    rows = vectors.key_to_index
    known = ([rows[word] for word in words if word in rows] for words in texts)
    return np.array([vectors.vectors[some].sum(axis=0) / max(1, len(some)) for some in known])


def _directions(vectors, centred=True):
    vectors = np.array(vectors, np.float64) - centred * np.mean(vectors, axis=0)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-30)


def _purity(vectors, groups):
    """The share of each row's three nearest neighbours that are of its group."""
    unit = _directions(vectors, centred=False)
    cosines = unit @ unit.T - 3 * np.eye(len(unit))
    return np.mean(groups[np.argpartition(-cosines, 3)[:, :3]] == groups[:, None])


def accuracy(vectors, labels):
    """How often a ridge classifier, fitted on all the other rows, gives a row one of its own labels."""
    classes = sorted({label for own in labels for label in own})
    truth = np.array([[label in own for label in classes] for own in labels], np.float64)
    rows = _directions(vectors)
    solved = np.linalg.solve(rows.T @ rows + np.eye(rows.shape[1]), rows.T)
    leverage = np.einsum("ij,ji->i", rows, solved)[:, None] + 1 / len(rows)
    errors = truth - truth.mean(axis=0) - rows @ (solved @ truth)
    guesses = (truth - errors / (1 - leverage)).argmax(axis=1)
    return truth[np.arange(len(truth)), guesses].mean()
