import pickle

import numpy as np
import pytest

from embeddings import EmbeddingsError, FastText, KeyedVectors, load
from tests.topics import topic_documents


def keyed(keys, table):
    vectors = KeyedVectors(table.shape[1])
    vectors.add_vectors(keys, table)
    return vectors


@pytest.fixture
def old():
    return keyed([f"w{n}" for n in range(60)], np.random.default_rng(0).normal(size=(60, 8)))


TURN = np.linalg.qr(np.random.default_rng(1).normal(size=(8, 8)))[0]


def test_a_rotation_is_undone_in_a_copy(old):
    keys = old.index_to_key[:9:-1]
    new = keyed([*keys, "only"], np.vstack([old[keys], np.ones(8)]) @ TURN)
    new.set_vecattr("only", "count", 7)
    before, turned = new.vectors.copy(), new.align(old)
    np.testing.assert_allclose(turned[keys], old[keys], atol=1e-5)
    np.testing.assert_allclose(turned["only"], 1, atol=1e-5)
    assert turned.get_vecattr("only", "count") == 7
    turned.add_vector("later", np.ones(8))
    turned.set_vecattr("only", "count", 8)
    assert np.array_equal(new.vectors, before) and "later" not in new.key_to_index
    assert new.get_vecattr("only", "count") == 7


def test_rows_set_aside_never_become_keys(old):
    new = KeyedVectors(8, count=70)
    for key in old.index_to_key:
        new.add_vector(key, old[key] @ TURN)
    assert list(new.align(old).key_to_index) == old.index_to_key


def test_anchors_choose_and_pair_the_keys(old):
    table = old.vectors @ TURN
    table[20:] = table[20:][::-1]
    steady = old.index_to_key[:20]
    np.testing.assert_allclose(
        keyed(old.index_to_key, table).align(old, steady)[steady], old[steady], atol=1e-5
    )
    numbered = keyed(list(range(60)), table).align(old, dict(enumerate(steady)))
    np.testing.assert_allclose(numbered.vectors[:20], old[steady], atol=1e-5)


@pytest.mark.parametrize("dtype", [None, "int8"])
def test_unseen_words_turn_too(dtype, tmp_path):
    FastText(topic_documents(60), vector_size=8, bucket=50000, workers=1).wv.save(tmp_path / "v", dtype=dtype)
    new = load(tmp_path / "v", mmap="r")
    turned = pickle.loads(pickle.dumps(new.align(keyed(new.index_to_key, new[new.index_to_key] @ TURN))))
    for word in ("unseen", new.index_to_key[3]):
        np.testing.assert_allclose(turned[word], new[word] @ TURN, atol=1e-3)
    new.save(tmp_path / "again")  # the original has not grown to all its n-grams
    assert (tmp_path / "again").stat().st_size == (tmp_path / "v").stat().st_size < 100_000


def test_what_cannot_be_aligned_is_named(old):
    for other, cause in (
        (keyed(old.index_to_key, old.vectors[:, :4]), "size 4"),
        (keyed(["x"], old.vectors[:1]), "0 have a vector"),
        (FastText(), "give its .wv"),
    ):
        with pytest.raises(EmbeddingsError, match=cause):
            old.align(other)


def test_too_few_real_anchors_are_refused(old):
    keys, (zeros, repeats) = old.index_to_key, (old.vectors.copy() for _ in range(2))
    zeros[3:20], repeats[3:20] = 0, repeats[0]
    for new, anchors in (
        (old, keys[:3]),
        (old, keys[:3] * 9),
        (old, [*keys[:3], *"abcdefghi"]),
        (keyed(keys, zeros), keys[:20]),
        (keyed(keys, repeats), keys[:20]),
    ):
        for one, other in ((new, old), (old, new)):
            with pytest.raises(EmbeddingsError, match="3 have a vector.*at least 8"):
                one.align(other, anchors)


def test_dictionaries_are_taken_as_published(old, tmp_path):
    pandas = pytest.importorskip("pandas")
    new = keyed([f"mot{n}" for n in range(60)], old.vectors @ TURN)
    pairs = [(f"mot{n}", f"w{n}") for n in range(45, 70)] + [("mot45", "absent")]
    (tmp_path / "spaces.txt").write_text("".join(f"{a} {b}\n" for a, b in pairs))
    (tmp_path / "tabs.txt").write_text("".join(f"{a}\t{b}\r\n" for a, b in [*pairs, ("a b", "c")]))
    several = {here: [there, "absent"] for here, there in pairs}
    files = str(tmp_path / "spaces.txt"), tmp_path / "tabs.txt"
    for anchors in (
        pairs,
        iter(pairs),
        dict(pairs),
        several,
        np.array(pairs),
        pandas.DataFrame(pairs),
        *files,
    ):
        np.testing.assert_allclose(new.align(old, anchors).vectors, old.vectors, atol=1e-4)
    (tmp_path / "scored.txt").write_text("mot1 w1\nmot2 w2 0.5\n")
    with pytest.raises(EmbeddingsError, match="line 2"):
        new.align(old, tmp_path / "scored.txt")
