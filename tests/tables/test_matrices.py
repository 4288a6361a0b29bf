import gzip
import json
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from embeddings import DenseModel
from embeddings.errors import EmbeddingsError, EmbeddingsWarning, InputError, MissingFileError, WrongTypeError
from embeddings.io.tables.cells import readings

ROWS = [[1.5, -2.0, 1234.5], [0.25, 7.0, 6.0]]


def read(data, width=3):
    return DenseModel([(np.eye(width), np.zeros(width), "identity")]).predict(data).tolist()


def assert_columns_are(source, names, rows):
    """A model that was fitted on columns of these names picks them."""
    pytest.importorskip("sklearn")
    X = pytest.importorskip("pandas").DataFrame(
        np.random.default_rng(0).random((30, len(names))), columns=names
    )
    model = DenseModel.fit(X, X.to_numpy() @ np.arange(1, len(names) + 1), "ridge", penalty=1)
    np.testing.assert_array_equal(model.predict(source), model.predict(rows))


def test_containers():
    pandas, arrow = pytest.importorskip("pandas"), pytest.importorskip("pyarrow")
    frame = pandas.DataFrame(ROWS, columns=list("abc"))
    lists = pandas.DataFrame({"vector": ROWS})
    for data in (
        ROWS,
        iter(ROWS),
        np.array(ROWS, object),
        np.array(ROWS, ">f8"),
        frame,
        frame.convert_dtypes(),
        lists,
        lists["vector"],
        arrow.Table.from_pandas(frame),
    ):
        assert read(data) == ROWS


def test_tensors_with_gradients(torch):
    assert read(torch.tensor(ROWS, requires_grad=True)) == ROWS


@pytest.mark.parametrize(
    "data, error, message",
    [
        ([[1, 2], [3, 4], [5]], InputError, "Row 2 of X .* has 1 numbers"),
        ([[1, 2], [3, "four"]], InputError, "Row 1 of X .*'four'"),
        ([1, 2], InputError, r"pass \[row\]"),
        (np.zeros((2, 2, 2)), InputError, "shape"),
        (np.zeros((2, 2), complex), WrongTypeError, "complex"),
        ({"a": 1}, WrongTypeError, "dict"),
        ("absent.csv", MissingFileError, "absent.csv"),
    ],
)
def test_what_is_not_a_matrix(data, error, message):
    with pytest.raises(error, match=message):
        read(data, 2)


@pytest.mark.parametrize(
    "text",
    [
        "a,b,c\n1.5,-2,1234.5\n0.25,7,6\n",
        "1.5,-2,1234.5\n0.25,7,6",
        "1.5 -2 1.2345e+03\n0.25 7 6\n",
        "  1.5    -2  1234.5\n 0.25     7       6\n",
        "1.5, -2, 1234.5\n0.25, 7, 6\n",
        "a,b,c\n１．５,－２,1234.5\n0.25,7,6\n",
        "1,5;-2;1234,5\n0,25;7;6\n",
        "sep=;\r\n1,5;-2;1234,5\r\n0,25;7;6\r\n",
        "0,1,2\n1.5,-2,1234.5\n0.25,7,6\n",
        ",0,1,2\n0,1.5,-2,1234.5\n1,0.25,7,6\n",
        "\ufeffResults\r\n\r\nA;B;C\r\n1,5;\u22122;1.234,5\r\n;;\r\n0,25;7;6\r\n",
        'a,b,c\n1.5,-2,"1,234.5"\n.25,+7, 6\n',
        "a\tb\tc\t\n1.5\t-2\t1234.5\t\n0.25\t7\t6\t\n",
        "\n".join(json.dumps({"vector": row}) for row in ROWS),
        "\n".join(json.dumps({"a": row[0], "rest": row[1:]}) for row in ROWS),
    ],
)
def test_files_as_people_save_them(tmp_path, text):
    (tmp_path / "m.csv").write_bytes(text.encode())
    assert read(tmp_path / "m.csv") == ROWS


@pytest.mark.parametrize(
    "text, message",
    [
        ("a,b\n1,2\n3,\n", "line 3, column 'b': an empty cell"),
        ("a,b\n1,2\nNaN,4\n", "line 3, column 'a'"),
        ("a,b\n1,$2\n3,$4\n", r"line 2, column 'b': '\$2'"),
        ("a;b;c\n1,234;2;3\n1;2;3\n", "decimal or a thousands"),
        ("a,b\n1,2\n3\n", "line 3"),
        ("a,b\n1,2\n3,10²\n", "line 3, column 'b'"),
        ("0,1\n2,3\n", "header=False"),
        ("a,a\n1,2\n", "2 columns named 'a'"),
        ("Title\n1.5,2,3,4\n5,6,7,8\n9,1,2,3\n", "no header"),
        ('{"v": [1, 2]}\n{"v": [1]}\n', "line 2 has 1 numbers"),
        ("a,b\n", "no rows"),
        ("", "no rows"),
    ],
)
def test_bad_files_name_the_place(tmp_path, text, message):
    (tmp_path / "m.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read(tmp_path / "m.csv")


def test_columns_of_text_are_left_out_with_a_warning_and_names_choose(tmp_path):
    (tmp_path / "m.csv").write_text("word,x,y\ncat,1,2\n")
    with pytest.warns(EmbeddingsWarning, match="word"):
        assert read(tmp_path / "m.csv", 2) == [[1, 2]]
    assert_columns_are(tmp_path / "m.csv", ["Y", "X"], [[2, 1]])


def test_npy_and_parquet(tmp_path):
    pandas, _ = pytest.importorskip("pandas"), pytest.importorskip("pyarrow")
    np.save(tmp_path / "m.npy", np.asfortranarray(ROWS))
    (tmp_path / "m.npy.gz").write_bytes(gzip.compress((tmp_path / "m.npy").read_bytes()))
    pandas.DataFrame(ROWS, columns=list("abc"), index=[5, 2]).to_parquet(
        tmp_path / "wide.parquet", index=True
    )
    pandas.DataFrame({"vector": ROWS}).to_parquet(tmp_path / "lists.parquet")
    for name in ("m.npy", "m.npy.gz", "wide.parquet", "lists.parquet"):
        assert read(str(tmp_path / name)) == ROWS


def test_a_damaged_or_pickled_npy_is_refused(tmp_path):
    np.save(tmp_path / "objects.npy", np.array([{}], object))
    np.save(tmp_path / "cut.npy", np.ones((9, 9)))
    (tmp_path / "cut.npy").write_bytes((tmp_path / "cut.npy").read_bytes()[:-8])
    for name in ("objects.npy", "cut.npy"):
        with pytest.raises(InputError, match="damaged, or holds Python objects"):
            read(tmp_path / name)


@settings(derandomize=True, deadline=None)
@given(st.floats(-1e12, 1e12), st.sampled_from(["{!r}", "{:,.2f}", "{:.6E}"]))
def test_numbers_read_back_under_either_mark(value, style):
    """By the private reader of a cell, since a model would round what it gives to float32."""
    text = style.format(value)
    swapped = text.translate(str.maketrans(".,", ",."))
    assert readings(text)["."] == readings(swapped)[","] == float(text.replace(",", ""))


def read_at_its_width(path):
    try:
        return read(path, 1)
    except InputError as error:
        if not (width := re.search(r"has (\d+) numbers, but the width must", str(error))):
            raise
    return read(path, int(width[1]))


@pytest.mark.filterwarnings("ignore::embeddings.errors.EmbeddingsWarning")
@settings(derandomize=True, deadline=None, max_examples=150)
@given(text=st.text('019.,;\t\n "e-x[]', max_size=40))
def test_any_text_gives_finite_numbers_or_our_error(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text(text)
    try:
        rows = read_at_its_width(path)
    except EmbeddingsError as error:
        assert "any.csv" in str(error)
    else:
        assert np.isfinite(rows).all()
