"""The matrices of a fastText classifier, which a .ftz file holds pruned and quantized."""

import struct
from collections.abc import Callable
from typing import BinaryIO, NamedTuple

import numpy as np

from embeddings.io.vector_files import fasttext_bin
from embeddings.io.vector_files.fasttext_bin import FastTextHead, UnsupportedError, read_array, unpack
from embeddings.io.vector_files.vector_input import VectorInput, cut_short

_FIRST_VERSION = 11  # earlier ones hashed word n-grams in another way
_CENTROIDS = 256
_LONGEST_NGRAM = 256  # in characters or words. The time and memory for a text grow with it.
_MOST_PRUNED_BUCKETS = 2**27  # 67 times fastText's default. Scoring takes two bits for each.
_LARGEST_TOTAL = 10**13  # of the labels' counts. A tree of fewer uses is under 63 nodes deep.
_LONGEST_OUTPUT_PART = 2  # fastText quantizes the output matrix in pairs of columns, whatever -dsub says


class Quantizer(NamedTuple):
    """A row is cut into parts, and each is stored as the number of a centroid (Jégou et al., 2011)."""

    codes: np.ndarray  # uint8, with a column for each part
    centroids: np.ndarray  # all those of the first part, then those of the second, ...
    part_size: int  # the last part may be shorter

    @property
    def size(self) -> int:
        return self.centroids.size // _CENTROIDS

    def decoded(self, rows: np.ndarray | slice) -> np.ndarray:
        codes, whole = self.codes[rows], self.size // self.part_size
        first, last = np.split(self.centroids.reshape(-1), [whole * self.part_size * _CENTROIDS])
        picks = codes[:, :whole] + _CENTROIDS * np.arange(whole)
        parts = first.reshape(-1, self.part_size).take(picks, axis=0)
        parts = parts.reshape(len(codes), whole * self.part_size)
        return np.hstack([parts, last.reshape(_CENTROIDS, -1)[codes[:, -1]]]) if len(last) else parts


class QuantizedMatrix(NamedTuple):
    directions: Quantizer
    norms: Quantizer | None  # with -qnorm

    @property
    def nbytes(self) -> int:
        return self.directions.codes.nbytes + self.directions.centroids.nbytes


class ClassifierFile(NamedTuple):
    head: FastTextHead
    inputs: np.ndarray | QuantizedMatrix
    outputs: np.ndarray | QuantizedMatrix


def matrix_rows(matrix: np.ndarray | QuantizedMatrix, rows: np.ndarray | slice) -> np.ndarray:
    if isinstance(matrix, np.ndarray):
        return matrix[rows]
    directions = matrix.directions.decoded(rows)
    return directions if matrix.norms is None else directions * matrix.norms.decoded(rows)


def input_count(head: FastTextHead) -> int:
    """The number of rows in the input matrix."""
    return head.word_count + (head.settings.bucket if head.kept is None else len(head.kept))


def read_classifier(
    file: VectorInput, head: FastTextHead, allocate: Callable[..., np.ndarray]
) -> ClassifierFile:
    """The rest of a file whose head has been read. Kernels rely on all that is checked here."""
    _check_head(file.name, head)
    size = head.settings.size
    inputs = _read_matrix(file, "input", (input_count(head), size), head.is_quantized, allocate)
    # Training with -qout sets this flag too, though it quantizes nothing.
    is_quantized = unpack(file, "?")[0] and head.is_quantized
    outputs = _read_matrix(file, "output", (head.label_count, size), is_quantized, allocate)
    if isinstance(outputs, QuantizedMatrix) and outputs.directions.part_size > _LONGEST_OUTPUT_PART:
        raise cut_short(file.name, "its output matrix is not quantized in pairs of columns")
    return ClassifierFile(head, inputs, outputs)


def write_classifier(out: BinaryIO, model: ClassifierFile) -> None:
    fasttext_bin.write_head(out, model.head)
    _write_matrix(out, model.inputs)
    out.write(struct.pack("?", isinstance(model.outputs, QuantizedMatrix)))
    _write_matrix(out, model.outputs)


def _check_head(name: str, head: FastTextHead) -> None:
    settings = head.settings
    if head.version < _FIRST_VERSION:
        raise UnsupportedError(
            f"{name} is in a format from before May 2017, which fastText itself no longer scores. "
            "Train the classifier again."
        )
    if not head.label_count:
        raise cut_short(name, "it is a classifier without labels")
    if settings.loss == fasttext_bin.HIERARCHICAL_SOFTMAX:  # the tree is built again from the counts
        counts = head.counts[head.word_count :].tolist()
        if counts != sorted(counts, reverse=True) or not counts[-1] or sum(counts) >= _LARGEST_TOTAL:
            raise cut_short(name, "its labels' counts are out of order, or such as no corpus gives")
    has_ngrams = settings.word_ngrams > 1 or settings.max_n >= max(1, settings.min_n)
    if max(settings.max_n, settings.word_ngrams) > _LONGEST_NGRAM or (has_ngrams and not settings.bucket):
        raise cut_short(name, "its settings for n-grams make no sense")
    if input_count(head) >= 2**31:
        raise cut_short(name, "it claims more rows than fastText can number")
    if head.kept is not None:
        if not head.is_quantized:
            raise cut_short(name, "it is pruned but not quantized")
        if settings.bucket > _MOST_PRUNED_BUCKETS:
            raise cut_short(name, f"it claims to be pruned from {settings.bucket:,} buckets")
        buckets, rows = head.kept.T
        is_within = np.all((buckets >= 0) & (buckets < settings.bucket) & (rows >= 0) & (rows < len(rows)))
        if not is_within or len(np.unique(buckets)) < len(buckets):
            raise cut_short(name, "its list of the buckets that pruning kept makes no sense")


def _read_matrix(
    file: VectorInput,
    role: str,
    shape: tuple[int, int],
    is_quantized: bool,
    allocate: Callable[..., np.ndarray],
) -> np.ndarray | QuantizedMatrix:
    has_norms = is_quantized and unpack(file, "?")[0]
    if (found := unpack(file, "<2q")) != shape:
        raise fasttext_bin.wrong_shape(file, role, found)
    if not is_quantized:
        return read_array(file, shape, "<f4", allocate)
    (count, size), (code_count,) = shape, unpack(file, "<i")
    if code_count < 0:
        raise cut_short(file.name, f"its {role} matrix has a negative size")
    directions = _read_quantizer(file, code_count, count, size)
    return QuantizedMatrix(directions, _read_quantizer(file, count, count, 1) if has_norms else None)


def _read_quantizer(file: VectorInput, code_count: int, count: int, size: int) -> Quantizer:
    codes = read_array(file, (code_count, 1), "u1")
    layout = _, parts, part_size, _ = unpack(file, "<4i")
    if part_size < 1 or layout != _layout(size, part_size) or code_count != count * parts:
        raise cut_short(file.name, "a quantizer does not fit its matrix")
    return Quantizer(codes.reshape(count, parts), read_array(file, (size, _CENTROIDS), "<f4"), part_size)


def _layout(size: int, part_size: int) -> tuple[int, int, int, int]:
    """A row's length, its number of parts, a part's length, and that of the last part."""
    return size, -(-size // part_size), part_size, size % part_size or part_size


def _write_matrix(out: BinaryIO, matrix: np.ndarray | QuantizedMatrix) -> None:
    if isinstance(matrix, np.ndarray):
        fasttext_bin.write_dense(out, matrix)
        return
    codes, size = matrix.directions.codes, matrix.directions.size
    out.write(struct.pack("<?2qi", matrix.norms is not None, len(codes), size, codes.size))
    for quantizer in filter(None, matrix):
        fasttext_bin.write_array(out, quantizer.codes, "u1")
        out.write(struct.pack("<4i", *_layout(quantizer.size, quantizer.part_size)))
        fasttext_bin.write_array(out, quantizer.centroids, "<f4")
