"""From any source to an encoded corpus, in one pass."""

import dataclasses
import itertools
import logging
import time
import warnings
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import regex

from embeddings._checks import whole_number
from embeddings.corpus.arrays import remap_in_place
from embeddings.corpus.collecting import Collector
from embeddings.corpus.encoded import EncodedCorpus
from embeddings.corpus.lexicon import PerKey, Piece
from embeddings.corpus.planning import Plan, plan_reading
from embeddings.corpus.pruning import Pruner
from embeddings.corpus.reading import Readable, Reading, is_readable
from embeddings.corpus.vocabulary import RULE_KEEP, TrimRule
from embeddings.errors import EmbeddingsWarning
from embeddings.storage.atomic import PathLike
from embeddings.storage.keys import Key
from embeddings.text import Pipeline, UnicodeWords
from embeddings.text.gate import are_clean
from embeddings.text.joining import PhraseTable

_Protection = Callable[[Key, int], bool] | None  # whether a key with this count escapes pruning

_logger = logging.getLogger(__name__)
_LOG_SECONDS = 10
_UNSPACED_LETTER = regex.compile(r"[\p{Han}\p{Hiragana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]\p{M}*")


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
) -> EncodedCorpus:
    """Read a source once, on the calling thread.

    `tagged` is True to give every document tags, and None to keep those that the source has.
    `pipeline` is a model's, for a Corpus that names none. With `known`, those are the keys and any other
    token is -1. `max_vocab_size` keeps the most frequent keys, and those of `keep` and `trim_rule`.
    """
    if max_vocab_size is not None:
        max_vocab_size = whole_number("max_vocab_size", max_vocab_size, 1)
    plan = plan_reading(source, tagged, pipeline)
    plan.temp_dir = plan.temp_dir or temp_dir
    is_protected = _protection(frozenset(keep), trim_rule)
    plan = learn_phrases(plan, max_vocab_size, is_protected)
    if known is not None:
        collector = Collector(plan.temp_dir, tagged)
        for piece in Encoder(known)._known_pieces(plan):
            collector.add(piece)
        return collector.finish(known, plan.pipeline, _report(plan))
    if isinstance(saved := plan.source, EncodedCorpus) and not plan.tables:
        has_tags = len(saved.tag_keys) > 0 or not tagged
        if has_tags and len(saved.keys) <= (max_vocab_size or len(saved.keys)):
            return saved
    return collect(plan, max_vocab_size, is_protected)


class Encoder:
    """Encodes sources against fixed keys. One encoder serves any number of calls and threads."""

    def __init__(self, known: Sequence[Key], pipeline: Pipeline | None = None) -> None:
        self._known, self._pipeline = known, pipeline
        self._ids = dict(zip(known, itertools.count()))

    def batches(self, source: Any, words: int = 1_000_000) -> Iterator[EncodedCorpus]:
        """Whole documents, about `words` words at a time, with their tags where the source has any."""
        if type(source) is list and len(source) == 1 and type(source[0]) is list and are_clean(source[0]):
            yield self._single(source[0])
            return
        plan = learn_phrases(plan_reading(source, None, self._pipeline))
        collector = Collector(plan.temp_dir, None)
        for piece in self._known_pieces(plan):
            while (sentences := _sentences_to_fill(piece, collector, words)) is not None:
                last, piece = piece.split(sentences)
                collector.add(last)
                yield collector.finish(self._known, plan.pipeline, {})
                collector = Collector(plan.temp_dir, None)
            collector.add(piece)
        if collector.document_count:
            yield collector.finish(self._known, plan.pipeline, {})

    def _known_pieces(self, plan: Plan) -> Iterator[Piece]:
        lexicon = plan.reading.lexicon
        known_ids = PerKey(lexicon, np.int32, self._look_up)
        for piece in plan.pieces():
            ids, is_kept = piece.ids.copy(), piece.ids >= 0
            ids[is_kept] = known_ids.current()[piece.ids[is_kept]]
            yield piece._replace(ids=ids)
            lexicon.clear_if_full()

    def _look_up(self, tokens: list[Key]) -> np.ndarray:
        return np.fromiter(map(self._ids.get, tokens, itertools.repeat(-1)), np.int32, len(tokens))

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


def source_stamp(source: Any) -> Hashable | None:
    """Equal for two sources only when they surely give the same tokens. None where that cannot be told."""
    if isinstance(source, EncodedCorpus):
        return source.fingerprint
    return source._stamp() if is_readable(source) else None


def is_one_shot(source: Any) -> bool:
    return source._is_one_shot if isinstance(source, Readable) else isinstance(source, Iterator)


def learn_phrases(plan: Plan, max_vocab_size: int | None = None, is_protected: _Protection = None) -> Plan:
    """A plan with nothing left to learn. Learning encodes the corpus, and the new plan reads that."""
    while plan.learners:
        corpus, (stage, *later) = collect(plan, max_vocab_size, is_protected), plan.learners
        table = stage if isinstance(stage, PhraseTable) else stage._table_learned_from(corpus)
        reading = Reading(None, plan.reading.tagged)
        plan = Plan(corpus, reading, corpus.pipeline, (table,), tuple(later), plan.temp_dir)
    return plan


def collect(plan: Plan, max_vocab_size: int | None = None, is_protected: _Protection = None) -> EncodedCorpus:
    lexicon, collector = plan.reading.lexicon, Collector(plan.temp_dir, plan.reading.tagged)
    pruner = Pruner(max_vocab_size, is_protected, plan.temp_dir) if max_vocab_size else None
    for piece in _with_progress(plan.pieces()):
        collector.add(piece)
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
    if plan.reading.saw_text and type(plan.reading.pipeline._tokenizer) is UnicodeWords:
        _warn_of_unspaced_scripts(corpus)
    return corpus


def _sentences_to_fill(piece: Piece, collector: Collector, words: int) -> int | None:
    # Sentences count too, so that a run of blank documents cannot make a batch without bound.
    sizes = collector.word_count + collector.sentence_count + piece.ends + np.arange(len(piece.ends))
    full = np.flatnonzero(piece.closes & (sizes >= words))
    return int(full[0]) + 1 if len(full) else None


def _protection(keep: frozenset[Key], trim_rule: TrimRule | None) -> _Protection:
    def is_protected(key: Key, count: int) -> bool:
        return key in keep or (trim_rule is not None and trim_rule(key, count, count + 1) == RULE_KEEP)

    return is_protected if keep or trim_rule else None


def _report(plan: Plan) -> dict[str, Any]:
    if isinstance(plan.source, EncodedCorpus):
        return dict(plan.source.report)
    emptied = {step: count for step, count in sorted(plan.reading.emptied.items()) if count}
    if emptied:
        _logger.info("Dropped tokens: %s.", ", ".join(f"{n:,} at {step}" for step, n in emptied.items()))
    return {"emptied": emptied, "skipped_rows": plan.reading.skipped_rows}


def _with_progress(pieces: Iterable[Piece]) -> Iterator[Piece]:
    words, due = 0, time.monotonic() + _LOG_SECONDS
    for piece in pieces:
        words += len(piece.ids)
        if time.monotonic() > due:
            due = time.monotonic() + _LOG_SECONDS
            _logger.info("Read %s words so far.", f"{words:,}")
        yield piece


def _warn_of_unspaced_scripts(corpus: EncodedCorpus) -> None:
    foreign = (
        id
        for id, key in enumerate(corpus.keys)
        if isinstance(key, str) and len(key) < 5 and not key.isascii()
    )
    letters = [id for id in foreign if _UNSPACED_LETTER.fullmatch(str(corpus.keys[id]))]
    if (share := corpus.counts[letters].sum() / max(1, corpus.word_count)) > 0.05:
        warnings.warn(
            f"{share:.0%} of the tokens are single characters of a script that is written without spaces, "
            "such as Chinese or Thai. For words, give a segmenter: Pipeline([Segmenter(function)]), or "
            "--segmenter MODULE:FUNCTION. If spaces divide the words already, pass pretokenized=True "
            "(--pretokenized).",
            EmbeddingsWarning,
            stacklevel=2,
        )
