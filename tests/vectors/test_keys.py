"""What a caller's key means, in every call."""

import numpy as np
import pytest

from embeddings import Corpus, Doc2Vec, TaggedDocument, Word2Vec
from embeddings.errors import InputError
from tests.vectors.samples import vectors_of

WORDS = [first + last for first in "abcdef" for last in "uvwxyz"]


def vectors(keys):
    return vectors_of(keys, np.random.default_rng(0).normal(size=(len(keys), 3)))


@pytest.mark.parametrize(
    ("keys", "asked"),
    [
        (["7", "3", "0", "1", "12"], 1),
        (["7", "3", "0", "1", "</s>"], np.int64(1)),
        (["85123A", "SHIP", "71053", "1", "22B"], 1),
        ([7, 3, 0, 1, 12], "1"),
        (["a", "b", 0, 1, "c"], "1"),
    ],
)
def test_an_id_finds_its_own_row_in_either_type(keys, asked):
    wv = vectors(keys)
    assert asked in wv and wv.get_index(asked) == 3
    assert 2 not in wv and "2" not in wv
    np.testing.assert_array_equal(wv[[asked]], wv.vectors[3:4])
    assert wv.most_similar(asked) == wv.most_similar(keys[3])
    assert [key for key, _ in wv.most_similar(keys[0], allowed=[asked, keys[0]])] == [keys[3]]
    assert 3 not in wv.search([keys[0]], exclude=[asked, keys[1]])[0]
    assert 3 not in wv.to_device("cpu").search([asked])[0]
    assert wv.vectors_for_all([asked, keys[3], 2]).index_to_key == [keys[3]]
    wv[asked] = [1, 2, 3]
    assert len(wv) == 5 and wv.vectors[3].tolist() == [1, 2, 3]


def test_among_words_an_integer_is_a_row_as_in_gensim():
    wv = vectors([*WORDS, "1", "2010"])
    np.testing.assert_array_equal([wv[row] for row in range(len(wv))], wv.vectors)
    assert wv.get_index("1") == 36
    with pytest.raises(InputError, match=r"Write '1' for the key, or index_to_key\[1\]"):
        wv.most_similar("au", exclude=["av", 1])


def test_where_it_could_be_either_it_is_refused():
    wv = vectors(["tea", "milk", "jam", "1", "500"])
    with pytest.raises(InputError, match="the key '1' or row 1"):
        wv[1]
    assert 2 not in wv and wv.get_index(500) == 4
    assert wv.most_similar("tea", allowed=[1])[0][0] == "1"


def test_tags_that_spell_integers_are_ids_too():
    model = Doc2Vec([TaggedDocument(WORDS, [tag]) for tag in "3120"], vector_size=4, min_count=1, epochs=1)
    np.testing.assert_array_equal(model.dv[0], model.dv["0"])
    np.testing.assert_array_equal(model[3], model.dv["3"])


def test_a_word_is_found_as_it_was_typed():
    typed = ["น้ำ", "don’t", "ﬁne", "cafe\u0301"]
    wv = Word2Vec(Corpus.from_texts([" ".join(typed)] * 5), vector_size=4, epochs=1).wv
    assert not set(typed) & set(wv.index_to_key)
    assert sorted(map(wv.get_index, typed)) == [0, 1, 2, 3]
    assert len(wv.most_similar(typed[0], exclude=typed[1:2])) == 2
    assert "Don’t" not in wv
