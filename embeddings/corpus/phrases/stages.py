"""Counting and joining phrases in a stream of pieces."""

import collections
import itertools
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from embeddings._types import Key
from embeddings.corpus.arrays import Growing, gather_ranges
from embeddings.corpus.lexicon import IdBlock, Lexicon
from embeddings.corpus.phrases.counts import HashIndex, PhraseCounts, hash_ranges, hash_strings
from embeddings.io.key_packing import pack_texts
from embeddings.kernels.text import phrases as kernels
from embeddings.kernels.text.phrases import Candidates
from embeddings.text.joining import LONGEST_PHRASE, PhraseTable

# From the candidates, the ids and the hash of each id, to whether each candidate is a phrase.
Judge = Callable[[Candidates, np.ndarray, np.ndarray], np.ndarray]
_PIECES_AHEAD = 8  # enough to read on while the table is copied into a larger one


class PhraseStage:
    """One pass. A word at the end of a piece, which may pair with the next, is carried over."""

    def __init__(self, lexicon: Lexicon, connector_words: Collection[str], delimiter: str) -> None:
        self._lexicon, self._connector_words, self._delimiter = lexicon, connector_words, delimiter
        self._gap, offsets = pack_texts([delimiter])
        self._gap_hash = [int(values[0]) for values in hash_ranges(self._gap, offsets[:1], offsets[1:])]
        self._generation = 0
        self.saw_delimiter = False  # inside a word
        self._carried: list[Key] = []  # as keys, since the lexicon may be cleared between pieces

    def join(self, pieces: Iterable[IdBlock], judge: Judge) -> Iterator[IdBlock]:
        for given in pieces:
            piece, found, unpaired = self._candidates(given)
            ids, hashes = piece.ids, self._traits.values[::2]
            found = _select(found, np.flatnonzero(judge(found, ids, hashes)))
            is_taken, is_kept = np.empty(len(found.hashes), bool), np.ones(len(ids), bool)
            kernels.take_from_left(found, is_taken, is_kept)
            self._carry(ids, unpaired if unpaired >= 0 and is_kept[unpaired] else -1)
            is_kept[len(ids) - len(self._carried) :] = False
            found = _select(found, np.flatnonzero(is_taken))
            ids[found.firsts] = self._ids_of(ids, found)
            yield piece.keeping(is_kept)

    def _candidates(self, piece: IdBlock) -> tuple[IdBlock, Candidates, int]:
        """The piece after what was carried, its candidates, and the place of its unpaired last word or -1."""
        ids = np.concatenate([self._lexicon.number(self._carried), piece.ids], dtype=np.int32)
        piece = piece._replace(ids=ids, ends=piece.ends + np.int64(len(self._carried)))
        self._describe_new_words()
        words = kernels.Words(self._traits.values, *self._gap_hash)
        found = Candidates(*(np.empty(len(ids) + 1, np.int64) for _ in Candidates._fields))
        count, unpaired = kernels.find_candidates(ids, piece.ends, words, LONGEST_PHRASE, found)
        return piece, _select(found, slice(count)), unpaired

    def _describe_new_words(self) -> None:
        if self._generation != self._lexicon.generation:
            self._generation = self._lexicon.generation
            self._traits, self._word_counts = Growing(np.int64), Growing(np.int64)
            self._text, self._starts = Growing(np.uint8), Growing(np.int64, [0])
            self._phrases, self._phrase_ids = HashIndex(), Growing(np.int32)
        if new := self._lexicon.keys[len(self._word_counts.values) :]:
            spelled = [f"{key}{self._delimiter}" for key in new]
            self.saw_delimiter |= "".join(spelled).count(self._delimiter) > len(new)
            text, offsets = pack_texts(spelled)
            hashes, powers = hash_ranges(text, offsets[:-1], offsets[1:] - len(self._gap))
            is_connector = np.fromiter(map(self._connector_words.__contains__, new), bool, len(new))
            self._traits.extend(np.column_stack([hashes, powers - is_connector]).ravel())
            self._word_counts.extend(np.zeros(len(new), np.int64))
            self._starts.extend(offsets[1:] + len(self._text.values))
            self._text.extend(text)

    def _carry(self, ids: np.ndarray, unpaired: int) -> None:
        self._carried = [self._lexicon.keys[id] for id in ids[unpaired:].tolist()] if unpaired >= 0 else []

    def _ids_of(self, ids: np.ndarray, phrases: Candidates) -> np.ndarray:
        entries, fresh = self._phrases.add(phrases.hashes)
        words, offsets = gather_ranges(ids, phrases.firsts[fresh], phrases.lasts[fresh] + 1)
        keys = list(map(str, map(self._lexicon.keys.__getitem__, words.tolist())))
        spellings = [self._delimiter.join(keys[a:b]) for a, b in itertools.pairwise(offsets.tolist())]
        self._phrase_ids.extend(self._lexicon.number(spellings))
        return self._phrase_ids.values[entries]


class CountingStage(PhraseStage):
    """Counts pairs on a second thread while the caller's reads on. Only `settle` makes the counts whole."""

    def __init__(self, lexicon: Lexicon, connector_words: Collection[str], delimiter: str) -> None:
        super().__init__(lexicon, connector_words, delimiter)
        self._helper = ThreadPoolExecutor(1)
        self._jobs: collections.deque[Future[None]] = collections.deque()
        self.unsettled = 0  # pairs since the last `settle`

    def count(self, piece: IdBlock, counts: PhraseCounts) -> None:
        joined, found, unpaired = self._candidates(piece)
        words = kernels.Spellings(self._text.values, self._starts.values, len(self._gap))
        self._jobs.append(self._helper.submit(counts._count, joined.ids, found, words))
        self.unsettled += len(found.hashes)
        np.add.at(self._word_counts.values, piece.ids[piece.ids >= 0], 1)
        self._carry(joined.ids, unpaired)
        self._wait(_PIECES_AHEAD)

    def settle(self, counts: PhraseCounts) -> None:
        """Wait for the pairs, and add the single words. This must come before the lexicon is cleared."""
        self._wait(0)
        self._describe_new_words()
        own, starts = self._word_counts.values, self._starts.values
        ids = np.flatnonzero(own * (self._traits.values[1::2] & 1))
        words = gather_ranges(self._text.values, starts[ids], starts[ids + 1] - len(self._gap))
        counts._add_texts(*words, own[ids])
        own[:], self.unsettled = 0, 0

    def close(self) -> None:
        self._helper.shutdown()

    def _wait(self, jobs_left: int) -> None:
        while len(self._jobs) > jobs_left:
            self._jobs[0].result()
            self._jobs.popleft()


def join_known(pieces: Iterable[IdBlock], lexicon: Lexicon, table: PhraseTable) -> Iterator[IdBlock]:
    if "index" not in table.cache:
        index, refused = HashIndex(), HashIndex()
        index.add(hash_strings(list(table.scores)))
        parts = (hash_strings([split[part] for split in table.refused]) for part in range(3))
        refused.add(_hash_of_split(*parts))
        table.cache.update(refused=refused, index=index)

    def judge(found: Candidates, ids: np.ndarray, word_hashes: np.ndarray) -> np.ndarray:
        passed = table.cache["index"].find(found.hashes) >= 0
        if table.refused:
            firsts, lasts = (word_hashes[ids[places[passed]]] for places in (found.firsts, found.lasts))
            splits = _hash_of_split(firsts, lasts, found.hashes[passed])
            passed[passed] = table.cache["refused"].find(splits) < 0
        return np.asarray(passed)

    return PhraseStage(lexicon, table.connector_words, table.delimiter).join(pieces, judge)


def _hash_of_split(firsts: np.ndarray, lasts: np.ndarray, phrases: np.ndarray) -> np.ndarray:
    return np.asarray(phrases + firsts * 0x5851F42D4C957F2D + lasts * 0x2545F4914F6CDD1D)


def _select(found: Candidates, which: np.ndarray | slice) -> Candidates:
    return Candidates(*(values[which] for values in found))
