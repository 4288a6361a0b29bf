"""The kernels and caches against running the steps token by token."""

import collections
import io
import itertools

import numpy as np
import pytest
from hypothesis import strategies as st

from embeddings import Corpus, Pipeline, text
from embeddings.corpus.encoder import Encoder, encode
from tests.corpus.samples import documents_of, examples, sentences_of, tiny_limits, zipf_sentences

pytestmark = pytest.mark.filterwarnings("ignore:.*written without spaces")

PARTS = [
    *"aB1_.,;:'\"-<>&? \t\x1c\x0b",
    *"éßİΣ´ﬁ²’漢😀\u0301\u00a0\u00ad\u200d\u2028\u202f\x85",
    "the",
    "<b>",
]
LINES = st.lists(st.sampled_from([*PARTS, "abcdefgh", " ", " "]), max_size=30).map("".join)
TEXTS = LINES | st.text(st.characters()) | st.lists(LINES).map("\n".join)
TOKEN_STEPS = [
    *(text.Normalize("NFKD"), text.Lowercase(), text.Lowercase(turkish=True), text.CaseFold()),
    *(text.StripAccents(), text.StripPunctuation(), text.FoldNumbers(""), text.Length(2, 6)),
    *(text.Keep(r"\w+"), text.Drop("a.*"), text.StopWords()),
    *(lambda token: token[1:], lambda token: token.split("a"), lambda token: None if "1" in token else token),
    lambda token: token.replace("B", " "),
]
TEXT_STEPS = [text.Normalize(), text.StripMarkup(), text.SplitSentences(), text.Lowercase(), str.swapcase]
TOKENIZERS = [
    *(text.UnicodeWords(), text.Whitespace()),
    *(text.Pattern(r"[^,]*"), text.Segmenter(lambda whole: whole.split("."))),
]
STEPS = st.tuples(
    st.sampled_from([[], [text.Normalize()]]) | st.lists(st.sampled_from(TEXT_STEPS), max_size=3),
    st.sampled_from(TOKENIZERS[:2]) | st.sampled_from(TOKENIZERS),
    st.lists(st.sampled_from(TOKEN_STEPS), max_size=4),
)


def listed(result):
    return (result or [None]) if isinstance(result, list) else [result]


def one_by_one(whole, before, tokenizer, after, emptied):
    sentences = [whole]
    for step in before:
        sentences = [part for sentence in sentences for part in listed(step(sentence)) if part is not None]
    for sentence in sentences or [""]:
        tokens = tokenizer(sentence)
        for step in [str, *after]:
            results = [part for token in tokens for part in listed(step(token))]
            tokens = [token for token in results if token and token.strip()]
            emptied.append(len(results) - len(tokens))
        yield tokens


def assert_fast_equals_slow(source, texts, steps, **reading):
    before, tokenizer, after = steps
    pipeline, emptied = Pipeline([*before, tokenizer, *after]), []
    expected = [list(one_by_one(whole, *steps, emptied)) for whole in texts]
    corpus = source(pipeline=pipeline, **reading)
    with tiny_limits():
        encoded, iterated = encode(corpus), list(corpus)
    assert sentences_of(encoded) == sentences_of(encode(corpus)) == expected
    assert iterated == documents_of(encoded) == list(map(pipeline, texts))
    assert sum(encoded.report["emptied"].values()) == sum(emptied)
    assert all(key.strip() for key in encoded.keys) and len(set(encoded.keys)) == len(encoded.keys)


@examples(60, 300, st.lists(TEXTS, max_size=6), STEPS)
def test_texts(texts, steps):
    assert_fast_equals_slow(lambda **how: Corpus.from_texts(texts, **how), texts, steps)


@examples(40, 200, st.lists(LINES, max_size=6), STEPS)
def test_lines(lines, steps):
    file = io.StringIO("".join(line + "\n" for line in lines))
    assert_fast_equals_slow(lambda **how: Corpus(file, **how), lines, steps, format="lines")


def test_the_kernel_splits_ascii_as_unicode_does():
    texts = ["".join(letters) for letters in itertools.product("a1_.,;:'\"-", repeat=4)]
    texts += [f"{left}{chr(code)}{right}" for code in range(128) for left in "a1_" for right in "a1_"]
    texts *= 3  # enough for the kernel
    assert list(Corpus.from_texts(texts)) == list(map(Pipeline(), texts))


def test_tokens_that_differ_in_one_byte_or_in_length_stay_apart():
    tokens = ["x" * size + end + "x" * rest for size in range(20) for rest in range(20) for end in "y\0"]
    with tiny_limits():
        assert documents_of(encode([tokens, tokens[::-1]])) == [tokens, tokens[::-1]]


@examples(
    30, 200, st.lists(st.lists(TEXTS, max_size=5) | st.lists(LINES | st.none() | st.integers(), max_size=5))
)
def test_token_lists_are_taken_as_they_are_less_the_empty_ones(lists):
    expected = [[token for token in tokens if token is not None and str(token).strip()] for tokens in lists]
    with tiny_limits():
        encoded = encode(lists)
    assert documents_of(encoded) == documents_of(encode(lists)) == expected
    assert encoded.report["emptied"].get("input", 0) == sum(map(len, lists)) - sum(map(len, expected))


def test_a_large_vocabulary_is_counted_exactly():
    sentences = zipf_sentences(20_000, 1_000_000)
    expected = collections.Counter(itertools.chain.from_iterable(sentences))
    for source in (sentences, Corpus.from_texts(map(" ".join, sentences))):
        encoded = encode(source)
        assert dict(zip(encoded.keys, encoded.counts, strict=True)) == expected


def test_a_callable_runs_once_for_each_distinct_word():
    calls = []
    pipeline = Pipeline().then(lambda token: calls.append(token) or token)
    assert encode(Corpus.from_texts(["one, two (one)"] * 50_000, pipeline=pipeline)).word_count == 150_000
    assert calls == ["one", "two"]


def test_batches_against_known_keys_hold_whole_documents():
    sentences, known = zipf_sentences(), ["w2", "w1", "absent"]
    with tiny_limits():
        batches = list(Encoder(known).batches(sentences, words=100))
    expected = [[token if token in known else None for token in tokens] for tokens in sentences]
    assert len(batches) > 10 and [tokens for batch in batches for tokens in documents_of(batch)] == expected
    assert all(batch.ids.dtype == np.int32 for batch in batches)
