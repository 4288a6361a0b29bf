"""Vectors read text as their keys were made, wherever they go."""

import copy
import pickle

import numpy as np
import pytest

from embeddings import (
    Corpus,
    Doc2Vec,
    FastText,
    KeyedVectors,
    Pipeline,
    from_gensim,
    load,
    save_facebook_model,
    to_gensim,
)
from embeddings.errors import FormatError, InputError, StateError, WrongTypeError
from embeddings.text import Lowercase, Normalize, Stem, StopWords, Whitespace
from tests.vectors.samples import random_vectors, vectors_of

TEXTS = ["Horses were galloping", "frying the onions, and the horses' riders"] * 5
MATCHES = [
    (["in", "apple", "Apple", "Paris"], "Apple in PARIS. In paris!", "Apple in Paris in Paris"),
    (["北京", "北", "是", "首都", "中国", "中国人"], "北京是中国的首都。中国人", "北京 是 中国 首都 中国人"),
    (["น้ำ", "กิน", "ข้าว"], "กินข้าวกินน้ำ", "กิน ข้าว กิน น้ำ"),
    (
        ["new", "york", "new_york", "bank_of_italy", "of"],
        "New York, new bank of Italy",
        "new_york new bank_of_italy",
    ),
    (["New_York", "York", "in"], "in New York in York", "in New_York in York"),
    (
        ["e-mail", "mail", "c++", "c", ",", "it’s"],
        "(E-mail) c++ , c, it's mail-c",
        "e-mail c++ c it’s mail c",
    ),
    (["sku-1", "sku-12", "17"], "sku-12 17 sku-1", "sku-12 17 sku-1"),
]


def vectors(keys):
    return vectors_of(keys, random_vectors(len(keys)).vectors)


@pytest.fixture(scope="module")
def stemmed():
    pytest.importorskip("Stemmer")
    corpus = Corpus.from_texts(TEXTS, pipeline=Pipeline().then(Stem()))
    return FastText(corpus, vector_size=4, bucket=20, epochs=1, workers=1)


@pytest.mark.parametrize(("keys", "text", "found"), MATCHES)
def test_without_a_pipeline_the_keys_decide(keys, text, found):
    wv = vectors(keys)
    np.testing.assert_allclose(wv.embed([text], "mean")[0], wv[found.split()].mean(axis=0), atol=1e-6)


def test_a_model_of_segmented_text_cuts_a_raw_one():
    model = FastText(Corpus.from_texts(["北京 是 中国 的 首都"] * 5), vector_size=4, bucket=20, epochs=1)
    np.testing.assert_array_equal(model.embed(["北京是中国的首都"]), model.embed(["北京 是 中国 的 首都"]))


def test_the_pipeline_goes_with_every_copy(stemmed, tmp_path):
    wv = stemmed.wv
    stemmed.save(tmp_path / "model")
    wv.save(tmp_path / "small", dtype="int8")
    copies = [wv, copy.deepcopy(wv), pickle.loads(pickle.dumps(wv)), wv.align(wv)]
    copies += [
        wv.vectors_for_all(wv.index_to_key),
        KeyedVectors.load(tmp_path / "model"),
        load(tmp_path / "small"),
    ]
    for each in copies:
        np.testing.assert_allclose(each.embed(TEXTS), stemmed.embed(TEXTS), atol=0.05)


def test_the_pipeline_comes_back_from_gensim(stemmed):
    pytest.importorskip("gensim")
    assert (
        from_gensim(to_gensim(stemmed)).pipeline
        == from_gensim(to_gensim(stemmed.wv)).pipeline
        == stemmed.pipeline
    )


@pytest.mark.parametrize("name", ["v.txt", "v.bin.gz", "fasttext"])
def test_a_pipeline_that_keys_cannot_show_lies_beside_an_export(stemmed, tmp_path, name):
    path, expected = tmp_path / name, stemmed.embed(TEXTS, "mean")
    save_facebook_model(stemmed, path) if name == "fasttext" else stemmed.wv.export(path)
    np.testing.assert_allclose(load(path).embed(TEXTS, "mean"), expected, atol=1e-6)
    random_vectors().export(path, "word2vec")
    assert load(path).pipeline is None
    (tmp_path / f"{name}.pipeline.json").write_text("[")
    with pytest.raises(FormatError, match="delete it"):
        load(path)


def assert_model2vec_embeds_alike(wv, texts, folder):
    model2vec = pytest.importorskip("model2vec")
    wv.export(folder, "model2vec")
    encoded = model2vec.StaticModel.from_pretrained(folder).encode(texts)
    np.testing.assert_allclose(encoded, wv.embed(texts), atol=1e-4)


@pytest.mark.parametrize(("keys", "text", "_"), MATCHES)
def test_model2vec_matches_keys_as_embed_does(keys, text, _, tmp_path):
    assert_model2vec_embeds_alike(vectors([*keys, "unused"]), [text], tmp_path)


@pytest.mark.parametrize(
    "steps", [None, [Normalize("NFC")], [Whitespace()], [Normalize(), Lowercase(turkish=True), StopWords()]]
)
def test_model2vec_tokenizes_and_weights_as_the_pipeline_does(steps, tmp_path):
    texts = [
        "Don’t co\u00adoperate: the ﬁne ＡＢＣ, 1,000.5 U.S. e-mail snake_case l'objectif 'apple' dogs'",
        'ΟΔΟΣ İstanbul ISPARTA می\u200cخواهم क्\u200dषमा हिन्दी צה"ל col·lecció 👍🏽 👩\u200d💻 🇫🇷 the the',
        "北京 是 首都 コンピューター น้ำ",
    ]
    pipeline = Pipeline(steps)
    wv = Doc2Vec(Corpus.from_texts(texts, pipeline=pipeline), vector_size=8, min_count=1, epochs=1).wv
    assert_model2vec_embeds_alike(wv, [*texts, *" ".join(texts).split()], tmp_path)


def test_what_model2vec_cannot_do_is_refused(stemmed, tmp_path):
    for wv, cause in ((stemmed.wv, "n-grams"), (stemmed.wv.vectors_for_all(["hors"]), "Stem")):
        with pytest.raises(InputError, match=cause):
            wv.export(tmp_path / "folder", "model2vec")
    assert not list(tmp_path.iterdir())


def test_random_word_vectors_are_readable_and_never_served(tmp_path):
    model = Doc2Vec(Corpus.from_texts(TEXTS), dm=0, vector_size=4, epochs=1)
    model.save(tmp_path / "model")
    words = model.wv
    copies = [words, pickle.loads(pickle.dumps(words)), words.vectors_for_all(["horses", "the"])]
    copies += [KeyedVectors.load(tmp_path / "model"), from_gensim(to_gensim(model)).wv]
    for wv in copies:
        np.testing.assert_array_equal(wv["horses"], words.vectors[words.get_index("horses")])
        for call, *arguments in (
            (wv.most_similar, "horses"),
            (wv.similarity, "horses", "the"),
            (wv.search, ["horses"]),
            (wv.doesnt_match, ["horses", "the"]),
            (wv.pair_similarities, ["horses"], ["the"]),
            (wv.embed, TEXTS),
            (wv.align, wv),
            (wv.export, tmp_path / "v.txt"),
            (wv.save, tmp_path / "v.emb"),
        ):
            with pytest.raises(StateError, match="dbow_words=1"):
                call(*arguments)


def test_gensims_own_dbow_words_are_marked_too():
    models = pytest.importorskip("gensim.models")
    documents = [models.doc2vec.TaggedDocument(text.split(), [0]) for text in TEXTS]
    with pytest.raises(StateError, match="dbow_words=1"):
        from_gensim(models.Doc2Vec(documents, dm=0, vector_size=4, epochs=1)).wv.most_similar("the")


def test_a_programs_own_attributes_are_saved_or_refused(tmp_path):
    wv = random_vectors()
    wv.labels, wv.hook = {"w1": (1, 2)}, print
    with pytest.raises(WrongTypeError, match="ignore"):
        wv.save(tmp_path / "v")
    wv.save(tmp_path / "v", ignore=["hook"], dtype="int8")
    loaded = load(tmp_path / "v")
    assert loaded.labels == wv.labels and not hasattr(loaded, "hook")


def test_damage_in_a_mapped_file_is_never_passed_on(tmp_path):
    (wv := random_vectors()).save(path := tmp_path / "v")
    path.write_bytes(path.read_bytes().replace(wv["w7"].tobytes(), wv["w8"].tobytes()))
    mapped = load(path, mmap="r")
    for call, argument in (
        (mapped.save, tmp_path / "again"),
        (mapped.export, tmp_path / "v.txt"),
        (mapped.vectors_for_all, ["w7"]),
        (mapped.align, wv),
        (pickle.dumps, mapped),
    ):
        with pytest.raises(FormatError, match="checksum"):
            call(argument)
