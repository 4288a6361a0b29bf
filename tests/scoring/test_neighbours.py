import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info

from embeddings.errors import InputError, NotEnoughMemoryError, SettingError
from embeddings.scoring.devices.choosing import open_device
from embeddings.scoring.neighbours import exact
from embeddings.scoring.neighbours.exact import ResidentTable, nearest, pair_similarities


@pytest.fixture(params=[None, "8kB"])
def budget(request, monkeypatch):
    """Whole, or in blocks and batches."""
    if request.param:
        monkeypatch.setenv("EMBEDDINGS_MEMORY_BUDGET", request.param)


@pytest.fixture
def table(random):
    return (random.normal(size=(1009, 12)) * random.uniform(0.1, 10, (1009, 1))).astype(np.float32)


def cosines(table, queries):
    table, queries = np.asarray(table, np.float64), np.asarray(queries, np.float64)
    return queries @ table.T / np.outer(np.linalg.norm(queries, axis=1), np.linalg.norm(table, axis=1))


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
    found = nearest(table, queries, topn, device=device)
    assert_best(found, cosines(table, queries), topn)


def test_excluded_rows_are_skipped_in_every_block(device, budget, table):
    own = np.arange(0, 1009, 42)
    expected = cosines(table, table[own])
    expected[np.arange(len(own)), own] = -np.inf
    exclude = np.column_stack([own, np.full(len(own), -1)])
    assert_best(nearest(table, table[own], 5, device=device, exclude=exclude), expected, 5)


@pytest.mark.parametrize("topn", [10, *(pytest.param(n, marks=pytest.mark.exhaustive) for n in (1, 2500))])
def test_the_tiled_search_agrees_with_float64(budget, random, monkeypatch, topn):
    monkeypatch.setattr(exact, "_TILED_WORK", 0)
    table, own = random.normal(size=(2501, 12)), np.arange(0, 2501, 25)
    expected = cosines(table, table[own])
    assert_best(nearest(table, table[own], topn, device="cpu"), expected, topn)
    expected[np.arange(len(own)), own] = -np.inf
    found = nearest(table, table[own], topn, device="cpu", exclude=own[:, None])
    assert_best(found, expected, topn)


def test_a_large_search_is_tiled_block_by_block(random, monkeypatch):
    calls, best_rows = [], exact.best_in_tiles
    monkeypatch.setattr(exact, "best_in_tiles", lambda *args: calls.append(len(args[0])) or best_rows(*args))
    table, own = random.normal(size=(3000, 1000)), np.arange(0, 3000, 3)
    device = open_device("cpu")
    device.ideal_batch_bytes = 6_000_000
    expected = cosines(table, table[own])
    expected[np.arange(len(own)), own] = -np.inf
    assert_best(nearest(table, table[own], 3, device=device, exclude=own[:, None]), expected, 3)
    assert set(calls) == {1500}


def test_tiled_searches_side_by_side_leave_blas_as_it_was(table, monkeypatch):
    monkeypatch.setattr(exact, "_TILED_WORK", 0)
    before, snapshot = threadpool_info(), ResidentTable(table, "cpu")
    with ThreadPoolExecutor(4) as pool:
        for rows, _ in pool.map(lambda _: snapshot.nearest(table, 2), range(8)):
            assert rows[:, 0].tolist() == list(range(1009))
    assert all(library in threadpool_info() for library in before)


def test_every_row_finds_itself_wherever_it_lies(device, table):
    assert nearest(table, table, 3, device=device)[0][:, 0].tolist() == list(range(1009))


def test_places_left_unfilled_are_marked(device, budget):
    rows, scores = nearest(np.eye(3), [[3, 2, 1]], 9, device=device, exclude=[[0, 2]])
    assert rows.tolist() == [[1, -1, -1]] and np.isneginf(scores[0, 1:]).all()


def test_empty_jobs(device, table):
    assert nearest(table, [], 4, device=device)[0].shape == (0, 4)
    assert nearest(table, table[:2], 0, device=device)[0].shape == (2, 0)
    assert nearest(table[:0], table[:2], 4, device=device)[0].shape == (2, 0)
    assert pair_similarities(table, [], [], device=device).shape == (0,)


def test_zero_huge_and_tiny_vectors(device):
    table = np.array([[0, 0], [3e30, 4e30], [-4e-30, 0]], np.float32)
    rows, scores = nearest(table, [[1e300, 0]], 3, device=device)
    assert rows.tolist() == [[1, 0, 2]]
    np.testing.assert_allclose(scores, [[0.6, 0, -1]], atol=1e-6)


def test_strided_reversed_and_mapped_tables(device, table, tmp_path):
    np.save(tmp_path / "table.npy", table)
    padded = np.hstack([table, table])[:, :12]
    for view in (padded, table[::-1], np.asfortranarray(table), np.load(tmp_path / "table.npy", "r")):
        assert_best(nearest(view, table[:3], 4, device=device), cosines(view, table[:3]), 4)


def test_bad_rows_are_named(device, budget, table):
    bad = table.copy()
    bad[777, 5] = np.nan
    with pytest.raises(InputError, match="Row 777 of the vectors holds NaN in column 5"):
        nearest(bad, table[:2], 3, device=device)
    with pytest.raises(InputError, match="Row 7 of the queries"):
        nearest(table, bad[770:], 3, device=device)
    with pytest.raises(InputError, match="Row 777"):
        pair_similarities(bad, [1, 777], [2, 3], device=device)


def test_bad_arguments(table):
    with pytest.raises(SettingError, match="topn"):
        nearest(table, table, -1)
    with pytest.raises(InputError, match="two lists of one length"):
        pair_similarities(table, [1, 2], [0])
    with pytest.raises(NotEnoughMemoryError, match="Lower topn"):
        nearest(*[np.broadcast_to(1.0, (10**7, 1))] * 2, 10**7, device="cpu")


def test_pairs_agree_with_float64(device, budget, table, random):
    left, right = random.integers(1009, size=(2, 101))
    found = pair_similarities(table, left, right, device=device)
    np.testing.assert_allclose(found, cosines(table[right], table[left]).diagonal(), atol=1e-6)


def test_survives_a_device_that_is_fuller_than_it_says(device, table):
    chosen = open_device(device)
    upload = chosen.upload

    def cramped(array):
        if array.size > 700:
            raise MemoryError
        return upload(array)

    chosen.upload = cramped
    assert_best(nearest(table, table[:100], 6, device=chosen), cosines(table, table[:100]), 6)
    with pytest.raises(NotEnoughMemoryError, match="resident"):
        ResidentTable(table, chosen)


def test_a_call_uploads_each_block_once_within_the_budget_and_keeps_none(device, table, monkeypatch):
    monkeypatch.setenv("EMBEDDINGS_MEMORY_BUDGET", "20kB")
    chosen, sent = open_device(device), []
    upload = chosen.upload

    def recording(array):
        uploaded = upload(array)
        sent.append((len(array), weakref.ref(uploaded)))
        return uploaded

    chosen.upload = recording
    nearest(table, table[:40], 3, device=chosen)
    blocks = [rows for rows, _ in sent if rows > 40]
    assert sum(blocks) == 1009 and max(blocks) * 12 * 4 <= 10_000
    assert all(reference() is None for _, reference in sent)


def test_calls_follow_edits_and_snapshots_do_not(device, table):
    snapshot, query = ResidentTable(table, device), table[[5]]
    table[5], table[900] = -query, query
    assert nearest(table, query, 1, device=device)[0] == 900
    assert snapshot.nearest(query, 1)[0] == 5
    np.testing.assert_allclose(snapshot.rows(np.array([5])), query / np.linalg.norm(query), atol=1e-6)


def test_threads_share_a_snapshot(device, budget, table):
    snapshot, parts = ResidentTable(table, device), np.split(table[:64], 8)
    with ThreadPoolExecutor(4) as pool:
        for queries, found in zip(
            parts, pool.map(lambda part: snapshot.nearest(part, 4), parts), strict=True
        ):
            assert_best(found, cosines(table, queries), 4)


@pytest.mark.parametrize("topn", [5, 130, *(pytest.param(n, marks=pytest.mark.exhaustive) for n in (1, 599))])
@pytest.mark.parametrize("tiled_work", [0, np.inf])
def test_of_equal_scores_the_earlier_row_comes_first(device, budget, random, monkeypatch, topn, tiled_work):
    monkeypatch.setattr(exact, "_TILED_WORK", tiled_work)
    monkeypatch.setattr(exact, "_TILED_QUERIES", 1)
    table = np.eye(4)[random.integers(4, size=600)] * random.choice([-1, 0, 1], (600, 1), p=[0.45, 0.5, 0.05])
    queries = np.vstack([random.normal(size=(8, 4)), np.zeros(4)])
    expected = np.argsort(-(queries @ table.T), axis=1, kind="stable")[:, :topn]
    found, _ = nearest(table, queries, topn, device=device)
    np.testing.assert_array_equal(found, expected)
