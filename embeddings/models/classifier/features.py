"""A classifier's features: words, word pairs and character n-grams, known by their hashes, under TF-IDF."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from embeddings._types import Key, PathLike
from embeddings.corpus.arrays import BLOCK, Spool, offsets_of
from embeddings.corpus.encoded import EncodedCorpus
from embeddings.io.key_packing import pack_texts
from embeddings.kernels.classify.examples import Examples
from embeddings.kernels.classify.keys import count_keys, find_keys, hash_pairs, hash_words
from embeddings.kernels.score.bags import Bags
from embeddings.vectors.subword_storage import ngram_rows

MOST_FEATURES = 1 << 20  # those in the most texts are kept
_MOST_COUNTED = 1 << 23  # beyond this many, the rarer half is forgotten while counting
_WORDS_AT_ONCE = 1 << 16
NGRAM_LENGTHS = 3, 5  # with the marks at a word's two ends
PAIR_WEIGHT, NGRAM_WEIGHT = 0.7, 1.0  # the lengths of those parts of a vector, where its words have 1

Texts = tuple[np.ndarray, np.ndarray]  # the ids of their words, end to end, and where each text ends


class Design(NamedTuple):
    char_ngrams: bool
    idf_power: float


class _WordFeatures(NamedTuple):
    spellings: Bags
    rarities: np.ndarray
    known_squares: np.ndarray  # of each word's features, of those that the classifier has


@dataclass(frozen=True, eq=False)
class Features:
    design: Design
    keys: np.ndarray  # uint32, ascending
    counts: np.ndarray  # uint32: about how many of the texts had each
    text_count: int

    @classmethod
    def counted(cls, corpus: EncodedCorpus, design: Design, more_words: Sequence[Key] = ()) -> Self:
        """`more_words` become features though no text has them."""
        tally, codes = _Tally(), _word_codes(corpus.keys)
        word_counts = np.zeros(len(codes), np.int64)
        for ids, ends in batches_of(corpus):
            word_counts += np.bincount(Bags.counted(ids, ends, len(codes)).words, minlength=len(codes))
            tally.add(_pair_bags(ids, ends, codes).words, 1)
        tally.add(codes.astype(np.uint32), word_counts)
        for first in range(0, len(codes) if design.char_ngrams else 0, _WORDS_AT_ONCE):
            starts, keys = _ngram_keys(corpus.keys[first : first + _WORDS_AT_ONCE])
            tally.add(keys, np.repeat(word_counts[first : first + _WORDS_AT_ONCE], np.diff(starts)))
        tally.settle(MOST_FEATURES)
        if more_words:
            tally.add(_word_codes(more_words).astype(np.uint32), 0)
            tally.settle(_MOST_COUNTED)
        counts = np.minimum(tally.counts, corpus.document_count).astype(np.uint32)
        return cls(design, tally.keys, counts, corpus.document_count)

    def __len__(self) -> int:
        return len(self.keys)

    def of_words(self, words: Sequence[Key]) -> np.ndarray:
        """Each word's own feature, or -1."""
        return self._find(_word_codes(words).astype(np.uint32))

    def of_pairs(self, words: Sequence[Key], ids: np.ndarray) -> np.ndarray:
        """For one text, the feature of the pair before each word, and of that after the last; or -1."""
        return self._find(_pair_keys(ids, np.array([len(ids)]), _word_codes(words))[0])

    def examples(
        self,
        words: Sequence[Key],
        batches: Iterable[Texts],
        temp_dir: PathLike | None = None,
        are_counted: bool = False,
    ) -> tuple[Examples, np.ndarray]:
        """Also each text's coverage: how much of its vector's squared length lies in known features.

        Unknown features count toward the length, so that a text of which little is known has small scores.
        Where the texts `are_counted` in the features, only what another text has too is taken for known.
        """
        codes = _word_codes(words)
        is_known = self.counts > 1 if are_counted else None
        own = self._word_features(words, codes, is_known)
        whole = 1 + PAIR_WEIGHT**2 + self.design.char_ngrams * NGRAM_WEIGHT**2
        all_words, all_pairs, coverages = _BagSpool(temp_dir), _BagSpool(temp_dir), []
        for ids, ends in batches:
            bags = Bags.counted(ids, ends, len(codes)).dampened()
            bags = _at_length(bags, own.rarities[bags.words], whole**-0.5)
            all_words.add(bags)
            pairs = _pair_bags(ids, ends, codes).dampened()
            pairs = pairs._replace(words=self._find(pairs.words))
            pairs = _known(_at_length(pairs, self._rarities[pairs.words], PAIR_WEIGHT * whole**-0.5))
            all_pairs.add(pairs)
            coverages.append(_sums(bags, bags.weights**2 * own.known_squares[bags.words]))
            coverages[-1] += _known_squares(pairs, is_known)
        vectors = np.zeros((len(codes), 0), np.float32)
        examples = Examples(all_words.finish(), all_pairs.finish(), own.spellings, vectors, len(self))
        return examples, np.concatenate(coverages)

    def importances(self) -> np.ndarray:
        """About how much of new texts' squared length each feature will make up."""
        return np.maximum(self.counts - np.float32(0.5), np.float32(0.1)) * self._rarities[:-1] ** 2

    def _word_features(
        self, words: Sequence[Key], codes: np.ndarray, is_known: np.ndarray | None
    ) -> _WordFeatures:
        selves, spellings, squares = self._find(codes.astype(np.uint32)), _BagSpool(None), []
        for first in range(0, max(1, len(words)), _WORDS_AT_ONCE):
            part = slice(first, first + _WORDS_AT_ONCE)
            if self.design.char_ngrams:
                starts, keys = _ngram_keys(words[part])
            else:
                starts, keys = np.zeros(len(selves[part]) + 1, np.int64), np.zeros(0, np.uint32)
            ngrams = Bags(starts, self._find(keys), np.ones(len(keys), np.float32))
            ngrams = _at_length(ngrams, self._rarities[ngrams.words], NGRAM_WEIGHT)
            features = np.insert(ngrams.words, starts[:-1], selves[part])
            values = np.insert(ngrams.weights, starts[:-1], 1)
            spellings.add(known := _known(Bags(starts + np.arange(len(starts)), features, values)))
            squares.append(_known_squares(known, is_known))
        return _WordFeatures(spellings.finish(), self._rarities[selves], np.concatenate(squares))

    def _find(self, keys: np.ndarray) -> np.ndarray:
        places = np.empty(len(keys), np.int32)
        find_keys(self.keys, self._directory, keys, places)
        return places

    @functools.cached_property
    def _directory(self) -> np.ndarray:
        ranges = max(1, len(self))
        lengths = np.bincount((self.keys.astype(np.int64) * ranges) >> 32, minlength=ranges)
        return offsets_of(lengths).astype(np.int32)

    @functools.cached_property
    def _rarities(self) -> np.ndarray:
        """The last is for -1. An unknown feature is as rare as one that a single text had."""
        counts = np.maximum(np.append(self.counts, 1), 1).astype(np.float32)
        return (1 + np.log((self.text_count + 1) / (counts + 1))) ** np.float32(self.design.idf_power)


def batches_of(corpus: EncodedCorpus) -> Iterator[Texts]:
    offsets = corpus.sentence_starts[corpus.document_starts]
    first = 0
    while first < corpus.document_count:
        last = max(first + 1, int(np.searchsorted(offsets, offsets[first] + BLOCK, "right")) - 1)
        yield corpus.ids[offsets[first] : offsets[last]], offsets[first + 1 : last + 1] - offsets[first]
        first = last


def _word_codes(words: Sequence[Key]) -> np.ndarray:
    codes = np.empty(len(words), np.uint64)
    hash_words(*pack_texts(list(map(str, words))), codes)
    return codes


def _pair_keys(ids: np.ndarray, ends: np.ndarray, codes: np.ndarray) -> Texts:
    pair_ends = ends + np.cumsum(np.diff(ends, prepend=0) > 0)
    keys = np.empty(pair_ends[-1], np.uint32)
    hash_pairs(ids, ends, codes, keys)
    return keys, pair_ends


def _pair_bags(ids: np.ndarray, ends: np.ndarray, codes: np.ndarray) -> Bags:
    """With keys in the place of words."""
    keys, ends = _pair_keys(ids, ends, codes)
    longest = int(np.diff(ends, prepend=0).max())
    bags = Bags(np.zeros(len(ends) + 1, np.int64), np.empty_like(keys), np.empty(len(keys), np.float32))
    count_keys(keys, ends, np.full(2 << longest.bit_length(), -1, np.int64), bags)
    return Bags(bags.starts, bags.words[: bags.starts[-1]], bags.weights[: bags.starts[-1]])


def _ngram_keys(words: Sequence[Key]) -> tuple[np.ndarray, np.ndarray]:
    starts, keys = ngram_rows(list(map(str, words)), *NGRAM_LENGTHS, bucket=1 << 32)
    return starts, keys.view(np.uint32)


def _sums(bags: Bags, values: np.ndarray) -> np.ndarray:
    """Of a value for each entry, by bag."""
    sums = np.add.reduceat(np.append(values, np.float32(0)), bags.starts[:-1])
    return np.where(bags.starts[1:] > bags.starts[:-1], sums, np.float32(0))


def _known_squares(bags: Bags, is_known: np.ndarray | None) -> np.ndarray:
    return _sums(bags, bags.weights**2 if is_known is None else bags.weights**2 * is_known[bags.words])


def _at_length(bags: Bags, factors: np.ndarray, length: float) -> Bags:
    weights = bags.weights * factors
    scales = np.float32(length) / np.sqrt(np.maximum(_sums(bags, weights**2), np.float32(1e-30)))
    return bags._replace(weights=weights * np.repeat(scales, np.diff(bags.starts)))


def _known(bags: Bags) -> Bags:
    places = np.flatnonzero(bags.words >= 0)
    return Bags(np.searchsorted(places, bags.starts), bags.words[places], bags.weights[places])


class _BagSpool:
    def __init__(self, temp_dir: PathLike | None) -> None:
        self._starts = Spool(np.int64, temp_dir, [0])
        self._words, self._weights = Spool(np.int32, temp_dir), Spool(np.float32, temp_dir)

    def add(self, bags: Bags) -> None:
        self._starts.extend(bags.starts[1:] + self._words.length)
        self._words.extend(bags.words)
        self._weights.extend(bags.weights)

    def finish(self) -> Bags:
        return Bags(self._starts.finish(), self._words.finish(), self._weights.finish())


class _Tally:
    """Counts by key, in bounded memory. A key and its count share 64 bits, so that one sort adds them up."""

    def __init__(self) -> None:
        self.keys, self.counts = np.zeros(0, np.uint32), np.zeros(0, np.uint32)
        self._waiting: list[np.ndarray] = []

    def add(self, keys: np.ndarray, counts: np.ndarray | int) -> None:
        self._waiting.append(_packed(keys, counts))
        if sum(map(len, self._waiting)) > _MOST_COUNTED:
            self.settle(_MOST_COUNTED // 2)

    def settle(self, most: int) -> None:
        packed, self._waiting = np.concatenate([_packed(self.keys, self.counts), *self._waiting]), []
        packed.sort()
        keys = (packed >> np.uint64(32)).astype(np.uint32)
        firsts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
        self.keys, self.counts = (
            keys[firsts],
            np.add.reduceat(packed.astype(np.uint32), firsts, dtype=np.uint32),
        )
        if len(firsts) > most:
            least = np.partition(self.counts, -most)[-most]
            is_kept = self.counts > least
            # Evenly over the ties, since the search for a key expects them to be spread.
            ties, room = np.flatnonzero(self.counts == least), most - np.count_nonzero(is_kept)
            is_kept[ties[np.arange(room) * len(ties) // room]] = True
            self.keys, self.counts = self.keys[is_kept], self.counts[is_kept]


def _packed(keys: np.ndarray, counts: np.ndarray | int) -> np.ndarray:
    return keys.astype(np.uint64) << np.uint64(32) | np.asarray(counts).astype(np.uint64)
