"""Vectors stay whole whatever happens between any two instructions of a change or a query."""

import copy
import itertools
import pickle
import sys

import numpy as np
import pytest

from embeddings import FastTextKeyedVectors, KeyedVectors, Word2Vec
from tests.vectors.samples import saved, with_random_rows

WORDS = ["one", "two", "three", "four"]
CHANGES = {
    "add": lambda wv: wv.add_vectors(["five", "two"], np.ones((2, 4)), {"count": [9, 8]}, replace=True),
    "append": lambda wv: wv.add_vector("five", -wv["one"]),
    "sort": lambda wv: wv.sort_by_descending_frequency(),
}
QUERIES = {
    "get": lambda wv: wv["one"].tolist(),
    "get many": lambda wv: wv[WORDS].tolist(),
    "neighbours": lambda wv: wv.most_similar("one", topn=2),
    "save": saved,
}
every_step = pytest.mark.parametrize("step", [17, pytest.param(2, marks=pytest.mark.exhaustive)])


class Mine(KeyedVectors):
    pass


@pytest.fixture(params=["plain", "subwords"])
def vectors(request):
    wv = KeyedVectors(4) if request.param == "plain" else FastTextKeyedVectors(4, 2, 3, 20)
    return with_random_rows(wv, WORDS, [1, 2, 3, 4])


def content(wv):
    arrays = [wv.vectors, wv.expandos["count"], getattr(wv, "vectors_vocab", wv.vectors)]
    return list(wv.index_to_key), dict(wv.key_to_index), [array.tolist() for array in arrays]


def interrupted(action, wv, moment, handler):
    """Call `handler` before the package's instruction number `moment`. Says whether there was one."""
    steps = itertools.count()

    def trace(frame, event, _):
        frame.f_trace_opcodes = True
        if event == "opcode" and next(steps) == moment:
            handler(wv)
        return trace if frame.f_globals["__name__"].startswith("embeddings.vectors") else None

    former = sys.gettrace()
    sys.settrace(trace)
    try:
        result = action(wv)
    except KeyboardInterrupt:
        result = None
    finally:
        sys.settrace(former)
    return result, next(steps) > moment


def interrupt(_):
    raise KeyboardInterrupt


@every_step
@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_an_interrupted_change_happens_whole_or_not_at_all(vectors, change, step):
    change(changed := copy.deepcopy(vectors))
    for moment in itertools.count(step=step):
        _, happened = interrupted(change, wv := copy.deepcopy(vectors), moment, interrupt)
        assert content(wv) in (content(vectors), content(changed))
        if not happened:
            break
    assert moment > 0


@every_step
@pytest.mark.parametrize("change", ["append", "sort"])
@pytest.mark.parametrize("query", QUERIES.values(), ids=QUERIES)
def test_a_query_sees_the_vectors_before_or_after_a_change(vectors, query, change, step):
    CHANGES[change](changed := copy.deepcopy(vectors))
    allowed = query(vectors), query(changed)
    for moment in itertools.count(step=step):
        result, happened = interrupted(query, copy.deepcopy(vectors), moment, CHANGES[change])
        assert result in allowed
        if not happened:
            break
    assert moment > 0


def test_changing_the_keys_of_a_shallow_copy_leaves_the_original(vectors):
    before = content(vectors)
    copy.copy(vectors).sort_by_descending_frequency()
    assert content(vectors) == before


def test_pickles_name_no_private_module_but_keep_a_users_class(vectors):
    assert b"embeddings." not in (data := pickle.dumps(vectors))
    assert type(loaded := pickle.loads(data)) is type(vectors) and content(loaded) == content(vectors)
    assert type(pickle.loads(pickle.dumps(Mine(3)))) is Mine


def test_pickles_of_results_name_no_private_module(vectors, tmp_path):
    (tmp_path / "pairs.txt").write_text("one two 1\none three 2\ntwo four 4\n")
    resident = vectors.to_device("cpu")
    assert b"embeddings." not in pickle.dumps([resident, vectors.evaluate_word_pairs(tmp_path / "pairs.txt")])
    rows, cosines = pickle.loads(pickle.dumps(resident)).search(WORDS, 2)
    assert np.array_equal(rows, resident.search(WORDS, 2)[0])
    np.testing.assert_allclose(cosines, vectors.search(WORDS, 2)[1], atol=1e-6)


@pytest.mark.parametrize("name", ["a.emb", "a.emb.gz", "a.txt", "a.bin.xz", "a.parquet"])
def test_any_format_opens_as_pretrained_vectors(tmp_path, vectors, name):
    if name.endswith("parquet"):
        pytest.importorskip("pyarrow")
    (vectors.save if ".emb" in name else vectors.export)(tmp_path / name)
    model = Word2Vec(vector_size=4, min_count=1, pretrained=tmp_path / name)
    model.build_vocab([WORDS])
    assert np.array_equal(model.wv[WORDS], vectors[WORDS])
