"""A damaged file gives the right result or our error, wherever its format lets the damage be seen."""

import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from embeddings import FastText, KeyedVectors, load_facebook_model, load_facebook_vectors, save_facebook_model
from embeddings.errors import FormatError
from tests.damage import SEEDED, damaged, outcome
from tests.vector_files.test_word2vec import read, written
from tests.vectors.samples import assert_same, random_vectors

VECTORS = random_vectors(8, 5)
# Nothing that could pass for a whole row, since no format can tell such a one from the original.
LINES = st.sampled_from(
    [b"", b"w1 0.5", b"7", b"9 5", b"a b c", b"x" + b" 0.25" * 7, b"<<<<<<< HEAD", b"\0\xff"]
)


def holds_only_true_rows(found, but_last=False):
    keys = found.index_to_key[: len(found) - but_last]
    return all(key in VECTORS and np.array_equal(found[key], VECTORS[key]) for key in keys)


@SEEDED
@given(st.data(), st.booleans())
def test_a_file_with_a_header(data, binary):
    whole = written(VECTORS, binary=binary)
    broken = data.draw(damaged(whole, LINES))
    found, said = outcome(lambda: read(broken))
    if found is None or (binary and len(broken) >= len(whole)):  # other bytes make a key or number too
        return
    if whole.startswith(broken) and said:  # it ends within the last number
        assert found.index_to_key == VECTORS.index_to_key and holds_only_true_rows(found, but_last=True)
    else:
        assert_same(found, VECTORS)


def binary_rows():
    return [b"%b %b" % (key.encode(), VECTORS[key].tobytes()) for key in VECTORS.index_to_key]


@pytest.mark.parametrize("row", range(7))
@pytest.mark.parametrize("change", [-3, -2, -1, 1, 2])
def test_a_binary_row_that_loses_or_gains_bytes_is_refused(row, change):
    rows = binary_rows()
    rows[row] = rows[row][:change] if change < 0 else rows[row] + b"7" * change
    with pytest.raises(FormatError):
        read(b"8 5\n" + b"".join(line + b"\n" for line in rows))


@pytest.mark.parametrize("ends", ["11111100", "00111111", "11110000", "11111110", "00000000"])
def test_binary_rows_that_two_programs_wrote_are_read(ends):
    lines = (line + b"\n" * int(end) for line, end in zip(binary_rows(), ends, strict=True))
    assert_same(read(b"8 5\n" + b"".join(lines)), VECTORS)


@SEEDED
@given(damaged(written(VECTORS, write_header=False), LINES))
def test_a_file_without_a_header(broken):
    found, said = outcome(lambda: read(broken))
    if found is not None and b"\n" in broken:  # a first row that is cut is just a shorter vector
        assert holds_only_true_rows(found, but_last=bool(said) and not broken.endswith(b"\n"))
        assert len(found) >= broken.count(b"\nw") - 1


@SEEDED
@given(damaged(b"".join(b"w%d 7\n" % n for n in range(8)), LINES.filter(lambda line: line != b"9 5")))
def test_a_file_of_counts(broken):
    found, _ = outcome(lambda: read(written(VECTORS), fvocab=io.BytesIO(broken)))
    if found is not None:
        listed = broken.decode().split()[::2]
        assert set(listed) <= set(VECTORS.index_to_key)
        assert found.expandos["count"].tolist() == [7 * (key in listed) for key in VECTORS.index_to_key]


@pytest.mark.parametrize("load", [load_facebook_vectors, lambda file: load_facebook_model(file).wv])
def test_a_fasttext_file_that_is_cut_or_loses_a_byte(load):
    model = FastText(vector_size=5, bucket=2, min_count=1)
    model.build_vocab_from_freq({"otter": 9, "über": 4})
    save_facebook_model(model, out := io.BytesIO())

    def reread(data):
        return outcome(lambda: load(io.BytesIO(data)))[0]

    whole, rows = out.getvalue(), model.wv.vectors_vocab
    assert np.array_equal(reread(whole).vectors_vocab, rows)
    for place in range(len(whole)):
        assert reread(whole[:place]) is None
        found = reread(whole[:place] + whole[place + 1 :])
        assert found is None or np.array_equal(found.vectors_vocab, rows)  # a word is shorter


@SEEDED
@given(st.data())
def test_the_header_of_a_model_file(data):
    """It is one line of JSON, so its entries stand in for lines."""
    VECTORS.save(out := io.BytesIO())
    whole = out.getvalue()
    end = 8 + int.from_bytes(whole[:8], "little")
    entries = st.sampled_from([b'"a":1', b'"a":{}', b"0", b'"shape":[-1]', b'"dtype":"X"', b'"version":null'])
    header = data.draw(damaged(whole[8:end].replace(b",", b"\n"), entries)).replace(b"\n", b",")
    length = len(header).to_bytes(8, "little") if data.draw(st.booleans()) else whole[:8]
    found, _ = outcome(lambda: KeyedVectors.load(io.BytesIO(length + header + whole[end:])))
    if found is not None:
        assert_same(found, VECTORS)
