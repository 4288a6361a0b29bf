"""A corpus as arrays: what every source becomes before training starts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from embeddings.storage.keys import Key
from embeddings.text import Pipeline


@dataclass(frozen=True, eq=False)
class EncodedCorpus:
    """Arrays are C-contiguous, in memory while small and mapped from a file beyond that.

    Ids index this corpus's own `keys`, not a model's vocabulary. Training maps one to the other
    through a table, so one encoding serves any vocabulary and is never rewritten.
    """

    ids: np.ndarray  # int32, one for each token; -1 where the token's key was not kept
    sentence_starts: np.ndarray  # int64 offsets into ids, with a last entry for the end
    document_starts: np.ndarray  # int64 offsets into the sentences, likewise; blank documents count
    keys: Sequence[Key]
    counts: np.ndarray  # int64, one for each key
    tag_keys: Sequence[Key]  # in order of first appearance; empty unless tags were asked for
    tag_ids: np.ndarray  # int32 indices into tag_keys
    tag_starts: np.ndarray  # int64 offsets into tag_ids, one for each document and one for the end
    fingerprint: str  # of the keys, ids, boundaries and tags: the same in any process
    pipeline: Pipeline | None  # what made the tokens, or None where they were taken as given

    @property
    def word_count(self) -> int:
        return len(self.ids)

    @property
    def document_count(self) -> int:
        return len(self.document_starts) - 1
