"""Killing a run outright, and resuming it to the very same bits."""

import multiprocessing
import os
import resource
import signal
import time

from benchmarks.hangs import faults
from benchmarks.hangs.cases import count_jobs
from benchmarks.hangs.subjects import bits, witnessed_text
from benchmarks.hangs.supervisor import FINISHED, Result, WrongCount
from embeddings.io.model_file import open_kind

_FORKING = multiprocessing.get_context("fork")
_RECORDED = ("event", "epoch", "words", "documents", "rate", "loss")


def killed(subject, random, folder, write_chance=0.3):
    """The note says where the kill fell. With `write_chance`, it is aimed at the write of a checkpoint."""
    subject.texts, subject.ledger = witnessed_text(random, 1000), None
    subject.settings["workers"] = random.choice((1, 2, 3, 8))
    subject.options["reproducible"] = subject.settings["workers"] > 1
    jobs, expected = count_jobs(subject)
    piped, in_write = random.random() < 0.3, random.random() < write_chance

    def train(documents, **options):
        source = iter(documents) if piped else None
        return subject.run(source, piped=piped, checkpoint=folder, **options)

    def victim():
        with faults.quick_watchdog():
            train(subject.documents, checkpoint_every=0.002)

    if in_write:
        _kill_in_a_write(victim, random.randrange(jobs), random.randrange(expected.wv.vectors.nbytes))
    else:
        _kill_after_a_job(victim, random.randrange(jobs), random.uniform(0, 0.01))
    note = where_it_stands(folder)
    resumed = train([], resume=True)  # a pipe has nothing more to give
    if bits(resumed) != bits(expected):
        raise WrongCount(f"Killed {note}, the resumed run differs from the uninterrupted one.")
    if _records(resumed) != _records(expected):
        raise WrongCount(f"Killed {note}, the history is {_records(resumed)}, not {_records(expected)}.")
    due = {"checkpoint.emb", *(("corpus.emb", ".kept-corpus") if piped else ())}
    if set(os.listdir(folder)) != due:
        raise WrongCount(f"The resumed run left {os.listdir(folder)}, where {due} are due.")
    return Result(FINISHED, note)


def _kill_after_a_job(train, job, delay):
    reached = _FORKING.Semaphore(0)

    def run():
        with faults.in_workers(faults.JobHook(job, reached.release)):
            train()
        faults.block()

    process = _FORKING.Process(target=run)
    process.start()
    reached.acquire()
    time.sleep(delay)
    process.kill()
    expect_death(process, signal.SIGKILL)


def _kill_in_a_write(train, job, size):
    """After `job`, the system kills the process, with no clean-up, as a file reaches `size` bytes."""

    def run():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        with faults.small_disk() as limit, faults.in_workers(faults.JobHook(job, lambda: limit(size))):
            train()

    process = _FORKING.Process(target=run)
    process.start()
    expect_death(process, signal.SIGXFSZ)


def expect_death(process, number):
    process.join()
    if process.exitcode != -number:
        raise ChildProcessError(f"The run ended with status {process.exitcode}, not by {number.name}.")


def where_it_stands(folder):
    if any(name.endswith(".partial") for name in os.listdir(folder)):
        return "in the middle of a write"
    if not (folder / "checkpoint.emb").exists():
        return "before the first checkpoint"
    state = open_kind(folder / "checkpoint.emb", None).metadata["run"]["state"]
    if state["finished"]:
        return "after the last checkpoint"
    return f"after a checkpoint {'within an epoch' if state['step'] else 'between epochs'}"


def _records(model):
    return [[entry[name] for name in _RECORDED] for entry in model.history]
