"""From any source to an encoded corpus, in one pass."""

import dataclasses
import itertools
import logging
import time
from collections.abc import Callable, Collection, Iterator, Sequence

import numpy as np

from embeddings._checks import whole_number
from embeddings._messages import advice, warn
from embeddings._system import usable_cores
from embeddings._types import Key, PathLike
from embeddings.corpus.arrays import Spool, remap_in_place
from embeddings.corpus.encoded import EncodedCorpus
from embeddings.corpus.inputs import Stage, TextSettings, input_of
from embeddings.corpus.lexicon import IdBlock, Lexicon, PerKey
from embeddings.corpus.pruning import Pruner, VocabularyLimit
from embeddings.corpus.scanner import Scanner, Source
from embeddings.corpus.sources.files import Saved
from embeddings.corpus.sources.memory import Encoded
from embeddings.corpus.truncation import TrimRule
from embeddings.corpus.unspaced import is_spelled_alike, require_segmented
from embeddings.errors import SettingError
from embeddings.text import Pipeline, UnicodeWords, Whitespace
from embeddings.text.joining import PhraseTable
from embeddings.text.pipeline import are_clean, have_same_steps, phrase_tables, rules_of, settled_like

_logger = logging.getLogger(__name__)
_LOG_SECONDS = 10


@dataclasses.dataclass
class ReadPlan:
    source: Source
    scanner: Scanner
    steps: Pipeline | None = None  # without the phrases below; None for tokens that are taken as given
    tables: tuple[PhraseTable, ...] = ()  # phrases to join as the source is read
    temp_dir: PathLike | None = None
    steps_are_assumed: bool = False  # nobody named them, so they do not touch a column of token lists

    def pieces(self) -> Iterator[IdBlock]:
        pieces = self.source.pieces(self.scanner)
        for table in self.tables:
            from embeddings.corpus.phrases.stages import join_known  # loads the compiler

            pieces = join_known(pieces, self.scanner.lexicon, table)
        return pieces

    @property
    def pipeline(self) -> Pipeline | None:
        """What made the tokens, once they are read."""
        steps = None if self.steps_are_assumed and not self.scanner.saw_text else self.steps
        steps = steps and settled_like(steps, Pipeline([self.scanner.rules.tokenizer]))
        return (steps or Pipeline([Whitespace()])).then(*self.tables) if self.tables else steps

    def report(self) -> dict[str, object]:
        """What was emptied and skipped, once all is read. An encoded source keeps the figures that it has."""
        emptied = {step: count for step, count in sorted(self.scanner.emptied.items()) if count}
        marks = {"marked_labels": True} if self.scanner.saw_marked_labels else {}
        return {"emptied": emptied, "skipped_rows": self.scanner.skipped_rows} | marks | self.source.facts()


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
    workers: int | None = 1,
) -> EncodedCorpus:
    """Read a source once. The user's own code runs only on the calling thread.

    `workers` is the number of threads that scan text, or None for one on each core.
    `tagged` is True to give every document tags, and None to keep those that the source has.
    `pipeline` is a model's, for a Corpus that names none. With `known`, those are the keys and any other
    token is -1. `max_vocab_size` keeps the most frequent keys, and those of `keep` and `trim_rule`.
    `grows_vocabulary` says that the words are to be added to the model's.
    """
    limit = None
    if max_vocab_size is not None:
        limit = VocabularyLimit(whole_number("max_vocab_size", max_vocab_size, 1), frozenset(keep), trim_rule)
    plan = plan_reading(
        source, tagged, pipeline, grows_vocabulary, limit, temp_dir, workers or usable_cores()
    )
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


def plan_reading(
    given: object,
    tagged: bool | None,
    stored: Pipeline | None = None,
    grows: bool = False,
    limit: VocabularyLimit | None = None,
    temp_dir: PathLike | None = None,
    workers: int = 1,
) -> ReadPlan:
    """Settles what a source asks for with a model's `stored` pipeline, to whose words it adds if it `grows`.

    Phrases that have yet to be learned need the whole corpus. It is then encoded, and the plan reads that.
    """
    taken = input_of(given)
    source = taken.source.load() if isinstance(taken.source, Saved) else taken.source
    settings = taken.settings
    if isinstance(source, Encoded):
        plan = ReadPlan(source, Scanner(tagged), source.corpus.pipeline)
        stages = _stages_for_encoded(source, settings.phrases, stored)
    elif settings.is_raw:
        chosen, stages = _steps_for_raw(settings, stored, grows)
        steps = Pipeline(chosen.steps, on_empty=settings.on_empty or chosen.on_empty)
        if is_query := bool(stored) and not grows:  # each text is read alike, whatever comes with it
            steps = settled_like(steps, Pipeline([UnicodeWords("words")]))
        is_named = bool(settings.pipeline or stored)
        scanner = Scanner(tagged, rules_of(steps), refine_lists=is_named, is_query=is_query)
        plan = ReadPlan(source, scanner, steps, steps_are_assumed=not is_named)
    else:
        plan, stages = ReadPlan(source, Scanner(tagged)), ()
    if grows and any(stage not in (*stages, *phrase_tables(stored)) for stage in settings.phrases):
        fix = advice(
            "To add new ones, first set model.pipeline = model.pipeline.then(Phrases(corpus)), with a corpus "
            "that names no phrases. To keep the model's, name none.",
            "Leave out --phrases, or train a new model.",
        )
        warn(f"The corpus asks for phrases of its own, and an update joins only the model's. {fix}")
    plan.temp_dir, plan.scanner.workers = settings.temp_dir or temp_dir, workers
    for stage in stages:
        if not isinstance(stage, PhraseTable):
            corpus = _collect(plan, limit)
            plan = ReadPlan(Encoded(corpus), Scanner(tagged), corpus.pipeline, temp_dir=plan.temp_dir)
            stage = stage._table_learned_from(corpus)
        plan.tables += (stage,)
    return plan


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
        arrays = self._ids.finish(), self._sentence_starts.finish(), self._document_starts.finish()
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
        return EncodedCorpus(*arrays, keys, tag_keys, tag_ids, tag_starts, pipeline, report)

    def _add_tags(self, tags: list[Sequence[Key]]) -> None:
        self._tag_starts.extend(np.cumsum([len(own) for own in tags], dtype=np.int64) + self._tag_ids.length)
        self._tag_ids.extend(self._tags.number(list(itertools.chain.from_iterable(tags))))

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
            starts = np.array([0, len(source[0])], np.int64), np.array([0, 1], np.int64)  # for infer_vector
            yield EncodedCorpus.untagged(self._look_up(source[0]), *starts, self._known)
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
    elif not corpus.count_with(scanner.workers).all():  # words that occur only inside phrases
        is_used = corpus.counts > 0
        remap_in_place(corpus.ids, np.cumsum(is_used) - 1)
        corpus = dataclasses.replace(corpus, keys=list(itertools.compress(corpus.keys, is_used)))
    if scanner.saw_text and not scanner.is_query:
        require_segmented(corpus, scanner.rules.tokenizer)
    return corpus


def _stages_for_encoded(
    source: Encoded, asked: tuple[Stage, ...], stored: Pipeline | None
) -> tuple[Stage, ...]:
    """The phrases that are still to be joined."""
    own = source.corpus.pipeline
    if not (stored and own):
        return asked
    joined, models = phrase_tables(own), phrase_tables(stored)
    has_same_phrases = joined == models[: len(joined)] or (models and asked)
    if not (has_same_phrases and is_spelled_alike(source.corpus, own, stored)):
        raise _mismatch(
            own, stored, bool(joined), "Give the raw text instead, or save it with the model's pipeline."
        )
    return models[len(joined) :] if models else asked


def _steps_for_raw(
    settings: TextSettings, stored: Pipeline | None, grows: bool
) -> tuple[Pipeline, tuple[Stage, ...]]:
    chosen = settings.pipeline or stored or Pipeline()
    asked, models = (*phrase_tables(settings.pipeline), *settings.phrases), phrase_tables(stored)
    if stored and have_same_steps(chosen, stored) and _may_stand_in(models, asked):
        return settled_like(chosen, stored), models
    # Text that is only split at whitespace may query any model, as token lists may.
    if stored and (grows or asked or chosen.steps != (Whitespace(),)):
        fix = advice("Name no pipeline or phrases in the corpus.", "Give no flags for tokens or phrases.")
        raise _mismatch(chosen, stored, bool(asked), fix)
    return chosen, asked


def _may_stand_in(models: tuple[PhraseTable, ...], own: tuple[Stage, ...]) -> bool:
    """A model's phrases stand in for those that a corpus would learn, since its vocabulary holds them."""
    pairs = zip(own, models, strict=False)
    agree = all(not isinstance(stage, PhraseTable) or stage == table for stage, table in pairs)
    return agree and len(own) <= len(models)


def _mismatch(own: Pipeline, stored: Pipeline, has_phrases: bool, fix: str) -> SettingError:
    phrases = " and its own phrases" if has_phrases else ""
    return SettingError(
        f"The corpus is tokenized differently from the model, so their words would not match. It has "
        f"{own!r}{phrases}, and the model keeps its pipeline, {stored!r}. {fix}"
    )
