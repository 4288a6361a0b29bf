import os
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import pytest

from benchmarks.hangs.faults import JobHook, in_workers, quick_watchdog
from benchmarks.hangs.subjects import bits
from embeddings import Doc2Vec, FastText, TaggedDocument, Word2Vec, load
from embeddings.errors import EmbeddingsWarning, FileError, FormatError, SettingError, StateError
from tests.rewriting import rewrite
from tests.sweeps import sweep
from tests.training.samples import (
    DOCUMENTS,
    TEXTS,
    WORDS,
    Unread,
    callback,
    column,
    tagged,
    timeless,
    train,
    with_vocabulary,
)

EXACT_MODES = pytest.mark.parametrize("mode", [{}, {"workers": 3, "reproducible": True}])
FIXTURE = Path(__file__).parents[1] / "data" / "format1" / "checkpoint"


def interrupt(call, epoch=1, number=signal.SIGINT):
    """Run `call(callbacks)`, and signal some jobs into an epoch, counted from 0."""

    def send():
        os.kill(os.getpid(), number)
        time.sleep(0.02)

    def arm(model):
        if len(column(model, "epoch", "epoch")) == epoch:
            hooks.append(JobHook(20, send))

    hooks = []
    with (
        quick_watchdog(),
        in_workers(lambda: hooks and hooks[0]()),
        pytest.raises(KeyboardInterrupt if number == signal.SIGINT else SystemExit),
    ):
        call([callback(on_epoch_begin=arm)])


def interrupted(kind, folder, source=DOCUMENTS, epoch=1, number=signal.SIGINT, **settings):
    interrupt(
        lambda hooks: train(kind, source, checkpoint=folder, callbacks=hooks, **settings), epoch, number
    )


@EXACT_MODES
@pytest.mark.parametrize("number", sweep([signal.SIGINT, signal.SIGTERM], 1))
def test_a_run_resumed_twice_equals_the_uninterrupted_one(kind, mode, number, tmp_path):
    settings = {"schedule": "cosine", "warmup": 0.1, "sample": 0.01, "hs": 1, **mode}
    interrupted(kind, tmp_path, epoch=0, number=number, **settings)
    interrupted(kind, tmp_path, epoch=2, number=number, resume=True, **settings)
    assert len(load(tmp_path / "checkpoint.emb").history) >= 2
    resumed, whole = train(kind, checkpoint=tmp_path, resume=True, **settings), train(kind, **settings)
    assert bits(resumed) == bits(whole) and timeless(resumed) == timeless(whole)
    assert resumed.get_latest_training_loss() == whole.get_latest_training_loss()
    assert resumed.train_count == 1


def test_shared_tables_resume_with_other_workers_at_the_same_rate(kind, tmp_path):
    interrupted(kind, tmp_path, workers=2)
    before = load(tmp_path / "checkpoint.emb").history
    model = train(kind, checkpoint=tmp_path, resume=True, workers=5)
    assert model.history[: len(before)] == before and column(model, "words") == [WORDS] * 3
    assert column(model, "rate") == column(train(kind), "rate")


@EXACT_MODES
def test_the_best_model_and_the_patience_survive(kind, mode, tmp_path):
    settings = {"validation": lambda model: [5, 1, 1, 1, 1][len(model.history)], "patience": 3, "epochs": 5}
    interrupted(kind, tmp_path, epoch=2, **settings, **mode)
    resumed = train(kind, checkpoint=tmp_path, resume=True, **settings, **mode)
    assert column(resumed, "score") == [5, 1, 1, 1]
    assert bits(resumed) == bits(train(kind, **settings, **mode))


def test_checkpoints_come_at_the_interval(tmp_path):
    def peek(model):
        path = tmp_path / "checkpoint.emb"
        seen.append(len(load(path).history) if path.exists() else None)

    for every, expected in ((None, [None] * 3), (1e-6, [0, 1, 2])):
        seen = []
        train(Word2Vec, checkpoint=tmp_path, checkpoint_every=every, callbacks=[callback(on_epoch_end=peek)])
        assert seen == expected


def test_resuming_nothing_starts_and_resuming_a_finished_run_returns_it(kind, tmp_path):
    first = train(kind, checkpoint=tmp_path / "new" / "run", resume=True)
    with in_workers(counter := JobHook()):
        again = train(kind, checkpoint=tmp_path / "new" / "run", resume=True)
    assert bits(first) == bits(again) == bits(train(kind)) and not counter.begun
    assert (again.history, again.train_count) == (first.history, 1)


def test_the_same_object_and_a_loaded_checkpoint_resume_a_later_call(kind, tmp_path):
    model, whole = train(kind, checkpoint=tmp_path), train(kind)
    whole.train(DOCUMENTS)
    interrupt(lambda hooks: model.train(DOCUMENTS, callbacks=hooks), epoch=4)
    shutil.copytree(tmp_path, copy := tmp_path / "copy")
    model.train(DOCUMENTS, resume=True)
    loaded = load(copy / "checkpoint.emb")
    loaded.train(DOCUMENTS, checkpoint=copy, resume=True)
    assert bits(model) == bits(loaded) == bits(whole) and timeless(loaded) == timeless(whole)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"source": DOCUMENTS[:-1]}, "the corpus differs"),
        ({"source": DOCUMENTS[::-1]}, "the corpus differs"),
        ({"window": 2}, "window is 2, but was 5"),
        ({"vector_size": 8}, "vector_size is 8, but was 12"),
        ({"epochs": 4, "seed": 2}, "(?=.*epochs is 4, but was 3)(?=.*seed is 2, but was 1)"),
        ({"min_count": 2}, "min_count is 2"),
        ({"schedule": "cosine"}, "schedule is 'cosine', but was 'linear'"),
        ({"workers": 3}, "replicas is 3, but was 2"),
        ({"freeze": ["word1"]}, "frozen rows differs"),
        ({"label_sample": {0: 0.5}}, "label_sample is"),
        ({"kind": FastText}, "the model is 'FastText', but was 'Word2Vec'"),
    ],
)
def test_another_corpus_or_setting_is_refused_by_name(change, named, tmp_path):
    same = {"kind": Word2Vec, "workers": 2, "reproducible": True}
    interrupted(folder=tmp_path, **same)
    before = (tmp_path / "checkpoint.emb").read_bytes()
    with pytest.raises(SettingError, match=named):
        train(checkpoint=tmp_path, resume=True, **same | change)
    assert (tmp_path / "checkpoint.emb").read_bytes() == before


def test_other_tags_are_another_corpus(tmp_path):
    interrupted(Doc2Vec, tmp_path)
    with pytest.raises(SettingError, match="the corpus differs"):
        train(Doc2Vec, tagged(TEXTS, first=1), checkpoint=tmp_path, resume=True)


@pytest.mark.parametrize("again", [[], DOCUMENTS], ids=["empty", "repeated"])
def test_piped_input_is_kept(kind, again, tmp_path):
    interrupted(kind, tmp_path, iter(DOCUMENTS))
    assert bits(train(kind, iter(again), checkpoint=tmp_path, resume=True)) == bits(train(kind))


def test_another_pipe_does_not_replace_the_kept_one(tmp_path):
    interrupted(Word2Vec, tmp_path, iter(DOCUMENTS))
    with pytest.raises(SettingError, match="the corpus differs"):
        train(Word2Vec, iter(DOCUMENTS[:50]), checkpoint=tmp_path, resume=True)
    assert column(train(Word2Vec, iter([]), checkpoint=tmp_path, resume=True), "documents") == [200] * 3


def test_fresh_walks_resume_with_the_epoch_begun_anew(tmp_path):
    interrupted(Word2Vec, tmp_path, reread=True)
    model = train(Word2Vec, DOCUMENTS[:150], checkpoint=tmp_path, resume=True, reread=True)
    assert column(model, "documents")[::2] == [200, 150] and len(model.wv) == len(train(Word2Vec).wv)


@pytest.mark.parametrize("change", ["NumPy's shuffle", "the number of steps"])
def test_an_epoch_that_a_later_release_divides_otherwise_starts_over(change, monkeypatch, tmp_path):
    scored = {"validation": lambda model: 0, "validate_every": 0.25, "reproducible": True}

    def stop(model):
        if model.history:
            raise KeyboardInterrupt
        return 0

    with pytest.raises(KeyboardInterrupt):
        train(Word2Vec, checkpoint=tmp_path, **scored | {"validation": stop})
    if change == "NumPy's shuffle":
        generator = np.random.default_rng
        monkeypatch.setattr(np.random, "default_rng", lambda seed: generator(seed + 1))
    else:
        rewrite(tmp_path / "checkpoint.emb", lambda content, _: content["run"]["state"].update(steps=999))
    with pytest.warns(EmbeddingsWarning, match="epoch 1 starts over"):
        model = train(Word2Vec, checkpoint=tmp_path, resume=True, **scored)
    assert column(model, "words", "epoch") == [WORDS] * 3


def test_an_unfinished_run_is_not_overwritten(tmp_path):
    interrupted(Word2Vec, tmp_path)
    with pytest.raises(StateError, match="unfinished run.*resume=True"):
        train(Word2Vec, Unread(), checkpoint=tmp_path)


def test_a_folder_in_use_is_refused(tmp_path):
    def intrude(model):
        with pytest.raises(StateError, match="Another run is writing"):
            train(Word2Vec, Unread(), checkpoint=tmp_path, resume=True)

    assert train(Word2Vec, checkpoint=tmp_path, callbacks=[callback(on_epoch_end=intrude)]).train_count == 1


def test_what_is_no_checkpoint_is_refused_and_left(tmp_path):
    with_vocabulary(Word2Vec).save(path := tmp_path / "checkpoint.emb")
    with pytest.raises(StateError, match="is not a checkpoint"):
        train(Word2Vec, Unread(), checkpoint=tmp_path)
    with pytest.raises(FileError, match="Name a writable folder"):
        train(Word2Vec, Unread(), checkpoint=path)
    assert not load(path).history


@pytest.mark.parametrize("damage", [lambda data: data[:-100], lambda data: data[:-4000] + bytes(4000)])
def test_a_damaged_checkpoint_is_an_error(damage, tmp_path):
    interrupted(Word2Vec, tmp_path)
    (path := tmp_path / "checkpoint.emb").write_bytes(damage(path.read_bytes()))
    with pytest.raises(FormatError, match="damaged"):
        train(Word2Vec, checkpoint=tmp_path, resume=True)


def fixture_run(source, folder, **more):
    """The stored checkpoint is this call on `fixture_documents()`, interrupted in its third epoch."""
    settings = {"vector_size": 4, "epochs": 4, "patience": 9, "validation": lambda model: len(model.history)}
    return train(Doc2Vec, source, checkpoint=folder, **settings, **more)


def fixture_documents():
    for number in range(30):
        yield TaggedDocument([f"w{(number + step * step) % 11}" for step in range(20)], [f"d{number % 5}"])


@pytest.mark.filterwarnings("ignore:.*starts over")  # where epochs are by now divided otherwise
def test_a_format_1_checkpoint_opens_and_finishes(tmp_path):
    folder = shutil.copytree(FIXTURE, tmp_path / "run")
    stored = load(folder / "checkpoint.emb", verify=True)
    assert (stored.wv.vectors.shape, stored.dv.vectors.shape) == ((11, 4), (5, 4))
    assert column(stored, "score") == [0, 1]
    model = fixture_run(iter([]), folder, resume=True)
    assert model.history[:2] == stored.history
    assert column(model, "words") == [600] * 4 and column(model, "documents") == [30] * 4
    assert np.isfinite(model.dv.vectors).all() and (model.dv.vectors != stored.dv.vectors).any(axis=1).all()
