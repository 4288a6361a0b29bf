import inspect
import json
import os
import re
import signal
from functools import partialmethod

import numpy as np
import pytest

from embeddings import Corpus, Doc2Vec, FastText, Pipeline, PositionalCBOW, Word2Vec, load
from embeddings.models.settings import OPTIONS
from tests.cli.running import LINES, TINY, TOPICS, runner
from tests.training.samples import callback


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    return runner(capsys, monkeypatch, tmp_path)


def test_the_default_is_skip_gram_on_the_default_pipeline(run):
    result = run(f"train lines.txt -o m.emb {TINY}")
    model = load("m.emb")
    assert result.out == "" and "Saved 9 words by 8 dimensions to m.emb" in result.err
    assert type(model) is Word2Vec and model.sg == 1 and model.pipeline == Pipeline()
    assert model.wv.most_similar("apple")[0][0] in TOPICS["fruit"]


@pytest.mark.parametrize(
    "flags, kind, keywords",
    [
        (
            "--model cbow --no-cbow-mean --window 2 --seed 4",
            Word2Vec,
            {"cbow_mean": 0, "window": 2, "seed": 4},
        ),
        ("--hs --negative 0 --window none", Word2Vec, {"sg": 1, "hs": 1, "negative": 0, "window": None}),
        ("--schedule cosine --warmup 0.1", Word2Vec, {"sg": 1, "schedule": "cosine", "warmup": 0.1}),
        ("--reproducible --replicas 2", Word2Vec, {"sg": 1, "reproducible": True, "replicas": 2}),
        ("--subwords --bucket 50 --max-n 4", FastText, {"sg": 1, "bucket": 50, "max_n": 4}),
        ("--effort none", Word2Vec, {"sg": 1, "effort": None}),
        ("--effort quick --no-row-rates", Word2Vec, {"sg": 1, "effort": "quick", "row_rates": False}),
        ("--model positional --subwords", PositionalCBOW, {"subwords": True}),
        ("--model dbow --dbow-words", Doc2Vec, {"dm": 0, "dbow_words": 1}),
        ("--model dm --no-dm-mean", Doc2Vec, {"dm_mean": 0}),
        ("--model dm --dm-concat --window 2", Doc2Vec, {"dm_concat": 1, "window": 2}),
    ],
)
def test_flags_give_what_the_keywords_give(run, flags, kind, keywords):
    run(f"train lines.txt -o m.emb {TINY} --comment note {flags}")
    keywords = {"effort": "full", "vector_size": 8, "sample": 0, "workers": 1} | keywords
    model, expected = load("m.emb"), kind(Corpus("lines.txt"), **keywords)
    assert type(model) is kind and model.comment == "note"
    np.testing.assert_array_equal(model.wv.vectors, expected.wv.vectors)


def test_every_keyword_that_has_an_effect_has_a_flag(run):
    listed = re.findall(r"^  --([\w-]+)", run("train --help").out, re.MULTILINE)
    flags = {flag.replace("-", "_") for flag in listed}
    keywords = {name for kind in (Word2Vec, Doc2Vec, FastText) for name in inspect.signature(kind).parameters}
    keywords |= set(OPTIONS)  # no signature names these
    under_other_names = {"sentences", "documents", "corpus_file", "sg", "dm", "client", "options", "kwargs"}
    objects = {"callbacks", "trim_rule", "dv"}
    without_effect = {"hashfxn", "batch_words", "compute_loss", "null_word", "word_ngrams", "dv_mapfile"}
    assert keywords - flags == under_other_names | objects | without_effect


def test_tags_label_sampling_and_json(run):
    line = (
        f"train posts.csv -o m.emb {TINY} --model dbow --tags topic --label-sample tools=0 --epochs 2 --json"
    )
    summary = json.loads(run(line).out)
    assert load("m.emb").dv.index_to_key == list(TOPICS)
    assert (summary["kind"], summary["words"], summary["tags"]) == ("Doc2Vec", 9, 2)
    assert [entry["documents_left_out"] for entry in summary["history"]] == [50, 50]


def test_kept_words_and_phrases(run, tmp_path):
    (tmp_path / "more.txt").write_text("Zebra\n" + "New York\n" * 30)
    (tmp_path / "keep.txt").write_bytes(b"\xef\xbb\xbfzebra\r\n\r\n")
    run(f"train lines.txt more.txt -o m.emb {TINY} --keep-words keep.txt --phrases --phrase-threshold 1")
    model = load("m.emb")
    assert "zebra" in model.wv and "new_york" in model.wv and model.pipeline("New York") == ["new_york"]


def test_kept_words_are_integers_where_the_tokens_are(run, tmp_path):
    (tmp_path / "keep.txt").write_text("99\n")
    run(
        f"train - -o m.emb {TINY} --integers --min-count 5 --keep-words keep.txt",
        stdin="1 2 3\n" * 9 + "98 99\n",
    )
    assert sorted(load("m.emb").wv.index_to_key) == [1, 2, 3, 99]


def test_pretrained_words_can_be_frozen(run, tmp_path):
    (tmp_path / "start.txt").write_text("2 8\napple" + " 0.5" * 8 + "\nsaw" + " -0.5" * 8 + "\n")
    (tmp_path / "frozen.txt").write_text("saw\n")
    for flags, unchanged in [
        ("--freeze pretrained", [True, True]),
        ("--freeze-words frozen.txt", [False, True]),
    ]:
        run(f"train lines.txt -o m.emb {TINY} --pretrained start.txt {flags}")
        assert (abs(load("m.emb").wv[["apple", "saw"]]) == 0.5).all(axis=1).tolist() == unchanged


def test_validation_is_scored(run):
    out = run(f"train lines.txt -o m.emb {TINY} --validation lines.txt --device cpu --json").out
    assert json.loads(out)["history"][-1]["score"] > 0


@pytest.mark.parametrize("corpus", ["lines.txt", "-"])
def test_an_interrupted_run_resumes_to_the_same_bits(run, monkeypatch, corpus):
    def interrupt_after_two_epochs(model):
        if len(model.history) == 2:
            signal.raise_signal(signal.SIGINT)

    run(f"train lines.txt -o whole.emb {TINY}")
    flags = f"-o run/m.emb {TINY} --checkpoint run"
    with monkeypatch.context() as patch:
        callbacks = [callback(on_epoch_end=interrupt_after_two_epochs)]
        patch.setattr(Word2Vec, "__init__", partialmethod(Word2Vec.__init__, callbacks=callbacks))
        assert "--resume" in run(f"train {corpus} {flags}", 130, stdin=LINES).err
    assert not os.path.exists("run/m.emb")
    assert "--resume" in run(f"train lines.txt {flags}", 1).err
    if corpus == "-":
        corpus = ""
    else:
        assert "Name the CORPUS again" in run(f"train {flags} --resume", 2).err
    assert "window is 3, but was 5" in run(f"train {corpus} {flags} --resume --window 3", 2).err
    run(f"train {corpus} {flags} --resume")
    resumed = load("run/m.emb")
    np.testing.assert_array_equal(resumed.wv.vectors, load("whole.emb").wv.vectors)
    assert len(resumed.history) == 40 and resumed.pipeline == Pipeline()


@pytest.mark.parametrize(
    "flags, message",
    [
        ("--model dm --subwords", "--subwords does not apply"),
        ("--bucket 5", "needs --model skipgram or cbow with --subwords"),
        ("--no-cbow-mean", "--no-cbow-mean does not apply"),
        ("--model dbow --dm-concat", "needs --model dm"),
        ("--model dm --dbow-words", "needs --model dbow"),
        ("--model dm --dm-tag-count 2", "needs --dm-concat"),
        ("--model dbow --window 3", "--dbow-words"),
        ("--model encoder --effort quick", "needs --model skipgram or"),
        ("--model positional --row-rates", "needs --model skipgram or cbow or dbow or dm"),
        ("--freeze pretrained", "without --pretrained"),
        ("--tags topic", "--label-sample"),
        ("--freeze documents", "--freeze documents names a table"),
        ("--freeze words --freeze-words lines.txt", "only one of"),
        ("--device torch:cpu", "runs on the CPU"),
        ("--vector-size 0", "--vector-size must be"),
        ("--alpha nan", "alpha must be"),
        ("--negative 0", "nothing would be learned"),
        ("--patience 2", "without --validation"),
        ("--resume", "without --checkpoint"),
        ("--label-sample spam", "spam=0.1"),
        ("--window wide", "invalid number"),
        ("-o lines.txt", "overwrite the input"),
        ("-o -", "standard output"),
        ("--checkpoint run -o run/checkpoint.emb", "needed for the checkpoints"),
    ],
)
def test_wrong_usage_is_refused_before_anything_is_read(run, flags, message):
    err = run(f"train lines.txt -o m.emb {flags}", 2).err
    assert message in err and "Counted" not in err
    assert sorted(os.listdir()) == ["lines.txt", "posts.csv"]


@pytest.mark.parametrize(
    "line, status, message",
    [
        ("-o m.emb", 2, "Name the CORPUS"),
        ("- -o m.emb --reread", 2, "only once"),
        ("lines.txt absent.txt -o m.emb", 1, "absent.txt"),
        ("lines.txt -o absent/m.emb", 1, "does not exist"),
        ("lines.txt -o .", 1, "is a folder"),
        ("lines.txt -o m.emb --keep-words absent.txt", 1, "absent.txt"),
        ("lines.txt -o m.emb --validation absent.txt", 1, "absent.txt"),
        ("lines.txt -o m.emb --pretrained absent.txt", 1, "absent.txt"),
        ("lines.txt -o m.emb --integers --keep-words posts.csv", 1, "every word is an integer"),
        ("- -o m.emb", 1, "empty"),
        ("lines.txt -o m.emb --min-count 9999", 1, "Lower --min-count"),
    ],
)
def test_a_mistake_gives_one_message_and_leaves_nothing(run, line, status, message):
    err = run(f"train {line}", status, stdin="").err
    assert message in err and "epoch" not in err
    assert sorted(os.listdir()) == ["lines.txt", "posts.csv"]


@pytest.mark.parametrize(
    "flags, message", [("--sample 1e-12", "Nothing was learned"), ("--alpha 1e6", "alpha")]
)
def test_a_useless_model_does_not_replace_a_good_one(run, tmp_path, flags, message):
    run(f"train lines.txt -o m.emb {TINY}")
    good = (tmp_path / "m.emb").read_bytes()
    err = run(f"train lines.txt -o m.emb {TINY} {flags}", 1).err
    assert message in err and "warning" not in err
    assert (tmp_path / "m.emb").read_bytes() == good


def test_a_name_that_promises_another_format_is_refused(run):
    assert "embeddings export" in run(f"train lines.txt -o vectors.vec {TINY}", 2).err
    run(f"train lines.txt -o m.emb {TINY}")
    os.rename("m.emb", "m.bin")
    assert "warning" not in run("train lines.txt --continue m.bin -o m.bin").err
