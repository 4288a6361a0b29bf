"""Counting and joining phrases in a stream of pieces."""

from collections.abc import Callable, Collection, Iterable, Iterator

import numpy as np

from embeddings.corpus.arrays import Growing
from embeddings.corpus.lexicon import Lexicon, Piece
from embeddings.corpus.phrase_counts import (
    HashIndex,
    PhraseCounts,
    hash_ranges,
    hash_strings,
    pack_texts,
    unpack_texts,
)
from embeddings.kernels.text import phrases as kernels
from embeddings.kernels.text.phrases import Candidates
from embeddings.storage.keys import Key
from embeddings.text.joining import LONGEST_PHRASE, PhraseTable

# From the candidates, the ids and the hash of each id, to whether each candidate is a phrase.
Judge = Callable[[Candidates, np.ndarray, np.ndarray], np.ndarray]


class PhraseStage:
    """One pass. A word at the end of a piece, which may pair with the next, is carried over."""

    def __init__(self, lexicon: Lexicon, connector_words: Collection[str], delimiter: str) -> None:
        self._lexicon, self._connector_words, self._delimiter = lexicon, connector_words, delimiter
        self._gap, offsets = pack_texts([delimiter])
        self._gap_hash = [int(values[0]) for values in hash_ranges(self._gap, offsets[:1], offsets[1:])]
        self._generation = 0
        self._carried: list[Key] = []  # as keys, since the lexicon may be cleared between pieces

    def count(self, piece: Piece, counts: PhraseCounts) -> None:
        piece, found, waiting = self._candidates(piece, singles_from=len(self._carried))
        counts._add(found.hashes, 1, lambda fresh: self._spell(piece.ids, _select(found, fresh)))
        self._carry(piece.ids, waiting)

    def join(self, pieces: Iterable[Piece], judge: Judge) -> Iterator[Piece]:
        for given in pieces:
            piece, found, waiting = self._candidates(given, singles_from=1 << 62)
            ids, hashes = piece.ids, self._hashes.values
            found = _select(found, np.flatnonzero(judge(found, ids, hashes)))
            is_taken, is_kept = np.empty(len(found.hashes), bool), np.ones(len(ids), bool)
            kernels.take_from_left(found, is_taken, is_kept)
            waits = waiting >= 0 and is_kept[waiting]
            self._carry(ids, waiting if waits else -1)
            is_kept[len(ids) - len(self._carried) :] = False
            found = _select(found, np.flatnonzero(is_taken))
            ids[found.firsts] = self._ids_of(ids, found)
            yield piece.keeping(is_kept)

    def _candidates(self, piece: Piece, singles_from: int) -> tuple[Piece, Candidates, int]:
        ids = np.concatenate([self._lexicon.number(self._carried, clean=True), piece.ids], dtype=np.int32)
        piece = piece._replace(ids=ids, ends=piece.ends + np.int64(len(self._carried)))
        self._describe_new_words()
        words = kernels.Words(
            self._hashes.values, self._powers.values, self._is_connector.values, *self._gap_hash
        )
        found = Candidates(*(np.empty(2 * len(ids), np.int64) for _ in Candidates._fields))
        count, waiting = kernels.find_candidates(ids, piece.ends, words, LONGEST_PHRASE, singles_from, found)
        return piece, _select(found, slice(count)), waiting

    def _describe_new_words(self) -> None:
        if self._generation != self._lexicon.generation:
            self._generation = self._lexicon.generation
            self._hashes, self._powers, self._is_connector = (
                Growing(np.int64),
                Growing(np.int64),
                Growing(bool),
            )
            self._text, self._starts = Growing(np.uint8), Growing(np.int64, [0])
            self._phrases, self._phrase_ids = HashIndex(), Growing(np.int32)
        if new := self._lexicon.keys[len(self._hashes.values) :]:
            text, offsets = pack_texts([f"{key}{self._delimiter}" for key in new])
            hashes, powers = hash_ranges(text, offsets[:-1], offsets[1:] - len(self._gap))
            self._hashes.extend(hashes)
            self._powers.extend(powers)
            self._is_connector.extend([key in self._connector_words for key in new])
            self._starts.extend(offsets[1:] + len(self._text.values))
            self._text.extend(text)

    def _carry(self, ids: np.ndarray, waiting: int) -> None:
        self._carried = [self._lexicon.keys[id] for id in ids[waiting:].tolist()] if waiting >= 0 else []

    def _ids_of(self, ids: np.ndarray, phrases: Candidates) -> np.ndarray:
        entries, fresh = self._phrases.add(phrases.hashes)
        spellings = unpack_texts(*self._spell(ids, _select(phrases, fresh)))
        self._phrase_ids.extend(self._lexicon.number(spellings, clean=True))
        return self._phrase_ids.values[entries]

    def _spell(self, ids: np.ndarray, found: Candidates) -> tuple[np.ndarray, np.ndarray]:
        offsets = np.zeros(len(found.hashes) + 1, np.int64)
        for _ in ("measure", "write"):
            text = np.empty(offsets[-1], np.uint8)
            kernels.spell(
                ids, found, self._text.values, self._starts.values, len(self._gap), text, offsets[1:]
            )
        return text, offsets


def join_known(pieces: Iterable[Piece], lexicon: Lexicon, table: PhraseTable) -> Iterator[Piece]:
    if "index" not in table.cache:
        index = HashIndex()
        index.add(hash_strings(list(table.scores)))
        table.cache["index"] = index
    stage = PhraseStage(lexicon, table.connector_words, table.delimiter)
    return stage.join(pieces, lambda found, *_: table.cache["index"].find(found.hashes) >= 0)


def _select(found: Candidates, which: np.ndarray | slice) -> Candidates:
    return Candidates(*(values[which] for values in found))
