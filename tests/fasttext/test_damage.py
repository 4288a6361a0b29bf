"""A damaged classifier is refused. Run with NUMBA_BOUNDSCHECK=1, these also find reads out of bounds."""

import functools
import gzip
import io
import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from embeddings import fasttext
from embeddings.errors import FormatError, NotEnoughMemoryError
from embeddings.io.vector_files.fasttext_bin import HIERARCHICAL_SOFTMAX, ONE_VS_ALL, SOFTMAX, write_head
from embeddings.io.vector_files.fasttext_classifier import QuantizedMatrix, Quantizer
from tests.damage import SEEDED
from tests.fasttext.reference import as_file, loaded, planted
from tests.fasttext.samples import FOLDER, LINES, RECIPES, model

FILES = {name: (FOLDER / name).read_bytes() for name in RECIPES}
NUMBERS = [0, 1, 2, 3, 4, -1, -2, 255, 256, 999, 10**6, 2**27, 2**31 - 1, -(2**31), 0x7F7FFFFF]


def stored(name):
    return model(name)._scorer.model


@functools.cache
def seams(name):
    """The places where sizes and flags lie."""
    data, parts = FILES[name], stored(name)
    write_head(head := io.BytesIO(), parts.head)
    ends = [head.tell(), head.tell() - 8 * len(parts.head.kept if parts.head.kept is not None else ())]
    for matrix in parts[1:]:
        for array in [matrix] if isinstance(matrix, np.ndarray) else [q.centroids for q in matrix if q]:
            ends += [start := data.find(array.tobytes()), start + array.nbytes]
    return [*range(100), *(place for end in ends for place in range(end - 30, min(end + 30, len(data))))]


@st.composite
def damaged_files(draw):
    data = bytearray(FILES[name := draw(st.sampled_from(list(FILES)))])
    places = st.sampled_from(seams(name)) | st.integers(0, len(data) - 1)
    patches = st.binary(max_size=1) | st.sampled_from(NUMBERS).map(struct.Struct("<i").pack)
    for place, patch in draw(st.lists(st.tuples(places, patches), min_size=1, max_size=3)):
        data[place : place + max(1, len(patch))] = patch
    return bytes(data)


def refuse_or_score(data):
    try:
        damaged = fasttext.load_model(io.BytesIO(data))
        damaged.predict(LINES, 2, on_unicode_error="replace")
        matrix = damaged.probabilities(LINES)
    except FormatError:
        return
    assert not ((matrix < 0) | (matrix > 1.01)).any()
    damaged.get_sentence_vector(LINES[8])
    damaged.get_word_vector("wörd")


@pytest.mark.parametrize("examples", [300, pytest.param(10_000, marks=pytest.mark.exhaustive)])
def test_a_changed_file_is_refused_or_scores(examples):
    settings(SEEDED, max_examples=examples)(given(damaged_files())(lambda data: refuse_or_score(data)))()


@pytest.mark.parametrize("name", ["pairs.bin", "pruned-hs.ftz", "qout.ftz"])
def test_a_file_cut_anywhere_is_refused(name):
    for length in [*seams(name), *range(0, len(FILES[name]), 499)]:
        with pytest.raises(FormatError):
            fasttext.load_model(io.BytesIO(FILES[name][:length]))


def with_head(name, **changes):
    head = stored(name).head
    own = {key: changes.pop(key) for key in head.settings._fields if key in changes}
    return stored(name)._replace(head=head._replace(settings=head.settings._replace(**own), **changes))


def with_kept(column, value):
    (kept := stored("pruned-hs.ftz").head.kept.copy())[0, column] = value
    return with_head("pruned-hs.ftz", kept=kept)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: with_kept(0, 2003), "pruning"),
        (lambda: with_kept(0, -1), "pruning"),
        (lambda: with_kept(0, stored("pruned-hs.ftz").head.kept[1, 0]), "pruning"),
        (lambda: with_kept(1, 600), "pruning"),
        (lambda: with_kept(1, -1), "pruning"),
        (lambda: with_head("pruned-hs.ftz", bucket=2**31 - 1), "pruned from"),
        (lambda: with_head("pairs.bin", kept=np.zeros((0, 2))), "not quantized"),
        (lambda: with_head("letters-hs.bin", counts=stored("letters-hs.bin").head.counts[::-1]), "counts"),
        (lambda: with_head("letters-hs.bin", counts=stored("letters-hs.bin").head.counts << 45), "counts"),
        (lambda: with_head("words.bin", word_ngrams=2), "n-grams"),
        (lambda: with_head("pairs.bin", max_n=10**9), "n-grams"),
        (lambda: with_head("pairs.bin", bucket=302), "input matrix"),
        (lambda: planted(labels=0), "without labels"),
        (lambda: planted(scale=np.inf), "infinity"),
    ],
)
def test_each_fault_is_named(make, message):
    with pytest.raises(FormatError, match=message):
        loaded(make())


@pytest.mark.parametrize("loss", [SOFTMAX, HIERARCHICAL_SOFTMAX, ONE_VS_ALL])
@pytest.mark.parametrize("size", [2, 8])
def test_numbers_that_overflow_are_refused(loss, size):
    huge = planted(size, loss=loss)
    huge.inputs[:] = 3e38
    with pytest.raises(FormatError, match="overflow"):
        loaded(huge).predict("w1 w2")


@pytest.mark.parametrize("compressed", [False, True])
def test_a_claim_of_a_huge_matrix_is_refused_as_damage(tmp_path, compressed):
    small = planted(size=1000, bucket=1)
    rows = 2 * 10**9 + small.head.word_count
    head = small.head._replace(settings=small.head.settings._replace(bucket=2 * 10**9))
    data = as_file(small._replace(head=head))
    data = data.replace(struct.pack("<2q", *small.inputs.shape), struct.pack("<2q", rows, 1000))
    (tmp_path / "m.bin").write_bytes(gzip.compress(data) if compressed else data)
    with pytest.raises((FormatError, NotEnoughMemoryError) if compressed else FormatError):
        fasttext.load_model(tmp_path / "m.bin")


def test_a_small_file_of_long_rows_is_not_decoded_whole():
    """A byte for each of 200,000 rows of 500 numbers would be 400 MB."""
    dense = planted(size=500, labels=300, ngrams=(0, 0, 2), bucket=1)
    head = dense.head._replace(settings=dense.head.settings._replace(bucket=200_000), is_quantized=True)
    codes = np.zeros((head.word_count + 200_000, 1), np.uint8)
    inputs = QuantizedMatrix(Quantizer(codes, np.ones((500, 256), np.float32), 500), None)
    small = loaded(dense._replace(head=head, inputs=inputs))
    assert small._scorer._weights is None and len(small.predict("w1 w2")[0]) == 1
