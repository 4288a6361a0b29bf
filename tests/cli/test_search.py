"""embeddings index, search and duplicates, and train --model encoder."""

import json

import pytest

from embeddings import Corpus, TextIndex, load
from tests.cli.running import LABELS, TEXTS, made_once, runner

SMALL = "--vector-size 8 --workers 1"


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    made_once(run := runner(capsys, monkeypatch, tmp_path), f"index lines.txt -o i.emb {SMALL}", "i.emb")
    return run


def found(result):
    return [[hit["tag"] for hit in each["hits"]] for each in json.loads(result.out)]


def test_the_commands_give_what_python_gives(run):
    index = TextIndex(Corpus("lines.txt"), vector_size=8, workers=1)
    expected = [[hit._asdict() for hit in hits] for hits in index.search(["apple fig", "saw", "", "qqqq"], 3)]
    result = run("search i.emb 'apple fig' --queries - --topn 3 --json", stdin="saw\n\nqqqq\n \n")
    assert [each["hits"] for each in json.loads(result.out)] == expected and expected[2:] == [[], []]
    assert {LABELS[tag] for tag in found(result)[1]} == {"tools"}


def test_a_hit_is_one_harmless_line(run, tmp_path):
    (tmp_path / "x.jsonl").write_text(json.dumps({"id": "a\tb", "text": "\x1b[2J kiwi\n" * 99}) + "\n")
    run("index x.jsonl --tags id --continue i.emb -o i.emb")
    query, hit, _, _, nothing = run("search i.emb kiwi qqqq").out.splitlines()
    assert query == "kiwi" and "\\x1b[2J kiwi" in hit and hit.endswith("...") and nothing.strip() == "no hits"


def test_lists_of_tags_narrow_a_search_and_remove_documents(run, tmp_path):
    (tmp_path / "some.txt").write_text("1\n2\n3\n")
    (tmp_path / "one.txt").write_text("3\n")
    assert found(run("search i.emb saw --allowed some.txt --exclude one.txt --json")) == [[1, 2]]
    assert json.loads(run("index --continue i.emb --remove one.txt -o i.emb --json").out) == {"documents": 99}
    result = run("search i.emb saw --allowed some.txt --json")
    assert found(result) == [[1, 2]] and "1 of the 3 lines of some.txt name no document" in result.err


def test_duplicates_are_listed_with_their_texts(run):
    run("index - --continue i.emb -o i.emb", stdin=TEXTS[7].upper())
    group = [{"tag": 7, "text": TEXTS[7]}, {"tag": 100, "text": TEXTS[7].upper()}]
    assert json.loads(run("duplicates i.emb --json --threshold 1").out) == [group]
    assert f"7    {TEXTS[7]}\n100  {TEXTS[7].upper()}\n" in run("duplicates i.emb").out


def test_an_encoder_is_trained_with_pairs_and_then_indexes(run, tmp_path):
    pairs = "".join(f"{label}-question,{text}\n" for label, text in zip(LABELS, TEXTS, strict=True))
    (tmp_path / "pairs.csv").write_text(f"question,answer\n{pairs}a,b,c\n")
    assert "line 102" in run(line := f"train --model encoder --pairs pairs.csv -o e.emb {SMALL}", 1).err
    run(f"{line} --epochs 30 --on-error skip --stop-words english")
    assert "the" not in load("e.emb").wv
    run("index posts.csv --tags topic --encoder e.emb -o j.emb")
    assert found(run("search j.emb fruit tools --topn 2 --json")) == [["fruit"] * 2, ["tools"] * 2]


def test_info_describes_both(run):
    facts = json.loads(run("info i.emb --json").out)
    assert (facts["kind"], facts["documents"], facts["vector_size"]) == ("TextIndex", 100, 8)
    run(f"train lines.txt --model encoder -o e.emb {SMALL}")
    assert "temperature" in run("info e.emb").out and "trained here" in run("info i.emb").out


def test_a_function_of_the_pipeline_is_supplied_again(run):
    run(f"index lines.txt -o j.emb {SMALL} --step string:capwords")
    assert "--supply" in run("search j.emb saw", 2).err
    assert LABELS[found(run("search j.emb saw --supply string:capwords --json"))[0][0]] == "tools"


@pytest.mark.parametrize(
    ("line", "status", "said"),
    [
        ("index lines.txt -o lines.txt", 2, "overwrite the input"),
        ("index lines.txt -o posts.csv", 2, "not an earlier output"),
        ("train lines.txt -o i.emb", 2, "holds an index"),
        ("index -o j.emb", 2, "Name the CORPUS"),
        ("index lines.txt -o j.emb --remove lines.txt", 2, "only with --continue"),
        ("index lines.txt -o j.emb --continue i.emb --seed 2", 2, "--seed is for a new index"),
        ("index lines.txt -o j.emb --continue i.emb --pretokenized", 2, "tokenized differently"),
        ("index lines.txt -o j.emb --encoder i.emb", 1, "holds a TextIndex"),
        ("index lines.txt -o j.emb --pairs posts.csv", 1, "no column named 'question'"),
        ("search i.emb", 2, "at least one QUERY"),
        ("search lines.txt saw", 1, "lines.txt"),
        ("similar i.emb saw", 1, "holds a TextIndex"),
        ("duplicates i.emb --threshold 0.1", 2, "--threshold"),
        ("train lines.txt -o e.emb --model encoder --scheduler local:1", 2, "--scheduler does not apply"),
        ("train lines.txt -o e.emb --model encoder --window 3", 2, "--window does not apply"),
        ("train lines.txt -o e.emb --pairs posts.csv", 2, "needs --model encoder"),
    ],
)
def test_a_mistake_is_named(run, line, status, said):
    assert said in run(line, status).err
