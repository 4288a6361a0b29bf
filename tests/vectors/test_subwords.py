import functools
import pickle

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from embeddings import FastTextKeyedVectors, load
from embeddings.errors import EmbeddingsWarning, FormatError, SettingError, StateError
from tests.vectors.samples import subword_vectors


def reference_rows(word, min_n, max_n, bucket):
    def step(state, byte):
        return (state ^ (byte if byte < 128 else byte + 0xFFFFFF00)) * 16777619 % 2**32

    text = "" if word == "</s>" else f"<{word}>"  # fastText gives the end of a sentence no n-grams
    spans = [
        (a, a + n) for a in range(len(text)) for n in range(max(min_n, 1), max_n + 1) if a + n <= len(text)
    ]
    grams = [text[a:b] for a, b in spans if (a, b) not in ((0, 1), (len(text) - 1, len(text)))]
    return [functools.reduce(step, gram.encode(), 2166136261) % bucket for gram in grams]


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.text(max_size=9), max_size=4), st.integers(0, 4), st.integers(0, 6), st.integers(1, 2**31 - 1)
)
@example(["</s>", "s"], 1, 3, 97)
def test_hashing_agrees_with_a_plain_reference(words, min_n, max_n, bucket):
    vectors = FastTextKeyedVectors(4, min_n, max_n, bucket)
    vectors.index_to_key = words
    found = [rows.tolist() for rows in vectors.buckets_word]
    assert found == [reference_rows(word, min_n, max_n, bucket) for word in words]


def test_vectors_are_means_of_their_parts():
    vectors = subword_vectors()
    ngrams = vectors.vectors_ngrams
    parts = np.vstack([vectors.vectors_vocab[2], ngrams[reference_rows("日本語", 2, 4, 97)]])
    np.testing.assert_allclose(vectors["日本語"], parts.mean(axis=0), atol=1e-7)
    np.testing.assert_allclose(
        vectors["nuit"], ngrams[reference_rows("nuit", 2, 4, 97)].mean(axis=0), atol=1e-7
    )
    np.testing.assert_array_equal(vectors["</s>"], vectors.vectors_vocab[3])
    assert vectors.buckets_word[0].tolist() == reference_rows("night", 2, 4, 97)


def test_strided_and_wider_tables_compose_alike():
    vectors = subword_vectors()
    expected = vectors.vectors
    for change in (lambda table: np.pad(table, ((0, 0), (0, 8)))[:, :8], np.float64):
        vectors.vectors_vocab, vectors.vectors_ngrams = (
            change(vectors.vectors_vocab),
            change(vectors.vectors_ngrams),
        )
        vectors.adjust_vectors()
        np.testing.assert_array_equal(vectors.vectors, expected)


def test_unseen_words_work_in_every_query():
    vectors = subword_vectors()
    assert "nights" in vectors and "nights" not in vectors.key_to_index
    assert vectors.most_similar("nights")[0][0] == "night"
    assert vectors.search(["nights"], topn=1)[0].tolist() == [[0]]
    assert vectors.rank("nights", "night") == 1
    assert vectors.pair_similarities(["nights"], ["night"])[0] == pytest.approx(
        vectors.similarity("nights", "night")
    )


def test_without_buckets_an_unseen_word_is_unknown():
    vectors = subword_vectors(bucket=0)
    assert "nights" not in vectors
    with pytest.raises(KeyError):
        vectors["nights"]


def test_a_word_too_short_for_any_ngram_warns():
    with pytest.warns(EmbeddingsWarning, match="too short"):
        assert not subword_vectors(min_n=4)["a"].any()


def test_an_assigned_vector_survives_composing_again():
    vectors = subword_vectors()
    vectors[["night", "day"]] = np.ones((2, 8))
    vectors.adjust_vectors()
    np.testing.assert_allclose(vectors[["night", "day"]], 1, atol=1e-6)


def test_too_few_buckets_never_reach_the_kernel():
    vectors = subword_vectors()
    vectors.vectors_ngrams = vectors.vectors_ngrams[:5]
    with pytest.raises(StateError, match="vectors_ngrams"):
        vectors["nights"]


@pytest.mark.parametrize("how", ["pickle", "save", "small", "align"])
def test_vectors_whose_ngrams_were_dropped_go_on_without_them(how, tmp_path):
    vectors, path = subword_vectors([f"w{n}" for n in range(20)], bucket=5000), tmp_path / "v.emb"
    vectors.vectors_ngrams = None
    if how in ("save", "small"):
        vectors.save(path, dtype="float16" if how == "small" else None)
    else:
        path.write_bytes(pickle.dumps(vectors.align(vectors) if how == "align" else vectors))
    loaded = load(path) if how in ("save", "small") else pickle.loads(path.read_bytes())
    assert path.stat().st_size < 10_000
    np.testing.assert_allclose(loaded.vectors, vectors.vectors, atol=1e-3)
    with pytest.raises(StateError, match="vectors_ngrams"):
        loaded["unseen"]


def test_max_n_has_a_limit_however_it_is_set(tmp_path):
    assert subword_vectors(max_n=100)["x" * 200].any()
    with pytest.raises(SettingError, match="max_n must be a whole number from 0 to 100, not 101"):
        subword_vectors(max_n=101)
    (vectors := subword_vectors()).max_n = 10**9
    with pytest.raises(SettingError, match="max_n must be"):
        vectors["unseen"]
    vectors.save(tmp_path / "v.emb")
    with pytest.raises(FormatError, match="max_n must be .* to 100"):
        load(tmp_path / "v.emb")


def test_mapped_subwords_compose_unseen_words(tmp_path):
    vectors = subword_vectors()
    vectors.save(tmp_path / "v.emb")
    np.testing.assert_array_equal(load(tmp_path / "v.emb", mmap="r")["nights"], vectors["nights"])
