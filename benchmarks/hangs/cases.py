"""The faults, each with its right outcome. A case takes a subject, a seeded generator and an empty folder."""

import contextlib
import os
import signal
import subprocess
import threading
import time
import warnings
from collections.abc import Callable
from typing import NamedTuple

import embeddings
from benchmarks.hangs import faults, wholeness
from benchmarks.hangs.faults import FaultyCallback, FaultyInput, JobHook, Planted
from benchmarks.hangs.subjects import (
    CLASSIFIER,
    ENCODER,
    MODELS,
    READING,
    SUBJECTS,
    WATCHED,
    bits,
    long_line,
    witnessed_text,
)
from benchmarks.hangs.supervisor import CLEAN_ERROR, FINISHED, Result, WrongCount
from embeddings.errors import DivergenceError, FileError, StallError

_PATIENCE = 1.5  # stall_timeout, where a wait has been planted


class Case(NamedTuple):
    run: Callable[..., Result]
    subjects: tuple[str, ...]
    suits_gensim: bool


CASES = {}


def case(subjects=SUBJECTS, gensim=False):
    def register(function):
        CASES[function.__name__.replace("_", "-")] = Case(function, subjects, gensim)
        return function

    return register


@case(gensim=True)
def no_fault(subject, random, folder):
    subject.run()
    return Result(FINISHED)


@case(gensim=True)
def raising_input(subject, random, folder):
    with _raising(Planted, subject):
        subject.run(_faulty_input(subject, random, faults.fail))
    return Result(CLEAN_ERROR)


@case(gensim=True)
def blocking_input(subject, random, folder):
    """A warning shows where it waits, and Ctrl-C ends the wait."""
    if not subject.is_ours:  # no warning to wait for
        threading.Timer(1, _press_ctrl_c).start()
    with _raising(KeyboardInterrupt, subject), _on_warning_of("in block", _press_ctrl_c):
        subject.run(_faulty_input(subject, random, faults.block), stall_timeout=_PATIENCE)
    return Result(CLEAN_ERROR)


@case()
def pausing_input(subject, random, folder):
    """The warning is only a warning."""
    warned = threading.Event()
    with _on_warning_of("in wait", warned.set):
        subject.run(_faulty_input(subject, random, warned.wait), stall_timeout=_PATIENCE)
    return Result(FINISHED)


@case(MODELS, gensim=True)
def raising_callback(subject, random, folder):
    with _raising(Planted, subject):
        subject.run(callbacks=[FaultyCallback(random.randint(1, subject.settings["epochs"]), faults.fail)])
    return Result(CLEAN_ERROR)


@case(MODELS)
def blocking_callback(subject, random, folder):
    callback = FaultyCallback(random.randint(1, subject.settings["epochs"]), faults.block)
    with _raising(KeyboardInterrupt, subject), _on_warning_of("in block", _press_ctrl_c):
        subject.run(callbacks=[callback], stall_timeout=_PATIENCE, checkpoint=folder)
    subject.run(checkpoint=folder, resume=True)
    return Result(CLEAN_ERROR)


@case(gensim=True)
def raising_worker(subject, random, folder):
    with _at_some_job(subject, random, faults.fail), _raising(Planted, subject):
        subject.run(**_checkpoint(subject, folder))
    if any(folder.iterdir()):
        raise WrongCount("The failed run wrote a file.")
    return Result(CLEAN_ERROR)


@case(WATCHED, gensim=True)
def stalled_worker(subject, random, folder):
    with (
        _at_some_job(subject, random, faults.block),
        _raising(StallError, subject, "in block", threads_left=1),
    ):
        subject.run(stall_timeout=_PATIENCE)
    return Result(CLEAN_ERROR)


@case((READING,))
def stalled_reader(subject, random, folder):
    """The caller scans blocks too, so it cannot be the watchdog. It is warned, as of a blocking input."""
    with (
        _at_some_job(subject, random, faults.block),
        _raising(KeyboardInterrupt, subject, threads_left=1),
        _on_warning_of("has been waiting", _press_ctrl_c),
    ):
        subject.run(stall_timeout=_PATIENCE)
    return Result(CLEAN_ERROR)


@case(gensim=True)
def empty_tokens(subject, random, folder):
    for words in random.sample(subject.texts, 30):
        words.insert(random.randint(0, len(words)), random.choice(("", " ", "\t")))
    for blank in ([], [""], ["", " "]):
        subject.texts.insert(random.choice((0, len(subject.texts), random.randrange(100))), blank)
    subject.run()
    return Result(FINISHED)


@case(gensim=True)
def long_document(subject, random, folder):
    subject.texts.insert(random.randrange(100), long_line(random, random.randint(12_000, 50_000)))
    subject.run()
    return Result(FINISHED)


@case(gensim=True)
def more_workers_than_cores(subject, random, folder):
    subject.settings["workers"] = os.cpu_count() + random.randint(32, 128)
    subject.run()
    return Result(FINISHED)


@case(gensim=True)
def more_workers_than_jobs(subject, random, folder):
    if subject.kind in (ENCODER, CLASSIFIER):  # these learn by telling texts apart, so none may share a word
        texts = witnessed_text(random, random.randint(2, 3), 4)
        subject.texts = [[f"{word}in{number}" for word in words] for number, words in enumerate(texts)]
    else:
        subject.texts = witnessed_text(random, random.randint(1, 3), 4)
    subject.settings["workers"] = 32
    subject.run()
    return Result(FINISHED)


@case()
def ctrl_c(subject, random, folder):
    return _signalled(subject, random, folder, signal.SIGINT, KeyboardInterrupt)


@case(MODELS)
def sigterm(subject, random, folder):
    return _signalled(subject, random, folder, signal.SIGTERM, SystemExit)


@case()
def suspended(subject, random, folder):
    """As by Ctrl-Z or a closed lid, for longer than the watchdog's patience, in the middle of a job."""

    def suspend():
        subprocess.run(["sh", "-c", "kill -STOP $PPID; sleep 3; kill -CONT $PPID"], check=True)
        time.sleep(0.15)  # the watchdog gets its look at a job that began long ago

    with _at_some_job(subject, random, suspend):
        subject.run(stall_timeout=2.5)
    return Result(FINISHED)


@case(MODELS)
def full_disk(subject, random, folder):
    """The error is clear, the last checkpoint is whole, and the run goes on from it once there is room."""
    path = folder / "checkpoint.emb"
    with faults.small_disk() as limit, _raising(FileError, subject, str(path)):
        epoch = random.randrange(1, subject.settings["epochs"])
        fill = FaultyCallback(epoch, lambda: limit(random.randrange(path.stat().st_size // 2)))
        subject.run(callbacks=[fill], checkpoint=folder, checkpoint_every=1e-6)
    if list(folder.iterdir()) != [path]:
        raise WrongCount(f"The failed write left {list(folder.iterdir())}.")
    embeddings.load(path)
    subject.run(checkpoint=folder, resume=True)
    return Result(CLEAN_ERROR)


@case(MODELS)
def diverging(subject, random, folder):
    least = 8 if subject.kind == ENCODER else 3  # AdaGrad's steps are no longer than its rate
    subject.settings["alpha"], subject.ledger = 10 ** random.uniform(least, 9), None
    with _raising(DivergenceError, subject, "lower alpha"):
        subject.run()
    return Result(CLEAN_ERROR)


for _run in (wholeness.exception_anywhere, wholeness.signal_handler, wholeness.other_thread):
    case(MODELS)(_run)
case((CLASSIFIER,))(wholeness.interrupted_fit)


def many_epochs(subject, workers, epochs):
    subject.texts = subject.texts[:100]
    subject.settings |= {"workers": workers, "epochs": epochs}
    subject.run()
    return Result(FINISHED)


def _signalled(subject, random, folder, number, error):
    """The run stops and, resumed, ends as if it never had."""
    options = _checkpoint(subject, folder)
    is_exact = options and subject.is_exact
    expected = bits(subject.run()) if is_exact else None
    with _at_some_job(subject, random, lambda: os.kill(os.getpid(), number)), _raising(error, subject):
        subject.run(**options)
    if options:
        if not (folder / "checkpoint.emb").exists():
            raise WrongCount("The signal left no checkpoint.")
        model = subject.run(**options, resume=True)
        if is_exact and bits(model) != expected:
            raise WrongCount("The resumed run differs from the uninterrupted one.")
    return Result(CLEAN_ERROR)


def count_jobs(subject):
    """By a run without faults. Returns the count and the model."""
    with subject.in_workers(counter := JobHook()):
        model = subject.run()
    if getattr(subject, "ledger", None):
        subject.ledger = type(subject.ledger)()
    return len(counter.begun), model


def _at_some_job(subject, random, action):
    return subject.in_workers(JobHook(random.randrange(count_jobs(subject)[0]), action))


def _faulty_input(subject, random, action):
    return FaultyInput(subject.documents, random.randrange(len(subject.texts)), action)


def _checkpoint(subject, folder):
    return {"checkpoint": folder} if "epochs" in subject.settings else {}


def _press_ctrl_c():
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)


@contextlib.contextmanager
def _raising(error, subject, mentioning="", threads_left=0):
    """The block has to raise `error`, and none of our threads may outlive it for long."""
    try:
        yield
    except error as raised:
        if mentioning not in str(raised):
            raise
    else:
        raise WrongCount(f"The call returned as a success, where {error.__name__} was due.")
    while subject.is_ours and threading.active_count() > 1 + threads_left:
        time.sleep(0.01)  # the deadline turns a thread that goes on into a hang


@contextlib.contextmanager
def _on_warning_of(text, action):
    with warnings.catch_warnings():
        warnings.simplefilter("always")
        warnings.showwarning = lambda message, *_: text in str(message) and action()
        yield
