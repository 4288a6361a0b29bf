"""similar, evaluate, export and plot."""

import json
import shlex
import xml.etree.ElementTree as xml

import numpy as np
import pytest

from embeddings import Corpus, Doc2Vec, Pipeline, Word2Vec, load, save_facebook_model, to_gensim
from tests.cli.running import runner
from tests.interop.samples import SETTINGS, TOPICS, assert_same_model, sentences, train_on, trained
from tests.vectors.samples import assert_same, gensim_data, random_vectors, royal_vectors, vectors_of


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs a command in a folder that holds a few models. Returns its output, or on failure its message."""

    def call(line, *more, status=0):
        result = run(f"{line} {shlex.join(more)}", status)
        return result.err if status else json.loads(result.out) if "--json" in line else result.out

    run = runner(capsys, monkeypatch, tmp_path)
    royal_vectors().save("royal.emb")
    for variant in ("skipgram", "dbow", "fasttext"):
        trained(variant).save(f"{variant}.emb")
    return call


def keys(result):
    return [item["key"] for item in result["neighbours"]]


def raw_corpus(**options):
    with open("text.txt", "w") as file:
        file.writelines(" ".join(words).title() + ".\n" for words in sentences())
    return Corpus("text.txt", **options)


def shout(token):
    return token.upper()


def test_similar_lists_what_most_similar_does(run):
    first, second = run("similar skipgram.emb apple saw --topn 3 --json")
    expected = trained("skipgram").wv.most_similar("apple", topn=3)
    assert keys(first) == [word for word, _ in expected] and set(keys(second)) < set(TOPICS[1])
    assert [item["similarity"] for item in first["neighbours"]] == pytest.approx([s for _, s in expected])


def test_similar_solves_an_analogy(run):
    table = run("similar royal.emb king woman --negative man --topn 1")
    assert table.splitlines()[0] == "king + woman - man" and table.split()[-1] == "queen"


def test_similar_finds_documents_by_tag_and_by_new_text(run):
    Doc2Vec(raw_corpus(), dm=0, **SETTINGS | {"epochs": 30}).save("raw.emb")
    by_tag, by_text = run("similar raw.emb 1 --documents --topn 3 --json --text", "Violin, FLUTE; harp! " * 5)
    assert {tag % 3 for tag in keys(by_tag)} == {1} and {tag % 3 for tag in keys(by_text)} == {2}
    assert "--dbow-words" in run("similar raw.emb violin", status=1)


def test_similar_passes_a_typed_word_through_the_pipeline(run):
    Word2Vec(raw_corpus(), **SETTINGS).save("raw.emb")
    assert keys(run("similar raw.emb APPLE --json")[0])[0] in TOPICS[0]


@pytest.mark.filterwarnings("ignore:The pipeline had")
def test_similar_works_without_the_pipelines_function_until_it_needs_it(run):
    Doc2Vec(raw_corpus(pipeline=Pipeline([*Pipeline().steps, shout])), **SETTINGS).save("own.emb")
    assert len(keys(run("similar own.emb APPLE --json")[0])) == 10
    assert "APPLE" in run("similar own.emb apple", status=1)
    assert "--supply" in run("similar own.emb --text apple", status=2)
    assert run(f"similar own.emb --text apple --json --supply {__name__}:shout")[0]["neighbours"]


def test_a_key_cannot_drive_the_terminal(run):
    vectors_of(["a", "\x1b[2J"], np.eye(2)).save("odd.emb")
    assert "\\x1b[2J" in run("similar odd.emb a")


@pytest.mark.parametrize("name", ["v.txt", "v.bin.gz", "v.parquet", "v.emb", "v.model"])
def test_commands_take_every_format(run, name):
    pytest.importorskip({"v.parquet": "pyarrow", "v.model": "gensim"}.get(name, "numpy"))
    run(f"export royal.emb {name}", *["--format", "gensim"] * (name == "v.model"))
    assert keys(run(f"similar {name} apple --trust-pickle --json")[0])[0] == "pear"


def test_evaluate_reports_coverage_beside_each_score(run, tmp_path):
    (tmp_path / "a.txt").write_text(": royal\nman king woman queen\nman king boy prince\n")
    (tmp_path / "p.tsv").write_text("apple\tpear\t9\nking\tqueen\t6\nman\twoman\t1\nking\tprince\t8\n")
    analogies, pairs = run("evaluate royal.emb --analogies a.txt --pairs p.tsv --json")
    assert (analogies["score"], analogies["coverage"]) == (1, 0.5)
    assert (pairs["score"], pairs["coverage"]) == (pytest.approx(1), 0.75)
    table = run("evaluate royal.emb --analogies a.txt --dummy4unknown --sections")
    assert table.splitlines()[-1].split() == ["royal", "accuracy", "0.500", "50.0%", "(1", "of", "2)"]


def test_evaluate_uses_the_standard_sets_and_says_when_nothing_is_covered(run):
    path = gensim_data("lee_fasttext.vec")
    results = run("evaluate --json", path)
    assert [result["total"] for result in results] == [19544, 353, 999]
    expected = to_gensim(load(path)).evaluate_word_pairs(gensim_data("wordsim353.tsv"))[1][0]
    assert results[1]["score"] == pytest.approx(expected, abs=1e-5)
    assert run("evaluate skipgram.emb --json")[0]["score"] is None


def test_evaluate_shows_a_sample_of_a_set_that_matches_nothing(run, tmp_path):
    (tmp_path / "p.tsv").write_bytes("ёж\tуж\t9\nёж\tчиж\t6\n".encode("cp1251"))
    message = run("evaluate royal.emb --pairs p.tsv --encoding cp1251", status=1)
    assert "('ёж', 'уж', 9.0)" in message and "'king'" in message


def test_integer_keys_come_back_from_text_by_a_flag(run):
    vectors_of([7, 0], [[1, 2], [3, 4]]).save("nodes.emb")
    run("export nodes.emb nodes.txt")
    assert load("nodes.txt")[0].tolist() == [3, 4]
    run("export nodes.txt back.emb --integer-keys")
    assert_same(load("back.emb"), load("nodes.emb"))


def test_export_writes_documents_and_whole_models(run):
    run("export dbow.emb d.txt --documents")
    np.testing.assert_array_equal(load("d.txt").vectors, trained("dbow").dv.vectors)
    run("export fasttext.emb f.bin --format fasttext")
    run("export f.bin f.emb")
    assert_same_model(load("f.emb"), trained("fasttext"))


def test_gensims_pickle_needs_the_flag(run):
    gensim = pytest.importorskip("gensim.models")
    run("export dbow.emb d.model --format gensim")
    assert_same(gensim.Doc2Vec.load("d.model").dv, trained("dbow").dv)
    assert "--trust-pickle" in run("export d.model back.emb", status=1)
    run("export d.model back.emb --trust-pickle")
    assert_same_model(load("back.emb"), trained("dbow"))


def test_export_keeps_the_encoding_of_a_fasttext_file(run):
    path = gensim_data("cp852_fasttext.bin")
    run("export --format fasttext --key-encoding cp852", path, "out.bin")
    save_facebook_model(load(path, encoding="cp852"), "same.bin", "cp852")
    assert_same_model(load("out.bin", encoding="cp852"), load("same.bin", encoding="cp852"))


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("similar royal.emb kign", 1, "king"),
        ("similar missing.emb king", 1, "missing.emb"),
        ("similar royal.emb", 2, "at least one word"),
        ("similar royal.emb king --documents", 1, "no document vectors"),
        ("similar dbow.emb --text unseen", 1, "knows no word"),
        ("evaluate royal.emb --pairs missing.tsv", 1, "missing.tsv"),
        ("export royal.emb out.xyz", 2, "--format"),
        ("export royal.emb royal.emb --format glove", 2, "overwrite the input"),
        ("export royal.emb nowhere/out.txt", 1, "does not exist"),
        ("export fasttext.emb out.bin", 2, "two formats"),
        ("export skipgram.emb out.bin --format fasttext", 1, "--subwords"),
        ("plot royal.emb -o out.gif", 2, ".png"),
        ("plot royal.emb -o out.png --neighbours 3", 2, "--words"),
    ],
)
def test_a_mistake_gets_one_message_and_writes_nothing(run, tmp_path, line, status, message):
    assert message in run(line, status=status)
    assert not list(tmp_path.glob("out*"))


def labels_of(path):
    return {element.text for element in xml.parse(path).findall(".//{*}text")}


@pytest.fixture
def figures(monkeypatch):
    """Those that matplotlib has saved."""
    kind, figures = pytest.importorskip("matplotlib.figure").Figure, []
    save = kind.savefig

    def recording(figure, *arguments, **options):
        figures.append(figure)
        save(figure, *arguments, **options)

    monkeypatch.setattr(kind, "savefig", recording)
    return figures


def test_the_history_lays_the_calls_of_train_end_to_end(run, figures):
    model = Word2Vec(sentences(), **SETTINGS | {"epochs": 2})
    train_on(model, epochs=2)
    model.save("twice.emb")
    run("plot twice.emb -o history.svg")
    (figure,) = figures
    assert [axes.get_ylabel() for axes in figure.axes] == ["loss", "learning rate", "words a second"]
    points = figure.axes[0].lines[0].get_xydata().tolist()
    assert points == [[epoch, record["loss"]] for epoch, record in enumerate(model.history, 1)]
    assert "epochs trained" in labels_of("history.svg")


def test_a_map_labels_the_chosen_keys_and_their_neighbours(run):
    pytest.importorskip("matplotlib")
    run("plot skipgram.emb -o words.svg --words apple saw --neighbours 5")
    assert labels_of("words.svg") & set(sum(TOPICS, ())) == {*TOPICS[0], *TOPICS[1]}
    run("plot dbow.emb -o documents.svg --documents 0 1 2")
    assert {"0", "1", "2"} <= labels_of("documents.svg")


def test_a_label_stays_text(run):
    pytest.importorskip("matplotlib")
    names = ["<b>&", r"$\frac$", "日本"]
    vectors_of(names, np.eye(3)).save("odd.emb")
    run("plot odd.emb -o odd.svg")
    assert set(names) <= labels_of("odd.svg")


def test_labels_never_overlap(run, figures):
    random_vectors(80).save("many.emb")
    run("plot many.emb -o many.png")
    boxes = [label.get_window_extent() for label in figures[0].axes[0].texts]
    assert len(boxes) > 75 and all(box.count_overlaps(boxes) == 1 for box in boxes)
