"""The loop of a run, on the caller's thread: epochs, accounting, history, validation and checkpoints."""

import contextlib
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from typing import Any, Protocol, Self, TypeVar

from embeddings._messages import warn
from embeddings._migrations import upgrade_run_state
from embeddings.errors import FileError, TrainingError
from embeddings.io.output import FileInUseError
from embeddings.training.engines import Engine
from embeddings.training.history import HistoryRecord
from embeddings.training.interrupts import Interrupts
from embeddings.training.jobs import Counters, derive_seed
from embeddings.training.progress import Progress
from embeddings.training.schedule import EarlyStopping, Schedule, Validation
from embeddings.training.tables import Tables, check_tables
from embeddings.training.workers import warn_if_blocked

_Result = TypeVar("_Result")


@dataclass
class RunState:
    """Where a run stands: all that a checkpoint needs beside the model. The fields are stored by name."""

    epoch: int = 0
    step: int = 0
    steps: int = 1  # in this epoch
    layout: str = ""  # of those steps; another release or another cluster may divide an epoch otherwise
    bins: int | None = None  # on a cluster; a resumed run keeps them, however many workers it has
    owed_events: list[str] = field(default_factory=lambda: ["on_epoch_begin"])  # for the callbacks
    epoch_counters: Counters = field(default_factory=Counters)
    earlier_counters: Counters = field(default_factory=Counters)  # of the epochs before
    epoch_corpus: str | None = None  # the fingerprint of what this epoch read, where each reads anew
    validations_passed: int = 0  # scored or skipped
    scores: list[float] = field(default_factory=list)
    epoch_score: float | None = None  # taken at this epoch's very end
    stopped_early: bool = False
    finished: bool = False
    setup_seconds: float = 0.0
    training_seconds: float = 0.0
    epoch_seconds: float = 0.0
    scoring_seconds: float = 0.0
    last_scoring_seconds: float = 0.0

    @property
    def counters(self) -> Counters:
        return self.earlier_counters + self.epoch_counters

    def restart_epoch(self) -> None:
        self.step, self.epoch_seconds, self.epoch_counters, self.epoch_score = 0, 0.0, Counters(), None

    def to_data(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        data = upgrade_run_state(data)
        for name in ("epoch_counters", "earlier_counters"):
            data[name] = Counters(**data[name])
        return cls(**data)


class Trainee(Protocol):
    """The model's side of a run."""

    tables: Tables
    touched: Tables  # where the run is small beside a table: a flag for each of its rows that was used
    has_callbacks: bool

    def engine(self, state: RunState) -> Engine:
        """The engine for the state's epoch: the same each time, unless the corpus is read anew."""

    def notify(self, event: str) -> None: ...

    def after_last_merge(self) -> None: ...

    def after_last_epoch(self) -> None: ...

    def record(self, entry: HistoryRecord) -> None: ...

    def write_checkpoint(self, state: RunState, best: Tables) -> None: ...


@dataclass(frozen=True)
class RunSettings:
    epochs: int
    seed: int
    schedule: Schedule
    validation: Validation | None
    checkpoint_every: float | None  # seconds; None for no checkpoints
    stall_timeout: float | None
    progress: bool | None
    log_every: float


class Run:
    def __init__(
        self, trainee: Trainee, settings: RunSettings, state: RunState, best: Tables, interrupts: Interrupts
    ) -> None:
        self._trainee, self._settings, self._state, self._best = trainee, settings, state, best
        self._interrupts = interrupts
        self._stopping = EarlyStopping(settings.validation, state.scores) if settings.validation else None
        self._engine: Engine
        self._progress: Progress
        self._saved_at = self._advance_began = time.monotonic()

    def execute(self) -> None:
        state, settings = self._state, self._settings
        self._open_engine()
        self._progress = Progress(settings.progress, settings.epochs, self._epochs_done(), settings.log_every)
        with contextlib.closing(self._progress):
            self._notify(["on_train_begin"])
            self._notify(state.owed_events)
            while state.epoch < settings.epochs and not state.stopped_early:
                self._run_epoch()
                self._notify(state.owed_events)
            self._restore_best()
        check_tables(self._trainee.tables, self._trainee.touched)
        self._trainee.after_last_epoch()
        self._notify(["on_train_end"])
        state.finished = True
        self._best.clear()
        try:
            self._save()
        except FileError as error:  # raising would throw away the finished model
            warn(f"Training finished, but its last checkpoint was not written, so save the model. {error}")

    def should_rest(self, unreported: Counters) -> bool:
        self._show(unreported, time.monotonic() - self._advance_began)
        return self.is_interrupted() or self._is_save_due()

    def is_interrupted(self) -> bool:
        return self._interrupts.pending is not None

    def _open_engine(self) -> None:
        began = time.monotonic()
        with self._interruptible():  # it may compile, or read the corpus anew
            self._engine = self._trainee.engine(self._state)
        self._state.setup_seconds += time.monotonic() - began

    def _run_epoch(self) -> None:
        state = self._state
        self._begin_epoch()
        while True:
            if self._next_validation() <= state.step:
                self._validate()
            if state.step == self._engine.steps:
                break
            if state.stopped_early:
                return
            if self.is_interrupted():
                self._save()
                self._interrupts.raise_pending()
            if self._is_save_due():
                self._save_or_put_off()
            self._advance(min(self._engine.steps, self._next_validation()))
        self._close_epoch()

    def _begin_epoch(self) -> None:
        state, settings = self._state, self._settings
        self._open_engine()
        patience = settings.stall_timeout if callable(settings.schedule.shape) else None
        seed = derive_seed(settings.seed, state.epoch)
        with self._interruptible():
            warn_if_blocked("The schedule", patience, lambda: self._engine.begin_epoch(seed, self._rate_at))
        if state.step and (state.steps, state.layout) != (self._engine.steps, self._engine.digest):
            warn(
                "The checkpoint comes from a release or a cluster that divides an epoch otherwise, so "
                f"epoch {state.epoch + 1} starts over. Nothing learned is lost."
            )
            state.restart_epoch()
        state.steps, state.layout = self._engine.steps, self._engine.digest

    def _advance(self, stop: int) -> None:
        state = self._state
        self._advance_began = time.monotonic()
        state.step, counters = self._engine.advance(state.step, stop, self)
        seconds = time.monotonic() - self._advance_began
        state.epoch_counters += counters
        state.training_seconds += seconds
        state.epoch_seconds += seconds
        if self._engine.copies > 1 and (state.epoch + 1, state.step) == (self._settings.epochs, state.steps):
            self._trainee.after_last_merge()

    def _close_epoch(self) -> None:
        state, engine, counters = self._state, self._engine, self._state.epoch_counters
        if (counters.documents, counters.words) != (engine.documents, engine.words):
            raise TrainingError(
                f"Epoch {state.epoch + 1} went through {counters.documents:,} documents and "
                f"{counters.words:,} words, but the corpus has {engine.documents:,} and {engine.words:,}. "
                "The model is not to be trusted; please report this."
            )
        self._record("epoch", state.epoch_score)
        self._show(Counters(), 0.0, at_epoch_end=True)
        state.epoch, state.earlier_counters, state.epoch_corpus = state.epoch + 1, state.counters, None
        state.restart_epoch()
        goes_on = state.epoch < self._settings.epochs and not state.stopped_early
        state.owed_events = ["on_epoch_end", "on_epoch_begin"] if goes_on else ["on_epoch_end"]

    def _next_validation(self) -> int:
        """The step of this epoch at which a score is next due; past its end if none is."""
        state, steps, validation = self._state, self._engine.steps, self._settings.validation
        if validation is None or state.stopped_early or state.epoch_score is not None:
            return steps + 1
        due = min((state.validations_passed + 1) * validation.every, self._settings.epochs)
        return max(1, math.ceil((due - state.epoch) * steps - 1e-6))

    def _validate(self) -> None:
        state, validation = self._state, self._settings.validation
        assert validation is not None and self._stopping is not None
        elapsed = state.setup_seconds + state.training_seconds + state.scoring_seconds
        # The first score tells what one costs, and the last is what the user gets.
        needed = not state.scores or self._epochs_done() == self._settings.epochs
        if needed or validation.can_afford(state.scoring_seconds, state.last_scoring_seconds, elapsed):
            began = time.monotonic()
            check_tables(self._trainee.tables)
            score = self._users_code("Validation", validation.score)
            state.scores.append(score)
            if self._stopping.add(score) and validation.patience is not None:
                self._best.clear()
                self._best.update({name: table.copy() for name, table in self._trainee.tables.items()})
            state.last_scoring_seconds = time.monotonic() - began
            state.scoring_seconds += state.last_scoring_seconds
            state.stopped_early = self._stopping.has_run_out
            beside = "" if validation.baseline is None else f" (popularity {validation.baseline:.4f})"
            self._progress.say(f"epoch {self._epochs_done():.2f}: validation score {score:.4f}{beside}")
            if state.step == self._engine.steps:
                state.epoch_score = score
            else:
                self._record("validation", score)
        passed = math.floor(self._epochs_done() / validation.every + 1e-6)
        state.validations_passed = max(state.validations_passed + 1, passed)

    def _restore_best(self) -> None:
        if self._state.stopped_early:
            self._progress.say("Stopping early: the validation score no longer improves.")
        for name, table in self._best.items():
            self._trainee.tables[name][:] = table

    def _notify(self, events: list[str]) -> None:
        """Empties `events`. One that a signal forestalls stays, and so reaches the resumed run."""
        while events and self._trainee.has_callbacks:
            self._users_code(f"The callback {events[0]}", lambda: self._trainee.notify(events.pop(0)))
        events.clear()

    def _users_code(self, activity: str, work: Callable[[], _Result]) -> _Result:
        with self._interruptible():
            result = warn_if_blocked(activity, self._settings.stall_timeout, work)
        self._engine.reload()
        return result

    @contextlib.contextmanager
    def _interruptible(self) -> Iterator[None]:
        """For work that may take long while the tables and the state agree, so that they can be saved."""
        try:
            with self._interrupts.allowed():
                yield
        except (KeyboardInterrupt, SystemExit):
            self._save()
            raise

    def _is_save_due(self) -> bool:
        every = self._settings.checkpoint_every
        return every is not None and time.monotonic() - self._saved_at >= every

    def _save(self) -> None:
        if self._settings.checkpoint_every is not None:
            check_tables(self._trainee.tables)  # a diverged run must not replace the last good checkpoint
            self._trainee.write_checkpoint(self._state, self._best)
            self._saved_at = time.monotonic()

    def _save_or_put_off(self) -> None:
        try:
            self._save()
        except FileInUseError as error:  # on Windows, whoever reads the checkpoint blocks it
            warn(f"A checkpoint was not written, and will be tried again. {error}")
            every = self._settings.checkpoint_every or 0
            self._saved_at = time.monotonic() - every + min(max(every, 1), 30)

    def _epochs_done(self) -> float:
        return self._state.epoch + self._state.step / self._state.steps

    def _rate_at(self, share_of_epoch: float) -> float:
        progress = (self._state.epoch + share_of_epoch) / self._settings.epochs
        return self._settings.schedule(min(1.0, progress))

    def _show(self, unreported: Counters, seconds: float, at_epoch_end: bool = False) -> None:
        state = self._state
        counters = state.epoch_counters + unreported
        share = counters.words / self._engine.words
        speed = counters.words / max(state.epoch_seconds + seconds, 1e-9)
        self._progress.show(
            state.epoch + share, speed, self._rate_at(share), counters.mean_loss, at_epoch_end
        )

    def _record(self, event: str, score: float | None) -> None:
        state, counters, validation = self._state, self._state.epoch_counters, self._settings.validation
        entry: HistoryRecord = {
            "event": event,
            "epoch": self._epochs_done(),
            "words": counters.words,
            "documents": counters.documents,
            "documents_left_out": counters.left_out,
            "rate": self._rate_at(state.step / self._engine.steps),
            "loss": counters.mean_loss,
            "words_per_second": counters.words / max(state.epoch_seconds, 1e-9),
            "score": score,
            "setup_seconds": state.setup_seconds,
            "training_seconds": state.training_seconds,
            "scoring_seconds": state.scoring_seconds,
        }
        if validation is not None and validation.baseline is not None:
            entry["baseline"] = validation.baseline
        self._trainee.record(entry)
