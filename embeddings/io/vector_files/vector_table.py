"""What the readers share: collecting rows, decoding keys, and the errors for a damaged file."""

import codecs
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from embeddings._messages import advice, warn
from embeddings._system import require_memory
from embeddings._types import Key
from embeddings.errors import FormatError, SettingError

_FIRST_BYTES = 1 << 22


class VectorTable(NamedTuple):
    keys: list[Key]  # distinct
    vectors: np.ndarray
    counts: np.ndarray | None = None


class KeyDecodeError(FormatError, UnicodeDecodeError):
    """A key is not text in the file's encoding. gensim's programs catch the built-in."""

    def __init__(self, message: str, cause: UnicodeDecodeError) -> None:
        UnicodeDecodeError.__init__(self, cause.encoding, cause.object, cause.start, cause.end, cause.reason)
        self.args = message, cause

    def __str__(self) -> str:
        return str(self.args[0])


class KeyCodec:
    def __init__(self, encoding: str = "utf-8", errors: str = "strict") -> None:
        try:
            codecs.lookup_error(errors)
            b"\0\0\0\0".decode(encoding)
        except (LookupError, TypeError) as error:
            names = advice("encoding and unicode_errors", "--key-encoding")
            raise SettingError(f"Cannot decode keys: {error}. Check {names}.") from None
        self.encoding, self.errors = codecs.lookup(encoding).name, errors

    def decode(self, key: bytes, place: str) -> str:
        try:
            return key.decode(self.encoding, self.errors)
        except UnicodeDecodeError as error:
            raise KeyDecodeError(
                f"{place}: the key {key!r:.60} is not valid {self.encoding}. Unless the file is damaged, "
                f"{encoding_advice()}, or allow such keys there with "
                + advice("unicode_errors='replace'.", "--unicode-errors replace."),
                error,
            ) from None


class GrowingRows:
    """A table that grows as rows really arrive, so that a lying header allocates nothing."""

    def __init__(self, name: str, size: int, dtype: DTypeLike, most: int | None, is_plausible: bool) -> None:
        self.keys: list[str] = []
        self.dtype = np.dtype(dtype)
        self._name, self._most = name, most
        self._vectors = np.empty((0, size), dtype)
        if is_plausible and most:
            self._check_memory(most)
            self._vectors = np.empty((most, size), dtype)

    @property
    def is_full(self) -> bool:
        return len(self.keys) == self._most

    def room(self) -> np.ndarray:
        """The rows still to be filled: at least one, unless full. The view is valid until the next call."""
        count, size = self._vectors.shape
        if len(self.keys) == count and not self.is_full:
            count += max(count // 4, _FIRST_BYTES // (4 * size), 1)
            count = count if self._most is None else min(count, self._most)
            self._check_memory(count - len(self.keys))
            self._vectors.resize((count, size), refcheck=False)
        return self._vectors[len(self.keys) :]

    def finish(self) -> VectorTable:
        self._vectors.resize((len(self.keys), self._vectors.shape[1]), refcheck=False)
        return distinct(self._name, VectorTable([*self.keys], self._vectors))

    def _check_memory(self, count: int) -> None:
        needed = count * self._vectors.shape[1] * self._vectors.itemsize
        mend = advice(
            "Read only the first ones, with KeyedVectors.load_word2vec_format(path, limit=N).",
            "Cut a text file to its first rows, without the header, or use a machine with more memory.",
        )
        require_memory(needed, f"The vectors of {self._name}", mend)


def encoding_advice() -> str:
    """It has to hold for `pretrained=` too, where an encoding would be taken for the corpus's."""
    return "name its encoding, as in " + advice(
        "load(path, encoding='cp1252')", "`embeddings export FILE OUT.emb --key-encoding cp1252`"
    )


def distinct(name: str, table: VectorTable) -> VectorTable:
    """Keep the first vector of each key."""
    if len(set(table.keys)) == len(table.keys):
        return table
    first: dict[Key, int] = {}
    repeated = [key for row, key in enumerate(table.keys) if first.setdefault(key, row) != row]
    warn(f"{name} repeats {len(repeated):,} key(s), such as {repeated[0]!r:.60}. The first of each is kept.")
    rows = list(first.values())
    return VectorTable(list(first), table.vectors[rows], None if table.counts is None else table.counts[rows])


def first_bad_row(vectors: np.ndarray) -> int | None:
    """The first row that holds NaN or infinity."""
    step = max(1, _FIRST_BYTES // max(vectors.shape[1], 1))
    for start in range(0, len(vectors), step):
        if not (finite := np.isfinite(vectors[start : start + step])).all():
            return start + int(finite.all(axis=1).argmin())
    return None


class _CutShortError(FormatError, EOFError):
    """gensim's programs catch the built-in."""


def cut_short(name: str, detail: str) -> FormatError:
    return _CutShortError(f"{name} is cut short or damaged: {detail}. Copy or download it again.")
