"""A text's vector as a mean of its words': plain, or by smooth inverse frequency (Arora et al., 2017).

Weights and centre follow from the vocabulary alone, so a text's vector never depends on its batch. Nothing
is kept between calls, since users edit vectors and counts in place. A call reads the counts, the rows of its
own words and a sample of the others, and never the whole table. The third weighting, "sum", is in summing.py.
"""

import functools
import operator
from collections.abc import Iterable, Iterator

import numpy as np

from embeddings._checks import one_of
from embeddings._messages import warn
from embeddings._types import Key, TextsLike
from embeddings.corpus.encoded import EncodedCorpus
from embeddings.corpus.encoder import ReadPlan, plan_reading
from embeddings.corpus.inputs import text_inputs
from embeddings.corpus.lexicon import PerKey, Tags
from embeddings.errors import BlankDocumentWarning, StateError
from embeddings.io.vector_files.vector_input import first_bad_row
from embeddings.kernels.score.means import average_rows, sample_words
from embeddings.scoring.neighbours.cosines import unit
from embeddings.vectors.matching import pipeline_for
from embeddings.vectors.storage import KeyedRows, snapshot, storage_of
from embeddings.vectors.subword_storage import SubwordStorage
from embeddings.vectors.summing import summed

# For some consecutive texts: the tags of each, where the source has any, and their vectors.
Embedded = tuple[list[Tags] | None, np.ndarray]

WEIGHTINGS = ("sif", "mean", "sum")
HALF_WEIGHT_SHARE = 1e-3  # a word with this share of all tokens counts half; the paper's value
CENTRE_WORDS = 4096  # the most that the centre is estimated from
SOURCE_COUNT = "source_count"  # of a subset, whose "count" stands for its own order, as in gensim
_HEAD, _SAMPLE = 100, 1000  # keys at the start, and spread over all


class Averager:
    def __init__(self, wv: KeyedRows, weighting: str | None, subwords: bool) -> None:
        self._wv = wv = snapshot(wv)
        self._storage, self._by_spelling = storage_of(wv), subwords
        weighting = self._storage.weighting if weighting is None else weighting
        self._weighting = one_of("weighting", weighting, WEIGHTINGS)
        self._storage.require_trained()
        self._table = self._storage.table(derive=weighting == "sum")
        if not len(self._table):
            raise StateError("There are no word vectors to embed with. Train the model first.")
        self._subwords = self._storage if subwords and isinstance(self._storage, SubwordStorage) else None
        self._centre = np.zeros(self._table.shape[1], np.float32)
        self._counts = likely_counts(wv, len(self._table)).view() if weighting == "sif" else None
        if self._counts is not None:
            self._counts.flags.writeable = False  # as mapped ones are, so that one compiled form serves both
            self._half = HALF_WEIGHT_SHARE * max(1.0, float(self._counts.sum()))
            self._centre = self._expected_mean(self._counts)

    def batches(self, texts: TextsLike) -> Iterator[Embedded]:
        blank = total = 0
        for tags, vectors in self.quiet_batches(texts):
            blank += int((~vectors[vectors[:, 0] == 0].any(axis=1)).sum())
            total += len(vectors)
            yield tags, vectors
        if blank:
            warn(
                f"{blank:,} of {total:,} documents have no word that the model knows; their vectors are "
                "zero. Check that they are in its language, and tokenized alike.",
                BlankDocumentWarning,
            )

    def quiet_batches(self, texts: TextsLike | EncodedCorpus) -> Iterator[Embedded]:
        """For a caller to whom a text with no known word is no surprise."""
        for source in text_inputs(texts):
            plan = plan_reading(source, None, pipeline_for(self._wv, source))
            if self._weighting == "sum":
                yield from summed(plan, self._storage, self._by_spelling, self._vectors_at)
            else:
                yield from self._means(plan)

    def weighted_rows(self, rows: np.ndarray) -> np.ndarray:
        """Vectors whose sum, over a text's words, points as the text's vector does."""
        vectors = self._vectors_at(rows)
        vectors -= self._centre
        vectors *= self._weights(rows)[:, None]
        return vectors

    def _weights(self, rows: np.ndarray) -> np.ndarray:
        if self._counts is None:
            return np.ones(len(rows))
        return 1 / (1 + self._counts[rows].clip(min=0) / self._half)

    def _means(self, plan: ReadPlan) -> Iterator[Embedded]:
        lexicon = plan.scanner.lexicon
        rows_by_id = PerKey(lexicon, np.int64, self._storage.rows_of)
        begun = np.zeros(len(self._centre) + 1)
        for whole in plan.pieces():
            for piece in (
                whole if whole.ids.min(initial=0) >= 0 else whole.keeping(whole.ids >= 0)
            ).in_parts():
                terms = self._terms(piece.ids, rows_by_id.current(), lexicon.keys)
                ends = piece.ends[piece.closes].astype(np.int64, copy=False)
                means = np.empty((len(ends), len(self._centre)), np.float32)
                average_rows(*terms, ends, self._centre, begun, means)
                if self._counts is not None:
                    means = unit(means)
                if len(means):
                    yield piece.tags, means
            lexicon.clear_if_full()

    def _terms(self, ids: np.ndarray, rows_by_id: np.ndarray, keys: list[Key]) -> tuple[np.ndarray, ...]:
        """The vectors and weights of a piece's distinct words, and each token's place among them, or -1."""
        is_used, places = np.zeros(len(keys), bool), np.full(len(keys), -1, np.int32)
        is_used[ids] = True
        words = np.flatnonzero(is_used & (rows_by_id >= 0))
        table, weights = self._vectors_at(rows := rows_by_id[words]), self._weights(rows)
        others = np.flatnonzero(is_used & (rows_by_id < 0)).tolist() if self._subwords else []
        if unseen := [id for id in others if self._subwords and self._subwords.has_any_ngram(keys[id])]:
            composed = self._storage.vectors_of(keys[id] for id in unseen)
            table = np.vstack([table, composed], dtype=np.float32)
            words, weights = np.append(words, unseen), np.append(weights, np.ones(len(unseen)))
        places[words] = np.arange(len(words))
        return table, weights, places.take(ids)

    def _vectors_at(self, rows: np.ndarray) -> np.ndarray:
        vectors = np.ascontiguousarray(self._table[rows], np.float32)
        if (bad := first_bad_row(vectors)) is not None:
            word = self._wv.index_to_key[rows[bad]]
            raise StateError(f"The vector of {word!r} holds NaN or infinity. Mend it first.")
        return vectors

    def _expected_mean(self, counts: np.ndarray) -> np.ndarray:
        """The weighted mean of a text that has each word as often as the vocabulary counts it."""
        rows, masses = np.empty(CENTRE_WORDS, np.int64), np.empty(CENTRE_WORDS)
        taken = sample_words(counts, self._half, rows, masses)
        shares = (masses[:taken] / masses[:taken].sum()).astype(np.float32)
        return np.einsum("i,ij->j", shares, self._vectors_at(rows[:taken]))


def stacked(batches: Iterable[Embedded], size: int) -> np.ndarray:
    """One matrix. It grows where it lies, since joining the batches would take twice its memory."""
    data, count = bytearray(), 0
    for _, vectors in batches:
        data += np.ascontiguousarray(vectors).data
        count, size = count + len(vectors), vectors.shape[1]
    return np.frombuffer(data, np.float32).reshape(count, size)


def known_counts(wv: KeyedRows, length: int) -> np.ndarray | None:
    """The counts of the first keys, unless they fall one by one, and so merely stand for an order."""
    for name in ("count", SOURCE_COUNT):
        counts = np.ascontiguousarray(wv.expandos.get(name, ())[:length], np.int64)
        head = counts[:_HEAD]
        if len(counts) == length and not (np.diff(head[head > 0]) == -1).all():
            return counts
    return None


def likely_counts(wv: KeyedRows, length: int) -> np.ndarray:
    """Without counts, Zipf's law gives them where the keys are in order of frequency. Or all are equal."""
    if (counts := known_counts(wv, length)) is not None:
        return counts
    is_ordered = storage_of(wv).fact_of_keys(_fall_in_frequency)
    return zipf_counts(length) if is_ordered else np.ones(length, np.int64)


@functools.lru_cache(maxsize=2)
def zipf_counts(length: int) -> np.ndarray:
    return (1 << 50) // np.arange(1, length + 1)


def _fall_in_frequency(keys: list[Key]) -> bool:
    """In every language the frequent words are the short ones. Sorted keys may begin with short ones too."""
    head = [str(key).lower() for key in keys[: min(_HEAD, len(keys) // 2)]]
    if len(head) < 2 or not 0.2 < np.mean(list(map(operator.lt, head, head[1:]))) < 0.8:
        return False
    lengths = np.array([len(str(key)) for key in keys[:: max(1, len(keys) // _SAMPLE)]])
    return bool(lengths.mean() - np.mean(list(map(len, head))) > 3 * lengths.std() / np.sqrt(len(head)))
