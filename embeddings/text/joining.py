"""Joining tokens into phrases, one sentence at a time. Whole corpora take the kernels instead."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from embeddings._types import Key

LONGEST_PHRASE = 1000  # tokens; it bounds what a run of connector words can hold up
Split = tuple[str, str, str]  # a phrase's first word, its last word, and the phrase
Scorer = Callable[[Any, Any, list[Any]], tuple[str | None, float | None]]


@dataclass(frozen=True)
class PhraseTable:
    """The phrases that passed their threshold."""

    scores: dict[str, float]
    connector_words: frozenset[str]
    delimiter: str
    cache: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)  # for the kernels
    # a_b_c may pass as a_b and c, and not as a and b_c.
    refused: frozenset[Split] = frozenset()

    def __call__(self, tokens: Iterable[Key]) -> list[Key]:
        return [token for token, _ in join_phrases(tokens, self.connector_words, self.score)]

    def score(self, first: Key, last: Key, between: list[Key]) -> tuple[str | None, float | None]:
        phrase = self.delimiter.join(map(str, (first, *between, last)))
        score = self.scores.get(phrase)
        if score is None or (str(first), str(last), phrase) in self.refused:
            return None, None
        return phrase, score


class HoldsPhrases:
    """Can stand as the last step of a pipeline, as Phrases and FrozenPhrases do."""

    def _phrase_table(self) -> PhraseTable:
        raise NotImplementedError


def join_phrases(
    tokens: Iterable[Key], connector_words: Collection[str], score: Scorer
) -> Iterator[tuple[Key, float | None]]:
    """Each token with None, or each phrase with its score, taking phrases greedily from the left."""
    waiting: list[Key] = []  # a word that may open a phrase, and the connector words after it
    for token in tokens:
        if len(waiting) == LONGEST_PHRASE:
            yield from ((word, None) for word in waiting)
            waiting = []
        if token in connector_words:
            if waiting:
                waiting.append(token)
            else:
                yield token, None
            continue
        phrase, value = score(waiting[0], token, waiting[1:]) if waiting else (None, None)
        if phrase is None or value is None:
            yield from ((word, None) for word in waiting)
            waiting = [token]
        else:
            yield phrase, value
            waiting = []
    yield from ((word, None) for word in waiting)


def splits_of(phrase: str, delimiter: str, connector_words: Collection[str]) -> Iterator[Split]:
    """Each way in which two words, with only connector words between them, could have made this phrase."""
    cuts, gap = [phrase.find(delimiter, 1)], len(delimiter)
    while cuts[-1] >= 0 and len(cuts) <= LONGEST_PHRASE:
        cuts.append(phrase.find(delimiter, cuts[-1] + 1))
    for cut in cuts[:-1]:
        first, starts = phrase[:cut], [cut + gap]
        for start in starts:
            yield first, phrase[start:], phrase
            between = (word for word in connector_words if phrase.startswith(word + delimiter, start))
            starts += {start + len(word) + gap for word in between}.difference(starts)


def flat_splits(splits: Iterable[Split]) -> list[str]:
    return [text for split in sorted(splits) for text in split]


def splits_from(flat: Iterable[object]) -> frozenset[Split]:
    texts = map(str, flat)
    return frozenset(zip(texts, texts, texts, strict=False))
