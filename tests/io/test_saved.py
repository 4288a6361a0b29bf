"""What a save must neither drop nor vouch for."""

import collections
import pickle

import numpy as np
import pytest

from embeddings import KeyedVectors, Word2Vec, load
from embeddings.errors import FormatError, WrongTypeError
from tests.topics import topic_documents

DOCUMENTS = topic_documents()[:60]
PLAIN = {
    "json": {"a": [1, 2.5, None, True, "é"], "tuple": [float("inf"), 2**70]},
    "nested": {1: (2, {3}), (4, "5"): frozenset([b"\xff"]), None: collections.Counter("aab")},
    "arrays": [np.eye(2, dtype="f2"), np.array(["a", "bc"]), np.zeros((0, 3)), np.array([[1, "a"]], object)],
    "scalars": [
        np.float64(1.5),
        np.int8(3),
        np.True_,
        np.str_("a"),
        np.datetime64("2020-01-02"),
        np.array(7),
    ],
}


def test_plain_attributes_come_back_as_what_they_were(tmp_path):
    vars(vectors := KeyedVectors(2)).update(PLAIN, passing=len)
    vectors.save(tmp_path / "v.emb", ignore=["passing"])
    loaded = load(tmp_path / "v.emb")
    assert repr({name: getattr(loaded, name) for name in PLAIN}) == repr(PLAIN)
    assert not hasattr(loaded, "passing")


def test_any_other_attribute_is_refused_by_name(tmp_path):
    (circle := []).append(circle)
    for value in (len, [{"a": object()}], collections.defaultdict(int), np.array([len]), circle):
        (vectors := KeyedVectors(2)).odd = value
        with pytest.raises(WrongTypeError, match=r"attribute 'odd'.*ignore=\['odd'\]"):
            vectors.save(tmp_path / "v.emb")


@pytest.fixture
def damaged(tmp_path):
    model = Word2Vec(DOCUMENTS, vector_size=8, epochs=1, workers=1)
    model.save(path := tmp_path / "m.emb")
    data = bytearray(path.read_bytes())
    data[data.index(model.wv.vectors[3].tobytes())] ^= 1
    path.write_bytes(data)
    return path


@pytest.mark.parametrize("mmap", ["r", "c"])
@pytest.mark.parametrize(
    "use",
    [
        lambda model, path: model.save(path),
        lambda model, path: model.wv.save(path),
        lambda model, path: model.wv.save(path, dtype="int8", limit=5),
        lambda model, path: model.wv.export(path, "glove"),
        lambda model, path: model.wv.save_word2vec_format(path),
        lambda model, path: model.wv.vectors_for_all(model.wv.index_to_key).save(path),
        lambda model, path: pickle.dumps(model),
        lambda model, path: pickle.dumps(model.wv),
        lambda model, path: (model.update(DOCUMENTS), model.save(path)),
        lambda model, path: (model.wv.add_vectors(["new"], np.ones((1, 8))), model.wv.save(path)),
        lambda model, path: Word2Vec(DOCUMENTS, vector_size=8, pretrained=model.wv).save(path),
    ],
)
def test_damage_in_a_mapped_file_is_never_passed_on(damaged, mmap, use):
    model = load(damaged, mmap)
    with pytest.raises(FormatError, match="m.emb is damaged"):
        use(model, damaged.with_name("new"))
    assert list(damaged.parent.iterdir()) == [damaged]


def test_an_edit_of_mapped_vectors_is_no_damage(tmp_path):
    Word2Vec(DOCUMENTS, vector_size=8, epochs=1, workers=1).wv.save(path := tmp_path / "v.emb")
    (vectors := KeyedVectors.load(path, "c")).vectors[0] = 7
    vectors.save(path)
    assert load(path).vectors[0, 0] == 7
