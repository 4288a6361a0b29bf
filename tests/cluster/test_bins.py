"""Bins need no cluster."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from embeddings import TaggedDocument
from embeddings.corpus.encoder import encode
from embeddings.corpus.inputs import input_of
from embeddings.kernels.learn.merge import HARMLESS_MOVE, SCATTER, merge_replicas
from embeddings.training.cluster.bins import Binning
from embeddings.training.cluster.changes import MergedTables
from embeddings.training.cluster.engine import rates_for_bins
from embeddings.training.cluster.reading import ClusterCorpus, _read_part
from embeddings.training.jobs import JobList


class Immediate:
    def submit(self, function, *arguments, **_):
        return function(*arguments)


def in_parts(documents, cuts):
    stretches = [documents[start:stop] for start, stop in zip([0, *cuts], [*cuts, None], strict=True)]
    parts = [_read_part(input_of, {"tagged": True}, stretch) for stretch in stretches]
    return ClusterCorpus(Immediate(), parts, [part.summary for part in parts])


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.lists(st.lists(st.sampled_from("abcde"), max_size=40), min_size=1, max_size=12).filter(any),
    st.lists(st.integers(0, 12), max_size=4).map(sorted),
    st.integers(1, 9),
    st.booleans(),
)
def test_bins_hold_every_token_and_document_once(texts, cuts, count, whole_documents):
    documents = [TaggedDocument(words, [f"d{number}"]) for number, words in enumerate(texts)]
    for corpus in (encode(documents, tagged=True), in_parts(documents, cuts)):
        binning = Binning(corpus, np.arange(len(corpus.keys)), count, whole_documents)
        here = not isinstance(corpus, ClusterCorpus)
        bins = [binning.make_here(n) if here else binning.submit(n) for n in range(binning.count)]
        found = {}
        for part in (bin.corpus for bin in bins):
            openings = part.sentence_starts[part.document_starts]
            for document, tag in enumerate(part.tag_ids):
                words = [corpus.keys[id] for id in part.ids[openings[document] : openings[document + 1]]]
                found.setdefault(corpus.tag_keys[part.tag_keys[tag]], []).extend(words)
        assert found == {document.tags[0]: document.words for document in documents}
        assert sum(bin.corpus.document_count - bin.continued for bin in bins) == len(texts)
        assert not (whole_documents and any(bin.continued for bin in bins))


def test_the_fingerprint_follows_the_text_and_not_its_parts():
    def fingerprint(texts, cuts, tags="xyz"):
        return in_parts(
            [TaggedDocument(t.split(), [tag]) for t, tag in zip(texts, tags, strict=True)], cuts
        ).fingerprint

    original = fingerprint(["a b", "c", "a d"], [])
    assert original == fingerprint(["a b", "c", "a d"], [1]) == fingerprint(["a b", "c", "a d"], [1, 1, 2])
    assert original != fingerprint(["b a", "c", "a d"], [])
    assert original != fingerprint(["a", "b c", "a d"], [])
    assert original != fingerprint(["a b", "c", "a d"], [], "xzy")


@pytest.mark.parametrize("threads", [1, 3])
def test_both_merges_follow_the_rule(threads, monkeypatch):
    monkeypatch.setattr("embeddings.training.cluster.changes._STRIPE", 7)
    monkeypatch.setattr("embeddings.training.cluster.changes._BLOCK_ROWS", 4)
    random = np.random.default_rng(0)
    table = random.normal(size=(50, 16)).astype(np.float32)
    touched = (random.random((4, 50)) < 0.6).astype(np.uint8)
    agreed = random.normal(size=(50, 16)) * (np.arange(50) % 2 * 3)[:, None]
    sizes = np.geomspace(0.01, 3, 50)[:, None]
    changes = ((random.normal(size=(4, 50, 16)) + agreed) * sizes * touched[..., None]).astype(np.float32)
    total, copies = changes.sum(axis=0, dtype=float), np.maximum(1, touched.sum(axis=0))
    squares, total_square = (changes**2).sum(axis=(0, 2)) + 1e-12, (total**2).sum(axis=1) + 1e-12
    by_agreement = 1 / copies + SCATTER * (squares / total_square - 1 / copies)
    by_distance = np.clip((1 + (table**2).sum(axis=1)) / squares, 1 / copies, 1)
    harmless, least = (
        np.minimum(1, HARMLESS_MOVE / np.sqrt(total_square)),
        np.minimum(by_agreement, by_distance),
    )
    shares = np.maximum(least, harmless)
    assert (harmless > least).any()
    expected = table + total * shares[:, None]
    assert (shares[copies > 1] == 1).any() and (by_agreement < by_distance).any()
    assert (by_distance < np.minimum(1, by_agreement)).any()

    tables = MergedTables({"words": table.copy()}, {"words": table.copy()}, threads, None)
    taken = []
    for own, flags in zip(changes, touched, strict=True):
        tables.working["words"] += own
        taken.append(tables.take(tables.working, {"words": flags.copy()}, 3, puts_back=True))
    tables.apply([tables.merge(by_bin) for by_bin in zip(*taken, strict=True)])
    np.testing.assert_array_equal(tables.working["words"], tables.merged["words"])
    errors = np.linalg.norm(tables.merged["words"] - expected, axis=1)
    assert (errors <= 0.02 * np.sqrt(squares)).all()

    replicas, rows = table + changes, np.flatnonzero(touched.any(axis=0))
    merge_replicas(table, replicas, touched, rows, np.zeros(16, np.float32))
    np.testing.assert_allclose([table, *replicas], [expected] * 5, atol=1e-4)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_change_that_is_not_finite_stays_so(value):
    tables = MergedTables(
        {"words": np.ones((2, 9), np.float32)}, {"words": np.ones((2, 9), np.float32)}, 1, None
    )
    tables.working["words"][1, 4] = value
    tables.apply([tables.merge(tables.take(tables.working, {"words": np.ones(2, np.uint8)}, 1, False))])
    assert np.isfinite(tables.merged["words"]).all(axis=1).tolist() == [True, False]


@pytest.mark.parametrize("rounds", [1, 7, 5000])
def test_a_round_holds_the_same_pieces_for_any_number_of_threads(rounds):
    def by_round(least_jobs):
        plan = JobList(np.arange(0, 20_001, 10), np.arange(2001), 1000)
        plan.deal_for_rounds(rounds, least_jobs)
        jobs = list(map(plan.epoch(1, lambda _: 0.1), range(plan.jobs)))
        assert max(len(job.pieces) for job in jobs) == plan.pieces_per_job
        own = plan.jobs // rounds
        return [[p for job in jobs[at : at + own] for p in job.pieces] for at in range(0, plan.jobs, own)]

    assert by_round(0) == by_round(120)
    pieces = sorted(piece for own in by_round(0) for piece in own)
    assert pieces == list(range(len(pieces))) and len(pieces) > 1000


def test_only_low_rates_are_raised_and_only_for_several_bins():
    rates = np.array([0, 0.01, 0.03, 0.1])
    np.testing.assert_array_equal(rates_for_bins(rates, 1), rates)
    np.testing.assert_allclose(rates_for_bins(rates, 32), [0, 0.014, 0.035, 0.1])
