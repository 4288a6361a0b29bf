"""Building and growing a model's vocabulary and tables. Each change is drafted aside, and then committed."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from embeddings._checks import warn
from embeddings._system import format_bytes, require_memory
from embeddings._types import Key
from embeddings.corpus.vocabulary import TrimRule, Vocabulary, select_vocabulary
from embeddings.corpus.waiting import WaitingWords
from embeddings.errors import StateError
from embeddings.models.settings import Options, Settings
from embeddings.models.sources import AnyCorpus
from embeddings.models.state import ModelState
from embeddings.text import Pipeline
from embeddings.training import tables as memory
from embeddings.training.recipe import subsampling
from embeddings.training.tables import NGRAM_TABLE, TableSpec
from embeddings.training.tree import build_tree, graft
from embeddings.vectors import access
from embeddings.vectors.keyed import KeyedVectors
from embeddings.vectors.subwords import FastTextKeyedVectors, ngram_rows, note_seed

logger = logging.getLogger(__name__)

_BYTES_PER_KEY = 200  # the string, its places in a list and a dict, and the sampler's tables


class Counted(NamedTuple):
    keys: Sequence[Key]
    counts: np.ndarray


def count(
    state: ModelState, settings: Settings, source: Any, pipeline: Pipeline | None, trim_rule: TrimRule | None
) -> AnyCorpus:
    options = state.options
    return state.corpora.read(
        source,
        options,
        state.kind.has_tags or bool(options.label_sample),
        state.architecture(settings),
        pipeline=pipeline,
        max_vocab_size=settings.max_vocab_size,
        keep=options.keep_words,
        trim_rule=trim_rule,
        grows_vocabulary=True,
    )


def report_cut(
    state: ModelState, settings: Settings, counted: Counted, update: bool, trim_rule: TrimRule | None
) -> dict[str, int]:
    """What a vocabulary would keep of these counts, in gensim's terms."""
    kept = select_vocabulary(
        *counted,
        min_count=settings.min_count,
        max_final_vocab=settings.max_final_vocab,
        trim_rule=trim_rule,
        keep=state.options.keep_words,
        sort=False,
        allow_empty=True,
        earlier=_waited(state, settings, counted, update),
    ).counts
    chances = subsampling(kept, settings.sample)
    return {
        "drop_unique": len(counted.keys) - len(kept),
        "retain_total": int(kept.sum()),
        "downsample_unique": int((chances < 1).sum()),
        "downsample_total": int(chances @ kept),
        "num_retained_words": len(kept),
    }


def _waited(state: ModelState, settings: Settings, counted: Counted, update: bool) -> np.ndarray | int:
    """How often each of these words came in earlier corpora without entering."""
    return state.waiting.counts_of(counted.keys) if update and settings.max_waiting_words else 0


class Growth:
    """One change of vocabulary. Making it checks all that can be checked before any input is read."""

    def __init__(
        self, state: ModelState, settings: Settings, update: bool, trim_rule: TrimRule | None = None
    ) -> None:
        if update and not len(state.wv):
            raise StateError("update=True adds to a vocabulary, and the model has none yet. Leave it out.")
        self._state, self._settings, self._update, self._trim_rule = state, settings, update, trim_rule
        self._warm_start = warm_starter(state, settings, state.options)
        self.chosen: dict[str, Any] = {}  # settings that followed from the new vocabulary

    def from_source(self, source: Any, keep_raw: bool) -> AnyCorpus:
        pipeline = self._state.pipeline if self._update else None
        corpus = count(self._state, self._settings, source, pipeline, self._trim_rule)
        self.from_counts(
            Counted(corpus.keys, corpus.counts),
            corpus,
            pipeline=pipeline or corpus.pipeline,
            corpus_count=corpus.document_count,
            corpus_total_words=corpus.word_count,
            raw_vocab=dict(zip(corpus.keys, corpus.counts.tolist(), strict=True)) if keep_raw else {},
        )
        return corpus

    def from_counts(self, counted: Counted, corpus: AnyCorpus | None, **attributes: Any) -> None:
        """`corpus` gives the tags. The state takes `attributes` along with its new words."""
        state, settings, (keys, counts) = self._state, self._settings, counted
        earlier = _waited(state, settings, counted, self._update)
        chosen = select_vocabulary(
            keys,
            counts,
            min_count=settings.min_count,
            max_final_vocab=settings.max_final_vocab,
            trim_rule=self._trim_rule,
            keep=state.options.keep_words,
            sort=bool(settings.sorted_vocab),
            total_words=attributes.get("corpus_total_words", int(counts.sum())),
            allow_empty=self._update,
            earlier=earlier,
        )
        words, counted = Counted(chosen.keys, chosen.counts), Counted(keys, counts + earlier)
        if self._update:
            words = _extended(state.wv, state.counts(), chosen.keys, counted)
        tags = self._tags_after(corpus) if state.kind.has_tags else None
        projected = self._require_room(words, tags)
        if state.train_count and not self._update:
            warn("build_vocab() starts this trained model afresh. To add words, give update=True.")
        report = (corpus.report if corpus else {}) | chosen.report | {"projected_bytes": projected}
        waiting = WaitingWords()
        if settings.max_waiting_words:
            waiting = self._waiting_after(counted, chosen, settings.max_waiting_words)
            report["waiting_words"] = waiting.size
        self._commit(
            words,
            tags,
            waiting=waiting,
            effective_min_count=chosen.effective_min_count,
            vocabulary_report=report,
            **attributes,
        )

    def from_model(self, other: ModelState) -> None:
        words = Counted(other.wv.index_to_key, other.counts())
        tags = Counted(other.dv.index_to_key, _tag_counts(other.dv)) if self._state.kind.has_tags else None
        self._require_room(words, tags)
        taken = ("pipeline", "corpus_count", "corpus_total_words", "effective_min_count")
        attributes = {name: getattr(other, name) for name in taken}
        most = self._settings.max_waiting_words
        attributes["waiting"] = (
            other.waiting.after([], np.zeros(0, np.int64), most) if most else WaitingWords()
        )
        self._commit(words, tags, vocabulary_report=dict(other.vocabulary_report), **attributes)

    def _waiting_after(self, counted: Counted, chosen: Vocabulary, most: int) -> WaitingWords:
        """A word that is frequent enough, and that `trim_rule` discards, has nothing to wait for."""
        before = self._state.waiting if self._update else WaitingWords()
        known, admitted = self._state.wv.key_to_index if self._update else {}, set(chosen.keys)
        waits = np.array([key not in known and key not in admitted for key in counted.keys], bool)
        waits &= counted.counts < chosen.effective_min_count
        return before.after(counted.keys, counted.counts * waits, most)

    def _tags_after(self, corpus: AnyCorpus | None) -> Counted:
        """New integer tags come in ascending order, before new strings; old tags keep their rows."""
        old = self._state.dv if self._update else KeyedVectors(0)
        found = Counted(corpus.tag_keys, corpus.tag_counts) if corpus else Counted([], np.zeros(0, np.int64))
        numbers = sorted(tag for tag in found.keys if not isinstance(tag, str))
        return _extended(
            old, _tag_counts(old), [*numbers, *(t for t in found.keys if isinstance(t, str))], found
        )

    def _require_room(self, words: Counted, tags: Counted | None) -> int:
        """Returns the model's size in bytes."""
        architecture, count = self._state.architecture(self._settings), len(words.keys)
        shapes = architecture.shapes(count, len(tags.keys) if tags else 0)
        projected = count * _BYTES_PER_KEY + sum(4 * rows * size for rows, size in shapes.values())
        logger.info("The model will take %s of memory.", format_bytes(projected))
        mend = "Lower vector_size, or keep fewer words with min_count or max_final_vocab."
        require_memory(projected, f"A model of {count:,} words by {architecture.size:,} dimensions", mend)
        return projected

    def _commit(self, words: Counted, tags: Counted | None, **attributes: Any) -> None:
        self.chosen = {} if self._update else self._state.kind.choose(self._settings, words.counts)
        draft, settings = self._state.snapshot(), replace(self._settings, **self.chosen)
        first_new = len(draft.wv) if self._update else 0
        if not self._update:
            draft.forget_learning()
        vars(draft).update(attributes, origin=None)
        architecture = draft.architecture(settings)
        shapes = architecture.shapes(len(words.keys), len(tags.keys) if tags else 0)
        for spec in architecture.tables:
            _grow_table(draft, spec, shapes[spec.name], settings.seed, architecture.spread, keep=self._update)
        set_keys = access.extend_keys if self._update else access.set_keys
        set_keys(draft.wv, *words)
        draft.wv.vector_size = settings.vector_size
        if tags is not None:
            set_keys(draft.dv, *tags)
        if settings.hs:
            draft.tree = build_tree(words.counts) if draft.tree is None else graft(draft.tree, words.counts)
        draft.compose()
        if self._warm_start:
            self._warm_start(draft, first_new)
        self._state.commit(draft)


def estimate_memory(state: ModelState, settings: Settings, words: int) -> dict[str, int]:
    architecture, report = state.architecture(settings), {"vocab": words * _BYTES_PER_KEY}
    shapes = architecture.shapes(words, state.tag_count)
    report |= {spec.report: 4 * shapes[spec.name][0] * shapes[spec.name][1] for spec in architecture.tables}
    if state.kind.has_tags:
        report["doctag_lookup"] = state.tag_count * _BYTES_PER_KEY
    if isinstance(state.wv, FastTextKeyedVectors) and architecture.buckets:
        report["buckets_word"] = sum(array.nbytes for array in ngram_rows(state.wv))
    return report


def warm_starter(
    state: ModelState, settings: Settings, options: Options
) -> Callable[[ModelState, int], None] | None:
    """Opens the pretrained vectors, if any. The result copies them into a state, from a given row on."""
    if options.pretrained is None:
        return None
    from embeddings.models.pretrained import open_pretrained, warm_start

    return partial(warm_start, open_pretrained(state, settings, options.pretrained))


def _extended(old: KeyedVectors, counts: np.ndarray, admitted: Sequence[Key], found: Counted) -> Counted:
    """The old keys, and then those of `admitted` that are new, with the counts of `found` added."""
    rows = old.key_to_index
    new = {key: row for row, key in enumerate((key for key in admitted if key not in rows), len(old))}
    places = np.fromiter((rows.get(key, new.get(key, -1)) for key in found.keys), np.int64, len(found.keys))
    counts = np.pad(counts, (0, len(new)))
    counts[places[places >= 0]] += found.counts[places >= 0]
    return Counted([*old.index_to_key, *new] if new else old.index_to_key, counts)


def _tag_counts(tags: KeyedVectors) -> np.ndarray:
    return np.zeros(len(tags), np.int64) + tags.expandos.get("count", 0)


def _with_room(draft: ModelState, name: str, old: np.ndarray, rows: int) -> np.ndarray:
    """`old` and then zeros. A table that grows gets room for more, which takes no memory until it is used."""
    handed_out, room = draft.reserves.get(name, (None, old))
    if handed_out is old and len(room) >= rows:
        room[len(old) : rows] = 0  # a change that failed may have written here
    else:
        room = memory.zeros(rows + len(old) // 4, old.shape[1])
        room[: len(old)] = old
    draft.reserves = {other: pair for other, pair in draft.reserves.items() if other != name}
    if len(room) == rows:
        return room
    draft.reserves[name] = (table := room[:rows]), room
    return table


def _grow_table(
    draft: ModelState, spec: TableSpec, shape: tuple[int, int], seed: int, spread: float | None, keep: bool
) -> None:
    owner, (rows, size) = draft.owner(spec), shape
    old = np.zeros((0, size), np.float32)
    if keep and hasattr(owner, spec.attribute):
        old = draft.table(
            spec, (rows if spec.rows == "places" else min(rows, len(getattr(owner, spec.attribute))), size)
        )
        if len(old) == rows:
            return
    table = _with_room(draft, spec.name, old, rows)
    spec.start(table[len(old) :], len(old), seed, spread)
    setattr(owner, spec.attribute, table)
    if spec is NGRAM_TABLE and not len(old):
        note_seed(owner, seed)
    if len(locks := getattr(owner, f"{spec.attribute}_lockf", ())) == len(old) > 1:  # new rows may learn
        setattr(owner, f"{spec.attribute}_lockf", np.pad(locks, (0, rows - len(old)), constant_values=1))
