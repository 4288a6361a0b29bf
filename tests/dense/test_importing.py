from collections import OrderedDict

import numpy as np
import pytest

from embeddings import DenseModel
from embeddings.errors import DivergenceError, StateError, WrongTypeError

pytest.importorskip("sklearn")
from sklearn import ensemble, linear_model, neural_network, pipeline, preprocessing, svm

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X = np.random.default_rng(3).normal(size=(61, 5))
TARGETS = {
    "two": np.where(X[:, 0] > 0, "yes", "no"),
    "three": X[:, :3].argmax(axis=1) * 10,
    "number": X[:, 0] - X[:, 1] ** 2,
    "numbers": X[:, :2] * 3,
}
SMALL = {"hidden_layer_sizes": (7, 4), "max_iter": 20, "random_state": 0}
ESTIMATORS = [
    (linear_model.LogisticRegression(), "two"),
    (linear_model.LogisticRegression(), "three"),
    (linear_model.SGDClassifier(loss="log_loss", alpha=0.1, random_state=0), "three"),
    (linear_model.RidgeClassifier(), "two"),
    (svm.LinearSVC(), "three"),
    (linear_model.Ridge(), "number"),
    (linear_model.LinearRegression(fit_intercept=False), "numbers"),
    (neural_network.MLPClassifier(activation="logistic", **SMALL), "two"),
    (neural_network.MLPClassifier(**SMALL), "three"),
    (neural_network.MLPRegressor(activation="tanh", **SMALL), "number"),
    (neural_network.MLPRegressor(**SMALL), "numbers"),
    (
        pipeline.make_pipeline(
            preprocessing.Normalizer(), preprocessing.StandardScaler(), linear_model.LogisticRegression()
        ),
        "three",
    ),
]


@pytest.fixture(scope="module", params=ESTIMATORS, ids=lambda pair: f"{type(pair[0]).__name__}-{pair[1]}")
def estimator(request):
    unfitted, target = request.param
    return unfitted.fit(X, TARGETS[target])


def test_agrees_with_scikit_learn(device, batch_size, estimator):
    model, options = DenseModel.from_sklearn(estimator), {"device": device, "batch_size": batch_size}
    found, expected = model.predict(X, **options), estimator.predict(X)
    assert found.shape == expected.shape
    if model.classes is None:
        np.testing.assert_allclose(found, expected, atol=1e-5)
    else:
        assert found.tolist() == expected.tolist()
    if hasattr(estimator, "predict_proba"):
        np.testing.assert_allclose(model.predict_proba(X, **options), estimator.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize(
    "other",
    [
        ensemble.RandomForestRegressor(2),
        linear_model.PoissonRegressor(),
        svm.SVC(kernel="linear"),
        linear_model.SGDClassifier(loss="modified_huber", random_state=0),
        pipeline.make_pipeline(preprocessing.MinMaxScaler(), linear_model.Ridge()),
    ],
)
def test_what_is_not_dense_is_refused(other):
    with pytest.raises(WrongTypeError, match="not a stack of dense layers"):
        DenseModel.from_sklearn(other.fit(X, TARGETS["three"]))


def test_unfitted_and_diverged_estimators():
    with pytest.raises(StateError, match="not fitted"):
        DenseModel.from_sklearn(linear_model.Ridge())
    ridge = linear_model.Ridge().fit(X, TARGETS["number"])
    ridge.coef_[0] = np.nan
    with pytest.raises(DivergenceError):
        DenseModel.from_sklearn(ridge).predict(X)


def in_float64(module, torch):
    return module.double().eval()(torch.from_numpy(X)).detach().numpy()


def test_agrees_with_pytorch_on_every_module(torch, device, batch_size):
    torch.manual_seed(0)
    nn, relu = torch.nn, torch.nn.ReLU()
    activations = [
        nn.LeakyReLU(0.2),
        nn.Tanh(),
        nn.Sigmoid(),
        nn.ELU(),
        nn.GELU(),
        nn.GELU("tanh"),
        nn.SiLU(),
    ]
    for activation in [*activations, relu, nn.Softplus(), nn.Softmax(1), nn.LogSoftmax(-1), nn.Identity()]:
        module = nn.Sequential(
            *(nn.Flatten(), nn.BatchNorm1d(5), nn.Linear(5, 8), nn.BatchNorm1d(8), relu, nn.Dropout()),
            *(nn.Linear(8, 8, bias=False), relu, nn.Tanh(), nn.Linear(8, 4), activation),
        )
        module(torch.randn(30, 5) * 3 + 1)  # gives the batch norms their statistics
        module[-2].weight.data *= 8
        found = DenseModel.from_torch(module).predict(X, device=device, batch_size=batch_size)
        np.testing.assert_allclose(found, in_float64(module, torch), atol=1e-5, err_msg=str(activation))


def test_an_autoencoder_gives_its_code_by_name(torch, device):
    nn = torch.nn
    encoder = nn.Sequential(nn.Linear(5, 2), nn.Tanh())
    module = nn.Sequential(OrderedDict(encoder=encoder, decoder=nn.Linear(2, 5)))
    model = DenseModel.from_torch(module)
    np.testing.assert_allclose(
        model.features(X, "encoder.0", device=device), in_float64(encoder, torch), atol=1e-5
    )
    np.testing.assert_allclose(model.predict(X, device=device), in_float64(module, torch), atol=1e-5)


def test_logits_become_probabilities_of_classes_and_are_a_copy(torch, device):
    module = torch.nn.Linear(5, 3)
    model = DenseModel.from_torch(module, classes=["x", "y", "z"])
    expected = in_float64(torch.nn.Sequential(module, torch.nn.Softmax(1)), torch)
    module.weight.data.zero_()
    np.testing.assert_allclose(model.predict_proba(X, device=device), expected, atol=1e-5)


def test_other_modules_are_refused_by_name(torch):
    nn = torch.nn

    class Residual(nn.Sequential):
        def forward(self, x):
            return x + super().forward(x)

    for module, message in [
        (nn.Conv1d(1, 1, 1), "1 is a Conv1d"),
        (nn.Softmax(0), "dim=0"),
        (Residual(), "Residual"),
    ]:
        with pytest.raises(WrongTypeError, match=message):
            DenseModel.from_torch(nn.Sequential(nn.Linear(2, 2), module))
