"""A log of user, item and time gives a document for each user, and `where` chooses rows."""

import datetime
import io
import json
import pickle
import zoneinfo

import numpy as np
import pytest
from hypothesis import strategies as st

from embeddings import Corpus, Doc2Vec, Phrases, Pipeline, Word2Vec
from embeddings.corpus import arrays, lexicon
from embeddings.corpus.sources import logs
from embeddings.errors import EmbeddingsWarning, InputError, SettingError, WrongTypeError
from embeddings.text import Pattern, SplitSentences
from tests.cli.running import runner
from tests.corpus.samples import SMALL, examples, sentences_of, stored

LOG = {"text": "item", "group_by": "user", "order_by": "time"}
_random = np.random.default_rng(0)
ROWS = [
    {
        "user": f"u{user}",
        "item": f"Item {user % 2}-{item}",
        "time": time,
        "split": ["test", "train"][part > 0],
    }
    for user, item, time, part in _random.integers(0, [40, 9, 30, 5], (1500, 4)).tolist()
]


def as_csv(rows):
    return "\n".join([",".join(rows[0]), *(",".join(map(str, row.values())) for row in rows)]) + "\n"


def expected(rows):
    ordered = sorted(rows, key=lambda row: row["time"])
    users = dict.fromkeys(row["user"] for row in rows)
    return [([row["item"] for row in ordered if row["user"] == user], [user]) for user in users]


def read(text, /, **how):
    return list(Corpus(io.BytesIO(text.encode()), **LOG | how))


def order_of(cells, **how):
    rows = "".join(f'u,{number},"{cell}"\n' for number, cell in enumerate(cells))
    return list(map(int, read("user,item,time\n" + rows, **how)[0].words))


@pytest.fixture
def log(tmp_path):
    (path := tmp_path / "log.csv").write_text(as_csv(ROWS))
    return path


@pytest.fixture
def little_memory(monkeypatch):
    monkeypatch.setattr(logs, "_BATCH_ROWS", 97)
    monkeypatch.setattr(logs, "_RUN_LENGTH", 113)
    monkeypatch.setattr(arrays, "_SPILL_BYTES", 500)
    monkeypatch.setattr(lexicon, "LEXICON_LIMIT", 5)


@pytest.mark.parametrize("kind", ["csv", "jsonl", "parquet", "frame", "dask", "files"])
def test_every_kind_of_table_gives_the_same_documents(tmp_path, log, kind, little_memory):
    source = tmp_path / f"log.{kind}"
    if kind == "jsonl":
        source.write_text("\n".join(map(json.dumps, ROWS)))
    elif kind == "files":
        source = [tmp_path / "a.csv", tmp_path / "b.jsonl"]
        source[0].write_text(as_csv(ROWS[:700]))
        source[1].write_text("\n".join(map(json.dumps, ROWS[700:])))
    elif kind != "csv":
        pandas = pytest.importorskip("pandas")
        frame = pandas.DataFrame(ROWS)
        frame["time"] = pandas.to_datetime(frame["time"], unit="ns", utc=True)
        if kind == "parquet":
            pytest.importorskip("pyarrow")
            frame.to_parquet(source)
        else:
            source = frame if kind == "frame" else pytest.importorskip("dask.dataframe").from_pandas(frame, 3)
    (spill := tmp_path / "spill").mkdir()
    assert list(Corpus(source, **LOG, temp_dir=spill)) == expected(ROWS)
    chosen = Corpus(source, group_by="user", order_by="time", where={"split": "train"})
    assert list(chosen) == expected([row for row in ROWS if row["split"] == "train"])
    assert not list(spill.iterdir())


@pytest.mark.parametrize("groups", [1, 7, 5000])
def test_sorting_holds_little_at_a_time_however_the_records_fall(groups, little_memory):
    keys = np.random.default_rng(1).integers(0, groups, 5000)
    blocks = list(logs.sorted_records([keys], {"row": np.arange(5000)}, None))
    assert np.array_equal(np.concatenate(blocks)["row"], np.argsort(keys, kind="stable"))
    assert max(map(len, blocks)) <= 2 * 113


@pytest.mark.parametrize(
    "rising",
    [
        ["-3", "0.5", "9", "10", "1e3"],
        ["1.234", "1.5", "2"],
        ["0,5", "1,234", "2", "1.000"],
        ["1.5", "999", "1,234"],
        ["1700000000000000001", "1700000000000000002", "1700000000000000003"],
        ["1969-12-31", "2020-01", "2020-01-02 9:00", "2020-01-02T10:00:00", "2020/1/3"],
        ["2020-01-02T10:00+09:00", "2020-01-02T02:00Z", "2020-01-02 03:00:00 UTC", "2020-01-01 23:00 -0500"],
        ["2020-01-02T10:00:00.000000001", "2020-01-02T10:00:00.000000002"],
        ["04/03/2020", "03/04/2020", "25/04/2020"],
        ["3/4/20 12:10 AM", "3/4/20 9:00 AM", "3/4/20 1:00 PM", "4/3/20", "12/25/20"],
        ["04.03.2020", "03.04.2020"],
        ["31 Dec 2019", "Feb 5, 2020", "06-Apr-2020"],
        ["Fri, 03 Apr 2020 10:00:00 GMT", "03/Apr/2020:09:00:00 -0700"],
        ["9:05", "10:00:00.5", "1:00 pm"],
        ["9:05", "10:00", "100:00"],
        ["30/12/20", "31/12/20", "01/01/21"],
        ["98/12/31", "99/01/01"],
        ["01/01/2020", "03/04/2020"],
        ["12/1/2010 8:26", "12/1/2010 10:26"],
        ["1,234", "2,345"],
        ["Sun Dec 04 04:47:44 2005", "Mon Dec  5 03:00:00 2005"],
        ["Wed Oct 10 20:19:24 +0000 2018", "Wed Oct 10 14:00:00 PDT 2018"],
        [
            "Mon, 14 May 2001 16:39:00 -0700 (PDT)",
            "Tue May 15 2001 02:00:00 GMT+0200 (Central European Time)",
        ],
        ["2020-03-01 09:00 CET", "2020-03-01 10:00 CET"],
        ["Sept. 3rd, 2020 at 9:00 a.m.", "September 3, 2020 1:00 PM", "October 2020"],
        ["20200403T091500", "20200403T101500"],
        ["2019Q4", "2020Q1"],
        ["step9", "step10", "step011"],
    ],
    ids=lambda cells: cells[0],
)
def test_order_is_by_number_or_time(rising):
    assert order_of(rising[::-1]) == list(range(len(rising)))[::-1]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["04/03/2020", "03/04/2020"], r"line 2\) may have the day or the month first.* time_format="),
        (["20/12/31", "21/01/01"], "the day or the year first"),
        (["59:30", "1:02:03"], "the hours or the minutes first"),
        (["2020-04-03", "25/04/2020"], "Write all its cells in one way"),
        (["2020-03-01 09:00 CET", "2020-04-01 10:00 CEST"], "in CEST, but .* in CET"),
        (["2020:01:02 10:11:12"], "time_format= names any other"),
        (["1.234", "1,234", "5"], "'1,234' .* decimal or a thousands"),
        (["morning", "evening"], "holds 'morning'"),
        (["step1", "try2"], "'try' with a number, but 'step1'"),
        (["25/04/2020", "04/25/2020"], "line 3.* month first, but .*line 2.* day first"),
        (["1,234", "5"], "decimal or a thousands"),
        (["5", "2020-01-01"], "is a time without a zone, but '5' .* is a number"),
        (["2020-01-01 10:00", "2020-01-01 10:00Z"], "with a zone, but .* without a zone"),
        (["5", "soon"], "holds 'soon'"),
        (["2020-02-30"], "line 2: 'time' holds '2020-02-30', not a number or a time"),
        (["$10", "$9"], "not a number"),
        (["5", "1e999"], "not a number"),
        (["5", "NULL"], "line 3: the cell in 'time' is 'NULL'"),
    ],
)
def test_doubtful_orders_are_refused(cells, message):
    with pytest.raises(InputError, match=message):
        order_of(cells)


def test_a_late_cell_settles_how_dates_are_written(little_memory):
    assert order_of(["03/04/2020"] * 200 + ["04/03/2020", "25/04/2020"]) == [200, *range(200), 201]


def test_readings_need_agree_only_within_each_group(little_memory):
    rows = [
        f"{day},{hour},{day} {hour}:00\n" for hour in range(23, -1, -1) for day in ("1/2/2020", "2/1/2020")
    ]
    text = "user,item,time\n" + "".join(rows * 5)
    assert [words[::5] for words, _ in read(text)] == [list(map(str, range(24)))] * 2
    with pytest.raises(InputError, match="time_format"):
        read(text + "2/1/2020,late,1/2/2020\n")


@pytest.mark.parametrize(
    ("time_format", "rising"),
    [
        ("%d/%m/%Y", ["04/03/2020", "03/04/2020"]),
        ("%m/%d/%Y", ["03/04/2020", "04/03/2020"]),
        ("%y.%m.%d", ["20.12.31", "21.01.01"]),
        ("%d%m%Y", ["31122019", "01012020"]),
        ("%b %d %H:%M:%S", ["Feb 29 10:00:00", "Mar  1 09:00:00"]),
        ("%Hh%M %z", ["10h00 +0900", "02h00 +0000"]),
    ],
)
def test_time_format_settles_a_tie_or_names_another_format(time_format, rising):
    assert order_of(rising[::-1], time_format=time_format) == [1, 0]


def test_time_format_serves_the_columns_that_it_fits():
    text = "user,visit,time,item\na,1,03/04/20,y\na,1,04/03/20,x\na,2,01/01/20,z\n"
    assert read(text, order_by=["visit", "time"], time_format="%d/%m/%y")[0].words == ["x", "y", "z"]


@pytest.mark.parametrize(
    ("cells", "time_format", "error", "message"),
    [
        (["2020-04-03"], "%d/%m/%Y", InputError, "does not fit '2020-04-03' .*line 2"),
        (["03/04/2020", "04/25/2020"], "%d/%m/%Y", InputError, "line 3.* but .* in the given format"),
        (["03/04/2020", "soon"], "%d/%m/%Y", InputError, "line 3: .* in the format '%d/%m/%Y'"),
        *(
            (["1"], wrong, SettingError, "codes of Python's strptime")
            for wrong in ("dd/mm/yy", "%d %d", "%q", 5)
        ),
    ],
)
def test_a_time_format_that_does_not_fit_is_refused(cells, time_format, error, message):
    with pytest.raises(error, match=message):
        order_of(cells, time_format=time_format)


def test_the_hour_that_comes_twice_is_told_apart():
    pandas = pytest.importorskip("pandas")
    first = datetime.datetime(2020, 11, 1, 1, 30, tzinfo=zoneinfo.ZoneInfo("America/New_York"))
    times = pandas.Series([first.replace(fold=1), first], dtype=object)
    frame = pandas.DataFrame({"user": 1, "item": [20, 10], "time": times})
    assert list(Corpus(frame, **LOG)) == [([10, 20], [1])]


@examples(100, 3000, st.text("0123456789-/.:, +TZeapmJn²٣", max_size=24) | st.text(max_size=8))
def test_any_cell_has_a_position_or_a_reason(cell):
    rows = (json.dumps({"user": "u", "item": item, "time": cell}) for item in "ab")
    try:
        assert read("\n".join(rows)) == [(["a", "b"], ["u"])]
    except InputError as error:
        assert "'time'" in str(error)


def test_several_columns_and_tags():
    text = "user,day,hour,item\na,2,9,w\na|b,1,1,x\na,1,10,y\na,1,9,z\n"
    assert read(text, order_by=["day", "hour"]) == [(["z", "y", "w"], ["a"]), (["x"], ["a|b"])]
    sessions = {"group_by": ["user", "day"], "order_by": None}
    assert read(text, **sessions) == [(["w"], ["a|2"]), (["x"], ["a\\|b|1"]), (["y", "z"], ["a|1"])]
    assert [tags for _, tags in read(text, **sessions, tags="user")] == [["a"], ["a|b"], ["a"]]
    assert read(text, text=["item", "day"], order_by="hour")[0].words == ["w", "2", "z", "1", "y", "1"]


def test_numbers_and_their_spellings_are_one_and_a_cell_may_be_a_basket():
    rows = [(1, 7, 2), ("1", ["7", "a b"], 1), (2.0, [], 1)]
    text = "\n".join(json.dumps(dict(zip(("user", "item", "time"), row, strict=True))) for row in rows)
    assert read(text) == [(["7", "a b", "7"], ["1"]), ([], ["2"])]


def test_a_pipeline_reads_cells_as_text(little_memory):
    text = "user,item,time\n" + "a,Big dog. Cat,2\nb,!,1\na,First one,1\n" * 50
    assert read(text, pipeline=Pipeline()) == [
        (["first", "one"] * 50 + ["big", "dog", "cat"] * 50, ["a"]),
        ([], ["b"]),
    ]
    corpus = stored(Corpus(io.BytesIO(text.encode()), **LOG, pipeline=Pipeline([SplitSentences()])))
    assert sentences_of(corpus)[0] == [["First", "one"]] * 50 + [["Big", "dog"], ["Cat"]] * 50


def test_items_stay_whole_for_a_model_with_phrases(log):
    model = Word2Vec(Corpus(log, **LOG, phrases=Phrases(threshold=0.01)), min_count=1, epochs=1)
    model.build_vocab(Corpus(log, **LOG), update=True)
    assert all(key.startswith("Item ") for key in model.wv.index_to_key)
    assert any("_Item " in key for key in model.wv.index_to_key)


@pytest.mark.parametrize(("row", "column"), [(",x,1", "user"), ("a, ,1", "item"), ("a,x,", "time")])
def test_missing_cells_are_told(row, column):
    text = f"user,item,time\na,y,2\n{row}\na,z,1\n"
    with pytest.raises(InputError, match=f"line 3: the cell in '{column}' is empty"):
        read(text)
    with pytest.warns(EmbeddingsWarning, match="Skipped 1 .* line 3"):
        assert read(text, on_error="skip") == [(["z", "y"], ["a"])]


def test_missing_users_do_not_become_one_user():
    text = "user,item,time\nNULL,x,1\na,y,1\nNULL,z,2\n"
    with pytest.raises(InputError, match="line 2: the cell in 'user' is 'NULL'"):
        read(text)
    with pytest.warns(EmbeddingsWarning, match="Skipped 2"):
        assert read(text, on_error="skip") == [(["y"], ["a"])]


@pytest.mark.parametrize("dtype", [object, "float64", "Int64", "string", "category", "datetime64[ns]"])
def test_missing_users_of_a_frame_do_not_become_one_user(dtype):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame(
        {"user": pandas.Series([None, 1, None]).astype(dtype), "item": list("xyz"), "time": 1}
    )
    with pytest.warns(EmbeddingsWarning, match="Skipped 2 .* 'user' is empty"):
        assert [words for words, _ in Corpus(frame, **LOG, on_error="skip")] == [["y"]]


def test_whole_texts_are_items_only_on_request():
    name = "I would not buy this again at any price"
    with pytest.raises(InputError, match="whole texts"):
        read(f"user,item,time\na,{name},1\n")
    assert read(f"user,item,time\na,{name},1\n", pipeline=Pipeline([Pattern(".+")])) == [([name], ["a"])]


def test_a_saved_log_is_still_a_log(log, tmp_path):
    for corpus, ns_exponent in ((Corpus(log, **LOG), 0), (Corpus(log, text="item"), 0.75)):
        corpus.save(tmp_path / "saved.emb")
        for source in (corpus, Corpus(tmp_path / "saved.emb")):
            assert Word2Vec(source, **SMALL).ns_exponent == ns_exponent  # a log has its own default


def test_settings_that_cannot_apply_are_refused(log, tmp_path):
    Corpus(log, **LOG).save(saved := tmp_path / "saved.emb")
    for source, how in [
        (log, {"order_by": "time"}),
        (log, {"group_by": "user", "time_format": "%Y"}),
        (log, {"where": {"split": []}}),
        (log, {"where": {"time": range(0)}}),
        (log, {"group_by": "user", "format": "lines"}),
        (saved, {"where": {"split": "train"}}),
    ]:
        with pytest.raises(SettingError):
            Corpus(source, **how)
    for where in ("split=train", {"time": lambda time: time > 3}):
        with pytest.raises(WrongTypeError):
            Corpus(log, where=where)


POSTS = "text,year,ok\nA b,1,TRUE\nC d,2.0,false\nE f,3,true\n"


def posts(where, text=POSTS):
    return [words[0] for words in Corpus(io.BytesIO(text.encode()), where=where)]


def test_where_matches_values_however_they_are_spelled():
    assert posts({"year": 1}) == posts({"Year": "1"}) == ["a"]
    assert posts({"year": range(2, 4)}) == posts({"year": np.array([2, 3])}) == ["c", "e"]
    assert posts({"year": [2, 3], "ok": True}) == ["e"]
    assert posts({"in": "x"}, '{"text": "a", "in": ["x", "y"]}\n{"text": "b", "in": ["y"]}') == ["a"]


def test_where_takes_a_range_of_any_length():
    assert posts({"year": range(2, 10**30)}) == ["c", "e"]
    assert posts({"year": range(-1, 10**18, 2)}) == ["a", "e"]
    with pytest.raises(InputError, match=r"a number of range\(4, 9\) in 'year'"):
        posts({"year": range(4, 9)})
    with pytest.raises(InputError, match="line 5: 'year' is '1,000'"):
        posts({"year": range(2000)}, POSTS + 'G h,"1,000",true\n')


@pytest.mark.parametrize("is_typed", [False, True])
def test_where_finds_a_date_among_timestamps(is_typed):
    source = "text,at\na,2024-03-01T00:00:00\nb,2024-03-01T23:59:00\nc,2024-03-02T00:00:00\n"
    if is_typed:
        source = pytest.importorskip("pandas").read_csv(io.StringIO(source), parse_dates=["at"])

    def at(value):
        return sum(Corpus(source if is_typed else io.StringIO(source), where={"at": value}), [])

    assert at(datetime.date(2024, 3, 1)) == at("2024-03-01") == at(np.datetime64("2024-03-01")) == ["a", "b"]
    assert at(datetime.datetime(2024, 3, 1, 23, 59)) == at("2024-03-01 23:59") == ["b"]


def test_where_says_what_it_missed():
    with pytest.raises(InputError, match=r"has '4' in 'year'\. Its values are: '1', '2', '3'"):
        posts({"year": 4})
    with pytest.raises(InputError, match="all the conditions at once"):
        posts({"year": 1, "ok": False})
    with pytest.warns(EmbeddingsWarning, match="has '4' in 'year'"):
        assert posts({"year": [1, 4]}) == ["a"]
    assert posts({"year": 1}, POSTS + "G h,,true\n") == ["a"]
    sets = "text,set\nA b,train\nC d,Train\nE f,test\n"
    with pytest.raises(InputError, match="line 3: 'set' is 'Train'"):
        posts({"set": "train"}, sets)
    assert posts({"set": ["train", "Train"]}, sets) == ["a", "c"]
    assert posts({"year": [1, None]}, POSTS + "G h,,true\n") == ["a", "g"]


def test_a_log_trains_alike_however_it_is_kept(log, tmp_path):
    corpus, how = Corpus(log, **LOG), {"vector_size": 8, "sample": 0, "workers": 1, "dm": 0}
    corpus.save(tmp_path / "saved.emb")
    model = Doc2Vec(corpus, **how)
    for source in (pickle.loads(pickle.dumps(corpus)), Corpus(tmp_path / "saved.emb")):
        assert np.array_equal(Doc2Vec(source, **how).dv.vectors, model.dv.vectors)
    assert np.array_equal(Doc2Vec(corpus, **how, reread=True).dv.vectors, model.dv.vectors)
    assert all(int(user[1:]) % 2 == 0 for user, _ in model.dv.most_similar("u0", topn=5))


def test_another_order_or_choice_is_another_corpus(log, tmp_path):
    ways = [LOG, LOG | {"order_by": None}, LOG | {"where": {"split": "train"}}]
    models = [Word2Vec(**SMALL) for _ in ways]
    for model, way in zip(models, ways, strict=True):
        model.build_vocab(Corpus(log, **LOG))  # which keeps what it has read, for training
        model.train(Corpus(log, **way), epochs=1)
    assert len({model.wv.vectors.tobytes() for model in models}) == 3
    how = {"epochs": 1, "checkpoint": tmp_path / "run", "resume": True, "sample": 0}
    first = Word2Vec(Corpus(log, **LOG), **how)
    assert np.array_equal(Word2Vec(Corpus(log, **LOG), **how).wv.vectors, first.wv.vectors)
    with pytest.raises(SettingError, match="the corpus differs"):
        Word2Vec(Corpus(log, **ways[1]), **how)


def test_the_flags(log, capsys, monkeypatch):
    run, flags = (
        runner(capsys, monkeypatch, log.parent),
        "log.csv --text item --group-by user --order-by time",
    )
    run(f"vocab {flags} --where user=u1 --where user=u2 --where split=train --save s.emb")
    where = {"user": ["u1", "u2"], "split": "train"}
    assert list(Corpus("s.emb")) == list(Corpus(log, **LOG, where=where))
    assert "repeat --where" in run(f"vocab {flags} --where user=u1,u2", 1).err
    assert "split=train" in run(f"vocab {flags} --where split!=test", 2).err
    assert "--time-format %d/%m does not fit" in run(f"vocab {flags} --time-format %d/%m", 1).err
    assert "Give --group-by too" in run("vocab log.csv --order-by time", 2).err
