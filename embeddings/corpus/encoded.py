"""A corpus as arrays: what every source becomes before training starts."""

import functools
import hashlib
import json
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from embeddings.corpus.arrays import BLOCK, count_ids
from embeddings.errors import EmbeddingsWarning, FormatError
from embeddings.storage.atomic import PathLike
from embeddings.storage.keys import Key, pack_keys, unpack_keys
from embeddings.storage.tensorfile import read_tensors, write_tensors
from embeddings.text import Pipeline

_KIND = "EncodedCorpus"
_ARRAYS = {
    "ids": np.int32,
    "sentence_starts": np.int64,
    "document_starts": np.int64,
    "tag_ids": np.int32,
    "tag_starts": np.int64,
}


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

    @property
    def word_count(self) -> int:
        return len(self.ids)

    @property
    def document_count(self) -> int:
        return len(self.document_starts) - 1

    @functools.cached_property
    def counts(self) -> np.ndarray:
        """int64, one for each key."""
        return count_ids(self.ids, len(self.keys))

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

    def save(self, path: PathLike) -> None:
        metadata = {"pipeline": self.pipeline and self.pipeline.to_data(), "report": self.report}
        tensors = {name: getattr(self, name) for name in _ARRAYS}
        tensors |= pack_keys("keys", self.keys) | pack_keys("tag_keys", self.tag_keys)
        write_tensors(path, _KIND, metadata, tensors | (self.pipeline._to_tensors() if self.pipeline else {}))

    @classmethod
    def load(cls, path: PathLike) -> "EncodedCorpus":
        # Copy-on-write, since numba would compile every kernel again for read-only arrays.
        _, metadata, tensors = read_tensors(path, [_KIND], mmap="c", verify=True)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", EmbeddingsWarning)  # encoded text needs no callable
            pipeline = metadata["pipeline"] and Pipeline.from_data(metadata["pipeline"], tensors)
        corpus = cls(
            **{name: np.asarray(tensors[name], dtype) for name, dtype in _ARRAYS.items()},
            keys=unpack_keys("keys", tensors),
            tag_keys=unpack_keys("tag_keys", tensors),
            pipeline=pipeline,
            report=metadata["report"],
        )
        if not corpus._is_consistent():
            raise FormatError(f"{path} is damaged: its ids and offsets do not agree. Save it again.")
        return corpus

    def _is_consistent(self) -> bool:
        """Kernels check no bounds, so arrays from a file are checked here."""
        return (
            all(getattr(self, name).ndim == 1 for name in _ARRAYS)
            and -1 <= self.ids.min(initial=0) <= self.ids.max(initial=0) < max(1, len(self.keys))
            and (len(self.keys) > 0 or self.ids.max(initial=-1) == -1)
            and self.tag_ids.min(initial=0) >= 0
            and self.tag_ids.max(initial=-1) < len(self.tag_keys)
            and _are_offsets(self.sentence_starts, len(self.ids))
            and _are_offsets(self.document_starts, len(self.sentence_starts) - 1)
            and _are_offsets(self.tag_starts, len(self.tag_ids))
            and len(self.tag_starts) == len(self.document_starts)
        )


def _are_offsets(offsets: np.ndarray, end: int) -> bool:
    blocks = (offsets[start : start + BLOCK + 1] for start in range(0, len(offsets), BLOCK))
    has_ends = len(offsets) > 0 and offsets[0] == 0 and offsets[-1] == end
    return bool(has_ends) and all((np.diff(block) >= 0).all() for block in blocks)
