import gzip
import io
import json
import pickle
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from embeddings import KeyedVectors, load
from embeddings.errors import FormatError, MissingFileError, StateError
from embeddings.io import model_file
from embeddings.io.key_packing import pack_keys, unpack_keys
from embeddings.io.model_file import open_kind, save_kind, write_tensors

MATRIX = np.arange(35, dtype=np.float32).reshape(5, 7)
TENSORS = {
    "plain": MATRIX,
    "fortran": np.asfortranarray(MATRIX),
    "strided": MATRIX[::2, :3],
    "empty": np.zeros((0, 4), np.float32),
    "scalar": np.array(3, np.int64),
    **{kind: np.arange(3).astype(kind) for kind in ("f8", "i4", "u1", "u4", "u8")},
}
METADATA = {"name": "Zürich", "history": [1, None]}


@pytest.fixture
def saved(tmp_path):
    save_kind(path := tmp_path / "saved.emb", "Sample", METADATA, TENSORS)
    return path


def assert_holds_the_tensors(found):
    for name, array in TENSORS.items():
        np.testing.assert_array_equal(found[name], array, strict=True)


@pytest.mark.parametrize("mmap", [None, "r", "c"])
def test_round_trip(saved, mmap):
    kind, metadata, tensors = open_kind(saved, ["Sample"], mmap, verify=True)
    assert (kind, metadata, list(tensors)) == ("Sample", METADATA, list(TENSORS))
    assert_holds_the_tensors(tensors)


def test_the_official_reader_agrees(saved):
    safetensors = pytest.importorskip("safetensors")
    with safetensors.safe_open(saved, "numpy") as file:
        assert_holds_the_tensors({name: file.get_tensor(name) for name in TENSORS})
        assert json.loads(file.metadata()["content"]) == METADATA


def test_mapped_tensors_are_aligned(saved):
    tensors = open_kind(saved, None, mmap="r").tensors
    assert {array.ctypes.data % 64 for array in tensors.values() if array.size} == {0}


def test_an_open_file_gets_the_same_bytes(saved):
    write_tensors(file := io.BytesIO(), "Sample", METADATA, TENSORS)
    assert file.getvalue() == saved.read_bytes()


def test_a_file_of_another_length_is_refused_even_when_mapped(saved):
    whole = saved.read_bytes()
    for data in [*(whole[:size] for size in range(0, len(whole), 37)), whole + b"\0"]:
        saved.write_bytes(data)
        with pytest.raises(FormatError, match="damaged"):
            open_kind(saved, None, mmap="r")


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
        open_kind(io.BytesIO(whole[:-1]), None)
    changed = whole.replace(MATRIX.tobytes(), (-MATRIX).tobytes())
    later = model_file.pending_check(open_kind(io.BytesIO(changed), None, verify=False).tensors)
    with pytest.raises(FormatError, match="checksum of plain"):
        later()


def test_a_changed_bit_is_refused_or_changes_nothing(saved):
    whole, refused = saved.read_bytes(), 0
    for position in range(0, len(whole), 7):
        saved.write_bytes(whole[:position] + bytes([whole[position] ^ 1]) + whole[position + 1 :])
        try:
            kind, metadata, tensors = open_kind(saved, None)
        except FormatError:
            refused += 1
        else:  # it fell into padding
            assert (kind, metadata) == ("Sample", METADATA)
            assert_holds_the_tensors(tensors)
    assert refused > len(whole) / 14


def test_foreign_files_are_named(saved, monkeypatch):
    with pytest.raises(FormatError, match="holds a Sample, not a Word2Vec"):
        open_kind(saved, ["Word2Vec"])
    with monkeypatch.context() as patch:
        patch.setattr(model_file, "FORMAT_VERSION", 4)
        save_kind(saved, "Sample", {}, {})
    with pytest.raises(FormatError, match="version 4.*Upgrade"):
        open_kind(saved, None)
    saved.write_bytes(pickle.dumps(MATRIX))
    with pytest.raises(FormatError, match="pickle.*from_gensim"):
        open_kind(saved, None)
    with pytest.raises(MissingFileError):
        open_kind(saved.with_name("absent"), None)


@settings(derandomize=True, deadline=None, database=None, max_examples=50)
@given(st.lists(st.text(st.characters()) | st.integers() | st.just("7")))
def test_keys_keep_their_type(keys):
    assert unpack_keys("keys", pack_keys("keys", keys)) == keys


@pytest.fixture
def trained_meanwhile(monkeypatch):
    """A table that changes whenever anything is checksummed."""
    table, crc32 = np.zeros((3000, 100), np.float32), zlib.crc32

    def change_and_sum(*arguments):
        checksum = crc32(*arguments)
        table[:] += 1
        return checksum

    monkeypatch.setattr(zlib, "crc32", change_and_sum)
    return {"table": table}


@pytest.mark.parametrize("name", ["a.emb", "a.emb.gz"])
def test_tables_that_change_during_a_save_give_a_file_that_loads(tmp_path, trained_meanwhile, name):
    save_kind(tmp_path / name, "Sample", {}, trained_meanwhile)
    assert open_kind(tmp_path / name, ["Sample"], verify=True).tensors["table"].min() > 0


def test_an_open_file_is_written_from_where_it_stands(tmp_path, trained_meanwhile):
    with open(tmp_path / "a", "wb") as out:
        out.write(b"before")
        save_kind(out, "Sample", {}, trained_meanwhile)
        out.write(b"after")
    assert open_kind(io.BytesIO((tmp_path / "a").read_bytes()[6:-5]), None).kind == "Sample"


def test_a_stream_that_cannot_go_back_refuses_tables_that_change(tmp_path, trained_meanwhile):
    with open(tmp_path / "a", "ab") as out:
        save_kind(out, "Sample", METADATA, TENSORS)
        out.flush()
        assert open_kind(tmp_path / "a", None).metadata == METADATA
        with pytest.raises(StateError, match="table changed"):
            save_kind(out, "Sample", {}, trained_meanwhile)
