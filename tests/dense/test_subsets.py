import itertools
import logging
import tracemalloc

import numpy as np
import pytest

from embeddings import best_subsets
from embeddings.errors import InputError, SettingError
from embeddings.scoring.dense.subsets import SubsetSolver
from embeddings.scoring.devices.choosing import open_device
from tests.pickles import modules_named_by


@pytest.fixture
def device(device):
    if device == "mps":
        pytest.skip("best_subsets refuses it")
    return device


@pytest.fixture
def problem(random):
    X = random.normal(size=(80, 9)) @ (np.eye(9) + 0.2) * np.logspace(-2, 2, 9) + 50
    return X, 3 + 200 * X[:, 1] - X[:, 6] + random.normal(size=80)


def by_lstsq(X, y, most, held_out=None):
    X_test, y_test = held_out or (X, y)
    found = []
    for size in range(1, most + 1):
        for columns in itertools.combinations(range(X.shape[1]), size):
            solution = np.linalg.lstsq(np.column_stack([X[:, columns], np.ones(len(X))]), y, rcond=None)[0]
            residuals = X_test[:, columns] @ solution[:-1] + solution[-1] - y_test
            found.append((np.sqrt(np.mean(residuals**2)), columns, solution))
    return sorted(found, key=lambda item: item[0])


@pytest.mark.parametrize("holds_out", [False, True])
def test_agrees_with_lstsq(device, batch_size, problem, holds_out):
    X, y = problem[0][:60], problem[1][:60]
    held_out = (problem[0][60:], problem[1][60:]) if holds_out else None
    result = best_subsets(X, y, 3, top=8, held_out=held_out, device=device, batch_size=batch_size)
    expected = by_lstsq(X, y, 3, held_out)
    assert (result.tried, result.singular, result.held_out_rows) == (129, 0, 20 * holds_out)
    for subset, (rmse, columns, solution) in zip(result.best, expected[:8], strict=True):
        assert subset.columns == columns
        np.testing.assert_allclose(
            [subset.rmse, *subset.coefficients, subset.intercept], [rmse, *solution], 1e-6
        )
    leaders = {size: next(c for _, c, _ in expected if len(c) == size) for size in (1, 2, 3)}
    assert {size: subset.columns for size, subset in result.best_by_size.items()} == leaders
    assert leaders[2] == (1, 6) and modules_named_by(result) == {"embeddings"}


@pytest.mark.parametrize("holds_out", [False, True])
def test_the_device_itself_solves_every_subset_rightly(device, random, holds_out):
    """best_subsets solves its winners again on the host, which hides the device's own digits."""
    rows, others = random.normal(size=(2, 50, 8))
    chosen = open_device(device)
    solver = SubsetSolver(chosen, rows.T @ rows, others.T @ others if holds_out else None, 4)
    members = chosen.download(solver.members(np.arange(35), 4))[:-1].T
    assert sorted(map(tuple, members)) == list(itertools.combinations(range(7), 4))
    judged = others if holds_out else rows
    residuals = [
        judged[:, c] @ np.linalg.lstsq(rows[:, c], rows[:, 7], None)[0] - judged[:, 7] for c in members
    ]
    found = chosen.download(solver.squared_errors(np.arange(35), 4))
    np.testing.assert_allclose(found, np.square(residuals).sum(1), 1e-10)


def test_singular_subsets_are_dropped_and_counted(device, batch_size, random):
    a, b, c, y = random.normal(size=(4, 30))
    X = np.column_stack([a, b, 2 * a + 1, a - b, np.full(30, 0.1), c])
    subsets = [s for size in (1, 2, 3) for s in itertools.combinations(range(6), size)]
    regular = {s for s in subsets if np.linalg.matrix_rank(np.column_stack([X[:, s], np.ones(30)])) > len(s)}
    result = best_subsets(X, y, 3, top=100, device=device, batch_size=batch_size)
    assert {subset.columns for subset in result.best} == regular
    assert result.singular == len(subsets) - len(regular) > 0


def test_more_predictors_than_rows_and_only_constants(random):
    assert best_subsets(random.normal(size=(3, 5)), [1, 2, 4], 9).singular == 10 + 5 + 1
    assert best_subsets(np.ones((4, 2)), [1, 2, 3, 4], 2).best == []


def test_an_exact_fit_far_from_the_origin(random):
    X = random.normal(size=(50, 4)) + 1e9
    winner = best_subsets(X, 2 * X[:, 2] - 2e9, 1, names="abcd").best[0]
    assert winner.predictors == ("c",) and winner.rmse < 1e-6


def test_held_out_rows_expose_overfitting(random):
    X, y = random.normal(size=(40, 12)), random.normal(size=40)
    result = best_subsets(X, y, 6, held_out=0.5)
    assert (result.training_rows, result.held_out_rows) == (20, 20)
    assert result.best_by_size[6].rmse != result.best_by_size[6].training_rmse
    assert result == best_subsets(X, y, 6, held_out=0.5) != best_subsets(X, y, 6, held_out=0.5, seed=2)


def test_the_count_comes_first_and_an_absurd_one_is_refused(problem, caplog):
    with caplog.at_level(logging.INFO, "embeddings"):
        best_subsets(*problem, 2)
    assert "45 subsets" in caplog.messages[0]
    with pytest.raises(SettingError, match="19,415,908,147,835 subsets.*max_predictors to 5"):
        best_subsets(np.zeros((5, 100)), np.arange(5), 10)
    with pytest.raises(SettingError, match="over 1,000"):
        best_subsets(np.zeros((2, 100_000)), [0, 1], 50_000)


def test_memory_does_not_grow_with_the_number_of_subsets(random, monkeypatch):
    monkeypatch.setenv("EMBEDDINGS_MEMORY_BUDGET", "1MB")
    tracemalloc.start()
    try:
        assert best_subsets(random.normal(size=(50, 54)), random.normal(size=50), 4).tried == 342_540
        assert tracemalloc.get_traced_memory()[1] < 1.5e6  # one float32 for each subset would add 1.4 MB
    finally:
        tracemalloc.stop()


def test_bad_input(problem):
    X, y = problem
    with pytest.raises(InputError, match="80 rows and y has 79"):
        best_subsets(X, y[1:], 2)
    with pytest.raises(InputError, match="nothing to explain"):
        best_subsets(X, np.ones(80), 2)
    with pytest.raises(SettingError, match="held_out"):
        best_subsets(X, y, 2, held_out=20)
    X[33, 2] = np.inf
    with pytest.raises(InputError, match="Row 33 of X"):
        best_subsets(X, y, 2, held_out=0.3)
