"""A classifier's file, laid out for the kernels."""

import numpy as np

from embeddings._system import require_memory
from embeddings.io.vector_files import fasttext_bin
from embeddings.io.vector_files.fasttext_bin import FastTextHead
from embeddings.io.vector_files.fasttext_classifier import ClassifierFile, input_count, matrix_rows
from embeddings.kernels.fasttext.labels import SIGMOIDS, SOFTMAX, TREE, LabelLayer
from embeddings.kernels.fasttext.predict import Weights
from embeddings.kernels.fasttext.tokens import PADDING, Dictionary, fill_slots
from embeddings.training.tables import zeros
from embeddings.training.windows.tree import build_tree

_KINDS = {
    fasttext_bin.SOFTMAX: SOFTMAX,
    fasttext_bin.HIERARCHICAL_SOFTMAX: TREE,
    fasttext_bin.NEGATIVE_SAMPLING: SIGMOIDS,
    fasttext_bin.ONE_VS_ALL: SIGMOIDS,
}
_MOST_GROWTH = 64  # of a quantized matrix when it is decoded. This allows for -dsub 16.
_BLOCK_NUMBERS = 1 << 18


def empty_slots(count: int) -> np.ndarray:
    """A hash table's rows, none of which lies across two cache lines."""
    return zeros(count, 8).view(np.int64)


def dictionary_of(head: FastTextHead) -> Dictionary:
    settings, spellings = head.settings, b"".join(head.entries) + PADDING
    starts = np.cumsum([0, *map(len, head.entries)], dtype=np.int64)
    slots = empty_slots(1 << (2 * len(head.entries)).bit_length())
    fill_slots(slots, spellings, starts)
    has_ngrams = input_count(head) > head.word_count
    return Dictionary(
        slots,
        spellings,
        starts,
        *_kept_buckets(head),
        word_count=head.word_count,
        bucket=settings.bucket,
        reciprocal=np.uint64((2**64 - 1) // max(1, settings.bucket)),
        min_n=settings.min_n,
        max_n=settings.max_n if has_ngrams and settings.max_n >= settings.min_n else 0,
        word_ngrams=max(1, settings.word_ngrams) if has_ngrams else 1,
    )


def output_layer_of(model: ClassifierFile) -> LabelLayer:
    head, outputs, kind = model.head, model.outputs, _KINDS[model.head.settings.loss]
    rows = slice(head.label_count - (kind == TREE))
    norms = np.ones(rows.stop, np.float32)
    if isinstance(outputs, np.ndarray):
        weights = outputs[rows]
    else:  # kept apart, since fastText applies the norm last
        weights = np.ascontiguousarray(outputs.directions.decoded(rows))
        norms = norms if outputs.norms is None else outputs.norms.decoded(rows).reshape(-1)
    children = _children(head.counts[head.word_count :]) if kind == TREE else np.empty((0, 2), np.int64)
    return LabelLayer(kind, weights, norms, children)


def weights_of(model: ClassifierFile, layer: LabelLayer, name: str) -> Weights | None:
    """None where the table would be out of all proportion to the file.

    A text's logits are linear in its rows. So with few labels, the output layer is multiplied into the
    input matrix once, and a text then sums rows that are a few numbers long.
    """
    inputs, count, size = model.inputs, input_count(model.head), model.head.settings.size
    is_logits = 0 < 2 * len(layer.weights) <= size
    if isinstance(inputs, np.ndarray) and not is_logits:
        return Weights(inputs, False, layer)
    width = len(layer.weights) if is_logits else size
    if 4 * count * width > _MOST_GROWTH * inputs.nbytes:
        return None
    require_memory(4 * count * width, f"The table for scoring with {name}", "Quantize it with -cutoff.")
    table, step = zeros(count, width), max(1, _BLOCK_NUMBERS // size)
    with np.errstate(all="ignore"):  # an overflow is reported with the first text that meets it
        projection = np.ascontiguousarray((layer.weights * layer.norms[:, None]).T)
        for start in range(0, count, step):
            rows = matrix_rows(inputs, block := slice(start, start + step))
            table[block] = rows @ projection if is_logits else rows
    return Weights(table, is_logits, layer)


def _kept_buckets(head: FastTextHead) -> tuple[np.ndarray, np.ndarray]:
    if head.kept is None:
        return np.empty(0, np.uint64), np.empty(0, np.uint32)
    buckets, rows = head.kept[np.argsort(head.kept[:, 0])].astype(np.int64).T
    groups = np.zeros(head.settings.bucket // 32 + 1, np.int64)
    # A group without a kept bucket needs no count, since its row is never used.
    used, firsts = np.unique(buckets // 32, return_index=True)
    groups[used] = firsts << 32
    np.bitwise_or.at(groups, buckets // 32, 1 << buckets % 32)
    return groups.view(np.uint64), np.append(rows + head.word_count, 0).astype(np.uint32)


def _children(counts: np.ndarray) -> np.ndarray:
    """From each label's path in our tree, which is fastText's numbered from the root, with 1 for left."""
    tree, labels = build_tree(counts), len(counts)
    children = np.empty((labels - 1, 2), np.int64)
    if labels > 1:
        nodes, lengths = 2 * labels - 2 - tree.nodes.astype(np.int64), np.diff(tree.starts)
        following = np.roll(nodes, -1)
        following[tree.starts[1:] - 1] = np.arange(labels)
        depths = np.arange(len(nodes)) - np.repeat(tree.starts[:-1], lengths)
        is_left = np.repeat(tree.labels, lengths) >> depths & 1
        children[nodes - labels, 1 - is_left] = following
    return children
