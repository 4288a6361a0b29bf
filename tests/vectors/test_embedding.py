"""embed(), against its definition in NumPy."""

import itertools
import tracemalloc

import numpy as np
import pytest

from embeddings import (
    Corpus,
    Doc2Vec,
    EmbeddingsError,
    EmbeddingsWarning,
    FastText,
    KeyedVectors,
    Pipeline,
    TaggedDocument,
    Word2Vec,
    load,
)
from embeddings.corpus import lexicon, scanner
from embeddings.text import Lowercase, SplitSentences
from tests.contract.kinds import MODELS, SMALL, raw_corpus
from tests.released.samples import TEXTS
from tests.topics import share_of_neighbours_in_topic, topic_documents
from tests.vectors.samples import small_tables

pytestmark = pytest.mark.filterwarnings("ignore::embeddings.errors.BlankDocumentWarning")
WEIGHTINGS = pytest.mark.parametrize("weighting", ["mean", "sif"])
WORDS = [f"w{number}" for number in range(300)]


def vectors(words=WORDS, size=7, counted=True):
    random, wv = np.random.default_rng(0), KeyedVectors(size)
    counts = random.permutation(1 + 10**6 // np.arange(1, len(words) + 1))
    wv.add_vectors(words, 1 + random.normal(size=(len(words), size)), {"count": counts} if counted else None)
    return wv


def documents(count=200):
    random = np.random.default_rng(1)
    return [random.choice([*WORDS, "unseen"], random.integers(0, 40)).tolist() for _ in range(count)]


def reference(wv, lists, weighting, counts=None):
    counts = wv.expandos["count"] if counts is None else counts
    shares = counts / counts.sum()
    weights = 1e-3 / (1e-3 + shares) if weighting == "sif" else np.ones(len(wv))
    centre = np.average(wv.vectors, 0, shares * weights)
    result = np.zeros((len(lists), wv.vector_size))
    for row, words in zip(result, lists, strict=True):
        if known := [word for word in words if word in wv]:
            own = [weights[wv.key_to_index[word]] if word in wv.key_to_index else 1 for word in known]
            row += np.average(wv[known], 0, own)
            if weighting == "sif":
                row[:] = (row - centre) / np.linalg.norm(row - centre)
    return result


def assert_close(found, expected):
    assert found.dtype == np.float32 and found.flags.writeable and found.shape == np.shape(expected)
    np.testing.assert_allclose(found, expected, atol=1e-5)


@WEIGHTINGS
def test_every_form_of_input_gives_the_reference(weighting, tmp_path):
    wv, lists = vectors(), documents()
    texts = [" ".join(words).upper() + "." for words in lists]
    (tmp_path / "lines.txt").write_text("".join(f"{text}\n" for text in texts))
    Corpus.from_texts(texts).save(tmp_path / "saved")
    mixed = [text if number % 3 else lists[number] for number, text in enumerate(texts)]
    tagged = [TaggedDocument(words, [0]) for words in lists]
    corpora = Corpus(tmp_path / "lines.txt"), Corpus(tmp_path / "saved")
    for given in (lists, texts, iter(texts), map(tuple, lists), np.array(texts), mixed, tagged, *corpora):
        assert_close(wv.embed(given, weighting), reference(wv, lists, weighting))


@WEIGHTINGS
def test_a_vector_has_the_same_bits_however_the_stream_is_cut(weighting, monkeypatch):
    wv, texts = vectors(), [" ".join(words) for words in documents(60)]
    texts[7] *= 50
    alone = np.vstack([wv.embed([text], weighting) for text in texts])
    # At their real sizes these would take a million distinct words, and cut a long text even when alone.
    monkeypatch.setattr(scanner, "_BATCH_SIZE", 100)
    monkeypatch.setattr(lexicon, "LEXICON_LIMIT", 30)
    np.testing.assert_array_equal(wv.embed(texts, weighting), alone)


def test_blank_texts_keep_their_places_and_are_counted():
    pandas, wv = pytest.importorskip("pandas"), vectors()
    with pytest.warns(EmbeddingsWarning, match="6 of 8 documents") as caught:
        found = wv.embed([None, "w1", "", np.nan, [], ["w2"], pandas.NA, "unseen"])
    assert found.any(axis=1).nonzero()[0].tolist() == [1, 5] and caught[0].filename == __file__
    assert wv.embed([]).shape == (0, 7)


def test_a_generator_may_fill_one_list_again():
    def refilled(words):
        for words[:] in documents(20):
            yield words

    np.testing.assert_array_equal(vectors().embed(refilled([])), vectors().embed(documents(20)))


def test_without_counts_an_order_of_frequency_stands_in(tmp_path):
    random = np.random.default_rng(0)
    words = [*random.permutation(WORDS).tolist(), *(f"rarer{number}" for number in range(300))]
    wv = vectors(words, counted=False)
    wv.save_word2vec_format(tmp_path / "v.bin", binary=True)
    grown = load(tmp_path / "v.bin")
    for each in (wv, load(tmp_path / "v.bin")):
        assert_close(each.embed(documents()), reference(wv, documents(), "sif", 1 / np.arange(1, 601)))
    grown["late"] = np.ones(7)
    assert_close(grown.embed(documents()), reference(grown, documents(), "sif", 1 / np.arange(1, 602)))


@pytest.mark.parametrize(
    "words", [WORDS, sorted(WORDS), sorted(WORDS)[::-1], np.random.default_rng(0).permutation(WORDS).tolist()]
)
def test_any_other_order_weights_all_words_alike(words):
    wv = vectors(words, counted=False)
    wv.expandos["count"] = np.arange(300, 0, -1)  # as a file's are
    assert_close(wv.embed(documents()), reference(wv, documents(), "sif", np.ones(300)))


def test_a_subset_keeps_the_weights_in_any_order():
    wv = vectors()
    assert_close(wv.vectors_for_all(sorted(WORDS)).embed(documents()), wv.embed(documents()))


def test_a_large_vocabulary_is_centred_from_a_sample_of_its_rows():
    wv = vectors([f"w{number}" for number in range(100_000)], size=50)
    tracemalloc.start()
    found = (wv.embed([["w1"]]), tracemalloc.reset_peak(), wv.embed(documents(20)))[-1]
    peak, _ = tracemalloc.get_traced_memory()[1], tracemalloc.stop()
    assert peak < wv.vectors.nbytes / 4
    cosines = (found * reference(wv, documents(20), "sif")).sum(axis=1)
    assert cosines[found.any(axis=1)].min() > 0.98


def test_edits_in_place_show_at_once():
    wv = vectors()
    wv.embed(documents())
    wv.vectors[:100] *= 3
    wv.expandos["count"][:100] += 5000
    assert_close(wv.embed(documents()), reference(wv, documents(), "sif"))


def test_many_short_texts_are_embedded_in_small_batches():
    wv = vectors(size=50)
    once = wv.embed(texts := ["", *WORDS[:6]])
    wv.embed(texts * 8000)  # loads the kernels, unless an earlier test has
    tracemalloc.start()
    found = wv.embed(texts * 8000)
    peak, _ = tracemalloc.get_traced_memory()[1], tracemalloc.stop()
    assert peak < 2.5 * found.nbytes
    assert np.array_equal(found, np.tile(once, (8000, 1)))


def test_texts_are_embedded_before_the_input_ends():
    (wv := vectors()).vectors[3, 0] = np.nan
    texts = itertools.chain(["w3"], itertools.repeat("", 10**6))
    with pytest.raises(RuntimeError, match="'w3' holds NaN"):
        wv.embed(texts, "mean")
    assert next(texts, None) == ""


def test_integers_are_keys_and_never_positions():
    wv = vectors([5, 0, 9])
    assert_close(wv.embed(np.array([[0, 9], [1, 5]]), "mean"), [wv.vectors[1:].mean(0), wv.vectors[0]])
    assert not vectors().embed([[0, 1]]).any()
    assert_close(wv.embed(["5 9"]), wv.embed([[5, 9]]))
    assert_close(vectors(["5", "0", "9"]).embed([[5, 9]]), wv.embed([[5, 9]]))


@pytest.mark.parametrize(
    "texts, message",
    [
        ("w1 w2", r"write \[text\]"),
        ({"a": "w1"}, "not a dict"),
        (None, "not a NoneType"),
        (["w1", b"w2"], "Document 1 is bytes"),
        ([3, 4], r"write \[ids\]"),
        (["w1", ["w2"], ["w3", 1.5]], "Document 2: 1.5"),
    ],
)
def test_what_is_no_list_of_texts_is_refused(texts, message):
    with pytest.raises(TypeError, match=message) as caught:
        vectors().embed(texts)
    assert isinstance(caught.value, EmbeddingsError)


def test_what_cannot_embed_says_why():
    with pytest.raises(ValueError, match="'sif', 'mean'"):
        vectors().embed(["w1"], "tfidf")
    with pytest.raises(RuntimeError, match="Train the model"):
        Word2Vec().embed(["w1"])
    (wv := vectors()).vectors[3, 0] = np.nan
    with pytest.raises(RuntimeError, match="'w3' holds NaN"):
        wv.embed(["w3"], "mean")


@WEIGHTINGS
@pytest.mark.parametrize("kind", MODELS)
def test_every_model_embeds_through_its_pipeline_and_phrases(kind, weighting, tmp_path):
    model = MODELS[kind].make(raw_corpus())
    tokens = [model.pipeline(text) for text in TEXTS]
    found = model.embed(TEXTS, weighting)  # before anything has made the derived vectors
    assert any("_" in token for words in tokens for token in words)
    assert_close(found, reference(model.wv, tokens, weighting))
    model.save(tmp_path / "m.emb")
    np.testing.assert_array_equal(load(tmp_path / "m.emb", mmap="r").embed(tokens, weighting), found)


def test_sentences_add_up_to_their_document():
    model = Word2Vec(Corpus.from_texts(TEXTS, pipeline=Pipeline([SplitSentences(), Lowercase()])), **SMALL)
    texts = [f"{text}. Then {text}." for text in TEXTS[:5]]
    assert len(model.pipeline.sentences(texts[0])) > 1
    assert_close(model.embed(texts), reference(model.wv, list(map(model.pipeline, texts)), "sif"))


@WEIGHTINGS
def test_unseen_words_count_by_their_ngrams(weighting):
    model = FastText(documents(), bucket=50, min_n=4, **SMALL)
    lists = [["w1", "w1000", "never"], ["never"]]
    assert_close(model.embed(lists, weighting), reference(model.wv, lists, weighting))
    assert_close(
        model.embed([["w1", "x", 3]], weighting), model.embed([["w1"]], weighting)
    )  # these have none
    assert_close(model.embed(lists, weighting, subwords=False), model.embed([["w1"], []], weighting))


def test_doc2vec_infers_unless_a_weighting_is_named():
    model = Doc2Vec(raw_corpus(), dm=0, **SMALL)
    found = model.embed([*TEXTS[:5], None, model.pipeline(TEXTS[5])])
    np.testing.assert_array_equal(found, model.infer_vectors(Corpus.from_texts([*TEXTS[:5], "", TEXTS[5]])))
    with pytest.raises(RuntimeError, match="dbow_words=1"):
        model.embed(TEXTS, "sif")


def test_texts_find_their_planted_topic():
    model = Word2Vec(topic_documents(), sg=1, **SMALL)
    assert share_of_neighbours_in_topic(model.embed(topic_documents(120, 8, seed=1))) > 0.95


@pytest.mark.parametrize("dtype", ["float16", "int8"])
def test_small_vectors_stay_small(dtype, tmp_path):
    FastText(documents(), bucket=50, **SMALL).wv.save(tmp_path / "subwords", dtype=dtype)
    vectors().save(tmp_path / "plain", dtype=dtype)
    for name in ("plain", "subwords"):
        found = (wv := load(tmp_path / name, mmap="r")).embed(documents(20))
        assert small_tables(wv)["wv.vectors"] == dtype
        np.testing.assert_allclose(found, reference(wv, documents(20), "sif"), atol=1e-4)
