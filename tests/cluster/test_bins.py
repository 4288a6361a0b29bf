"""Bins need no cluster."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from embeddings import TaggedDocument
from embeddings.corpus.encoder import encode
from embeddings.corpus.inputs import input_of
from embeddings.kernels.learn.merge import HARMLESS_MOVE, SCATTER, merge_replicas, take_changes
from embeddings.training.cluster.bins import Binning
from embeddings.training.cluster.engine import TARGET_RATIO, next_length
from embeddings.training.cluster.reading import ClusterCorpus, _read_part
from embeddings.training.cluster.worker import merge_range
from embeddings.training.jobs import Counters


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


def test_both_merges_follow_the_rule():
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

    items = []
    for number, rows in enumerate(map(np.flatnonzero, touched)):
        taken = np.empty((len(rows), 17), np.float32)
        take_changes(table, table + changes[number], rows, taken)
        items.append((number, Counters(), {"words": (rows, taken)}))
    rows, merged = merge_range((items[2:], 0.0), (items[:2], 0.0))[0]["words"]
    np.testing.assert_array_equal(rows, np.flatnonzero(touched.any(axis=0)))
    np.testing.assert_allclose(table[rows] + merged, expected[rows], atol=1e-4)
    replicas = table + changes
    merge_replicas(table, replicas, touched, rows, np.zeros(16, np.float32))
    np.testing.assert_allclose([table, *replicas], [expected] * 5, atol=1e-4)


def test_rounds_settle_at_the_target_ratio_within_their_limits():
    def settled(merging_seconds):
        length = 64
        for _ in range(30):
            length = next_length(length, merging_seconds / length, 64)
        return length

    assert abs(settled(20 * TARGET_RATIO) - 20) < 0.01
    assert (settled(1e-6), settled(1e6)) == (1, 64)
