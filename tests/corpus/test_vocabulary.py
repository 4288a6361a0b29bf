import collections
import contextlib
import itertools

import numpy as np
import pytest

from embeddings import Corpus, Phrases, Word2Vec
from embeddings.errors import EmbeddingsWarning, InputError, SettingError
from tests.corpus.samples import SMALL, assert_read_as, counts_in, tiny_limits, zipf_sentences

RULE_DISCARD, RULE_KEEP = 1, 2
COUNTS = {"b": 5, "rare": 1, "top": 9, "a": 5, 7: 5, "c": 3}
SENTENCES = zipf_sentences()
TRUE_COUNTS = collections.Counter(itertools.chain.from_iterable(SENTENCES))
RAREST = TRUE_COUNTS.most_common()[-1][0]


def counted(counts=COUNTS, **settings):
    return Word2Vec([[key] * count for key, count in counts.items()], **SMALL | {"min_count": 2} | settings)


def keys(counts=COUNTS, **settings):
    return counted(counts, **settings).wv.index_to_key


def test_ties_do_not_depend_on_the_order_of_reading():
    assert keys() == keys(dict(reversed(COUNTS.items()))) == ["top", 7, "a", "b", "c"]
    assert keys(sorted_vocab=0) == ["b", "top", "a", 7, "c"]


def test_the_report_follows_each_cut():
    model = counted(max_final_vocab=4)
    report = model.vocabulary_report
    assert (report["words"], report["tokens"], model.effective_min_count) == (6, 28, 4)
    assert [(cut["words"], cut["tokens"]) for cut in report["cuts"]] == [(5, 27), (4, 24)]
    assert keys(max_final_vocab=3) == ["top"]


def test_a_rule_overrides_the_limits_and_the_keep_list_overrides_the_rule():
    def rule(word, count, min_count):
        return {"rare": RULE_KEEP, "top": RULE_DISCARD, "a": RULE_DISCARD}.get(word)

    assert keys(trim_rule=rule, keep_words=["a"]) == [7, "a", "b", "c", "rare"]
    with pytest.raises(SettingError, match="returned True"):
        counted(trim_rule=lambda *_: True)
    with pytest.warns(EmbeddingsWarning, match="do not occur.*'Top'"):
        counted(keep_words=["Top"])


def test_an_empty_result_names_the_setting():
    with pytest.raises(InputError, match="28 tokens of 6 words.*highest count is 9. Lower min_count"):
        counted(min_count=10)


@pytest.mark.parametrize("size", [1, 25, 100])
def test_bounded_counting_keeps_the_most_frequent_with_exact_counts(size):
    kept = dict(TRUE_COUNTS.most_common(size))
    unbounded = Word2Vec(
        SENTENCES, trim_rule=lambda word, *_: None if word in kept else RULE_DISCARD, **SMALL
    )
    sources = SENTENCES, Corpus.from_texts(list(map(" ".join, SENTENCES)))
    for limits, source in itertools.product((contextlib.nullcontext, tiny_limits), sources):
        with limits():
            model = Word2Vec(source, max_vocab_size=size, **SMALL)
        assert counts_in(model) == kept
        np.testing.assert_array_equal(model.wv.vectors, unbounded.wv.vectors)
        assert model.vocabulary_report["pruned"] == {
            "max_vocab_size": size,
            "words": len(TRUE_COUNTS) - size,
            "tokens": TRUE_COUNTS.total() - sum(kept.values()),
            "largest_count": TRUE_COUNTS.most_common()[size][1],
        }


def test_spilling_alone_cuts_nothing():
    sentences = [*SENTENCES, [-2, -1, "-1", 2**70]]
    with tiny_limits():
        model = Word2Vec(sentences, max_vocab_size=10_000, **SMALL)
    assert_read_as(model, sentences)
    assert "pruned" not in model.vocabulary_report


@pytest.mark.parametrize("phrases", [None, Phrases(threshold=1e6)])
@pytest.mark.parametrize(
    "protection",
    [{"keep_words": [RAREST]}, {"trim_rule": lambda word, *_: RULE_KEEP if word == RAREST else None}],
)
def test_protected_words_survive_pruning(protection, phrases):
    with tiny_limits():
        model = Word2Vec(
            Corpus.from_texts(SENTENCES, phrases=phrases), max_vocab_size=5, **SMALL | protection
        )
    assert len(model.wv) == 5 and counts_in(model)[RAREST] == TRUE_COUNTS[RAREST]
