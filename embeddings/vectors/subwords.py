"""Vectors that are composed of character n-grams, so that unseen words have one too."""

import codecs
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from embeddings._checks import whole_number
from embeddings.errors import EmbeddingsWarning, StateError
from embeddings.kernels.text.ngrams import add_ngram_vectors, hash_ngrams
from embeddings.scoring.norms import unit
from embeddings.vectors.keyed import KeyedVectors

END_OF_SENTENCE = "</s>"  # fastText gives this token no n-grams


class FastTextKeyedVectors(KeyedVectors):
    """A word's vector is the mean of its row in `vectors_vocab` and its n-grams' rows in `vectors_ngrams`.

    `vectors` holds that mean for the vocabulary. An unseen word gets the mean of its n-grams alone.
    """

    compatible_hash = True  # gensim's mark that n-grams are hashed as fastText hashes them
    _ARRAYS = (
        *KeyedVectors._ARRAYS,
        "vectors_vocab",
        "vectors_ngrams",
        "vectors_vocab_lockf",
        "vectors_ngrams_lockf",
    )

    def __init__(
        self, vector_size: int, min_n: int, max_n: int, bucket: int, count: int = 0, dtype: Any = np.float32
    ) -> None:
        super().__init__(vector_size, count, dtype)
        self.min_n = whole_number("min_n", min_n, 0, 2**31 - 1)
        self.max_n = whole_number("max_n", max_n, 0, 2**31 - 1)
        self.bucket = whole_number("bucket", bucket, 0, 2**31 - 1)
        self._encoding = "utf-8"  # fastText hashes a word's bytes, so a file in another encoding changes this
        self.vectors_vocab: np.ndarray = np.zeros_like(self.vectors)
        self.vectors_ngrams: np.ndarray = np.zeros((0, self.vector_size), dtype)  # until resize_vectors
        self.vectors_vocab_lockf: np.ndarray = np.ones(1, np.float32)
        self.vectors_ngrams_lockf: np.ndarray = np.ones(1, np.float32)

    def __contains__(self, key: Any) -> bool:
        """Whether `key` has a vector, as any string does. `key in wv.key_to_index` tests the vocabulary."""
        return self.has_index_for(key) or self._can_compose(key)

    @property
    def buckets_word(self) -> list[np.ndarray]:
        """For each word of the vocabulary, the rows of its n-grams. Computed on every access."""
        starts, rows = self._ngram_rows()
        return np.split(rows.view(np.uint32), starts[1:-1]) if len(self) else []

    def get_vector(self, key: Any, norm: bool = False) -> np.ndarray:
        if self.has_index_for(key) or not self._can_compose(key):
            return super().get_vector(key, norm)
        vector = self._vectors_of([key])[0]
        return unit(vector) if norm else vector

    def get_sentence_vector(self, sentence: Sequence[str]) -> np.ndarray:
        """The mean of the words' unit vectors."""
        return self.get_mean_vector(sentence)

    def adjust_vectors(self) -> None:
        """Compose `vectors` again, after a change to `vectors_vocab` or `vectors_ngrams`."""
        sums = np.array(self.vectors_vocab, np.float32, order="C")
        sums /= self._add_ngrams(self.index_to_key, sums) + 1
        self.vectors = sums

    def resize_vectors(self, seed: int = 0) -> None:
        self.vectors_vocab = self._with_random_rows(self.vectors_vocab, len(self), seed)
        self.vectors_ngrams = self._with_random_rows(self.vectors_ngrams, self.bucket, seed + 1)
        self.allocate_vecattrs()
        self.adjust_vectors()

    def _subword_settings(self) -> dict[str, Any] | None:
        sizes = {name: int(getattr(self, name)) for name in ("min_n", "max_n", "bucket")}
        return {**sizes, "encoding": self._encoding}

    @staticmethod
    def _empty(size: int, min_n: int, max_n: int, bucket: int, encoding: str) -> "FastTextKeyedVectors":
        vectors = FastTextKeyedVectors(size, min_n, max_n, bucket)
        vectors._encoding = codecs.lookup(encoding).name
        return vectors

    def _absorb_end_of_sentence_ngrams(self) -> None:
        """gensim and early fastText give </s> n-grams. Its own row becomes the mean that they compute."""
        if (row := self.key_to_index.get(END_OF_SENTENCE)) is not None and len(self.vectors_ngrams):
            total = np.array(self.vectors_vocab[row : row + 1], np.float32)
            count = self._add_ngrams([END_OF_SENTENCE.encode()], total)
            self.vectors_vocab[row] = total[0] / (count[0] + 1)

    def _can_compose(self, key: Any) -> bool:
        return isinstance(key, str) and self._has_ngrams()

    def _has_ngrams(self) -> bool:
        return self.bucket > 0 and self.max_n >= max(self.min_n, 1)

    def _ngram_rows(self, words: Sequence[Any] | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Offsets, and the n-gram rows that they index, for `words` or else the vocabulary."""
        words = self.index_to_key if words is None else words
        starts, rows = np.zeros(len(words) + 1, np.int64), np.empty(0, np.int32)
        if not self._has_ngrams():
            return starts, rows
        spelled = [_bracketed(word, self._encoding) for word in words]
        offsets = np.cumsum([0, *map(len, spelled)], dtype=np.int64)
        given = np.frombuffer(b"".join(spelled), np.uint8), offsets, self.min_n, self.max_n, self.bucket
        hash_ngrams(*given, starts, rows)
        rows = np.empty(starts[-1], np.int32)
        hash_ngrams(*given, starts, rows)
        return starts, rows

    def _add_ngrams(self, words: Sequence[Any], sums: np.ndarray) -> np.ndarray:
        """Add each word's n-gram vectors to its row of `sums`, and return their numbers as a column."""
        starts, rows = self._ngram_rows(words)
        if len(sums) != len(words):
            raise StateError(f"vectors_vocab has {len(sums):,} rows for {len(words):,} words.")
        if len(rows):
            ngrams = np.asarray(self.vectors_ngrams)
            if ngrams.shape != (self.bucket, sums.shape[1]):
                raise StateError(
                    f"vectors_ngrams has shape {ngrams.shape}, not {(self.bucket, sums.shape[1])}. "
                    "Build the vocabulary or call resize_vectors() first."
                )
            if ngrams.dtype != np.float32:  # convert only the rows in use
                used, rows = np.unique(rows, return_inverse=True)
                ngrams, rows = ngrams[used].astype(np.float32), rows.astype(np.int32)
            add_ngram_vectors(ngrams, starts, rows, sums)
        return np.diff(starts).astype(np.float32)[:, None]

    def _vectors_of(self, keys: Iterable[Any]) -> np.ndarray:
        keys, table = list(keys), self._table()
        rows = np.array(
            [self.get_index(key, -1 if self._can_compose(key) else None) for key in keys], np.int64
        )
        vectors = np.zeros((len(keys), table.shape[1]), table.dtype)
        vectors[rows >= 0] = table[rows[rows >= 0]]
        if unseen := [key for key, row in zip(keys, rows, strict=True) if row < 0]:
            sums = np.zeros((len(unseen), table.shape[1]), np.float32)
            counts = self._add_ngrams(unseen, sums)
            vectors[rows < 0] = sums / np.maximum(counts, 1)
            if not counts.all():
                word = unseen[int(counts.argmin())]
                message = (
                    f"{word!r} is too short for an n-gram of {self.min_n} characters; its vector is zero."
                )
                warnings.warn(message, EmbeddingsWarning, stacklevel=3)
        return vectors

    def _arrays_by_key(self) -> tuple[str, ...]:
        return (*super()._arrays_by_key(), "vectors_vocab", "vectors_vocab_lockf")

    def _write_rows(self, rows: list[int], weights: np.ndarray) -> None:
        """Also set the words' own rows, so that composing them again gives `weights`."""
        sums = np.zeros(weights.shape, np.float32)
        words = [self.index_to_key[row] for row in rows]
        counts = self._add_ngrams(words, sums) if len(self.vectors_ngrams) else np.zeros((len(rows), 1))
        self.vectors_vocab = np.require(self.vectors_vocab, requirements="W")
        self.vectors_vocab[rows] = weights * (counts + 1) - sums
        super()._write_rows(rows, weights)


def _bracketed(word: Any, encoding: str) -> bytes:
    if isinstance(word, bytes):
        return b"<%b>" % word
    if not isinstance(word, str) or word == END_OF_SENTENCE:
        return b""
    try:
        return b"<%b>" % word.encode(encoding, "surrogateescape")
    except UnicodeEncodeError:
        return b"<%b>" % word.encode("utf-8", "surrogatepass")
