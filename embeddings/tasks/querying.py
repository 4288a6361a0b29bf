"""Neighbours of what a person typed: words, tags or new texts, singly or summed."""

import re
from collections.abc import Container, Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from embeddings._messages import warn
from embeddings._types import Key
from embeddings.errors import InputError
from embeddings.io.decoding import read_lines
from embeddings.models.dense.text_vectors import TextVectors
from embeddings.scoring.neighbours.exact import nearest
from embeddings.scoring.neighbours.norms import unit
from embeddings.text import Pipeline
from embeddings.vectors.access import first_rows
from embeddings.vectors.key_filters import find_key, row_filter
from embeddings.vectors.keyed import KeyedVectors


class Query(NamedTuple):
    name: str
    vector: np.ndarray
    own_rows: list[int]  # each term's row, which is left out of the list; -1 where it has none


class KeyList(NamedTuple):
    """The lines of a file, each a whole key: a title or a tag may hold commas, brackets and spaces."""

    path: str
    typed: list[str]

    @classmethod
    def read(cls, path: str) -> Self:
        lines = filter(None, map(str.strip, read_lines(path)))
        cells = (line[1:-1].replace('""', '"') if re.fullmatch('".+"', line) else line for line in lines)
        if not (typed := list(dict.fromkeys(cells))):
            warn(f"{path} lists no keys. Put a key on each line.")
        return cls(path, typed)

    def keys_in(self, vectors: KeyedVectors, pipeline: Pipeline | None) -> list[Key]:
        keys = {each: find_key(vectors, each, pipeline) for each in self.typed}
        known = {each: key for each, key in keys.items() if key in vectors.key_to_index}
        self.warn_of_others(known, "key of the model")
        return list(known.values())

    def warn_of_others(self, found: Container[str], kind: str) -> None:
        if others := [each for each in self.typed if each not in found]:
            warn(
                f"{len(others):,} of the {len(self.typed):,} lines of {self.path} name no {kind}, such as "
                f"{others[0]!r:.60}. Each line is taken as one key."
            )


def word_query(vectors: KeyedVectors, typed: str, pipeline: Pipeline | None) -> Query:
    key = find_key(vectors, typed, pipeline)
    return Query(typed, vectors.get_vector(key, norm=True), [vectors.get_index(key, -1)])


def text_query(embed: TextVectors, text: str) -> Query:
    if not (vector := embed([text])[0]).any():
        raise InputError(
            f"The model knows no word of {text!r:.80}, so that text has no vector. Give a longer one."
        )
    return Query(text, unit(vector), [-1])


def summed_query(added: Sequence[Query], subtracted: Sequence[Query]) -> Query:
    name = " - ".join([" + ".join(term.name for term in added), *(term.name for term in subtracted)])
    vector = np.subtract(sum(term.vector for term in added), sum(term.vector for term in subtracted))
    return Query(name, vector, [row for term in (*added, *subtracted) for row in term.own_rows])


def list_neighbours(
    vectors: KeyedVectors,
    queries: Sequence[Query],
    topn: int,
    device: str,
    restrict_vocab: int | None,
    allowed: Iterable[Key] | None = None,
    exclude: Iterable[Key] | None = None,
) -> list[dict[str, Any]]:
    """Every query must have as many terms as the others."""
    table, own = first_rows(vectors, restrict_vocab), np.array([query.own_rows for query in queries])
    own[own >= len(table)] = -1
    matrix, among = np.array([query.vector for query in queries]), row_filter(vectors, allowed, exclude)
    rows, scores = nearest(table, matrix, topn, device=device, exclude=own, among=among)
    results = []
    for query, *found in zip(queries, rows.tolist(), scores.tolist(), strict=True):
        pairs = zip(*found, strict=True)
        listed = [{"key": vectors.index_to_key[row], "similarity": score} for row, score in pairs if row >= 0]
        results.append({"query": query.name, "neighbours": listed})
    return results


def neighbourhoods(vectors: KeyedVectors, keys: Iterable[Key], count: int) -> dict[Key, Key]:
    """The keys and the `count` nearest to each, every one with the given key that ranks it highest."""
    groups = {key: key for key in keys}
    centres = list(groups)
    for rank in vectors.search(centres, count, "cpu")[0].T.tolist():
        for key, row in zip(centres, rank, strict=True):
            groups.setdefault(vectors.index_to_key[row], key)
    return groups
