"""Questions about keys or vectors: gensim's, with its names and results, and searches for many at once."""

import functools
import logging
import math
import numbers
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from embeddings._checks import whole_number
from embeddings._extras import require
from embeddings._migrations import upgrade_resident_vectors
from embeddings._public import public
from embeddings._types import Key
from embeddings.errors import InputError, SettingError, StateError
from embeddings.scoring.neighbours.cosines import best_rows, cosine, cosines, unit
from embeddings.scoring.neighbours.exact import (
    Neighbours,
    ResidentTable,
    nearest,
    pair_similarities,
    without_empty_columns,
)
from embeddings.vectors.evaluation.benchmarks import multiplied_cosines
from embeddings.vectors.key_filters import Allowed, Excluded, listed, row_filter
from embeddings.vectors.mapping import VectorMapping
from embeddings.vectors.spelling import KEY_TYPES, KeyLike, unknown_key
from embeddings.vectors.storage import KeyedRows, on_snapshot, snapshot, storage_of

logger = logging.getLogger(__name__)


class _EmptySetError(InputError, ZeroDivisionError):
    """gensim raises ZeroDivisionError here, and programs catch it."""


Term = KeyLike | np.ndarray  # of a query: a key or a vector
Terms = Term | Iterable[Term | tuple[Term, float]] | None  # one or several, each perhaps with a weight
Queries = KeyLike | Iterable[KeyLike] | ArrayLike  # keys, or a matrix


class Indexer(Protocol):
    """An approximate index, such as gensim's AnnoyIndexer."""

    def most_similar(self, vector: np.ndarray, num_neighbors: int, /) -> list[tuple[Key, float]]: ...


@public()
class ResidentVectors:
    """What KeyedVectors.to_device returns: a snapshot that later edits leave alone and threads may share."""

    def __init__(self, vectors: KeyedRows, device: str) -> None:
        rows = storage_of(vectors := snapshot(vectors)).first_rows()
        keys = vectors.index_to_key[: len(rows)]
        self.__setstate__({"keys": keys, "pipeline": vectors.pipeline, "rows": rows, "device": device})

    def __getstate__(self) -> dict[str, Any]:
        keys, rows = self.index_to_key, self._table.rows(np.arange(len(self._keys)))
        return {"keys": keys, "pipeline": self._keys.pipeline, "rows": rows, "device": self.device}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = upgrade_resident_vectors(state)
        self._table, self._keys = ResidentTable(state["rows"], state["device"]), KeyedRows()
        storage_of(self._keys).set_keys(state["keys"])
        self._keys.pipeline = state["pipeline"]
        self.index_to_key: tuple[Key, ...] = tuple(state["keys"])
        self.device: str = self._table.device

    def search(
        self, queries: Queries, topn: int = 10, *, allowed: Allowed = None, exclude: Excluded = None
    ) -> Neighbours:
        """As KeyedVectors.search. Give an unseen word of a FastText model as its vector."""
        find = functools.partial(self._table.nearest, among=row_filter(self._keys, allowed, exclude))
        return _search(self._keys, len(self._keys), find, self._vectors_of, queries, topn)

    def _vectors_of(self, keys: list[Key]) -> np.ndarray:
        return self._table.rows(np.array([self._keys.get_index(key) for key in keys], np.int64))


class VectorQueries(VectorMapping):
    """The part of KeyedVectors that compares. A vector of zeros has cosine 0 with everything."""

    @on_snapshot
    def get_mean_vector(
        self,
        keys: Iterable[Term],
        weights: ArrayLike | None = None,
        pre_normalize: bool = True,
        post_normalize: bool = False,
        ignore_missing: bool = True,
    ) -> np.ndarray:
        """The weighted mean of keys and vectors. `pre_normalize` applies to the keys' vectors only."""
        keys = listed(keys, "keys")
        if not keys:
            raise InputError("Cannot compute a mean with no input. Give at least one key or vector.")
        weights = np.ones(len(keys)) if weights is None else np.asarray(weights, np.float64)
        if weights.shape != (len(keys),):
            raise InputError(f"There are {len(keys):,} keys, and weights has shape {weights.shape}.")
        table = storage_of(self).table()
        total, mass = np.zeros(table.shape[1]), 0.0
        for item, weight in zip(keys, weights.tolist(), strict=True):
            if isinstance(item, np.ndarray | list) or not ignore_missing or item in self:
                total += weight * self._as_vector(item, pre_normalize)
                mass += abs(weight)
        return (unit(total) if post_normalize else total / (mass or 1)).astype(table.dtype)

    @on_snapshot
    def most_similar(
        self,
        positive: Terms = None,
        negative: Terms = None,
        topn: int | None = 10,
        clip_start: int = 0,
        clip_end: int | None = None,
        restrict_vocab: int | None = None,
        indexer: Indexer | None = None,
        *,
        allowed: Allowed = None,
        exclude: Excluded = None,
    ) -> Any:
        """The `topn` (key, cosine) pairs nearest to the positive terms less the negative ones.

        A term is a key, a vector, or a pair of either with a weight. Keys that were asked about are left
        out. Only the rows from `clip_start` to `clip_end`, or the first `restrict_vocab`, are searched.
        With `topn=None` the result is the array of all their cosines. An `indexer`, such as gensim's
        AnnoyIndexer, answers in place of the exact search.

        Only keys in `allowed` and not in `exclude` are listed, so the list may be short. With `topn=None`
        the others get -inf.
        """
        if _asks_for_nothing(topn):
            return []
        terms = _weighted(positive, 1.0) + _weighted(negative, -1.0)
        if not terms:
            raise InputError("Cannot compute similarity with no input. Give at least one key or vector.")
        first, *others = [weight * self._as_vector(item, norm=True) for item, weight in terms]
        query = sum(others, first)
        among = self._filter_of_one(allowed, exclude)
        if indexer is not None and topn is not None:
            if among is not None:
                raise SettingError("An indexer cannot honour allowed or exclude. Leave out indexer.")
            return indexer.most_similar(unit(query), topn)
        start = whole_number("clip_start", clip_start, 0) if clip_start and not restrict_vocab else 0
        stop = restrict_vocab or (clip_end and whole_number("clip_end", clip_end, 0))
        scores = cosines(storage_of(self).first_rows(stop or None)[start:], query)
        return self._best(scores, topn, [item for item, _ in terms], among, start)

    @on_snapshot
    def most_similar_cosmul(
        self,
        positive: Terms = None,
        negative: Terms = None,
        topn: int | None = 10,
        restrict_vocab: int | None = None,
        *,
        allowed: Allowed = None,
        exclude: Excluded = None,
    ) -> Any:
        """Like most_similar, by the multiplicative rule of Levy and Goldberg (2014)."""
        if _asks_for_nothing(topn):
            return []
        wanted, unwanted = _terms(positive), _terms(negative)
        if not wanted:
            raise InputError("Cannot compute similarity with no input. Give at least one positive term.")
        table = storage_of(self).first_rows(restrict_vocab or None)

        def projections(item: Term) -> np.ndarray:
            vector = self._as_vector(item, norm=True)
            return cosines(table, vector) * np.linalg.norm(vector)  # a given vector keeps its length

        scores = multiplied_cosines(map(projections, wanted), map(projections, unwanted))
        return self._best(scores, topn, wanted + unwanted, self._filter_of_one(allowed, exclude))

    @on_snapshot
    def search(
        self,
        queries: Queries,
        topn: int = 10,
        device: str = "auto",
        restrict_vocab: int | None = None,
        *,
        allowed: Allowed = None,
        exclude: Excluded = None,
    ) -> Neighbours:
        """The exact nearest rows and their cosines, as two arrays with a row for each query, best first.

        `queries` is a list of keys, each of which is left out of its own result, or a matrix. Only keys
        in `allowed` are found. `exclude` is keys that no query may have, or a list of keys for each query.
        A query that is left with fewer rows than another ends in row -1, with -inf.
        """
        table = storage_of(self).first_rows(restrict_vocab or None)
        find = functools.partial(nearest, table, device=device, among=row_filter(self, allowed, exclude))
        return _search(self, len(table), find, self.__getitem__, queries, topn)

    def pair_similarities(
        self, left: Iterable[Key], right: Iterable[Key], device: str = "auto"
    ) -> np.ndarray:
        """The cosine of left[i] and right[i], for each i."""
        storage_of(self).require_trained()
        sides = listed(left, "left"), listed(right, "right")
        places = {key: place for place, key in enumerate(dict.fromkeys(sides[0] + sides[1]))}
        rows = ([places[key] for key in side] for side in sides)
        vectors = self[keys := list(places)]
        # The rows of this selection have other numbers than the user knows, so the key is named here.
        if not (is_finite := np.isfinite(vectors).all(axis=1)).all():
            raise InputError(
                f"The vector of {keys[is_finite.argmin()]!r} holds NaN or infinity, and only finite numbers "
                "can be scored. Fix or drop it."
            )
        return pair_similarities(vectors, *rows, device=device)

    def to_device(self, device: str = "auto") -> ResidentVectors:
        """A snapshot that stays on the device, for many calls of `search`."""
        return ResidentVectors(self, device)

    def similar_by_key(self, key: Key, topn: int | None = 10, restrict_vocab: int | None = None) -> Any:
        return self.most_similar([key], topn=topn, restrict_vocab=restrict_vocab)

    def similar_by_word(self, word: Key, topn: int | None = 10, restrict_vocab: int | None = None) -> Any:
        return self.similar_by_key(word, topn, restrict_vocab)

    def similar_by_vector(
        self, vector: ArrayLike, topn: int | None = 10, restrict_vocab: int | None = None
    ) -> Any:
        return self.most_similar([np.asarray(vector)], topn=topn, restrict_vocab=restrict_vocab)

    def most_similar_to_given(self, key1: Key, keys_list: Iterable[Key]) -> Key:
        candidates = listed(keys_list, "keys_list")
        if not candidates:
            raise InputError("keys_list is empty. Give at least one key to choose from.")
        return max(candidates, key=lambda key: float(self.similarity(key1, key)))

    def similarity(self, w1: Key, w2: Key) -> np.float32:
        return cosine(self._as_vector(w1), self._as_vector(w2))

    def n_similarity(self, ws1: Sequence[Key], ws2: Sequence[Key]) -> np.float32:
        """The cosine between the means of two sets of keys. Unknown keys are left out."""
        if not len(ws1) or not len(ws2):
            raise _EmptySetError("At least one of the two lists is empty. Each needs a key.")
        return cosine(*(self.get_mean_vector(keys, pre_normalize=False) for keys in (ws1, ws2)))

    def relative_cosine_similarity(self, wa: Key, wb: Key, topn: int = 10) -> float:
        """The cosine of two keys over the sum of the first one's `topn` best (Leeuwenberg et al., 2016)."""
        total = sum(score for _, score in self.most_similar([wa], topn=topn))
        if not total:
            raise InputError(f"{wa!r} has no similar keys to measure against. Raise topn.")
        return float(self.similarity(wa, wb)) / total

    @staticmethod
    def cosine_similarities(vector_1: ArrayLike, vectors_all: ArrayLike) -> np.ndarray:
        vector, table = np.asarray(vector_1), np.asarray(vectors_all)
        if table.ndim != 2 or vector.shape != table.shape[1:]:
            raise InputError(f"A vector of shape {vector.shape} does not fit a table of shape {table.shape}.")
        return cosines(table, vector)

    def distance(self, w1: Key, w2: Key) -> np.float32:
        return 1 - self.similarity(w1, w2)

    @on_snapshot
    def distances(self, word_or_vector: Term, other_words: Iterable[Key] = ()) -> np.ndarray:
        """Cosine distances to `other_words`, or to every key where none are given."""
        others = listed(() if other_words is None else other_words, "other_words")
        table = self[others] if others else storage_of(self).first_rows()
        return 1 - cosines(table, self._as_vector(word_or_vector))

    @on_snapshot
    def closer_than(self, key1: Key, key2: Key) -> list[Key]:
        """The keys that are closer to `key1` than `key2` is, in row order."""
        distances, own, other = self.distances(key1), self.get_index(key1, -1), self.get_index(key2, -1)
        bound = distances[other] if other >= 0 else self.distance(key1, key2)
        return [self.index_to_key[row] for row in np.flatnonzero(distances < bound).tolist() if row != own]

    def rank(self, key1: Key, key2: Key) -> int:
        """The place of `key2` among the neighbours of `key1`, from 1."""
        return len(self.closer_than(key1, key2)) + 1

    def rank_by_centrality(self, words: Iterable[Key], use_norm: bool = True) -> list[tuple[np.float32, Key]]:
        """(score, key) pairs, from the nearest to the keys' mean to the farthest."""
        known = self._known(words, "words")
        if not known:
            raise InputError("Cannot select a word from an empty list: none of the words has a vector.")
        vectors = unit(self[known]) if use_norm else self[known]
        scores = (vectors @ unit(vectors.mean(axis=0))).astype(np.float32)
        return sorted(zip(scores, known, strict=True), key=lambda pair: (pair[0], str(pair[1])), reverse=True)

    def doesnt_match(self, words: Iterable[Key]) -> Key:
        return self.rank_by_centrality(words)[-1][1]

    def wmdistance(self, document1: Iterable[Key], document2: Iterable[Key], norm: bool = True) -> float:
        """Word Mover's Distance (Kusner et al., 2015); infinite where a document has no known word."""
        transport = require("ot", "wmd", "wmdistance")
        bags = [Counter(self._known(document, "A document")) for document in (document1, document2)]
        if not all(bags):
            return float("inf")
        left, right = (self[list(bag)].astype(np.float64) for bag in bags)
        if norm:
            left, right = unit(left), unit(right)
        costs = np.array([np.linalg.norm(right - vector, axis=1) for vector in left])
        shares = (np.array(list(bag.values())) / bag.total() for bag in bags)
        return float(transport.emd2(*shares, costs, numItermax=max(100_000, 10 * costs.size)))

    def word_vec(self, key: Key, norm: bool = False) -> np.ndarray:
        """An older name of get_vector, which gensim 4 still takes."""
        return self.get_vector(key, norm)

    def words_closer_than(self, word1: Key, word2: Key) -> list[Key]:
        """An older name of closer_than, which gensim 4 still takes."""
        return self.closer_than(word1, word2)

    def _as_vector(self, item: Term, norm: bool = False) -> np.ndarray:
        """A key's vector, or a given vector once it is checked. `norm` applies only to the former."""
        if self._untrained:
            raise StateError(self._untrained)
        if isinstance(item, KEY_TYPES):
            vector = self.get_vector(item, norm)
            if not (math.isfinite(vector.dot(vector)) or np.isfinite(vector).all()):
                raise StateError(f"The vector of {item!r} holds NaN or infinity, so it has no neighbours.")
            return vector
        if not isinstance(item, np.ndarray | list | tuple):
            raise unknown_key(item, self.key_to_index)
        vector, size = np.asarray(item), storage_of(self).table().shape[1]
        if vector.dtype.kind not in "biuf" or vector.shape != (size,):
            raise InputError(
                f"Expected a key or a vector of {size} numbers, not {vector.dtype} of shape {vector.shape}."
            )
        if not np.isfinite(vector).all():
            raise InputError("The given vector holds NaN or infinity.")
        return vector

    def _known(self, keys: Iterable[Key], name: str) -> list[Key]:
        storage_of(self).require_trained()
        keys = listed(keys, name)
        known = [key for key in keys if key in self]
        if len(known) < len(keys):
            logger.info("Left out %d of %d words, which have no vector.", len(keys) - len(known), len(keys))
        return known

    def _filter_of_one(self, allowed: Allowed, exclude: Excluded) -> np.ndarray | None:
        """The rows that a single query may have, or None for all."""
        if allowed is None and exclude is None:
            return None
        among = row_filter(self, allowed, exclude)
        if among.query_count is not None:
            raise InputError("There is one query here, so exclude is a plain list of keys.")
        return among.allowed

    def _best(
        self,
        scores: np.ndarray,
        topn: int | None,
        asked: list[Term],
        among: np.ndarray | None,
        start: int = 0,
    ) -> Any:
        """`scores` are those of the rows from `start` on."""
        if among is not None:
            among = among[(among >= start) & (among < start + len(scores))] - start
        if topn is None:
            if among is not None:
                scores[np.setdiff1d(np.arange(len(scores)), among, assume_unique=True)] = -np.inf
            return scores
        skipped = {self.get_index(item, -1) - start for item in asked if isinstance(item, KEY_TYPES)}
        count, keys = int(topn) + len(skipped), self.index_to_key
        rows = best_rows(scores, count) if among is None else among[best_rows(scores[among], count)]
        found = zip(rows.tolist(), scores[rows].tolist(), strict=True)
        return [(keys[start + row], score) for row, score in found if row not in skipped][: int(topn)]


def _search(
    wv: KeyedRows,
    count: int,
    find: Callable[..., Neighbours],
    vectors_of: Callable[[list[Key]], np.ndarray],
    queries: Queries,
    topn: int,
) -> Neighbours:
    """Among the first `count` rows. `queries` are keys or vectors, and one of either may stand alone."""
    queries = [queries] if isinstance(queries, KEY_TYPES) else queries
    if getattr(queries, "ndim", 1) == 1 and isinstance(queries, Iterable):
        items: list[Any] = list(queries)
        if all(isinstance(item, KEY_TYPES) for item in items):
            own_rows = np.array([wv.get_index(key, -1) for key in items], np.int64)
            own_rows[own_rows >= count] = -1
            topn = min(whole_number("topn", topn, 0), count - bool((own_rows >= 0).any()))
            return without_empty_columns(find(vectors_of(items), topn, exclude=own_rows[:, None]))
        is_one_vector = hasattr(queries, "ndim") or isinstance(items[0], numbers.Real)
        queries = np.asarray(queries)[None] if is_one_vector else items
    return without_empty_columns(find(queries, topn))


def _asks_for_nothing(topn: object) -> bool:
    return topn is not None and (topn if type(topn) is int else whole_number("topn", topn, -(2**63))) < 1


def _terms(terms: Terms) -> list[Any]:
    """A lone key or vector stands for a list of one."""
    if terms is None:
        return []
    is_vector = isinstance(terms, np.ndarray) and terms.ndim == 1 and terms.dtype.kind == "f"
    return [terms] if is_vector or isinstance(terms, KEY_TYPES) else listed(terms, "positive or negative")


def _weighted(terms: Terms, default: float) -> list[tuple[Term, float]]:
    """A weight that is given stands as it is, even among the negative terms, as in gensim."""
    return [(term[0], float(term[1])) if _is_pair(term) else (term, default) for term in _terms(terms)]


def _is_pair(term: Any) -> bool:
    is_two = isinstance(term, (tuple, list)) and len(term) == 2
    return is_two and isinstance(term[1], numbers.Real) and not isinstance(term[0], float)
