"""From any source to an encoded corpus, in one pass: plan how to tokenize it, scan it, collect the ids."""

import dataclasses
import itertools
import json
import logging
import time
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from embeddings._checks import whole_number
from embeddings._messages import advice, warn
from embeddings._types import Key, PathLike
from embeddings.corpus.arrays import Spool, remap_in_place
from embeddings.corpus.encoded import EncodedCorpus
from embeddings.corpus.lexicon import IdBlock, Lexicon, PerKey
from embeddings.corpus.pruning import Pruner
from embeddings.corpus.reading import Input, Readable, Source
from embeddings.corpus.scanner import Scanner
from embeddings.corpus.sources.files import Files, Saved, WholeFiles
from embeddings.corpus.sources.memory import Encoded, TokenLists
from embeddings.corpus.sources.table_rows import Frame
from embeddings.corpus.truncation import RULE_KEEP, TrimRule
from embeddings.errors import InputError, SettingError
from embeddings.text import Pipeline, UnicodeWords, Whitespace
from embeddings.text.joining import PhraseTable
from embeddings.text.pipeline import (
    are_clean,
    have_same_steps,
    phrase_tables,
    rules_of,
    settled_like,
    with_tokenizer,
)
from embeddings.text.steps import Function
from embeddings.text.tokenizers import (
    IDEOGRAPH,
    IDEOGRAPHS_IN_A_WORD,
    THAI_LIKE_LETTER,
    THAI_LIKE_LETTERS_IN_A_WORD,
    UNSPACED_LETTER,
    may_be_unspaced,
)

_Protection = Callable[[Key, int], bool] | None  # whether a key with this count escapes pruning

_logger = logging.getLogger(__name__)
_LOG_SECONDS = 10
_QUOTED_SHARE = 0.1  # of a corpus's characters, up to which text in another script counts as quotation


def encode(
    source: Any,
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
    if max_vocab_size is not None:
        max_vocab_size = whole_number("max_vocab_size", max_vocab_size, 1)
    plan = _first_plan(input_of(source), tagged, pipeline, grows_vocabulary)
    plan.temp_dir = plan.temp_dir or temp_dir
    is_protected = _protection(frozenset(keep), trim_rule)
    plan = _learn_phrases(plan, max_vocab_size, is_protected)
    if known is not None:
        collector = Collector(plan.temp_dir, tagged)
        for piece in Encoder(known)._known_pieces(plan):
            collector.add(piece)
        return collector.finish(known, plan.pipeline, _report(plan))
    if isinstance(plan.source, Encoded) and not plan.tables:
        saved = plan.source.corpus
        has_tags = len(saved.tag_keys) > 0 or not tagged
        if has_tags and len(saved.keys) <= (max_vocab_size or len(saved.keys)):
            return saved
    return collect(plan, max_vocab_size, is_protected)


def input_of(given: Any) -> Input:
    if isinstance(given, Input):
        return given
    # A user's subclass that iterates in its own way is read by iterating.
    if isinstance(given, Readable) and type(given).__iter__ is Readable.__iter__:
        return given._as_input()
    return Input(Encoded(given) if isinstance(given, EncodedCorpus) else TokenLists(given))


def source_stamp(given: Any) -> Hashable | None:
    """Equal for two corpora only when they surely give the same tokens. None where that cannot be told."""
    taken = input_of(given)
    stamp, (_, pipeline, phrases, on_empty, _) = taken.source.stamp(), taken.settings
    if not stamp or not taken.settings.is_raw:
        return stamp or None
    if pipeline and any(isinstance(step, Function) for step in pipeline.steps):
        return None
    stages = tuple(
        (frozenset(stage.scores), stage.connector_words, stage.delimiter)
        if isinstance(stage, PhraseTable)
        else stage._settings()
        for stage in (*phrase_tables(pipeline), *phrases)
    )
    return stamp, pipeline and json.dumps(_without_phrases(pipeline, None).to_data()), stages, on_empty


def is_one_shot(given: Any) -> bool:
    return given._is_one_shot if isinstance(given, Readable) else input_of(given).source.is_one_shot


def is_log(given: Any) -> bool:
    """Whether each document is a group of rows, by `group_by`. A saved corpus remembers that."""
    source = input_of(given).source
    if isinstance(source, Saved):
        return "is_log" in EncodedCorpus.saved_report(source.files[0].source)
    if isinstance(source, Encoded):
        return "is_log" in source.corpus.report
    return isinstance(source, Files | Frame) and bool(source.columns.group_by)


def files_of(corpus: Any) -> list[Any]:
    """The paths, URLs and open files that a Corpus reads."""
    source = input_of(corpus).source
    return [file.source for file in source.files] if isinstance(source, Files) else []


@dataclasses.dataclass
class ReadPlan:
    """How a source is tokenized, settled between what it asks for and what a model has stored."""

    source: Source
    scanner: Scanner
    steps: Pipeline | None  # without the phrases in `tables`; None for tokens that are taken as given
    tables: tuple[PhraseTable, ...] = ()  # phrases to join as the source is read
    learners: tuple[Any, ...] = ()  # phrases that need the whole corpus first, and any that follow them
    temp_dir: PathLike | None = None
    steps_are_assumed: bool = False  # nobody named them, so they do not touch a column of token lists

    def pieces(self) -> Iterator[IdBlock]:
        pieces = self.source.pieces(self.scanner)
        for table in self.tables:
            from embeddings.corpus.phrase_stages import join_known  # loads the compiler

            pieces = join_known(pieces, self.scanner.lexicon, table)
        return pieces

    @property
    def pipeline(self) -> Pipeline | None:
        """What made the tokens, once they are read."""
        steps = None if self.steps_are_assumed and not self.scanner.saw_text else self.steps
        steps = steps and settled_like(steps, Pipeline([self.scanner.rules.tokenizer]))
        return (steps or Pipeline([Whitespace()])).then(*self.tables) if self.tables else steps


def plan_reading(given: Any, tagged: bool | None, stored: Pipeline | None = None) -> ReadPlan:
    """A plan that is ready to give pieces. If there are phrases to learn, this reads the corpus."""
    return _learn_phrases(_first_plan(input_of(given), tagged, stored, False), None, None)


def _first_plan(taken: Input, tagged: bool | None, stored: Pipeline | None, grows: bool) -> ReadPlan:
    source = taken.source.load() if isinstance(taken.source, Saved) else taken.source
    settings = taken.settings
    phrases, models = settings.phrases, phrase_tables(stored)
    if isinstance(source, Encoded):
        own = source.corpus.pipeline
        if stored and own:
            joined = phrase_tables(own)
            has_same_phrases = joined == models[: len(joined)] or (models and phrases)
            if not (has_same_phrases and _is_spelled_alike(source.corpus, own, stored)):
                raise _mismatch(
                    own, stored, "Give the raw text instead, or save it with the model's pipeline."
                )
            phrases = models[len(joined) :] if models else phrases
        plan = ReadPlan(source, Scanner(tagged), own)
    elif not settings.is_raw:
        return ReadPlan(source, Scanner(tagged), None)
    else:
        named = settings.pipeline or stored
        chosen, phrases = named or Pipeline(), (*phrase_tables(settings.pipeline), *phrases)
        if stored and have_same_steps(chosen, stored) and _may_stand_in(models, phrases):
            chosen, phrases = settled_like(chosen, stored), models
        elif stored and (grows or phrases or chosen.steps != (Whitespace(),)):  # else, as token lists are
            mend = advice(
                "Name no pipeline or phrases in the corpus.", "Give no flags for tokens or phrases."
            )
            raise _mismatch(chosen, stored, mend)
        steps, is_query = _without_phrases(chosen, settings.on_empty), bool(stored) and not grows
        if is_query:  # each text is read alike, whatever comes with it
            steps = settled_like(steps, Pipeline([UnicodeWords("words")]))
        scanner = Scanner(tagged, rules_of(steps), refine_lists=named is not None, is_query=is_query)
        plan = ReadPlan(source, scanner, steps, steps_are_assumed=named is None)
    if grows and any(stage not in (*phrases, *models) for stage in settings.phrases):
        mend = advice(
            "To add new ones, first set model.pipeline = model.pipeline.then(Phrases(corpus)), with a corpus "
            "that names no phrases. To keep the model's, name none.",
            "Leave out --phrases, or train a new model.",
        )
        warn(
            "The corpus asks for phrases of its own, and an update joins only those that the model has. "
            + mend
        )
    ready = next((n for n, stage in enumerate(phrases) if not isinstance(stage, PhraseTable)), len(phrases))
    plan.tables, plan.learners, plan.temp_dir = phrases[:ready], phrases[ready:], settings.temp_dir
    return plan


def _without_phrases(pipeline: Pipeline, on_empty: str | None) -> Pipeline:
    return Pipeline(pipeline.steps, on_empty=on_empty or pipeline.on_empty)


def _may_stand_in(models: tuple[PhraseTable, ...], own: tuple[Any, ...]) -> bool:
    """A model's phrases stand in for those that a corpus would learn, since its vocabulary holds them."""
    pairs = zip(own, models, strict=False)
    agree = all(not isinstance(stage, PhraseTable) or stage == table for stage, table in pairs)
    return agree and len(own) <= len(models)


def _is_spelled_alike(corpus: EncodedCorpus, own: Pipeline, stored: Pipeline) -> bool:
    """The rule for unspaced scripts makes no difference to a corpus that at most quotes them."""
    if have_same_steps(own, stored):
        return True
    if type(rules_of(own).tokenizer) is not UnicodeWords:
        return False
    is_alike_otherwise = have_same_steps(with_tokenizer(own, UnicodeWords()), stored)
    return is_alike_otherwise and not _is_more_than_quoted(corpus, _unspaced_counts(corpus), UNSPACED_LETTER)


def _mismatch(own: Pipeline, stored: Pipeline, mend: str) -> SettingError:
    return SettingError(
        f"The corpus is tokenized differently from the model, so their words would not match. It has {own!r} "
        f"and its own phrases, and the model keeps its pipeline, {stored!r}. {mend}"
    )


def _learn_phrases(plan: ReadPlan, max_vocab_size: int | None, is_protected: _Protection) -> ReadPlan:
    """A plan with nothing left to learn. Learning encodes the corpus, and the new plan reads that."""
    while plan.learners:
        corpus, (stage, *later) = collect(plan, max_vocab_size, is_protected), plan.learners
        table = stage if isinstance(stage, PhraseTable) else stage._table_learned_from(corpus)
        scanner = Scanner(plan.scanner.tagged)
        plan = ReadPlan(Encoded(corpus), scanner, corpus.pipeline, (table,), tuple(later), plan.temp_dir)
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

    def finish(self, keys: Sequence[Key], pipeline: Pipeline | None, report: dict[str, Any]) -> EncodedCorpus:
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

    def _add_tags(self, tags: list[Sequence[Any]]) -> None:
        self._tag_starts.extend(np.cumsum([len(own) for own in tags], dtype=np.int64) + self._tag_ids.length)
        self._tag_ids.extend(self._tags.number(list(itertools.chain.from_iterable(tags)), clean=True))

    def _fill_in_tags(self) -> None:
        if untagged := range(self._tag_starts.length - 1, self.document_count):
            self._add_tags([(number,) if self._tagged else () for number in untagged])


def collect(
    plan: ReadPlan, max_vocab_size: int | None = None, is_protected: _Protection = None
) -> EncodedCorpus:
    lexicon, collector = plan.scanner.lexicon, Collector(plan.temp_dir, plan.scanner.tagged)
    pruner = Pruner(max_vocab_size, is_protected, plan.temp_dir) if max_vocab_size else None
    due = time.monotonic() + _LOG_SECONDS
    for piece in plan.pieces():
        collector.add(piece)
        if time.monotonic() > due:
            due = time.monotonic() + _LOG_SECONDS
            _logger.info("Read %s words so far.", f"{collector.word_count:,}")
        if pruner:
            pruner.count(piece.ids, len(lexicon.keys))
            if lexicon.is_full:
                pruner.spill(lexicon.keys)
                lexicon.clear()
    corpus = collector.finish(lexicon.keys, plan.pipeline, _report(plan))
    if pruner and (pruner.has_spilled or len(lexicon.keys) > pruner.size):
        pruner.spill(lexicon.keys)
        lexicon.clear()
        keys, cut = pruner.finish(corpus.ids)
        corpus = dataclasses.replace(corpus, keys=keys)
        if cut["words"]:
            if earlier := corpus.report.get("pruned"):  # before phrases were joined, or the corpus was saved
                cut["words"] += earlier["words"]
                cut["largest_count"] = max(cut["largest_count"], earlier["largest_count"])
            corpus.report["pruned"] = cut
            _logger.info(
                "max_vocab_size={max_vocab_size:,} cut {words:,} words and {tokens:,} tokens. No word that "
                "was cut occurs over {largest_count:,} times; the other counts are exact.".format(**cut)
            )
    elif not corpus.counts.all():  # words that occur only inside phrases
        is_used = corpus.counts > 0
        remap_in_place(corpus.ids, np.cumsum(is_used) - 1)
        corpus = dataclasses.replace(corpus, keys=list(itertools.compress(corpus.keys, is_used)))
    _require_segmented(corpus, plan.scanner)
    return corpus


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
        self, source: Any, words: int = 1_000_000, pipeline: Pipeline | None = None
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
        return EncodedCorpus(
            ids=self._look_up(tokens),
            sentence_starts=np.array([0, len(tokens)], np.int64),
            document_starts=np.array([0, 1], np.int64),
            keys=self._known,
            tag_keys=[],
            tag_ids=np.empty(0, np.int32),
            tag_starts=np.zeros(2, np.int64),
            pipeline=None,
        )


def _protection(keep: frozenset[Key], trim_rule: TrimRule | None) -> _Protection:
    def is_protected(key: Key, count: int) -> bool:
        return key in keep or (trim_rule is not None and trim_rule(key, count, count + 1) == RULE_KEEP)

    return is_protected if keep or trim_rule else None


def _report(plan: ReadPlan) -> dict[str, Any]:
    if isinstance(plan.source, Encoded):
        return dict(plan.source.corpus.report)
    emptied = {step: count for step, count in sorted(plan.scanner.emptied.items()) if count}
    report: dict[str, Any] = {"emptied": emptied, "skipped_rows": plan.scanner.skipped_rows}
    if is_log(Input(plan.source)):
        report["is_log"] = True
    if isinstance(plan.source, WholeFiles) and (folder := plan.source.folder_name()):
        report["folder"] = folder
    return report


def _require_segmented(corpus: EncodedCorpus, scanner: Scanner) -> None:
    """Runs that were kept whole must be words. Whole clauses would each occur once, and teach nothing."""
    tokenizer = scanner.rules.tokenizer
    if scanner.is_query or type(tokenizer) is not UnicodeWords or tokenizer.unspaced == "annex29":
        return
    scripts = [("Thai, Lao, Khmer or Myanmar", THAI_LIKE_LETTER, THAI_LIKE_LETTERS_IN_A_WORD)]
    if tokenizer.unspaced == "words":
        scripts.append(("Chinese or Japanese, unlike what came before it,", IDEOGRAPH, IDEOGRAPHS_IN_A_WORD))
    counts = _unspaced_counts(corpus) if scanner.saw_text else {}
    for name, letter, longest in scripts:
        if _is_more_than_quoted(corpus, counts, letter, beyond=longest):
            segmenter = advice("pipeline=Pipeline([Segmenter(function)])", "--segmenter MODULE:FUNCTION")
            raise InputError(
                f"Much of the corpus is {name} without spaces between its words. Give a segmenter that finds "
                f"them: {segmenter}. If spaces do divide the words, give pretokenized=True."
            )


def _unspaced_counts(corpus: EncodedCorpus) -> dict[str, int]:
    """Of the keys that may hold letters of an unspaced script."""
    return {
        key: int(corpus.counts[id])
        for id, key in enumerate(corpus.keys)
        if type(key) is str and not key.isascii() and may_be_unspaced(key)
    }


def _is_more_than_quoted(corpus: EncodedCorpus, counts: dict[str, int], letter: Any, beyond: int = 0) -> bool:
    """Whether these letters, less `beyond` for each token that has any, are much of all characters."""
    letters = sum(
        count * (found - beyond) for key, count in counts.items() if (found := len(letter.findall(key)))
    )
    if letters <= _QUOTED_SHARE * corpus.word_count:  # there are no fewer characters than tokens
        return False
    lengths = np.fromiter(map(len, map(str, corpus.keys)), np.int64, len(corpus.keys))
    return bool(letters > _QUOTED_SHARE * (corpus.counts @ lengths))
