"""The steps that turn text into tokens. A pipeline has exactly one."""

import functools
import itertools
import re
from dataclasses import dataclass

import regex

from embeddings._checks import one_of
from embeddings.errors import WrongTypeError
from embeddings.text.steps import Function, PatternStep, Step, built_in

# The scripts that are written without spaces. An ideograph means something alone; a Thai letter does not.
_IDEOGRAPHS = r"[[\p{Han}\p{Hiragana}\p{Katakana}ー]&&[\p{L}\p{N}]]"
_ALPHABETS = r"[\p{Line_Break=Complex_Context}]"  # Thai, Lao, Khmer, Myanmar and their relatives
IDEOGRAPH, THAI_LIKE_LETTER = regex.compile(f"(?V1){_IDEOGRAPHS}"), regex.compile(_ALPHABETS)
UNSPACED_LETTER = regex.compile(f"(?V1)[{_IDEOGRAPHS}{_ALPHABETS}]")
# Far quicker to look for: the blocks that hold them all.
may_be_unspaced = re.compile(
    "[\u0e00-\u1aff\u3000-\uabff\uf900-\uffdf\U00011700-\U0001b2ff\U00020000-\U0003ffff]"
).search
# About twice the mean length of a word. Between the spaces of unsegmented text there are many more.
IDEOGRAPHS_IN_A_WORD, THAI_LIKE_LETTERS_IN_A_WORD = 4, 8

_WORD_BOUNDARY = r"(?wV1)\b"
_KEPT_WHOLE = {"words": f"[{_IDEOGRAPHS}{_ALPHABETS}]", "characters": _ALPHABETS, "annex29": None}
_FLAGS = regex.compile(r"(?:\p{RI}[\p{WB=Extend}\p{WB=Format}\p{WB=ZWJ}]*+){100}(?=\p{RI})")
_WORD_OR_SYMBOL = regex.compile(rf"(?V1)[\w--{_IDEOGRAPHS}]+|[^\s\x1c-\x1f]")  # str.split() cuts at those too
_WORDLIKE = regex.compile(r"[\p{L}\p{N}\p{Emoji_Presentation}]|\p{Extended_Pictographic}\ufe0f")


@dataclass(frozen=True)
class Tokenizer(Step):
    pass


@built_in
class UnicodeWords(Tokenizer):
    """Splits at Unicode's word boundaries, and keeps the parts that hold a letter, a digit or an emoji.

    `unspaced` is the rule for scripts that are written without spaces. "words" takes the text as segmented.
    "characters" cuts Chinese and Japanese into characters. "annex29" cuts Thai and its like too, as Unicode
    does without a dictionary. By default the corpus chooses between the first two, and its model keeps that.
    """

    unspaced: str | None = "annex29"  # of a step that was pickled without a rule

    def __init__(self, unspaced: str | None = None) -> None:
        object.__setattr__(self, "unspaced", one_of("unspaced", unspaced, (None, *_KEPT_WHOLE)))

    def __call__(self, text: str) -> list[str]:
        words, rule = [], self.unspaced
        for chunk in text.split():
            if chunk.isascii() and chunk.isalnum():
                words.append(chunk)
            elif not may_be_unspaced(chunk):  # in the other scripts, no word ends between two letters
                words += [chunk] if chunk.isalpha() else filter(_WORDLIKE.search, word_segments(chunk))
            else:
                rule = rule or rule_for(*count_ideographs(text))
                words += filter(_WORDLIKE.search, word_segments(chunk, rule))
        return words

    def __repr__(self) -> str:
        # Saved classifiers know their pipeline by this text.
        return "UnicodeWords()" if self.unspaced in (None, "annex29") else f"UnicodeWords({self.unspaced!r})"


@built_in
class WordsAndSymbols(Tokenizer):
    """Each run of letters and digits is a token, and so is each other character and each ideograph.

    That suits a classifier, to which a question mark or the parts of an address say much.
    """

    def __call__(self, text: str) -> list[str]:
        return _WORD_OR_SYMBOL.findall(text)


@built_in
class Whitespace(Tokenizer):
    """Splits at whitespace only, for text that is tokenized already."""

    def __call__(self, text: str) -> list[str]:
        return text.split()


@built_in
class Pattern(PatternStep, Tokenizer):
    """Each match of a regular expression is a token, less any whitespace at its ends."""

    def __call__(self, text: str) -> list[str]:
        if self._compiled.groups:
            return [match[0].strip() for match in self._compiled.finditer(text) if match[0]]
        return [match.strip() for match in self._compiled.findall(text) if match]


@built_in
class Segmenter(Function, Tokenizer):
    """Your own function from a text to its words, such as `jieba.lcut`. It is not saved with a model."""

    def __call__(self, text: str) -> list[str]:
        words = self._require()(text)
        if isinstance(words, str | bytes) or not hasattr(words, "__iter__"):
            raise WrongTypeError(f"The segmenter {self.name} must return a list of words, not {words!r:.60}.")
        return list(words)


def word_segments(text: str, unspaced: str = "annex29") -> list[str]:
    """The text cut at the word boundaries of Unicode Standard Annex 29, by a rule of `UnicodeWords`."""
    if len(text) < 100:
        return [segment for segment in _boundary(unspaced).split(text) if segment]
    # At each flag `regex` counts back through all before it, so a long run is first cut between two flags.
    cuts = itertools.pairwise([0, *(flags.end() for flags in _FLAGS.finditer(text)), len(text)])
    return [segment for a, b in cuts for segment in _boundary(unspaced).split(text[a:b]) if segment]


def count_ideographs(text: str) -> tuple[int, int]:
    """How many there are, and how many runs between whitespace hold any."""
    counts = [len(IDEOGRAPH.findall(chunk)) for chunk in text.split() if not chunk.isascii()]
    return sum(counts), len(counts) - counts.count(0)


def rule_for(ideographs: int, runs: int) -> str:
    """Text is segmented if its spaces come as often as words do."""
    return "words" if ideographs <= IDEOGRAPHS_IN_A_WORD * runs else "characters"


@functools.cache
def _boundary(unspaced: str) -> regex.Pattern[str]:
    if not (whole := _KEPT_WHOLE[unspaced]):
        return regex.compile(_WORD_BOUNDARY)
    letter = r"[\p{L}\p{M}\p{N}]"
    return regex.compile(rf"{_WORD_BOUNDARY}(?!(?<={whole}\p{{M}}*){letter})(?!(?<={letter}){whole})")
