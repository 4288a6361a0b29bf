"""Building and growing a model's vocabulary and tables. Each change is drafted aside, and then committed."""

import logging
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from embeddings._messages import setting
from embeddings._system import format_bytes, require_memory
from embeddings._types import Key
from embeddings.corpus.inputs import AnySource, input_of
from embeddings.corpus.pending_counts import PendingCounts
from embeddings.corpus.truncation import TrimRule, Vocabulary, select_vocabulary
from embeddings.errors import StateError
from embeddings.models.settings import Options, Settings
from embeddings.models.state import EARLIER, ModelState, NumberedCorpus, state_of
from embeddings.models.tags import note_folder, numbered_as_new, numbered_so_far
from embeddings.models.training_input import AnyCorpus, as_stored, no_pipeline, rows_of, would_assume_pipeline
from embeddings.text.pipeline import Pipeline, settled_like
from embeddings.training.recipe import Architecture
from embeddings.training.tables import DOCUMENTS, NGRAMS, TableSpec
from embeddings.vectors.keyed import KeyedVectors
from embeddings.vectors.storage import grown, storage_of

if TYPE_CHECKING:
    from embeddings.models.pretrained import Pretrained

logger = logging.getLogger(__name__)

BYTES_PER_KEY = 200  # the string, its places in a list and a dict, and the sampler's tables


class Counted(NamedTuple):
    keys: Sequence[Key]
    counts: np.ndarray


class Growth:
    """One change of a model's vocabulary. `options` and `settings` stand in for the model's own."""

    def __init__(
        self,
        model: object,
        update: bool,
        trim_rule: TrimRule | None,
        options: Options | None = None,
        **settings: object,
    ) -> None:
        self._model, self._state, self._update = model, state_of(model), update
        if update and not len(self._state.wv):
            raise StateError("update=True adds to a vocabulary, and the model has none yet. Leave it out.")
        self._settings, self._options = Settings.of(model, **settings), options or self._state.options
        self._trim_rule = trim_rule
        automatic = [name for name in self._settings.automatic if name not in settings]
        self._settings = self._settings.replaced(automatic=automatic)

    @cached_property
    def _pretrained(self) -> "Pretrained | None":
        if self._options.pretrained is None:
            return None
        from embeddings.models.pretrained import Pretrained  # most runs never need it

        return Pretrained(self._state, self._settings, self._options.pretrained)

    def count(self, source: AnySource, pipeline: Pipeline | None) -> AnyCorpus:
        return self._state.corpora.read(
            source,
            self._options,
            self._state.architecture(self._settings),
            pipeline=pipeline,
            max_vocab_size=self._settings.max_vocab_size,
            keep=self._options.keep_words,
            trim_rule=self._trim_rule,
            grows_vocabulary=True,
            workers=self._settings.workers,
        )

    def read(self, source: AnySource) -> AnyCorpus:
        """Raw text is read as the model's was, or else as the pretrained vectors' was, unless it says how."""
        state, asked = self._state, input_of(source).settings
        pipeline = state.pipeline if self._update else None
        if self._pretrained and not (self._update or asked.pipeline or asked.phrases):
            pipeline = self._pretrained.vectors.pipeline
        corpus = self.count(source, pipeline)
        if self._update and would_assume_pipeline(state.wv, source, corpus):
            raise no_pipeline()
        return corpus

    def cut(self, found: Counted, total_words: int, allow_empty: bool) -> tuple[Vocabulary, Counted]:
        """What is kept of these words, and all of them with their counts from earlier corpora added."""
        state, update = self._state, self._update
        so_far = int(state.counts().sum()) if update else 0
        if least := state.chosen_min_count(self._settings, so_far + total_words):
            self._settings = self._settings.replaced(min_count=least)
        settings = self._settings
        keys = as_stored(state.wv, found.keys) if update else found.keys
        earlier = state.pending.counts_of(found.keys) if update and settings.max_waiting_words else 0
        counted = Counted(keys, found.counts + earlier)
        chosen = select_vocabulary(
            keys,
            found.counts,
            min_count=self._least_to_enter(counted) if update else settings.min_count,
            max_final_vocab=None if update else settings.max_final_vocab,
            trim_rule=self._trim_rule,
            keep=self._options.keep_words,
            sort=bool(settings.sorted_vocab),
            total_words=total_words,
            allow_empty=allow_empty,
            earlier=earlier,
        )
        return chosen, counted

    def from_corpus(self, corpus: AnyCorpus, keep_raw: bool = False) -> None:
        self.from_counts(
            Counted(corpus.keys, corpus.counts),
            corpus,
            pipeline=settled_like(self._state.pipeline if self._update else None, corpus.pipeline),
            raw_vocab=dict(zip(corpus.keys, corpus.counts.tolist(), strict=True)) if keep_raw else {},
        )

    def from_counts(self, found: Counted, corpus: AnyCorpus | None, **attributes: Any) -> None:
        """`corpus` gives the tags. The state takes `attributes` along with its new words."""
        state, update = self._state, self._update
        if corpus is not None:
            attributes |= {"corpus_count": corpus.document_count, "corpus_total_words": corpus.word_count}
        chosen, counted = self.cut(
            found, attributes.get("corpus_total_words", int(found.counts.sum())), update
        )
        words, tags = Counted(chosen.keys, chosen.counts), None
        if update:
            words = _extended(state.wv, state.counts(), chosen.keys, counted)
        if state.kind.has_tags:
            tags, attributes["numbered"] = self._tags_after(corpus)
        report = (corpus.report if corpus else {}) | chosen.report
        pending = PendingCounts()
        if most := self._settings.max_waiting_words:
            pending = self._pending_after(counted, chosen, most)
            report["waiting_words"] = pending.size
        attributes.update(
            pending=pending, effective_min_count=chosen.effective_min_count, vocabulary_report=report
        )
        is_learned = state.train_count and not storage_of(state.wv).refusal
        self._commit(words, tags, corpus, attributes, afresh=not (update or is_learned))
        if not update:
            state.corpora.note_vocabulary(found.keys, chosen)

    def from_model(self, other: ModelState) -> None:
        words = Counted(other.wv.index_to_key, other.counts())
        tags = Counted(other.dv.index_to_key, _counts_of(other.dv)) if self._state.kind.has_tags else None
        taken = ("pipeline", "corpus_count", "corpus_total_words", "effective_min_count", "numbered")
        attributes = {name: getattr(other, name) for name in taken}
        most = self._settings.max_waiting_words
        pending = other.pending.after([], np.zeros(0, np.int64), most) if most else PendingCounts()
        attributes.update(pending=pending, vocabulary_report=dict(other.vocabulary_report))
        self._commit(words, tags, None, attributes, afresh=True)

    def _pending_after(self, counted: Counted, chosen: Vocabulary, most: int) -> PendingCounts:
        """A word that is frequent enough, and that `trim_rule` discards, has nothing to wait for."""
        before = self._state.pending if self._update else PendingCounts()
        known, admitted = self._state.wv.key_to_index if self._update else {}, set(chosen.keys)
        waits = np.array([key not in known and key not in admitted for key in counted.keys], bool)
        waits &= counted.counts < chosen.effective_min_count
        return before.after(counted.keys, counted.counts * waits, most)

    def _least_to_enter(self, counted: Counted) -> int:
        """A limit on the vocabulary counts the model's words too. The most frequent new ones go first."""
        settings, known = self._settings, self._state.wv.key_to_index
        if not (limit := min(filter(None, (settings.max_final_vocab, settings.max_vocab_size)), default=0)):
            return settings.min_count
        room = max(0, limit - len(known))
        new = np.sort(counted.counts[[key not in known for key in counted.keys]])
        if len(new) <= room or new[-room - 1] < settings.min_count:
            return settings.min_count
        logger.info("The limit of %s words leaves room for only %s new ones.", f"{limit:,}", f"{room:,}")
        return int(new[-room - 1]) + 1

    def _tags_after(self, corpus: AnyCorpus | None) -> tuple[Counted, list[NumberedCorpus]]:
        """New integer tags come in ascending order, before new strings; old tags keep their rows."""
        state = self._state
        old = state.dv if self._update else KeyedVectors(0)
        if corpus is None:
            return Counted(old.index_to_key, _counts_of(old)), numbered_so_far(state) if len(old) else []
        corpus, numbered = numbered_as_new(state, corpus, self._settings, self._options, not len(old))
        found = Counted(as_stored(old, corpus.tag_keys), corpus.tag_counts)
        numbers = sorted(tag for tag in found.keys if not isinstance(tag, str))
        admitted: list[Key] = [*numbers, *(tag for tag in found.keys if isinstance(tag, str))]
        return _extended(old, _counts_of(old), admitted, found), numbered

    def _commit(
        self,
        words: Counted,
        tags: Counted | None,
        corpus: AnyCorpus | None,
        attributes: dict[str, object],
        afresh: bool,
    ) -> None:
        state, update = self._state, self._update
        draft, first = state.snapshot(), len(state.wv) if update else 0
        if afresh:
            draft.forget_learning()
        for name, value in (attributes | {"origin": None}).items():
            setattr(draft, name, value)
        chosen = (draft.chosen_for_update if update else draft.chosen_settings)(self._settings, words.counts)
        settings = self._settings.replaced(**chosen)
        architecture = draft.architecture(settings)
        shapes = architecture.shapes(len(words.keys), len(tags.keys) if tags else 0)
        projected = _require_room(architecture, shapes, len(words.keys))
        draft.vocabulary_report = draft.vocabulary_report | {"projected_bytes": projected}
        for spec in architecture.tables:
            _grow_table(draft, spec, shapes[spec.name], settings.seed, keep=update)
        for vectors, counted in zip(draft.vectors().values(), (words, tags), strict=False):
            assert counted is not None
            if update and draft.train_count:
                vectors.expandos = {EARLIER: np.maximum(_counts_of(vectors), 1)} | vectors.expandos
            elif not update:
                vectors.expandos = {name: each for name, each in vectors.expandos.items() if name != EARLIER}
            storage = storage_of(vectors)
            (storage.extend_keys if update else storage.set_keys)(*counted)
        if tags and corpus:
            note_folder(draft.dv, corpus, len(state.dv) if update else 0)
        draft.wv.vector_size = settings.vector_size
        draft.after_growth(settings, first, corpus)
        draft.compose()
        if self._pretrained:
            self._pretrained.start(draft, first)
        if afresh:
            draft.mark_random_words(architecture)
        elif not update:
            _keep_what_survives(state, draft, architecture)
        state.commit(draft)
        vars(self._model).update(chosen)


def _require_room(architecture: Architecture, shapes: Mapping[str, tuple[int, int]], words: int) -> int:
    """Returns the model's size in bytes."""
    projected = words * BYTES_PER_KEY + sum(4 * rows * size for rows, size in shapes.values())
    logger.info("The model will take %s of memory.", format_bytes(projected))
    mend = (
        f"Lower {setting('vector_size')}, or keep fewer words with {setting('min_count')} or "
        f"{setting('max_final_vocab')}."
    )
    require_memory(projected, f"A model of {words:,} words by {architecture.size:,} dimensions", mend)
    return projected


def _keep_what_survives(old: ModelState, draft: ModelState, architecture: Architecture) -> None:
    """In a new vocabulary, whatever the old one had too keeps its rows."""
    for spec in architecture.tables:
        former, table = old.held(spec), draft.held(spec)
        assert table is not None
        if former is None or former.shape[1:] != table.shape[1:]:
            continue
        if spec.rows == "tags" and draft.numbered and draft.numbered != old.numbered:
            continue  # other documents under the same numbers
        if spec.rows in ("words", "tags"):
            owner = "wv" if spec.rows == "words" else "dv"
            rows = rows_of(getattr(old, owner), getattr(draft, owner).index_to_key)
            is_kept = (rows >= 0) & (rows < len(former))
            table[is_kept] = former[rows[is_kept]]
        elif former.shape == table.shape and draft.means_the_same(spec, old):
            table[:] = former
    was_pretrained = np.isin(rows_of(old.wv, draft.wv.index_to_key), old.pretrained_rows)
    draft.pretrained_rows = np.flatnonzero(was_pretrained)
    draft.compose()


def _extended(old: KeyedVectors, counts: np.ndarray, admitted: Sequence[Key], found: Counted) -> Counted:
    """The old keys, and then those of `admitted` that are new, with the counts of `found` added."""
    rows = old.key_to_index
    new = {key: row for row, key in enumerate((key for key in admitted if key not in rows), len(old))}
    places = np.fromiter((rows.get(key, new.get(key, -1)) for key in found.keys), np.int64, len(found.keys))
    counts = np.pad(counts, (0, len(new)))
    np.add.at(counts, places[places >= 0], found.counts[places >= 0])
    return Counted([*old.index_to_key, *new] if new else old.index_to_key, counts)


def _counts_of(vectors: KeyedVectors) -> np.ndarray:
    return np.zeros(len(vectors), np.int64) + vectors.expandos.get("count", 0)


def _grow_table(draft: ModelState, spec: TableSpec, shape: tuple[int, int], seed: int, keep: bool) -> None:
    (rows, size), held = shape, draft.held(spec) if keep else None
    old = np.zeros((0, size), np.float32)
    if held is not None and len(held):
        old = draft.table(spec, (rows if isinstance(spec.rows, int) else min(rows, len(held)), size))
        if len(old) == rows:
            return
    draft.hold(spec, table := grown(old, rows, page_aligned=True))
    if not (spec.name == DOCUMENTS and len(old)):  # later documents start as inferred ones do, at zero
        spec.start(table[len(old) :], len(old), seed)
    if spec.name == NGRAMS:
        storage_of(draft.wv).note_seed(seed)
    if spec.owner is not None:
        owner, name = getattr(draft, spec.owner), f"{spec.attribute}_lockf"
        if len(locks := getattr(owner, name, ())) == len(old) > 1:  # new rows may learn
            setattr(owner, name, grown(np.asarray(locks), rows, fill=1))
