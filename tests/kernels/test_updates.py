"""Each kernel's update, loss and count of examples against the NumPy reference."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from embeddings.training.tables import DOCUMENTS, NGRAMS, NODES, OUTPUTS, PADDING, WORDS
from embeddings.training.windows.learners import StrandLearner
from embeddings.training.windows.recipe import CONCATENATION, EACH, MEAN, SUM
from tests.kernels.reference import Reference, StrandReference
from tests.kernels.samples import (
    WORD_COUNT,
    choices_made,
    make_corpus,
    make_tables,
    make_workload,
    whole_corpus_job,
)
from tests.sweeps import sweep

MODELS = {
    "skip-gram": {"combination": EACH},
    "cbow": {"combination": MEAN},
    "cbow sum": {"combination": SUM},
    "dbow": {"tagged": True, "window": 0},
    "dbow, two tags": {"tagged": True, "window": 0, "tags_each": 2},
    "dbow with words": {"tagged": True},
    "dbow with words, two tags": {"tagged": True, "tags_each": 2},
    "dm": {"tagged": True, "combination": MEAN, "tags_each": 2},
    "dm sum": {"tagged": True, "combination": SUM},
    "dm concatenation": {"tagged": True, "combination": CONCATENATION, "concatenated_tags": 1, "window": 2},
    "subword skip-gram": {"subwords": True},
    "subword cbow": {"subwords": True, "combination": MEAN},
}
SOME_WORDS = (np.arange(WORD_COUNT) % 3 == 0).astype(np.uint8)


def check_against_reference(tags_each=1, lengths=(9, 0, 1, 45, 2, 14), rate=0.03, strands=False, **settings):
    workload = make_workload(make_corpus(lengths, tags_each), **settings)
    tables, job = make_tables(workload.recipe), whole_corpus_job(workload, rate=rate)
    before = {name: table.copy() for name, table in tables.items()}
    learner = StrandLearner(workload, tables, {}, 1) if strands else workload.learner(tables)
    reference = (StrandReference if isinstance(learner, StrandLearner) else Reference)(
        workload, tables, job.rate
    )
    counters = learner(job)
    reference.run(*choices_made(learner))

    assert (counters.words, counters.documents) == (sum(lengths), len(lengths))
    assert counters.examples == reference.examples > 20
    assert counters.loss == pytest.approx(reference.loss, rel=2e-4)
    assert max(np.abs(tables[name] - before[name]).max() for name in tables) > 5e-3
    for name, table in tables.items():
        np.testing.assert_allclose(table, reference.tables[name], atol=5e-5, err_msg=name)
        assert np.isnan(table.base[:16]).all() and np.isnan(table.base[-16:]).all()


@pytest.mark.parametrize("negative", [1, 5, 15])
@pytest.mark.parametrize("size", sweep([1, 7, 100, 300], 1, 2))
@pytest.mark.parametrize("model", MODELS)
def test_negative_sampling(model, size, negative):
    check_against_reference(size=size, negative=negative, **MODELS[model])


@pytest.mark.parametrize("negative", [1, 2, 5, 6, 25])
@pytest.mark.parametrize("size", sweep([7, 100, 1, 300], 1, 2))
@pytest.mark.parametrize("model", ["cbow", "dbow", "dm"])
def test_strands_that_share_their_noise(model, size, negative):
    check_against_reference(strands=True, size=size, negative=negative, rate=0.01, **MODELS[model])


@pytest.mark.parametrize(
    "settings",
    [
        {"row_rates": True},
        {"is_update": True},
        {"rate": 0.12},
        {"frozen": {WORDS: SOME_WORDS}},
        {"frozen": {OUTPUTS: SOME_WORDS}},
        {"window": None},
        {"window": 10_000},
        {"lengths": [1, 2, 3] * 9},
        {"lengths": [900], "rate": 0.002},
    ],
    ids=str,
)
@pytest.mark.parametrize("model", ["cbow", "dm"])
def test_strands_follow_rates_frozen_rows_and_any_sentences(model, settings):
    check_against_reference(strands=True, size=7, **MODELS[model] | settings)


@pytest.mark.parametrize(
    ("words", "labels", "is_shared"), [(5000, 200, True), (5000, 2, False), (20, 200, False)]
)
def test_noise_is_shared_only_where_strands_seldom_meet_on_a_row(words, labels, is_shared):
    corpus = replace(make_corpus([10] * 200, words=words), tag_ids=np.arange(200, dtype=np.int32) % labels)
    workload = make_workload(corpus, tagged=True, combination=MEAN, sample=0.001 if words > 20 else 0)
    assert StrandLearner.suits(workload) == is_shared


@pytest.mark.parametrize("model", MODELS)
def test_a_rate_for_each_row(model):
    check_against_reference(size=100, hs=True, row_rates=True, **MODELS[model])


@pytest.mark.parametrize("row_rates", [False, True])
@pytest.mark.parametrize("model", MODELS)
def test_an_updates_rate_for_each_row_of_every_table(model, row_rates):
    check_against_reference(size=100, hs=True, is_update=True, row_rates=row_rates, **MODELS[model])


@pytest.mark.parametrize("negative", [0, 3])
@pytest.mark.parametrize("size", [7, 100])
@pytest.mark.parametrize("model", MODELS)
def test_hierarchical_softmax(model, size, negative):
    check_against_reference(size=size, negative=negative, hs=True, **MODELS[model])


@pytest.mark.parametrize("size", [*range(1, 16), *range(16, 145, 8)])
def test_every_length_of_block_and_of_end(size):
    check_against_reference(size=size, combination=MEAN)


@pytest.mark.parametrize("window", [1, 25, None])
@pytest.mark.parametrize("model", ["skip-gram", "cbow", "subword skip-gram", "subword cbow"])
def test_windows(model, window):
    check_against_reference(window=window, shrink_windows=False, **MODELS[model])


@pytest.mark.parametrize("rate", [0.01, 0.05, 0.12])
@pytest.mark.parametrize("model", ["skip-gram", "cbow", "dbow", "subword cbow"])
def test_fewer_steps_are_taken_at_once_on_repeats_and_at_high_rates(model, rate):
    check_against_reference(size=7, rate=rate, sample=0, **{"window": 12} | MODELS[model])


@pytest.mark.parametrize("size", [1, 7, 100])
@pytest.mark.parametrize("model", [name for name, settings in MODELS.items() if settings.get("tagged")])
def test_only_documents_learn_in_inference(model, size):
    frozen = dict.fromkeys([WORDS, OUTPUTS, NODES, PADDING], True)
    check_against_reference(size=size, hs=True, frozen=frozen, **MODELS[model])


@pytest.mark.parametrize("frozen", [{WORDS: SOME_WORDS}, {WORDS: True}, {OUTPUTS: True}, {NGRAMS: True}])
@pytest.mark.parametrize("model", ["skip-gram", "cbow", "subword skip-gram", "subword cbow"])
def test_frozen_rows(model, frozen):
    check_against_reference(size=7, frozen=frozen, **MODELS[model])


@pytest.mark.parametrize("model", ["dbow", "dm"])
def test_frozen_documents(model):
    check_against_reference(size=7, frozen={DOCUMENTS: True}, **MODELS[model])


@pytest.mark.parametrize("model", ["skip-gram", "cbow", "subword skip-gram", "subword cbow"])
def test_holding_frequent_rows_apart_changes_little(model, monkeypatch):
    """Alone, private rows change nothing. Held words see their shared n-grams late, so they differ a bit."""
    workload = make_workload(make_corpus([50] * 200), **MODELS[model])
    workload.plan.jobs, job, changes = 1, whole_corpus_job(workload, rate=1e-4), []
    for least_uses in (np.inf, 1):
        monkeypatch.setattr("embeddings.training.windows.row_map._LEAST_HOT_USES", least_uses)
        tables = make_tables(workload.recipe)
        learner = workload.learner(tables, sharers=2)
        assert learner._rows.hot_rows == (WORD_COUNT if least_uses == 1 else 0)
        learner(job)
        before = make_tables(workload.recipe)
        changes.append(np.concatenate([tables[name] - before[name] for name in tables]))
    error = np.linalg.norm(changes[1] - changes[0]) / np.linalg.norm(changes[0])
    assert error < (0.1 if "subword" in model else 1e-3)


@pytest.mark.exhaustive
def test_on_a_processor_without_vector_extensions():
    tests = f"{__file__}::test_hierarchical_softmax", "-k", "not subword and 100", "-p", "no:cacheprovider"
    environment = os.environ | {"NUMBA_CPU_NAME": "generic"}
    run = subprocess.run(
        [sys.executable, "-m", "pytest", *tests], env=environment, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout
