"""Labelled files as people save them, in Python and in the shell."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from embeddings import Corpus, DenseModel, KeyedVectors, TextClassifier, fasttext, load
from embeddings.errors import EmbeddingsWarning, InputError
from tests.classifier.planted import one_label_each, several_labels_each
from tests.cli.running import runner

FASTTEXT = Path(__file__).parents[1] / "data" / "fasttext"
TEXTS, LABELS = one_label_each(60)
MIXED, LISTS = several_labels_each(150)


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    return runner(capsys, monkeypatch, tmp_path)


def write_table(name, texts, labels, header=("text", "label"), **options):
    with open(name, "w", newline="", encoding="utf-8") as file:
        csv.writer(file, **options).writerows([header, *zip(texts, labels, strict=True)])
    return name


def write_lines(name, lines):
    Path(name).write_text("".join(f"{line}\n" for line in lines), "utf-8")
    return name


def marks(labels):
    return " ".join(f"__label__{label}" for label in labels)


def assert_alike(one, other):
    assert one.classes_.tolist() == other.classes_.tolist()
    assert np.array_equal(one.predict_proba(MIXED), other.predict_proba(MIXED))


def test_every_way_to_write_several_labels_gives_the_same_classifier(run):
    expected, pairs = TextClassifier().fit(MIXED, LISTS), list(zip(MIXED, LISTS, strict=True))
    for name, separator in [
        (write_lines("first.txt", (f"{marks(own)} {text}" for text, own in pairs)), None),
        (write_lines("last.txt", (f"{text}\t{marks(own)}" for text, own in pairs)), None),
        (write_lines("within.txt", (text.replace(" ", f" {marks(own)} ", 1) for text, own in pairs)), None),
        (write_lines("rows.jsonl", (json.dumps({"text": x, "label": y}) for x, y in pairs)), None),
        (write_table("pandas.csv", MIXED, LISTS), None),
        (write_table("numpy.csv", MIXED, map(np.array, LISTS)), None),
        (write_table("joined.csv", MIXED, map(" | ".join, LISTS)), "|"),
    ]:
        assert_alike(fitted := TextClassifier(label_separator=separator).fit(name), expected)
        assert fitted.evaluate(name) == expected.evaluate(MIXED, LISTS)
        run(f"fit {name} -o saved.emb" + (f" --label-separator '{separator}'" if separator else ""))
        assert_alike(load("saved.emb"), expected)
        assert json.loads(run(f"score saved.emb {name} --label label --json").out)["micro_f1"] == 1


@pytest.mark.parametrize("separator", [",", "; ", "|", " "])
def test_cells_that_may_list_several_labels_are_ambiguous(run, separator):
    write_table("joined.csv", MIXED, map(separator.join, LISTS))
    assert "--label-separator" in run("fit joined.csv -o saved.emb", 1).err
    assert len(TextClassifier(label_separator="").fit("joined.csv").classes_) == 6


def test_labels_that_only_share_words_are_not(run):
    names = ["very bad", "bad", "good", "very good", "good, but late"]
    assert len(TextClassifier().fit(write_table("stars.csv", TEXTS, names * 12)).classes_) == 5


def test_marked_labels_are_names_and_a_tables_digits_are_numbers(run):
    names = ["1", "02", "2.0", "NA", "a", "A"] * 10
    write_lines("marked.txt", (f"__label__{name} {name}x word{n % 6}" for n, name in enumerate(names)))
    fitted = TextClassifier().fit("marked.txt")
    assert fitted.classes_.tolist() == sorted(set(names)) and fitted.score("marked.txt") == 1
    assert TextClassifier().fit(write_table("t.csv", TEXTS, ["1", "2.0", "2"] * 20)).classes_.tolist() == [
        1,
        2,
    ]


def test_spellings_of_one_label_are_one_class(run):
    spelled = [label.upper() + " " if n % 5 == 0 else label for n, label in enumerate(LABELS)]
    fitted = TextClassifier().fit(write_table("t.csv", TEXTS, spelled, ("Text", "Label"), delimiter=";"))
    assert_alike(fitted, TextClassifier().fit(TEXTS, LABELS))
    assert fitted.score("t.csv") == 1


@pytest.mark.parametrize(("missing", "place"), [("", "t.csv, line 2"), ("N/A", "Text 1 of t.csv")])
def test_a_missing_label_is_an_error_unless_it_may_be_skipped(run, missing, place):
    write_table("t.csv", ["apple", *TEXTS], [missing, *LABELS])
    with pytest.raises(InputError, match=f"{place}.*on_error='skip'"):
        TextClassifier().fit("t.csv")
    with pytest.warns(EmbeddingsWarning, match="kipped"):
        fitted = TextClassifier().fit(skipping := Corpus("t.csv", on_error="skip"))
    with pytest.warns(EmbeddingsWarning, match="kipped"):
        assert fitted.evaluate(skipping)["rows"] == 60
    assert fitted.classes_.tolist() == sorted(set(LABELS))


def test_a_line_without_a_label_is_named(run):
    write_lines("t.txt", ["no label here", "", "__label__a apple", "__label__b saw"])
    assert "t.txt, line 1" in run("fit t.txt -o saved.emb", 1).err


_WORDS = st.lists(st.text("abc_é", min_size=1), min_size=1, max_size=4)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(_WORDS, _WORDS), min_size=1, max_size=4),
    st.randoms(),
    st.sampled_from([" ", "\t", "  "]),
)
def test_labels_and_words_are_told_apart_in_any_order(rows, random, gap):
    lines = []
    for words, labels in rows:
        tokens = [f"x__label__{word}" for word in words]
        for label in labels:
            tokens.insert(random.randint(0, len(tokens)), f"__label__{label}")
        lines.append(gap.join(tokens))
    corpus = Corpus(io.BytesIO("\n".join(lines).encode()), tags="label", pretokenized=True, encoding="utf-8")
    expected = [([f"x__label__{word}" for word in words], set(labels)) for words, labels in rows]
    assert [(document.words, set(document.tags)) for document in corpus] == expected


def test_fit_says_what_it_chose_and_score_streams(run):
    assert "held_out_accuracy  1" in run("fit posts.csv --label topic -o saved.emb").out
    rows = list(
        csv.DictReader(io.StringIO(run("score saved.emb - --probabilities", stdin="a fig\n\nan axe\n").out))
    )
    assert [row["prediction"] for row in rows] == ["fruit", "", "tools"]
    assert rows[0]["probability"] == rows[0]["probability_fruit"] and rows[1]["probability"] == ""
    assert json.loads(run("score saved.emb posts.csv --tags topic --json").out.splitlines()[1]) == {
        "topic": "tools",
        "prediction": "tools",
        "probability": pytest.approx(1, abs=0.05),
    }
    facts = json.loads(run("info saved.emb --json").out)
    assert (facts["kind"], facts["labels"]) == ("TextClassifier", 2)


def test_score_prints_figures_by_label_and_draws_them(run):
    pytest.importorskip("matplotlib")
    run("fit posts.csv --label topic -o saved.emb")
    printed = run("score saved.emb posts.csv --label topic --plot confusions.png").out
    assert printed == f"{load('saved.emb').evaluate(Corpus('posts.csv', tags='topic'))}\n"
    assert Path("confusions.png").read_bytes().startswith(b"\x89PNG")


def test_flags_are_the_keywords(run):
    vectors = KeyedVectors(2)
    vectors.add_vectors(["apple", "saw", "kiwi"], np.array([[1, 0], [0, 1], [1, 0.1]]))
    vectors.save("words.emb")
    write_lines("texts.txt", TEXTS)
    write_lines("labels.txt", LABELS)
    flags = "--kind text --embeddings words.emb --cost 0.5 --no-char-ngrams --seed 3 --workers 1"
    run(f"fit texts.txt --labels labels.txt {flags} -o saved.emb")
    expected = TextClassifier(embeddings=vectors, cost=0.5, char_ngrams=False, seed=3).fit(TEXTS, LABELS)
    assert_alike(load("saved.emb"), expected)
    run("fit - --kind text --label topic --max-bytes 5000 -o saved.emb", stdin=Path("posts.csv").read_text())
    assert Path("saved.emb").stat().st_size <= 5000


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit posts.csv --label topic --hidden 5 -o other.emb", "--hidden is for a dense model"),
        ("fit posts.csv --label topic --task regress -o other.emb", "needs --embeddings"),
        ("fit posts.csv --label topic --kind ridge --cost 1 -o other.emb", "--cost is for a text classifier"),
        ("fit posts.csv -o other.emb", "no column named 'label'"),
        ("score saved.emb posts.csv --layer 0", "--layer is for a dense model"),
        ("score saved.emb posts.csv --plot a.png", "need --label"),
        ("similar saved.emb apple", "TextClassifier"),
    ],
)
def test_a_flag_for_another_kind_is_refused(run, line, message):
    run("fit posts.csv --label topic -o saved.emb")
    assert message in run(line, 1 if "TextClassifier" in message or "column" in message else 2).err


@pytest.mark.parametrize("delimiter", [" ", ",", "\t"])
def test_lines_of_numbers_are_not_taken_for_texts(run, delimiter):
    pytest.importorskip("sklearn")
    np.savetxt("rows.txt", np.random.default_rng(0).normal(size=(60, 5)), delimiter=delimiter)
    run(f"fit rows.txt --labels {write_lines('labels.txt', LABELS)} -o saved.emb")
    assert isinstance(load("saved.emb"), DenseModel)


@pytest.mark.parametrize("name", ["pairs.bin", "pruned-hs.ftz", "triples-ova.bin"])
def test_score_takes_fasttexts_classifiers(run, name):
    model, labelled = fasttext.load_model(FASTTEXT / name), FASTTEXT / "labelled.txt"
    lines = [line for line in labelled.read_text("utf-8").split("\n") if line.strip()]
    rows = list(map(json.loads, run(f"score {FASTTEXT / name} {labelled} --json").out.splitlines()))
    right = []
    for row, line in zip(rows, lines, strict=True):
        probabilities = dict(zip(*model.predict(line, k=-1), strict=True))
        best = f"__label__{np.ravel(row['prediction'])[0]}"
        assert row["probability"] == pytest.approx(probabilities[best]) == max(probabilities.values())
        right += [best in line.split()] if "__label__" in line else []
    figures = json.loads(run(f"score {FASTTEXT / name} {labelled} --label label --json").out)
    assert (figures["rows"], figures["accuracy"]) == pytest.approx((len(right), np.mean(right)))


def test_a_marked_label_never_gives_itself_away(run):
    fitted = TextClassifier().fit(["some fruit", "some tools"], ["fruit", "tools"])
    write_lines("test.txt", ["__label__fruit some", "some __label__tools"])
    assert np.array_equal(fitted.predict_proba(Corpus("test.txt")), fitted.predict_proba(["some"] * 2))
