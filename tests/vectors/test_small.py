"""Vectors saved as float16 or int8, or cut to their most frequent keys."""

import copy
import io
import json
import pickle
import tracemalloc

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from embeddings import FastText, KeyedVectors, Word2Vec, load, to_gensim
from embeddings.errors import InputError, NotEnoughMemoryError, SettingError, StateError
from tests.topics import topic_documents
from tests.vectors.samples import assert_same, random_vectors, royal_vectors, saved, small_tables, vectors_of

ERRORS = {"float16": 2**-11, "int8": 1 / 127}  # as a share of a row's largest number
FORMATS = ["word2vec", "word2vec-binary", "glove", "parquet", "projector", "model2vec"]


@pytest.fixture(params=ERRORS)
def dtype(request):
    return request.param


@pytest.fixture
def path(tmp_path):
    return tmp_path / "small.emb"


@pytest.fixture
def small(dtype, path):
    original = random_vectors()
    original.vectors *= np.geomspace(0.01, 100, len(original), dtype=np.float32)[:, None]
    original.save(path, dtype=dtype)
    return load(path, mmap="r")


def reloaded(vectors, **options):
    return KeyedVectors.load(io.BytesIO(saved(vectors, **options)))


def widened(vectors):
    """Ordinary vectors of the same numbers."""
    return vectors_of(vectors.index_to_key, vectors[vectors.index_to_key])


def held_as(vectors):
    return set(small_tables(vectors).values())


def assert_close(found, expected):
    if isinstance(expected, list | tuple):
        for pair in zip(found, expected, strict=True):
            assert_close(*pair)
    elif isinstance(expected, str | int):
        assert found == expected
    else:
        assert np.asarray(found).dtype == np.asarray(expected).dtype
        np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("dtype", ERRORS)
@settings(max_examples=30, deadline=None)
@given(rows=arrays(np.int16, st.tuples(st.integers(1, 5), st.integers(1, 40))), scale=st.floats(1e-4, 1))
def test_rounding_keeps_each_number_nearly_and_the_length(dtype, rows, scale):
    original = vectors_of(range(len(rows)), rows * scale)
    small = reloaded(original, dtype=dtype)
    found, peaks = small[original.index_to_key], np.abs(original.vectors).max(axis=1, keepdims=True)
    assert found.dtype == np.float32
    assert (np.abs(found - original.vectors) <= 3 * ERRORS[dtype] * peaks).all()
    np.testing.assert_allclose(small.norms, original.norms, rtol=1e-5 if dtype == "int8" else 1e-3)


@pytest.mark.parametrize("width", [1, 15, 16, 17, 100])
def test_the_scan_of_small_rows_is_numpys(dtype, width):
    random = np.random.default_rng(width)
    table, query = random.uniform(-127, 127, (50, width)).astype(dtype), random.normal(size=width)
    for rows in (table, table[::2]):
        wide = rows.astype(np.float64)
        expected = wide @ query / np.maximum(np.linalg.norm(wide, axis=1), 1e-9) / np.linalg.norm(query)
        np.testing.assert_allclose(KeyedVectors.cosine_similarities(query, rows), expected, atol=1e-6)


def test_the_scan_reads_every_float16():
    table = np.zeros((2**16, 16), np.float16)
    table[:, 0], table[:, 1] = np.arange(2**16, dtype=np.uint16).view(np.float16), 2**-10
    query = np.eye(16)[0]
    with np.errstate(invalid="ignore"):
        expected = KeyedVectors.cosine_similarities(query, table.astype(np.float32))
        np.testing.assert_array_equal(KeyedVectors.cosine_similarities(query, table), expected)


QUERIES = {
    "key": lambda wv: (wv["w3"], wv[3], wv.get_vector("w3", norm=True), wv[["w1", "w2"]], wv[[]], list(wv)),
    "norms": lambda wv: (wv.norms, wv.get_normed_vectors()),
    "mean": lambda wv: wv.get_mean_vector(["w1", "w150", "unknown"], pre_normalize=False),
    "similar": lambda wv: wv.most_similar(["w1", np.ones(20)], ["w2"], clip_start=5, clip_end=150),
    "cosmul": lambda wv: wv.most_similar_cosmul(["w1", "w2"], ["w3"]),
    "search": lambda wv: (wv.search(["w1", "w2"], 3), wv.search(np.eye(20), 3, restrict_vocab=50)),
    "resident": lambda wv: wv.to_device("cpu").search(["w1"], 3),
    "pairs": lambda wv: (wv.pair_similarities(["w1"], ["w2"]), wv.n_similarity(["w1", "w90"], ["w2"])),
    "distances": lambda wv: (wv.distances("w1"), wv.distances("w1", ["w2"]), wv.rank("w1", "w2")),
    "centre": lambda wv: wv.rank_by_centrality(["w1", "w2", "w199"], use_norm=False),
    "filters": lambda wv: (
        wv.search(["w1"], 3, allowed=wv.index_to_key[9::3], exclude=[["w9"]]),
        wv.most_similar("w1", allowed=["w5", "w7"]),
    ),
    "align": lambda wv: wv.align(wv, {f"w{row}": f"w{row + 1}" for row in range(50)}).vectors,
    "subset": lambda wv: wv.vectors_for_all(["w5", "w1"]).vectors,
}


@pytest.mark.parametrize("query", QUERIES.values(), ids=QUERIES)
def test_a_query_answers_as_on_float32_and_leaves_the_table_small(small, dtype, path, query):
    assert_close(query(small), query(widened(small)))
    assert held_as(small) == {dtype}
    np.memmap(path, mode="r+")[:] = 0
    assert not small["w1"].any()  # its rows are still the file's


def test_a_search_takes_less_memory_than_the_small_table(dtype, path, monkeypatch):
    monkeypatch.setenv("EMBEDDINGS_MEMORY_BUDGET", "400kB")
    random_vectors(4000, 500).save(path, dtype=dtype)
    for _ in range(2):  # the first turn imports
        tracemalloc.start()
        small = load(path, mmap="r")
        small.most_similar("w1"), small.search(["w1", "w2"]), small.norms
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 4000 * 500


@pytest.mark.parametrize("rule", ["3CosAdd", "3CosMul"])
def test_evaluation(dtype, tmp_path, rule):
    small = reloaded(royal_vectors(), dtype=dtype)
    (tmp_path / "a.txt").write_text(": royal\nman king woman queen\n")
    (tmp_path / "p.tsv").write_text("apple\tpear\t9\nking\tqueen\t6\nman\twoman\t1\n")
    assert small.evaluate_word_analogies(tmp_path / "a.txt", similarity_function=rule)[0] == 1
    assert small.evaluate_word_pairs(tmp_path / "p.tsv")[1][0] == pytest.approx(1)
    assert held_as(small) == {dtype}


def in_place(wv):
    wv.vectors[3] = 7


def by_count(wv):
    wv.set_vecattr("w9", "count", 5)
    wv.sort_by_descending_frequency()


EDITS = {
    "add": lambda wv: wv.add_vector("new", np.full(20, 1e6)),
    "replace": lambda wv: wv.add_vector("w3", np.arange(20) / 7),
    "normalize": KeyedVectors.unit_normalize_all,
    "resize": KeyedVectors.resize_vectors,
    "in place": in_place,
    "sort": by_count,
}


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_an_edit_is_made_in_float32_and_leaves_the_file(small, path, edit):
    expected, before = widened(small), path.read_bytes()
    edit(small), edit(expected)
    for found in (small, reloaded(small)):
        assert found.index_to_key == expected.index_to_key
        assert_close([found["w3"], found.vectors], [expected["w3"], expected.vectors])
        assert_close(found.most_similar("w3"), expected.most_similar("w3"))
    assert path.read_bytes() == before


def test_widening_is_refused_where_memory_is_short(small, monkeypatch):
    monkeypatch.setattr("embeddings._system.available_memory", lambda: 100)
    with pytest.raises(NotEnoughMemoryError, match="as float32.*wv\\[keys\\]"):
        small.add_vector("new", np.ones(20))
    assert len(small) == 200 and small.most_similar("w1")


def test_copies_stay_small_and_are_their_own(small, dtype):
    assert b"embeddings.vectors" not in (pickled := pickle.dumps(small))
    for clone in (pickle.loads(pickled), copy.deepcopy(small), copy.copy(small)):
        assert held_as(clone) == {dtype}
        assert_same(clone, widened(small))
        clone.vectors[:] = 0
    assert held_as(small) == {dtype} and small["w1"].any()


def test_saving_again_rounds_no_further(small, dtype, path):
    before = path.read_bytes()
    for options in ({}, {"dtype": dtype}, {"dtype": np.dtype(dtype), "limit": 200}):
        small.save(path, **options)
        assert path.read_bytes() == before
    assert not held_as(wide := reloaded(small, dtype="float32"))
    assert_same(wide, widened(small))
    assert_same(reloaded(small, limit=5), vectors_of(small.index_to_key[:5], wide.vectors[:5]))
    assert held_as(reloaded(small, dtype=(other := min({*ERRORS} - {dtype})))) == {other}
    assert held_as(small) == {dtype}


@pytest.mark.parametrize("format", FORMATS)
def test_an_export_is_that_of_the_same_numbers_in_float32(small, dtype, tmp_path, format):
    pytest.importorskip("pyarrow" if format == "parquet" else "numpy")
    written = []
    for name, vectors in {"a": small, "b": widened(small)}.items():
        vectors.export(out := tmp_path / name, format)
        written.append([file.read_bytes() for file in (sorted(out.iterdir()) if out.is_dir() else [out])])
    assert written[0] == written[1] and held_as(small) == {dtype}


@pytest.mark.filterwarnings("ignore:.*pretrained words are left out")
def test_gensim_and_training_take_small_vectors(small, dtype):
    model = Word2Vec(vector_size=20, min_count=1, pretrained=small)
    model.build_vocab([["w1", "w2"]])
    np.testing.assert_array_equal(model.wv["w2"], small["w2"])
    pytest.importorskip("gensim")
    assert_same(to_gensim(small), widened(small))
    assert held_as(small) == {dtype}


def test_the_file_is_plain_safetensors_of_version_3(small, dtype, path):
    with open(path, "rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
    assert header["__metadata__"]["version"] == "3"
    tensors = safetensors.numpy.load_file(path)
    assert tensors["wv.vectors"].dtype == dtype
    scales = tensors.get("wv.vectors.scales", np.ones(1, np.float32))
    np.testing.assert_array_equal(tensors["wv.vectors"] * scales[:, None], small.vectors)


@pytest.mark.parametrize(
    ("dtype", "value", "error", "message"),
    [
        ("float16", 70_000, SettingError, "'odd' reaches 70000.*65504.*int8"),
        ("float16", -1e-7, SettingError, "'odd' reaches 1e-07.*int8"),
        ("int8", 3e38, SettingError, "'odd'.*Scale the vectors"),
        ("int8", 1e-44, SettingError, "'odd'.*Scale the vectors"),
        ("float32", 1e300, SettingError, "'odd'.*Scale the vectors"),
        ("int8", np.nan, StateError, "'odd' holds NaN"),
        ("float16", np.inf, StateError, "'odd' holds NaN"),
        ("int4", 1, SettingError, "dtype must be one of.*'int4'"),
        (np.uint8, 1, SettingError, "dtype must be one of.*'uint8'"),
    ],
)
def test_what_the_type_cannot_hold_is_refused(path, dtype, value, error, message):
    vectors = vectors_of(["zero", "odd"], np.zeros((2, 2)))
    vectors.vectors = np.array([[0, 0], [value, 0]], np.float64)
    with pytest.raises(error, match=message):
        vectors.save(path, dtype=dtype)
    assert not list(path.parent.iterdir())


@pytest.mark.parametrize("empty", [KeyedVectors(4), KeyedVectors(0), KeyedVectors(4, count=3)])
def test_no_keys(dtype, empty):
    assert reloaded(empty, dtype=dtype, limit=2).vectors.shape == (0, empty.vector_size)


@pytest.mark.parametrize("dtype", [None, *ERRORS])
def test_the_cut_goes_by_counts_and_keeps_order_and_attributes(dtype):
    vectors = KeyedVectors(5)
    extras = {"count": [1, 5, 3, 9, 3], "note": list("vwxyz")}
    vectors.add_vectors(["a", "b", 7, "d", "e"], np.eye(5), extras)
    vectors.vectors_lockf = np.arange(5, dtype=np.float32)
    cut = reloaded(vectors, dtype=dtype, limit=3)
    assert cut.index_to_key == ["b", 7, "d"] and cut.vectors_lockf.tolist() == [1, 2, 3]
    assert {name: x.tolist() for name, x in cut.expandos.items()} == {"count": [5, 3, 9], "note": list("wxy")}
    np.testing.assert_allclose(cut.vectors, np.eye(5)[1:4])
    assert len(vectors) == len(reloaded(vectors, limit=99)) == 5


def test_without_counts_the_first_keys_are_kept(tmp_path):
    random_vectors().export(tmp_path / "cut.txt", limit=2)
    assert_same(load(tmp_path / "cut.txt"), vectors_of(["w0", "w1"], random_vectors().vectors[:2]))
    for limit in (0, -1, 2.5, "3"):
        with pytest.raises(SettingError, match="limit must be"):
            reloaded(random_vectors(), limit=limit)


@pytest.fixture(scope="module", params=[50, 20_000], ids=["all n-grams", "those seen"])
def subwords(request):
    return FastText(topic_documents()[:60], vector_size=16, bucket=request.param, epochs=1, workers=1).wv


def test_subword_vectors_compose_from_small_tables(subwords, dtype, path):
    words = [*subwords.index_to_key, "unseen", subwords.index_to_key[0] + "s"]
    subwords.save(path)
    size = path.stat().st_size
    subwords.save(path, dtype=dtype)
    assert path.stat().st_size < size
    mapped = load(path, mmap="r")
    for small in (mapped, reloaded(mapped), pickle.loads(pickle.dumps(mapped)), copy.copy(mapped)):
        np.testing.assert_allclose(
            small[words], subwords[words], atol=2 * ERRORS[dtype] * subwords.vectors.max()
        )
        np.testing.assert_array_equal(small[words], [mapped[word] for word in words])
        assert small.search(["unseen"], 1)[0] == small.get_index(small.most_similar("unseen")[0][0])
        assert len(small_tables(small)) == 3 and held_as(small) == {dtype}
    assert b"embeddings.vectors" not in pickle.dumps(mapped)
    assert not held_as(wide := reloaded(mapped, dtype="float32"))
    np.testing.assert_array_equal(wide[words], mapped[words])


def test_small_subword_vectors_are_edited_and_converted(subwords, dtype):
    small, word = reloaded(subwords, dtype=dtype), subwords.index_to_key[0]
    before = small[[word, "unseen"]]
    small.add_vector("new", np.ones(16))
    small.adjust_vectors()
    np.testing.assert_allclose(
        small[[word, "unseen"]], before, atol=2 * ERRORS[dtype] * subwords.vectors.max()
    )
    np.testing.assert_allclose(small["new"], 1, atol=1e-5)
    small.vectors_ngrams[:] = 2
    assert (small["unseen"] == 2).all() and (reloaded(small)["unseen"] == 2).all()
    pytest.importorskip("gensim")
    np.testing.assert_allclose(
        to_gensim(reloaded(subwords, dtype=dtype))[[word, "unseen"]], before, atol=1e-6
    )


def test_a_word_that_is_cut_is_composed_of_its_ngrams(subwords):
    cut, last = reloaded(subwords, limit=3), subwords.index_to_key[-1]
    assert cut.index_to_key == subwords.index_to_key[:3] and len(cut.vectors_vocab) == 3
    np.testing.assert_array_equal(cut[[*cut.index_to_key, "unseen"]], subwords[[*cut.index_to_key, "unseen"]])
    assert_close(cut[last], subwords.vectors_ngrams[subwords.buckets_word[-1]].mean(axis=0))


def test_ngrams_that_float16_cannot_hold_are_refused(subwords):
    (large := copy.deepcopy(subwords)).vectors_ngrams[7] = 1e6
    with pytest.raises(SettingError, match="A row of vectors_ngrams reaches 1e.06"):
        reloaded(large, dtype="float16")


@pytest.mark.parametrize("weighting", ["mean", "sif"])
def test_texts_are_embedded_from_small_tables(subwords, dtype, weighting):
    texts = [subwords.index_to_key[:5], [subwords.index_to_key[7], "unseen"]]
    for vectors in (subwords, subwords.vectors_for_all(subwords.index_to_key)):
        tables = small_tables(small := reloaded(vectors, dtype=dtype))
        expected = reloaded(small, dtype="float32").embed(texts, weighting)
        assert_close(small.embed(texts, weighting), expected)
        assert small_tables(small) == tables


def test_a_search_reads_every_float16():
    numbers = np.tile(np.arange(1 << 16, dtype=np.uint16), 3).view(np.float16)
    table = numbers[np.isfinite(numbers)].reshape(-1, 96)[:, ::-1]
    half = vectors_of(range(len(table)), table)
    expected = half.search(np.eye(96), len(table))  # a cosine with an axis shows one number of a row
    half.vectors = table
    np.testing.assert_array_equal(half.search(np.eye(96), len(table)), expected)
    for value in (np.inf, -np.inf, np.nan):
        table[1500, 7] = value
        with pytest.raises(InputError, match="Row 1500"):
            half.search(np.eye(96))
