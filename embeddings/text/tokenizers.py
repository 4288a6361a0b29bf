"""The steps that turn text into tokens. A pipeline has exactly one."""

from dataclasses import dataclass

import regex

from embeddings.errors import WrongTypeError
from embeddings.text.steps import Function, PatternStep, Step

_WORD_BOUNDARY = regex.compile(r"(?wV1)\b")
_WORDLIKE = regex.compile(r"[\p{L}\p{N}\p{Emoji_Presentation}]|\p{Extended_Pictographic}\ufe0f")


@dataclass(frozen=True)
class Tokenizer(Step):
    pass


@dataclass(frozen=True)
class UnicodeWords(Tokenizer):
    """Splits at Unicode's word boundaries, and keeps the parts that hold a letter, a digit or an emoji."""

    def __call__(self, text: str) -> list[str]:
        words = []
        for chunk in text.split():
            if chunk.isascii() and chunk.isalnum():
                words.append(chunk)
            else:
                words += filter(_WORDLIKE.search, word_segments(chunk))
        return words


@dataclass(frozen=True)
class Whitespace(Tokenizer):
    """Splits at whitespace only, for text that is tokenized already."""

    def __call__(self, text: str) -> list[str]:
        return text.split()


@dataclass(frozen=True)
class Pattern(PatternStep, Tokenizer):
    """Each match of a regular expression is a token, less any whitespace at its ends."""

    def __call__(self, text: str) -> list[str]:
        if self._compiled.groups:
            return [match[0].strip() for match in self._compiled.finditer(text) if match[0]]
        return [match.strip() for match in self._compiled.findall(text) if match]


@dataclass(frozen=True)
class Segmenter(Function, Tokenizer):
    """Your own function from a text to its words, such as `jieba.lcut`. It is not saved with a model."""

    def __call__(self, text: str) -> list[str]:
        words = self._require()(text)
        if isinstance(words, str | bytes) or not hasattr(words, "__iter__"):
            raise WrongTypeError(f"The segmenter {self.name} must return a list of words, not {words!r:.60}.")
        return list(words)


def word_segments(text: str) -> list[str]:
    """The text cut at every word boundary of Unicode Standard Annex 29."""
    return [segment for segment in _WORD_BOUNDARY.split(text) if segment]
