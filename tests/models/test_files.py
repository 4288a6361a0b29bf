"""Saving, loading, copying and growing models, and inferring with them."""

import copy
import gzip
import multiprocessing
import os
import pickle
import signal
from pathlib import Path

import numpy as np
import pytest

from embeddings import Doc2Vec, FastText, KeyedVectors, TaggedDocument, Word2Vec, load
from embeddings.errors import EmbeddingsWarning, FileError, FormatError, InputError, SettingError
from tests.interop.samples import (
    SETTINGS,
    TOPICS,
    VARIANTS,
    assert_same_model,
    corpus_for,
    knows_the_topics,
    sentences,
    tables,
    train_on,
    trained,
)

STORED = Path(__file__).parents[1] / "data" / "format1"
DOCUMENT_MODELS = ["dbow", "dm-concat"]


@pytest.mark.parametrize("mmap", [None, "r"])
@pytest.mark.parametrize("variant", VARIANTS)
def test_a_loaded_model_trains_on_as_the_saved_one_would(tmp_path, variant, mmap):
    model, path = trained(variant), tmp_path / "m.emb"
    model.save(path)
    stored, loaded = path.read_bytes(), load(path, mmap=mmap)
    assert type(loaded) is type(model) and loaded.history == model.history
    assert all(isinstance(table, np.memmap) == bool(mmap) for table in tables(loaded).values())
    for each in (model, loaded):
        each.build_vocab(corpus_for(each, [["kiwi", "apple"]], 90), update=True)
        train_on(each)
    assert_same_model(model, loaded)
    assert path.read_bytes() == stored


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
@pytest.mark.parametrize("variant", ["cbow-hs", "dm-concat", "fasttext"])
def test_a_copy_of_a_mapped_model_is_whole_and_independent(tmp_path, variant, clone):
    trained(variant).save(tmp_path / "m.emb")
    model = load(tmp_path / "m.emb", mmap="r")
    copied = clone(model)
    assert_same_model(model, copied)
    train_on(copied)
    assert_same_model(model, trained(variant))
    assert not np.array_equal(model.wv.vectors, copied.wv.vectors)


def test_a_mapped_model_can_be_saved_over_its_own_file(tmp_path):
    trained("fasttext").save(tmp_path / "m.emb")
    load(tmp_path / "m.emb", mmap="r").save(tmp_path / "m.emb")
    assert_same_model(load(tmp_path / "m.emb"), trained("fasttext"))


def test_a_model_is_compressed_as_its_name_says(tmp_path):
    model, path = trained("skipgram"), tmp_path / "m.emb.gz"
    model.save(path)
    assert_same_model(Word2Vec.load(path), model)
    np.testing.assert_array_equal(KeyedVectors.load(path).vectors, model.wv.vectors)
    with pytest.raises(SettingError, match="cannot be mapped"):
        Word2Vec.load(path, mmap="r")
    path.write_bytes(gzip.compress(gzip.decompress(path.read_bytes())[:-100]))
    with pytest.raises(FormatError, match=r"m\.emb\.gz is damaged"):
        load(path)


def test_the_official_safetensors_reader_opens_a_model(tmp_path):
    model = trained("dm-concat")
    model.save(tmp_path / "m.emb")
    stored = pytest.importorskip("safetensors.numpy").load_file(tmp_path / "m.emb")
    for name, table in tables(model).items():
        np.testing.assert_array_equal(stored[name], table)


@pytest.mark.parametrize(
    ("name", "kind"), [("word2vec", Word2Vec), ("doc2vec", Doc2Vec), ("fasttext", FastText)]
)
def test_models_of_format_1_still_open_and_train(name, kind):
    model = load(STORED / f"{name}.emb")
    assert type(model) is kind and len(model.wv) == 18 and model.history[-1]["epoch"] == 3
    assert knows_the_topics(model)
    if kind is Word2Vec:
        assert model.pipeline("Apple, PEAR!") == ["apple", "pear"]
        on_topic, mixed = model.score([["apple", "pear"], ["apple", "saw"]])
        assert on_topic > mixed
    if kind is Doc2Vec:
        assert [found[0][0] for found in model.nearest_labels(sentences(3, seed=1))] == [0, "tools", 2]
    if kind is FastText:
        assert model.wv.most_similar("hammers")[0][0] in TOPICS[1]
    train_on(model, corpus_for(model, sentences(1)))
    assert knows_the_topics(model) and model.history[-1]["run"] == 2


@pytest.mark.parametrize("variant", DOCUMENT_MODELS)
def test_new_words_and_documents_grow_both_tables(variant):
    model = trained(variant)
    before, more = tables(trained(variant)), [TaggedDocument(["kiwi", "apple", "pear"] * 9, ["new"])]
    with pytest.raises(InputError, match="update=True"):
        train_on(model, more)
    model.build_vocab(more, update=True)
    for name, table in tables(model).items():
        np.testing.assert_array_equal(table[:-1], before[name], name)
    start = model.dv["new"].copy()
    train_on(model, more, epochs=20)
    np.testing.assert_array_equal(model.dv.vectors[:-1], before["dv.vectors"])
    assert (model.dv["new"] != start).all() and model.nearest_labels([more[0].words])[0][0][0] == "new"
    if not model.dm:  # in DM the context gives the topic away, so the documents do not learn it
        assert model.dv.most_similar("new")[0][0] % 3 == 0


@pytest.mark.parametrize("variant", DOCUMENT_MODELS)
def test_a_text_gets_the_same_vector_in_any_batch(variant):
    model, texts = trained(variant), sentences(1000, seed=1)  # enough for several workers
    model.workers = 2
    together = model.infer_vectors(texts, epochs=2)
    np.testing.assert_array_equal(model.infer_vectors(iter(texts[::-1]), epochs=2)[::-1], together)
    for number in (0, 999):
        np.testing.assert_array_equal(model.infer_vector(texts[number], epochs=2), together[number])
    assert_same_model(model, trained(variant))


def test_a_text_gets_the_same_vector_in_another_process(tmp_path, monkeypatch):
    model, text = trained("dbow"), sentences(1, seed=1)[0]
    expected = model.infer_vector(text)
    monkeypatch.setenv("PYTHONHASHSEED", "123")
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(model.infer_vector, [text]).get(120), expected)


@pytest.mark.parametrize("variant", DOCUMENT_MODELS)
def test_a_text_with_no_known_word_gets_zeros_and_a_warning(variant):
    with pytest.warns(EmbeddingsWarning, match="2 of 3 documents"):
        vectors = trained(variant).infer_vectors([["unseen"], ["apple"], []])
    assert vectors.any(axis=1).tolist() == [False, True, False]


def test_subsampling_never_blanks_a_short_text():
    model = Doc2Vec(corpus_for(Doc2Vec()), **SETTINGS)
    model.sample = 1e-12
    assert model.infer_vector(["apple"]).any()


def test_a_failed_save_leaves_the_good_file_whole(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    good, path = trained("skipgram"), tmp_path / "m.emb"
    good.save(path)
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(FileError, match="No space"):
        trained("dbow").save(path)
    assert_same_model(load(path), good)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_killed_save_leaves_the_good_file_whole(tmp_path):
    def die_while_saving():
        os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)
        other.save(path)

    good, other, path = trained("skipgram"), trained("dbow"), tmp_path / "m.emb"
    good.save(path)
    child = multiprocessing.get_context("fork").Process(target=die_while_saving)
    child.start()
    child.join(60)
    assert child.exitcode == -signal.SIGKILL
    assert_same_model(load(path), good)


def test_a_file_cut_short_or_with_a_changed_byte_never_gives_wrong_numbers(tmp_path):
    model, path = trained("dm-concat"), tmp_path / "m.emb"
    model.save(path)
    whole, noticed = path.read_bytes(), []
    for place in range(0, len(whole), 211):
        path.write_bytes(whole[:place])
        for mmap in (None, "r"):
            with pytest.raises(FormatError, match="damaged"):
                Doc2Vec.load(path, mmap)
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        try:
            assert_same_model(Doc2Vec.load(path), model)  # the byte was padding
        except FormatError:
            noticed.append(place)
    assert len(noticed) > 0.9 * len(whole) / 211


@pytest.mark.parametrize("protocol", [2, pickle.HIGHEST_PROTOCOL])
@pytest.mark.parametrize("read", [load, Word2Vec.load, KeyedVectors.load, KeyedVectors.load_word2vec_format])
def test_a_pickle_is_never_opened(tmp_path, read, protocol):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "opened"),)

    (tmp_path / "m.model").write_bytes(pickle.dumps(MakesFolder(), protocol))
    with pytest.raises(FormatError, match="from_gensim"):
        read(tmp_path / "m.model")
    assert not (tmp_path / "opened").exists()


def test_a_file_of_another_kind_is_named(tmp_path):
    trained("dbow").save(tmp_path / "m.emb")
    with pytest.raises(FormatError, match="holds a Doc2Vec"):
        Word2Vec.load(tmp_path / "m.emb")
    with pytest.raises(AttributeError, match=r"Doc2Vec\.load\(path\)"):
        Doc2Vec().load(tmp_path / "m.emb")
