"""Long lines, and offsets past 32 bits."""

import random
import sys
import threading
import time

import numpy as np
import pytest

from benchmarks.hangs.faults import in_workers
from benchmarks.hangs.subjects import Training, long_line
from embeddings import Doc2Vec, Word2Vec
from embeddings.corpus.encoded import CorpusExtent, EncodedCorpus
from embeddings.models.settings import Settings
from embeddings.models.state import state_of
from embeddings.models.training_input import rows_of
from embeddings.training.jobs import Job, JobList
from embeddings.training.tables import zeros
from tests.training.samples import TEXTS, column, train, with_vocabulary


def test_a_line_of_50000_tokens_is_trained_whole_by_all_workers(kind):
    training, threads = Training(kind.__name__, random.Random(0)), set()
    training.texts = [long_line(random.Random(0), 50_000)]
    training.settings |= {"epochs": 1, "workers": 3} | ({"dm": 1} if kind is Doc2Vec else {})
    with in_workers(lambda: threads.add(threading.current_thread().name) or time.sleep(0.002)):
        model = training.run(reproducible=False)  # its ledger checks 500 rows along the line
    assert column(model, "words") == [50_000] and len(threads) == 3


def test_a_line_of_100_megabytes(tmp_path):
    words = " ".join(f"{number:099}" for number in range(1000)) + " "
    with open(tmp_path / "line.txt", "w") as file:
        file.writelines([words] * 1000 + ["last"])
    model = train(
        Word2Vec, None, corpus_file=tmp_path / "line.txt", epochs=1, workers=2, window=1, negative=1
    )
    (tmp_path / "line.txt").unlink()
    assert (column(model, "words"), column(model, "documents")) == ([1_000_001], [1])
    assert model.syn1neg[model.wv.key_to_index["last"]].any()


@pytest.mark.parametrize("dm", [0, 1])
def test_inference_reads_a_long_document_to_its_end(dm):
    model = train(Doc2Vec, dm=dm)
    assert model.infer_vector(["unknown"] * 50_000 + TEXTS[0]).any()


@pytest.mark.skipif(sys.platform != "linux", reason="needs sparse files")
@pytest.mark.parametrize("dm", [0, 1])
def test_kernels_reach_rows_past_2_to_the_32_entries(dm, tmp_path):
    """Inference takes tables with any distance between their rows, so a few rows can span 34 GB."""
    model = train(Doc2Vec, dm=dm)
    expected = model.infer_vectors(TEXTS)
    rows, size = model.syn1neg.shape
    spread = np.memmap(tmp_path / "sparse", np.float32, "w+", shape=(rows, 2**33 // rows))
    (tmp_path / "sparse").unlink()
    spread[:, :size], spread[:, size : 2 * size] = model.syn1neg, model.wv.vectors
    model.syn1neg, model.wv.vectors = spread[:, :size], spread[:, size : 2 * size]
    assert np.array_equal(model.infer_vectors(TEXTS), expected)


def test_jobs_cover_a_corpus_past_2_to_the_32_tokens():
    sentence_starts = np.array([0, 10, 2**31 + 5, 2**32 + 7, 2**32 + 20])
    plan = JobList(sentence_starts, np.arange(5), job_words=32_768)
    tokens = plan.pieces[:, 0]
    assert (plan.words, tokens[0], tokens[-1]) == (2**32 + 20, 0, 2**32 + 20)
    assert 0 < np.diff(tokens).min() <= np.diff(tokens).max() <= plan.longest_piece
    assert np.array_equal(plan.pieces[:-1, 1], np.searchsorted(sentence_starts, tokens[:-1], "right") - 1)


@pytest.mark.skipif(sys.platform != "linux", reason="needs sparse files")
def test_kernels_reach_tokens_past_2_to_the_31(monkeypatch, tmp_path):
    """Only the last piece is run, since reading all 8 GB would take a minute."""
    ids = np.memmap(tmp_path / "sparse", np.int32, "w+", shape=2**31 + 10)
    (tmp_path / "sparse").unlink()
    ids[-10:] = [1, 2] * 5
    starts, no_tags = np.array([0, 2**31, 2**31 + 10]), (np.zeros(0, np.int32), np.zeros(3, np.int64))
    corpus = EncodedCorpus(ids, starts, np.arange(3), ["unknown", "word1", "word2"], [], *no_tags, None)
    model = with_vocabulary(Word2Vec)
    recipe = state_of(model).recipe(Settings.of(model))
    tables = {name: zeros(*shape) for name, shape in recipe.shapes.items()}
    monkeypatch.setattr(EncodedCorpus, "check", lambda *arguments: CorpusExtent(2**31, 0, 2, -1))
    workload = recipe.workload(corpus, rows_of(model.wv, corpus.keys))
    counters = workload.learner(tables)(Job(np.array([len(workload.plan.pieces) - 2]), 0.025, 0))
    assert (counters.documents, counters.trained_words, counters.examples) == (1, 10, 10)
