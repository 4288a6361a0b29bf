import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from embeddings import KeyedVectors
from embeddings.errors import InputError, SettingError, WrongTypeError
from tests.vectors.samples import gensim_twin, random_vectors, royal_vectors, vectors_of

RAW = np.linspace(-1, 2, 20).astype(np.float32)
QUERIES = {
    "one key": lambda v: v.most_similar("w1"),
    "sum": lambda v: v.most_similar(["w1", "w2"], "w3", topn=25),
    "weights": lambda v: v.most_similar([("w1", 0.2), RAW, (RAW, 2)], [("w3", 0.5), "w4"]),
    "position": lambda v: v.most_similar(7),
    "matrix": lambda v: v.most_similar(v.vectors[:3]),
    "clipped": lambda v: v.most_similar("w60", clip_start=50, clip_end=90),
    "restricted": lambda v: v.most_similar("w60", restrict_vocab=8),
    "all scores": lambda v: v.most_similar("w1", topn=None),
    "too many": lambda v: v.most_similar("w1", topn=999),
    "cosmul": lambda v: v.most_similar_cosmul(["w1", "w2"], ["w3"]),
    "cosmul of a vector": lambda v: v.most_similar_cosmul([RAW / 9], topn=None),
    "by key": lambda v: [v.similar_by_key("w5", 3), v.similar_by_word("w5", 3, 50)],
    "by vector": lambda v: v.similar_by_vector(RAW),
    "given": lambda v: v.most_similar_to_given("w1", ["w2", "w3", "w4"]),
    "similarity": lambda v: [v.similarity("w1", "w2"), v.distance("w1", "w2")],
    "sets": lambda v: v.n_similarity(["w1", "w2", "unknown"], ["w3"]),
    "relative": lambda v: v.relative_cosine_similarity("w1", "w2", 5),
    "distances": lambda v: [v.distances("w1"), v.distances(RAW, ["w2", "w9"])],
    "static": lambda v: v.cosine_similarities(RAW, v.vectors),
    "rank": lambda v: [v.rank("w1", "w2"), v.closer_than("w1", "w2")],
    "centrality": lambda v: v.rank_by_centrality(["w1", "w2", "w3", "unknown"], use_norm=False),
    "odd one": lambda v: v.doesnt_match(["w1", "w2", "w3", "w4"]),
    "mean": lambda v: v.get_mean_vector(["w1", "unknown", RAW], [1, 2, -3]),
    "raw mean": lambda v: v.get_mean_vector(["w1", "w2"], pre_normalize=False, post_normalize=True),
    "norms": lambda v: [v.get_normed_vectors(), v.norms, v.get_vector("w1", norm=True)],
    "subset": lambda v: v.vectors_for_all(["w9", "unknown", "w2", "w9"]).vectors,
}


def assert_close(ours, theirs):
    if isinstance(theirs, list | tuple):
        assert len(ours) == len(theirs)
        for first, second in zip(ours, theirs, strict=True):
            assert_close(first, second)
    elif isinstance(theirs, str):
        assert ours == theirs
    else:
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("name", QUERIES)
def test_queries_equal_gensims(name):
    vectors = random_vectors()
    assert_close(QUERIES[name](vectors), QUERIES[name](gensim_twin(vectors)))


@pytest.mark.parametrize("norm", [True, False])
def test_word_movers_distance_equals_gensims(norm):
    pytest.importorskip("ot")
    vectors, documents = random_vectors(), (["w1", "w2", "w2", "unknown"], ["w2", "w4", "w5"])
    assert_close(vectors.wmdistance(*documents, norm), gensim_twin(vectors).wmdistance(*documents, norm))
    assert vectors.wmdistance(["unknown"], ["w1"]) == np.inf
    assert vectors.wmdistance(["w1", "w2"], ["w2", "w1"]) == 0


@pytest.mark.parametrize("size", [1, 7, 16, 17, 31, 32, 100, 300])
def test_the_kernel_agrees_with_numpy(size):
    table = np.random.default_rng(size).normal(size=(50, size)).astype(np.float32)
    units = table / np.linalg.norm(table.astype(np.float64), axis=1, keepdims=True)
    np.testing.assert_allclose(KeyedVectors.cosine_similarities(table[3], table), units @ units[3], atol=1e-6)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([0.0, 0.5, 1.0, -1.0, np.nan]), max_size=200), st.integers(1, 12))
def test_the_best_rows_are_those_of_a_stable_sort(values, count):
    vectors = vectors_of(range(len(values)), np.ones((len(values), 2)))
    vectors.vectors[:, 0] = values  # the cosine with the first axis rises with it
    found = [key for key, _ in vectors.similar_by_vector([1.0, 0.0], count)]
    assert found == np.argsort(-np.array(values), kind="stable")[:count].tolist()


def test_results_follow_an_edit_in_place():
    vectors = royal_vectors()
    assert vectors.most_similar("apple")[0][0] == "pear"
    vectors.vectors[0] = [0, 0, 50]
    assert vectors.most_similar("apple")[0] == ("king", pytest.approx(1))
    assert vectors.norms[0] == 50


@pytest.mark.parametrize(
    "change",
    [
        np.float64,
        np.asfortranarray,
        lambda table: np.pad(table, ((0, 0), (0, 12)))[:, :20],
        np.ndarray.tolist,
    ],
)
def test_any_layout_of_the_table_gives_the_same_answer(change):
    vectors = random_vectors()
    expected = vectors.most_similar("w1")
    vectors.vectors = change(vectors.vectors)
    assert_close(vectors.most_similar("w1"), expected)


def test_a_vector_of_zeros_is_like_nothing():
    vectors = vectors_of(["zero", "a", "b"], [[0, 0], [1, 0], [-1, 0]])
    assert vectors.most_similar("a") == [("zero", 0), ("b", -1)]
    assert vectors.similarity("zero", "a") == 0 and not vectors.get_vector("zero", norm=True).any()


def test_cosmul_honours_restrict_vocab():
    assert {key for key, _ in random_vectors().most_similar_cosmul("w9", restrict_vocab=2)} == {"w0", "w1"}


def test_an_indexer_gets_the_unit_query():
    class Echo:
        def most_similar(self, vector, topn):
            return vector.tolist(), topn

    assert royal_vectors().most_similar([np.array([0, 0, 9.0])], topn=3, indexer=Echo()) == ([0, 0, 1], 3)


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda v: v.most_similar(), InputError),
        (lambda v: v.most_similar([np.ones(2)]), InputError),
        (lambda v: v.similar_by_vector([1, np.nan, 0]), InputError),
        (lambda v: v.most_similar("king", topn=2.5), SettingError),
        (lambda v: v.doesnt_match("king queen apple"), WrongTypeError),
        (lambda v: v.n_similarity([], ["king"]), ZeroDivisionError),
    ],
)
def test_bad_queries_are_refused(call, error):
    with pytest.raises(error):
        call(royal_vectors())


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_table_split_among_threads_serves_other_threads_and_a_forked_child():
    vectors = random_vectors(20_000, 64)
    units = vectors.get_normed_vectors()
    with ThreadPoolExecutor(4) as pool:
        for row, scores in enumerate(pool.map(lambda row: vectors.most_similar(row, topn=None), range(12))):
            np.testing.assert_allclose(scores, units @ units[row], atol=1e-5)
    if "fork" in multiprocessing.get_all_start_methods():
        child = multiprocessing.get_context("fork").Process(
            target=vectors.most_similar, args=["w1"], daemon=True
        )
        child.start()
        child.join(30)
        assert child.exitcode == 0


@pytest.mark.parametrize("resident", [False, True])
def test_search_agrees_with_most_similar(resident):
    vectors = random_vectors()
    searcher = vectors.to_device("cpu") if resident else vectors
    rows, scores = searcher.search(["w1", "w7"], topn=500)
    assert rows.shape == (2, 199)
    for key, found, cosine in zip(["w1", "w7"], rows, scores, strict=True):
        expected = vectors.most_similar(key, topn=500)
        assert_close([(vectors.index_to_key[r], s) for r, s in zip(found, cosine, strict=True)], expected)
    assert searcher.search(vectors.vectors[5:8], topn=1)[0].tolist() == [[5], [6], [7]]
    assert searcher.search(vectors["w5"], topn=1)[0].tolist() == [[5]]
    assert searcher.search([], topn=3)[0].shape == (0, 3)


def test_a_resident_snapshot_ignores_later_edits():
    vectors = royal_vectors()
    resident = vectors.to_device("cpu")
    vectors["king"], vectors["plum"] = [0, 0, 1], [0, 1, 1]
    assert resident.index_to_key[resident.search("apple", 1)[0][0, 0]] == "pear"
    assert vectors.search("apple", 1)[0][0, 0] == 0


def test_pair_similarities_agree_with_similarity():
    vectors, left, right = random_vectors(), ["w1", "w2", "w1"], ["w3", "w2", "w9"]
    assert_close(vectors.pair_similarities(left, right), list(map(vectors.similarity, left, right)))
