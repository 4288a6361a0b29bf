"""What a TextEncoder learns, and how it reads a text. tests/contract has what it shares with other models."""

import copy
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from embeddings import Corpus, DenseModel, KeyedVectors, TextEncoder, TextVectorizer, Word2Vec, load
from embeddings.corpus import lexicon
from embeddings.errors import (
    BlankDocumentWarning,
    InputError,
    NothingLearnedWarning,
    SettingError,
    StateError,
)
from tests.search.samples import QUERIES, SMALL, TEXTS, words_of
from tests.topics import TOPICS, topic_documents

PAIRS = [(f"asking{topic}", text) for topic in range(TOPICS) for text in TEXTS[topic::TOPICS][:20]]
LONG_WORDS = ["photosynthesis", "magnetometer", "cartography", "xylophones", "bureaucracy", "quarantine"]


@pytest.fixture(scope="module")
def encoder():
    texts = [
        f"{text} {LONG_WORDS[number % TOPICS]} part{number % TOPICS}777" for number, text in enumerate(TEXTS)
    ]
    return TextEncoder(texts, **SMALL)


def topics_found(encoder, queries):
    return ((encoder.embed(queries) @ encoder.embed(TEXTS).T).argmax(axis=1) % TOPICS).tolist()


def test_a_query_finds_its_topic_in_texts_that_have_none_of_its_words():
    encoder = TextEncoder(TEXTS, epochs=30, **SMALL)
    queries, texts = (
        [" ".join(words_of(topic)[part]) for topic in range(TOPICS)] for part in (slice(3), slice(3, 9))
    )
    cosines = encoder.embed(queries) @ encoder.embed(texts).T
    assert cosines.diagonal().min() > 0.2 + cosines[~np.eye(TOPICS, dtype=bool)].max()
    assert encoder.history[-1]["loss"] < encoder.history[0]["loss"]


def test_a_text_is_the_sum_of_its_words_at_length_one(encoder):
    first, second = words_of(0)[:2]
    expected = (1 + np.log(3)) * encoder.wv[first] + encoder.wv[second]
    texts = [f"{first.upper()}, {second} {first} {first}!", [first, first, second, first]]
    np.testing.assert_allclose(encoder.embed(texts), [expected / np.linalg.norm(expected)] * 2, atol=1e-6)


def test_a_vector_does_not_depend_on_its_batch_or_on_where_a_file_is_cut(encoder, tmp_path, monkeypatch):
    texts = [TEXTS[0], " ".join(TEXTS * 60), "magnetometers " + TEXTS[1], *TEXTS[:50]]
    (tmp_path / "texts.txt").write_text("\n".join(texts))
    alone = np.vstack([encoder.embed([text]) for text in texts])
    monkeypatch.setattr(lexicon, "LEXICON_LIMIT", 10)
    for together in (texts, Corpus(tmp_path / "texts.txt")):
        np.testing.assert_allclose(encoder.embed(together), alone, atol=1e-5)


@pytest.mark.timeout(60)
def test_words_that_are_remembered_between_calls_follow_the_vectors(encoder):
    vectors, texts = copy.deepcopy(encoder.wv), [*TEXTS * 8, "magnetometers"]
    expected = vectors.embed(texts)
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(vectors.embed, [texts] * 8):
            np.testing.assert_array_equal(found, expected)
    with pytest.warns(BlankDocumentWarning):
        assert not vectors.embed(texts, subwords=False)[-1].any()
    vectors.add_vectors(["magnetometers"], np.eye(1, 32))
    np.testing.assert_array_equal(vectors.embed(texts)[-1:], np.eye(1, 32))
    vectors.vectors[-1] *= 1e30
    np.testing.assert_allclose(vectors.embed(texts)[-1:], np.eye(1, 32), rtol=1e-6)
    for broken in (np.inf, np.nan):
        vectors.vectors[-1, 5] = broken
        with pytest.raises(StateError, match="'magnetometers' holds NaN or infinity"):
            vectors.embed(texts)


def test_an_unseen_word_counts_by_its_spelling(encoder):
    slips = ["photosynthetic", "magnetmoeter", "cartographers", "xylophone", "bureaucrats", "quarantined"]
    assert (encoder.embed(slips) @ encoder.embed(LONG_WORDS).T).diagonal().min() > 0.95
    with pytest.warns(BlankDocumentWarning, match="6 of 6"):
        encoder.embed(slips, subwords=False)


def test_a_word_like_no_other_and_another_id_give_zeros(encoder):
    with pytest.warns(BlankDocumentWarning, match="4 of 5"):
        vectors = encoder.embed(["zzzzqqqq", "part0778", "", "力", "part0777"])
    assert vectors.any(axis=1).tolist() == [False] * 4 + [True]


def test_texts_that_repeat_are_not_each_others_noise():
    with pytest.warns(NothingLearnedWarning):
        assert TextEncoder([TEXTS[0]] * 50, **SMALL).history[-1]["loss"] is None
    # As noise, a text's 99 copies would keep the loss above log(100).
    assert TextEncoder(TEXTS[:2] * 100, epochs=20, **SMALL).history[-1]["loss"] < 1


@pytest.mark.parametrize("way", ["with the corpus", "alone", "update", "file", "frame", "tokens"])
def test_pairs_teach_what_no_text_says(way, tmp_path):
    pairs, corpus, settings = iter(PAIRS), TEXTS, SMALL | {"epochs": 30}
    if way == "file":
        (pairs := tmp_path / "p.csv").write_text(
            "Answer;Question\n" + "".join(f"{a};{q}\n" for q, a in PAIRS)
        )
    elif way == "frame":
        frame = pytest.importorskip("pandas").DataFrame(PAIRS, columns=["question", "answer"])
        pairs = frame.assign(id=1)[["id", "answer", "question"]]
    elif way == "tokens":
        pairs, corpus = [([q], a.lower()[:-1].split()) for q, a in PAIRS], topic_documents(300, 12)
    if way == "update":
        (encoder := TextEncoder(corpus, **settings)).update([], pairs=pairs)
    else:
        encoder = TextEncoder(None if way == "alone" else corpus, pairs=pairs, **settings)
    assert topics_found(encoder, [f"asking{topic}" for topic in range(TOPICS)]) == list(range(TOPICS))
    encoder.update(corpus[:9], epochs=1)
    assert encoder.history[-1]["documents"] == 9


def test_the_corpus_chooses_what_is_not_given(caplog):
    caplog.set_level("INFO", "embeddings")
    short, long = (TextEncoder(topic_documents(20, length), alpha=0.5, **SMALL) for length in (8, 200))
    assert (short.epochs, short.temperature, long.epochs, long.temperature) == (3, 0.22, 10, 0.13)
    assert short.alpha == long.alpha == 0.5 and "alpha" not in short.automatic
    assert "For 20 texts of 160 words in all: epochs 3, temperature 0.22" in caplog.text


def test_every_word_of_a_long_document_and_every_blank_one_is_counted():
    documents = [[], [f"w{place}" for place in range(3000)], [], [], ["a", "b"], []]
    encoder = TextEncoder(**SMALL)
    encoder.build_vocab(documents)
    before = encoder.word_rows.copy()
    encoder.train(documents, epochs=1)
    assert (encoder.word_rows != before).any(axis=1).all()
    assert (encoder.history[0]["documents"], encoder.history[0]["words"]) == (6, 3002)


def test_replicas_give_the_same_bits_with_any_workers():
    documents, settings = topic_documents(1100, 6), {"reproducible": True, "replicas": 2, "rounds": 2}
    one, three = (TextEncoder(documents, vector_size=8, workers=count, **settings) for count in (1, 3))
    np.testing.assert_array_equal(one.wv.vectors, three.wv.vectors)


def test_held_out_texts_give_a_loss():
    scores = [
        entry["score"] for entry in TextEncoder(TEXTS, validation=QUERIES, validation_duty=1, **SMALL).history
    ]
    assert 0 < scores[-1] < scores[0]


def test_edited_added_and_sorted_vectors_are_trained_on(encoder):
    encoder, word = copy.deepcopy(encoder), words_of(0)[0]
    encoder.wv.vectors[encoder.wv.get_index(word)] = 1
    encoder.wv.add_vectors(["added"], np.full((1, 32), -1.0))
    encoder.wv.set_vecattr("added", "count", 10_000)
    encoder.wv.sort_by_descending_frequency()
    before = dict(zip(encoder.wv.index_to_key, encoder.wv.vectors.copy(), strict=True))
    encoder.train([*TEXTS, f"added {word}"], start_alpha=0.001)
    moves = {key: np.abs(encoder.wv[key] - vector).max() for key, vector in before.items()}
    assert max(moves.values()) < 0.05 and moves["added"] > 0 and moves[word] > 0


def test_pretrained_vectors_give_the_directions():
    start = Word2Vec(Corpus.from_texts(TEXTS), vector_size=32, workers=1).wv
    encoder = TextEncoder([*TEXTS, "brand new"], pretrained=start, freeze="pretrained", **SMALL)
    assert start.cosine_similarities(encoder.wv[words_of(0)[0]], start[words_of(0)[:1]]) == pytest.approx(
        [1], abs=1e-5
    )


@pytest.mark.parametrize(
    ("name", "how"), [("v.emb", {"dtype": "int8"}), ("v.emb", {"dtype": "float16"}), ("v.txt", None)]
)
def test_its_vectors_alone_embed_as_it_does(encoder, name, how, tmp_path):
    encoder.wv.save(tmp_path / name, **how) if how else encoder.wv.export(tmp_path / name)
    texts = [*QUERIES, "magnetometers"]
    assert type(vectors := load(tmp_path / name)) is KeyedVectors
    assert (vectors.embed(texts) * encoder.embed(texts)).sum(axis=1).min() > 0.999


def test_classifiers_take_it_and_notice_when_it_has_changed(encoder):
    pytest.importorskip("sklearn")
    labels = [number % TOPICS for number in range(len(TEXTS))]
    classifier = DenseModel.fit(TEXTS, labels, embeddings=encoder)
    assert classifier.predict(LONG_WORDS, embeddings=encoder).tolist() == list(range(TOPICS))
    np.testing.assert_array_equal(TextVectorizer(encoder).fit_transform(QUERIES), encoder.embed(QUERIES))
    trained = TextVectorizer(TextEncoder(**SMALL)).fit_transform(TEXTS)
    np.testing.assert_array_equal(trained, TextEncoder(TEXTS, **SMALL).embed(TEXTS))
    (changed := copy.deepcopy(encoder)).update(random.Random(0).sample(TEXTS, 50))
    with pytest.raises(InputError, match="other vectors"):
        classifier.predict(QUERIES, embeddings=changed)


class Client:
    submit = nthreads = asynchronous = None


@pytest.mark.parametrize(
    ("make", "error", "said"),
    [
        (lambda: TextEncoder(TEXTS, client=Client()), SettingError, "cannot train with client="),
        (lambda: TextEncoder(TEXTS, label_sample={"a": 1}), SettingError, "cannot train with label_sample="),
        (lambda: Word2Vec(pairs=PAIRS), SettingError, "use TextEncoder"),
        (lambda: TextEncoder(TEXTS, window=3), TypeError, "no argument 'window'"),
        (lambda: TextEncoder(TEXTS, pairs=["question", "answer"]), TypeError, "its item 0 is 'question'"),
        (lambda: TextEncoder([["a", "b"]], pairs=PAIRS), InputError, "The corpus is tokens"),
        (lambda: TextEncoder("posts.txt"), TypeError, r"Corpus\(path\)"),
    ],
)
def test_what_it_cannot_do_is_refused(make, error, said):
    with pytest.raises(error, match=said):
        make()


def test_model2vec_would_rank_otherwise_and_is_refused(encoder, tmp_path):
    with pytest.raises(InputError, match="would rank texts otherwise"):
        encoder.wv.export(tmp_path / "folder", "model2vec")
    assert not any(tmp_path.iterdir())
