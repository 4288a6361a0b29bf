"""New pickles name only public modules, so that the others can move."""

import pickle

import pytest

import embeddings
import embeddings.text
from tests.pickles import PUBLIC_MODULES, modules_named_by
from tests.released import test_pickles, test_release2, test_release3

FOLDERS = [test_pickles.FOLDER, test_release2.FOLDER, test_release3.FOLDER]
SAMPLES = sorted(path for folder in FOLDERS for path in folder.glob("*.pickle"))


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_all_that_releases_pickled_is_now_pickled_by_public_names(path, monkeypatch):
    monkeypatch.chdir(path.parent)
    try:
        value = pickle.loads(path.read_bytes())
    except ImportError as error:
        if "embeddings" in (error.name or ""):
            raise
        pytest.skip(str(error))  # an extra
    assert modules_named_by(value) <= PUBLIC_MODULES


def test_so_is_every_exported_class_and_function():
    exported = [
        getattr(package, name) for package in (embeddings, embeddings.text) for name in package.__all__
    ]
    assert modules_named_by(exported) <= PUBLIC_MODULES
