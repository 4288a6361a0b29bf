"""Word models in infer, similar, fit and score: each gives what Python does."""

import json

import numpy as np
import pytest

from embeddings import Corpus, DenseModel, KeyedVectors, load
from embeddings.tasks import retrieving
from tests.cli.running import LABELS, LINES, TEXTS, TINY, TOPICS, runner


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    run = runner(capsys, monkeypatch, tmp_path)
    run(f"train lines.txt -o w.emb {TINY} --epochs 20")
    monkeypatch.setattr(retrieving, "_BATCH_TEXTS", 7)
    return run


def found(result, name="key"):
    return [item[name] for item in json.loads(result.out)[0]["neighbours"]]


@pytest.mark.parametrize("name, weighting", [("w.emb", None), ("w.emb", "mean"), ("w.txt", "sif")])
def test_infer_embeds(run, name, weighting):
    run("export w.emb w.txt --format word2vec")
    flag = f"--weighting {weighting}" if weighting else ""
    assert "1 of 101" in run(f"infer {name} - -o x.npy {flag}", stdin=f"\n{LINES}").err
    np.testing.assert_array_equal(np.load("x.npy")[1:], load(name).embed(TEXTS, weighting))
    rows = map(json.loads, run(f"infer {name} posts.csv --tags topic --json {flag}").out.splitlines())
    assert [row["tag"] for row in rows] == LABELS


def test_similar_lists_the_words_of_a_text(run):
    model, listed = load("w.emb"), found(run("similar w.emb --text 'Apple, pear!' --topn 4 --json"))
    assert listed == [word for word, _ in model.wv.most_similar(model.embed(["Apple, pear!"])[0], topn=4)]
    assert set(listed) == set(TOPICS["fruit"])


@pytest.mark.parametrize("corpus", ["lines.txt", "posts.csv", "-", "folder --input-format files", "saved"])
def test_similar_searches_a_corpus_and_shows_its_text(run, corpus, tmp_path):
    (tmp_path / "folder").mkdir()
    for number, text in enumerate(TEXTS):
        (tmp_path / "folder" / f"{number:03}.txt").write_text(text)
    Corpus("lines.txt").save("saved")
    model = load("w.emb")
    scores = model.embed(TEXTS) @ model.embed(["saw axe"])[0]
    best = np.argsort(-scores)[:10]
    result = run(f"similar w.emb --text 'saw axe' --json --corpus {corpus}", stdin=LINES)
    assert found(result, "similarity") == pytest.approx(scores[best], abs=1e-5)
    shown = [" ".join(model.pipeline(TEXTS[row])) if corpus == "saved" else TEXTS[row] for row in best]
    assert [text.strip() for text in found(result, "text")] == shown
    assert "folder" in corpus or found(result) == best.tolist()


def test_a_saved_corpus_is_not_tokenized_again(run):
    Corpus.from_texts([["saw", "Fig"], ["fig"], ["Saw"]], pretokenized=True).save("saved")
    result = run("similar w.emb saw --corpus saved --json")
    assert found(result) == [0, 1] and found(result, "similarity")[0] == pytest.approx(1)


def test_a_shown_text_is_one_short_harmless_line_and_blank_ones_are_never_found(run, tmp_path):
    (tmp_path / "x.jsonl").write_text(json.dumps({"text": "\x1b[2J fig\n" * 99}) + '\n{"text": "unheard"}\n')
    result = run("similar w.emb saw --corpus x.jsonl")
    _, line = result.out.splitlines()
    assert "\\x1b[2J fig \\x1b" in line and line.endswith("...") and "1 texts have no word" in result.err


def test_paragraph_vectors_search_new_documents_or_show_their_own(run):
    run(f"train lines.txt -o d.emb {TINY} --model dbow --epochs 20")
    for flags in ("--text 'apple pear fig plum'", "0 --documents"):
        result = run(f"similar d.emb {flags} --topn 5 --json --corpus lines.txt")
        assert found(result, "text") == [TEXTS[key] for key in found(result)]
        assert {LABELS[key] for key in found(result)} == {"fruit"}
    assert "same --tags" in run("similar d.emb 0 --documents --corpus posts.csv --tags topic").err


def test_lists_of_keys_narrow_a_search(run, tmp_path):
    (tmp_path / "some.txt").write_bytes(b"\xef\xbb\xbfPEAR\r\nsaw\r\n\r\nplum\r\nunheard\r\n")
    (tmp_path / "none.txt").write_text("plum\ntools\n")
    assert found(run("similar w.emb apple --allowed some.txt --exclude none.txt --json")) == ["pear", "saw"]
    line = "similar w.emb saw --corpus posts.csv --tags topic --json"
    assert set(found(run(f"{line} --exclude none.txt"))) == {"fruit"}
    assert set(found(run(f"{line} --negative fig --allowed none.txt"))) == {"tools"}
    assert "no documents that --allowed" in run(f"{line} --allowed some.txt", 1).err


def test_a_line_is_one_key_whatever_it_holds(run, tmp_path):
    titles = ["Heat (1995)", "Heat", "Piano, The", 'Say "When"', "Piano", "The Long Way to the Sea"]
    films = KeyedVectors(6)
    films.add_vectors(titles, np.eye(6) + np.arange(6)[::-1])
    films.save(tmp_path / "films.emb")
    (tmp_path / "some.txt").write_text('Heat (1995)\nPiano, The\n"Say ""When"""\nAlien; Up\n')
    line = "similar films.emb Piano --json"
    assert set(found(run(f"{line} --allowed some.txt"))) == {titles[0], *titles[2:4]}
    assert set(found(result := run(f"{line} --exclude some.txt"))) == {"Heat", titles[5]}
    assert "1 of the 4 lines of some.txt name no key of the model, such as 'Alien; Up'" in result.err
    assert "4 of the 4 lines" in run("similar w.emb saw --corpus posts.csv --exclude some.txt").err


@pytest.mark.parametrize("flags", ["", "--weighting sif", "--pretokenized"])
def test_a_saved_classifier_takes_texts_in_python_as_in_the_shell(run, flags):
    pytest.importorskip("sklearn")
    run(f"train lines.txt -o w.emb {TINY} --epochs 20 {flags * ('pre' in flags)}")
    run(f"fit posts.csv --label topic --embeddings w.emb -o f.emb {flags}")
    rows = map(json.loads, run("score f.emb lines.txt --probabilities --json").out.splitlines())
    chances = DenseModel.load("f.emb").predict_proba(TEXTS, embeddings=load("w.emb"))
    np.testing.assert_allclose([row["probability_tools"] for row in rows], chances[:, 1], atol=1e-6)
    weighting = "sif" if "sif" in flags else "mean"
    again = DenseModel.fit(TEXTS, LABELS, embeddings=load("w.emb"), weighting=weighting, normalize=True)
    again.save("g.emb")
    assert run("score g.emb lines.txt --embeddings w.emb").out == run("score f.emb lines.txt").out


def test_score_never_guesses_a_weighting_in_silence(run):
    pytest.importorskip("sklearn")
    run("infer w.emb posts.csv --tags topic -o x.csv")
    run("fit x.csv --label tag -o f.emb")
    assert "--weighting sif" in run("score f.emb lines.txt --embeddings w.emb").err
    assert run("score f.emb lines.txt --embeddings w.emb --weighting sif").out.count("fruit") == 50
    run("fit posts.csv --label topic --embeddings w.emb -o f.emb")
    assert "--weighting mean" in run("score f.emb x.csv").err
    assert "another weighting" in run("score f.emb lines.txt --weighting sif", 2).err


@pytest.mark.parametrize(
    "line, status, message",
    [
        ("infer w.emb lines.txt --epochs 3", 2, "--epochs applies to inference"),
        ("infer w.emb lines.txt --nearest 1", 2, "--model dbow"),
        ("similar w.emb --text unheard", 1, "knows no word"),
        ("similar w.emb fig --weighting mean", 2, "--text or --corpus"),
        ("similar w.emb fig --tags topic", 2, "need --corpus"),
        ("similar w.emb fig --corpus lines.txt --restrict-vocab 3", 2, "--allowed"),
        ("similar w.emb fig --corpus absent.txt", 1, "absent.txt"),
        ("similar w.emb fig --allowed absent.txt", 1, "absent.txt"),
        ("fit posts.csv --weighting sif -o f.emb", 2, "--embeddings"),
    ],
)
def test_a_mistake_gives_one_message(run, line, status, message):
    assert message in run(line, status).err
