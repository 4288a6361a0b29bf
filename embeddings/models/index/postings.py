"""For each term, the documents that hold it. A word gives two terms: itself, and its first letters.

Those letters do much of a stemmer's work in any language. Terms go by their hashes, so that a mapped file
answers at once, with no dictionary to build.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from embeddings._types import Key
from embeddings.corpus.arrays import BLOCK, gather_lists, offsets_of
from embeddings.corpus.encoded import EncodedCorpus
from embeddings.corpus.lexicon import Lexicon
from embeddings.kernels.score.bags import Bags
from embeddings.kernels.score.ranking import find_places
from embeddings.models.index.documents import hashes_of
from embeddings.text.pipeline import phrase_tables
from embeddings.vectors.spelling import is_id

_STEM_LETTERS = 5
_MOST_COUNT = 255  # BM25 has long been flat by then
_Entries = tuple[np.ndarray, np.ndarray, np.ndarray]  # terms, documents and counts


class Postings(NamedTuple):
    hashes: np.ndarray  # uint64, rising
    starts: np.ndarray  # int64 offsets into the next two, by term
    documents: np.ndarray  # int32, rising within a term
    counts: np.ndarray  # uint8

    @classmethod
    def of(cls, corpus: EncodedCorpus) -> "Postings":
        corpus = single_words(corpus)
        hashes, terms = np.unique(term_hashes(corpus.keys).ravel(), return_inverse=True)
        return _filed(hashes, functools.partial(_entries_of, corpus, terms.reshape(-1, 2)))

    @classmethod
    def joined(cls, parts: Sequence["Postings"], rows: Sequence[np.ndarray]) -> "Postings":
        """`rows` has, for each part, its documents' new rows, or -1 for those that go."""
        hashes = np.unique(np.concatenate([part.hashes for part in parts]))

        def entries() -> Iterator[_Entries]:
            for part, new_rows in zip(parts, rows, strict=True):
                terms = np.repeat(np.searchsorted(hashes, part.hashes).astype(np.int32), np.diff(part.starts))
                for block in (slice(start, start + BLOCK) for start in range(0, len(terms), BLOCK)):
                    is_kept = (documents := new_rows[part.documents[block]]) >= 0
                    yield terms[block][is_kept], documents[is_kept], part.counts[block][is_kept]

        return _filed(hashes, entries)

    def terms_of(self, keys: Sequence[Key]) -> np.ndarray:
        """As `term_hashes`, by number. -1 is for a term that no document holds."""
        places = np.searchsorted(self.hashes, wanted := term_hashes(keys))
        if not len(self.hashes):
            return places - 1
        return np.where(self.hashes.take(places, mode="clip") == wanted, places, -1)


def single_words(corpus: EncodedCorpus) -> EncodedCorpus:
    """With its phrases taken apart, so that each of their words can be found. The vectors keep them whole."""
    for delimiter in {table.delimiter for table in phrase_tables(corpus.pipeline)} - {""}:
        parts = [[*filter(None, str(key).split(delimiter))] or [str(key)] for key in corpus.keys]
        words = (lexicon := Lexicon()).number([word for own in parts for word in own])
        ids, starts = gather_lists(words, offsets_of(list(map(len, parts))), corpus.ids)
        corpus = replace(corpus, ids=ids, sentence_starts=starts[corpus.sentence_starts], keys=lexicon.keys)
    return corpus


def term_hashes(keys: Sequence[Key]) -> np.ndarray:
    """For each word, its own and its stem's. A shorter word, an id or a number is its own stem."""
    words = list(map(str, keys))
    hashes = np.repeat(hashes_of(words)[:, None], 2, axis=1)
    long = [row for row, word in enumerate(words) if len(word) >= _STEM_LETTERS and not is_id(word)]
    hashes[long, 1] = hashes_of((words[row][:_STEM_LETTERS] for row in long), b"stem")
    return hashes


def counted_terms(corpus: EncodedCorpus, terms: np.ndarray, first: int, last: int) -> Bags:
    """Of some documents. `terms` has a number for each of the corpus's keys, or -1."""
    starts = corpus.sentence_starts[corpus.document_starts[first : last + 1]]
    ids = np.append(terms, -1).astype(np.int32).take(corpus.ids[starts[0] : starts[-1]])
    return Bags.counted(ids, starts[1:] - starts[0], int(terms.max(initial=0)) + 1)


def _entries_of(corpus: EncodedCorpus, terms: np.ndarray) -> Iterator[_Entries]:
    step = max(1, BLOCK * corpus.document_count // max(1, corpus.word_count))
    words, stems = terms[:, 0], np.where(terms[:, 0] == terms[:, 1], -1, terms[:, 1])
    for first in range(0, corpus.document_count, step):
        for of_one_kind in (words, stems):
            bags = counted_terms(corpus, of_one_kind, first, first + step)
            yield bags.words, first + bags.owners(), np.minimum(bags.weights, _MOST_COUNT)


def _filed(hashes: np.ndarray, entries: Callable[[], Iterator[_Entries]]) -> Postings:
    """A counting sort, which goes through the entries twice rather than hold them."""
    holders = np.zeros(len(hashes), np.int64)
    for terms, _, _ in entries():
        np.add.at(holders, terms, 1)
    filled = offsets_of(holders)
    starts = offsets_of(holders[holders > 0])
    postings = Postings(
        hashes[holders > 0], starts, np.empty(starts[-1], np.int32), np.empty(starts[-1], np.uint8)
    )
    for terms, documents, counts in entries():
        find_places(terms, filled, places := np.empty(len(terms), np.int64))
        postings.documents[places], postings.counts[places] = documents, counts
    return postings
