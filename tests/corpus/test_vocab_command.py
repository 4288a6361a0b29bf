import json
from pathlib import Path

import pytest

from tests.cli.running import runner


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    return runner(capsys, monkeypatch, tmp_path)


@pytest.fixture
def vocab(run):
    def vocab(text, flags="", name="a.txt"):
        if text is not None:
            Path(name).write_text(text, "utf-8")
        return json.loads(run(f"vocab {name} --min-count 1 --top 0 --json {flags}").out)

    return vocab


def test_counts_coverage_and_cuts(vocab, run):
    flags = "--min-count 2 --stop-words english"
    summary = vocab("The cat, the CAT.\n\nA cat and a dog", flags)
    assert (summary["documents"], summary["tokens"], summary["coverage"]) == (3, 4, 0.75)
    assert (summary["top_kept"], summary["top_cut"]) == ([["cat", 3]], [["dog", 1]])
    assert summary["emptied"] == {"StopWords": 5}
    rows = [line.split() for line in run(f"vocab a.txt {flags}").out.splitlines()]
    assert ["min_count=2", "1", "3", "75.0%"] in rows and ["StopWords", "5"] in rows


@pytest.mark.parametrize(
    ("flags", "text", "keys"),
    [
        ("--pretokenized", "A, b", {"A,", "b"}),
        ("--strip-markup --case keep", "<i>A</i>", {"A"}),
        ("--case turkish --normalize none", "I ﬁ", {"ı", "ﬁ"}),
        (
            "--case fold --strip-accents --strip-punctuation --fold-numbers",
            "ß é it's 12",
            {"ss", "e", "its", "0"},
        ),
        ("--min-length 2 --max-length 3 --keep-pattern [a-z]+ --drop-pattern b+", "a aa bb a1 aaaa", {"aa"}),
        ("--token-pattern [^,]+ --input-format lines", "whole milk, tea", {"whole milk", "tea"}),
        ("--segmenter shlex:split --step string:capwords", "'a b' c", {"A B", "C"}),
        ("--integers", "1 02", {1, 2}),
        ("--no-header --delimiter tab --text 2", "1\ta\n2\tb", {"a", "b"}),
        ("--text b --on-error skip", "a,b\n1,x\n2\n3,y", {"x", "y"}),
        ("--max-vocab-size 1", "a b b", {"b"}),
        (
            "--phrases --phrase-scoring npmi --phrase-connector-words english",
            "a x of y\n" * 9,
            {"a", "x_of_y"},
        ),
        ("--split-sentences --phrases --phrase-threshold 0.01", "X y. Z\n" * 9, {"x_y", "z"}),
    ],
)
def test_flags(vocab, flags, text, keys):
    assert {key for key, _ in vocab(text, flags)["top_kept"]} == keys


def test_lists_of_words(vocab):
    Path("words.txt").write_bytes("dog\r\n".encode("utf-8-sig"))
    assert vocab("cat cat dog", "--min-count 2 --keep-words words.txt")["kept_words"] == 2
    assert vocab("cat cat dog", "--stop-words words.txt")["top_kept"] == [["cat", 2]]


def test_a_saved_corpus_gives_the_same_report(vocab):
    assert vocab("the cat\nsat", "--min-length 3 --save a.emb") == vocab(None, name="a.emb")


@pytest.mark.parametrize(
    ("flags", "status", "cause"),
    [
        ("absent.txt", 1, "no such file"),
        ("a.txt --min-length 9", 1, "0 words"),
        ("a.txt --integers", 1, "line 1: The token 'cat' is not an integer"),
        ("a.txt --save a.txt", 2, "overwrite"),
        ("a.txt --save absent/a.emb", 1, "does not exist"),
        ("a.txt --phrase-threshold 3", 2, "needs --phrases"),
        ("a.txt --step absent:function", 2, "MODULE:FUNCTION"),
        ("a.txt --pretokenized --token-pattern a", 2, "only one"),
    ],
)
def test_a_mistake_is_one_message(vocab, run, flags, status, cause):
    vocab("cat")
    assert cause in run(f"vocab {flags}", status).err.splitlines()[-1]


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        ("--stop-words german", "only 'english' is built in"),
        ("--phrases --phrase-min-count 0", "--phrase-min-count must"),
        ("--phrases --phrase-scoring npmi --phrase-threshold 5", "--phrase-threshold, with npmi"),
        ("--max-length 0", "--max-length must"),
        ("--input-format lines --no-header", "--no-header does not apply to --input-format lines"),
    ],
)
def test_advice_names_the_flags(run, flags, advice):
    assert advice in run(f"vocab lines.txt {flags}", 2).err
