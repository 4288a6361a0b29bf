"""The counts of a Phrases to and from a dict, as gensim holds them."""

from collections.abc import Mapping

import numpy as np

from embeddings.corpus.phrase_counts import PhraseCounts
from embeddings.io.key_packing import pack_texts


def counts_to_dict(counts: PhraseCounts) -> dict[str, int]:
    return dict(zip(counts, counts._counts.values.tolist(), strict=True))


def counts_from_dict(counts: Mapping[str, int]) -> PhraseCounts:
    text, offsets = pack_texts(list(map(str, counts)))
    values = np.fromiter(counts.values(), np.int64, len(counts))
    return PhraseCounts._from_tensors({"text": text, "offsets": offsets, "counts": values})
