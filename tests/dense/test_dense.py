import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from embeddings import DenseModel
from embeddings.errors import DivergenceError, FormatError, InputError, SettingError, StateError
from tests.on_devices import watch_uploads
from tests.pickles import modules_named_by


@pytest.fixture
def model(random):
    hidden, output = random.normal(size=(6, 5)), random.normal(size=(5, 3))
    return DenseModel([(hidden, np.arange(5) / 5, "tanh"), (output, [0, 1, -1], "softmax")], ["a", "b", "c"])


@pytest.fixture
def X(random):
    return random.normal(size=(53, 6))


def reference(model, X):
    first, last = model.layers
    hidden = np.tanh(X @ first.weights.astype(np.float64) + first.bias)
    powers = np.exp(hidden @ last.weights + last.bias)
    return hidden, powers / powers.sum(axis=1, keepdims=True)


def test_agrees_with_float64(device, batch_size, model, X):
    hidden, probabilities = reference(model, X)
    options = {"device": device, "batch_size": batch_size}
    np.testing.assert_allclose(model.predict_proba(X, **options), probabilities, atol=1e-5)
    np.testing.assert_allclose(model.features(X, "hidden1", **options), hidden, atol=1e-5)
    assert model.predict(X, **options).tolist() == ["abc"[best] for best in probabilities.argmax(axis=1)]


def test_no_rows(device, model):
    assert model.predict([], device=device).shape == (0,)
    assert model.predict_proba(np.empty((0, 6)), device=device).shape == (0, 3)


def test_saturated_probabilities_stay_finite(device):
    model = DenseModel([([[1.0]], [0.0], "sigmoid")], [False, True])
    assert model.predict_proba([[-1e4], [1e4]], device=device).tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize("layer", ["encoder", 2, -3, None])
def test_an_unknown_layer_lists_the_layers(model, X, layer):
    with pytest.raises(KeyError, match=r"0 or 'hidden1' \(5 outputs, tanh\), 1 or 'output'"):
        model.features(X, layer)


def test_weights_that_are_not_finite_refuse_to_score(device, model, X):
    model.layers[1].bias[0] = np.inf
    for call in (model.predict, model.predict_proba, lambda X, device: model.to_device(device)):
        with pytest.raises(DivergenceError, match="output"):
            call(X, device=device)


def test_bad_rows_are_named(device, batch_size, model, X):
    X[41, 2] = np.nan
    with pytest.raises(InputError, match="Row 41 of X holds NaN in column 2"):
        model.predict(X, device=device, batch_size=batch_size)
    with pytest.raises(InputError, match="has 5 numbers, but the width must be 6"):
        model.predict(X[:, :5], device=device)
    with pytest.raises(InputError, match="Row 8 .* overflow"):
        DenseModel([([[1e30]], [0])]).predict([[1]] * 8 + [[1e30]], device=device, batch_size=batch_size)


def test_a_call_uploads_the_weights_once_and_halves_its_batches(device, model, X, monkeypatch):
    def cramped(array):
        if len(array) > 10:
            raise MemoryError
        shapes.append(tuple(array.shape))

    shapes = []
    watch_uploads(monkeypatch, cramped)
    np.testing.assert_allclose(model.predict_proba(X, device=device), reference(model, X)[1], atol=1e-5)
    assert shapes.count((6, 5)) == shapes.count((5, 3)) == 1
    assert shapes[-9:] == [(6, 6)] * 8 + [(5, 6)]  # 53 rows, halved three times


def test_calls_follow_edits_and_snapshots_do_not(device, model, X):
    snapshot, before = model.to_device(device), model.predict(X)
    model.layers[1].bias[2] = 100
    assert set(model.predict(X, device=device)) == {"c"} != set(before)
    with ThreadPoolExecutor(4) as pool:
        assert all((found == before).all() for found in pool.map(snapshot.predict, [X] * 8))
    assert (pickle.loads(pickle.dumps(snapshot)).predict(X) == before).all()


def test_a_snapshot_refuses_another_device(torch, model, X):
    with pytest.raises(SettingError, match="is on cpu"):
        model.to_device("cpu").predict(X, device="torch:cpu")


def test_a_regressor_has_no_probabilities(X):
    with pytest.raises(StateError, match="predict"):
        DenseModel([(np.ones((6, 1)), [0])]).predict_proba(X)


@pytest.mark.parametrize(
    "layers, classes, message",
    [
        ([], None, "at least one"),
        ([(np.ones((2, 3)), np.ones(2))], None, "shape"),
        ([(np.ones((2, 3)), np.ones(3))] * 2, None, "takes 2 inputs"),
        ([(np.ones((2, 3)), np.ones(3), "swish")], None, "activation"),
        ([(np.ones((2, 3)), np.ones(3), "softmax")], "ab", "3 different labels"),
        ([(np.ones((2, 1)), np.ones(1), "softmax")], "ab", "cannot end in softmax"),
    ],
)
def test_layers_that_do_not_fit_together(layers, classes, message):
    with pytest.raises(ValueError, match=message):
        DenseModel(layers, classes)


def test_save_and_load(model, X, tmp_path):
    path = tmp_path / "model.emb"
    model.save(path)
    loaded = DenseModel.load(path)
    assert (loaded.predict_proba(X) == model.predict_proba(X)).all()
    assert repr(loaded) == "DenseModel(6 -> 5 tanh -> 3 softmax, 3 classes)"
    path.write_bytes(path.read_bytes()[:-70])
    with pytest.raises(FormatError, match="cut short"):
        DenseModel.load(path)


def test_opens_the_first_format():
    model = DenseModel.load(Path(__file__).parents[1] / "data" / "format1" / "dense.emb")
    assert model.predict([[-2, 100], [2, 100]]).tolist() == ["left", "right"]
    assert model.validation["accuracy"] == 1 and model.history[0]["epoch"] == 1


def test_a_compressed_file_and_a_pickle_hold_the_whole_model(tmp_path):
    model = DenseModel([([[1.0], [-2.0]], [0.5], "sigmoid")], ["no", "yes"])
    model.note = "mine"
    model.save(tmp_path / "model.emb.gz")
    assert (tmp_path / "model.emb.gz").read_bytes()[:2] == b"\x1f\x8b"
    pickled = pickle.dumps(model)
    assert modules_named_by([model, model.layers]) == {"embeddings"} and pickle.loads(pickled).note == "mine"
    for copy in (DenseModel.load(tmp_path / "model.emb.gz"), pickle.loads(pickled)):
        assert copy.predict([[1, 0], [0, 1]]).tolist() == ["yes", "no"]
        assert (copy.predict_proba([[1, 0]]) == model.predict_proba([[1, 0]])).all()
