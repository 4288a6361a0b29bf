"""The run, the engines, checkpoints, files and the shell serve a kind from outside the package."""

import pickle
import signal

import numpy as np
import pytest

from embeddings import TaggedDocument, load
from embeddings.errors import SettingError, WrongTypeError
from tests.cli.running import runner
from tests.contract.toy import Toy, registered  # noqa: F401
from tests.topics import TOPICS, topic_documents
from tests.training.samples import callback

pytestmark = pytest.mark.usefixtures("registered")

LABELLED = [TaggedDocument(words, [f"topic {n % TOPICS}"]) for n, words in enumerate(topic_documents(120))]
SMALL = {"vector_size": 8, "epochs": 4, "workers": 1, "min_count": 1, "softness": 0.5}


def tables(model):
    return [model.wv.vectors, model.dv.vectors, model.word_squares, model.label_squares]


def accuracy(model):
    return np.mean(
        [[label] == each.tags for label, each in zip(model.predict(LABELLED), LABELLED, strict=True)]
    )


@pytest.mark.parametrize("engine", [{}, {"workers": 3}, {"reproducible": True, "replicas": 2, "rounds": 4}])
def test_it_learns_on_each_engine(engine):
    model = Toy(LABELLED, **SMALL | engine)
    assert accuracy(model) > 0.95 and model.word_squares.min() > 1 and model.label_squares.min() > 1
    assert [entry["documents"] for entry in model.history] == [120] * 4


def test_it_has_its_own_settings_and_no_others():
    assert (Toy().softness, Toy().alpha) == (1, 0.5) and not hasattr(Toy(), "window")
    with pytest.raises(SettingError, match="softness"):
        Toy(softness=0)
    with pytest.raises(WrongTypeError, match="no argument 'negative'"):
        Toy(negative=5)
    with pytest.raises(WrongTypeError, match="has no sample"):
        Toy().build_vocab(LABELLED, sample=0)
    with pytest.raises(SettingError, match="cannot be scored on held-out text"):
        Toy(LABELLED, validation=LABELLED)


def test_an_interrupted_run_resumes_to_the_same_bits(tmp_path):
    def interrupt(model):
        if len(model.history) == 2:
            signal.raise_signal(signal.SIGINT)

    options = SMALL | {"validation": accuracy, "patience": 9, "checkpoint": tmp_path / "run"}
    with pytest.raises(KeyboardInterrupt):
        Toy(LABELLED, callbacks=[callback(on_epoch_end=interrupt)], **options)
    assert len(load(tmp_path / "run" / "checkpoint.emb").history) == 2
    with pytest.raises(SettingError, match="softness is 2.0, but was 0.5"):
        Toy(LABELLED, resume=True, **options | {"softness": 2})
    whole = Toy(LABELLED, **options | {"checkpoint": None})
    np.testing.assert_equal(tables(Toy(LABELLED, resume=True, **options)), tables(whole))


def test_it_is_saved_and_pickled_with_its_optimizer_and_then_updated(tmp_path):
    model = Toy(LABELLED, **SMALL)
    model.save(tmp_path / "toy.emb")
    copies = [load(tmp_path / "toy.emb"), load(tmp_path / "toy.emb", "r"), pickle.loads(pickle.dumps(model))]
    for each in (model, *copies):
        each.wv.sort_by_descending_frequency()
        each.update([*LABELLED[:9], TaggedDocument(["new", "words"], ["new topic"])])
        assert type(each) is Toy and each.softness == 0.5
        np.testing.assert_equal(tables(each), tables(model))
    assert model.word_squares.shape == (len(model.wv), 1) and model.label_squares.shape == (TOPICS + 1, 1)


def test_the_shell_trains_it(capsys, monkeypatch, tmp_path):
    run = runner(capsys, monkeypatch, tmp_path)
    run("train posts.csv -o m.emb --model toy --tags topic --softness 2 --epochs 1")
    run("train posts.csv -o m.emb --continue m.emb --tags topic")
    assert (load("m.emb").softness, len(load("m.emb").history)) == (2, 2)
    assert "toy" in run("info m.emb").out
    assert "needs --model toy" in run("train lines.txt -o m.emb --softness 2", 2).err
    assert "--window does not apply" in run("train lines.txt -o m.emb --model toy --window 2", 2).err
