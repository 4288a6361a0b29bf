"""Matching a benchmark's words to rows."""

import re
from collections.abc import Collection, Sequence
from typing import Any

from embeddings._checks import whole_number
from embeddings._messages import warn
from embeddings.text import Normalize

# Scores during training look only at frequent words, as word2vec's own evaluation does.
VALIDATION_ROWS = 30_000
_PART_OF_SPEECH = re.compile(r"(?<=.)[-_/#.](?:[nvjar]|adj|adv|noun|verb|nn|vb|jj)\Z", re.IGNORECASE)


class WordRows:
    """The rows of the first `limit` keys. Without regard to case, the earliest spelling stands for all."""

    def __init__(self, keys: Sequence[Any], limit: int | None, case_insensitive: bool) -> None:
        self._case_insensitive, self._first_keys = case_insensitive, list(keys[:5])
        limit = len(keys) if limit is None else whole_number("restrict_vocab", limit, 1)
        self.words = [self.fold(str(key)) for key in keys[:limit]]
        self.rows = dict(zip(reversed(self.words), reversed(range(len(self.words))), strict=True))

    def fold(self, word: str) -> str:
        return word.upper() if self._case_insensitive else word

    def find(self, words: Sequence[str], name: str) -> list[int]:
        """Each word's row, or -1. Tags as in sun-n are dropped if the keys lack them."""
        rows = self._rows_of(set(words))
        if 10 * sum(_PART_OF_SPEECH.search(word) is not None for word in rows) > 9 * len(rows):
            bare = {word: _PART_OF_SPEECH.sub("", word) for word in rows}
            found = self._rows_of(bare.values())
            if sum(found[bare[word]] >= 0 for word in rows) > sum(row >= 0 for row in rows.values()):
                warn(f"Dropped the parts of speech from the words of {name}, such as {words[0]!r:.40}.")
                rows = {word: found[bare[word]] for word in rows}
        return [rows[word] for word in words]

    def describe_mismatch(self, name: str, items: str, sample: Sequence[Any]) -> str:
        return (
            f"All {items} of {name} have an unknown word. They were read as {sample[:2]!r:.200}, and the "
            f"keys begin {self._first_keys!r:.120}. Check the file's columns, language and spelling."
        )

    def _rows_of(self, words: Collection[str]) -> dict[str, int]:
        normalize, find = Normalize(), self.rows.get
        return {word: find(self.fold(word), find(self.fold(normalize(word)), -1)) for word in words}
