"""The data of vectors that are composed of character n-grams, so that unseen words have one too."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from embeddings._checks import whole_number
from embeddings._messages import warn
from embeddings._system import require_memory
from embeddings._types import Key
from embeddings.errors import FormatError, StateError
from embeddings.kernels.start.uniform import fill_starting_rows
from embeddings.kernels.text.ngrams import add_ngram_vectors, hash_ngrams
from embeddings.training.tables import NGRAM_TABLE, blocks, zeros
from embeddings.vectors.lazy_tables import LazyTable, Rows, SmallTable, Table, TableAttribute
from embeddings.vectors.spelling import KeyLike
from embeddings.vectors.storage import KeyedRows, Storage, SubwordSettings, snapshot
from embeddings.vectors.typos import TypoIndex

LONGEST_NGRAM = 100  # a word has up to max_n n-grams for each character. Text takes about 6, and DNA 30
END_OF_SENTENCE = "</s>"  # fastText gives this token no n-grams
_SEEN_PARTS = ("seen_ngrams.generator", "seen_ngrams.rows", "seen_ngrams.values")  # as files name them
_SMALL_BYTES = 1 << 20  # a table of n-grams that is no larger is stored whole


class SubwordStorage(Storage):
    ARRAYS_BY_KEY = (*Storage.ARRAYS_BY_KEY, "vectors_vocab", "vectors_vocab_lockf")
    ARRAYS = (*ARRAYS_BY_KEY, "vectors_ngrams", "vectors_ngrams_lockf")
    ATTRIBUTES = (*Storage.ATTRIBUTES, "min_n", "max_n", "bucket", "_encoding", "_generator", "_typos")
    __slots__ = ()
    wv: "SubwordRows"

    def subword_settings(self) -> SubwordSettings:
        wv = self.wv
        settings: SubwordSettings = {
            "min_n": int(wv.min_n),
            "max_n": int(wv.max_n),
            "bucket": int(wv.bucket),
            "encoding": wv._encoding,
        }
        if wv._typos:
            settings["typos"] = True
        return settings

    def allow_for_typos(self) -> None:
        self.wv._typos = True

    @property
    def has_ngrams(self) -> bool:
        return self.wv.bucket > 0 and self.wv.max_n >= max(self.wv.min_n, 1)

    def can_compose(self, key: object) -> bool:
        return isinstance(key, str) and self.has_ngrams

    def has_any_ngram(self, key: Key) -> bool:
        return self.can_compose(key) and len(f"<{key}>") >= self.wv.min_n

    def ngram_rows(self, words: Sequence[KeyLike | bytes] | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Offsets, and the n-gram rows that they index, for `words` or else the vocabulary."""
        wv = self.wv
        words = wv.index_to_key if words is None else words
        if not self.has_ngrams:
            return np.zeros(len(words) + 1, np.int64), np.empty(0, np.int32)
        longest = whole_number("max_n", wv.max_n, 0, LONGEST_NGRAM)  # a program may have assigned it
        return ngram_rows(words, wv.min_n, longest, wv.bucket, wv._encoding)

    def composed(self, words: Sequence[KeyLike | bytes], own_rows: np.ndarray) -> np.ndarray:
        """The vectors of words that have these rows in `vectors_vocab`."""
        vectors = np.array(own_rows, np.float32, order="C")
        vectors /= self._add_ngrams(words, vectors) + 1
        return vectors

    def compose_when_read(self, moving: bool) -> None:
        self.wv.vectors = _ComposedTable(self.wv, moving)

    def absorb_end_of_sentence_ngrams(self) -> None:
        """gensim and early fastText give </s> n-grams. Its own row becomes the mean that they compute."""
        if (row := self.wv.key_to_index.get(END_OF_SENTENCE)) is not None and len(self.wv.vectors_ngrams):
            own = self.wv.vectors_vocab[row : row + 1]
            own[:] = self.composed([END_OF_SENTENCE.encode()], own)

    def vectors_of(self, keys: Iterable[KeyLike]) -> np.ndarray:
        still, keys = SubwordStorage(wv := snapshot(self.wv)), list(keys)
        rows = np.array([wv.get_index(key, -1 if still.can_compose(key) else None) for key in keys], np.int64)
        table = still.table(derive=False)
        if not (unseen := [key for key, row in zip(keys, rows.tolist(), strict=True) if row < 0]):
            return table[rows]
        sums = np.zeros((len(unseen), table.shape[1]), np.float32)
        if not (counts := still._add_ngrams(unseen, sums)).all():
            word = unseen[int(counts.argmin())]
            warn(f"{word!r} is too short for an n-gram of {wv.min_n} characters; its vector is zero.")
        sums /= np.maximum(counts, 1)
        if wv._typos:
            still._lean_to_originals(unseen, sums, table)
        vectors = np.empty((len(keys), table.shape[1]), table.dtype)
        vectors[rows >= 0], vectors[rows < 0] = table[rows[rows >= 0]], sums
        return vectors

    def _lean_to_originals(self, unseen: Sequence[KeyLike], vectors: np.ndarray, table: Table) -> None:
        counts = self.wv.expandos.get("count", np.ones(len(table)))[: len(table)]
        words, rows, shares = self.fact_of_keys(TypoIndex).originals(unseen, counts)
        vectors *= 1 - np.bincount(words, shares, len(unseen))[:, None]
        np.add.at(vectors, words, shares[:, None] * table[rows])

    def rows_that_give(self, keys: Sequence[Key], vectors: np.ndarray) -> dict[str, np.ndarray]:
        """The words' own rows too, so that composing them again gives the same."""
        sums = np.zeros(vectors.shape, np.float32)
        is_unbuilt = self.array("vectors_ngrams").shape[:1] == (0,)
        counts = 0 if is_unbuilt else self._add_ngrams(keys, sums)
        return {"vectors_vocab": vectors * (counts + 1) - sums, "vectors": vectors}

    def _add_ngrams(self, words: Sequence[KeyLike | bytes], sums: np.ndarray) -> np.ndarray:
        """Add each word's n-gram vectors to its row of `sums`, and return their numbers as a column."""
        starts, rows = self.ngram_rows(words)
        if len(sums) != len(words):
            raise StateError(f"vectors_vocab has {len(sums):,} rows for {len(words):,} words.")
        if len(rows):
            ngrams, shape = self.array("vectors_ngrams"), (self.wv.bucket, sums.shape[1])
            if ngrams.shape != shape:
                raise StateError(
                    f"vectors_ngrams has shape {ngrams.shape}, not {shape}. "
                    "Build the vocabulary or call resize_vectors() first."
                )
            if isinstance(ngrams, LazyTable) or ngrams.dtype != np.float32:  # make only the rows in use
                used, places = np.unique(rows, return_inverse=True)
                ngrams, rows = np.asarray(ngrams[used], np.float32), places.astype(np.int32)
            add_ngram_vectors(ngrams, starts, rows, sums)
        return (starts[1:] - starts[:-1]).astype(np.float32)[:, None]

    # Files and pickles leave out the n-grams that were never seen.

    def note_seed(self, seed: int) -> None:
        self.wv._generator = generator_of(NGRAM_TABLE.seed_at(0, seed))

    def pack_seen(self, table: Table) -> dict[str, Any]:
        """The tensors that stand for a table of these n-grams. There are none if it must be stored whole."""
        if isinstance(table, SeenNgrams):
            return dict(zip(_SEEN_PARTS, (table.generator, table.rows, table.values), strict=True))
        if isinstance(table, np.ndarray) and table.shape == (self.wv.bucket, self.wv.vector_size):
            return seen_parts(table, self.wv._generator)
        return {}

    def unpack_seen(self, tensors: Mapping[str, Table]) -> "SeenNgrams | None":
        if not any(name in tensors for name in _SEEN_PARTS):
            return None
        return SeenNgrams(tensors, (self.wv.bucket, self.wv.vector_size))

    def arrays_to_store(self) -> dict[str, Table]:
        arrays = self.arrays()
        if "vectors_ngrams" in arrays and (seen := self.pack_seen(arrays["vectors_ngrams"])):
            del arrays["vectors_ngrams"]
            arrays |= seen
        return arrays

    def take_stored(self, arrays: Mapping[str, Table]) -> None:
        super().take_stored(arrays)
        if (seen := self.unpack_seen(arrays)) is not None:
            self.wv.vectors_ngrams, self.wv._generator = seen, tuple(seen.generator.tolist())
            for name in _SEEN_PARTS:  # which a pickle has among the attributes
                vars(self.wv).pop(name, None)

    def holders(self) -> list[object]:
        holders = super().holders()
        values = (each.values for each in holders if isinstance(each, SeenNgrams))
        return [*holders, *(table for table in values if isinstance(table, SmallTable))]


def ngram_rows(
    words: Sequence[KeyLike | bytes], min_n: int, max_n: int, bucket: int, encoding: str = "utf-8"
) -> tuple[np.ndarray, np.ndarray]:
    """Offsets by word, and the buckets of n-grams that they index."""
    spelled = [_bracketed(word, encoding) for word in words]
    offsets = np.cumsum([0, *map(len, spelled)], dtype=np.int64)
    given = np.frombuffer(b"".join(spelled), np.uint8), offsets, min_n, max_n, bucket
    starts = np.zeros(len(words) + 1, np.int64)
    hash_ngrams(*given, starts, np.empty(0, np.int32))
    rows = np.empty(starts[-1], np.int32)
    hash_ngrams(*given, starts, rows)
    return starts, rows


def generator_of(seed: int) -> tuple[int, ...]:
    """The state and increment with which NumPy sets out from `seed`, in halves."""
    numbers = np.random.PCG64(seed).state["state"]
    return *divmod(numbers["state"], 1 << 64), *divmod(numbers["inc"], 1 << 64)


class SubwordRows(KeyedRows):
    """Keys, their own rows, and a row for each bucket of n-grams."""

    vectors_vocab = TableAttribute()
    vectors_ngrams = TableAttribute()
    min_n: int
    max_n: int
    bucket: int

    _storage_type = SubwordStorage
    _encoding = "utf-8"  # fastText hashes a word's bytes, so a file in another encoding changes this
    _typos = False  # whether an unseen word leans towards the known ones that it may be a typing error for
    _generator = generator_of(NGRAM_TABLE.seed_at(0, 1))  # of the n-grams' start, until a seed is noted


class _ComposedTable(LazyTable):
    """The vectors that the present words and tables give."""

    is_derived = True

    def __init__(self, wv: SubwordRows, moving: bool) -> None:
        self._parts = parts = snapshot(wv)
        del parts.vectors  # or each would keep the one before it alive
        self.shape, self.is_moving = parts.vectors_vocab.shape, moving

    def __getitem__(self, rows: Rows) -> np.ndarray:
        places = range(len(self))[rows] if isinstance(rows, slice) else np.ravel(rows).tolist()
        words = list(map(self._parts.index_to_key.__getitem__, places))
        return SubwordStorage(self._parts).composed(words, self._parts.vectors_vocab[rows])


class SeenNgrams(LazyTable):
    """A table without the rows that are still as they started, which in a small model is nearly all.

    Its `rows` ascend, `values` has a row for each, and `generator` gives the others.
    """

    def __init__(self, parts: Mapping[str, Any], shape: tuple[int, int]) -> None:
        generator, rows, values = (parts.get(name, np.zeros(())) for name in _SEEN_PARTS)
        if not (
            (generator.dtype, generator.shape, rows.dtype, rows.ndim) == (np.uint64, (4,), np.int32, 1)
            and values.shape == (len(rows), shape[1])
            and shape[1] > 0
            and (np.diff(rows, prepend=-1, append=shape[0]) > 0).all()
        ):
            raise FormatError(
                f"The file is damaged: its n-grams do not fit a table of {shape}. Copy or save it again."
            )
        self.generator, self.rows, self.shape = np.array(generator), rows, shape
        self.values: Table = values

    def __getitem__(self, rows: Rows) -> np.ndarray:
        wanted = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else np.asarray(rows)
        places = np.searchsorted(self.rows, wanted)
        is_seen = np.searchsorted(self.rows, wanted, "right") > places
        found = _starting_rows(self.generator, wanted, self.shape[1])
        found[is_seen] = self.values[places[is_seen]]
        return found

    def whole(self) -> np.ndarray:
        count, size = self.shape
        fix = "Queries do without it; training and vectors_ngrams need a machine with more memory."
        require_memory(4 * count * size, f"A table of {count:,} n-grams by {size:,} dimensions", fix)
        table = zeros(count, size)
        for block in blocks(table):
            wanted = np.arange(*block.indices(count))
            fill_starting_rows(self.generator, wanted, table[block])
            seen = slice(*np.searchsorted(self.rows, [block.start, wanted[-1] + 1]))
            table[self.rows[seen]] = self.values[seen]
        return table


def seen_parts(table: np.ndarray, generator: tuple[int, ...]) -> dict[str, Table]:
    """What SeenNgrams takes, of a table that may be in training. Nothing where over half of it has changed.

    Changes are found by comparing bits. So a wrong idea of the start costs room, and never a number.
    """
    if table.dtype != np.float32 or table.nbytes <= _SMALL_BYTES:
        return {}
    numbers, changed, count = np.array(generator, np.uint64), [], 0
    for block in blocks(table):
        rows = np.arange(*block.indices(len(table)))
        start = _starting_rows(numbers, rows, table.shape[1])
        changed.append(rows[(start.view(np.uint32) != table[block].view(np.uint32)).any(axis=1)])
        if (count := count + len(changed[-1])) > len(table) // 2:
            return {}
    rows = np.concatenate(changed, dtype=np.int32)
    return dict(zip(_SEEN_PARTS, (numbers, rows, table[rows]), strict=True))


def _starting_rows(generator: np.ndarray, rows: np.ndarray, size: int) -> np.ndarray:
    made = np.empty((len(rows), size), np.float32)
    for block in blocks(made):  # so that Ctrl-C need not wait
        fill_starting_rows(generator, rows[block].astype(np.int64), made[block])
    return made


def _bracketed(word: KeyLike | bytes, encoding: str) -> bytes:
    if isinstance(word, bytes):
        return b"<%b>" % word
    if not isinstance(word, str) or word == END_OF_SENTENCE:
        return b""
    try:
        return b"<%b>" % word.encode(encoding, "surrogateescape")
    except UnicodeEncodeError:
        return b"<%b>" % word.encode("utf-8", "surrogatepass")
