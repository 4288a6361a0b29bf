"""Vector files as other programs write them, and files that only resemble such."""

import base64
import io
import tarfile

import numpy as np
import pytest

from embeddings import KeyedVectors, load, load_facebook_model
from embeddings.errors import EmbeddingsWarning, FormatError, SettingError
from tests.damage import outcome
from tests.vector_files.test_word2vec import read, written
from tests.vectors.samples import assert_same, random_vectors, vectors_of

ROWS = "otter 0.5 1.5 2.5\nheron 3.5 4.5 5.5\nvole 6.5 7.5 8.5\nnewt 9.5 0.25 0.75\n"
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'5e' * 32}\nsize 1234\n".encode()


def archived(data):
    with tarfile.open(fileobj=(out := io.BytesIO()), mode="w:gz") as archive:
        (member := tarfile.TarInfo("v.txt")).size = len(data)
        archive.addfile(member, io.BytesIO(data))
    return out.getvalue()


@pytest.mark.parametrize(
    ("data", "name"),
    [
        (POINTER, "Git LFS"),
        (b"/annex/objects/SHA256E-s12--5e.txt\n", "git-annex"),
        (b"<!DOCTYPE html>\n<html>\nError 404\n", "web page"),
        (archived(ROWS.encode()), "tar archive"),
        (b"\x93NUMPY\x01\x00v\x00{'descr'", "NumPy array"),
        (b"%%MatrixMarket matrix coordinate real general\n2 2 2\n1 1 0.5\n2 2 0.5\n", "Matrix Market"),
        (b"otter 1:0.5 7:0.25\nheron 2:1\n", "starts with 'otter 1:0.5.*all its numbers"),
        (b"2 9\notter 1:0.5 7:0.25\nheron 2:1 3:0.5 4:1\n", "line 2 has 2 of the 9"),
        (b"name: vectors\nlicence: free to use\nsize: 300\n", "not a model"),
        (b"3 4\n" + ROWS.encode(), "size as 4, but its rows have 3"),
        (b"4 8 900\n" + ROWS.encode(), "size as 8, but its rows have 3"),
        (b"4 3\n" + ROWS.replace("\n", " 7\n").encode(), "size as 3, but its rows have 4"),
        (b"".join(b"%d w%d 0.5 1.5\n" % (n, n) for n in range(5)), "more than one column"),
        (b"".join(b'"%d" "w%d" 0.5 1.5\n' % (n, n) for n in range(1, 6)), "more than one column"),
        (b"ter 0.5 1.5\n" + b"a 0.5 1.5 2.5 3.5 4.5\n" * 3, "line 1 has 2 of the 5"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_read_is_named(tmp_path, data, name):
    (tmp_path / "v").write_bytes(data)
    with pytest.raises(FormatError, match=name):
        load(tmp_path / "v")


def test_a_pointer_is_named_by_fasttexts_loader_too():
    with pytest.raises(FormatError, match="git lfs pull"):
        load_facebook_model(io.BytesIO(POINTER))


@pytest.mark.parametrize("header", ["4 3 900\n", "4 3 100 0.025\n", "# 4 3\n", "4,3\n", "4x3\n"])
def test_another_programs_header_is_checked(header):
    found, said = outcome(lambda: read((header + ROWS).encode()))
    assert_same(found, read(ROWS.encode()))
    assert not said
    with pytest.raises(FormatError, match="ends after 4 of the 5"):
        read((header.replace("4", "5") + ROWS).encode())


@pytest.mark.parametrize(
    "names",
    [
        *("word 0 1 2", "Node_ID\t1\t2\t3", "\t0\t1\t2", "0 1 2", "word x y z", "Unnamed: 0\t0\t1\t2"),
        *('"V1" "V2" "V3"', "2024", "4\n3"),
    ],
)
def test_names_of_columns_are_skipped_with_one_warning(names):
    found, said = outcome(lambda: read(f"{names}\n{ROWS}".encode()))
    assert_same(found, read(ROWS.encode()))
    assert len(said) == 1


def test_a_row_that_merely_counts_up_is_kept():
    assert read(b"word 0 1 2\n" + ROWS.encode(), no_header=True).index_to_key[0] == "word"
    assert read(b"word 0 1 2\nother 2 1 0\n").index_to_key == ["word", "other"]
    assert read(b"pike 0 1 2\n" + ROWS.encode()).index_to_key[0] == "pike"
    assert len(read(b"5 3\nword 0 1 2\n" + ROWS.encode())) == 5


@pytest.mark.parametrize("row", ["w{0} {0} 0.5 1.5\n", "w{0} 0.5 1.5 {0}\n", "w{0} {0}\n"])
def test_a_column_of_counts_is_refused_unless_a_header_counts_it(row):
    rows, size = "".join(map(row.format, range(90, 99))), len(row.split()) - 1
    with pytest.raises(FormatError, match="a count or a label"):
        read(rows.encode())
    assert read(f"9 {size}\n{rows}".encode()).vector_size == size


@pytest.mark.parametrize("header", ["", "2 2\n", "2 2 900\n"])
def test_keys_in_base64_are_decoded(header):
    keys = ["sea lion", "über"]
    data = header + "".join(f"B64:{base64.b64encode(key.encode()).decode()} 0.25 0.5\n" for key in keys)
    with pytest.warns(EmbeddingsWarning, match="Base64"):
        assert read(data.encode()).index_to_key == keys
    assert read(b"B64:b3R0ZXI= 0.5 1.5\nheron 0.5 1.5\n").index_to_key[0] == "B64:b3R0ZXI="


@pytest.mark.parametrize("header", ["", "3 2\n"])
@pytest.mark.parametrize("gap", [" ", "\t"])
def test_keys_lose_rs_quotes_if_all_have_them(header, gap):
    def keys_of(*keys):
        return read((header + "".join(f"{key}{gap}0.5{gap}1.5\n" for key in keys)).encode()).index_to_key

    assert keys_of('"otter"', '"route 66"', r'"6\""') == ["otter", "route 66", '6"']
    assert keys_of('"otter"', "otter", '"') == ['"otter"', "otter", '"']


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "key", ["\t", "", "a\t", "\ta", "a\tb", "a\r", "\r", "a\x0c", "\x01", "\xa0", "a\t1"]
)
@pytest.mark.parametrize("place", [0, 2])
def test_any_key_without_a_space_loads_as_in_gensim(tmp_path, key, place):
    keys = ["a", "b", "c"]
    keys.insert(place, key)
    (tmp_path / "v").write_bytes(("4 2\n" + "".join(f"{k} {n}.5 1.5\n" for n, k in enumerate(keys))).encode())
    theirs = pytest.importorskip("gensim.models").KeyedVectors.load_word2vec_format(tmp_path / "v")
    assert theirs.index_to_key == keys
    assert_same(load(tmp_path / "v"), theirs)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("gap", ["\t", " "])
def test_spaces_are_kept_where_they_tell_keys_apart(gap):
    keys = [" Otter", "Otter", " heron", "vole", "newt"] + ["vole "] * (gap == "\t")
    assert read("".join(f"{key}{gap}0.5 1.5\n" for key in keys).encode()).index_to_key == keys


def test_a_blank_key_may_stand_on_an_only_line_without_an_end():
    assert read(b"1 1\n 0.5").index_to_key == [""]


def test_keys_that_all_end_in_a_number_need_only_a_tab():
    keys = [f"item {n}" for n in range(5)]
    assert read("".join(f"{key}\t0.5\t1.5\n" for key in keys).encode()).index_to_key == keys


def test_only_gloves_last_row_may_go_uncounted():
    with pytest.warns(EmbeddingsWarning, match="GloVe"):
        assert_same(read(f"4 3\n{ROWS}<unk> 0.5 0.5 0.5\n".encode()), read(ROWS.encode()))
    with pytest.raises(FormatError, match="goes on"):
        read(f"4 3\n{ROWS}<unk> 0.5 0.5 0.5\npike 0.5 0.5 0.5\n".encode())


@pytest.mark.parametrize("number", ["np.float32(0.125)", "tensor(0.5000)", "None", "[0.5],", "'abc'", "пять"])
@pytest.mark.parametrize("size", [1, 8])
def test_text_is_never_taken_for_binary(number, size):
    with pytest.raises(FormatError, match="line 2"):
        read((f"9 {size}\n" + "".join(f"w{n}{f' {number}' * size}\n" for n in range(9))).encode(), limit=2)


@pytest.mark.parametrize("size", [1, 2, 3, 50])
def test_small_binary_files_are_still_told(size):
    for seed in range(100):
        vectors = random_vectors(1 + seed % 3, size, seed)
        assert_same(read(written(vectors, binary=True)), vectors)


@pytest.mark.parametrize("name", ["v.txt", "v.bin", "v.parquet"])
def test_integer_keys_come_back_on_request(tmp_path, name):
    if name == "v.parquet":
        pytest.importorskip("pyarrow")
    vectors = vectors_of([2, -1, 0, "</s>", "007"], np.arange(10).reshape(5, 2))
    vectors.export(tmp_path / name)
    np.testing.assert_array_equal(load(tmp_path / name)[[2, -1, 0]], vectors.vectors[:3])
    assert_same(load(tmp_path / name, integer_keys=True), vectors)


def test_integer_keys_find_their_counts_and_their_rows(tmp_path):
    data, counts = b"2 2\n1 0.5 1.5\n0 2.5 3.5\n", io.BytesIO(b"0 4\n1 9\n")
    assert read(data, fvocab=counts, integer_keys=True).get_vecattr(0, "count") == 4
    (nodes := vectors_of([0, 5], [[7, 7], [8, 8]])).intersect_word2vec_format(io.BytesIO(data))
    assert nodes.vectors.tolist() == [[2.5, 3.5], [8, 8]]
    nodes.save(tmp_path / "v.emb")
    with pytest.raises(SettingError, match="Leave out"):
        load(tmp_path / "v.emb", integer_keys=True)
    with pytest.raises(SettingError, match="No key"):
        KeyedVectors.load_word2vec_format(io.BytesIO(ROWS.encode()), integer_keys=True)
