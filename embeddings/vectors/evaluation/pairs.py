"""Word pairs: how well cosines agree with people's judgements of similarity."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from embeddings.scoring.neighbours.exact import pair_similarities
from embeddings.vectors.evaluation.correlation import Correlation, pearson, spearman
from embeddings.vectors.evaluation.lookup import VALIDATION_ROWS, WordRows


class Agreement(NamedTuple):
    pearson: Correlation
    spearman: Correlation
    total: int
    known: int


@dataclass(frozen=True)
class WordPairs:
    name: str
    pairs: Sequence[tuple[str, str, float]]

    def score(self, keys: Sequence[Any], vectors: np.ndarray, device: Any = "auto") -> float:
        """Spearman's correlation among the most frequent words; NaN where they cover under two pairs."""
        return self.evaluate(WordRows(keys, VALIDATION_ROWS, True), vectors, device=device).spearman.statistic

    def describe_mismatch(self, lookup: WordRows) -> str:
        return lookup.describe_mismatch(self.name, f"{len(self.pairs):,} pairs", self.pairs)

    def evaluate(
        self, lookup: WordRows, vectors: np.ndarray, *, count_unknown: bool = False, device: Any = "auto"
    ) -> Agreement:
        """With `count_unknown`, a pair with an unknown word has similarity 0; otherwise it is left out."""
        rows = lookup.find([word for pair in self.pairs for word in pair[:2]], self.name)
        left, right = np.array(rows, np.int64).reshape(-1, 2).T
        judged, cosines = np.array([pair[2] for pair in self.pairs]), np.zeros(len(left))
        is_known = (left >= 0) & (right >= 0)
        cosines[is_known] = pair_similarities(vectors, left[is_known], right[is_known], device=device)
        if not count_unknown:
            judged, cosines = judged[is_known], cosines[is_known]
        return Agreement(pearson(judged, cosines), spearman(judged, cosines), len(left), int(is_known.sum()))
