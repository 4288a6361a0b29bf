"""The random choices: subsampling, windows and noise."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from embeddings.kernels.learn.sampling import AHEAD, END, Batch, sample_batch
from embeddings.training.jobs import JobList
from tests.kernels.samples import choices_made, make_corpus, make_tables, make_workload, whole_corpus_job


def sample(workload, seed=7):
    job = whole_corpus_job(workload, seed=seed)
    learner = workload.learner(make_tables(workload.recipe))
    learner(job)
    return choices_made(learner)


def examples(workload, seed=7):
    spans, words, reaches, _ = sample(workload, seed)
    return [
        (
            words[centre],
            words[max(first, centre - reaches[centre]) : min(end, centre + reaches[centre] + 1)].tolist(),
        )
        for first, first_centre, centres_end, end, _ in spans
        for centre in range(first_centre, centres_end)
    ]


def assert_drawn_from(counts, expected, variances):
    squared_errors = (counts - expected)[variances > 1] ** 2 / variances[variances > 1]
    assert squared_errors.mean() < 1 + 5 * np.sqrt(2 / len(squared_errors))


def test_words_are_kept_by_word2vecs_formula():
    corpus = make_corpus([100] * 500)
    workload = make_workload(corpus, sample=1e-3, window=0)
    ratios = workload.recipe.counts / workload.recipe.counts.sum() / 1e-3
    chances = np.minimum(1, (np.sqrt(ratios) + 1) / ratios)
    kept = np.bincount([word for word, _ in examples(workload)], minlength=len(chances))
    assert_drawn_from(kept, corpus.counts * chances, corpus.counts * chances * (1 - chances))
    np.testing.assert_array_equal(kept[chances == 1], corpus.counts[chances == 1])


@pytest.mark.parametrize("exponent", [0.75, 0, 1, -0.5])
def test_noise_follows_the_exponent(exponent):
    workload = make_workload(make_corpus([100] * 300), ns_exponent=exponent, negative=1)
    spans, _, _, negatives = sample(workload)
    weights = workload.recipe.counts.astype(float) ** exponent
    drawn = np.bincount(negatives(np.arange(spans[-1][3])[:, None]).ravel(), minlength=len(weights))
    expected = drawn.sum() * weights / weights.sum()
    assert_drawn_from(drawn, expected, expected)


@pytest.mark.parametrize("negative", [2, 5, 15])
def test_neighbours_share_no_noise(negative):
    workload = make_workload(make_corpus([9]), negative=negative)
    objective = workload.learner(make_tables(workload.recipe))._objective
    places = np.arange(11)[:, None] * objective.draws + objective.noise_offsets[1 : 1 + negative]
    assert len(np.unique(places)) == places.size


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.integers(0, 150), min_size=1, max_size=5).filter(any), st.sampled_from([1, 7, 100, None]))
@example([100, 100], None)
def test_no_job_overruns_its_batch(lengths, window):
    workload = make_workload(make_corpus(lengths), window=window, sample=0, size=1)
    learner, job = workload.learner(make_tables(workload.recipe)), workload.plan.epoch(0, lambda _: 0.0)
    room = len(learner._batch.words)
    roomy = Batch(*(np.zeros((2000 + len(part), *part.shape[1:]), part.dtype) for part in learner._batch))
    for number in range(workload.plan.jobs):
        spans, *_ = sample_batch(learner._text, learner._sampler, job(number).pieces, np.uint64(0), roomy)
        assert spans <= len(learner._batch.spans)
        assert roomy.spans[:spans, END].max(initial=0) + AHEAD < room


def test_windows_shrink_evenly():
    spans, _, reaches, _ = sample(make_workload(make_corpus([100] * 300), window=5))
    counts = np.bincount(reaches[: spans[-1][3]], minlength=6)
    assert counts[0] == 0
    assert_drawn_from(counts[1:], counts.sum() / 5, np.full(5, counts.sum() / 5))


def test_examples_depend_on_the_seed_and_not_on_where_the_corpus_is_cut():
    corpus = make_corpus([3000, 0, 5, 700])
    finely_cut, whole = make_workload(corpus), make_workload(corpus)
    whole.plan = JobList(corpus.sentence_starts, corpus.document_starts, 1, shuffled=False)
    assert len(finely_cut.plan.pieces) > 100 > len(whole.plan.pieces)
    assert examples(finely_cut) == examples(whole) != examples(whole, seed=8)
