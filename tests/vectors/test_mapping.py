import copy
import pickle
from pathlib import Path

import numpy as np
import pytest

from embeddings import KeyedVectors, Phrases, Word2Vec, load
from embeddings.errors import (
    DivergenceError,
    FormatError,
    InputError,
    RenamedError,
    StateError,
    UnknownKeyError,
    WrongTypeError,
)
from tests.vectors.samples import assert_same, random_vectors, royal_vectors, vectors_of

STORED = Path(__file__).parent.parent / "data" / "format1"


def test_an_integer_is_a_position_only_among_string_keys():
    words, ids = royal_vectors(), vectors_of([7, 0], [[1, 0], [0, 1]])
    assert words.get_index(np.int64(1)) == 1 and 6 not in words and -1 not in words
    assert ids.get_index(0) == 1
    with pytest.raises(KeyError):
        ids[1]
    words[99] = [1, 1, 1]
    assert 1 not in words


def test_a_looked_up_vector_cannot_be_changed_by_accident():
    vectors = royal_vectors()
    with pytest.raises(ValueError, match="read-only"):
        vectors["king"][0] = 5
    vectors.vectors[0, 0] = 5
    assert vectors[["king", "man"]][0, 0] == 5


@pytest.mark.parametrize(("typed", "meant"), [("qeuen", "queen"), ("King", "king"), ("aple", "apple")])
def test_an_unknown_word_suggests_near_spellings(typed, meant):
    with pytest.raises(UnknownKeyError, match=f"Did you mean '{meant}'") as caught:
        royal_vectors().most_similar(typed)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


@pytest.mark.parametrize(("old", "new"), [("vocab", "key_to_index"), ("index2word", "index_to_key")])
def test_gensim_3_names_give_the_new_one(old, new):
    with pytest.raises(RenamedError, match=new):
        getattr(royal_vectors(), old)


def test_known_keys_change_only_on_request():
    vectors = vectors_of(["a"], [[1, 1]])
    vectors.add_vectors(["a", "b", "b"], [[2, 2], [3, 3], [4, 4]], extras={"count": [5, 6, 7]})
    assert vectors.vectors.tolist() == [[1, 1], [3, 3]] and vectors.expandos["count"].tolist() == [0, 6]
    vectors[["a", "c"]] = [[8, 8], [9, 9]]
    assert vectors.vectors.tolist() == [[8, 8], [3, 3], [9, 9]] and vectors.get_vecattr("c", "count") == 0


@pytest.mark.parametrize(
    ("keys", "weights", "error"),
    [
        (["x"], [[1, 2]], InputError),
        (["x", "y"], [[1, 2, 3]], InputError),
        (["x"], [[1, np.nan, 3]], InputError),
        ([1.5], [[1, 2, 3]], WrongTypeError),
    ],
)
def test_a_refused_addition_changes_nothing(keys, weights, error):
    vectors = royal_vectors()
    with pytest.raises(error):
        vectors.add_vectors(keys, weights)
    assert_same(vectors, royal_vectors())


def test_adding_one_key_at_a_time_rarely_copies_the_table():
    vectors, copies = KeyedVectors(4), 0
    for key in range(2000):
        before = vectors.vectors
        assert vectors.add_vector(key, np.full(4, key)) == key
        copies += not np.shares_memory(before, vectors.vectors)
    assert copies < 50 and vectors.vectors[:, 0].tolist() == list(range(2000))


def test_vectors_that_share_a_table_never_grow_into_each_other():
    first, second = vectors_of(range(100), np.zeros((100, 2))), vectors_of(range(101), np.zeros((101, 2)))
    first.add_vector(100, [0, 0])  # which leaves spare room
    second.vectors = first.vectors
    first.add_vector("new", [1, 1])
    second.add_vector("new", [2, 2])
    assert (first["new"].tolist(), second["new"].tolist()) == ([1, 1], [2, 2])


def test_sorting_leaves_rows_that_are_set_aside_without_a_key():
    vectors = KeyedVectors(1, count=3)
    vectors.add_vectors(["a", "b"], [[1], [2]], {"count": [1, 2]})
    vectors.sort_by_descending_frequency()
    assert vectors.key_to_index == {"b": 0, "a": 1} and vectors.add_vector("c", [3]) == 2


def test_rows_set_aside_are_filled_first_and_never_listed(tmp_path):
    vectors = KeyedVectors(2, count=3)
    vectors.add_vector("a", [1, 0])
    vectors.add_vector("b", [-1, 0])
    assert len(vectors) == 3 and vectors.most_similar("a") == [("b", -1.0)]
    vectors.save(tmp_path / "v.emb")
    assert load(tmp_path / "v.emb").add_vector("c", [0, 1]) == 2


def test_attributes_widen_and_follow_a_sort():
    vectors = vectors_of(["a", "b"], [[1], [2]])
    vectors.set_vecattr("a", "count", 1)
    vectors.set_vecattr("b", "count", 2.5)
    vectors.set_vecattr("a", "note", "a long string")
    vectors.sort_by_descending_frequency()
    assert vectors.index_to_key == ["b", "a"] and vectors["b"] == 2
    assert (vectors.get_vecattr("b", "count"), vectors.get_vecattr("a", "note")) == (2.5, "a long string")


def test_a_table_of_the_wrong_length_is_refused():
    vectors = royal_vectors()
    vectors.vectors = vectors.vectors[:3]
    with pytest.raises(StateError, match="6 keys"):
        vectors.most_similar("king")


def test_diverged_vectors_refuse_queries_and_saves(tmp_path):
    model = Word2Vec(vector_size=8, alpha=1e6, sample=0, workers=1)
    model.build_vocab(texts := [["king", "queen", "man", "woman"]] * 50)
    with pytest.raises(DivergenceError):
        model.train(texts)
    vectors = model.wv
    for call in (vectors.most_similar, vectors.search, vectors.save, vectors.save_word2vec_format):
        with pytest.raises(DivergenceError):
            call("king" if call.__name__[1] != "a" else tmp_path / "v")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("mmap", [None, "r"])
def test_keys_vectors_and_attributes_survive_a_save(tmp_path, dtype, mmap):
    vectors = KeyedVectors(2, dtype=dtype)
    vectors.add_vectors(["new york", 5, "5", "\udc80"], np.arange(8).reshape(4, 2))
    vectors.set_vecattr(5, "seen", True)
    vectors.set_vecattr("5", "note", "five")
    vectors.save(tmp_path / "v.emb")
    loaded = KeyedVectors.load(tmp_path / "v.emb", mmap=mmap)
    assert_same(loaded, vectors)
    assert loaded.vectors.dtype == dtype and isinstance(loaded.vectors, np.memmap) == bool(mmap)
    assert loaded.get_vecattr(5, "seen") and loaded.get_vecattr("5", "note") == "five"


def test_changing_mapped_vectors_leaves_their_file_alone(tmp_path):
    royal_vectors().save(tmp_path / "v.emb")
    mapped = load(tmp_path / "v.emb", mmap="r")
    mapped["king"] = [0, 0, 1]
    assert mapped.most_similar("king")[0][0] == "apple"
    assert_same(load(tmp_path / "v.emb"), royal_vectors())


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_a_copy_is_independent(tmp_path, clone):
    random_vectors().save(tmp_path / "v.emb")
    original = load(tmp_path / "v.emb", mmap="r")
    twin = clone(original)
    assert twin.most_similar("w3") == original.most_similar("w3")
    twin["w3"], twin["new"] = np.ones(20), np.ones(20)
    assert_same(original, random_vectors())


def test_a_file_without_word_vectors_is_named(tmp_path):
    Phrases([["a", "b"]]).save(tmp_path / "p.emb")
    with pytest.raises(FormatError, match="p.emb holds a Phrases, which has no word vectors"):
        KeyedVectors.load(tmp_path / "p.emb")


def test_a_damaged_table_is_noticed(tmp_path):
    path = tmp_path / "v.emb"
    random_vectors().save(path)
    data = bytearray(path.read_bytes())
    data[-3000] ^= 1
    path.write_bytes(data)
    with pytest.raises(FormatError, match="damaged"):
        load(path)
    with pytest.raises(FormatError, match="damaged"):
        load(path, mmap="r", verify=True)


def test_files_of_format_1_still_open():
    words = load(STORED / "keyed-vectors.emb")
    assert_same(words, royal_vectors())
    assert words.get_vecattr("queen", "note") == "reigns"
    subwords = load(STORED / "subword-vectors.emb")
    assert subwords.most_similar("nights", topn=1)[0][0] == "night"
