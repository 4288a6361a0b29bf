"""Training on a cluster whose workers are threads of this process, and talk over loopback."""

import gzip
import json
import pickle
import time
from pathlib import Path

import numpy as np
import pytest

from embeddings import (
    CallbackAny2Vec,
    Corpus,
    Doc2Vec,
    EmbeddingsError,
    FastText,
    Pipeline,
    PositionalCBOW,
    TaggedDocument,
    Word2Vec,
    load,
)
from embeddings.training.cluster import connection
from tests.contract import test_new_kind
from tests.contract.toy import Toy, registered  # noqa: F401
from tests.sweeps import sweep
from tests.topics import TOPICS, share_of_neighbours_in_topic, tagged, topic_documents, word_score
from tests.training.test_reproducible import REPEATS, share_of_neighbours_in_group

DOCUMENTS = topic_documents()
SMALL = {"vector_size": 24, "sample": 0}
BRIEF = {"vector_size": 8, "epochs": 1, "rounds": 1}


def vocabulary(model):
    return [(word, model.wv.get_vecattr(word, "count")) for word in model.wv.index_to_key]


def counts(model):
    return [(entry["documents"], entry["words"]) for entry in model.history if entry["event"] == "epoch"]


@pytest.mark.parametrize(
    ("kind", "settings"),
    sweep(
        [
            (Word2Vec, {"sg": 1, "replicas": 5}),
            (Word2Vec, {"hs": 1}),
            (FastText, {"sg": 1, "bucket": 5000}),
            (PositionalCBOW, {"window": 5}),
        ],
        0,
        3,
    ),
)
def test_word_models_learn_and_are_ordinary_afterwards(client, text_file, tmp_path, kind, settings):
    model = kind(corpus_file=text_file, client=client, epochs=4, rounds=2, **settings, **SMALL)
    assert word_score(model) > 0.95
    assert counts(model) == [(600, 18_000)] * 4
    model.save(tmp_path / "model")
    for copy in (load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.wv.vectors, model.wv.vectors)
        assert copy.train(DOCUMENTS, epochs=1)[1] == 18_000


def test_own_and_shared_document_vectors_both_learn(client):
    documents = [TaggedDocument(words, [n, f"topic {n % TOPICS}"]) for n, words in enumerate(DOCUMENTS)]
    model = Doc2Vec(documents, dm=0, client=client, epochs=12, rounds=1, alpha=0.05, **SMALL)
    assert share_of_neighbours_in_topic(model.dv[list(range(600))]) > 0.9
    for topic in range(TOPICS):
        assert all(tag % TOPICS == topic for tag, _ in model.dv.most_similar(f"topic {topic}", topn=5))


@pytest.mark.usefixtures("registered")
def test_a_new_kind_learns_with_all_of_its_tables(client):
    model = Toy(test_new_kind.LABELLED, client=client, rounds=2, **test_new_kind.SMALL)
    assert test_new_kind.accuracy(model) > 0.95 and model.label_squares.min() > 1


def sources(folder):
    dask_bag, dask_frame = pytest.importorskip("dask.bag"), pytest.importorskip("dask.dataframe")
    pandas = pytest.importorskip("pandas")
    texts = [" ".join(words).title() if number % 50 else "" for number, words in enumerate(DOCUMENTS)]
    frame = pandas.DataFrame({"id": [f"d{number % 500}" for number in range(600)], "text": texts})
    (folder / "lines.txt").write_text("\n".join(texts) + "\n")
    (folder / "lines.gz").write_bytes(gzip.compress("\n".join(texts).encode()))
    frame.to_json(folder / "rows.jsonl", orient="records", lines=True)
    frame.to_parquet(folder / "rows.parquet", row_group_size=70)
    (folder / "many").mkdir()
    for number in range(7):
        (folder / "many" / f"{number}.txt").write_text("\n".join(texts[number::7]))
    return {
        "byte ranges": {"documents": Corpus("lines.txt")},
        "corpus_file": {"corpus_file": "lines.txt"},
        "compressed": {"documents": Corpus("lines.gz")},
        "folder": {"documents": Corpus("many", format="lines")},
        "json": {"documents": Corpus("rows.jsonl", tags="id")},
        "row groups": {"documents": Corpus("rows.parquet", tags="id")},
        "phrases": {"documents": Corpus("lines.txt", phrases=True)},
        "capped": {"documents": Corpus("lines.txt"), "max_vocab_size": 50},
        "bag": {"documents": dask_bag.from_sequence(tagged(DOCUMENTS), npartitions=5)},
        "bag of texts": {"documents": Corpus.from_texts(dask_bag.from_sequence(texts, npartitions=4))},
        "frame": {"documents": Corpus(dask_frame.from_pandas(frame, npartitions=4), tags="id")},
    }


def test_every_source_gives_one_machines_vocabulary_without_being_read_here(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, source in sources(tmp_path).items():
        with pytest.importorskip("dask").config.set(scheduler="synchronous"):
            alone = Doc2Vec(**source, vector_size=8, epochs=1)
        with monkeypatch.context() as patch:
            patch.setattr("embeddings.models.training_input.encode", None)
            model = Doc2Vec(**source, client=client, **BRIEF)
        assert vocabulary(model) == vocabulary(alone), name
        assert model.dv.index_to_key == alone.dv.index_to_key, name
        assert (counts(model), model.pipeline) == (counts(alone), alone.pipeline), name
        assert model.vocabulary_report == alone.vocabulary_report, name


@pytest.mark.parametrize("on_workers", sweep([False, True], 1))
def test_bins_give_way_on_repeats(dask, client, on_workers):
    corpus = REPEATS[0].tolist()
    source = pytest.importorskip("dask.bag").from_sequence(corpus, npartitions=2) if on_workers else corpus
    model = Word2Vec(source, client=client, replicas=32, sg=1, sample=0, vector_size=32)
    assert share_of_neighbours_in_group(model) > 0.95
    assert counts(model) == [(600, 60_000)] * 5


def test_one_long_line_is_shared_by_all_bins(client, tmp_path):
    (tmp_path / "line").write_text(" ".join(word for words in DOCUMENTS for word in words))
    model = Doc2Vec(corpus_file=tmp_path / "line", client=client, **BRIEF)
    assert counts(model) == [(1, 18_000)]


def test_the_bits_do_not_depend_on_the_workers(dask, start_cluster, client, text_file):
    settings = {
        "reproducible": True,
        "replicas": 4,
        "rounds": 2,
        "epochs": 2,
        "dm": 0,
        "dbow_words": 1,
    } | SMALL
    on_three = Doc2Vec(corpus_file=text_file, client=client, **settings)
    with start_cluster(1) as cluster, dask.Client(cluster, set_as_default=False) as other:
        on_one = Doc2Vec(corpus_file=text_file, client=other, **settings)
    np.testing.assert_array_equal(on_three.wv.vectors, on_one.wv.vectors)
    np.testing.assert_array_equal(on_three.dv.vectors, on_one.dv.vectors)


def test_continuing_a_model_keeps_frozen_rows_and_samples_by_label(client):
    documents = [TaggedDocument(words, [n, "odd" if n % 2 else "even"]) for n, words in enumerate(DOCUMENTS)]
    model = Doc2Vec(documents, vector_size=8, epochs=1)
    words, before = model.wv.vectors.copy(), model.dv.vectors.copy()
    options = {"label_sample": {"odd": 0}, "freeze": {"words": True, "documents": [0]}}
    model.train(documents, epochs=1, client=client, rounds=1, **options)
    moved = (model.dv.vectors != before).any(axis=1)
    assert {model.dv.index_to_key[row] for row in np.flatnonzero(moved)} == {*range(2, 600, 2), "even"}
    assert model.history[-1]["documents_left_out"] == 300
    np.testing.assert_array_equal(model.wv.vectors, words)


def test_validation_stops_early_and_a_callbacks_edit_reaches_the_workers(client, text_file):
    class Mark(CallbackAny2Vec):
        def on_epoch_begin(self, model):
            model.wv.vectors[-1] = 0.5

    scores = iter([3.0, *[1.0] * 20])
    options = {
        "validation": lambda _: next(scores),
        "validation_duty": 1,
        "patience": 1,
        "callbacks": [Mark()],
    }
    model = Word2Vec(corpus_file=text_file, client=client, alpha=1e-4, **options, **BRIEF | {"epochs": 20})
    assert len(model.history) < 8
    np.testing.assert_allclose(model.wv.vectors[-1], 0.5, atol=0.01)


@pytest.mark.exhaustive
def test_the_scheduler_holds_as_much_in_late_rounds_as_in_early_ones_and_then_nothing(client, text_file):
    scheduler, sizes = client.cluster.scheduler, []

    def settled_size():
        deadline, last = time.monotonic() + 5, -1
        while last != len(scheduler.tasks) and time.monotonic() < deadline:
            last = len(scheduler.tasks)
            time.sleep(0.1)
        return last

    def schedule(progress):  # unlike a callback, it leaves the workers as they are
        if abs(progress * 6 % 1 - 0.5) < 1e-4:
            sizes.append(settled_size())
        return 0.025

    model = Word2Vec(corpus_file=text_file, client=client, schedule=schedule, vector_size=8, epochs=6)
    assert len(sizes) == 6 and 0 < sizes[-1] <= sizes[1] + 3
    deadline = time.monotonic() + 20
    while (
        scheduler.tasks or any(w.state.actors for w in client.cluster.workers.values())
    ) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not scheduler.tasks and model.history


def test_a_tasks_error_is_the_runs(client, text_file):
    def step(token):
        raise ZeroDivisionError("in my step")

    with pytest.raises(ZeroDivisionError, match="in my step"):
        Word2Vec(Corpus(text_file, pipeline=Pipeline().then(step)), client=client)
    with pytest.raises(EmbeddingsError, match="diverged"):
        Word2Vec(corpus_file=text_file, client=client, alpha=1e6)


def test_a_workers_warning_is_the_clients(client, tmp_path):
    rows = [json.dumps({"text": " ".join(words)}) for words in DOCUMENTS]
    (tmp_path / "rows.jsonl").write_text("\n".join([*rows[:500], "{oops", *rows[500:]]))
    with pytest.warns(UserWarning, match="Skipped 1 malformed"):
        Word2Vec(Corpus(tmp_path / "rows.jsonl", on_error="skip"), client=client, **BRIEF)


def test_other_versions_and_other_clients_are_refused(client, monkeypatch):
    replies = {"tcp://there": {"numpy": "1.0"}}
    monkeypatch.setattr(client, "run", lambda *_, **__: replies)
    with pytest.raises(ValueError, match="tcp://there does not match.*numpy is 1.0 there"):
        Word2Vec(DOCUMENTS, client=client)
    with pytest.raises(TypeError, match="dask.distributed.Client"):
        Word2Vec(DOCUMENTS, client="tcp://127.0.0.1:8786")


def test_code_outside_training_counts_as_another_version(monkeypatch):
    def digest():
        return connection._source_digest.__wrapped__()

    before, read = digest(), Path.read_text
    monkeypatch.setattr(
        Path, "read_text", lambda path, *how: read(path, *how) + "#" * (path.name == "tile.py")
    )
    assert digest() != before


def test_a_bin_of_one_job_is_trained_once_however_many_rounds_there_are(client):
    model = Word2Vec(DOCUMENTS[:40], client=client, epochs=2, rounds=6, **SMALL)
    assert counts(model) == [(40, 1200)] * 2


def test_last_items_are_held_out_on_a_cluster_too(client, text_file):
    corpus = Corpus(text_file, pretokenized=True)
    options = {"vector_size": 8, "epochs": 1, "validation": "last-items+repeats"}
    there, here = (Word2Vec(corpus, client=each, **options).history[-1] for each in (client, None))
    assert (there["words"], there["baseline"]) == (here["words"], here["baseline"])
    assert there["words"] == sum(len(words) - 1 for words in corpus)


def test_there_are_rounds_enough_for_every_score_that_is_asked_for(client):
    options = {"validation": lambda _: 1.0, "validate_every": 0.25, "validation_duty": 1, "replicas": 1}
    model = Word2Vec(DOCUMENTS, client=client, epochs=1, **options, **SMALL)
    assert [entry["event"] for entry in model.history] == ["validation"] * 3 + ["epoch"]
