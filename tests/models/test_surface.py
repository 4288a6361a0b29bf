"""What gensim's programs call on a model, besides training it."""

from pathlib import Path

import numpy as np
import pytest

from embeddings import Doc2Vec, FastText, Word2Vec, load
from embeddings.errors import EmbeddingsWarning, StateError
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


def test_the_predicted_words_are_of_the_contexts_topic():
    model = trained("skipgram")
    found = model.predict_output_word(["apple", "unseen", "plum"], topn=18)
    assert {word for word, _ in found[:6]} == set(TOPICS[0])
    assert sum(chance for _, chance in found) == pytest.approx(1)
    with pytest.warns(EmbeddingsWarning):
        assert model.predict_output_word(["unseen"]) is None
    with pytest.raises(StateError, match="negative sampling"):
        trained("cbow-hs").predict_output_word(["apple"])


def test_scores_are_log_probabilities():
    model = trained("cbow-hs", sg=1)
    words = model.wv.index_to_key
    model.wv.vectors[:] = model.wv["apple"]  # every context is then the same
    alone = model.score([[word, word] for word in words]) / 2
    assert np.exp(alone).sum() == pytest.approx(1, abs=1e-5)
    assert model.score([words[:2], [], [words[0], "unseen", words[1]]]) == pytest.approx(
        [alone[:2].sum(), 0, alone[:2].sum()], abs=1e-5
    )
    with pytest.raises(StateError, match="hs=1"):
        trained("skipgram").score([["apple"]])


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_memory_estimate_counts_each_table(variant):
    model = trained(variant)
    report = model.estimate_memory()
    assert {table.nbytes for table in tables(model).values()} <= set(report.values())
    assert report.pop("total") == sum(report.values())


@pytest.mark.parametrize("kind", [Word2Vec, Doc2Vec])
def test_building_in_stages_equals_building_at_once(kind):
    staged, direct = kind(**SETTINGS), kind(**SETTINGS | {"min_count": 100})
    corpus = corpus_for(staged)
    direct.build_vocab(corpus)
    assert staged.scan_vocab(corpus) == (1800, 90)
    report = staged.prepare_vocab(min_count=100, dry_run=True)
    assert (len(staged.wv), staged.min_count) == (0, 1)
    assert report["num_retained_words"] == len(direct.wv) == 18 - report["drop_unique"] < 18
    assert staged.prepare_vocab(min_count=100) == report
    staged.prepare_weights()
    assert_same_model(staged, direct)
    assert staged.corpus_count == 90


def test_a_borrowed_vocabulary_is_a_copy():
    lender, model = trained("dm-concat"), Doc2Vec(dm=0, **SETTINGS)
    model.reset_from(lender)
    train_on(model, epochs=30)
    assert knows_the_topics(model)
    model.build_vocab(corpus_for(model, [["kiwi"]], 90), update=True)
    assert_same_model(lender, trained("dm-concat"))
    assert str(model) != str(lender)


def test_locks_grow_with_the_vocabulary():
    model = trained("skipgram")
    model.wv.vectors_lockf = np.zeros(18, np.float32)
    model.build_vocab([["kiwi", "apple"]], update=True)
    before = model.wv.vectors.copy()
    train_on(model, [["kiwi", "apple"]])
    assert np.flatnonzero((model.wv.vectors != before).any(axis=1)).tolist() == [18]


def test_the_table_of_negatives_follows_the_counts():
    model = Word2Vec(min_count=1, ns_exponent=1)
    model.build_vocab_from_freq({"a": 3, "b": 1})
    assert model.cum_table / 2**31 == pytest.approx([0.75, 1])


def test_lifecycle_events_are_saved(tmp_path):
    model = trained("skipgram")
    model.add_lifecycle_event("tuned", corpus=Path("news"))
    model.wv.add_lifecycle_event("checked")
    model.save(tmp_path / "m.emb")
    loaded = load(tmp_path / "m.emb")
    assert [(event["event"], event["corpus"]) for event in loaded.lifecycle_events] == [("tuned", "news")]
    assert loaded.wv.lifecycle_events[0]["event"] == "checked"


@pytest.mark.parametrize("kind", [Word2Vec, Doc2Vec, FastText])
def test_gensim_3_names_give_the_new_one(kind):
    for old, new in (("size", "vector_size"), ("iter", "epochs")):
        with pytest.raises(TypeError, match=new):
            kind(sentences(), **{old: 5})
        with pytest.raises(AttributeError, match=new):
            getattr(kind(), old)


def test_docvecs_still_works_as_in_gensim_4():
    model = Doc2Vec()
    with pytest.deprecated_call():
        assert model.docvecs is model.dv
