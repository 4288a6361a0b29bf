"""`allowed` and `exclude`, against sorting all cosines and striking out."""

import tracemalloc

import numpy as np
import pytest

from embeddings.errors import EmbeddingsWarning, InputError, SettingError, WrongTypeError
from tests.vectors.samples import vectors_of

KEYS = [f"k{row}" for row in range(1200)]


@pytest.fixture
def vectors(random):
    return vectors_of(KEYS, random.normal(size=(len(KEYS), 6)))


def ranked(vectors, query, allowed, exclude):
    cosines = vectors.most_similar([query], topn=None)
    kept = set(KEYS if allowed is None else allowed) - set(exclude)
    return [(row, cosines[row]) for row in np.argsort(-cosines).tolist() if KEYS[row] in kept]


def assert_found(found, expected, topn):
    assert found[0].shape == found[1].shape == (len(expected), min(topn, max(map(len, expected))))
    for rows, scores, pairs in zip(*found, expected, strict=True):
        pairs = (pairs + [(-1, -np.inf)] * topn)[: len(rows)]
        assert rows.tolist() == [row for row, _ in pairs]
        np.testing.assert_allclose(scores, [score for _, score in pairs], atol=1e-5)


@pytest.mark.parametrize("allowed", [None, [*KEYS[::-7], "k0", "unknown"], KEYS[5:9]])
@pytest.mark.parametrize("way", ["plain", "tiled", "tiny budget"])
def test_each_query_has_its_own_exclusions(device, vectors, random, request, monkeypatch, allowed, way):
    if way == "tiled":
        request.getfixturevalue("tiled")
    elif way == "tiny budget":
        monkeypatch.setenv("EMBEDDINGS_MEMORY_BUDGET", "20kB")
    queries = KEYS[:9]
    exclude = [[], KEYS, KEYS[3:], ["unknown"], *(random.choice(KEYS, 10**n) for n in (0, 1, 2, 3)), {"k5"}]
    expected = [ranked(vectors, key, allowed, [key, *own]) for key, own in zip(queries, exclude, strict=True)]
    filters = {"allowed": allowed, "exclude": exclude}
    assert_found(vectors.search(queries, 6, device, **filters), expected, 6)
    assert_found(vectors.to_device(device).search(queries, 6, **filters), expected, 6)


@pytest.mark.parametrize("allowed", [None, KEYS[::3], []])
def test_a_plain_list_is_excluded_for_all(device, vectors, allowed):
    queries, filters = vectors.vectors[:4], {"allowed": allowed, "exclude": KEYS[:600]}
    expected = [ranked(vectors, query, *filters.values()) for query in queries]
    assert_found(vectors.search(queries, 5, device, **filters), expected, 5)
    assert_found(vectors.to_device(device).search(queries, 5, **filters), expected, 5)
    first = [[pair for pair in pairs if pair[0] < 610] for pairs in expected]
    assert_found(vectors.search(queries, 5, device, restrict_vocab=610, **filters), first, 5)


@pytest.mark.parametrize("method", ["most_similar", "most_similar_cosmul"])
def test_single_queries_list_only_what_is_left(vectors, method):
    ask, filters = getattr(vectors, method), {"allowed": iter(KEYS[:8]), "exclude": {"k2", "unknown"}}
    left = ["k0", "k3", "k4", "k5", "k6", "k7"]
    expected = [pair for pair in ask("k1", topn=1200) if pair[0] in left]
    assert ask("k1", **filters) == expected
    assert ask("k1", topn=2, allowed=left) == expected[:2]
    assert ask("k1", topn=3, exclude=[key for key, _ in ask("k1", topn=2)]) == ask("k1", topn=5)[2:]
    scores = ask("k1", topn=None, allowed=["k4"])
    assert scores[4] == ask("k1", topn=None)[4] and np.isneginf(np.delete(scores, 4)).all()


def test_filters_combine_with_clipping(vectors):
    found = vectors.most_similar("k1", clip_start=50, clip_end=60, allowed=["k3", "k55", "k60"])
    assert found == [("k55", pytest.approx(vectors.similarity("k1", "k55")))]


def test_one_long_list_is_not_paid_for_by_every_query(vectors):
    queries, exclude = np.ones((2000, 6)), [KEYS[1:] * 20, *[[]] * 1999]
    tracemalloc.start()
    try:
        rows, _ = vectors.search(queries, 1, "cpu", exclude=exclude)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert rows[0] == 0 and peak < 8 * len(queries) * len(exclude[0]) / 10


def test_a_bad_row_is_named_by_its_place_in_the_whole_table(vectors):
    vectors.vectors[700, 2] = np.nan
    assert vectors.search("k0", allowed=["k5"])[0].tolist() == [[5]]
    with pytest.raises(InputError, match="Row 700 of the vectors"):
        vectors.search("k0", allowed=["k5", "k700"])


def test_ids_of_another_type_are_not_taken_for_positions():
    assert vectors_of(["2", "1", "0"], np.eye(3)).search("1", exclude=[[0]])[0].tolist() == [[0]]
    assert vectors_of([2, 1, 0], np.eye(3)).most_similar(1, allowed=["0"]) == [(0, 0)]
    with pytest.raises(InputError, match="index_to_key"):
        vectors_of(["a", "b", "c"], np.eye(3)).search("a", exclude=np.array([[1, -1]]))


def test_what_cannot_be_a_filter_is_refused(vectors):
    for allowed in ("k1", [["k1"]], np.ones(1200, bool), [True], [1.5]):
        with pytest.raises(WrongTypeError, match="allowed"):
            vectors.search("k0", allowed=allowed)
    for exclude in ("k1", ["k1", ["k2"]], [["k1"], "k2"], {"k0": ["k2"], "k1": ["k3"]}):
        with pytest.raises(WrongTypeError, match="exclude"):
            vectors.search(["k0", "k1"], exclude=exclude)
    with pytest.raises(InputError, match="1 lists, for 2 queries"):
        vectors.search(["k0", "k1"], exclude=[["k2"]])
    with pytest.raises(InputError, match="plain list"):
        vectors.most_similar("k0", exclude=[["k2"]])
    with pytest.raises(SettingError, match="indexer"):
        vectors.most_similar("k0", indexer=object(), allowed=["k1"])
    with pytest.warns(EmbeddingsWarning, match="None of the 1 allowed"):
        assert vectors.most_similar("k0", allowed=["unknown"]) == []


def test_a_tables_column_names_are_not_taken_for_keys(vectors):
    frame = pytest.importorskip("pandas").DataFrame({"item": ["k1", "k2"]})
    with pytest.raises(WrongTypeError, match="exclude is a DataFrame"):
        vectors.most_similar("k0", exclude=frame)
    for allowed in (frame["item"], {"k1": 3, "k2": 5}):
        assert {key for key, _ in vectors.most_similar("k0", allowed=allowed)} == {"k1", "k2"}
