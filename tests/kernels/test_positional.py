"""The positional kernel against a plain NumPy statement of it."""

import math

import numpy as np
import pytest

from embeddings.kernels.learn.mixing import GROUP
from embeddings.kernels.learn.positional import BUNDLE, POSITION_RATE, STRETCH, WEIGHING_EVERY
from embeddings.kernels.learn.rows import HIGHEST_RATE
from embeddings.kernels.learn.sampling import sample_batch
from embeddings.training.tables import OUTPUTS, WORDS
from embeddings.training.windows.positional import POSITIONS, WEIGHTED
from tests.kernels.samples import (
    WORD_COUNT,
    choices_made,
    make_corpus,
    make_tables,
    make_workload,
    whole_corpus_job,
)
from tests.sweeps import sweep


def without_runs(spans, words):
    """The bounds of each span once its runs are joined. `words` is changed to match."""
    for first, first_centre, centres_end, end, _ in spans:
        kept = np.flatnonzero(np.diff(words[first:end], prepend=-1)) + first
        words[first : first + len(kept)] = words[kept]
        yield first, *(first + int((kept < bound).sum()) for bound in (first_centre, centres_end, end))


def reference(recipe, tables, rate, learner):
    """Steps `tables`, and returns the loss and the number of examples."""
    spans, words, _, negatives = choices_made(learner)
    inputs, outputs, positions = (tables[name] for name in (WORDS, OUTPUTS, POSITIONS))
    window, loss, examples = recipe.architecture.window, 0.0, 0
    pending, weighed = np.zeros_like(positions), 0
    offsets = [*range(-window, 0), *range(1, window + 1)]
    rates = {
        name: recipe.rates_of_rows * (1 - np.asarray(recipe.frozen.get(name, 0))) for name in (WORDS, OUTPUTS)
    }
    for first, first_centre, centres_end, end in without_runs(spans, words):
        for start in range(first_centre, centres_end if end - first > 1 else 0, STRETCH):
            centres, old_inputs, old_positions = (
                range(start, min(start + STRETCH, centres_end)),
                inputs.copy(),
                positions.copy(),
            )
            weighing = int(learner._batch.states[start] & np.uint64(0xFFFF)) % (
                bundles := math.ceil(len(centres) / BUNDLE)
            )
            read = words[max(first, start - window) : min(end, centres[-1] + window + 1)].tolist()
            for group in range(0, len(centres), GROUP):
                scored = []
                for centre in centres[group : group + GROUP]:
                    context = [
                        (place, words[centre + by])
                        for place, by in enumerate(offsets)
                        if first <= centre + by < end
                    ]
                    hidden = sum(old_positions[place] * old_inputs[word] for place, word in context)
                    hidden /= math.sqrt(2 * window * len(context))
                    targets = [
                        (words[centre], 1),
                        *((row, 0) for row in negatives(centre) if row != words[centre]),
                    ]
                    chances = [
                        1 / (1 + recipe.negative * math.exp(-hidden @ outputs[row])) for row, _ in targets
                    ]
                    loss -= sum(
                        math.log(p if label else 1 - p)
                        for p, (_, label) in zip(chances, targets, strict=True)
                    )
                    steps = [
                        (row, rate * (label - p)) for p, (row, label) in zip(chances, targets, strict=True)
                    ]
                    scored.append((centre, context, hidden, steps))
                for centre, context, hidden, steps in scored:
                    gradient, examples = np.zeros(len(hidden)), examples + 1
                    for row, step in steps:
                        gradient += step * outputs[row]
                        outputs[row] += rates[OUTPUTS][row] * step * hidden
                    for place, word in context:
                        share = min(1, HIGHEST_RATE / (recipe.rates_of_rows[word] * read.count(word)))
                        inputs[word] += share * rates[WORDS][word] * gradient * old_positions[place]
                        if (centre - start) // BUNDLE == weighing and not recipe.frozen.get(POSITIONS):
                            pending[place] += POSITION_RATE * bundles * gradient * old_inputs[word]
            if examples >= weighed + WEIGHING_EVERY:
                positions += pending
                pending, weighed = np.zeros_like(positions), examples
    positions += pending
    return loss, examples


def check(lengths=(9, 0, 1, 150, 2, 14), **settings):
    workload = make_workload(make_corpus(lengths), combination=WEIGHTED, row_rates=True, **settings)
    tables, job = make_tables(workload.recipe), whole_corpus_job(workload, rate=0.01)
    before, expected = (
        {name: np.array(table, np.float64) for name, table in tables.items()} for _ in range(2)
    )
    counters, sampled = workload.learner(tables)(job), workload.learner(tables)
    sample_batch(sampled._text, sampled._sampler, job.pieces, np.uint64(job.seed), sampled._batch)
    loss, examples = reference(workload.recipe, expected, job.rate, sampled)
    assert counters.examples == examples > 50 and counters.loss == pytest.approx(loss, rel=2e-4)
    for name, table in tables.items():
        change = expected[name] - before[name]
        assert change.any() != (workload.recipe.frozen.get(name) is True)
        np.testing.assert_allclose(
            table - before[name], change, atol=1e-6 + 2e-3 * np.abs(change).max(), err_msg=name
        )
        assert np.isnan(table.base[:16]).all() and np.isnan(table.base[-16:]).all()


@pytest.mark.parametrize("size", sweep([1, 7, 100, 300], 1, 2))
@pytest.mark.parametrize(("window", "negative"), [(1, 1), (3, 5), (12, 17), (200, 3)])
def test_any_size_window_and_number_of_negatives(size, window, negative):
    check(size=size, window=window, negative=negative)


def test_a_sentence_of_several_stretches():
    check(lengths=[1500, *[1] * 70_000], size=7, sample=0)


def test_frozen_rows_and_tables():
    some = (np.arange(WORD_COUNT) % 3 == 0).astype(np.uint8)
    check(size=7, frozen={WORDS: some, OUTPUTS: some})
    check(size=7, frozen=dict.fromkeys([WORDS, OUTPUTS, POSITIONS], True))
