"""Word models in infer, similar, fit and score: each gives what Python does."""

import json
import warnings
from pathlib import Path

import numpy as np
import pytest

from embeddings import Corpus, DenseModel, KeyedVectors, TextIndex, load
from tests.cli.running import LABELS, LINES, TEXTS, TINY, TOPICS, made_once, runner


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    run = runner(capsys, monkeypatch, tmp_path)
    made_once(run, f"train lines.txt -o w.emb {TINY} --epochs 20", "w.emb")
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


@pytest.mark.parametrize("flag", ["--nearest", "--epochs", "--seed"])
def test_a_mean_of_words_refuses_the_flags_of_inference(run, flag):
    assert f"{flag} needs inference" in run(f"infer w.emb lines.txt {flag} 2", 2).err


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
    [hits] = TextIndex(TEXTS, encoder=model).search(["saw axe"])
    result = run(f"similar w.emb --text 'saw axe' --json --corpus {corpus}", stdin=LINES)
    rows = [int(Path(key).stem) for key in found(result)] if "folder" in corpus else found(result)
    assert found(result, "similarity") == pytest.approx([hit.score for hit in hits], abs=1e-5)
    assert len(set(rows)) == 10 and {LABELS[row] for row in rows} == {"tools"}
    shown = [" ".join(model.pipeline(TEXTS[row])) if corpus == "saved" else TEXTS[row] for row in rows]
    assert [text.strip() for text in found(result, "text")] == shown


def test_a_saved_corpus_is_not_tokenized_again(run):
    Corpus.from_texts([["Saw", "fig"], ["Fig"], ["saw"]], pretokenized=True).save("saved")
    run(f"train lines.txt -o w.emb {TINY} --epochs 20 --pretokenized")
    assert found(run("similar w.emb Saw --corpus saved --json")) == [0, 1]


def test_a_shown_text_is_one_short_harmless_line_and_blank_ones_are_never_found(run, tmp_path):
    (tmp_path / "x.jsonl").write_text(json.dumps({"text": "\x1b[2J fig\n" * 99}) + '\n{"text": "unheard"}\n')
    result = run("similar w.emb saw --corpus x.jsonl")
    _, line = result.out.splitlines()
    assert "\\x1b[2J fig \\x1b" in line and line.endswith("...")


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
    assert set(found(run(f"{line} --allowed none.txt"))) == {"tools"}
    assert "name no document" in (result := run(f"{line} --allowed some.txt")).err and not found(result)
    assert "--negative subtracts" in run(f"{line} --negative fig", 2).err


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


@pytest.mark.parametrize("flags", ["", "--weighting mean", "--pretokenized"])
def test_a_saved_classifier_takes_texts_in_python_as_in_the_shell(run, flags):
    pytest.importorskip("sklearn")
    if "pretokenized" in flags:
        run(f"train lines.txt -o w.emb {TINY} --epochs 20 {flags}")
    run(f"fit posts.csv --label topic --embeddings w.emb -o f.emb {flags}")
    rows = map(json.loads, run("score f.emb lines.txt --probabilities --json").out.splitlines())
    chances = DenseModel.load("f.emb").predict_proba(TEXTS, embeddings=load("w.emb"))
    np.testing.assert_allclose([row["probability_tools"] for row in rows], chances[:, 1], atol=1e-6)
    weighting = "mean" if "mean" in flags else None
    again = DenseModel.fit(TEXTS, LABELS, embeddings=load("w.emb"), weighting=weighting, normalize=True)
    again.save("g.emb")
    assert run("score g.emb lines.txt --embeddings w.emb").out == run("score f.emb lines.txt").out


def chances(result):
    return [json.loads(line)["probability"] for line in result.out.splitlines()]


@pytest.mark.parametrize("name", ["x.npy", "x.csv", pytest.param("x.jsonl", marks=pytest.mark.exhaustive)])
def test_texts_and_their_inferred_vectors_score_alike_or_are_refused(run, name):
    pytest.importorskip("sklearn")
    for flag, other in [("", "--weighting mean"), ("--weighting mean", "")]:
        run(f"fit posts.csv --label topic --embeddings w.emb -o f.emb {flag}")
        run(f"infer w.emb lines.txt -o {name} {flag}")
        expected = chances(run("score f.emb lines.txt --json"))
        assert chances(run(f"score f.emb {name} --json")) == pytest.approx(expected, abs=1e-5)
        run(f"infer w.emb lines.txt -o {name} {other}")
        assert "would mean nothing" in run(f"score f.emb {name}", 1).err
    assert "another weighting" in run("score f.emb lines.txt --weighting sif", 2).err


@pytest.mark.parametrize("flag", ["", "--weighting mean"])
@pytest.mark.parametrize("name", ["x.csv", "x.parquet"])
def test_a_fit_on_inferred_vectors_weights_texts_as_they_were(run, name, flag):
    pytest.importorskip("sklearn"), pytest.importorskip("pyarrow")
    run(f"infer w.emb posts.csv --tags topic -o {name} {flag}")
    run(f"fit {name} --label tag -o f.emb")
    found = chances(run("score f.emb lines.txt --embeddings w.emb --json"))
    assert found == pytest.approx(chances(run(f"score f.emb {name} --json")), abs=1e-5)


@pytest.mark.parametrize("name", ["x.npy", "x.parquet"])
def test_inferred_vectors_tell_which_model_made_them(run, name, tmp_path):
    pytest.importorskip("sklearn"), pytest.importorskip("pyarrow")
    (tmp_path / "labels.txt").write_text("\n".join(LABELS))
    run(f"train lines.txt -o other.emb {TINY} --epochs 20 --seed 7")
    run(f"infer w.emb lines.txt -o {name}")
    run(f"fit {name} --labels labels.txt -o f.emb")
    assert "other vectors" in run("score f.emb lines.txt --embeddings other.emb", 1).err
    run(f"infer other.emb lines.txt -o {name}")
    assert "other vectors" in run(f"score f.emb {name}", 1).err
    with pytest.raises(ValueError, match="other vectors"):
        DenseModel.load("f.emb").predict(name)


@pytest.mark.parametrize("data", ["posts.csv --label topic --embeddings d.emb", "x.npy --labels labels.txt"])
def test_labels_that_were_tags_give_no_held_out_score(run, data, tmp_path):
    pytest.importorskip("sklearn")
    (tmp_path / "labels.txt").write_text("\n".join(LABELS))
    for tags, is_scored in [("--tags topic", False), ("", True)]:
        run(f"train posts.csv -o d.emb --model dbow {TINY} {tags}")
        run("infer d.emb lines.txt -o x.npy")
        assert bool(json.loads(run(f"fit {data} -o f.emb --json").out)["validation"]) == is_scored
        with warnings.catch_warnings(action="ignore"):
            assert bool(DenseModel.fit("x.npy", LABELS).validation) == is_scored


def test_a_text_with_no_known_word_gets_no_prediction(run, tmp_path):
    pytest.importorskip("sklearn")
    (tmp_path / "new.csv").write_text(f"topic,text\nfruit,zzz qqq\n{LABELS[0]},{TOPICS[LABELS[0]][0]}\n")
    run("fit posts.csv --label topic --embeddings w.emb -o f.emb")
    run("infer w.emb new.csv -o x.csv")
    for data in ("new.csv", "x.csv"):
        _, blank, known = run(f"score f.emb {data} --probabilities").out.splitlines()
        assert blank == "0,,,," and known.startswith(f"1,{LABELS[0]},")
    metrics = json.loads(run("score f.emb new.csv --label topic --json").out)
    assert (metrics["rows"], metrics["unanswered"], metrics["accuracy"]) == (1, 1, 1)
