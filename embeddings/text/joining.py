"""Joining tokens into phrases, one sentence at a time. Whole corpora take the kernels instead."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

LONGEST_PHRASE = 1000  # tokens; it bounds what a run of connector words can hold up
Scorer = Callable[[Any, Any, list[Any]], tuple[str | None, float | None]]


@dataclass(frozen=True)
class PhraseTable:
    """The phrases that passed their threshold."""

    scores: dict[str, float]
    connector_words: frozenset[str]
    delimiter: str
    cache: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)  # for the kernels

    def __call__(self, tokens: Iterable[Any]) -> list[Any]:
        return [token for token, _ in join_phrases(tokens, self.connector_words, self.score)]

    def score(self, first: Any, last: Any, between: list[Any]) -> tuple[str | None, float | None]:
        phrase = self.delimiter.join(map(str, (first, *between, last)))
        score = self.scores.get(phrase)
        return (None, None) if score is None else (phrase, score)


def join_phrases(
    tokens: Iterable[Any], connector_words: Collection[str], score: Scorer
) -> Iterator[tuple[Any, float | None]]:
    """Each token with None, or each phrase with its score, taking phrases greedily from the left."""
    waiting: list[Any] = []  # a word that may open a phrase, and the connector words after it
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
        if value is None:
            yield from ((word, None) for word in waiting)
            waiting = [token]
        else:
            yield phrase, value
            waiting = []
    yield from ((word, None) for word in waiting)
