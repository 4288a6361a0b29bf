import numpy as np
import pytest

from embeddings import DenseModel
from embeddings.errors import EmbeddingsWarning, InputError, SettingError

pytest.importorskip("sklearn")
from sklearn import linear_model, metrics, neural_network


@pytest.fixture
def X(random):
    return random.normal(size=(400, 4))


def test_logistic_finds_planted_classes_whatever_the_units(X):
    labels, scaled = (
        np.array(["a", "b", "c"])[X[:, :3].argmax(axis=1)],
        X * [1e-3, 1, 1e4, 1] + [0, 1e9, 0, 0],
    )
    model = DenseModel.fit(scaled[:300], labels[:300])
    assert model.evaluate(scaled[300:], labels[300:])["accuracy"] > 0.93
    assert model.validation["rows"] == 30
    assert model.validation["log_loss"] == pytest.approx(
        min(r["validation_loss"] for r in model.history), 1e-3
    )


def test_ridge_recovers_the_coefficients(X, random):
    y = X @ [1, -2, 0, 3] + 500 + 0.01 * random.normal(size=400)
    model = DenseModel.fit(X, y)
    np.testing.assert_allclose(model.layers[0].weights[:, 0], [1, -2, 0, 3], atol=0.02)
    assert model.predict(X).shape == (400,) and model.evaluate(X, y)["rmse"] < 0.03
    assert DenseModel.fit(X, np.column_stack([y, -y])).predict(X).shape == (400, 2)


def test_a_given_penalty_is_scikit_learns_on_standardized_columns(X, random):
    X, y = (X - X.mean(axis=0)) / X.std(axis=0), random.normal(size=400)
    expected = linear_model.Ridge(alpha=50).fit(X, y).predict(X)
    np.testing.assert_allclose(DenseModel.fit(X, y, "ridge", penalty=50).predict(X), expected, atol=1e-6)


def test_a_network_learns_what_a_line_cannot(X):
    product = X[:, 0] * X[:, 1]
    options = {"hidden": (32,), "learning_rate": 0.02, "epochs": 40}
    assert DenseModel.fit(X, product > 0).evaluate(X, product > 0)["accuracy"] < 0.65
    assert DenseModel.fit(X, product > 0, **options).evaluate(X, product > 0)["accuracy"] > 0.9
    assert DenseModel.fit(X, product * 1000, **options).evaluate(X, product * 1000)["rmse"] < 350


def test_early_stopping_keeps_the_best_epoch_and_repeats(X, random):
    noise = random.integers(2, size=400)
    model, again = (DenseModel.fit(X, noise, "mlp", learning_rate=0.02, patience=3) for _ in range(2))
    losses = [record["validation_loss"] for record in model.history]
    assert len(losses) == np.argmin(losses) + 1 + 3
    assert model.validation["log_loss"] == pytest.approx(min(losses), 1e-4)
    assert model.history == again.history


@pytest.mark.parametrize("kind", ["logistic", "mlp"])
def test_rows_of_weight_zero_play_no_part(X, kind):
    labels = ["up" if value > 0 else "down" for value in X[:, 0]]
    options = {"epochs": 3} if kind == "mlp" else {}
    clean = DenseModel.fit(X[2:], labels[2:], kind, **options)
    X[0], labels[1] = np.nan, None
    weighted = DenseModel.fit(X, labels, kind, sample_weight=[0, 0] + [5] * 398, **options)
    assert (weighted.predict_proba(X[2:]) == clean.predict_proba(X[2:])).all()


def test_weights_decide_between_rows_that_disagree():
    model = DenseModel.fit([[0], [0]], [0.0, 10.0], sample_weight=[1, 3], validation_fraction=0)
    assert model.predict([[0]]) == pytest.approx(7.5) and model.validation is None


def test_a_network_follows_the_weights():
    X, y, weights = np.zeros((40, 1)), [0.0, 10.0] * 20, [1, 99] * 20
    options = {"validation_fraction": 0, "hidden": 2, "learning_rate": 0.1, "epochs": 5}
    assert DenseModel.fit(X, y, "mlp", task="regress", sample_weight=weights, **options).predict(X[:1]) > 8


def test_a_class_of_one_row_is_never_held_out(X):
    labels = ["rare"] + ["a", "b", "c"] * 133
    assert DenseModel.fit(X, labels, validation_fraction=0.9).classes.tolist() == ["a", "b", "c", "rare"]
    with pytest.warns(EmbeddingsWarning, match="too few"):
        assert DenseModel.fit([[0], [1]], ["a", "b"]).predict([[0], [1]]).tolist() == ["a", "b"]


def test_the_task_follows_the_targets(X):
    def classifies(y, **options):
        return DenseModel.fit(X, y, penalty=1, **options).classes is not None

    assert classifies(np.arange(400) % 3) and classifies(np.arange(400) % 2.0)
    assert not classifies(np.arange(400)) and not classifies(np.arange(400) % 3.0)
    assert not classifies(np.arange(400) % 3, kind="ridge") and classifies(
        np.arange(400) % 3.0, task="classify"
    )


def test_normalize_and_columns_survive_saving(X, tmp_path):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame(X, columns=list("abcd"))
    model = DenseModel.fit(frame, frame["a"] > 0, normalize=True)
    model.save(tmp_path / "model.emb")
    loaded, shuffled = (
        DenseModel.load(tmp_path / "model.emb"),
        (frame * 100)[list("dcba")].assign(note="text"),
    )
    np.testing.assert_allclose(loaded.predict_proba(shuffled), model.predict_proba(X), atol=1e-5)
    assert loaded.history == model.history and loaded.classes.tolist() == [False, True]
    with pytest.raises(InputError, match=r"lacks the columns \['d'\]"):
        loaded.predict(frame.rename(columns={"d": "e"}))


@pytest.mark.parametrize(
    "options",
    [
        {"kind": "forest"},
        {"kind": "ridge", "hidden": 5},
        {"epochs": 3},
        {"kind": "ridge", "task": "classify"},
        {"hidden": [0]},
        {"validation_fraction": 1},
        {"penalty": -1},
        {"patience": 0},
    ],
)
def test_settings_are_refused_before_the_input_is_read(options):
    with pytest.raises(SettingError):
        DenseModel.fit("no such file", [], **options)


@pytest.mark.parametrize(
    "labels, message",
    [
        (["a", "a", "a"], "two classes"),
        (["a", np.nan, "b"], "Row 1 of y"),
        (["a", 1, "b"], "mix"),
        ([1, 2], "3 rows"),
    ],
)
def test_bad_labels(labels, message):
    with pytest.raises(InputError, match=message):
        DenseModel.fit(np.eye(3), labels)


def test_ctrl_c_is_not_swallowed(X, monkeypatch):
    def interrupt(*args, **kwargs):
        raise KeyboardInterrupt

    monkeypatch.setattr(neural_network.MLPClassifier, "_backprop", interrupt)
    with pytest.raises(KeyboardInterrupt):
        DenseModel.fit(X, X[:, 0] > 0, "mlp")


@pytest.mark.parametrize("count", [2, 3])
def test_metrics_agree_with_scikit_learn_and_skip_weight_zero(device, batch_size, random, count):
    X, y = random.integers(3, size=(90, 2)).astype(float), random.integers(count, size=90)  # many ties
    weights = random.integers(4, size=90) / 2
    model = DenseModel([(random.normal(size=(2, count)), np.zeros(count), "softmax")], range(count))
    p = model.predict_proba(X)
    expected = {
        "rows": np.count_nonzero(weights),
        "accuracy": metrics.accuracy_score(y, p.argmax(1), sample_weight=weights),
        "log_loss": metrics.log_loss(y, p, sample_weight=weights),
        "auc": metrics.roc_auc_score(
            y, p[:, 1] if count == 2 else p, sample_weight=weights, multi_class="ovr"
        ),
    }
    confusion = metrics.confusion_matrix(y, p.argmax(1), sample_weight=weights)
    X[weights == 0], y[weights == 0] = np.nan, 99
    found = model.evaluate(X, y, weights, device=device, batch_size=batch_size)
    assert {name: found[name] for name in expected} == pytest.approx(
        expected, abs=1e-5 if device == "cpu" else 5e-3
    )
    np.testing.assert_allclose(found["confusion_matrix"], confusion)


def test_rmse_is_weighted(device, batch_size):
    model = DenseModel([([[1.0]], [0.0])])
    found = model.evaluate([[1], [2], [3]], [2, 5, None], [3, 1, 0], device=device, batch_size=batch_size)
    assert found == {"rows": 2, "rmse": pytest.approx(3**0.5)}


def test_metrics_that_cannot_be_had():
    model = DenseModel([([[1.0]], [0.0], "sigmoid")], ["no", "yes"])
    assert np.isnan(model.evaluate([[1]], ["yes"])["auc"])
    for y, weights, message in [
        (["maybe"], None, "'maybe'"),
        (["no"], [0], "every weight"),
        (["no"], [-1], "0 or more"),
    ]:
        with pytest.raises(InputError, match=message):
            model.evaluate([[1]], y, weights)
