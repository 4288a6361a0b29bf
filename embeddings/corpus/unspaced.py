"""Scripts that are written without spaces: whether a corpus has them, and has them divided into words."""

import re

import numpy as np
import regex

from embeddings._messages import advice, setting
from embeddings.corpus.encoded import EncodedCorpus
from embeddings.errors import InputError
from embeddings.text import Pipeline, UnicodeWords
from embeddings.text.pipeline import have_same_steps, rules_of, with_tokenizer
from embeddings.text.tokenizers import (
    IDEOGRAPH,
    IDEOGRAPHS_IN_A_WORD,
    THAI_LIKE_LETTER,
    THAI_LIKE_LETTERS_IN_A_WORD,
    UNSPACED_LETTER,
    count_ideographs,
    may_be_unspaced,
    rule_for,
)

_QUOTED_SHARE = 0.1  # of a corpus's characters, up to which text in another script counts as quotation
_IDEOGRAPHS_TO_SETTLE = 2000  # so that a few quoted words do not choose for the text that follows
_IDEOGRAPH_FIRST_BYTES = range(0xE3, 0xEA)
_REST_OF_CHUNK = re.compile(rb"[^\s\xff]+")


class IdeographRule:
    """Chooses between whole runs and single characters, by the Chinese and Japanese that has been read."""

    def __init__(self) -> None:
        self._ideographs = self._runs = 0

    def after(self, block: bytes) -> UnicodeWords | None:
        """The tokenizer for this block and those that follow. None if the block has no say."""
        if self._ideographs >= _IDEOGRAPHS_TO_SETTLE or not (text := _from_ideographs(block)):
            return None
        ideographs, runs = count_ideographs(text)
        self._ideographs, self._runs = self._ideographs + ideographs, self._runs + runs
        return UnicodeWords(rule_for(self._ideographs, self._runs)) if ideographs else None


def require_segmented(corpus: EncodedCorpus, tokenizer: object) -> None:
    """Runs that were kept whole must be words. Whole clauses would each occur once, and teach nothing."""
    if type(tokenizer) is not UnicodeWords or tokenizer.unspaced == "annex29":
        return
    scripts = [("Thai, Lao, Khmer or Myanmar", THAI_LIKE_LETTER, THAI_LIKE_LETTERS_IN_A_WORD)]
    if tokenizer.unspaced == "words":
        scripts.append(("Chinese or Japanese, unlike what came before it,", IDEOGRAPH, IDEOGRAPHS_IN_A_WORD))
    counts = _unspaced_counts(corpus)
    for name, letter, longest in scripts:
        if _is_more_than_quoted(corpus, counts, letter, beyond=longest):
            segmenter = advice("pipeline=Pipeline([Segmenter(function)])", "--segmenter MODULE:FUNCTION")
            raise InputError(
                f"Much of the corpus is {name} without spaces between its words. Give a segmenter that finds "
                f"them: {segmenter}. If spaces do divide the words, give {setting('pretokenized', True)}."
            )


def is_spelled_alike(corpus: EncodedCorpus, own: Pipeline, stored: Pipeline) -> bool:
    """The rule for unspaced scripts makes no difference to a corpus that at most quotes them."""
    if have_same_steps(own, stored):
        return True
    if type(rules_of(own).tokenizer) is not UnicodeWords:
        return False
    is_alike_otherwise = have_same_steps(with_tokenizer(own, UnicodeWords()), stored)
    return is_alike_otherwise and not _is_more_than_quoted(corpus, _unspaced_counts(corpus), UNSPACED_LETTER)


def _unspaced_counts(corpus: EncodedCorpus) -> dict[str, int]:
    """Of the keys that may hold letters of an unspaced script."""
    return {
        key: int(corpus.counts[id])
        for id, key in enumerate(corpus.keys)
        if type(key) is str and not key.isascii() and may_be_unspaced(key)
    }


def _is_more_than_quoted(
    corpus: EncodedCorpus, counts: dict[str, int], letter: "regex.Pattern[str]", beyond: int = 0
) -> bool:
    """Whether these letters, less `beyond` for each token that has any, are much of all characters."""
    letters = sum(
        count * (found - beyond) for key, count in counts.items() if (found := len(letter.findall(key)))
    )
    if letters <= _QUOTED_SHARE * corpus.word_count:  # there are no fewer characters than tokens
        return False
    lengths = np.fromiter(map(len, map(str, corpus.keys)), np.int64, len(corpus.keys))
    return bool(letters > _QUOTED_SHARE * (corpus.counts @ lengths))


def _from_ideographs(block: bytes) -> str:
    """Each chunk from its first possible ideograph on. A search by pattern would slow all reading."""
    codes, first = np.frombuffer(block, np.uint8), _IDEOGRAPH_FIRST_BYTES
    chunks, end = [], 0
    for start in np.flatnonzero((codes >= first.start) & (codes < first.stop)).tolist():
        if start >= end and (chunk := _REST_OF_CHUNK.match(block, start)):
            chunks.append(chunk[0])
            end = chunk.end()
    return b" ".join(chunks).decode("utf-8", "ignore")
