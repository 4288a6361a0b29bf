import pytest

from embeddings import Corpus, load
from embeddings.errors import InputError
from tests.tables.test_matrices import assert_columns_are, read

arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")


@pytest.fixture
def folder(tmp_path):
    """As Spark leaves it."""
    for part in ("lang=en/year=2020", "lang=de%20CH/year=2021", "_temporary/0"):
        (tmp_path / part).mkdir(parents=True)
        parquet.write_table(arrow.table({"text": ["a b"], "x": [0.5]}), tmp_path / part / "part-0.parquet")
        (tmp_path / part / ".part-0.parquet.crc").write_bytes(b"\0")
    for marker in ("_SUCCESS", "_committed_1", "_started_1"):
        (tmp_path / marker).write_text("{}")
    return tmp_path


def test_a_folder_has_its_partition_columns_and_no_markers(folder):
    assert [document.tags for document in Corpus(folder, tags=["lang", "year"])] == [
        ["de CH", 2021],
        ["en", 2020],
    ]
    assert list(Corpus(f"{folder}/**/*.parquet")) == [["a", "b"]] * 2
    assert_columns_are(folder, ["year", "x"], [[2021, 0.5], [2020, 0.5]])
    assert_columns_are(folder, ["year"], [[2021], [2020]])


@pytest.mark.parametrize(
    ("values", "keys"),
    [(["00123", "123"], ["00123", "123"]), (["-5", "123"], [-5, 123]), (["%2B1", "1"], ["+1", "1"])],
)
def test_partition_values_stay_text_unless_they_round_trip(tmp_path, values, keys):
    for value in values:
        (part := tmp_path / f"key={value}").mkdir()
        parquet.write_table(arrow.table({"text": ["a"], "vector": [[1.0, 2.0]]}), part / "0.parquet")
    assert [document.tags[0] for document in Corpus(tmp_path, tags="key")] == keys
    assert load(tmp_path).index_to_key == keys


def test_a_delta_table_is_refused(folder):
    (folder / "_delta_log").mkdir()
    for reader, path in [(Corpus, folder), (Corpus, folder / "lang=en"), (load, folder), (read, folder)]:
        with pytest.raises(InputError, match="Delta table"):
            reader(path)


def test_only_the_columns_in_use_are_converted(tmp_path):
    columns = {
        "text": ["a b"],
        "kind": arrow.array(["k"]).dictionary_encode(),
        "until": arrow.array([2**62], arrow.timestamp("us")),
    }
    parquet.write_table(arrow.table(columns), path := tmp_path / "a.parquet")
    assert list(Corpus(path, tags="kind")) == [(["a", "b"], ["k"])]
    with pytest.raises(InputError, match="column 'until'"):
        list(Corpus(path, tags="until"))
