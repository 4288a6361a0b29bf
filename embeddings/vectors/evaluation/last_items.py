"""The hit rate: how often a document's last item is among the first few that are recommended for the rest."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from embeddings._checks import whole_number
from embeddings.corpus.arrays import offsets_of
from embeddings.errors import SettingError
from embeddings.scoring.neighbours.row_filters import Exclusions

_NAME = "last-items"


class Cases(NamedTuple):
    """Documents whose last item could be hit. All items are rows of the vocabulary."""

    targets: np.ndarray
    earlier: np.ndarray  # the known items before each target, end to end
    lengths: np.ndarray  # how many each has
    excluded: Exclusions

    def latest(self, count: int | None) -> tuple[np.ndarray, np.ndarray]:
        """As `earlier` and `lengths`, of only the `count` items before each target."""
        if count is None:
            return self.earlier, self.lengths
        to_go = np.repeat(self.lengths.cumsum(), self.lengths) - np.arange(len(self.earlier))
        return self.earlier[to_go <= count], np.minimum(self.lengths, count)


@dataclass(frozen=True)
class LastItems:
    topn: int = 10
    repeats: bool = False  # whether an item that the document holds already may be recommended

    @classmethod
    def asked_by(cls, validation: object) -> "LastItems | None":
        """What `validation=` spells, as in "last-items@20+repeats". None if it is something else."""
        if not isinstance(validation, str) or not re.match(rf"{_NAME}($|[@+])", validation):
            return None
        if not (parts := re.fullmatch(rf"{_NAME}(?:@([0-9]{{1,9}}))?(\+repeats)?", validation)):
            raise SettingError(
                f"Write {_NAME}, {_NAME}@20, {_NAME}+repeats or {_NAME}@20+repeats, not {validation!r:.60}."
            )
        return cls(
            whole_number(f"The number in {validation!r}", int(parts[1] or cls.topn), 1), bool(parts[2])
        )

    def cases(self, rows: np.ndarray, lengths: np.ndarray) -> Cases:
        """Of documents that lie end to end. An unknown item's row is -1."""
        owners, lasts = np.repeat(np.arange(len(lengths)), lengths), lengths.cumsum() - 1
        targets = np.where(lengths > 1, np.append(rows, -1)[lasts], -1)
        is_earlier = (rows >= 0) & (np.arange(len(rows)) != lasts[owners])
        can_hit = targets >= 0
        if not self.repeats:
            can_hit[owners[is_earlier & (rows == targets[owners])]] = False
        is_earlier &= can_hit[owners]
        earlier, counts = rows[is_earlier], np.diff(offsets_of(is_earlier)[offsets_of(lengths)])[can_hit]
        excluded = Exclusions() if self.repeats else Exclusions.of_lists(earlier, counts)
        return Cases(targets[can_hit], earlier, counts, excluded)

    def popular_hits(self, counts: np.ndarray) -> Callable[[Cases], int]:
        """What counts the hits of recommending the most frequent items, with the same exclusions."""
        ranks = np.argsort(np.argsort(-counts, kind="stable"))

        def hits(cases: Cases) -> int:
            (owners, seen), wanted = cases.excluded, ranks[cases.targets]
            is_ahead = ranks[seen] < wanted[owners]
            distinct = np.unique(owners[is_ahead] * len(ranks) + seen[is_ahead])
            passed_over = np.bincount(distinct // len(ranks), minlength=len(wanted))
            return int(np.count_nonzero(wanted - passed_over < self.topn))

        return hits
