import collections
import csv
import gzip
import io
import json
import logging
import os
import sys

import numpy as np
import pytest

from embeddings import (
    Corpus,
    Doc2Vec,
    LineSentence,
    PathLineSentences,
    Pipeline,
    TaggedDocument,
    TaggedLineDocument,
    Word2Vec,
)
from embeddings.errors import (
    EmbeddingsWarning,
    FileError,
    InputError,
    MissingFileError,
    SettingError,
    WrongTypeError,
)
from embeddings.text import Integers, Whitespace
from tests.corpus.samples import (
    SMALL,
    assert_read_as,
    counts_in,
    documents_of,
    stored,
    tiny_limits,
    zipf_sentences,
)

ROWS = [
    ("a", "The café opened, at last"),
    ("b", 'She said "no;\nnever" and left'),
    ("c", "Rain again on Monday"),
]
TOKENS = [Pipeline()(story) for _, story in ROWS]
TAGGED = [TaggedDocument(tokens, [key]) for tokens, (key, _) in zip(TOKENS, ROWS, strict=True)]


def table(delimiter=",", header=("id", "body")):
    csv.writer(file := io.StringIO(), delimiter=delimiter, lineterminator="\n").writerows([header, *ROWS])
    return file.getvalue()


TABLES = {
    "plain.csv": table(),
    "semicolons.csv": table(";"),
    "tabs.tsv": table("\t"),
    "tabs.txt": table("\t"),
    "capitals.csv": table(header=("ID", " Body ")),
    "title.csv": "Posts of May\n\n" + table(),
    "padded-title.csv": "Posts of May;\n;\n" + table(";"),
    "empty-rows.csv": table().replace("\nb,", "\n\n,\nb,") + ",\n\n",
    "rows.jsonl": "".join(json.dumps({"id": key, "body": story}) + "\n\n" for key, story in ROWS),
}


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        (path := tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.mark.filterwarnings("ignore:.*Windows-1252")
@pytest.mark.parametrize("name", TABLES)
def test_tables_as_people_save_them(write, name):
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252"):
        data = TABLES[name].replace("\n", "\r\n").encode(encoding)
        for path in (write(name, data), write(f"{name}.GZ", gzip.compress(data))):
            assert list(Corpus(path)) == TOKENS
            assert list(Corpus(path, text="body", tags="id")) == TAGGED


def test_the_obvious_column_is_announced(write, caplog):
    with caplog.at_level(logging.INFO, "embeddings"):
        assert list(Corpus(write("a.csv", table(header=("id", "story"))))) == TOKENS
    assert "column 'story'" in caplog.text


def test_an_unclear_choice_lists_the_columns(write):
    path = write("a.csv", "question,answer\nwho is it,it is me\n")
    with pytest.raises(InputError, match="text=.*'question', 'answer'"):
        list(Corpus(path))
    assert list(Corpus(path, text=["answer", "question"])) == [["it", "is", "me", "who", "is", "it"]]


def test_a_second_header_is_refused(write):
    path = write("a.csv", "Details,Values\nRemark,Stars\n" + "it was all very good indeed I think,5\n" * 3)
    with pytest.raises(InputError, match="second header.*text='Remark'"):
        list(Corpus(path))
    assert len(list(Corpus(path, text="Remark"))) == 3


def test_a_row_of_totals_is_refused(write):
    with pytest.raises(InputError, match="line 3 looks like a row of totals"):
        list(Corpus(write("a.csv", "text,stars\ngood,5\nTotal,5\n")))


def test_columns_without_a_header_go_by_number(write):
    assert list(Corpus(write("a.csv", table().partition("\n")[2]), header=False, text=2, tags=1)) == TAGGED


def test_bad_rows_are_skipped_and_counted_on_request(write):
    path = write("a.jsonl", '{"text": "a", "id": 1}\n{"text": {}, "id": 2}\n{"text": "c", "id": null}\n')
    with pytest.raises(InputError, match="a.jsonl, line 2"):
        list(Corpus(path, tags="id", text="text"))
    with pytest.warns(EmbeddingsWarning, match="Skipped 2 malformed rows"):
        model = Doc2Vec(Corpus(path, tags="id", text="text", on_error="skip"), **SMALL)
    assert (model.dv.index_to_key, model.corpus_count, model.vocabulary_report["skipped_rows"]) == ([1], 1, 2)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "id,text\nbroken\n1,a\nx,y,z\nbroken\n4,b\nbroken\n"),
        ("a.jsonl", '{"text": {}}\n{"text": "a"}\n{"id": 2}\n{broken\n{"text": "b"}\n{broken\n'),
    ],
)
def test_a_skipped_row_keeps_its_number(write, name, content):
    with pytest.warns(EmbeddingsWarning, match="Skipped 4"):
        assert list(Corpus(write(name, content), text="text", on_error="skip")) == [
            [],
            ["a"],
            [],
            [],
            ["b"],
            [],
        ]


def test_parquet_and_pandas(tmp_path, write):
    pandas = pytest.importorskip("pandas")
    pytest.importorskip("pyarrow")
    frame = pandas.DataFrame(
        {
            "text": ["One two", None],
            "kept": [["New York", "b"], []],
            "walk": [[1.0, 2.0], [3.0]],
            "id": [7.0, 9.0],
            "labels": [["x", "y"], ["x"]],
        }
    )
    frame.to_parquet(path := tmp_path / "a.parquet")
    for source in (frame, path, write("b.parquet.gz", gzip.compress(path.read_bytes()))):
        expected = [(["one", "two"], [7, "x", "y"]), ([], [9, "x"])]
        assert list(Corpus(source, text="text", tags=["id", "labels"])) == expected
        assert list(Corpus(source, text="kept")) == [["New York", "b"], []]
        assert repr(list(Corpus(source, text="walk"))) == "[[1, 2], [3]]"
    assert list(Corpus(frame["text"])) == list(Corpus.from_texts(frame["text"])) == [["one", "two"], []]
    with pytest.raises(WrongTypeError, match="one column"):
        Corpus.from_texts(frame)
    with pytest.raises(InputError, match="damaged"):
        list(Corpus(write("cut.parquet", path.read_bytes()[:-20])))


def test_folders_and_globs(tmp_path, write):
    write("b.txt", "three\nfour")
    write("a/one.txt.gz", gzip.compress(b"one two\n"))
    write(".DS_Store", b"\0\1")
    assert (
        list(Corpus(tmp_path)) == list(PathLineSentences(tmp_path)) == [["one", "two"], ["three"], ["four"]]
    )
    assert list(Corpus(f"{tmp_path}/**/*.gz")) == [["one", "two"]]
    by_file = [(["one", "two"], ["a/one.txt.gz"]), (["three", "four"], ["b.txt"])]
    assert list(Corpus(tmp_path, format="files")) == by_file
    write("c.png", b"\x89PNG\r\n")
    with pytest.raises(InputError, match="c.png is binary"):
        list(Corpus(tmp_path))
    with pytest.warns(EmbeddingsWarning, match="Skipped 1 file\\."):
        assert list(Corpus(tmp_path, format="files", on_error="skip")) == by_file


def test_files_get_distinct_tags_that_show_no_more_of_their_paths(tmp_path, monkeypatch):
    for folder in ("train/pos", "train/neg", "test/pos"):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "0.txt").write_text("a b")
    monkeypatch.chdir(tmp_path)

    def tags(*sources):
        return [document.tags[0] for document in Corpus(sources, format="files")]

    assert tags("train/pos") == tags(tmp_path / "train/pos/0.txt") == ["0.txt"]
    assert stored(Corpus("train", format="files")).report["folder"] == "train"
    assert "folder" not in stored(Corpus("train/*/0.txt", format="files")).report
    for root in ("", f"{tmp_path}/"):
        assert tags(f"{root}train/pos", f"{root}train/neg") == ["pos/0.txt", "neg/0.txt"]
        assert tags(f"{root}train/pos", f"{root}test/pos") == ["train/pos/0.txt", "test/pos/0.txt"]
        assert tags(f"{root}t*/pos/*") == ["test/pos/0.txt", "train/pos/0.txt"]
    with open(tmp_path / "train/pos/0.txt") as first, open(tmp_path / "train/neg/0.txt") as second:
        assert tags(first, second) == ["pos/0.txt", "neg/0.txt"]
    assert tags(io.StringIO("a"), io.StringIO("b")) == ["file", "file#2"]


def test_standard_input(monkeypatch):
    monkeypatch.setattr(
        sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(TABLES["rows.jsonl"].encode())))
    )
    assert list(Corpus("-")) == TOKENS


@pytest.mark.parametrize("mode", ["r", "rb"])
@pytest.mark.parametrize("reader", [Corpus, LineSentence, PathLineSentences, TaggedLineDocument])
def test_an_open_file_is_read_from_where_it_stands_on_each_pass(write, reader, mode):
    with open(write("a.txt", "heading\none two\nthree\n"), mode) as file:
        file.readline()
        corpus = reader(file)
        for _ in range(2):
            assert [getattr(each, "words", each) for each in corpus] == [["one", "two"], ["three"]]
            assert Word2Vec().scan_vocab(corpus) == (3, 2)


def test_a_text_file_that_cannot_tell_its_place_still_trains_for_all_epochs(write):
    with open(write("a.txt", "heading\n" + "one two\n" * 9)) as file:
        next(file)
        model = Word2Vec(sample=0, vector_size=4)
        model.build_vocab(corpus := Corpus(file))
        assert model.train(corpus, epochs=2)[1] == 36 and "heading" not in model.wv


def test_a_protected_temporary_folder_fails_at_once(tmp_path, monkeypatch):
    """As on Windows, where tempfile would go on trying other names."""
    monkeypatch.setattr("tempfile.TemporaryFile", lambda **_: pytest.fail("it was not probed first"))
    with pytest.raises(FileError, match="temporary files in .*absent"):
        Corpus.from_texts([], temp_dir=tmp_path / "absent")


def test_integer_sequences(tmp_path, write):
    walks = np.array([[5, 2**40, 5], [0, 1, 2]])
    np.save(tmp_path / "walks.npy", walks)
    ids = Corpus(write("ids.txt", f"5 {2**40} 5\n0 1 2\n"), pipeline=Pipeline([Whitespace(), Integers()]))
    for source in (
        walks,
        list(walks),
        list(map(list, walks)),
        walks.tolist(),
        Corpus(tmp_path / "walks.npy"),
        ids,
    ):
        assert_read_as(model := Word2Vec(source, **SMALL), walks.tolist())
        assert set(map(type, model.wv.index_to_key)) == {int}
    with pytest.raises(WrongTypeError, match="of integers"):
        Word2Vec(walks.astype(float))


def test_padding_is_left_out(tmp_path, write):
    padded = np.array([[1, 2, -1], [3, -1, -1], [-1, -1, -1], [-1, 0, 4]] * 20, np.int8)
    np.save(tmp_path / "walks.npy", padded)
    lines = write("ids.txt", "".join(" ".join(map(str, walk)) + "\n" for walk in padded))
    for source in (
        padded,
        list(padded),
        padded.tolist(),
        np.ma.masked_equal(padded, -1),
        Corpus(tmp_path / "walks.npy"),
        Corpus(write("walks.jsonl", "".join(f'{{"tokens": {walk}}}\n' for walk in padded.tolist()))),
        Corpus(lines, pipeline=Pipeline([Whitespace(), Integers()])),
    ):
        assert_read_as(Word2Vec(source, **SMALL), [[1, 2], [3], [], [0, 4]] * 20)


def test_negative_ids_are_ids_unless_they_may_be_padding():
    for walks in ([[-5, 3, -2]], [[4, -1, 3]], [["4", "-1"]]):
        assert_read_as(Word2Vec(walks, **SMALL), walks)
    for walks in ([[-2, 3, -1]], [[4, -1, 3], [3, 4, -1]]):
        with pytest.raises(InputError, match="masked_array"):
            Word2Vec(walks)
        model = Word2Vec(np.ma.masked_array(walks), **SMALL)
        assert counts_in(model) == collections.Counter(sum(walks, []))


def test_a_generator_may_fill_one_list_again():
    def refilled(tokens):
        for word in "abc":
            tokens[:] = [word, "x"]
            yield tokens

    for source in (refilled([]), Corpus.from_texts(refilled([]))):
        assert_read_as(Word2Vec(source, **SMALL), [["a", "x"], ["b", "x"], ["c", "x"]])


def test_gensims_readers(write):
    word2vec, doc2vec = (pytest.importorskip(f"gensim.models.{name}") for name in ("word2vec", "doc2vec"))
    path = str(write("a.txt", "".join(" ".join(tokens) + "\n" for tokens in zipf_sentences())))
    with tiny_limits():
        for arguments in ((), (3,), (5, 17)):
            assert list(LineSentence(path, *arguments)) == list(word2vec.LineSentence(path, *arguments))
        assert list(TaggedLineDocument(path)) == list(doc2vec.TaggedLineDocument(path))


def test_a_token_past_the_limit_is_refused_with_its_line(write):
    with pytest.raises(InputError, match="line 2: over .* no whitespace"):
        list(Corpus(write("a.txt", "fine\n" + "x" * 17_000_000)))


def test_temporary_files_go_to_the_chosen_folder_and_have_no_name(tmp_path):
    sentences, names = zipf_sentences(), []

    def watched():
        yield from sentences
        names.extend(os.listdir(folder))

    (folder := tmp_path / "scratch").mkdir()
    with tiny_limits():
        assert documents_of(stored(Corpus.from_texts(watched(), temp_dir=folder))) == sentences
        assert not names
        corpus = Corpus.from_texts(sentences, temp_dir=folder)
        folder.rmdir()
        with pytest.raises(FileError, match="temporary files in .*scratch"):
            stored(corpus)
    with pytest.raises(FileError, match="temp_dir="):
        Corpus.from_texts([], temp_dir=folder)


def test_training_reads_a_file_again_only_if_it_or_the_settings_may_differ(write, caplog):
    def readings(counted, trained, change=lambda: None):
        caplog.clear()
        (model := Word2Vec(**SMALL)).build_vocab(Corpus(path, **counted))
        change()
        model.train(Corpus(path, **trained), epochs=1)
        return caplog.text.count("column 'story'")

    caplog.set_level(logging.INFO, "embeddings")
    path = write("a.csv", text := table(header=("id", "story")))
    with_function = {"pipeline": Pipeline([str.upper])}
    assert readings({}, {}) == 1
    assert readings({}, {"pretokenized": True}) == readings(with_function, with_function) == 2
    assert readings({}, {}, lambda: write("a.csv", text.replace("Rain", "Snow"))) == 2


def test_mistakes_are_named_before_any_reading(tmp_path, write):
    for source in (tmp_path / "absent.txt", f"{tmp_path}/*.csv", tmp_path):
        with pytest.raises(MissingFileError):
            Corpus(source)
    with pytest.raises(MissingFileError, match="from_texts"):
        Corpus(["some raw text"])
    for options in ({"format": "lines", "text": "a"}, {"delimiter": "ab"}, {"on_error": "ignore"}):
        with pytest.raises(SettingError):
            Corpus(write("a.txt", "a"), **options)
    with pytest.raises(WrongTypeError, match="Document 1 is bytes.*Decode"):
        list(Corpus.from_texts(["a", b"b"]))
    with pytest.raises(InputError, match="a tag for each text"):
        list(Corpus.from_texts(["a", "b"], [1]))


def test_every_kind_of_missing_text_is_blank():
    texts = ["a b", None, float("nan"), np.float32("nan"), pytest.importorskip("pandas").NA]
    assert list(Corpus.from_texts(texts)) == [["a", "b"], [], [], [], []]
