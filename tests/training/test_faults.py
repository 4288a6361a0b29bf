"""What goes wrong in training, on each model."""

import multiprocessing
import os
import random
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.hangs import faults
from benchmarks.hangs.faults import FaultyCallback, FaultyInput, JobHook, Planted, in_workers
from benchmarks.hangs.subjects import Training, bits
from embeddings import Doc2Vec, FastText, Word2Vec, load
from embeddings.errors import (
    DivergenceError,
    EmbeddingsWarning,
    InputError,
    StallError,
    StateError,
    TrainingError,
)
from embeddings.training.windows.learners import WindowLearner
from tests.training.samples import (
    DOCUMENTS,
    TEXTS,
    WORDS,
    callback,
    column,
    main_vectors,
    train,
    with_vocabulary,
    word_rows,
)

MODES = pytest.mark.parametrize("reproducible", [False, True])


def workers_alive():
    return [thread for thread in threading.enumerate() if thread.name.startswith("embeddings-worker")]


def test_an_error_of_the_corpus_reaches_the_caller(kind):
    broken = FaultyInput(DOCUMENTS, 150, faults.fail)
    with pytest.raises(Planted):
        train(kind, broken, workers=4)
    model = with_vocabulary(kind)
    with pytest.raises(Planted):
        model.train(broken)
    assert not model.history and not model.train_count


def test_an_error_in_a_later_reading_reaches_the_caller(kind):
    passes = iter([lambda: None, lambda: None, faults.fail])
    with pytest.raises(Planted):
        train(kind, FaultyInput(DOCUMENTS, 150, lambda: next(passes)()), reread=True, epochs=5)


@MODES
def test_a_raising_worker_stops_all_and_writes_nothing(kind, reproducible, tmp_path):
    model = with_vocabulary(kind, workers=4, reproducible=reproducible, epochs=1000)
    with in_workers(JobHook(30, faults.fail)), pytest.raises(Planted):
        model.train(DOCUMENTS, checkpoint=tmp_path)
    assert not workers_alive() and not list(tmp_path.iterdir()) and not model.train_count
    model.train(DOCUMENTS, epochs=1)
    assert model.train_count == 1 and model.wv.vectors.flags.c_contiguous


def test_a_stalled_worker_is_an_error_with_the_job_and_the_stacks(kind):
    release = threading.Event()
    with in_workers(JobHook(20, release.wait)), pytest.raises(StallError, match=r"(?s)on job \d+.*in wait"):
        train(kind, workers=2, stall_timeout=0.4)
    release.set()
    for thread in workers_alive():
        thread.join()


@pytest.mark.parametrize(
    ("activity", "call"),
    [
        (
            "Reading the corpus",
            lambda wait: train(Word2Vec, FaultyInput(DOCUMENTS, 9, wait), stall_timeout=0.2),
        ),
        (
            "The callback on_epoch_end",
            lambda wait: train(Word2Vec, callbacks=[FaultyCallback(2, wait)], stall_timeout=0.2),
        ),
        ("Validation", lambda wait: train(Word2Vec, validation=lambda model: wait(), stall_timeout=0.2)),
        ("The schedule", lambda wait: train(Word2Vec, schedule=lambda progress: wait(), stall_timeout=0.2)),
        (
            "Reading the documents",
            lambda wait: train(Doc2Vec, stall_timeout=0.2).infer_vectors(FaultyInput(TEXTS, 9, wait)),
        ),
    ],
)
def test_blocked_user_code_gets_a_warning_and_ctrl_c_ends_it(activity, call):
    def users_wait():
        while not any("users_wait" in str(warning.message) for warning in caught):
            time.sleep(0.05)
        os.kill(os.getpid(), signal.SIGINT)
        faults.block()

    with pytest.warns(EmbeddingsWarning, match=activity) as caught, pytest.raises(KeyboardInterrupt):
        call(users_wait)


@MODES
def test_a_long_compilation_is_no_stall(monkeypatch, reproducible, recwarn):
    call, compiled = WindowLearner.__call__, threading.Event()

    def slow_at_first(*arguments):
        if not compiled.is_set():
            time.sleep(0.7)
            compiled.set()
        return call(*arguments)

    monkeypatch.setattr(WindowLearner, "__call__", slow_at_first)
    assert len(train(Word2Vec, workers=2, reproducible=reproducible, stall_timeout=0.5).history) == 3
    assert compiled.is_set() and not recwarn


@pytest.mark.parametrize("counted", ["words", "documents"])
@pytest.mark.parametrize("error", [-1, 1])
def test_an_epoch_that_loses_or_doubles_anything_fails(counted, error, monkeypatch, tmp_path):
    model, call, errors = with_vocabulary(Word2Vec), WindowLearner.__call__, [error]

    def miscount_once(*arguments):
        counters = call(*arguments)
        if model.history and errors:
            return replace(counters, **{counted: getattr(counters, counted) + errors.pop()})
        return counters

    monkeypatch.setattr(WindowLearner, "__call__", miscount_once)
    with pytest.raises(TrainingError, match=f"Epoch 2 went through .* but the corpus has 200 and {WORDS:,}"):
        model.train(DOCUMENTS, checkpoint=tmp_path)
    assert len(model.history) == 1 and not list(tmp_path.iterdir())


@MODES
def test_ctrl_c_stops_the_workers_between_jobs_and_then_saves(kind, reproducible, tmp_path):
    hook = JobHook(5, lambda: os.kill(os.getpid(), signal.SIGINT))
    with in_workers(lambda: hook() or time.sleep(0.03)), pytest.raises(KeyboardInterrupt):
        train(
            kind,
            workers=2,
            checkpoint=tmp_path,
            **{"reproducible": True, "rounds": 1} if reproducible else {},
        )
    assert not workers_alive()
    assert load(tmp_path / "checkpoint.emb").history == []  # it did not wait for the epoch or round to end


@MODES
@pytest.mark.parametrize("settings", [{}, {"hs": 1, "negative": 0}])
def test_a_huge_rate_is_caught_in_the_first_epoch(kind, reproducible, settings, tmp_path):
    model = with_vocabulary(kind, alpha=1e6, workers=2, reproducible=reproducible, **settings)
    with pytest.raises(DivergenceError, match="lower alpha"):
        model.train(DOCUMENTS)
    assert model.history == []
    vectors = main_vectors(model)
    for use in (
        lambda: model.save(tmp_path / "model"),
        lambda: vectors.save(tmp_path / "vectors"),
        lambda: vectors.save_word2vec_format(tmp_path / "text"),
        lambda: vectors.most_similar(vectors.index_to_key[0]),
        lambda: model.wv.similarity("word1", "word2"),
        lambda: model.train(DOCUMENTS),
        *([lambda: model.infer_vector(TEXTS[0])] if kind is Doc2Vec else []),
    ):
        with pytest.raises(DivergenceError):
            use()
    assert not list(tmp_path.iterdir())


def test_divergence_leaves_the_last_good_checkpoint(kind, tmp_path):
    with pytest.raises(DivergenceError):
        exploding = {"schedule": lambda progress: 0.02 if progress <= 2 / 3 else 1e6}
        train(kind, checkpoint=tmp_path, checkpoint_every=1e-6, **exploding)
    model = load(tmp_path / "checkpoint.emb")
    assert len(model.history) == 2 and np.abs(model.wv.vectors).max() < 10


def test_a_row_that_is_not_finite_is_never_saved(kind, tmp_path):
    model = train(kind)
    word_rows(model)[7, 0] = np.nan
    with pytest.raises(DivergenceError, match="Row 7"):
        model.save(tmp_path / "model")
    with pytest.raises(DivergenceError):
        model.train(DOCUMENTS)


def tables_of(model):
    words = "vectors_vocab" if isinstance(model, FastText) else "vectors"
    extra = {Doc2Vec: lambda: [(model.dv, "vectors")], FastText: lambda: [(model.wv, "vectors_ngrams")]}
    return [(model.wv, words), (model, "syn1neg"), *extra.get(type(model), list)()]


def read_only(table):
    table = table.copy()
    table.flags.writeable = False
    return table


@pytest.mark.parametrize(
    "convert",
    [np.float64, np.asfortranarray, read_only, lambda table: np.repeat(table, 2, axis=1)[:, ::2]],
)
@pytest.mark.parametrize("in_callback", [False, True])
def test_replaced_tables_are_converted(kind, convert, in_callback):
    def convert_all(model):
        for owner, name in tables_of(model):
            setattr(owner, name, convert(getattr(owner, name)))

    model = with_vocabulary(kind)
    if not in_callback:
        convert_all(model)
    model.train(DOCUMENTS, callbacks=[callback(on_epoch_end=convert_all)] if in_callback else [])
    assert bits(model) == bits(train(kind))
    assert model.wv.vectors.dtype == np.float32 and model.wv.vectors.flags.c_contiguous


@pytest.mark.parametrize("cut", [np.s_[:-1], np.s_[:, :5], np.s_[0]])
def test_a_table_of_the_wrong_shape_is_refused(kind, cut):
    model = with_vocabulary(kind)
    for owner, name in tables_of(model):
        whole = getattr(owner, name)
        setattr(owner, name, whole[cut])
        with pytest.raises(InputError, match=f"{name} .* shape"):
            model.train(DOCUMENTS)
        setattr(owner, name, whole)


@MODES
@pytest.mark.exhaustive
def test_every_document_once_in_each_of_100_epochs(kind, reproducible):
    training = Training(kind.__name__, random.Random(1))
    training.texts = [*training.texts[:3], []]
    training.settings |= {"epochs": 100, "workers": 4}
    model = training.run(reproducible=reproducible)
    assert column(model, "documents") == [4] * 100
    assert training.ledger.checked == set(range(100))


def test_the_loss_does_not_depend_on_the_workers(kind):
    losses = [train(kind, workers=workers).get_latest_training_loss() for workers in (1, 2, 4)]
    assert all(type(loss) is float for loss in losses)
    assert losses[0] > 0 and losses == pytest.approx([losses[0]] * 3, rel=0.05)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_training_in_a_forked_child_leaves_the_parent_alone(kind, tmp_path):
    model = train(kind, workers=2, reproducible=True)
    before = bits(model)

    def go_on():
        model.train(DOCUMENTS)
        model.save(tmp_path / "child")

    child = multiprocessing.get_context("fork").Process(target=go_on, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0 and bits(model) == before
    model.train(DOCUMENTS)
    assert bits(load(tmp_path / "child")) == bits(model)


def test_two_models_train_from_two_threads_at_once(kind, tmp_path):
    together = threading.Barrier(2, timeout=60)

    def run(name):
        meet = callback(on_epoch_begin=lambda model: together.wait())
        return bits(train(kind, workers=2, reproducible=True, callbacks=[meet], checkpoint=tmp_path / name))

    with ThreadPoolExecutor(2) as pool:
        assert set(pool.map(run, "ab")) == {bits(train(kind, workers=2, reproducible=True))}


def test_one_model_from_two_threads_is_refused(kind):
    def intrude(model):
        with ThreadPoolExecutor(1) as pool:
            refusals.extend(
                pool.submit(call, DOCUMENTS).exception() for call in (model.train, model.build_vocab)
            )

    refusals = []
    model = train(kind, epochs=1, callbacks=[callback(on_epoch_begin=intrude)])
    assert [type(refusal) for refusal in refusals] == [StateError] * 2
    assert bits(model) == bits(train(kind, epochs=1))
