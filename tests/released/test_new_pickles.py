"""New pickles name only public modules, so that the others can move."""

import io
import pickle

import pytest

import embeddings
import embeddings.text
from tests.released import test_pickles, test_release2

PUBLIC = {"embeddings", "embeddings.errors", "embeddings.text"}
SAMPLES = sorted([*test_pickles.FOLDER.glob("*.pickle"), *test_release2.FOLDER.glob("*.pickle")])


def our_modules_in_a_pickle_of(value):
    named = set()

    class Listing(pickle.Unpickler):
        def find_class(self, module, name):
            named.add(module)
            return super().find_class(module, name)

    Listing(io.BytesIO(pickle.dumps(value))).load()
    return {module for module in named if module.startswith("embeddings")}


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_all_that_releases_pickled_is_now_pickled_by_public_names(path, monkeypatch):
    monkeypatch.chdir(path.parent)
    try:
        value = pickle.loads(path.read_bytes())
    except ImportError as error:
        if "embeddings" in (error.name or ""):
            raise
        pytest.skip(str(error))  # an extra
    assert our_modules_in_a_pickle_of(value) <= PUBLIC


def test_so_is_every_exported_class_and_function():
    exported = [
        getattr(package, name) for package in (embeddings, embeddings.text) for name in package.__all__
    ]
    assert our_modules_in_a_pickle_of(exported) <= PUBLIC
