"""Which rows a search may give. Exclusions are pairs, so a long list costs its own length and no more."""

from typing import NamedTuple

import numpy as np

_NONE = np.zeros(0, np.int64)


class Exclusions(NamedTuple):
    """The query queries[i] may not have the row rows[i]. A row of -1 says nothing."""

    queries: np.ndarray = _NONE
    rows: np.ndarray = _NONE

    @classmethod
    def of_lists(cls, rows: np.ndarray, lengths: np.ndarray) -> "Exclusions":
        """From each query's rows, end to end."""
        return cls(np.repeat(np.arange(len(lengths)), lengths), rows)

    def joined(self, other: "Exclusions") -> "Exclusions":
        return Exclusions(np.append(self.queries, other.queries), np.append(self.rows, other.rows))

    def among(self, candidates: np.ndarray) -> "Exclusions":
        """With places in `candidates`, which rise, instead of rows."""
        places = np.searchsorted(candidates, self.rows)
        return Exclusions(self.queries, np.where(np.append(candidates, -1)[places] == self.rows, places, -1))

    def by_row(self) -> "Exclusions":
        return self._at(np.argsort(self.rows))

    def by_query(self) -> "Exclusions":
        return self._at(np.argsort(self.queries))

    def of_rows(self, span: slice) -> "Exclusions":
        """Those of some rows, which then count from 0. The pairs must be `by_row`."""
        part = self._at(slice(*np.searchsorted(self.rows, (span.start, span.stop))))
        return Exclusions(part.queries, part.rows - span.start)

    def of_queries(self, span: slice) -> "Exclusions":
        """Those of some queries, which then count from 0. The pairs must be `by_query`."""
        part = self._at(slice(*np.searchsorted(self.queries, (span.start, span.stop))))
        return Exclusions(part.queries - span.start, part.rows)

    def _at(self, places: np.ndarray | slice) -> "Exclusions":
        return Exclusions(self.queries[places], self.rows[places])


class RowFilter(NamedTuple):
    allowed: np.ndarray | None = None  # rising, for all queries; None allows every row
    excluded: Exclusions = Exclusions()
    query_count: int | None = None  # where each query was given a list of its own
