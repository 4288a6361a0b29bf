import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest

import embeddings
from embeddings import Corpus, Pipeline, TextClassifier
from embeddings.errors import (
    BlankDocumentWarning,
    FormatError,
    InputError,
    NotFittedError,
    SettingError,
    UnknownKeyError,
    UnsavedFunctionWarning,
    WrongTypeError,
)
from embeddings.io.model_file import open_kind, save_kind
from tests.classifier.planted import one_label_each, several_labels_each

TEXTS, LABELS = one_label_each(90)


@pytest.fixture(scope="module")
def classifier():
    return TextClassifier().fit(TEXTS, LABELS)


@pytest.mark.parametrize(
    ("texts", "labels", "error", "message"),
    [
        (["a", "b"], ["x", "x"], InputError, "All texts have the label 'x'"),
        (["", " "], ["x", "y"], InputError, "texts are empty"),
        ([], [], InputError, "texts are empty"),
        (["a", "b", ""], ["x", "x", "y"], InputError, "label 'y' are empty"),
        (["a", "b", "c"], ["x", None, "y"], InputError, "Text 1 .* no label"),
        (["a", "b", "c"], ["x", "y", float("nan")], InputError, "Text 2 .* no label"),
        (["a", "b", "c"], ["x", "y", [" "]], InputError, "Text 2 .* no label"),
        (["a", "b"], [[], []], InputError, "No text has a label"),
        (["a", "b"], None, InputError, "have no labels"),
        (["a", "b"], ["x", "y", "z"], InputError, "2 texts and labels for 3"),
        (["a", "b"], [0.5, 1.25], InputError, r"continuous.* DenseModel\.fit\("),
        (["a", "b"], [1, "x"], WrongTypeError, "mix numbers and strings"),
        (["a", "b"], [b"x", b"y"], WrongTypeError, "no string or integer"),
        (["a", "b"], [{"x": 1}, {"y": 0}], WrongTypeError, "no string or integer"),
        (["a", "b"], "xy", WrongTypeError, "an item for each text"),
        ("a b", ["x", "y"], WrongTypeError, "an item for each text"),
        (["a"] * 20_001, range(20_001), InputError, "the limit is 20,000"),
    ],
)
def test_bad_input_is_named_and_leaves_the_classifier_as_it_was(classifier, texts, labels, error, message):
    with pytest.raises(error, match=message):
        (twin := copy.copy(classifier)).fit(texts, labels)
    assert twin.predict(TEXTS).tolist() == LABELS


@pytest.mark.parametrize(
    "settings",
    [{"cost": 0}, {"char_ngrams": "yes"}, {"workers": 0}, {"seed": "a"}, {"embeddings": "a.emb"}]
    + [{"pipeline": "words"}, {"label_separator": 1}],
    ids=str,
)
def test_a_bad_setting_is_refused_by_its_name(settings):
    with pytest.raises((SettingError, WrongTypeError), match=next(iter(settings))):
        TextClassifier(**settings).fit(TEXTS, LABELS)


def test_other_mistakes_are_refused(classifier):
    with pytest.raises(NotFittedError, match="Call fit"):
        TextClassifier().predict(TEXTS)
    with pytest.raises(WrongTypeError, match=r"write \[text\]"):
        classifier.predict("one text")
    with pytest.raises(UnknownKeyError, match="no label 'cars'"):
        classifier.explain("apple", "cars")
    with pytest.raises(SettingError, match="pipeline of its own"):
        TextClassifier(pipeline=Pipeline()).fit(Corpus.from_texts(TEXTS, LABELS, pretokenized=True))
    with pytest.raises(InputError, match="90 texts and labels for 89"):
        classifier.evaluate(TEXTS, LABELS[1:])
    with pytest.raises(InputError, match="a label that the classifier knows"):
        classifier.evaluate(["apple"], ["cars"])


def test_some_empty_texts_are_left_out_with_a_warning():
    with pytest.warns(BlankDocumentWarning, match="2 empty texts.*number 90"):
        assert TextClassifier().fit([*TEXTS, "", None], [*LABELS, "fruit", "tools"]).score(TEXTS, LABELS) == 1


def test_any_container_gives_the_same_classifier(classifier):
    pandas = pytest.importorskip("pandas")
    table = pandas.DataFrame({"text": TEXTS, "label": LABELS}, index=range(90, 0, -1))
    for given in [
        (iter(TEXTS), iter(LABELS)),
        (np.array(TEXTS), np.array(LABELS)[:, None]),
        (table.text, table.label.astype("category")),
        (table[["text"]], table[["label"]]),
        (TEXTS, [{label} for label in LABELS]),
        (Corpus(table),),
        (Corpus.from_texts(TEXTS, LABELS),),
    ]:
        assert np.array_equal(
            TextClassifier().fit(*given).predict_proba(TEXTS), classifier.predict_proba(TEXTS)
        )
    assert classifier.predict([]).shape == (0,) and classifier.predict_proba([]).shape == (0, 3)


def test_an_indicator_matrix_comes_back_as_one():
    texts, labels = several_labels_each(200)
    matrix = np.array([[topic in own for topic in ("towns", "fruit", "tools")] for own in labels], int)
    fitted = TextClassifier().fit(texts, matrix)
    assert np.array_equal(fitted.predict(texts), matrix) and fitted.evaluate(texts, matrix)["micro_f1"] == 1


def test_scikit_learn_takes_it_for_its_own(tmp_path):
    selection = pytest.importorskip("sklearn.model_selection")
    import joblib
    from sklearn.base import clone, is_classifier
    from sklearn.pipeline import make_pipeline

    assert is_classifier(TextClassifier()) and not hasattr(TextClassifier(), "classes_")
    assert repr(clone(TextClassifier(cost=2, pipeline=Pipeline()))).endswith(
        "Lowercase(turkish=False)]), cost=2)"
    )
    search = selection.GridSearchCV(
        TextClassifier(), {"cost": np.array([1e-4, 1])}, scoring="neg_log_loss", cv=2
    )
    assert search.fit(TEXTS, LABELS).best_estimator_.settings_["cost"] == search.best_params_["cost"]
    joblib.dump(make_pipeline(TextClassifier()).fit(TEXTS, LABELS), tmp_path / "saved")
    assert joblib.load(tmp_path / "saved").score(TEXTS, LABELS) == 1
    areas = selection.cross_val_score(
        TextClassifier(), TEXTS, np.equal(LABELS, "fruit"), scoring="roc_auc", cv=2
    )
    assert areas.min() > 0.99
    with pytest.raises(SettingError, match="no setting 'C'"):
        TextClassifier().set_params(C=1)


def test_the_figures_are_scikit_learns(classifier):
    metrics = pytest.importorskip("sklearn.metrics")
    texts, labels = one_label_each(200, seed=1, wrong_share=0.3)
    labels[0] = "cars"
    figures, predicted = classifier.evaluate(texts, labels), classifier.predict(texts)
    expected = metrics.classification_report(labels, predicted, output_dict=True, zero_division=0)
    for label, own in figures["labels"].items():
        assert list(own.values()) == pytest.approx(list(expected[label].values()))
    assert figures["accuracy"] == pytest.approx(expected["accuracy"])
    assert figures["macro_f1"] == pytest.approx(expected["macro avg"]["f1-score"])
    true, given, count = figures["confusions"][0]
    assert count == np.count_nonzero((np.array(labels) == true) & (predicted == given))
    assert str(figures).splitlines()[-1].split() == ["cars", "0.000", "0.000", "0.000", "1"]
    assert pickle.loads(pickle.dumps(figures)) == figures


def test_the_picture_shows_labels_as_text_and_the_most_confused_of_many(tmp_path):
    pytest.importorskip("matplotlib")
    labels = [f"${number}^<b>$" for number in range(40)]
    fitted = TextClassifier().fit(texts := [f"word{number}" for number in range(40)], labels)
    fitted.evaluate(texts, [*labels[:-1], labels[-2]]).plot(tmp_path / "confusions.svg")
    drawing = (tmp_path / "confusions.svg").read_text()
    assert "$39^&lt;b&gt;$" in drawing and "$35^" not in drawing and "of 40 labels" in drawing


def test_a_file_fits_the_bytes_that_it_is_given(tmp_path):
    texts, labels = one_label_each(400)
    fitted = TextClassifier().fit([f"{text} number{n}" for n, text in enumerate(texts)], labels)
    fitted.save(path := tmp_path / "saved.emb")
    whole = path.read_bytes()
    for most in (len(whole) - 1, 20_000, 6000):
        fitted.save(path, max_bytes=most)
        assert path.stat().st_size <= most and embeddings.load(path).score(TEXTS, LABELS) == 1
    with pytest.raises(SettingError, match="max_bytes leaves no room"):
        fitted.save(path, max_bytes=1000)
    fitted.save(path, max_bytes=len(whole))
    assert path.read_bytes() == whole


def test_a_pipelines_function_is_pickled_and_must_be_supplied_to_a_file(tmp_path):
    fitted = TextClassifier(pipeline=Pipeline([str.upper])).fit(TEXTS, LABELS)
    assert pickle.loads(pickle.dumps(fitted)).score(TEXTS, LABELS) == 1
    fitted.save(tmp_path / "saved.emb")
    with pytest.warns(UnsavedFunctionWarning):
        loaded = TextClassifier.load(tmp_path / "saved.emb")
    loaded.pipeline.supply(str.upper)
    assert loaded.score(TEXTS, LABELS) == 1


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("weights.labels", lambda x: x + 1),
        ("weights.lengths", lambda x: x + 1),
        ("weights.values", lambda x: x[1:]),
        ("weights.values", lambda x: x * np.nan),
        ("features.keys", lambda x: x[1:]),
        ("features.keys", lambda x: x[:, None]),
    ],
)
def test_arrays_that_disagree_never_reach_a_kernel(classifier, name, change, tmp_path):
    classifier.save(path := tmp_path / "saved.emb")
    kind, metadata, tensors = open_kind(path, None)
    save_kind(path, kind, metadata, tensors | {name: change(tensors[name])})
    with pytest.raises(FormatError, match="damaged"):
        TextClassifier.load(path)


def test_it_needs_no_scikit_learn():
    program = (
        "import sys; from embeddings import TextClassifier\n"
        "TextClassifier().fit(['a', 'b'] * 9, [0, 1] * 9).evaluate(['a'], [0])\n"
        "assert 'sklearn' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", program], timeout=120).returncode == 0
