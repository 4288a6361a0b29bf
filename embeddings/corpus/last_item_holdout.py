"""A corpus without each document's last token, which is held out for a score."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from embeddings._types import PathLike
from embeddings.corpus.arrays import BLOCK, Spool
from embeddings.corpus.encoded import EncodedCorpus


@dataclasses.dataclass(frozen=True, eq=False)
class HoldoutCorpus(EncodedCorpus):
    """A document of one token keeps it: there is nothing to predict it from."""

    whole: EncodedCorpus = dataclasses.field(kw_only=True)

    @classmethod
    def of(cls, whole: EncodedCorpus, temp_dir: PathLike | None) -> "HoldoutCorpus":
        bounds = whole.sentence_starts[whole.document_starts]
        lasts = bounds[1:][np.diff(bounds) > 1] - 1
        ids = Spool(np.int32, temp_dir)
        for start in range(0, whole.word_count, BLOCK):
            first, stop = np.searchsorted(lasts, (start, start + BLOCK))
            ids.extend(np.delete(whole.ids[start : start + BLOCK], lasts[first:stop] - start))
        starts = whole.sentence_starts - np.searchsorted(lasts, whole.sentence_starts)
        rest = dataclasses.replace(whole, ids=ids.finish(), sentence_starts=starts)
        return cls(**_parts(rest), whole=whole)

    def select(self, documents: slice | np.ndarray) -> EncodedCorpus:
        """Without `whole`, which must not travel to a cluster with each part."""
        return EncodedCorpus(**_parts(self)).select(documents)


def whole_of(corpus: EncodedCorpus) -> EncodedCorpus:
    return corpus.whole if isinstance(corpus, HoldoutCorpus) else corpus


def document_blocks(corpus: EncodedCorpus) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The ids and the lengths of whole documents, about BLOCK tokens at a time."""
    bounds, first = corpus.sentence_starts[corpus.document_starts], 0
    while first < corpus.document_count:
        stop = min(int(np.searchsorted(bounds, bounds[first] + BLOCK)), first + BLOCK, corpus.document_count)
        yield corpus.ids[bounds[first] : bounds[stop]], np.diff(bounds[first : stop + 1])
        first = stop


def _parts(corpus: EncodedCorpus) -> dict[str, Any]:
    return {field.name: getattr(corpus, field.name) for field in dataclasses.fields(EncodedCorpus)}
