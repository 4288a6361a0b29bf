import re
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from embeddings import Pipeline, simple_preprocess
from embeddings.errors import SettingError
from embeddings.text import (
    CaseFold,
    Drop,
    FoldNumbers,
    Integers,
    Keep,
    Length,
    Lowercase,
    Normalize,
    Pattern,
    Segmenter,
    SplitSentences,
    Stem,
    StopWords,
    StripAccents,
    StripMarkup,
    StripPunctuation,
    Whitespace,
)
from embeddings.text.tokenizers import word_segments

WORD_BREAK_TEST = Path("/usr/share/unicode/auxiliary/WordBreakTest.txt")


@pytest.mark.parametrize(
    ("steps", "text", "tokens"),
    [
        (None, "Don’t pay $1,234.50 -- e-mail U.S. ﬁrms! 👍", "don't pay 1,234.50 e mail u.s firms 👍"),
        (None, "Cafe\u0301 soft\u00adware İzmir Привет हिन्दी", "café software izmir привет हिन्दी"),
        ([Lowercase(turkish=True)], "IŞIK İyi", "ışık iyi"),
        ([CaseFold()], "Straße", "strasse"),
        ([StripAccents()], "naïve ἀρχή हिन्दी", "naive αρχη हिन्दी"),
        ([Whitespace(), StripPunctuation()], "don't -- (stop)", "dont stop"),
        ([FoldNumbers()], "1,234.5 a380", "0 a0"),
        ([Length(2, 3)], "a bb ccc dddd", "bb ccc"),
        ([Keep("[a-z]+"), Drop("b+")], "ab bb a1", "ab"),
        ([StopWords()], "The cat is here today", "cat today"),
        ([StopWords(["Über"])], "über alles", "alles"),
        ([Pattern(r"#(\w+)")], "see #one, #two", "#one #two"),
        ([Segmenter(lambda text: text.split("/"))], "我们/ /喜欢", "我们 喜欢"),
        ([StripMarkup()], '<p a=">">A<b>B</b></p>c&amp;d<!-- e --><script>f</script> 1 < 2', "AB c d 1 2"),
        ([StripMarkup()], "[a](http://b) [[c|d]] \x1b[32mgreen\x1b[0m", "a d green"),
    ],
)
def test_steps(steps, text, tokens):
    assert Pipeline(steps)(text) == tokens.split()


def test_integers():
    assert Pipeline([Whitespace(), Integers()])("7 -1 007") == [7, -1, 7]


def test_stemming():
    pytest.importorskip("Stemmer")
    assert Pipeline([Stem()])("running ponies") == ["run", "poni"]
    assert Pipeline([Stem("german")])("katzen") == ["katz"]
    with pytest.raises(SettingError, match="Choose from.*english"):
        Stem("klingon")


def test_sentences():
    sentences = ["Dr. J. Smith paid 3.5 dollars, etc. and left.", '"Why?"', "No stop", "你好。", "再见"]
    assert SplitSentences()("{} {} {}\n\n{}{}".format(*sentences)) == sentences


@pytest.mark.timeout(60)
@pytest.mark.parametrize(
    "unit", ["<", "<a ", '<a "', "<!--", "<script>", "[", "[[a|", "[a](", ".", "&#1", "\n "]
)
def test_repeated_openings_take_linear_time(unit):
    assert Pipeline([StripMarkup(), SplitSentences(), Whitespace()])(unit * 50_000 + " end")[-1] == "end"


@pytest.mark.exhaustive
@pytest.mark.timeout(60)
@pytest.mark.parametrize("unit", ["\u0301\u0316", "\u0f73", "\u0301\uff9e", "🇫🇷"])
def test_long_runs_of_marks_and_flags_take_linear_time(unit):
    """These would take many minutes."""
    text = f"x{unit * 200_000} end"
    assert Pipeline([Normalize(), StripAccents()])(text)[-1] == simple_preprocess(text, True)[-1] == "end"


@pytest.mark.parametrize("form", ["NFC", "NFD", "NFKC", "NFKD"])
def test_long_runs_of_marks_are_normalised_as_short_ones_are(form):
    text = "é" + "\u0301\u0316\u0f73\uff9e\u0344" * 60 + "\u093e\u0323\u0307" * 9 + "a"
    assert Normalize(form)(text) == unicodedata.normalize(form, text)


def test_long_runs_of_flags_stay_in_pairs():
    assert Pipeline()("a" + "🇫🇷🇩🇪\ufe0f🇮🇹" * 99) == ["a", *["🇫🇷", "🇩🇪\ufe0f", "🇮🇹"] * 99]


@pytest.mark.skipif(not WORD_BREAK_TEST.exists(), reason="needs Debian's unicode-data")
def test_unicodes_own_word_breaks():
    """By the private splitter: most of these segments are marks and spaces, which a tokenizer drops."""
    cases = [line.partition("#")[0] for line in WORD_BREAK_TEST.read_text("utf-8").splitlines()]
    expected = [
        ["".join(chr(int(code, 16)) for code in re.findall(r"\w+", word)) for word in case.split("÷")[1:-1]]
        for case in cases
        if case and "200D × 2701" not in case  # by the newer Unicode of `regex`, U+2701 is no pictograph
    ]
    assert len(expected) > 1800
    assert [words for words in expected if word_segments("".join(words)) != words] == []


@settings(derandomize=True, deadline=None, database=None)
@given(st.text() | st.text("aB_1 é'İ²"), st.booleans())
def test_simple_preprocess_gives_gensims_tokens(text, deacc):
    utils = pytest.importorskip("gensim.utils")
    assert simple_preprocess(text, deacc, 1, 5) == utils.simple_preprocess(text, deacc, 1, 5)
