"""One call of train(): ties a model's state, its corpus and its options to a run."""

import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from embeddings._messages import advice, setting, warn
from embeddings._system import require_memory
from embeddings.corpus.encoded import EncodedCorpus
from embeddings.corpus.inputs import AnySource, files_of, is_one_shot
from embeddings.errors import DivergenceError, InputError, NothingLearnedWarning, SettingError, StateError
from embeddings.models import tags
from embeddings.models.callbacks import bound_callbacks
from embeddings.models.resuming import Checkpoints
from embeddings.models.setting_types import PRETRAINED, Freeze
from embeddings.models.settings import UNSAVED_SCHEDULE, Call
from embeddings.models.state import EARLIER, ModelState, state_of
from embeddings.models.training_input import AnyCorpus, no_pipeline, would_assume_pipeline
from embeddings.training import tables as memory
from embeddings.training.checkpoints import CheckpointFolder
from embeddings.training.cluster.engine import ClusterEngine, ClusterSettings
from embeddings.training.engines import Engine, SharedTables
from embeddings.training.history import HistoryRecord
from embeddings.training.interrupts import Interrupts, tidy_after
from embeddings.training.jobs import Counters, derive_seed
from embeddings.training.recipe import Recipe, Uses, for_update
from embeddings.training.replicas import Replicas
from embeddings.training.run import Run, RunSettings, RunState
from embeddings.training.schedule import Validation
from embeddings.training.tables import DOCUMENTS, WORDS, Tables
from embeddings.vectors.keyed import KeyedVectors
from embeddings.vectors.storage import storage_of

_WORDS_FOR_A_ROW = 100  # trained, in several times the time that deriving one word's vector takes
_CHECKPOINT_SECONDS = 600.0
_ROWS_FOR_A_WORD = 10  # in a table with more for each word trained, it pays to note the rows that are used
LOG_SECONDS = 10.0
_Result = TypeVar("_Result")


class Session:
    """Making one checks all that can be checked before any input is read."""

    def __init__(
        self,
        model: object,
        source: AnySource,
        call: Call,
        freeze: Freeze,
        callbacks: Iterable[object],
        log_every: float = LOG_SECONDS,
    ) -> None:
        self._began, state, options = time.monotonic(), state_of(model), call.options
        if options.schedule == UNSAVED_SCHEDULE:
            raise SettingError(
                f"This model's schedule was a callable, which is not saved. Give {setting('schedule', ...)} "
                "again."
            )
        for name in freeze.keys() - {spec.frozen_as for spec in state.architecture(call.settings).tables}:
            raise SettingError(
                f"{setting('freeze', name)} names a table that this model does not have. Leave it out."
            )
        if freeze.get(WORDS) == PRETRAINED and options.pretrained is None and not len(state.pretrained_rows):
            raise SettingError(
                f"{setting('freeze', PRETRAINED)} has no use without {setting('pretrained', ...)}. Give it, "
                "or name words."
            )
        if options.reread and is_one_shot(source):
            raise SettingError(
                f"{setting('reread', True)} needs a corpus that can be read again. "
                "An iterator or a pipe can be read only once."
            )
        self._measure = options.validation
        if callable(self._measure):
            self._measure = partial(self._measure, model)
        elif self._measure is not None:
            from embeddings.models.validation import open_validation

            self._measure = open_validation(self._measure)
        self.call = call  # replaced where reading lets a new vocabulary choose settings
        self._state, self._source, self._options, self._freeze = state, source, options, freeze
        self._callbacks = bound_callbacks(list(callbacks or ()) or state.deferred.get("callbacks", []), model)
        self._log_every = log_every
        self._folder = None if options.checkpoint is None else CheckpointFolder(options.checkpoint)
        self._interrupts = Interrupts(on_terminate=self._folder is not None)
        self._run = RunState()
        self._engine: Engine | None = None
        self._corpus_epoch: int | None = None
        self._readings: list[str] = []  # fingerprints, where each epoch reads anew
        self._recipe: Recipe
        self.has_begun = False  # to change the tables
        self.has_callbacks = any(self._callbacks.values())
        self.tables: Tables = {}
        self.touched: Tables = {}

    def train(self, read: Callable[[], AnyCorpus]) -> Counters:
        """`read` gives the corpus, once the checkpoint folder is claimed."""
        self._state.freeze = self._freeze
        tidy_after(lambda: self._train(read), self._close)
        return self._run.counters

    def read_known(self, recall: bool = True) -> AnyCorpus:
        """Read the corpus for the vocabulary that the model has."""
        state, source, settings = self._state, self._source, self.call.settings
        if recall and (corpus := state.corpora.recall(source, self._options)):
            return corpus
        # With a cap on the words counted, the vocabulary says which are worth an id.
        known = state.wv.index_to_key if settings.max_vocab_size else None
        corpus = state.corpora.read(
            source,
            self._options,
            state.architecture(settings),
            pipeline=state.pipeline,
            known=known,
            workers=settings.workers,
        )
        if would_assume_pipeline(state.wv, source, corpus):
            from embeddings.vectors.matching import key_style

            if not key_style(state.wv.index_to_key).is_plain:
                raise no_pipeline()
        return corpus

    # What a run asks of its trainee.

    def engine(self, state: RunState) -> Engine:
        is_new_epoch = self._corpus_epoch != state.epoch and state.epoch < self.call.settings.epochs
        if self._options.reread and is_new_epoch:
            self._read_anew()
        if self._engine is None:
            self._engine = self._open_engine()
            self.has_begun = True
        return self._engine

    def notify(self, event: str) -> None:
        for callback in self._callbacks[event]:
            self._call_users(callback)

    def after_last_merge(self) -> None:
        """It moves every row, so vectors that the model had before this run are left as they are."""
        if not self._state.train_count and self._options.pretrained is None:
            self._recipe.after_last_merge(self.tables, self._run.counters)

    def after_last_epoch(self) -> None:
        state, is_first = self._state, not self._state.train_count
        for vectors in state.vectors().values():
            vectors.expandos = {name: values for name, values in vectors.expandos.items() if name != EARLIER}
        for spec in self._recipe.architecture.tables:
            if is_first and spec.name == DOCUMENTS:
                frozen = self._recipe.frozen.get(DOCUMENTS, False)
                spec.clear_unmoved(self.tables[DOCUMENTS], self.call.settings.seed, frozen)
        if self._recipe.architecture.trains_words:
            if self._run.counters.examples:
                storage_of(state.wv).mark_untrained(None)
            elif is_first and not len(state.pretrained_rows):
                storage_of(state.wv).mark_untrained(
                    "These word vectors are random: training found no example to learn from."
                )

    def record(self, entry: HistoryRecord) -> None:
        state = self._state
        state.history.append({"run": state.train_count + 1, **entry})
        state.running_training_loss, state.min_alpha_yet_reached = self._run.counters.loss, entry["rate"]

    def write_checkpoint(self, state: RunState, best: Tables) -> None:
        is_steady = len(self._readings) > 1 and len(set(self._readings)) == 1
        self._checkpoints.write(state, best, self._finished_counters(), is_steady)

    def _train(self, read: Callable[[], AnyCorpus]) -> None:
        if self._folder is not None:
            self._folder.open(self._options.resume, [self._options.pretrained, *files_of(self._source)])
        self._corpus = read()
        state, settings, options = self._state, self.call.settings, self._options
        self._recipe = self._frozen_recipe()
        best = {} if self._folder is None else self._start_or_resume(self._folder)
        run_settings = RunSettings(
            epochs=settings.epochs,
            seed=derive_seed(settings.seed, state.train_count),
            schedule=self.call.schedule,
            validation=None if options.validation is None else self._validation(),
            checkpoint_every=(options.checkpoint_every or _CHECKPOINT_SECONDS) if self._folder else None,
            stall_timeout=options.stall_timeout,
            progress=options.progress,
            log_every=self._log_every,
        )
        if self._run.finished:
            return
        self._take_tables()
        with self._interrupts:
            self._run.setup_seconds += time.monotonic() - self._began
            state.running_training_loss = self._run.counters.loss
            try:
                Run(self, run_settings, self._run, best, self._interrupts).execute()
            except DivergenceError as error:
                state.refuse(f"This model cannot be used. {error}")
                raise
            vars(state).update(self._finished_counters(), origin=None)
        if not self._run.counters.examples:
            fix = "Give more texts, which differ."
            if state.kind.takes("sample"):
                fix = f"On a tiny corpus set {setting('sample', 0)}"
                fix += advice("; for new words call build_vocab(update=True).", ".")
            warn(
                f"Nothing was learned: of {self._run.counters.words:,} words read, too few were known and "
                f"kept to make an example. {fix}",
                NothingLearnedWarning,
            )
        elif state.train_count == 1:
            state.after_first_run(settings)

    def _close(self) -> None:
        self._interrupts.restore()
        self._close_engine()
        if self.tables:
            self._state.compose()
            if self._run.finished and self._run.counters.words >= _WORDS_FOR_A_ROW * len(self._state.wv):
                _ = self._state.wv.vectors  # the run dwarfs this, and a word is then looked up faster
            self.tables = {}
        self._state.corpora.forget_cluster()
        if self._folder is not None:
            self._folder.close()

    def _frozen_recipe(self) -> Recipe:
        recipe = self._state.recipe(self.call.settings)
        architecture = recipe.architecture
        tables, frozen = self._state.tables(architecture), self._state.frozen_rows(architecture)
        if not architecture.trains_words:
            frozen[WORDS] = True  # they take no part, so they need no replicas
        if all(frozen.get(name) is True for name in tables):
            raise SettingError(
                "Every table is frozen, so nothing would be learned. Freeze less, such as only some words."
            )
        outputs = [spec.name for spec in architecture.tables if spec.is_output]
        if outputs and all(frozen.get(name) is True and memory.is_zero(tables[name]) for name in outputs):
            raise SettingError(
                "The outputs are frozen at zero, so nothing would be learned. "
                + advice("Train them first, or give", "Give")
                + f" {setting('pretrained', ...)} a whole model with negative sampling, whose output rows "
                "are then taken."
            )
        return recipe.sharing(frozen=frozen) if frozen else recipe

    def _start_or_resume(self, folder: CheckpointFolder) -> Tables:
        """Returns the best tables so far."""
        self._checkpoints = Checkpoints(folder, self._state, self._recipe, self._corpus, self.call)
        if self._options.resume and (resumed := self._checkpoints.resume()):
            self._run, best = resumed
            self._recipe = self._frozen_recipe()
            return best
        self._checkpoints.start()
        if is_one_shot(self._source) and isinstance(self._corpus, EncodedCorpus):
            from embeddings.corpus.last_item_holdout import whole_of

            folder.keep_corpus(whole_of(self._corpus))
        else:
            folder.drop_corpus(files_of(self._source))
        return {}

    def _validation(self) -> Validation:
        from embeddings.models.validation import make_validation

        validation = make_validation(self._state, self.call, self._measure, self._corpus)
        return replace(validation, score=lambda: self._call_users(validation.score))

    def _take_tables(self) -> None:
        """They are trained where they lie. Only one that kernels cannot write to is copied."""
        state, recipe, replicas = self._state, self._recipe, self.call.local_replicas or 1
        tables = state.tables(recipe.architecture)
        if copies := (replicas + 1 if replicas > 1 else 0) + (self._options.patience is not None):
            size = sum(
                4 * table.size for name, table in tables.items() if recipe.frozen.get(name) is not True
            )
            mend = (
                f"Lower {setting('replicas', ...)} or {setting('vector_size')}, "
                f"or do without {setting('reproducible', ...)} or {setting('patience', ...)}."
            )
            require_memory(copies * size, f"{copies} more copies of the tables", mend)
        for spec in recipe.architecture.tables:
            self.tables[spec.name] = memory.for_kernels(tables[spec.name], writing=True)
            state.hold(spec, self.tables[spec.name])
        state.compose(moving=True)

    def _open_engine(self) -> Engine:
        state, corpus, recipe, tables = self._state, self._corpus, self._recipe, self.tables
        settings, options, timeout = self.call.settings, self._options, self._options.stall_timeout
        rows = state.corpora.rows_of(state.wv, corpus.keys)
        _check_words(state, corpus, rows)
        tag_rows, tag_chances = tags.tag_rows(state, corpus), tags.tag_chances(corpus, options)
        if EARLIER in state.wv.expandos:
            words = _uses(state.wv, rows, corpus.counts)
            documents = _uses(state.dv, tag_rows, corpus.tag_counts) if state.kind.has_tags else None
            recipe = for_update(recipe, words, documents, state.pretrained_rows, self.call.is_rate_given)

        if options.client is not None:
            bins = options.replicas or self._run.bins
            cluster = ClusterSettings(
                options.client,
                bins,
                options.rounds,
                settings.epochs,
                self.call.schedule.alpha,
                options.validate_every,
                options.reproducible,
                timeout,
            )
            engine = ClusterEngine(
                cluster, recipe, tables, corpus, rows, tag_rows, tag_chances, state.check_sentences
            )
            self._run.bins = engine.bins
            return engine

        assert isinstance(corpus, EncodedCorpus)
        workload = recipe.workload(corpus, rows, tag_rows, tag_chances)
        state.check_sentences(workload.longest_sentence)
        if (replicas := self.call.local_replicas or 1) > 1:
            return Replicas(
                workload, tables, settings.workers, timeout, replicas, options.rounds, settings.epochs
            )
        if not (self.has_callbacks or options.reread):  # the user's code could edit any row
            least = _ROWS_FOR_A_WORD * corpus.word_count * settings.epochs
            self.touched = {
                name: np.zeros(len(table), np.uint8) for name, table in tables.items() if len(table) > least
            }
        return SharedTables(
            workload, tables, 1 if options.reproducible else settings.workers, timeout, self.touched
        )

    def _call_users(self, function: Callable[[], _Result]) -> _Result:
        """The user's code sees up-to-date vectors, and any table that it replaces is taken over."""
        state = self._state
        state.compose()
        result = function()
        if storage_of(state.wv).was_sorted:
            raise StateError("The words cannot be sorted while they are trained. Sort them afterwards.")
        state.follow_vectors()
        for spec in self._recipe.architecture.tables:
            if state.held(spec) is not (table := self.tables[spec.name]):
                table[:] = state.table(spec, table.shape)
                state.hold(spec, table)
        state.compose(moving=True)
        return result

    def _read_anew(self) -> None:
        run = self._run
        if self._corpus_epoch is not None:
            self._close_engine()
            with self._interrupts.allowed():
                corpus = self.read_known(recall=False)
                self._corpus = tags.numbered_as_known(self._state, corpus, self.call.settings, self._options)
        self._corpus_epoch = run.epoch
        if run.epoch_corpus not in (None, self._corpus.fingerprint):
            run.restart_epoch()  # resumed within an epoch whose documents are gone
        run.epoch_corpus = self._corpus.fingerprint
        self._readings.append(run.epoch_corpus)

    def _close_engine(self) -> None:
        if self._engine is not None:
            self._engine.close()
            self._engine = None

    def _finished_counters(self) -> dict[str, object]:
        return {
            "train_count": self._state.train_count + 1,
            "total_train_time": self._state.total_train_time + self._run.training_seconds,
            "running_training_loss": self._run.counters.loss,
        }


def _uses(vectors: KeyedVectors, rows: np.ndarray, counts: np.ndarray) -> Uses:
    return Uses(vectors.expandos[EARLIER], np.bincount(rows + 1, counts, len(vectors) + 1)[1:])


def _check_words(state: ModelState, corpus: AnyCorpus, rows: np.ndarray) -> None:
    if not corpus.word_count:
        raise InputError(
            f"The corpus has no words ({corpus.document_count:,} documents). "
            + advice(
                "If it is an iterator, it may have been used up: give a fresh one.",
                "Check the input, and the flags that drop tokens.",
            )
        )
    if not corpus.counts[rows >= 0].any() and not state.train_count:
        raise InputError(
            f"None of the corpus's {corpus.word_count:,} words is in the vocabulary, so nothing would be "
            "learned. Build the vocabulary from this corpus."
        )
