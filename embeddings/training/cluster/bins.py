"""Cutting a corpus into bins of about equal words, one for each replica."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from embeddings.corpus.arrays import BLOCK, Spool
from embeddings.corpus.encoded import EncodedCorpus
from embeddings.errors import InputError
from embeddings.training.cluster.reading import ClusterCorpus, Part
from embeddings.training.replicas import repeated_share

if TYPE_CHECKING:
    from dask.distributed import Future

_SLACK = 16  # a cut moves by up to this part of a bin to fall between documents


@dataclass(frozen=True, eq=False)
class Bin:
    """Its ids are the model's rows, and its tag keys are places among the whole corpus's tags."""

    corpus: EncodedCorpus
    continued: int  # 1 if its first document began in another bin, which counts it

    def __sizeof__(self) -> int:
        return self.corpus.ids.nbytes


class Outline(NamedTuple):
    words: int
    documents: int
    longest_sentence: int
    tags: np.ndarray
    repeated_share: float


class Cut(NamedTuple):
    """A bin's stretch of one part, before it is moved to the documents' ends."""

    start: int
    stop: int | None  # None for all the rest, blank documents included
    slack: int
    rows: np.ndarray  # the model's row for each of the part's keys, or -1
    tags: np.ndarray


class Binning:
    """Where bins begin follows from the corpus and their number, not from how it was split to be read."""

    def __init__(
        self, corpus: EncodedCorpus | ClusterCorpus, rows: np.ndarray, count: int, whole_documents: bool
    ) -> None:
        self._corpus, self._rows, self.count = corpus, rows.astype(np.int32), min(count, corpus.word_count)
        self._slack = corpus.word_count // (1 if whole_documents else self.count * _SLACK)

    def make_here(self, number: int) -> Bin:
        corpus = self._corpus
        assert isinstance(corpus, EncodedCorpus)
        start, stop = self._span(number)
        tags = np.arange(len(corpus.tag_keys), dtype=np.int32)
        return _cut(
            corpus, Cut(start, None if stop == corpus.word_count else stop, self._slack, self._rows, tags)
        )

    def submit(self, number: int) -> "Future":
        """A future that Dask can compute again, on any worker, should its own be lost."""
        corpus, (start, stop), pieces, offset = self._corpus, self._span(number), [], 0
        assert isinstance(corpus, ClusterCorpus)
        for part in corpus.parts:
            end, is_last = offset + part.words, stop == corpus.word_count
            if (start < end or start <= offset) and (offset < stop or is_last):
                stretch = max(0, start - offset), None if stop >= end else stop - offset
                cut = Cut(*stretch, self._slack, self._rows[part.key_ids], part.tag_ids)
                task = partial(_cut_part, cut, part.checksums)
                pieces.append(corpus.client.submit(task, part.future, pure=False))
            offset = end
        return corpus.client.submit(_join, *pieces, pure=False)

    def _span(self, number: int) -> tuple[int, int]:
        words = self._corpus.word_count
        return words * number // self.count, words * (number + 1) // self.count


def outline(bin: Bin) -> Outline:
    corpus = bin.corpus
    longest = int(np.diff(corpus.sentence_starts).max(initial=0))
    tags = np.array(corpus.tag_keys, int)
    return Outline(corpus.word_count, corpus.document_count, longest, tags, repeated_share(corpus.ids))


def _cut_part(cut: Cut, checksums: tuple[int, ...], part: Part) -> Bin:
    if checksums != part.summary.checksums:
        raise InputError(
            "A worker was lost, and its part of the corpus came out differently when read again. Leave the "
            "input unchanged during a run, and seed whatever generates it."
        )
    return _cut(part.corpus, cut)


def _cut(corpus: EncodedCorpus, cut: Cut) -> Bin:
    openings = corpus.sentence_starts[corpus.document_starts]

    def settle(position: int) -> tuple[int, int, bool]:
        """The token at which to cut, the next document to open, and whether that cuts the one before."""
        document = int(np.searchsorted(openings, position))
        is_near = openings[document] - position <= cut.slack
        return int(openings[document]) if is_near else position, document, not is_near

    start, first, continued = settle(cut.start)
    stop, end, _ = (corpus.word_count, corpus.document_count, False) if cut.stop is None else settle(cut.stop)
    part = corpus.select(slice(first - continued, end))
    ids, rows = Spool(np.int32, None), np.append(cut.rows, np.int32(-1))
    for block in range(start, stop, BLOCK):
        ids.extend(rows[corpus.ids[block : min(stop, block + BLOCK)]])
    # The first and last documents may reach beyond the cuts.
    sentence_starts = (part.sentence_starts + openings[first - continued]).clip(start, stop) - start
    starts = sentence_starts, part.document_starts, part.tag_starts
    return Bin(_corpus_of(ids, cut.tags[part.tag_ids], *starts), int(continued))


def _join(*pieces: Bin) -> Bin:
    if len(pieces) == 1:
        return pieces[0]
    corpora, ids = [piece.corpus for piece in pieces], Spool(np.int32, None)
    for corpus in corpora:
        ids.extend(corpus.ids)
    entries = np.concatenate([np.array(corpus.tag_keys, int)[corpus.tag_ids] for corpus in corpora])
    starts = (
        np.cumsum(np.concatenate([[0], *(np.diff(getattr(corpus, name)) for corpus in corpora)]))
        for name in ("sentence_starts", "document_starts", "tag_starts")
    )
    return Bin(_corpus_of(ids, entries, *starts), pieces[0].continued)


def _corpus_of(ids: Spool, entries: np.ndarray, *starts: np.ndarray) -> EncodedCorpus:
    tags: Any
    tags, tag_ids = np.unique(entries, return_inverse=True)
    sentences, documents, tag_starts = starts
    return EncodedCorpus(
        ids.finish(), sentences, documents, (), tags, tag_ids.astype(np.int32), tag_starts, None
    )
