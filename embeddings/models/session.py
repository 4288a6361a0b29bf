"""One call of train(): ties a model, its corpus and its options to a run."""

import contextlib
import hashlib
import logging
import time
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from embeddings._system import require_memory
from embeddings.corpus.encoded import EncodedCorpus
from embeddings.corpus.encoding import is_one_shot
from embeddings.errors import DivergenceError, EmbeddingsWarning, SettingError
from embeddings.models import saving
from embeddings.models.engines import open_engine, replica_count
from embeddings.models.options import UNSAVED_SCHEDULE, Options
from embeddings.models.settings import checked_settings
from embeddings.models.sources import AnyCorpus
from embeddings.models.validation import make_validation
from embeddings.models.weights import PRETRAINED, frozen_rows
from embeddings.storage.keys import pack_keys
from embeddings.storage.tensorfile import read_tensors, write_tensors
from embeddings.training import tables as memory
from embeddings.training.checkpoints import CheckpointFolder
from embeddings.training.engines import Engine
from embeddings.training.interrupts import Interrupts
from embeddings.training.jobs import Tally, derive_seed
from embeddings.training.recipe import Recipe
from embeddings.training.run import Run, RunSettings
from embeddings.training.schedule import Schedule
from embeddings.training.state import RunState
from embeddings.training.tables import WORDS, Tables

if TYPE_CHECKING:
    from embeddings.models.base import Model

logger = logging.getLogger(__name__)

_CHECKPOINT_SECONDS = 600.0
_BEST = "best."
# Settings that do not shape the result, and so may differ when a run is resumed.
_FREE_SETTINGS = ("workers", "comment", "batch_words", "compute_loss", "stall_timeout")


class Session:
    def __init__(
        self, model: "Model", options: Options, epochs: int, schedule: Schedule, callbacks: Sequence[Any]
    ) -> None:
        if options.schedule == UNSAVED_SCHEDULE:
            raise SettingError(
                "This model's schedule was a callable, which is not saved. Give schedule= again."
            )
        self._model, self._options, self._epochs, self._schedule = model, options, epochs, schedule
        self._callbacks, self.has_callbacks = callbacks, bool(callbacks)
        self._folder = None if options.checkpoint is None else CheckpointFolder(options.checkpoint)
        self._interrupts = Interrupts(on_terminate=self._folder is not None)
        self._state = RunState()
        self._engine: Engine | None = None
        self._corpus_epoch: int | None = None
        self._identity: dict[str, Any] = {}
        self._recipe: Recipe
        self.tables: Tables = {}

    @contextlib.contextmanager
    def claimed(self, source: Any) -> Iterator[None]:
        """Hold the checkpoint folder, so that a mistake in it or in the options shows before reading."""
        model, options = self._model, self._options
        if options.reread and is_one_shot(source):
            raise SettingError(
                "reread=True needs a corpus that can be read again, not an iterator or a pipe."
            )
        has_pretrained = options.pretrained is not None or len(model._pretrained_rows)
        if model._freeze.get(WORDS) == PRETRAINED and not has_pretrained:
            raise SettingError('freeze="pretrained" has no use without pretrained. Give it, or name words.')
        try:
            if self._folder is not None:
                self._folder.open(self._options.resume)
            yield
        finally:
            self._model._reader.forget_cluster()
            if self._folder is not None:
                self._folder.close()

    def train(self, source: Any, corpus: AnyCorpus, log_every: float, began: float) -> Tally:
        model, options = self._model, self._options
        self._source, self._corpus = source, corpus
        self._recipe = self._frozen_recipe()
        best = {} if self._folder is None else self._start_or_resume(self._folder)
        # Skipping a score by the clock would make the point at which a run stops differ between runs.
        clock_free = options.reproducible or (model.workers == 1 and options.patience is not None)
        validation = make_validation(model, options, clock_free)
        if validation is not None:
            validation = replace(validation, score=self._around_user_code(validation.score))
        self._require_memory()
        settings = RunSettings(
            epochs=self._epochs,
            seed=derive_seed(model.seed, model.train_count),
            schedule=self._schedule,
            validation=validation,
            checkpoint_every=(options.checkpoint_every or _CHECKPOINT_SECONDS) if self._folder else None,
            stall_timeout=options.stall_timeout,
            progress=options.progress,
            log_every=log_every,
        )
        if not self._state.finished:
            with self._interrupts, self._padded_tables():
                self._state.setup_seconds += time.monotonic() - began
                model.running_training_loss = self._state.tally.loss
                try:
                    Run(self, settings, self._state, best, self._interrupts).execute()
                except DivergenceError as error:
                    model._refuse(f"This model cannot be used. {error}")
                    raise
            self._finish()
        return self._state.tally

    def engine(self, state: RunState) -> Engine:
        if self._options.reread and self._corpus_epoch != state.epoch and state.epoch < self._epochs:
            self._read_anew(state)
        if self._engine is None:
            self._engine = open_engine(
                self._model, self._options, self._recipe, self.tables, self._corpus, state
            )
        return self._engine

    def notify(self, event: str) -> None:
        for callback in self._callbacks:
            if hasattr(callback, event):
                self._around_user_code(getattr(callback, event), self._model)()

    def record(self, entry: dict[str, Any]) -> None:
        model = self._model
        model.history.append({"run": model.train_count + 1, **entry})
        model.running_training_loss = self._state.tally.loss
        model.min_alpha_yet_reached = entry["rate"]

    def write_checkpoint(self, state: RunState, best: Tables) -> None:
        assert self._folder is not None
        self._model._compose()
        metadata, tensors = saving.to_tensors(self._model)
        metadata["run"] = {"identity": self._identity, "state": state.to_data()}
        if state.finished:
            metadata["counters"] |= self._finished_counters()
        tensors |= {_BEST + name: table for name, table in best.items()}
        write_tensors(self._folder.model_path, self._model._KIND, metadata, tensors)

    def _frozen_recipe(self) -> Recipe:
        model = self._model
        recipe, weights = model._recipe(), model._weights()
        for name, shape in recipe.shapes.items():
            weights.conformed(name, shape)
        frozen = frozen_rows(weights, model._freeze, model._pretrained_rows)
        if recipe.window == 0:
            frozen[WORDS] = True  # they take no part, so they need no padding and no replicas
        if all(frozen.get(name) is True for name in recipe.shapes):
            raise SettingError("Every table is frozen, so nothing would be learned. Freeze less.")
        return replace(recipe, frozen=frozen)

    def _start_or_resume(self, folder: CheckpointFolder) -> Tables:
        """Take the model's learning from the checkpoint if there is one. Returns the best tables so far."""
        self._identity = self._describe()
        if self._options.resume and folder.model_path.exists():
            _, metadata, tensors = read_tensors(folder.model_path)
            run = folder.run_of(metadata)
            calls = "the number of earlier train() calls"
            if not (run["state"]["finished"] and run["identity"][calls] < self._identity[calls]):
                folder.check_same(run["identity"], self._identity)
                saving.restore_learning(self._model, metadata, tensors)
                self._state, self._recipe = RunState.from_data(run["state"]), self._frozen_recipe()
                logger.info("Resuming from %s, after %d whole epochs.", folder.folder, self._state.epoch)
                return {name.removeprefix(_BEST): tensors[name] for name in tensors if name.startswith(_BEST)}
        elif self._options.resume:
            logger.info("%s has no checkpoint yet, so the run starts from the beginning.", folder.folder)
        if is_one_shot(self._source) and isinstance(self._corpus, EncodedCorpus):
            folder.keep_corpus(self._corpus)
        else:
            folder.drop_corpus()
        return {}

    def _describe(self) -> dict[str, Any]:
        """All that has to be the same for a checkpoint to belong to this run."""
        model, options = self._model, self._options
        identity = {"the model": model._KIND} | checked_settings(model) | model._subword_settings()
        identity |= options.to_data() | {
            "epochs": self._epochs,
            "alpha": self._schedule.alpha,
            "min_alpha": self._schedule.min_alpha,
            "replicas": options.replicas if options.client else replica_count(model, options),
            "rounds": options.rounds,
            "training on a cluster": options.client is not None,
            "validation": options.validation is not None,
            "validate_every": options.validate_every,
            "patience": options.patience,
            "tolerance": options.tolerance,
            "the number of earlier train() calls": model.train_count,
        }
        if not options.reread:  # fresh walks differ by design
            identity["corpus"] = self._corpus.fingerprint
            identity["vocabulary"] = _digest(pack_keys("keys", model.wv.index_to_key))
            identity["set of frozen rows"] = _digest(self._recipe.frozen)
        return {name: value for name, value in identity.items() if name not in _FREE_SETTINGS}

    def _require_memory(self) -> None:
        recipe, replicas = self._recipe, replica_count(self._model, self._options) or 1
        trained = [shape for name, shape in recipe.shapes.items() if recipe.frozen.get(name) is not True]
        size = sum(4 * rows * memory.padded_size(width) for rows, width in trained)
        copies = (replicas if replicas > 1 else 0) + (self._options.patience is not None)
        mend = "Lower replicas or vector_size, or do without reproducible or patience."
        require_memory(copies * size, f"{copies} more copies of the tables", mend)

    @contextlib.contextmanager
    def _padded_tables(self) -> Iterator[None]:
        weights, frozen = self._model._weights(), self._recipe.frozen
        try:
            for name, shape in self._recipe.shapes.items():
                weights[name] = weights.conformed(name, shape)
                if frozen.get(name) is True:
                    weights[name] = np.require(weights[name], np.float32, ["C", "A", "W"])
                else:
                    memory.relay(weights, name, padded=True)
                self.tables[name] = weights[name]
            yield
        finally:
            self._close_engine()
            moved = [name for name, table in self.tables.items() if weights[name] is table]
            self.tables.clear()
            for name in moved:
                if frozen.get(name) is not True:
                    memory.relay(weights, name, padded=False)
            self._model._compose()

    def _around_user_code(self, function: Any, *arguments: Any) -> Any:
        """The user's code sees up-to-date vectors, and any table that it replaces is taken over."""

        def call() -> Any:
            self._model._compose()
            result = function(*arguments)
            weights = self._model._weights()
            for name, table in self.tables.items():
                if weights[name] is not table:
                    table[:] = weights.conformed(name, table.shape)
                    weights[name] = table
            return result

        return call

    def _read_anew(self, state: RunState) -> None:
        if self._corpus_epoch is not None:
            self._close_engine()
            with self._interrupts.allowed():
                self._corpus = self._model._read_known(self._source, self._options)
        self._corpus_epoch = state.epoch
        if state.epoch_corpus not in (None, self._corpus.fingerprint):
            state.restart_epoch()  # resumed within an epoch whose documents are gone
        state.epoch_corpus = self._corpus.fingerprint

    def _close_engine(self) -> None:
        if self._engine is not None:
            self._engine.close()
            self._engine = None

    def _finished_counters(self) -> dict[str, Any]:
        model, state = self._model, self._state
        return {
            "train_count": model.train_count + 1,
            "total_train_time": model.total_train_time + state.training_seconds,
            "running_training_loss": state.tally.loss,
        }

    def _finish(self) -> None:
        vars(self._model).update(self._finished_counters())
        if not self._state.tally.examples:
            message = (
                f"Nothing was learned: of {self._state.tally.words:,} words read, too few were known and "
                "kept to make an example. On a tiny corpus set sample=0; for new words call "
                "build_vocab(update=True)."
            )
            warnings.warn(message, EmbeddingsWarning, stacklevel=5)


def _digest(arrays: dict[str, Any]) -> str:
    digest = hashlib.sha256()
    for name in sorted(arrays):
        digest.update(name.encode() + np.asarray(arrays[name]).tobytes())
    return digest.hexdigest()
