"""A corpus as arrays: what every source becomes before training starts."""

import functools
import hashlib
import json
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from embeddings._types import Key, PathLike
from embeddings.corpus.arrays import BLOCK, count_ids, gather_lists
from embeddings.errors import FormatError, StateError, UnsavedFunctionWarning
from embeddings.io.key_packing import pack_keys, unpack_keys
from embeddings.io.model_file import open_kind, save_kind
from embeddings.io.stored_objects import releasing_maps
from embeddings.io.streams import is_plain_file
from embeddings.text.pipeline import Pipeline, pack_pipeline

_KIND = "EncodedCorpus"
_ARRAYS = {
    "ids": np.int32,
    "sentence_starts": np.int64,
    "document_starts": np.int64,
    "tag_ids": np.int32,
    "tag_starts": np.int64,
}


class CorpusExtent(NamedTuple):
    longest_sentence: int
    most_tags: int  # of one document
    largest_id: int  # -1 where there is none
    largest_tag_id: int


@dataclass(frozen=True, eq=False)
class EncodedCorpus:
    """Arrays are C-contiguous, in memory while small and mapped from a file beyond that.

    Ids index this corpus's own `keys`, not a model's vocabulary. Training maps one to the other
    through a table, so one encoding serves any vocabulary and is never rewritten.
    """

    ids: np.ndarray  # int32, one for each token; -1 where the token's key was not kept
    sentence_starts: np.ndarray  # int64 offsets into ids, with a last entry for the end
    document_starts: np.ndarray  # int64 offsets into the sentences; a blank document has one empty sentence
    keys: Sequence[Key]
    tag_keys: Sequence[Key]  # in order of first appearance; empty unless tags were asked for
    tag_ids: np.ndarray  # int32 indices into tag_keys
    tag_starts: np.ndarray  # int64 offsets into tag_ids, one for each document and one for the end
    pipeline: Pipeline | None  # what made the tokens, or None where they were taken as given
    report: dict[str, Any] = field(default_factory=dict)  # what was emptied, skipped and pruned

    @classmethod
    def untagged(
        cls, ids: np.ndarray, sentence_starts: np.ndarray, document_starts: np.ndarray, keys: Sequence[Key]
    ) -> "EncodedCorpus":
        no_tags = np.zeros(0, np.int32), np.zeros(len(document_starts), np.int64)
        return cls(ids, sentence_starts, document_starts, keys, [], *no_tags, None)

    @property
    def word_count(self) -> int:
        return len(self.ids)

    @property
    def document_count(self) -> int:
        return len(self.document_starts) - 1

    @property
    def document_lengths(self) -> np.ndarray:
        """In tokens."""
        return np.diff(self.sentence_starts[self.document_starts])

    @functools.cached_property
    def counts(self) -> np.ndarray:
        """int64, one for each key."""
        return count_ids(self.ids, len(self.keys))

    def count_with(self, workers: int) -> np.ndarray:
        """Work out `counts` now, on so many threads."""
        return vars(self).setdefault("counts", count_ids(self.ids, len(self.keys), workers))

    @property
    def tag_counts(self) -> np.ndarray:
        return count_ids(self.tag_ids, len(self.tag_keys))

    @functools.cached_property
    def fingerprint(self) -> str:
        """Of the keys, ids, boundaries and tags: the same in any process."""
        digest = hashlib.sha256()
        for keys in (self.keys, self.tag_keys):
            digest.update(len(keys).to_bytes(8, "little"))
            for start in range(0, len(keys), 1 << 16):
                digest.update(json.dumps(list(keys[start : start + (1 << 16)])).encode())
        for name in _ARRAYS:
            digest.update(len(getattr(self, name)).to_bytes(8, "little"))
            digest.update(getattr(self, name))
        return digest.hexdigest()[:32]

    def select(self, documents: slice | np.ndarray) -> "EncodedCorpus":
        """Just these documents, with the same keys. A slice of them shares this corpus's ids."""
        if isinstance(documents, slice):
            first, last, _ = documents.indices(self.document_count)
            starts, tags = self.document_starts[first : last + 1], self.tag_starts[first : last + 1]
            sentences = self.sentence_starts[starts[0] : starts[-1] + 1]
            ids, tag_ids = self.ids[sentences[0] : sentences[-1]], self.tag_ids[tags[0] : tags[-1]]
            sentences, starts, tags = sentences - sentences[0], starts - starts[0], tags - tags[0]
        else:
            numbers = np.arange(len(self.sentence_starts) - 1)
            numbers, starts = gather_lists(numbers, self.document_starts, documents)
            ids, sentences = gather_lists(self.ids, self.sentence_starts, numbers)
            tag_ids, tags = gather_lists(self.tag_ids, self.tag_starts, documents)
        return replace(
            self, ids=ids, sentence_starts=sentences, document_starts=starts, tag_ids=tag_ids, tag_starts=tags
        )

    def check(self, key_count: int | None = None, tag_count: int | None = None) -> CorpusExtent:
        """Kernels check no bounds, so the arrays are checked here, once however often this is called.

        The counts are those of the tables that the ids will index: by default, of the corpus's own keys.
        """
        extent = self._extent
        key_count = len(self.keys) if key_count is None else key_count
        tag_count = len(self.tag_keys) if tag_count is None else tag_count
        if extent.largest_id >= key_count or extent.largest_tag_id >= tag_count:
            raise _damaged()
        return extent

    @releasing_maps()
    def save(self, path: PathLike, private: bool = False) -> None:
        pipeline, tensors = pack_pipeline(self.pipeline)
        arrays = {name: getattr(self, name) for name in _ARRAYS}
        arrays |= pack_keys("keys", self.keys) | pack_keys("tag_keys", self.tag_keys)
        save_kind(
            path, _KIND, {"pipeline": pipeline, "report": self.report}, arrays | tensors, private=private
        )

    @classmethod
    def load(cls, path: PathLike) -> "EncodedCorpus":
        # Copy-on-write, since numba would compile every kernel again for read-only arrays.
        _, metadata, tensors = open_kind(path, [_KIND], "c" if is_plain_file(path) else None, verify=True)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UnsavedFunctionWarning)  # encoded text needs no callable
            pipeline = metadata["pipeline"] and Pipeline.from_data(metadata["pipeline"], tensors)
        corpus = cls(
            **{name: np.asarray(tensors[name], dtype) for name, dtype in _ARRAYS.items()},
            keys=unpack_keys("keys", tensors),
            tag_keys=unpack_keys("tag_keys", tensors),
            pipeline=pipeline,
            report=metadata["report"],
        )
        try:
            corpus.check()
        except StateError:
            raise FormatError(
                f"{path} is damaged: its ids and offsets do not agree. Save it again."
            ) from None
        return corpus

    @staticmethod
    def saved_report(path: PathLike) -> dict[str, Any]:
        """Without reading the ids, where the file can be mapped."""
        _, metadata, _ = open_kind(path, [_KIND], "r" if is_plain_file(path) else None, verify=False)
        return dict(metadata["report"])

    @functools.cached_property
    def _extent(self) -> CorpusExtent:
        if (
            any(getattr(self, name).ndim != 1 for name in _ARRAYS)
            or len(self.tag_starts) != len(self.document_starts)
            or self.ids.min(initial=0) < -1
            or self.tag_ids.min(initial=0) < 0
        ):
            raise _damaged()
        _longest_step(self.document_starts, len(self.sentence_starts) - 1)
        return CorpusExtent(
            _longest_step(self.sentence_starts, len(self.ids)),
            _longest_step(self.tag_starts, len(self.tag_ids)),
            int(self.ids.max(initial=-1)),
            int(self.tag_ids.max(initial=-1)),
        )


def _longest_step(offsets: np.ndarray, end: int) -> int:
    """Offsets must rise from 0 to `end`."""
    if not len(offsets) or offsets[0] != 0 or offsets[-1] != end:
        raise _damaged()
    longest = 0
    for first in range(0, len(offsets) - 1, BLOCK):
        block = offsets[first : first + BLOCK + 1]
        steps = block[1:] - block[:-1]
        if steps.min() < 0:
            raise _damaged()
        longest = max(longest, int(steps.max()))
    return longest


def _damaged() -> StateError:
    return StateError(
        "The corpus cannot be trained on: its arrays are damaged or were edited. Build it again."
    )
