import gzip
import io
import json
import pickle
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from embeddings import KeyedVectors, Word2Vec, load
from embeddings.errors import FormatError, MissingFileError, StateError
from tests.vectors.samples import assert_same, vectors_of

MATRIX = np.arange(35, dtype=np.float32).reshape(5, 7)
ATTRIBUTES = {
    "fortran": np.asfortranarray(MATRIX + 100),
    "strided": (MATRIX + 200)[:, ::3],
    "empty": np.zeros((5, 0), np.float32),
    "scalar": np.array(3, np.int64),
    **{kind: np.arange(5).astype(kind) for kind in ("f8", "i4", "u1", "u4", "u8")},
}
EVENTS = [{"name": "Zürich", "history": [1, None]}]
VECTORS = vectors_of(list("abcde"), MATRIX)
VECTORS.expandos, VECTORS.lifecycle_events = ATTRIBUTES, EVENTS


@pytest.fixture
def saved(tmp_path):
    VECTORS.save(path := tmp_path / "saved.emb")
    return path


def assert_is_whole(found):
    assert_same(found, VECTORS)
    assert (found.lifecycle_events, list(found.expandos)) == (EVENTS, list(ATTRIBUTES))
    for name, array in ATTRIBUTES.items():
        np.testing.assert_array_equal(found.expandos[name], array, strict=True)


@pytest.mark.parametrize("mmap", [None, "r", "c"])
def test_round_trip(saved, mmap):
    assert_is_whole(KeyedVectors.load(saved, mmap, verify=True))


def test_the_official_reader_agrees(saved):
    safetensors = pytest.importorskip("safetensors")
    with safetensors.safe_open(saved, "numpy") as file:
        np.testing.assert_array_equal(file.get_tensor("wv.vectors"), MATRIX, strict=True)
        for name, array in ATTRIBUTES.items():
            np.testing.assert_array_equal(file.get_tensor(f"wv.expandos.{name}"), array, strict=True)
        assert json.loads(file.metadata()["content"])["wv"]["events"] == EVENTS


def test_mapped_tensors_are_aligned(saved):
    mapped = load(saved, mmap="r")
    assert {
        array.ctypes.data % 64 for array in (mapped.vectors, *mapped.expandos.values()) if array.size
    } == {0}


def test_an_open_file_gets_the_same_bytes(saved):
    VECTORS.save(file := io.BytesIO())
    assert file.getvalue() == saved.read_bytes()


def test_a_file_of_another_length_is_refused_even_when_mapped(saved):
    whole = saved.read_bytes()
    for data in [*(whole[:size] for size in range(0, len(whole), 37)), whole + b"\0"]:
        saved.write_bytes(data)
        with pytest.raises(FormatError, match="damaged"):
            KeyedVectors.load(saved, mmap="r")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda whole: (3 << 30).to_bytes(8, "little") + whole[8:], "header claims 3,221,225,472 bytes"),
        (lambda whole: whole.replace(b"F32", b"F64"), "checksum of its header"),
        (lambda whole: whole, "too long"),
    ],
)
def test_no_more_is_unpacked_than_a_checked_header_declares(change, cause):
    KeyedVectors(2).save(whole := io.BytesIO())
    packed = io.BytesIO(gzip.compress(change(whole.getvalue())) + gzip.compress(bytes(1 << 20)) * 3000)
    with pytest.raises(FormatError, match=cause):
        load(packed)
    assert packed.tell() < 500_000


def test_a_stream_that_is_cut_or_changed_is_refused(saved):
    whole = saved.read_bytes()
    with pytest.raises(FormatError, match="cut short"):
        KeyedVectors.load(io.BytesIO(whole[:-1]))
    changed = whole.replace(MATRIX.tobytes(), (-MATRIX).tobytes())
    unchecked = KeyedVectors.load(io.BytesIO(changed), verify=False)
    with pytest.raises(FormatError, match="checksum of wv.vectors"):
        unchecked.save(io.BytesIO())


def test_a_changed_bit_is_refused_or_changes_nothing(saved):
    whole, refused = saved.read_bytes(), 0
    for position in range(0, len(whole), 7):
        saved.write_bytes(whole[:position] + bytes([whole[position] ^ 1]) + whole[position + 1 :])
        try:
            found = KeyedVectors.load(saved)
        except FormatError:
            refused += 1
        else:  # it fell into padding
            assert_is_whole(found)
    assert refused > len(whole) / 14


def test_foreign_files_are_named(saved):
    with pytest.raises(FormatError, match="holds a KeyedVectors, not a Word2Vec"):
        Word2Vec.load(saved)
    saved.write_bytes(saved.read_bytes().replace(b'"version":"3"', b'"version":"4"'))
    with pytest.raises(FormatError, match="version 4.*Upgrade"):
        KeyedVectors.load(saved)
    saved.write_bytes(pickle.dumps(MATRIX))
    with pytest.raises(FormatError, match="pickle.*from_gensim"):
        KeyedVectors.load(saved)
    with pytest.raises(MissingFileError):
        KeyedVectors.load(saved.with_name("absent"))


@settings(derandomize=True, deadline=None, database=None, max_examples=50)
@given(st.lists(st.text(st.characters()) | st.integers() | st.sampled_from(["7", 7]), unique=True))
def test_keys_keep_their_type(keys):
    vectors = KeyedVectors(2, len(keys))
    vectors.index_to_key, vectors.key_to_index = keys, {key: row for row, key in enumerate(keys)}
    vectors.save(file := io.BytesIO())
    assert KeyedVectors.load(io.BytesIO(file.getvalue())).index_to_key == keys


@pytest.fixture
def trained_meanwhile(monkeypatch):
    """Vectors that change whenever anything is checksummed."""
    vectors, crc32 = vectors_of(range(3000), np.zeros((3000, 100))), zlib.crc32

    def change_and_sum(*arguments):
        checksum = crc32(*arguments)
        vectors.vectors[:] += 1
        return checksum

    monkeypatch.setattr(zlib, "crc32", change_and_sum)
    return vectors


@pytest.mark.parametrize("name", ["a.emb", "a.emb.gz"])
def test_tables_that_change_during_a_save_give_a_file_that_loads(tmp_path, trained_meanwhile, name):
    trained_meanwhile.save(tmp_path / name)
    assert KeyedVectors.load(tmp_path / name, verify=True).vectors.min() > 0


def test_an_open_file_is_written_from_where_it_stands(tmp_path, trained_meanwhile):
    with open(tmp_path / "a", "wb") as out:
        out.write(b"before")
        trained_meanwhile.save(out)
        out.write(b"after")
    assert len(KeyedVectors.load(io.BytesIO((tmp_path / "a").read_bytes()[6:-5]))) == 3000


def test_a_stream_that_cannot_go_back_refuses_tables_that_change(tmp_path, trained_meanwhile):
    with open(tmp_path / "a", "ab") as out:
        VECTORS.save(out)
        out.flush()
        assert_is_whole(load(tmp_path / "a"))
        with pytest.raises(StateError, match="wv.vectors changed"):
            trained_meanwhile.save(out)
