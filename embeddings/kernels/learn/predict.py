"""The objective: feed a centre word's targets, from negative sampling or the tree, to the tile."""

from typing import Any, NamedTuple

import numpy as np
from numpy import uint64

from embeddings.kernels.compiler import helper
from embeddings.kernels.learn.rows import Table, borrow, locate, prefetch
from embeddings.kernels.learn.tile import TARGETS

AHEAD = 3  # words between asking for a row and using it


class Objective(NamedTuple):
    outputs: Table  # negative sampling's
    nodes: Table  # hierarchical softmax's
    row_bytes: int
    # Centre c's negative k is noise[c * draws + noise_offsets[k]]. Empty without negative sampling.
    noise_offsets: np.ndarray
    draws: int
    path_starts: np.ndarray  # by word, into path_nodes; empty without hierarchical softmax
    path_nodes: np.ndarray
    path_labels: np.ndarray  # by word, a bit for each node of its path
    targets: np.ndarray  # int64 scratch: the addresses of one centre's targets, in whole tiles
    labels: np.ndarray  # int64 scratch: for each of those tiles, its positive and its active bits
    spares: int  # the address of a row of zeros, and of a tile's worth of rows for frozen targets
    notepad: int


@helper(_nrt=False)
def list_targets(objective: Objective, words: np.ndarray, noise: np.ndarray, centre: int) -> int:
    """Fill the objective's targets and labels for one centre, and return the number of tiles."""
    targets, labels, offsets = objective.targets, objective.labels, objective.noise_offsets
    word, upcoming = words[uint64(centre)], words[uint64(centre + AHEAD)]
    count = tiles = 0
    if len(offsets):
        outputs, first = objective.outputs, centre * objective.draws
        prefetch(locate(outputs, upcoming), objective.row_bytes)
        for k in range(objective.draws):  # the others were in use a moment ago
            fresh = noise[uint64(first + AHEAD * objective.draws + offsets[k])]
            prefetch(locate(outputs, fresh), objective.row_bytes)
        targets[0] = locate(outputs, word)
        count, place, positive, active = 1, 1, 1, 1
        for offset in offsets:
            if place == TARGETS:
                labels[uint64(tiles)] = positive << TARGETS | active
                tiles, place, positive, active = tiles + 1, 0, 0, 0
            other = noise[uint64(first + offset)]
            targets[uint64(count)] = locate(outputs, other)
            active |= (other != word) << place
            count, place = count + 1, place + 1
        labels[uint64(tiles)] = positive << TARGETS | active
        tiles += 1
    if len(objective.path_starts):
        starts, nodes = objective.path_starts, objective.path_nodes
        for step in range(max(starts[upcoming], starts[upcoming + 1] - TARGETS), starts[upcoming + 1]):
            prefetch(locate(objective.nodes, nodes[step]), objective.row_bytes)  # the rarely used end
        positive, end = objective.path_labels[word], starts[word + 1]
        for first in range(starts[word], end, TARGETS):
            for place in range(TARGETS):
                node = locate(objective.nodes, nodes[first + place]) if first + place < end else 0
                targets[uint64(tiles * TARGETS + place)] = node or objective.spares
            active = (1 << min(TARGETS, end - first)) - 1
            labels[uint64(tiles)] = (positive & active) << TARGETS | active
            tiles, positive = tiles + 1, positive >> TARGETS
    return tiles


@helper(_nrt=False)
def open_tile(objective: Objective, tile: int, lent: np.ndarray) -> tuple[Any, int, int]:
    """Where a tile's target addresses are, and its positive and active bits."""
    addresses = np.int64(objective.targets.ctypes.data) + tile * TARGETS * 8
    if objective.outputs.all_frozen:
        for k in range(TARGETS):
            spare = objective.spares + (k + 1) * padded(objective.row_bytes)
            lent[k] = borrow(objective.targets[uint64(tile * TARGETS + k)], spare, objective.row_bytes)
        addresses = np.int64(lent.ctypes.data)
    labels = objective.labels[uint64(tile)]
    return addresses, labels >> TARGETS, labels & ((1 << TARGETS) - 1)


@helper(_nrt=False)
def padded(row_bytes: int) -> int:
    return (row_bytes + 63) & -64
