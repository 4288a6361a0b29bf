"""From any source to an encoded corpus, in one pass."""

import dataclasses
import itertools
import logging
import time
from collections.abc import Callable, Collection, Iterator, Sequence

import numpy as np

from embeddings._checks import whole_number
from embeddings._types import Key, PathLike
from embeddings.corpus.arrays import Spool, remap_in_place
from embeddings.corpus.encoded import EncodedCorpus
from embeddings.corpus.inputs import input_of
from embeddings.corpus.lexicon import IdBlock, Lexicon, PerKey
from embeddings.corpus.planning import ReadPlan, make_plan
from embeddings.corpus.pruning import Pruner, VocabularyLimit
from embeddings.corpus.scanner import Scanner
from embeddings.corpus.sources.memory import Encoded
from embeddings.corpus.truncation import TrimRule
from embeddings.corpus.unspaced import require_segmented
from embeddings.text import Pipeline
from embeddings.text.joining import PhraseTable
from embeddings.text.pipeline import are_clean

_logger = logging.getLogger(__name__)
_LOG_SECONDS = 10


def encode(
    source: object,
    *,
    tagged: bool | None = False,
    pipeline: Pipeline | None = None,
    known: Sequence[Key] | None = None,
    max_vocab_size: int | None = None,
    keep: Collection[Key] = (),
    trim_rule: TrimRule | None = None,
    temp_dir: PathLike | None = None,
    grows_vocabulary: bool = False,
) -> EncodedCorpus:
    """Read a source once, on the calling thread.

    `tagged` is True to give every document tags, and None to keep those that the source has.
    `pipeline` is a model's, for a Corpus that names none. With `known`, those are the keys and any other
    token is -1. `max_vocab_size` keeps the most frequent keys, and those of `keep` and `trim_rule`.
    `grows_vocabulary` says that the words are to be added to the model's.
    """
    limit = None
    if max_vocab_size is not None:
        limit = VocabularyLimit(whole_number("max_vocab_size", max_vocab_size, 1), frozenset(keep), trim_rule)
    plan = make_plan(input_of(source), tagged, pipeline, grows_vocabulary)
    plan.temp_dir = plan.temp_dir or temp_dir
    plan = _learn_phrases(plan, limit)
    if known is not None:
        collector = Collector(plan.temp_dir, tagged)
        for piece in Encoder(known)._known_pieces(plan):
            collector.add(piece)
        return collector.finish(known, plan.pipeline, plan.report())
    if isinstance(plan.source, Encoded) and not plan.tables:
        saved = plan.source.corpus
        if (len(saved.tag_keys) or not tagged) and (limit is None or len(saved.keys) <= limit.size):
            return saved
    return _collect(plan, limit)


def plan_reading(given: object, tagged: bool | None, stored: Pipeline | None = None) -> ReadPlan:
    """A plan that is ready to give pieces. If there are phrases to learn, this reads the corpus."""
    return _learn_phrases(make_plan(input_of(given), tagged, stored, grows=False), None)


class Collector:
    """Gathers pieces into an encoded corpus. Where `tagged` is True, an untagged document gets its number."""

    def __init__(self, temp_dir: PathLike | None, tagged: bool | None) -> None:
        self._tagged = tagged
        self._ids = Spool(np.int32, temp_dir)
        self._sentence_starts = Spool(np.int64, temp_dir, [0])
        self._document_starts = Spool(np.int64, temp_dir, [0])
        self._tags = Lexicon()
        self._tag_ids = Spool(np.int32, temp_dir)
        self._tag_starts = Spool(np.int64, temp_dir, [0])

    @property
    def word_count(self) -> int:
        return self._ids.length

    @property
    def document_count(self) -> int:
        return self._document_starts.length - 1

    def sentences_to_fill(self, piece: IdBlock, words: int) -> int | None:
        # Sentences count too, so that a run of blank documents cannot make a batch without bound.
        held = self.word_count + self._sentence_starts.length - 1
        full = np.flatnonzero(piece.closes & (held + piece.ends + np.arange(len(piece.ends)) >= words))
        return int(full[0]) + 1 if len(full) else None

    def add(self, piece: IdBlock) -> None:
        if piece.tags is not None and self._tagged is not False:
            self._fill_in_tags()
            self._add_tags(piece.tags)
        self._document_starts.extend(np.flatnonzero(piece.closes) + self._sentence_starts.length)
        self._sentence_starts.extend(piece.ends + self._ids.length)
        self._ids.extend(piece.ids)

    def finish(
        self, keys: Sequence[Key], pipeline: Pipeline | None, report: dict[str, object]
    ) -> EncodedCorpus:
        count = self.document_count
        tag_keys: Sequence[Key]
        if self._tag_starts.length > 1:
            self._fill_in_tags()
            tag_keys, tag_ids, tag_starts = self._tags.keys, self._tag_ids.finish(), self._tag_starts.finish()
        elif self._tagged:
            tag_keys, tag_starts = range(count), np.arange(count + 1)
            tag_ids = np.arange(count, dtype=np.int32)
        else:
            tag_keys, tag_ids, tag_starts = [], np.empty(0, np.int32), np.zeros(count + 1, np.int64)
        return EncodedCorpus(
            ids=self._ids.finish(),
            sentence_starts=self._sentence_starts.finish(),
            document_starts=self._document_starts.finish(),
            keys=keys,
            tag_keys=tag_keys,
            tag_ids=tag_ids,
            tag_starts=tag_starts,
            pipeline=pipeline,
            report=report,
        )

    def _add_tags(self, tags: list[Sequence[Key]]) -> None:
        self._tag_starts.extend(np.cumsum([len(own) for own in tags], dtype=np.int64) + self._tag_ids.length)
        self._tag_ids.extend(self._tags.number(list(itertools.chain.from_iterable(tags)), clean=True))

    def _fill_in_tags(self) -> None:
        if untagged := range(self._tag_starts.length - 1, self.document_count):
            self._add_tags([(number,) if self._tagged else () for number in untagged])


class Encoder:
    """Encodes sources against fixed keys. One encoder serves any number of calls and threads.

    `respell` turns some tokens into the keys that they stand for.
    """

    def __init__(
        self,
        known: Sequence[Key],
        pipeline: Pipeline | None = None,
        respell: Callable[[list[Key]], Sequence[Key]] | None = None,
    ) -> None:
        self._known, self._pipeline, self._respell = known, pipeline, respell
        self._ids = dict(zip(known, itertools.count()))

    def batches(
        self, source: object, words: int = 1_000_000, pipeline: Pipeline | None = None
    ) -> Iterator[EncodedCorpus]:
        """Whole documents, about `words` words at a time, with their tags where the source has any.

        `pipeline` stands in for the encoder's.
        """
        if type(source) is list and len(source) == 1 and type(source[0]) is list and are_clean(source[0]):
            yield self._single(source[0])
            return
        plan = plan_reading(source, None, pipeline or self._pipeline)
        collector = Collector(plan.temp_dir, None)
        for piece in self._known_pieces(plan):
            while (sentences := collector.sentences_to_fill(piece, words)) is not None:
                last, piece = piece.split(sentences)
                collector.add(last)
                yield collector.finish(self._known, plan.pipeline, {})
                collector = Collector(plan.temp_dir, None)
            collector.add(piece)
        if collector.document_count:
            yield collector.finish(self._known, plan.pipeline, {})

    def _known_pieces(self, plan: ReadPlan) -> Iterator[IdBlock]:
        lexicon = plan.scanner.lexicon
        known_ids = PerKey(lexicon, np.int32, self._look_up)
        for piece in plan.pieces():
            ids, is_kept = piece.ids.copy(), piece.ids >= 0
            ids[is_kept] = known_ids.current()[piece.ids[is_kept]]
            yield piece._replace(ids=ids)
            lexicon.clear_if_full()

    def _look_up(self, tokens: list[Key]) -> np.ndarray:
        keys = self._respell(tokens) if self._respell else tokens
        return np.fromiter(map(self._ids.get, keys, itertools.repeat(-1)), np.int32, len(keys))

    def _single(self, tokens: list[Key]) -> EncodedCorpus:
        sentence_starts, document_starts = np.array([0, len(tokens)], np.int64), np.array([0, 1], np.int64)
        return EncodedCorpus.untagged(self._look_up(tokens), sentence_starts, document_starts, self._known)


def _learn_phrases(plan: ReadPlan, limit: VocabularyLimit | None) -> ReadPlan:
    """A plan with nothing left to learn. Learning encodes the corpus, and the new plan reads that."""
    while plan.unlearned:
        corpus, stage, later = _collect(plan, limit), plan.unlearned[0], plan.unlearned[1:]
        table = stage if isinstance(stage, PhraseTable) else stage._table_learned_from(corpus)
        scanner = Scanner(plan.scanner.tagged)
        plan = ReadPlan(Encoded(corpus), scanner, corpus.pipeline, (table,), later, plan.temp_dir)
    return plan


def _collect(plan: ReadPlan, limit: VocabularyLimit | None) -> EncodedCorpus:
    scanner, collector = plan.scanner, Collector(plan.temp_dir, plan.scanner.tagged)
    pruner = limit and Pruner(limit, scanner.lexicon, plan.temp_dir)
    due = time.monotonic() + _LOG_SECONDS
    for piece in plan.pieces():
        collector.add(piece)
        if pruner:
            pruner.count(piece.ids)
        if time.monotonic() > due:
            due = time.monotonic() + _LOG_SECONDS
            _logger.info("Read %s words so far.", f"{collector.word_count:,}")
    corpus = collector.finish(scanner.lexicon.keys, plan.pipeline, plan.report())
    if pruner and pruner.is_needed:
        corpus = pruner.prune(corpus)
    elif not corpus.counts.all():  # words that occur only inside phrases
        is_used = corpus.counts > 0
        remap_in_place(corpus.ids, np.cumsum(is_used) - 1)
        corpus = dataclasses.replace(corpus, keys=list(itertools.compress(corpus.keys, is_used)))
    if scanner.saw_text and not scanner.is_query:
        require_segmented(corpus, scanner.rules.tokenizer)
    return corpus
