"""The Huffman tree of hierarchical softmax."""

from typing import NamedTuple

import numpy as np

from embeddings._messages import setting
from embeddings.corpus.arrays import gather_lists
from embeddings.errors import InputError

LONGEST_PATH = 63  # a path's labels are the bits of one int64


class Tree(NamedTuple):
    """Each word's path from the root. Nodes are rows of the model's `syn1`, the most used first."""

    starts: np.ndarray  # int64, by word, with a last entry for the end
    nodes: np.ndarray  # int32
    labels: np.ndarray  # int64, by word: bit i is set where the sigmoid at node i should give 1


def build_tree(counts: np.ndarray) -> Tree:
    words = len(counts)
    parents, labels = _join_lightest(np.maximum(counts, 1))
    root = 2 * words - 2
    # Climb from all leaves at once: once to measure the paths, and once to write them from the end.
    depths, places = np.zeros(words, np.int64), np.arange(words)
    while (climbing := places != root).any():
        depths += climbing
        places = parents[places]
    if depths.max(initial=0) > LONGEST_PATH:
        raise _too_uneven()
    starts = np.concatenate([[0], np.cumsum(depths)])
    tree = Tree(starts, np.zeros(starts[-1], np.int32), np.zeros(words, np.int64))
    places = np.arange(words)
    while len(climbers := np.flatnonzero(depths)):
        depths[climbers] -= 1
        tree.labels[climbers] |= labels[places[climbers]] << depths[climbers]
        places = parents[places]
        tree.nodes[starts[climbers] + depths[climbers]] = root - places[climbers]
    return tree


def graft(tree: Tree, counts: np.ndarray) -> Tree:
    """Give paths to the words of `counts` that come after those of `tree`, keeping every trained node.

    One old word's leaf becomes a node, which chooses between that word and a tree of the new ones. It is the
    leaf that adds the fewest steps to all the words' uses, so the tree stays shallow over many updates.
    """
    old = len(tree.labels)
    if len(counts) == old:
        return tree
    branch, depths = build_tree(counts[old:]), np.diff(tree.starts)
    has_room = depths + 1 + np.diff(branch.starts).max() <= LONGEST_PATH
    if not has_room.any():
        raise _too_uneven()
    leaf = np.where(has_room, counts[:old] + depths * counts[old:].sum(), np.inf).argmin()
    depth, end, fork = depths[leaf], tree.starts[leaf + 1], old - 1
    trunk = np.append(tree.nodes[end - depth : end], fork)
    new_nodes = np.insert(
        branch.nodes + old, np.repeat(branch.starts[:-1], len(trunk)), np.tile(trunk, len(branch.labels))
    )
    nodes = np.concatenate([np.insert(tree.nodes, end, fork), new_nodes])
    labels = np.concatenate([tree.labels, tree.labels[leaf] | branch.labels << len(trunk)])
    depths = np.concatenate([depths, np.diff(branch.starts) + len(trunk)])
    depths[leaf] += 1
    labels[leaf] |= 1 << depth
    return Tree(np.append(0, np.cumsum(depths)), nodes.astype(np.int32), labels)


def reordered(tree: Tree, former_rows: np.ndarray) -> Tree:
    """For the same words in another order."""
    nodes, starts = gather_lists(tree.nodes, tree.starts, former_rows)
    return Tree(starts, nodes, tree.labels[former_rows])


def _too_uneven() -> InputError:
    return InputError(
        f"The word counts are too uneven for {setting('hs', 1)}. Use negative sampling instead."
    )


def _join_lightest(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each leaf's and then each inner node's parent and label. The root is its own parent."""
    words = len(counts)
    leaves = np.argsort(-counts, kind="stable")[::-1].tolist()  # ties as in word2vec and fastText
    weights = counts.tolist()
    parents, labels = [2 * words - 2] * (2 * words - 1), [0] * (2 * words - 1)
    leaf, inner = 0, words  # inner nodes are made in order of weight, so two queues do for a heap
    for parent in range(words, 2 * words - 1):
        weight = 0
        for label in (1, 0):
            if leaf < words and (inner == parent or weights[leaves[leaf]] < weights[inner]):
                child, leaf = leaves[leaf], leaf + 1
            else:
                child, inner = inner, inner + 1
            parents[child], labels[child] = parent, label
            weight += weights[child]
        weights.append(weight)
    return np.array(parents), np.array(labels, np.int64)
