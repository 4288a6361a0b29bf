import copy
import gc
import pickle
import threading
import weakref

import numpy as np
import pytest

from embeddings import EmbeddingsWarning, accelerate_gensim, from_gensim, to_gensim
from embeddings.errors import StallError
from tests.sweeps import sweep
from tests.topics import TOPICS, share_of_neighbours_in_topic, tagged, topic_documents, word_at, word_score

gensim = pytest.importorskip("gensim")
Word2Vec, Doc2Vec, FastText = gensim.models.Word2Vec, gensim.models.Doc2Vec, gensim.models.FastText
pytestmark = pytest.mark.filterwarnings("error::embeddings.errors.EmbeddingsWarning")

TEXT = topic_documents()
SMALL = {"vector_size": 16, "workers": 2, "sample": 0, "min_count": 1}
EVERY = {"total_examples": len(TEXT), "epochs": 2}


@pytest.fixture
def accelerated(monkeypatch):
    """gensim's workers would hang on an error, so the methods that start them fail instead."""
    for name in ("_train_epoch", "_train_epoch_corpusfile"):
        monkeypatch.setattr(Word2Vec, name, lambda *_, **__: pytest.fail("gensim trained"))
    with accelerate_gensim():
        yield


def untrained(kind=Word2Vec, corpus=TEXT, **settings):
    model = kind(**SMALL | settings)
    model.build_vocab(corpus)
    return model


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (Word2Vec, {"sg": 1}),
        (Word2Vec, {"sg": 1, "sorted_vocab": 0, "sample": 0.01}),
        (Word2Vec, {"hs": 1, "negative": 0}),
        (FastText, {"sg": 1, "bucket": 5000}),
        (FastText, {"min_n": 3, "max_n": 0}),
    ],
)
def test_words_are_learned_in_gensims_own_arrays(accelerated, kind, settings):
    model = untrained(kind, **settings)
    name = "vectors_vocab" if kind is FastText else "vectors"
    table, attributes = getattr(model.wv, name), set(vars(model))
    model.wv.fill_norms()
    model.train(TEXT, total_examples=len(TEXT), epochs=10)
    assert word_score(model) > 0.95
    assert getattr(model.wv, name) is table and set(vars(model)) == attributes and model.wv.norms is None
    assert b"embeddings" not in pickle.dumps(model)


@pytest.mark.parametrize(
    "settings",
    sweep([{"dm": 0}, {"dm": 0, "dbow_words": 1, "hs": 1}, {}, {"dm_concat": 1, "window": 1}], 1, 3),
)
def test_documents_are_learned_and_inferred_as_well_as_by_gensim(settings):
    def scores():
        model = Doc2Vec(tagged(TEXT[:120]), epochs=60, **SMALL | settings | {"workers": 1})
        inferred = np.array([model.infer_vector(words) for words in TEXT[120:240]])
        return np.array([share_of_neighbours_in_topic(rows) for rows in (model.dv.vectors, inferred)])

    theirs = scores()
    with accelerate_gensim():
        ours = scores()
        assert (ours > np.maximum(theirs - 0.1, 0.3)).all()


def test_inference_is_repeatable_and_leaves_the_model_alone(accelerated):
    model = Doc2Vec(tagged(TEXT), **SMALL)
    before = pickle.dumps(model)
    assert np.array_equal(model.infer_vector(doc_words=TEXT[0]), model.infer_vector(TEXT[0]))
    assert pickle.dumps(model) == before
    assert model.infer_vector(["unknown"]).any()
    long = TEXT[0] * 1000
    assert np.array_equal(model.infer_vector(long), model.infer_vector(long))
    with pytest.raises(TypeError):
        model.infer_vector("a string")


def test_inference_follows_the_model(accelerated):
    model = Doc2Vec(tagged(TEXT), dm=0, **SMALL)
    first = model.infer_vector(TEXT[0])
    model.syn1neg = -model.syn1neg
    assert np.allclose(model.infer_vector(TEXT[0]), -first, atol=1e-3)
    model.negative = 2
    assert np.array_equal(model.infer_vector(TEXT[0]), copy.deepcopy(model).infer_vector(TEXT[0]))


def test_the_bookkeeping_is_gensims(caplog):
    class Record(gensim.models.callbacks.CallbackAny2Vec):
        def on_epoch_end(self, model):
            seen.append((model, model.get_latest_training_loss()))

    def figures():
        model = untrained(sg=1, workers=1)
        caplog.clear()
        counts = model.train(
            [*TEXT, ["unknown"], []], **EVERY, start_alpha=0.03, compute_loss=True, callbacks=[Record()]
        )
        assert [each for each, _ in seen[-2:]] == [model, model] and model.total_train_time > 0
        events = [event["event"] for event in model.lifecycle_events]
        kept = (model.train_count, model.alpha, model.epochs, model.wv.index_to_key)
        return (counts, events, kept, caplog.messages), model.min_alpha_yet_reached

    seen = []
    theirs, their_rate = figures()
    with accelerate_gensim():
        ours, our_rate = figures()
    assert ours == theirs and our_rate == pytest.approx(their_rate, rel=0.05)
    assert [loss for _, loss in seen[2:]] == pytest.approx([loss for _, loss in seen[:2]], rel=0.15)


def test_one_worker_repeats_itself(accelerated):
    first, second, other = (Word2Vec(TEXT, **SMALL | {"workers": 1, "seed": seed}) for seed in (1, 1, 2))
    assert np.array_equal(first.syn1neg, second.syn1neg) and not np.array_equal(first.syn1neg, other.syn1neg)


def test_any_hashable_is_a_word(accelerated):
    odd = dict(zip(map(word_at, range(5)), ["", " ", (1, 2), 2.5, b"x"], strict=True))
    model = untrained(corpus=(text := [[odd.get(word, word) for word in words] for words in TEXT]))
    assert model.train(text, **EVERY) == (2 * 30 * len(TEXT),) * 2
    assert model.train([], **EVERY) == (0, 0)


@pytest.mark.parametrize("in_a_list", [False, True])
def test_a_corpus_may_differ_on_each_pass(accelerated, in_a_list):
    class Growing:
        passes = 0

        def __iter__(self):
            self.passes += 1
            return iter(TEXT[0][: self.passes] if in_a_list else TEXT[: self.passes])

    _, read = untrained().train([Growing()] if in_a_list else Growing(), total_examples=1, epochs=3)
    assert read == (6 if in_a_list else 180)


def test_a_callback_may_change_the_corpus_and_the_tables(accelerated):
    class Edit(gensim.models.callbacks.CallbackAny2Vec):
        def on_epoch_begin(self, model):
            text.pop()
            model.syn1neg = np.zeros_like(model.syn1neg)

    model, text = untrained(), TEXT[:3]
    assert model.train(text, **EVERY, callbacks=[Edit()])[1] == 90 and model.syn1neg.any()


def test_gensims_sampling_tables_are_used(accelerated):
    model = untrained(sample=0.01, sg=1)
    model.train(TEXT, **EVERY)
    model.syn1neg[:] = 0
    model.wv.expandos["sample_int"][:] = 2**32 - 1
    model.wv.expandos["sample_int"][-10:] = 0
    model.cum_table[-11:] = model.cum_table[-1]
    model.train(TEXT, **EVERY)
    assert not model.syn1neg[-10:].any() and model.syn1neg[:-10].any(axis=1).all()


def test_locked_rows_stay(accelerated):
    model = untrained(Doc2Vec, tagged(TEXT), dm_concat=1, window=1)
    model.wv.vectors_lockf = np.ones(len(model.wv), np.float32)
    model.wv.vectors_lockf[[3, model.wv.get_index("\0")]] = 0
    words, documents = model.wv.vectors.copy(), model.dv.vectors.copy()
    model.dv.vectors_lockf[0] = 0
    model.train(tagged(TEXT), **EVERY)
    assert np.array_equal((model.wv.vectors != words).any(axis=1), model.wv.vectors_lockf)
    assert np.array_equal(model.dv.vectors, documents)
    model.wv.vectors_lockf[:] = 1
    model.train(tagged(TEXT), **EVERY)
    assert (model.wv.vectors != words).any(axis=1).all()


@pytest.mark.parametrize("settings", [{"dm": 0}, {}, {"dm_concat": 1, "window": 1}])
def test_tags_mean_what_they_do_to_gensim(accelerated, settings):
    tags = [[2], [np.int64(5)], ["name"], [], [0, "other"]]
    documents = list(map(gensim.models.doc2vec.TaggedDocument, TEXT, tags * 20))
    model = untrained(Doc2Vec, documents, **settings)
    before = model.dv.vectors.copy()
    model.train([*documents, documents[0]._replace(tags=["new"])], **EVERY)
    changed = {model.dv.index_to_key[row] for row in np.flatnonzero((model.dv.vectors != before).any(axis=1))}
    assert changed == {2, 5, "name"} | (set() if model.dm_concat else {0, "other"})


def test_corpus_file(accelerated, tmp_path):
    path = tmp_path / "text.txt"
    path.write_text("".join(" ".join(words) + "\n" for words in TEXT))
    assert word_score(Word2Vec(corpus_file=str(path), sg=1, **SMALL)) > 0.95
    assert share_of_neighbours_in_topic(Doc2Vec(corpus_file=str(path), dm=0, **SMALL).dv.vectors) > 0.9


def test_a_model_that_is_mapped_read_only_trains_and_its_file_stays(accelerated, tmp_path):
    untrained().save(path := str(tmp_path / "model"), sep_limit=0)
    model = Word2Vec.load(path, mmap="r")
    model.train(TEXT, **EVERY)
    assert model.syn1neg.any() and not Word2Vec.load(path).syn1neg.any()


def test_conversion_and_updates(accelerated):
    model = to_gensim(from_gensim(Word2Vec(TEXT[::2], sg=1, hs=1, **SMALL)))
    model.build_vocab(TEXT, update=True)
    model.train(TEXT, total_examples=len(TEXT), epochs=5)
    assert type(model) is Word2Vec and word_score(from_gensim(model)) > 0.95


def test_an_error_in_the_corpus_is_raised(accelerated):
    with pytest.raises(ZeroDivisionError):
        untrained().train((TEXT[1 // n] for n in (1, 0)), total_examples=2, epochs=1)


def test_the_watchdog_ends_a_stall(accelerated, monkeypatch):
    from embeddings.interop.accelerate.view import GensimView
    from embeddings.training.windows.learners import WindowLearner

    release = threading.Event()
    monkeypatch.setattr(GensimView, "stall_timeout", 0.2)
    monkeypatch.setattr(WindowLearner, "__call__", lambda _, job: len(job.pieces) and release.wait(10))
    with pytest.raises(StallError):
        untrained().train(TEXT, **EVERY)
    release.set()


def test_a_subclass_keeps_its_schedule(accelerated):
    class Resting(Word2Vec):
        def _get_next_alpha(self, epoch_progress, cur_epoch):
            return 0.0

    assert not Resting(TEXT, **SMALL).syn1neg.any()


class OwnJobs(Word2Vec):
    def _do_train_job(self, sentences, alpha, inits):
        return super()._do_train_job(sentences, alpha, inits)


@pytest.mark.parametrize("reason", ["_do_train_job", "vectors_lockf", "train_batch_cbow"])
def test_what_cannot_be_honoured_is_left_to_gensim_with_one_warning(reason, monkeypatch):
    model = untrained(OwnJobs if reason == "_do_train_job" else Word2Vec, workers=1)
    if reason == "vectors_lockf":
        model.wv.vectors_lockf[0] = 0.5
    if reason == "train_batch_cbow":
        routine = gensim.models.word2vec.train_batch_cbow
        monkeypatch.setattr(gensim.models.word2vec, reason, lambda *given: routine(*given))
    plain = copy.deepcopy(model)
    plain.train(TEXT, **EVERY)
    with accelerate_gensim(), pytest.warns(EmbeddingsWarning, match=reason) as caught:
        model.train(TEXT, **EVERY)
    assert len(caught) == 1 and np.array_equal(model.wv.vectors, plain.wv.vectors)


def test_it_lasts_until_every_call_is_undone():
    def methods():
        return dict(vars(Word2Vec)), dict(vars(Doc2Vec))

    before, first = methods(), accelerate_gensim()
    with accelerate_gensim():
        during = methods()
        first.undo()
        first.undo()
        assert methods() == during != before
    assert methods() == before


def test_threads_train_their_own_models():
    def train():
        with accelerate_gensim():
            scores.append(word_score(Word2Vec(TEXT, sg=1, **SMALL)))

    scores, before = [], Word2Vec._train_epoch
    threads = [threading.Thread(target=train) for _ in range(3)]
    for action in (threading.Thread.start, threading.Thread.join):
        list(map(action, threads))
    assert len(scores) == 3 and min(scores) > 0.95 and Word2Vec._train_epoch is before


def test_no_model_is_kept_alive(accelerated):
    model = Doc2Vec(tagged(TEXT[:TOPICS]), **SMALL)
    model.infer_vector(TEXT[0])
    references = weakref.ref(model), weakref.ref(model.syn1neg)
    del model
    gc.collect()
    assert [reference() for reference in references] == [None, None]
