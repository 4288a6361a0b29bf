"""The kernels and caches against running the steps token by token."""

import collections
import contextlib
import io
import itertools

import numpy as np
import pytest
from hypothesis import strategies as st

from embeddings import Corpus, Pipeline, Word2Vec, text
from tests.corpus.samples import (
    SMALL,
    assert_read_as,
    documents_of,
    examples,
    sentences_of,
    stored,
    tiny_limits,
    zipf_sentences,
)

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
    *(text.UnicodeWords(), text.Whitespace(), text.WordsAndSymbols()),
    *(text.Pattern(r"[^,]*"), text.Segmenter(lambda whole: whole.split("."))),
]
STEPS = st.tuples(
    st.sampled_from([[], [text.Normalize()]]) | st.lists(st.sampled_from(TEXT_STEPS), max_size=3),
    st.sampled_from(TOKENIZERS[:3]) | st.sampled_from(TOKENIZERS),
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
        encoded, iterated = stored(corpus), list(corpus)
    assert sentences_of(encoded) == sentences_of(stored(corpus)) == expected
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
        model = Word2Vec([tokens, tokens[::-1]], **SMALL)
    assert_read_as(model, [tokens, tokens[::-1]])


@examples(
    30, 200, st.lists(st.lists(TEXTS, max_size=5) | st.lists(LINES | st.none() | st.integers(), max_size=5))
)
def test_token_lists_are_taken_as_they_are_less_the_empty_ones(lists):
    lists = [*lists, ["never", "empty"]]
    expected = [[token for token in tokens if token is not None and str(token).strip()] for tokens in lists]
    emptied = sum(map(len, lists)) - sum(map(len, expected))
    for limits in (tiny_limits, contextlib.nullcontext):
        with limits():
            model = Word2Vec(lists, **SMALL)
        assert_read_as(model, expected)
        assert model.vocabulary_report["emptied"].get("input", 0) == emptied


def test_a_large_vocabulary_is_counted_exactly():
    sentences = zipf_sentences(20_000, 1_000_000)
    expected = collections.Counter(itertools.chain.from_iterable(sentences))
    for source in (sentences, Corpus.from_texts(map(" ".join, sentences))):
        (model := Word2Vec()).scan_vocab(source)
        assert model.raw_vocab == expected


def test_a_callable_runs_once_for_each_distinct_word():
    calls = []
    pipeline = Pipeline().then(lambda token: calls.append(token) or token)
    corpus = Corpus.from_texts(["one, two (one)"] * 50_000, pipeline=pipeline)
    assert Word2Vec().scan_vocab(corpus) == (150_000, 50_000)
    assert calls == ["one", "two"]


def test_scoring_in_batches_keeps_documents_whole_and_passes_over_unknown_words():
    sentences = zipf_sentences()
    model = Word2Vec(sentences, hs=1, negative=0, **SMALL | {"min_count": 9})
    expected = model.score([[token for token in tokens if token in model.wv] for tokens in sentences])
    with tiny_limits():
        np.testing.assert_allclose(model.score(sentences), expected, rtol=1e-6)
    # A batch has a million words.
    padded = [[*tokens[:1], *["unknown"] * 6000, *tokens[1:]] for tokens in sentences]
    np.testing.assert_allclose(model.score(padded), expected, rtol=1e-6)
