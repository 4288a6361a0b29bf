"""Using it as programs use fastText: imports, arguments, files, threads and processes."""

import concurrent.futures
import copy
import gzip
import io
import json
import math
import multiprocessing
import pickle
import subprocess
import sys

import numpy as np
import pytest

import embeddings
from embeddings import EmbeddingsError, EmbeddingsWarning, fasttext
from embeddings.cli.main import main
from embeddings.interop.loading import is_classifier
from tests.fasttext.reference import WORDS, loaded, planted
from tests.fasttext.samples import FOLDER, LINES, TEST_FILE, model
from tests.interop.samples import trained
from tests.pickles import modules_named_by

MANY = [f"{line} new{number}" for number in range(150) for line in LINES]


def test_it_stands_in_for_the_package_under_its_name():
    program = f"""
import sys, embeddings
assert "numba" not in sys.modules
sys.modules["fasttext"] = embeddings.fasttext
import fasttext, fasttext.FastText
from fasttext import train_supervised
from fasttext.FastText import _FastText
fasttext.FastText.eprint = lambda text: None
assert isinstance(fasttext.load_model({str(FOLDER / "pairs.ftz")!r}), fasttext.FastText._FastText)
assert _FastText({str(FOLDER / "pairs.bin")!r}).predict(["w1"])[1][0][0].item() > 0.5
from embeddings.models.fasttext import FastText
assert FastText is embeddings.FastText
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_results_have_fasttexts_types():
    labels, probabilities = model("pairs.bin").predict("w1", k=np.int64(2), threshold=np.float32(0))
    assert type(labels) is tuple and probabilities.dtype == np.float64 and probabilities.shape == (2,)
    for lines in (LINES[:1], LINES):
        labels, probabilities = model("pairs.bin").predict(lines, k=99)
        assert type(labels) is type(labels[0]) is type(probabilities) is list
        assert probabilities[0].dtype == np.float32 and probabilities[0].shape == (3,)
    assert model("pairs.bin").predict([]) == ([], []) and model("pairs.bin").probabilities([]).shape == (0, 3)


def test_a_text_without_any_vector_gets_no_prediction():
    lacking = loaded(planted(words=WORDS[1:]))  # not even one for the end of a line
    labels, probabilities = lacking.predict("unseen")
    assert labels == () and probabilities.shape == (0,) and not lacking.get_sentence_vector("unseen").any()
    assert [len(each) for each in lacking.predict(["unseen", "w1"] * 9)[1]] == [0, 1] * 9
    assert np.isnan(lacking.probabilities(["unseen", "w1"])).tolist() == [[True] * 3, [False] * 3]


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda m: m.predict("a\nb"), ValueError, "one line at a time"),
        (lambda m: m.predict(["a\n"]), ValueError, "one line at a time"),
        (lambda m: m.predict([*MANY, "a\n"]), ValueError, "one line at a time"),
        (lambda m: m.get_sentence_vector("a\n"), ValueError, "one line at a time"),
        (lambda m: m.predict("a", k=0), ValueError, "k must be"),
        (lambda m: m.predict("a", k=-2), ValueError, "k must be"),
        (lambda m: m.predict("a", k=1.5), ValueError, "k must be"),
        (lambda m: m.predict("a", threshold=math.nan), ValueError, "threshold must be"),
        (lambda m: m.predict("a", on_unicode_error="skip"), ValueError, "on_unicode_error"),
        (lambda m: m.predict(b"a"), TypeError, "not bytes"),
        (lambda m: m.predict([*MANY, None]), TypeError, "not NoneType"),
        (lambda m: m.probabilities("a"), TypeError, "list of texts"),
        (lambda m: m.probabilities([math.nan]), TypeError, "not float"),
        (lambda m: m.get_input_vector(10**6), ValueError, "ind must be"),
        (lambda m: m.get_input_matrix(), ValueError, "quantized"),
        (lambda m: m.test(FOLDER / "absent"), ValueError, "no such file"),
        (lambda m: m.quantize(), NotImplementedError, "max_bytes"),
        (lambda m: m.get_nearest_neighbors("a"), NotImplementedError, "most_similar"),
        (lambda _: fasttext.train_supervised(input="a"), NotImplementedError, "embeddings.TextClassifier"),
        (lambda _: fasttext.train_unsupervised("a"), NotImplementedError, "embeddings.FastText"),
        (lambda _: fasttext.load_model(FOLDER / "absent"), ValueError, "no such file"),
        (lambda _: fasttext.load_model(FOLDER / "absent"), FileNotFoundError, "no such file"),
        (lambda _: fasttext.load_model(FOLDER), ValueError, "folder"),
        (lambda _: fasttext.load_model(TEST_FILE), ValueError, "not a fastText"),
        (lambda _: fasttext.load_model(None), TypeError, "path"),
    ],
)
def test_a_mistake_raises_our_error_and_the_built_in(call, kind, message):
    with pytest.raises(kind, match=message) as caught:
        call(model("pairs.ftz"))
    assert isinstance(caught.value, EmbeddingsError)
    assert model("pairs.ftz").predict("w1")[0] == ("__label__1",)


def test_bytes_that_are_not_utf8_follow_on_unicode_error():
    stored = planted(words=[b"</s>", b"caf\xe9"])
    stored.head.entries[-1] = b"__label__\xff"
    odd = loaded(stored)
    with pytest.raises(UnicodeDecodeError, match="on_unicode_error"):
        odd.predict("a", k=-1)
    assert "__label__\ufffd" in odd.predict("a", -1, on_unicode_error="replace")[0]
    assert odd.get_words(on_unicode_error="ignore") == ["</s>", "caf"]
    word = odd.get_words(on_unicode_error="surrogateescape")[1]
    np.testing.assert_array_equal(odd[word], stored.inputs[1])
    np.testing.assert_array_equal(*odd.probabilities(["half \ud83d", "unseen"]))


def test_each_label_is_counted_by_itself():
    lines = b"__label__0 w0 w3\n__label__1 __label__0 w1 w4\n__label__1 w0 w3\n__label__1 w1\n"
    figures = model("pairs.bin").test_label(io.BytesIO(lines))
    assert figures["__label__0"] == {"precision": 0.5, "recall": 0.5, "f1score": 0.5}
    assert figures["__label__1"] == {"precision": 1.0, "recall": 2 / 3, "f1score": 0.8}
    assert all(map(math.isnan, figures["__label__2"].values()))


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: gzip.compress(text.encode()),
    ],
)
def test_a_test_file_may_be_saved_as_people_do(saved):
    file = io.BytesIO(saved(TEST_FILE.read_text("utf-8")))
    assert model("letters-hs.bin").test(file) == model("letters-hs.bin").test(TEST_FILE)


def test_a_large_test_file_is_read_in_blocks():
    text = TEST_FILE.read_bytes() + b"\n"
    examples, *figures = model("pairs.bin").test(io.BytesIO(text))
    assert model("pairs.bin").test(io.BytesIO(text * 500)) == pytest.approx((examples * 500, *figures))


def test_a_file_without_examples_gets_a_warning():
    with pytest.warns(EmbeddingsWarning, match="such as __label__0"):
        assert model("pairs.bin").test(io.BytesIO(b"0,w1\n"))[0] == 0


def test_threads_get_the_results_of_one():
    shared = fasttext.load_model(FOLDER / "both-ns.bin")
    expected = [model("both-ns.bin").predict(text)[1].item() for text in MANY]

    def score(turn):
        results = shared.predict(MANY)[1] if turn % 2 else [shared.predict(text)[1] for text in MANY]
        return [each.item() for each in results]

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert list(pool.map(score, range(8))) == [expected] * 8


def _score_in_child(name):
    return model(name).probabilities(MANY)


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_scores_with_its_parents_model():
    expected = _score_in_child("pruned-hs.ftz")
    with multiprocessing.get_context("fork").Pool(2) as pool:
        for matrix in pool.map(_score_in_child, ["pruned-hs.ftz"] * 2):
            np.testing.assert_array_equal(matrix, expected)


@pytest.mark.parametrize("name", ["letters-hs.bin", "qout.ftz"])
def test_a_pickle_holds_the_model_and_names_no_inner_module(name):
    data = pickle.dumps(model(name))
    assert modules_named_by(model(name)) == {"embeddings"}
    for again in (pickle.loads(data), copy.deepcopy(model(name))):
        np.testing.assert_array_equal(again.probabilities(LINES), model(name).probabilities(LINES))


def test_load_gives_a_classifier_for_ftz_and_vectors_for_bin(tmp_path):
    (tmp_path / "m.gz").write_bytes(gzip.compress((FOLDER / "pairs.ftz").read_bytes()))
    assert embeddings.load(tmp_path / "m.gz").predict("w1")[0] == ("__label__1",)
    assert isinstance(embeddings.load(FOLDER / "pairs.bin"), embeddings.KeyedVectors)
    assert all(map(is_classifier, [tmp_path / "m.gz", FOLDER / "pairs.bin"]))
    for settings in ({"encoding": "cp1252"}, {"mmap": "r"}, {"integer_keys": True}):
        with pytest.raises(EmbeddingsError, match=next(iter(settings))):
            embeddings.load(FOLDER / "pairs.ftz", **settings)
    with pytest.raises(NotImplementedError, match="fasttext.load_model"):
        embeddings.load_facebook_vectors(FOLDER / "pairs.ftz")


def test_word_vectors_are_no_classifier(tmp_path):
    embeddings.save_facebook_model(trained("fasttext"), tmp_path / "m.bin")
    assert not is_classifier(tmp_path / "m.bin")
    with pytest.raises(ValueError, match=r"embeddings\.load\(\)"):
        fasttext.load_model(tmp_path / "m.bin")


@pytest.mark.parametrize(("name", "labels"), [("letters-hs.bin", 7), ("pruned-hs.ftz", 9)])
def test_info_describes_a_classifier(name, labels, capsys):
    assert not main(["info", str(FOLDER / name), "--json"])
    facts = json.loads(capsys.readouterr().out)
    assert (facts["labels"], facts["loss"], facts["max_n"]) == (labels, "hs", 4)
    assert facts["first_labels"] == model(name).labels
