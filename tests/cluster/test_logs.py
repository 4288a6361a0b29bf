"""Groups and `where` span a whole table, however a cluster divides it."""

import pytest

from embeddings import Corpus, Doc2Vec
from embeddings.errors import InputError

BRIEF = {"vector_size": 8, "epochs": 1, "rounds": 1, "min_count": 1, "sample": 0}


@pytest.fixture(params=["file", "frame"])
def table(request, tmp_path):
    frame = pytest.importorskip("pandas").DataFrame(
        [{"user": f"u{row % 7}", "item": f"Item {row % 11}", "day": row // 100} for row in range(600)]
    )
    if request.param == "frame":
        return pytest.importorskip("dask.dataframe").from_pandas(frame, 4)
    frame.to_json(path := tmp_path / "log.jsonl", orient="records", lines=True)
    return path


def test_no_group_is_split_between_workers(client, table):
    log = Corpus(table, text="item", group_by="user", order_by="day")
    model = Doc2Vec(log, client=client, **BRIEF)
    assert (model.corpus_count, model.corpus_total_words, len(model.dv)) == (7, 600, 7)
    model.update(Corpus(table, text="item", group_by="day"), client=client, rounds=1)
    assert (len(model.wv), len(model.dv), model.train_count) == (11, 13, 2)


def test_where_may_leave_a_worker_nothing(client, table):
    assert Doc2Vec(Corpus(table, text="item", where={"day": 5}), client=client, **BRIEF).corpus_count == 100
    with pytest.raises(InputError, match="Its values are: '0', '1', '2', '3', '4', '5'"):
        Doc2Vec(Corpus(table, text="item", where={"day": 6}), client=client, **BRIEF)
