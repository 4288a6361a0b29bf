"""The objective: list a centre word's targets, from negative sampling or the tree, in tiles."""

from typing import Any, NamedTuple

import numpy as np
from numpy import uint64

from embeddings.kernels.compiler import helper
from embeddings.kernels.learn.routines import scratch_stride
from embeddings.kernels.learn.rows import RowAddresses, address_of, borrow, locate, prefetch, prefetch_item
from embeddings.kernels.learn.sampling import AHEAD, Batch
from embeddings.kernels.learn.tile import POSITIVE, TARGETS

_CACHED_LEVELS = 11  # of the tree, whose 2,047 nodes are used too often to leave the caches


class Objective(NamedTuple):
    nodes: RowAddresses  # hierarchical softmax's
    row_bytes: int
    negative: int
    draws: int
    # Centre c's target k, from 1 on, is noise word c * draws + noise_offsets[k]. Filled up to whole
    # tiles, and empty without negative sampling.
    noise_offsets: np.ndarray
    path_starts: np.ndarray  # by word, into path_nodes; empty without hierarchical softmax
    path_nodes: np.ndarray
    path_labels: np.ndarray  # by word, a bit for each node of its path
    targets: np.ndarray  # int64 scratch: the addresses of targets, in whole tiles
    labels: np.ndarray  # int64 scratch: one for each of those tiles
    upcoming: np.ndarray  # int64 scratch
    spares: int  # the address of a scratch row of zeros, and of a tile's worth for frozen targets
    notepad: int


@helper(_nrt=False)
def list_targets(objective: Objective, batch: Batch, centre: int, tiles: int) -> int:
    """Add one centre's tiles to the `tiles` that are listed already, and return the new number."""
    if len(objective.noise_offsets):
        tiles = _list_noise(objective, batch, centre, tiles)
    if len(objective.path_starts):
        tiles = _list_path(objective, batch.words, centre, tiles)
    return tiles


@helper(_nrt=False)
def list_upcoming(objective: Objective, batch: Batch, centre: int, input_row: int) -> Any:
    """The address of a list of rows that a later centre needs for a routine to fetch.

    Of its noise only the first `draws` words are fresh: the others were in use a moment ago.
    """
    upcoming, draws = objective.upcoming, objective.draws
    upcoming[0], upcoming[1] = input_row, batch.output_rows[uint64(centre)] if draws else input_row
    upcoming[2] = input_row
    if draws:
        upcoming[2] = batch.noise_rows[uint64(centre * draws + objective.noise_offsets[1])]
    for k in range(1, draws):
        prefetch(
            batch.noise_rows[uint64(centre * draws + objective.noise_offsets[uint64(k + 1)])],
            objective.row_bytes,
        )
    return address_of(upcoming)


@helper(_nrt=False)
def tile_address(objective: Objective, tile: int) -> Any:
    return address_of(objective.targets) + tile * TARGETS * 8


@helper(_nrt=False)
def borrow_tile(objective: Objective, tile: int, lent: np.ndarray) -> Any:
    """The address of a tile of copies of frozen targets."""
    for k in range(TARGETS):
        spare = objective.spares + (k + 1) * scratch_stride(objective.row_bytes)
        lent[k] = borrow(objective.targets[uint64(tile * TARGETS + k)], spare, objective.row_bytes)
    return address_of(lent)


@helper(_nrt=False)
def _list_noise(objective: Objective, batch: Batch, centre: int, first_tile: int) -> int:
    targets, labels, offsets = objective.targets, objective.labels, objective.noise_offsets
    own, first, tile = batch.output_rows[uint64(centre)], centre * objective.draws, first_tile
    done = 0
    while done < len(offsets):
        counting = 0
        for k in range(TARGETS):
            other = batch.noise_rows[uint64(first + offsets[uint64(done + k)])]
            targets[uint64(tile * TARGETS + k)] = other
            counting |= (other != own) << k
        labels[uint64(tile)] = counting & ((1 << min(TARGETS, 1 + objective.negative - done)) - 1)
        done, tile = done + TARGETS, tile + 1
    targets[uint64(first_tile * TARGETS)] = own
    labels[uint64(first_tile)] |= 1 << POSITIVE | 1
    return tile


@helper(_nrt=False)
def _list_path(objective: Objective, words: np.ndarray, centre: int, tile: int) -> int:
    starts, nodes = objective.path_starts, objective.path_nodes
    word = words[uint64(centre)]
    _fetch_paths(objective, words, centre)
    positive, first, end = objective.path_labels[word], starts[word], starts[word + 1]
    while first < end:
        for k in range(TARGETS):  # the last node fills the last tile up, without counting again
            node = nodes[uint64(min(first + k, end - 1))]
            objective.targets[uint64(tile * TARGETS + k)] = locate(objective.nodes, node)
        counting = (1 << min(TARGETS, end - first)) - 1
        objective.labels[uint64(tile)] = (positive & counting) << POSITIVE | counting
        tile, positive, first = tile + 1, positive >> TARGETS, first + TARGETS
    return tile


@helper(_nrt=False)
def _fetch_paths(objective: Objective, words: np.ndarray, centre: int) -> None:
    """Where a later word's path is, then the path, and then the rows at its rarely used end."""
    starts, nodes = objective.path_starts, objective.path_nodes
    last = len(words) - 1
    far, near = words[uint64(min(centre + 3 * AHEAD, last))], words[uint64(min(centre + 2 * AHEAD, last))]
    prefetch_item(starts, far)
    prefetch_item(starts, far + 1)
    prefetch_item(objective.path_labels, far)
    prefetch_item(nodes, starts[uint64(near)])
    prefetch_item(nodes, starts[uint64(near + 1)] - 1)
    word = words[uint64(centre + AHEAD)]
    for step in range(starts[uint64(word)] + _CACHED_LEVELS, starts[uint64(word + 1)]):
        prefetch(locate(objective.nodes, nodes[uint64(step)]), objective.row_bytes)
