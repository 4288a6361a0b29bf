"""The pipeline and its steps."""

from embeddings.text.documents import SplitSentences, StripMarkup
from embeddings.text.pipeline import Pipeline
from embeddings.text.steps import (
    CaseFold,
    Drop,
    FoldNumbers,
    Integers,
    Keep,
    Length,
    Lowercase,
    Normalize,
    Stem,
    StopWords,
    StripAccents,
    StripPunctuation,
)
from embeddings.text.steps import Function as Function  # only for pickles to name
from embeddings.text.tokenizers import Pattern, Segmenter, UnicodeWords, Whitespace, WordsAndSymbols

__all__ = [
    "CaseFold",
    "Drop",
    "FoldNumbers",
    "Integers",
    "Keep",
    "Length",
    "Lowercase",
    "Normalize",
    "Pattern",
    "Pipeline",
    "Segmenter",
    "SplitSentences",
    "Stem",
    "StopWords",
    "StripAccents",
    "StripMarkup",
    "StripPunctuation",
    "UnicodeWords",
    "Whitespace",
    "WordsAndSymbols",
]
