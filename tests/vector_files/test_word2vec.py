import contextlib
import gzip
import io
import lzma
import pickle
import tracemalloc
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from embeddings import EmbeddingsError, KeyedVectors, load
from embeddings.errors import EmbeddingsWarning, FormatError, InputError, SettingError
from embeddings.io.vector_files import vector_input, word2vec_format
from tests.vectors.samples import assert_same, gensim_data, random_vectors, royal_vectors, vectors_of

CLEAN = "3 2\nthe 0.5 -1.25\nüber 1e-3 2.0\n42 3.0 4.5\n"
SAVED_AS = {
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "CRLF": CLEAN.replace("\n", "\r\n").encode(),
    "CR": CLEAN.replace("\n", "\r").encode(),
    "tabs": CLEAN.replace(" ", "\t").encode(),
    "padded": CLEAN.replace(" ", "   ").replace("\n", " \n  ").encode(),
    "blank lines": ("\n" + CLEAN.replace("\n", "\n\n")).encode(),
    "no header": CLEAN[4:].encode(),
    "no last line end": CLEAN.rstrip().replace("4.5", "4.500").encode(),
    "other spellings": CLEAN.replace("0.5", "+.5").replace("1e-3", "0." + "001".ljust(30, "0")).encode(),
    "gzip": gzip.compress(CLEAN.encode()),
}
RANDOM = settings(derandomize=True, deadline=None, max_examples=40)


def read(data, **options):
    return KeyedVectors.load_word2vec_format(io.BytesIO(data), **options)


def written(vectors, **options):
    vectors.save_word2vec_format(out := io.BytesIO(), **options)
    return out.getvalue()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", SAVED_AS)
def test_a_file_as_people_save_it_reads_as_the_clean_one(name):
    expected = vectors_of(["the", "über", "42"], [[0.5, -1.25], [1e-3, 2], [3, 4.5]])
    assert_same(read(SAVED_AS[name]), expected)
    assert_same(read(SAVED_AS[name], binary=True), expected)


def test_utf16_without_a_mark_is_read_and_announced(caplog):
    with caplog.at_level("INFO", "embeddings"):
        assert_same(read(CLEAN.encode("utf-16-be")), read(CLEAN.encode()))
    assert caplog.text.count("as utf-16-be") == 1


@pytest.mark.parametrize("body", [CLEAN, CLEAN[4:]])
def test_a_title_is_skipped_with_a_warning(body):
    with pytest.warns(EmbeddingsWarning, match="title"):
        assert_same(read(f"My vectors\n\n{body}".encode()), read(CLEAN.encode()))


def test_keys_may_hold_spaces():
    data = b". . . 1.0 2.0\nnew york 3.0 4.0\nroute 66 5.0 6.0\nweb 2.0\t7.0 8.0\nx 9.0 1.0\ny 2.0 3.0\n"
    assert read(data).index_to_key == [". . .", "new york", "route 66", "web 2.0", "x", "y"]


@pytest.mark.parametrize("binary", [False, True])
def test_of_a_repeated_key_the_first_is_kept(binary):
    data = written(vectors_of(["one", "two", "ONE"], [[1, 1], [2, 2], [3, 3]]), binary=binary)
    with pytest.warns(EmbeddingsWarning, match="repeats 1 key"):
        assert_same(read(data.replace(b"ONE", b"one")), vectors_of(["one", "two"], [[1, 1], [2, 2]]))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "empty"),
        (b"some plain prose\nand more of it\n", "not a model or vector file"),
        (b"3 2\na 1.0 2.0\nb 1.0 2.0\n", "ends after 2 of the 3"),
        (b"1 2\na 1.0 2.0\nb 1.0 2.0\n", "goes on after the 1"),
        (b"2 2\na 1.0\nb 1.0 2.0\n", "line 2 has 1 of the 2"),
        (b"2 2\na 1.0 2.0\n\nb 1.0 2.0 3.0\n", "line 4 has more than the 2"),
        (b"2 2\na 1.0 2.0\nb 1,5 2,5\n", "line 3 should end with 2 numbers"),
        (b"2 2\na 1.0 2.0\nb nan 2.0\n", "line 3 holds NaN"),
        (b"2 2\na 1.0 2.0\nb 1e99 2.0\n", "too large"),
        (b"2 2\na 1.0 2.0\nb 1.0", "middle of line 3"),
        (b"".join(b"w%d 0.12345 0.12345\n" % n for n in range(30))[:-3], "last number"),
        (b"0.5 1.0 2.0\n-1.5e-01 1.0 2.0\n", "numbers but no keys"),
        (b"a\tnoun\t1.0\t2.0\n", "more than one column"),
        (b"1 99999999999\na 1.0\n", "limit"),
        (b"2 2\na 1.0 2.0\nb\xe9 1.0 2.0\n", "line 3: the key .* encoding"),
    ],
)
def test_a_faulty_file_names_the_fault(data, message):
    with pytest.raises(FormatError, match=message):
        read(data)


def test_another_encoding_is_read_when_named():
    data = CLEAN.encode("cp1252")
    with pytest.raises(UnicodeDecodeError) as caught:
        read(data)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
    assert read(data, encoding="cp1252").index_to_key[1] == "über"
    assert read(data, unicode_errors="ignore").index_to_key[1] == "ber"


def test_a_binary_file_cut_anywhere_is_refused():
    data = written(royal_vectors(), binary=True)
    for length in range(4, len(data) - 1):
        with pytest.raises(FormatError):
            read(data[:length])


@pytest.mark.parametrize("wrap", [bytes, gzip.compress])
def test_a_lying_header_allocates_next_to_nothing(tmp_path, wrap):
    (tmp_path / "v").write_bytes(wrap(b"900000000000 2\na 1.0 2.0\n"))
    read(CLEAN.encode())  # loads the kernel
    tracemalloc.start()
    try:
        with pytest.raises(FormatError, match="900,000,000,000"):
            load(tmp_path / "v")
        assert tracemalloc.get_traced_memory()[1] < 2e7
    finally:
        tracemalloc.stop()


@RANDOM
@given(st.data(), st.booleans(), st.booleans())
def test_what_is_written_reads_back_exactly(data, binary, header):
    keys = data.draw(
        st.lists(
            st.text(min_size=1).filter(lambda k: k.isprintable() and " " not in k), min_size=1, unique=True
        )
    )
    shape = len(keys), data.draw(st.integers(2, 5))
    finite = st.floats(width=32, allow_nan=False, allow_infinity=False)
    vectors = vectors_of(keys, data.draw(arrays(np.float32, shape, elements=finite)))
    assert_same(read(written(vectors, binary=binary, write_header=header or binary)), vectors)


@RANDOM
@given(
    st.lists(
        st.from_regex(r"[-+]?([0-9]{1,12}\.?[0-9]{0,12}|\.[0-9]{1,9})([eE][-+]?[01]?[0-9])?", fullmatch=True),
        min_size=1,
    )
)
def test_numbers_are_parsed_as_python_parses_them(numbers):
    numbers = [number for number in numbers if abs(float(number)) < 1e38] or ["0"]
    vectors = read(f"1 {len(numbers)}\nkey {' '.join(numbers)}\n".encode())
    np.testing.assert_array_equal(vectors["key"], np.float32([float(number) for number in numbers]))


@settings(RANDOM, max_examples=300)
@given(st.booleans(), st.integers(0, 120), st.integers(0, 9), st.binary(max_size=6))
def test_any_damage_gives_finite_vectors_or_our_error(binary, place, length, junk):
    data = written(royal_vectors(), binary=binary)
    with contextlib.suppress(EmbeddingsError), warnings.catch_warnings(action="ignore"):
        vectors = read(data[:place] + junk + data[place + length :])
        assert np.isfinite(vectors.vectors).all() and len(vectors.vectors) == len(vectors.key_to_index)


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("suffix", ["", ".gz", ".bz2", ".xz"])
def test_files_of_many_blocks_round_trip_and_load_in_gensim(tmp_path, monkeypatch, binary, suffix):
    # A real block is a megabyte, and many of those take seconds to compress.
    monkeypatch.setattr(vector_input, "BLOCK_BYTES", 100)
    monkeypatch.setattr(word2vec_format, "BLOCK_BYTES", 100)
    monkeypatch.setattr(word2vec_format, "_LONGEST_KEY", 100)
    vectors, path = random_vectors(), str(tmp_path / f"v{suffix}")
    vectors.save_word2vec_format(path, binary=binary)
    assert_same(load(path), vectors)
    assert KeyedVectors.load_word2vec_format(path, limit=7).index_to_key == vectors.index_to_key[:7]
    if suffix == ".xz":  # which gensim reads only with a recent smart_open
        (tmp_path / "v").write_bytes(lzma.decompress((tmp_path / "v.xz").read_bytes()))
        path = str(tmp_path / "v")
    assert_same(
        pytest.importorskip("gensim.models").KeyedVectors.load_word2vec_format(path, binary=binary), vectors
    )


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("euclidean_vectors.bin", {"binary": True}),
        ("word2vec_pre_kv_c", {}),
        ("EN.1-10.cbow1_wind5_hs0_neg10_size300_smpl1e-05.txt", {}),
        ("test_glove.txt", {"no_header": True}),
        ("crime-and-punishment.vec", {}),
        ("high_precision.kv.txt", {"datatype": np.float64}),
        ("pang_lee_polarity_fasttext.vec", {"encoding": "latin-1", "limit": 300}),
    ],
)
def test_other_programs_files_hold_what_gensim_reads(name, options):
    theirs = pytest.importorskip("gensim.models").KeyedVectors.load_word2vec_format(
        gensim_data(name), **options
    )
    hints = {name: value for name, value in options.items() if name not in ("binary", "no_header")}
    ours = KeyedVectors.load_word2vec_format(gensim_data(name), **hints)
    assert_same(ours, theirs)
    np.testing.assert_array_equal(ours.expandos["count"], theirs.expandos["count"])


def test_counts_go_through_the_vocabulary_file_and_set_the_order(tmp_path):
    vectors = vectors_of(["rare", "common"], [[1, 2], [3, 4]])
    with pytest.raises(SettingError):
        vectors.save_word2vec_format(tmp_path / "v", tmp_path / "counts")
    vectors.expandos["count"] = np.array([2, 9])
    vectors.save_word2vec_format(tmp_path / "v", tmp_path / "counts")
    loaded = KeyedVectors.load_word2vec_format(tmp_path / "v", tmp_path / "counts")
    assert loaded.index_to_key == ["common", "rare"] and loaded.expandos["count"].tolist() == [9, 2]


def test_two_tables_can_share_a_file(tmp_path):
    path, vectors = tmp_path / "v.gz", vectors_of([0, 1], [[1, 2], [3, 4]])
    vectors.save_word2vec_format(path, total_vec=4)
    vectors.save_word2vec_format(path, write_header=False, prefix="*dt_", append=True)
    assert load(path).index_to_key == ["0", "1", "*dt_0", "*dt_1"]


@pytest.mark.parametrize(("key", "escaped"), [("new york", "new%20york"), ("a\nb", "a%0Ab"), ("", "%00")])
def test_a_key_that_the_format_cannot_hold_is_refused_or_escaped(tmp_path, key, escaped):
    path, vectors = tmp_path / "v", vectors_of([key], [[1, 2]])
    path.write_text("good")
    with pytest.raises(InputError, match="escape"):
        vectors.save_word2vec_format(path)
    assert path.read_text() == "good"
    vectors.save_word2vec_format(path, escape=True)
    assert load(path).index_to_key == [escaped]


def test_keys_that_would_be_written_alike_are_refused():
    with pytest.raises(InputError, match="both"):
        written(vectors_of([1, "1"], [[1], [2]]))


def test_intersecting_takes_and_locks_the_shared_keys():
    vectors = vectors_of(["own", "the"], [[7, 7], [8, 8]])
    vectors.intersect_word2vec_format(io.BytesIO(CLEAN.encode()), lockf=0.25)
    assert vectors.vectors.tolist() == [[7, 7], [0.5, -1.25]] and vectors.vectors_lockf.tolist() == [1, 0.25]
