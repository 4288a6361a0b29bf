"""A corpus cut into a text encoder's examples. An epoch has one for each passage, and one for each pair."""

import math

import numpy as np

from embeddings.corpus.arrays import offsets_of
from embeddings.corpus.encoded import EncodedCorpus
from embeddings.corpus.pairs import pair_count
from embeddings.kernels.learn.spans import LONGEST_PASSAGE
from embeddings.training.jobs import JobList

BATCH = 256  # examples, which are each other's noise
# A batch's step moves every frequent word at once, so the steps that other workers have not yet seen add up
# and overshoot, unless they are a small part of the epoch.
_JOBS_FOR_A_WORKER = 4


def passage_starts(corpus: EncodedCorpus) -> np.ndarray:
    """Token offsets, with a last one for the end. A long document is cut evenly, and a blank one has none."""
    openings = corpus.sentence_starts[corpus.document_starts]
    lengths = np.diff(openings)
    parts = -(-lengths // LONGEST_PASSAGE)
    owners = np.repeat(np.arange(len(parts)), parts)
    numbers = np.arange(len(owners)) - offsets_of(parts)[owners]
    return np.append(openings[owners] + lengths[owners] * numbers // parts[owners], openings[-1])


class PassageList(JobList):
    """A piece is an example, and a job is a batch. `examples` is as `kernels/learn/spans.py` takes it.

    A pair's texts are passages too. They are counted as those, so the pair's own piece is empty.
    """

    least_pieces = BATCH // 2

    def __init__(self, corpus: EncodedCorpus) -> None:
        self.words, self.documents = corpus.word_count, corpus.document_count
        starts, openings = passage_starts(corpus), corpus.sentence_starts[corpus.document_starts]
        questions = np.arange(self.documents - 2 * pair_count(corpus), self.documents, 2)
        pairs = openings[questions[:, None] + [1, 2, 0, 1]]
        pairs = pairs[(pairs[:, ::2] < pairs[:, 1::2]).all(axis=1)]
        spans = np.stack([starts[:-1], starts[1:], starts[1:], starts[1:]], axis=1)
        self.examples = np.concatenate([spans, pairs])

        documents = np.searchsorted(openings, starts)  # so a blank one counts with the passage after it
        documents[-1] = self.documents
        pieces = np.stack([starts, corpus.document_starts[documents], documents], axis=1)
        self.pieces = np.pad(pieces, ((0, len(pairs)), (0, 0)), "edge")
        self.pieces_per_job, self.jobs = BATCH, math.ceil(len(self.examples) / BATCH)

    @property
    def most_workers(self) -> int:
        return max(1, self.jobs // _JOBS_FOR_A_WORKER)

    def _hand(self, job: int) -> slice:
        """Evenly, since a last few examples would have no noise to learn against."""
        count = len(self.examples)
        return slice(job * count // self.jobs, (job + 1) * count // self.jobs)
