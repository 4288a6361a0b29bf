import collections
import contextlib
import itertools

import pytest

from embeddings import Corpus, Phrases
from embeddings.corpus.encoder import encode
from embeddings.corpus.truncation import RULE_DISCARD, RULE_KEEP, select_vocabulary
from embeddings.errors import EmbeddingsWarning, InputError, SettingError
from tests.corpus.samples import documents_of, tiny_limits, zipf_sentences

COUNTS = {"b": 5, "rare": 1, "top": 9, "a": 5, 7: 5, "c": 3}
SENTENCES = zipf_sentences()
TRUE_COUNTS = collections.Counter(itertools.chain.from_iterable(SENTENCES))
RAREST = TRUE_COUNTS.most_common()[-1][0]


def select(counts=COUNTS, **options):
    return select_vocabulary(list(counts), list(counts.values()), **{"min_count": 2} | options)


def test_ties_do_not_depend_on_the_order_of_reading():
    assert select().keys == select(dict(reversed(COUNTS.items()))).keys == ["top", 7, "a", "b", "c"]
    assert select(sort=False).keys == ["b", "top", "a", 7, "c"]


def test_the_report_follows_each_cut():
    chosen = select(max_final_vocab=4)
    assert (chosen.report["words"], chosen.report["tokens"], chosen.effective_min_count) == (6, 28, 4)
    assert [(cut["words"], cut["tokens"]) for cut in chosen.report["cuts"]] == [(5, 27), (4, 24)]
    assert select(max_final_vocab=3).keys == ["top"]


def test_a_rule_overrides_the_limits_and_the_keep_list_overrides_the_rule():
    def rule(word, count, min_count):
        return {"rare": RULE_KEEP, "top": RULE_DISCARD, "a": RULE_DISCARD}.get(word)

    assert select(trim_rule=rule, keep=["a"]).keys == [7, "a", "b", "c", "rare"]
    with pytest.raises(SettingError, match="returned True"):
        select(trim_rule=lambda *_: True)
    with pytest.warns(EmbeddingsWarning, match="do not occur.*'Top'"):
        select(keep=["Top"])


def test_an_empty_result_names_the_setting():
    with pytest.raises(InputError, match="28 tokens of 6 words.*highest count is 9. Lower min_count"):
        select(min_count=10)


@pytest.mark.parametrize("limits", [contextlib.nullcontext, tiny_limits])
@pytest.mark.parametrize("make", [list, lambda lists: Corpus.from_texts(map(" ".join, lists))])
@pytest.mark.parametrize("size", [1, 25, 100])
def test_bounded_counting_keeps_the_most_frequent_with_exact_counts(limits, make, size):
    with limits():
        encoded = encode(make(SENTENCES), max_vocab_size=size)
    kept = dict(TRUE_COUNTS.most_common(size))
    assert dict(zip(encoded.keys, encoded.counts, strict=True)) == kept
    assert documents_of(encoded) == [[word if word in kept else None for word in s] for s in SENTENCES]
    assert encoded.report["pruned"] == {
        "max_vocab_size": size,
        "words": len(TRUE_COUNTS) - size,
        "tokens": TRUE_COUNTS.total() - sum(kept.values()),
        "largest_count": TRUE_COUNTS.most_common()[size][1],
    }


def test_spilling_alone_cuts_nothing():
    sentences = [*SENTENCES, [-2, -1, "-1", 2**70]]
    with tiny_limits():
        encoded = encode(sentences, max_vocab_size=10_000)
    assert documents_of(encoded) == sentences and "pruned" not in encoded.report


@pytest.mark.parametrize("phrases", [None, Phrases(threshold=1e6)])
@pytest.mark.parametrize(
    "protection", [{"keep": [RAREST]}, {"trim_rule": lambda word, *_: RULE_KEEP if word == RAREST else None}]
)
def test_protected_words_survive_pruning(protection, phrases):
    with tiny_limits():
        encoded = encode(Corpus.from_texts(SENTENCES, phrases=phrases), max_vocab_size=5, **protection)
    assert len(encoded.keys) == 5 and encoded.counts[encoded.keys.index(RAREST)] == TRUE_COUNTS[RAREST]
