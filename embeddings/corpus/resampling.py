"""Two corpora as one pool of documents, from which new corpora are drawn."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from embeddings._types import Key, PathLike
from embeddings.corpus.arrays import BLOCK
from embeddings.corpus.encoded import EncodedCorpus
from embeddings.corpus.encoder import Collector
from embeddings.corpus.lexicon import IdBlock


class DocumentPool:
    """The corpora's documents, numbered in turn, with the keys of them all."""

    def __init__(self, corpora: list[EncodedCorpus], temp_dir: PathLike | None) -> None:
        numbers: dict[Key, int] = {}
        self._corpora, self._temp_dir = corpora, temp_dir
        self._new_ids = [  # with a last entry, so that -1 stays -1
            np.array([*(numbers.setdefault(key, len(numbers)) for key in corpus.keys), -1], np.int32)
            for corpus in corpora
        ]
        self.keys = list(numbers)
        self.origins = np.repeat(range(len(corpora)), [corpus.document_count for corpus in corpora])

    def select(self, chosen: np.ndarray) -> EncodedCorpus:
        """A corpus of the documents whose flag is set."""
        collector = Collector(self._temp_dir, False)
        for origin, (corpus, new_ids) in enumerate(zip(self._corpora, self._new_ids, strict=True)):
            for part in _parts(corpus, np.flatnonzero(chosen[self.origins == origin])):
                closes = np.zeros(len(part.sentence_starts) - 1, bool)
                closes[part.document_starts[1:] - 1] = True
                collector.add(IdBlock(new_ids[part.ids], part.sentence_starts[1:], closes, None))
        return collector.finish(self.keys, self._corpora[0].pipeline, {})


def cut_into_passages(corpus: EncodedCorpus, count: int) -> EncodedCorpus:
    """The same text as so many untagged documents of equal length."""
    cuts = np.unique(np.linspace(0, corpus.word_count, count + 1).astype(np.int64))
    sentences = np.union1d(corpus.sentence_starts, cuts)
    passages = EncodedCorpus.untagged(corpus.ids, sentences, np.searchsorted(sentences, cuts), corpus.keys)
    return dataclasses.replace(passages, pipeline=corpus.pipeline)


def _parts(corpus: EncodedCorpus, documents: np.ndarray) -> Iterator[EncodedCorpus]:
    """A few at a time, since selecting takes several times their size."""
    blocks = np.cumsum(corpus.document_lengths[documents]) // BLOCK
    for some in np.split(documents, np.flatnonzero(np.diff(blocks)) + 1) if len(documents) else ():
        yield corpus.select(some)
