import math
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info

from embeddings import KeyedVectors
from embeddings.errors import InputError, NotEnoughMemoryError, SettingError
from embeddings.scoring.neighbours import exact
from tests.on_devices import watch_uploads
from tests.vectors.samples import vectors_of


@pytest.fixture(params=[None, "8kB"])
def budget(request, monkeypatch):
    """Whole, or in blocks and batches."""
    if request.param:
        monkeypatch.setenv("EMBEDDINGS_MEMORY_BUDGET", request.param)


@pytest.fixture
def table(random):
    return (random.normal(size=(1009, 12)) * random.uniform(0.1, 10, (1009, 1))).astype(np.float32)


def keyed(table):
    """Vectors that hold this very table, whatever its layout and numbers. Each row's key is its number."""
    vectors = vectors_of(range(len(table)), np.zeros((len(table), 1)))
    vectors.vectors, vectors.vector_size = table, table.shape[1]
    return vectors


def cosines(table, queries):
    table, queries = np.asarray(table, np.float64), np.asarray(queries, np.float64)
    return queries @ table.T / np.outer(np.linalg.norm(queries, axis=1), np.linalg.norm(table, axis=1))


def cosines_with_others(table, rows):
    expected = cosines(table, table[rows])
    expected[np.arange(len(rows)), rows] = -np.inf
    return expected


def assert_best(found, expected, topn):
    rows, scores = found
    assert rows.dtype == np.int64 and scores.dtype == np.float32
    np.testing.assert_allclose(scores, -np.sort(-expected)[:, :topn], atol=1e-5)
    np.testing.assert_allclose(np.take_along_axis(expected, rows, 1), scores, atol=1e-5)
    assert all(len(set(row)) == len(row) for row in rows.tolist())


@pytest.mark.parametrize("count", [3, 30])
@pytest.mark.parametrize("topn", [10, *(pytest.param(n, marks=pytest.mark.exhaustive) for n in (1, 2000))])
def test_agrees_with_float64(device, budget, table, random, count, topn):
    queries = random.normal(size=(count, 12))
    assert_best(keyed(table).search(queries, topn, device), cosines(table, queries), topn)


def test_a_querys_own_row_is_skipped_in_every_block(device, budget, table):
    own = np.arange(0, 1009, 42)
    assert_best(keyed(table).search(own, 5, device), cosines_with_others(table, own), 5)


@pytest.mark.parametrize("topn", [10, *(pytest.param(n, marks=pytest.mark.exhaustive) for n in (1, 2500))])
def test_the_tiled_search_agrees_with_float64(tiled, budget, random, topn):
    table, own = random.normal(size=(2501, 12)), np.arange(0, 2501, 25)
    assert_best(keyed(table).search(table[own], topn, "cpu"), cosines(table, table[own]), topn)
    assert_best(keyed(table).search(own, topn, "cpu"), cosines_with_others(table, own), topn)


def test_a_large_search_is_tiled_block_by_block(random, monkeypatch):
    calls, best_rows = [], exact.best_in_tiles  # only the time taken would tell a user
    monkeypatch.setattr(exact, "best_in_tiles", lambda *args: calls.append(len(args[0])) or best_rows(*args))
    table, own = random.random((33_000, 256), np.float32) - 0.5, np.arange(0, 33_000, 125)
    rows, scores = keyed(table).search(own, 3, "cpu")
    assert_best((rows[::10], scores[::10]), cosines_with_others(table, own[::10]), 3)
    assert set(calls) == {16_500}


def test_tiled_searches_side_by_side_leave_blas_as_it_was(tiled, table):
    before, snapshot = threadpool_info(), keyed(table).to_device("cpu")
    with ThreadPoolExecutor(4) as pool:
        for rows, _ in pool.map(lambda _: snapshot.search(table, 2), range(8)):
            assert rows[:, 0].tolist() == list(range(1009))
    assert all(library in threadpool_info() for library in before)


def test_every_row_finds_itself_wherever_it_lies(device, table):
    assert keyed(table).search(table, 3, device)[0][:, 0].tolist() == list(range(1009))


def test_places_left_unfilled_are_marked(device, budget):
    rows, scores = keyed(np.eye(3)).search([[3, 2, 1]] * 2, 9, device, exclude=[[0, 2], []])
    assert rows.tolist() == [[1, -1, -1], [0, 1, 2]] and np.isneginf(scores[0, 1:]).all()


def test_empty_jobs(device, table):
    assert keyed(table).search([], 4, device)[0].shape == (0, 4)
    assert keyed(table).search(table[:2], 0, device)[0].shape == (2, 0)
    assert KeyedVectors(12).search(table[:2], 4, device)[0].shape == (2, 0)
    assert keyed(table).pair_similarities([], [], device).shape == (0,)


def test_zero_huge_and_tiny_vectors(device):
    table = np.array([[0, 0], [3e30, 4e30], [-4e-30, 0]], np.float32)
    rows, scores = keyed(table).search([[1e300, 0]], 3, device)
    assert rows.tolist() == [[1, 0, 2]]
    np.testing.assert_allclose(scores, [[0.6, 0, -1]], atol=1e-6)


def test_strided_reversed_and_mapped_tables(device, table, tmp_path):
    np.save(tmp_path / "table.npy", table)
    padded = np.hstack([table, table])[:, :12]
    for view in (padded, table[::-1], np.asfortranarray(table), np.load(tmp_path / "table.npy", "r")):
        assert_best(keyed(view).search(table[:3], 4, device), cosines(view, table[:3]), 4)


def test_bad_rows_are_named(device, budget, table, tmp_path):
    bad = table.copy()
    bad[777, 5] = np.nan
    with pytest.raises(InputError, match="Row 777 of the vectors holds NaN in column 5"):
        keyed(bad).search(table[:2], 3, device)
    with pytest.raises(InputError, match="Row 7 of the queries"):
        keyed(table).search(bad[770:], 3, device)
    with pytest.raises(InputError, match="The vector of '?777'? holds NaN"):
        keyed(bad).pair_similarities([1, 777], [2, 3], device)
    (tmp_path / "pairs.tsv").write_text("1\t2\t5\n777\t3\t9\n")
    with pytest.raises(InputError, match="Row 777"):
        keyed(bad).evaluate_word_pairs(tmp_path / "pairs.tsv", device=device)


def test_bad_arguments(table):
    with pytest.raises(SettingError, match="topn"):
        keyed(table).search(table, -1)
    with pytest.raises(InputError, match="two lists of one length"):
        keyed(table).pair_similarities([1, 2], [0])
    with pytest.raises(NotEnoughMemoryError, match="Lower topn"):
        keyed(np.ones((50_000, 1))).search(np.broadcast_to(1.0, (10**7, 1)), 50_000, "cpu")


def test_pairs_agree_with_float64(device, budget, table, random):
    left, right = random.integers(1009, size=(2, 101))
    found = keyed(table).pair_similarities(left, right, device)
    np.testing.assert_allclose(found, cosines(table[right], table[left]).diagonal(), atol=1e-6)


def test_survives_a_device_that_is_fuller_than_it_says(device, table, monkeypatch):
    def cramped(array):
        if math.prod(array.shape) > 700:
            raise MemoryError

    watch_uploads(monkeypatch, cramped)
    assert_best(keyed(table).search(table[:100], 6, device), cosines(table, table[:100]), 6)
    with pytest.raises(NotEnoughMemoryError, match="resident"):
        keyed(table).to_device(device)


def test_a_call_uploads_each_block_once_within_the_budget_and_keeps_none(device, table, monkeypatch):
    monkeypatch.setenv("EMBEDDINGS_MEMORY_BUDGET", "20kB")
    sent = []
    watch_uploads(monkeypatch, lambda array: sent.append((len(array), weakref.ref(array))))
    keyed(table).search(table[:40], 3, device)
    blocks = [rows for rows, _ in sent if rows > 40]
    assert sum(blocks) == 1009 and max(blocks) * 12 * 4 <= 10_000
    assert all(reference() is None for _, reference in sent)


def test_calls_follow_edits_and_snapshots_do_not(device, table):
    vectors, query, before = keyed(table), table[[5]], cosines_with_others(table, [5])
    snapshot = vectors.to_device(device)
    table[5], table[900] = -query, query
    assert vectors.search(query, 1, device)[0] == 900
    assert snapshot.search(query, 1)[0] == 5
    assert_best(snapshot.search([5], 4), before, 4)


def test_threads_share_a_snapshot(device, budget, table):
    snapshot, parts = keyed(table).to_device(device), np.split(table[:64], 8)
    with ThreadPoolExecutor(4) as pool:
        for queries, found in zip(parts, pool.map(lambda part: snapshot.search(part, 4), parts), strict=True):
            assert_best(found, cosines(table, queries), 4)


@pytest.mark.parametrize("topn", [5, 130, *(pytest.param(n, marks=pytest.mark.exhaustive) for n in (1, 599))])
@pytest.mark.parametrize("is_tiled", [False, True])
def test_of_equal_scores_the_earlier_row_comes_first(device, budget, random, request, topn, is_tiled):
    if is_tiled:
        request.getfixturevalue("tiled")
    table = np.eye(4)[random.integers(4, size=600)] * random.choice([-1, 0, 1], (600, 1), p=[0.45, 0.5, 0.05])
    queries = np.vstack([random.normal(size=(8, 4)), np.zeros(4)])
    expected = np.argsort(-(queries @ table.T), axis=1, kind="stable")[:, :topn]
    found, _ = keyed(table).search(queries, topn, device)
    np.testing.assert_array_equal(found, expected)
