"""Document vectors from a run so brief that rows never leave their early growth."""

import numpy as np
import pytest

from embeddings import Doc2Vec
from embeddings.training.jobs import JobList
from tests.kernels.samples import make_corpus, make_workload
from tests.topics import share_of_neighbours_in_topic, tagged, topic_documents


@pytest.mark.filterwarnings("ignore:invalid value")  # a document that never moved has a vector of zeros
def test_dbow_with_words_learns_topics_from_heavily_thinned_text():
    """With Lbl2Vec's settings. The text is longer than a job, and what is kept of it is far shorter."""
    documents = tagged(topic_documents(800, 240))
    settings = {"dm": 0, "dbow_words": 1, "hs": 1, "window": 15, "sample": 1e-5, "epochs": 1, "workers": 1}
    models = (Doc2Vec(documents, seed=seed, **settings) for seed in range(12))
    assert np.mean([share_of_neighbours_in_topic(model.dv.vectors) for model in models]) > 0.9


@pytest.mark.parametrize("window", [0, 3])
def test_plain_dbow_cuts_only_the_long_documents_of_a_small_corpus(window):
    corpus = make_corpus([0, *[90, 0, 3, 140] * 60, 2000, 50, 0])
    recipe = make_workload(corpus, tagged=True, window=window).recipe
    vars(recipe)["is_small"] = True
    plan = recipe.workload(corpus, None, np.arange(corpus.document_count, dtype=np.int32)).plan
    cuts = np.setdiff1d(plan.pieces[:, 0], corpus.sentence_starts)
    lengths = np.diff(corpus.sentence_starts)[np.searchsorted(corpus.sentence_starts, cuts) - 1]
    assert set(lengths) >= {90, 140, 2000} if window else set(lengths) == {2000}


@pytest.mark.parametrize("seed", range(20))
def test_pieces_that_spare_documents_cover_the_corpus_and_fit_a_batch(seed):
    random = np.random.default_rng(seed)
    sentence_starts = np.cumsum([0, *random.geometric(1 / 30, 500) - 1])
    document_starts = np.sort([0, *random.integers(0, 501, 150), 500])
    plan = JobList(sentence_starts, document_starts, 100_000, spares_documents=True)
    tokens = plan.pieces[:, 0]
    assert (tokens[0], tokens[-1]) == (0, plan.words)
    assert 0 < np.diff(tokens).min() <= np.diff(tokens).max() <= plan.longest_piece
