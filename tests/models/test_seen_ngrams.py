"""A subword model is stored without the n-grams that it never saw, and loses nothing by that."""

import copy
import io
import pickle
import threading

import numpy as np
import pytest
import safetensors.numpy

import embeddings
from benchmarks.hangs.subjects import bits
from embeddings import CallbackAny2Vec, FastText, FastTextKeyedVectors, KeyedVectors, load
from embeddings.errors import FormatError, NotEnoughMemoryError
from tests.interop.samples import SETTINGS, sentences
from tests.rewriting import rewrite

BUCKET = 40_000
WHOLE_BYTES = 4 * BUCKET * SETTINGS["vector_size"]
SMALL_BYTES = WHOLE_BYTES // 30
TEXT = sentences(12)
WORDS = ["apple", "apples", "неведомое", "x"]


def trained(**more):
    return FastText(TEXT, **SETTINGS | {"bucket": BUCKET, "seed": 9, "epochs": 2} | more)


def saved(value):
    value.save(out := io.BytesIO())
    return out.getvalue()


def assert_same(found, expected):
    """Queries come first, while the table is not yet made."""
    assert found[WORDS].tobytes() == expected[WORDS].tobytes()
    assert found.vectors_ngrams.tobytes() == expected.vectors_ngrams.tobytes()


@pytest.fixture
def without_whole_tables(monkeypatch):
    """Gives a function, after whose call there is too little memory to make one."""
    return lambda: monkeypatch.setattr("embeddings._system.available_memory", lambda: WHOLE_BYTES - 1)


@pytest.mark.parametrize(
    "more", [{}, {"reproducible": True, "replicas": 3, "rounds": 2}, {"freeze": "ngrams"}]
)
def test_files_and_pickles_are_small_and_give_every_bit_back(more):
    model = trained(**more)
    for value in (model, model.wv):
        stored, pickled = saved(value), pickle.dumps(value)
        assert max(len(stored), len(pickled)) < SMALL_BYTES
        for back in (load(io.BytesIO(stored)), pickle.loads(pickled)):
            assert len(pickle.dumps(back)) < SMALL_BYTES
            assert_same(getattr(back, "wv", back), model.wv)
            assert len(saved(back)) < SMALL_BYTES


@pytest.mark.parametrize("mmap", [None, "r"])
def test_loaded_vectors_are_used_and_stored_without_the_whole_table(mmap, tmp_path, without_whole_tables):
    (model := trained()).save(tmp_path / "m.emb")
    without_whole_tables()
    loaded = KeyedVectors.load(tmp_path / "m.emb", mmap)
    for each in (loaded, model.wv):
        each.add_vector("kiwi", np.ones(12))
        each.adjust_vectors()
    for each in (copy.copy(loaded), copy.deepcopy(loaded), load(io.BytesIO(saved(loaded)))):
        assert each.most_similar("apples") == model.wv.most_similar("apples")
        np.testing.assert_array_equal(each.vectors, model.wv.vectors)


@pytest.mark.parametrize("is_loaded", [False, True])
def test_a_users_edits_are_kept_to_the_bit(is_loaded):
    wv = load(io.BytesIO(saved(trained().wv))) if is_loaded else trained().wv
    shallow, table = copy.copy(wv), wv.vectors_ngrams
    table[0], table[-1, -1], table[7, 3] = 0, np.nan, np.nextafter(table[7, 3], 1)
    assert shallow.vectors_ngrams is table and len(saved(wv)) < SMALL_BYTES
    for back in (load(io.BytesIO(saved(wv))), copy.deepcopy(wv)):
        assert_same(back, wv)


@pytest.mark.parametrize("change", [lambda table: table * 2, lambda table: table.astype(np.float64)])
def test_a_table_that_mostly_differs_is_stored_whole_and_mapped(change, tmp_path):
    wv = trained().wv
    wv.vectors_ngrams = change(wv.vectors_ngrams)
    wv.save(tmp_path / "wv.emb")
    assert isinstance((back := load(tmp_path / "wv.emb", mmap="r")).vectors_ngrams, np.memmap)
    assert_same(back, wv)


def test_a_model_from_fasttexts_format_loses_nothing(tmp_path):
    embeddings.save_facebook_model(model := trained(), tmp_path / "m.bin")
    assert_same(load(io.BytesIO(saved(load(tmp_path / "m.bin")))).wv, model.wv)


def test_a_model_from_gensim_loses_nothing():
    theirs = pytest.importorskip("gensim.models").FastText(TEXT, **SETTINGS, bucket=BUCKET)
    back = load(io.BytesIO(saved(embeddings.from_gensim(theirs))))
    np.testing.assert_array_equal(back.wv.vectors_ngrams, theirs.wv.vectors_ngrams)


def test_a_model_that_was_stored_whole_shrinks_when_it_is_saved_again(monkeypatch):
    model = trained()
    with monkeypatch.context() as patch:  # as the first release stored it
        patch.setattr("embeddings.vectors.subword_storage.seen_parts", lambda *_: {})
        del vars(model.wv)["_generator"]
        stored = saved(model)
        vars(model)["pipeline"] = None  # which the model then held itself
        pickled = pickle.dumps(model)
    assert min(len(stored), len(pickled)) > WHOLE_BYTES
    for old in (load(io.BytesIO(stored)), pickle.loads(pickled)):
        assert len(saved(old.wv)) < SMALL_BYTES
        assert_same(load(io.BytesIO(saved(old))).wv, model.wv)


@pytest.mark.parametrize("drop", [delattr, lambda wv, name: setattr(wv, name, None)])
def test_vectors_whose_ngrams_were_dropped_still_pickle(drop):
    drop(wv := trained().wv, "vectors_ngrams")
    back = pickle.loads(pickle.dumps(wv))
    assert getattr(back, "vectors_ngrams", None) is None and (back["apple"] == wv["apple"]).all()


@pytest.mark.parametrize("size", [1, 2, 7, 12, 100])
def test_vectors_made_without_a_model_are_small_too(size):
    wv = FastTextKeyedVectors(size, 1, 4, WHOLE_BYTES // (4 * size))
    wv.resize_vectors(seed=4)
    assert len(saved(wv)) < SMALL_BYTES
    assert_same(load(io.BytesIO(saved(wv))), wv)


def test_a_checkpoint_is_small_and_resumes_to_the_same_bits(tmp_path):
    class Stop(CallbackAny2Vec):
        def on_epoch_end(self, model):
            if len(model.history) == 3:
                raise KeyError

    def run(**more):  # the first epoch stays the best
        return trained(epochs=5, patience=9, validation=lambda model: -len(model.history), **more)

    with pytest.raises(KeyError):
        run(checkpoint=tmp_path, checkpoint_every=1e-9, callbacks=[Stop()])
    assert any(name.startswith("best.") for name in safetensors.numpy.load_file(tmp_path / "checkpoint.emb"))
    assert (tmp_path / "checkpoint.emb").stat().st_size < 2 * SMALL_BYTES
    assert bits(resumed := run(checkpoint=tmp_path, resume=True)) == bits(run())
    assert len(saved(resumed)) < SMALL_BYTES


@pytest.mark.timeout(120)
def test_a_save_during_training_loads():
    model = trained()
    training = threading.Thread(target=model.train, args=[TEXT * 20], kwargs={"epochs": 50})
    training.start()
    files = [saved(model) for _ in range(5)]
    training.join()
    is_seen = np.isin(np.arange(BUCKET), np.concatenate(model.wv.buckets_word))
    for stored in files:
        table = load(io.BytesIO(stored)).wv.vectors_ngrams
        np.testing.assert_array_equal((table != trained(freeze="ngrams").wv.vectors_ngrams).any(1), is_seen)


def rewritten(path, change):
    """With checksums that agree, as a faulty writer would leave it."""
    trained().wv.save(path)
    rewrite(path, lambda content, tensors: change(content["wv"], tensors))
    return path


@pytest.mark.parametrize(
    "change",
    [
        lambda wv, _: wv.update(vector_size=10**9),
        lambda wv, _: wv["subwords"].update(bucket=100),
        lambda wv, _: wv["arrays"].pop("seen_ngrams.generator"),
        lambda _, tensors: tensors["wv.seen_ngrams.rows"].put(0, -1),
        lambda _, tensors: tensors["wv.seen_ngrams.rows"].put(9, 0),
        lambda _, tensors: tensors.update({"wv.seen_ngrams.generator": np.zeros(3, np.uint64)}),
        lambda _, tensors: tensors.update({"wv.seen_ngrams.values": tensors["wv.seen_ngrams.values"][1:]}),
    ],
)
def test_parts_that_do_not_agree_are_refused(change, tmp_path):
    with pytest.raises(FormatError, match="damaged"):
        load(rewritten(tmp_path / "wv.emb", change))


def test_a_claim_of_more_rows_than_memory_holds_allocates_nothing(tmp_path, without_whole_tables):
    path = rewritten(tmp_path / "wv.emb", lambda wv, _: wv["subwords"].update(bucket=2**31 - 1))
    without_whole_tables()
    assert (wv := load(path))["apples"].any()
    with pytest.raises(NotEnoughMemoryError, match="2,147,483,647 n-grams"):
        _ = wv.vectors_ngrams
