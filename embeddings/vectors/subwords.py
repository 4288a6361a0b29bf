"""Vectors that are composed of character n-grams, so that unseen words have one too."""

import codecs
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from embeddings._checks import whole_number
from embeddings._public import public
from embeddings.errors import EmbeddingsWarning, StateError
from embeddings.kernels.text.ngrams import add_ngram_vectors, hash_ngrams
from embeddings.scoring.neighbours.norms import unit
from embeddings.training.tables import NGRAM_TABLE
from embeddings.vectors.access import (
    Derived,
    MadeWhenRead,
    SmallTable,
    arrays_to_store,
    checked_table,
    edited_aside,
    readable,
    row_reader,
    rows_that_give,
    snapshot,
    stored_arrays,
    subword_settings,
    take_stored,
    unmade_rows,
    vectors_of,
)
from embeddings.vectors.keyed import KeyedVectors
from embeddings.vectors.seen_ngrams import PARTS, SeenNgrams, generator_of, seen_parts

_SEEN = "seen_ngrams."  # in a file, before the name of each part
END_OF_SENTENCE = "</s>"  # fastText gives this token no n-grams


@public()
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
    vectors_vocab = MadeWhenRead()
    _generator: tuple[int, ...] | None = None  # from which the n-grams probably started

    def __init__(
        self, vector_size: int, min_n: int, max_n: int, bucket: int, count: int = 0, dtype: Any = np.float32
    ) -> None:
        super().__init__(vector_size, count, dtype)
        self.min_n = whole_number("min_n", min_n, 0, 2**31 - 1)
        self.max_n = whole_number("max_n", max_n, 0, 2**31 - 1)
        self.bucket = whole_number("bucket", bucket, 0, 2**31 - 1)
        self._encoding = "utf-8"  # fastText hashes a word's bytes, so a file in another encoding changes this
        self.vectors_vocab = np.zeros_like(self.vectors)
        self.vectors_ngrams = np.zeros((0, self.vector_size), dtype)  # until resize_vectors
        self.vectors_vocab_lockf: np.ndarray = np.ones(1, np.float32)
        self.vectors_ngrams_lockf: np.ndarray = np.ones(1, np.float32)

    @property
    def vectors_ngrams(self) -> np.ndarray:
        """A row for each bucket. If a file held only those seen, the first reading makes the others."""
        if type(held := _held_ngrams(self)) is SmallTable:
            return vars(self)["vectors_ngrams"].table()
        return held.whole() if type(held) is SeenNgrams else held

    @vectors_ngrams.setter
    def vectors_ngrams(self, table: np.ndarray) -> None:
        vars(self)["vectors_ngrams"] = table

    @vectors_ngrams.deleter
    def vectors_ngrams(self) -> None:
        del vars(self)["vectors_ngrams"]

    def __copy__(self) -> Self:
        """Shares the table, of which a pickle holds only a part."""
        copied = object.__new__(type(self))
        copied.__setstate__(super().__getstate__())
        return copied

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if "vectors_ngrams" in state:  # programs drop it, or set it to None, to save memory
            state["vectors_ngrams"] = _seen_parts(self) or _held_ngrams(self)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if type(parts := state.get("vectors_ngrams")) is dict:
            vars(self)["vectors_ngrams"] = SeenNgrams(parts, (self.bucket, self.vector_size))

    def __contains__(self, key: Any) -> bool:
        """Whether `key` has a vector, as any string does. `key in wv.key_to_index` tests the vocabulary."""
        return self.has_index_for(key) or _can_compose(self, key)

    @property
    def buckets_word(self) -> list[np.ndarray]:
        """For each word of the vocabulary, the rows of its n-grams. Computed on every access."""
        starts, rows = ngram_rows(self)
        return np.split(rows.view(np.uint32), starts[1:-1]) if len(self) else []

    def get_vector(self, key: Any, norm: bool = False) -> np.ndarray:
        is_known = self.has_index_for(key)
        if (is_known or not _can_compose(self, key)) and not unmade_rows(self):
            return super().get_vector(key, norm)
        vector = vectors_of(self, [key])[0]
        vector.flags.writeable = not is_known
        return unit(vector) if norm else vector

    def get_sentence_vector(self, sentence: Sequence[str]) -> np.ndarray:
        """The mean of the words' unit vectors."""
        return self.get_mean_vector(sentence)

    def adjust_vectors(self) -> None:
        """Compose `vectors` again, after a change to `vectors_vocab` or `vectors_ngrams`."""
        self.vectors = _composed(self, self.index_to_key, np.array(self.vectors_vocab, np.float32, order="C"))

    def resize_vectors(self, seed: int = 0) -> None:
        with edited_aside(self) as aside:
            if not len(self.vectors_ngrams):
                aside._generator = generator_of(seed + 1)
            aside.vectors_vocab = self._with_random_rows(self.vectors_vocab, len(self), seed)
            aside.vectors_ngrams = self._with_random_rows(self.vectors_ngrams, self.bucket, seed + 1)
            aside.allocate_vecattrs()
            aside.adjust_vectors()

    @staticmethod
    def _empty(size: int, min_n: int, max_n: int, bucket: int, encoding: str) -> "FastTextKeyedVectors":
        vectors = FastTextKeyedVectors(size, min_n, max_n, bucket)
        vectors._encoding = codecs.lookup(encoding).name
        return vectors


def composed_when_read(wv: FastTextKeyedVectors, moving: bool) -> Derived:
    """The vectors that the present words and tables give."""
    parts = snapshot(wv)
    del vars(parts)["vectors"]  # or each would keep the one before it alive
    keys, own = parts.index_to_key, parts.vectors_vocab
    return Derived(
        lambda: _composed(parts, keys[: len(parts)], np.array(own, np.float32, order="C")),
        lambda rows: _composed(parts, [keys[row] for row in rows], np.asarray(own[rows], np.float32)),
        moving,
    )


def note_seed(wv: KeyedVectors, seed: int, is_guess: bool = False) -> None:
    """Tell subword vectors their model's seed, by which a file can leave out the n-grams never seen."""
    if isinstance(wv, FastTextKeyedVectors) and not (is_guess and wv._generator):
        wv._generator = generator_of(NGRAM_TABLE.seed_at(0, seed))


def pack_seen(wv: FastTextKeyedVectors, table: np.ndarray | None = None) -> dict[str, Any]:
    """The tensors that stand for the n-grams, or for an earlier `table` of them; none if it must be whole."""
    return {_SEEN + name: part for name, part in (_seen_parts(wv, table) or {}).items()}


def unpack_seen(wv: FastTextKeyedVectors, tensors: Mapping[str, Any]) -> SeenNgrams | None:
    parts = {name: tensors[_SEEN + name] for name in PARTS if _SEEN + name in tensors}
    return SeenNgrams(parts, (wv.bucket, wv.vector_size)) if parts else None


def _seen_parts(wv: FastTextKeyedVectors, table: Any = None) -> dict[str, Any] | None:
    table = _held_ngrams(wv) if table is None else table
    if type(table) is SmallTable or getattr(table, "shape", None) != (wv.bucket, wv.vector_size):
        return None
    if type(table) is SeenNgrams:
        return table.parts() or _seen_parts(wv, table.whole())
    # The first release kept no seed with its vectors. Most were made with the default.
    return seen_parts(np.asarray(table), wv._generator or generator_of(NGRAM_TABLE.seed_at(0, 1)))


def _held_ngrams(wv: FastTextKeyedVectors) -> Any:
    """The table, or what stands for it while nobody has asked for all of it."""
    if "vectors_ngrams" not in vars(wv):
        raise AttributeError("vectors_ngrams")
    if type(held := vars(wv)["vectors_ngrams"]) is Derived:
        return held.readable()
    return held.get("whole", held) if type(held) is SeenNgrams else held


def _composed(wv: FastTextKeyedVectors, words: Sequence[Any], own_rows: np.ndarray) -> np.ndarray:
    """Turns the words' own rows into their vectors."""
    own_rows /= _add_ngrams(wv, words, own_rows) + 1
    return own_rows


def absorb_end_of_sentence_ngrams(wv: FastTextKeyedVectors) -> None:
    """gensim and early fastText give </s> n-grams. Its own row becomes the mean that they compute."""
    if (row := wv.key_to_index.get(END_OF_SENTENCE)) is not None and len(wv.vectors_ngrams):
        total = np.array(wv.vectors_vocab[row : row + 1], np.float32)
        count = _add_ngrams(wv, [END_OF_SENTENCE.encode()], total)
        wv.vectors_vocab[row] = total[0] / (count[0] + 1)


def _can_compose(wv: FastTextKeyedVectors, key: Any) -> bool:
    return isinstance(key, str) and has_ngrams(wv)


def has_ngrams(wv: FastTextKeyedVectors) -> bool:
    return wv.bucket > 0 and wv.max_n >= max(wv.min_n, 1)


def ngram_rows(wv: FastTextKeyedVectors, words: Sequence[Any] | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Offsets, and the n-gram rows that they index, for `words` or else the vocabulary."""
    words = wv.index_to_key if words is None else words
    starts, rows = np.zeros(len(words) + 1, np.int64), np.empty(0, np.int32)
    if not has_ngrams(wv):
        return starts, rows
    spelled = [_bracketed(word, wv._encoding) for word in words]
    offsets = np.cumsum([0, *map(len, spelled)], dtype=np.int64)
    given = np.frombuffer(b"".join(spelled), np.uint8), offsets, wv.min_n, wv.max_n, wv.bucket
    hash_ngrams(*given, starts, rows)
    rows = np.empty(starts[-1], np.int32)
    hash_ngrams(*given, starts, rows)
    return starts, rows


def _add_ngrams(wv: FastTextKeyedVectors, words: Sequence[Any], sums: np.ndarray) -> np.ndarray:
    """Add each word's n-gram vectors to its row of `sums`, and return their numbers as a column."""
    starts, rows = ngram_rows(wv, words)
    if len(sums) != len(words):
        raise StateError(f"vectors_vocab has {len(sums):,} rows for {len(words):,} words.")
    if len(rows):
        held = _held_ngrams(wv)
        ngrams: Any = held if type(held) in (SeenNgrams, SmallTable) else np.asarray(held)
        if ngrams.shape != (wv.bucket, sums.shape[1]):
            raise StateError(
                f"vectors_ngrams has shape {ngrams.shape}, not {(wv.bucket, sums.shape[1])}. "
                "Build the vocabulary or call resize_vectors() first."
            )
        if type(ngrams) is not np.ndarray or ngrams.dtype != np.float32:  # make only the rows in use
            used, rows = np.unique(rows, return_inverse=True)
            ngrams = ngrams.at(used) if type(ngrams) is SeenNgrams else ngrams[used].astype(np.float32)
            rows = rows.astype(np.int32)
        add_ngram_vectors(ngrams, starts, rows, sums)
    return np.diff(starts).astype(np.float32)[:, None]


@vectors_of.register
def _composed_vectors(wv: FastTextKeyedVectors, keys: Iterable[Any]) -> np.ndarray:
    wv = snapshot(wv)
    keys, make_rows = list(keys), unmade_rows(wv)
    rows = np.array([wv.get_index(key, -1 if _can_compose(wv, key) else None) for key in keys], np.int64)
    known = make_rows(rows[rows >= 0].tolist()) if make_rows else checked_table(wv)[rows[rows >= 0]]
    vectors = np.zeros((len(keys), known.shape[1]), known.dtype)
    vectors[rows >= 0] = known
    if unseen := [key for key, row in zip(keys, rows, strict=True) if row < 0]:
        sums = np.zeros((len(unseen), known.shape[1]), np.float32)
        counts = _add_ngrams(wv, unseen, sums)
        vectors[rows < 0] = sums / np.maximum(counts, 1)
        if not counts.all():
            word = unseen[int(counts.argmin())]
            message = f"{word!r} is too short for an n-gram of {wv.min_n} characters; its vector is zero."
            warnings.warn(message, EmbeddingsWarning, stacklevel=4)
    return vectors


@row_reader.register
def _row_reader(
    wv: FastTextKeyedVectors, name: str
) -> tuple[tuple[int, ...], Callable[[np.ndarray], np.ndarray]]:
    if name == "vectors_ngrams" and type(held := _held_ngrams(wv)) is SeenNgrams:
        return held.shape, held.at
    return row_reader.dispatch(KeyedVectors)(wv, name)


@rows_that_give.register
def _rows_that_compose(
    wv: FastTextKeyedVectors, keys: list[Any], weights: np.ndarray
) -> dict[str, np.ndarray]:
    """The words' own rows too, so that composing them again gives `weights`."""
    sums = np.zeros(weights.shape, np.float32)
    counts = _add_ngrams(wv, keys, sums) if np.shape(_held_ngrams(wv))[0] else np.zeros((len(keys), 1))
    return {"vectors_vocab": weights * (counts + 1) - sums, "vectors": weights}


@arrays_to_store.register
def _arrays_to_store(wv: FastTextKeyedVectors) -> dict[str, Any]:
    seen = pack_seen(wv)
    names = (name for name in stored_arrays(wv) if not (seen and name == "vectors_ngrams"))
    return {name: readable(wv, name) for name in names} | seen


@take_stored.register
def _take_stored(wv: FastTextKeyedVectors, arrays: dict[str, Any]) -> None:
    if seen := unpack_seen(wv, arrays):
        arrays, wv._generator = arrays | {"vectors_ngrams": seen}, tuple(seen["generator"].tolist())
    take_stored.dispatch(KeyedVectors)(wv, arrays)


@subword_settings.register
def _settings(wv: FastTextKeyedVectors) -> dict[str, Any]:
    return {
        "min_n": int(wv.min_n),
        "max_n": int(wv.max_n),
        "bucket": int(wv.bucket),
        "encoding": wv._encoding,
    }


def _bracketed(word: Any, encoding: str) -> bytes:
    if isinstance(word, bytes):
        return b"<%b>" % word
    if not isinstance(word, str) or word == END_OF_SENTENCE:
        return b""
    try:
        return b"<%b>" % word.encode(encoding, "surrogateescape")
    except UnicodeEncodeError:
        return b"<%b>" % word.encode("utf-8", "surrogatepass")
