"""The documents of an index, as arrays that a file can map: their texts, tags, lengths and vectors."""

import functools
import hashlib
import itertools
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from embeddings._types import Key
from embeddings.corpus.arrays import gather_ranges, offsets_of
from embeddings.corpus.lexicon import Tags, joined_tags
from embeddings.io.key_packing import pack_texts
from embeddings.vectors.key_filters import check_keys

_TEXTS_AT_ONCE = 1024
_LISTS = ("texts", "tags", "tag_hashes")


def hashes_of(keys: Iterable[Key], kind: bytes = b"") -> np.ndarray:
    """64 bits for each, which stand for it in files. 17 and "17" are one key."""
    spelled = (str(key).encode("utf-8", "surrogatepass") for key in keys)
    return np.frombuffer(
        b"".join(hashlib.blake2b(each, digest_size=8, person=kind).digest() for each in spelled), "<u8"
    )


class Lists(NamedTuple):
    """Laid end to end."""

    values: np.ndarray
    starts: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence["Lists"]) -> "Lists":
        lengths = np.concatenate([np.diff(part.starts) for part in parts])
        return cls(np.concatenate([part.values for part in parts]), offsets_of(lengths))

    def keeping(self, is_kept: np.ndarray) -> "Lists":
        lengths = np.diff(self.starts)
        return Lists(self.values[np.repeat(is_kept, lengths)], offsets_of(lengths[is_kept]))

    def texts_at(self, rows: np.ndarray) -> list[str]:
        data, spans = (
            self.values.data,
            zip(self.starts[rows].tolist(), self.starts[rows + 1].tolist(), strict=True),
        )
        return [str(data[start:stop], "utf-8", "surrogatepass") for start, stop in spans]

    def batches(self) -> Iterator[list[str]]:
        for first in range(0, count := len(self.starts) - 1, _TEXTS_AT_ONCE):
            yield self.texts_at(np.arange(first, min(count, first + _TEXTS_AT_ONCE)))


@dataclass(frozen=True, eq=False)
class Documents:
    texts: Lists  # of UTF-8
    tags: Lists  # of JSON: what a hit shows
    tag_hashes: Lists  # of all that names each document
    lengths: np.ndarray  # in tokens
    vectors: np.ndarray  # of length 1, or zeros

    @classmethod
    def of(cls, texts: Lists, tags: Sequence[Tags], lengths: np.ndarray, vectors: np.ndarray) -> Self:
        """A document with several tags goes by each, and by all of them as they are shown."""
        shown = list(map(joined_tags, tags))
        names = [own if len(own) == 1 else [*own, whole] for own, whole in zip(tags, shown, strict=True)]
        hashes = Lists(hashes_of(itertools.chain.from_iterable(names)), offsets_of(list(map(len, names))))
        return cls(texts, Lists(*pack_texts(list(map(json.dumps, shown)))), hashes, lengths, vectors)

    @classmethod
    def joined(cls, parts: Sequence["Documents"]) -> Self:
        lists = {name: Lists.joined([getattr(part, name) for part in parts]) for name in _LISTS}
        lengths, vectors = [part.lengths for part in parts], [part.vectors for part in parts]
        return cls(**lists, lengths=np.concatenate(lengths), vectors=np.concatenate(vectors))

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, np.ndarray]) -> Self:
        lists = {name: Lists(*(tensors[f"{name}.{part}"] for part in Lists._fields)) for name in _LISTS}
        return cls(**lists, lengths=tensors["lengths"], vectors=tensors["vectors"])

    def __len__(self) -> int:
        return len(self.lengths)

    def to_tensors(self) -> dict[str, np.ndarray]:
        lists = {
            f"{name}.{part}": array
            for name in _LISTS
            for part, array in getattr(self, name)._asdict().items()
        }
        return lists | {"lengths": self.lengths, "vectors": self.vectors}

    def keeping(self, is_kept: np.ndarray) -> "Documents":
        lists = {name: getattr(self, name).keeping(is_kept) for name in _LISTS}
        return Documents(**lists, lengths=self.lengths[is_kept], vectors=self.vectors[is_kept])

    def tags_at(self, rows: np.ndarray) -> list[Key]:
        return json.loads(f"[{','.join(self.tags.texts_at(rows))}]")

    def find(self, tags: list[Key], name: str) -> tuple[np.ndarray, np.ndarray]:
        """Each document that has one of these tags: the tag's place among them, and the document's row."""
        check_keys(tags, name)
        (hashes, rows), wanted = self._by_tag, hashes_of(tags)
        found, starts = gather_ranges(
            rows, *(np.searchsorted(hashes, wanted, side) for side in ("left", "right"))
        )
        return np.repeat(np.arange(len(tags)), np.diff(starts)), found

    @functools.cached_property
    def _by_tag(self) -> tuple[np.ndarray, np.ndarray]:
        hashes, starts = self.tag_hashes
        order = np.argsort(hashes)
        return hashes[order], np.repeat(np.arange(len(self)), np.diff(starts))[order]
