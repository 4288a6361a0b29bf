"""Our results are fastText's: those that its program printed, and those of its Python package if present."""

import math

import numpy as np
import pytest

from embeddings import fasttext
from tests.fasttext.samples import FOLDER, LINES, RECIPES, TEST_FILE, WORDS, model, printed

pytestmark = pytest.mark.parametrize("name", RECIPES)


@pytest.fixture
def theirs(name):
    return pytest.importorskip("fasttext").load_model(str(FOLDER / name))


def assert_alike(ours, expected):
    """In type and shape too."""
    assert type(ours) is type(expected)
    if isinstance(ours, list | tuple):
        assert len(ours) == len(expected)
        for pair in zip(ours, expected, strict=True):
            assert_alike(*pair)
    elif isinstance(ours, np.ndarray | float):
        assert not np.size(ours) or np.asarray(ours).dtype == np.asarray(expected).dtype
        assert np.shape(ours) == np.shape(expected)
        np.testing.assert_allclose(ours, expected, atol=1e-5)
    else:
        assert ours == expected


@pytest.mark.parametrize(("kind", "k", "threshold"), [("all", -1, 0.0), ("two", 2, 0.1)])
def test_predictions_are_those_printed(name, kind, k, threshold):
    together = zip(*model(name).predict(LINES, k, threshold), strict=True)
    for line, expected, in_batch in zip(LINES, printed()[name][kind], together, strict=True):
        labels, probabilities = model(name).predict(line, k, threshold)
        assert (list(labels), probabilities.tolist()) == (in_batch[0], in_batch[1].tolist())
        np.testing.assert_allclose(probabilities, np.array(expected[1::2], float), atol=1e-5)
        # Among hundreds of labels, two that differ in the last bit may change places.
        assert labels[:20] == tuple(expected[::2][:20]) and set(labels) == set(expected[::2])


def test_the_matrix_of_probabilities_holds_those_printed(name):
    matrix = model(name).probabilities(line.replace(" ", "\n", 1) for line in LINES)
    assert matrix.dtype == np.float32 and model(name).is_multilabel == ("-ova" in name or "-ns" in name)
    for row, expected in zip(matrix, printed()[name]["all"], strict=True):
        by_label = dict(zip(expected[::2], map(float, expected[1::2]), strict=True))
        np.testing.assert_allclose(row, [by_label.get(label, 0) for label in model(name).labels], atol=1.1e-5)


def test_vectors_are_those_printed(name):
    for kind, vector_of, texts in [
        ("sentences", model(name).get_sentence_vector, LINES),
        ("words", model(name).get_word_vector, WORDS),
    ]:
        expected = np.array(printed()[name][kind], float)
        np.testing.assert_allclose([vector_of(text) for text in texts], expected, rtol=1e-4, atol=1e-6)


def test_precision_and_recall_are_those_printed(name):
    examples, precision, recall = (float(value) for _, value in printed()[name]["test"])
    assert model(name).test(TEST_FILE, 2, 0.1) == pytest.approx(
        (examples, precision, recall), abs=6e-4, nan_ok=True
    )


def test_saving_writes_the_file_again(name, tmp_path):
    model(name).save_model(tmp_path / name)
    if "version11" not in name:
        assert (tmp_path / name).read_bytes() == (FOLDER / name).read_bytes()
    assert_alike(fasttext.load_model(tmp_path / name).predict(LINES), model(name).predict(LINES))


def test_each_call_returns_what_the_python_package_does(name, theirs):
    lines = [*LINES, "w1 </s> w2"]
    calls = [
        *(("predict", text, k, threshold) for text in [*lines, lines, lines[:2], []] for k, threshold in
          [(1, 0.0), (5, 0.3), (9, -1), (1, 2)]),
        *((method, line) for method in ("get_line", "get_sentence_vector") for line in lines),
        *((method, word) for word in [*WORDS, "", "a b"] for method in
          ("get_word_vector", "get_word_id", "get_subwords", "__getitem__", "__contains__")),
        *((method, flag) for method in ("get_words", "get_labels") for flag in (False, True)),
        *((method, theirs.labels[-1]) for method in ("get_word_id", "get_label_id")),
        *[("get_subword_id", "wö")] * bool(theirs.f.getArgs().bucket),
        *[("get_input_matrix",), ("get_output_matrix",)] * (not theirs.is_quantized()),
        ("get_line", lines),
        ("get_input_vector", 5),
        ("get_dimension",),
        ("is_quantized",),
        ("test", str(TEST_FILE), 2),
    ]  # fmt: skip
    for method, *arguments in calls:
        assert_alike(getattr(model(name), method)(*arguments), getattr(theirs, method)(*arguments))
    for text in ("w1 w2\n", "w1 w2", "w1\nw2\n", ""):
        assert_alike(model(name).f.predict(text, 2, 0.0, "strict"), theirs.f.predict(text, 2, 0.0, "strict"))
    assert fasttext.tokenize("\n".join(lines)) == pytest.importorskip("fasttext").tokenize("\n".join(lines))


def test_each_labels_precision_is_the_python_packages(name, theirs):
    """Its release 0.9.2 miscounts recall, and so the F1 score."""
    ours, expected = model(name).test_label(TEST_FILE, 2), theirs.test_label(str(TEST_FILE), 2)
    assert ours.keys() == expected.keys()
    for label, figures in ours.items():
        assert figures.keys() == expected[label].keys()
        assert figures["precision"] == pytest.approx(expected[label]["precision"], nan_ok=True)
        assert math.isnan(figures["recall"]) or 0 <= figures["recall"] <= 1
