"""Workers read and count their own parts of a corpus, and the client adds up the counts."""

import collections
import contextlib
import hashlib
import threading
import warnings
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from embeddings._messages import advice, setting, warn
from embeddings._types import Key
from embeddings.corpus.arrays import BLOCK
from embeddings.corpus.encoded import EncodedCorpus
from embeddings.corpus.encoder import encode
from embeddings.corpus.inputs import AnySource, Input, TextSettings, input_of
from embeddings.corpus.lexicon import Lexicon
from embeddings.corpus.scanner import Source
from embeddings.corpus.sources.memory import Texts, TokenLists
from embeddings.corpus.sources.table_rows import DaskFrame, Frame, columns_for_parts
from embeddings.errors import InputError, MissingFileError, SettingError
from embeddings.text.pipeline import Pipeline, settled_like
from embeddings.training.cluster.connection import Cluster

if TYPE_CHECKING:
    from dask.distributed import Client, Future

_BASE, _MODULUS = 0x9E3779B97F4A7C15, 1 << 64
_ONE_READER = threading.Lock()  # catching warnings is not safe across threads
Counted = tuple[Sequence[Key], np.ndarray]


class Summary(NamedTuple):
    keys: Counted
    tags: Counted  # of a range, where the documents are merely numbered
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
    future: "Future"
    words: int
    checksums: tuple[int, ...]
    key_ids: np.ndarray  # where its keys are among the whole corpus's
    tag_ids: np.ndarray


class ClusterCorpus:
    """A corpus that lies on the workers. It has those attributes of an EncodedCorpus that a model reads."""

    def __init__(self, client: "Client", futures: list["Future"], summaries: list[Summary]) -> None:
        self.client = client
        self.word_count = sum(summary.words for summary in summaries)
        self.document_count = sum(summary.documents for summary in summaries)
        self.pipeline = reduce(settled_like, (summary.pipeline for summary in summaries), None)
        self.report = _merged_report([summary.report for summary in summaries])
        self.keys, self.counts, key_ids = _merged_counts([summary.keys for summary in summaries])
        self.tag_keys: Sequence[Key]
        are_numbered = {isinstance(summary.tags[0], range) for summary in summaries if summary.documents}
        if len(are_numbered) > 1:
            raise InputError("Some parts of the corpus have tags, and others have none. Tag all, or none.")
        if True in are_numbered:
            self.tag_keys = range(self.document_count)
            self.tag_counts = np.ones(self.document_count, np.int64)
            ends = np.cumsum([summary.documents for summary in summaries])
            tag_ids = np.split(np.arange(self.document_count, dtype=np.int32), ends[:-1])
        else:
            self.tag_keys, self.tag_counts, tag_ids = _merged_counts([summary.tags for summary in summaries])
        self.parts = [
            PartInfo(future, summary.words, summary.checksums, *ids)
            for future, summary, *ids in zip(futures, summaries, key_ids, tag_ids, strict=True)
        ]
        self.fingerprint = _fingerprint(summaries)


def is_read_by_workers(given: AnySource) -> bool:
    """Files and Dask collections are. What lives in this process is encoded here, and then sent."""
    source = input_of(given).source
    return source.is_portable or _collection(source) is not None


def file_parts(given: AnySource, count: int) -> list[Input]:
    """Up to `count` inputs that hold the same documents, in order. Each numbers its own from 0.

    Phrases that have yet to be learned need the whole corpus, which then stays one part.
    """
    taken = input_of(given)
    return [
        Input(part, taken.settings) for part in taken.source.split(1 if taken.settings.must_learn else count)
    ]


def read_on_cluster(
    client: "Client", source: AnySource, stall_timeout: float | None, **how: Any
) -> ClusterCorpus:
    """`how` is as for `encode`."""
    with contextlib.closing(Cluster(client, stall_timeout)) as cluster:
        threads = list(cluster.workers().values())
        how["workers"] = min(threads)
        inputs, prepare = _divide(
            cluster, input_of(source), len(threads), is_pruned=bool(how.get("max_vocab_size"))
        )
        # Dask deals these to idle workers. Bound to an address, even loosely, a part that was lost along
        # with all workers would wait for that address for ever.
        futures = [client.submit(partial(_read_part, prepare, how), each, pure=False) for each in inputs]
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


def _divide(
    cluster: Cluster, taken: Input, workers: int, is_pruned: bool
) -> tuple[list[Any], Callable[[Any], Input]]:
    """The parts, and what makes an input of one. Counts that are pruned by parts would be inexact."""
    source = taken.source
    if (found := _collection(source)) is None:
        return file_parts(taken, 1 if is_pruned else workers), input_of
    if is_pruned:
        raise SettingError(
            f"{setting('max_vocab_size')} cannot count a Dask collection exactly. "
            f"Use {setting('max_final_vocab')}."
        )
    collection, make_source = found
    if isinstance(source, DaskFrame):
        columns = columns_for_parts(source.tables(), source.columns, str(source))
        make_source = partial(make_source, columns=columns, on_error=source.on_error)
    if taken.settings.must_learn:
        collection = collection.repartition(npartitions=1)
    partitions = cluster.call("reading the corpus", lambda: cluster.client.compute(collection.to_delayed()))
    return partitions, partial(_input_from, make_source, taken.settings)


def _collection(source: Source) -> tuple[Any, Callable[..., Source]] | None:
    if isinstance(source, DaskFrame):  # a group may span partitions, so a log is gathered here
        return None if source.columns.group_by else (source.frame, Frame)
    if isinstance(source, Texts) and source.tags is None and hasattr(source.texts, "to_delayed"):
        return source.texts, Texts
    if isinstance(source, TokenLists) and hasattr(lists := source.lists, "to_delayed"):
        is_bag = not hasattr(lists, "columns") and not hasattr(lists, "dtype")
        return (lists, TokenLists) if is_bag else None
    return None


def _input_from(make_source: Callable[[Any], Source], settings: TextSettings, partition: Any) -> Input:
    return Input(make_source(partition), settings)


def _summary(part: Part) -> Summary:
    return part.summary


def _read_part(prepare: Callable[[Any], Any], how: dict[str, Any], source: Any) -> Part:
    with _ONE_READER, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        corpus = encode(prepare(source), **how)
    summary = Summary(
        keys=(corpus.keys, corpus.counts),
        tags=(corpus.tag_keys, corpus.tag_counts),
        words=corpus.word_count,
        documents=corpus.document_count,
        checksums=_checksums(corpus),
        pipeline=corpus.pipeline,
        report=corpus.report,
        warnings=[each.message for each in caught if isinstance(each.message, UserWarning)],
    )
    return Part(corpus, summary)


def _merged_counts(parts: list[Counted]) -> tuple[list[Key], np.ndarray, list[np.ndarray]]:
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
