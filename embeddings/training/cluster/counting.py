"""Workers read and count their own parts of a corpus, and the client adds up the counts."""

import collections
import contextlib
import functools
import hashlib
import threading
import warnings
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from embeddings._messages import advice, setting, warn
from embeddings._types import Key
from embeddings.corpus.arrays import BLOCK
from embeddings.corpus.encoded import EncodedCorpus
from embeddings.corpus.encoder import encode
from embeddings.corpus.inputs import input_of
from embeddings.corpus.lexicon import Lexicon
from embeddings.errors import InputError, MissingFileError, SettingError
from embeddings.text.pipeline import Pipeline, settled_like
from embeddings.training.cluster.connection import Cluster, Task
from embeddings.training.cluster.worker_sources import file_parts, partitions

_BASE, _MODULUS = 0x9E3779B97F4A7C15, 1 << 64
_ONE_READER = threading.Lock()  # catching warnings is not safe across threads


class Summary(NamedTuple):
    keys: Sequence[Key]
    counts: np.ndarray
    tag_keys: Sequence[Key]  # a range where the documents are merely numbered
    tag_counts: np.ndarray
    words: int
    documents: int
    checksums: tuple[int, ...]  # of the tokens, the sentences' starts and the documents' tags
    pipeline: Pipeline | None
    report: dict[str, Any]
    warnings: list[Warning]


@dataclass(frozen=True, eq=False)
class Part:
    corpus: EncodedCorpus
    summary: Summary

    def __sizeof__(self) -> int:
        """Dask moves tasks to large data, rather than the data to the tasks."""
        return self.corpus.ids.nbytes


class PartInfo(NamedTuple):
    future: Any
    words: int
    checksums: tuple[int, ...]
    key_ids: np.ndarray  # where its keys are among the whole corpus's
    tag_ids: np.ndarray


class ClusterCorpus:
    """A corpus that lies on the workers. It has those attributes of an EncodedCorpus that a model reads."""

    def __init__(self, client: Any, futures: list[Any], summaries: list[Summary]) -> None:
        self.client = client
        self.word_count = sum(summary.words for summary in summaries)
        self.document_count = sum(summary.documents for summary in summaries)
        self.pipeline = functools.reduce(settled_like, (summary.pipeline for summary in summaries), None)
        self.report = _merged_report([summary.report for summary in summaries])
        self.keys, self.counts, key_ids = _merged_counts([summary[0:2] for summary in summaries])
        self.tag_keys: Sequence[Key]
        are_numbered = {isinstance(summary.tag_keys, range) for summary in summaries if summary.documents}
        if len(are_numbered) > 1:
            raise InputError("Some parts of the corpus have tags, and others have none. Tag all, or none.")
        if True in are_numbered:
            self.tag_keys = range(self.document_count)
            self.tag_counts = np.ones(self.document_count, np.int64)
            ends = np.cumsum([summary.documents for summary in summaries])
            tag_ids = np.split(np.arange(self.document_count, dtype=np.int32), ends[:-1])
        else:
            self.tag_keys, self.tag_counts, tag_ids = _merged_counts([summary[2:4] for summary in summaries])
        self.parts = [
            PartInfo(future, summary.words, summary.checksums, *ids)
            for future, summary, *ids in zip(futures, summaries, key_ids, tag_ids, strict=True)
        ]
        self.fingerprint = _fingerprint(summaries)


def read_on_cluster(client: Any, source: Any, stall_timeout: float | None, **how: Any) -> ClusterCorpus:
    """`how` is as for `encode`."""
    with contextlib.closing(Cluster(client, stall_timeout)) as cluster:
        workers = len(cluster.workers())
        if (collection := partitions(source)) is None:
            # Pruning by parts would make counts inexact, so one worker then reads it all.
            inputs = file_parts(source, 1 if how.get("max_vocab_size") else workers)
        elif how.get("max_vocab_size"):
            raise SettingError(
                f"{setting('max_vocab_size')} cannot count a Dask collection exactly. "
                f"Use {setting('max_final_vocab')}."
            )
        else:
            inputs = cluster.call("reading the corpus", lambda: client.compute(collection[0]))
        task = Task(_read_part, collection[1] if collection else input_of, how)
        # Dask deals these to idle workers. Bound to an address, even loosely, a part that was lost along
        # with all workers would wait for that address for ever.
        futures = [client.submit(task, each, pure=False) for each in inputs]
        try:
            summaries = cluster.gather(
                "reading the corpus", [client.submit(_summary, part) for part in futures]
            )
        except MissingFileError as error:
            mend = advice("pass iter(corpus)", "pipe it in, as the CORPUS -")
            raise MissingFileError(
                f"On a Dask worker: {error} Workers read the input themselves, so it has to be at the same "
                f"path on every machine, or at a URL. To send it from here instead, {mend}."
            ) from error
    for warning in {str(each): each for summary in summaries for each in summary.warnings}.values():
        warn(str(warning), type(warning))
    return ClusterCorpus(client, futures, summaries)


def _summary(part: Part) -> Summary:
    return part.summary


def _read_part(prepare: Callable[[Any], Any], how: dict[str, Any], source: Any) -> Part:
    with _ONE_READER, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        corpus = encode(prepare(source), **how)
    given = [each.message for each in caught if isinstance(each.message, UserWarning)]
    counts = corpus.keys, corpus.counts, corpus.tag_keys, corpus.tag_counts
    sizes = corpus.word_count, corpus.document_count, _checksums(corpus)
    return Part(corpus, Summary(*counts, *sizes, corpus.pipeline, corpus.report, list(given)))


def _merged_counts(parts: list[Any]) -> tuple[list[Key], np.ndarray, list[np.ndarray]]:
    """The keys in order of first appearance, their counts, and the places of each part's keys."""
    lexicon = Lexicon()
    ids = [lexicon.number(keys) for keys, _ in parts]
    total = np.zeros(len(lexicon.keys), np.int64)
    for own, (_, counts) in zip(ids, parts, strict=True):
        total[own] += counts
    return lexicon.keys, total, ids


def _merged_report(reports: list[dict[str, Any]]) -> dict[str, Any]:
    emptied: collections.Counter[str] = collections.Counter()
    for report in reports:
        emptied.update(report.get("emptied", {}))
    skipped = sum(report.get("skipped_rows", 0) for report in reports)
    return reports[0] | {"emptied": dict(sorted(emptied.items())), "skipped_rows": skipped}


def _checksums(corpus: EncodedCorpus) -> tuple[int, ...]:
    """Polynomials in the position, so that the parts' add up to the same however a corpus is split."""

    def hashes(keys: Sequence[Key]) -> np.ndarray:
        return np.array([*(zlib.crc32(ascii(key).encode()) + 1 for key in keys), 0], np.uint64)

    key_hashes, powers = hashes(corpus.keys), np.cumprod(np.full(BLOCK, _BASE, np.uint64))
    tokens = starts = 0
    for first in range(0, corpus.word_count, BLOCK):
        ids, shift = corpus.ids[first : first + BLOCK], pow(_BASE, first, _MODULUS)
        low, high = np.searchsorted(corpus.sentence_starts, [first, first + len(ids)])
        tokens += shift * int(key_hashes[ids] @ powers[: len(ids)])
        starts += shift * int(powers[np.unique(corpus.sentence_starts[low:high]) - first].sum())
    tags = 0
    if not isinstance(corpus.tag_keys, range):
        by_document = np.cumprod(np.full(corpus.document_count, _BASE, np.uint64))
        tags = int(
            hashes(corpus.tag_keys)[corpus.tag_ids] @ np.repeat(by_document, np.diff(corpus.tag_starts))
        )
    return tokens % _MODULUS, starts % _MODULUS, tags


def _fingerprint(summaries: list[Summary]) -> str:
    totals, words, documents = [0, 0, 0], 0, 0
    for summary in summaries:
        for place, before in enumerate((words, words, documents)):
            totals[place] += pow(_BASE, before, _MODULUS) * summary.checksums[place]
            totals[place] %= _MODULUS
        words, documents = words + summary.words, documents + summary.documents
    return hashlib.sha256(str([*totals, words, documents]).encode()).hexdigest()[:32]
