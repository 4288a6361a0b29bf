"""A small call does work for its input alone, and what is kept between calls is never stale."""

import copy
import pickle
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from benchmarks.hangs.faults import JobHook, in_workers
from benchmarks.hangs.subjects import bits
from embeddings import Doc2Vec, FastText, Word2Vec
from embeddings.errors import DivergenceError, EmbeddingsError
from tests.training.samples import DOCUMENTS, TEXTS, column, tagged, train

FEW = DOCUMENTS[:10]
MANY = 40_000


def with_many_words(kind, **settings):
    model = train(kind, None, **settings)
    model.build_vocab([*DOCUMENTS, *tagged([[f"rare{n}" for n in range(MANY)]], first=len(DOCUMENTS))])
    model.train(FEW)
    return model


def peak_bytes(call):
    """Work for every word of the vocabulary shows in the memory that it takes."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def composed(model):
    twin = copy.copy(model.wv)
    twin.adjust_vectors()
    return twin.vectors


def test_small_calls_start_no_thread_and_make_no_sampling_table(kind, monkeypatch):
    model = with_many_words(kind, workers=4)
    before = bits(model)
    monkeypatch.setattr(threading.Thread, "start", lambda thread: pytest.fail(f"{thread.name} was started."))
    assert peak_bytes(lambda: model.train(FEW)) < 16 * MANY  # making the table takes 24 bytes a word
    assert bits(model) != before and column(model, "words")[-3:] == [sum(map(len, TEXTS[:10]))] * 3


EDITS = {
    "a count in place": lambda model: model.wv.expandos["count"].put(7, 10**6),
    "set_vecattr": lambda model: model.wv.set_vecattr(TEXTS[0][0], "count", 10**6),
    "sample": lambda model: setattr(model, "sample", 1e-3),
    "ns_exponent": lambda model: setattr(model, "ns_exponent", -1.0),
    "negative": lambda model: setattr(model, "negative", 2),
    "window": lambda model: setattr(model, "window", 1),
    "locks": lambda model: setattr(model.wv, "vectors_lockf", np.arange(len(model.wv)) % 2),
    "a table": lambda model: setattr(model, "syn1neg", model.syn1neg * 2),
    "new words": lambda model: model.build_vocab(tagged([["novel", "words"] * 9]), update=True),
    "order": lambda model: (
        model.wv.set_vecattr(TEXTS[0][0], "count", 10**6) or model.wv.sort_by_descending_frequency()
    ),
}


@pytest.mark.parametrize("edit", EDITS)
def test_after_an_edit_a_model_works_as_a_fresh_copy_does(kind, edit):
    model = train(kind)
    model.train(FEW)
    if infers := kind is Doc2Vec and edit != "a count in place":
        model.infer_vector(TEXTS[0])
    EDITS[edit](model)
    fresh = pickle.loads(pickle.dumps(model))
    assert not infers or np.array_equal(model.infer_vector(TEXTS[0]), fresh.infer_vector(TEXTS[0]))
    model.train(FEW), fresh.train(FEW)
    assert bits(model) == bits(fresh)


def test_tables_grow_into_spare_room(kind):
    model, tables = train(kind), []
    for word in ("first", "second", "third"):
        twin = copy.deepcopy(model)
        for each in (model, twin):
            each.build_vocab(tagged([[word, "w1"]]), update=True)
        assert bits(twin) == bits(model)
        tables.append(model.syn1neg)
    assert np.shares_memory(tables[0], tables[2]) and not tables[2][-3:].any()
    assert model.wv.key_to_index == {key: row for row, key in enumerate(model.wv.index_to_key)}


def test_a_small_run_checks_the_rows_that_it_used_and_saving_checks_all(tmp_path):
    model = Word2Vec(vector_size=8, min_count=1, sample=0)
    model.build_vocab_from_freq({f"w{n}": 1 for n in range(5000)})
    model.wv.vectors[4000] = np.nan
    model.train([["w1", "w2"]], epochs=1)
    with pytest.raises(DivergenceError, match="Row 4000"):
        model.save(tmp_path / "model")
    model.wv.vectors[[1, 4000]] = [[2e6], [0]]
    model.syn1neg[:] = 0
    with pytest.raises(DivergenceError, match="Row 1 of the table of words"):
        model.train([["w1", "w2"]], epochs=1, start_alpha=1e-12, end_alpha=0)


def test_subword_vectors_are_composed_only_as_far_as_they_are_read():
    model, word = with_many_words(FastText), TEXTS[0][0]
    before, table_bytes = model.wv[word], model.wv.vectors_vocab.nbytes
    assert peak_bytes(lambda: (model.train(FEW), model.wv[word], model.wv[[word, "unseen"]])) < table_bytes
    one, some = model.wv[word], model.wv[[word, "unseen"]]
    assert model.wv.most_similar(word) and not one.flags.writeable
    assert peak_bytes(lambda: model.wv.vectors) < table_bytes  # the search has composed them all
    assert model.wv.vectors is model.wv.vectors
    assert np.array_equal(model.wv.vectors, composed(model)) and not np.array_equal(before, one)
    assert np.array_equal(one, model.wv[word]) and np.array_equal(one, some[0])


def test_subword_vectors_are_right_during_a_run():
    model, seen = train(FastText), []

    def look():
        lists = model.wv.buckets_word
        sums = model.wv.vectors_vocab + [model.wv.vectors_ngrams[rows].sum(0) for rows in lists]
        seen.append((model.wv.vectors, sums / [[1 + len(rows)] for rows in lists]))

    with in_workers(JobHook(20, look)), in_workers(JobHook(40, look)):
        model.train(DOCUMENTS)
    assert len(seen) == 2 and not np.allclose(seen[0][0], seen[1][0])
    for read, due in seen:
        np.testing.assert_allclose(read, due, atol=1e-6)


@pytest.mark.parametrize(
    "settings", [{"dm": 0}, {"dm": 1, "sample": 1e-4}, {"dm_concat": 1}, {"hs": 1, "negative": 0}]
)
def test_one_document_gets_the_vector_that_it_gets_in_a_batch(settings):
    model = train(Doc2Vec, **settings)
    texts = [*TEXTS[:30], TEXTS[0][:1], TEXTS[1] * 60, TEXTS[2] * 2100, ["unknown", *TEXTS[3], ""]]
    batch = model.infer_vectors(texts)
    with ThreadPoolExecutor(3) as pool:
        assert np.array_equal(list(pool.map(model.infer_vector, texts)), batch)
    assert np.array_equal(model.infer_vectors(texts[:3]), batch[:3])


@pytest.mark.parametrize("call", [lambda m: m["w1"], lambda m: "w1" in m, lambda m: m.save_word2vec_format])
def test_gensim_3s_queries_of_a_model_name_todays(call):
    with pytest.raises(EmbeddingsError, match="wv"):
        call(Word2Vec())
