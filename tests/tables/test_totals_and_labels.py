"""Rows and cells that are not data give the clean file's result, or are refused."""

import json

import numpy as np
import pytest

from embeddings import DenseModel, best_subsets
from embeddings.errors import InputError

X = np.random.default_rng(0).uniform(1, 9, (30, 3))
TABLE = np.column_stack([X, 100 + 2 * X[:, 0]])
SUMS, MEANS = TABLE.sum(axis=0), TABLE.mean(axis=0)
DOUBLING = np.outer(2.0 ** np.arange(25), [1, 2, 3, 4])


def saved(path, rows):
    path.write_text("a,b,c,y\n" + "".join(",".join(f"{cell:.2f}" for cell in row) + "\n" for row in rows))
    return str(path)


@pytest.mark.parametrize(
    ("rows", "is_skipped"),
    [
        ([*TABLE, SUMS], True),
        ([SUMS, *TABLE], True),
        ([*TABLE[:3], TABLE[:3].sum(axis=0)], True),
        ([*TABLE, [SUMS[0], *MEANS[1:]]], True),
        ([*TABLE, SUMS, MEANS], False),
    ],
    ids=["last", "first", "of three", "among means", "above means"],
)
def test_totals_are_told_by_their_sums(tmp_path, run, rows, is_skipped):
    path = saved(tmp_path / "t.csv", rows)
    printed = run("regress t.csv --target y --max-predictors 1 --json", 0 if is_skipped else 1)
    assert "row of totals" in printed.err
    if is_skipped:
        assert json.loads(printed.out)["best"][0]["coefficients"] == pytest.approx([2], abs=0.01)
    with pytest.raises(InputError, match="row of totals"):  # here each row has its place in y
        best_subsets(path, np.arange(len(rows)), 1)


@pytest.mark.parametrize(
    "rows",
    [TABLE, np.eye(4), [[1, 2, 3, 4], [4, 5, 6, 7], [5, 7, 9, 11]], TABLE - MEANS, DOUBLING, DOUBLING[::-1]],
)
def test_data_is_not_taken_for_totals(tmp_path, rows):
    model = DenseModel([(np.eye(4), np.zeros(4), "identity")])
    assert len(model.predict(saved(tmp_path / "t.csv", rows))) == len(rows)


@pytest.mark.parametrize(
    ("labels", "classes", "said"),
    [
        (["spam", "ham", "Spam", "spam.", "spam", "NA"], ["ham", "spam"], "'NA' is taken for no label"),
        (["null", "left", "right"], ["left", "right"], "'null' is taken for no label"),
        (["1.0", "2", "3.0"], [1, 2, 3], ""),
        (["10%", "20%"], ["10%", "20%"], ""),
        (["1,5", "2,5"], None, ""),
    ],
)
def test_labels_in_a_file(tmp_path, run, labels, classes, said):
    pytest.importorskip("sklearn")
    rows = (f"{number % 5};{label}\n" for number, label in enumerate(labels * 10))
    (tmp_path / "t.csv").write_text("x;label\n" + "".join(rows))
    printed = run("fit t.csv -o f.emb --penalty 1")
    found = DenseModel.load(tmp_path / "f.emb").classes
    assert (None if found is None else found.tolist()) == classes and said in printed.err
