"""The loop of a run, around an engine that only counts."""

import signal
from dataclasses import replace

import numpy as np
import pytest

from embeddings.errors import DivergenceError, EmbeddingsWarning, FileError, TrainingError
from embeddings.io.output import FileInUseError
from embeddings.training import interrupts
from embeddings.training.interrupts import Interrupts
from embeddings.training.jobs import Counters
from embeddings.training.run import Run, RunSettings, RunState
from embeddings.training.schedule import Schedule, Validation

SETTINGS = RunSettings(
    epochs=2,
    seed=0,
    schedule=Schedule(1, 0),
    validation=None,
    checkpoint_every=600,
    stall_timeout=None,
    progress=False,
    log_every=10,
)
EVENTS = ["on_epoch_begin", "on_epoch_end"] * 2 + ["on_train_end"]


class Counter:
    """Trainee and engine in one. Its one weight is the number of steps done; `at` has actions by step."""

    has_callbacks, words, documents, digest, copies = True, 400, 40, "even", 1

    def __init__(self, at=None, steps=4):
        self.at, self.steps = at or {}, steps
        self.tables = {"words": np.zeros((1, 1), np.float32)}
        self.touched = {}
        self.events, self.history, self.saved = [], [], []

    @property
    def done(self):
        return self.tables["words"].item()

    def after_last_epoch(self):
        pass

    def run(self, state=None, **changes):
        with Interrupts(on_terminate=True) as signals:
            Run(self, replace(SETTINGS, **changes), state or RunState(), {}, signals).execute()
        return self

    def resume(self):
        return self.run(RunState.from_data(self.saved[-1]))

    def engine(self, state):
        return self

    def advance(self, start, stop, monitor):
        self.tables["words"] += 1
        odd = self.at.pop(self.done, lambda: None)()
        return start + 1, odd or Counters(
            words=self.words // self.steps, documents=self.documents // self.steps
        )

    def notify(self, event):
        self.events.append(event)

    def record(self, entry):
        self.history.append(entry)

    def write_checkpoint(self, state, best):
        self.saved.append(state.to_data())

    def begin_epoch(self, seed, rate_at): ...

    def reload(self): ...


def ctrl_c():
    signal.raise_signal(signal.SIGINT)


def validation(score, every=1.0, patience=None, tolerance=0.0, duty=None, higher=True):
    return Validation(score, higher, every, duty, patience, tolerance)


@pytest.mark.parametrize(("words", "documents"), [(100, 9), (100, 11), (99, 10), (101, 10)])
def test_an_epoch_that_loses_or_doubles_anything_fails(words, documents):
    counter = Counter({6: lambda: Counters(words=words, documents=documents)})
    with pytest.raises(TrainingError, match="Epoch 2 went through .* but the corpus has 40 and 400"):
        counter.run()
    assert len(counter.history) == 1 and not counter.saved


@pytest.mark.parametrize("step", range(1, 9))
def test_after_a_signal_at_any_step_no_step_or_callback_is_lost_or_doubled(step):
    counter = Counter({step: ctrl_c})
    with pytest.raises(KeyboardInterrupt):
        counter.run()
    assert counter.done == step and len(counter.saved) == 1
    counter.resume()
    assert counter.done == 8
    assert [event for event in counter.events if event != "on_train_begin"] == EVENTS
    assert [(entry["epoch"], entry["rate"]) for entry in counter.history] == [(1, 0.5), (2, 0)]


def test_sigterm_saves_and_exits_with_its_status():
    counter = Counter({2: lambda: signal.raise_signal(signal.SIGTERM)})
    with pytest.raises(SystemExit) as caught:
        counter.run()
    assert (caught.value.code, counter.saved[-1]["step"]) == (143, 2)
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    assert signal.getsignal(signal.SIGINT) == signal.default_int_handler


def test_one_key_press_that_arrives_twice_still_saves():
    counter = Counter({2: lambda: ctrl_c() or ctrl_c()})
    with pytest.raises(KeyboardInterrupt):
        counter.run()
    assert counter.saved[-1]["step"] == 2


def test_a_later_ctrl_c_acts_at_once_and_saves_nothing_half_done(monkeypatch):
    monkeypatch.setattr(interrupts, "_ECHO_SECONDS", 0.01)

    def press_until_heard():
        while True:
            ctrl_c()

    counter = Counter({2: press_until_heard})
    with pytest.raises(KeyboardInterrupt):
        counter.run()
    assert not counter.saved


def test_the_programs_own_handler_stays_in_charge():
    heard = []
    signal.signal(signal.SIGINT, lambda number, frame: heard.append(number))
    assert Counter({2: ctrl_c}).run().done == 8
    assert heard == [signal.SIGINT]


@pytest.mark.parametrize("change", [{"steps": 5}, {"digest": "uneven"}])
def test_an_epoch_divided_otherwise_starts_over(change):
    counter = Counter({6: ctrl_c})
    with pytest.raises(KeyboardInterrupt):
        counter.run()
    vars(counter).update(change)
    with pytest.warns(EmbeddingsWarning, match="epoch 2 starts over"):
        counter.resume()
    assert counter.done == 6 + counter.steps
    assert [(entry["epoch"], entry["documents"]) for entry in counter.history] == [(1, 40), (2, 40)]


@pytest.mark.parametrize("weight", [np.nan, np.inf, -1e9])
@pytest.mark.parametrize("changes", [{}, {"checkpoint_every": 0}, {"validation": validation(lambda: 1 / 0)}])
def test_diverged_tables_are_neither_saved_nor_scored(weight, changes):
    counter = Counter()
    counter.at[3] = lambda: counter.tables["words"].fill(weight)
    with pytest.raises(DivergenceError, match="Row 0 of the table of words"):
        counter.run(**changes)
    assert all((state["epoch"], state["step"]) < (0, 3) for state in counter.saved)


def test_a_finished_model_outlives_a_failure_of_its_last_checkpoint():
    def full_disk(state, best):
        raise FileError("No space left on device.")

    counter = Counter()
    counter.write_checkpoint = full_disk
    with pytest.warns(EmbeddingsWarning, match="Training finished.*save the model. No space"):
        assert counter.run().done == 8


@pytest.mark.parametrize(
    ("every", "steps"),
    [(1, [4, 8]), (0.5, [2, 4, 6, 8]), (0.75, [3, 6, 8]), (0.01, list(range(1, 9))), (5, [8])],
)
def test_scores_come_at_the_interval_and_at_the_end(every, steps):
    counter = Counter()
    counter.run(validation=validation(lambda: counter.done, every))
    scored = [entry for entry in counter.history if entry["score"] is not None]
    assert [(entry["score"], entry["epoch"] * 4) for entry in scored] == list(zip(steps, steps, strict=True))


def test_the_duty_cycle_bounds_the_share_of_scoring(monkeypatch):
    now = [0.0]
    monkeypatch.setattr("embeddings.training.run.time", type("Time", (), {"monotonic": lambda: now[0]}))

    def spend(seconds):
        now[0] += seconds

    counter = Counter({step: lambda: spend(1) for step in range(1, 401)})
    counter.run(epochs=100, checkpoint_every=None, validation=validation(lambda: spend(5) or 0.0, duty=0.1))
    scored = [entry for entry in counter.history if entry["score"] is not None]
    assert (scored[0]["epoch"], scored[-1]["epoch"]) == (1, 100)  # these two are never skipped
    assert 8 <= len(scored) <= 10
    for entry in scored[1:-1]:
        assert entry["scoring_seconds"] <= 0.1 * (entry["scoring_seconds"] + entry["training_seconds"])


@pytest.mark.parametrize(
    ("scores", "options", "stops_after", "best"),
    [
        ([1, 2, 3, 4, 5, 6, 7, 8], {}, 8, 8),
        ([1, 5, 9, 1, 1, 1, 9, 9], {}, 5, 3),
        ([3, 4, 5, 4.5, 6, 7, 6.5, 8], {"patience": 1}, 8, 8),  # the average rides over single dips
        ([1, 1.01, 1.02, 1.03, 1.04, 2, 3, 4], {"tolerance": 0.1}, 3, 3),
        ([9, 5, 1, 9, 9, 9, 1, 1], {"higher": False}, 5, 3),
        ([1, 2, 3, 4, 5, 9, 8, 7], {}, 8, 6),  # the best is restored even where the run goes to its end
    ],
)
def test_early_stopping_restores_the_best(scores, options, stops_after, best):
    counter = Counter()
    counter.run(epochs=8, validation=validation(iter(scores).__next__, **{"patience": 2} | options))
    assert len(counter.history) == stops_after
    assert counter.done == 4 * best
    assert counter.events[-2:] == ["on_epoch_end", "on_train_end"]


def test_a_checkpoint_that_is_in_use_is_put_off_and_a_full_disk_is_not():
    def failing(error):
        def write(state, best):
            if not state.finished:
                raise error
            counter.saved.append(state.to_data())

        counter = Counter()
        counter.write_checkpoint = write
        return counter.run(checkpoint_every=0)

    with pytest.warns(EmbeddingsWarning, match="will be tried again"):
        assert failing(FileInUseError("It is open.")).saved[-1]["finished"]
    with pytest.raises(FileError, match="No space"):
        failing(FileError("No space left on device."))
