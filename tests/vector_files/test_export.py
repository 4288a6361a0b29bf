import numpy as np
import pytest

from embeddings import load
from embeddings.errors import FormatError, InputError, SettingError, StateError
from tests.vectors.samples import assert_same, random_vectors, royal_vectors, vectors_of


@pytest.mark.parametrize(
    ("name", "format"), [("v.txt", None), ("v.vec.xz", None), ("v.BIN", None), ("v", "glove")]
)
def test_exports_load_again(tmp_path, name, format):
    random_vectors().export(tmp_path / name, format)
    assert_same(load(tmp_path / name), random_vectors())


def test_a_name_that_tells_no_format_is_refused(tmp_path):
    with pytest.raises(SettingError, match="format="):
        royal_vectors().export(tmp_path / "v.dat")


def test_vectors_that_could_not_be_read_back_are_not_written(tmp_path):
    vectors = royal_vectors()
    vectors.vectors[1, 1] = np.inf
    with pytest.raises(StateError, match="queen"):
        vectors.export(tmp_path / "v.txt")


@pytest.mark.parametrize("keys", [["new york", "a\nb"], [7, -3]])
def test_parquet_keeps_any_key_and_the_counts(tmp_path, keys):
    parquet = pytest.importorskip("pyarrow.parquet")
    vectors = vectors_of(keys, [[1, 2], [3, 4]])
    vectors.expandos["count"] = np.array([5, 8])
    vectors.export(tmp_path / "v.parquet")
    assert parquet.read_table(tmp_path / "v.parquet").to_pylist()[1] == {
        "key": keys[1],
        "count": 8,
        "vector": [3, 4],
    }
    assert_same(load(tmp_path / "v.parquet"), vectors)


def test_a_data_frames_parquet_file_loads_or_names_its_fault(tmp_path):
    pandas, path = pytest.importorskip("pandas"), tmp_path / "v"
    pytest.importorskip("pyarrow")
    pandas.DataFrame({"word": ["a", "b"], "embedding": [[1.0, 2.0], [3.0, 4.0]]}).to_parquet(path)
    assert_same(load(path), vectors_of(["a", "b"], [[1, 2], [3, 4]]))
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(FormatError, match="cut short"):
        load(path)
    pandas.DataFrame({"word": ["a", "b"], "embedding": [[1.0, 2.0], [3.0]]}).to_parquet(path)
    with pytest.raises(FormatError, match="row 2"):
        load(path)


@pytest.mark.parametrize("name", ["key", "word", "lemma"])
def test_categorical_keys_are_found_among_unused_columns(tmp_path, name):
    pandas, _ = pytest.importorskip("pandas"), pytest.importorskip("pyarrow")
    frame = pandas.DataFrame({name: pandas.Categorical(list("abcd")), "vector": list(np.eye(4)), "freq": 3})
    frame.assign(seen=np.datetime64("30000-01-01", "ms")).iloc[[3, 0, 1]].to_parquet(tmp_path / "v")
    assert_same(load(tmp_path / "v"), vectors_of(list("dab"), np.eye(4)[[3, 0, 1]]))


def test_a_folder_from_spark_loads(tmp_path):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")

    def write(folder, key, kind=1):
        (tmp_path / folder).mkdir(parents=True)
        vector = {"type": kind, "size": 2, "indices": [0, 1], "values": [key, 0.5]}
        parquet.write_table(arrow.table({"n": [key], "v": [vector]}), tmp_path / folder / "part-0.parquet")

    for key, folder in enumerate(["lang=de", "lang=en", "_temporary/0"]):
        write(folder, key)
    (tmp_path / "_SUCCESS").touch()
    assert_same(load(tmp_path), vectors_of([0, 1], [[0, 0.5], [1, 0.5]]))
    write("lang=fr", 3, kind=0)
    with pytest.raises(FormatError, match="sparse"):
        load(tmp_path)


def test_the_projectors_labels_stay_text(tmp_path):
    vectors_of(["=1+1", "a\x1b[2J", "-5"], np.eye(3)).export(tmp_path, "projector")
    assert (tmp_path / "metadata.tsv").read_text() == "'=1+1\na\\x1b[2J\n-5\n"


def test_the_projector_gets_a_header_only_over_two_columns(tmp_path):
    vectors = vectors_of(["new york", "b"], [[1, 2], [3, 4.5]])
    vectors.export(tmp_path, "projector")
    assert (tmp_path / "vectors.tsv").read_text() == "1\t2\n3\t4.5\n"
    assert (tmp_path / "metadata.tsv").read_text() == "new york\nb\n"
    vectors.set_vecattr("b", "count", 3)
    vectors.export(tmp_path, "projector")
    assert (tmp_path / "metadata.tsv").read_text() == "key\tcount\nnew york\t0\nb\t3\n"


def test_a_refused_folder_is_not_made(tmp_path):
    with pytest.raises(InputError):
        vectors_of(["a\tb"], [[1]]).export(tmp_path / "folder", "projector")
    assert not list(tmp_path.iterdir())
