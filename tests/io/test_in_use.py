"""Windows replaces no file that is open or mapped. That rule is imitated here, from Linux's /proc."""

import gc
import os
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from embeddings import Doc2Vec, FastText, KeyedVectors, Word2Vec, load
from embeddings.errors import FileError
from tests.topics import tagged, topic_documents

DOCUMENTS = topic_documents()[:60]
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")


@pytest.fixture(autouse=True)
def windows(monkeypatch):
    def replace(source, target, replace=os.replace):
        opened = {os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()}
        if str(target) in opened or f"{target}\n" in Path("/proc/self/maps").read_text():
            raise PermissionError(13, "Access is denied")
        replace(source, target)

    monkeypatch.setattr(os, "replace", replace)
    monkeypatch.setattr(time, "sleep", lambda _: None)
    gc.freeze()  # releasing maps collects garbage, and need not go through what other tests left
    yield
    gc.unfreeze()


@pytest.fixture
def path(tmp_path):
    (vectors := KeyedVectors(3)).add_vectors(["a"], np.ones((1, 3)), {"count": [7]})
    vectors.save(tmp_path / "m")
    return tmp_path / "m"


def test_a_file_that_is_held_for_a_moment_is_replaced(path, monkeypatch):
    with open(path) as reader:
        monkeypatch.setattr(time, "sleep", lambda _: reader.close())
        KeyedVectors(2).save(path)
    assert load(path).vector_size == 2


def test_a_file_that_stays_open_is_named_and_left_whole(path):
    with open(path), pytest.raises(FileError, match="open or mapped.*Close it"):
        KeyedVectors(2).save(path)
    assert load(path).vector_size == 3 and list(path.parent.iterdir()) == [path]


def test_maps_are_released_unless_the_caller_holds_one(path):
    mapped = load(path, "c")
    held = mapped.vectors
    held += 1
    with pytest.raises(FileError, match="open or mapped"):
        mapped.save(path)
    assert mapped.vectors is held
    del held
    mapped.save(fname_or_handle=path)
    assert load(path)["a"].tolist() == [2] * 3


@pytest.mark.parametrize("mmap", ["r", "c"])
@pytest.mark.parametrize(("kind", "more"), [(Word2Vec, {"hs": 1}), (Doc2Vec, {}), (FastText, {"bucket": 50})])
def test_a_mapped_model_is_trained_and_saved_over_its_file(path, mmap, kind, more):
    texts = tagged(DOCUMENTS) if kind is Doc2Vec else DOCUMENTS
    kind(texts, vector_size=8, epochs=1, workers=1, **more).save(path)
    model = load(path, mmap)
    model.train(texts, epochs=1)
    model.save(path)
    np.testing.assert_array_equal(load(path).wv.vectors, model.wv.vectors)
    words = KeyedVectors.load(path, mmap)
    words.save(path)
    np.testing.assert_array_equal(load(path).vectors, model.wv.vectors)


@pytest.mark.parametrize("bucket", [50, 50_000])
def test_small_vectors_are_saved_over_their_file(path, bucket):
    FastText(DOCUMENTS, vector_size=8, epochs=1, workers=1, bucket=bucket).wv.save(path, dtype="int8")
    words = load(path, "r")
    expected = words[[0, "unseen"]]
    words.save(path, limit=2)
    np.testing.assert_array_equal(load(path)[[0, "unseen"]], expected)


@pytest.mark.parametrize("kind", [FastText, KeyedVectors])
def test_seen_ngrams_are_saved_over_their_file(path, kind):
    (model := FastText(DOCUMENTS, vector_size=8, epochs=1, workers=1, bucket=50_000)).save(path)
    kind.load(path, "r").save(path)
    np.testing.assert_array_equal(KeyedVectors.load(path).vectors_ngrams, model.wv.vectors_ngrams)
