"""Matching a benchmark's words to rows."""

from collections.abc import Sequence
from typing import Any

from embeddings._checks import whole_number

# Scores during training look only at frequent words, as word2vec's own evaluation does.
VALIDATION_ROWS = 30_000


class WordRows:
    """The rows of the first `limit` keys. Without regard to case, the earliest spelling stands for all."""

    def __init__(self, keys: Sequence[Any], limit: int | None, case_insensitive: bool) -> None:
        self._case_insensitive = case_insensitive
        limit = len(keys) if limit is None else whole_number("restrict_vocab", limit, 1)
        self.words = [self.fold(str(key)) for key in keys[:limit]]
        self.rows = dict(zip(reversed(self.words), reversed(range(len(self.words))), strict=True))

    def fold(self, word: str) -> str:
        return word.upper() if self._case_insensitive else word

    def find(self, words: Sequence[str]) -> list[int]:
        """Each word's row, or -1."""
        return [self.rows.get(self.fold(word), -1) for word in words]
