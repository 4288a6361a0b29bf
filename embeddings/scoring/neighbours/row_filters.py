"""Which rows a search may give. Exclusions are pairs, so a long list costs its own length and no more."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from embeddings.errors import InputError

_NONE = np.zeros(0, np.int64)


class Exclusions(NamedTuple):
    """The query queries[i] may not have the row rows[i]. A row of -1 says nothing."""

    queries: np.ndarray = _NONE
    rows: np.ndarray = _NONE

    @classmethod
    def of_lists(cls, rows: np.ndarray, lengths: np.ndarray) -> "Exclusions":
        """From each query's rows, end to end."""
        return cls(np.repeat(np.arange(len(lengths)), lengths), rows)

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

    def check_queries(self, queries: int) -> None:
        if self.query_count not in (None, queries):
            raise InputError(
                f"exclude has {self.query_count:,} lists, for {queries:,} queries. Give one for each query, "
                "or just the keys that all are to go without."
            )

    def of_queries(self, span: slice) -> "RowFilter":
        return RowFilter(self.allowed, self.excluded.by_query().of_queries(span))

    def candidates(self, table_rows: int, queries: int, exclude: ArrayLike | None) -> "RowFilter":
        """For one search. The exclusions, with those of `nearest`, become places among the allowed rows."""
        self.check_queries(queries)
        allowed, (owners, rows) = self.allowed, self.excluded
        if exclude is not None:
            padded = np.asarray(exclude, np.int64)
            owners, rows = np.append(owners, np.indices(padded.shape)[0]), np.append(rows, padded)
        if allowed is not None:
            allowed = allowed[allowed < table_rows]
            places = np.searchsorted(allowed, rows)
            rows = np.where(np.append(allowed, -1)[places] == rows, places, -1)
        return RowFilter(allowed, Exclusions(owners, rows).by_row())
